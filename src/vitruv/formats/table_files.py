"""The kinds of file that hold a table: text, an Excel workbook and Parquet. Their libraries are imported late."""

import codecs
import json
import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, TextIO

from vitruv.errors import BadFileError
from vitruv.formats.files import MIB, decoding, named, require_file, require_size

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
LARGEST_TABLE = 256 * MIB
MOST_CELLS = 32_000_000
WINDOWS_1252 = "vitruv-windows-1252"

Kind = Literal["text", "workbook", "parquet"]
Rows = list[list[str]]


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error(WINDOWS_1252, _as_windows_1252)


def table_names(stem: str) -> list[str]:
    return [stem + suffix for suffix in SUFFIXES]


def table_in(folder: Path, stem: str, warnings: list[str]) -> Path:
    """The table `<stem>` of a folder, or its name as a CSV file if there is none."""
    paths = [named(folder, name) for name in table_names(stem)]
    found, *others = [path for path in paths if os.path.lexists(path)] or paths[:1]
    warnings += [f"{other} is ignored, because {found.name} is beside it and is read." for other in others]
    return found


def _start_of(path: Path) -> bytes:
    with decoding(path, "readable"), path.open("rb") as file:
        return file.read(8)


def kind_of(path: Path, limit: int = LARGEST_TABLE) -> Kind:
    """By content, since spreadsheets let any file be named `.csv`."""
    require_file(path, limit)
    start = _start_of(path)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise BadFileError(path, "it is an old or password-protected Excel file. Save it as a plain .xlsx or as CSV")
    if start.startswith(b"PK\x03\x04"):
        return "workbook"
    return "parquet" if start.startswith(b"PAR1\x15") else "text"


def encoding_of(path: Path) -> str:
    return json.detect_encoding(_start_of(path))


def open_text(path: Path) -> TextIO:
    """UTF-8 or UTF-16. Bytes that are not UTF-8 are Windows-1252, which is how Excel saves a plain CSV."""
    encoding = encoding_of(path)
    with decoding(path, "readable"):
        return path.open(encoding=encoding, errors=WINDOWS_1252 if encoding.startswith("utf-8") else "strict")


def read_sheets(path: Path) -> dict[str, Rows]:
    """The cells of each visible sheet, from its first row. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    sheets: dict[str, Rows] = {}
    cells = 0
    with decoding(path, "an Excel workbook (.xlsx)"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and extensions, which hold no cell
        with zipfile.ZipFile(file) as archive:
            require_size(path, "its content", sum(member.file_size for member in archive.infolist()), LARGEST_TABLE)
        with closing(load_workbook(file, read_only=True, data_only=True, keep_links=False)) as workbook:
            for sheet in workbook.worksheets:
                if sheet.sheet_state != "visible":
                    continue
                sheet.reset_dimensions()  # some programs declare too few rows
                sheets[sheet.title] = []
                for row in sheet.iter_rows(values_only=True):
                    cells += max(len(row), 8)
                    _require_few(path, cells)
                    sheets[sheet.title].append([cell_text(value) for value in row])
    return sheets


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    with decoding(path, "readable"):
        file = path.open("rb")  # given a name, Arrow would also follow a URL
    with file:
        with decoding(path, "a Parquet file"):
            parquet = ParquetFile(file)
        yield parquet


def read_parquet(path: Path) -> Rows:
    """The names of the columns, and then each row."""
    with open_parquet(path) as parquet, decoding(path, "a Parquet file"):
        _require_few(path, parquet.metadata.num_rows * parquet.metadata.num_columns)
        rows, size = [parquet.schema_arrow.names], 0
        for batch in parquet.iter_batches(256, use_threads=False):
            size += batch.nbytes
            require_size(path, "its content", size, LARGEST_TABLE)
            rows += rows_of_batch(batch)
    return rows


def rows_of_batch(batch: Any) -> Rows:
    columns = [map(cell_text, column.to_pylist()) for column in batch.columns]
    return [list(row) for row in zip(*columns, strict=True)]


def cell_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def _require_few(path: Path, cells: int) -> None:
    if cells > MOST_CELLS:
        raise BadFileError(path, f"it has more cells than the limit of {MOST_CELLS:,}")
