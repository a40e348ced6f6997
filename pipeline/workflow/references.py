"""Keep a baseline's reference groups, so that a gap means the same from one audit to the next."""

from dataclasses import replace

from faircode.toolkit.basics import value_key
from faircode.toolkit.requests import AuditSpec
from pipeline.record.schema import Record


def with_references_of(baseline: Record, spec: AuditSpec) -> AuditSpec:
    """They yield to a reference that the config names, and where the rows lack that group."""
    references = {value_key(own.name): own.reference for own in baseline.counts.single}
    attributes = tuple(
        replace(attribute, preferred_reference=references.get(value_key(attribute.name)))
        for attribute in spec.attributes
    )
    return replace(spec, attributes=attributes)
