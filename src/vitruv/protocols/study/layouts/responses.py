"""The answers of a user study: a row for each trial, or a survey's export with a row for each participant."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from vitruv.errors import SetupError, counted, listing, quoted
from vitruv.formats.tables import Table, column_key
from vitruv.harness import Case, Found, Layout, Reading, Trial
from vitruv.protocols.study.manifest import required_table
from vitruv.protocols.study.preference_study import (
    PARTICIPANT_COLUMNS,
    TIE,
    Design,
    PreferenceStudy,
    Shown,
    people_in,
    pseudonyms,
    read_design,
    read_export,
)

Answer = tuple[int, int, str]
"""A trial's position in the `Design`, or -1, with the answer's row and its text."""


def design_of(protocol: Any) -> Design:
    read = partial(read_design, protocol.options.gt, protocol.findings.warnings)
    design: Design = protocol.context.resource("design", read)()
    return design


class Responses(Layout):
    text = """\
PRED/responses.csv   trial, choice (a shown method, or tie); or a survey's export, with a row per participant"""
    batch_size = 4096

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Shown]]) -> Iterable[Found]:
        design, warnings, scheduled = design_of(protocol), protocol.findings.warnings, {case.id for case in cases}
        path = place if os.path.isfile(place) else required_table(place, "responses", warnings)
        table = read_export(path, ["trial", "choice"])
        answers = list(_by_trial(table, design) if "trial" in table else _by_participant(table, design))
        warnings += table.warnings
        # By line, since the name of a stranger's trial may be a person's.
        if strangers := sorted({table.lines[row] for at, row, _ in answers if at < 0}):
            warnings.append(f"{path}: the answers on line {listing(strangers)} are unscheduled, and are ignored.")

        found, odd, name = [], [], str(path)
        words = _survey_words(protocol.study)
        for at, row, text in answers:
            if at >= 0 and design.cases[at] in scheduled:
                shown, meant = design.shown[at], words.get(text.casefold(), text)
                if isinstance(meant, int):
                    meant = shown[meant] if meant < len(shown) else text
                found.append(Found(design.cases[at], (), meant, "0", f"{name} line {table.lines[row]}"))
                if meant and meant != TIE and meant not in shown:
                    odd.append(found[-1])
        if odd:
            warnings.append(
                f"{odd[0].where}: the choice {quoted(odd[0].data)} is neither `{TIE}` nor exactly a shown method. That "
                f"leaves {counted(len(odd), 'such trial')} unanswered. If the survey had words of its own, list them "
                "under `positions` and `ties` in study.toml."
            )
        return found

    def set_up(self, protocol: Any, cases: Sequence[Case[Shown]], trials: Sequence[Trial[Shown]]) -> None:
        if protocol.options.manifest:  # its `cluster` column may have named the participants again
            numbered = pseudonyms([case.id for case in cases], [case.cluster for case in cases])
            for case in cases:
                case.cluster = numbered[case.cluster]

    def read(self, protocol: Any, trial: Trial[Shown]) -> Reading:
        return Reading(trial.data)


def _survey_words(study: PreferenceStudy) -> dict[str, int | str]:
    positions = {word.casefold(): position for position, word in enumerate(study.positions)}
    return {**positions, **dict.fromkeys([TIE, *map(str.casefold, study.ties)], TIE)}


def _by_trial(table: Table, design: Design) -> Iterable[Answer]:
    table.require(["choice"], "It holds the method that was chosen, or `tie`.")
    positions, choices = {trial: at for at, trial in enumerate(design.trials)}, table.texts("choice")
    return [(positions.get(trial, -1), row, choices[row]) for trial, row in table.rows_by("trial").items()]


def _by_participant(table: Table, design: Design) -> Iterator[Answer]:
    """A person may have several rows, as MTurk has one for each assignment: for other columns, or other items."""
    table = _with_buttons_joined(table)
    columns = _columns(table, design)
    shares_columns = len(set(zip(design.participants, columns, strict=True))) < len(columns)
    item_column = _item_column(table, design) if shares_columns else None

    trials: dict[tuple[str, str], dict[str, int]] = {}
    for at, (person, item, column) in enumerate(zip(design.participants, design.items, columns, strict=True)):
        if (first := trials.setdefault((person, item if item_column else ""), {}).setdefault(column, at)) != at:
            raise SetupError(
                f"The trials {design.cases[first]} and {design.cases[at]} would both be read from `{column}`. Give "
                "each its own `column`, or name each `item` as a column `item` or `Input.*` of the export does."
            )

    cells, everyone = {column: table.texts(column) for column in set(columns)}, set(design.participants)
    candidates = [people_in(table, name) for name in PARTICIPANT_COLUMNS if name in table]
    people = max(candidates, key=lambda people: len(everyone.intersection(people)))
    items = table.texts(item_column) if item_column else [""] * len(people)
    for row, asked in enumerate(zip(people, items, strict=True)):
        if asked not in trials:
            yield -1, row, ""
        for column, at in trials.get(asked, {}).items():
            if cells[column][row]:
                yield at, row, cells[column][row]


def _with_buttons_joined(table: Table) -> Table:
    """MTurk gives each radio button a column of true and false, `Answer.<name>.<value>`. This adds `Answer.<name>`."""
    chosen: dict[str, list[list[str]]] = {}
    for header in table.header:
        name, _, value = header.rpartition(".")
        if not name.startswith("Answer.") or name in table:
            continue
        cells = list(map(str.lower, table.texts(header)))
        if set(cells) <= {"true", "false", ""}:
            for values, cell in zip(chosen.setdefault(name, [[] for _ in cells]), cells, strict=True):
                if cell == "true":
                    values.append(value)
    if not chosen:
        return table
    # In front, since a row may stop before its last cells.
    added = zip(*(map(" and ".join, column) for column in chosen.values()), strict=True)
    rows = [[*answers, *row] for answers, row in zip(added, table.rows, strict=True)]
    return replace(table, header=[*chosen, *table.header], rows=rows)


def _item_column(table: Table, design: Design) -> str | None:
    """The one column that names the most items. MTurk repeats a batch's own columns as `Input.<name>`."""
    items, named = set(design.items), {}
    for name in table.header:
        if column_key(name) == "item" or column_key(name).startswith("input."):
            cells = tuple(table.texts(name))
            named[cells] = name, len(items.intersection(cells))
    most = max((count for _, count in named.values()), default=0)
    best = [name for name, count in named.values() if count == most > 0]
    if len(best) > 1:
        raise SetupError(f"{table.path}: {listing(map(quoted, best))} could each name a row's item. Keep one.")
    return best[0] if best else None


def _columns(table: Table, design: Design) -> list[str]:
    """The export's column for each trial: the manifest's `column`, or else one named for the trial."""
    headers = {column_key(name).removeprefix("answer."): name for name in table.header}
    headers |= {column_key(name): name for name in table.header}
    found = []
    for trial, item, question, given in zip(design.trials, design.items, design.questions, design.columns, strict=True):
        names = [given] if given else [f"{item}_{question}", f"{question}_{item}", trial, item, question]
        column = next((headers[key] for key in map(column_key, names) if key in headers), "")
        if not column:
            offered = [name for name in table.header if name.startswith("Answer.")] or table.header
            raise SetupError(
                f"{table.path} has no column {quoted(names[0])}; it has {listing(map(quoted, offered), 40)}.\n"
                f"In {design.path}, give each row the `column` of the export that answers it. "
                "Or save a row for each trial, with the columns `trial` and `choice`."
            )
        found.append(column)
    return found
