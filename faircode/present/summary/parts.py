"""What a summary is made of. Its text is plain, so each medium escapes it in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

from faircode.errors import leading
from faircode.present.wording import series

SectionName = Literal["worse_off", "reasons", "changes", "search", "next", "behind", "open"]


@dataclass(frozen=True)
class Line:
    """`lead` opens it, and is stressed where the medium can do so. `details` follow beneath it."""

    text: str
    lead: str = ""
    details: Sequence[str] = ()

    def __str__(self) -> str:
        return " ".join(filter(None, (self.lead, self.text, *self.details)))


@dataclass(frozen=True)
class Section:
    """`further` lines are only for a medium with room for all, and `unlisted` ones were not kept.

    `counted_as` is the word for a line, where those that are left out are counted.
    """

    name: SectionName
    heading: str
    lines: Sequence[Line]
    _: KW_ONLY
    further: Sequence[Line] = ()
    unlisted: int = 0
    repeats: int = 0  # of the further lines, those that only say again what has been said
    counted_as: str = "point"
    intro: str = ""

    def cut(self, most: int) -> "Section":
        shown = leading(self.lines, most)
        return replace(self, lines=shown, further=[*self.lines[len(shown) :], *self.further])

    def whole(self) -> "Section":
        return replace(self, lines=[*self.lines, *self.further], further=(), repeats=0)

    def rest(self, where: str) -> str:
        """A sentence that counts what is left out. The further lines can be read `where`."""
        listed = len(self.further) - self.repeats
        total = listed + self.unlisted
        if not total:
            return ""
        counted = f"is 1 further {self.counted_as}"
        if total > 1:
            counted = f"are {total:,} further {self.counted_as}s"
        if self.name == "worse_off" and self.further:
            groups = dict.fromkeys(line.lead.removesuffix(":") for line in self.further)
            counted += f": {series(list(groups))}"
        if not listed:
            return f"There {counted} like these."
        if self.unlisted:
            return f"There {counted}; {where} lists {listed:,}, and the others are like those."
        return f"There {counted}; see {where}."


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The sections stand in the order in which a reader asks for them.

    `state` is a decision, or for monitoring "alarm" or "no_alarm". `answer` says what that means
    for the model. `warning` is the masking warning, and `caveats` must be read before signing.
    """

    state: str
    headline: str
    answer: str
    warning: str | None = None
    facts: Sequence[Line] = ()
    sections: Sequence[Section] = ()
    caveats: Sequence[Line] = ()

    def section(self, name: SectionName) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def cut(self, most: int, of_section: Mapping[str, int] | None = None) -> "Summary":
        """With at most so many lines in each section, or as many as `of_section` gives it."""
        limits = of_section or {}
        sections = [own.cut(limits.get(own.name, most)) for own in self.sections]
        return replace(self, sections=sections)

    def whole(self) -> "Summary":
        return replace(self, sections=[section.whole() for section in self.sections])


def with_content(sections: Sequence[Section]) -> list[Section]:
    return [section for section in sections if section.lines or section.further or section.intro]
