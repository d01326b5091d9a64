"""A sheet as a LaTeX table that needs no package but booktabs.

Without graphicx nothing can be shrunk to fit, so the widths are estimated here: they choose the font, and where
names wrap. If the paper does load graphicx, a table that is still too wide for its page is scaled down.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

from vitruv.report.figures import DASH
from vitruv.report.grids import one_line
from vitruv.report.latex_text import breakable, ems, latex_text
from vitruv.report.markup import plus_minus
from vitruv.report.sheet import Cell, Heading, Row, Sheet
from vitruv.report.turning import groups_in_blocks, methods_across

# In points: one column of a two-column article, the text of a one-column article, and that of a two-column one.
COLUMN, NARROW_PAGE, PAGE = 229, 345, 469
PAGE_HEIGHT = 520
FONTS = {r"\small": 9.0, r"\footnotesize": 8.2, r"\scriptsize": 7.7}
"""The points that one of `ems` takes in each. Computer Modern's small sizes are wide for their height."""
SCRIPT = FONTS[r"\scriptsize"]
LEADING, SMALL_LINE, GAP = 1.22, 9.5, 8
WIDEST_UNWRAPPED, NARROWEST_NAMES, WIDEST_DISCLOSURE = 135, 85, 70
WIDEST_GROUP, NARROWEST_GROUP = 90, 70
HEADING_CHARACTERS, NAME_CHARACTERS = 10, 15
LONGEST_WORD = 20
SUBSCRIPT = re.compile(r"(?:(?<=[A-Z])|(?<=[a-z])(?=\\_[a-z]\b))\\_([A-Za-z0-9]+)")
MACROS = {
    r"\under{": r"\def\under#1#2{\vtop{\halign{\hfil##\hfil\cr\strut#1\cr\scriptsize\strut#2\cr}}}",
    r"\stack{": r"\def\stack#1{\vbox{\halign{\hfil\strut##\hfil\cr#1\cr}}}",
}
ROW_END = r" \\"

Item = TypeVar("Item")


@dataclass(frozen=True)
class _Column:
    heading: list[str]
    """Its lines."""
    cells: list[str]
    width: float
    form: str = "c"
    lines: Sequence[int] = ()
    """How many each cell takes, if any takes several."""
    of: Heading | None = None


def latex_table(sheet: Sheet, signature: str) -> str:
    """One tabular, if it can fit a page. Further columns go into further tabulars, and further rows into floats."""
    sheet, font, panels = _laid_out(sheet)
    is_narrow = all(_width(panel) <= COLUMN for panel in panels)
    blocks = [block for panel in panels for block in _tabulars(sheet, panel, FONTS[font])]
    notes = [f"\\textsuperscript{{{mark}}}\\,{breakable(text)}" for text, mark in sheet.footnotes.items()]
    notes += map(breakable, [*sheet.legend("Bold"), *sheet.notes])
    per_character = 4.1 * SMALL_LINE / (COLUMN if is_narrow else NARROW_PAGE)
    for some in _filled(((note, per_character * len(note)) for note in notes), PAGE_HEIGHT) if notes else ():
        height = per_character * len(" ".join(some)) + SMALL_LINE
        blocks.append(([r"\parbox{\linewidth}{\footnotesize\raggedright", *some, "}"], height))

    environment = "table" if is_narrow else "table*"
    lines = [f"% {one_line(text)}" for text in (r"Needs \usepackage{booktabs}.", signature, *sheet.asides)]
    for number, page in enumerate(_filled(blocks, PAGE_HEIGHT)):
        content = [line for block in page for line in block]
        lines += [
            f"\\begin{{{environment}}}[tp]",
            f"\\centering{font}\\setlength{{\\tabcolsep}}{{{GAP // 2}pt}}",
            f"\\caption{{{breakable(sheet.title)}{', continued' if number else ''}.}}\\smallskip",
            r"\ifdefined\resizebox\else\def\resizebox#1#2#3{#3}\fi",
        ]
        lines += [definition for use, definition in MACROS.items() if any(use in line for line in content)]
        lines += [*content, f"\\end{{{environment}}}"]
    return "\n".join(lines)


def _filled(sized: Iterable[tuple[Item, float]], room: float) -> Iterator[list[Item]]:
    """The items in order, as many at a time as fit."""
    chosen, used = list[Item](), 0.0
    for item, size in sized:
        if chosen and used + size > room:
            yield chosen
            chosen, used = [], 0
        chosen.append(item)
        used += size
    yield chosen


def _width(columns: Iterable[_Column]) -> float:
    return sum(column.width + GAP for column in columns)


def _laid_out(sheet: Sheet) -> tuple[Sheet, str, list[list[_Column]]]:
    """The sheet, turned if need be; the font; and the columns of each tabular."""
    for tried, font in _attempts(sheet):
        size = FONTS[font]
        before, figures = _leading_columns(tried, size, NARROWEST_NAMES), _figure_columns(tried, size)
        if _width(before + figures) <= PAGE:
            others = _width([*before[:-1], *figures]) + GAP
            room = max(NARROW_PAGE - others, min(WIDEST_UNWRAPPED, PAGE - others))
            return tried, font, [_leading_columns(tried, size, room) + figures]

    font, size = next(iter(FONTS.items()))
    before, panels = _leading_columns(sheet, size, NARROWEST_NAMES), []
    for tier, members in groupby(_figure_columns(sheet, size), lambda column: column.of.tier if column.of else ""):
        names = replace(before[-1], heading=[f"\\emph{{{tier}}}", *before[-1].heading]) if tier else before[-1]
        sized = ((column, column.width + GAP) for column in members)
        panels += [[*before[:-1], names, *some] for some in _filled(sized, NARROW_PAGE - _width(before))]
    return sheet, font, panels


def _attempts(sheet: Sheet) -> Iterator[tuple[Sheet, str]]:
    """The ways to make one tabular of it, the best first. A sheet of all tiers has one for each."""
    if not sheet.headings[0].tier:
        yield from ((sheet, font) for font in FONTS)
        if not sheet.is_turned:
            groups = list(dict.fromkeys(row.group for row in sheet.rows))
            turned = groups_in_blocks(sheet, groups) if sheet.group_heading else methods_across(sheet)
            yield from ((turned, font) for font in FONTS)


def _leading_columns(sheet: Sheet, size: float, room: float) -> list[_Column]:
    """The groups, if there are any, and the rows' names."""
    rows = sheet.rows
    names = _text_column(sheet.row_heading, [row.name for row in rows], size, room, [row.marks for row in rows])
    columns = [names]
    if sheet.group_heading:
        groups = [row.group for row in rows]
        width = WIDEST_GROUP if size > SCRIPT else NARROWEST_GROUP  # the smallest font is a last resort
        columns.insert(0, _text_column(sheet.group_heading.capitalize(), groups, size, width))
    if sheet.is_turned:
        columns[0] = replace(columns[0], cells=_with_subscripts(columns[0].cells))
    return columns


def _text_column(
    heading: str, texts: Sequence[str], size: float, room: float, marks: Sequence[Sequence[str]] = ()
) -> _Column:
    raised = [",".join(own) for own in marks or [()] * len(texts)]
    widths = [size * ems(text) + SCRIPT * ems(own) for text, own in zip(texts, raised, strict=True)]
    width = max(size * ems(heading), *widths)
    wraps = width > room
    cells = []
    for text, own, own_width in zip(texts, raised, widths, strict=True):
        cell = f"\\raggedright {breakable(text)}" if own_width > room else _text(text)
        cells.append(cell + _superscript(own))
    lines = [math.ceil(1.2 * own / room) if own > room else 1 for own in widths]
    return _Column([latex_text(heading)], cells, min(width, room), f"p{{{room:.0f}pt}}" if wraps else "l", lines)


def _figure_columns(sheet: Sheet, size: float) -> list[_Column]:
    columns = [
        _text_column(key.capitalize(), [row.disclosed.get(key, DASH) for row in sheet.rows], size, WIDEST_DISCLOSURE)
        for key in sheet.disclosures
    ]
    for position, heading in enumerate(sheet.headings):
        columns.append(_metric_column(sheet, heading, [row.cells[position] for row in sheet.rows], size))
    if sheet.has_coverage:
        columns.append(_coverage_column(sheet.rows, size))
    return columns


def _metric_column(sheet: Sheet, heading: Heading, cells: Sequence[Cell], size: float) -> _Column:
    texts, widths, heights = [], [], []
    for cell in cells:
        spread, below = plus_minus(sheet, cell), cell.below
        value = "--" if cell.value == DASH else _signed(cell.value)
        value = f"\\textbf{{{value}}}" if cell.is_best else value
        width = size * ems(cell.value) * (1.15 if cell.is_best else 1)
        if spread and sheet.raises_plus_minus:
            value, width = f"${value.replace('$', '')}^{{\\pm{spread[1:]}}}$", width + 0.9 * SCRIPT * ems(spread)
        elif spread:
            value, width = f"{value} {latex_text(spread)}", width + size * ems(f" {spread}")
        if cell.superscript:
            value += f"\\rlap{{{_superscript(cell.superscript)}}}"
        texts.append(_over(value, map(_signed, below)))
        widths += [width, *(SCRIPT * ems(line.replace("-", "+")) for line in below)]
        heights.append(1 + len(below))

    lines = _heading_lines(heading, max(widths) / size, NAME_CHARACTERS if sheet.is_turned else HEADING_CHARACTERS)
    written = [latex_text(line) for line in lines]
    if not _is_name(heading):
        written = _with_subscripts(written)
    if not heading.header:
        written[-1] += _superscript(",".join(heading.marks))
    return _Column(written, texts, max(*widths, *(size * ems(line) for line in lines)), lines=heights, of=heading)


def _with_subscripts(labels: Iterable[str]) -> list[str]:
    return [SUBSCRIPT.sub(r"\\textsubscript{\1}", label) for label in labels]


def _over(text: str, lines: Iterable[str]) -> str:
    for line in lines:
        text = f"\\under{{{text}}}{{{line}}}"
    return text


def _is_name(heading: Heading) -> bool:
    """Whether its metric has no label, so that an underscore parts words and starts no subscript."""
    return heading.metric.startswith(heading.label)


def _heading_lines(heading: Heading, room: float, characters: int) -> list[str]:
    """On one line if the figures are as wide, and otherwise with the unit below the label."""
    if ems(heading.text) <= room:
        return [heading.text]
    lines = _wrapped(heading.label, max(characters, round(2 * room)), at_underscores=_is_name(heading))
    if heading.unit:
        return [*lines, replace(heading, label="").text]
    return [*lines[:-1], f"{lines[-1]} {heading.arrow}".rstrip()]


def _wrapped(text: str, characters: int, *, at_underscores: bool = True) -> list[str]:
    """As lines that end at a space or an underscore. Only a very long word is cut."""
    spaced = one_line(text).replace("_", "_ ") if at_underscores else one_line(text)
    lines = textwrap.wrap(spaced, characters, break_long_words=False, break_on_hyphens=False)
    lines = [line.replace("_ ", "_") if at_underscores else line for line in lines]
    return [part for line in lines for part in textwrap.wrap(line, max(characters, LONGEST_WORD))] or [""]


def _coverage_column(rows: Sequence[Row], size: float) -> _Column:
    cells, heights, width = [], [], size * ems("Coverage")
    for row in rows:
        share, below = _text(row.coverage[0] if row.coverage else DASH), row.coverage[1:]
        cells.append(_over(share, map(latex_text, below)))
        heights.append(1 + len(below))
        width = max(width, size * ems(share), *(SCRIPT * ems(line) for line in below))
    return _Column(["Coverage"], cells, width, lines=heights)


def _tabulars(sheet: Sheet, columns: Sequence[_Column], size: float) -> Iterator[tuple[list[str], float]]:
    """The lines of each with its height: one, or as many as it takes for each to fit a page."""
    head = [*_headers(columns, size), " & ".join(_stacked(column.heading) for column in columns) + ROW_END]
    line = LEADING * size
    heights = [line * max(column.lines[row] for column in columns) for row in range(len(sheet.rows))]
    heights = [height + 3 if height > line else height for height in heights]
    above = line * (1 + len(head) + max(len(column.heading) for column in columns))
    sections = [list(rows) for _, rows in groupby(range(len(sheet.rows)), lambda row: sheet.rows[row].group)]
    room = PAGE_HEIGHT - above
    parts = [part for rows in sections for part in _filled(((row, heights[row]) for row in rows), room)]
    for some in _filled(((part, sum(heights[row] for row in part)) for part in parts), room):
        rows = [row for part in some for row in part]
        lines = [
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            f"\\begin{{tabular}}{{{''.join(column.form for column in columns)}}}",
            *(r"\toprule", *head, r"\midrule"),
            *_body(sheet, columns, rows),
            *(r"\bottomrule", r"\end{tabular}}\par\smallskip"),
        ]
        yield lines, above + sum(heights[row] for row in rows)


def _headers(columns: Sequence[_Column], size: float) -> list[str]:
    """The line of headings that span several columns, with the rules under them."""
    cells, rules, start = [], "", 1
    for (header, marks), members in groupby(columns, lambda c: (c.of.header, c.of.marks) if c.of else ("", ())):
        spanned = list(members)
        if header:
            # It is wrapped so as to make its columns no wider.
            lines, room = [header], _width(spanned) - GAP - SCRIPT * ems(",".join(marks))
            for characters in range(len(header), 2, -1):
                if max(map(ems, lines)) * size > room:
                    lines = _wrapped(header, characters)
            text = _stacked([latex_text(line) for line in lines]) + _superscript(",".join(marks))
            cells.append(f"\\multicolumn{{{len(spanned)}}}{{c}}{{{text}}}")
            rules += f"\\cmidrule(lr){{{start}-{start + len(spanned) - 1}}}"
        else:
            cells += [""] * len(spanned)
        start += len(spanned)
    return [" & ".join(cells) + ROW_END, rules] if rules else []


def _body(sheet: Sheet, columns: Sequence[_Column], rows: Sequence[int]) -> Iterator[str]:
    for previous, position in zip([None, *rows], rows, strict=False):
        row, cells = sheet.rows[position], [column.cells[position] for column in columns]
        if previous is not None:
            before = sheet.rows[previous]
            if before.group != row.group or (before.kind != row.kind and not row.group):
                yield r"\midrule"
            elif any(column.lines[previous] > 1 for column in columns):
                yield r"\addlinespace"
            if sheet.group_heading and before.group == row.group:
                cells[0] = ""
        # Within a ragged cell, \\ would end a line of the cell and not the row.
        yield " & ".join(cells) + (r" \tabularnewline" if columns[-1].form.startswith("p") else ROW_END)


def _stacked(lines: Sequence[str]) -> str:
    return lines[0] if len(lines) == 1 else "\\stack{" + r"\cr ".join(lines) + "}"


def _text(text: str) -> str:
    return "--" if text == DASH else latex_text(text)


def _superscript(marks: str) -> str:
    return f"\\textsuperscript{{{latex_text(marks)}}}" if marks else ""


def _signed(numbers: str) -> str:
    return (
        re.sub(r"-(?=\d)", "$-$", latex_text(numbers)).replace("{[}", "[").replace("{]}", "]")
    )  # never at a row's start
