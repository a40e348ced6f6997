"""The gate's reasons for a reader: each said once, and none that the list of harms has given."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from faircode.comparing.harms import Harm
from faircode.counts import TableKey, table_of
from faircode.decision.result import FAILURES
from faircode.findings import Statement
from faircode.present.formats import few
from faircode.present.gate_phrases import is_its_group_worse_off
from faircode.present.gate_sentences import reason_title, worded_reason
from faircode.present.summary.parts import Line, Section
from faircode.present.view import AuditView

_HEADINGS = {
    "pass": "What the pass covers",
    "pass_with_limits": "The limits of this pass",
    "undecided": "Why it is undecided",
    "fail": "Why it fails",
}
# The kinds of reason that say of two groups that their gap is too large, or may be.
_FLAGGED = ("masked_error_gap", "flagged")
_UNSETTLED = ("inconclusive", "undefined", "estimated")


def _pair(about: Statement | Harm) -> tuple[TableKey, frozenset[str | None]]:
    return table_of(about), frozenset((about.group, about.reference))


class Reasons:
    """`harms` are those that the summary lists."""

    def __init__(self, view: AuditView, harms: Sequence[Harm]) -> None:
        self._view = view
        gate = view.gate
        self._tables = {table.name: table for table in view.counts.attributes}
        self._failures = [reason for reason in gate.reasons if reason.code in FAILURES]
        # The groups whose failing gaps the list of harms has given.
        counted = []
        if not view.reported_only.is_matched:
            counted = [harm for harm in harms if not view.reported_only.harm(harm)]
        self._listed = {(harm.attribute, harm.group) for harm in counted}
        self._listed_pairs = {_pair(harm) for harm in counted}
        self.worse_off = {(harm.attribute, harm.group) for harm in view.results.harms}
        for reason in self._failures:
            is_told = reason.code in _FLAGGED and not self._adds_little(reason)
            if is_told and is_its_group_worse_off(reason, view.rules) is not False:
                self.worse_off.add((str(reason.attribute), str(reason.group)))

    def section(self) -> Section:
        """Beside a failure, reasons that only leave a harm open go under what is still open."""
        gate = self._view.gate
        heading = _HEADINGS[gate.decision]
        if gate.passed:
            return Section("reasons", heading, list(self._on_the_pass()))
        first, further = self._sorted(self._failures or gate.reasons)
        kinds = [kind for kind in gate.tally if kind in FAILURES] or list(gate.tally)
        unlisted = sum(gate.tally[kind] for kind in kinds) - len(first) - len(further)
        repeats = sum(map(self._is_a_listed_harm, self._failures))
        intro = ""
        if self._listed:
            intro = "Each flagged gap above is enough to fail it."
            intro += " So is each of these." if first else ""
        return Section(
            "reasons",
            heading,
            first,
            further=further,
            unlisted=unlisted,
            repeats=repeats,
            counted_as="reason",
            intro=intro,
        )

    def beside_a_failure(self) -> tuple[list[Line], list[Line]]:
        """The reasons that would leave it undecided: those to tell, and those that add little."""
        if not self._failures:
            return [], []
        others = [reason for reason in self._view.gate.reasons if reason.code not in FAILURES]
        settled = [own for own in others if own.code not in _UNSETTLED]
        unsettled = [own for own in others if own.code in _UNSETTLED]
        return list(map(self._line, settled)), list(map(self._line, unsettled))

    def _sorted(self, reasons: Sequence[Statement]) -> tuple[list[Line], list[Line]]:
        """Those that add to what has been said, and those that repeat it."""
        first, further = [], []
        told = set()
        for reason in sorted(reasons, key=self._place):
            kind = "flagged" if reason.code in _FLAGGED else reason.code
            subject = (kind, reason.attribute, reason.group)
            if subject in told or self._adds_little(reason) or self._repeats_an_attribute(reason):
                further.append(self._line(reason))
            else:
                first.append(self._line(reason))
                told.add(subject)
        return first, further

    def _place(self, reason: Statement) -> tuple[bool, bool]:
        """A fault of the model comes first, and a group that is better off last."""
        is_a_gap = bool(reason.metric and reason.reference)
        is_favoured = is_a_gap and is_its_group_worse_off(reason, self._view.rules) is False
        return is_a_gap, is_favoured and reason.code in _FLAGGED

    def _is_a_listed_harm(self, reason: Statement) -> bool:
        return reason.code in _FLAGGED and _pair(reason) in self._listed_pairs

    def _adds_little(self, reason: Statement) -> bool:
        """Beside a list of harms, a flagged gap is told only if it is another group's harm.

        Most groups are worse off than a lucky one, and the grid shows who that is.
        """
        if reason.code not in _FLAGGED or not self._listed:
            return False
        if (reason.attribute, reason.group) in self._listed or self._is_a_listed_harm(reason):
            return True
        is_favoured = is_its_group_worse_off(reason, self._view.rules) is False
        return is_favoured or reason.reference != self._tables[str(reason.attribute)].reference

    def _repeats_an_attribute(self, reason: Statement) -> bool:
        """Whether it is about an intersection, and one of its attributes fails in the same way.

        Where a cell is worse off than its attributes explain, the list of harms says so.
        """
        table = self._tables.get(str(reason.attribute))
        parts = table.intersection_of if table else ()
        if not parts or reason.code not in FAILURES:
            return False
        alike = _FLAGGED if reason.code in _FLAGGED else (reason.code,)
        return any(own.attribute in parts and own.code in alike for own in self._failures)

    def _line(self, reason: Statement) -> Line:
        if title := reason_title(reason):
            return Line(reason.message, f"{title}.")
        if not self._view.gate.policy and reason.evidence:
            # An earlier release worded it with the metric's key, and may have kept other evidence.
            with suppress(KeyError):
                reason = worded_reason(reason, self._view.rules)
        kind, _, text = reason.message.partition(": ")
        return Line(text, f"{kind}:") if text else Line(kind)

    def _on_the_pass(self) -> Iterator[Line]:
        gate, naming = self._view.gate, self._view.naming
        if not gate.policy:
            yield Line("An earlier release gave this pass, by its own rules.")
        elif gate.decision == "pass":
            attributes = few(naming.columns(self._view.reported_only.attributes), 8)
            yield Line(
                f"Every group of {attributes} was judged, and the data show its gaps to be within "
                "their tolerances."
            )
        elif gate.not_judged:
            yield Line(
                "Harm to them is neither shown nor ruled out.",
                "The pass does not cover the groups that were not judged.",
            )
        if any(note.code in ("left_open", "cells_withheld") for note in gate.notes):
            yield Line(
                "No gap was found between them that counts against the model. For some, the data "
                "cannot rule one out, which the policy accepts.",
                "Combinations of groups are only screened.",
            )
