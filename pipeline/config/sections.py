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
    """The column with the date of each decision."""
    by: Annotated[PeriodLength, AnyCase] | None = None
    """The length of a period. The default is a month, or the dates' own unit if that is longer."""
    day_first: bool | None = None
    """Whether `03/04/2026` is the third of April. It is needed only where no day above 12 shows the
    order."""
    labels_take: Text | None = None
    """How long outcomes take to arrive, such as `90 days` or `6 months`. A period's labels are not
    used until that long after its end."""
    as_of: Text | None = None
    """With `labels_take`, the date up to which outcomes are known. The default is the date of the
    last decision, leaving stray ones aside."""
    format: Text | None = None
    """How the dates are written, where they do not show it, such as `"%y-%b-%d"` or `epoch
    seconds`."""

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
    """A file, folder, glob or URL. A relative path starts from the config's folder."""
    connection: Name | None = None
    """A database's address, instead of `path`. `${NAME}` is taken from the environment."""
    table: Name | None = None
    """A table of that database, or of Spark's catalog."""
    query: Name | None = None
    """One `SELECT` statement, instead of `table`."""
    version: Annotated[int, Field(ge=0)] | None = None
    """The version of a Delta table, or the ID of an Iceberg snapshot. The default is the newest."""
    sha256: Annotated[str, AnyCase, Field(pattern="^[0-9a-f]{64}$")] | None = None
    """The file's checksum. A URL needs one."""
    source: Text | None = None
    """Credit for the data, which the report prints."""
    synthetic: bool = False
    """Marks every page of the report as resting on invented data."""
    sheet: Text | None = None
    """The sheet of a workbook. The default is the one that has the config's columns."""
    columns: Texts = []
    """The names of all columns, for a file without a header."""
    encoding: str | None = None
    """The encoding of a text file, where it is not UTF-8, UTF-16 or Windows-1252."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers could be read in two ways."""
    keep: dict[Name, Texts] = {}
    """Audits only the rows with these values, such as `{state: [NY, NJ]}`."""
    person: Name | None = None
    """The column that says who a row is about, where a person can have several rows. Intervals then
    allow for that, and a person's rows stay on one side of a split."""
    weight: Name | None = None
    """A column of survey weights. They weight rates and cutoffs, but not training."""
    count: Name | None = None
    """A column that says how many people each row stands for. It goes with neither `person` nor
    training."""
    period: Dates | None = None
    """The dates of the decisions, which only `monitor` uses. The column's name alone is enough."""
    engine: Annotated[Literal["duckdb", "spark"], AnyCase] = "duckdb"
    """The engine that counts the rows."""


class YesNo(Section):
    """A column of labels or decisions, and which of its values mean what."""

    column: Name
    """The name of the column."""
    positive: Texts = []
    """The values that mean yes. They are not needed for 0/1 or true/false."""
    negative: Texts = []
    """The values that mean no. They are needed where more than one other value occurs."""
    unknown: Texts = []
    """Values that stand for a blank, such as `NA`."""


class Label(YesNo):
    """With `path` or `table`, the column stands in a second table, and `key` finds a case's row."""

    meaning: Text | None = None
    """Completes "the person ..." for a positive label, as in `repaid the loan`. The report's
    sentences use it."""
    origin: Text | None = None
    """How the label came about, for the report."""
    path: Name | None = None
    """A second file, folder or database that has the label's column."""
    table: Name | None = None
    """The table that has the label's column. Without `path`, it is in the database of `data`."""
    key: Names = []
    """The column or columns that name a case in both tables."""


class Factor(Section):
    """How a column under `groups`, `controls` or `slices` sorts the rows."""

    merge: dict[Text, Texts] = {}
    """Joins or renames values, such as `{African-American: [African-Am]}`."""
    unknown: Texts = []
    """Values that stand for a blank, such as `"?"`."""
    bins: Annotated[list[float], OneOrMore] | None = None
    """Rising edges that cut numbers into bands. `[25, 45]` gives `<25`, `25 to <45` and `45+`."""
    codes: bool = False
    """Says that the column's whole numbers name categories. It is needed for more than 20 of
    them."""

    @model_validator(mode="after")
    def _bins_or_merge(self) -> Self:
        if self.bins is not None and self.merge:
            raise InputError("`merge` does not apply to `bins`; leave out a bin edge instead")
        return self


class Group(Factor):
    reference: Text | None = None
    """The group that the others are compared with. The default is the largest."""
    probabilities: dict[Text, Name] = {}
    """Where the group was never recorded, each group's column of probabilities, such as `{Black:
    p_black, White: p_white}`."""
    separator: str | None = None
    """The sign between the groups of a person who has several, such as `";"`."""
    columns: Names = []
    """One 0/1 column for each group, where a person can be in several."""


class Audit(Section):
    confidence: float = Rules.confidence
    """The level of all intervals and tests."""
    tolerance: float = Rules.tolerance
    """The largest gap that is tolerated, where 0.1 is ten percentage points. For a regression it is
    in the outcome's units, and has no default."""
    deviations: float | None = None
    """A regression's tolerance in standard deviations, instead of `tolerance`. The default is
    0.2."""
    min_ratio: float = Rules.min_ratio
    """The lowest impact ratio that is tolerated. Its inverse is the highest. In a regression it
    limits the ratio of actual to predicted."""
    max_error_ratio: float = Rules.max_error_ratio
    """How many times as often one group may bear an error, or the adverse decision. It does not
    apply to a regression."""
    small_accuracy_gap: float = Rules.small_accuracy_gap
    """The largest gap in accuracy or recall that counts as similar. It does not apply to a
    regression."""
    min_denominator: int = Rules.min_denominator
    """The fewest cases on which a gap can be cleared."""
    intervals: Annotated[Literal["score", "bootstrap"], AnyCase] = Rules.intervals
    """How intervals are worked out."""
    resamples: int = Rules.resamples
    """The number of resamples, for the bootstrap."""
    seed: int = Rules.seed
    """The seed for the bootstrap, the proxy screen, drivers, and the mitigation of a given
    model."""
    intersections: Annotated[int, Field(ge=1)] = 2
    """How many attributes to cross, as in race × sex. 1 crosses none."""
    min_group_size: Annotated[int, Field(ge=1)] = AuditSpec.min_group_size
    """Nothing is published about a group with fewer people, or about its labels if fewer have one.
    1 publishes everything."""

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
    """The protected column."""
    group: Text
    """The group that is excused. `unknown` stands for the rows without one."""
    reason: Name
    """Why it is excused, which the report prints."""
    metric: Text | None = None
    """The metric that the waiver is for."""
    ceiling: Annotated[float, Field(gt=0)] | None = None
    """The largest gap on `metric` that you accept. Without it, the waiver excuses only a lack of
    data."""
    of_class: Text | None = None
    """With several classes, limits the waiver to this one."""
    until: Text | None = None
    """The waiver's last day, in UTC, such as `2027-03-31`."""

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
    """The protected columns that count. The default is all."""
    metrics: Texts = []
    """The metrics that count, each of which must be cleared. The default asks for equal errors and
    equal selection."""
    tolerances: dict[str, float] = {}
    """A limit for each metric that should have its own, such as `{equalized_odds_diff: 0.05}`."""
    against: Annotated[Against, AnyCase] = Policy.against
    """`all` counts a gap between any two groups. `reference` counts only a gap to a group's
    disadvantage against its reference."""
    max_not_judged: float = Policy.max_not_judged
    """The largest share of people whose groups may be too small to judge. With 0, every group must
    be judged."""
    controlled: bool = False
    """Judges the gaps at equal `controls`, instead of the raw ones."""
    no_regression: bool = True
    """Fails a model with a gap that is clearly wider than that of `--baseline`."""
    min_regression: Annotated[float, Field(ge=0)] = Policy.min_regression
    """By how much such a gap must have grown to count, as a share of its tolerance."""
    waive: Annotated[list[Waiver], OneOrMore] = []
    """A list of waivers, each of which excuses one group."""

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
    """The entry of `groups` that holds sex."""
    race: Text = "race"
    """The entry of `groups` that holds race and ethnicity."""
    exclude_small: bool = False
    """Leaves categories with under 2% of the rows out of the impact ratios."""
    exclusion_reason: Text | None = None
    """Why they are left out, which the report prints."""
    test_data_reason: Text | None = None
    """Why test data were used, which the report prints."""
    distribution_date: Text | None = None
    """The tool's distribution date, which the report prints."""


class Report(Section):
    owner: Text | None = None
    """Who answers for the model. The report says so if it is not given."""
    intended_use: Text | None = None
    """What the model is for. The report says so if it is not given."""
    notes: Texts = []
    """Further limits of the audit, which the report prints."""
    paper: Annotated[Literal["a4", "letter"], AnyCase] = "a4"
    """The size of the PDF's pages."""
    archival: bool = False
    """Writes PDF/A-3a, for archives, instead of PDF/UA-1."""
    logo: str | None = None
    """A PNG, JPEG or SVG file for page one."""
    templates: str | None = None
    """A folder of files that replace the standard templates of the same names."""
    local_law_144: Annotated[LocalLaw144 | None, OnOrOff] = None
    """Adds the tables of New York City's Local Law 144. `true` adds them with the defaults."""


class DecisionWords(Section):
    positive: Annotated[Name, Field(max_length=30)]
    """Completes "the person was ..." for a positive decision, as in `approved`."""
    negative: Annotated[Name, Field(max_length=30)]
    """The same for a negative decision, as in `declined`."""
