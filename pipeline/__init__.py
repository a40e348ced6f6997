"""The `faircode-audit` command and `log_audit`.

They read data and models, audit them with the `faircode` library, write reports and log to MLflow.
"""

from typing import TYPE_CHECKING

from pipeline.support.version import __version__

if TYPE_CHECKING:
    from pipeline.workflow.in_script import log_audit

__all__ = ["__version__", "log_audit"]


def __getattr__(name: str) -> object:
    """`log_audit` brings MLflow with it, so it is imported only when it is asked for."""
    if name != "log_audit":
        raise AttributeError(name)
    from pipeline.workflow.in_script import log_audit

    return log_audit
