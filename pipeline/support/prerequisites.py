"""Checks for what pip cannot install.

The Makefile runs this file before anything is installed, so it uses the standard library alone.
"""

import ctypes
import ctypes.util
import sys

PANGO_MISSING = """\
Pango, which lays out the PDF, is not installed. Install it and run again:
  Debian, Ubuntu:  sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0
  Fedora:          sudo dnf install pango
  macOS:           brew install pango
  conda:           conda install -c conda-forge pango"""


def _loads(library: str) -> bool:
    for file in (f"lib{library}.so.0", f"lib{library}.dylib", f"lib{library}-0.dll"):
        try:
            ctypes.CDLL(file)
        except OSError:
            continue
        return True
    return ctypes.util.find_library(library) is not None


def has_pango() -> bool:
    return _loads("pango-1.0") and _loads("pangoft2-1.0")


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 - runs before pip checks requires-python
        sys.exit("Python 3.11 or newer is needed. Name one with: make PYTHON=python3.11")
    if not has_pango():
        sys.exit(PANGO_MISSING)
