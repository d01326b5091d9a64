"""`gt/manifest.csv`, with a row for each scheduled trial, and the tables of results that answer it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from vitruv.errors import BadFileError, SetupError, counted, listing, quoted, suggestion
from vitruv.formats.files import named
from vitruv.formats.tables import Table, read_table
from vitruv.formats.validation import AnyCase
from vitruv.harness import MACRO, MEAN, Average, Case, Status, Study, Trial
from vitruv.harness.contract.findings import Findings

JOINT_TYPES = ("revolute", "prismatic")
EXACT_NAMES = "Cases and seeds are compared as text, so `1`, `01` and `1.0` differ."

Label = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
"""A cell of the manifest, as study.toml names it."""
Key = tuple[str, str]


class ManifestStudy(Study):
    reducer: Annotated[Literal["mean", "macro"], AnyCase] = "mean"

    @property
    def average(self) -> Average:
        return MACRO if self.reducer == "macro" else MEAN


def read_manifest(gt: Path, study: ManifestStudy, required: Sequence[str] = ()) -> Table:
    groups = ["group"] if study.reducer == "macro" else []
    table = read_table(named(gt, "manifest.csv"), ["case", *groups, *required])
    for column in groups:
        table.names(column)
    return table


def scheduled_cases(
    table: Table, labels: Collection[str] = (), parsed: Mapping[str, Sequence[object]] = {}
) -> dict[int, Case[Any]]:
    """Each case by its first row, labelled with its joint type and the further columns `labels`.

    `parsed` are more columns that must be constant within a case, as the values that their cells stand for.
    """
    names = table.names("case")
    columns = {name: table.texts(name) for name in sorted({"cluster", "group", "joint_type", *labels} - {"seed"})}
    columns["joint_type"] = keywords(table, "joint_type", JOINT_TYPES)

    seeds: dict[str, list[str]] = {}
    first_rows: dict[str, int] = {}
    for (name, seed), row in rows_by_trial(table, names, default_seed="0").items():
        seeds.setdefault(name, []).append(seed)
        if (first := first_rows.setdefault(name, row)) == row:
            continue
        for column, cells in {**columns, **parsed}.items():
            if cells[row] != cells[first]:
                texts = table.texts(column)
                raise SetupError(
                    f"{table.path} lines {table.lines[first]} and {table.lines[row]} give case {name} the `{column}` "
                    f"{quoted(texts[first])} and {quoted(texts[row])}.\nOnly `seed` may differ within a case."
                )
    kept = [column for column in columns if column == "joint_type" or column in labels]
    has_seeds = any(table.texts("seed"))
    return {
        row: Case(
            name,
            None,
            cluster=columns["cluster"][row],
            group=columns["group"][row],
            labels={column: columns[column][row] for column in kept},
            seeds=tuple(sorted(seeds[name])) if has_seeds else None,
        )
        for name, row in first_rows.items()
    }


class Roster:
    """The scheduled trials, to which the rows of each `--pred` are matched."""

    def __init__(self, cases: Sequence[Case[Any]], folders: int, findings: Findings) -> None:
        each_folder = tuple(map(str, range(folders)))
        self.trials = {(case.id, seed): Trial(case, seed) for case in cases for seed in case.seeds or each_folder}
        # Where the manifest names no seeds, several folders are the seeds, whatever their files call them.
        self.read_seeds = folders == 1 or cases[0].seeds is not None
        self._findings = findings
        self._stranger: tuple[Path, str] | None = None

    def match(self, table: Table, default_seed: str) -> dict[int, Trial[Any]]:
        """The scheduled trial of each row that has one."""
        rows = rows_by_trial(table, table.names("case"), default_seed, read_seeds=self.read_seeds)
        self.ignore(table.path, {key: table.lines[row] for key, row in rows.items() if key not in self.trials})
        return {row: self.trials[key] for key, row in rows.items() if key in self.trials}

    def ignore(self, path: Path, lines: Mapping[Key, int]) -> None:
        """Warn of a file's unscheduled trials, given with a line of each, or 0 for a file in a folder."""
        if extra := sorted(lines, key=lines.__getitem__):
            where = f"line {lines[extra[0]]}" if lines[extra[0]] else "a file"
            self._stranger = self._stranger or (path, f"{where} scores {spelled(extra[0])}")
            ignored = f"{counted(len(extra), 'unscheduled trial')} are ignored: {listing(map(spelled, extra))}"
            self._findings.warnings.append(f"{path}: the results of {ignored}. {EXACT_NAMES}")

    def located(self) -> list[Trial[Any]]:
        if self._stranger and all(trial.is_missing for trial in self.trials.values()):
            (path, found), wanted = self._stranger, spelled(next(iter(self.trials)))
            raise BadFileError(
                path, f"{found}, and there is no prediction for any scheduled trial, such as {wanted}.\n{EXACT_NAMES}"
            )
        return list(self.trials.values())


def give(trial: Trial[Any], data: object, place: str) -> None:
    if trial.data is not None:
        raise SetupError(
            f"{place} scores {spelled((trial.case.id, trial.seed))}, and so does an earlier --pred."
            "\nA trial has one result. Remove one, or give it another seed."
        )
    trial.data = data


def spelled(key: Key) -> str:
    return f"case {key[0]} (seed {key[1]})"


def rows_by_trial(table: Table, names: Sequence[str], default_seed: str, *, read_seeds: bool = True) -> dict[Key, int]:
    rows: dict[Key, int] = {}
    seeds = table.texts("seed") if read_seeds else [""] * len(names)
    for row, (name, seed) in enumerate(zip(names, seeds, strict=True)):
        if (first := rows.setdefault((name, seed or default_seed), row)) != row:
            both = f"{table.path} lines {table.lines[first]} and {table.lines[row]} are both case {name}"
            if not read_seeds:
                raise SetupError(
                    f"{both}.\nThe manifest has no seeds, so each --pred is one. "
                    "Remove a line, or schedule the seeds in gt/manifest.csv."
                )
            raise SetupError(
                f"{both}, seed {seed or default_seed}.\n"
                "A trial has one line. Remove one, or give it another seed and schedule that in gt/manifest.csv."
            )
    return rows


def statuses(table: Table) -> list[Status]:
    return [Status(word) if word else Status.OK for word in keywords(table, "status", tuple(Status))]


def keywords(table: Table, column: str, choices: Iterable[str]) -> list[str]:
    """A column whose cells are empty or one of `choices`, in any letter case."""
    words = [cell.lower() for cell in table.texts(column)]
    if unknown := set(words) - {"", *choices}:
        row = next(row for row, word in enumerate(words) if word in unknown)
        raise SetupError(
            f"{table.place(row)}: unknown {column} {quoted(words[row])}. {suggestion(words[row], choices)}"
        )
    return words
