"""The `study.toml` and the manifest of the `preference` protocol."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from vitruv.errors import SetupError, listing, quoted
from vitruv.formats.files import identifier
from vitruv.formats.table_files import table_in
from vitruv.formats.tables import Table, read_table
from vitruv.harness import Study
from vitruv.harness.contract.settings import Settings
from vitruv.protocols.study.manifest import Label, required_table

TIE = "tie"
COLUMNS = ("trial", "participant", "item", "question", "shown")
FORM_COLUMNS = ("column", "item", "question", "shown")
PARTICIPANT_COLUMNS = (
    "participant",
    "WorkerId",
    "PROLIFIC_PID",
    "Email Address",
    "Username",
    "ResponseId",
    "Timestamp",
)
"""As MTurk, Prolific, Google Forms and Qualtrics name it."""
SHORTEST_IDENTIFIER = 5

Name = Annotated[Label, AfterValidator(identifier)]
Shown = tuple[str, ...]


class Disclosure(Settings):
    randomization: Label | None = None
    blinding: Label | None = None
    exclusion: Label | None = None
    ethics: Label | None = None
    sample_size: Label | None = None


class PreferenceStudy(Study):
    file_under_gt: ClassVar[str] = "study.toml"

    method: Name
    primary_question: Name
    # Neither stored nor hashed, since a hash can be tried against likely addresses. The schedule shows its effect.
    excluded: list[Name] = Field(default_factory=list, exclude=True)
    positions: list[Name] = Field(default_factory=list)
    """What the survey calls the first, the second, ... method shown."""
    ties: list[Name] = Field(default_factory=list)
    disclosure: Disclosure = Field(default_factory=Disclosure)


@dataclass(frozen=True)
class Design:
    """Every trial of the manifest, by columns. It holds the participants' identifiers, so no run keeps it."""

    path: Path
    trials: list[str]
    participants: list[str]
    items: list[str]
    questions: list[str]
    shown: list[Shown]
    columns: list[str]
    """Of a survey's export, where the manifest names them."""
    cases: list[str]
    """What a run calls each trial."""


def read_design(gt: Path, warnings: list[str]) -> Design:
    table = read_table(required_table(gt, "manifest", warnings), COLUMNS, FORM_COLUMNS)
    warnings += table.warnings + table.misnamed([*COLUMNS, "column"])
    items, questions, shown = table.names("item"), table.names("question"), _shown(table)
    if "participant" in table:
        people, columns = table.names("participant"), table.texts("column")
        trials = list(table.rows_by("trial")) if "trial" in table else _pairs(table, people)
    else:  # one form, which everybody answers
        everyone, form = _participants(gt, warnings), list(table.rows_by("column"))
        people = [person for person in everyone for _ in form]
        trials = [f"{number}/{column}" for number in range(1, len(everyone) + 1) for column in form]
        items, questions, columns = (cells * len(everyone) for cells in (items, questions, form))
        shown *= len(everyone)
    return Design(table.path, trials, people, items, questions, shown, columns, _anonymous(trials, people))


def _shown(table: Table) -> list[Shown]:
    cells = table.names("shown")
    parsed = {cell: tuple(map(identifier, cell.split("|"))) for cell in dict.fromkeys(cells)}
    for cell, shown in parsed.items():
        if len(shown) < 2 or "" in shown or TIE in map(str.lower, shown) or len(set(shown)) < len(shown):
            raise SetupError(
                f"{table.place(cells.index(cell))}: `shown` is {quoted(cell)}.\n"
                f"Join two or more different method names by `|`, in display order. None may be `{TIE}`."
            )
    return [parsed[cell] for cell in cells]


def _pairs(table: Table, people: Sequence[str]) -> list[str]:
    numbers = {person: number for number, person in enumerate(sorted(set(people)), start=1)}
    names = [[f"{numbers[person]}/{column}"] for person, column in zip(people, table.names("column"), strict=True)]
    return list(replace(table, header=["participant and column"], rows=names).rows_by("participant and column"))


def _participants(gt: Path, warnings: list[str]) -> list[str]:
    path = table_in(gt, "participants", warnings)
    if not path.exists():
        raise SetupError(
            f"The manifest has no column `participant`, and there is no {path}.\n"
            "List the people who were asked in it, under `participant`. A copy of the survey's export will do."
        )
    table = read_export(path)
    warnings += table.warnings
    table.names(column := next(name for name in PARTICIPANT_COLUMNS if name in table))
    return sorted(set(people_in(table, column)))


def people_in(table: Table, column: str) -> list[str]:
    """Who gave each row. An anonymous Google Form has only the time, and two people may share a second."""
    if column != "Timestamp":
        return table.texts(column)
    people, seen = [], Counter[str]()
    for time in table.texts(column):
        seen[time] += 1
        people.append(time if seen[time] == 1 else f"{time} ({seen[time]})")
    return people


def read_export(path: Path, *others: Sequence[str]) -> Table:
    """A survey's table with a row for each participant, or a table that has one of the `others` sets of columns."""
    table = read_table(path, *others, *([name] for name in PARTICIPANT_COLUMNS))
    headings = _qualtrics_headings(table)
    return replace(table, rows=table.rows[headings:], lines=table.lines[headings:]) if headings else table


def _qualtrics_headings(table: Table) -> int:
    """Under its header, Qualtrics has a row of the questions' texts and, but in a workbook, one of their ids."""
    for row, cells in enumerate(table.rows[:2], start=1):
        if cells[0].startswith(('{"ImportId"', "{'ImportId'")):
            return row
    is_response = [name.startswith("R_") for name in table.texts("ResponseId")[:2]]
    return int(is_response == [False, True])


def pseudonyms(trials: Sequence[str], people: Sequence[str]) -> Mapping[str, str]:
    """People numbered by their first trial. Unlike a hash, a number holds nothing of the identifier.

    >>> pseudonyms(["t2", "t1", "t3"], ["al@uni.example", "bo@uni.example", "al@uni.example"])
    {'bo@uni.example': 'participant 1', 'al@uni.example': 'participant 2'}
    """
    ordered = dict.fromkeys(people[at] for at in sorted(range(len(trials)), key=trials.__getitem__))
    return {person: f"participant {number}" for number, person in enumerate(ordered, start=1)}


def _anonymous(trials: list[str], people: list[str]) -> list[str]:
    """The trials' names, without their participant's identifier where that is a part of them."""
    telling = [
        person in trial and len(person) >= SHORTEST_IDENTIFIER for trial, person in zip(trials, people, strict=True)
    ]
    if not any(telling):
        return trials
    numbered = pseudonyms(trials, people)
    names = [t.replace(p, numbered[p]) if tells else t for t, p, tells in zip(trials, people, telling, strict=True)]
    if len(set(names)) < len(names):
        raise SetupError(
            f"Trials such as {listing(names, 1)} share a name once participants are numbered. Rename them."
        )
    return names
