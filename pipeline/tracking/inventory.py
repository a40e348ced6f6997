"""Read the served and the latest version of every registered model, from their tags."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

from mlflow import MlflowClient, get_registry_uri
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.entities.model_registry.registered_model_search import RegisteredModelSearch

from pipeline.record.standing import current_watches
from pipeline.record.status import RegistryStatus, VersionStatus
from pipeline.support.redaction import public_name
from pipeline.tracking.entries import DECISION_TAG
from pipeline.tracking.session import connect, store_failure
from pipeline.tracking.version_page import Entry
from pipeline.tracking.version_state import VersionState
from pipeline.tracking.version_tags import DAY_TAG, HARM_TAG, tag_of, worst_verdicts

PAGE = 1_000  # the most that every store gives at once
_REQUESTS_AT_ONCE = 4
_SERVING_STAGE = "Production"
_Listed = tuple[ModelVersion, list[str]]  # with its aliases


def registry_status() -> RegistryStatus:
    client, now = connect(), datetime.now(UTC)
    with (
        store_failure("The model registry cannot be read"),
        ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool,
    ):
        models = list(_pages(client.search_registered_models))
        if all(isinstance(model, RegisteredModelSearch) for model in models):
            listed = [
                own for each in pool.map(partial(_of_catalog, client), models) for own in each
            ]
        else:
            listed = list(_of_registry(client, models))
        versions = list(pool.map(partial(_status, client, now.date()), listed))
    return RegistryStatus(versions, now, public_name(get_registry_uri()))


def _pages(search: Callable[..., Any], **options: Any) -> Iterator[Any]:
    token = None
    while True:
        page = search(max_results=PAGE, page_token=token, **options)
        yield from page
        token = page.token
        if not token:
            return


def _of_registry(client: MlflowClient, models: Sequence[RegisteredModel]) -> Iterator[_Listed]:
    """A search gives each version with its tags, so a few requests do for all."""
    by_model: dict[str, dict[int, ModelVersion]] = defaultdict(dict)
    # By the usual order, the last change, a version that is edited meanwhile would change pages.
    for version in _pages(client.search_model_versions, order_by=["creation_timestamp ASC"]):
        by_model[version.name][int(version.version)] = version
    for model in models:
        found = by_model[model.name]
        for number, aliases in _served_and_latest(model, list(found.values())).items():
            yield found.get(number) or client.get_model_version(model.name, str(number)), aliases


def _of_catalog(client: MlflowClient, found: RegisteredModel) -> list[_Listed]:
    """Unity Catalog's searches give neither aliases nor tags, and must name one model."""
    model = client.get_registered_model(found.name)
    quote = '"' if "'" in model.name else "'"
    versions = _pages(
        client.search_model_versions, filter_string=f"name={quote}{model.name}{quote}"
    )
    return [
        (client.get_model_version(model.name, str(number)), aliases)
        for number, aliases in _served_and_latest(model, list(versions)).items()
    ]


def _served_and_latest(
    model: RegisteredModel, versions: Sequence[ModelVersion]
) -> dict[int, list[str]]:
    """The aliases of each, by its number."""
    chosen: dict[int, list[str]] = defaultdict(list)
    for alias, number in sorted(model.aliases.items()):
        chosen[int(number)].append(alias)
    for version in versions:
        if version.current_stage == _SERVING_STAGE:
            chosen[int(version.version)].append(f"stage:{_SERVING_STAGE}")
    if versions:
        chosen.setdefault(max(int(version.version) for version in versions), [])
    return chosen


def _status(client: MlflowClient, today: date, listed: _Listed) -> VersionStatus:
    version, aliases = listed
    status = VersionStatus(model=version.name, version=int(version.version), aliases=tuple(aliases))
    try:
        state = VersionState.of(version)
        audits = state.standing_audits
        decision = worst_verdicts(audits).get(DECISION_TAG, "undecided") if audits else None
        day = tag_of(version, DAY_TAG)
        audited = date.fromisoformat(day) if day else None
    except (ValueError, KeyError):  # one edited tag must not hide all other models
        return replace(status, is_unreadable=True)
    if audits and not audited:  # an earlier release made them, and left the day to their runs
        days = [Entry.look_up(client, audit, with_report=False).day for audit in audits]
        audited = max(filter(None, days), default=None)
    watches = current_watches(state.watches)
    return replace(
        status,
        decision=decision,
        worst_harm=tag_of(version, HARM_TAG),
        audited=audited,
        standing=state.standing_by_tags(today),
        alarm=state.alarm,
        monitored_to=watches[0].period if watches else None,
    )
