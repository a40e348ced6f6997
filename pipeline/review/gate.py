"""May this version ship? A policy applied to a record's counts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import faircode
from faircode.errors import InputError, suggestion
from faircode.values import value_key
from pipeline.config.schema import Gate, Waiver
from pipeline.record.schema import MODEL_FINDINGS, Record
from pipeline.support.markdown import markdown_text

_MOST_SHOWN = 30


@dataclass(frozen=True)
class Decision:
    reasons: list[str]
    waivers: list[Waiver]
    notes: list[str]

    @property
    def passed(self) -> bool:
        return not self.reasons

    def lines(self) -> list[str]:
        hidden = len(self.reasons) - _MOST_SHOWN
        waived = [f"Waived: {w.attribute} {w.group}, because: {w.reason}" for w in self.waivers]
        return [
            *self.reasons[:_MOST_SHOWN],
            *[f"And {hidden:,} more."] * (hidden > 0),
            *waived,
            *self.notes,
        ]

    def markdown(self, record: Record) -> str:
        title = f"Fairness gate {'passed' if self.passed else 'failed'}: {record.settings.name}"
        outcome = faircode.OUTCOMES[record.results.outcome]
        run = f" Run `{markdown_text(run_id)}`." if (run_id := record.provenance.run_id) else ""
        items = "".join(f"- {markdown_text(line)}\n" for line in self.lines())
        return f"## {markdown_text(title)}\n\n{outcome}.{run}\n\n{items}"


def apply_gate(record: Record, policy: Gate) -> Decision:
    keeper = _Gatekeeper(record, policy)
    notes = [
        f"Not checked: {unknown.rows:,} of {record.counts.overall.rows:,} rows have no {name}."
        for name, attribute in keeper.single.items()
        if (unknown := attribute.groups.get(faircode.UNKNOWN))
    ]
    return Decision(list(dict.fromkeys(keeper.reasons())), policy.waive, notes)


class _Gatekeeper:
    def __init__(self, record: Record, policy: Gate) -> None:
        self.record, self.policy, config = record, policy, record.settings
        named = {config.attribute(name, "gate.attributes") for name in policy.attributes}
        self.single = {
            a.name: a for a in record.counts.attributes if a.name in (named or config.groups)
        }
        self.gated = {
            a.name: record.counts.memberships(a)
            for a in record.counts.attributes
            if {*(a.intersection_of or [a.name])} <= self.single.keys()
        }
        self.metrics = [
            m for m in faircode.METRICS if m.name in policy.metrics or not policy.metrics
        ]
        self.vanished = record.comparison.vanished if record.comparison else []
        self.waived = set(self._waived())
        self._evaluate = cache(partial(faircode.evaluate, record.counts))

    def _waived(self) -> Iterator[tuple[str, str]]:
        attributes = {a.name: a for a in self.record.counts.attributes}
        for waiver in self.policy.waive:
            attribute = attributes[self.record.settings.attribute(waiver.attribute, "gate.waive")]
            known = [*attribute.groups, *(g for a, g in self.vanished if a == attribute.name)]
            if value_key(waiver.group) not in map(value_key, known):
                hint = suggestion(waiver.group, known)
                raise InputError(
                    f"gate.waive: {attribute.name} has no group {waiver.group!r}. {hint}"
                )
            if value_key(waiver.group) == value_key(attribute.reference):
                raise InputError(
                    f"gate.waive names {waiver.group!r}, the reference, which would waive all of "
                    f"{attribute.name}. Choose another reference, or set gate.attributes."
                )
            yield attribute.name.casefold(), value_key(waiver.group)

    def _applies(self, attribute: str | None, *groups: str | None) -> bool:
        """A waiver covers its group, and each cell of an intersection that it is part of."""
        if attribute not in self.gated:
            return False
        known = self.gated[attribute]
        parts = (known.get(str(g), {(attribute.casefold(), value_key(g))}) for g in groups)
        return all(self.waived.isdisjoint(part) for part in parts)

    def _settings(self, metric: faircode.Metric) -> faircode.Settings:
        """A tolerance for equalized odds also holds for its parts, unless they have their own."""
        settings, limits = self.record.settings.settings, self.policy.tolerances
        limit = limits.get(metric.name)
        if metric.name in ("equal_opportunity_diff", "false_positive_rate_diff"):
            limit = limit or limits.get("equalized_odds_diff")
        if limit is None:
            return settings
        if metric.kind == "ratio":
            return replace(settings, min_ratio=limit)
        return replace(settings, tolerance=limit)

    def reasons(self) -> Iterator[str]:
        yield from self._findings()
        for metric in self.metrics:
            for gap in faircode.flagged_gaps(self.record.counts, self._settings(metric), metric):
                if self._applies(gap.attribute, gap.group, gap.reference):
                    yield f"Flagged: {_named(gap)} is {gap.value:.3f}{_interval(gap)}."
        yield from self._unproven()
        if self.policy.no_regression and self.record.comparison:
            for attribute, group in self.vanished:
                if self._applies(attribute, group):
                    yield f"Undefined: {group} ({attribute}) was in the baseline, and has no rows."
            names = {metric.name for metric in self.metrics}
            for c in self.record.comparison.changes:
                if (
                    c.verdict == "worse"
                    and c.metric in names
                    and self._applies(c.attribute, c.group)
                ):
                    moved = f"went from {c.old:.3f} to {c.new:.3f}"
                    yield f"Worse than the baseline: {_named(c)} {moved}."

    def _findings(self) -> Iterator[str]:
        for finding in self.record.findings:
            if finding.code in ("constant_decision", *MODEL_FINDINGS) or (
                finding.code == "not_compared" and finding.attribute in self.single
            ):
                yield finding.message
        for metric in self.metrics:
            if metric.name != "equalized_odds_diff":
                continue
            for f in self._evaluate(self._settings(metric)).findings:
                if f.code == "masked_error_gap" and f.confirmed:
                    for group, other in ((f.group, f.reference), *f.related):
                        if self._applies(f.attribute, group, other):
                            yield (
                                f"Confirmed warning: similar accuracy hides unequal errors for "
                                f"{group} against {other} ({f.attribute})."
                            )

    def _unproven(self) -> Iterator[str]:
        """Too little data does not pass: some metrics must be shown to be within tolerance."""
        codes = {finding.code for finding in self.record.findings}
        required = {
            "equalized_odds_diff": "no_labels" not in codes,
            "disparate_impact_ratio": bool(codes & {"no_labels", "selected_labels"}),
        }
        for metric in self.metrics:
            if not (self.policy.metrics or required.get(metric.name)):
                continue
            for gap in self._evaluate(self._settings(metric)).results.gaps:
                relevant = gap.metric == metric.name and gap.attribute in self.single
                if not relevant or not self._applies(gap.attribute, gap.group):
                    continue
                if gap.verdict == "undefined":
                    yield f"Undefined: {_named(gap)} ({gap.note})."
                elif gap.verdict == "inconclusive":
                    more = (
                        f" About {gap.more_cases:,} more cases would settle it."
                        if gap.more_cases
                        else ""
                    )
                    yield f"Inconclusive: {_named(gap)} is {gap.value:.3f}{_interval(gap)}.{more}"
        for attribute in self.single.values():
            for group, confusion in attribute.groups.items():
                if not confusion.rows and self._applies(attribute.name, group):
                    yield f"Undefined: {group} ({attribute.name}) has no audited rows."


def _named(gap: faircode.Gap | faircode.Change) -> str:
    return f"{gap.metric} of {gap.group} against {gap.reference} ({gap.attribute})"


def _interval(gap: faircode.Gap) -> str:
    if gap.ci_low is None or gap.ci_high is None:
        return ""
    return f" [{gap.ci_low:.3f}, {gap.ci_high:.3f}]"
