"""Writing a step's files whole, and never over the user's edits."""

import csv
import io
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from vitruv.digest import file_digest
from vitruv.errors import SetupError
from vitruv.formats.destinations import writing
from vitruv.formats.writing import write_whole
from vitruv.harness.storing.cases_csv import spreadsheet_text


def save(path: Path, content: bytes | str) -> None:
    with writing(path.parent):
        write_whole(path, content if isinstance(content, bytes) else content.encode(errors="backslashreplace"))


def save_json(path: Path, content: object, indent: int | None = 1) -> None:
    save(path, json.dumps(content, indent=indent, ensure_ascii=False) + "\n")


def save_table(path: Path, rows: Iterable[Sequence[str]]) -> None:
    csv.writer(text := io.StringIO()).writerows(map(spreadsheet_text, row) for row in rows)
    save(path, text.getvalue())


def note_as_written(path: Path) -> None:
    """For a file that invites edits, and that the same command would write again."""
    save(_note(path), file_digest(path) or "")


def require_unedited(path: Path, advice: str) -> None:
    written = _note(path).read_text("ascii", "replace") if os.path.isfile(_note(path)) else ""
    if os.path.lexists(path) and file_digest(path) != written:
        raise SetupError(f"{path} may hold your edits, and this command would replace it. {advice}")


def _note(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def toml_value(value: object) -> str:
    """Printable text, whole numbers and lists of them are spelt alike in JSON and TOML."""
    return json.dumps(value, ensure_ascii=False)
