"""Progress on standard error, results on standard output."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import fill
from traceback import format_exception

from faircode.errors import InputError, leading
from faircode.present.sentences import with_attribute
from faircode.present.wording import change_sentence, harm_sentence, printable
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import Record
from pipeline.support.redaction import safe_message

_MOST_FINDINGS = 3


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(safe_message(record.getMessage()))


@contextmanager
def progress() -> Iterator[None]:
    logger, handler = logging.getLogger("pipeline"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Plain())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def explain(error: BaseException) -> int:
    """Print what went wrong, and give the exit code."""
    expected = isinstance(error, InputError | OSError)
    text = f"Error: {error}" if expected else "".join(format_exception(error))
    print(printable(safe_message(text)), file=sys.stderr)
    return 2 if expected else 1


def say(text: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # as under `| head`; the exit code must still be the command's own
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def bullet(text: str) -> None:
    say(fill(text, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False))


def print_summary(record: AnyRecord) -> None:
    data = record.provenance.data
    say(f"\n{record.outcome_title}")
    say(
        f"{record.settings.name}: {data.rows_audited:,} {'synthetic ' * data.synthetic}rows audited"
    )
    for harm in record.results.harms[:2] if isinstance(record, Record) else ():
        bullet(harm_sentence(harm, record.spec))
    shown = leading(record.findings, _MOST_FINDINGS if isinstance(record, Record) else 8)
    for finding in shown:
        bullet(with_attribute(finding))
    if more := len(record.findings) - len(shown):
        bullet(f"The report has {more} further findings.")
    if isinstance(record, Monitoring):
        uncleared = len(record.uncleared)
        bullet(f"Gaps that the data cannot yet clear: {uncleared:,} of {len(record.statuses):,}.")
        for notice in record.notices:
            bullet(notice.message)
        return
    if unsettled := len(record.comparisons[1]):
        bullet(f"Gaps with too little data to flag or clear: {unsettled:,}.")
    if record.comparison:
        verdicts = [change.verdict for change in record.comparison.changes]
        rows = "the same rows" if record.comparison.correlations else "independent samples"
        better, worse = verdicts.count("better"), verdicts.count("worse")
        say(
            f"Against the baseline ({rows}): {better} of {len(verdicts)} gaps better, {worse} worse"
        )
        for change in record.moved[:_MOST_FINDINGS]:
            bullet(change_sentence(change, record.spec))
    if record.gate:
        say(f"Gate:   {'passes' if record.gate.passed else 'fails'}")
