"""Read YAML as people mean it.

`no`, `01` and `2024-01-01` stay text, and a repeated key is an error.
"""

import re
from typing import Any, ClassVar

import yaml

from faircode.toolkit.basics import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000

_PLAIN_TYPES = {
    "null": r"~|null|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(?:0|[1-9]\d{0,17})",
    "float": r"-?(?:0|[1-9]\d*)(?:\.\d+|(?:\.\d+)?[eE][-+]?\d{1,2})",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is set twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag, _pattern in _PLAIN_TYPES.items():
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None
    )


def parse_yaml(text: str, origin: str) -> Any:
    try:
        _check_size(text, origin)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{origin}{line} is not valid YAML: {error.problem}. Check the indentation (spaces, "
            "not tabs), and put quotes around values that hold : # ? or brackets."
        ) from error
    except InputError:  # it is a ValueError too, and already has its message
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{origin} is not a YAML text file: {error}") from error


def _check_size(text: str, origin: str) -> None:
    """Count values as if aliases were written out, before anything is built from them."""
    values = 0
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, values))
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_nodes) > MAX_DEPTH or values > MAX_VALUES:
            raise InputError(
                f"{origin} passes the limit of {MAX_DEPTH} levels of nesting or {MAX_VALUES:,} "
                "values. Check that it is the config file."
            )
