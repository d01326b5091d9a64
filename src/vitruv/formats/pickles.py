"""What `pickle.dump` and `joblib.dump` write, read without running any of it."""

import bz2
import io
import lzma
import mmap
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from vitruv.errors import BadFileError
from vitruv.formats.files import GIB, MIB, decoding, in_memory, require_file
from vitruv.formats.pickled_arrays import MODELS
from vitruv.formats.torch_files import pickled_tensors
from vitruv.formats.unpickler import Stream, unpickle

LARGEST_PICKLE = 2 * GIB
LARGEST_JOBLIB_FILE = 64 * GIB
MOST_EXPANSION = 100


class _Lz4:
    """Arrow's decoder, in the shape of the standard library's. It raises if the stream ends early."""

    eof = True

    def decompress(self, packed: bytes, most: int) -> bytes:
        import pyarrow as pa

        # `read` would leak its whole buffer whenever the stream is damaged.
        return bytes(pa.CompressedInputStream(pa.BufferReader(packed), "lz4").read_buffer(most))


_ZLIB = partial(zlib.decompressobj, 32 + zlib.MAX_WBITS)
_LZMA = partial(lzma.LZMADecompressor, memlimit=96 * MIB)  # its highest level takes 65, whatever the file holds
DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x78": _ZLIB,
    b"\x1f\x8b": _ZLIB,
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ": _LZMA,
    b"\x5d\x00": _LZMA,
    b"\x04\x22\x4d\x18": _Lz4,
}
"""By how each file begins, which no pickle does."""


def read_pickle(path: Path, limit: int = LARGEST_PICKLE) -> Any:
    """A `.pkl` of plain values, arrays and tensors, from Python 2 or 3 or from joblib.

    Tensors come back as arrays, sparse and chumpy arrays as dense ones, and sets as lists.
    """
    return _load(path, in_memory(path, limit), limit, 0)


def read_joblib(path: Path, limit: int = LARGEST_PICKLE) -> Any:
    """`read_pickle` for a file that may be huge. `limit` is on top of the file's own size.

    The arrays of an uncompressed file are views of it, read only if they are used.
    """
    require_file(path, LARGEST_JOBLIB_FILE)
    with decoding(path, "readable"), path.open("rb") as file:
        stream = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return _load(path, stream, limit, len(stream))


def _load(path: Path, stream: Stream, limit: int, mapped: int) -> Any:
    allowed, start = {**MODELS, **pickled_tensors(path)}, stream.read(8)
    stream.seek(0)
    for magic, decompressor in DECOMPRESSORS.items():
        if start.startswith(magic):
            return unpickle(path, io.BytesIO(_unpacked(path, stream, decompressor(), limit)), allowed, limit)
    return unpickle(path, stream, allowed, limit + mapped)


def _unpacked(path: Path, stream: Stream, decompressor: Any, limit: int) -> bytes:
    packed = stream if isinstance(stream, mmap.mmap) else stream.read()
    # The file does not declare its size. Measured numbers barely shrink, so the ratio tells a bomb early.
    limit = min(limit, max(MOST_EXPANSION * len(packed), 64 * MIB))
    with decoding(path, "a compressed joblib file"):
        data: bytes | None = decompressor.decompress(packed, limit + 1) if len(packed) <= limit else None
        if data is None or len(data) > limit:
            raise BadFileError(path, f"it unpacks to over the limit of {limit // MIB:,} MiB. Save it uncompressed")
        if not decompressor.eof:
            raise EOFError("it ends early")
    return data
