"""The `faircode` evaluator for `mlflow.models.evaluate`.

MLflow imports this module for everyone's `evaluate`, so it loads the audit only when that is run.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from mlflow.models.evaluation.base import EvaluationResult, ModelEvaluator

_PACKAGE = "pipeline"
# Our package's modules, while a user's own `pipeline` has the name.
_set_aside: dict[str, ModuleType] = {}


class FairnessEvaluator(ModelEvaluator):
    @classmethod
    def can_evaluate(cls, *, model_type: Any, evaluator_config: Any, **_: Any) -> bool:
        # MLflow's `_evaluate` asks only the evaluators that the user chose. If this one was chosen
        # without its settings, it must run and say so: declining would skip the audit in silence.
        if sys._getframe(1).f_code.co_name == "_evaluate":
            return True
        settings = evaluator_config or {}
        return "favourable" in settings or "order" in settings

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


@contextmanager
def _our_package() -> Iterator[None]:
    """Make `import pipeline` mean our package for a while.

    Many projects have a `pipeline` of their own, which gets its name back afterwards.
    """
    ours = PathFinder.find_spec(_PACKAGE, [str(Path(__file__).parent.parent)])
    assert ours and ours.loader, "it is installed beside this package"  # noqa: PT018
    if _is_what_import_finds(ours):
        yield
        return
    theirs = _take_modules()
    sys.modules.update(_set_aside)
    try:
        if not _set_aside:  # the first call
            sys.modules[_PACKAGE] = module_from_spec(ours)
            ours.loader.exec_module(sys.modules[_PACKAGE])
        yield
    finally:
        _set_aside.update(_take_modules())
        sys.modules.update(theirs)


def _is_what_import_finds(ours: ModuleSpec) -> bool:
    found = sys.modules[_PACKAGE].__spec__ if _PACKAGE in sys.modules else find_spec(_PACKAGE)
    if found is None or not found.origin:
        return False
    return Path(found.origin).samefile(str(ours.origin))


def _take_modules() -> dict[str, ModuleType]:
    """Remove whatever is imported as `pipeline`, with its submodules, and return it."""
    names = [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]
    return {name: sys.modules.pop(name) for name in names}
