"""The settings and defaults of a config's sections; those of the model are in `model_sections`.

Records store these settings, so a change needs a migration.
"""

# pydantic copies each default, but ruff cannot see from here that these are its models.
# ruff: noqa: RUF012
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from faircode.toolkit.basics import InputError
from faircode.toolkit.requests import (
    TASKS,
    TWO_TOLERANCES,
    Against,
    AuditSpec,
    GroupWaiver,
    Period,
    PeriodLength,
    Policy,
    Rules,
    TaskName,
)
from pipeline.config.fields import AnyCase, Name, Names, OneOrMore, OnOrOff, Section, Text, Texts


class Dates(Section):
    """The section `data.period`."""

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
    connection: Name | None = None
    table: Name | None = None
    query: Name | None = None
    version: Annotated[int, Field(ge=0)] | None = None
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
    """A column of labels or decisions, and which of its values mean what."""

    column: Name
    positive: Texts = []
    negative: Texts = []
    unknown: Texts = []


class Label(YesNo):
    """With `path` or `table`, the column stands in a second table, and `key` finds a case's row."""

    meaning: Text | None = None
    origin: Text | None = None
    path: Name | None = None
    table: Name | None = None
    key: Names = []


class Factor(Section):
    """How a column under `groups`, `controls` or `slices` sorts the rows."""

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
    separator: str | None = None
    columns: Names = []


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
        # The task is not known here, so this takes the one whose tolerance has the widest range.
        self.check("regression")
        return self

    def refuse_two_tolerances(self) -> None:
        if {"tolerance", "deviations"} <= self.model_fields_set:
            raise InputError(f"audit: {TWO_TOLERANCES}")

    def check(self, task: TaskName) -> None:
        TASKS[task].check_rules(Rules(task=task, **self.model_dump(exclude={"min_group_size"})))


class Waiver(Section):
    attribute: Text
    group: Text
    reason: Name
    metric: Text | None = None
    ceiling: Annotated[float, Field(gt=0)] | None = None
    of_class: Text | None = None
    until: Text | None = None

    @model_validator(mode="after")
    def _valid(self) -> Self:
        self.waiver()
        return self

    def waiver(self) -> GroupWaiver:
        return GroupWaiver(**self.model_dump(exclude={"reason"}))

    @property
    def scope(self) -> str:
        return self.waiver().scope


class Gate(Section):
    attributes: Texts = []
    metrics: Texts = []
    tolerances: dict[str, float] = {}
    against: Annotated[Against, AnyCase] = Policy.against
    max_not_judged: float = Policy.max_not_judged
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
    local_law_144: Annotated[LocalLaw144 | None, OnOrOff] = None


class DecisionWords(Section):
    positive: Annotated[Name, Field(max_length=30)]
    negative: Annotated[Name, Field(max_length=30)]
