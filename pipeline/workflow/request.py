"""What the command line asked for."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.config.schema import Config, Settings
from pipeline.support.redaction import public_name, without_secrets
from pipeline.support.resources import DEFAULT_CONFIG, PROJECT


@dataclass(frozen=True)
class Request:
    config: Path
    data: str | None = None
    model: str | None = None
    baseline: str | None = None
    changes: tuple[str, ...] = ()
    out: Path | None = None
    tracked: bool = True
    replace: bool = False
    unnamed_run: bool = False  # `mlflow run` made the run, and was given no name for it

    def folder_of(self, section: str, key: str) -> Path:
        """A path typed on the command line is relative to here; one in the config, to that file."""
        typed = getattr(self, section) or any(
            c.startswith(f"{section}.{key}=") for c in self.changes
        )
        return Path() if typed else self.config.parent

    def command(self, config: Config, shareable: Settings, name: str = "run") -> str:
        """The command to reproduce the audit, without what was taken out of the config."""
        shipped = self.config.is_relative_to(DEFAULT_CONFIG.parent)
        file = self.config.relative_to(PROJECT) if shipped else self.config
        words = ["faircode-audit", name, public_name(str(file))]
        for option in ("data", "model", "baseline"):
            if value := getattr(self, option):
                words += [f"--{option}", public_name(value)]
        for key, _, typed in (change.partition("=") for change in self.changes):
            # What a later --set replaced is in neither config, and was never cleaned.
            replaced = sum(other.startswith(f"{key}=") for other in self.changes) > 1
            if (cleaned := _setting(shareable, key)) != _setting(config, key) or replaced:
                typed = json.dumps(cleaned, ensure_ascii=False)
            words += ["--set", f"{key}={without_secrets(typed)}"]
        return shlex.join(words)


def _setting(config: Settings, key: str) -> Any:
    value: Any = config.model_dump(mode="json", exclude_defaults=True)
    for part in key.strip().split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value
