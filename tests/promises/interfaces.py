"""Each way of asking for an audit, with one form of answer."""

import json
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import mlflow
import pandas as pd

import faircode
from pipeline.config.sections import Audit

_TABLES = (
    "rates", "gaps", "controlled", "strata", "slices", "relabellings", "bounds", "cutoffs",
    "within_lists", "shortlist", "at_equal_score", "periods", "status",
)  # fmt: skip
_FILES = {"gaps": "results_fairness"}
_NUMBERS = count()


@dataclass
class Answer:
    """`passes` is true if the outcome or the gate says so. For monitoring: no alarm stands.

    `published` is all that others get to see, but for times, run ids and the data's fingerprints.
    """

    passes: bool = False
    refusal: str | None = None
    tables: dict = field(default_factory=dict)
    findings: list = field(default_factory=list)
    published: dict = field(default_factory=dict)


def _library_options(subject, groups, more):
    options = subject.options | more
    estimated = options.pop("estimated", None)
    named = {name: name for name in groups} | ({"guessed": estimated} if estimated else {})
    return named, {name: value for name, value in options.items() if value is not None}


def _passes(result):
    return result.outcome == "within_tolerance" or result.gate().passed


def library(cli, subject, table, groups=("group",), **more):
    groups, options = _library_options(subject, groups, more)
    try:
        if subject.is_monitoring:
            result = faircode.monitor("label", "decision", groups, "month", data=table, **options)
        else:
            decision = None if subject.is_shortlist else "decision"
            result = faircode.audit("label", decision, groups, data=table, **options)
    except faircode.InputError as error:
        return Answer(refusal=str(error))
    return Answer(
        passes=not result.alarm if subject.is_monitoring else _passes(result),
        tables={name: getattr(result, name) for name in _TABLES if hasattr(result, name)},
        findings=[(finding.code, finding.message) for finding in result.findings],
    )


def command(cli, subject, table, groups=("group",), **more):
    options = subject.options | more
    groups = {name: {} for name in groups}
    if estimated := options.pop("estimated", None):
        groups["guessed"] = {"probabilities": estimated}
    for name, separator in options.pop("separator", {}).items():
        groups[name]["separator"] = separator
    data = {name: options.pop(name) for name in ("weight", "person") if name in options}
    audit = {name: options.pop(name) for name in Audit.model_fields if name in options}
    model = {"prediction": {"column": "decision", "score": options.pop("score", None)}}
    if subject.is_shortlist:
        cut = {name: options.pop(name) for name in ("top_share", "within") if name in options}
        model = {"score": {"column": "decision", **cut}}
    if subject.is_monitoring:
        data["period"] = "month"
    config = cli.config(table, data, groups=groups, audit=audit, model=model, **options)
    ran = cli.write("monitor" if subject.is_monitoring else "audit", config, "--no-tracking")
    if ran.refused():
        return Answer(refusal=ran.err)
    assert ran.code in (0, 3), ran.err
    terminal = ran.out.partition("Record:")[0].partition("Report:")[0]
    answer = _from_folder(ran.folder, terminal=terminal)
    answer.passes = ran.code == 0 if subject.is_monitoring else answer.passes
    return answer


def evaluator(cli, subject, table, groups=("group",), **more):
    groups, options = _library_options(subject, groups, more)
    folder = Path(f"evaluated{next(_NUMBERS)}")
    config = {"faircode": {"groups": groups, "out": folder} | options}
    try:
        with mlflow.start_run() as run:
            mlflow.models.evaluate(
                data=table,
                targets="label",
                predictions="decision",
                model_type="classifier",
                evaluators=["faircode"],
                evaluator_config=config,
            )
    except faircode.InputError as error:
        return Answer(refusal=str(error))
    return _from_folder(folder, metrics=mlflow.get_run(run.info.run_id).data.metrics)


def _from_folder(folder, **also_published):
    record = json.loads((folder / "audit.json").read_text())
    files = {name: folder / f"{_FILES.get(name, name)}.csv" for name in _TABLES}
    rows = {key: n for key, n in record["provenance"]["data"].items() if key.startswith("rows")}
    for incidental in ("provenance", "settings", "history"):
        record.pop(incidental, None)
    # The report is drawn from the record alone, which `verify` holds it to.
    published = {"record": record, "rows": rows} | also_published
    published |= {file.name: file.read_text() for file in folder.glob("*.csv")}
    is_audit = "results" in record
    return Answer(
        passes=is_audit
        and (record["results"]["outcome"] == "within_tolerance" or not record["gate"]["failures"]),
        tables={name: pd.read_csv(file) for name, file in files.items() if file.exists()},
        findings=[(finding["code"], finding["message"]) for finding in record["findings"]],
        published=published,
    )


PUBLISHING = [command, evaluator]
INTERFACES = [library, *PUBLISHING]
