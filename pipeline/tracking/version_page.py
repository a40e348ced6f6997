"""A version's description: its decision, and a list of its audits, whose links can be clicked.

People write in that description too. So our lines are edited where they stand, and no other
character is touched.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Self

from mlflow import MlflowClient, MlflowException

from faircode.toolkit.wording import DECISION_TITLES, WARNING, repeats_warning, shortened
from pipeline.record.schema import Earlier
from pipeline.record.serving import serving_caveat
from pipeline.support.markdown import markdown_text
from pipeline.tracking.entries import (
    DECISION_TAG,
    GATE_TAG,
    HEADLINE_TAG,
    OUTCOME_TAG,
    SUMMARY_TAG,
    WARNING_TAG,
)
from pipeline.tracking.run_page import LONGEST
from pipeline.tracking.session import Run
from pipeline.tracking.version_tags import HARM_TAG, VersionAudit

_HEADING = "**Fairness audits**"
_LONGEST_SUMMARY = 2_000  # so that an audit of very many small groups still fits the description
_RETIRED = " (retired)"
_WARNING = f" **{WARNING}.**"
_BLANK_LINE_OR_END = re.compile(r"\r?\n[ \t]*\r?\n|\s*\Z")
_LEADING_STATES = re.compile(r"(?:[^\n]* \(fairness [a-z]+\)(?:\r?\n\r?\n|\Z))*")
_LONGEST_TERMS = 60
STORE_LIMIT = 5_000


@dataclass(frozen=True)
class StateLine:
    """A paragraph that is replaced as the state changes. It is known by its start and its end."""

    start: str  # a pattern
    subject: str
    is_first: bool = False

    @property
    def _pattern(self) -> str:
        return rf"{self.start} \(fairness {self.subject}\)"

    def put(self, description: str, text: str) -> str:
        """A new one follows those that open the description."""
        line = f"{text} (fairness {self.subject})"
        updated, times_found = re.subn(self._pattern, lambda _: line, description, count=1)
        if times_found:
            return updated
        leading = None if self.is_first else _LEADING_STATES.match(description)
        place = leading.end() if leading else 0
        return "\n\n".join(filter(None, [description[:place].rstrip(), line, description[place:]]))

    def removed_from(self, description: str) -> str:
        return re.sub(self._pattern, "", description, count=1)


_DECISION_LINE = StateLine(
    rf"(?:{'|'.join(DECISION_TITLES.values())})(?: (?:at|on) [^\n]*?)?", "decision", is_first=True
)


@dataclass(frozen=True)
class Entry:
    """An audit's line. It has no links where its run is gone, hidden, or in another store."""

    audit: VersionAudit
    name: str | None = None
    link: str | None = None
    report_link: str | None = None
    summary: str | None = None  # as Markdown
    harm: str | None = None
    day: date | None = None

    @classmethod
    def look_up(
        cls, client: MlflowClient, audit: VersionAudit, *, with_report: bool = True
    ) -> Self:
        try:
            stored = client.get_run(audit.run_id)
            info = stored.info
            run = Run(client, audit.run_id, info.experiment_id)
            report_link = run.report_link if with_report and run.has_report() else None
        except MlflowException:
            return cls(audit)
        name = markdown_text(shortened(info.run_name or audit.run_id, 80))
        summary = markdown_text(shortened(stored.data.tags.get(SUMMARY_TAG, ""), _LONGEST_SUMMARY))
        day = datetime.fromtimestamp(info.start_time / 1000, UTC).date()
        if headline := stored.data.tags.get(HEADLINE_TAG):  # a team's own run may be far older
            day = datetime.fromisoformat(Earlier.model_validate_json(headline).created).date()
        return cls(audit, name, run.link, report_link, summary, stored.data.tags.get(HARM_TAG), day)

    @property
    def _earlier_verdict(self) -> str:
        """As the releases wrote it whose audits had no summary."""
        verdicts = self.audit.verdicts
        text = verdicts[OUTCOME_TAG].replace("_", " ")
        if GATE_TAG in verdicts:
            text += f", gate {verdicts[GATE_TAG]}"
        if self.audit.terms:
            text += f" {markdown_text(self.audit.terms)}; as served it may decide otherwise"
        return text

    @property
    def _caveat(self) -> str:
        return f" {markdown_text(serving_caveat(self.audit.terms))}" if self.audit.terms else ""

    def _verdict(self, summary: str) -> str:
        text = f"**{summary}**"
        if self.audit.verdicts.get(WARNING_TAG) == "confirmed" and not repeats_warning(summary):
            text += _WARNING
        return text + self._caveat

    @property
    def pattern(self) -> str:
        """Matches what this or an earlier release wrote for the audit."""
        run_id = re.escape(self.audit.run_id)
        address = rf"[^\s)]*/runs/{run_id}[^\s)]*"
        verdict = (
            rf"\*\*(?P<summary>(?:\\.|[^\\*\n])*)\*\*(?:{re.escape(_WARNING)})?"
            rf"{re.escape(self._caveat)}"
        )
        return (
            rf"(?:\[(?P<name>(?:\\.|[^\\\[\]\n])*)\]\((?P<link>{address})\)|Run {run_id})"
            rf": (?:{verdict}|{re.escape(self._earlier_verdict)})(?:{re.escape(_RETIRED)})?"
            rf"(?:\.? \[PDF\]\((?P<report_link>{address})\))?"
        )

    def text(self, written: re.Match[str] | None = None) -> str:
        """A name that is already `written` may be someone's own, so it stays."""
        old = written.groupdict() if written else {}
        name = old.get("name") or self.name
        link = self.link or old.get("link")
        report_link = self.report_link or old.get("report_link")
        decision = self.audit.verdicts.get(DECISION_TAG)
        summary = self.summary or old.get("summary")
        if decision and not summary:
            summary = f"{DECISION_TITLES[decision]}."
        text = f"[{name}]({link})" if link else f"Run {self.audit.run_id}"
        text += f": {self._verdict(summary) if summary else self._earlier_verdict}"
        if self.audit.retired_by:
            text += _RETIRED
        if report_link:
            text += f"{'' if summary else '.'} [PDF]({report_link})"
        return text


def with_decision(description: str, tag: str | None) -> str:
    """`tag` is the version's decision, such as "pass at cutoff 0.2".

    The registry's list shows a description's first few words, unrendered, so this has no markup.
    """
    if tag is None:
        return description
    decision, _, terms = tag.partition(" ")
    line = f"{DECISION_TITLES[decision]} {markdown_text(shortened(terms, _LONGEST_TERMS))}"
    text = _DECISION_LINE.put(description, line.strip())
    if len(text) > STORE_LIMIT:  # no decision is better than an outdated one
        return _DECISION_LINE.removed_from(description)
    return text


def with_entries(description: str, entries: Sequence[Entry]) -> str:
    """`entries` come worst first. Where room runs out, the last ones are left out."""
    for count in range(len(entries), 0, -1):
        text = _edited(description, listed=entries[:count], left_out=entries[count:])
        if len(text) <= LONGEST:
            return text
    return description


def _edited(text: str, listed: Sequence[Entry], left_out: Sequence[Entry]) -> str:
    for entry in left_out:
        text = re.sub(rf"\r?\n- {entry.pattern}(?=\r?\n|\Z)", "", text)
    for entry in listed:
        text, times_found = re.subn(entry.pattern, entry.text, text)
        if not times_found:
            text = with_line(text, f"- {entry.text()}", _HEADING)
    return text


def with_line(text: str, line: str, heading: str) -> str:
    """At the list's end, so that a remark stays beneath the audit that it was made on."""
    if heading not in text:
        above = f"{text}\n\n" if text else ""
        return f"{above}{heading}\n\n{line}"
    after_heading = text.index(heading) + len(heading)
    first_item = re.compile(r"^- ", re.MULTILINE).search(text, after_heading)
    end = _BLANK_LINE_OR_END.search(text, first_item.start() if first_item else after_heading)
    place = end.start() if end else len(text)
    return f"{text[:place]}\n{line}{text[place:]}"
