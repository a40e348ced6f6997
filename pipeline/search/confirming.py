"""Set the chosen model against the starting one on the test rows, once the choice is made."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import sqrt

import numpy as np

from faircode.toolkit.auditing import HeadToHead, Trial
from faircode.toolkit.basics import Codes
from pipeline.record.schema import Proxy
from pipeline.record.search import Confirmation, GroupEffect, Leaning, WorstGap
from pipeline.search.entries import Entry, Judge, trial
from pipeline.search.leads import strongest_proxies
from pipeline.training.sample import Sample, capped
from pipeline.training.trainer import Fitted

log = logging.getLogger(__name__)
_RATES = ("selection_rate", "accuracy", "balanced_accuracy", "true_positive_rate")
_MOST_PROXIES = 8
_SHUFFLED_ROWS = 5_000
# A model leans harder on an input if this many more of its decisions hang on it, and clearly so.
_LEAST_RISE = 0.005
_CLEAR_RISE = 2.5  # standard errors


def confirm(
    judge: Judge,
    start: Fitted,
    choice: Entry,
    test: Sample,
    screened: Sequence[Proxy],
    as_loaded: Codes | None,
) -> Confirmation:
    """`as_loaded` has the loaded model's own decisions on these rows, if there is one."""
    chosen = choice.fitted
    assert chosen is not None

    def on_test_rows(decisions: Codes) -> Trial:
        return trial(test, decisions, judge.spec, judge.policy)

    old, new = on_test_rows(start.decide(test)), on_test_rows(chosen.decide(test))
    both = HeadToHead(old, new, judge.gaps)
    worst = judge.worst
    assert worst is not None, "a choice has narrowed it"
    worst_gap = None
    if difference := both.difference(worst):
        rate = worst.bound.rate.name
        worst_gap = WorstGap(
            attribute=worst.attribute,
            groups=worst.groups_by_named_rate,
            rate=rate,
            difference=difference,
        )
    is_confirmed = both.narrows(worst) and not both.widens_a_gap
    against_loaded, loaded_share = None, None
    if as_loaded is not None:
        loaded = on_test_rows(as_loaded)
        with_loaded = HeadToHead(loaded, new, judge.gaps)
        against_loaded = with_loaded.rate(judge.loss_measure)
        loaded_share = HeadToHead(loaded, loaded, judge.gaps).worst_share
        loaded_worst = choice.against_loaded.old_worst if choice.against_loaded else None
        is_confirmed &= with_loaded.narrows(loaded_worst or worst) and not with_loaded.widens_a_gap
    scores = judge.trainer.scores
    return Confirmation(
        is_confirmed=is_confirmed,
        worst_gap=worst_gap,
        shares_of_limit=_both(HeadToHead(old, old, judge.gaps).worst_share, both.worst_share),
        rates={name: paired for name in _RATES if (paired := both.rate(name))},
        aucs=_both(old.auc(scores(start, test)), new.auc(scores(chosen, test))),
        groups=list(_group_effects(new, both)),
        leaning=_leaning(start, chosen, test, screened, judge.trainer.train.seed),
        against_loaded=against_loaded,
        loaded_share_of_limit=loaded_share,
    )


def _both(old: float | None, new: float | None) -> tuple[float, float] | None:
    return None if old is None or new is None else (old, new)


def _group_effects(new: Trial, both: HeadToHead) -> Iterator[GroupEffect]:
    """Of the groups that may be shown, and that have rows enough for a rate to mean something."""
    for attribute in new.counts.single:
        for name, counts in attribute.compared.items():
            group = (attribute.name, name)
            selected = both.rate("selection_rate", group)
            if selected is None or counts.rows < new.spec.min_denominator:
                continue
            yield GroupEffect(
                attribute=attribute.name,
                group=name,
                rows=counts.rows,
                selected=selected,
                recall=both.rate("true_positive_rate", group),
                false_positive_rate=both.rate("false_positive_rate", group),
            )


def _leaning(
    start: Fitted, chosen: Fitted, test: Sample, screened: Sequence[Proxy], seed: int
) -> list[Leaning] | None:
    """None if the inputs were not screened, or a model refuses rows with a shuffled input."""
    if not screened:
        return None
    rows = capped(test, _SHUFFLED_ROWS, seed)
    order = np.random.default_rng(seed).permutation(len(rows))
    usual = start.decide(rows), chosen.decide(rows)
    found = []
    for proxy in strongest_proxies(screened)[:_MOST_PROXIES]:
        name = str(proxy.feature)
        features = rows.features.copy()
        features[name] = features[name].iloc[order].set_axis(features.index)
        shuffled = replace(rows, features=features)
        try:
            old, new = start.decide(shuffled) != usual[0], chosen.decide(shuffled) != usual[1]
        except ValueError as error:
            log.warning("How far the models lean on proxies was not measured: %s", error)
            return None
        rise = new.astype(float) - old
        least = max(_LEAST_RISE, _CLEAR_RISE * rise.std() / sqrt(len(rise)))
        found.append(
            Leaning(
                input=name,
                attribute=proxy.attribute,
                auc=proxy.auc.value,
                old=old.mean(),
                new=new.mean(),
                is_harder=bool(rise.mean() > least),
            )
        )
    return found
