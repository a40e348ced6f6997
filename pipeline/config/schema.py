"""A whole config, and the rules that span its sections."""

import re
from typing import Annotated, Any, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from faircode.errors import InputError, suggestion
from faircode.spec import DEVIATIONS, TaskName
from faircode.values import spellings, value_key
from pipeline.config.sections import (
    AnyCase,
    Audit,
    Data,
    DecisionWords,
    Factor,
    Gate,
    Group,
    Inputs,
    Label,
    Mitigation,
    Model,
    Name,
    Report,
    Section,
    Text,
    Texts,
    lower,
    named_sections,
)

KEY_SECTIONS = ("groups", "controls", "slices")
LOCATIONS = ("data.path", "model.uri", "report.logo", "report.templates")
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
    data: Data = Data()
    label: Label | None = None
    task: Annotated[TaskName, AnyCase] = "binary"
    order: Texts = Field(default_factory=list)
    favourable: Annotated[Any, Field(validate_default=True)] = None
    decisions: DecisionWords | None = None
    groups: Annotated[dict[Name, Group], BeforeValidator(named_sections), Field(min_length=1)]
    controls: Annotated[dict[Name, Factor], BeforeValidator(named_sections)] = Field(
        default_factory=dict
    )
    slices: Annotated[dict[Name, Factor], BeforeValidator(named_sections)] = Field(
        default_factory=dict
    )
    model: Model | None = None
    mitigation: Mitigation | None = None
    audit: Audit = Audit()
    gate: Gate = Gate()
    report: Report = Report()

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_a_regression(cls, given: Any) -> Any:
        if not isinstance(given, dict) or lower(given.get("task")) != "regression":
            return given
        audit, model = given.get("audit") or {}, given.get("model")
        if isinstance(audit, dict) and audit.get("tolerance") is None:
            given = given | {"audit": {"deviations": DEVIATIONS} | audit}
        train = model.get("train") if isinstance(model, dict) else None
        if isinstance(train, dict) and not (train.get("family") or train.get("estimator")):
            given = given | {
                "model": given["model"] | {"train": train | {"family": "linear_regression"}}
            }
        return given

    @field_validator("favourable")
    @classmethod
    def _for_the_task(cls, given: Any, known: ValidationInfo) -> str | list[str] | None:
        task = known.data.get("task", "binary")
        if task == "multiclass" and (given is not None) != bool(known.data.get("order")):
            return None if given is None else list(spellings(given))
        sides = ["higher", "lower"] if task == "regression" else ["positive", "negative"]
        if task != "multiclass" and lower(given) in sides:
            return str(lower(given))
        if given is None or task == "multiclass":
            raise InputError(_FAVOURABLE[task])
        hint = "Set task: multiclass." if isinstance(given, list) else suggestion(str(given), sides)
        raise InputError(f"favourable is {repr(given)[:80]}. {hint}")

    @property
    def mitigation_settings(self) -> Mitigation:
        return self.mitigation or Mitigation()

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
            if len({*map(value_key, named := getattr(self, section))}) < len(named):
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
        if law := self.report.local_law_144:
            for key in ("sex", "race"):
                self.attribute(getattr(law, key), f"report.local_law_144.{key}")
                if self.groups[self.attribute(getattr(law, key))].probabilities:
                    raise InputError(
                        "report.local_law_144 counts people by their recorded sex and race, so it "
                        "does not take `probabilities`"
                    )
            if self.task != "binary":
                raise InputError(f"report.local_law_144 does not go with task: {self.task}")
            if self.audit.intersections < 2:
                raise InputError("report.local_law_144 needs audit.intersections of 2 or more")
        return self


class Config(Settings):
    data: Data
    model: Model

    @model_validator(mode="after")
    def _each_has_an_effect(self) -> Self:
        self.audit.refuse_two_tolerances()
        self.gate.policy().refuse_unused()
        return self

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        if (self.data.path is None) == (self.data.table is None):
            raise InputError("data: give `path`, the file to read, or on Spark a catalog `table`")
        if self.data.table and self.data.engine != "spark":
            raise InputError("data: `table` names a Spark catalog table, so set `engine: spark`")
        if fitted := "model.train" if self.model.train else self.mitigation and "mitigation":
            if not self.label:
                raise InputError(f"{fitted} needs a `label` to learn from")
            if self.data.count:
                raise InputError(f"{fitted} needs a row for each case, so drop data.count")
        if self.model.prediction and self.model.prediction.counts and not self.data.count:
            raise InputError("model.prediction.counts needs data.count, the column of all cases")
        if self.mitigation and self.model.prediction and self.task == "binary":
            raise InputError("mitigation moves cutoffs, so give model.score, not model.prediction")
        return self

    @model_validator(mode="after")
    def _supported(self) -> Self:
        model, train = self.model, self.model.train
        if (train or self.mitigation) and any(g.probabilities for g in self.groups.values()):
            raise InputError("groups with `probabilities` go with neither training nor mitigation")
        other = "logistic_regression" if self.task == "regression" else "linear_regression"
        if train and other in train.family:
            raise InputError(f"model.train.family {other} does not fit task: {self.task}")
        unsupported = {
            "mitigation": self.mitigation or (train and {*train.strategy} - {*get_args(Inputs)}),
            "a grid of candidates": train and train.candidates[1:],
            "model.score; name the column in model.prediction": model.score,
            "model.prediction.counts": model.prediction and model.prediction.counts,
            "model.threshold, positive or negative": model.threshold is not None
            or model.positive
            or model.negative,
        }
        for what in (
            what for what, given in unsupported.items() if given and self.task != "binary"
        ):
            raise InputError(f"task: {self.task} does not take {what}")
        return self
