"""What an acceptance covers, for every task, and which entry governs a version."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import confint_proportions_2indep

import faircode
from faircode.decision.acceptance import Acceptance, acceptance_of, first_not_accepted
from faircode.decision.accepted_gaps import AcceptedGaps
from faircode.decision.case import Evidence
from faircode.decision.gate import decide
from faircode.decision.policy import Policy
from faircode.monitor_result import MonitorResult
from faircode.tasks import task_of
from pipeline.record.approval import ApprovalTag
from pipeline.record.standing import governing, rejections

PARITY = "demographic_parity_diff"
OPTIONS = {"favourable": "positive", "reference": {"group": "A"}}


def evidence(result):
    return Evidence(
        rules=result.rules,
        counts=result.counts,
        findings=result.findings,
        explanation=result.explanation,
        metrics=[metric.name for metric in task_of(result.rules).metrics],
    )


def rows_with(**groups):
    """Each group as its rows and its selection rate."""
    names = np.repeat(list(groups), [rows for rows, _ in groups.values()])
    chosen = np.concatenate([np.arange(rows) < rows * rate for rows, rate in groups.values()])
    return chosen.astype(int), {"group": names}


def selecting(**groups):
    return evidence(faircode.audit(None, *rows_with(**groups), **OPTIONS))


APPROVED = {"A": (4000, 0.5), "B": (2000, 0.3), "C": (1000, 0.5), "D": (12, 0.25)}


@pytest.fixture(scope="module")
def accepted():
    return acceptance_of(selecting(**APPROVED), Policy())


def test_a_ceiling_is_the_end_of_the_interval_and_at_most_half_a_tolerance_more(accepted):
    ceilings = AcceptedGaps(accepted.gaps)
    _, high = confint_proportions_2indep(2000, 4000, 600, 2000, method="newcomb")
    assert ceilings.ceiling(PARITY, ["Group"], ["a"], ["b"]) == pytest.approx(high)
    small = AcceptedGaps(acceptance_of(selecting(A=(100, 0.7), B=(100, 0.3)), Policy()).gaps)
    assert small.ceiling(PARITY, ["group"], ["A"], ["B"]) == pytest.approx(0.45)


@pytest.mark.parametrize(
    ("change", "is_covered"),
    [
        ({}, True),
        ({"B": (2000, 0.28)}, True),
        ({"B": (2000, 0.4)}, True),
        ({"D": (2000, 0.5)}, True),  # B is as far from D as from the reference
        ({"B": (2000, 0.24)}, False),
        ({"B": (40, 0.15)}, False),  # too few rows to be sure, but far larger
        ({"B": (2000, 0.7)}, False),
        ({"C": (1000, 0.35)}, False),
        ({"D": (2000, 0.25)}, False),  # it was only in doubt
        ({"E": (1000, 0.3)}, False),
    ],
)
def test_only_the_same_gaps_at_their_size_are_covered(accepted, change, is_covered):
    groups = APPROVED | change
    assert (first_not_accepted(selecting(**groups), Policy(), accepted) is None) == is_covered

    decisions, names = rows_with(
        **{
            name: (12_000 if name == "B" else rows * 6, rate)
            for name, (rows, rate) in groups.items()
        }
    )
    months = np.resize(pd.date_range("2026-01", periods=6, freq="MS"), len(decisions))
    plain = faircode.monitor(None, decisions, names, period=months, **OPTIONS)
    gaps = AcceptedGaps(tuple(gap for gap in accepted.gaps if not gap.is_tolerated))
    assert MonitorResult(plain.counts, plain.rules, Policy(accepted=gaps)).alarm != is_covered


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.integers(5, 900), st.floats(0, 1)), min_size=2, max_size=4),
    st.sampled_from(["all", "reference"]),
)
def test_an_audit_is_covered_by_its_own_acceptance_unless_the_model_is_broken(groups, against):
    audit, policy = selecting(**dict(zip("ABCD", groups, strict=False))), Policy(against=against)
    gate = decide(audit, policy, with_rows_needed=False)
    left = first_not_accepted(audit, policy, acceptance_of(audit, policy))
    assert (left and left.code) == (
        "constant_decision" if "constant_decision" in gate.tally else None
    )
    assert (first_not_accepted(audit, policy, Acceptance()) is None) == gate.passed


@pytest.mark.parametrize("task", ["binary", "controlled", "multiclass", "regression"])
def test_every_task_with_intersections(task):
    def audit(seed, gap):
        random = np.random.default_rng(seed)
        group, sex, grade = random.integers(0, 2, (3, 20_000))
        truth = random.normal(size=20_000)
        score = truth + random.normal(0, 0.6, 20_000) - gap * group
        options = {"task": task, "favourable": "higher"}
        if task == "multiclass":
            truth, score = (np.digitize(own, [-0.5, 0.5]) for own in (truth, score))
            options = {"task": task}
        elif task != "regression":
            truth, score, options = truth > 0, score > 0, {"controls": {"grade": grade}}
        groups, reference = {"group": group, "sex": sex}, {"group": "0", "sex": "0"}
        return evidence(faircode.audit(truth, score, groups, reference=reference, **options))

    policy = Policy(controlled=task == "controlled")
    acceptance = acceptance_of(audit(0, 0.5), policy)
    assert first_not_accepted(audit(1, 0.5), policy, Acceptance())
    assert first_not_accepted(audit(1, 0.5), policy, acceptance) is None
    assert first_not_accepted(audit(1, 0.8), policy, acceptance)
    assert first_not_accepted(audit(1, -0.5), policy, acceptance)


def test_too_many_failing_pairs_are_refused():
    groups = {
        name: (60, 0.1 + 0.8 * (n % 2)) for n, name in enumerate(["A", *map(str, range(149))])
    }
    with pytest.raises(faircode.InputError, match="too many to accept"):
        acceptance_of(selecting(**groups), Policy())


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 3), st.integers(0, 59)), min_size=1, max_size=7
    )
)
def test_an_approval_governs_only_if_its_writer_had_seen_every_rejection(writers):
    """Each misses some of the latest entries, and has a clock of their own."""
    entries, had_seen = {}, {}
    for run, (rejects, missed, second) in enumerate(writers):
        seen = had_seen[str(run)] = dict(list(entries.items())[: max(0, run - missed)])
        entries[str(run)] = ApprovalTag(
            kind="rejected" if rejects else "approved",
            by="A name",
            at=datetime(2027, 1, 1, 0, 0, second, tzinfo=UTC),
            number=max((own.number for own in seen.values()), default=0) + 1,
            rejections=len(rejections(seen)),
            audits="",
            file="",
        )
    chosen, rejected = governing(entries), set(rejections(entries))
    valid = [run for run in entries if run not in rejected and rejected <= had_seen[run].keys()]
    assert chosen in (valid or rejected)
    assert not any(chosen in had_seen[run] for run in valid)


def test_the_longest_entry_fits_a_tag_of_unity_catalog():
    entry = ApprovalTag(
        kind="accepted", by="x" * 80, at=datetime(2027, 1, 1, tzinfo=UTC), until=date.max,
        number=999, rejections=999, audits="a" * 16, file="a" * 16,
    )  # fmt: skip
    assert len(entry.as_tag()) <= 256
