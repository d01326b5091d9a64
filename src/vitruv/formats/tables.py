"""Tables as spreadsheets and programs save them. Cells stay text until a column is asked for as numbers."""

import csv
import math
import re
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Floats
from vitruv.errors import BadFileError, SetupError, listing, quoted
from vitruv.formats.files import decoding, identifier
from vitruv.formats.near_misses import must_rename, near_miss_warnings, near_misses
from vitruv.formats.table_files import Rows, kind_of, open_text, read_parquet, read_sheets

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 100
CODE_FENCE = "```"  # which ends a table that was pasted from Markdown
BOOLEANS = {"true": "1", "false": "0"}

DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|overall|mean|average|avg|median|std|stdev|sd)[.:]?", re.IGNORECASE)
FORMATTED_NUMBER = re.compile(r"[-+(\uff0d]?[.,]?\d[\d.,'\u2019\uff0e\s]*%?[-)]?")


def column_key(name: str) -> str:
    """The form in which headers are compared.

    >>> column_key(" Joint Type")
    'joint_type'
    """
    return "_".join(identifier(name).casefold().replace("-", " ").replace("_", " ").split())


class Cell(NamedTuple):
    line: int
    column: str
    text: str


@dataclass
class DecimalMarks:
    """The cells that settle what a comma is in a file's numbers.

    A number must not pass for a failed trial, nor be read a thousand times too large or too small.
    """

    path: Path
    comma: Cell | None = None
    point: Cell | None = None
    comma_is_decimal: bool = False

    def read(self, cell: Cell) -> float:
        """A formatted number, which may only be one with a decimal comma."""
        plain = _with_plain_minus(cell.text)
        if not DECIMAL_COMMA.fullmatch(plain):
            raise self._refusal(cell, "a formatted number")
        self.comma = min(self.comma or cell, cell)
        self.comma_is_decimal |= not MAYBE_THOUSANDS.fullmatch(plain)
        return parse_number(plain.replace(",", "."))

    def require_one_kind(self) -> None:
        if self.comma and (point := self.point):
            raise self._refusal(self.comma, f"but `{point.column}` on line {point.line} is {quoted(point.text)}")

    def require_settled(self) -> None:
        """For when the whole file has been seen."""
        if self.comma and not self.comma_is_decimal:
            raise self._refusal(self.comma, "and its comma may mark decimals or thousands")

    def _refusal(self, cell: Cell, why: str) -> SetupError:
        return SetupError(
            f"{self.path} line {cell.line}: `{cell.column}` is {quoted(cell.text)}, {why}.\n"
            "Save plain numbers, with one kind of decimal mark and no thousands separator or percent sign."
        )


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    header: list[str]
    header_line: int
    rows: list[list[str]]
    """Cells as saved: a row may stop before its empty ones."""
    lines: list[int]
    """The line of the file on which each row starts. In a workbook it is the sheet's row."""
    warnings: list[str] = field(default_factory=list)
    """Doubts about the file, for the caller to pass on."""

    def __contains__(self, column: object) -> bool:
        return column_key(str(column)) in self._positions

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.header):
            positions.setdefault(column_key(name), []).append(index)
        return positions

    def place(self, row: int) -> str:
        return f"{self.path} line {self.lines[row]}"

    def position(self, column: str) -> int | None:
        found = self._positions.get(column_key(column), [])
        if len(found) > 1:
            both = f"columns {found[0] + 1} and {found[1] + 1} are both `{column}`"
            raise SetupError(f"{self.path} line {self.header_line}: {both}. Rename one.")
        return found[0] if found else None

    def require(self, columns: Iterable[str], advice: str) -> None:
        if absent := [f"`{column}`" for column in columns if column not in self]:
            raise SetupError(
                f"{self.path} line {self.header_line} has no column {listing(absent)}; "
                f"it has {listing(self.header, 20)}.\n{advice}"
            )

    def misnamed(self, known: Iterable[str]) -> list[str]:
        """A warning for each column that is not one of `known`, but resembles one that is absent."""
        return near_miss_warnings(self.path, "column", self._positions, map(column_key, known))

    def misspellings(self, column: str, known: Iterable[str]) -> list[str]:
        """The columns, other than the `known` ones, that resemble an absent `column`."""
        found = near_misses(self._positions, map(column_key, [column, *known]))
        return [typed for typed, meant in found.items() if meant == column]

    def require_named_clusters(self, known: Iterable[str]) -> None:
        """Cases that belong together, taken as independent, give intervals that are too narrow."""
        for typed in self.misspellings("cluster", known):
            members = {pair for pair in zip(self.texts(typed), self.texts("case"), strict=True) if pair[0]}
            if len(members) > len(dict(members)):
                raise SetupError(f"{self.path}: {must_rename('column', typed, 'cluster', 'groups the cases')}.")

    def without_totals(self, column: str, real: Container[str] = ()) -> "Table":
        """Less its last rows of totals: numbers beside a word such as Total or Mean, which is not a `real` name."""
        names, end = self.texts(column), len(self.rows)
        while end > 1 and names[end - 1] not in real and _is_total(names[end - 1], self.rows[end - 1]):
            end -= 1
        if end == len(self.rows):
            return self
        warning = f"{self.place(end)} holds totals, and is left out with what follows. If it is a {column}, move it up."
        return replace(self, rows=self.rows[:end], lines=self.lines[:end], warnings=[*self.warnings, warning])

    def texts(self, column: str) -> list[str]:
        """A column's trimmed cells; all empty if the table does not have it."""
        at = self.position(column)
        if at is None:
            return [""] * len(self.rows)
        if at not in self._texts:
            try:
                cells = list(map(itemgetter(at), self.rows))
            except IndexError:
                cells = [row[at] if at < len(row) else "" for row in self.rows]
            self._texts[at] = list(map(str.strip if "".join(cells).isascii() else identifier, cells))
        return self._texts[at].copy()

    @cached_property
    def _texts(self) -> dict[int, list[str]]:
        return {}

    def names(self, column: str) -> list[str]:
        """A column of identifiers, none of which may be empty."""
        cells = self.texts(column)
        if "" in cells:
            raise SetupError(f"{self.place(cells.index(''))}: `{column}` is empty. Fill it in, or remove the line.")
        return cells

    def rows_by(self, column: str) -> dict[str, int]:
        """The row of each of the `names`, none of which may repeat."""
        names = self.names(column)
        rows = dict(zip(names, range(len(names)), strict=True))
        if len(rows) < len(names):
            first, second = first_repeat(names)
            lines = f"lines {self.lines[first]} and {self.lines[second]}"
            raise SetupError(f"{self.path} {lines} are both {column} {names[first]}. Remove one.")
        return rows

    def numbers(self, columns: Iterable[str], yes_or_no: Container[str] = ()) -> dict[str, Floats]:
        """Columns as numbers, NaN where a cell is not a finite one. They are read together to settle what a comma is.

        In the columns `yes_or_no`, true and false are 1 and 0: spreadsheets and pandas save booleans so.
        """
        marks = DecimalMarks(self.path)
        numbers = {column: self.column_numbers(column, marks, column in yes_or_no) for column in columns}
        marks.require_one_kind()
        marks.require_settled()
        return numbers

    def column_numbers(self, column: str, marks: DecimalMarks, yes_or_no: bool) -> Floats:
        """One column of `numbers`. It can be trusted once `marks` has seen the whole file and has no complaint."""
        cells = self.texts(column)
        parsed = {cell: parse_number(BOOLEANS.get(cell.lower(), cell) if yes_or_no else cell) for cell in set(cells)}
        values = np.fromiter(map(parsed.__getitem__, cells), float, len(cells))
        for line, cell in zip(self.lines, cells, strict=True):
            if "." in cell and not math.isnan(parsed[cell]):
                point = Cell(line, column, cell)
                marks.point = min(marks.point or point, point)
                break
        for row in np.flatnonzero(np.isnan(values)).tolist():
            if cells[row] and is_formatted_number(cells[row]):
                values[row] = marks.read(Cell(self.lines[row], column, cells[row]))
        return values

    def with_rows(self, rows: Rows, lines: Iterable[int]) -> "Table":
        """This header over those rows, less the empty ones."""
        table, width = replace(self, rows=[], lines=[], warnings=[]), len(self.header)
        for line, cells in zip(lines, rows, strict=False):
            if line == self.header_line or not (cells and (cells[0].strip() or "".join(cells).strip())):
                continue
            if len(cells) == 1 and cells[0].strip() == CODE_FENCE:
                continue
            if len(cells) > width and "".join(cells[width:]).strip():
                raise SetupError(
                    f"{self.path} line {line} has {len(cells)} cells, but the header on line {self.header_line} has "
                    f"{width}.\nPut quotes around a cell that holds {self.separator!r}, or name the extra column."
                )
            if (
                cells[0] != self.header[0] or width == 1 or cells[:width] != self.header
            ):  # files joined end to end repeat it
                table.rows.append(cells)
                table.lines.append(line)
        return table

    def read_rows(self, text: Sequence[str], first_line: int, following: Iterable[str] = ()) -> tuple["Table", int]:
        """The rows under this header that start on the lines of `text`, and the number of the next line.

        A last row that holds a line break is completed from the `following` lines.
        """
        # Strict, or a stray quote would swallow the rows after it without a word.
        reader = csv.reader(chain(text, following), delimiter=self.separator, skipinitialspace=True, strict=True)
        rows, lines = [], [first_line]
        try:
            for cells in reader if text else ():
                rows.append(cells)
                lines.append(first_line + reader.line_num)
                if reader.line_num >= len(text):
                    break
        except csv.Error as error:
            raise SetupError(f"{self.path} line {lines[-1]}: {error}. Check the quotes on that line.") from None
        next_line = lines.pop()
        table = self.with_rows(rows, lines)
        if text and not text[-1].endswith("\n") and table.lines[-1:] == lines[-1:] and _looks_cut(table.rows):
            table.warnings.append(
                f"{table.place(-1)} looks cut short: it is shorter than the others, and has no line end. "
                "It is read as it stands. Check that the file is complete."
            )
        return table, next_line


def first_repeat(keys: Sequence[Hashable]) -> tuple[int, int]:
    """Where the first key that comes again stood, and where it comes again."""
    seen: dict[Hashable, int] = {}
    return next((seen[key], at) for at, key in enumerate(keys) if seen.setdefault(key, at) != at)


def _is_total(name: str, cells: Sequence[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    words = [cell for cell in filled if math.isnan(parse_number(cell)) and not is_formatted_number(cell)]
    return len(words) == 1 < len(filled) and name in ("", words[0]) and bool(TOTAL.fullmatch(words[0]))


def _looks_cut(rows: Rows) -> bool:
    """Whether the last row has fewer cells, or its last number fewer digits, than each of the rows before it."""
    *before, last = rows[-MOST_TITLE_ROWS:] or [[]]
    if not before or len(last) != min(map(len, before)):
        return bool(before) and len(last) < min(map(len, before))
    cell, others = last[-1].strip(), [row[len(last) - 1].strip() for row in before]
    numbers = [other for other in others if not math.isnan(parse_number(other.replace(",", ".")))]
    if not numbers or not re.fullmatch(r"[-+\d.,e]*", cell):
        return False
    if not cell:
        return all(others)
    return _precision(cell) < min(map(_precision, numbers))


def _precision(number: str) -> tuple[int, int]:
    """The number of decimals, or else of digits."""
    whole, _, decimals = number.replace(",", ".").lstrip("+-").partition(".")
    return (len(decimals), 0) if decimals else (0, len(whole))


def parse_number(cell: str) -> float:
    """The finite number that a text spells, or NaN."""
    try:
        value = float(_with_plain_minus(cell))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and "_" not in cell else math.nan


def is_formatted_number(cell: str) -> bool:
    """Whether a text that `parse_number` refuses is a number all the same, such as `12,5`, `1 200`, `87%`, `(3)`."""
    plain = _with_plain_minus(cell)
    return bool(FORMATTED_NUMBER.fullmatch(plain) or DECIMAL_COMMA.fullmatch(plain))


def _with_plain_minus(cell: str) -> str:
    return cell.replace("\u2212", "-")


def read_table(path: Path, *required: Sequence[str]) -> Table:
    """The rows below the header, which is the first row that has the `required` columns, or any one set of them.

    The file is text with any usual separator, an Excel workbook or Parquet.
    """
    kind = kind_of(path)
    if kind != "text":
        return _from_sheets(path, read_sheets(path) if kind == "workbook" else {"": read_parquet(path)}, required)
    with open_text(path) as file, decoding(path, "a table"):
        lines = file.readlines()
    empty = find_header(path, lines[:MOST_TITLE_ROWS], *required)
    return empty.read_rows(lines[empty.header_line - 1 :], empty.header_line)[0]


def _from_sheets(path: Path, sheets: dict[str, Rows], required: Sequence[Sequence[str]]) -> Table:
    found: dict[str, Table] = {}
    faults = []
    for name, rows in sheets.items():
        try:
            found[name] = header_among(path, rows[:MOST_TITLE_ROWS], *required)
        except BadFileError as fault:
            faults.append(fault)
    if len(found) > 1:
        raise BadFileError(path, f"the sheets {listing(map(quoted, found))} could each be the table. Hide all but one")
    if not found:
        raise faults[0] if faults else BadFileError(path, "it has no visible sheet")
    name, empty = found.popitem()
    # A workbook's cells cannot slip sideways, so what stands beside the table is only a note.
    rows = [row[: len(empty.header)] for row in sheets[name][empty.header_line :]]
    return empty.with_rows(rows, range(empty.header_line + 1, len(sheets[name]) + 1))


def find_header(path: Path, top: Sequence[str], *required: Sequence[str]) -> Table:
    """A table with no rows yet, from the first lines of its file."""

    def candidates() -> Iterator[Table]:
        for line in range(1, len(top) + 1):
            for separator in SEPARATORS:
                with decoding(path, "a table"):  # a header cell may hold line breaks, so its row can span lines
                    cells = next(csv.reader(top[line - 1 :], delimiter=separator, skipinitialspace=True), [])
                yield Table(path, separator, cells, line, [], [])

    return _first_header(path, candidates(), required)


def header_among(path: Path, top: Rows, *required: Sequence[str]) -> Table:
    """`find_header`, for a file whose cells are already apart."""
    return _first_header(path, (Table(path, ",", cells, line, [], []) for line, cells in enumerate(top, 1)), required)


def _first_header(path: Path, candidates: Iterable[Table], required: Sequence[Sequence[str]]) -> Table:
    choices, tried = [set(map(column_key, columns)) for columns in required], []
    for table in candidates:
        cells = list(table.header)
        while cells and not cells[-1].strip():
            cells.pop()
        if cells and any(map(set(map(column_key, cells)).issuperset, choices)):
            return replace(table, header=cells)
        if cells:
            tried.append(cells)
    nearest = max(tried, key=lambda cells: len(choices[0].intersection(map(column_key, cells))), default=[])
    slips = near_misses(map(column_key, nearest), map(column_key, required[0]))
    advice = " ".join(f"Rename `{typed}` to `{meant}`." for typed, meant in slips.items())
    raise BadFileError(
        path,
        f"no header row has the column {' and '.join(f'`{name}`' for name in required[0])}. "
        f"The nearest is {quoted(','.join(nearest))}. "
        + (advice or "Name the column so, and separate cells by commas, semicolons or tabs."),
    )
