"""Results as sentences, and as what a report draws."""

from faircode.present.gate_sentences import DECISION_TITLES, in_words, kind_title
from faircode.present.naming import Naming
from faircode.present.overview import first, rate_text, rates_table
from faircode.present.periods_view import PeriodsView
from faircode.present.search_chart import CandidatePoint, lowest_drawn, search_image
from faircode.present.sentences import (
    OUTCOMES,
    WARNING,
    chance_line,
    could_be_chance,
    repeats_warning,
    title,
    warning_line,
    with_attribute,
)
from faircode.present.still_open import still_open
from faircode.present.trend_sentences import alarm_title
from faircode.present.view import AuditView, View
from faircode.present.wording import change_sentence, harm_sentence, printable, series, shortened

__all__ = [
    "DECISION_TITLES",
    "OUTCOMES",
    "WARNING",
    "AuditView",
    "CandidatePoint",
    "Naming",
    "PeriodsView",
    "View",
    "alarm_title",
    "chance_line",
    "change_sentence",
    "could_be_chance",
    "first",
    "harm_sentence",
    "in_words",
    "kind_title",
    "lowest_drawn",
    "printable",
    "rate_text",
    "rates_table",
    "repeats_warning",
    "search_image",
    "series",
    "shortened",
    "still_open",
    "title",
    "warning_line",
    "with_attribute",
]
