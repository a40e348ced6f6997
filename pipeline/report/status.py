"""The registry's status as a short PDF."""

from faircode.toolkit.wording import View, printable, shortened
from pipeline.record.status import RegistryStatus
from pipeline.report.page import jinja_environment
from pipeline.report.render import plain_pdf

MOST_ROWS = 60  # a few pages; status.csv has every row


def status_pdf(status: RegistryStatus) -> bytes:
    jinja = jinja_environment({})
    jinja.filters["name"] = lambda text, longest: shortened(printable(text), longest)
    page = jinja.get_template("status.html").render(
        status=status,
        shown=status.versions[:MOST_ROWS],
        left_out=status.versions[MOST_ROWS:],
        fonts=View.fonts,
    )
    return plain_pdf(page)
