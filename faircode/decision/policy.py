"""A policy says which gaps count, and against which limits. The gate and monitoring share it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal, get_args

from faircode.counts import AttributeCounts, Counts, GroupKey
from faircode.decision.accepted_gaps import AcceptedGaps
from faircode.decision.waivers import GroupWaiver, attribute_among, known_metric
from faircode.errors import InputError, listing
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.spec import Rules, TaskName
from faircode.tasks import TASKS
from faircode.values import as_list, is_number

Against = Literal["all", "reference"]
# A policy names it like a metric, but it comes from the rows' scores and not from their counts.
AT_EQUAL_SCORE = "at_equal_score"


@dataclass(frozen=True)
class Policy:
    """By default every attribute counts, on the task's gated metrics, with the audit's limits.

    `attributes` and `metrics` choose some, and `tolerances` gives some metrics limits of their own.
    With `against` "reference", only a gap to a group's disadvantage against its reference counts.

    The next four fields are the gate's alone. `max_not_judged` is the share of an attribute's
    people that may be in groups too small to judge. With `controlled`, gaps are judged at equal
    controls. With `no_regression`, a gap must not be clearly worse than the baseline's, by
    `min_regression` of its limit or more.

    `accepted` is for monitoring alone. It comes from an approval, and is no setting.
    """

    attributes: Sequence[str] = ()
    metrics: Sequence[str] = ()
    tolerances: Mapping[str, float] = field(default_factory=dict)
    waivers: Sequence[GroupWaiver] = ()
    against: Against = "all"
    max_not_judged: float = 0.10
    controlled: bool = False
    no_regression: bool = True
    min_regression: float = 0.25
    accepted: AcceptedGaps = field(default_factory=AcceptedGaps, repr=False)

    def __post_init__(self) -> None:
        if self.against not in get_args(Against):
            raise InputError(f"against is {self.against!r}. Use all or reference.")
        if not 0 <= self.max_not_judged <= 0.5:
            raise InputError(
                f"max_not_judged is {self.max_not_judged!r}. Use a share from 0 to 0.5."
            )
        for name in self.metrics:
            if name != AT_EQUAL_SCORE:
                known_metric(name)
        for name, limit in self.tolerances.items():
            if name != AT_EQUAL_SCORE:
                _check_tolerance(known_metric(name), limit)
            elif not (is_number(limit) and limit > 0):
                raise InputError(f"The tolerance of {name} is {limit!r}. Use a number above 0.")

    @classmethod
    def from_arguments(
        cls,
        *,
        attributes: Sequence[str] = (),
        metrics: Sequence[str] = (),
        tolerances: Mapping[str, float] | None = None,
        waive: Sequence[Mapping[str, Any]] | Mapping[str, Any] = (),
        **others: Any,
    ) -> "Policy":
        """From the keys of a config's `gate`, as a caller of the library gives them."""
        if isinstance(waive, Mapping):
            waive = [waive]
        return cls(
            attributes=tuple(as_list(attributes)),
            metrics=tuple(as_list(metrics)),
            tolerances=dict(tolerances or {}),
            waivers=tuple(GroupWaiver.from_settings(waiver) for waiver in waive),
            **others,
        )

    def refuse_other_metrics(self, task: TaskName) -> None:
        """Refuse the metrics that this task does not have."""
        known = [metric.name for metric in TASKS[task].metrics]
        if TASKS[task].supports(AT_EQUAL_SCORE):
            known.append(AT_EQUAL_SCORE)
        waived = [waiver.metric for waiver in self.waivers if waiver.metric]
        for name in (*self.metrics, *self.tolerances, *waived):
            if name not in known:
                raise InputError(f"gate: task {task} has no {name}. Use one of: {listing(known)}.")

    def refuse_unused(self) -> None:
        """Refuse the settings that can change nothing. A stored policy is not held to this."""
        if not self.no_regression and self.min_regression != Policy.min_regression:
            raise InputError("gate.min_regression has no effect with no_regression: false")
        if not self.metrics:
            return
        metrics = [known_metric(name) for name in self.metrics if name != AT_EQUAL_SCORE]
        used = {*self.metrics, *(metric.whole.name for metric in metrics)}
        for name in self.tolerances:
            if name not in used:
                raise InputError(
                    f"gate.tolerances names {name}, which gate.metrics leaves out. Add it there, "
                    "or drop its tolerance."
                )

    def for_audit(self, counts: Counts, vanished: Collection[GroupKey]) -> "Policy":
        """With every name spelt as the counts spell it. A waiver that cannot apply is refused.

        A waiver may also name a group that has `vanished` since the baseline.
        """
        names = [attribute.name for attribute in counts.single]
        attributes = [attribute_among(name, names, "gate.attributes") for name in self.attributes]
        waivers = [waiver.in_audit(counts, vanished) for waiver in self.waivers]
        return replace(self, attributes=attributes, waivers=waivers)

    def for_monitoring(self, groups: Mapping[str, Sequence[str]]) -> "Policy":
        """With every name spelt as in `groups`, which has each attribute's, reference first.

        A waiver that cannot apply is left out, since it may be meant for the release audit.
        """
        names = list(groups)
        attributes = [attribute_among(name, names, "gate.attributes") for name in self.attributes]
        waivers = [waiver.in_monitoring(groups) for waiver in self.waivers]
        return replace(self, attributes=attributes, waivers=[w for w in waivers if w])

    def includes(self, attribute: str) -> bool:
        return not self.attributes or attribute in self.attributes

    def on(self, today: date) -> "Policy":
        """Without the waivers that have expired."""
        return replace(self, waivers=[own for own in self.waivers if not own.has_expired(today)])

    def gates(self, metric: Metric) -> bool:
        """By default, a metric that is only reported is gated once it is given a tolerance."""
        if self.metrics:
            return metric.name in self.metrics
        return metric.is_gated or metric.name in self.tolerances

    @property
    def gates_equal_score(self) -> bool:
        return AT_EQUAL_SCORE in (self.metrics or self.tolerances)

    def excuses_lack_of_data(
        self, attribute: AttributeCounts, group: str, metric: Metric | None = None
    ) -> bool:
        """Whether the group may pass without any figure of this metric; with None, of any."""
        return any(
            waiver.excuses_lack_of_data(metric) and waiver.is_about(attribute, group)
            for waiver in self.waivers
        )

    def accepts_gap(self, attribute: AttributeCounts, group: str, measure: Measure) -> bool:
        """Whether a waiver's ceiling lets the group differ on this measure."""
        for waiver in self.waivers:
            if not (waiver.metric and waiver.ceiling and waiver.is_about(attribute, group)):
                continue
            if any(own.test == measure.test for own in known_metric(waiver.metric).measures):
                return True
        return False

    def ceiling(self, attribute: AttributeCounts, group: str, metric: Metric) -> float | None:
        """The largest gap that a waiver accepts of this group, if one does."""
        limits = [
            waiver.limit(metric)
            for waiver in self.waivers
            if waiver.ceiling and waiver.is_for(metric) and waiver.is_about(attribute, group)
        ]
        return max(limits, default=None)

    def rules_for(self, metric: Metric, rules: Rules) -> Rules:
        """The rules, with the limit that the policy gives this metric."""
        return metric.under(rules, self.tolerances)

    def band(self, metric: Metric, rules: Rules) -> tuple[float, float]:
        """The lowest and the highest gap that it tolerates."""
        return metric.band(self.rules_for(metric, rules))


def _check_tolerance(metric: Metric, limit: float) -> None:
    if metric.is_standardised:
        raise InputError(
            f"{metric.name} has the verdict of {metric.whole.name}; give that the limit"
        )
    task = next(name for name, task in TASKS.items() if metric in task.metrics)
    # Rules refuse a limit that is out of range.
    metric.under(Rules(task=task), {metric.name: limit})
