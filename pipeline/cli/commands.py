"""One function for each command. Each reads its arguments, prints, and returns the exit code.

The work itself is done in `pipeline.workflow`.
"""

from argparse import Namespace
from datetime import date
from pathlib import Path

from faircode.toolkit.basics import InputError
from pipeline.cli import results
from pipeline.cli.terminal import say
from pipeline.sources.source import expanded, local_source
from pipeline.support.resources import DEFAULT_CONFIG, PROJECT
from pipeline.workflow.from_files import run_request
from pipeline.workflow.judging import run_gate
from pipeline.workflow.options import Options
from pipeline.workflow.release import ReleaseAudit
from pipeline.workflow.republishing import compare_audits, report_again
from pipeline.workflow.request import Request
from pipeline.workflow.starting import write_samples, write_starter_config

DONE = 0
FAILED = 3


def run(arguments: Namespace) -> int:
    results.print_finished(run_request(_request(arguments), ReleaseAudit()))
    return DONE


def audit(arguments: Namespace) -> int:
    results.print_finished(run_request(_request(arguments, with_report=False), ReleaseAudit()))
    return DONE


def monitor(arguments: Namespace) -> int:
    from pipeline.workflow.monitoring import Monitor

    request = _request(arguments, example=DEFAULT_CONFIG.with_name("monitoring.yaml"))
    finished = run_request(request, Monitor())
    results.print_finished(finished)
    return FAILED if finished.analysed.record.in_alarm else DONE


def train(arguments: Namespace) -> int:
    from pipeline.workflow.training import run_training

    tracked_run, version = run_training(_request(arguments))
    results.print_version(version)
    results.print_run(tracked_run)
    return DONE


def report(arguments: Namespace) -> int:
    results.print_republished(report_again(arguments.run, _path(arguments.out)))
    return DONE


def compare(arguments: Namespace) -> int:
    results.print_republished(compare_audits(arguments.old, arguments.new, _path(arguments.out)))
    return DONE


def gate(arguments: Namespace) -> int:
    summary = Path(arguments.summary) if arguments.summary else None
    verdict = run_gate(arguments.run, _path(arguments.config), summary, results.print_verdict)
    return DONE if verdict.passed else FAILED


def approve(arguments: Namespace) -> int:
    from pipeline.cli.registry import print_outcome
    from pipeline.workflow.approving import ApprovalRequest, run_approval

    request = ApprovalRequest(
        version=arguments.version,
        by=" ".join(arguments.by.split()),
        conditions=_text(arguments.conditions),
        accept=_text(arguments.accept),
        until=_day(arguments.until),
        reject=arguments.reject,
        alias=_text(arguments.alias),
        pdf=_path(arguments.pdf),
    )
    outcome = run_approval(request)
    print_outcome(outcome)
    return FAILED if outcome.problems else DONE


def status(arguments: Namespace) -> int:
    from pipeline.cli.registry import print_status, print_status_files
    from pipeline.workflow.status import run_status

    found, folder = run_status(_path(arguments.out), print_status)
    print_status_files(folder)
    return FAILED if found.needing_attention else DONE


def verify(arguments: Namespace) -> int:
    from pipeline.review.verify import verify_report

    data = local_source(arguments.data, Path()) if arguments.data else None
    problems, scope = verify_report(Path(arguments.pdf), data)
    results.print_verification(problems, scope, with_data=data is not None)
    return FAILED if problems else DONE


def init(arguments: Namespace) -> int:
    target = write_starter_config(
        arguments.data,
        _path(arguments.out) or Path(),
        table=arguments.table,
        query=arguments.query,
        labels=arguments.labels,
    )
    say(f"Wrote {target}. Fill in what it marks, then run: faircode-audit run {target}")
    return DONE


def samples(arguments: Namespace) -> int:
    for file in write_samples(_path(arguments.out) or Path()):
        say(f"Wrote {file}")
    return DONE


def _request(
    arguments: Namespace, *, example: Path = DEFAULT_CONFIG, with_report: bool = True
) -> Request:
    """`example` is the config to use where none is named."""
    # MLproject passes "" for an argument that was left out.
    given = {key: value for key, value in vars(arguments).items() if value}
    config = _path(given.get("config")) or example
    if not config.exists() and config.parts[0] == "examples":
        config = PROJECT / config
    options = Options(
        baseline=given.get("baseline"),
        out=_path(given.get("out")),
        with_report=with_report,
        replace="replace" in given,
        tracked="no_tracking" not in given,
    )
    changes = tuple(given.get("set", ()))
    return Request(config, given.get("data"), given.get("model"), changes, options)


def _text(argument: str | None) -> str | None:
    return (argument or "").strip() or None


def _day(argument: str | None) -> date | None:
    if not (text := _text(argument)):
        return None
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InputError(f"--until is {text!r}. Write it like 2027-03-31.") from None


def _path(argument: str | None) -> Path | None:
    return expanded(argument) if argument else None
