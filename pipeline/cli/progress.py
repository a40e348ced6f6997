"""Show on standard error what a command is doing, so that no long step looks like a hang.

A step announces itself by logging to a logger under `pipeline`. At the level INFO its line is
printed at once. At DEBUG it is printed only if the step turns out to be long.
"""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from faircode.toolkit.wording import printable
from pipeline.support.redaction import safe_message

LONGEST_SILENCE = 8.0  # seconds


class _Progress(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._stream = sys.stderr
        self._step = "Starting"
        self._started = self._last_line = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        """Only the message is shown, without secrets or control characters."""
        text = printable(safe_message(record.getMessage()))
        if record.levelno <= logging.INFO:
            self._step = text
        if record.levelno >= logging.INFO:
            self._print(text)

    def break_silences(self, finished: Event) -> None:
        while not finished.wait(self._seconds_until_due()):
            if self._seconds_until_due() <= 0:
                seconds = time.monotonic() - self._started
                self._print(f"Still working after {seconds:,.0f} s: {self._step}")

    def _seconds_until_due(self) -> float:
        return self._last_line + LONGEST_SILENCE - time.monotonic()

    def _print(self, text: str) -> None:
        self._last_line = time.monotonic()
        with suppress(OSError):  # A closed pipe must not stop the work.
            self._stream.write(text + "\n")
            self._stream.flush()


@contextmanager
def shown() -> Iterator[None]:
    """Show what the pipeline logs while the context lasts."""
    logger = logging.getLogger("pipeline")
    progress, finished = _Progress(), Event()
    watcher = Thread(target=progress.break_silences, args=[finished], daemon=True)
    level = logger.level
    logger.addHandler(progress)
    logger.setLevel(logging.DEBUG)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
        logger.removeHandler(progress)
        logger.setLevel(level)
