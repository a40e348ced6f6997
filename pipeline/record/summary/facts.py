"""What was audited, and the caveats that a reader must see before signing."""

from collections.abc import Iterator

from faircode.toolkit.requests import task_of
from faircode.toolkit.wording import AuditView, Line, Naming, few, places_in_words, shortened
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import Provenance, Record
from pipeline.record.serving import audited_terms, serving_caveat

_LONGEST = 240  # characters of a description, or of another free text
_LEGAL_ADVICE = (
    "Deciding by a protected group may be unlawful, as in lending and hiring, even where it "
    "narrows a gap. Take legal advice before you sign."
)


def audit_facts(record: Record, view: AuditView) -> Iterator[Line]:
    settings, data, naming = record.settings, record.provenance.data, view.naming
    yield Line(_model(record, naming), "Model")
    if terms := audited_terms(record):
        yield Line(serving_caveat(terms), "Caveat")
    held_out = ", held out from fitting" if data.rows_training or data.rows_validation else ""
    yield Line(f"{_rows(record)}{held_out}, {_compared_by(record, naming)}.", "Data")
    yield Line(view.words.what_is_good(view.rules), "Stakes")
    shortlisted = record.explanation.shortlisted
    if shortlisted and shortlisted.selected > shortlisted.places:
        yield Line(places_in_words(shortlisted), "Ties")
    label = "None: what really happened is not known."
    if settings.label and (view.labelled or not data.rows_audited):
        label = view.words.label(naming.column(settings.label.column), view.rules)
    yield Line(shortened(label, _LONGEST), "Label")
    for finding in record.findings:
        if finding.code == "estimated_groups":
            yield Line(view.finding_text(finding), "Assumed")


def monitoring_facts(record: Monitoring, naming: Naming) -> Iterator[Line]:
    settings, periods = record.settings, record.periods
    yield Line(_model(record, naming), "Model")
    sentences = [
        f"{_rows(record)}, by {periods.by} from {periods.names[0]} to {periods.names[-1]}, "
        f"{_compared_by(record, naming)}."
    ]
    if withheld := record.provenance.data.rows_withheld:
        sentences.append(f"Withheld, to protect small groups: {withheld:,} more.")
    yield Line(" ".join(sentences), "Data")
    words = task_of(record.spec).words
    yield Line(words.what_is_good(record.spec), "Stakes")
    if settings.label:
        label = words.label(naming.column(settings.label.column), record.spec)
        yield Line(shortened(label, _LONGEST), "Label")
    if record.release:
        audit = f"The audit of {record.release.day}: {model_named(record.release)}."
        yield Line(f"{audit} Its verdict stands as it is.", "Release")
    if record.approval:
        accepted = " Its accepted gaps raise an alarm only beyond their ceilings."
        yield Line(record.approval + (accepted if record.accepted else ""), "Approval")


def model_named(provenance: Provenance) -> str:
    """Its description, with its registered version unless that says so already."""
    model = provenance.model
    text = shortened(model.description, _LONGEST)
    if model.registered and model.registered[0] not in model.description:
        name, version = model.registered
        text += f", registered as {name}, version {version}"
    return text


def _model(record: AnyRecord, naming: Naming) -> str:
    model = record.provenance.model
    text = model_named(record.provenance)
    for column in (record.spec.score, record.spec.decision and record.spec.decision.column):
        if column:  # the description of decisions in a table names their column
            text = text.replace(f"olumn {column}", f"olumn {naming.column(column)}")
    if model.group_inputs:
        groups = few(naming.columns(model.group_inputs))
        return f"{text}. It is given {groups} as an input, which may be unlawful."
    if _decides_by_group(record):
        return f"{text}. It uses a person’s group when it decides, which may be unlawful."
    if model.inputs:
        return f"{text}. It is given none of the audited groups."
    return f"{text}. Whether the model uses a person’s group is not known here."


def _rows(record: AnyRecord) -> str:
    data = record.provenance.data
    rows = "synthetic rows" if data.synthetic else "rows"
    return f"{data.rows_audited:,} {rows} of {shortened(data.name, _LONGEST)}"


def _compared_by(record: AnyRecord, naming: Naming) -> str:
    return f"compared by {few(naming.columns(record.settings.groups), 6)}"


def _decides_by_group(record: AnyRecord) -> bool:
    """Whether it was given a cutoff for each group here."""
    return isinstance(record, Record) and bool(record.mitigation and record.mitigation.cutoffs)


def groups_used(record: AnyRecord) -> list[str]:
    """The columns of protected groups on which its decisions are known to rest."""
    groups = list(record.provenance.model.group_inputs)
    if isinstance(record, Record) and record.mitigation and _decides_by_group(record):
        groups.append(record.mitigation.attribute)
    return list(dict.fromkeys(groups))


def caveats(record: AnyRecord, naming: Naming) -> Iterator[Line]:
    if isinstance(record, Record) and (terms := audited_terms(record)):
        yield Line("", serving_caveat(terms))
    if groups := groups_used(record):
        uses = f"The model uses a person’s {few(naming.columns(groups))} when it decides."
        yield Line(_LEGAL_ADVICE, uses)
