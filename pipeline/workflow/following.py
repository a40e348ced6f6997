"""Look up the registered version that a monitoring run follows, with its policy and approval."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from faircode.toolkit.basics import InputError
from faircode.toolkit.results import Statement
from pipeline.outputs.stored import Stored, fullest
from pipeline.record.schema import Record
from pipeline.review.approving import accepted_for, is_comparable
from pipeline.review.following import Followed, following
from pipeline.workflow.job import Job
from pipeline.workflow.references import with_references_of

if TYPE_CHECKING:
    from pipeline.tracking.version_state import VersionReader


def following_version(job: Job) -> Job:
    """The job with the version's policy, and with its audit as the baseline if none was named."""
    reader = _version(job)
    if reader is None:
        return job
    try:
        followed, lead = _follow(job, reader)
    except InputError as error:
        cause = str(error).partition("\n")[0]
        message = f"This run goes by its config, and not by the version's policy. {cause}"
        notice = Statement(code="other_policy", message=message)
        return replace(job, followed=Followed(reader.key, other_policy=True, notices=(notice,)))
    spec = replace(job.spec, **followed.limits)
    if lead and not job.baseline:
        job, spec = replace(job, baseline=lead), with_references_of(lead.record, spec)
    return replace(job, spec=spec, followed=followed)


def _version(job: Job) -> "VersionReader | None":
    """The model's own. Decisions that stand in the table are taken to be the baseline's."""
    reference, model = job.options.baseline, job.inputs.config.model
    if job.inputs.version:
        reference = "models:/{}/{}".format(*job.inputs.version)
    elif model and model.uri:
        return None
    if not (reference and reference.startswith("models:")):
        return None
    from pipeline.tracking.approvals import find_version

    return find_version(reference)


def _follow(job: Job, reader: "VersionReader") -> tuple[Followed, Stored[Record] | None]:
    """An approval in force fixes the policy. Without one, it is that of the standing audits."""
    config, state = job.inputs.config, reader.state()
    standing = reader.standing(state, datetime.now(UTC).date())
    run_ids = [audit.run_id for audit in state.standing_audits]
    if not run_ids:
        return Followed(state.key), None
    approval = None
    if standing.is_in_force and standing.entry:
        approval = reader.approval(str(standing.run_id), standing.entry)
        run_ids = [audit.run_id for audit in approval.audits]
    audits = {run_id: reader.audit(run_id) for run_id in run_ids}
    comparable = [
        Stored(audit.record, audit.content)
        for audit in audits.values()
        if is_comparable(audit.record, job.spec)
    ]
    if not comparable:
        raise InputError("No audit of the version has this label, `favourable` and groups.")
    spec = job.spec if job.spec.label else replace(job.spec, label=comparable[0].record.spec.label)
    lead = fullest(comparable, spec)
    followed = following(state.key, config, lead.record, [own.record for own in comparable])
    if approval:
        gaps = accepted_for(job.spec, approval, audits).gaps
        accepted = tuple(gap for gap in gaps if len(gap.attributes) == 1 and not gap.is_tolerated)
        return replace(followed, accepted=accepted, approval=standing.in_words), lead
    if standing.entry:
        message = f"No approval is in force, so no gap is accepted. {standing.in_words}"
        notice = Statement(code="no_approval", message=message)
        followed = replace(followed, notices=(*followed.notices, notice))
    return followed, lead
