"""What do the scores say beyond one cutoff: ranking, calibration, and errors at other cutoffs?"""

from collections.abc import Iterator
from dataclasses import replace

from faircode.analyses.base import Analysis, Found, Logged, Table, parts_of
from faircode.analyses.scores.measuring import measure_scores
from faircode.analyses.stored import Cutoff
from faircode.counting.row_counter import RowCounter
from faircode.privacy.disclosure import Disclosure


class ScoresAnalysis(Analysis):
    name = "scores"
    tables = (Table("cutoffs", Cutoff, lambda found: found.scores.cutoffs if found.scores else ()),)

    def count(self, found: Found, counter: RowCounter, disclosure: Disclosure) -> Found:
        if not (counter.spec.score and counter.table().mass.any()):
            return found
        scores, spacings = measure_scores(counter, found.counts, disclosure.least)
        if disclosure.hides_anyone:
            # These head counts are by cell, so they would bring the hidden cells back.
            scores = replace(scores, above_median={})
        [scores] = disclosure.coarsened([scores], by=spacings)
        return replace(found, scores=scores)

    def logged(self, found: Found) -> Iterator[Logged]:
        for group in found.scores.groups if found.scores else ():
            if group.auc:
                parts = parts_of(group.auc, ("ci_low", "ci_high", "denominator"))
                yield Logged("auc", group.auc.value, (group.attribute, group.group), parts)

    def taken_as_stored(self, found: Found) -> str | None:
        return "score figures" if found.scores else None
