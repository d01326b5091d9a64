"""`gt/manifest.csv`, with a row for each scheduled trial, and the columns that tables of results share with it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator

from vitruv.errors import SetupError, quoted, suggestion
from vitruv.formats.near_misses import misnamed_files
from vitruv.formats.table_files import table_in
from vitruv.formats.tables import Table, first_repeat, read_table
from vitruv.formats.validation import AnyCase
from vitruv.harness import MACRO, MEAN, Average, Case, Study

JOINT_TYPES = ("revolute", "prismatic")
LABELS = ("seed", "cluster", "group", "joint_type")
FLOAT = re.compile(r"\d{1,20}[.,]\d{1,30}([eE]\+?\d\d?)?")
MOST_TOTALS = 10

Label = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
"""A cell of the manifest, as study.toml names it."""
Key = tuple[str, str]
"""A case and a seed."""


class ManifestStudy(Study):
    file_under_gt: ClassVar[str] = "study.toml"

    reducer: Annotated[Literal["mean", "macro"], AnyCase] = "mean"

    @property
    def average(self) -> Average:
        return MACRO if self.reducer == "macro" else MEAN


def required_table(folder: Path, stem: str, warnings: list[str]) -> Path:
    path = table_in(folder, stem, warnings)
    if not path.exists() and (slips := misnamed_files(folder, [path.name])):
        raise SetupError(f"{path} does not exist.\n{slips[0]}")
    return path


def read_manifest(
    gt: Path, study: ManifestStudy, warnings: list[str], required: Sequence[str] = (), optional: Iterable[str] = ()
) -> Table:
    groups = ["group"] if study.reducer == "macro" else []
    table = read_table(required_table(gt, "manifest", warnings), ["case", *groups, *required])
    table = table.without_totals("case", real=_labelled_cases(table))
    known = ["case", *LABELS, *required, *optional]
    table.require_named_clusters(known)
    warnings += table.warnings + table.misnamed(known)
    for column in groups:
        table.names(column)
    return table


def _labelled_cases(table: Table) -> set[str]:
    """Those of the last cases that share a seed or a cluster with another. Such a case may well be called `mean`."""
    names, found = table.texts("case"), set()
    for cells in map(table.texts, LABELS):
        for row in range(len(names))[-MOST_TOTALS:]:
            if cells[row] and cells.index(cells[row]) < row and "total" not in names[row].lower():
                found.add(names[row])
    return found


def scheduled_cases(
    table: Table, labels: Collection[str] = (), parsed: Mapping[str, Sequence[object]] = {}
) -> dict[int, Case[Any]]:
    """Each case by its first row, labelled with its joint type and the further columns `labels`.

    `parsed` are more columns that must be constant within a case, as the values that their cells stand for.
    """
    columns = {name: table.texts(name) for name in sorted({*LABELS, *labels} - {"seed"})}
    columns["joint_type"] = keywords(table, "joint_type", JOINT_TYPES)

    seeds: dict[str, list[str]] = {}
    first_rows: dict[str, int] = {}
    firsts = []
    for (name, seed), row in rows_by_trial(table, default_seed="0").items():
        seeds.setdefault(name, []).append(seed)
        firsts.append(first_rows.setdefault(name, row))
    for column, cells in {**columns, **parsed}.items():
        if [cells[first] for first in firsts] != cells:
            row = next(row for row, first in enumerate(firsts) if cells[row] != cells[first])
            first, texts = firsts[row], table.texts(column)
            raise SetupError(
                f"{table.path} lines {table.lines[first]} and {table.lines[row]} give case {table.texts('case')[row]} "
                f"the `{column}` {quoted(texts[first])} and {quoted(texts[row])}.\n"
                "Only `seed` may differ within a case."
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


def seed_name(cell: str) -> str:
    """`np.savetxt` writes whole numbers as floats, and so does pandas in a column that has had a gap.

    >>> seed_name("10.0"), seed_name("1.200e+01"), seed_name("01"), seed_name("0.5")
    ('10', '12', '01', '0.5')
    """
    if not FLOAT.fullmatch(cell):
        return cell
    number = Decimal(cell.replace(",", "."))
    return str(int(number)) if number == int(number) else cell


def rows_by_trial(table: Table, default_seed: str, *, read_seeds: bool = True) -> dict[Key, int]:
    cells = table.texts("seed") if read_seeds else [""] * len(table.rows)
    seeds = {cell: seed_name(cell) or default_seed for cell in set(cells)}
    keys = list(zip(table.names("case"), map(seeds.__getitem__, cells), strict=True))
    rows = dict(zip(keys, range(len(keys)), strict=True))
    if len(rows) == len(keys):
        return rows
    first, second = first_repeat(keys)
    case, seed = keys[first]
    both = f"{table.path} lines {table.lines[first]} and {table.lines[second]} are both case {case}"
    if not read_seeds:
        raise SetupError(
            f"{both}.\nThe manifest has no seeds, so each --pred is one. "
            "Remove a line, or schedule the seeds in gt/manifest.csv."
        )
    advice = "A trial has one line. Remove one, or give it another seed and schedule that in gt/manifest.csv."
    raise SetupError("\n".join([f"{both}, seed {seed}.", *table.misnamed(["seed"]), advice]))


def keywords(table: Table, column: str, choices: Iterable[str]) -> list[str]:
    """A column whose cells are empty or one of `choices`, in any letter case."""
    words = list(map(str.lower, table.texts(column)))
    if unknown := set(words) - {"", *choices}:
        row = next(row for row, word in enumerate(words) if word in unknown)
        raise SetupError(
            f"{table.place(row)}: unknown {column} {quoted(words[row])}. {suggestion(words[row], choices)}"
        )
    return words
