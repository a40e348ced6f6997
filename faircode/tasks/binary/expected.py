"""The counts that yes-or-no decisions would have, from the rates that a user expects."""

from collections.abc import Mapping
from typing import Any

from faircode.errors import InputError
from faircode.group_counts import Confusion
from faircode.values import is_number

_WITH_LABELS = ("base_rate", "true_positive_rate", "false_positive_rate")
EXPECTED_RATES = (*_WITH_LABELS, "selection_rate")


def expected_confusion(rates: Mapping[str, Any], rows: int) -> Confusion:
    if set(rates) not in (set(_WITH_LABELS), {"selection_rate"}):
        raise InputError(
            "Give base_rate, true_positive_rate and false_positive_rate. For an audit without "
            "labels, give selection_rate alone."
        )
    for name, rate in rates.items():
        if not (is_number(rate) and 0 <= rate <= 1):
            raise InputError(f"{name} is {rate!r}. Use a share between 0 and 1, such as 0.2.")
        if name in ("base_rate", "selection_rate") and rate in (0, 1):
            raise InputError(f"{name} is {rate!r}. Use a share above 0 and below 1.")

    if "selection_rate" in rates:
        selected = round(rows * rates["selection_rate"])
        return Confusion(unlabelled_selected=selected, unlabelled_not_selected=rows - selected)
    positives = round(rows * rates["base_rate"])
    tp = round(positives * rates["true_positive_rate"])
    fp = round((rows - positives) * rates["false_positive_rate"])
    return Confusion(tp=tp, fp=fp, fn=positives - tp, tn=rows - positives - fp)
