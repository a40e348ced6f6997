"""The choices of a command or a call that are no part of its config."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    baseline: str | None = None  # an earlier audit: a folder, a run id or a registered version
    out: Path | None = None  # without it, a new folder under reports/
    with_report: bool = True  # whether the PDF and the HTML page are made
    replace: bool = False  # whether the registered version's earlier audits are retired
    tracked: bool = True  # whether anything is logged to MLflow
    shared_run: bool = False  # the caller may log parameters of their own to the same run
