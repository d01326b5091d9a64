"""A comparison in each format of `vitruv compare`."""

from typing import get_args

from vitruv.errors import SetupError, quoted, suggestion
from vitruv.harness.comparing.comparison import Comparison
from vitruv.report import exports
from vitruv.report.choosing import Choices, Format, chosen_metrics, group_name, main_metrics
from vitruv.report.conclusion import conclusion
from vitruv.report.grids import markdown_text, one_line
from vitruv.report.latex import latex_table
from vitruv.report.markup import differences_markdown, figures_markdown, notes_markdown
from vitruv.report.own_sheet import make_sheet
from vitruv.report.paper_sheet import metrics_of, paper_sheets, paper_tables
from vitruv.report.sheet import Sheet
from vitruv.report.terminal import long_text, wide_text


def table(comparison: Comparison, format: Format = "text", choices: Choices | None = None) -> str:
    if format not in get_args(Format):
        raise SetupError(f"There is no format {quoted(str(format))}. {suggestion(str(format), get_args(Format))}")
    choices = choices or Choices()
    if choices.is_paper:
        return _as_papers_print(comparison, format, choices)
    everything = choices.everything or format in ("csv", "json")
    metrics = chosen_metrics(comparison, everything=everything, named=choices.metrics)
    if choices.by is not None:
        group_name(comparison, choices.by)
    if format == "csv":
        return exports.as_csv(comparison, metrics, by_group=choices.by is not None)
    if format == "json":
        return exports.as_json(comparison, metrics)
    if (format == "latex" or choices.by is not None) and not (everything or choices.metrics):
        metrics = main_metrics(comparison)
    sheet = make_sheet(comparison, metrics, by=choices.by, intervals=choices.intervals, compact=format == "latex")
    return _drawn(comparison, [sheet], format, list(choices.metrics))


def _as_papers_print(comparison: Comparison, format: Format, choices: Choices) -> str:
    sheets = paper_sheets(comparison, choices)
    if format == "csv":
        return exports.sheets_as_csv(sheets)
    if format == "json":
        return exports.sheets_as_json(comparison, sheets)
    return _drawn(comparison, sheets, format, metrics_of(comparison, paper_tables(comparison, choices.table)))


def _drawn(comparison: Comparison, sheets: list[Sheet], format: Format, concluded: list[str]) -> str:
    """`concluded` are the metrics that the terminal's opening sentences are about; by default the main ones."""
    first = comparison.runs[0]
    if format == "latex":
        return "\n\n".join(latex_table(sheet, first.signature) for sheet in sheets)
    blocks = []
    if format == "markdown":
        for sheet in sheets:
            blocks += [f"**{markdown_text(sheet.title)}**", figures_markdown(sheet)]
            blocks += [differences_markdown(sheet, first.case_noun), notes_markdown(sheet, first.signature)]
    else:
        blocks.append(one_line(conclusion(comparison, concluded)))
        for sheet in sheets:
            is_long = sheet.sizes and not sheet.group_heading
            blocks.append(long_text(sheet, first.case_noun) if is_long else wide_text(sheet))
        blocks[-1] += f"\n{one_line(first.signature)}"
    return "\n\n".join(filter(None, blocks))
