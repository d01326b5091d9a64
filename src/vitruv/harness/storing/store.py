"""A run's SQLite store: the records that a resumed run reuses, and the final trial table that later commands read."""

import io
import json
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Floats
from vitruv.errors import IncompleteError, SetupError
from vitruv.harness.contract.trials import Record, Status
from vitruv.harness.storing.run import FORMAT, Column, Run, Summary, TrialRow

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
)
SCHEMA = (*TABLES, f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {FORMAT}")

Key = tuple[str, str]


@contextmanager
def open_store(path: Path, *, writing: bool) -> Iterator["Store"]:
    """A writer holds the file's lock until it is done, and keeps what it has stored however it ends."""
    address = f"{path.absolute().as_uri()}?mode={'rwc' if writing else 'ro'}"
    # The journal stays the default one: write-ahead logging does not work on NFS, where runs often live.
    with _explained(path), closing(sqlite3.connect(address, uri=True, timeout=1)) as connection:
        if writing:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
        try:
            yield Store(path, connection)
        finally:
            connection.commit()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise IncompleteError(f"{path}: {error}.") from None
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise SetupError(f"Another process is writing {path.parent}. Wait for it, or use another folder.") from None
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

    def protocol(self) -> str | None:
        """Whose records these are; None for a file that has nothing in it yet."""
        try:
            if not self._sql.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                return None
        except UnicodeDecodeError:  # SQLite's complaint quotes the damaged bytes
            raise damaged(self.path, "its tables cannot be read") from None
        if self._sql.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise DamagedError(f"{self.path} is not a vitruv store. Use another folder.")
        if (found := self._sql.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise SetupError(f"{self.path} has format {found}, and this vitruv reads up to {FORMAT}. Upgrade vitruv.")
        tables = self._sql.execute("SELECT sql FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
        if [str(sql).split() for (sql,) in tables] != [statement.split() for statement in TABLES]:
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
            self._sql.execute(f"PRAGMA user_version = {FORMAT}")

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
            (case, seed): _decode(text, arrays)
            for case, seed, text, arrays, checksum in rows
            if (case, seed) in keys and checksum == _checksum(text, arrays)
        }
        if len(found) < len(keys):
            raise damaged(self.path, "a stored result is not as it was written")
        return found

    def write_trials(self, run: Run, previews: Mapping[str, bytes]) -> None:
        columns = [(name, *(part.astype("<f8").tobytes() for part in parts)) for name, parts in run.columns.items()]
        replicates = [(name, values.astype("<f8").tobytes()) for name, values in run.replicates.items()]
        tables: dict[str, Sequence[Sequence[object]]] = {
            "trials": run.trials,
            "columns": columns,
            "replicates": replicates,
            "previews": [(case, panels, _checksum(case, panels)) for case, panels in previews.items()],
        }
        for table, rows in tables.items():
            self._sql.execute(f"DELETE FROM {table}")
            if rows:
                self._sql.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        self._sql.execute("UPDATE run SET checksum = ?", (_run_checksum(run, run.trials, [*columns, *replicates]),))
        self._sql.commit()

    def read_trials(self, summary: Summary) -> tuple[list[TrialRow], dict[str, Column], dict[str, Floats]]:
        """The trial table, if it is the one that `summary` was made from."""
        if self.protocol() is None:
            raise damaged(self.path, "it is empty")
        rows, columns, replicates = map(self._rows, ("trials", "columns", "replicates"))
        if self._rows("run") != [(summary.protocol, _run_checksum(summary, rows, columns + replicates))]:
            raise damaged(self.path.parent, "its summary and its store do not agree")
        return (
            [TrialRow(case, seed, cluster, group, Status(word), why) for case, seed, cluster, group, word, why in rows],
            {name: Column(*(np.frombuffer(blob, "<f8") for blob in parts)) for name, *parts in columns},
            {name: np.frombuffer(blob, "<f8") for name, blob in replicates},
        )

    def previews(self) -> dict[str, bytes]:
        rows = self._rows("previews")
        if any(checksum != _checksum(case, panels) for case, panels, checksum in rows):
            raise damaged(self.path, "a preview is not as it was written")
        return {case: panels for case, panels, _ in rows}

    def _rows(self, table: str) -> list[Any]:
        return list(self._sql.execute(f"SELECT * FROM {table} ORDER BY rowid"))


def _checksum(*cells: object) -> int:
    """SQLite checks its own structure, but not what the cells hold."""
    state = 0
    for cell in cells:
        state = zlib.crc32(cell if isinstance(cell, bytes) else str(cell).encode(errors="replace"), state)
    return state


def _run_checksum(summary: Summary, trials: Iterable[Iterable[str]], columns: Iterable[Iterable[object]]) -> int:
    values = [None if estimate.value is None else float(estimate.value) for estimate in summary.metrics.values()]
    rows = "\n".join(str(cell) for trial in trials for cell in trial)
    return _checksum(summary.signature, values, rows, *(cell for column in columns for cell in column))


def _encode(record: Record) -> tuple[str, bytes | None, int]:
    text = _as_json([record.status, record.reason, record.values, record.items, record.facts, record.warnings])
    if not record.arrays:
        return text, None, _checksum(text, None)
    stream = io.BytesIO()
    np.savez(stream, allow_pickle=False, **record.arrays)
    return text, stream.getvalue(), _checksum(text, stream.getvalue())


def _plain(value: np.generic) -> object:
    return value.tolist()


_as_json = json.JSONEncoder(default=_plain).encode


def _decode(text: str, blob: bytes | None) -> Record:
    status, reason, values, items, facts, warnings = json.loads(text)
    arrays = dict(np.load(io.BytesIO(blob), allow_pickle=False)) if blob else {}
    return Record(Status(status), reason, values, items, arrays, facts, warnings)
