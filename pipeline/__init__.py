"""Reads, trains, tracks and reports around the faircode library."""

from typing import TYPE_CHECKING

from pipeline.support.version import __version__

if TYPE_CHECKING:
    from pipeline.workflow.in_script import log_audit

__all__ = ["__version__", "log_audit"]


def __getattr__(name: str) -> object:
    if name != "log_audit":
        raise AttributeError(name)
    from pipeline.workflow.in_script import log_audit

    return log_audit
