"""A comparison as text, Markdown, HTML, CSV or JSON."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from html import escape
from typing import Any, Literal

from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.comparing.differences import Difference
from vitruv.harness.storing.cases_csv import spreadsheet_text
from vitruv.harness.storing.run import FORMAT, Estimate
from vitruv.report.figures import ARROWS, DASH
from vitruv.report.grids import aligned, html_table, markdown, markdown_text, one_line
from vitruv.report.latex import latex_table
from vitruv.report.sheet import NOT_STATED, REPORTED, SIGNS, Cell, Row, Sheet, legend, make_sheet, qualifications

Format = Literal["text", "markdown", "latex", "csv", "json"]

TEST_HEADINGS = ["difference", "95% interval", "adjusted p", "verdict"]


def heading(name: str, estimate: Estimate) -> str:
    return f"{name}{f' ({estimate.unit})' * bool(estimate.unit)}{ARROWS[estimate.direction]}"


def as_text(comparison: Comparison, metrics: Sequence[str]) -> str:
    sheet, noun = make_sheet(comparison, metrics), comparison.runs[0].case_noun
    rows, tier = [["", "value", "95% interval", "scored", *TEST_HEADINGS[: 4 * bool(sheet.tests)]]], None
    for name, estimate in sheet.metrics.items():
        if sheet.is_by_tier and tier != estimate.tier:
            rows += [[""], [f"[{(tier := estimate.tier)}]"]]
        rows.append([heading(name, estimate)])
        for row in sheet.rows:
            cell, tested = row.cells[name], [""] * (len(rows[0]) - 4)
            if cell.test:
                tested = sheet.test_cells(cell.test)
                tested[-1] += _bracketed(",".join(map(sheet.mark, qualifications(cell.test, noun))))
            figure = ["*" * cell.is_best + cell.value, (cell.interval + _bracketed(cell.marks)).strip()]
            rows.append([f"  {row.name}", *figure, cell.scored.partition(" ")[0], *tested])
    blocks = [one_line(sheet.title), aligned(rows, right=[1, 3, 4, 6])]
    if keys := sheet.disclosures:
        blocks.append(
            aligned([["method", *keys], *([row.name, *(row.disclosed[key] for key in keys)] for row in sheet.rows)])
        )
    for row in sheet.reported:
        facts = [*((key, row.disclosed[key]) for key in keys), *((name, c.value) for name, c in row.cells.items())]
        listed = aligned([["", *fact] for fact in facts if fact[1] != DASH] or [["", "none of these metrics"]])
        blocks.append(f"{REPORTED}: {one_line(_label(row))}\n{listed}")
    below = [f"({mark}) {text}" for text, mark in sheet.footnotes.items()]
    below += [*legend(sheet, "*", signs=False), *sheet.notes, comparison.runs[0].signature]
    return "\n\n".join([*blocks, "\n".join(map(one_line, below))])


def _label(row: Row) -> str:
    return f"{row.name} ({row.origin})" if row.origin else row.name


def _bracketed(marks: str) -> str:
    shown = ",".join(mark for mark in marks.split(",") if mark not in SIGNS.values())
    return f" ({shown})" if shown else ""


def paper_rows(
    sheet: Sheet, rows: Sequence[Row], text: Callable[[str], str], cell: Callable[[Cell], str]
) -> list[list[str]]:
    header = ["method", *sheet.disclosures, *(heading(*item) for item in sheet.metrics.items())]
    return [
        [text(word) for word in header],
        *(
            [
                *map(text, [_label(row), *(row.disclosed[key] for key in sheet.disclosures)]),
                *map(cell, row.cells.values()),
            ]
            for row in rows
        ),
    ]


def difference_rows(sheet: Sheet, noun: str, text: Callable[[str], str] = str) -> list[list[str]]:
    rows = [["metric", "method", *TEST_HEADINGS, "notes"]]
    for test in sheet.tests:
        label, notes = heading(test.metric, sheet.metrics[test.metric]), "; ".join(qualifications(test, noun))
        rows.append([text(label), text(test.method), *sheet.test_cells(test), text(notes)])
    return rows


def as_markdown(comparison: Comparison, metrics: Sequence[str]) -> str:
    def cell(cell: Cell) -> str:
        value = f"**{cell.value}**" if cell.is_best else cell.value
        return f"{value}{f'<sup>{cell.marks}</sup>' * bool(cell.marks)} {cell.interval}".rstrip()

    sheet, first = make_sheet(comparison, metrics), comparison.runs[0]
    blocks = [f"**{markdown_text(sheet.title)}**", markdown(paper_rows(sheet, sheet.rows, markdown_text, cell))]
    if sheet.reported:
        blocks += [f"{REPORTED}:", markdown(paper_rows(sheet, sheet.reported, markdown_text, cell))]
    if sheet.tests:
        blocks.append(markdown(difference_rows(sheet, first.case_noun, markdown_text)))
    notes = [f"<sup>{mark}</sup> {markdown_text(text)}" for text, mark in sheet.footnotes.items()]
    notes += map(markdown_text, [*legend(sheet, "Bold"), *sheet.notes, first.signature])
    return "\n\n".join([*blocks, "\n".join(f"- {note}" for note in notes)])


def as_html(comparison: Comparison, metrics: Sequence[str]) -> str:
    """For a notebook."""
    sheet, noun = make_sheet(comparison, metrics), comparison.runs[0].case_noun
    return f"<p><b>{escape(sheet.title)}</b></p>{figures_html(sheet)}{differences_html(sheet, noun)}"


def figures_html(sheet: Sheet, *, transposed: bool = False) -> str:
    def cell(cell: Cell) -> str:
        value = f"<b>{cell.value}</b>" if cell.is_best else cell.value
        return f"{value}<sup>{cell.marks}</sup><br><small>{cell.interval}</small>"

    def table(rows: Sequence[Row]) -> str:
        cells, first = paper_rows(sheet, rows, _breakable, cell), 1 + len(sheet.disclosures)
        if transposed:
            cells[0][0] = ""
            return html_table(list(zip(*cells, strict=True)), range(1, len(cells)), markup=True)
        return html_table(cells, range(first, len(cells[0])), markup=True)

    notes = [f"<sup>{mark}</sup> {escape(text)}" for text, mark in sheet.footnotes.items()]
    notes += map(escape, [*legend(sheet, "Bold"), *sheet.notes])
    reported = f"<p>{REPORTED}:</p>{table(sheet.reported)}" if sheet.reported else ""
    return f"{table(sheet.rows)}{reported}<p><small>{'<br>'.join(notes)}</small></p>"


def _breakable(text: str) -> str:
    """HTML that may wrap after an underscore, but not before an arrow."""
    return re.sub(" (?=[↑↓]$)", "\xa0", escape(text).replace("_", "_<wbr>"))


def differences_html(sheet: Sheet, noun: str) -> str:
    return html_table(difference_rows(sheet, noun), right=[2, 3, 4]) if sheet.tests else ""


def as_csv(comparison: Comparison, metrics: Sequence[str]) -> str:
    """A line for each metric and row, with every digit."""
    tested = [field.name for field in fields(Difference) if field.name not in ("metric", "method")]
    renamed = {"low": "difference_low", "high": "difference_high"}
    columns = ["metric", "unit", "direction", "tier", "method", "source", "privileges", "contact_provenance", "stage"]
    columns += ["value", "low", "high", "n", "scheduled", "reason", "best", *(renamed.get(key, key) for key in tested)]
    stream, tests = io.StringIO(), {(test.metric, test.method): test for test in comparison.tests}
    writer = csv.DictWriter(stream, [*columns, "citation", "coverage"], extrasaction="ignore", lineterminator="\n")
    writer.writeheader()

    def write(line: dict[str, Any]) -> None:
        line["privileges"] = NOT_STATED if line["privileges"] is None else ", ".join(line["privileges"])
        writer.writerow({key: spreadsheet_text(v) if isinstance(v, str) else v for key, v in line.items()})

    for name in metrics:
        declared = {"metric": name} | {key: getattr(comparison.metrics[name], key) for key in columns[1:4]}
        best = comparison.best(name)
        for row, (method, run) in enumerate(zip(comparison.names, comparison.runs, strict=True)):
            if estimate := run.metrics.get(name):
                line = run.method | vars(estimate) | (vars(estimate.interval) if estimate.interval else {})
                if test := tests.get((name, method)):
                    line |= {renamed.get(key, key): getattr(test, key) for key in tested}
                write(line | declared | {"method": method, "stage": run.stage, "best": row in best})
        for paper in comparison.reported:
            if name in paper.metrics:
                line = declared | {"method": paper.name, "source": "reported", "value": paper.metrics[name]}
                write(vars(paper) | line)
    return stream.getvalue().removesuffix("\n")


def as_json(comparison: Comparison, metrics: Sequence[str]) -> str:
    first, curve = comparison.runs[0], comparison.curve
    runs = [
        {
            "name": name,
            "stage": run.stage,
            "counts": run.counts,
            "method": run.method,
            "incomplete": run.incomplete,
            "metrics": {metric: asdict(run.metrics[metric]) for metric in metrics if metric in run.metrics},
        }
        for name, run in zip(comparison.names, comparison.runs, strict=True)
    ]
    content = {
        "format": FORMAT,
        "protocol": first.protocol,
        "signature": first.signature,
        "stage": comparison.stage,
        "is_ranking": comparison.is_ranking,
        "curve": curve and {"type": curve[0], "levels": curve[1]},
        "runs": runs,
        "best": {metric: [comparison.names[row] for row in comparison.best(metric)] for metric in metrics},
        "tests": [asdict(test) for test in comparison.tests if test.metric in metrics],
        "reported": [{"name": row.name, "metrics": row.metrics} for row in comparison.reported],
    }
    return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)


def as_latex(comparison: Comparison, metrics: Sequence[str]) -> str:
    return latex_table(make_sheet(comparison, metrics), comparison.runs[0].signature)


FORMATS = {"text": as_text, "markdown": as_markdown, "latex": as_latex, "csv": as_csv, "json": as_json}
FOR_PROGRAMS = ("csv", "json")
"""These hold every metric unless some are named."""
