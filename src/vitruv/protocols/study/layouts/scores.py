"""`pred/scores.csv`, with a row for each trial of the `table` protocol."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vitruv.arrays import Bools, Floats
from vitruv.errors import SetupError, counted, quoted
from vitruv.formats.tables import Table, read_table
from vitruv.harness import Case, Found, Layout, Metric, Protocol, Reading, Status, Trial
from vitruv.protocols.study.layouts.roster import Roster, statuses
from vitruv.protocols.study.manifest import required_table
from vitruv.protocols.study.table_study import TableStudy

USUAL_BLANKS = {"", "nan", "-nan", "na", "n/a", "none", "null", "-", "inf", "-inf", "infinity", "-infinity"}
ZEROS_APART = 8
"""Exponential values pass this in fewer than one table in 200."""
MAGNITUDE_UNITS = {"mm", "cm", "m", "px", "deg", "degree", "degrees", "°", "rad", "radians"}


class Row(NamedTuple):
    status: Status
    blanks: str
    """The cells that apply to the trial and hold no number, in words."""
    scores: bytes
    """A float64 for each declared metric, NaN where it is not scored. Packed, as every row is hashed for resuming."""
    complete: bool


def active_metrics(protocol: Protocol[Any, None], cases: Sequence[Case[None]]) -> list[Metric]:
    """The declared metrics that are not ruled out, and that apply to some trial."""
    study: Any = protocol.study
    folders = tuple(map(str, range(len(protocol.options.pred))))
    return [
        metric
        for metric in map(study.metric, study.metrics)
        if not protocol.context.ruled_out(metric)
        and any(metric.applies_to(case, seed) for case in cases for seed in case.seeds or folders)
    ]


def negative_metrics(protocol: Protocol[Any, None]) -> set[str]:
    """Those that have scored a value below 0."""
    return protocol.context.resource("negative metrics", set[str])()


class Scores(Layout):
    text = """\
PRED/scores.csv    case, optionally seed and status, and a column per score
PRED/method.toml   optional: name, privileges, not_predicted"""
    batch_size = 4096

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[None]]) -> Iterable[Found]:
        study: TableStudy = protocol.study
        findings, roster, active = protocol.findings, Roster(protocol, seed, cases), active_metrics(protocol, cases)
        path = place if os.path.isfile(place) else required_table(place, "scores", findings.warnings)
        table, rows = roster.match(read_table(path, ["case"]), list(map(study.column, study.metrics)))
        declared, numbers = statuses(table), _numbers(study, table, active)

        ok, terminated = (np.array([s is wanted for s in declared], bool) for wanted in (Status.OK, Status.TERMINATED))
        scores = np.full((len(declared), len(study.metrics)), np.nan)
        complete = np.ones(len(declared), dtype=bool)
        blanks: dict[int, list[str]] = {}
        for metric in active:
            column, applies = study.column(metric.name), np.zeros(len(declared), dtype=bool)
            chosen = list(rows.values())
            if metric.where:
                chosen = [row for key, row in rows.items() if metric.applies_to(roster.cases[key], key[1])]
            cells, applies[chosen] = numbers[column], True
            scored = applies & ~np.isnan(cells) & (ok | (terminated & (metric.kind == "error")))
            scores[scored, list(study.metrics).index(metric.name)] = cells[scored]
            complete &= scored | ~applies
            for row, text in _non_numbers(table, column, applies & np.isnan(cells), findings.warnings).items():
                blanks.setdefault(row, []).append(f"`{metric.name}` is {quoted(text) if text else 'empty'}")
            with findings.gathering():
                _require_range(study, table, metric, cells, applies)
            if (cells[scored] < 0).any():
                negative_metrics(protocol).add(metric.name)
            if doubt := _doubt_of_placeholders(study, table, metric, np.where(scored, cells, np.nan)):
                findings.doubt(doubt)

        packed = scores.view(f"V{scores.strides[0] or 8}").ravel().tolist()
        completes, name = complete.tolist(), str(path)
        return [
            Found(
                case,
                data=Row(declared[row], ", ".join(blanks.get(row, ())), packed[row], completes[row]),
                seed=seed,
                where=f"{name} line {table.lines[row]}",
            )
            for (case, seed), row in rows.items()
        ]

    def read(self, protocol: Any, trial: Trial[None]) -> Reading:
        return Reading(trial.data)


def _numbers(study: TableStudy, table: Table, active: list[Metric]) -> dict[str, Floats]:
    columns = dict.fromkeys(study.column(metric.name) for metric in active)
    table.require(
        columns,
        "Add it, name the right one with `column` in study.toml, "
        "or list the metric under `not_predicted` in method.toml.",
    )
    rates = {study.column(metric.name) for metric in active if metric.kind == "rate"}
    return table.numbers(columns, yes_or_no=rates)


def _non_numbers(table: Table, column: str, rows: Bools, warnings: list[str]) -> dict[int, str]:
    """The text of those rows' cells, with a warning if one is no usual way to write a blank."""
    texts = table.texts(column) if rows.any() else []
    found = {row: texts[row] for row in np.flatnonzero(rows).tolist()}
    if odd := [row for row, text in found.items() if text.lower() not in USUAL_BLANKS]:
        warnings.append(
            f"{table.place(odd[0])}: `{column}` is {quoted(texts[odd[0]])}, which is not a number. "
            f"It is left unscored in {counted(len(odd), 'such trial')}."
        )
    return found


def _first_of(table: Table, column: str, rows: Bools) -> str:
    first, *others = np.flatnonzero(rows).tolist()
    more = f", as on {counted(len(others), 'more line')}" if others else ""
    return f"{table.place(first)}: `{column}` is {table.texts(column)[first]}{more}"


def _require_range(study: TableStudy, table: Table, metric: Metric, numbers: Floats, applies: Bools) -> None:
    low, high = study.metrics[metric.name].cell_range
    outside = applies & ((numbers < low) | (numbers > high))
    if not outside.any():
        return
    advice = "Correct the cell, or the metric's `kind` or `range` in study.toml."
    if high == 1 and numbers[outside][0] > 1 and metric.kind != "error":
        advice = 'If the column holds percentages, declare it with kind = "score" and range = [0, 100].'
    found = _first_of(table, study.column(metric.name), outside)
    raise SetupError(f"{found}, but this {metric.kind} lies in {low:g}..{high:g}.\n{advice}")


def _doubt_of_placeholders(study: TableStudy, table: Table, metric: Metric, cells: Floats) -> str | None:
    """Scripts often write -1 or 0 for a failure, which lowers the error. A declared range says that they are meant."""
    if study.metrics[metric.name].range or metric.unit.lower() not in MAGNITUDE_UNITS:
        return None
    advice = (
        "It is scored as it stands. If it marks a failure, leave the cell empty. Otherwise give the metric a `range`."
    )
    column = study.column(metric.name)
    if (cells < 0).any():
        return f"{_first_of(table, column, cells < 0)}, but a distance or an angle is never negative. {advice}"
    if metric.direction == "lower" and _zeros_stand_apart(cells):
        return f"{_first_of(table, column, cells == 0)}, although no other value is near 0. {advice}"
    return None


def _zeros_stand_apart(cells: Floats) -> bool:
    """A depth that is often 0 also has values just above it: the least of n is about their median over n."""
    others = np.unique(cells[cells > 0])
    if np.count_nonzero(cells == 0) < 2 or not len(others):
        return False
    return bool(others[0] / np.median(others) * len(others) > ZEROS_APART)
