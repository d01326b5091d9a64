"""Tables of millions of rows of keys and numbers, read in pieces. They mean what `read_table` makes of them.

Arrow takes the plain stretches of a large file. Every other stretch goes to the reader of `tables`, which alone
settles what is doubtful and words the errors.
"""

import codecs
import io
from collections import deque
from collections.abc import Container, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice, repeat
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from vitruv.arrays import Floats, Ints
from vitruv.formats.files import GIB, MIB, decoding, identifier
from vitruv.formats.table_files import WINDOWS_1252, cell_text, encoding_of, kind_of, open_parquet, rows_of_batch
from vitruv.formats.tables import BOOLEANS, MOST_TITLE_ROWS, DecimalMarks, Table, find_header, header_among, read_table

LARGEST_TABLE = 32 * GIB
WORTH_ARROW = MIB  # a smaller file is read before Arrow has loaded
SMALL_BLOCK, LARGE_BLOCK = MIB // 32, 4 * MIB
PARQUET_ROWS = 1 << 16
PIECES_AHEAD = 3
BLANKS = ["", " ", "NA", "N/A", "n/a", "#N/A", "None", "null", "NULL", "nan", "NaN", "-"]


class Piece(NamedTuple):
    """Some rows, in the file's order."""

    lines: Ints
    keys: Ints
    """Positions in `LongTable.keys`."""
    numbers: Floats
    """(columns, rows), NaN where a cell is not a finite number."""


@contextmanager
def open_long_table(path: Path, required: Sequence[str], key_columns: Sequence[str]) -> Iterator["LongTable"]:
    """There are one or two `key_columns`. The first may not be empty. The second may be, or be absent."""
    kind = kind_of(path, LARGEST_TABLE)
    if kind == "parquet":
        with open_parquet(path) as parquet:
            yield _ParquetTable(header_among(path, [parquet.schema_arrow.names], required), key_columns, parquet)
    elif kind == "text" and path.stat().st_size >= WORTH_ARROW and encoding_of(path).startswith("utf-8"):
        with path.open("rb") as file:
            yield _TextTable(_Text(path, file), required, key_columns)
    else:
        yield LongTable(read_table(path, required), key_columns)


class LongTable:
    def __init__(self, header: Table, key_columns: Sequence[str]) -> None:
        self.header, self._key_columns = header, key_columns
        self.keys: list[tuple[str, ...]] = []
        """The distinct key cells. It grows as pieces are read."""
        self.warnings: list[str] = []
        self._codes: dict[tuple[str, ...], int] = {}
        self._cells: dict[str, int] = {}
        self._combinations: dict[int, int] = {}
        self._marks = DecimalMarks(header.path)

    def pieces(
        self, columns: Sequence[str], yes_or_no: Container[str] = (), threads: bool = False
    ) -> Generator[Piece, None, None]:
        """Every row, once. The numbers can be trusted only if this runs to its end."""
        self._columns, self._yes_or_no, self._threads = columns, yes_or_no, threads
        yield from _read_ahead(self._pieces()) if threads else self._pieces()
        self._marks.require_settled()

    def _pieces(self) -> Iterator[Piece]:
        yield self._from_rows(self.header)

    def _from_rows(self, table: Table) -> Piece:
        self.warnings += table.warnings
        keys = zip(table.names(self._key_columns[0]), *map(table.texts, self._key_columns[1:]), strict=True)
        numbers = np.array([table.column_numbers(name, self._marks, name in self._yes_or_no) for name in self._columns])
        self._marks.require_one_kind()
        return Piece(np.array(table.lines, np.intp), np.array(list(map(self._code, keys)), np.intp), numbers)

    def _from_arrow(self, keys: Sequence[Any], numbers: Sequence[Any], lines: Ints) -> Piece | None:
        """`keys` are dictionary arrays, or None for an absent column. None is returned if a row has no name."""
        names = [list(map(_name, column.dictionary.to_pylist())) if column else [""] for column in keys]
        if not all(names[0]):
            return None
        places: Any = [np.from_dlpack(column.indices) if column else np.zeros(len(lines), np.int32) for column in keys]
        is_start = np.arange(len(lines)) == 0  # of a stretch of rows with one key
        for own in places:
            is_start[1:] |= own[1:] != own[:-1]
        starts = np.flatnonzero(is_start)
        # Each key as one number, so that Python meets only the combinations that are new.
        combined = np.zeros(len(starts), np.intp)
        for words, own in zip(names, places, strict=True):
            known = [self._cells.setdefault(word, len(self._cells)) for word in words]
            combined = (combined << 31) + np.array(known, np.intp)[own[starts]]
        distinct, first, inverse = np.unique(combined, return_index=True, return_inverse=True)
        codes = np.fromiter(map(self._combinations.get, distinct.tolist(), repeat(-1)), np.intp, len(distinct))
        for at in np.flatnonzero(codes < 0).tolist():
            key = tuple(words[own[starts[first[at]]]] for words, own in zip(names, places, strict=True))
            codes[at] = self._combinations[int(distinct[at])] = self._code(key)
        values = np.array([_floats(column) for column in numbers])
        values[np.isinf(values)] = np.nan
        return Piece(lines, np.repeat(codes[inverse], np.diff(starts, append=len(lines))), values)

    def _code(self, key: tuple[str, ...]) -> int:
        code = self._codes.setdefault(key, len(self.keys))
        if code == len(self.keys):
            self.keys.append(key)
        return code


class _ParquetTable(LongTable):
    """Its header counts as line 1."""

    def __init__(self, header: Table, key_columns: Sequence[str], parquet: Any) -> None:
        super().__init__(header, key_columns)
        self._parquet = parquet

    def _pieces(self) -> Iterator[Piece]:
        from pyarrow import types

        def is_number(column: Any, name: str) -> bool:
            is_flag = types.is_boolean(column.type) and name in self._yes_or_no
            return bool(is_flag or types.is_floating(column.type) or types.is_integer(column.type))

        used = [name for name in (*self._key_columns, *self._columns) if name in self.header]
        saved = [self.header.header[self.header.position(name) or 0] for name in used]
        header, line = Table(self.header.path, ",", used, 1, [], []), 2
        with decoding(header.path, "a Parquet file"):
            for batch in self._parquet.iter_batches(PARQUET_ROWS, columns=saved, use_threads=self._threads):
                batch = batch.select(saved).rename_columns(used)
                lines, piece = np.arange(line, line + len(batch)), None
                if all(is_number(batch[name], name) for name in self._columns):
                    keys = [_encoded(batch[name]) if name in used else None for name in self._key_columns]
                    piece = self._from_arrow(keys, [batch[name] for name in self._columns], lines)
                yield piece or self._from_rows(header.with_rows(rows_of_batch(batch), lines.tolist()))
                line += len(batch)


class _Text:
    """A file's bytes in blocks of whole lines, which can be put back. Only those that Arrow leaves are decoded."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self._file, self._held = path, file, io.BytesIO()
        self.put_back(self.take(0).removeprefix(codecs.BOM_UTF8))

    def take(self, size: int) -> bytes:
        """That many bytes, and on to the end of a line."""
        with decoding(self.path, "a table"):
            block = self._held.read(size) + self._held.readline() or self._file.read(size) + self._file.readline()
        return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block

    def put_back(self, block: bytes) -> None:
        if block:
            self._held = io.BytesIO(block + self._held.read())

    def decoded(self, block: bytes) -> list[str]:
        with decoding(self.path, "a table"):
            return io.StringIO(block.decode(errors=WINDOWS_1252)).readlines()

    def lines(self) -> Iterator[str]:
        while block := self.take(0):
            line, end, rest = block.partition(b"\n")
            self.put_back(rest)
            yield from self.decoded(line + end)


class _TextTable(LongTable):
    def __init__(self, text: _Text, required: Sequence[str], key_columns: Sequence[str]) -> None:
        self._text, self._top = text, list(islice(text.lines(), MOST_TITLE_ROWS))
        self._flags: set[str] = set()
        """The columns that have held true or false."""
        super().__init__(find_header(text.path, self._top, required), key_columns)

    def _pieces(self) -> Iterator[Piece]:
        piece, line = self._plainly(self._top[self.header.header_line - 1 :], self.header.header_line)
        yield piece
        size = LARGE_BLOCK
        while block := self._text.take(size):
            if found := self._quickly(block, line):
                piece, line = found
                yield piece
                size = min(2 * size, LARGE_BLOCK)
            elif size > SMALL_BLOCK:  # so that one odd line slows only its neighbours
                self._text.put_back(block)
                size = SMALL_BLOCK
            else:
                piece, line = self._plainly(self._text.decoded(block), line)
                yield piece

    def _plainly(self, text: Sequence[str], line: int) -> tuple[Piece, int]:
        table, line = self.header.read_rows(text, line, self._text.lines())
        for name in self._columns:
            if name in self._yes_or_no and any(cell.lower() in BOOLEANS for cell in table.texts(name)):
                self._flags.add(name)
        return self._from_rows(table), line

    def _quickly(self, data: bytes, line: int) -> tuple[Piece, int] | None:
        """The block's rows and the number of the next line, if it is certain that each line is one row."""
        separator, width = self.header.separator, len(self.header.header)
        if not data.endswith(b"\n") or (b'"' in data and not _quotes_are_regular(data, separator)):
            return None
        cells = data[: data.find(b"\n", 2)].count(separator.encode()) + 1
        unnamed = range(width, width if b'"' in data else max(cells, width))
        batch = self._parsed(data, unnamed)
        is_end = np.frombuffer(data, np.uint8) == ord("\n")
        lines = np.arange(line, after := line + np.count_nonzero(is_end))
        if batch is not None and len(batch) < len(lines):
            lines = lines[np.diff(np.flatnonzero(is_end), prepend=-1) > 1]
        if batch is None or len(batch) != len(lines):
            return None
        if any(cell.strip() for at in unnamed for cell in batch[str(at)].dictionary.to_pylist()):
            return None
        keys = [batch[str(self.header.position(name))] if name in self.header else None for name in self._key_columns]
        piece = self._from_arrow(keys, [batch[str(self.header.position(name))] for name in self._columns], lines)
        return (piece, int(after)) if piece else None

    def _parsed(self, data: bytes, unnamed: range) -> Any:
        """Arrow's reading of some lines, with columns named by position. None if any of it is unusual."""
        import pyarrow as pa
        from pyarrow import csv

        header, words = self.header, pa.dictionary(pa.int32(), pa.string())
        types = {str(at): words for at in unnamed}
        types |= {str(header.position(name)): words for name in self._key_columns if name in header}
        types |= {str(header.position(n)): pa.bool_() if n in self._flags else pa.float64() for n in self._columns}
        # Arrow may take only a decimal mark that the plain reader has accepted. Until then, it takes whole numbers.
        mark = "." if self._marks.point else "," if self._marks.comma_is_decimal else "\x01"
        names = [str(at) for at in range(unnamed.stop)]
        at_once = MIB if self._threads else 2 * LARGE_BLOCK + MIB
        try:
            table = csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(column_names=names, use_threads=self._threads, block_size=at_once),
                csv.ParseOptions(delimiter=header.separator, quote_char='"' if b'"' in data else False),
                csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=BLANKS, decimal_point=mark
                ),
            )
        except pa.ArrowInvalid:
            return None
        return table.combine_chunks().to_batches()[0] if len(table) else None


def _quotes_are_regular(data: bytes, separator: str) -> bool:
    """Whether quotes only enclose whole cells, or are doubled inside them. Arrow would let others pass."""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    outside = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]])  # before the first is the last line end
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{separator}"\n'.encode())).all())


def _name(value: object) -> str:
    return identifier(cell_text(value))


def _encoded(column: Any) -> Any:
    plain = column.dictionary_decode() if hasattr(column, "dictionary") else column
    return plain.dictionary_encode(null_encoding="encode")


def _floats(column: Any) -> Floats:
    """NaN for null. Arrow's own `to_numpy` imports pandas, which takes longer than most files do."""
    if column.type != "double":
        column = column.cast("double", safe=False)
    (valid, data), rows = column.buffers(), slice(column.offset, column.offset + len(column))
    values = np.frombuffer(data, np.float64, rows.stop)[rows]
    if not column.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[rows], values, np.nan)


def _read_ahead(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """The same pieces, read by a second thread while the caller works on earlier ones."""
    with ThreadPoolExecutor(1) as reader:
        waiting = deque(reader.submit(next, pieces, None) for _ in range(PIECES_AHEAD))
        while piece := waiting.popleft().result():
            waiting.append(reader.submit(next, pieces, None))
            yield piece
