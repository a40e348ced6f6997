"""Fit a `DecisionRule` that meets a fairness constraint on one attribute.

Post-processing gives each group its own cutoffs for a finished model's scores. In-processing fits
a mixture of new models under the constraint, with Fairlearn. In both, a group that is too small to
be fitted borrows from the largest: it is treated as a part of that one.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from faircode.toolkit.basics import BLANK, Codes, InputError
from faircode.toolkit.results import UNKNOWN
from pipeline.config.schema import Config
from pipeline.portable.reading import Reading
from pipeline.portable.rule import DecisionRule, value_key
from pipeline.training.cutoffs import Scored, choose_cutoffs
from pipeline.training.sample import Sample

# The most by which rows that share one draw may move a group's rate, as a standard deviation.
_SHARED_DRAW_NOISE = 0.005


@dataclass(frozen=True)
class _Groups:
    """The codes of the groups that are `large` enough to be fitted, and of the `largest`."""

    names: tuple[str, ...]
    of_rows: Codes
    large: Codes
    largest: int

    @property
    def followed(self) -> Codes:
        """For each row, the group as a part of which it is fitted."""
        return np.where(np.isin(self.of_rows, self.large), self.of_rows, self.largest)

    @property
    def borrowing(self) -> list[str]:
        return [name for code, name in enumerate(self.names) if code not in self.large]


@dataclass(frozen=True)
class Mitigator:
    """`blank_rule` knows how to find a row's group and its draw, and nothing learnt from labels.

    Both methods return the fitted rule, and the names of the groups that borrow.
    """

    config: Config
    attribute: str
    blank_rule: DecisionRule

    @classmethod
    def of(
        cls, everyone: Sample, config: Config, group_column: str, id_column: str | None
    ) -> "Mitigator":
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
        return cls(config, attribute, rule)

    def post_process(
        self,
        validation: Sample,
        before: Codes,
        inputs: list[str],
        model: Any = None,
        reading: Reading | None = None,
    ) -> tuple[DecisionRule, list[str]]:
        """`before` are the decisions on these rows without mitigation.

        `inputs`, `model` and `reading` give the scores, as `DecisionRule` describes.
        """
        rule = replace(self.blank_rule, inputs=inputs, model=model, reading=reading or Reading())
        groups = self._groups(validation)
        weight = validation.coded.weight
        rows = Scored(
            scores=rule.scores(validation.features),
            labels=validation.coded.labels,
            follows=groups.followed,
            covered=np.isin(groups.of_rows, groups.large),
            weight=np.ones(len(validation)) if weight is None else weight,
        )
        selection_rate = float(np.average(before, weights=rows.weight))
        chosen = choose_cutoffs(rows, self.config.mitigation_settings, selection_rate)
        borrowed = chosen[groups.largest]
        rule.cutoffs = {name: chosen.get(code, borrowed) for code, name in enumerate(groups.names)}
        rule.cutoffs[UNKNOWN] = borrowed
        rule.by_position = _must_draw_by_position(rule, validation, groups)
        return rule, groups.borrowing

    def in_process(
        self, training: Sample, inputs: list[str], preparation: Any, estimator: Any, before: Codes
    ) -> tuple[DecisionRule, list[str]]:
        """`before` are the decisions on these rows without mitigation."""
        from fairlearn.reductions import ExponentiatedGradient

        groups = self._groups(training)
        fitted = ExponentiatedGradient(estimator, self._constraint(before)).fit(
            preparation.fit_transform(training.features[inputs]),
            training.coded.labels,
            sensitive_features=groups.followed,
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
        return rule, groups.borrowing

    def _constraint(self, before: Codes) -> Any:
        """The config's constraint, as Fairlearn takes it."""
        from fairlearn import reductions

        from pipeline.training.selection_moment import KeepingSelectionRate

        settings = self.config.mitigation_settings
        parity = {
            "equalized_odds": reductions.EqualizedOdds,
            "equal_opportunity": reductions.TruePositiveRateParity,
            "demographic_parity": reductions.DemographicParity,
        }[settings.constraint]
        # Fairlearn bounds each group's distance from the mean, which is half the gap.
        constraint = parity(difference_bound=max(settings.tolerance / 2, 0.01))
        if settings.keep_selection_rate:
            return KeepingSelectionRate(constraint, float(before.mean()))
        return constraint

    def _groups(self, rows: Sample) -> _Groups:
        """A group is large if it has enough rows of both labels.

        Its own cutoffs are published, and follow from its labels. So those must also be the labels
        of `min_group_size` people.
        """
        audit = self.config.audit
        labels = rows.coded.labels
        counted = labels != BLANK
        if rows.coded.weight is not None:
            counted &= rows.coded.weight > 0
        negatives = rows.rows_by_group(self.attribute, counted & (labels == 0))
        positives = rows.rows_by_group(self.attribute, counted & (labels == 1))
        has_rows = np.minimum(negatives, positives) >= audit.min_denominator
        has_people = rows.people_by_group(self.attribute, counted) >= audit.min_group_size
        large = np.flatnonzero(has_rows & has_people)
        if len(large) < 2:
            raise InputError(
                f"Mitigation needs two groups of {self.attribute} with {audit.min_denominator} "
                f"rows of each label, from {audit.min_group_size} people or more, among the "
                f"{len(rows):,} rows that it may see. Use more rows, or `merge` groups."
            )
        largest = int(large[np.argmax((negatives + positives)[large])])
        grouping = rows.grouping(self.attribute)
        return _Groups(grouping.names, grouping.codes, large, largest)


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
