"""Write the two files that describe the settings: the JSON Schema, and from it docs/settings.md."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.support.resources import CONFIG_SCHEMA, PROJECT
from tools.json_schema import json_schema

Schema = dict[str, Any]

_OPENING = """\
# Settings

<!-- `make settings` writes this page from the classes in pipeline/config/. Edit those instead. -->

This page lists every setting of `audit.yaml`. To write one, start with
[Configuration](configuration.md).
"""
# The page that explains a section, with examples.
_GUIDES = {
    "data": "[Data](data.md) and [Databases](databases.md)",
    "data.period": "[Monitoring](monitoring.md)",
    "label": "[Configuration](configuration.md#what-really-happened)",
    "groups.NAME": "[Configuration](configuration.md#the-groups)",
    "controls.NAME": "[Explaining a gap](explaining.md#controls)",
    "slices.NAME": "[Explaining a gap](explaining.md#slices)",
    "model": "[Models](models.md) and [Served models](served-models.md)",
    "model.train": "[Models](models.md#training)",
    "model.score": "[Shortlists](shortlists.md)",
    "mitigation": "[Mitigation](mitigation.md)",
    "search": "[Search](search.md)",
    "gate": "[The decision](decision.md#choosing-the-policy)",
    "gate.waive": "[The decision](decision.md#waivers)",
    "report": "[Report](report.md)",
    "report.local_law_144": "[Report](report.md#local-law-144)",
}


def generated_files() -> dict[Path, str]:
    schema = json_schema()
    tables = _Tables(schema["$defs"]).of(schema, path="")
    return {
        CONFIG_SCHEMA: json.dumps(schema, indent=2) + "\n",
        PROJECT / "docs" / "settings.md": "\n".join([_OPENING, *tables]),
    }


class _Tables:
    def __init__(self, definitions: dict[str, Schema]) -> None:
        self.definitions = definitions

    def of(self, section: Schema, path: str) -> Iterator[str]:
        """The section's table, followed by those of the sections within it."""
        rows = []
        inner_tables: list[str] = []
        for key, setting in section["properties"].items():
            name = f"`{key}`"
            if inner := self._section_in(setting, f"{path}.{key}".lstrip(".")):
                inner_section, inner_path = inner
                name = f"[{name}](#{inner_path.replace('.', '').lower()})"
                inner_tables.extend(self.of(inner_section, inner_path))
            is_required = key in section.get("required", ())
            default = "required" if is_required else _default(setting)
            rows.append(f"| {name} | {default} | {self._meaning(setting)} |")
        guide = [f"See {_GUIDES[path]}.", ""] if path in _GUIDES else []
        heading = ["| Setting | Default | Meaning |", "|---|---|---|"]
        yield "\n".join([f"## {path or 'Top level'}", "", *guide, *heading, *rows, ""])
        yield from inner_tables

    def _forms(self, setting: Schema) -> Iterator[Schema]:
        """Each way in which it may be written."""
        if "$ref" in setting:
            yield from self._forms(self.definitions[setting["$ref"].rpartition("/")[2]])
        elif "anyOf" in setting:
            for form in setting["anyOf"]:
                yield from self._forms(form)
        else:
            yield setting

    def _section_in(self, setting: Schema, path: str) -> tuple[Schema, str] | None:
        for form in self._forms(setting):
            if "properties" in form:
                return form, path
            for_each_name = form.get("additionalProperties")
            if isinstance(for_each_name, dict) and path != "names":
                return self._section_in(for_each_name, f"{path}.NAME")
        return None

    def _meaning(self, setting: Schema) -> str:
        meaning: str = setting["description"]
        choices = [value for form in self._forms(setting) for value in form.get("enum", ())]
        if not all(f"`{choice}`" in meaning for choice in choices):
            meaning += " Values: " + ", ".join(f"`{choice}`" for choice in choices) + "."
        return meaning


def _default(setting: Schema) -> str:
    if "default" not in setting:
        return ""
    default = setting["default"]
    values = default if isinstance(default, list) else [default]
    return ", ".join("`" + json.dumps(value).strip('"') + "`" for value in values)


if __name__ == "__main__":
    for file, text in generated_files().items():
        file.write_text(text, encoding="utf-8")
