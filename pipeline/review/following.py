"""How monitoring takes its policy from the registered version whose decisions it follows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from faircode.toolkit.basics import value_key
from faircode.toolkit.results import AcceptedGap, Statement
from pipeline.config.schema import Settings
from pipeline.record.schema import Record
from pipeline.review.approving import limits_of

# The settings under `gate` and `audit` by which monitoring raises an alarm.
_OF_GATE = ("attributes", "metrics", "tolerances", "against", "waive")
_OF_AUDIT = (
    "confidence",
    "tolerance",
    "min_ratio",
    "max_error_ratio",
    "small_accuracy_gap",
    "min_denominator",
)


@dataclass(frozen=True)
class Followed:
    """What a monitoring run takes from its version.

    `gate` and `limits` take the place of the config's settings. With `other_policy`, the run
    does not go by the version's policy alone.
    """

    version: tuple[str, str] | None = None
    gate: dict[str, Any] = field(default_factory=dict)
    limits: dict[str, Any] = field(default_factory=dict)
    other_policy: bool = False
    notices: tuple[Statement, ...] = ()
    accepted: tuple[AcceptedGap, ...] = ()
    approval: str | None = None  # the one in force, in words

    def applied_to(self, settings: Settings) -> Settings:
        """As the run's record keeps them, so that `report` and `verify` go by the same."""
        gate = settings.gate.model_copy(update=self.gate)
        audit = settings.audit.model_copy(update=self.limits)
        return settings.model_copy(update={"gate": gate, "audit": audit})


def following(
    version: tuple[str, str], config: Settings, lead: Record, audits: Sequence[Record]
) -> Followed:
    """The policy is the `lead` audit's, with the waivers of all. What the config sets wins."""
    inherited: dict[str, Any] = {name: getattr(lead.settings.gate, name) for name in _OF_GATE}
    inherited["attributes"] = _watched_attributes(config, audits)
    monitored = {value_key(name) for name in config.groups}
    waivers = [waiver for audit in audits for waiver in audit.settings.gate.waive]
    inherited["waive"] = [
        waiver for waiver in dict.fromkeys(waivers) if value_key(waiver.attribute) in monitored
    ]
    limits = {name: limits_of(lead)[name] for name in _OF_AUDIT}

    differing = []
    for section, settings in (("gate", inherited), ("audit", limits)):
        given = getattr(config, section)
        for name in sorted(given.model_fields_set & settings.keys()):
            audited = getattr(getattr(lead.settings, section), name)
            own = getattr(given, name)
            if own not in (settings[name], audited):
                settings[name] = own
                differing.append(f"{section}.{name}")
    notices = []
    if differing:
        message = (
            "This run does not go by the version's policy alone, since its config sets "
            f"{', '.join(differing)} otherwise. So it cannot end an alarm under that policy."
        )
        notices.append(Statement(code="other_policy", message=message))
    # Without labels, a run cannot see the error rates that the policy counts.
    lacks_labels = bool(lead.settings.label and not config.label)
    return Followed(version, inherited, limits, bool(differing) or lacks_labels, tuple(notices))


def _watched_attributes(config: Settings, audits: Sequence[Record]) -> list[str]:
    """All but those that were audited and that no policy counts. Empty stands for all."""
    audited, gated = set(), set()
    for audit in audits:
        settings = audit.settings
        audited |= {value_key(name) for name in settings.groups}
        gated |= {value_key(name) for name in settings.gate.attributes or settings.groups}
    watched = [name for name in config.groups if value_key(name) not in audited - gated]
    return watched if len(watched) < len(config.groups) else []
