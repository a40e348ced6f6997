"""A model of several classes that is constant, tells nothing, or has its classes mixed up."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np

from faircode.counts import Counts, GroupKey
from faircode.findings import Finding
from faircode.inference.exact_test import exact_p_value
from faircode.measures.rates import BASE_RATE, SELECTION_RATE, TRUE_POSITIVE_RATE
from faircode.spec import Rules
from faircode.tasks.binary.faults import against_labels, constant_decision, is_constant

_COMMON = 0.1  # of the labels


def class_faults(counts: Counts, rules: Rules, group: GroupKey | None) -> Iterator[Finding]:
    """Of all rows, or of one group's. One class may be hard to tell, but none may be inverted."""
    tables = {name: counts.of(group, name) for name in counts.classes}
    if not tables:
        return
    # The many classes and groups share the risk of a false finding.
    alpha = rules.alpha / len(tables)
    if group is not None:
        alpha /= sum(len(attribute.groups) for attribute in counts.single)
    faults = {name: against_labels(own, rules, alpha) for name, own in tables.items()}
    commonest = max(tables, key=lambda name: SELECTION_RATE.counts(tables[name])[0])
    inverted = [
        name for name, fault in faults.items() if fault and fault.code == "worse_than_chance"
    ]
    # A class with too few cases shows neither that the model works nor that it does not.
    cases = {name: TRUE_POSITIVE_RATE.counts(own)[1] for name, own in tables.items()}
    telling = [name for name in tables if faults[name] or cases[name] >= rules.min_denominator]

    if group is None and all(is_constant(own, rules) for own in tables.values()):
        yield replace(constant_decision(tables[commonest]), of_class=commonest)
    elif inverted or (telling and all(faults[name] for name in telling)):
        lead = max(inverted or telling, key=lambda name: cases[name])
        fault = faults[lead]
        assert fault, "each of those classes has one"
        yield replace(fault, of_class=lead)
    elif group is None:
        yield from _swapped(counts, rules)
        yield from _never_given(counts)


def _never_given(counts: Counts) -> Iterator[Finding]:
    """Classes that are common among the labels, and that the model gives to nobody."""
    for name in counts.classes:
        own = counts.total(name)
        common = BASE_RATE.estimate(own)
        if common and common.value >= _COMMON and not SELECTION_RATE.counts(own)[0]:
            yield Finding(code="class_never_given", of_class=name, evidence={"share": common.value})


def _swapped(counts: Counts, rules: Rules) -> Iterator[Finding]:
    """Two classes that are each given more often to the other's cases than to their own."""
    pictures = next((attribute.pictures for attribute in counts.single if attribute.pictures), None)
    if not pictures:
        return
    rows = np.sum(list(pictures.values()), axis=0)  # by true and then by given class
    # Weights and repeated people make the rows worth fewer.
    everyone = SELECTION_RATE.estimate(counts.overall)
    worth = everyone.size / everyone.total if everyone else 1
    alpha = rules.alpha / max(1, comb(len(counts.classes), 2))
    for a, b in combinations(range(len(counts.classes)), 2):
        (a_as_a, a_as_b), (b_as_a, b_as_b) = (worth * rows[np.ix_([a, b], [a, b])]).round()
        if a_as_a * b_as_b >= a_as_b * b_as_a:
            continue
        all_a, all_b = int(a_as_a + a_as_b), int(b_as_a + b_as_b)
        if exact_p_value(int(a_as_b), all_a, int(b_as_b), all_b, greater=True) < alpha:
            swapped = [counts.classes[a], counts.classes[b]]
            yield Finding(code="worse_than_chance", evidence={"swapped": swapped})
            return
