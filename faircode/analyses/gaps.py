"""How does each group fare, and how far is it from its reference?

Every audit has this analysis. `faircode/comparing/` works it out from the groups' counts alone.
"""

from collections.abc import Iterator

from faircode.analyses.base import Analysis, Found, Logged, Table, parts_of
from faircode.comparing.gaps import Gap
from faircode.comparing.results import Estimate

_RATE_PARTS = ("numerator", "ci_low", "ci_high", "denominator")
GAP_PARTS = ("ci_low", "ci_high", "p_value", "p_adjusted", "n_group", "n_reference")


class GapsAnalysis(Analysis):
    name = "gaps"
    tables = (
        Table("rates", Estimate, lambda found: found.results.rates, is_expected=lambda _: True),
        Table("gaps", Gap, lambda found: found.results.gaps, is_expected=lambda _: True),
    )

    def logged(self, found: Found) -> Iterator[Logged]:
        results = found.results
        for verdict in ("flagged", "inconclusive", "undefined"):
            yield Logged(f"{verdict}_gaps", sum(gap.verdict == verdict for gap in results.gaps))
        for rate in results.overall:
            parts = parts_of(rate, _RATE_PARTS)
            yield Logged(f"overall_{rate.rate}", rate.value, parts=parts, of=rate.of_class)
        for rate in results.rates:
            subjects = (rate.attribute, rate.group, rate.of_class)
            yield Logged(rate.rate, rate.value, subjects, parts_of(rate, _RATE_PARTS))
        for gap in results.gaps:
            subjects = (gap.attribute, gap.group, gap.of_class)
            yield Logged(gap.metric, gap.value, subjects, parts_of(gap, GAP_PARTS))
