"""SciPy's sparse matrices, built dense from a pickle's plain arrays. SciPy's own code would trust their indices."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from vitruv.arrays import Array, Ints
from vitruv.formats.unpickler import AllowList, Call

Entries = tuple[Any, Any, Any]
"""Rows, columns and values."""
Shape = tuple[int, int]


def _major(state: dict[str, Any], count: int) -> Ints:
    """The row of each stored entry, or its column in a matrix that is stored by columns."""
    lengths = np.diff(state["indptr"])
    if len(lengths) != count or lengths.sum(dtype=float) != len(state["data"]):
        raise ValueError("a sparse matrix is inconsistent")
    return np.repeat(np.arange(count), lengths)


def _csr(call: Call, shape: Shape) -> Entries:
    return _major(call.state, shape[0]), call.state["indices"], call.state["data"]


def _csc(call: Call, shape: Shape) -> Entries:
    return call.state["indices"], _major(call.state, shape[1]), call.state["data"]


def _bsr(call: Call, shape: Shape) -> Entries:
    blocks = call.state["data"]
    _, height, width = blocks.shape
    rows = _major(call.state, shape[0] // height)[:, None, None] * height + np.arange(height)[:, None]
    return rows, call.state["indices"].astype(np.intp)[:, None, None] * width + np.arange(width), blocks


def _coo(call: Call, shape: Shape) -> Entries:
    rows, columns = call.state.get("coords") or (call.state["row"], call.state["col"])
    return rows, columns, call.state["data"]


def _lil(call: Call, shape: Shape) -> Entries:
    columns, values = call.state["rows"], call.state["data"]
    rows = np.repeat(np.arange(shape[0]), list(map(len, columns)))
    return rows, [at for row in columns for at in row], [value for row in values for value in row]


def _dok(call: Call, shape: Shape) -> Entries:
    entries = call.state["_dict"] if "_dict" in call.state else call.args[0]
    return [row for row, _ in entries], [column for _, column in entries], list(entries.values())


def _dia(call: Call, shape: Shape) -> Entries:
    values = call.state["data"][:, : shape[1]]
    diagonals, columns = np.nonzero(values)
    rows = columns - call.state["offsets"][diagonals]
    inside = (rows >= 0) & (rows < shape[0])
    return rows[inside], columns[inside], values[diagonals, columns][inside]


def _dense(entries: Callable[[Call, Shape], Entries], call: Call) -> Array:
    height, width = (int(size) for size in call.state.get("_shape") or call.state["shape"])
    call.reserve(8 * height * width)
    rows, columns, values = map(np.asarray, entries(call, (height, width)))
    if np.broadcast_shapes(rows.shape, columns.shape) != values.shape:
        raise ValueError("a sparse matrix is inconsistent")
    call.reserve(8 * values.size)
    dense = np.zeros((height, width))
    if values.size:
        if min(rows.min(), columns.min()) < 0:
            raise ValueError("a sparse matrix has a negative index")
        np.add.at(dense, (rows, columns), values)
    return dense


_FORMATS = {"csr": _csr, "csc": _csc, "bsr": _bsr, "coo": _coo, "lil": _lil, "dok": _dok, "dia": _dia}
SPARSE: AllowList = {
    f"scipy.sparse.{module}.{name}_{kind}": partial(_dense, entries)
    for name, entries in _FORMATS.items()
    for module in (name, f"_{name}", "_arrays")  # as its versions have named them
    for kind in ("matrix", "array")
}
