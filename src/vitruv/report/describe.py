"""A protocol's layout, options and metrics, from its declaration."""

from textwrap import indent

from vitruv.harness.contract.protocol import layout_text
from vitruv.harness.contract.registry import AnyProtocol
from vitruv.harness.contract.settings import Options, flag
from vitruv.report.grids import aligned, markdown


def describe_text(kind: type[AnyProtocol]) -> str:
    options = [[flag(name), field.description or ""] for name, field in kind.options_type.model_fields.items()]
    sections = {"Layout": layout_text(kind), "Options": aligned(options), "Metrics": aligned(_metric_rows(kind, "{}"))}
    body = [f"{heading}\n{indent(text, '  ')}" for heading, text in sections.items()]
    return "\n\n".join([f"{kind.name}, version {kind.version}: {kind.title}", *body])


def describe_markdown(kind: type[AnyProtocol]) -> str:
    """The sections that a protocol's page in the docs is held to."""
    own = [
        [f"`{flag(name)}`", field.description or ""]
        for name, field in kind.options_type.model_fields.items()
        if name not in Options.model_fields
    ]
    options = [markdown([["Option", "Meaning"], *own])] if own else []
    header, *rows = _metric_rows(kind, "`{}`")
    return "\n\n".join(
        [f"```text\n{layout_text(kind)}\n```", *options, markdown([[c.capitalize() for c in header], *rows])]
    )


def _metric_rows(kind: type[AnyProtocol], name_form: str) -> list[list[str]]:
    rows = [
        [name_form.format(m.name), m.unit, m.direction or "-", m.tier, m.reducer.name, m.meaning]
        for m in kind.catalogue
    ]
    return [["metric", "unit", "better", "tier", "reducer", "meaning"], *rows]
