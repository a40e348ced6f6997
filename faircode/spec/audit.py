"""The rules together with their columns, and the role that each column has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import Self, TypeVar

from faircode.errors import InputError
from faircode.names import check_named_groups
from faircode.shortlist import Shortlist
from faircode.spec.columns import Advice, Attribute, OutcomeColumn, Period
from faircode.spec.limits import (
    MAX_CONTROLS,
    MAX_OUTCOMES,
    MAX_SLICES,
    MAX_TABLES,
)
from faircode.spec.rules import Rules
from faircode.values import value_key

_Column = TypeVar("_Column")


@dataclass(frozen=True, kw_only=True)
class AuditSpec(Rules):
    """The rules, and the columns to apply them to.

    Columns go by the user's names here. The table to be counted names them by their *roles*, such
    as "label" or "group0". Controls and slices are together called *factors*.

    Without a decision column, the decision is `score >= threshold`, or a place on the `shortlist`.
    `outcomes` are further columns that are compared at equal score, as the label is.
    """

    attributes: tuple[Attribute, ...]
    controls: tuple[Attribute, ...] = ()
    slices: tuple[Attribute, ...] = ()
    label: OutcomeColumn | None = None
    decision: OutcomeColumn | None = None
    score: str | None = None
    threshold: float | None = None
    shortlist: Shortlist | None = None
    outcomes: tuple[str, ...] = ()
    weight: str | None = None
    person: str | None = None
    count: str | None = None
    period: Period | None = None
    exact_median: bool = False
    min_group_size: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.attributes:
            raise InputError("groups is empty. Name at least one attribute.")
        if self.count and self.person:
            raise InputError("A row cannot be both one `person` and a `count` of people. Drop one.")
        self._check_factors()
        self._check_outcomes()
        if self.shortlist:
            self._check_shortlist(self.shortlist)
        attributes = len(self.attributes)
        depths = range(1, min(self.intersections, attributes) + 1)
        tables = sum(comb(attributes, depth) for depth in depths)
        if tables > MAX_TABLES:
            raise InputError(
                f"{attributes} attributes and their intersections make {tables:,} tables; the "
                f"limit is {MAX_TABLES}. Name fewer groups, or lower `intersections`."
            )

    def check_probabilities(self) -> None:
        """Refuse what cannot be done for groups that are known only by probabilities."""
        others = {
            "controls": self.controls,
            "monitoring": self.period,
            "bootstrap intervals": self.intervals == "bootstrap",
        }
        for attribute in self.estimated.values():
            for what, is_given in others.items():
                if is_given:
                    raise InputError(f"{attribute.setting}.probabilities do not go with {what}.")

    def refuse_unused_settings(self) -> None:
        """Refuse those that could change nothing, whatever the task."""
        if self.threshold is not None and not self.score:
            raise InputError("threshold cuts a score, and none is given. Give one, or drop it.")
        if self.shortlist and self.threshold is not None:
            raise InputError("Give only one of `threshold`, `top` and `top_share`.")
        for attribute in (*self.attributes, *self.controls, *self.slices):
            if attribute.codes and (attribute.bins or attribute.probabilities):
                raise InputError(
                    f"{attribute.setting}: `codes` would have no effect beside `bins` or "
                    "`probabilities`. Leave it out."
                )
        check_named_groups(self.names, self.sorting_columns)

    @property
    def sorting_columns(self) -> list[str]:
        """The names of the attributes, controls and slices."""
        return [column.name for column in (*self.attributes, *self.controls, *self.slices)]

    def _check_factors(self) -> None:
        for section, most in (("controls", MAX_CONTROLS), ("slices", MAX_SLICES)):
            named = len(getattr(self, section))
            if named > most:
                raise InputError(f"{section} names {named} columns; the limit is {most}.")
        if self.slices and not self.label:
            raise InputError("slices look for high error rates, so they need a label.")
        for control in self.controls:
            if value_key(control.name) in self._group_keys():
                raise InputError(
                    f"{control.setting} is also in groups. A control is a legitimate factor, and a "
                    "protected group never is one: drop it from one of the two."
                )
        outcomes = [part.column for part in (self.label, self.decision) if part] + [self.score]
        outcome_keys = {value_key(column) for column in outcomes if column}
        for factor in self.factors.values():
            if value_key(factor.name) in outcome_keys:
                raise InputError(
                    f"{factor.setting} is the label, the decision or its score, which would "
                    "explain any result. Drop it."
                )

    def _check_outcomes(self) -> None:
        if len(self.outcomes) > MAX_OUTCOMES:
            raise InputError(f"outcomes names over {MAX_OUTCOMES} columns.")
        others = [part.column for part in (self.label, self.decision) if part] + [self.score]
        taken = self._group_keys() | {value_key(column) for column in others if column}
        for outcome in self.outcomes:
            if value_key(outcome) in taken:
                raise InputError(
                    f"outcomes names {outcome!r}, which is named twice, or is the label, a group "
                    "or the model's own answer. Drop it."
                )
            taken.add(value_key(outcome))

    def _check_shortlist(self, shortlist: Shortlist) -> None:
        if not self.score or self.decision:
            raise InputError("`top` and `top_share` select by a score, and take no decisions.")
        if self.period:
            raise InputError(
                "Monitoring follows decisions that were made, so it takes no `top` or "
                "`top_share`. Give the column of decisions, or a threshold."
            )
        if shortlist.within and self.count:
            raise InputError("`within` ranks single cases, so it does not go with `count`.")
        if shortlist.within and (self.estimated or self.intervals == "bootstrap"):
            raise InputError("`within` goes with neither `probabilities` nor bootstrap intervals.")
        for column in shortlist.within:
            if value_key(column) in self._group_keys():
                raise InputError(f"within names {column!r}, so no list would hold two groups.")

    def _group_keys(self) -> set[str]:
        return {value_key(name) for name in self.group_columns}

    @property
    def group_columns(self) -> list[str]:
        """The names of the attributes, and of all columns that tell a person's group."""
        names = [attribute.name for attribute in self.attributes]
        return [*names, *self.probabilities.values(), *self.boxes.values()]

    @property
    def groups(self) -> dict[str, Attribute]:
        """The attributes whose groups are recorded, by their roles."""
        attributes = _by_role("group", self.attributes)
        return {role: own for role, own in attributes.items() if not own.probabilities}

    @property
    def estimated(self) -> dict[str, Attribute]:
        """The attributes whose groups are known only by probabilities, by their roles."""
        attributes = _by_role("group", self.attributes)
        return {role: own for role, own in attributes.items() if own.probabilities}

    @property
    def crossings(self) -> list[tuple[str, ...]]:
        """The roles of each recorded attribute, and then of each intersection."""
        roles = list(self.groups)
        depths = range(1, min(self.intersections, len(roles)) + 1)
        return [by for depth in depths for by in combinations(roles, depth)]

    @property
    def probabilities(self) -> dict[str, str]:
        """The columns of the estimated attributes, by their roles."""
        return {
            f"{role}_{place}": column
            for role, attribute in self.estimated.items()
            for place, column in enumerate(attribute.probabilities.values())
        }

    @property
    def boxes(self) -> dict[str, str]:
        """The columns of the attributes that have one for each group, by their roles."""
        return {
            f"{role}_{place}": column
            for role, attribute in self.groups.items()
            for place, column in enumerate(attribute.columns)
        }

    @property
    def overlapping(self) -> list[str]:
        """The roles of the attributes in which a person can have several groups."""
        return [role for role, attribute in self.groups.items() if attribute.overlaps]

    @property
    def list_roles(self) -> dict[str, str]:
        """The columns that name a shortlist's lists."""
        return _by_role("list", self.shortlist.within if self.shortlist else ())

    @property
    def outcome_roles(self) -> dict[str, str]:
        return _by_role("further", self.outcomes)

    @property
    def plain_columns(self) -> dict[str, str]:
        """The columns that go by nothing but their names, by their roles."""
        return self.probabilities | self.boxes | self.list_roles | self.outcome_roles

    @property
    def control_roles(self) -> dict[str, Attribute]:
        return _by_role("control", self.controls)

    @property
    def slice_roles(self) -> dict[str, Attribute]:
        """Without those that are groups, which are searched anyway."""
        slices = _by_role("slice", self.slices)
        groups = self._group_keys()
        return {role: own for role, own in slices.items() if value_key(own.name) not in groups}

    @property
    def factors(self) -> dict[str, Attribute]:
        """The columns that explain, and are no protected groups."""
        return self.control_roles | self.slice_roles

    @property
    def keys(self) -> dict[str, Attribute]:
        """Every column that sorts the rows, by its role."""
        return self.groups | self.factors

    def with_keys(self, keys: Mapping[str, Attribute]) -> Self:
        """With other attributes in these roles."""

        def replaced(prefix: str, columns: Sequence[Attribute]) -> tuple[Attribute, ...]:
            return tuple(keys.get(role, old) for role, old in _by_role(prefix, columns).items())

        return replace(
            self,
            attributes=replaced("group", self.attributes),
            controls=replaced("control", self.controls),
            slices=replaced("slice", self.slices),
        )

    @property
    def decision_coding(self) -> OutcomeColumn:
        """That of the decision column, or of the 0 and 1 that cutting the score gives."""
        return self.decision or OutcomeColumn("score", advice=Advice("score"))

    def unexplained(self) -> Self:
        """Without controls, slices and further outcomes."""
        return replace(self, controls=(), slices=(), outcomes=())

    def roles_of(self, attributes: Sequence[str]) -> tuple[str, ...]:
        roles = {attribute.name: role for role, attribute in self.groups.items()}
        return tuple(roles[name] for name in attributes)

    @property
    def roles(self) -> list[str]:
        """Those of all columns that the audit reads, once `boxes` have been made one column."""
        others = ("label", "decision", "score", "weight", "person", "count", "period")
        plain = [role for role in self.plain_columns if role not in self.boxes]
        return [*self.keys, *plain, *(role for role in others if getattr(self, role))]


def _by_role(prefix: str, columns: Sequence[_Column]) -> dict[str, _Column]:
    return {f"{prefix}{place}": column for place, column in enumerate(columns)}
