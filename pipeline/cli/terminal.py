"""Write to the terminal: errors to standard error, results to standard output."""

import os
import sys
from textwrap import fill
from traceback import format_exception

from faircode.toolkit.basics import InputError
from faircode.toolkit.wording import printable
from pipeline.support.redaction import safe_message

WIDTH = 100


def explain(error: BaseException) -> int:
    """Print what went wrong, and give the exit code."""
    if isinstance(error, InputError | OSError):
        text = f"Error: {error}"
        exit_code = 2
    else:
        text = "".join(format_exception(error))
        exit_code = 1
    print(printable(safe_message(text)), file=sys.stderr)
    return exit_code


def say(text: str = "") -> None:
    """Print a result. A character that the terminal lacks is written as an escape."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # as under `| head`; the exit code must still be the command's own
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def paragraph(text: str) -> None:
    if text:
        say(fill(text, WIDTH, break_on_hyphens=False))


def bullet(text: str, indent: str = "") -> None:
    first, others = f"{indent}- ", f"{indent}  "
    say(fill(text, WIDTH, initial_indent=first, subsequent_indent=others, break_on_hyphens=False))
