"""Lay out several classes as the report lays out several attributes."""

from dataclasses import replace
from typing import Any

from pipeline.record.schema import Record


def _named(row: Any, field: str = "attribute") -> Any:
    own = getattr(row, field)
    return replace(row, **{field: f"{own}: {row.of_class}"}) if row.of_class and own else row


def flattened(record: Record) -> Record:
    """Each class of an attribute is then an attribute of its own, such as `sex: refer`."""
    counts, results = record.counts, record.results
    if not counts.classes:
        return record
    tables = sorted(counts.tables, key=lambda attribute: bool(attribute.intersection_of))
    rows = {
        name: tuple(map(_named, getattr(results, name)))
        for name in ("rates", "gaps", "widest", "widest_reliable", "harms")
    }
    # The picture of the warning sets a class's errors beside the accuracy over all classes.
    accuracy = (
        replace(r, of_class=name)
        for r in results.rates
        if not r.of_class
        for name in counts.class_totals
    )
    rows["rates"] += tuple(map(_named, accuracy))
    return record.model_copy(
        update={
            "counts": replace(
                counts, attributes=tuple(_named(a, "name") for a in tables), by_class=()
            ),
            "results": replace(results, **rows),  # type: ignore[arg-type]
            "findings": tuple(_named(f) if f.group else f for f in record.findings),
        }
    )
