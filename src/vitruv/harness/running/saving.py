"""`vitruv.save`: one trial's arrays, checked by their protocol and written whole or not at all."""

import filecmp
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from vitruv.arrays import Array
from vitruv.errors import BadFileError, SetupError, quoted
from vitruv.formats.destinations import writing
from vitruv.formats.files import identifier
from vitruv.formats.numpy_files import as_text
from vitruv.formats.writing import partial_beside
from vitruv.harness.contract.layout import Files
from vitruv.harness.contract.protocol import Protocol, layout_text


def save(kind: type[Protocol[Any, Any]], folder: Path, case: object, values: Mapping[str, Any], replace: bool) -> None:
    layout = next((layout for layout in kind.layouts if layout.takes_arrays), None)
    if layout is None:
        raise SetupError(
            f"{kind.name} does not read arrays by case, so `save` cannot write for it. "
            f"Write PRED in this layout, and try it with `vitruv check {kind.name}`:\n{layout_text(kind)}"
        )
    name = file_name("case", layout.stem(given_id("case", case)))
    try:
        files = layout.files(name, layout.arrays(folder, values))
    except BadFileError as error:
        raise SetupError(f"{kind.name} case {name} is not saved: {error.sentence}") from None
    with writing(folder):
        _write(folder, files, replace)


def given_id(what: str, value: Any) -> str:
    """A case or a seed as a trainer has it: text, a whole number, or an array or tensor of one."""
    plain = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(plain, bool | float) or (text := as_text(plain)) is None:
        raise SetupError(f"The {what} should be one text or whole number, not {repr(value)[:60]}. Give one at a time.")
    return identifier(text)


def file_name(what: str, value: Any) -> str:
    """An id as the name of a file that stays in its folder, and that scoring will find again."""
    name = given_id(what, value)
    if not name or name.startswith(".") or "\\" in name or not name.isprintable() or Path(name).name != name:
        raise SetupError(
            f"The {what} {quoted(name)} cannot name a file. Give its id alone, with no folder and no leading dot."
        )
    return name


def _write(folder: Path, files: Files, replace: bool) -> None:
    for name, content in files.items():
        with partial_beside(path := folder / name) as partial:
            with partial.open("xb") as file:
                _encode(file, content)
            if replace:
                partial.replace(path)
            elif not _claim(partial, path) and not filecmp.cmp(partial, path, shallow=False):
                raise SetupError(
                    f"{path} already holds another result. A trial has one, so that none is picked among several.\n"
                    "Give each seed or run its own place, or pass overwrite=True."
                )


def _encode(file: IO[bytes], content: Array | Mapping[str, Array]) -> None:
    """Equal arrays give equal bytes. `np.savez` does not promise that, and reserves some names."""
    if isinstance(content, np.ndarray):
        np.save(file, content, allow_pickle=False)
        return
    with zipfile.ZipFile(file, "w") as archive:
        for key in sorted(content):
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                _encode(member, content[key])


def _claim(partial: Path, path: Path) -> bool:
    """Whether `path` was free. Of several processes that link to it at once, exactly one succeeds."""
    try:
        os.link(partial, path)
    except OSError:
        if os.path.lexists(path):
            return False
        partial.replace(path)  # the file system has no hard links, as on FAT and mounted buckets
    return True
