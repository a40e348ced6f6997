"""What the command line asked for, and how to write it down so that it can be repeated."""

import json
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.config.schema import Config, Settings
from pipeline.support.redaction import public_name, without_secrets
from pipeline.support.resources import DEFAULT_CONFIG, PROJECT
from pipeline.workflow.options import Options


@dataclass(frozen=True)
class Request:
    config: Path
    data: str | None = None
    model: str | None = None
    changes: tuple[str, ...] = ()  # each --set, as KEY=VALUE
    options: Options = field(default_factory=Options)

    @property
    def data_folder(self) -> Path:
        if self._times_set("data.connection"):
            return Path()
        return self._folder_of("data.path", self.data)

    @property
    def label_folder(self) -> Path:
        return self._folder_of("label.path", None)

    @property
    def model_folder(self) -> Path:
        return self._folder_of("model.uri", self.model)

    def _folder_of(self, key: str, argument: str | None) -> Path:
        """A path typed on the command line is relative to here; one in the config, to that file."""
        if argument or self._times_set(key):
            return Path()
        return self.config.parent

    def _times_set(self, key: str) -> int:
        return sum(change.startswith(f"{key}=") for change in self.changes)

    def command(self, name: str, config: Config, shareable: Settings) -> str:
        """The command line, without the secrets that `shareable` lacks and `config` has."""
        file = self.config
        if file.is_relative_to(DEFAULT_CONFIG.parent):  # one of the examples
            file = file.relative_to(PROJECT)
        words = ["faircode-audit", name, public_name(str(file))]
        locations = {
            "--data": self.data,
            "--model": self.model,
            "--baseline": self.options.baseline,
        }
        for option, location in locations.items():
            if location:
                words += [option, public_name(location)]
        for change in self.changes:
            words += ["--set", self._cleaned(change, config, shareable)]
        return shlex.join(words)

    def _cleaned(self, change: str, config: Config, shareable: Settings) -> str:
        key, _, value = change.partition("=")
        cleaned = _setting(shareable, key)
        # A value that a later --set replaced is in neither config, so nothing has cleaned it.
        if cleaned != _setting(config, key) or self._times_set(key) > 1:
            value = json.dumps(cleaned, ensure_ascii=False)
        return f"{key}={without_secrets(value)}"


def _setting(config: Settings, key: str) -> Any:
    """The value of a dotted key, or None where it is the default."""
    value: Any = config.model_dump(mode="json", exclude_defaults=True)
    for part in key.strip().split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value
