"""Does a gap remain between people who are alike on legitimate factors, the *controls*?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

from faircode.analyses.base import Analysis, Found, Logged, Table, parts_of
from faircode.analyses.controls.findings import control_findings
from faircode.analyses.controls.gaps import AtEqualControls
from faircode.analyses.controls.publishing import ControlsPublisher
from faircode.analyses.gaps import GAP_PARTS
from faircode.analyses.stored import ControlledGap, StratumGap
from faircode.comparing.pairing import pair_groups
from faircode.counting.row_counter import RowCounter
from faircode.findings import Finding
from faircode.matching.strata import Grid
from faircode.privacy.disclosure import Disclosure
from faircode.tasks import task_of


def _against_references(found: Found) -> list[ControlledGap]:
    return found.explanation.against_references(found.counts)


class ControlsAnalysis(Analysis):
    name = "controls"
    tables = (
        Table("controlled", ControlledGap, _against_references),
        Table("strata", StratumGap, lambda found: found.explanation.strata),
    )

    def count(self, found: Found, counter: RowCounter, disclosure: Disclosure) -> Found:
        spec = counter.spec
        if not (spec.controls and found.counts.overall.rows):
            return found
        # These intervals also allow for what matching misses, which can all lie at one end.
        rules = replace(found.rules, one_sided_clearing=False)
        attributes = pair_groups(found.counts, rules, task_of(spec).metrics)
        keys = [(*spec.roles_of(own.attribute.parts), *spec.control_roles) for own in attributes]
        counter.count_groups(*spec.control_roles)
        grid_of = lru_cache(maxsize=1)(partial(Grid, spec=spec))  # most attributes share a table
        publisher = ControlsPublisher(counter, disclosure)

        gaps: list[ControlledGap] = []
        strata: list[StratumGap] = []
        for pairs, table in zip(attributes, counter.tables(keys), strict=True):
            grid = grid_of(table)
            controlled = AtEqualControls(grid, pairs, spec)
            if pairs.attribute.intersection_of:
                gaps += publisher.gaps(controlled)
                continue
            # How far an average must be rounded depends on the strata that are shown beside it.
            strata += publisher.strata(controlled)
            gaps += publisher.gaps(controlled)
            unknown = pairs.with_unknown()
            if unknown:
                gaps += publisher.gaps(AtEqualControls(grid, unknown, spec))
        explanation = replace(found.explanation, controlled=tuple(gaps), strata=tuple(strata))
        return replace(found, explanation=explanation)

    def findings(self, found: Found) -> Iterator[Finding]:
        return control_findings(found)

    def logged(self, found: Found) -> Iterator[Logged]:
        single = {attribute.name for attribute in found.counts.single}
        for gap in _against_references(found):
            if gap.attribute in single:
                parts = parts_of(gap, (*GAP_PARTS, "unmatched_share"))
                yield Logged(
                    f"controlled_{gap.metric}", gap.value, (gap.attribute, gap.group), parts
                )

    def taken_as_stored(self, found: Found) -> str | None:
        return "gaps at equal controls" if found.explanation.controlled else None
