"""Put an examination and its provenance together as a record."""

import base64
import mimetypes
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import faircode
from faircode.errors import InputError, suggestion
from pipeline.config.schema import LOCATIONS, Config
from pipeline.decisions.base import Examination
from pipeline.outputs.files import Stored
from pipeline.record import pairing
from pipeline.record.schema import Branding, DataFacts, Earlier, Provenance, Record
from pipeline.review.compare import with_comparison
from pipeline.review.gate import apply_gate
from pipeline.sources.source import SYNTHETIC
from pipeline.support.redaction import public_name, without_secrets
from pipeline.support.resources import TEMPLATES
from pipeline.support.version import __version__

_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "duckdb", "mlflow", "weasyprint")
_MAX_LOGO_BYTES = 2_000_000


@dataclass(frozen=True)
class Origin:
    command: str
    run_id: str | None
    data_name: str
    sha256: str | None = None
    rows_left_out: int = 0
    data_secret: Callable[[], bytes | None] = lambda: None


def read_branding(config: Config, relative_to: Path) -> Branding:
    """The record keeps these, so that it alone can render the same report again."""
    logo, templates = None, {}
    try:
        if config.report.logo:
            file = relative_to / config.report.logo
            kind = mimetypes.guess_type(file)[0]
            if kind not in ("image/png", "image/jpeg", "image/svg+xml"):
                raise InputError("report.logo must be a PNG, JPEG or SVG file.")
            if file.stat().st_size > _MAX_LOGO_BYTES:
                raise InputError(f"report.logo passes the limit of {_MAX_LOGO_BYTES:,} bytes.")
            _check_image(file, kind)
            logo = f"data:{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"
        if config.report.templates:
            known = sorted(file.name for file in TEMPLATES.iterdir())
            for file in sorted((relative_to / config.report.templates).iterdir()):
                if file.name in known:
                    templates[file.name] = file.read_text(encoding="utf-8-sig")
                elif file.suffix in (".html", ".css", ".svg"):
                    hint = suggestion(file.name, known)
                    raise InputError(f"report.templates: {file.name} replaces no template. {hint}")
    except (OSError, UnicodeError, SyntaxError) as error:
        raise InputError(f"report.logo or report.templates cannot be read: {error}") from error
    return Branding(logo=logo, templates=templates)


def _check_image(file: Path, kind: str) -> None:
    """WeasyPrint would leave out a damaged image and carry on."""
    from PIL import Image

    if kind == "image/svg+xml":
        ElementTree.parse(file)
    else:
        with Image.open(file) as image:
            image.load()


def shareable(config: Config) -> Config:
    """The config without passwords or tokens, and without home folders in its locations."""
    settings = config.model_dump()
    for section, key in (location.split(".") for location in LOCATIONS):
        if value := settings[section][key]:
            settings[section][key] = public_name(value)
    return Config.model_validate(without_secrets(settings))


def make_record(
    config: Config,
    examined: Examination,
    origin: Origin,
    branding: Branding,
    baseline: Stored | None,
    history: Sequence[Earlier],
) -> Stored:
    result, rows = examined.result, examined.rows
    key = pairing.row_key(rows, origin.sha256, origin.data_secret) if rows else None
    marks, bits = key.seal(rows.decisions) if key and rows else (None, None)
    versions = {"faircode-audit": __version__, "python": platform.python_version()}
    provenance = Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=origin.command,
        run_id=origin.run_id,
        versions=versions | {name: version(name) for name in _LIBRARIES},
        data=DataFacts(
            name=origin.data_name,
            sha256=origin.sha256,
            synthetic=config.data.synthetic or config.data.path == SYNTHETIC,
            rows_left_out=origin.rows_left_out,
            rows_audited=result.counts.overall.rows,
            **examined.unaudited,
        ),
        model=examined.model,
        pairing=marks,
    )
    record = Record(
        settings=shareable(config),
        provenance=provenance,
        counts=result.counts,
        results=result.results,
        findings=result.findings,
        notices=examined.notices,
        scores=result.scores,
        proxies=examined.proxies,
        remedy=examined.remedy,
        alternatives=[candidate for candidate, _ in examined.alternatives],
        history=list(history),
        branding=branding,
    )
    if baseline:
        before = baseline.record.provenance.pairing
        old = key.open(baseline.decisions, before, result.counts.overall.rows) if key else None
        paired = (
            faircode.correlations(rows, old, result.counts) if rows and old is not None else None
        )
        record = with_comparison(baseline.record, record, paired)
    if config.gate.waive:
        apply_gate(record, config.gate)  # a waiver that names no group is bad input
    return Stored(record, record.to_json(), bits)
