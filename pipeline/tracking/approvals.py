"""Enter a decision, or a monitoring run, on a version, and move its alias.

The registry has no transaction and no lock. So each entry has a tag of its own, whose key nobody
else can have, and writing that one tag is what enters it. Its files are stored before, and the
alias is moved after.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from mlflow import MlflowClient
from mlflow.utils.validation import _validate_alias_name, _validate_alias_name_reserved

from faircode.toolkit.basics import InputError
from pipeline.record.approval import (
    APPROVAL_FILE,
    SIGNED_FILE,
    Approval,
    ApprovalTag,
    hash_of_names,
    short_hash,
)
from pipeline.record.standing import Watched, rejections
from pipeline.tracking.approval_page import run_description
from pipeline.tracking.artifacts import log_files
from pipeline.tracking.audits import log_entries
from pipeline.tracking.entries import SUMMARY_TAG
from pipeline.tracking.loading import registry_version
from pipeline.tracking.session import (
    Run,
    connect,
    despite_collisions,
    nested_run,
    store_failure,
    tracked_run,
)
from pipeline.tracking.version_state import VersionReader, VersionState
from pipeline.tracking.version_tags import APPROVAL_TAG, ENTRY_TAG, WATCH_TAG
from pipeline.tracking.versions import set_version_tag, sum_up

VERSION_TAG = "faircode.version"  # on a run, the URI of the version that it is about
NEEDS_RIGHTS = "It takes the right to edit this model. Unity Catalog allows a version 50 tags."


def find_version(reference: str) -> VersionReader | None:
    """An alias is looked up once, so that it may move while the command runs."""
    if not reference.startswith("models:"):
        return None
    client = connect()
    version = registry_version(client, reference)
    return VersionReader(client, (version.name, str(version.version))) if version else None


@contextmanager
def own_run(command: str) -> Iterator[Run]:
    """Always a new one, since its id must belong to this entry alone."""
    with tracked_run(command) as run:
        if run.is_new:
            yield run
        else:
            with nested_run(run, command) as child:
                yield child


@contextmanager
def entering(approval: Approval, seen: VersionState, pdf: bytes | None) -> Iterator[Run]:
    """Enter the decision, and hold its run open. `seen` is the state that it was made on."""
    content = approval.to_json()
    entry = ApprovalTag(
        **approval.model_dump(include={"kind", "by", "at", "until"}),
        number=max((own.number for own in seen.entries.values()), default=0) + 1,
        rejections=len(rejections(seen.entries)),
        audits=hash_of_names(seen.audit_ids),
        file=short_hash(content),
    )
    noun = "Rejection" if approval.kind == "rejected" else "Approval"
    with own_run("approve") as run:
        with store_failure(f"The {noun.lower()} could not be stored, so nothing has changed"):
            log_files(run, {APPROVAL_FILE: content} | ({SIGNED_FILE: pdf} if pdf else {}))
            run.rename(f"{noun} of {approval.model} v{approval.version}")
            description = run_description(approval, run)
        problem = f"The {noun.lower()} could not be entered on {seen.uri}, and no alias was moved"
        with store_failure(problem, NEEDS_RIGHTS):
            set_version_tag(run.client, seen.key, ENTRY_TAG + run.id, entry.as_tag())
        with store_failure(f"The {noun.lower()} is entered, but no alias was moved"):
            tags = {VERSION_TAG: seen.uri, APPROVAL_TAG: approval.kind}
            log_entries(run, tags=tags | {SUMMARY_TAG: f"{approval.in_words}."})
            run.describe(description)
            sum_up(run.client, seen.key)
        yield run


def check_alias(alias: str) -> None:
    with store_failure("--alias cannot be used"):
        _validate_alias_name(alias)
        _validate_alias_name_reserved(alias)


def alias_target(client: MlflowClient, name: str, alias: str) -> str | None:
    """The number of the version that has the alias."""
    with store_failure(f"The aliases of {name} cannot be read"):
        number = client.get_registered_model(name).aliases.get(alias)
    return None if number is None else str(number)


def point_alias(client: MlflowClient, name: str, alias: str, number: str | None) -> None:
    if number is None:
        client.delete_registered_model_alias(name, alias)
    else:
        despite_collisions(lambda: client.set_registered_model_alias(name, alias, number))


def mark_watched(run: Run, version: tuple[str, str], watched: Watched) -> None:
    """A version has one such tag for each thing that is watched, however often that is run."""
    problem = "This run is not linked from models:/{}/{}, so its alarm does not show there"
    client = run.client
    with store_failure(problem.format(*version), NEEDS_RIGHTS):
        state = VersionReader(client, version).state()
        log_entries(run, tags={VERSION_TAG: state.uri})
        for earlier in state.watches:
            if earlier.slot == watched.slot and not watched.replaces(earlier):
                raise InputError(
                    f"{state.uri} keeps the link to a newer monitoring run, {earlier.run_id}, "
                    f"which reaches to {earlier.period}."
                )
        set_version_tag(client, version, WATCH_TAG + watched.slot, watched.model_dump_json())
        sum_up(client, version)
