"""What the command line asked for."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from pipeline.data.source import public_name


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

    @property
    def command(self) -> str:
        words = ["faircode-audit", "run", public_name(str(self.config))]
        for option in ("data", "model", "baseline"):
            if value := getattr(self, option):
                words += [f"--{option}", public_name(value)]
        for key, _, value in (change.partition("=") for change in self.changes):
            words += ["--set", f"{key}={public_name(value)}"]
        return shlex.join(words)
