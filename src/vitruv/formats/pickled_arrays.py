"""The globals that a pickle of arrays may name, and how each is built without calling it."""

import math
import re
import sys
from typing import Any

import numpy as np

from vitruv.arrays import Array
from vitruv.formats.pickled_sparse import SPARSE
from vitruv.formats.unpickler import JOBLIB_ARRAY, AllowList, Call


def _dtype(call: Call) -> np.dtype[Any]:
    code, order = call.args[0], call.state[1]
    if code in ("M8", "m8"):  # dates stay opaque, so that they spoil no other array and never pass for numbers
        return np.dtype("V8")
    if not re.fullmatch(r"[biufcSUO]\d{1,9}", code) or order not in ("<", ">", "|", "="):
        raise TypeError(f"arrays of type {str(code)[:20]} are not supported")
    return np.dtype(object if code[0] == "O" else order + code)


def _from_bytes(call: Call, data: Any, dtype: Any, shape: Any, order: Any = "C") -> Array:
    if not isinstance(dtype, np.dtype) or not isinstance(data, bytes | str | memoryview):
        raise TypeError("an array has no type or no bytes")
    call.reserve(len(data))
    if isinstance(data, str):  # from Python 2
        data = data.encode("latin1")
    values = np.frombuffer(data, dtype) if dtype.itemsize else np.array([""], dtype)
    return checked_text(values).reshape(shape, order=order)


def checked_text(values: Array) -> Array:
    """A flat array made from raw bytes. NumPy takes any four as a character, and fails only once they are read."""
    if values.dtype.kind == "U" and values.view(f"{values.dtype.byteorder}u4").max(initial=0) > sys.maxunicode:
        raise ValueError("its text is damaged")
    return values


def _array(call: Call) -> Array:
    shape, dtype, column_major, data = call.state[-4:]
    if not (isinstance(dtype, np.dtype) and dtype.hasobject):
        return _from_bytes(call, data, dtype, shape, "F" if column_major else "C")
    call.reserve(8 * len(data))
    return np.fromiter(data, object, len(data)).reshape(shape)


def _frombuffer(call: Call) -> Array:
    data, dtype, shape, order, *axes = call.args
    if order == "K":
        return _from_bytes(call, data, dtype, shape).transpose(*axes)
    return _from_bytes(call, data, dtype, shape, order)


def _joblib_array(call: Call) -> Array:
    if isinstance(content := call.args[0], np.ndarray):  # of objects, which joblib pickles as NumPy does
        return content
    return _from_bytes(call, content, *(call.state[key] for key in ("dtype", "shape", "order")))


def _encoded(call: Call) -> bytes:
    # How Python 3 writes bytes in the protocols that Python 2 can read.
    text, encoding = call.args or ("", "latin1")
    if encoding != "latin1":
        raise ValueError("bytes are not latin1")
    call.reserve(len(text))
    return str.encode(text, "latin1")


def items_of(call: Call) -> list[Any] | tuple[Any, ...]:
    """What a container is made from. Bytes would do for Python, and take memory that nothing has counted."""
    (items,) = call.args or ((),)
    if not isinstance(items, list | tuple):
        raise TypeError("a container is not made from a list")
    return items


def _selected(call: Call) -> Array:
    source, indices = call.state["a"], call.state["idxs"]
    call.reserve(source.nbytes + source.itemsize * math.prod(indices.shape))
    picked: Array = source.ravel()[indices]
    return picked.reshape(call.state.get("preferred_shape") or picked.shape)


NUMPY: AllowList = {
    "numpy.ndarray": None,
    "numpy.dtype": _dtype,
    "_codecs.encode": _encoded,
    "__builtin__.bytes": _encoded,
    **{
        f"numpy.{core}.{name}": builder
        for core in ("core", "_core")
        for name, builder in (
            ("multiarray._reconstruct", _array),
            ("multiarray.scalar", lambda call: _from_bytes(call, call.args[1], call.args[0], ())[()]),
            ("numeric._frombuffer", _frombuffer),
        )
    },
}

# What the SMPL family's model files and methods' outputs hold. chumpy itself no longer imports.
MODELS: AllowList = {
    **NUMPY,
    **dict.fromkeys(("copy_reg._reconstructor", "copyreg._reconstructor", "__builtin__.object", "builtins.object")),
    **dict.fromkeys(
        (f"{module}.{name}" for module in ("__builtin__", "builtins") for name in ("set", "frozenset")),
        lambda call: list(items_of(call)),
    ),
    "collections.OrderedDict": lambda call: dict(items_of(call)),
    "collections.defaultdict": lambda call: {},
    **dict.fromkeys(f"{module}.{name}" for module in ("__builtin__", "builtins") for name in ("dict", "list")),
    # A defaultdict's factory, as joblib writes it in a program that has imported dill, which torch does if it can.
    "dill._dill._load_type": lambda call: None,
    JOBLIB_ARRAY: _joblib_array,
    "chumpy.ch.Ch": lambda call: call.state["x"],
    "chumpy.reordering.Select": _selected,
    **SPARSE,
}
