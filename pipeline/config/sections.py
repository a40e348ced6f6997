"""Each section's settings and defaults. Records store them, so changes need a migration."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from faircode.decision.policy import Policy
from faircode.decision.waivers import GroupWaiver
from faircode.errors import InputError
from faircode.spec import TWO_TOLERANCES, AuditSpec, Period, PeriodLength, Rules, TaskName
from faircode.tasks import TASKS
from faircode.values import binary_keys, spelling


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple | None) else [value]


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _text(value: Any) -> Any:
    return spelling(value) if isinstance(value, int | float) else value


def _on_or_off(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


def named_sections(value: Any) -> Any:
    if isinstance(value, str | list) and all(isinstance(v, str) for v in _as_list(value)):
        return {name: {} for name in _as_list(value)}
    if isinstance(value, dict):
        return {name: section or {} for name, section in value.items()}
    return value


OneOrMore, AnyCase = BeforeValidator(_as_list), BeforeValidator(lower)
Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[Text], OneOrMore]
Name = Annotated[Text, Field(pattern=r"\S")]
Names = Annotated[list[Name], OneOrMore]
Share = Annotated[float, Field(gt=0, lt=1)]
Family = Literal["logistic_regression", "linear_regression", "random_forest", "gradient_boosting"]
Inputs = Literal["baseline", "unawareness", "unawareness_proxy_removal"]
Strategy = Literal[Inputs, "in_processing", "post_processing"]
Constraint = Literal["equalized_odds", "equal_opportunity", "demographic_parity"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in given.items() if v is not None or k not in cls.model_fields}


class Dates(Section):
    column: Name
    by: Annotated[PeriodLength, AnyCase] | None = None
    day_first: bool | None = None
    labels_take: Text | None = None
    as_of: Text | None = None
    format: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _column_alone(cls, given: Any) -> Any:
        return {"column": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _valid(self) -> Self:
        Period(**self.model_dump())
        return self


class Data(Section):
    path: Name | None = None
    table: Name | None = None
    sha256: Annotated[str, AnyCase, Field(pattern="^[0-9a-f]{64}$")] | None = None
    source: Text | None = None
    synthetic: bool = False
    sheet: Text | None = None
    columns: Texts = []
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    keep: dict[Name, Texts] = {}
    person: Name | None = None
    weight: Name | None = None
    count: Name | None = None
    period: Dates | None = None
    engine: Annotated[Literal["duckdb", "spark"], AnyCase] = "duckdb"


class YesNo(Section):
    column: Name
    positive: Texts = []
    negative: Texts = []
    unknown: Texts = []


class Label(YesNo):
    meaning: Text | None = None
    origin: Text | None = None


class Prediction(YesNo):
    score: Name | None = None
    counts: bool = False


class Score(Section):
    column: Name
    threshold: float


class Factor(Section):
    merge: dict[Text, Texts] = {}
    unknown: Texts = []
    bins: Annotated[list[float], OneOrMore] | None = None
    codes: bool = False

    @model_validator(mode="after")
    def _bins_or_merge(self) -> Self:
        if self.bins is not None and self.merge:
            raise InputError("`merge` does not apply to `bins`; leave out a bin edge instead")
        return self


class Group(Factor):
    reference: Text | None = None
    probabilities: dict[Text, Name] = {}


class Train(Section):
    family: Annotated[list[Annotated[Family, AnyCase]], OneOrMore] = []
    estimator: str | None = None
    params: dict[str, Any] = {}
    features: Names | None = None
    proxies: Names = []
    categorical: Names = []
    strategy: Annotated[list[Annotated[Strategy, AnyCase]], OneOrMore, Field(min_length=1)] = [
        "unawareness"
    ]
    encoding: Annotated[Literal["onehot", "ordinal"], AnyCase] = "onehot"
    test_size: Share = 0.2
    validation_size: Share = 0.2
    stratify: bool = True
    max_rows: Annotated[int, Field(ge=10)] | None = None
    max_accuracy_loss: Annotated[float, Field(ge=0, lt=1)] = 0.01
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 42

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.params and len(self.families) > 1:
            raise InputError("`params` belong to one estimator; name one `family` or `estimator`")
        if self.needs_validation and self.test_size + self.validation_size >= 1:
            raise InputError("`test_size` and `validation_size` leave no rows to train on")
        return self

    @property
    def families(self) -> list[str]:
        named = [*self.family, *([self.estimator] if self.estimator else [])]
        return list(dict.fromkeys(named)) or ["logistic_regression"]

    @property
    def candidates(self) -> list[tuple[str, Strategy]]:
        return [(f, s) for f in self.families for s in dict.fromkeys(self.strategy)]

    @property
    def needs_validation(self) -> bool:
        return len(self.candidates) > 1 or "post_processing" in self.strategy


class Model(Section):
    train: Train | None = None
    uri: Name | None = None
    prediction: Prediction | None = None
    score: Score | None = None
    inputs: Names = []
    output: Name | None = None
    threshold: float | None = None
    positive: Texts = []
    negative: Texts = []
    drivers: bool = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(x is not None for x in (self.train, self.uri, self.prediction, self.score)) != 1:
            raise InputError("give exactly one of `train`, `uri`, `prediction` and `score`")
        loading = self.inputs or self.output or self.positive or self.negative
        if not self.uri and (loading or self.threshold is not None):
            raise InputError(
                "`inputs`, `output`, `positive`, `negative` and `threshold` go with `uri`"
            )
        if "1" in binary_keys(self.negative) and not self.positive:
            raise InputError("1 is negative, so name the value that is positive in `positive`")
        return self


class Audit(Section):
    confidence: float = Rules.confidence
    tolerance: float = Rules.tolerance
    deviations: float | None = None
    min_ratio: float = Rules.min_ratio
    max_error_ratio: float = Rules.max_error_ratio
    small_accuracy_gap: float = Rules.small_accuracy_gap
    min_denominator: int = Rules.min_denominator
    intervals: Annotated[Literal["score", "bootstrap"], AnyCase] = Rules.intervals
    resamples: int = Rules.resamples
    seed: int = Rules.seed
    intersections: Annotated[int, Field(ge=1)] = 2
    min_group_size: Annotated[int, Field(ge=1)] = AuditSpec.min_group_size

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        self.check("regression")  # whose tolerance has the widest range
        return self

    def refuse_two_tolerances(self) -> None:
        if {"tolerance", "deviations"} <= self.model_fields_set:
            raise InputError(f"audit: {TWO_TOLERANCES}")

    def check(self, task: TaskName) -> None:
        TASKS[task].check_rules(Rules(task=task, **self.model_dump(exclude={"min_group_size"})))


class Mitigation(Section):
    constraint: Annotated[Constraint, AnyCase] = "equalized_odds"
    attribute: Text | None = None
    inputs: Annotated[Inputs, AnyCase] = "unawareness"
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.0
    target_recall: Share | None = None
    keep_selection_rate: bool = True
    id: Name | None = None
    test_size: Share = 0.5

    @property
    def metric(self) -> str:
        return f"{self.constraint}_diff"


class Waiver(Section):
    attribute: Text
    group: Text
    reason: Name
    metric: Text | None = None
    ceiling: Annotated[float, Field(gt=0)] | None = None
    of_class: Text | None = None

    @model_validator(mode="after")
    def _valid(self) -> Self:
        self.waiver()
        return self

    def waiver(self) -> GroupWaiver:
        return GroupWaiver(self.attribute, self.group, self.metric, self.ceiling, self.of_class)

    @property
    def scope(self) -> str:
        return self.waiver().scope


class Gate(Section):
    attributes: Texts = []
    metrics: Texts = []
    tolerances: dict[str, float] = {}
    controlled: bool = False
    no_regression: bool = True
    min_regression: Annotated[float, Field(ge=0)] = Policy.min_regression
    waive: Annotated[list[Waiver], OneOrMore] = []

    @model_validator(mode="after")
    def _valid(self) -> Self:
        self.policy()
        return self

    def policy(self) -> Policy:
        waivers = [section.waiver() for section in self.waive]
        return Policy(**self.model_dump(exclude={"waive"}), waivers=waivers)


class PolicyFile(Section):
    """A file for `gate --config` that is not a whole config."""

    gate: Gate = Gate()
    audit: Audit = Audit()

    @model_validator(mode="after")
    def _each_has_an_effect(self) -> Self:
        self.audit.refuse_two_tolerances()
        self.gate.policy().refuse_unused()
        return self


class LocalLaw144(Section):
    sex: Text = "sex"
    race: Text = "race"
    exclude_small: bool = False
    exclusion_reason: Text | None = None
    test_data_reason: Text | None = None
    distribution_date: Text | None = None


class Report(Section):
    owner: Text | None = None
    intended_use: Text | None = None
    notes: Texts = []
    paper: Annotated[Literal["a4", "letter"], AnyCase] = "a4"
    archival: bool = False
    logo: str | None = None
    templates: str | None = None
    local_law_144: Annotated[LocalLaw144 | None, BeforeValidator(_on_or_off)] = None


class DecisionWords(Section):
    positive: Annotated[Name, Field(max_length=30)]
    negative: Annotated[Name, Field(max_length=30)]
