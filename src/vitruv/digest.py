"""Content hashes, which signatures and resuming rest on."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator, Mapping, Set
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array

PLAIN, SEQUENCES = (str, bytes, int, float), (list, tuple, Iterator)


def digest(*values: object) -> str:
    """SHA-256 of nested plain values, dataclasses, arrays and iterators. A path stands for the bytes under it."""
    state = hashlib.sha256()
    for value in values:
        _feed(state, value)
    return state.hexdigest()


def short_digest(*values: object) -> str:
    """As much of `digest` as a signature shows."""
    return digest(*values)[:12]


def narrowed(array: Array) -> Array:
    """The numbers as float32 if that loses nothing, else as float64, so that the stored type does not matter."""
    if array.dtype == np.float32:
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        single = array.astype(np.float32)
    return single if ((single == array) | np.isnan(single)).all() else np.asarray(array, dtype=np.float64)


def _feed(state: Any, value: object) -> None:
    # NumPy's float64 and text scalars are Python's too, but their repr names their type.
    if value is None or (isinstance(value, PLAIN) and not isinstance(value, np.generic)):
        state.update(f"{value!a},".encode())
    elif isinstance(value, SEQUENCES):
        state.update(b"[")
        for item in value:
            _feed(state, item)
        state.update(b"]")
    elif isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            array = narrowed(array)
            state.update(f"{array.dtype}{array.shape}".encode())
            state.update(np.ascontiguousarray(array))
        else:
            _feed(state, array.tolist())
    elif isinstance(value, Path) and os.path.isdir(value):
        files = sorted(_files_below(value))
        _feed(state, [(path.relative_to(value).as_posix(), file_digest(path)) for path in files])
    elif isinstance(value, Enum):
        _feed(state, value.value)
    elif isinstance(value, Set):
        _feed(state, sorted(map(digest, value)))
    elif isinstance(value, Path):
        _feed(state, file_digest(value))
    elif isinstance(value, Mapping):
        _feed(state, sorted(value.items(), key=lambda item: str(item[0])))
    elif dataclasses.is_dataclass(value):
        _feed(state, [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare])
    else:
        raise TypeError(f"cannot hash a {type(value).__name__}")


def _files_below(folder: Path) -> Iterator[Path]:
    """Links are followed, but no folder is entered twice."""
    seen = set()
    for place, subfolders, names in os.walk(folder, followlinks=True):
        subfolders.sort()
        if (real := os.path.realpath(place)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        yield from (Path(place, name) for name in names)


def file_digest(path: Path) -> str | None:
    """The SHA-256 of a regular file, or None. Whoever reads the file next says what is wrong with it."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
