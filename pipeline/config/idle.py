"""Refuse settings of the model that the rest of the config leaves without an effect.

This is no part of the schema, since records that hold such settings must still open.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from faircode.toolkit.basics import InputError, value_key
from pipeline.config.fields import Section
from pipeline.config.schema import Config
from pipeline.config.training_sections import Train

log = logging.getLogger(__name__)
_CANDIDATES = ("model.train.strategy", "model.train.family", "model.train.estimator")


@dataclass(frozen=True)
class Idle:
    """A setting without an effect. `causes` are the settings that take the effect away."""

    setting: str
    reason: str
    causes: Sequence[str]


def refuse_idle_settings(config: Config, origin: str, overridden: Sequence[str] = ()) -> None:
    """`overridden` are the keys that the command line set.

    One file may serve several runs, as with `--set model.train.strategy=baseline`. So where the
    command line takes the effect from a setting of the file, that is only said.
    """
    _refuse_impossible_search(config, origin)
    for idle in _idle_settings(config):
        message = f"{idle.setting} has no effect: {idle.reason}."
        is_cause_overridden = any(_overlaps(cause, overridden) for cause in idle.causes)
        if not is_cause_overridden or _overlaps(idle.setting, overridden):
            raise InputError(f"{origin}: {message} Leave it out.")
        log.warning("In this run, %s", message)


def _refuse_impossible_search(config: Config, origin: str) -> None:
    model = config.model
    if not config.search or model.train:
        return
    if not model.is_existing or model.is_served:
        raise InputError(
            f"{origin}: search fits other models in this process, so it needs model.train, or a "
            "model.uri without `endpoint` and `env_manager: uv`."
        )
    if config.mitigation:
        raise InputError(f"{origin}: give only one of `search` and `mitigation`.")


def is_searching(config: Config) -> bool:
    """Whether its `search` takes effect."""
    train = config.model.train
    return config.search is not None and not (train and train.mitigates)


def needs_validation(config: Config, train: Train) -> bool:
    return train.needs_validation or is_searching(config) or config.model.top_share is not None


def _overlaps(setting: str, keys: Sequence[str]) -> bool:
    """Whether one of the keys is this setting, a part of it, or its section."""
    return any(f"{setting}.".startswith(f"{key}.") or key.startswith(f"{setting}.") for key in keys)


def _changed(section: Section) -> set[str]:
    """A default that is written out asks for nothing."""
    return set(section.model_dump(exclude_defaults=True))


def _idle_settings(config: Config) -> Iterator[Idle]:
    model = config.model
    if not model.drivers and not (model.train or model.is_existing):
        yield Idle("model.drivers", "a column has no inputs to split a gap over", ())
    if model.prediction and model.prediction.counts:
        for key in sorted(_changed(model.prediction) & {"positive", "negative", "unknown"}):
            yield Idle(f"model.prediction.{key}", "with `counts` the column holds numbers", ())
    if model.train:
        yield from _idle_in_searching(config, model.train)
        yield from _idle_in_training(config, model.train)
        yield from _idle_in_mitigating(config, model.train)
    elif "inputs" in _changed(config.mitigation_settings):
        yield Idle("mitigation.inputs", "it picks the columns of a model trained here", ())


def _idle_in_searching(config: Config, train: Train) -> Iterator[Idle]:
    if config.search is None:
        return
    if not is_searching(config):
        reason = "it looks for ordinary models, and in_processing and post_processing give none"
        yield Idle("search", reason, _CANDIDATES)
        return
    if "test_size" in _changed(config.search):
        yield Idle("search.test_size", "model.train.test_size sets the audited share", ())
    if "max_accuracy_loss" in _changed(train):
        yield Idle("model.train.max_accuracy_loss", "search.max_loss takes its place", ["search"])


def _idle_in_training(config: Config, train: Train) -> Iterator[Idle]:
    changed = _changed(train)
    if "validation_size" in changed and not needs_validation(config, train):
        reason = "only a search, a list, top_share and post_processing hold out validation rows"
        causes = [*_CANDIDATES, "search", "model.top_share"]
        yield Idle("model.train.validation_size", reason, causes)
    if "max_accuracy_loss" in changed and len(train.candidates) == 1 and not config.search:
        yield Idle("model.train.max_accuracy_loss", "there is only one candidate", _CANDIDATES)
    if "stratify" in changed and config.data.person:
        reason = "with data.person, people are split whatever their labels"
        yield Idle("model.train.stratify", reason, ["data.person"])
    if train.features is not None:
        columns = {
            value_key(name) for name in (*train.features, *train.proxies, *config.group_columns)
        }
        for name in train.categorical:
            if value_key(name) not in columns:
                causes = ["model.train.features", "model.train.proxies", "groups"]
                reason = f"{name!r} is not among the features"
                yield Idle("model.train.categorical", reason, causes)


def _idle_in_mitigating(config: Config, train: Train) -> Iterator[Idle]:
    if config.mitigation is None:
        return
    changed = _changed(config.mitigation)
    if not train.mitigates:
        reason = "only the strategies in_processing and post_processing mitigate"
        if len(train.candidates) == 1 or config.search:
            yield Idle("mitigation", reason, _CANDIDATES)
        else:  # a list of candidates is ranked by the constraint's metric
            if config.mitigation.tolerance == 0:  # the default of release 0.2.0, written out
                changed.remove("tolerance")
            for key in sorted(changed - {"constraint"}):
                yield Idle(f"mitigation.{key}", reason, _CANDIDATES)
        return
    if "test_size" in changed:
        yield Idle("mitigation.test_size", "model.train.test_size sets the audited share", ())
    if "target_recall" in changed and "post_processing" not in train.strategy:
        yield Idle("mitigation.target_recall", "only post_processing can aim at it", _CANDIDATES)
