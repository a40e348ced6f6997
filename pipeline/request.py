"""What the command line asked for."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.config.schema import LOCATIONS, Config
from pipeline.data.source import public_name
from pipeline.resources import DEFAULT_CONFIG, PROJECT


@dataclass(frozen=True)
class Request:
    config: Path
    data: str | None = None
    model: str | None = None
    baseline: str | None = None
    changes: tuple[str, ...] = ()
    out: Path | None = None
    tracked: bool = True

    def folder_of(self, section: str, key: str) -> Path:
        """A path typed on the command line is relative to here; one in the config, to that file."""
        typed = getattr(self, section) or any(
            c.startswith(f"{section}.{key}=") for c in self.changes
        )
        return Path() if typed else self.config.parent

    def command(self, shareable: Config) -> str:
        """The command to reproduce the audit. Changed values come from the cleaned config."""
        shipped = self.config.is_relative_to(DEFAULT_CONFIG.parent)
        config = self.config.relative_to(PROJECT) if shipped else self.config
        words = ["faircode-audit", "run", public_name(str(config))]
        for option in ("data", "model", "baseline"):
            if value := getattr(self, option):
                words += [f"--{option}", public_name(value)]
        for key, _, typed in (change.partition("=") for change in self.changes):
            if key.strip() in LOCATIONS or any(k.startswith(f"{key.strip()}.") for k in LOCATIONS):
                cleaned: Any = shareable.model_dump(mode="json", exclude_defaults=True)
                for part in key.strip().split("."):
                    cleaned = cleaned.get(part)
                typed = json.dumps(cleaned, ensure_ascii=False)
            words += ["--set", f"{key}={typed}"]
        return shlex.join(words)
