"""What monitoring can no longer watch: groups and labels that are gone.

Each of these raises the alarm, since silence would otherwise be taken for fairness.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from scipy.special import betainc

from faircode.comparing.gaps import Judge
from faircode.comparing.group_pairs import MOST_UNKNOWN, GroupPairs
from faircode.comparing.missing_labels import could_hide_a_gap
from faircode.counts import UNKNOWN, AttributeCounts
from faircode.findings import Finding
from faircode.group_counts import Confusion
from faircode.inference.intervals import share_limits
from faircode.inference.sequential import log_stake
from faircode.measures.metrics import Metric
from faircode.measures.rates import FALSE_POSITIVE_RATE, TRUE_POSITIVE_RATE
from faircode.monitoring.history import RECENT
from faircode.monitoring.status import PRESENT
from faircode.monitoring.trends import REFERENCE, Trends
from faircode.monitoring.watched import Watch, watched_side
from faircode.values import Floats

BLIND_SPOTS = (
    "not_compared", "group_vanishes", "mostly_withheld", "mostly_unknown", "mostly_undated",
    "labels_stop", "group_unlabelled", "no_metric_watched", "undated_harm", "blank_labels",
    "labels_uneven", "decisions_stop", "dates_apart",
)  # fmt: skip
_REMNANT = 0.1  # of the earlier share, up to which cases count as gone
_MOST_WITHHELD = 0.1  # of a period's rows
_MOST_BLIND_PERIODS = 0.75  # of the recent ones
_STRICT = 0.001  # an alpha
_ERROR_RATES = (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE)
_TESTS_OF_A_GROUP = 1 + len(_ERROR_RATES)  # its rows, and the cases of each error rate


def blind_spots(watch: Watch, attributes: Sequence[Trends], risk: float) -> Iterator[Finding]:
    """`risk` is the chance that any of them is found falsely."""
    history = watch.history
    # Each group is tested, and so are each attribute's rows as a whole.
    tests = _TESTS_OF_A_GROUP * sum(len(trends.names) + 1 for trends in attributes)
    checks = [_Checks(watch, trends, risk / tests) for trends in attributes]
    for own in checks:
        yield from own.too_little_compared()
        yield from own.mostly_unknown()
        yield from own.lost_groups()

    due = history.overall[: history.last_due + 1]
    if watch.spec.label and len(due) > 1 and not any(counts.labelled for counts in due):
        yield _alarming("blank_labels")
    if due and not watch.metrics:
        yield _alarming("no_metric_watched")
    if not any(metric.needs_labels for metric in watch.metrics):
        return
    # Every attribute has all the rows, so any one tells whether labels have stopped for everyone.
    if stopped := checks[0].lost_labels():
        yield stopped
        return
    for own in checks:
        yield from own.groups_without_labels()
        yield from own.uneven_labels()


def _alarming(
    code: str, attribute: str | None = None, group: str | None = None, **evidence: Any
) -> Finding:
    return Finding(code=code, attribute=attribute, group=group, confirmed=True, evidence=evidence)


class _Checks:
    """Of one attribute. Arrays are by period and then by group, and count people where known."""

    def __init__(self, watch: Watch, trends: Trends, risk: float) -> None:
        self.watch = watch
        self.history = watch.history
        self.spec = watch.spec
        self.trends = trends
        self.attribute = trends.attribute
        self.risk = risk
        may_lack_data = watch.may_lack_data(trends.attribute)
        self.watched = {
            name: place for name, place in trends.places.items() if not may_lack_data[place]
        }
        shape = len(trends.periods), len(trends.names)
        self.people = np.zeros(shape)
        self.rows = np.zeros(shape)
        self.labelled = np.zeros(shape)
        self.withheld = np.zeros(shape, dtype=bool)
        for now, period in enumerate(trends.periods):
            self.withheld[now, [trends.places[name] for name in period.too_small]] = True
            for name, counts in period.groups.items():
                cell = now, trends.places[name]
                self.people[cell] = counts.heads
                self.rows[cell] = counts.rows
                self.labelled[cell] = counts.labelled
        self.people_per_row = self.people / np.maximum(self.rows, 1)
        self.most_hidden = self.spec.min_group_size - 1  # people in a count that is not published

    def too_little_compared(self) -> Iterator[Finding]:
        """There are no two groups, or in most recent periods too much of them is withheld."""
        known = self.trends.known
        if known < 2:
            yield _alarming("not_compared", self.attribute, groups=list(self.trends.names[:known]))
            return
        watched = [place for place in self.watched.values() if place < known]
        filled = np.flatnonzero((self.rows + self.withheld).any(axis=1))
        recent = filled[filled <= self.history.current][-RECENT:]
        blind = 0
        for now in recent.tolist():
            everyone = self.history.overall[now].rows
            is_much_hidden = everyone - self.rows[now].sum() > _MOST_WITHHELD * everyone
            is_one_left = np.count_nonzero(self.rows[now, :known]) < 2
            if self.withheld[now, watched].any() and (is_much_hidden or is_one_left):
                blind += 1
        if blind > _MOST_BLIND_PERIODS * len(recent):
            yield _alarming("mostly_withheld", self.attribute, periods=blind, of=len(recent))

    def mostly_unknown(self) -> Iterator[Finding]:
        """Lately, clearly more rows have no group than the gate would allow."""
        if UNKNOWN not in self.watched or self.trends.known < 2:
            return
        # The periods are taken from the latest back, until there are enough people to tell.
        recent = slice(max(0, self.history.current + 1 - RECENT), self.history.current + 1)
        unknown = self.people[recent, -1][::-1].cumsum()
        everyone = (self.people + self.withheld * self.most_hidden)[recent].sum(axis=1)
        everyone = np.maximum(everyone[::-1].cumsum(), 1)
        shares = share_limits(unknown / everyone, everyone, _STRICT / RECENT)
        for share, low, high in zip(shares.value, shares.low, shares.high, strict=True):
            if high < MOST_UNKNOWN:
                return
            if low > MOST_UNKNOWN:
                yield _alarming("mostly_unknown", self.attribute, share=float(share))
                return

    def lost_groups(self) -> Iterator[Finding]:
        """A group that had rows has had hardly any since some period."""
        everyone = self.people.sum(axis=1) + self.withheld.sum(axis=1)
        everyone[self.history.current + 1 :] = 0
        for name, place in self.watched.items():
            if name == UNKNOWN:
                continue
            people, withheld = self.people[:, place], self.withheld[:, place]
            at_most = people + withheld * self.most_hidden
            start = self._lost_from(people, at_most, everyone)
            if start is None:
                continue
            first = np.argmax(people > 0)
            yield _alarming(
                "group_vanishes",
                self.attribute,
                name,
                period=self.history.names[start - 1],
                since=self.history.names[start],
                share=float(people[:start].sum() / everyone[first:start].sum()),
                has_rows=bool(people[start:].any()),
                is_withheld=bool(withheld[start:].any()),
            )

    def lost_labels(self, name: str | None = None) -> Finding | None:
        """Whether an error rate of this group, or of everyone, has lost its cases."""
        groups = slice(None) if name is None else [self.trends.places[name]]
        due = slice(self.history.last_due + 1), groups
        people = self.people[due].sum(axis=1)
        hidden = np.minimum(self.people[due], self.most_hidden) * (self.labelled[due] == 0)
        for rate in _ERROR_RATES:
            cases = np.nan_to_num(self.trends.estimates(rate).cases[due]) * self.people_per_row[due]
            cases = cases.sum(axis=1)
            start = self._lost_from(cases, cases + hidden.sum(axis=1), people)
            # The last period's labels alone may just be on their way.
            if start is not None and start < self.history.last_due:
                attribute = self.attribute if name else None
                return _alarming("labels_stop", attribute, name, since=self.history.names[start])
        return None

    def groups_without_labels(self) -> Iterator[Finding]:
        """A group's labels have stopped, or it has always had far fewer than the others."""
        due = slice(self.history.last_due + 1)
        people = self.people[due]
        labelled = (self.labelled * self.people_per_row)[due]
        # The labels of a few people are published as missing.
        hidden = np.minimum(people, self.most_hidden) * (labelled == 0)
        everyone_labelled, everyone = labelled.sum(), people.sum()
        for name, place in self.watched.items():
            if name == UNKNOWN:
                continue
            if stopped := self.lost_labels(name):
                yield stopped
                continue
            own, size = labelled[:, place].sum(), people[:, place].sum()
            rest, rest_size = everyone_labelled - own, everyone - size
            if not (size and rest) or own / size > _REMNANT * rest / rest_size:
                continue
            most = own + hidden[:, place].sum()
            is_clear = _chance_of_so_few(most, rest, size / everyone) < self.risk
            if is_clear and own < self.spec.min_denominator:
                yield _alarming("group_unlabelled", self.attribute, name, share=float(own / size))

    def uneven_labels(self) -> Iterator[Finding]:
        """As in an audit: a gap that looks cleared, where one group lacks more of its labels."""
        last = self.history.last_due
        names = self.trends.names[: self.trends.known]
        error_tests = {rate.test for rate in _ERROR_RATES}
        errors = [metric for metric in self.watch.metrics if metric.measure.test in error_tests]
        for length in (PRESENT, RECENT):
            periods = range(max(0, last + 1 - length), last + 1)
            usable = [now for now in periods if now not in self.trends.doubted]
            groups = self.history.pooled_groups(self.attribute, usable, names)
            if not any(counts.unlabelled for counts in groups.values()):
                continue
            for metric in errors:
                if pair := self._hidden_gap(groups, metric):
                    group, reference = pair
                    shares = [groups[name].labelled / groups[name].rows for name in pair]
                    finding = _alarming("labels_uneven", self.attribute, group, shares=shares)
                    yield replace(finding, reference=reference, metric=metric.name)
                    return

    def _hidden_gap(self, groups: dict[str, Confusion], metric: Metric) -> tuple[str, str] | None:
        watch, reference = self.watch, self.trends.names[REFERENCE]
        rules = watch.policy.rules_for(metric, self.spec)
        # A group with a waiver may lack labels, or has a wider limit than this. It is left out.
        is_waived = watch.may_lack_data(self.attribute, metric)
        is_waived |= watch.limits(self.attribute, metric) > watch.tolerance(metric)
        judged = {n: own for n, own in groups.items() if not is_waived[self.trends.places[n]]}
        if len(judged) < 2:
            return None
        # The periods move on, so each is a new look.
        correction = round(self.spec.alpha / self.risk * len(judged) * RECENT)
        judge = Judge(rules, correction)
        attribute = AttributeCounts(self.attribute, reference, judged)
        pairs = GroupPairs(attribute, judge, [metric], judged)
        in_doubt = could_hide_a_gap(pairs, metric, watched_side(watch.policy, metric, self.spec))
        for index in np.flatnonzero(in_doubt).tolist():
            group, against = pairs.pair_names(index)
            if watch.policy.against == "all" or against == reference:
                return group, against
        return None

    def _lost_from(self, cases: Floats, most: Floats, out_of: Floats) -> int | None:
        """The period from which hardly any cases are left, if chance cannot explain that.

        `most` is the most that there can be, where some are withheld.
        """
        periods = np.flatnonzero((out_of > 0) & (cases.cumsum() > 0))
        cases, most, out_of = cases[periods], most[periods], out_of[periods]
        shares = np.maximum(cases - 1, 0) / out_of  # one straggler is no return
        usual = cases.cumsum() / out_of.cumsum()
        mean = cases.cumsum() / np.arange(1, len(cases) + 1)
        # Entry i says whether they are gone in every period after i: as a share, and in number.
        is_gone = _highest_after(shares) <= _REMNANT * usual[:-1]
        is_gone &= _highest_after(cases) < np.minimum(mean[:-1] / 2, self.spec.min_denominator)
        if not is_gone.any():
            return None
        start = int(np.argmax(is_gone)) + 1
        was_away = shares[:start] <= _REMNANT * usual[start - 1]
        absences = [len(list(run)) for is_away, run in groupby(was_away) if is_away]
        as_long = [length for length in absences if length >= len(cases) - start]
        if len(as_long) >= 2:
            return None  # They come and go, as with seasons.
        part = out_of[start:].sum() / out_of.sum()
        chance = _chance_of_so_few(most[start:].sum(), most[:start].sum(), part)
        return int(periods[start]) if chance < self.risk * np.exp(log_stake(start)) else None


def _highest_after(values: Floats) -> Floats:
    """For each value but the last: the highest of those that follow it."""
    from_the_end = values[1:][::-1]
    return np.maximum.accumulate(from_the_end)[::-1]


def _chance_of_so_few(here: float, elsewhere: float, part: float) -> float:
    """The binomial chance that at most `here` of all the cases fall in this part of the rows."""
    return float(betainc(elsewhere, here + 1, 1 - part))
