"""What the harness lends a protocol and its layouts for one run."""

import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from vitruv.arrays import Array
from vitruv.cache import VARIABLE, Cache
from vitruv.digest import short_digest
from vitruv.errors import SetupError, listing
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.metric import RELEASED, FromCases, Metric
from vitruv.harness.contract.settings import MethodInfo, Study
from vitruv.harness.contract.trials import Result
from vitruv.harness.contract.workers import Workers
from vitruv.harness.panels import Detail

Made = TypeVar("Made")


class Resource(Generic[Made]):
    """A model or other shared thing. Calling it makes it, once in each process and whichever thread asks first."""

    def __init__(self, make: Callable[[], Made], *, early: bool = False) -> None:
        self.early = early
        self._make, self._lock = make, threading.RLock()
        self._made: list[Made] = []

    def __call__(self) -> Made:
        if not self._made:
            with self._lock:
                if not self._made:
                    self._made.append(self._make())
        return self._made[0]


@dataclass
class Context:
    study: Study
    has_study: bool
    method: MethodInfo
    findings: Findings
    workers: Workers
    wanted: Collection[str] | None
    """The cases of `--manifest`. The harness narrows any schedule to them; knowing them only saves reading the rest."""
    cleanup: ExitStack
    """Unwound when the run ends, however it ends."""
    in_memory: bool = False
    """Whether the predictions come through `vitruv.Evaluator`. `options.pred` is then empty."""
    only_previews: bool = False
    """Whether a finished run is being looked at. Setting up must then reach no service, and should load no model."""
    decided: dict[str, Any] = field(default_factory=dict)
    """The options whose value the set-up has found out, as for an `auto`. Dask workers are given these values."""
    detail: Detail = field(default_factory=Detail)
    """How much `preview` should hold."""
    seed_results: Callable[[str], Sequence[Result[Any]]] = lambda seed: ()
    """For `preview`: all the results of a seed."""
    has_other_clusters: bool = False
    """Whether `--manifest` has put clusters of its own in place of the protocol's."""
    inputs: Any = None
    """The `Inputs` behind `Evaluator.batches`, once that has given the method its inputs."""
    layouts: list[Any] = field(default_factory=list)
    """The layouts in which predictions were found."""
    resources: dict[str, Resource[Any]] = field(default_factory=dict)
    asked_gates: set[str] = field(default_factory=set)
    process_settings: list[Callable[[], AbstractContextManager[Any]]] = field(default_factory=list)
    """What an `Evaluator` enters whenever it works."""

    def resource(
        self, name: str, make: Callable[[], Made], *, signs: object = None, early: bool = False
    ) -> Resource[Made]:
        """The run's one resource of this name, so a layout and its protocol can each ask for it.

        `signs` is hashed into the signature under `name`, without making the resource: a path stands for its bytes.
        Ask for such a resource in `schedule` or in a layout's `set_up`. An `early` one is made once the set-up is
        known to be sound and before any trial is scored, but not for `check`.
        """
        if name not in self.resources:
            if signs is not None:
                self.findings.signature[name] = short_digest(signs)
            self.resources.setdefault(name, Resource(make, early=early))
        return self.resources[name]

    def apply(self, settings: Callable[[], AbstractContextManager[Any]]) -> None:
        """Keep a process-wide setting, such as torch's number of threads, in force while vitruv works.

        Between the calls of an `Evaluator`, the trainer has its own settings back.
        """
        if self.in_memory:
            self.process_settings.append(settings)
        else:
            self.cleanup.enter_context(settings())

    def gate_is_open(self, gate: str) -> bool:
        """For a gate that only the predictions show to be needed. Gates bind only a run that has a study."""
        self.asked_gates.add(gate)
        return not self.has_study or self.study.gates.get(gate, False)

    def ruled_out(self, metric: Metric) -> str | None:
        """Why the study or the method rules a metric out, if either does."""
        if closed := [gate for gate in metric.needs if not self.study.gates.get(gate)]:
            return f"the gate {listing(f'`{gate}`' for gate in closed)} is not open"
        sources = () if isinstance(metric.reducer, FromCases) else metric.sources
        if {metric.name, metric.name.removesuffix(RELEASED), *sources} & set(self.method.not_predicted):
            return "the method does not predict it"
        return None

    def gather(self, work: Callable[[str], Made], names: Sequence[str], label: str, size: int = 1) -> dict[str, Made]:
        """`work` on each name in parallel, `size` at a time. One with a fault in the set-up is noted, and left out."""

        def attempt(name: str) -> Made | SetupError:
            try:
                return work(name)
            except SetupError as error:
                return error

        done = {}
        for name, outcome in self.workers.each(attempt, names, label, size).items():
            if isinstance(outcome, SetupError):
                self.findings.problems += outcome.problems
            else:
                done[name] = outcome
        return done

    def cached_rows(
        self, cache: Cache, keys: Sequence[str], compute: Callable[[Sequence[str]], Array], size: int, label: str
    ) -> dict[str, Array]:
        """A float32 vector for each key. Those that the cache lacks are computed in parallel, `size` at a time."""
        found = {key: np.frombuffer(value, "<f4") for key in keys if (value := cache.get(key)) is not None}
        absent, kept = [key for key in keys if key not in found], True
        for start, rows in self.workers.batches(compute, absent, size, label):
            for key, row in zip(absent[start : start + len(rows)], rows, strict=True):
                found[key] = row
                kept &= cache.put(key, row.astype("<f4").tobytes())
        if not kept:
            self.findings.warnings.append(
                f"{cache.folder} cannot be written, so each run repeats this work. Set {VARIABLE} to another folder."
            )
        return found
