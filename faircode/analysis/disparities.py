"""Findings about pairs of groups. Pairs that show the same thing are merged into one finding."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from faircode.analysis.pairs import Comparison, Mask
from faircode.measures.metrics import (
    ACCURACY_EQUALITY,
    DEMOGRAPHIC_PARITY,
    EQUALIZED_ODDS,
    FALSE_POSITIVE_GAP,
    PREDICTIVE_PARITY,
    Metric,
)
from faircode.measures.rates import (
    ACCURACY,
    FALSE_POSITIVE_RATE,
    PRECISION,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
    Rate,
)
from faircode.present.sentences import Wording, points, series

_ERROR_RATES = EQUALIZED_ODDS.rates


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Something a reviewer must know. Only a significant disparity is ever `confirmed`."""

    code: str
    attribute: str | None = None
    group: str | None = None
    reference: str | None = None
    confirmed: bool = False
    message: str
    metric: str | None = None
    related: tuple[tuple[str, str], ...] = ()
    significant_rates: tuple[str, ...] = ()


class Disparities:
    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.settings = comparison.settings
        self.wording = Wording(comparison.settings)
        self.large = {
            rate: comparison.sizes(rate) >= self.settings.tolerance for rate in _ERROR_RATES
        }
        self.proven = {rate: comparison.significant(rate, self.large[rate]) for rate in self.large}

    def findings(self) -> Iterator[Finding]:
        sizes, small = self.comparison.sizes, self.settings.small_accuracy_gap
        odds = np.maximum(sizes(TRUE_POSITIVE_RATE), sizes(FALSE_POSITIVE_RATE))
        masked = (sizes(ACCURACY) <= small) & (odds >= self.settings.tolerance)
        similar_recall = sizes(TRUE_POSITIVE_RATE) <= min(small, self.settings.tolerance)
        hidden = similar_recall & self.large[FALSE_POSITIVE_RATE]
        confirmed_above = np.zeros_like(masked)
        for code, metric, pairs, describe in (
            ("masked_error_gap", EQUALIZED_ODDS, masked, self._masked),
            ("recall_parity_hides_fpr_gap", FALSE_POSITIVE_GAP, hidden, self._recall_parity),
        ):
            proven = np.logical_or.reduce([self.proven[rate] for rate in metric.rates])
            confirmed_above |= pairs & proven
            yield from self._merged(code, metric, pairs & proven, describe, confirmed=True)
            yield from self._merged(code, metric, pairs & ~proven, describe, confirmed=False)
        for metric, describe in (
            (EQUALIZED_ODDS, self._errors),
            (DEMOGRAPHIC_PARITY, self._selection),
            (PREDICTIVE_PARITY, self._precision),
            (ACCURACY_EQUALITY, self._accuracy),
        ):
            pairs = np.logical_or.reduce([self.comparison.flagged(rate) for rate in metric.rates])
            if metric is EQUALIZED_ODDS:
                pairs &= ~confirmed_above
            yield from self._merged("flagged_gap", metric, pairs, describe, confirmed=True)

    def _merged(
        self,
        code: str,
        metric: Metric,
        pairs: Mask,
        describe: Callable[[int], str],
        *,
        confirmed: bool,
    ) -> Iterator[Finding]:
        if not pairs.any():
            return
        lead, *others = ranked(self.comparison, metric.rates, pairs)
        related = tuple(self.comparison.pair_names(index) for index in others)
        message = describe(lead)
        if not confirmed:
            message += " With this few cases the gap could be chance; it is not ruled out either."
        if related:
            message += f" Also seen for {series([f'{a} against {b}' for a, b in related], 3)}."
        group, reference = self.comparison.pair_names(lead)
        yield Finding(
            code=code,
            attribute=self.comparison.attribute.name,
            group=group,
            reference=reference,
            confirmed=confirmed,
            message=message,
            metric=metric.name,
            related=related,
            significant_rates=tuple(
                rate.name
                for rate in metric.rates
                if confirmed and (rate not in self.proven or self.proven[rate][lead])
            ),
        )

    def _size(self, rate: Rate, index: int) -> float:
        return float(self.comparison.sizes(rate)[index])

    def _sentence(self, rate: Rate, index: int) -> str:
        names = self.comparison.pair_names(index)
        return self.wording.gap(rate, names, self.comparison.pair(rate, index))

    def _errors(self, index: int) -> str:
        """The error rates that differ, the larger gap first."""
        large = [rate for rate in _ERROR_RATES if self.large[rate][index]]
        proven = [rate for rate in large if self.proven[rate][index]]
        sentences = [
            self._sentence(rate, index)
            + (" That gap alone could be chance." if proven and rate not in proven else "")
            for rate in sorted(large, key=lambda r: (r not in proven, -self._size(r, index)))
        ]
        return " ".join(sentences)

    def _masked(self, index: int) -> str:
        group, reference = self.comparison.pair_names(index)
        a, b = self.comparison.pair(ACCURACY, index)
        return (
            f"Accuracy is similar for {group} ({a.value:.1%}) and {reference} ({b.value:.1%}), "
            f"but the errors are not. {self._errors(index)}"
        )

    def _recall_parity(self, index: int) -> str:
        rates = [TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE, PRECISION]
        defined = [rate for rate in rates if not np.isnan(self._size(rate, index))]
        sentences = " ".join(self._sentence(rate, index) for rate in defined)
        return f"Recall is similar, but false positives are not. {sentences}"

    def _selection(self, index: int) -> str:
        names, pair = self.comparison.pair_names(index), self.comparison.pair(SELECTION_RATE, index)
        return f"{self._sentence(SELECTION_RATE, index)} {self.wording.impact(names, pair)}"

    def _precision(self, index: int) -> str:
        return self._sentence(PRECISION, index)

    def _accuracy(self, index: int) -> str:
        odds = float(np.max([self._size(rate, index) for rate in _ERROR_RATES]))
        size = "undefined" if np.isnan(odds) else points(odds)
        return f"{self._sentence(ACCURACY, index)} Their equalized-odds gap is {size}."


def ranked(comparison: Comparison, rates: Sequence[Rate], pairs: Mask) -> list[int]:
    """The chosen pairs: those against the reference first, then by strength of evidence."""
    chance = np.min([comparison.log_chance(rate) for rate in rates], axis=0)
    order = np.lexsort((chance, comparison.against != 0))
    return [int(index) for index in order[pairs[order]]]
