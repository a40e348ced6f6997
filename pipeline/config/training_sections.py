"""The sections `model.train` and `mitigation`: how a model is fitted or adjusted here.

Records store these settings, so a change needs a migration.
"""

# pydantic copies each default, but ruff cannot see from here that these are its models.
# ruff: noqa: RUF012

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from faircode.toolkit.basics import InputError
from pipeline.config.fields import AnyCase, Name, Names, OneOrMore, Section, Share, Text

Family = Literal["logistic_regression", "linear_regression", "random_forest", "gradient_boosting"]
Inputs = Literal["baseline", "unawareness", "unawareness_proxy_removal"]
Strategy = Literal[Inputs, "in_processing", "post_processing"]
Constraint = Literal["equalized_odds", "equal_opportunity", "demographic_parity"]


class Train(Section):
    family: Annotated[list[Annotated[Family, AnyCase]], OneOrMore] = []
    """The kind of model, or a list of kinds to choose from. The default is logistic regression, or
    for amounts linear regression."""
    estimator: str | None = None
    """A scikit-learn-compatible class by its import path, such as `lightgbm.LGBMClassifier`."""
    params: dict[str, Any] = {}
    """The estimator's parameters."""
    features: Names | None = None
    """The model's inputs. The default is every column that has no other role."""
    proxies: Names = []
    """Further inputs that may stand in for a group, such as a postcode."""
    categorical: Names = []
    """Inputs whose numbers name categories."""
    strategy: Annotated[list[Annotated[Strategy, AnyCase]], OneOrMore, Field(min_length=1)] = [
        "unawareness"
    ]
    """Which columns the model gets and whether it is mitigated, or a list of strategies to choose
    from."""
    encoding: Annotated[Literal["onehot", "ordinal"], AnyCase] = "onehot"
    """How categories become numbers. `ordinal` numbers them in alphabetical order."""
    test_size: Share = 0.2
    """The share of the rows that is audited."""
    validation_size: Share = 0.2
    """The share of the rows that chooses a cutoff or a candidate, where one is chosen."""
    stratify: bool = True
    """Gives each part of the split the same mix of labels. With `data.person`, people are split
    instead, and `false` is refused."""
    max_rows: Annotated[int, Field(ge=10)] | None = None
    """Trains on a seeded sample of at most this many rows."""
    max_accuracy_loss: Annotated[float, Field(ge=0, lt=1)] = 0.01
    """For a list of candidates without `search`, how much less accurate than the best the chosen
    one may be."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 42
    """The seed for the split and the fit."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.params and len(self.families) > 1:
            raise InputError("`params` belong to one estimator; name one `family` or `estimator`")
        if self.needs_validation and self.test_size + self.validation_size >= 1:
            raise InputError("`test_size` and `validation_size` leave no rows to train on")
        return self

    @property
    def families(self) -> list[str]:
        named: list[str] = list(self.family)
        if self.estimator:
            named.append(self.estimator)
        return list(dict.fromkeys(named)) or ["logistic_regression"]

    @property
    def candidates(self) -> list[tuple[str, Strategy]]:
        strategies = dict.fromkeys(self.strategy)
        return [(family, strategy) for family in self.families for strategy in strategies]

    @property
    def mitigates(self) -> bool:
        """Whether any strategy does more than choose the model's inputs."""
        return any(strategy not in get_args(Inputs) for strategy in self.strategy)

    @property
    def needs_validation(self) -> bool:
        return len(self.candidates) > 1 or "post_processing" in self.strategy


class Mitigation(Section):
    """Without a `tolerance` it aims at the gate's limits: all of them, or the `constraint`'s."""

    constraint: Annotated[Constraint, AnyCase] | None = None
    """Aims only at the gate's limits on these rates. The default is all that the gate asks."""
    attribute: Text | None = None
    """The entry of `groups` to adjust for. The default is the first."""
    inputs: Annotated[Inputs, AnyCase] = "unawareness"
    """The strategy that picks a trained model's columns."""
    tolerance: Annotated[float, Field(ge=0, lt=1)] | None = None
    """A fixed gap to allow while fitting, instead of the gate's limits. It holds for `constraint`,
    or else for equalized odds. 0 asks for equality, though in-processing allows at least 0.02."""
    target_recall: Share | None = None
    """The lowest overall recall that post-processing may leave."""
    keep_selection_rate: bool = True
    """Selects as many people overall as the model did."""
    id: Name | None = None
    """A column that names each case, so that a case always gets the same random draw. The default
    is `data.person`."""
    test_size: Share = 0.5
    """For a loaded model or a score, the share of the rows that is audited. The rest choose the
    cutoffs."""

    @property
    def constrained(self) -> Constraint:
        """What a `tolerance` applies to."""
        return self.constraint or "equalized_odds"

    @property
    def metric(self) -> str:
        return f"{self.constrained}_diff"

    @property
    def named_metric(self) -> str | None:
        """None where the config leaves the choice to the gate."""
        return self.metric if self.constraint or self.tolerance is not None else None

    def could_have_made(self, stored: dict[str, Any]) -> bool:
        """Whether a model has these settings. Release 0.2.0 wrote out the defaults that it had."""
        settings = self.model_dump()
        earlier_defaults = {"constraint": self.constrained, "tolerance": self.tolerance or 0}
        return stored in (settings, settings | earlier_defaults)
