"""With a baseline, the reference group stays the baseline's, though another has outgrown it."""

import mlflow
import pandas as pd
import pytest

from pipeline import log_audit
from tests.support import one, people, write_no_report

OLD = people(2000, gap=0.8).assign(day="2024-01-15")  # A is the larger group
NEW = OLD.assign(group=OLD.group.map({"A": "b", "B": "a"}))  # now it is b, in another spelling
NEW_GAP = NEW.decision[NEW.group == "b"].mean() - NEW.decision[NEW.group == "a"].mean()
AMOUNTS = {"label": {"column": "years"}, "model": {"prediction": {"column": "signal"}}}
KINDS = {
    "binary": {},
    "trained": {"model": {"train": {"features": ["signal"], "test_size": 0.5}}},
    "mitigated": {
        "model": {"score": {"column": "score", "threshold": 0.5}},
        "mitigation": {"tolerance": 0.2},
    },
    "multiclass": {
        "task": "multiclass",
        "label": {"column": "town"},
        "favourable": ["Nice"],
        "model": {"prediction": {"column": "town"}},
    },
    "regression": {"task": "regression", "favourable": "higher", **AMOUNTS},
}


@pytest.fixture(autouse=True)
def without_pdf(monkeypatch):
    write_no_report(monkeypatch)


def references(gaps):
    return set(gaps.reference.dropna())


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_audit_keeps_it(cli, kind):
    old = cli.audit(OLD, **KINDS[kind])
    assert references(old.gaps) == {"A"}
    assert references(cli.audit(NEW, **KINDS[kind]).gaps) == {"b"}
    assert references(cli.audit(NEW, "--baseline", old.folder, **KINDS[kind]).gaps) == {"a"}


def test_the_figures_are_those_of_naming_it_and_it_lasts(cli):
    both = {"groups": ["group", "sex"]}
    kept = cli.audit(NEW, "--baseline", cli.audit(OLD, **both).folder, **both)
    named = cli.audit(NEW, groups={"group": {"reference": "a"}, "sex": {}})
    pd.testing.assert_frame_equal(kept.gaps, named.gaps)
    pd.testing.assert_frame_equal(
        cli.audit(NEW, "--baseline", kept.folder, **both).gaps, named.gaps
    )


def test_the_config_comes_first(cli):
    baseline = ["--baseline", cli.audit(OLD).folder]
    assert references(cli.audit(NEW, *baseline, groups={"group": {"reference": "b"}}).gaps) == {"b"}


@pytest.mark.parametrize("left", [0, 3])
def test_the_largest_takes_the_place_of_one_that_is_gone_or_withheld(cli, left):
    three = OLD.assign(group=OLD.group.mask(OLD.index % 10 == 0, "C"))
    baseline = ["--baseline", cli.audit(three).folder]
    is_a = three.group == "A"
    table = three[~is_a | (is_a.cumsum() <= left)]
    gaps = cli.audit(table, *baseline).gaps
    assert references(gaps) == {"B"}


@pytest.mark.parametrize(
    ("table", "expected"),
    [(NEW, "a"), (NEW.assign(group=NEW.group.where(NEW.index < 12, NEW.group + "2")), "b2")],
    ids=["outgrown", "too small to show a gap"],
)
def test_monitoring_keeps_it(cli, table, expected):
    config = cli.config(table, data={"period": {"column": "day"}})
    ran = cli.write("monitor", config, "--baseline", cli.audit(OLD).folder, "--no-tracking")
    status = pd.read_csv(ran.folder / "periods.csv").query("metric == 'accuracy_equality_diff'")
    assert status.reference.iloc[0] == expected


def test_a_script_keeps_it(cli, client):
    def call(table, **options):
        arrays = table.label, table.decision, table.group
        return log_audit(*arrays, name="kept", favourable="positive", **options)

    call(OLD, out="old")
    gap = one(call(NEW, baseline="old").gaps, metric="demographic_parity_diff")
    assert (gap.reference, gap.value) == ("a", pytest.approx(NEW_GAP))


@pytest.mark.parametrize("is_static", [True, False])
def test_the_evaluator_keeps_it(cli, client, is_static):
    def evaluate(table, **config):
        return mlflow.models.evaluate(
            None if is_static else lambda rows: rows["decision"].to_numpy(),
            table[["group", "decision", "label"]],
            targets="label",
            predictions="decision" if is_static else None,
            model_type="classifier",
            evaluators=["faircode"],
            evaluator_config={"faircode": {"groups": ["group"], "favourable": "positive"} | config},
        )

    evaluate(OLD, out="old")
    metrics = evaluate(NEW, baseline="old").metrics
    assert metrics["group/b/demographic_parity_diff"] == pytest.approx(NEW_GAP)
