"""Folders that stand at the top of a checkout, and inside this package once installed."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
PROJECT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
TEMPLATES = PROJECT / "templates"
DEFAULT_CONFIG = PROJECT / "examples" / "lending.yaml"
CONFIG_SCHEMA = _PACKAGE / "config" / "audit.schema.json"
