"""What `torch.save` writes, read without torch. Tensors come back as NumPy arrays, and sparse ones as SciPy's."""

import io
import math
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from vitruv.arrays import Array
from vitruv.formats.files import GIB, decoding, in_memory, open_member, require_size
from vitruv.formats.pickled_arrays import MODELS, items_of
from vitruv.formats.unpickler import AllowList, Call, Tolerant, build, parse, unpickle

LARGEST_FILE = 4 * GIB
LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
KIND = "a PyTorch file"

BFLOAT16 = "torch.BFloat16Storage"
STORAGE_TYPES = {
    "torch.HalfStorage": "<f2",
    "torch.FloatStorage": "<f4",
    "torch.DoubleStorage": "<f8",
    "torch.ComplexFloatStorage": "<c8",
    "torch.ComplexDoubleStorage": "<c16",
    "torch.CharStorage": "i1",
    "torch.ShortStorage": "<i2",
    "torch.IntStorage": "<i4",
    "torch.LongStorage": "<i8",
    "torch.ByteStorage": "u1",
    "torch.BoolStorage": "?",
    BFLOAT16: "<u2",
}


def read_torch(path: Path, limit: int = LARGEST_FILE, *, tolerant: bool = False) -> Any:
    """A `.pt` file of tensors, arrays and plain values, in the zip format or the one before PyTorch 1.6.

    If `tolerant`, any other object, such as a trainer's settings, comes back as None.
    """
    return parse_torch(path, in_memory(path, limit), limit, tolerant=tolerant)


def parse_torch(path: Path, stream: IO[bytes], limit: int, *, tolerant: bool = False) -> Any:
    """`read_torch` of bytes that are in memory already. `path` names them in messages."""
    is_zip = stream.read(2) == b"PK"
    stream.seek(0)
    return (_read_zip if is_zip else _read_legacy)(path, stream, limit, Tolerant if tolerant else dict)


def _read_zip(path: Path, stream: IO[bytes], limit: int, policy: Callable[[AllowList], AllowList]) -> Any:
    with decoding(path, KIND), zipfile.ZipFile(stream) as archive:
        require_size(path, "its content", sum(member.file_size for member in archive.infolist()), limit)
        members = {member.filename.partition("/")[2]: member for member in archive.infolist()}

        def read(name: str) -> bytes:
            if name not in members:
                raise ValueError(f"it has no {name}")
            with open_member(archive, members[name]) as file:
                return file.read(members[name].file_size)

        if "byteorder" in members and read("byteorder") != b"little":
            raise ValueError("it is big-endian")
        allowed = policy(_allow_list(lambda key: read(f"data/{key}")))
        return unpickle(path, io.BytesIO(read("data.pkl")), allowed, limit)


def _read_legacy(path: Path, stream: IO[bytes], limit: int, policy: Callable[[AllowList], AllowList]) -> Any:
    # Five pickles (magic number, version, machine, content, storage keys), then each storage after its element count.
    storages: dict[str, bytes] = {}
    allowed = policy(_allow_list(storages.__getitem__))
    with decoding(path, KIND):
        if parse(path, stream, allowed).value != LEGACY_MAGIC:
            raise ValueError("it was not written by torch.save")
        *_, content, keys = (parse(path, stream, allowed) for _ in range(4))
        sizes = {key: np.dtype(STORAGE_TYPES[kind.name]).itemsize for _, kind, key, *_ in content.persistent_ids}
        for key in keys.value:
            size = struct.unpack("<Q", stream.read(8))[0] * sizes[key]
            storages[key] = stream.read(size)
            if len(storages[key]) < size:
                raise EOFError("it ends early")
    return build(path, content, allowed, limit)


def _allow_list(read_storage: Callable[[str], bytes]) -> AllowList:
    storages: dict[tuple[str, str], Array] = {}

    def storage(call: Call) -> Array:
        _, kind, key, *_ = call.args[0]
        if (kind.name, key) not in storages:
            values = np.frombuffer(read_storage(key), STORAGE_TYPES[kind.name])
            storages[kind.name, key] = (values.astype("<u4") << 16).view("<f4") if kind.name == BFLOAT16 else values
        return storages[kind.name, key]

    return {**MODELS, **dict.fromkeys(STORAGE_TYPES), **TENSORS, "persistent.id": storage}


def pickled_tensors(path: Path) -> AllowList:
    """For tensors in a plain pickle or a joblib file, where each storage is a small torch file of its own."""

    def storage(call: Call) -> Any:
        (content,) = call.args
        call.reserve(len(content))
        return _read_legacy(path, io.BytesIO(content), len(content), dict)

    return {**TENSORS, "torch.storage._load_from_bytes": storage}


def _tensor(call: Call) -> Array:
    storage, offset, shape, strides, *_ = call.args
    if storage.dtype.hasobject or not all(type(n) is int and n >= 0 for n in (offset, *shape, *strides)):
        raise ValueError("a tensor's layout is not made of whole numbers")
    if any(call.args[6:]):
        raise ValueError("a tensor's sign is stored apart from its values; save `tensor.resolve_neg()`")
    count, size = math.prod(shape), storage.itemsize
    call.reserve(count * size)  # a view costs this much once it is copied, however small its storage
    if not count:
        return np.empty(shape, storage.dtype)
    last = offset + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    if last >= storage.size:
        raise ValueError("a tensor reaches past its storage")
    return np.ndarray(shape, storage.dtype, storage, offset * size, [stride * size for stride in strides])


def _sparse_tensor(call: Call) -> Any:
    from scipy.sparse import coo_array

    layout, (indices, values, shape, *_) = call.args
    if layout != "torch.sparse_coo" or len(shape) != 2 or values.ndim != 1 or indices.dtype.kind != "i":
        raise ValueError("a sparse tensor is not a matrix in COO layout; save `tensor.to_sparse_coo()`")
    # Whoever uses it may make it dense.
    call.reserve(math.prod(max(int(length), 1) for length in shape) * values.itemsize)
    return coo_array((values.astype(np.promote_types(values.dtype, np.float32)), tuple(indices)), shape)


TENSORS: AllowList = {
    "torch.Size": lambda call: tuple(items_of(call)),
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_sparse_tensor": _sparse_tensor,
    "torch.serialization._get_layout": lambda call: call.args[0],
    "torch._utils._rebuild_parameter": lambda call: call.args[0],
}
