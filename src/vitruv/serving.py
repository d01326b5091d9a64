"""The process behind the client: it answers each request on its standard input with the real `Evaluator` or `save`."""

import logging
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from itertools import count
from typing import Any

from vitruv.api import Run, save
from vitruv.errors import IncompleteError, SetupError
from vitruv.evaluator import Evaluator
from vitruv.harness.storing.run import Summary
from vitruv.standalone import encoded, receive, send
from vitruv.version import __version__


class _Driven(Evaluator):
    """The process group is the client's, which says whether there is one."""

    has_ranks = False

    def _ranks(self) -> tuple[int, int]:
        return 0, 2 if self.has_ranks else 1

    def share(self) -> bytes:
        return self._collection.share()

    def merged(self, out: str | None, replace: bool, shares: Sequence[bytes]) -> Run:
        return self._result(out, replace, shares)


class _Requests:
    """A method for each request of the client."""

    evaluator: _Driven

    def __init__(self) -> None:
        self._numbers = count()
        self._batches: dict[int, Iterator[dict[str, Any]]] = {}
        self._runs: dict[int, Run] = {}

    def greet(self, version: str) -> None:
        if version != __version__:
            raise SetupError(
                f"This vitruv.py was written by vitruv {version}, and {sys.executable} now has {__version__}. "
                "Run `vitruv client > vitruv.py` again."
            )

    def save(self, protocol: str, folder: str, case: Any, overwrite: bool, arrays: dict[str, Any]) -> None:
        save(protocol, folder, case, overwrite=overwrite, **arrays)

    def open(self, protocol: str, options: dict[str, Any]) -> None:
        self.evaluator = _Driven(protocol, **options)

    def cases(self) -> list[str]:
        return self.evaluator.cases

    def batches(self, size: int, options: dict[str, Any]) -> int:
        self._batches[number := next(self._numbers)] = self.evaluator.batches(size, **options)
        return number

    def next_batch(self, number: int) -> dict[str, Any] | None:
        return next(self._batches[number], None)

    def add(self, case: Any, seed: Any, arrays: dict[str, Any], has_ranks: bool) -> None:
        self.evaluator.has_ranks = has_ranks
        self.evaluator.add(case, seed=seed, **arrays)

    def add_batch(self, cases: Any, seed: Any, arrays: dict[str, Any], has_ranks: bool) -> None:
        self.evaluator.has_ranks = has_ranks
        self.evaluator.add_batch(cases, seed=seed, **arrays)

    def reset(self) -> None:
        self.evaluator.reset()

    def share(self) -> bytes:
        return self.evaluator.share()

    def result(
        self, out: str | None, replace: bool, shares: list[bytes], in_use: list[int]
    ) -> tuple[int, dict[str, float]]:
        self._runs = {number: self._runs[number] for number in in_use}
        run = self._runs[number := next(self._numbers)] = self.evaluator.merged(out, replace, shares)
        return number, run.scalars()

    def details(self, number: int) -> dict[str, Any]:
        run = self._runs[number]
        summary = asdict(Summary(**{field.name: getattr(run, field.name) for field in fields(Summary)}))
        for key in ("trials", "failed"):
            summary[key] = [trial._asdict() for trial in getattr(run, key)]
        return summary | {"path": run.path, "tables": [run.table(), run.table(everything=True)]}


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.pending: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.pending.append(record.getMessage())


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the client too, which decides
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing a library prints can land in a reply
    requests, warnings = _Requests(), _Warnings()
    logging.getLogger("vitruv").addHandler(warnings)
    with suppress(EOFError, BrokenPipeError):
        while request := receive(sys.stdin.buffer):
            error, value = _answer(requests, *request)
            send(replies, encoded({"error": error, "value": value, "warnings": warnings.pending}))
            warnings.pending = []
    if hasattr(requests, "evaluator"):
        requests.evaluator.close()
    os._exit(0)  # unloading torch takes a second, for which the client would wait


def _answer(requests: _Requests, name: str, folder: str, *arguments: Any) -> tuple[str | None, Any]:
    try:
        os.chdir(folder)
        return None, getattr(requests, name)(*arguments)
    except SetupError as error:
        return "SetupError", str(error)
    except IncompleteError as error:
        return "IncompleteError", str(error)
    except Exception:
        return "bug", f"This is a bug in vitruv {__version__} or a plug-in. Please report it.\n{traceback.format_exc()}"
