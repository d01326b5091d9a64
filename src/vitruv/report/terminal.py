"""A sheet as plain text."""

from collections.abc import Sequence

from vitruv.report.figures import DASH
from vitruv.report.grids import aligned, one_line
from vitruv.report.markup import TEST_HEADINGS, grid, plus_minus
from vitruv.report.own_sheet import difference_cells, qualifications
from vitruv.report.sheet import Cell, Row, Sheet


def long_text(sheet: Sheet, noun: str) -> str:
    """A block for each metric, with a line for each method that has its figure and its test."""
    has_intervals = any(cell.interval for row in sheet.rows for cell in row.cells)
    tests = TEST_HEADINGS if sheet.tests else []
    lines, tier = [["", "value", "95% interval" if has_intervals else "", "scored", *tests]], ""
    for position, heading in enumerate(sheet.headings):
        if heading.tier != tier:
            tier = heading.tier
            lines += [[""], [f"[{tier}]"]]
        lines.append([heading.text if heading.label == heading.metric else f"{heading.text}  [{heading.metric}]"])
        for row in sheet.rows:
            cell, tested = row.cells[position], [""] * len(tests)
            if cell.test:
                tested = difference_cells(sheet, cell.test)
                tested[-1] += _marked([sheet.mark(note) for note in qualifications(cell.test, noun)])
            beside = (", ".join(cell.below) or plus_minus(sheet, cell)) + _marked(cell.marks)
            if row.kind == "run" or cell.value != DASH:
                lines.append(
                    [f"  {_name(row)}", _starred(cell), beside.strip(), cell.scored.partition(" ")[0], *tested]
                )
    blocks = [one_line(sheet.title), aligned(lines, right=[1, 3, 4, 6])]
    if keys := sheet.disclosures:
        disclosed = ([row.name, *(row.disclosed[key] for key in keys)] for row in sheet.rows if row.disclosed)
        blocks.append(aligned([["method", *keys], *disclosed]))
    return "\n\n".join([*blocks, _notes(sheet, signs=False)])


def wide_text(sheet: Sheet) -> str:
    """A line for each method, and a column for each metric."""

    def cell_text(cell: Cell) -> str:
        parts = [
            _starred(cell),
            plus_minus(sheet, cell),
            *cell.below,
            f"({cell.superscript})" * bool(cell.superscript),
        ]
        return " ".join(filter(None, parts))

    lines, first = grid(sheet, str, lambda text, marks: text + _marked(marks), cell_text)
    if any(heading.header for heading in sheet.headings):
        headers, previous = [""] * len(lines[0]), ""
        for column, heading in enumerate(sheet.headings, start=first):
            lines[0][column] = heading.text
            if heading.header != previous:
                headers[column] = heading.header + _marked(heading.marks)
            previous = heading.header
        lines.insert(0, headers)
    table = aligned(lines, right=range(first, len(lines[0])))
    return "\n\n".join([one_line(sheet.title), table, _notes(sheet, signs=True)]).rstrip()


def _notes(sheet: Sheet, *, signs: bool) -> str:
    footnotes = [f"({mark}) {text}" for text, mark in sheet.footnotes.items()]
    return "\n".join(map(one_line, [*footnotes, *sheet.legend("*", signs=signs), *sheet.notes, *sheet.asides]))


def _name(row: Row) -> str:
    return row.name + _marked(row.marks)


def _starred(cell: Cell) -> str:
    return f"*{cell.value}" if cell.is_best else cell.value


def _marked(marks: Sequence[str]) -> str:
    return f" ({','.join(marks)})" if marks else ""
