"""What the `gate` command leaves in MLflow."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import mlflow

from faircode.toolkit.wording import Summary
from pipeline.record.schema import GateResult, Record
from pipeline.record.standing import OtherGate
from pipeline.review.approving import policy_hash
from pipeline.tracking.approvals import NEEDS_RIGHTS, VERSION_TAG, own_run
from pipeline.tracking.artifacts import log_files
from pipeline.tracking.audits import log_entries
from pipeline.tracking.entries import SUMMARY_TAG, gate_tags
from pipeline.tracking.run_names import gate_name
from pipeline.tracking.run_page import summary_description
from pipeline.tracking.session import NOTE_TAG, Run, store_failure
from pipeline.tracking.version_tags import OTHER_GATE_TAG
from pipeline.tracking.versions import set_version_tag, sum_up

POLICY_FILE = "policy.json"


def log_gate(
    run: Run, record: Record, gate: GateResult, summary: Summary, *, may_ship: bool
) -> None:
    """Log the gate's result, and end the run with it. A run that has a note is someone else's."""
    run.rename(gate_name(record))
    if run.note():
        return
    log_entries(run, tags=gate_tags(gate) | {NOTE_TAG: summary_description(summary)})
    mlflow.end_run("FINISHED" if may_ship else "FAILED")


def trace_gate(
    version: tuple[str, str], gate: GateResult, policy: Mapping[str, Any], summary: Summary
) -> None:
    """Each gate by another policy gets a run. The version links the last pass and the last stop.

    The run has no decision tag, so that no search for audits finds it.
    """
    uri = "models:/{}/{}".format(*version)
    problem = f"This gate by another policy could not be noted on {uri}"
    with own_run("gate") as run, store_failure(problem, NEEDS_RIGHTS):
        log_files(run, {POLICY_FILE: json.dumps(policy, indent=1).encode()})
        run.rename("Gate of {} v{}, by another policy".format(*version))
        log_entries(run, tags={VERSION_TAG: uri, SUMMARY_TAG: gate_tags(gate)[SUMMARY_TAG]})
        run.describe(summary_description(summary))
        trace = OtherGate(
            run_id=run.id,
            at=datetime.now(UTC).replace(microsecond=0),
            decision=gate.decision,
            policy=policy_hash(policy),
        )
        key = OTHER_GATE_TAG + ("passed" if gate.passed else "failed")
        set_version_tag(run.client, version, key, trace.model_dump_json())
        sum_up(run.client, version)
