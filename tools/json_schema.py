"""The JSON Schema of a config, with which editors complete and check `audit.yaml`.

It covers each setting by itself. The rules that span several are checked only by the command.
"""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from faircode.names import read_names
from pipeline.config.fields import OneOrMore, OnOrOff, OrJustNames, Section, TextOrNumber
from pipeline.config.schema import Config
from pipeline.config.sections import Dates

_TEXT = {"type": ["string", "number", "boolean"]}
_TEXTS = {"type": "array", "items": _TEXT}
_NOTHING = {"type": "null"}
_COLUMN_NAME = {
    "type": "object",
    "properties": {"name": _TEXT, "groups": {"type": "object", "additionalProperties": _TEXT}},
    "additionalProperties": False,
}
# What it takes depends on the task. The words are listed so that editors offer them.
_FAVOURABLE = [{"enum": ["positive", "negative", "higher", "lower"]}, _TEXT, _TEXTS]


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_AsPeopleWrite)
    schema["properties"]["favourable"]["anyOf"] = _FAVOURABLE
    return {"$schema": _AsPeopleWrite.schema_dialect, "title": "faircode-audit config"} | schema


class _AsPeopleWrite(GenerateJsonSchema):
    """Adds the short forms that the config's validators accept, such as one value for a list."""

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        full = super().function_before_schema(schema)
        reader = schema["function"]["function"]
        if reader is TextOrNumber.func:
            return full | _TEXT
        if reader is OneOrMore.func:
            return _any_of(full, full["items"])
        if reader is OnOrOff.func:
            return _any_of(full, {"type": "boolean"})
        if reader is OrJustNames.func:
            section = _any_of(full["additionalProperties"], _NOTHING)
            sections = {"type": "object", "additionalProperties": section}
            return _any_of(sections, {"type": "string"}, _TEXTS)
        if reader is read_names:
            return {"type": "object", "additionalProperties": _any_of(_COLUMN_NAME, _TEXT)}
        return full

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """A setting that is left empty has its default."""
        full = super().default_schema(schema)
        default = full.pop("default", None)
        optional = _any_of(full, _NOTHING)
        if default is None or default == [] or isinstance(default, dict):
            return optional
        return optional | {"default": default}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        section = super().model_schema(schema)
        # A class's name and docstring are written for developers.
        section.pop("title", None)
        section.pop("description", None)
        for key, description in _descriptions(schema["cls"]).items():
            section["properties"][key]["description"] = description
        return _any_of(section, {"type": "string"}) if schema["cls"] is Dates else section

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def _any_of(*schemas: JsonSchemaValue) -> JsonSchemaValue:
    forms: list[JsonSchemaValue] = []
    for schema in schemas:
        forms += [form for form in schema.get("anyOf", [schema]) if form not in forms]
    return {"anyOf": forms}


def _descriptions(section: type) -> dict[str, str]:
    """The text beneath each setting in the class's source, or in that of its parents.

    pydantic's `use_attribute_docstrings` would read them at every start of the command.
    """
    found = {}
    for own in reversed(section.__mro__):
        if not issubclass(own, Section):
            continue
        [definition] = ast.parse(inspect.getsource(own)).body
        for setting, beneath in pairwise(ast.iter_child_nodes(definition)):
            match setting, beneath:
                case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                    found[key] = " ".join(text.split())
    return found
