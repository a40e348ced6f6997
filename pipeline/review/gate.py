"""May this version ship? A policy applied to a record's counts."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cache, partial

from faircode.analysis.findings import MODEL_FINDINGS, Statement
from faircode.analysis.pairs import pair_up
from faircode.analysis.results import METHOD
from faircode.errors import InputError, suggestion
from faircode.margins import UNKNOWN
from faircode.measures.metrics import EQUALIZED_ODDS, METRICS, Metric
from faircode.present.sentences import OUTCOMES
from faircode.result import evaluate
from faircode.spec import Rules
from faircode.values import value_key
from pipeline.config.schema import Gate
from pipeline.record.schema import GateResult, Record
from pipeline.record.statements import stated
from pipeline.support.markdown import markdown_text

_MOST_REASONS = 30


def with_gate(record: Record) -> Record:
    return record.model_copy(update={"gate": apply_gate(record, record.settings.gate)})


def apply_gate(record: Record, policy: Gate) -> GateResult:
    keeper, rows = _Gatekeeper(record, policy), record.counts.overall.rows
    notes = [
        stated("unknown_group", attribute=name, unknown=unknown.rows, rows=rows)
        for name, attribute in keeper.single.items()
        if (unknown := attribute.groups.get(UNKNOWN))
    ]
    notes += [stated("judged_again")] * (record.method != METHOD)
    reasons = list(dict.fromkeys(keeper.reasons()))
    return GateResult(
        failures=len(reasons), reasons=reasons[:_MOST_REASONS], waivers=policy.waive, notes=notes
    )


def gate_lines(result: GateResult) -> list[str]:
    hidden = result.failures - len(result.reasons)
    waived = [f"Waived: {w.attribute} {w.group}, because: {w.reason}" for w in result.waivers]
    more = [f"And {hidden:,} more."] * (hidden > 0)
    return [*map(str, result.reasons), *more, *waived, *map(str, result.notes)]


def gate_markdown(result: GateResult, record: Record) -> str:
    title = f"Fairness gate {'passed' if result.passed else 'failed'}: {record.settings.name}"
    run = f" Run `{markdown_text(run_id)}`." if (run_id := record.provenance.run_id) else ""
    items = "".join(f"- {markdown_text(line)}\n" for line in gate_lines(result))
    return f"## {markdown_text(title)}\n\n{OUTCOMES[record.results.outcome]}.{run}\n\n{items}"


class _Gatekeeper:
    def __init__(self, record: Record, policy: Gate) -> None:
        self.record, self.policy, config = record, policy, record.settings
        named = {config.attribute(name, "gate.attributes") for name in policy.attributes}
        self.single = {
            a.name: a for a in record.counts.attributes if a.name in (named or config.groups)
        }
        self.gated = {
            a.name: a
            for a in record.counts.attributes
            if {*(a.intersection_of or [a.name])} <= self.single.keys()
        }
        self.metrics = [METRICS[name] for name in policy.metrics or METRICS]
        self.vanished = record.comparison.vanished if record.comparison else []
        self.waived = set(self._waived())
        self._evaluate = cache(partial(evaluate, record.counts))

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
        return all(self.waived.isdisjoint(self.gated[attribute].membership(str(g))) for g in groups)

    def _rules(self, metric: Metric) -> Rules:
        """A tolerance for equalized odds also holds for its parts, unless they have their own."""
        limits, rules = (
            self.policy.tolerances,
            Rules(**{f.name: getattr(self.record.spec, f.name) for f in fields(Rules)}),
        )
        inherited = limits.get(metric.part_of or "") if metric.limit == "tolerance" else None
        limit = limits.get(metric.name, inherited)
        return rules if limit is None else replace(rules, **{metric.limit: limit})  # type: ignore[arg-type]

    def reasons(self) -> Iterator[Statement]:
        yield from self._findings()
        for metric in self.metrics:
            for pairs in pair_up(self.record.counts, self._rules(metric), list(METRICS.values())):
                for gap in pairs.flagged_gaps(metric):
                    if self._applies(gap.attribute, gap.group, gap.reference):
                        yield stated("flagged", **vars(gap))
        yield from self._unproven()
        if self.policy.no_regression and self.record.comparison:
            for attribute, group in self.vanished:
                if self._applies(attribute, group):
                    yield stated("vanished", attribute=attribute, group=group)
            for c in self.record.comparison.changes:
                gated = METRICS[c.metric] in self.metrics and self._applies(c.attribute, c.group)
                if gated and c.verdict == "worse":
                    yield stated("worse", **vars(c))

    def _findings(self) -> Iterator[Statement]:
        for f in self.record.findings:
            if f.code in ("constant_decision", *MODEL_FINDINGS) or (
                f.code == "not_compared" and f.attribute in self.single
            ):
                yield f
        if EQUALIZED_ODDS in self.metrics:
            for f in self._evaluate(self._rules(EQUALIZED_ODDS)).findings:
                if f.code == "masked_error_gap" and f.confirmed:
                    for group, other in ((f.group, f.reference), *f.related):
                        if self._applies(f.attribute, group, other):
                            yield stated(
                                f.code, attribute=f.attribute, group=group, reference=other
                            )

    def _unproven(self) -> Iterator[Statement]:
        """Too little data does not pass: some metrics must be shown to be within tolerance."""
        codes = {finding.code for finding in self.record.findings}
        required = {
            "equalized_odds_diff": "no_labels" not in codes,
            "disparate_impact_ratio": bool(codes & {"no_labels", "selected_labels"}),
        }
        for metric in self.metrics:
            if not (self.policy.metrics or required.get(metric.name)):
                continue
            for gap in self._evaluate(self._rules(metric)).results.gaps:
                relevant = gap.metric == metric.name and gap.attribute in self.single
                is_open = gap.verdict in ("undefined", "inconclusive")
                if relevant and is_open and self._applies(gap.attribute, gap.group):
                    yield stated(gap.verdict, **vars(gap))
        for attribute in self.single.values():
            for group, confusion in attribute.groups.items():
                if not confusion.rows and self._applies(attribute.name, group):
                    yield stated("no_rows", attribute=attribute.name, group=group)
