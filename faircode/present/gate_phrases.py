"""What fills the gaps in the gate's sentences: names, figures in their units, and whole clauses."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from faircode.analyses.stored import TOO_MANY_BLANK
from faircode.comparing.changes import Change
from faircode.counts import UNKNOWN
from faircode.findings import Statement
from faircode.measures.digits import percent
from faircode.measures.metrics import Metric
from faircode.present.equal_score import EqualScoreWording
from faircode.present.gap_wording import (
    ceiling_text,
    change_sentence,
    gap_figure,
    gap_suffix,
    gap_with_interval,
    is_worse_off,
    tolerance_text,
)
from faircode.present.naming import Naming
from faircode.present.wording import series
from faircode.spec import AuditSpec, Rules
from faircode.tasks import every_metric, measure_named, metric_named, task_of

_MOST_NAMED = 8
_CLASHES = {
    True: ("cannot both hold here", ""),
    False: ("pull against each other here", ", which takes up over half of the tolerance"),
}
Phrases = dict[str, Any]


def phrases_of(statement: Statement, rules: Rules) -> Phrases:
    """Its evidence as it is, and in place of that whatever needs more than its plain text."""
    facts, naming = statement.evidence or {}, Naming(rules)
    phrases = facts | _names(statement, naming) | _figures(statement, rules)
    if statement.metric and statement.reference:
        phrases |= _about_a_gap(statement, rules, naming)
    if "outcome" in facts:
        wording = EqualScoreWording.of(vars(statement) | facts, rules, naming)
        sentence = wording.sentence()
        tolerance = f"Its tolerance is {wording.with_unit(facts['tolerance'])}."
        phrases["at_equal_score"] = f"{sentence[0].lower()}{sentence[1:]} {tolerance}"
    if "bands" in facts:
        bands = [_band(metric_named(name), band, rules) for name, band in facts["bands"].items()]
        phrases["bands"] = "; ".join(bands) or "none"
    if "rows_to_judge_all" in facts:
        phrases["to_judge_all"] = _to_judge_all(facts["rows_to_judge_all"], facts["rows_needed"])
    by_search = (
        ". The setting “search” looks for such a model, one that is not given anyone’s group"
    )
    rules_it_out = isinstance(rules, AuditSpec) and (rules.shortlist or rules.overlapping)
    can_search = task_of(rules).supports("grid") and not rules_it_out
    phrases["by_search"] = by_search if can_search else ""
    return phrases


def _names(about: Statement, naming: Naming) -> Phrases:
    facts = about.evidence or {}
    phrases = {
        "attribute": naming.attribute(about.attribute),
        "group": naming.group(about.attribute, about.group),
        "reference": naming.group(about.attribute, about.reference),
        "whose": naming.whose(about.attribute, about.group),
        "for_class": f" for “{naming.text(about.of_class)}”" if about.of_class else "",
    }
    if "groups" in facts:
        if "attribute_of_each" in facts:
            groups = list(map(naming.whose, facts["attribute_of_each"], facts["groups"]))
        else:
            groups = [naming.group(about.attribute, group) for group in facts["groups"]]
        phrases["groups"] = series(groups, _MOST_NAMED)
        phrases["were"] = "was" if len(groups) == 1 else "were"
    for key in ("attributes", "controls"):
        if key in facts:
            phrases[key] = series(naming.columns(facts[key]), _MOST_NAMED)
    if "metrics" in facts:
        phrases["metric_titles"] = _titles(facts["metrics"])
    if "names" in facts:  # of attributes and of metrics
        metrics = every_metric()
        names = [
            metrics[name].title.lower() if name in metrics else naming.attribute(name)
            for name in facts["names"]
        ]
        phrases["names"] = series(names, len(names))
    if "stratum" in facts:
        phrases["stratum"] = naming.conditions(facts["stratum"])
    return phrases


def _titles(metrics: Sequence[str]) -> str:
    return series([metric_named(name).title.lower() for name in metrics], len(metrics))


def _figures(statement: Statement, rules: Rules) -> Phrases:
    facts, code, task = statement.evidence or {}, statement.code, task_of(rules)
    phrases: Phrases = {}
    if code in ("not_judged", "waived", "may_leave_small_groups"):
        phrases["share"] = percent(facts["share"]).replace(".0%", "%")
    if code in ("signs_of_harm", "signs_of_harm_together"):
        measure = measure_named(facts["measure"])
        phrases["measure"] = measure.title
        for side in ("own", "others"):
            phrases[side] = measure.unit.named_value(facts[side], rules)
    if code == "equal_score_is_gated":
        unit = task.labels.unit
        phrases["limit"] = unit.limit(facts["limit"]) + unit.gap_suffix(rules)
    if code == "conflicting_aims":
        phrases["labels_name"] = task.labels.title
        phrases["outputs_name"] = f"{task.output.title}s"
        phrases["clash"], phrases["room"] = _CLASHES[facts["is_beyond_tolerance"]]
        for kind in ("labels", "outputs"):
            phrases[kind] = [task.output.unit.named_value(value, rules) for value in facts[kind]]
    return phrases


def is_its_group_worse_off(reason: Statement, rules: Rules) -> bool | None:
    """Whether a reason's group is worse off, and not its reference. None if unknown."""
    facts = reason.evidence or {}
    value, note = facts.get("value"), facts.get("note") or ""
    return is_worse_off(metric_named(str(reason.metric)), value, rules, reason.of_class, note)


def _about_a_gap(about: Statement, rules: Rules, naming: Naming) -> Phrases:
    facts, metric = about.evidence or {}, metric_named(str(about.metric))
    attribute = naming.attribute(about.attribute)
    group, reference = (
        naming.group(about.attribute, own) for own in (about.group, about.reference)
    )
    if about.group == UNKNOWN:
        group = "unknown"
    relation = {True: "is worse off than", False: "is better off than", None: "differs from"}
    stands = relation[is_its_group_worse_off(about, rules)]
    phrases = {
        "metric_title": metric.gap_title.lower(),
        "pair": f"{group} and {reference} ({attribute})",
        "sides": f"the {group} group {stands} the {reference} group ({attribute})",
    }
    if about.code == "worse":
        known = facts | vars(about)
        change = Change(**{own.name: known[own.name] for own in fields(Change)})
        sentence = change_sentence(change, rules, naming)
        phrases["change"] = sentence[0].lower() + sentence[1:]
    else:
        phrases["gap"] = " ".join(_gap_sentences(about, metric, rules, naming))
    if "ceiling" in facts:
        phrases["ceiling"] = ceiling_text(metric, facts["ceiling"], rules)
    return phrases


def _gap_sentences(about: Statement, metric: Metric, rules: Rules, naming: Naming) -> Iterator[str]:
    facts = about.evidence or {}
    note, band = facts.get("note") or "", facts.get("band") or ()
    what = f"The {metric.gap_title.lower()}"
    if about.of_class:
        what += f" for “{naming.text(about.of_class)}”"
    if metric.is_compound and (part := metric.part_named_in(note)):
        what += f", here in the {part.title},"
    if facts.get("value") is None:
        yield f"{what} has no figure ({note})."
    else:
        figures = (facts["value"], facts["ci_low"], facts["ci_high"])
        sentence = f"{what} is {gap_with_interval(metric, figures, rules, band)}"
        if band and not metric.is_standardised:
            sentence += f", and its tolerance is {tolerance_text(metric, band, rules)}"
        yield f"{sentence}."
        fewest = min(facts.get("n_group") or 0, facts.get("n_reference") or 0)
        if about.code == "inconclusive" and fewest < rules.min_denominator:
            yield f"One side has only {fewest:,} cases, and {rules.min_denominator} are needed."
    if facts.get("raw") is not None and facts.get("value") is not None:
        raw = gap_figure(metric, abs(facts["raw"]), rules, band) + gap_suffix(metric, rules)
        way = " the other way" if facts["raw"] * facts["value"] < 0 else ""
        yield f"That compares like with like; over all rows together it is {raw}{way}."
    if facts.get("unmatched_share"):
        yield f"{facts['unmatched_share']:.1%} of its cases have no match."
    if note == TOO_MANY_BLANK:
        yield (
            "Too many cases of the two groups have a blank control: fill the blanks, or leave "
            "that control out."
        )
    if facts.get("also"):
        yield f"The same goes for {_titles(facts['also'])}."


def _band(metric: Metric, band: Sequence[float], rules: Rules) -> str:
    within = "from" if metric.is_ratio else "within"
    return f"{metric.gap_title.lower()} {within} {tolerance_text(metric, band, rules)}"


def _to_judge_all(rows: int | None, to_pass: int) -> str:
    if rows is None:
        return ", though some group would still not be judged"
    if rows == to_pass:
        return ", with every group judged"
    return f", and to have every group judged on {rows:,}"
