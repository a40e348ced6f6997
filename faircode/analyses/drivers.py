"""Which of a model's inputs make a gap?

Answering that takes the model, so the pipeline works the parts out and hands them to the auditor.
"""

from collections.abc import Iterable
from dataclasses import replace

from faircode.analyses.base import Analysis, Found, Table
from faircode.analyses.stored import Driver, Explanation
from faircode.counts import GroupKey
from faircode.privacy.disclosure import Disclosure


class DriversAnalysis(Analysis):
    name = "drivers"
    tables = (Table("drivers", Driver, lambda found: found.explanation.drivers),)

    def taken_as_stored(self, found: Found) -> str | None:
        return "drivers" if found.explanation.drivers else None


def add_drivers(
    explanation: Explanation, drivers: Iterable[Driver], disclosure: Disclosure
) -> Explanation:
    return replace(explanation, drivers=tuple(disclosure.of_groups(drivers, _both_groups)))


def _both_groups(driver: Driver) -> list[GroupKey]:
    return [(driver.attribute, driver.group), (driver.attribute, driver.reference)]
