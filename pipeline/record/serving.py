"""Whether an audit judged a model's own decisions, or others that it made from its outputs."""

from faircode.toolkit.wording import selection_in_words, shortened
from pipeline.record.schema import Record


def audited_terms(record: Record) -> str:
    """Such as "at cutoff 0.198". Empty where the decisions are those that the model serves."""
    if record.is_of_new_model:  # it serves its own cutoff, whatever the settings say
        return ""
    cutoff, output = None, None
    if section := record.settings.model:
        cutoff, output = section.threshold, section.output
    elif record.provenance.model.registered and not record.spec.decision:
        cutoff = record.spec.threshold  # a script passed in the version's scores
    terms = []
    if record.spec.shortlist and record.provenance.model.registered:
        terms.append(f"for {shortened(selection_in_words(record.spec.shortlist), 100)}")
    if cutoff is not None:
        terms.append(f"at cutoff {cutoff:.10g}")
    if output and output != "prediction":
        terms.append(f"on output {shortened(output, 100)}")
    return " ".join(terms)


def serving_caveat(terms: str) -> str:
    return f"The verdict holds only {terms}. The model as served may decide otherwise."
