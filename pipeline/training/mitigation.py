"""Fit a DecisionRule that meets a fairness constraint."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from faircode.counts import UNKNOWN
from faircode.errors import InputError
from faircode.values import BLANK, Codes
from pipeline.config.schema import Config
from pipeline.portable.rule import DecisionRule, value_key
from pipeline.training.cutoffs import Scored, choose_cutoffs
from pipeline.training.sample import Sample

# The most by which rows that share one draw may move a group's rate, as a standard deviation.
_SHARED_DRAW_NOISE = 0.005


@dataclass(frozen=True)
class Mitigator:
    """`rule` knows how rows map to groups and draws; it holds nothing learnt from labels."""

    config: Config
    attribute: str
    rule: DecisionRule

    @classmethod
    def of(
        cls, everyone: Sample, config: Config, group: str, identifier: str | None
    ) -> "Mitigator":
        attribute = config.attribute(config.mitigation_settings.attribute)
        grouping, section = everyone.grouping(attribute), config.groups[attribute]
        names = np.array([*grouping.names, UNKNOWN])[grouping.codes]
        # pandas reads a group named NA as a blank, so a value goes to the group it mostly means.
        pairs = pd.DataFrame({"value": everyone.features[group], "name": names})
        seen = pairs.value_counts(dropna=False, ascending=True).index
        known = {value_key(name): name for name in grouping.names}
        unknown = dict.fromkeys(["", *map(value_key, section.unknown)], UNKNOWN)
        rule = DecisionRule(
            inputs=[],
            group_column=group,
            group_of_key=unknown
            | ({} if section.bins else known | {value_key(v): str(n) for v, n in seen}),
            bins=section.bins or [],
            bin_names=list(grouping.names) if section.bins else [],
            id_column=identifier,
            seed=config.model.train.seed if config.model.train else config.audit.seed,
        )
        return cls(config, attribute, rule)

    def post_process(
        self, validation: Sample, before: Codes, **scorer: Any
    ) -> tuple[DecisionRule, list[str]]:
        """The rule, and the groups too small for their own cutoffs, which borrow another's.

        `before` are the decisions on these rows without mitigation.
        """
        rule, coded = replace(self.rule, **scorer), validation.coded
        grouping = validation.grouping(self.attribute)
        large, lender = self._large_groups(validation)
        covered = np.isin(grouping.codes, large)
        rows = Scored(
            rule.scores(validation.features),
            coded.labels,
            np.where(covered, grouping.codes, lender),
            covered,
            np.ones(len(validation)) if coded.weight is None else coded.weight,
        )
        rate = float(np.average(before, weights=rows.weight))
        chosen = choose_cutoffs(rows, self.config.mitigation_settings, rate)
        names = dict(enumerate(grouping.names)) | {BLANK: UNKNOWN}
        rule.cutoffs = {name: chosen.get(code, chosen[lender]) for code, name in names.items()}
        return _with_draws(rule, validation, self.attribute, large), self._borrowing(
            grouping.names, large
        )

    def in_process(
        self, training: Sample, inputs: list[str], preparation: Any, estimator: Any, before: Codes
    ) -> tuple[DecisionRule, list[str]]:
        from fairlearn import reductions

        from pipeline.training.selection_moment import KeepingSelectionRate

        settings, grouping = self.config.mitigation_settings, training.grouping(self.attribute)
        large, lender = self._large_groups(training)
        moment = {
            "equalized_odds": reductions.EqualizedOdds,
            "equal_opportunity": reductions.TruePositiveRateParity,
            "demographic_parity": reductions.DemographicParity,
        }[settings.constraint]
        # Fairlearn bounds each group's distance from the mean, which is half the gap.
        constraint = moment(difference_bound=max(settings.tolerance / 2, 0.01))
        if settings.keep_selection_rate:
            constraint = KeepingSelectionRate(constraint, float(before.mean()))
        fitted = reductions.ExponentiatedGradient(estimator, constraint).fit(
            preparation.fit_transform(training.features[inputs]),
            training.coded.labels,
            sensitive_features=np.where(np.isin(grouping.codes, large), grouping.codes, lender),
        )
        # The fitted object holds training values, so only its estimators and weights are kept.
        weights = fitted.weights_[fitted.weights_ > 1e-6]
        rule = DecisionRule(
            inputs,
            [preparation, *(fitted.predictors_[index] for index in weights.index)],
            weights=(weights / weights.sum()).tolist(),
            id_column=self.rule.id_column,
            seed=self.rule.seed,
        )
        return _with_draws(rule, training, self.attribute, large), self._borrowing(
            grouping.names, large
        )

    def _large_groups(self, rows: Sample) -> tuple[Codes, int]:
        """The groups with enough of both labels to fit, and the largest of them.

        A group's own cutoffs are published, and follow from its labels. So those must also be
        the labels of `min_group_size` people.
        """
        grouping, coded, audit = rows.grouping(self.attribute), rows.coded, self.config.audit
        counted = (coded.labels != BLANK) & (grouping.codes != BLANK)
        if coded.weight is not None:
            counted &= coded.weight > 0
        no, yes = (
            np.bincount(
                grouping.codes[counted & (coded.labels == label)], None, len(grouping.names)
            )
            for label in (0, 1)
        )
        has_rows = np.minimum(no, yes) >= audit.min_denominator
        has_people = rows.people_by_group(self.attribute, counted) >= audit.min_group_size
        large = np.flatnonzero(has_rows & has_people)
        if len(large) < 2:
            raise InputError(
                f"Mitigation needs two groups of {self.attribute} with {audit.min_denominator} "
                f"rows of each label, from {audit.min_group_size} people or more, among the "
                f"{len(rows):,} rows that it may see. Use more rows, or `merge` groups."
            )
        return large, int(large[np.argmax((no + yes)[large])])

    @staticmethod
    def _borrowing(names: tuple[str, ...], large: Codes) -> list[str]:
        return [name for code, name in enumerate(names) if code not in large]


def _with_draws(rule: DecisionRule, rows: Sample, attribute: str, fitted: Codes) -> DecisionRule:
    """Tell rows with the same values apart by position, where their ties would undo the rule."""
    chances, groups = rule.chances(rows.features), rows.grouping(attribute).codes
    table = rule.identities(rows.features).assign(group=groups, spread=chances * (1 - chances))
    sharing = (table.groupby(["group", "identity"])["spread"].transform("size") - 1) * ~table[
        "has_id"
    ]
    by_group = (sharing * table["spread"]).groupby(table["group"])
    noise = np.sqrt(by_group.sum()) / by_group.size()
    return replace(rule, by_position=bool(noise[fitted].max() > _SHARED_DRAW_NOISE))
