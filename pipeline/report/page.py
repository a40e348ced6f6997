"""A record as HTML, for the screen or for print."""

import hashlib

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from faircode.errors import InputError
from faircode.present.sentences import title
from faircode.tasks import every_metric
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.report.capacity import ON_SCREEN, Front, Room
from pipeline.report.context import template_context
from faircode.present.svg import FONTS, swatch
from faircode.present.formats import filters, style_of
from pipeline.report.monitoring import monitoring_context
from pipeline.support.resources import TEMPLATES


class _Compiled(dict[str, bytes]):
    """Lets the page and the PDF compile each template once."""

    set = dict.__setitem__


_COMPILED = jinja2.MemcachedBytecodeCache(_Compiled())  # type: ignore[arg-type]


class TemplateFailure(InputError):
    """A team's own template does not fit this report."""


def html(
    record: AnyRecord, content: bytes, front: Front, room: Room, *, spelt: bool = False
) -> str:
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
    if isinstance(record, Monitoring):
        template, context = "monitoring.html", monitoring_context(record, room)
    else:
        template, context = "report.html", template_context(record, front, room)
    jinja.globals |= {
        "record": record,
        "config": record.settings,
        "audit": record.spec,
        "data": record.provenance.data,
        "model": record.provenance.model,
        "on_screen": room is ON_SCREEN,
        "room": room,
        "front": front,
        "fonts": FONTS,
        "swatch": swatch,
        "finding_title": title,
        "metric_titles": {name: metric.title for name, metric in every_metric().items()},
        "styles": {name: style_of(metric) for name, metric in every_metric().items()},
        "ratios": [name for name, metric in every_metric().items() if metric.is_ratio],
        "characters_spelt": spelt,
        "record_sha256": hashlib.sha256(content).hexdigest(),
    } | context
    try:
        return jinja.get_template(template).render()
    except Exception as error:  # a team's own template may raise anything
        if not record.branding.templates:
            raise
        raise TemplateFailure(
            f"A template in report.templates ({', '.join(record.branding.templates)}) failed: "
            f"{error}. If it is from an earlier release, copy today's file from {TEMPLATES} and "
            "make your changes there."
        ) from error
