"""Start programs that end with this one, even if this one is killed."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

# Its input is a pipe from this process, which the system closes however this process ends.
_WATCHER = "import os, signal, sys; sys.stdin.read(); os.killpg(0, signal.SIGKILL)"


@contextmanager
def watched_process(
    words: Sequence[str | Path], **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """It ends with the block, and so does whatever it started. `options` are those of Popen.

    They all share a process group with a watcher, which kills the group if this process dies.
    """
    watching = [sys.executable, "-I", "-S", "-c", _WATCHER]
    with ExitStack() as stack:
        watcher = subprocess.Popen(watching, stdin=subprocess.PIPE, process_group=0)
        stack.enter_context(watcher)
        stack.enter_context(suppress(BrokenPipeError))  # from closing the input of a dead process
        process = stack.enter_context(subprocess.Popen(words, process_group=watcher.pid, **options))
        stack.callback(_kill_group, watcher.pid)
        yield process


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
