"""The `faircode` evaluator. MLflow imports this for every `evaluate`, so it stays light."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from mlflow.models.evaluation.base import EvaluationResult, ModelEvaluator

_PACKAGE = "pipeline"
_set_aside: dict[str, ModuleType] = {}


class FairnessEvaluator(ModelEvaluator):
    @classmethod
    def can_evaluate(cls, *, model_type: Any, evaluator_config: Any, **_: Any) -> bool:
        # MLflow asks from `_evaluate` only those that were chosen. One that was chosen without
        # its settings must say so; declining would skip the audit in silence.
        is_chosen = sys._getframe(1).f_code.co_name == "_evaluate"
        return is_chosen or bool({"favourable", "order"} & {*(evaluator_config or ())})

    def evaluate(
        self,
        *,
        dataset: Any,
        evaluator_config: Any,
        model: Any = None,
        model_id: str | None = None,
        model_type: str | None = None,
        predictions: str | None = None,
        **_: Any,
    ) -> EvaluationResult:
        implied = {"task": "regression"} if model_type == "regressor" else {}
        with _our_package():
            from pipeline.workflow.evaluation import evaluate_audit

            # Given a model's id, MLflow logs the metrics that are returned.
            metrics = evaluate_audit(
                model,
                dataset,
                implied | (evaluator_config or {}),
                predictions,
                caller_logs_metrics=model_id is not None,
            )
        return EvaluationResult(metrics, {})


def _take_modules() -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def _our_package() -> Iterator[None]:
    """Many projects have a `pipeline` of their own, which gets its name back afterwards."""
    spec = PathFinder.find_spec(_PACKAGE, [str(Path(__file__).parent.parent)])
    assert spec and spec.loader, "it is installed beside this package"  # noqa: PT018
    found = sys.modules[_PACKAGE].__spec__ if _PACKAGE in sys.modules else find_spec(_PACKAGE)
    if found and found.origin and Path(found.origin).samefile(str(spec.origin)):
        yield
        return
    theirs = _take_modules()
    sys.modules.update(_set_aside)
    try:
        if not _set_aside:
            sys.modules[_PACKAGE] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[_PACKAGE])
        yield
    finally:
        _set_aside.update(_take_modules())
        sys.modules.update(theirs)
