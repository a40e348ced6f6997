"""Run the program that the arguments name, and print the most bytes that it held at once.

This is a small process of its own, since a child's peak includes its parent's size at the fork.
"""

import resource
import subprocess
import sys
import time
from contextlib import suppress

import psutil


def _held_by_children() -> int:
    held = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            held += child.memory_info().rss
    return held


def peak_bytes(words: list[str]) -> int:
    """The system knows the peak of the largest process. That of all together is sampled."""
    together = 0
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as program:
        while program.poll() is None:
            together = max(together, _held_by_children())
            time.sleep(0.02)
    assert program.returncode in (0, 2, 3)
    unit = 1 if sys.platform == "darwin" else 1024
    return max(together, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)


if __name__ == "__main__":
    print(peak_bytes(sys.argv[1:]))
