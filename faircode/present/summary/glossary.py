"""Explains each term on the first pages where it first appears, and only there."""

import re

from faircode.spec import Rules
from faircode.tasks import task_of

_TERMS = {
    "gap": "the difference between two groups",
    "tolerance": "the largest gap that the policy accepts",
    "flagged": "seen beyond its tolerance, and too large to be chance",
    "cleared": "shown to be within its tolerance",
    "interval": "the range in which the true figure very probably lies",
    "label": "the outcome as it was recorded",
    "reference": "the group that the others are compared with",
    "waiver": "an exception to the policy, with a stated reason",
    "control": "a factor that is held equal when groups are compared",
    "proxy": "an input that gives a person’s group away",
    "cutoff": "the score from which the model says yes",
}
# The forms in which a term can appear, where that is more than a plural.
_FORMS = {"waiver": "waive[rd]", "proxy": "prox(?:y|ies)", "cleared": "clear(?:ed)?"}


class Glossary:
    def __init__(self, rules: Rules) -> None:
        self._unexplained = _TERMS | task_of(rules).words.terms(rules)

    def new_terms(self, text: str) -> list[tuple[str, str]]:
        """The terms of this text that no earlier one had, with their meanings, as they appear."""
        places = {}
        for term in self._unexplained:
            if found := re.search(rf"\b{_FORMS.get(term, term)}s?\b", text, re.IGNORECASE):
                places[term] = found.start()
        found_terms = [
            (term, self._unexplained.pop(term)) for term in sorted(places, key=places.__getitem__)
        ]
        # A meaning may use terms of its own.
        meanings = " ".join(meaning for _, meaning in found_terms)
        return found_terms + self.new_terms(meanings) if found_terms else []

    def skip(self, term: str) -> str:
        """For a term that the page explains in its own way. It gives no text."""
        self._unexplained.pop(term, None)
        return ""
