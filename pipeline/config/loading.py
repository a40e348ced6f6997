"""Load a config from its file, with the changes that the command line asks for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from faircode.toolkit.basics import InputError
from pipeline.config.fields import named_sections
from pipeline.config.idle import refuse_idle_settings
from pipeline.config.locations import is_connection
from pipeline.config.schema import KEY_SECTIONS, Config
from pipeline.config.sections import Gate, PolicyFile
from pipeline.config.validation import validate
from pipeline.config.yaml_text import MAX_BYTES, parse_yaml
from pipeline.support.text import encoding_of, read_lines

_DATABASE_FILES = (".db", ".ddb", ".duckdb", ".sqlite", ".sqlite3")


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
    """`data`, `model` and `changes` are the values of --data, --model and --set."""
    settings = read_settings(path)
    if data:
        _use_data(settings, data)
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
    if "@" in config.name and (config.model.train or config.mitigation or config.search):
        raise InputError(
            f"{path.name}: name also names the registered model, and MLflow would take its @ for "
            "an alias. Leave the @ out."
        )
    refuse_idle_settings(config, path.name, overridden)
    return config


def _use_data(settings: dict[str, Any], location: str) -> None:
    """In place of the file's data. Another database is asked for the same table or query."""
    replaced = ["path", "connection", "sha256", "version"]
    if not (is_connection(location) or location.lower().endswith(_DATABASE_FILES)):
        replaced += ["table", "query"]
    for key in replaced:
        _assign(settings, ["data", key], None)
    _assign(settings, ["data", "connection" if is_connection(location) else "path"], location)


def _use_model(settings: dict[str, Any], uri: str) -> None:
    """In place of the file's source of decisions."""
    given = settings.get("model")
    section = given if isinstance(given, dict) else {}
    if "train" in section:
        # They were for training, not for this model.
        settings.pop("mitigation", None)
        settings.pop("search", None)
    if "uri" not in section:
        section = {"drivers": section.get("drivers")}
    settings["model"] = section | {"uri": uri, "endpoint": None}


def read_policy(path: Path) -> tuple[Gate | None, dict[str, Any]]:
    """A file's gate, and the rules that it sets. A whole config sets them all."""
    settings = read_settings(path)
    for_counting = {"intersections", "min_group_size"}
    gate: Gate | None
    if settings.keys() <= PolicyFile.model_fields.keys():
        policy = validate(PolicyFile, settings, path.name)
        gate = policy.gate if "gate" in settings else None
        rules = policy.audit.model_dump(exclude=for_counting, exclude_unset=True)
    else:
        # Checked whole, so that a misspelt `gate` cannot fall back to the default policy.
        config = validate(Config, settings, path.name)
        gate = config.gate
        rules = config.audit.model_dump(exclude=for_counting)
    if "tolerance" in rules:
        rules = {"deviations": None} | rules  # the tolerance takes the place of stored deviations
    return gate, rules


def _assign(settings: dict[str, Any], keys: Sequence[str], value: Any) -> None:
    for depth, key in enumerate(keys[:-1]):
        if not isinstance(settings.get(key), dict):
            settings[key] = _written_out(keys[: depth + 1], settings.get(key))
        settings = settings[key]
    settings[keys[-1]] = value


def _written_out(keys: Sequence[str], short_form: Any) -> dict[str, Any]:
    """The section that a short form stands for, so that a change inside it loses nothing."""
    if short_form is None or isinstance(short_form, bool):
        return {}
    section = short_form
    if keys[-1] in KEY_SECTIONS and len(keys) == 1:
        section = named_sections(short_form)
    elif list(keys) == ["data", "period"] and isinstance(short_form, str):
        section = {"column": short_form}
    elif keys[0] == "names" and len(keys) == 2 and isinstance(short_form, str):
        section = {"name": short_form}
    if not isinstance(section, dict):
        raise InputError(f"{'.'.join(keys)} is {short_form!r}, which has no settings inside it.")
    return section
