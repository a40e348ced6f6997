"""A summary as Markdown, for a run's page in MLflow and for CI."""

from collections.abc import Sequence

from faircode.toolkit.wording import Line, Section, Summary
from pipeline.support.markdown import markdown_text


def as_markdown(summary: Summary, rest_in: str, links: str = "", *, stress: str = "**{}**") -> str:
    """`links` is Markdown already, and follows the decision. `stress` marks the headline."""
    paragraphs = [stress.format(markdown_text(summary.headline))]
    if summary.warning:
        paragraphs.append(f"**{markdown_text(summary.warning)}**")
    paragraphs.append(f"{links} {markdown_text(summary.answer)}".strip())
    paragraphs += map(_line, summary.caveats)
    for section in summary.sections:
        paragraphs += _section(section, rest_in)
    if summary.facts:
        facts = [Line(fact.text, f"{fact.lead}:") for fact in summary.facts]
        paragraphs += ["**What was audited**", _bullets(facts)]
    return "\n\n".join(paragraphs)


def _section(section: Section, rest_in: str) -> list[str]:
    paragraphs = [f"**{markdown_text(section.heading)}**", markdown_text(section.intro)]
    paragraphs += [_bullets(section.lines), markdown_text(section.rest(rest_in))]
    return [paragraph for paragraph in paragraphs if paragraph]


def _bullets(lines: Sequence[Line]) -> str:
    bullets = []
    for line in lines:
        bullets.append(f"- {_line(line)}")
        bullets += [f"    - {markdown_text(detail)}" for detail in line.details]
    return "\n".join(bullets)


def _line(line: Line) -> str:
    lead = f"**{markdown_text(line.lead)}**" if line.lead else ""
    return f"{lead} {markdown_text(line.text)}".strip()
