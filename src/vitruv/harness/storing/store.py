"""A run's SQLite store: the records that a resumed run reuses, and the final trial table that later commands read."""

import json
import os
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import numpy as np

from vitruv.arrays import Bools, Floats
from vitruv.errors import IncompleteError, SetupError
from vitruv.harness.contract.trials import Record, Status
from vitruv.harness.storing.columns import Column, Columns
from vitruv.harness.storing.locking import has_locks, sole_writer, taken
from vitruv.harness.storing.records import record_of, record_parts
from vitruv.harness.storing.run import FORMAT, Run, Summary, TrialRow, TrialValues

APPLICATION_ID = int.from_bytes(b"vitr")
SECONDS_BETWEEN_COMMITS = 1.0

TABLES = (
    "CREATE TABLE run (protocol TEXT NOT NULL, checksum INTEGER)",
    """CREATE TABLE records ("case" TEXT, seed TEXT, fingerprint TEXT, record TEXT, arrays BLOB, checksum INTEGER,
       PRIMARY KEY ("case", seed))""",
    'CREATE TABLE trials ("case" TEXT, seed TEXT, cluster TEXT, "group" TEXT, status TEXT, reason TEXT)',
    'CREATE TABLE columns (metric TEXT PRIMARY KEY, "values" BLOB, items BLOB)',
    'CREATE TABLE replicates (metric TEXT PRIMARY KEY, "values" BLOB)',
    'CREATE TABLE previews ("case" TEXT PRIMARY KEY, panels BLOB, checksum INTEGER)',
    'CREATE TABLE worst_frames (metric TEXT PRIMARY KEY, "values" BLOB)',
    'CREATE TABLE influences (metric TEXT PRIMARY KEY, "values" BLOB)',
    "CREATE TABLE gaps (trial INTEGER, frames INTEGER, valid BLOB)",
    "CREATE TABLE origin (signature TEXT, options TEXT, checksum INTEGER)",
    "CREATE TABLE positions (metric TEXT PRIMARY KEY, trials BLOB)",
)
TABLES_OF_FORMAT = {1: 6, 2: len(TABLES)}
"""How many of them each format has."""
SCHEMA = (*TABLES, f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {FORMAT}")
BY_METRIC = ("replicates", "worst_frames", "influences")
"""The tables with one array for each metric, named as the fields of a run are."""
HAS_MASKS = (-1, 0, b"")
"""The first row of `gaps` in a run that kept masks, even if none has a gap."""

Key = tuple[str, str]


@contextmanager
def open_store(path: Path, *, writing: bool) -> Iterator["Store"]:
    """A writer has the file to itself until it is done, and keeps what it has stored however it ends.

    A reader takes no lock. It comes only once the summary says that the run is finished, and checks what it reads.
    """
    is_locked = writing and has_locks(path.parent)
    address = f"{sqlite_address(path.absolute())}?mode={'rwc' if writing else 'ro'}&nolock={int(not is_locked)}"
    # The journal stays the default one: write-ahead logging does not work on NFS, where runs often live.
    with (
        sole_writer(path.parent) if writing and not is_locked else nullcontext(),
        _explained(path),
        closing(sqlite3.connect(address, uri=True, timeout=1)) as connection,
    ):
        if writing:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
        try:
            yield Store(path, connection)
        finally:
            connection.commit()


def sqlite_address(path: PurePath) -> str:
    """`Path.as_uri` makes a Windows server the address's host, which SQLite refuses."""
    text = path.as_posix()
    return "file://" + quote(os.fsencode(text if text.startswith("/") else f"/{text}"), safe="/:")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise IncompleteError(f"{path}: {error}.") from None
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise taken(path.parent) from None
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
            raise SetupError(
                f"{path}: {error}. Check that it is there, and the permissions of it and its folder."
            ) from None
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or "decode to UTF-8" in str(error):
            raise damaged(path, str(error)[:60]) from None
        raise


class DamagedError(SetupError):
    """Scoring into the folder again replaces such a store."""


def damaged(path: Path, sign: object) -> DamagedError:
    return DamagedError(f"{path} is damaged: {sign}. Copy the whole run again, or score it again.")


def has_our_header(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(72)[68:] == APPLICATION_ID.to_bytes(4)


class Store:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path, self._sql = path, connection
        self._committed = time.monotonic()

    @property
    def format(self) -> int:
        return int(self._sql.execute("PRAGMA user_version").fetchone()[0])

    def protocol(self) -> str | None:
        """Whose records these are; None for a file that has nothing in it yet."""
        try:
            if not self._sql.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                return None
        except UnicodeDecodeError:  # SQLite's complaint quotes the damaged bytes
            raise damaged(self.path, "its tables cannot be read") from None
        if self._sql.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise DamagedError(f"{self.path} is not a vitruv store. Use another folder.")
        if (found := self.format) > FORMAT:
            raise SetupError(f"{self.path} has format {found}, and this vitruv reads up to {FORMAT}. Upgrade vitruv.")
        tables = self._sql.execute("SELECT sql FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
        expected = TABLES[: TABLES_OF_FORMAT.get(found, 0)]
        if [str(sql).split() for (sql,) in tables] != [statement.split() for statement in expected]:
            raise damaged(self.path, "its tables are not those of a store")
        return str(next(self._sql.execute("SELECT protocol FROM run"), [""])[0])

    def create(self, protocol: str) -> None:
        with self._sql:  # whole or not at all, or an interrupt would leave a file that is no store
            for statement in SCHEMA:
                self._sql.execute(statement)
            self._sql.execute("INSERT INTO run VALUES (?, NULL)", (protocol,))

    def require_writable(self) -> None:
        """SQLite opens and locks a read-only file without a word. Only a write finds it out."""
        with self._sql:
            self._sql.execute(f"PRAGMA application_id = {APPLICATION_ID}")

    def upgrade(self) -> None:
        """Make an earlier format's store this one's. Its records lack what a verdict needs, so they go."""
        if self.format == FORMAT:
            return
        with self._sql:
            self._sql.execute("DELETE FROM records")
            for statement in SCHEMA[TABLES_OF_FORMAT[self.format] :]:
                self._sql.execute(statement)
        self._sql.execute("VACUUM")  # or their bytes would stay in the file, reference faces' embeddings among them

    def write_origin(self, signature: str, options: Mapping[str, Any]) -> None:
        text = json.dumps(options)
        self._write("origin", [(signature, text, _checksum(signature, text))])

    def origin(self) -> tuple[str, dict[str, Any]] | None:
        """The signature with which the run began, and its options with their whole paths. Format 1 has none."""
        if self.protocol() is None or self.format == 1:
            return None
        for signature, text, checksum in self._rows("origin"):
            if checksum == _checksum(signature, text):
                return signature, json.loads(text)
        raise damaged(self.path, "its options are not as they were written")

    def fingerprints(self) -> dict[Key, str]:
        rows = self._sql.execute('SELECT "case", seed, fingerprint FROM records')
        return {(case, seed): mark for case, seed, mark in rows}

    def keep(self, rows: Iterable[tuple[Key, str, Record]]) -> None:
        encoded = ((*key, fingerprint, *_encode(record)) for key, fingerprint, record in rows)
        self._sql.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)", encoded)
        if time.monotonic() - self._committed > SECONDS_BETWEEN_COMMITS:
            self._sql.commit()
            self._committed = time.monotonic()

    def records(self, keys: Collection[Key]) -> dict[Key, Record]:
        rows = self._sql.execute('SELECT "case", seed, record, arrays, checksum FROM records')
        found = {
            (case, seed): record_of(text, arrays)
            for case, seed, text, arrays, checksum in rows
            if (case, seed) in keys and checksum == _checksum(text, arrays)
        }
        if len(found) < len(keys):
            raise damaged(self.path, "a stored result is not as it was written")
        return found

    def record(self, key: Key) -> tuple[str, Record] | None:
        """One trial's fingerprint and record, if it has any."""
        query = 'SELECT fingerprint, record, arrays, checksum FROM records WHERE "case" = ? AND seed = ?'
        for fingerprint, text, arrays, checksum in self._sql.execute(query, key):
            if checksum != _checksum(text, arrays):
                raise damaged(self.path, "a stored result is not as it was written")
            return fingerprint, record_of(text, arrays)
        return None

    def write_trials(self, run: Run, previews: Mapping[str, bytes]) -> None:
        gaps = [(trial, len(valid), np.packbits(valid).tobytes()) for trial, valid in (run.gaps or {}).items()]
        values: dict[str, list[Any]] = {
            "columns": [(name, *map(_blob, column)) for name, column in run.columns.held.items()],
            "positions": [(name, trials.astype("<i4").tobytes()) for name, trials in run.columns.positions.items()],
            **{table: [(name, _blob(row)) for name, row in getattr(run, table).items()] for table in BY_METRIC},
            "gaps": [] if run.gaps is None else [HAS_MASKS, *gaps],
        }
        for table, rows in values.items():
            self._write(table, rows)
        self._write("trials", run.trials)
        self._write("previews", [(case, panels, _checksum(case, panels)) for case, panels in previews.items()])
        self._sql.execute("UPDATE run SET checksum = ?", (_run_checksum(run, run.trials, values.values()),))
        self._sql.commit()

    def read_trials(self, summary: Summary) -> tuple[list[TrialRow], TrialValues]:
        """The trial table, if it is the one that `summary` was made from."""
        if self.protocol() is None:
            raise damaged(self.path, "it is empty")
        present = {name for (name,) in self._sql.execute("SELECT name FROM sqlite_master")}
        tables = "columns", "positions", *BY_METRIC, "gaps"
        values = {table: self._rows(table) if table in present else [] for table in tables}
        rows = self._rows("trials")
        if self._rows("run") != [(summary.protocol, _run_checksum(summary, rows, values.values()))]:
            raise damaged(self.path.parent, "its summary and its store do not agree")
        trials = [TrialRow(case, seed, cluster, group, Status(s), why) for case, seed, cluster, group, s, why in rows]
        gaps = {trial: _mask(valid, frames) for trial, frames, valid in values["gaps"][1:]}
        columns = Columns(len(trials))
        positions = {name: np.frombuffer(blob, "<i4").astype(np.intp) for name, blob in values["positions"]}
        for name, *parts in values["columns"]:
            columns.add(name, Column(*map(_floats, parts)), positions.get(name))
        return trials, TrialValues(
            columns=columns,
            **{table: {name: _floats(blob) for name, blob in values[table]} for table in BY_METRIC},
            gaps=gaps if values["gaps"] else None,
        )

    def previews(self) -> dict[str, bytes]:
        rows = self._rows("previews")
        if any(checksum != _checksum(case, panels) for case, panels, checksum in rows):
            raise damaged(self.path, "a preview is not as it was written")
        return {case: panels for case, panels, _ in rows}

    def _rows(self, table: str) -> list[Any]:
        return list(self._sql.execute(f"SELECT * FROM {table} ORDER BY rowid"))

    def _write(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        self._sql.execute(f"DELETE FROM {table}")
        if rows:
            self._sql.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


def _blob(numbers: Floats) -> bytes:
    return numbers.astype("<f8").tobytes()


def _floats(blob: bytes) -> Floats:
    return np.frombuffer(blob, "<f8")


def _mask(blob: bytes, frames: int) -> Bools:
    return np.unpackbits(np.frombuffer(blob, np.uint8), count=frames).astype(bool)


def _checksum(*cells: object) -> int:
    """SQLite checks its own structure, but not what the cells hold."""
    state = 0
    for cell in cells:
        state = zlib.crc32(cell if isinstance(cell, bytes) else str(cell).encode(errors="replace"), state)
    return state


def _run_checksum(summary: Summary, trials: Iterable[Iterable[str]], tables: Iterable[Iterable[Any]]) -> int:
    values = [None if estimate.value is None else float(estimate.value) for estimate in summary.metrics.values()]
    rows = "\n".join(str(cell) for trial in trials for cell in trial)
    return _checksum(summary.signature, values, rows, *(cell for table in tables for row in table for cell in row))


def _encode(record: Record) -> tuple[str, bytes | None, int]:
    text, arrays = record_parts(record)
    return text, arrays, _checksum(text, arrays)
