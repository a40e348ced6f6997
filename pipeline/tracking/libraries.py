"""The versions of the libraries that a model was saved with, and of those that are installed."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.support.text import encoding_of, read_lines

# These read a saved model and work out its answers, so another release may answer otherwise.
_DECIDING = (
    "scikit-learn", "xgboost", "lightgbm", "catboost", "statsmodels", "torch", "tensorflow",
    "keras", "onnxruntime", "pyspark", "h2o", "imbalanced-learn", "category-encoders",
    "feature-engine",
)  # fmt: skip
# These only carry the rows to the model.
_CARRYING = ("mlflow", "numpy", "pandas", "scipy")
# Where the flavours in an MLmodel file note a library's version.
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
# A line such as "scikit-learn[extra]==1.5.0". It has a version only if it pins exactly one.
_REQUIREMENT = re.compile(
    r"""
    (?P<package>[A-Za-z0-9][\w.-]*)
    (?P<extras>\[[^]]*\])?
    \s*
    (?: ==\s*(?P<version>\d[\w.+!]*)(?![^\s;]) | [<>=!~;] | $ )
    """,
    re.VERBOSE,
)


class _Package(NamedTuple):
    name: str
    version: str


def requirements_of(folder: Path) -> list[str]:
    """The lines of a model's requirements.txt, without comments."""
    file = folder / "requirements.txt"
    lines = read_lines(file, encoding_of(file)) if file.is_file() else ()
    stripped = (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines)
    return [line for line in stripped if line]


def saved_versions(metadata: Any, requirements: Sequence[str]) -> dict[str, str]:
    """By library, the version that a model was saved with.

    `metadata` is the model's MLmodel file. MLflow wrote that, so it outranks the pins.
    """
    found = {}
    for line in requirements:
        pin = _REQUIREMENT.match(line)
        if not pin or not pin["version"]:
            continue
        library = _library(pin["package"])
        if library in _DECIDING or library in _CARRYING:
            found[library] = pin["version"]
    for flavour in metadata.flavors.values():
        for key in flavour.keys() & _FLAVOUR_KEYS.keys():
            found[_FLAVOUR_KEYS[key]] = str(flavour[key])
    if found and metadata.mlflow_version:
        found["mlflow"] = str(metadata.mlflow_version)
    return dict(sorted(found.items()))


@contextmanager
def unpickled_versions() -> Iterator[dict[str, str]]:
    """Gives a dictionary that, after the block, has the version of what was unpickled within it.

    Only scikit-learn tells that. It warns of its own old objects, wherever a model keeps them.
    """
    found: dict[str, str] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield found
    for warning in caught:
        saved = getattr(warning.message, "original_sklearn_version", None)
        if saved:
            found["scikit-learn"] = saved


def other_versions(
    saved: Mapping[str, str], packages: Mapping[str, str] | None = None
) -> dict[str, str]:
    """The installed version of each deciding library that the model was not saved with.

    `packages` are the versions in the environment where the model runs, if that is not this one.
    """
    if packages is None:
        here = (_installed(name) for name in _DECIDING if name in saved)
        packages = dict(package for package in here if package)
    installed = {_library(package): release for package, release in packages.items() if package}
    return {
        name: installed[name]
        for name in _DECIDING
        if name in saved
        and name in installed
        and _release(installed[name]) != _release(saved[name])
    }


def advice_on_versions(saved: Mapping[str, str]) -> str:
    """For a model that fails here. Empty unless it was saved with another version of a library."""
    differences = [
        f"It was saved with {name} {saved[name]}, and {installed} is installed here."
        for name, installed in other_versions(saved).items()
    ]
    if not differences:
        return ""
    return " ".join([*differences, "Set model.env_manager: uv to run it in its own environment."])


def as_installed(requirements: Sequence[str]) -> list[str]:
    """Pinned to what is installed here. The model ran without the packages that are not."""
    lines = []
    for line in requirements:
        named = _REQUIREMENT.match(line)
        if named:
            installed = _installed(named["package"])
            if installed:
                extras = named["extras"] or ""
                # A suffix such as +cpu names a build that PyPI does not have.
                release = installed.version.partition("+")[0]
                lines.append(f"{installed.name}{extras}=={release}")
        elif "://" in line:  # an index or a package's address; other lines name the model's files
            lines.append(line)
    return list(dict.fromkeys(lines))


def _library(package: str) -> str:
    """One name for its builds, such as xgboost and xgboost-cpu."""
    return re.sub(r"-(cpu|gpu|skinny)$", "", re.sub(r"[_.]", "-", package.lower()))


@cache
def _installed(package: str) -> _Package | None:
    """The name and version of this package, or of another build of it."""
    try:
        return _Package(package, version(package))
    except PackageNotFoundError:
        builds = packages_distributions().get(_library(package), [])
        return _Package(builds[0], version(builds[0])) if builds else None


def _release(text: str) -> str:
    """Without what only tells builds apart, as in 2.1.0+cpu, and with 1.3 for 1.3.0."""
    return re.sub(r"(\.0)*(\.post\d+)?(\+.*)?$", "", text, count=1)
