"""A quicker and safer cache of compiled kernels. It is built on numba's private parts, so any of it may fail."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.runtime import rtsys


def with_lean_cache(jitted: Any) -> Any:
    if not isinstance(jitted._cache, NullCache):
        raise TypeError("numba keeps its cache elsewhere")
    jitted._cache = _LeanCache(jitted.py_func)
    return jitted


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """numba runs whatever machine code it finds, so a damaged file could give a wrong number.

    So could a whole one: after a full disk or a race, the index may name the code of other types or an older source.
    """

    def save(self, key: object, data: object) -> None:
        entry = self._dump((self._version, self._source_stamp, key, data))
        super().save(key, (zlib.crc32(entry), entry))

    def load(self, key: object) -> object:
        with suppress(Exception):  # a damaged pickle can raise anything
            if (stored := super().load(key)) is None:
                return None
            checksum, entry = stored
            if checksum == zlib.crc32(entry):
                *made_for, data = pickle.loads(entry)
                if made_for == [self._version, self._source_stamp, key]:
                    return data
        self.flush()
        return None


class _LeanCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without importing all of numba's compiler and SciPy's linear algebra, as `cache=True` would.

    That takes longer than many a whole run. A kernel that is not in the cache still imports them, to be compiled.
    Where a step fails, numba's own cache takes over, in files of its own.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._function, self._can_load = function, True
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, f"{self._impl.filename_base}.checked", stamp)

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            rtsys.initialize(target_context)
            if (found := self._load_overload(sig, target_context)) is not None:
                return found
        except OSError:
            return None
        except Exception:
            self._can_load = False
        with suppress(Exception):
            return FunctionCache(self._function).load_overload(sig, target_context)
        return None

    def save_overload(self, sig: object, data: object) -> None:
        if self._can_load:
            try:
                self._save_overload(sig, data)
            except OSError:  # a full disk costs only time
                return
            except Exception:
                pass
            else:
                return
        with suppress(Exception):
            FunctionCache(self._function).save_overload(sig, data)
