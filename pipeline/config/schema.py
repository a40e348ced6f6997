"""A whole config, and the rules that span its sections."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from faircode.toolkit.basics import InputError, spellings, suggestion, value_key
from faircode.toolkit.requests import DEVIATIONS, TASKS, TaskName
from faircode.toolkit.results import ColumnName, check_named_columns, read_names
from pipeline.config.fields import (
    AnyCase,
    Name,
    Names,
    OnOrOff,
    OrJustNames,
    Section,
    Text,
    Texts,
    lower,
)
from pipeline.config.locations import check_locations
from pipeline.config.model_sections import Model
from pipeline.config.search_sections import Search
from pipeline.config.sections import (
    Audit,
    Data,
    DecisionWords,
    Factor,
    Gate,
    Group,
    Label,
    LocalLaw144,
    Report,
)
from pipeline.config.training_sections import Mitigation

# The sections that name columns by which the rows are sorted.
KEY_SECTIONS = ("groups", "controls", "slices")
# The settings that hold a path or an address.
LOCATIONS = (
    "data.path",
    "data.connection",
    "label.path",
    "model.uri",
    "model.endpoint",
    "report.logo",
    "report.templates",
)
_FAVOURABLE = {
    "binary": "favourable is required. Write `positive` if a positive decision is good for the "
    "person (a loan, a job), or `negative` if it is bad for them (flagged as a risk).",
    "regression": "favourable is required. Write `higher` if a higher prediction is good for the "
    "person (a valuation), or `lower` if it is bad for them (a price).",
    "multiclass": "Give one of favourable, the classes that are good for the person ([] for none), "
    "and order, all classes with the best first.",
}


class Settings(Section):
    """As a record stores them. A script's call names no file and no model."""

    name: Annotated[Text, Field(min_length=1, max_length=120)]
    """The audit's title, which also names the registered model. It may not contain `/ \\ : %`, nor
    `@` where a model is registered."""
    data: Data = Data()
    """The table of cases."""
    label: Label | None = None
    """What really happened. Leave it out to compare only how often each group is selected."""
    task: Annotated[TaskName, AnyCase] = "binary"
    """What the model gives: yes or no, one of several classes, or an amount."""
    order: Texts = Field(default_factory=list)
    """With several classes, all of them from best to worst. It takes the place of `favourable`."""
    favourable: Annotated[Any, Field(validate_default=True)] = None
    """Which decision is good for the person: `positive` or `negative`. For a regression it is
    `higher` or `lower`, and with several classes a list of the good ones. It is required, unless
    you give `order`."""
    decisions: DecisionWords | None = None
    """The report's words for the two decisions."""
    names: Annotated[dict[str, ColumnName], BeforeValidator(read_names)] = Field(
        default_factory=dict
    )
    """What the report calls a column and its groups, such as `{SEX: {name: sex, groups: {1: Men, 2:
    Women}}}`."""
    unit: Name | None = None
    """The unit of a regression's amounts, such as `dollars`."""
    groups: Annotated[dict[Name, Group], OrJustNames, Field(min_length=1)]
    """The protected columns, such as race and sex."""
    controls: Annotated[dict[Name, Factor], OrJustNames] = Field(default_factory=dict)
    """Legitimate factors to hold equal, such as a risk grade. The report shows what remains of each
    gap."""
    slices: Annotated[dict[Name, Factor], OrJustNames] = Field(default_factory=dict)
    """Columns in which to search for the cases that the model gets most wrong."""
    outcomes: Names = Field(default_factory=list)
    """Further columns of outcomes, yes-or-no or amounts, to compare between people of equal
    score."""
    model: Model | None = None
    """Where the decisions come from."""
    mitigation: Mitigation | None = None
    """Adjusts a model with the groups in hand, for example with a cutoff for each group."""
    search: Annotated[Search | None, OnOrOff] = None
    """Makes `run` look for a less discriminatory model. `true` searches with the defaults."""
    audit: Audit = Audit()
    """The tolerances, and how figures are worked out."""
    gate: Gate = Gate()
    """The policy: what a pass asks."""
    report: Report = Report()
    """What the report says of itself, and how it looks."""

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_a_regression(cls, given: Any) -> Any:
        if not isinstance(given, dict) or lower(given.get("task")) != "regression":
            return given
        settings = dict(given)
        audit = given.get("audit") or {}
        if isinstance(audit, dict) and audit.get("tolerance") is None:
            settings["audit"] = {"deviations": DEVIATIONS} | audit
        model = given.get("model")
        if isinstance(model, dict) and isinstance(model.get("train"), dict):
            train = model["train"]
            if not (train.get("family") or train.get("estimator")):
                settings["model"] = model | {"train": train | {"family": "linear_regression"}}
        return settings

    @field_validator("favourable")
    @classmethod
    def _for_the_task(cls, given: Any, known: ValidationInfo) -> str | list[str] | None:
        task = TASKS[known.data.get("task", "binary")]
        if task.supports("classes"):
            has_order = bool(known.data.get("order"))
            if given is None and has_order:
                return None
            if given is not None and not has_order:
                return list(spellings(given))
            raise InputError(_FAVOURABLE[task.name])
        if given is None:
            raise InputError(_FAVOURABLE[task.name])
        sides = task.favourable_sides
        if lower(given) in sides:
            return str(lower(given))
        hint = "Set task: multiclass." if isinstance(given, list) else suggestion(str(given), sides)
        raise InputError(f"favourable is {repr(given)[:80]}. {hint}")

    @property
    def mitigation_settings(self) -> Mitigation:
        return self.mitigation or Mitigation()

    @property
    def group_columns(self) -> list[str]:
        """The table's columns that hold a person's groups."""
        return [name for key, group in self.groups.items() for name in group.columns or [key]]

    def attribute(self, name: str | None, setting: str = "mitigation.attribute") -> str:
        """The key in `groups` that a setting means; the first one where it names none."""
        for known in self.groups:
            if name is None or value_key(known) == value_key(name):
                return known
        hint = suggestion(str(name), list(self.groups))
        raise InputError(f"{setting} is {name!r}, which is not in groups. {hint}")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if re.search(r"[/\\:%\x00-\x1f]", self.name):
            raise InputError("name also names the registered model, so leave out / \\ : and %")
        for section in KEY_SECTIONS:
            names = getattr(self, section)
            if len({value_key(name) for name in names}) < len(names):
                raise InputError(f"{section} names one column twice")
        try:
            self.audit.check(self.task)
        except InputError as error:
            raise InputError(f"audit: {error}") from None
        self.gate.policy().refuse_other_metrics(self.task)
        if self.gate.controlled and not self.controls:
            raise InputError("gate.controlled needs `controls`")
        self.attribute(self.mitigation_settings.attribute)
        for name in (*self.gate.attributes, *(waiver.attribute for waiver in self.gate.waive)):
            self.attribute(name, "an attribute in gate")
        if self.report.local_law_144:
            self._check_local_law(self.report.local_law_144)
        return self

    def _check_local_law(self, law: LocalLaw144) -> None:
        for key, name in (("sex", law.sex), ("race", law.race)):
            attribute = self.attribute(name, f"report.local_law_144.{key}")
            if self.groups[attribute].probabilities:
                raise InputError(
                    "report.local_law_144 counts people by their recorded sex and race, so it "
                    "does not take `probabilities`"
                )
        if not TASKS[self.task].supports("local_law_144"):
            raise InputError(f"report.local_law_144 does not go with task: {self.task}")
        if self.audit.intersections < 2:
            raise InputError("report.local_law_144 needs audit.intersections of 2 or more")


class Config(Settings):
    """Settings that the command can run: they name the data and a source of decisions."""

    data: Data
    """The table of cases."""
    model: Model
    """Where the decisions come from. Give exactly one of `prediction`, `score`, `uri`, `endpoint`
    and `train`."""

    @model_validator(mode="after")
    def _each_has_an_effect(self) -> Self:
        self.audit.refuse_two_tolerances()
        self.gate.policy().refuse_unused()
        # A model's inputs may be named too, and are not known until it is loaded or trained.
        column = self.model.score or self.model.prediction
        if column:
            outcomes = [column.column, self.label.column] if self.label else [column.column]
            lists = self.model.score.within if self.model.score else []
            keys = [*self.groups, *self.controls, *self.slices, *lists]
            check_named_columns(self.names, [*keys, *outcomes, *self.outcomes])
        return self

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        check_locations(self.data, self.label)
        fitting = {
            "model.train": self.model.train,
            "mitigation": self.mitigation,
            "search": self.search,
        }
        for fitted in (name for name, section in fitting.items() if section):
            if not self.label:
                raise InputError(f"{fitted} needs a `label` to learn from")
            if self.data.count:
                raise InputError(f"{fitted} needs a row for each case, so drop data.count")
        if self.model.prediction and self.model.prediction.counts and not self.data.count:
            raise InputError("model.prediction.counts needs data.count, the column of all cases")
        if self.mitigation and self.model.prediction and TASKS[self.task].supports("mitigation"):
            raise InputError("mitigation moves cutoffs, so give model.score, not model.prediction")
        return self

    @model_validator(mode="after")
    def _supported(self) -> Self:
        model, train = self.model, self.model.train
        has_estimated_groups = any(group.probabilities for group in self.groups.values())
        if has_estimated_groups and (train or self.mitigation or self.search):
            raise InputError(
                "groups with `probabilities` go with neither training, mitigation nor a search"
            )
        is_adjusted = self.mitigation or self.search or (train and train.mitigates)
        is_chosen = is_adjusted or (train and len(train.candidates) > 1)
        if is_chosen and any(group.separator or group.columns for group in self.groups.values()):
            raise InputError(
                "groups with `separator` or `columns` go with neither mitigation nor a search"
            )
        if self.mitigation and model.score and model.score.shortlist:
            raise InputError("mitigation moves a cutoff, so give model.score a `threshold`")
        unfit = "logistic_regression" if self.task == "regression" else "linear_regression"
        if train and unfit in train.family:
            raise InputError(f"model.train.family {unfit} does not fit task: {self.task}")
        task = TASKS[self.task]
        if self.mitigation or (train and train.mitigates):
            task.refuse_unless("mitigation", "mitigation")
        if train and len(train.candidates) > 1:
            task.refuse_unless("grid", "a list of candidates")
        if self.search:
            task.refuse_unless("grid", "search")
        if model.top_share:
            task.refuse_unless("yes_or_no", "model.top_share")
        if model.score:
            task.refuse_unless("scores", "model.score; name the column in model.prediction")
        if model.prediction and model.prediction.counts:
            task.refuse_unless("yes_or_no", "model.prediction.counts")
        if model.threshold is not None or model.positive or model.negative:
            task.refuse_unless("yes_or_no", "model.threshold, positive or negative")
        return self
