"""Open a stored record of any release, so that all other code sees a record of today.

A record names its *format*, the shape of its JSON, and its *method*, the statistics that made it.
Release 0.1.0 wrote format 1 by method 1, and 0.2.0 wrote format 2 by method 2. A record that a
later release wrote again has the later format, and keeps its method.

| Module | Step |
|---|---|
| `format_1`, `format_2` | Bring the JSON to the next format |
| `method_1`, `method_2` | Add what a record of that method leaves unsaid |

No step changes a stored figure, verdict or sentence. What `verify` can still check in old records
is in `pipeline/review/earlier_releases.py`.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from faircode.toolkit.basics import InputError
from faircode.toolkit.requests import every_metric
from faircode.toolkit.results import METHOD
from pipeline.record.migration.format_1 import to_format_2
from pipeline.record.migration.format_2 import to_format_3, with_todays_amounts
from pipeline.record.migration.method_1 import with_harms_and_law_tables
from pipeline.record.migration.method_2 import with_its_way_of_watching
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import FORMAT, Record


def parse_record(content: bytes, origin: str) -> Record:
    """An audit's record. `origin` names it in messages."""
    record = parse_any(content, origin)
    if isinstance(record, Monitoring):
        raise InputError(
            f"{origin} is from `monitor`, which gives no release verdict. Name an audit from `run`."
        )
    return record


def parse_any(content: bytes, origin: str) -> AnyRecord:
    """The record of an audit, or of a monitoring run."""
    try:
        stored = json.loads(content)
        stored_format = stored["format"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{origin} is not an audit record.") from error
    if isinstance(stored_format, int) and stored_format > FORMAT:
        raise InputError(
            f"{origin} has record format {stored_format}, and this release reads up to format "
            f"{FORMAT}. Upgrade faircode-audit to open it."
        )

    with _reporting_damage(origin):
        record = _in_todays_format(stored)
        has_unknown_metrics = any(name not in every_metric() for name in record.metrics)
        if record.method > METHOD or has_unknown_metrics:
            raise InputError(
                f"{origin} is from a later release. Upgrade faircode-audit to open it."
            )
        return _completed(record, stored_format)


def _in_todays_format(stored: dict[str, Any]) -> AnyRecord:
    kind = Monitoring if stored.get("kind") == "monitoring" else Record
    if stored["format"] == 1:
        stored = to_format_2(stored)
    if stored["format"] == 2:
        stored = to_format_3(stored)
    # A file must not name other rules for itself than those that its settings and method give.
    stored.pop("earlier_watch", None)
    return kind.model_validate(stored)


def _completed(record: AnyRecord, stored_format: int) -> AnyRecord:
    """With what follows from an old record, but was not stored in it."""
    if isinstance(record, Monitoring):
        return with_its_way_of_watching(record) if record.method <= 2 else record
    if stored_format == 2:
        record = with_todays_amounts(record)
    if record.method == 1:
        record = with_harms_and_law_tables(record)
    return record


@contextmanager
def _reporting_damage(origin: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(str(step) for step in problem["loc"])
        raise InputError(f"{origin} is damaged at {where}: {problem['msg']}.") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{origin} is damaged: {error!r}.") from error
