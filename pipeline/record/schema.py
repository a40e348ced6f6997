"""audit.json: all that compare, gate, verify and the report need, and no person's row."""

import json
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

import faircode
from faircode.errors import InputError
from pipeline.config.schema import Config

FORMAT = 1
RECORD_FILE = "audit.json"
MODEL_FINDINGS = ("unseen_values", "training_rows")  # from the model itself, not from the counts
EARLIER_AUDITS = 11  # how many a record keeps for its chart


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class DataFacts(Part):
    """The rows read are those left out by `keep`, those used to fit, and those audited."""

    name: str
    sha256: str | None = None
    synthetic: bool = False
    rows_left_out: int = 0
    rows_training: int = 0
    rows_validation: int = 0
    rows_unused: int = 0
    rows_audited: int

    @property
    def rows_read(self) -> int:
        fitting = self.rows_training + self.rows_validation + self.rows_unused
        return self.rows_left_out + fitting + self.rows_audited


class ModelFacts(Part):
    description: str
    inputs: list[str] = []
    group_inputs: list[str] = []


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


class Headline(Part):
    """Accuracy with the worst gaps, for setting audits or candidates side by side."""

    accuracy: faircode.Measured | None
    gaps: dict[str, faircode.Measured]


class Proxy(Part):
    """How well a feature (None: all together) picks out a group, on rows that it never saw."""

    attribute: str
    feature: str | None
    group: str
    auc: faircode.Measured


class Remedy(Part):
    """`cutoffs` lists, for each group, cutoffs with the chance that each one applies."""

    method: Literal["in_processing", "post_processing"]
    attribute: str
    cutoffs: dict[str, list[tuple[float | None, float]]] = {}
    borrowing: list[str] = []
    randomised_share: float
    changed_share: float
    draw: Literal["id", "inputs", "position"]
    before: Headline
    after: Headline


class Candidate(Part):
    model: str
    strategy: str
    error: str | None = None
    chosen: bool = False
    validation: Headline | None = None
    test: Headline | None = None
    outcome: str | None = None
    gaps: tuple[faircode.Gap, ...] = ()


class Comparison(Part):
    baseline: Provenance
    baseline_outcome: str
    baseline_counts: faircode.Counts
    correlations: faircode.Correlations | None
    changes: tuple[faircode.Change, ...]
    accuracy: faircode.Change | None
    ratio_notes: list[str]
    appeared: list[faircode.Finding]
    went: list[faircode.Finding]
    notices: list[str]
    vanished: list[tuple[str, str]]


class Earlier(Part):
    created: str
    run_id: str | None
    headline: Headline


class Branding(Part):
    """The logo as a data URI, and the text of each overridden template."""

    logo: str | None = None
    templates: dict[str, str] = {}


class Record(Part):
    format: Literal[1] = 1
    settings: Config
    provenance: Provenance
    counts: faircode.Counts
    results: faircode.Results
    findings: tuple[faircode.Finding, ...]
    notices: list[str] = []
    scores: faircode.Scores | None = None
    proxies: list[Proxy] = []
    remedy: Remedy | None = None
    alternatives: list[Candidate] = []
    comparison: Comparison | None = None
    history: list[Earlier] = []
    branding: Branding = Branding()

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"


def headline(results: faircode.Results, attribute: str | None = None) -> Headline:
    """Over all single attributes, or for the one that is named."""
    rate = next(estimate for estimate in results.overall if estimate.rate == "accuracy")
    accuracy = None
    if rate.value is not None and rate.ci_low is not None and rate.ci_high is not None:
        accuracy = faircode.Measured(rate.value, rate.ci_low, rate.ci_high, rate.denominator)
    worst = [gap for gap in results.worst if attribute in (None, gap.attribute)]
    gaps = {
        gap.metric: faircode.Measured(
            gap.value, gap.ci_low, gap.ci_high, min(gap.n_higher, gap.n_lower)
        )
        for gap in sorted(worst, key=lambda gap: gap.value)
    }
    return Headline(accuracy=accuracy, gaps=gaps)


def parse_record(content: bytes, origin: str) -> Record:
    try:
        version = json.loads(content)["format"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{origin} is not an audit record.") from error
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{origin} has record format {version}, and this release reads up to format {FORMAT}. "
            "Upgrade faircode-audit to open it."
        )
    try:
        return Record.model_validate_json(content)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise InputError(f"{origin} is damaged at {where}: {problem['msg']}.") from error
