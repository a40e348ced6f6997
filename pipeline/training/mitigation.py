"""Fit a `DecisionRule` that narrows the gaps of one attribute.

It aims at passing the gate, unless the config gives a `tolerance` to keep to. Post-processing gives
each group its own cutoffs for a finished model's scores. In-processing fits a mixture of new
models, with Fairlearn. In both, a group that is too small to be fitted borrows from the largest:
it is treated as a part of that one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from faircode.toolkit.auditing import gate_targets
from faircode.toolkit.basics import BLANK, Codes, InputError
from faircode.toolkit.requests import AuditSpec
from faircode.toolkit.results import UNKNOWN, Targets
from pipeline.config.schema import Config
from pipeline.portable.reading import Reading
from pipeline.portable.rule import DecisionRule, value_key
from pipeline.record.schema import Aim
from pipeline.training.cutoffs import Mixture, Scored, as_mixture, choose_cutoffs, own_cutoff
from pipeline.training.least_change import least_change
from pipeline.training.sample import Sample

# The most by which rows that share one draw may move a group's rate, as a standard deviation.
_SHARED_DRAW_NOISE = 0.005


@dataclass(frozen=True)
class Mitigated:
    """`borrowing` names the groups that are treated like the largest."""

    rule: DecisionRule
    borrowing: list[str]
    aim: Aim | None = None


@dataclass(frozen=True)
class _Groups:
    """The codes of the groups that are `large` enough to be fitted, and of the `largest`.

    Those with `few_labels` have enough rows, but too few of one label. The last name is UNKNOWN.
    """

    names: tuple[str, ...]
    of_rows: Codes
    large: Codes
    largest: int
    few_labels: Codes

    @property
    def followed(self) -> Codes:
        """For each row, the group as a part of which it is fitted."""
        return np.where(np.isin(self.of_rows, self.large), self.of_rows, self.largest)

    @property
    def large_names(self) -> list[str]:
        return [self.names[code] for code in self.large]

    def other_than(self, fitted: Sequence[str]) -> list[str]:
        return [name for name in self.names[:-1] if name not in fitted]


@dataclass(frozen=True)
class Mitigator:
    """`blank_rule` knows how to find a row's group and its draw, and nothing learnt from labels.

    Of the rows that will be audited, it knows only how many they are.
    """

    config: Config
    spec: AuditSpec
    attribute: str
    blank_rule: DecisionRule
    rows_audited: int

    @classmethod
    def of(
        cls,
        everyone: Sample,
        config: Config,
        spec: AuditSpec,
        columns: Sequence[str],
        rows_audited: int,
    ) -> "Mitigator":
        """`columns` are the group's, and then the ID's if there is one."""
        group_column = columns[0]
        id_column = columns[1] if len(columns) > 1 else None
        attribute = config.attribute(config.mitigation_settings.attribute)
        section = config.groups[attribute]
        rule = DecisionRule(
            inputs=[],
            group_column=group_column,
            group_of_key={value_key(value): UNKNOWN for value in ["", *section.unknown]},
            id_column=id_column,
            seed=config.model.train.seed if config.model.train else config.audit.seed,
        )
        if section.bins:
            rule.bins = section.bins
            rule.bin_names = list(everyone.grouping(attribute).names)
        else:
            rule.group_of_key |= _groups_of_values(everyone, attribute, group_column)
        return cls(config, spec, attribute, rule, rows_audited)

    @property
    def _aims_at_gate(self) -> bool:
        return self.config.mitigation_settings.tolerance is None

    def post_process(
        self,
        validation: Sample,
        before: Codes,
        inputs: list[str],
        model: Any = None,
        reading: Reading | None = None,
    ) -> Mitigated:
        """`before` are the decisions on these rows without mitigation.

        `inputs`, `model` and `reading` give the scores, as `DecisionRule` describes.
        """
        rule = replace(self.blank_rule, inputs=inputs, model=model, reading=reading or Reading())
        settings = self.config.mitigation_settings
        groups = self._groups(validation)
        weight = validation.coded.weight
        rows = Scored(
            scores=rule.scores(validation.features),
            labels=validation.coded.labels,
            follows=groups.followed,
            covered=np.isin(groups.of_rows, groups.large),
            weight=np.ones(len(validation)) if weight is None else weight,
        )
        if not self._aims_at_gate:
            selection_rate = float(np.average(before, weights=rows.weight))
            by_code = choose_cutoffs(rows, settings, selection_rate)
            cutoffs = {groups.names[code]: mixture for code, mixture in by_code.items()}
            return _with_cutoffs(rule, cutoffs, groups.names[groups.largest], validation, groups)

        cutoff = own_cutoff(rows.scores, before, self.spec.threshold)
        at_cutoff = (rows.scores >= cutoff).astype(np.int64)
        targets = self._targets(validation, at_cutoff, groups)
        chosen = least_change(
            _with_few_labels(rows, groups), groups.names, cutoff, targets, settings
        )
        aim = _aim(targets, groups, chosen.rates)
        unchanged = as_mixture(np.array([cutoff]), np.ones(1))
        if all(mixture == unchanged for mixture in chosen.cutoffs.values()):
            # One cutoff for everyone needs neither the group nor a draw.
            blind = DecisionRule(inputs, model, cutoffs={"": unchanged}, reading=rule.reading)
            is_same = np.array_equal(at_cutoff, before)
            return Mitigated(blind, [], aim.model_copy(update={"left_as_it_is": is_same}))
        mitigated = _with_cutoffs(rule, chosen.cutoffs, targets.judged[0], validation, groups)
        return replace(mitigated, aim=aim)

    def in_process(
        self, training: Sample, inputs: list[str], plain: Any, unfitted: Any
    ) -> Mitigated:
        """`plain` is the pipeline without mitigation, and `unfitted` a new one like it."""
        from fairlearn.reductions import ExponentiatedGradient

        from pipeline.training.bounds_moment import WithinBounds
        from pipeline.training.selection_moment import KeepingSelectionRate

        groups = self._groups(training)
        features = training.features[inputs]
        before = plain.predict(features)
        targets = self._targets(training, before, groups) if self._aims_at_gate else None
        if targets is None:
            constraint, fitted_as = self._parity(), groups.followed
        elif targets.is_at_risk(targets.bounds):
            constraint, fitted_as = (
                WithinBounds(targets.bounds, groups.names, before),
                groups.of_rows,
            )
        else:
            rule = DecisionRule(inputs, list(plain.named_steps.values()), weights=[1.0])
            aim = _aim(targets, groups, [bound.rates_seen for bound in targets.bounds])
            return Mitigated(rule, [], aim.model_copy(update={"left_as_it_is": True}))
        if self.config.mitigation_settings.keep_selection_rate:
            constraint = KeepingSelectionRate(constraint, float(before.mean()))

        preparation, estimator = unfitted.named_steps.values()
        fitted = ExponentiatedGradient(estimator, constraint).fit(
            preparation.fit_transform(features), training.coded.labels, sensitive_features=fitted_as
        )
        # The fitted object holds training values, so only its estimators and weights are kept.
        weights = fitted.weights_[fitted.weights_ > 1e-6]
        estimators = [fitted.predictors_[index] for index in weights.index]
        rule = DecisionRule(
            inputs,
            [preparation, *estimators],
            weights=(weights / weights.sum()).tolist(),
            id_column=self.blank_rule.id_column,
            seed=self.blank_rule.seed,
        )
        rule.by_position = _must_draw_by_position(rule, training, groups)
        if targets is None:
            return Mitigated(rule, groups.other_than(groups.large_names))
        after = self._targets(training, rule.predict(training.features), groups)
        aim = _aim(after, groups, [bound.rates_seen for bound in after.bounds])
        return Mitigated(rule, [], aim)

    def _targets(self, rows: Sample, decisions: Codes, groups: _Groups) -> Targets:
        # A few people's labels must not shape the rule, not even through the effective sizes.
        labels = np.where(np.isin(groups.of_rows, groups.large), rows.coded.labels, BLANK)
        rows = replace(rows, coded=replace(rows.coded, labels=labels))
        return gate_targets(
            *rows.table(decisions, self.spec.unexplained()),
            policy=self.config.gate.policy(),
            attribute=self.attribute,
            adjustable=groups.large_names,
            by_decisions=[groups.names[code] for code in groups.few_labels],
            scale=self.rows_audited / len(rows),
            only=self.config.mitigation_settings.named_metric,
        )

    def _parity(self) -> Any:
        """The config's constraint and tolerance, as Fairlearn takes them."""
        from fairlearn import reductions

        settings = self.config.mitigation_settings
        parity = {
            "equalized_odds": reductions.EqualizedOdds,
            "equal_opportunity": reductions.TruePositiveRateParity,
            "demographic_parity": reductions.DemographicParity,
        }[settings.constrained]
        # Fairlearn bounds each group's distance from the mean, which is half the gap.
        return parity(difference_bound=max((settings.tolerance or 0) / 2, 0.01))

    def _groups(self, rows: Sample) -> _Groups:
        """A group is large if it has enough rows of both labels.

        Its own cutoffs are published, and follow from its labels. So those must also be the labels
        of `min_group_size` people. The gate judges the rows of unknown group too, so for its sake
        they count as one more group.
        """
        audit = self.config.audit
        grouping = rows.grouping(self.attribute)
        names = (*grouping.names, UNKNOWN)
        unknown = len(names) - 1
        codes = np.where(grouping.codes == BLANK, unknown, grouping.codes)
        labels = rows.coded.labels
        counted = labels != BLANK
        if rows.coded.weight is not None:
            counted &= rows.coded.weight > 0
        negatives = np.bincount(codes[counted & (labels == 0)], minlength=len(names))
        positives = np.bincount(codes[counted & (labels == 1)], minlength=len(names))
        has_rows = np.minimum(negatives, positives) >= audit.min_denominator
        has_people = rows.people_by_code(codes, len(names), counted) >= audit.min_group_size
        large = np.flatnonzero(has_rows & has_people)
        known = large[large != unknown]
        if len(known) < 2:
            raise InputError(
                f"Mitigation needs two groups of {self.attribute} with {audit.min_denominator} "
                f"rows of each label, from {audit.min_group_size} people or more, among the "
                f"{len(rows):,} rows that it may see. Use more rows, or `merge` groups."
            )
        largest = int(known[np.argmax((negatives + positives)[known])])
        if not self._aims_at_gate:
            return _Groups(names, codes, known, largest, few_labels=known[:0])
        has_decisions = has_people & (negatives + positives >= audit.min_denominator)
        few_labels = np.flatnonzero((has_decisions & ~has_rows)[:unknown])
        return _Groups(names, codes, large, largest, few_labels)


def _with_few_labels(rows: Scored, groups: _Groups) -> Scored:
    """Such groups count too, as if they had no labels, so that their cutoffs follow from none."""
    added = np.isin(groups.of_rows, groups.few_labels)
    return replace(
        rows,
        labels=np.where(added, BLANK, rows.labels),
        follows=np.where(added, groups.of_rows, rows.follows),
        covered=rows.covered | added,
    )


def _with_cutoffs(
    rule: DecisionRule, cutoffs: dict[str, Mixture], lender: str, rows: Sample, groups: _Groups
) -> Mitigated:
    """The groups without cutoffs of their own borrow those of the `lender`."""
    rule.cutoffs = {name: cutoffs.get(name, cutoffs[lender]) for name in groups.names}
    rule.by_position = _must_draw_by_position(rule, rows, groups)
    return Mitigated(rule, groups.other_than(list(cutoffs)))


def _aim(targets: Targets, groups: _Groups, rates: Sequence[tuple[float, float]]) -> Aim:
    """`rates` are those that were reached, for each of the bounds."""
    reached = list(zip(targets.bounds, rates, strict=True))
    small = groups.other_than(targets.judged)
    aim = Aim(metrics=targets.metrics, outlook="margin", small=small)
    if targets.lacks_groups or not all(bound.has_room(*own) for bound, own in reached):
        return aim.model_copy(update={"outlook": "few_rows"})
    if not all(bound.is_likely_cleared(*own) for bound, own in reached):
        return aim.model_copy(update={"outlook": "no_margin"})
    return aim


def _groups_of_values(everyone: Sample, attribute: str, column: str) -> dict[str, str]:
    """For the key of each value that a served model may be given, the group that it stands for."""
    grouping = everyone.grouping(attribute)
    group_of_key = {value_key(name): name for name in grouping.names}
    # A blank has the code -1, which picks the last entry.
    names = np.array([*grouping.names, UNKNOWN])[grouping.codes]
    # pandas reads a group named NA as a blank, so one value can stand for two groups. The commonest
    # pair comes last, and wins.
    pairs = pd.DataFrame({"value": everyone.features[column], "name": names})
    for value, name in pairs.value_counts(dropna=False, ascending=True).index:
        group_of_key[value_key(value)] = str(name)
    return group_of_key


def _must_draw_by_position(rule: DecisionRule, rows: Sample, groups: _Groups) -> bool:
    """Whether so many rows are alike that one draw for all of them would undo the rule.

    Rows without an ID share a draw if their values are equal. This works out how much that adds to
    the standard deviation of each group's selection rate.
    """
    chances = rule.chances(rows.features)
    table = rule.identities(rows.features)
    table = table.assign(group=groups.of_rows, variance=chances * (1 - chances))
    twins = table.groupby(["group", "identity"])["variance"].transform("size") - 1
    twins = twins.where(~table["has_id"], 0)
    added = (twins * table["variance"]).groupby(table["group"])
    noise = np.sqrt(added.sum()) / added.size()
    return bool(noise[groups.large].max() > _SHARED_DRAW_NOISE)
