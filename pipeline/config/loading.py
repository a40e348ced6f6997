"""From a file and command-line overrides to a validated Config."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from faircode.errors import InputError, suggestion
from pipeline.config.idle import refuse_idle_settings
from pipeline.config.schema import Config
from pipeline.config.sections import Gate, PolicyFile
from pipeline.config.yaml_text import MAX_BYTES, parse_yaml
from pipeline.support.text import encoding_of, read_lines

M = TypeVar("M", bound=BaseModel)


def read_settings(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no config file {path}. `faircode-audit init DATA` writes one.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} passes the limit of {MAX_BYTES:,} bytes for a config file.")
    settings = parse_yaml("".join(read_lines(path, encoding_of(path))), path.name)
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold settings such as `name:` and `data:`, one to a line.")
    return settings


def load_config(
    path: Path, *, data: str | None = None, model: str | None = None, changes: Sequence[str] = ()
) -> Config:
    settings = read_settings(path)
    if data:
        # The checksum and the table's name describe the data that this replaces.
        for key, value in (("path", data), ("sha256", None), ("table", None)):
            _assign(settings, ["data", key], value)
    if model:
        _use_model(settings, model)
    overridden = []
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals:
            raise InputError(f"--set {change!r} needs KEY=VALUE, as in audit.tolerance=0.05.")
        _assign(settings, key.strip().split("."), parse_yaml(text, f"--set {key}"))
        overridden.append(key.strip())
    config = validate(Config, settings, path.name)
    if "@" in config.name and (config.model.train or config.mitigation):
        raise InputError(
            f"{path.name}: name also names the registered model, and MLflow would take its @ for "
            "an alias. Leave the @ out."
        )
    refuse_idle_settings(config, path.name, overridden)
    return config


def _use_model(settings: dict[str, Any], uri: str) -> None:
    """In place of the file's source of decisions."""
    given = settings.get("model")
    section = given if isinstance(given, dict) else {}
    if "train" in section:
        settings.pop("mitigation", None)  # it was for training, not for this model
    if "uri" not in section:
        section = {"drivers": section.get("drivers")}
    settings["model"] = section | {"uri": uri}


def read_policy(path: Path) -> tuple[Gate | None, dict[str, Any]]:
    """A file's gate, and the rules that it sets. A whole config sets them all."""
    settings = read_settings(path)
    is_whole = not settings.keys() <= PolicyFile.model_fields.keys()
    # Checked whole, so that a misspelt `gate` cannot fall back to the default policy.
    found = (
        validate(Config, settings, path.name)
        if is_whole
        else validate(PolicyFile, settings, path.name)
    )
    gate = found.gate if is_whole or "gate" in settings else None
    rules = found.audit.model_dump(
        exclude={"intersections", "min_group_size"}, exclude_unset=not is_whole
    )
    return gate, {"deviations": None} | rules if "tolerance" in rules else rules


def _assign(settings: dict[str, Any], keys: Sequence[str], value: Any) -> None:
    for key in keys[:-1]:
        if not isinstance(settings.get(key), dict):
            settings[key] = {}
        settings = settings[key]
    settings[keys[-1]] = value


def validate(kind: type[M], settings: Any, origin: str) -> M:
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        problems = error.errors()
        # A misspelt key also leaves the right one missing; the first message says it all.
        unknown = [problem for problem in problems if problem["type"] == "extra_forbidden"]
        messages = [_explain(kind, problem) for problem in (unknown or problems)[:5]]
        raise InputError(f"{origin}: " + "\n  ".join(messages)) from error


def _explain(kind: type[BaseModel], problem: Mapping[str, Any]) -> str:
    location = [str(part) for part in problem["loc"] if not isinstance(part, int)]
    setting, given = ".".join(location), problem["input"]
    if problem["type"] == "extra_forbidden":
        keys = list(_section(kind, location[:-1]).model_fields)
        if location[-1] in kind.model_fields:
            return f"{setting} is not a setting. Put `{location[-1]}` at the top level."
        return f"{setting} is not a setting. {suggestion(location[-1], keys)}"
    if setting == "favourable":
        return str(problem["ctx"]["error"])
    if problem["type"] == "missing" or given is None:
        return f"{setting} is required, and has no value."
    if problem["type"] == "value_error":
        reason = str(problem["ctx"]["error"]).rstrip(".?")
        ending = "?" if str(problem["ctx"]["error"]).endswith("?") else "."
        return f"{setting}: {reason}{ending}" if setting else f"{reason}{ending}"
    shown = f"{setting} is {repr(given)[:80]}."
    if problem["type"] == "literal_error":
        field = _section(kind, location[:-1]).model_fields[location[-1]].annotation
        choices = [c for t in _nested(field) if get_origin(t) is Literal for c in get_args(t)]
        return f"{shown} {suggestion(str(given), choices)}"
    if problem["type"] == "string_pattern_mismatch" and not str(given).strip():
        return f"{setting} is blank. Fill it in, or leave it out."
    if problem["type"] == "model_type":
        keys = list(_section(kind, location).model_fields)
        return f"{shown} It needs keys of its own, such as {{{keys[0]}: ...}}."
    return f"{shown} {problem['msg'].replace('Input', 'It')}."


def _nested(annotation: Any) -> list[Any]:
    return [annotation, *(inner for part in get_args(annotation) for inner in _nested(part))]


def _section(kind: type[BaseModel], location: Sequence[str]) -> type[BaseModel]:
    keys = iter(location)
    for key in keys:
        types = _nested(kind.model_fields[key].annotation)
        if get_origin(types[0]) is dict:
            next(keys, None)  # the user's own name for an entry
        kind = next(t for t in types if isinstance(t, type) and issubclass(t, BaseModel))
    return kind
