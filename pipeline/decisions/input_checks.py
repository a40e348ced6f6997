"""Check a loaded model's inputs on a sample: for values that it never saw, and for proxies.

A proxy is an input from which a person's group can be told.
"""

from collections.abc import Mapping
from dataclasses import replace

from faircode.toolkit.requests import AuditSpec
from faircode.toolkit.results import Finding
from faircode.toolkit.rows import is_on_cluster
from pipeline.config.schema import Config
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.inputs import Reader
from pipeline.portable.unseen import Unseen
from pipeline.record.schema import Proxy
from pipeline.sources.model_inputs import columns_of
from pipeline.sources.table import Table
from pipeline.training.features import code_columns
from pipeline.training.proxies import screen_proxies
from pipeline.training.sample import Sample, read_coded

_MOST_UNSEEN = 0.05  # as a share of the rows


def unseen_value_findings(by_input: Mapping[str, Unseen], model: LoadedModel) -> list[Finding]:
    """A finding for each input where many rows hold a value that the model's encoder never saw."""
    findings = []
    for name, unseen in by_input.items():
        if model.note:
            # A model trained here takes blanks as they come, and leaves out rare values on purpose.
            share = unseen["values"]
            expected = model.note.unseen.get(name, 0)
        else:
            share = unseen["values"] + unseen["blanks"]
            expected = 0
        if share - expected > _MOST_UNSEEN:
            evidence = {"input": name, "share": share, "examples": unseen["examples"]}
            findings.append(Finding(code="unseen_values", evidence=evidence))
    return findings


def input_proxies(sample: Table, reader: Reader, spec: AuditSpec, config: Config) -> list[Proxy]:
    """The screen needs a row in memory for each case, with its known group."""
    if spec.count or spec.estimated or is_on_cluster(sample.frame):
        return []
    table = sample.in_memory()
    # The sample may lack the reference group.
    attributes = tuple(replace(attribute, reference=None) for attribute in spec.attributes)
    only_groups = AuditSpec(attributes=attributes, person=spec.person, intersections=1)
    inputs = reader(table.engine.collect(columns_of(table, reader)))
    rows = Sample(read_coded(table.frame, only_groups), inputs)
    return screen_proxies(rows, code_columns(table, config), spec)
