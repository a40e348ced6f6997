"""What a record says of its own making: the settings, the command, the data and the model."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version

from pipeline.config.schema import LOCATIONS, Settings
from pipeline.decisions.base import Decisions
from pipeline.record.schema import DataFacts, Pairing, Provenance
from pipeline.sources.synthetic import SYNTHETIC
from pipeline.support.redaction import public_name, without_secrets
from pipeline.support.version import __version__
from pipeline.workflow.inputs import Origin
from pipeline.workflow.job import Job

_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "duckdb", "mlflow", "weasyprint")


def shareable(config: Settings) -> Settings:
    """The config without passwords or tokens, and without home folders in its locations."""
    settings = config.model_dump()
    for location in LOCATIONS:
        section, key = location.split(".")
        if settings[section] and settings[section].get(key):
            settings[section][key] = public_name(settings[section][key])
    return Settings.model_validate(without_secrets(settings))


def provenance_of(
    job: Job,
    decisions: Decisions,
    origin: Origin,
    *,
    rows_decided: int,
    rows_published: int,
    pairing: Pairing | None = None,
) -> Provenance:
    """The rows that are decided but not published are those of groups too small to show."""
    data = job.inputs.config.data
    versions = {"faircode-audit": __version__, "python": platform.python_version()}
    return Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=job.command,
        run_id=job.run.id if job.run else None,
        versions=versions | {name: version(name) for name in _LIBRARIES},
        data=DataFacts(
            name=origin.name,
            sha256=origin.sha256(),
            version=origin.version,
            labels=origin.labels,
            synthetic=data.synthetic or data.path in SYNTHETIC,
            rows_left_out=origin.rows_left_out,
            rows_withheld=rows_decided - rows_published,
            rows_audited=rows_published,
            **decisions.unaudited,
        ),
        model=decisions.model,
        pairing=pairing,
    )
