"""Everything that explains an audit's gaps, and the findings that follow from it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from faircode.analyses.controls.gaps import Controlled
from faircode.analyses.slices.search import Find, SliceSearch
from faircode.analyses.stored import ControlledGap, Explanation, Slice, StratumGap
from faircode.comparing.gaps import Gap
from faircode.comparing.group_pairs import pair_groups
from faircode.counting.row_counter import RowCounter
from faircode.counts import Counts
from faircode.findings import Finding
from faircode.matching.strata import Grid
from faircode.tasks import every_metric, task_of


class Screen:
    """Decides what is shown of an explanation. This one shows all."""

    def strata(self, source: Controlled) -> list[StratumGap]:
        return list(source.strata())

    def gaps(self, source: Controlled) -> list[ControlledGap]:
        """Asked for after the same attribute's strata."""
        return source.gaps()

    def finds(self, search: SliceSearch) -> list[Find]:
        return search.finds


def explain(counter: RowCounter, counts: Counts, screen: Screen) -> Explanation:
    spec, found = counter.spec, Explanation()
    if spec.slices and counts.overall.labelled:
        search = SliceSearch(counter, counts.overall)
        slices = filter(None, map(search.measured, screen.finds(search)))
        first: dict[str, Slice] = {}  # each rate's strongest is listed even where it may be chance
        listed = (s for s in slices if first.setdefault(s.rate, s) is s or s.confirmed)
        ranked = sorted(listed, key=lambda own: own.p_adjusted)
        found = replace(found, slices=tuple(ranked), slices_tried=sum(search.tests.values()))
    if spec.controls:
        attributes = pair_groups(
            counts, task_of(spec).completed(spec, counts), task_of(spec).metrics
        )
        needs = [(*spec.roles_of(p.attribute.parts), *spec.control_roles) for p in attributes]
        grid_of = lru_cache(maxsize=1)(partial(Grid, spec=spec))
        counter.count_groups(*spec.control_roles)
        gaps: list[ControlledGap] = []
        strata: list[StratumGap] = []
        for pairs, table in zip(attributes, counter.tables(needs), strict=True):
            source = Controlled(grid_of(table), pairs, spec)
            is_single = not pairs.attribute.intersection_of
            if is_single:
                strata += screen.strata(source)
            gaps += screen.gaps(source)
            unknown = pairs.with_unknown()
            if is_single and unknown:
                gaps += screen.gaps(Controlled(source.grid, unknown, spec))
        found = replace(found, controlled=tuple(gaps), strata=tuple(strata))
    return found


def explaining_findings(found: Explanation, counts: Counts) -> Iterator[Finding]:
    primary, controlled = (
        {name for name, metric in every_metric().items() if metric.is_primary},
        found.against_references(counts),
    )
    for attribute in counts.single:
        averages = {
            (gap.group, gap.metric): gap
            for gap in controlled
            if gap.attribute == attribute.name and gap.metric in primary
        }
        reversed_ = [gap for gap in averages.values() if _reverses(gap)]
        hidden = [gap for gap in found.strata if gap.attribute == attribute.name and gap.is_hidden]
        # An average that is withheld hides nothing from the reader.
        hidden = [gap for gap in hidden if averages[gap.group, gap.metric].value is not None]
        if reversed_:
            lead = max(reversed_, key=lambda gap: abs(gap.raw or 0) * (gap.n_group or 0))
            yield _about("sign_reverses", lead, reversed_)
        if hidden:
            worst = min(hidden, key=lambda gap: (gap.value is None, gap.p_value or 0))
            yield _about(
                "strata_differ", worst, hidden, average=averages[worst.group, worst.metric].value
            )
    if confirmed := [vars(found) for found in found.slices if found.confirmed]:
        yield Finding(
            code="weak_slice",
            evidence=confirmed[0] | {"slices": len({c["slice"] for c in confirmed})},
        )


def _reverses(gap: ControlledGap) -> bool:
    is_clear = (gap.raw_ci_low or 0) > 0 or (gap.raw_ci_high or 0) < 0
    return is_clear and (gap.raw or 0) * (gap.value or 0) < 0


def _about(code: str, lead: Gap, every: Sequence[Gap], **more: object) -> Finding:
    others = dict.fromkeys((gap.group, gap.reference) for gap in every if gap.group != lead.group)
    return Finding(
        code=code,
        attribute=lead.attribute,
        group=lead.group,
        reference=lead.reference,
        related=tuple(others),
        evidence=vars(lead) | more,
    )
