"""Reads, trains, tracks and reports around the faircode library."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.in_script import log_audit

__all__ = ["log_audit"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    if name != "log_audit":
        raise AttributeError(name)
    from pipeline.in_script import log_audit  # on first use, to keep the command line quick

    return log_audit
