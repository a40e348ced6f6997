"""Results as sentences, and as what a report draws."""

from faircode.present.accepted import accepted_sentence
from faircode.present.formats import few
from faircode.present.gap_wording import change_sentence, change_verb, turned_upright
from faircode.present.gate_sentences import DECISION_TITLES, in_words, worded_reason
from faircode.present.naming import Naming, shortened
from faircode.present.overview import rate_text, rates_table
from faircode.present.periods_view import PeriodsView
from faircode.present.search_chart import CandidatePoint, lowest_drawn, search_image
from faircode.present.sentences import OUTCOMES, WARNING, repeats_warning
from faircode.present.shortlist import places_in_words, selection_in_words
from faircode.present.summary.glossary import Glossary
from faircode.present.summary.of_audit import audit_summary
from faircode.present.summary.of_monitoring import monitoring_summary
from faircode.present.summary.parts import Line, Section, Summary, with_content
from faircode.present.summary.worse_off import WorseOff
from faircode.present.trend_sentences import alarm_title
from faircode.present.view import AuditView, View
from faircode.present.wording import printable, series

__all__ = [
    "DECISION_TITLES",
    "OUTCOMES",
    "WARNING",
    "AuditView",
    "CandidatePoint",
    "Glossary",
    "Line",
    "Naming",
    "PeriodsView",
    "Section",
    "Summary",
    "View",
    "WorseOff",
    "accepted_sentence",
    "alarm_title",
    "audit_summary",
    "change_sentence",
    "change_verb",
    "few",
    "in_words",
    "lowest_drawn",
    "monitoring_summary",
    "places_in_words",
    "printable",
    "rate_text",
    "rates_table",
    "repeats_warning",
    "search_image",
    "selection_in_words",
    "series",
    "shortened",
    "turned_upright",
    "with_content",
    "worded_reason",
]
