"""What an audit could not decide, in a few lines."""

from collections import defaultdict
from collections.abc import Iterator

from faircode.counts import UNKNOWN
from faircode.findings import DISPARITIES, EXPLANATIONS, Finding
from faircode.present.sentences import TITLES
from faircode.present.wording import series, shortened
from pipeline.record.schema import Record
from faircode.present.formats import few


def still_open(record: Record, lead: Finding | None, most: int) -> Iterator[str]:
    counts, names = record.counts, {attribute.name for attribute in record.counts.single}
    single = [attribute for attribute in counts.single if not attribute.of_class]
    if counts.overall.rows and not counts.overall.labelled:
        what = (
            "errors" if record.spec.task == "regression" else "accuracy, error rates and precision"
        )
        yield f"The data has no labels, so {what} could not be checked."
    gaps, unsettled = record.comparisons
    if unsettled:
        own = dict.fromkeys(
            f"{shortened(g.group, 24)} ({shortened(g.attribute, 24)})"
            for g in unsettled
            if g.attribute in names
        )
        crossed = ["combinations of attributes"] * any(g.attribute not in names for g in unsettled)
        yield (
            f"Of {len(gaps):,} comparisons, {len(unsettled):,} could be neither flagged nor "
            f"cleared, for {few([*own, *crossed], most)}. That is no evidence of fairness."
        )
    kinds: dict[str, dict[str | None, None]] = defaultdict(dict)
    for f in record.findings:
        is_minor = f.code in EXPLANATIONS or f.attribute not in (None, *names)
        if f is not lead and not (
            f.confirmed or is_minor or f.code in ("withheld_groups", "estimated_groups")
        ):
            kinds[TITLES[f.code] + " (not confirmed)" * (f.code in DISPARITIES)][f.attribute] = None
    if told := [
        f"{kind}: {few(filter(None, whose), 2)}." if any(whose) else f"{kind}."
        for kind, whose in kinds.items()
    ]:
        yield " ".join(told)
    if small := [name for attribute in single for name in attribute.too_small]:
        yield (
            f"With fewer than {record.spec.min_group_size} people, {few(small, most)} cannot be "
            "shown. Their rows are left out of every table."
        )
    if empty := [name for a in single for name, c in a.groups.items() if not c.rows]:
        yield f"No audited row belongs to {few(empty, most)}."
    if unknown := [
        f"{shortened(a.name)} in {a.groups[UNKNOWN].rows:,} rows"
        for a in single
        if UNKNOWN in a.groups
    ]:
        yield f"The group is unknown for {series(unknown, most)}."
    yield from map(str, record.notices)
