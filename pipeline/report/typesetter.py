"""Lay out and write PDFs in a second process, which runs `press`.

WeasyPrint is pure Python, so only there can it load while the audit counts, and typeset while the
results are logged. One process serves every PDF, and ends with this one.
"""

import atexit
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from faircode.toolkit.basics import InputError


class Written(NamedTuple):
    pdf: bytes
    missing: set[str]  # the characters that no font draws, and that it shows as boxes


class Typesetter:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("press.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C may be meant to end only a search.
        )

    def lay_out(self, page: str, variant: str) -> list[set[str]]:
        """Gives the anchors on each page. `variant` is a standard, such as pdf/ua-1."""
        anchors: list[set[str]] = self._ask("lay_out", page, variant)
        return anchors

    def write(self) -> Written:
        """What was last laid out."""
        return Written(*self._ask("write"))

    def write_with_record(
        self, name: str, content: bytes, created: datetime, generator: str, keyword: str
    ) -> Written:
        """With `content` attached under this name. The same arguments give the same bytes."""
        return Written(*self._ask("write_with_record", name, content, created, generator, keyword))

    @property
    def is_running(self) -> bool:
        """It is false in a fork too, which must not share the pipes."""
        return self._process.poll() is None

    def stop(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    def _ask(self, method: str, *arguments: Any) -> Any:
        outcome, answer = self._exchange((method, arguments))
        if outcome == "not fetched":
            raise InputError(
                "The logo or a template refers to a file or address, and rendering fetches none: "
                f"{answer[:200]}. Embed it as a data: URI."
            )
        if outcome == "failed":
            raise RuntimeError(f"WeasyPrint failed.\n{answer}")
        return answer

    def _exchange(self, request: object) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        try:
            pickle.dump(request, requests)
            requests.flush()
            return pickle.load(replies)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self.stop()
            raise InputError(
                f"The process that lays out the PDF ended with code {self._process.returncode}. "
                "If memory ran out, free some and try again. `faircode-audit audit` makes no PDF."
            ) from error
        except KeyboardInterrupt:  # The next request would get this one's reply.
            self.stop()
            raise


_lock = Lock()
_started: list[Typesetter] = []


@contextmanager
def typesetter() -> Iterator[Typesetter]:
    """Held by one thread at a time, since it keeps a layout until that is written."""
    with _lock:
        if not (_started and _started[-1].is_running):
            _started.append(Typesetter())
            atexit.register(_started[-1].stop)
        yield _started[-1]


def prepare_typesetter() -> None:
    """Start its process now, without waiting for it."""
    with typesetter():
        pass
