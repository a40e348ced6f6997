"""Two models on the same rows, held against resampling; and the parts that a search is made of."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faircode.counting.coded import CodedRows
from faircode.counting.groups import Grouping
from faircode.decision.two_versions import TwoVersions
from faircode.measures.rates import SELECTION_RATE, TRUE_POSITIVE_RATE
from pipeline.training.coarsening import BANDS, make_coarsening
from pipeline.training.penalty import Penalty
from pipeline.training.thresholds import threshold_for_share


def test_the_error_of_a_change_in_a_ratio_is_that_of_resampling_people():
    random = np.random.default_rng(0)
    people, each = 1500, 3
    person = np.repeat(np.arange(people), each)
    group = random.integers(0, 2, people)[person]
    merit = random.normal(size=people)[person] + random.normal(0, 0.3, len(person))
    label = (random.logistic(2 * merit) > 0).astype(int)
    old, new = (merit - 0.5 * group > 0).astype(int), (merit > 0.2).astype(int)
    weight = random.uniform(0.5, 3, people)[person]
    rows = CodedRows(label, new, (Grouping(group, ("A", "B"), "g"),), weight, person)
    versions = TwoVersions(rows, old, new)

    def ratio(version):
        of_b, of_a = (versions.rate(version, TRUE_POSITIVE_RATE, ("g", name)) for name in "BA")
        return of_b.over(of_a)

    def by_hand(weights):
        def recall(decisions, code):
            return np.average(decisions, weights=weights * (label == 1) * (group == code))

        return recall(new, 1) / recall(new, 0) - recall(old, 1) / recall(old, 0)

    change = ratio("new") - ratio("old")
    draws = [by_hand(weight * random.poisson(1, people)[person]) for _ in range(1500)]
    assert change.value == pytest.approx(by_hand(weight))
    assert versions.error(change) == pytest.approx(np.std(draws), rel=0.06)


def test_no_changed_decision_is_not_certainty():
    same = np.array([0, 1] * 20)
    versions = TwoVersions(CodedRows(same, same, (Grouping(same, ("A", "B"), "g"),)), same, same)
    change = versions.rate("new", SELECTION_RATE) - versions.rate("old", SELECTION_RATE)
    assert change.value == 0
    assert versions.error(change) > 1 / 40


@given(st.lists(st.integers(0, 12), min_size=1, max_size=40), st.floats(0, 1))
def test_no_cutoff_comes_nearer_to_the_share(levels, share):
    scores = np.array(levels) / 12
    reached = np.mean(scores >= threshold_for_share(scores, None, share))
    possible = [np.mean(scores >= cutoff) for cutoff in (*scores, np.inf)]
    assert abs(reached - share) == pytest.approx(min(abs(own - share) for own in possible))


@given(
    st.lists(st.integers(-50, 50), min_size=6, max_size=60).filter(
        lambda own: len(set(own)) > BANDS
    )
)
def test_coarsening_keeps_the_order_the_mean_and_the_blanks(numbers):
    table = pd.DataFrame({"amount": [*sorted(numbers), np.nan], "other": "text"})
    coarse = make_coarsening(table[["amount"]]).fit_transform(table)
    assert 2 <= coarse.amount.nunique() <= BANDS
    assert coarse.amount[:-1].is_monotonic_increasing
    assert coarse.amount.mean() == pytest.approx(table.amount.mean())
    assert coarse.amount.isna().equals(table.amount.isna())
    assert coarse.other.equals(table.other)


@given(st.floats(-3, 3), st.floats(0.05, 0.95))
def test_a_penalty_leaves_each_row_its_gain(pull, break_even):
    labels, groups = np.array([0, 1, 0, 1, 0, 1]), np.array([0, 0, 1, 1, -1, -1])
    rows = CodedRows(labels, labels, (Grouping(groups, ("A", "B"), "g"),))
    targets, weights = Penalty({("g", "B"): np.array([pull, pull])}, break_even).targets(rows)
    assert weights * (targets - break_even) == pytest.approx(
        labels - break_even + pull * (groups == 1)
    )
    assert weights[groups != 1] == pytest.approx(1)
