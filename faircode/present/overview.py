"""An audit at a glance, for a notebook and for a run's page."""

from faircode.comparing.results import Estimate, Results
from faircode.counts import Counts, GroupKey
from faircode.errors import leading
from faircode.present.naming import Naming
from faircode.spec import Rules
from faircode.tasks import measure_named, task_of
from faircode.tasks.layout import Column


def rate_text(rate: Estimate) -> str:
    """Its value, its interval and its cases, or why it has none."""
    if rate.value is None or rate.ci_low is None or rate.ci_high is None:
        return "withheld" if rate.denominator is None else "undefined"
    unit = measure_named(rate.rate).unit
    return f"{unit.with_interval(rate.value, rate.ci_low, rate.ci_high)} of {rate.denominator:,}"


def rates_table(
    counts: Counts, results: Results, rules: Rules, most: int
) -> tuple[list[list[str]], int]:
    """A header and a row for each of the most telling groups, and how many are left out."""
    estimates = {(e.attribute, e.group, e.rate, e.of_class): e for e in results.rates}
    columns = [
        (measure, of_class)
        for measure, of_class in task_of(rules).words.layout.overview(counts)
        if measure.applies_to(counts)
    ]
    naming, sizes = Naming(rules), _group_sizes(counts)
    shown = set(leading(_most_telling(sizes, results), most))
    table = [["Group", *map(_heading, columns)]]
    for attribute, group in sizes:
        if (attribute, group) not in shown:
            continue
        row = [naming.whose(attribute, group)]
        for measure, of_class in columns:
            row.append(rate_text(estimates[attribute, group, measure.name, of_class]))
        table.append(row)
    return table, len(sizes) - len(shown)


def _heading(column: Column) -> str:
    measure, of_class = column
    title = measure.title.capitalize()
    return f"{title}: {of_class}" if of_class else title


def _group_sizes(counts: Counts) -> dict[GroupKey, int]:
    return {
        (attribute.name, name): group.rows
        for attribute in counts.single
        for name, group in attribute.groups.items()
        if group.rows
    }


def _most_telling(sizes: dict[GroupKey, int], results: Results) -> list[GroupKey]:
    """The groups on either side of a harm, and then the others from the largest."""
    sides = [
        (harm.attribute, name) for harm in results.harms for name in (harm.group, harm.reference)
    ]
    in_harms = [group for group in sides if group in sizes]
    by_size = sorted(sizes, key=lambda group: -sizes[group])
    return list(dict.fromkeys(in_harms + by_size))
