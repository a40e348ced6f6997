"""The gate on many random audits of a fair model at once, for one attribute.

Arrays have a row for each *draw*, and a column for each group. The groups are taken in the gate's
order, and cleared by the gate's own judge. Two short cuts keep many groups quick. A group is set
only against its two *rivals*: the judged groups whose limits reach highest and lowest. And after
the first few, groups are taken in blocks, whose members are not set against each other.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from faircode.comparing.pair_arrays import Mask
from faircode.decision.coverage import leaves_few_enough
from faircode.decision.fair_model import FairAttribute, Figure, Requirement
from faircode.decision.policy import Policy
from faircode.inference.intervals import Limits
from faircode.values import Codes, Floats

_BLOCK_DIVISOR = 5  # A block has a fifth as many groups as came before it.


class SimulatedAudits:
    """So many `draws` of an audit of so many `rows`."""

    def __init__(
        self,
        attribute: FairAttribute,
        policy: Policy,
        rows: int,
        draws: int,
        random: np.random.Generator,
    ) -> None:
        self.attribute = attribute
        self.policy = policy
        self.rows = rows
        self.random = random
        self.shape = (draws, len(attribute.rows))
        self.drawn = {
            figure: figure.measure.draw(figure.truth, self._count(figure.cases), random)
            for figure in attribute.figures
        }
        self._known_limits: dict[tuple[Figure, float], Limits] = {}

    def _count(self, per_row: Floats) -> Floats:
        """How many of something each group has in each draw."""
        size = (self.shape[0], len(per_row))
        return self.random.poisson(per_row * self.rows, size).astype(float)

    def judge_every_group(self) -> Mask:
        """The draws that pass in full, which no waiver helps."""
        passes = np.full(self.shape[0], self.attribute.rows.all())
        for requirement in self.attribute.requirements:
            passes &= self._among_all(requirement)[0].all(axis=1)
            passes &= self._unknown_rows(requirement)[0]
        return passes

    def pass_the_gate(self) -> Mask:
        """The draws that pass, with limits or without."""
        passes = np.ones(self.shape[0], dtype=bool)
        # Most requirements are met by all groups in all draws, and need no closer look.
        in_doubt = []
        for requirement in self.attribute.requirements:
            is_cleared, is_excused = self._among_all(requirement)
            if not is_cleared.all():
                in_doubt.append(requirement)
            # A gap past a waiver's ceiling fails, however small the group is.
            must_hold = np.isfinite(requirement.excused[: self.shape[1]])
            if not self.policy.max_not_judged:
                must_hold[:] = True
            passes &= is_excused[:, must_hold].all(axis=1) & self._unknown_rows(requirement)[1]

        is_judged, is_kept = self._choose_groups(in_doubt)
        is_left_out = ~is_kept & ~self.attribute.needs_no_data
        share = (self._shares() * is_left_out).sum(axis=1)
        is_few = leaves_few_enough(self.policy, is_judged.sum(axis=1), share)
        passes &= is_few | ~is_left_out.any(axis=1)
        return passes & ~self._show_signs(~is_judged & passes[:, None], is_judged)

    def _choose_groups(self, requirements: list[Requirement]) -> tuple[Mask, Mask]:
        """The groups that are judged, and those that are judged or waived."""
        is_judged = np.broadcast_to(self.attribute.rows > 0, self.shape).copy()
        is_kept = is_judged.copy()
        for block in _blocks(self.shape[1]):
            for requirement in requirements:
                rivals = self._rivals(requirement, is_judged[:, : block.start])
                is_cleared, is_excused = self._against(requirement, block, rivals)
                is_judged[:, block] &= is_cleared
                is_kept[:, block] &= is_excused
        return is_judged, is_kept

    def _shares(self) -> Floats:
        """Each group's share of the people, as it varies from sample to sample."""
        expected = np.maximum(self.attribute.rows * self.rows, 1e-9)
        return self.attribute.shares * self._count(self.attribute.rows) / expected

    def _among_all(self, requirement: Requirement) -> tuple[Mask, Mask]:
        groups = self.shape[1]
        has_no_waiver = np.isnan(requirement.excused[:groups])
        rivals = self._rivals(requirement, np.broadcast_to(has_no_waiver, self.shape))
        return self._against(requirement, slice(0, groups), rivals)

    def _unknown_rows(self, requirement: Requirement) -> tuple[Mask, Mask]:
        """For each draw: whether they are cleared against the reference, and cleared or waived."""
        draws, groups = self.shape
        if not self.attribute.has_unknown:
            return np.ones(draws, dtype=bool), np.ones(draws, dtype=bool)
        reference = np.full((1, draws), self.attribute.reference)
        is_cleared, is_excused = self._against(requirement, slice(groups, groups + 1), reference)
        return is_cleared[:, 0], is_excused[:, 0]

    def _rivals(self, requirement: Requirement, among: Mask) -> Codes:
        """A row for each rival, with its column in each draw. Without any, it is the first."""
        if self.policy.against == "reference" or among.shape[1] == 1:
            return np.zeros((1, self.shape[0]), dtype=np.int64)
        limits = self._limits(requirement)
        low, high = limits.low[:, : among.shape[1]], limits.high[:, : among.shape[1]]
        among = among & ~np.isnan(high)
        highest = np.where(among, high, -np.inf).argmax(axis=1)
        lowest = np.where(among, low, np.inf).argmin(axis=1)
        return np.array([highest, lowest])

    def _against(self, requirement: Requirement, block: slice, rivals: Codes) -> tuple[Mask, Mask]:
        """Which of the block's groups are cleared against all rivals, and cleared or waived."""
        limits = self._limits(requirement)
        draws = np.arange(self.shape[0])
        ours = Limits(*(field[:, block] for field in limits))
        theirs = Limits(*(field[draws, rivals][:, :, None] for field in limits))
        is_cleared = requirement.judge.clears(requirement.metric, ours, theirs, requirement.side)
        is_cleared |= rivals[:, :, None] == np.arange(block.start, block.stop)
        is_excused = is_cleared | _is_waived(requirement, block, ours.value, theirs.value)
        return is_cleared.all(axis=0), is_excused.all(axis=0)

    def _limits(self, requirement: Requirement) -> Limits:
        figure = requirement.figure
        intervals = requirement.judge.intervals_for(requirement.metric)
        if (figure, intervals.alpha) not in self._known_limits:
            self._known_limits[figure, intervals.alpha] = self.drawn[figure].limits(intervals)
        own = self._known_limits[figure, intervals.alpha]
        if requirement.is_complement:
            return Limits(1 - own.value, 1 - own.high, 1 - own.low, own.size)
        return own

    def _show_signs(self, is_tested: Mask, is_judged: Mask) -> Mask:
        """The draws in which one of these groups differs from the judged ones, by chance."""
        groups, alpha = self.shape[1], self.attribute.sign_alpha
        shows_signs = np.zeros(self.shape[0], dtype=bool)
        if not is_tested.any():
            return shows_signs
        for figure, drawn in self.drawn.items():
            size = float((drawn.size[:, :groups] * is_judged).sum(axis=1).mean())
            others = replace(figure.truth.at_size(max(2, size)), total=round(size))
            gaps = drawn.value[:, :groups] - others.value
            if figure.worse:
                gaps = np.maximum(0, gaps if figure.worse == "higher" else -gaps)
            # The test is slow, so it is made only where the normal approximation calls for it.
            is_far = np.abs(gaps) > -ndtri(alpha) * drawn.deviation[:, :groups]
            for draw, group in np.argwhere(is_far & is_tested & figure.is_tested[:groups]):
                sides = (drawn.at(draw, group), others)
                shows_signs[draw] |= figure.measure.p_value(sides) < alpha
        return shows_signs


def _blocks(groups: int) -> Iterator[slice]:
    """All groups but the first, which is judged in any case."""
    start = 1
    while start < groups:
        stop = min(groups, start + max(1, start // _BLOCK_DIVISOR))
        yield slice(start, stop)
        start = stop


def _is_waived(requirement: Requirement, block: slice, ours: Floats, theirs: Floats) -> Mask:
    excused = requirement.excused[block]
    if np.isnan(excused).all():
        return np.zeros(len(excused), dtype=bool)
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = np.log(ours / theirs) if requirement.metric.is_ratio else ours - theirs
    return np.asarray(~np.isnan(excused) & ~(np.abs(gaps) > excused))
