"""One function for each command. Each returns the exit code."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill

from faircode.counting.engines import fetch
from faircode.errors import InputError
from faircode.findings import Statement
from faircode.present.wording import series
from faircode.values import spelling
from pipeline.cli.terminal import bullet, print_summary, say
from pipeline.config.loading import read_policy
from pipeline.config.sections import Data
from pipeline.config.starter import starter_config
from pipeline.outputs.files import PAGE_FILE, output_files
from pipeline.outputs.folder import OutputFolder, is_among
from pipeline.outputs.stored import Stored, open_audits, open_fullest, open_records
from pipeline.record.migration import parse_any
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import RECORD_FILE, REPORT_FILE, GateResult, Record
from pipeline.record.serving import audited_terms, serving_caveat
from pipeline.review.compare import stored_correlations, with_comparison
from pipeline.review.gate import apply_gate, gate_lines, gate_markdown, with_gate
from pipeline.sources.columns import Wanted
from pipeline.sources.engines import open_table
from pipeline.sources.source import expanded, file_sha256, local_source
from pipeline.support.prerequisites import PANGO_MISSING, has_pango
from pipeline.support.resources import DEFAULT_CONFIG, PROJECT
from pipeline.workflow import steps as workflow
from pipeline.workflow.request import Request

FAILED = 3


def _request(arguments: Namespace, example: Path = DEFAULT_CONFIG) -> Request:
    given = {key: value for key, value in vars(arguments).items() if value}  # MLproject passes ""
    config = expanded(given.get("config", str(example)))
    if not config.exists() and config.parts[0] == "examples":
        config = PROJECT / config
    return Request(
        config,
        given.get("data"),
        given.get("model"),
        given.get("baseline"),
        tuple(given.get("set", ())),
        _out(arguments),
        tracked="no_tracking" not in given,
        replace="replace" in given,
        unnamed_run=arguments.unnamed_run,
    )


def _out(arguments: Namespace) -> Path | None:
    return expanded(out) if (out := getattr(arguments, "out", None)) else None


@contextmanager
def _writing(out: Path | None, *, with_report: bool = True) -> Iterator[None]:
    if with_report and not has_pango():
        raise InputError(PANGO_MISSING)
    record = out / RECORD_FILE if out else None
    before = record.stat().st_mtime_ns if record and record.is_file() else None
    try:
        yield
    except InputError as error:
        if record and before and record.stat().st_mtime_ns == before:
            raise InputError(f"{error}\nThe files in {out} are from an earlier run.") from error
        raise


def run(arguments: Namespace, *, with_report: bool = True) -> int:
    request = _request(arguments)
    with _writing(request.out, with_report=with_report):
        finished = workflow.run_audit(request, with_report=with_report)
    _print_finished(finished)
    return 0


def monitor(arguments: Namespace) -> int:
    from pipeline.workflow.monitoring import run_monitoring

    request = _request(arguments, DEFAULT_CONFIG.with_name("monitoring.yaml"))
    with _writing(request.out):
        finished = run_monitoring(request)
    _print_finished(finished)
    assert isinstance(finished.record, Monitoring)
    return FAILED if finished.record.in_alarm else 0


def _print_finished(finished: workflow.Finished) -> None:
    print_summary(finished.record)
    say(f"{'Report' if finished.file.name == REPORT_FILE else 'Record'}: {finished.file}")
    if version := finished.record.provenance.model.registered:
        say("Model:  models:/{}/{}".format(*version))
    if finished.run:
        say(f"Run:    {finished.run.id}\nMLflow: {finished.run.how_to_open}")


def audit(arguments: Namespace) -> int:
    return run(arguments, with_report=False)


def train(arguments: Namespace) -> int:
    tracked, (name, version) = workflow.run_training(_request(arguments))
    say(f"Model:  models:/{name}/{version}\nRun:    {tracked.id}\nMLflow: {tracked.how_to_open}")
    return 0


def _publish(arguments: Namespace, load: Callable[[], Stored[AnyRecord]]) -> int:
    """Write a stored audit's files; under `mlflow run`, also to the run that it made."""
    with _writing(_out(arguments)), workflow.tracking("MLFLOW_RUN_ID" in os.environ) as tracked:
        stored = load()
        files, output = output_files(stored), OutputFolder(_out(arguments), stored.read_from)
        file = output.write(files, stored.record.settings.name) / REPORT_FILE
        if tracked:
            from pipeline.tracking.audits import log_files
            from pipeline.tracking.session import logging_failure

            with logging_failure(f"The report is in {file}"):
                log_files(tracked, files)
        has_run = stored.record.provenance.run_id and (tracked or not stored.read_from)
        if has_run and isinstance(stored.record, Record):
            _add_to_its_run(
                stored.record,
                stored.content,
                {name: files[name] for name in (REPORT_FILE, PAGE_FILE)},
            )
    print_summary(stored.record)
    say(f"Report: {file}")
    return 0


def _add_to_its_run(record: Record, content: bytes, report: dict[str, bytes]) -> None:
    from pipeline.tracking.audits import add_report
    from pipeline.tracking.session import store_failure

    try:
        with store_failure("The report was not added to the audit's run"):
            add_report(record, content, report)
    except InputError as error:  # whoever may only read the store still gets the report
        bullet(str(error))


def report(arguments: Namespace) -> int:
    return _publish(arguments, lambda: open_records(arguments.run, parse_any)[0])


def compare(arguments: Namespace) -> int:
    def compared() -> Stored[Record]:
        new = open_fullest(arguments.new)
        old = open_fullest(arguments.old, new.record.spec)
        paired = stored_correlations(old.record, new.record)
        record = with_gate(with_comparison(old.record, new.record, paired))
        return Stored(record, record.to_json(), new.decisions, old.read_from + new.read_from)

    return _publish(arguments, compared)


def gate(arguments: Namespace) -> int:
    with workflow.tracking("MLFLOW_RUN_ID" in os.environ) as tracked:
        results = _judge(arguments)
        if tracked:
            from pipeline.tracking.audits import log_gate
            from pipeline.tracking.session import logging_failure

            with logging_failure():
                log_gate(tracked, results)
    return 0 if all(result.passed for result in results) else FAILED


def _judge(arguments: Namespace) -> list[GateResult]:
    audits, config = open_audits(arguments.run), expanded(arguments.config or "")
    if (summary := Path(arguments.summary or "")).is_file() and (
        is_among(summary, [*audits[0].read_from, config])
        or file_sha256(summary) in (stored.record.provenance.data.sha256 for stored in audits)
    ):
        raise InputError("--summary names one of the audit's inputs. Name another file.")
    policy, limits = read_policy(config) if arguments.config else (None, {})
    results = []
    for record in (stored.record for stored in audits):
        result = apply_gate(record, policy or record.settings.gate, replace(record.spec, **limits))
        results.append((record, _with_caveat(result, record)))
    passed = all(result.passed for _, result in results)
    verdict = "passed" if passed else "failed"
    terms = sorted({audited_terms(record) for record, _ in results})
    if all(terms):  # no audit judged the model as it serves
        verdict += f" {series(terms)}"
    say(f"Gate {verdict}: {audits[0].record.settings.name}")
    for record, result in results:
        if results[1:]:
            say(f"\nAudit {record.provenance.run_id} {'passes' if result.passed else 'fails'}.")
        for line in gate_lines(result):
            bullet(line)
    if results[1:] and not passed:
        say("\nA version fails while any of its audits does. `run --replace` retires earlier ones.")
    if arguments.summary:
        try:
            with summary.open("a", encoding="utf-8") as file:
                file.writelines(gate_markdown(result, record) for record, result in results)
        except OSError as error:
            raise InputError(f"--summary cannot be written: {error}") from error
    return [result for _, result in results]


def _with_caveat(result: GateResult, record: Record) -> GateResult:
    """As a note, it reaches the terminal, the summary and the gate's own run."""
    if not (terms := audited_terms(record)):
        return result
    caveat = Statement(code="not_as_served", message=serving_caveat(terms))
    return result.model_copy(update={"notes": [caveat, *result.notes]})


def verify(arguments: Namespace) -> int:
    from pipeline.review.verify import verify_report

    data = local_source(arguments.data, Path()) if arguments.data else None
    problems, scope = verify_report(Path(arguments.pdf), data)
    checked = "the report, its counts and the data" if data else "the report and its counts"
    say("Verification failed:" if problems else f"Verified: {checked} agree.")
    for problem in problems:
        bullet(problem)
    for line in scope:
        say(fill(line, 100))
    return FAILED if problems else 0


def init(arguments: Namespace) -> int:
    target = (_out(arguments) or Path()) / "audit.yaml"
    source = local_source(arguments.table, Path())
    with (
        TemporaryDirectory() as scratch,
        open_table(source, Data(path=source.name), Wanted(others=True), Path(scratch)) as table,
    ):
        sample = fetch(table.frame.select(*map(table.column, table.names)).head(20_000))
    path = Path(os.path.relpath(arguments.table, target.parent)).as_posix()
    name = source.name.partition(".")[0] or "audit"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8") as file:
            file.write(
                starter_config(name, path, sample.set_axis([*map(spelling, table.names)], axis=1))
            )
    except OSError as error:
        raise InputError(
            f"{target} was not written ({error.strerror}). Use another --out."
        ) from error
    say(f"Wrote {target}. Fill in what it marks, then run: faircode-audit run {target}")
    return 0
