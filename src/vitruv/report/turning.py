"""The same sheet with other things across the top, for a page that it would not fit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from vitruv.report.figures import DASH
from vitruv.report.sheet import Cell, Heading, Row, Sheet


def methods_across(sheet: Sheet) -> Sheet:
    """A row for each metric."""
    headings, rows = _headings(sheet.rows), _disclosures(sheet, sheet.rows)
    rows += [Row(own.full_text, [row.cells[at] for row in sheet.rows]) for at, own in enumerate(sheet.headings)]
    if sheet.has_coverage:
        rows.append(Row("Coverage", [_coverage(row) for row in sheet.rows], "reference"))
    return replace(sheet, headings=headings, rows=rows, row_heading="", has_coverage=False, is_turned=True)


def groups_in_blocks(sheet: Sheet, groups: Sequence[str]) -> Sheet:
    """Of a sheet by groups: under each metric a row for each group, and a column for each method."""
    if sheet.has_coverage:
        with_cell = [replace(row, cells=[*row.cells, _coverage(row)]) for row in sheet.rows]
        sheet = replace(sheet, headings=[*sheet.headings, Heading("", "Coverage")], rows=with_cell, has_coverage=False)
    methods, cells = _by_method(sheet)
    rows = _disclosures(sheet, list(methods.values()))
    rows += [
        Row(group, [cells(group, name)[at] for name in methods], group=heading.full_text)
        for at, heading in enumerate(sheet.headings)
        for group in groups
    ]
    headings, row_heading = _headings(methods.values()), sheet.group_heading.capitalize()
    return replace(sheet, headings=headings, rows=rows, row_heading=row_heading, group_heading="metric", is_turned=True)


def groups_down(sheet: Sheet, groups: Sequence[str]) -> Sheet:
    """Of a sheet by groups: a row for each group, with the methods side by side. The last group is set apart."""
    methods, cells = _by_method(sheet)
    headings = [
        replace(heading, label=f"{heading.header} {heading.label}".strip(), header=name, marks=row.marks)
        for name, row in methods.items()
        for heading in sheet.headings
    ]
    rows = [Row(group, [cell for name in methods for cell in cells(group, name)]) for group in groups]
    rows[-1] = replace(rows[-1], kind="reference")
    return replace(sheet, headings=headings, rows=rows, row_heading=sheet.group_heading.capitalize(), group_heading="")


def _coverage(row: Row) -> Cell:
    return Cell(row.coverage[0], "".join(row.coverage[1:])) if row.coverage else Cell()


def _headings(methods: Iterable[Row]) -> list[Heading]:
    return [Heading(row.name, row.name, marks=row.marks) for row in methods]


def _disclosures(sheet: Sheet, methods: Sequence[Row]) -> list[Row]:
    return [
        Row(key.capitalize(), [Cell(row.disclosed.get(key, DASH)) for row in methods], "reference")
        for key in sheet.disclosures
    ]


def _by_method(sheet: Sheet) -> tuple[dict[str, Row], Callable[[str, str], list[Cell]]]:
    """A row of each method, and what gives the cells of a group and a method."""
    cells, blank = {(row.group, row.name): row.cells for row in sheet.rows}, [Cell()] * len(sheet.headings)
    return {row.name: row for row in sheet.rows}, lambda group, name: cells.get((group, name), blank)
