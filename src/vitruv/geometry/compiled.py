"""How every kernel is compiled: cached on disk, free of the GIL, and with NumPy's rules for dividing by zero.

numba's cache does not notice an edit to a callee in another file, so kernels that call each other share a module.
Whatever is private to numba is only tried here, so a numba that lacks it costs time and nothing else.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

unsigned = cast(Callable[[Any], int], np.uintp)
"""For an index that is never negative, which saves numba's test for one that counts from the end."""


def kernel(function: Function) -> Function:
    return _compiled(function)


def summing_kernel(function: Function) -> Function:
    """A kernel that may add in any order, which lets a sum use vector instructions. NaN keeps its meaning."""
    return _compiled(function, fastmath={"reassoc"})


def borrowing_kernel(function: Function) -> Function:
    """A kernel that makes no array, so it counts no references. In a short loop, counting costs more than the work."""
    with suppress(AttributeError):
        if hasattr(numba.core.cpu.CPUTargetOptions, "_nrt"):
            return _compiled(function, _nrt=False)
    return _compiled(function)


def inlined(function: Function) -> Function:
    """A part of a kernel that must not become a call, which would take its vectors out of their registers."""
    return cast(Function, numba.njit(function, error_model="numpy", forceinline=True))


def _compiled(function: Function, **options: object) -> Function:
    jit = numba.njit(nogil=True, error_model="numpy", **options)
    with suppress(Exception):
        from vitruv.geometry.lean_cache import with_lean_cache

        return cast(Function, with_lean_cache(jit(function)))
    try:
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy", cache=True, **options))
    except RuntimeError:  # neither the package's folder nor the user's is writable, as in many containers
        _notice.advice = "No folder to keep them in is writable. Set NUMBA_CACHE_DIR to one, to do this only once."
        return cast(Function, jit(function))


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once why nothing seems to happen. Loading a kernel from the cache raises no event."""

    advice = "They are kept, so later runs start at once."
    is_given = False

    def on_start(self, compiling: Any) -> None:
        with suppress(Exception):  # this also hears the user's own kernels, and must not break them
            if not self.is_given and compiling.data["dispatcher"].py_func.__module__.startswith("vitruv."):
                self.is_given = True
                message = "vitruv is compiling its kernels for this machine, which can take a minute. %s"
                logging.getLogger("vitruv.kernels").warning(message, self.advice)

    def on_end(self, compiling: Any) -> None:
        pass


_notice = _Notice()
event.register("numba:compile", _notice)
