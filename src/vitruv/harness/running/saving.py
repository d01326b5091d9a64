"""`vitruv.save`: one trial's arrays, checked by their protocol and written whole or not at all."""

import filecmp
import os
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from vitruv.arrays import Array, as_array
from vitruv.errors import BadFileError, SetupError, quoted, suggestion
from vitruv.formats.destinations import writing
from vitruv.formats.files import identifier
from vitruv.formats.numpy_files import Archive, Loaded, as_text
from vitruv.formats.writing import partial_beside
from vitruv.harness.contract.protocol import Files, Protocol


def save(kind: type[Protocol[Any, Any]], folder: Path, case: object, values: Mapping[str, Any], replace: bool) -> None:
    name = file_name("case", case)
    try:
        arrays = {key: _array(folder, key, value) for key, value in values.items() if value is not None}
        files = kind.files_to_save(name, Loaded(folder, arrays))
    except BadFileError as error:
        raise SetupError(f"{kind.name} case {name} is not saved: {error.problem.rstrip('.')}.") from None
    with writing(folder):
        _write(folder, files, replace)


def file_name(what: str, value: Any) -> str:
    """An id as the name of a file that stays in its folder, and that scoring will find again."""
    plain = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(plain, bool | float) or (text := as_text(plain)) is None:
        raise SetupError(f"The {what} should be one text or whole number, not {repr(value)[:60]}. Save one at a time.")
    name = identifier(text)
    if not name or name.startswith(".") or "\\" in name or not name.isprintable() or Path(name).name != name:
        raise SetupError(
            f"The {what} {quoted(text)} cannot name a file. Give its id alone, with no folder and no leading dot."
        )
    return name


def require_names(given: Archive, names: Collection[str]) -> None:
    if unknown := [key for key in given if key not in names]:
        raise BadFileError(given.path, f"a prediction has no `{unknown[0]}`. {suggestion(unknown[0], names)}")
    if not list(given):
        raise BadFileError(given.path, f"no array is given. {suggestion('', names)}")


def _array(folder: Path, key: str, value: Any) -> Array:
    try:
        array = np.asarray(_on_host(value), order="C")
    except (TypeError, ValueError, RuntimeError) as error:
        raise BadFileError(folder, f"`{key}` is not one dense array ({str(error)[:200]})") from None
    if array.dtype.kind not in "biufSU":
        raise BadFileError(folder, f"`{key}` holds {array.dtype}, not real numbers or text")
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _on_host(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_on_host(item) for item in value]
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return np.where(value.mask, np.nan, value.data)
    if not hasattr(value, "detach"):
        return value
    if value.is_floating_point():
        return as_array(value.float() if value.element_size() < 4 else value)
    return value.numpy(force=True)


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
