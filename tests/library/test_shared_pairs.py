"""The same counts, rules and metrics share one set of tested pairs, and nothing else does."""

import gc
import weakref
from dataclasses import replace

import faircode
from faircode.comparing.pairing import pair_groups
from faircode.tasks.binary.metrics import DECISION_METRICS, IMPACT_RATIO
from tests.support import people


def audited():
    table = people(1500, gap=0.8)
    return faircode.audit(table.label, table.decision, table.group)


def test_only_the_same_counts_rules_and_metrics_share_their_pairs():
    result = audited()
    counts, rules = result.counts, result.rules
    [pairs] = pair_groups(counts, rules, DECISION_METRICS)
    assert pair_groups(counts, replace(rules), list(DECISION_METRICS)) == [pairs]
    assert pair_groups(replace(counts), rules, DECISION_METRICS) != [pairs]
    assert pair_groups(counts, replace(rules, tolerance=0.2), DECISION_METRICS) != [pairs]
    assert pair_groups(counts, rules, [IMPACT_RATIO]) != [pairs]


def test_one_caller_cannot_change_the_verdicts_of_the_next():
    result = audited()
    [pairs] = pair_groups(result.counts, result.rules, DECISION_METRICS)
    for ask in (lambda: pairs.cleared(IMPACT_RATIO), lambda: pairs.flagged([IMPACT_RATIO])):
        before = ask().tolist()
        ask()[:] = [not verdict for verdict in before]
        assert ask().tolist() == before


def test_pairs_are_dropped_with_their_counts():
    result = audited()
    pairs = weakref.ref(pair_groups(result.counts, result.rules, DECISION_METRICS)[0])
    assert pairs() is not None
    del result
    gc.collect()
    assert pairs() is None


def test_trying_many_rules_does_not_keep_them_all():
    result = audited()
    first = weakref.ref(pair_groups(result.counts, result.rules, DECISION_METRICS)[0])
    for points in range(20, 30):
        pair_groups(result.counts, replace(result.rules, tolerance=points / 100), DECISION_METRICS)
    gc.collect()
    assert first() is None
