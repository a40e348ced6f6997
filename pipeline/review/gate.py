"""May this version ship? A policy applied to a record's counts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial
from itertools import combinations, product
from operator import lt
from typing import Any

import numpy as np

from faircode.comparing.changes import Change
from faircode.comparing.disparities import masked_pairs
from faircode.comparing.group_pairs import (
    MOST_UNKNOWN,
    MOST_UNKNOWN_IGNORED,
    GroupPairs,
    Mask,
    pair_groups,
)
from faircode.comparing.missing_labels import could_hide_a_gap
from faircode.comparing.results import METHOD
from faircode.count_table import crossed_name
from faircode.counts import UNKNOWN, AttributeCounts, KeptVerdict, TableKey, table_of
from faircode.errors import InputError, leading
from faircode.findings import MODEL_FINDINGS, WEAK_MODEL, Finding, Statement
from faircode.inference.averages import DIGITS
from faircode.measures.metrics import Metric
from faircode.present.sentences import worded
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of
from faircode.tasks.binary.metrics import EQUALIZED_ODDS
from pipeline.config.sections import Gate
from pipeline.record.monitoring import AnyRecord
from pipeline.record.schema import Comparison, GateResult, Record
from pipeline.record.statements import stated
from faircode.decision.controlled import ControlledPairs, hidden_strata
from faircode.decision.waivers import Waivers
from pipeline.support.markdown import markdown_text

_MOST_OF_A_KIND = 12
Reason = tuple[str, Callable[[], Statement]]  # its kind; it is worded only if among the first


def as_shown(record: AnyRecord) -> AnyRecord:
    return with_gate(record) if isinstance(record, Record) else record


def with_gate(record: Record) -> Record:
    """Format 1 did not store the gate's result."""
    gate = record.gate or apply_gate(record, record.settings.gate)
    return record.model_copy(update={"gate": gate})


def apply_gate(record: Record, policy: Gate, rules: Rules | None = None) -> GateResult:
    """`rules` replace those that the audit was made with."""
    policy.check(record.spec.task)
    if rules:
        task_of(rules).check_new_rules(rules, beside=record.spec)
    rules = task_of(record.spec).completed(rules or record.spec, record.counts)
    keeper = _Gatekeeper(record, policy, rules)
    reasons: dict[str, list[Callable[[], Statement]]] = defaultdict(list)
    for kind, reason in keeper.reasons():
        reasons[kind].append(reason)
    notes = [
        stated(
            "unknown_group", attribute=name, unknown=unknown.rows, rows=record.counts.overall.rows
        )
        for name, attribute in keeper.single.items()
        if (unknown := attribute.groups.get(UNKNOWN))
    ]
    if policy.controlled:
        notes.append(stated("judged_at_equal_controls", controls=list(record.settings.controls)))
    if not reasons:
        notes.extend(keeper.left_open())
    if record.method != METHOD:
        notes.append(stated("judged_again"))
    return GateResult(
        failures=sum(map(len, reasons.values())),
        tally={kind: len(found) for kind, found in reasons.items()},
        reasons=[r() for found in reasons.values() for r in leading(found, _MOST_OF_A_KIND)],
        waivers=policy.waive,
        notes=notes,
    )


def gate_lines(result: GateResult) -> list[str]:
    hidden = result.failures - len(result.reasons)
    more = [f"There are {hidden:,} further reasons like these."] * (hidden > 0)
    return [*map(str, result.reasons), *more, *gate_remarks(result)]


def gate_remarks(result: GateResult) -> list[str]:
    """What was waived, and what is left open."""
    waived = [f"Waived: {waiver.scope}, because: {waiver.reason}" for waiver in result.waivers]
    return [*waived, *map(str, result.notes)]


def gate_markdown(result: GateResult, record: Record) -> str:
    title = f"Fairness gate {'passed' if result.passed else 'failed'}: {record.settings.name}"
    run = f" Run `{markdown_text(run_id)}`." if (run_id := record.provenance.run_id) else ""
    items = "".join(f"- {markdown_text(line)}\n" for line in gate_lines(result))
    return f"## {markdown_text(title)}\n\n{record.outcome_title}.{run}\n\n{items}"


def _reason(code: str, **facts: Any) -> Reason:
    return code, partial(stated, code, **facts)


class _Gatekeeper:
    def __init__(self, record: Record, policy: Gate, rules: Rules) -> None:
        self.record, self.policy, self.rules, self.counts = record, policy, rules, record.counts
        named = {record.settings.attribute(name, "gate.attributes") for name in policy.attributes}
        self.single = {a.name: a for a in self.counts.single if a.name in named or not named}
        self.waivers = Waivers(record, policy)
        self.known = [
            m for m in task_of(rules).metrics if m.name in record.metrics or record.method != METHOD
        ]
        listed = [metric_named(name) for name in policy.metrics] or self.known
        self.metrics = sorted(listed, key=lambda metric: metric is not EQUALIZED_ODDS)
        self.required = [
            m for m in self.metrics if policy.metrics or (m.required and m.applies_to(self.counts))
        ]
        # For each gated attribute or intersection, its pairs under each metric's tolerance.
        self.tables: dict[TableKey, dict[Metric, GroupPairs]] = defaultdict(dict)
        under = {metric: metric.under(rules, policy.tolerances) for metric in self.metrics}
        for own in {repr(own): own for own in under.values()}.values():
            metrics = [metric for metric in self.metrics if under[metric] == own]
            for metric, pairs in product(metrics, pair_groups(self.counts, own, self.known)):
                if metric in pairs.metrics and {*pairs.attribute.parts} <= {*self.single}:
                    self.tables[pairs.attribute.key][metric] = self._as_judged(pairs)

    def _as_judged(self, pairs: GroupPairs) -> GroupPairs:
        if not self.policy.controlled:
            return pairs
        if not self.record.spec.controls or self.rules.alpha != self.record.spec.alpha:
            raise InputError(
                "gate.controlled needs an audit with `controls`, at the same confidence. Audit "
                "again with this config."
            )
        return ControlledPairs(pairs, self.record.explanation.controlled, self.record.spec)

    def reasons(self) -> Iterator[Reason]:
        for finding in self._findings():
            yield (
                finding.code,
                partial(Statement, **{f.name: getattr(finding, f.name) for f in fields(Statement)}),
            )
        for table in self.tables.values():
            yield from self._flagged(table)
            yield from self._withheld(table)
        for name, attribute in self.single.items():
            for table in (table for (own, _), table in self.tables.items() if own == name):
                yield from self._uncleared(table)
            yield from self._unaudited(attribute)
        for size in range(2, min(len(self.single), self.record.spec.intersections) + 1):
            for name in map(crossed_name, combinations(self.single, size)):
                if name in self.counts.skipped_intersections:
                    yield _reason("not_audited", attribute=name)
        yield from self._hidden_strata() if self.policy.controlled else ()
        if self.policy.no_regression and self.record.comparison:
            yield from self._regressions(self.record.comparison)

    def _findings(self) -> Iterator[Finding]:
        """Those that stand in the way of a pass, whatever the gaps."""
        faults = worded(task_of(self.rules).weak_model(self.counts, self.rules), self.rules)
        yield from (fault for fault in faults if self._is_gated(fault))
        standing = {*MODEL_FINDINGS, "blank_labels"}
        if self.record.method != METHOD:
            # An earlier release's counts cannot show all that it found of the model.
            standing |= {*WEAK_MODEL} - {fault.code for fault in faults}
        for finding in self.record.findings:
            is_alone = finding.code == "not_compared" and finding.attribute in self.single
            if finding.code in standing or is_alone:
                yield finding

    def _is_gated(self, fault: Finding) -> bool:
        if fault.attribute is None:
            return True
        attribute = self.single.get(fault.attribute)
        return attribute is not None and not self.waivers.cover_group(attribute, str(fault.group))

    def _flagged(self, table: Mapping[Metric, GroupPairs]) -> Iterator[Reason]:
        errors = task_of(self.rules).hidden_errors
        if errors in table and not self.policy.controlled:
            masked = {errors: masked_pairs(table[errors])[0]}
            yield from self._by_group("masked_error_gap", table, masked)
        yield from self._by_group(
            "flagged", table, {m: table[m].flagged([m]) for m in self.metrics if m in table}
        )
        for metric, pairs in table.items():
            for waiver, _, past in self.waivers.reach(pairs, metric):
                if waiver.metric == metric.name and not pairs.attribute.intersection_of:
                    failing = {metric: past & ~pairs.cleared(metric)}
                    yield from self._by_group(
                        "past_ceiling", table, failing, ceiling=waiver.ceiling
                    )

    def _withheld(self, table: Mapping[Metric, GroupPairs]) -> Iterator[Reason]:
        """Without counts, a real gap cannot be judged by another limit than the audit's own."""
        attribute = next(iter(table.values())).attribute
        failing: dict[tuple[str, str], KeptVerdict] = {}
        for kept in attribute.kept_verdicts:
            if (metric := metric_named(kept.metric)) not in table or any(
                self.waivers.cover_group(attribute, g, metric) for g in (kept.group, kept.reference)
            ):
                continue
            limits = (metric.band(rules)[1] for rules in (table[metric].rules, self.record.spec))
            if kept.is_masked:
                failing.setdefault(("masked_error_gap", kept.group), kept)
            if kept.verdict == "flagged":
                failing.setdefault(("flagged", kept.group), kept)
            elif kept.differs and lt(*limits):
                failing.setdefault(("unjudged", kept.group), kept)
        note = "withheld, so no ceiling or other tolerance can be applied"
        for (code, _), kept in failing.items():
            about = {"group": kept.group, "reference": kept.reference, "metric": kept.metric}
            yield _reason(
                code, attribute=attribute.name, of_class=attribute.of_class, **about, note=note
            )

    def _uncleared(self, table: Mapping[Metric, GroupPairs]) -> Iterator[Reason]:
        """Too little data does not pass: some metrics must be shown to be within tolerance."""
        required = {metric: table[metric] for metric in self.required if metric in table}
        unsettled = {m: ~pairs.cleared(m) & ~pairs.flagged([m]) for m, pairs in required.items()}
        is_estimated = any(pairs.attribute.information for pairs in required.values())
        yield from self._by_group("estimated" if is_estimated else "inconclusive", table, unsettled)
        yield from self._unknown(required)
        hidden = {metric: could_hide_a_gap(pairs, metric) for metric, pairs in required.items()}
        yield from self._by_group("missing_labels", table, hidden)

    def _unknown(self, required: Mapping[Metric, GroupPairs]) -> Iterator[Reason]:
        """Many rows of unknown group must be cleared. A few must only not be flagged."""
        unknown = {m: pairs for m, own in required.items() if (pairs := own.with_unknown())}
        if any(pairs.attribute.unknown_share > MOST_UNKNOWN_IGNORED for pairs in unknown.values()):
            uncleared = {metric: ~pairs.cleared(metric) for metric, pairs in unknown.items()}
            return self._by_group("inconclusive", unknown, uncleared)
        flagged = {metric: pairs.flagged([metric]) for metric, pairs in unknown.items()}
        return self._by_group("flagged", unknown, flagged)

    def _unaudited(self, attribute: AttributeCounts) -> Iterator[Reason]:
        for group in attribute.too_small:
            if group != UNKNOWN and not self.waivers.cover_group(attribute, group):
                yield _reason("too_small", attribute=attribute.name, group=group)
        for group, confusion in attribute.groups.items():
            code = "mostly_unknown" if group == UNKNOWN else "no_rows"
            fails = (
                attribute.unknown_share > MOST_UNKNOWN if group == UNKNOWN else not confusion.rows
            )
            if fails and not self.waivers.cover_group(attribute, group):
                yield _reason(
                    code,
                    attribute=attribute.name,
                    group=group,
                    share=attribute.unknown_share,
                )

    def _by_group(
        self,
        code: str,
        table: Mapping[Metric, GroupPairs],
        failing: Mapping[Metric, Mask],
        **facts: Any,
    ) -> Iterator[Reason]:
        """One reason for each group, on its first gap."""
        found: dict[int, list[tuple[Metric, int]]] = defaultdict(list)
        for metric, mask in ((metric, mask) for metric, mask in failing.items() if mask.any()):
            indexes = np.flatnonzero(mask & ~self.waivers.cover(table[metric], metric))
            groups, first = np.unique(table[metric].group[indexes], return_index=True)
            for group, index in zip(groups.tolist(), indexes[first].tolist(), strict=True):
                found[group].append((metric, index))

        def reason(gaps: Sequence[tuple[Metric, int]]) -> Statement:
            (metric, index), *others = gaps
            gap, band = table[metric].gap_at(metric, index), metric.band(table[metric].rules)
            also = [other.name for other, _ in others]
            return stated(
                "undefined" if code == "inconclusive" and gap.value is None else code,
                **vars(gap),
                band=band,
                also=also,
                **facts,
            )

        return ((code, partial(reason, found[group])) for group in sorted(found))

    def _hidden_strata(self) -> Iterator[Reason]:
        for gap in hidden_strata(self.record, self.rules, self.policy.tolerances):
            metric, attribute = metric_named(gap.metric), self.single.get(gap.attribute)
            is_gated = any(metric.measure in gated.measures for gated in self.metrics)
            if (
                attribute
                and is_gated
                and not self.waivers.cover_group(attribute, gap.group, metric)
            ):
                yield _reason("in_stratum", **vars(gap))

    def _regressions(self, comparison: Comparison) -> Iterator[Reason]:
        for name, group in comparison.vanished:
            if name in self.single and not self.waivers.cover_group(self.single[name], group):
                yield _reason("vanished", attribute=name, group=group)
        worse: dict[tuple[TableKey, str], Change] = {}
        for c in (change for change in comparison.changes if change.verdict == "worse"):
            if pairs := self.tables.get(table_of(c), {}).get(metric := metric_named(c.metric)):
                growth = metric.size(c.new or 0) - metric.size(c.old or 0)
                least = self.policy.min_regression * metric.size(metric.band(pairs.rules)[1])
                # Pairs against the reference come first, in the order of the names.
                waived = self.waivers.cover(pairs, metric)[pairs.names.index(c.group) - 1]
                if round(growth - least, DIGITS) >= 0 and not waived:
                    worse.setdefault((table_of(c), c.group), c)
        yield from (_reason("worse", **vars(c)) for c in worse.values())

    def left_open(self) -> Iterator[Statement]:
        """What a pass does not show."""
        if not self.counts.overall.labelled:
            yield stated("no_labels")
        names = [a.name for a in self.counts.single if a.name not in self.single]
        if names := names + [m.name for m in self.known if m not in self.metrics]:
            yield stated("not_gated", names=names)
        for (name, of_class), table in self.tables.items():
            attribute = next(iter(table.values())).attribute
            if attribute.intersection_of and attribute.withheld and not of_class:
                small, cover = len(attribute.too_small), len(attribute.cover)
                yield stated("cells_withheld", attribute=name, small=small, cover=cover)
            masks = {
                m.name: ~pairs.cleared(m) for m, pairs in table.items() if m.applies_to(self.counts)
            }
            if metrics := [metric for metric, mask in masks.items() if mask.any()]:
                either = np.logical_or.reduce(list(masks.values()))
                yield stated(
                    "left_open",
                    attribute=name,
                    of_class=of_class,
                    metrics=metrics,
                    open=int(either.sum()),
                    pairs=len(either),
                )
