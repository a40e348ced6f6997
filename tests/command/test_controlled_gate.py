import numpy as np
import pandas as pd
import pytest
import yaml

from benchmarks.explaining import Lending
from tests.support import one

CONTROLLED = {"label": None, "controls": ["grade"], "gate": {"controlled": True}}


def counted(groups):
    """Each group has its rows, its share in the good grade, and what it gains at equal grades."""
    lines = []
    for name, (rows, good, gain) in groups.items():
        for grade, share, rate in (("good", good, 0.7), ("poor", 1 - good, 0.4)):
            for decision, chance in ((1, rate + gain), (0, 1 - rate - gain)):
                lines.append((name, grade, decision, round(rows * share * chance)))
    return pd.DataFrame(lines, columns=["group", "grade", "decision", "n"])


def gate(cli, table, **policy):
    ran = cli.audit(table, data={"count": "n"}, **CONTROLLED)
    assert ran.code == 0, ran.err
    (cli.folder / "policy.yaml").write_text(
        yaml.safe_dump({"gate": {"controlled": True, **policy}})
    )
    return cli("gate", ran.folder, "--config", "policy.yaml")


def test_small_groups_are_held_against_each_other_at_equal_controls(cli):
    large = {f"L{n}": (90_000 - n, 0.5, 0) for n in range(8)}
    explained = gate(cli, counted(large | {"P": (50_000, 0.9, 0), "Q": (50_000, 0.1, 0)}))
    assert explained.code == 0
    masked = gate(cli, counted(large | {"P": (50_000, 0.3, 0.06), "Q": (50_000, 0.7, -0.06)}))
    assert masked.code == 3
    assert "Flagged" in masked.out


@pytest.mark.parametrize(("share", "code"), [(0.03, 0), (0.15, 3)])
@pytest.mark.parametrize("groups", [["A"], ["B"], ["A", "B"]])
def test_many_blanks_in_a_control_are_never_cleared(cli, groups, share, code):
    table = counted({"A": (90_000, 0.9, 0), "B": (50_000, 0.1, 0)})
    moved = (table.n * share * table.group.isin(groups)).astype(int)
    ran = gate(cli, pd.concat([table.assign(n=table.n - moved), table.assign(grade=None, n=moved)]))
    assert ran.code == code
    assert "Flagged" not in ran.out
    assert ("have a blank control" in " ".join(ran.out.split())) == bool(code)


def test_a_few_blanks_that_hold_the_refusals_are_never_cleared(cli):
    lines = [("A", "good", 1, 49_500), ("A", "good", 0, 500), ("B", "good", 1, 38_000)]
    lines += [("B", "good", 0, 400), ("B", None, 0, 1_600)]
    assert gate(cli, pd.DataFrame(lines, columns=["group", "grade", "decision", "n"])).code == 3


def test_a_pair_that_was_not_compared_at_equal_controls_is_not_cleared(cli):
    ran = gate(cli, counted({f"G{n}": (90_000 - n, 0.5, 0) for n in range(22)}))
    assert ran.code == 3
    assert "not compared at equal controls" in ran.said


@pytest.mark.parametrize(("good", "gain", "code"), [(0.05, 0, 0), (0.95, -0.14, 3)])
def test_rows_of_unknown_group_are_judged_at_equal_controls(cli, good, gain, code):
    groups = {"A": (90_000, 0.5, 0), "B": (50_000, 0.5, 0), None: (30_000, good, gain)}
    assert gate(cli, counted(groups)).code == code


@pytest.mark.parametrize(("loss", "limit", "codes"), [(0.08, 0.04, (0, 3)), (0.14, 0.2, (3, 0))])
def test_a_hidden_stratum_is_judged_by_the_policys_limit(cli, loss, limit, codes):
    table = counted({"A": (90_000, 0.1, 0), "B": (80_000, 0.1, 0)})
    lost = (table.group == "B") & (table.grade == "good")
    table.loc[lost, "n"] += (np.array([-1, 1]) * loss * 8_000).round().astype(int)
    policies = ({}, {"tolerances": {"demographic_parity_diff": limit}})
    assert tuple(gate(cli, table, **policy).code for policy in policies) == codes


def test_a_trained_models_control_is_cut_finely_and_shown_in_five_parts(cli):
    table = Lending(20_000).table(np.random.default_rng(0), 1).rename(columns={"decision": "label"})
    ran = cli.audit(table, controls=["x0"], model={"train": {"features": ["x0"]}})
    gap = one(ran.table("controlled.csv"), metric="demographic_parity_diff")
    assert gap.raw > 0.2
    assert gap.value == pytest.approx(0, abs=0.01)
    assert ran.table("strata.csv").stratum.nunique() == 5
