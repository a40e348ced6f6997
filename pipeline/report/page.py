"""A record as HTML, for the screen or for print."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from faircode.toolkit.basics import InputError
from faircode.toolkit.wording import Glossary, View, repeats_warning
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.report.capacity import ON_SCREEN, DetailCapacity, SummaryCapacity
from pipeline.report.context import audit_context
from pipeline.report.monitoring import monitoring_context
from pipeline.support.resources import TEMPLATES


class _Compiled(dict[str, bytes]):
    """Lets the page and the PDF compile each template once."""

    set = dict.__setitem__


_COMPILED = jinja2.MemcachedBytecodeCache(_Compiled())  # type: ignore[arg-type]


class TemplateFailure(InputError):
    """A team's own template does not fit this report."""


class _StandardTemplates(jinja2.FileSystemLoader):
    """In these, an indented line continues the one before it, after a single space.

    A long sentence can so be wrapped in its template, and still be found by a search of the page.
    """

    def get_source(
        self, environment: jinja2.Environment, template: str
    ) -> tuple[str, str, Callable[[], bool]]:
        source, path, is_current = super().get_source(environment, template)
        if template.endswith(".html"):
            source = re.sub(r"\n +", " ", source)
        return source, path, is_current


def html(
    record: AnyRecord,
    content: bytes,
    in_summary: SummaryCapacity,
    most: DetailCapacity,
    *,
    spelt: bool = False,
    only_summary: bool = False,
) -> str:
    """`content` is the record as stored. `spelt` says that some characters appear as codes."""
    view = View(record.spec, in_summary.longest_name)
    context = {
        "record": record,
        "config": record.settings,
        "audit": record.spec,
        "data": record.provenance.data,
        "model": record.provenance.model,
        "task_template": f"tasks/{record.spec.task}.html",
        "on_screen": most is ON_SCREEN,
        "most": most,
        "summary_type_size": in_summary.type_size,
        "naming": view.naming,
        "fonts": view.fonts,
        "swatch": view.swatch,
        "finding_title": view.finding_title,
        "finding_attribute": view.finding_attribute,
        "metric_titles": view.metric_titles,
        "styles": view.metric_formats,
        "ratios": view.ratios,
        "characters_spelt": spelt,
        "record_sha256": hashlib.sha256(content).hexdigest(),
        "in_summary": in_summary,
        "only_summary": only_summary,
        "glossary": Glossary(record.spec),
        "repeats_warning": repeats_warning,
        "rest_in": "audit.json" if most is ON_SCREEN else "report.html",
        "room": most,  # its name in teams' copies of templates
    }
    if isinstance(record, Monitoring):
        template = "monitoring.html"
        context |= monitoring_context(record, in_summary, most)
    else:
        template = "report.html"
        context |= audit_context(record, in_summary, most)
        context |= _earlier_names(context)
    jinja = jinja_environment(record.branding.templates)
    jinja.filters |= view.formats(record.settings.gate.tolerances).by_name
    jinja.globals |= context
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


def jinja_environment(overrides: dict[str, str]) -> jinja2.Environment:
    own = dict(overrides)
    # A team's styles follow ours instead of replacing them, so new parts keep their style.
    own["own.css"] = own.pop("print.css", "")
    # A record may come from someone else, and it carries its overridden templates.
    return ImmutableSandboxedEnvironment(
        loader=jinja2.ChoiceLoader([jinja2.DictLoader(own), _StandardTemplates(TEMPLATES)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=_COMPILED,
    )


def _earlier_names(context: dict[str, Any]) -> dict[str, Any]:
    """The names that a team's copy of a template of release 0.2.0 goes by."""
    columns = context["columns"]
    return {
        "tradeoff": None,
        "why": context["behind"],
        "raw_gap": context["behind"].raw_gap,
        "unit": context["gap_suffix"],
        "in_units": context["gaps_in"],
        "metrics": columns.metrics,
        "plotted": columns.plotted_metrics,
        "selection_metrics": columns.output_metrics,
        "error_metrics": columns.error_metrics,
        "wholes": context["undivided_attributes"],
        "tables": (context["attribute_total"], context["intersection_total"]),
    }
