"""The description on a run's page in MLflow: the summary in Markdown, and the groups' rates."""

from collections.abc import Callable, Sequence

from faircode.toolkit.wording import Summary, rates_table
from pipeline.record.monitoring import Monitoring
from pipeline.record.schema import Record
from pipeline.record.summary import summarise, summarise_monitoring
from pipeline.record.summary.changes import earlier_name
from pipeline.record.summary.markdown import as_markdown
from pipeline.review.gate import gate_of
from pipeline.support.markdown import markdown_text

LONGEST = 4_900  # stores take 5,000 characters
_MOST_LINES = 5
_MOST_COLUMNS = 4  # the page is narrow
_CUT_SHORT = "\n\nThere is no room here for the rest, which audit.json has."


def description(record: Record, report_link: str | None, earlier_link: str | None = None) -> str:
    """`earlier_link` leads to the run of the version that it was compared with."""
    summary = summarise(record, gate_of(record))
    links = [f"[Open the PDF]({report_link})."] if report_link else []
    if record.comparison and earlier_link:
        name = markdown_text(earlier_name(record.comparison.baseline))
        links.append(f"[Open the run of {name}]({earlier_link}).")

    def text(most: int) -> str:
        # Who is worse off comes before all else that could fill the page.
        brief = summary.cut(max(1, most - 2), {"worse_off": most})
        told = as_markdown(brief, "report.html" if report_link else "audit.json", " ".join(links))
        with_rates = "\n\n".join([told, *_rates(record, most_groups=2 * most)])
        if len(with_rates) <= LONGEST:
            return with_rates
        return f"{told}\n\nrates.csv has each group’s rates."

    return _fitted(text)


def summary_description(summary: Summary) -> str:
    """For a run of the `gate` command."""
    return _fitted(lambda most: as_markdown(summary.cut(most), "the command’s output"))


def monitoring_description(record: Monitoring, report_link: str) -> str:
    summary = summarise_monitoring(record)
    names = record.periods.names
    steps = markdown_text(f"step 0 is {names[0]}, and step {len(names) - 1} is {names[-1]}")
    charts = f"The tab Model metrics starts with the alarm and the widest gaps: {steps}."
    link = f"[Open the PDF]({report_link})."
    return _fitted(
        lambda most: f"{as_markdown(summary.cut(most), 'report.html', link)}\n\n{charts}"
    )


def _fitted(text: Callable[[int], str]) -> str:
    """The sections are shortened until the whole fits. Markdown is only cut between its lines."""
    for most in range(_MOST_LINES, 0, -1):
        fitted = text(most)
        if len(fitted) <= LONGEST:
            return fitted
    return fitted[: LONGEST - len(_CUT_SHORT)].rpartition("\n")[0].rstrip() + _CUT_SHORT


def _rates(record: Record, most_groups: int) -> list[str]:
    """The table of the groups' rates and its caption, or nothing where no group is shown."""
    (header, *groups), left_out = rates_table(
        record.counts, record.results, record.spec, most_groups
    )
    if not groups:
        return []
    alignment = "|:--" * min(len(header), _MOST_COLUMNS) + "|"
    table = "\n".join([_row(header), alignment, *map(_row, groups)])
    caption = f"Each figure has its {record.spec.confidence * 100:g}% interval and its cases. "
    others = f" and the other {left_out:,} groups" if left_out else ""
    return [table, f"{caption}rates.csv has every rate{others}."]


def _row(cells: Sequence[str]) -> str:
    """MLflow gives cells no padding, so they end in a wide space."""
    return f"| {'&emsp; | '.join(map(markdown_text, cells[:_MOST_COLUMNS]))} |"
