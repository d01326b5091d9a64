"""NumPy's `.npy` and `.npz` files, with sizes checked before anything is allocated."""

import io
import math
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from vitruv.arrays import Array
from vitruv.errors import BadFileError
from vitruv.formats.files import (
    GIB,
    MIB,
    decoding,
    in_memory,
    open_member,
    require_few_empty_rows,
    require_file,
    require_size,
)
from vitruv.formats.pickled_arrays import NUMPY, checked_text
from vitruv.formats.unpickler import unpickle

LARGEST_ARRAY = GIB
LARGEST_STREAM = 64 * GIB
LONGEST_TEXT = 4096
LONGEST_HEADER = 10_000
PIECE = MIB // 4


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]
    column_major: bool
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * max(self.dtype.itemsize, 1)


def _read_header(stream: IO[bytes]) -> Header:
    major, _ = np.lib.format.read_magic(stream)
    # NumPy checks the declared length only after it has read that much.
    declared = stream.read(2 if major == 1 else 4)
    length = int.from_bytes(declared, "little")
    if length > LONGEST_HEADER:
        raise ValueError(f"a header takes {length:,} bytes, and the limit is {LONGEST_HEADER:,}")
    return _parse_header(major, declared + stream.read(length))


@lru_cache(1024)  # parsing takes longer than reading a small array, and a benchmark's files repeat their headers
def _parse_header(major: int, text: bytes) -> Header:
    parse = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    header = Header(*parse(io.BytesIO(text)))
    if min(header.shape, default=0) < 0:
        raise ValueError("a dimension is negative")
    require_few_empty_rows(header.shape)
    if header.dtype.kind in "MmV" and not header.dtype.hasobject:
        # No protocol reads dates or records, and NumPy fails on damaged ones only once they are looked at.
        return replace(header, dtype=np.dtype((np.void, header.dtype.itemsize)))
    return header


def _read_values(stream: IO[bytes], header: Header) -> Array:
    data = np.empty(header.size, np.uint8)
    for start in range(0, len(data), PIECE):
        piece = data[start : start + PIECE]
        if len(chunk := stream.read(len(piece))) < len(piece):
            raise EOFError("it ends early")
        piece[:] = np.frombuffer(chunk, np.uint8)
    return checked_text(data.view(header.dtype)).reshape(header.shape, order="F" if header.column_major else "C")


def read_npy(path: Path, limit: int = LARGEST_ARRAY) -> Any:
    """An array, or the object that `np.save` pickled, provided that it is made of NumPy arrays and plain values."""
    stream = in_memory(path, limit)
    with decoding(path, "a NumPy file"):
        header = _read_header(stream)
        if not header.dtype.hasobject:
            require_size(path, "the array", header.size, limit)
            return _read_values(stream, header)
    value = unpickle(path, stream, NUMPY, limit)
    return value.item() if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 0 else value


def read_numbers(path: Path) -> Array:
    array = read_npy(path)
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "iuf":
        raise BadFileError(path, "it is not an array of numbers")
    return array


class Archive(ABC):
    """Named arrays, and the file that a complaint about them names."""

    path: Path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return

    def __contains__(self, key: str) -> bool:
        return key in iter(self)

    @abstractmethod
    def __iter__(self) -> Iterator[str]: ...

    @abstractmethod
    def header(self, key: str) -> Header: ...

    @abstractmethod
    def array(self, key: str) -> Array: ...

    def chunks(self, key: str, rows: int) -> Iterator[Array]:
        """An array in pieces of `rows` rows."""
        whole = self.array(key)
        return (whole[start : start + rows] for start in range(0, len(whole), rows))

    def text(self, key: str) -> str:
        header = self.header(key)
        text = as_text(self.array(key)) if header.size <= 4 * LONGEST_TEXT else None
        if text is None:
            raise BadFileError(self.path, f"`{key}` should be one text, but is {header.dtype} of shape {header.shape}")
        return text


@dataclass(frozen=True)
class Loaded(Archive):
    """Values that came from a file of another format, to be checked and read as an `.npz` is."""

    path: Path = field(compare=False)
    values: Mapping[str, Any]

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def header(self, key: str) -> Header:
        array = self.array(key)
        return Header(array.shape, False, array.dtype)

    def array(self, key: str) -> Array:
        if key not in self.values:
            raise BadFileError(self.path, f"it has no `{key}`")
        with decoding(self.path, f"an array in `{key}`"):
            return np.asarray(self.values[key])


class Npz(Archive):
    """An open `.npz`. An array is read only when it is asked for, and a pickled one never."""

    def __init__(self, path: Path, limit: int = LARGEST_ARRAY) -> None:
        self.path, self.limit = path, limit
        require_file(path)
        with self._decoding():
            self._zip = zipfile.ZipFile(path)
        self._members = {member.filename.removesuffix(".npy"): member for member in self._zip.infolist()}
        self._headers: dict[str, Header] = {}

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def __contains__(self, key: str) -> bool:
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def header(self, key: str) -> Header:
        if key not in self._headers:
            with self._decoding(), self._open(key) as stream:
                self._headers[key] = _read_header(stream)
        return self._headers[key]

    def array(self, key: str) -> Array:
        with self._decoding(), self._open(key) as stream:
            return _read_values(stream, self._admit(key, stream, self.limit))

    def chunks(self, key: str, rows: int) -> Iterator[Array]:
        """An array in pieces of `rows` rows. Its checksum is verified when the last piece is read."""
        with self._decoding(), self._open(key) as stream:
            header = self._admit(key, stream, LARGEST_STREAM)
            whole = self.array(key) if header.column_major else None
            for start in range(0, header.shape[0], rows):
                piece = Header((min(rows, header.shape[0] - start), *header.shape[1:]), False, header.dtype)
                require_size(self.path, f"a piece of `{key}`", piece.size, self.limit)
                yield _read_values(stream, piece) if whole is None else whole[start : start + rows]

    def _admit(self, key: str, stream: IO[bytes], limit: int) -> Header:
        header = self._headers[key] = _read_header(stream)
        if header.dtype.hasobject:
            raise BadFileError(self.path, f"`{key}` holds pickled objects; save it as numbers or plain text")
        require_size(self.path, f"`{key}`", header.size, limit)
        # The checksum is verified at a member's end, which a header damaged into a smaller shape would never reach.
        if stream.tell() + header.size != self._members[key].file_size:
            raise ValueError(f"`{key}` does not have the size that its header declares")
        return header

    def _open(self, key: str) -> IO[bytes]:
        if key not in self._members:
            raise BadFileError(self.path, f"it has no `{key}`")
        return open_member(self._zip, self._members[key])

    def _decoding(self) -> AbstractContextManager[None]:
        return decoding(self.path, "an npz archive")


def as_text(value: object) -> str | None:
    """A single string, bytes or whole number, bare or in an array, as trimmed text; None for anything else."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return str(value).strip() if isinstance(value, str) or (isinstance(value, int) and abs(value) < 1e30) else None
