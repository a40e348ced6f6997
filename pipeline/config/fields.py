"""The kinds of value that settings take, and the base of every section.

They forgive what people write in YAML: one value for a list, any letter case, a number for a text.
"""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from faircode.toolkit.basics import spelling


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple | None) else [value]


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _text(value: Any) -> Any:
    return spelling(value) if isinstance(value, int | float) else value


def _on_or_off(value: Any) -> Any:
    """`true` stands for a section with its defaults, and `false` for none."""
    if value is True:
        return {}
    if value is False:
        return None
    return value


def named_sections(value: Any) -> Any:
    """A name, or a list of names, stands for sections of those names with their defaults."""
    if isinstance(value, str | list) and all(isinstance(name, str) for name in _as_list(value)):
        return {name: {} for name in _as_list(value)}
    if isinstance(value, dict):
        return {name: section or {} for name, section in value.items()}
    return value


AnyCase = BeforeValidator(lower)
OneOrMore = BeforeValidator(_as_list)
OnOrOff = BeforeValidator(_on_or_off)
OrJustNames = BeforeValidator(named_sections)
TextOrNumber = BeforeValidator(_text)

Text = Annotated[str, TextOrNumber]
Texts = Annotated[list[Text], OneOrMore]
Name = Annotated[Text, Field(pattern=r"\S")]
Names = Annotated[list[Name], OneOrMore]
Share = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    """The text beneath a setting is what users read. After changing one, run `make settings`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # An unknown key stays, to be refused.
        return {
            key: value
            for key, value in given.items()
            if value is not None or key not in cls.model_fields
        }
