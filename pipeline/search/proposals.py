"""The candidates that never see the groups: other inputs, parameters and families."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from faircode.toolkit.basics import value_key
from pipeline.config.search_sections import Kind, Search
from pipeline.record.search import LOADED
from pipeline.training.coarsening import BANDS
from pipeline.training.estimators import last_step
from pipeline.training.recipe import Recipe
from pipeline.training.trainer import Trainer

_MOST_DROPPED = 4
_MOST_COARSENED = 2
# A full forest would take longer than all other candidates together.
_FOREST = {"n_estimators": 40, "min_samples_leaf": 20}
_FOREST_ROWS = 10_000  # for each tree


def plain_proposals(
    trainer: Trainer, base: Recipe, leads: Sequence[str], settings: Search
) -> list[Recipe]:
    """Each differs in one way from the `base`, which is the starting model without the groups."""
    kept = {value_key(name) for name in settings.keep}
    free = [name for name in trainer.inputs(base) if value_key(name) not in kept]
    leads = [name for name in leads if name in free]
    by_kind: dict[Kind, Iterator[Recipe]] = {
        "drop": _dropping(trainer, base, leads, free),
        "coarsen": _coarsening(trainer, base, leads),
        "parameters": _other_parameters(trainer, base),
        "family": _other_families(trainer, base),
    }
    return [
        recipe
        for kind, recipes in by_kind.items()
        if kind not in settings.without
        for recipe in recipes
    ]


def _dropping(
    trainer: Trainer, base: Recipe, leads: Sequence[str], free: Sequence[str]
) -> Iterator[Recipe]:
    """Each lead alone, the first two together, and all that the config calls proxies."""
    declared = {value_key(name) for name in trainer.train.proxies}
    sets = [{name} for name in leads[:_MOST_DROPPED]]
    sets.append(set(leads[:2]))
    sets.append({name for name in free if value_key(name) in declared})
    inputs = trainer.inputs(base)
    for dropped in dict.fromkeys(tuple(name for name in inputs if name in own) for own in sets):
        if 0 < len(dropped) < len(inputs):
            yield replace(base, dropped=dropped)


def _coarsening(trainer: Trainer, base: Recipe, leads: Sequence[str]) -> Iterator[Recipe]:
    def can_be_coarsened(name: str) -> bool:
        # A loaded model encodes categories in its own way.
        is_reachable = trainer.is_amount(name) or base.family != LOADED
        return is_reachable and trainer.training.features[name].nunique() > BANDS

    for name in [name for name in leads if can_be_coarsened(name)][:_MOST_COARSENED]:
        yield replace(base, coarsened=(name,))


def _other_parameters(trainer: Trainer, base: Recipe) -> Iterator[Recipe]:
    _, estimator = last_step(trainer.estimator(base))
    own = estimator.get_params()
    for params in _capacities(own):
        if any(own[name] != value for name, value in params.items()):
            yield replace(base, params=params)


def _capacities(params: dict[str, Any]) -> list[dict[str, Any]]:
    """Two other values of the parameter that most limits how much the estimator can learn."""
    for name in ("num_leaves", "max_leaf_nodes"):
        if leaves := params.get(name):
            return [{name: max(2, leaves // 4)}, {name: leaves * 2}]
    if "max_depth" in params:
        depth = params["max_depth"]
        depths = (max(1, depth // 2), depth + 2) if depth else (4, 8)
        return [{"max_depth": own} for own in depths]
    if "C" in params:
        return [{"C": min(params["C"], 1) / factor} for factor in (100, 1000)]
    if isinstance(params.get("alpha"), int | float):
        return [{"alpha": params["alpha"] * factor} for factor in (10, 100)]
    return []


def _other_families(trainer: Trainer, base: Recipe) -> Iterator[Recipe]:
    listed = {recipe.family for recipe in trainer.listed}
    for family in trainer.task.families:
        if family in listed:
            continue
        params: dict[str, Any] = {}
        if family == "random_forest":
            params = dict(_FOREST)
            if len(trainer.training) > _FOREST_ROWS:
                params["max_samples"] = _FOREST_ROWS
        yield replace(base, family=family, params=params)
