"""A sheet as Markdown or HTML."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from html import escape

from vitruv.report.figures import DASH
from vitruv.report.grids import html_table, markdown, markdown_text
from vitruv.report.own_sheet import difference_cells, qualifications
from vitruv.report.sheet import Cell, Sheet

TEST_HEADINGS = ["difference", "95% interval", "adjusted p", "verdict"]


def grid(
    sheet: Sheet,
    text: Callable[[str], str],
    marked: Callable[[str, Sequence[str]], str],
    cell: Callable[[Cell], str],
) -> tuple[list[list[str]], int]:
    """The line of headings and a line for each row, and the position of the first column of figures."""
    before = [sheet.group_heading.capitalize()] if sheet.group_heading else []
    before += [sheet.row_heading, *(key.capitalize() for key in sheet.disclosures)]
    headings = [marked(text(heading.full_text), heading.marks) for heading in sheet.headings]
    lines = [[*map(text, before), *headings, *(["Coverage"] if sheet.has_coverage else [])]]
    for row in sheet.rows:
        line = [text(row.group)] if sheet.group_heading else []
        line.append(marked(text(row.name), row.marks))
        line += [text(row.disclosed.get(key, DASH)) for key in sheet.disclosures]
        line += map(cell, row.cells)
        if sheet.has_coverage:
            line.append(", ".join(row.coverage) or DASH)
        lines.append(line)
    return lines, len(before)


def plus_minus(sheet: Sheet, cell: Cell) -> str:
    """As a superscript it has no leading zero."""
    if not cell.plus_minus:
        return ""
    return f"±{re.sub(r'^0(?=[.])', '', cell.plus_minus)}" if sheet.raises_plus_minus else f"± {cell.plus_minus}"


def _raised(text: str, marks: Sequence[str]) -> str:
    return f"{text}<sup>{','.join(marks)}</sup>" if any(marks) else text


def _figure(sheet: Sheet, bold: str, cell: Cell) -> str:
    value, spread = bold.format(cell.value) if cell.is_best else cell.value, plus_minus(sheet, cell)
    value = _raised(value, [spread]) if sheet.raises_plus_minus else f"{value} {spread}".rstrip()
    return _raised(value, [cell.superscript])


def _notes(sheet: Sheet, text: Callable[[str], str]) -> list[str]:
    footnotes = [f"<sup>{mark}</sup> {text(note)}" for note, mark in sheet.footnotes.items()]
    return [*footnotes, *map(text, [*sheet.legend("Bold"), *sheet.notes, *sheet.asides])]


def _difference_rows(sheet: Sheet, noun: str, text: Callable[[str], str]) -> list[list[str]]:
    headings = {heading.metric: heading.text for heading in sheet.headings}
    rows = [["metric", "method", *TEST_HEADINGS, "notes"]]
    for test in sheet.tests:
        notes = "; ".join(qualifications(test, noun))
        rows.append([text(headings[test.metric]), text(test.method), *difference_cells(sheet, test), text(notes)])
    return rows


def figures_markdown(sheet: Sheet) -> str:
    figure = partial(_figure, sheet, "**{}**")
    return markdown(grid(sheet, markdown_text, _raised, lambda cell: " ".join([figure(cell), *cell.below]))[0])


def differences_markdown(sheet: Sheet, noun: str) -> str:
    return markdown(_difference_rows(sheet, noun, markdown_text)) if sheet.tests else ""


def notes_markdown(sheet: Sheet, signature: str) -> str:
    return "\n".join(f"- {note}" for note in [*_notes(sheet, markdown_text), markdown_text(signature)])


def figures_html(sheet: Sheet, *, transposed: bool = False) -> str:
    """The table with its notes, the runs' warnings among them."""

    def cell_html(cell: Cell) -> str:
        below = f"<br><small>{', '.join(cell.below)}</small>" if cell.below else ""
        return _figure(sheet, "<b>{}</b>", cell) + below

    lines, first = grid(sheet, _breakable, _raised, cell_html)
    if transposed:
        lines[0][0] = ""
        table = html_table(list(zip(*lines, strict=True)), range(1, len(lines)), markup=True)
    else:
        table = html_table(lines, range(first, len(lines[0])), markup=True)
    return f"{table}<p><small>{'<br>'.join(_notes(sheet, escape))}</small></p>"


def differences_html(sheet: Sheet, noun: str) -> str:
    return html_table(_difference_rows(sheet, noun, str), right=[2, 3, 4]) if sheet.tests else ""


def notebook_html(sheet: Sheet, noun: str) -> str:
    return f"<p><b>{escape(sheet.title)}</b></p>{figures_html(sheet)}{differences_html(sheet, noun)}"


def _breakable(text: str) -> str:
    """HTML that may wrap after an underscore, but not before an arrow."""
    return re.sub(" (?=[↑↓→]$)", "\xa0", escape(text).replace("_", "_<wbr>"))
