"""Whether a score means the same in each group: the share of positives in each band of scores."""

from collections.abc import Mapping, Sequence

import numpy as np

from faircode.analyses.scores.bins import ERROR_RATES, ScoreBins, ScoredGroup
from faircode.analyses.stored import CalibrationBin, Measured
from faircode.count_table import BIN, CountTable, crossed_name, transformed
from faircode.counts import AttributeCounts
from faircode.group_counts import Confusion
from faircode.inference.intervals import ScoreIntervals
from faircode.measures.rates import BASE_RATE
from faircode.privacy.spacing import Spacing
from faircode.values import Codes

_BANDS = 10
_FEWEST_IN_BAND = 5


class Calibration:
    """The bands of one audit. `edges` are the cuts between them, from the highest score down."""

    def __init__(self, bins: ScoreBins, spacings: Sequence[Spacing]) -> None:
        self._bins = bins
        self.edges = _band_edges(bins, spacings)
        rising = bins.low[self.edges][::-1].tolist()
        self._banded = transformed(bins.counter.table, lambda table: table.banded(rising))

    def of(
        self, attribute: AttributeCounts, groups: Mapping[str, ScoredGroup]
    ) -> dict[str, list[CalibrationBin]]:
        """For the groups that get curves. Their bands' edges are published with them."""
        [role] = self._bins.spec.roles_of(attribute.parts)
        table = self._banded((role, BIN))
        margin = table.margin([role, "band"])
        rising_edges = self.edges[::-1]  # as the bands' codes are
        found = {}
        for name, lines in self._bins.lines_by_group(attribute, table).items():
            group = groups[name]
            is_large = all(self._bins.is_large(group.counts, rate) for rate in ERROR_RATES)
            if not is_large or group.spacing is None:
                continue
            bands = [margin[crossed_name([name, band])] for band in table.keys["band"].names]
            shown = self._shown_bands(bands)
            for code in shown:
                group.spacing.publish(rising_edges[max(0, code - 1) : code + 1])
            found[name] = [self._band(table, lines, code, bands[code]) for code in shown]
        return found

    def _shown_bands(self, bands: Sequence[Confusion]) -> list[int]:
        """The group's totals give the sum of the hidden bands, so that must not be small either."""
        least = self._bins.least
        sizes = np.array([band.labelled for band in bands])
        hidden = set()
        hidden_people = 0
        for code in np.argsort(sizes, kind="stable").tolist():
            if sizes[code] < max(_FEWEST_IN_BAND, least) or 0 < hidden_people < least:
                hidden.add(code)
                hidden_people += sizes[code]
        return [
            code
            for code, band in enumerate(bands)
            if code not in hidden and BASE_RATE.estimate(band)
        ]

    def _band(self, table: CountTable, lines: Codes, code: int, band: Confusion) -> CalibrationBin:
        is_labelled = table.keys["label"].codes[lines] >= 0
        inside = lines[is_labelled & (table.keys["band"].codes[lines] == code)]
        bins = self._bins.bins_of(table)[inside]
        middles = (self._bins.low[bins] + self._bins.high[bins]) / 2
        mean_score = float(f"{np.average(middles, weights=table.mass[inside]):.10g}")
        observed = BASE_RATE.estimate(band)
        assert observed, "only bands with a base rate are shown"
        interval = ScoreIntervals(self._bins.spec.alpha).rate(observed)
        return CalibrationBin(mean_score, Measured(observed.value, *interval, observed.total))


def _band_edges(bins: ScoreBins, spacings: Sequence[Spacing]) -> Codes:
    """Tenths of the rows. The audited cutoff replaces a neighbour that lies too close to it."""
    edges = bins.even_cuts(_BANDS)[:-1]
    for audited in bins.audited_cuts:
        after = int(np.searchsorted(edges, audited))
        for place in range(max(0, after - 1), min(after + 1, len(edges))):
            if not all(spacing.allows(edges[[place]])[0] for spacing in spacings):
                edges[place] = audited
    return np.unique(edges[edges < len(bins.low) - 1])
