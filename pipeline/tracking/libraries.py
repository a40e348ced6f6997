"""The versions of the libraries that a model was saved with, and of those that are installed."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from typing import Any

from pipeline.support.text import encoding_of, read_lines

# These read a saved model and work out its answers, so another release may answer otherwise.
_DECIDING = (
    "scikit-learn", "xgboost", "lightgbm", "catboost", "statsmodels", "torch", "tensorflow",
    "keras", "onnxruntime", "pyspark", "h2o", "imbalanced-learn", "category-encoders",
    "feature-engine",
)  # fmt: skip
# These only carry the rows to the model.
_CARRYING = ("mlflow", "numpy", "pandas", "scipy")
_FLAVOUR_KEYS = {
    "sklearn_version": "scikit-learn",
    "xgb_version": "xgboost",
    "lgb_version": "lightgbm",
    "catboost_version": "catboost",
    "statsmodels_version": "statsmodels",
    "pytorch_version": "torch",
    "pyspark_version": "pyspark",
    "h2o_version": "h2o",
    "onnx_version": "onnx",
    "python_version": "python",
}
_REQUIREMENT = re.compile(
    r"([A-Za-z0-9][\w.-]*)(\[[^]]*\])?\s*(?:==\s*(\d[\w.+!]*)(?![^\s;])|[<>=!~;]|$)"
)


def requirements_of(folder: Path) -> list[str]:
    """The lines of a model's requirements.txt, without comments."""
    file = folder / "requirements.txt"
    lines = read_lines(file, encoding_of(file)) if file.is_file() else ()
    stripped = (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines)
    return [line for line in stripped if line]


def saved_versions(metadata: Any, requirements: Sequence[str]) -> dict[str, str]:
    """`metadata` is the model's MLmodel file. MLflow wrote that, so it outranks the pins."""
    found = {}
    for line in requirements:
        pin = _REQUIREMENT.match(line)
        if pin and pin[3] and _library(pin[1]) in (*_DECIDING, *_CARRYING):
            found[_library(pin[1])] = pin[3]
    for flavour in metadata.flavors.values():
        for key in flavour.keys() & _FLAVOUR_KEYS.keys():
            found[_FLAVOUR_KEYS[key]] = str(flavour[key])
    if found and metadata.mlflow_version:
        found["mlflow"] = str(metadata.mlflow_version)
    return dict(sorted(found.items()))


@contextmanager
def unpickled_versions() -> Iterator[dict[str, str]]:
    """Filled on leaving. scikit-learn warns of its own old objects, wherever a model keeps them."""
    found: dict[str, str] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield found
    for warning in caught:
        if saved := getattr(warning.message, "original_sklearn_version", None):
            found["scikit-learn"] = saved


def other_versions(saved: Mapping[str, str]) -> dict[str, str]:
    """The installed version of each deciding library that the model was not saved with."""
    differing = {}
    for name in _DECIDING:
        installed = _installed(name) if name in saved else None
        if installed and _release(installed[1]) != _release(saved[name]):
            differing[name] = installed[1]
    return differing


def as_installed(requirements: Sequence[str]) -> list[str]:
    """Pinned to what is installed here. The model ran without the packages that are not."""
    lines = []
    for line in requirements:
        named = _REQUIREMENT.match(line)
        if named:
            installed = _installed(named[1])
            if installed:
                lines.append(f"{installed[0]}{named[2] or ''}=={installed[1].partition('+')[0]}")
        elif "://" in line:  # an index or a package's address; other lines name the model's files
            lines.append(line)
    return list(dict.fromkeys(lines))


def _library(package: str) -> str:
    """One name for its builds, such as xgboost and xgboost-cpu."""
    return re.sub(r"-(cpu|gpu|skinny)$", "", re.sub(r"[_.]", "-", package.lower()))


@cache
def _installed(package: str) -> tuple[str, str] | None:
    """The name and version of this package, or of another build of it."""
    try:
        return package, version(package)
    except PackageNotFoundError:
        builds = packages_distributions().get(_library(package), [])
        return (builds[0], version(builds[0])) if builds else None


def _release(text: str) -> str:
    """Without what only tells builds apart, as in 2.1.0+cpu, and with 1.3 for 1.3.0."""
    return re.sub(r"(\.0)*(\.post\d+)?(\+.*)?$", "", text, count=1)
