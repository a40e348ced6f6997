"""A record as HTML, for the screen or for print."""

import hashlib

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from faircode.errors import InputError
from pipeline.record.schema import Record
from pipeline.report.context import template_context
from pipeline.report.formats import filters
from pipeline.report.room import Front, Room
from pipeline.support.resources import TEMPLATES


class _Compiled(dict[str, bytes]):
    """Lets the page and the PDF compile each template once."""

    set = dict.__setitem__


_COMPILED = jinja2.MemcachedBytecodeCache(_Compiled())  # type: ignore[arg-type]


class TemplateFailure(InputError):
    """A team's own template does not fit this report."""


def html(record: Record, content: bytes, front: Front, room: Room, *, spelt: bool = False) -> str:
    own = dict(record.branding.templates)
    own["own.css"] = own.pop("print.css", "")  # it follows ours, so new parts keep their style
    # A record may come from someone else, and it carries its overridden templates.
    jinja = ImmutableSandboxedEnvironment(
        loader=jinja2.ChoiceLoader([jinja2.DictLoader(own), jinja2.FileSystemLoader(TEMPLATES)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=_COMPILED,
    )
    jinja.filters |= filters(record.spec, record.settings.gate.tolerances)
    jinja.globals |= template_context(record, front, room) | {
        "characters_spelt": spelt,
        "record_sha256": hashlib.sha256(content).hexdigest(),
    }
    try:
        return jinja.get_template("report.html").render()
    except Exception as error:  # a team's own template may raise anything
        if not record.branding.templates:
            raise
        raise TemplateFailure(
            f"A template in report.templates ({', '.join(record.branding.templates)}) failed: "
            f"{error}. If it is from an earlier release, copy today's file from {TEMPLATES} and "
            "make your changes there."
        ) from error
