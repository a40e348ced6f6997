"""Harms that a difference of ten points would miss, and models whose parity means nothing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from statsmodels.stats.proportion import confint_proportions_2indep

import faircode
from benchmarks.harms import harm_coverage
from faircode.comparing.pairing import pair_groups
from faircode.tasks import TASKS
from tests.support import findings, one, people


def audit(favourable="positive", **groups):
    cells = {n: faircode.Confusion(tp=a, fp=b, fn=c, tn=d) for n, (a, b, c, d) in groups.items()}
    return faircode.audit_counts(cells, reference="A", favourable=favourable)


def test_five_times_the_false_positives():
    result = audit("negative", A=(800, 990, 200, 98010), B=(1600, 2400, 400, 45600))
    gap = one(result.gaps, metric="false_positive_rate_ratio")
    score = confint_proportions_2indep(2400, 48000, 990, 99000, method="score", compare="ratio")
    assert (gap.value, gap.ci_low, gap.ci_high) == pytest.approx((5, *score), rel=1e-3)
    assert (result.outcome, gap.verdict, gap.beyond_tolerance) == ("flagged", "flagged", True)
    assert one(result.gaps, metric="adverse_rate_ratio").value == pytest.approx(0.08 / 0.0179)
    assert any("5.0 times as often" in finding.message for finding in result.findings)


def test_nine_times_the_misses():
    result = audit(A=(99000, 1000, 1000, 4000), B=(89900, 1000, 9100, 4000))
    gap = one(result.gaps, metric="false_negative_rate_ratio")
    assert (gap.value, result.outcome) == (pytest.approx(9100 / 990), "flagged")
    assert one(result.gaps, metric="adverse_rate_ratio").value == pytest.approx(
        13100 / 104 / 5000 * 105
    )


@pytest.mark.parametrize(("a", "b"), [(0, 0), (0, 3), (3, 0), (2, 7)])
def test_a_near_perfect_model_is_cleared(a, b):
    result = audit(A=(5000, a, a, 5000), B=(5000, b, b, 5000))
    assert (result.outcome, set(result.gaps.verdict)) == ("within_tolerance", {"within_tolerance"})


def test_an_error_that_the_reference_never_bears_is_flagged_without_a_ratio():
    result = audit(A=(5000, 0, 50, 5000), B=(5000, 40, 50, 5000))
    gap = one(result.gaps, metric="false_positive_rate_ratio")
    assert (gap.verdict, gap.note) == ("flagged", "no finite ratio: no false positives in A")
    assert np.isnan(gap.value)


def test_two_groups_either_side_of_the_reference_must_be_cleared_of_each_other():
    result = audit(
        A=(35000, 15000, 15000, 35000), B=(2240, 900, 760, 2100), C=(1960, 900, 1040, 2100)
    )
    assert (set(result.gaps.verdict), result.outcome) == ({"within_tolerance"}, "inconclusive")


@given(st.lists(st.tuples(*[st.integers(0, 900)] * 4).filter(any), min_size=2, max_size=4))
@example([(0, 0, 0, 1), (0, 59, 0, 0)])  # one part is flagged, and the other undefined
def test_all_pairs_at_once_are_judged_as_each_is_alone(groups):
    result = audit(**dict(zip("ABCD", groups, strict=False)))
    [pairs] = pair_groups(result.counts, result.rules, TASKS["binary"].metrics)
    for metric in TASKS["binary"].metrics:
        verdicts = [pairs.gap_at(metric, index).verdict for index in range(len(pairs.group))]
        assert list(pairs.cleared(metric)) == [v == "within_tolerance" for v in verdicts]
        # Equalized odds has no value without both parts, but either one is enough to flag it.
        parts = TASKS["binary"].parts_of(metric) if metric.is_compound else [metric]
        flagged = [
            any(pairs.gap_at(part, index).verdict == "flagged" for part in parts)
            for index in range(len(pairs.group))
        ]
        assert list(pairs.flagged([metric])) == flagged
        assert all(own for own, v in zip(flagged, verdicts, strict=True) if v == "flagged")


@pytest.mark.parametrize(("wrong", "beyond"), [(420, False), (450, False), (470, True)])
def test_a_real_gap_is_told_from_one_beyond_the_tolerance(wrong, beyond):
    result = audit(A=(700, 300, 300, 700), B=(700, wrong, 300, 1000 - wrong))
    gap = one(result.gaps, metric="false_positive_rate_diff")
    low, _ = confint_proportions_2indep(wrong, 1000, 300, 1000, method="newcomb", alpha=0.05 / 5)
    assert (gap.verdict, gap.beyond_tolerance, low > 0.1) == ("flagged", beyond, beyond)
    assert result.findings[0].beyond_tolerance == beyond
    assert ("beyond the tolerance" in str(result)) == beyond


@pytest.mark.parametrize(("size", "verb"), [(1, "looks"), (50, "is")])
def test_accuracy_is_called_similar_only_where_that_is_shown(size, verb):
    result = audit(A=np.array([50, 20, 50, 80]) * size, B=np.array([80, 50, 20, 50]) * size)
    assert result.findings[0].message.startswith(f"Accuracy {verb} similar")


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        ((5000, 4999, 0, 1), "constant_decision"),
        ((2500, 2490, 2500, 2510), "uninformative_model"),
        ((5300, 4700, 4700, 5300), "uninformative_model"),
        ((50, 400, 4950, 4600), "worse_than_chance"),
        ((30, 6, 2970, 27000), "constant_decision"),
        ((400, 100, 100, 99400), None),
    ],
)
def test_a_model_that_tells_nothing_is_no_pass(cells, code):
    result = audit(A=cells, B=cells)
    assert [finding.code for finding in result.findings] == [code] * bool(code)
    assert ("may be inverted" in str(result)) == (code == "worse_than_chance")
    assert code is None or result.outcome == "inconclusive"


@pytest.mark.parametrize(
    ("unknown", "approved", "outcome"),
    [(150, 0, "inconclusive"), (20, 13, "within_tolerance"),
     (1000, 700, "within_tolerance"), (1000, 300, "inconclusive"),
     (97_000, 29_100, "inconclusive"), (97_000, 67_900, "inconclusive")],
)  # fmt: skip
def test_many_unknown_rows_must_be_cleared_and_a_few_not_flagged(unknown, approved, outcome):
    counts = [1400, 600, 700, 300, approved, unknown - approved]
    result = faircode.audit(None, [1, 0] * 3, {"g": [*"AABB", None, None]}, count=counts)
    assert result.outcome == outcome
    assert bool(findings(result, "unknown_groups")) == (outcome == "inconclusive")


def test_without_favourable_the_words_take_no_side():
    result = audit(None, A=(505, 349, 461, 1139), B=(1369, 805, 532, 990))
    text = " ".join(finding.message for finding in result.findings)
    assert "the A group was wrongly classed as negative" in text
    assert not any(word in text for word in ("turned down", "favourable", "selected"))


def test_the_headline_allows_for_the_number_of_attributes():
    table = people(2000)
    result = faircode.audit(None, table.decision, table[["group", "sex"]])
    [gap] = [gap for gap in result.results.widest_reliable if gap.attribute == "sex"]
    sides = (table.decision[table.sex == name] for name in (gap.higher, gap.lower))
    counts = [n for side in sides for n in (side.sum(), len(side))]
    assert gap.ci_low == pytest.approx(
        confint_proportions_2indep(*counts, method="newcomb", alpha=0.025)[0]
    )


def test_a_cell_is_not_set_against_a_small_lucky_one(real_data):
    table = pd.read_parquet(real_data / "hmda-scored.parquet")
    result = faircode.audit(
        "high_priced",
        None,
        ["race", "ethnicity", "sex", "age"],
        data=table,
        score="score_boosted",
        threshold=0.18,
        favourable="negative",
    )
    references = {attribute.name: attribute.reference for attribute in result.counts.attributes}
    for harm in result.results.harms:
        assert references[harm.attribute] in (harm.group, harm.reference)
    errors = {h.group: h.people for h in result.results.harms if h.rate == "false_positive_rate"}
    assert (errors["Black"], errors.get("Black × Not Hispanic", 593)) == (585, 593)


def test_a_harms_interval_allows_for_its_having_been_flagged():
    # Only one in five such gaps is flagged, and those are the ones that chance has enlarged.
    assert harm_coverage(60, 0.32, draws=400) > 0.9
