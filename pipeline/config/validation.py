"""Check settings against their schema, and put pydantic's complaints in the user's terms."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from faircode.toolkit.basics import InputError, suggestion

M = TypeVar("M", bound=BaseModel)


def validate(kind: type[M], settings: Any, origin: str) -> M:
    """`origin` names where the settings came from, at the start of a message."""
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
    setting = ".".join(location)
    given = problem["input"]
    if problem["type"] == "extra_forbidden":
        keys = list(_section(kind, location[:-1]).model_fields)
        if location[-1] in kind.model_fields:
            return f"{setting} is not a setting. Put `{location[-1]}` at the top level."
        return f"{setting} is not a setting. {suggestion(location[-1], keys)}"
    if setting == "favourable":  # its own messages are whole sentences
        return str(problem["ctx"]["error"])
    if problem["type"] == "missing" or given is None:
        return f"{setting} is required, and has no value."
    if problem["type"] == "value_error":
        reason = str(problem["ctx"]["error"])
        sentence = reason.rstrip(".?") + ("?" if reason.endswith("?") else ".")
        return f"{setting}: {sentence}" if setting else sentence
    shown = f"{setting} is {repr(given)[:80]}."
    if problem["type"] == "literal_error":
        field = _section(kind, location[:-1]).model_fields[location[-1]].annotation
        return f"{shown} {suggestion(str(given), _choices(field))}"
    if problem["type"] == "string_pattern_mismatch" and not str(given).strip():
        return f"{setting} is blank. Fill it in, or leave it out."
    if problem["type"] == "model_type":
        keys = list(_section(kind, location).model_fields)
        return f"{shown} It needs keys of its own, such as {{{keys[0]}: ...}}."
    return f"{shown} {problem['msg'].replace('Input', 'It')}."


def _nested(annotation: Any) -> list[Any]:
    """The type, and all types inside it at any depth."""
    types = [annotation]
    for part in get_args(annotation):
        types += _nested(part)
    return types


def _choices(annotation: Any) -> list[str]:
    literals = [inner for inner in _nested(annotation) if get_origin(inner) is Literal]
    return [choice for literal in literals for choice in get_args(literal)]


def _section(kind: type[BaseModel], location: Sequence[str]) -> type[BaseModel]:
    """The class of the section that these keys lead to."""
    keys = iter(location)
    for key in keys:
        annotation = kind.model_fields[key].annotation
        if get_origin(annotation) is dict:
            next(keys, None)  # the user's own name for an entry
        classes = [inner for inner in _nested(annotation) if isinstance(inner, type)]
        kind = next(inner for inner in classes if issubclass(inner, BaseModel))
    return kind
