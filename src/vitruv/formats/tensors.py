"""Values from a training loop as named NumPy arrays, to be read as an `.npz` is."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array, as_array
from vitruv.errors import BadFileError
from vitruv.formats.numpy_files import Loaded


def host_arrays(place: Path, values: Mapping[str, Any]) -> Loaded:
    """`values` are arrays, torch tensors on any device, lists or text. None is left out. Complaints name `place`."""
    return Loaded(place, {key: host_array(place, key, value) for key, value in values.items() if value is not None})


def host_array(place: Path, key: str, value: Any) -> Array:
    try:
        array = np.asarray(_on_host(value), order="C")
    except (TypeError, ValueError, RuntimeError) as error:
        raise BadFileError(place, f"`{key}` is not one dense array ({str(error)[:200]})") from None
    if array.dtype.kind not in "biufSU":
        raise BadFileError(place, f"`{key}` holds {array.dtype}, not real numbers or text")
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
