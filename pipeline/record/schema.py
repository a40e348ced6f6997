"""audit.json: all that compare, gate, verify and the report need, and no person's row."""

# pydantic copies each default, but ruff cannot see from here that these are its models.
# ruff: noqa: RUF012

from datetime import date, datetime
from typing import Any, Literal

from pydantic import Field, field_validator

from faircode.toolkit.auditing import Correlations
from faircode.toolkit.requests import AuditSpec, Rules, metric_named, task_of
from faircode.toolkit.results import (
    METHOD,
    AuditResult,
    Change,
    Counts,
    Decision,
    Explanation,
    Finding,
    Gap,
    GateDecision,
    Measured,
    NotJudged,
    Results,
    Scores,
    Statement,
)
from faircode.toolkit.wording import DECISION_TITLES
from pipeline.config.schema import Settings
from pipeline.config.sections import Waiver
from pipeline.record.local_law import LawTable
from pipeline.record.part import Part
from pipeline.record.search import Edits, MaskedGap, Obstacle, SearchFacts

FORMAT = 3
RECORD_FILE, REPORT_FILE = "audit.json", "report.pdf"
EARLIER_AUDITS = 11  # how many a record keeps for its chart


class LabelFacts(Part):
    """The second table from which the labels were taken."""

    name: str
    sha256: str | None = None
    version: str | None = None
    cases: int  # that `keep` left in
    unmatched: int  # of those cases, the ones whose key it lacks
    unused: int  # its keys that no case has


class DataFacts(Part):
    """The rows read are those left out by `keep`, used to fit, withheld for privacy, or audited."""

    name: str
    sha256: str | None = None
    version: str | None = None  # of a Delta or Iceberg table, as in "Delta version 3"
    labels: LabelFacts | None = None
    synthetic: bool = False
    rows_left_out: int = 0
    rows_training: int = 0
    rows_validation: int = 0
    rows_unused: int = 0
    rows_withheld: int = 0
    rows_audited: int

    @property
    def rows_decided(self) -> int:
        return self.rows_withheld + self.rows_audited

    @property
    def rows_read(self) -> int:
        fitting = self.rows_training + self.rows_validation + self.rows_unused
        return self.rows_left_out + fitting + self.rows_decided


class ModelFacts(Part):
    description: str
    inputs: list[str] = []
    group_inputs: list[str] = []
    registered: tuple[str, str] | None = None  # its name and version
    libraries: dict[str, str] = {}  # the versions that a loaded model was saved with


class Pairing(Part):
    """Fingerprints of the audited rows and of the decisions stored beside the record."""

    rows: str
    decisions: str


class Provenance(Part):
    created: str
    command: str
    run_id: str | None = None
    versions: dict[str, str]
    data: DataFacts
    model: ModelFacts
    pairing: Pairing | None = None

    @property
    def day(self) -> date:
        """The day of the run, by which a waiver may have expired."""
        return datetime.fromisoformat(self.created).date()


class Headline(Part):
    """Accuracy with the worst gaps, for setting audits or candidates side by side."""

    accuracy: Measured | None = None
    gaps: dict[str, Measured] = {}
    rates: dict[str, Measured] = {}


class Proxy(Part):
    """How well a feature (None: all together) picks out a group, on rows that it never saw."""

    attribute: str
    feature: str | None
    group: str
    auc: Measured


class Aim(Part):
    """A mitigation aimed at the gate's limits on these `metrics`.

    `outlook` says whether it kept a margin for chance on the rows that it saw, or why it did not.
    `small` names the groups that it expected to be too small to judge.
    """

    metrics: list[str]
    outlook: Literal["margin", "few_rows", "no_margin"]
    small: list[str] = []
    left_as_it_is: bool = False


class MitigationFacts(Part):
    """`cutoffs` lists, for each group, cutoffs with the chance that each one applies."""

    method: Literal["in_processing", "post_processing"]
    attribute: str
    cutoffs: dict[str, list[tuple[float | None, float]]] = {}
    borrowing: list[str] = []
    randomised_share: float
    changed_share: float
    draw: Literal["id", "inputs", "position"]
    aim: Aim | None = None  # None where it kept to a `tolerance`
    altered_share: float | None = None  # of the decisions, beside those without mitigation
    before: Headline = Headline()
    after: Headline = Headline()


class Candidate(Part):
    """One model of a search. The first is the starting model.

    Only the starting model and the chosen one are audited on the test rows, unless the config
    listed the candidates itself.
    """

    model: str  # its family
    strategy: str
    edits: Edits = Edits()
    error: str | None = None
    chosen: bool = False
    obstacle: Obstacle | None = None

    # On the validation rows.
    validation: Headline | None = None
    share_of_limit: float | None = None  # how much of its tolerance the worst gated gap takes up
    balanced_accuracy: float | None = None
    auc: float | None = None
    validation_decision: Decision | None = None

    # On the test rows.
    test: Headline | None = None
    outcome: str | None = None
    decision: Decision | None = None
    masked_gap: MaskedGap | None = None
    gaps: tuple[Gap, ...] = ()

    @property
    def passed(self) -> bool:
        """On the test rows, with limits or without."""
        return self.decision in ("pass", "pass_with_limits")

    @property
    def was_fitted_with_groups(self) -> bool:
        """Whether they shaped its fit or its cutoffs, other than as an input."""
        return self.edits.penalty is not None or self.strategy.endswith("_processing")

    def rate(self, name: str) -> float | None:
        """On the validation rows. `name` may also be accuracy or balanced_accuracy."""
        if name == "balanced_accuracy" or self.validation is None:
            return self.balanced_accuracy
        seen = self.validation
        measured = seen.accuracy if name == "accuracy" else seen.rates.get(name)
        return measured.value if measured else None

    def gap(self, metric: str | None) -> float | None:
        """On the validation rows: the metric's widest, or without one `share_of_limit`."""
        if metric is None or self.validation is None:
            return self.share_of_limit
        widest = self.validation.gaps.get(metric)
        return widest.value if widest else None


class Comparison(Part):
    method: int = METHOD
    baseline: Provenance
    baseline_outcome: str
    baseline_decision: Decision | None = None  # None where the baseline stored none
    baseline_counts: Counts | None  # not kept where they would show a small group
    correlations: Correlations | None
    changes: tuple[Change, ...]
    accuracy: Change | None
    ratio_notes: list[Statement]
    appeared: list[Finding]
    went: list[Finding]
    notices: list[Statement]
    vanished: list[tuple[str, str]]


class Earlier(Part):
    created: str
    run_id: str | None
    headline: Headline


class Branding(Part):
    """The logo as a data URI, and the text of each overridden template."""

    logo: str | None = None
    templates: dict[str, str] = {}


WORST_DECISION_FIRST = ("fail", "undecided", "pass_with_limits", "pass")


class GateResult(Part):
    """The library's `GateDecision`, as it is stored, with the waivers' reasons."""

    decision: Decision
    summary: str
    failures: int
    tally: dict[str, int]
    reasons: list[Statement]
    not_judged: list[NotJudged] = []
    rows_needed: int | None = None
    rows_to_judge_all: int | None = None
    limits: list[Statement] = []
    waivers: list[Waiver]
    notes: list[Statement]
    next_steps: list[Statement] = []
    policy: list[Statement] = []

    @property
    def passed(self) -> bool:
        """Whether it passes, with limits or without."""
        return self.decision in ("pass", "pass_with_limits")

    @property
    def title(self) -> str:
        return DECISION_TITLES[self.decision]

    def as_decision(self, rules: Rules) -> GateDecision:
        shared = {name: value for name, value in self if name not in ("failures", "waivers")}
        return GateDecision(**shared, rules=rules)


class Document(Part):
    """What every record has. Whatever judges its counts goes by `spec`, `metrics` and `method`."""

    format: Literal[3] = 3
    method: int = METHOD
    metrics: tuple[str, ...]
    spec: AuditSpec
    settings: Settings
    provenance: Provenance
    findings: tuple[Finding, ...]
    notices: list[Statement] = []
    branding: Branding = Branding()
    # What an earlier format stored in a shape that this one lacks. Only a migration writes it.
    superseded: dict[str, Any] = {}

    @field_validator("spec")
    @classmethod
    def _fits_its_task(cls, spec: AuditSpec) -> AuditSpec:
        task_of(spec).check(spec)
        return spec

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=1, by_alias=True).encode() + b"\n"


class Record(Document):
    counts: Counts
    results: Results
    explanation: Explanation = Explanation()
    scores: Scores | None = None
    proxies: list[Proxy] = []
    mitigation: MitigationFacts | None = Field(
        default=None, validation_alias="remedy", serialization_alias="remedy"
    )
    alternatives: list[Candidate] = []
    search: SearchFacts | None = None  # wherever there are `alternatives`
    comparison: Comparison | None = None
    gate: GateResult | None = None
    local_law: list[LawTable] | None = None
    history: list[Earlier] = []

    @property
    def is_of_new_model(self) -> bool:
        """Whether the audited model was made in this run, and so serves the audited cutoff."""
        model = self.settings.model
        return bool(
            self.mitigation or (model and model.train) or (self.search and self.search.found)
        )

    @property
    def outcome_title(self) -> str:
        """Teams' copies of an earlier summary.html head page one with this."""
        return self.gate.summary if self.gate else ""

    @property
    def moved(self) -> list[Change]:
        """Gaps that clearly changed: single attributes first, then the worse, then the largest."""

        def order(c: Change) -> tuple[bool, bool, bool, float]:
            is_crossed = c.attribute not in self.settings.groups
            return (
                is_crossed,
                c.verdict != "worse",
                metric_named(c.metric).is_ratio,
                -abs(c.change or 0),
            )

        changes = self.comparison.changes if self.comparison else ()
        return sorted((c for c in changes if c.verdict in ("better", "worse")), key=order)

    @property
    def comparisons(self) -> tuple[list[Gap], list[Gap]]:
        """The gaps that this data can have, and those that were neither flagged nor cleared."""
        gaps = [
            gap for gap in self.results.gaps if metric_named(gap.metric).applies_to(self.counts)
        ]
        return gaps, [gap for gap in gaps if gap.verdict in ("inconclusive", "undefined")]

    @property
    def result(self) -> AuditResult:
        return AuditResult(
            self.counts, self.spec, self.results, self.findings, self.scores, self.explanation
        )

    def as_earlier(self) -> Earlier:
        facts = self.provenance
        return Earlier(created=facts.created, run_id=facts.run_id, headline=headline(self.results))


def headline(results: Results, attribute: str | None = None) -> Headline:
    """Over all single attributes, or for the one that is named."""
    rates = {
        e.rate: Measured(e.value, e.ci_low, e.ci_high, e.denominator)
        for e in results.overall
        if e.of_class is None
        and e.value is not None
        and e.ci_low is not None
        and e.ci_high is not None
        and e.denominator
    }
    gaps: dict[str, Measured] = {}
    for gap in sorted(results.widest_reliable, key=lambda gap: gap.value):
        if attribute in (None, gap.attribute):
            # The widest true gap may be that of another attribute.
            high = max(gap.ci_high, gaps[gap.metric].ci_high if gap.metric in gaps else 0)
            gaps[gap.metric] = Measured(gap.value, gap.ci_low, high, min(gap.n_higher, gap.n_lower))
    shown = ("selection_rate", "true_positive_rate", "false_positive_rate")
    return Headline(
        accuracy=rates.get("accuracy"), gaps=gaps, rates={n: rates[n] for n in shown if n in rates}
    )
