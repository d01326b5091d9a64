"""`vitruv.Evaluator` and `vitruv.save`, for a Python in which vitruv cannot be installed.

`vitruv client > vitruv.py` wrote this file. It needs Python 3.7 and NumPy. It starts the vitruv that wrote it, in that
one's own environment, and sends it the arrays over pipes. Write it again if that environment moves or is upgraded.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import logging
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import KeysView, ValuesView
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

COMMAND: list[str] = []
"""What starts the vitruv that does the work."""
VERSION = ""
PIPE_SIZE = 1 << 20
SET_PIPE_SIZE = 1031  # Linux's F_SETPIPE_SZ, which `fcntl` names only from Python 3.10
SECONDS_TO_EXIT = 5


class SetupError(Exception):
    """Nothing can be scored until an option, a file or an array is changed."""


class IncompleteError(Exception):
    """The work was cut short by something other than your data, such as a full disk."""


def encoded(message: Any) -> list[Any]:
    """A message is a line of JSON, followed by the bytes of each array in it."""
    arrays: list[Any] = []
    line = json.dumps(_described(message, arrays))
    return [line.encode() + b"\n", *(array.reshape(-1).view(np.uint8).data for array in arrays)]


def send(stream: IO[bytes], parts: list[Any]) -> None:
    for part in parts:
        stream.write(part)
    stream.flush()


def receive(stream: Any) -> Any:
    def restored(found: dict[str, Any]) -> Any:
        if "dict" in found:
            return dict(found["dict"])
        array = np.empty(found["shape"], found["dtype"])
        if array.dtype.hasobject or stream.readinto(array.reshape(-1).view(np.uint8).data) < array.nbytes:
            raise EOFError
        return array.tobytes() if found["is_bytes"] else array

    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return json.loads(line, object_hook=restored)


def _described(value: Any, arrays: list[Any]) -> Any:
    if isinstance(value, (np.str_, np.integer, np.bool_)):
        value = value.item()
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, dict):
        return {"dict": [[str(key), _described(item, arrays)] for key, item in value.items()]}
    if isinstance(value, (list, tuple, range, KeysView, ValuesView)):
        return [_described(item, arrays) for item in value]
    array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else _as_array(value)
    if array.dtype.hasobject:
        if not array.ndim:
            raise SetupError(f"A {type(value).__name__} cannot be sent. Give arrays, tensors, images, lists or text.")
        return _described(array.tolist(), arrays)
    arrays.append(np.ascontiguousarray(array))
    return {"dtype": array.dtype.str, "shape": array.shape, "is_bytes": isinstance(value, bytes)}


def _as_array(value: Any) -> Any:
    if hasattr(value, "detach"):  # a torch tensor. NumPy has no bfloat16
        tensor = value.detach().cpu()
        return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()
    if hasattr(value, "getbands"):  # a PIL image, whose own array may hold a palette's numbers
        return np.asarray(importlib.import_module("PIL.ImageOps").exif_transpose(value).convert("RGB"))
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return np.where(value.mask, np.nan, value.data)
    return np.asarray(value)


def ranks() -> tuple[int, int]:
    """This process's rank in the trainer's process group, and how many there are. It never imports torch."""
    distributed = getattr(sys.modules.get("torch"), "distributed", None)
    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return 0, 1
    return distributed.get_rank(), distributed.get_world_size()


def from_all_ranks(own: bytes) -> list[bytes]:
    """Every rank's bytes, by rank. They travel as tensors, since torch's exchange of objects would unpickle them."""
    torch, count = sys.modules["torch"], ranks()[1]
    backend = str(torch.distributed.get_backend())
    device = "cuda" if "nccl" in backend and "gloo" not in backend else "cpu"

    def gathered(array: Any) -> list[Any]:
        tensor = torch.from_numpy(array).to(device)
        parts = [torch.empty_like(tensor) for _ in range(count)]
        torch.distributed.all_gather(parts, tensor)
        return [part.cpu().numpy() for part in parts]

    sizes = [int(size[0]) for size in gathered(np.array([len(own)], np.int64))]
    padded = np.zeros(max(sizes), np.uint8)
    padded[: len(own)] = np.frombuffer(own, np.uint8)
    return [part[: sizes[rank]].tobytes() for rank, part in enumerate(gathered(padded))]


class _Child:
    """A vitruv process. It ends when it is closed or forgotten, and when this process ends."""

    def __init__(self) -> None:
        try:
            self._process = subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            raise SetupError(
                f"{COMMAND[0]} cannot be started: {error.strerror}. Run `vitruv client > vitruv.py` again."
            ) from None
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            fcntl.fcntl(self._process.stdin, SET_PIPE_SIZE, PIPE_SIZE)  # type: ignore[arg-type]
        self._lock, self.owner = threading.Lock(), os.getpid()
        self.close = weakref.finalize(self, _end, self._process, self.owner)
        self.call("greet", VERSION)

    def call(self, name: str, *arguments: Any) -> Any:
        if os.getpid() != self.owner:
            raise SetupError("An Evaluator works only in the process that made it. Make one in each process.")
        if not self.close.alive:
            raise SetupError("This Evaluator is closed. Make a new one.")
        try:
            request = encoded([name, os.getcwd(), *arguments])
        except (TypeError, ValueError, RuntimeError) as error:  # such as a sparse tensor
            raise SetupError(f"A value cannot be sent: {error}") from None
        with self._lock:
            reply = self._exchange(request)
        for warning in reply["warnings"]:
            logging.getLogger("vitruv").warning("%s", warning)
        if reply["error"]:
            kinds = {"SetupError": SetupError, "IncompleteError": IncompleteError}
            raise kinds.get(reply["error"], RuntimeError)(reply["value"])
        return reply["value"]

    def _exchange(self, request: list[Any]) -> Any:
        assert self._process.stdin
        try:
            send(self._process.stdin, request)
            return receive(self._process.stdout)
        except (EOFError, OSError):
            self.close()
            raise IncompleteError(
                f"vitruv's process has ended, with code {self._process.returncode}. Its last words, if any, are on "
                "standard error. Code -9 usually means that the memory ran out."
            ) from None
        except BaseException:  # half a message is in the pipe, so no later one could be understood
            self._process.kill()
            self.close()
            raise


def _end(process: Any, owner: int) -> None:
    if os.getpid() != owner:  # a fork, such as a data loader's worker
        return
    # A fork keeps the pipe open, so closing our end is not enough.
    with contextlib.suppress(OSError):
        send(process.stdin, encoded(None))
    for pipe in (process.stdin, process.stdout):
        with contextlib.suppress(OSError):
            pipe.close()
    try:
        process.wait(SECONDS_TO_EXIT)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Run:
    """What `Evaluator.result` gives. It has `metrics`, `failed`, `warnings`, `signature` and the rest of a summary."""

    def __init__(self, child: _Child, number: int, scalars: dict[str, float]) -> None:
        self._child, self._number, self._scalars = child, number, scalars
        self._details: dict[str, Any] = {}

    def scalars(self) -> dict[str, float]:
        """Each available metric's value, for a logger."""
        return dict(self._scalars)

    def table(self, *, everything: bool = False) -> str:
        return str(self._fetched()["tables"][everything])

    def __repr__(self) -> str:
        return self.table()

    def __getstate__(self) -> dict[str, Any]:
        """A checkpoint may hold a result, but not the process behind it."""
        return {"_scalars": self._scalars, "_details": self._fetched()}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fetched():
            raise AttributeError(name)
        return self._details[name]

    def _fetched(self) -> dict[str, Any]:
        """Intervals take time, so they are computed only once something beyond the scalars is asked for."""
        if not self._details:
            details = self._child.call("details", self._number)
            details["metrics"] = {name: _figure(figure) for name, figure in details["metrics"].items()}
            for key in ("trials", "failed"):
                details[key] = [SimpleNamespace(**trial) for trial in details[key]]
            self._details = details
        return self._details


def _figure(figure: dict[str, Any]) -> SimpleNamespace:
    found = SimpleNamespace(**figure)
    found.interval = found.interval and SimpleNamespace(**found.interval)
    if "groups" in figure:
        found.groups = {name: _figure(group) for name, group in found.groups.items()}
    return found


class Evaluator:
    """Scores predictions from memory. It takes the options of `vitruv score`, less `pred`."""

    def __init__(self, protocol: str, *, distributed: bool = True, **options: Any) -> None:
        self._child, self._distributed = _Child(), distributed
        self._runs: Any = weakref.WeakValueDictionary()
        try:
            self._child.call("open", protocol, options)
        except BaseException:
            self._child.close()
            raise

    @property
    def cases(self) -> list[str]:
        """The ids of the scheduled cases."""
        return list(self._child.call("cases"))

    def batches(self, size: int, **options: Any) -> Any:
        """What a generator must be given, `size` cases at a time."""
        return self._batches(self._child.call("batches", size, options))

    def add(self, case: Any, *, seed: Any = None, **arrays: Any) -> None:
        """Score one case."""
        self._child.call("add", case, seed, arrays, self._ranks()[1] > 1)

    def add_batch(self, cases: Any, *, seed: Any = None, **arrays: Any) -> None:
        """Score several cases. Each array has a row for each."""
        self._child.call("add_batch", cases, seed, arrays, self._ranks()[1] > 1)

    def reset(self) -> None:
        """Forget the predictions, for the next epoch."""
        self._child.call("reset")

    def result(self, out: Any = None, *, replace: bool = False) -> Run:
        """The figures of all that was added. In a process group, every rank must call it, and rank 0 writes `out`."""
        rank, count = self._ranks()
        shares = from_all_ranks(self._child.call("share")) if count > 1 else []
        number, scalars = self._child.call("result", None if rank else out, replace, shares, list(self._runs))
        run = self._runs[number] = Run(self._child, number, scalars)
        return run

    def close(self) -> None:
        """End vitruv's process. Results that are still in use stay whole."""
        try:
            if self._child.close.alive:
                for run in list(self._runs.values()):
                    run._fetched()
        finally:
            self._child.close()

    def __enter__(self) -> Evaluator:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ranks(self) -> tuple[int, int]:
        return ranks() if self._distributed else (0, 1)

    def _batches(self, number: int) -> Any:
        yield from iter(lambda: self._child.call("next_batch", number), None)


_savers: dict[int, _Child] = {}


def save(protocol: str, folder: Any, case: Any, *, overwrite: bool = False, **arrays: Any) -> None:
    """Write one case's prediction into `folder`, which `vitruv score` then takes as `--pred`."""
    saver = _savers.get(os.getpid())
    if saver is None or not saver.close.alive:
        saver = _savers[os.getpid()] = _Child()
    saver.call("save", protocol, folder, case, overwrite, arrays)


if __name__ == "__main__":  # `python -m vitruv` finds this file first
    sys.exit("This file is only vitruv's client. For commands, run `vitruv` from the environment that wrote it.")
