"""The command line: its arguments, its start and its exit code.

This module imports nothing heavy, so that --help answers at once.
"""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from pipeline.support.garbage import collect_garbage_rarely
from pipeline.support.interruption import interruptible, interrupting_signal
from pipeline.support.version import __version__

_RUN_HELP = "a run id, an output folder, or a registered version such as models:/name/3"
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "config": {"nargs": "?", "help": "the YAML config (default: the synthetic example)"},
    "--data": {"metavar": "DATA", "help": "read this file, folder or database instead"},
    "--model": {"metavar": "URI", "help": "audit this MLflow model instead of the config's"},
    "--baseline": {"metavar": "RUN", "help": f"compare with {_RUN_HELP}"},
    "--set": {"metavar": "KEY=VALUE", "action": "append", "help": "change one setting"},
    "--out": {"metavar": "DIR", "help": "write here (default: a new folder under reports/)"},
    "--no-tracking": {"action": "store_true", "help": "log nothing to MLflow"},
    "--replace": {"action": "store_true", "help": "retire the registered version's earlier audits"},
    "run": {"metavar": "RUN", "help": _RUN_HELP},
    "old": {"metavar": "OLD", "help": _RUN_HELP},
    "new": {"metavar": "NEW", "help": "the same, for the newer version"},
    "data": {"metavar": "DATA", "help": "a file, a folder, an s3:// path or a database's address"},
    "--table": {"metavar": "NAME", "help": "the table, where DATA is a database"},
    "--query": {"metavar": "SQL", "help": "a SELECT statement, instead of --table"},
    "--labels": {"metavar": "DATA", "help": "a second file or table that has the outcomes"},
    "pdf": {"metavar": "REPORT.pdf"},
    "--config": {"metavar": "FILE", "help": "take the policy and tolerances from this file"},
    "--summary": {"metavar": "FILE", "help": "add a Markdown summary to this file"},
    "version": {"metavar": "VERSION", "help": "a registered version, such as models:/name/3"},
    "--by": {"metavar": "NAME", "required": True, "help": "who decides; it is not authenticated"},
    "--conditions": {"metavar": "TEXT", "help": "any conditions, or a rejection's grounds"},
    "--accept": {"metavar": "REASON", "help": "accept the gaps of a version that does not pass"},
    "--until": {"metavar": "DATE", "help": "the approval's last day, such as 2027-03-31"},
    "--reject": {"action": "store_true", "help": "record that the version may not ship"},
    "--alias": {"metavar": "ALIAS", "help": "move this alias to the version, if it may ship"},
    "--pdf": {"metavar": "REPORT.pdf", "help": "attach this signed report, if it verifies"},
}
_AUDITING = (
    "config",
    "--data",
    "--model",
    "--baseline",
    "--set",
    "--out",
    "--no-tracking",
    "--replace",
)
# Each command's purpose and arguments. commands.py has a function of the same name.
_COMMANDS = {
    "run": ("train or load a model, audit it, log it and write the PDF", _AUDITING),
    "init": (
        "write a starter config, audit.yaml, from a table's columns",
        ("data", "--table", "--query", "--labels", "--out"),
    ),
    "samples": ("write invented tables as CSV files, to try things on", ("--out",)),
    "compare": ("report what changed between two audits", ("old", "new", "--out")),
    "gate": ("exit 0 if an audit meets the policy, else 3", ("run", "--config", "--summary")),
    "approve": (
        "record who approves or rejects a version; exit 3 if it may not ship",
        ("version", "--by", "--conditions", "--accept", "--until", "--reject", "--alias", "--pdf"),
    ),
    "status": ("list every model's state; exit 3 if one serves unapproved", ("--out",)),
    "monitor": ("follow dated decisions; exit 3 while an alarm stands", _AUDITING),
    "report": ("render the report again from a record", ("run", "--out")),
    "verify": ("check a PDF against the counts inside it", ("pdf", "--data")),
    "train": ("only train, log and register the model", ("config", "--data", "--set")),
    "audit": ("like run, without the PDF and HTML", _AUDITING),
}
# Where an argument means something else for one command.
_OWN_HELP = {
    ("init", "--out"): "write audit.yaml here (default: this folder)",
    ("samples", "--out"): "write them here (default: this folder)",
    ("monitor", "config"): "the YAML config (default: a synthetic example)",
    ("monitor", "--baseline"): "this release audit, or the version that made the decisions",
    ("monitor", "--replace"): argparse.SUPPRESS,
    ("verify", "--data"): "also check that this is the audited data",
}
# These keep MLflow quiet, and make it give up soon on a server that does not answer.
_MLFLOW_DEFAULTS = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="faircode-audit",
        description="Audit a model for unequal treatment of groups.",
        epilog="Exit codes: 0 done, 2 bad input, 3 an alarm, a refusal or a failed check.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, arguments) in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        for argument in arguments:
            action = command.add_argument(argument, **_ARGUMENTS[argument])
            action.help = _OWN_HELP.get((name, argument), action.help)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit code."""
    arguments = _parser().parse_args(argv)
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    for name, value in _MLFLOW_DEFAULTS.items():
        os.environ.setdefault(name, value)
    try:
        with interruptible():
            from pipeline.cli import commands, progress

            with progress.shown():
                exit_code: int = getattr(commands, arguments.command)(arguments)
    except (Exception, KeyboardInterrupt) as error:
        return _exit_code_of(error)
    return exit_code


def _exit_code_of(error: BaseException) -> int:
    """After a signal it is 128 plus the signal's number, as in a shell, and nothing is printed."""
    if number := interrupting_signal():
        return 128 + number
    if isinstance(error, KeyboardInterrupt):
        return 128 + signal.SIGINT
    from pipeline.cli.terminal import explain

    return explain(error)


def start() -> None:
    collect_garbage_rarely()
    exit_code = main()
    gc.freeze()  # spares the last scan, at exit
    sys.exit(exit_code)
