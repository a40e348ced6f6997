"""An accepted gap in words."""

from faircode.count_table import crossed_name
from faircode.decision.accepted_gaps import AcceptedGap
from faircode.present.gap_wording import gap_figure, gap_suffix
from faircode.present.naming import Naming
from faircode.spec import Rules
from faircode.tasks import metric_named


def accepted_sentence(gap: AcceptedGap, rules: Rules) -> str:
    naming, metric = Naming(rules), metric_named(gap.metric)
    group, other = (
        crossed_name(list(map(naming.group, gap.attributes, cell)))
        for cell in (gap.group, gap.other)
    )
    attribute = crossed_name(naming.columns(gap.attributes))
    is_inverted = metric.is_ratio and not gap.is_higher
    size, ceiling = (
        gap_figure(metric, 1 / value if is_inverted else value, rules) + gap_suffix(metric, rules)
        for value in (gap.size, gap.ceiling)
    )
    what = metric.title.lower()
    if gap.of_class:
        what += f" for “{naming.text(gap.of_class)}”"
    if not metric.is_ratio:
        size += " higher" if gap.is_higher else " lower"
    way = "down" if is_inverted else "up"
    return f"{group} against {other} ({attribute}): {what} {size}, accepted {way} to {ceiling}."
