"""What the report shows of other versions of a model: a baseline, and earlier audits."""

from typing import Any

from faircode.toolkit.wording import AuditView, change_verb, turned_upright
from pipeline.record.schema import Record


def changes(record: Record, view: AuditView, most: int, *, all_gaps: bool) -> dict[str, Any] | None:
    """The gaps that moved since the baseline and, with `all_gaps`, the others after them."""
    if not record.comparison:
        return None
    moved = record.moved
    every = [change for change in record.comparison.changes if view.applies(change.metric)]
    rows = list(moved)
    if all_gaps:
        rows += [change for change in every if change.verdict not in ("better", "worse")]
    return {
        "rows": [turned_upright(row) for row in rows[:most]],
        "verb": change_verb,
        "vanished": [view.naming.whose(*group) for group in record.comparison.vanished],
        "axis": view.shared_axis(rows[:most]),
        "total": len(every),
        "can_pair": view.task.can_pair(record.spec),
    }


def history(record: Record, view: AuditView) -> dict[str, Any] | None:
    if not record.history:
        return None
    audits = [*record.history, record.as_earlier()]
    images = view.images.history([audit.headline.gaps for audit in audits])
    return {"audits": audits, "images": images}
