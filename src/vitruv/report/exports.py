"""A comparison for programs and spreadsheets: CSV and JSON."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, fields
from typing import Any

from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.comparing.differences import Difference
from vitruv.harness.storing.cases_csv import spreadsheet_text
from vitruv.harness.storing.run import FORMAT, Figure
from vitruv.report.conclusion import conclusion
from vitruv.report.sheet import NOT_STATED, Sheet

DECLARED = ("unit", "direction", "tier", "label")
RENAMED = {"low": "difference_low", "high": "difference_high"}
TESTED = {f.name: RENAMED.get(f.name, f.name) for f in fields(Difference) if f.name not in ("metric", "method")}
COLUMNS = (
    *("metric", "unit", "direction", "tier", "method", "source", "privileges", "contact_provenance", "stage"),
    *("value", "low", "high", "n", "scheduled", "reason", "best", *TESTED.values(), "citation", "coverage"),
    *("label", "group", "run_ci95", "median", "interval_warning", "warnings"),
)


def as_csv(comparison: Comparison, metrics: Sequence[str], *, by_group: bool) -> str:
    """A line for each metric and row, with every digit."""
    tests = {(test.metric, test.method): test for test in comparison.tests_of(metrics)}
    lines = []
    for name in metrics:
        declared = {"metric": name} | {key: getattr(comparison.metrics[name], key) for key in DECLARED}
        lines += [line | declared for line in _lines(comparison, name, tests, by_group)]
    return _csv(COLUMNS, lines)


def _lines(
    comparison: Comparison, metric: str, tests: dict[tuple[str, str], Difference], by_group: bool
) -> Iterator[dict[str, Any]]:
    best = comparison.best(metric)
    for row, (method, run) in enumerate(zip(comparison.names, comparison.runs, strict=True)):
        if not (estimate := run.metrics.get(metric)):
            continue
        own = run.method | {"method": method, "stage": run.stage, "warnings": " ".join(run.warnings)}
        own["privileges"] = ", ".join(own["privileges"])
        test = tests.get((metric, method))
        tested = {column: getattr(test, key) for key, column in TESTED.items()} if test else {}
        yield own | _figure(estimate) | tested | {"best": row in best}
        if by_group:
            yield from (own | _figure(figure) | {"group": group} for group, figure in estimate.groups.items())
    for name, figures in comparison.references.items():
        if metric in figures:
            yield {"method": name, "source": "reference", **vars(figures[metric])}
    for paper in comparison.reported:
        if metric in paper.figures:
            yield vars(paper) | {
                "method": paper.name,
                "source": "reported",
                "privileges": NOT_STATED if paper.privileges is None else ", ".join(paper.privileges),
                "value": paper.metrics[metric],
                "run_ci95": paper.plus_minus.get(metric),
            }


def _figure(figure: Figure) -> dict[str, Any]:
    if not (interval := figure.interval):
        return vars(figure)
    return vars(figure) | {"low": interval.low, "high": interval.high, "interval_warning": interval.warning}


def as_json(comparison: Comparison, metrics: Sequence[str]) -> str:
    runs = [
        {
            "name": name,
            "stage": run.stage,
            "counts": run.counts,
            "partly_scored": int((run.has_fault & run.is_ok).sum()),
            "method": run.method,
            "warnings": run.warnings,
            "doubts": run.doubts,
            "incomplete": run.incomplete,
            "metrics": {metric: asdict(run.metrics[metric]) for metric in metrics if metric in run.metrics},
        }
        for name, run in zip(comparison.names, comparison.runs, strict=True)
    ]
    references = comparison.references.items()
    reported = [vars(row) | {"metrics": row.metrics, "plus_minus": row.plus_minus} for row in comparison.reported]
    return _json(
        comparison,
        stage=comparison.stage,
        is_ranking=comparison.is_ranking,
        curve=comparison.curve and comparison.curve._asdict(),
        runs=runs,
        references={name: {m: vars(figures[m]) for m in metrics if m in figures} for name, figures in references},
        best={metric: [comparison.names[row] for row in comparison.best(metric)] for metric in metrics},
        tests=[asdict(test) for test in comparison.tests_of(metrics)],
        conclusion=conclusion(comparison),
        reported=[{key: value for key, value in row.items() if key != "figures"} for row in reported],
    )


def sheets_as_csv(sheets: Sequence[Sheet]) -> str:
    """A line for each row, with its figures as they are printed."""
    lines = []
    for sheet in sheets:
        for row in sheet.rows:
            line = {"table": sheet.title, sheet.row_heading.lower(): row.name}
            if sheet.group_heading:
                line[sheet.group_heading] = row.group
            for heading, cell in zip(sheet.headings, row.cells, strict=True):
                line[heading.full_text] = cell.value
                if cell.plus_minus:
                    line[f"{heading.full_text} ±"] = cell.plus_minus
            marks = [*row.marks, *(mark for heading in sheet.headings for mark in heading.marks)]
            lines.append(
                line | row.disclosed | {"notes": " ".join([*_footnotes(sheet, marks), *sheet.notes, *sheet.asides])}
            )
    columns = [column for line in sorted(lines, key=len, reverse=True) for column in line if column != "notes"]
    return _csv([*dict.fromkeys(columns), "notes"], lines)


def sheets_as_json(comparison: Comparison, sheets: Sequence[Sheet]) -> str:
    tables = [
        {
            "title": sheet.title,
            "columns": [
                {key: getattr(heading, key) for key in ("metric", "header", "label", "unit", "arrow")}
                | {"notes": _footnotes(sheet, heading.marks)}
                for heading in sheet.headings
            ],
            "rows": [
                {
                    "name": row.name,
                    "group": row.group or None,
                    "cells": [
                        {"value": c.value, "plus_minus": c.plus_minus or None, "best": c.is_best} for c in row.cells
                    ],
                    "notes": _footnotes(sheet, row.marks),
                    **row.disclosed,
                }
                for row in sheet.rows
            ],
            "notes": sheet.notes + sheet.asides,
        }
        for sheet in sheets
    ]
    return _json(comparison, tables=tables)


def _footnotes(sheet: Sheet, marks: Sequence[str]) -> list[str]:
    return [text for text, mark in sheet.footnotes.items() if mark in marks]


def _csv(columns: Sequence[str], lines: Iterable[dict[str, Any]]) -> str:
    def safe(cell: object) -> object:
        return spreadsheet_text(cell) if isinstance(cell, str) and cell != "-" else cell

    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(safe, columns))
    writer.writerows([safe(line.get(column)) for column in columns] for line in lines)
    return stream.getvalue().removesuffix("\n")


def _json(comparison: Comparison, **content: object) -> str:
    first = comparison.runs[0]
    whole = {"format": FORMAT, "protocol": first.protocol, "signature": first.signature, **content}
    return json.dumps(whole, indent=1, ensure_ascii=False, allow_nan=False)
