"""Give each candidate of a search an MLflow run, beneath that of the audit.

A key means the same in every run. So a candidate that was audited on the test rows has an audit's
keys and tables, and the figures of the validation rows have keys of their own.
"""

from collections.abc import Sequence

from faircode.toolkit.results import AuditResult
from faircode.toolkit.wording import DECISION_TITLES, shortened
from pipeline.record.schema import Candidate, Record
from pipeline.record.search_summary import starting_model_lines
from pipeline.record.search_words import changes_in_words, standing_in_words
from pipeline.support.markdown import markdown_text
from pipeline.tracking import entries
from pipeline.tracking.audits import log_entries, log_tables
from pipeline.tracking.session import NOTE_TAG, Run

_LONGEST_NAME = 120


def log_candidates(run: Run, record: Record, results: Sequence[AuditResult | None]) -> None:
    """`results` has the audit of each candidate that was audited on the test rows."""
    if record.search is None:
        return
    described = zip(record.alternatives, changes_in_words(record), results, strict=True)
    for number, (candidate, change, result) in enumerate(described, start=1):
        tags = {
            "mlflow.parentRunId": run.id,
            "faircode.chosen": str(candidate.chosen).lower(),
            "faircode.fitted_with_groups": str(candidate.was_fitted_with_groups).lower(),
            NOTE_TAG: _description(run, record, number, change),
        }
        metrics = _validation_metrics(candidate)
        if candidate.error:
            tags["faircode.error"] = candidate.error
        if candidate.decision:
            tags |= entries.decision_tags(candidate.decision)
        if result:
            metrics = entries.audit_metrics(result, passed=candidate.passed) | metrics
            tags |= entries.verdict_tags(result.results, result.findings)
        name = shortened(
            f"{number}. {'Chosen: ' if candidate.chosen else ''}{change}", _LONGEST_NAME
        )
        created = run.client.create_run(run.experiment_id, tags=tags, run_name=name)
        child = Run(run.client, created.info.run_id, run.experiment_id)
        log_entries(child, metrics=metrics, params=_parameters(candidate))
        if result:
            log_tables(child, result)
        run.client.set_terminated(child.id, "FAILED" if candidate.error else "FINISHED")


def _validation_metrics(candidate: Candidate) -> dict[str, float]:
    """Those rows are the only ones that all candidates decided."""
    figures = {
        "worst gap": candidate.share_of_limit,
        "accuracy": candidate.rate("accuracy"),
        "recall": candidate.rate("true_positive_rate"),
        "AUC": candidate.auc,
        "selected": candidate.rate("selection_rate"),
        "odds gap": candidate.gap("equalized_odds_diff"),
        "parity gap": candidate.gap("demographic_parity_diff"),
    }
    return {f"validation/{name}": value for name, value in figures.items() if value is not None}


def _parameters(candidate: Candidate) -> dict[str, str]:
    params = {"model.train.family": candidate.model, "model.train.strategy": candidate.strategy}
    for name, value in candidate.edits.model_dump(exclude_defaults=True).items():
        text = ", ".join(value) if isinstance(value, list) else str(value)
        params[f"search.{name}"] = shortened(text, 500)
    return params


def _description(run: Run, record: Record, number: int, change: str) -> str:
    assert record.search is not None
    candidate = record.alternatives[number - 1]
    paragraphs = [f"**Model {number} of [this search]({run.link}):** {markdown_text(change)}."]
    if standing := standing_in_words(candidate):
        paragraphs.append(f"{markdown_text(standing.removesuffix('.'))}.")
    accuracy, share = candidate.rate("accuracy"), candidate.share_of_limit
    if accuracy is not None and share is not None:
        paragraphs.append(
            f"On the validation rows its accuracy is {accuracy:.1%}, and its worst gap takes up "
            f"{share:.0%} of its tolerance."
        )
    if candidate.decision:
        paragraphs.append(
            f"Its audit on the test rows: {DECISION_TITLES[candidate.decision].lower()}."
        )
    if number == 1 and candidate.masked_gap and not record.search.is_listed:
        paragraphs += [markdown_text(str(line)) for line in starting_model_lines(record)]
    if candidate.was_fitted_with_groups:
        paragraphs.append("It used the groups while fitting.")
    return "\n\n".join(paragraphs)
