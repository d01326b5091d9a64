"""Extraction on a Dask cluster. Each worker plans the run once for itself, so no model or open file has to travel."""

import logging
import math
import os
import pickle
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from vitruv.errors import IncompleteError, SetupError, listing
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.registry import AnyProtocol
from vitruv.harness.contract.settings import Options, with_absolute_paths
from vitruv.harness.contract.workers import no_progress
from vitruv.harness.running.extraction import Outcome, Task, extract_changed
from vitruv.harness.running.plan import Plan, make_plan
from vitruv.harness.running.reading import score_trials
from vitruv.models.extras import needing
from vitruv.version import __version__

SECONDS_TO_CONNECT = 10
SECONDS_FOR_A_NEW_WORKER = 45
SECONDS_BETWEEN_COUNTS = 1
MOST_TASKS = 1000
LOST = "the connection to the scheduler was lost."
SHARED = "Every worker needs the same vitruv, and the same files under the same paths."

_planned: dict[str, tuple[Plan | SetupError, ExitStack]] = {}
_planning = threading.Lock()


@dataclass(frozen=True)
class _Job:
    token: str
    kind: type[AnyProtocol]
    options: Options
    identity: tuple[str, str, int]
    """vitruv's version, the signature and the number of trials, which a worker's own plan must repeat."""
    settings: str


@contextmanager
def connected(address: str, kind: type[AnyProtocol]) -> Iterator[Any]:
    with needing("cluster", "--scheduler"):
        from distributed import Client
    # Only a connection: given no address, Dask would start a cluster of its own.
    where = {"scheduler_file" if os.path.isfile(address) else "address": address}
    try:
        client = Client(**where, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        raise SetupError(
            f"--scheduler {address} cannot be reached: {error}.\n"
            "Give the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786, or its scheduler file."
        ) from None
    with _quiet_when_lost(client), closing(client):
        _require_installed(client, kind)
        yield client


@contextmanager
def _quiet_when_lost(client: Any) -> Iterator[None]:
    """Dask logs a lost connection with tracebacks, from a thread of its own. `on_workers` says it in words."""
    from distributed.comm.core import CommClosedError

    def is_news(record: logging.LogRecord) -> bool:
        return client.status == "running" and not (record.exc_info and isinstance(record.exc_info[1], CommClosedError))

    with ExitStack() as cleanup:
        for logger in map(logging.getLogger, ("distributed.client", "tornado.application")):
            logger.addFilter(is_news)
            cleanup.callback(logger.removeFilter, is_news)
        yield


def _require_installed(client: Any, kind: type[AnyProtocol]) -> None:
    """A worker that cannot unpickle its task dies without a word, and the run would wait for the next one."""
    from distributed.protocol.pickle import dumps

    def lack(pickled: bytes) -> str:  # nested, so that it travels by value
        try:
            pickle.loads(pickled)
        except (ImportError, AttributeError) as error:
            return str(error)
        return ""

    needed = dumps((_extract, kind))
    try:
        found = {"The scheduler": client.run_on_scheduler(lack, needed)}
        found |= {f"Worker {name}": said for name, said in client.run(lack, needed, on_error="ignore").items()}
    except OSError:
        raise IncompleteError(LOST) from None
    for place, said in found.items():
        if said:
            raise SetupError(
                f"{place} cannot load {kind.name}: {said}.\n"
                "Start the scheduler and the workers from an environment with the same vitruv and plug-ins."
            )


class _Watch:
    """Dask waits for ever for a scheduler or workers that are gone. The first worker, though, may be in a queue."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._counted = -math.inf
        self._had_workers = False
        self._alone_since: float | None = None

    def require_connected(self) -> None:
        if self._client.status != "running":
            raise ConnectionError

    def require_alive(self) -> None:
        self.require_connected()
        if (now := time.monotonic()) - self._counted < SECONDS_BETWEEN_COUNTS:
            return
        self._counted = now
        try:
            has_workers = bool(self._client.nthreads())
        except OSError:
            raise ConnectionError from None
        if has_workers:
            self._had_workers, self._alone_since = True, None
        elif self._had_workers and self._alone_since is None:
            self._alone_since = now
            logging.getLogger("vitruv").warning(
                "Every Dask worker is gone. Waiting %d s for a new one.", SECONDS_FOR_A_NEW_WORKER
            )
        elif self._alone_since is not None and now - self._alone_since > SECONDS_FOR_A_NEW_WORKER:
            raise IncompleteError("every Dask worker is gone, and no new one has joined. Start the workers again.")


def on_workers(client: Any, plan: Plan, settings: str, tasks: Sequence[Task]) -> Iterator[tuple[int, list[Outcome]]]:
    """Each finished share of the tasks, with the position of its first. The others go on if one kills its workers."""
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    protocol, lost, watch = plan.protocol, list[str](), _Watch(client)
    # A worker's working folder is another.
    options = with_absolute_paths(protocol.options, jobs=1, **protocol.context.decided)
    job = _Job(uuid.uuid4().hex, type(protocol), options, _identity(plan), settings)
    # Whole batches, so that a model sees the same ones as in a local run.
    size = plan.batch_size * max(math.ceil(len(tasks) / (plan.batch_size * MOST_TASKS)), 1)
    executor = client.get_executor(pure=False)
    workers = replace(
        protocol.context.workers, jobs=MOST_TASKS, patience=0, executor=executor, require_alive=watch.require_alive
    )

    def unless_killed(future: Future[list[Outcome]]) -> list[Outcome]:
        return [] if isinstance(future.exception(), KilledWorker) else future.result()

    try:
        watch.require_alive()
        label = "Scoring" if client.nthreads() else "Scoring, once a worker has joined"
        for start, outcomes in workers.batches(partial(_extract, job), tasks, size, label, unless_killed):
            lost += [plan.trials[task.position].case.id for task in tasks[start + len(outcomes) : start + size]]
            yield start, outcomes
    except (CancelledError, ConnectionError, CommClosedError):
        raise IncompleteError(LOST) from None
    finally:
        with suppress(Exception):  # the cluster may be gone
            watch.require_connected()
            client.run(_forget, job.token, wait=True, on_error="ignore")
    if lost:
        raise IncompleteError(f"workers died again and again on {listing(dict.fromkeys(lost))}. Their log says why.")


def _identity(plan: Plan) -> tuple[str, str, int]:
    return __version__, plan.signature, len(plan.trials)


def _extract(job: _Job, tasks: Sequence[Task]) -> list[Outcome]:
    with _planning:
        if job.token not in _planned:
            _planned[job.token] = _own_plan(job, cleanup := ExitStack()), cleanup
        plan = _planned[job.token][0]
    if isinstance(plan, SetupError):
        raise plan
    size, work = plan.batch_size, partial(extract_changed, plan, score_trials, job.settings)
    return [outcome for start in range(0, len(tasks), size) for outcome in work(tasks[start : start + size])]


def _own_plan(job: _Job, cleanup: ExitStack) -> Plan | SetupError:
    cleanup.enter_context(threadpool_limits(1, "blas"))
    try:
        plan = make_plan(job.kind, job.options, findings := Findings(), no_progress, cleanup)
        findings.stop_if_any()
        if _identity(plan) != job.identity:
            raise SetupError(f"it finds {_identity(plan)}, where this command finds {job.identity}.")
    except SetupError as error:
        return SetupError(*(f"On a worker: {problem}\n{SHARED}" for problem in error.problems))
    return plan


def _forget(token: str) -> None:
    if planned := _planned.pop(token, None):
        planned[1].close()
