"""`vitruv.Evaluator`: scoring inside a training loop."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from threadpoolctl import threadpool_limits

from vitruv.api import PathLike, Run, log_warnings, shown, values_of
from vitruv.errors import SetupError
from vitruv.formats.destinations import user_path
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.registry import AnyProtocol, find_protocol
from vitruv.harness.contract.settings import with_absolute_paths
from vitruv.harness.running import batching, scoring
from vitruv.harness.running.in_memory import Collection, by_case, is_one_value
from vitruv.harness.running.plan import make_plan, parse_options
from vitruv.harness.running.summarising import summarise_values
from vitruv.harness.storing import run
from vitruv.harness.storing.run import Estimate
from vitruv.report.progress import show_progress
from vitruv.standalone import from_all_ranks, ranks


class _LateRun(Run):
    """Intervals take most of the time and a training loop seldom wants them, so they wait until `metrics` is read."""

    _scalars: dict[str, float]
    _finish: Callable[[], dict[str, Estimate]]

    def __init__(self, values: run.Run, finish: Callable[[], dict[str, Estimate]]) -> None:
        known = {field.name: getattr(values, field.name) for field in fields(values) if field.name != "metrics"}
        vars(self).update(known, _scalars=values_of(values.metrics), _finish=finish)

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        with threadpool_limits(1, "blas"):  # as in `score`, so that the rounding is the same
            return self._finish()

    def scalars(self) -> dict[str, float]:
        return dict(self._scalars)

    def __reduce__(self) -> tuple[Any, ...]:
        return shown, (shown(self),)


class Evaluator:
    """Scores predictions from memory. It reads the ground truth and loads its models once, and writes no prediction.

    `options` are those of `vitruv.score`, less `pred`. In a `torch.distributed` process group, each rank adds its
    share and `result` merges them. Pass `distributed=False` if one rank evaluates alone.
    """

    def __init__(self, protocol: str | type[AnyProtocol], *, distributed: bool = True, **options: Any) -> None:
        kind, findings = find_protocol(protocol), Findings()
        for name in ("pred", "out", "scheduler"):
            if name in options:
                raise SetupError(f"An Evaluator takes no `{name}`. Give predictions to `add`, and `out` to `result`.")
        # Files are read in every epoch, and a trainer may change its working folder meanwhile.
        parsed = with_absolute_paths(parse_options(kind, {**options, "pred": "."}), pred=[])
        with ExitStack() as cleanup:
            plan = make_plan(kind, parsed, findings, show_progress, cleanup)
            findings.stop_if_any()
            self._open: Collection | None = Collection(plan)
            self._cleanup = cleanup.pop_all()
        self._distributed = distributed
        self._written = set[Path]()
        self._logged = set[str]()
        self._log(findings.warnings)

    @property
    def cases(self) -> list[str]:
        """The ids of the scheduled cases."""
        return [case.id for case in self._collection.plan.cases]

    def batches(self, size: int, *, rank: int = 0, world_size: int = 1, **options: Any) -> Iterator[dict[str, Any]]:
        """What a generator must be given, `size` cases at a time: a list for `case` and for each input, and `seed`.

        `options` are those of `vitruv.prepare`, but there is one seed unless `runs` asks for more. From now on,
        predictions are taken to answer these inputs. With `rank` and `world_size`, it yields that rank's share.
        """
        return batching.batches(self._collection.prepare(options), size, rank, world_size)

    def add(self, case: Any, *, seed: str | int | None = None, **arrays: Any) -> None:
        """Score one case. `arrays` are named as for `vitruv.save`.

        A wrong name or shape raises `SetupError`, and nothing is added. NaN makes a failed case.
        """
        self._collection.add([case], [seed], [arrays], self._ranks()[1] > 1)

    def add_batch(self, cases: Any, *, seed: Any = None, **arrays: Any) -> None:
        """Score several cases. Each array has a row for each, and may be a list. Text or one number stands for all."""
        if is_one_value(cases):
            raise SetupError(f"`add_batch` takes a list of cases, not {repr(cases)[:60]}. Use `add` for one.")
        rows = by_case({"seed": seed, **arrays}, len(cases))
        seeds = [row.pop("seed") for row in rows]
        self._collection.add(list(cases), seeds, rows, self._ranks()[1] > 1)

    def reset(self) -> None:
        """Forget the predictions, for the next epoch."""
        self._collection.reset()

    def result(self, out: PathLike | None = None, *, replace: bool = False) -> Run:
        """The run that `score` gives for the same predictions. A case that was not added is missing.

        With `out` it is saved there, and `replace` allows that folder to hold another method's run. In a process
        group every rank must call it, and rank 0 alone writes `out`.
        """
        rank, count = self._ranks()
        shares = from_all_ranks(self._collection.share()) if count > 1 else []
        return self._result(None if rank else out, replace, shares)

    def close(self) -> None:
        """Free the models and the ground truth. Results stay whole."""
        self._open = None
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _collection(self) -> Collection:
        if self._open is None:
            raise SetupError("This Evaluator is closed. Make a new one.")
        return self._open

    def _ranks(self) -> tuple[int, int]:
        return ranks() if self._distributed else (0, 1)

    def _result(self, out: PathLike | None, replace: bool, shares: Sequence[bytes]) -> Run:
        with self._collection.concluded(shares) as (plan, results):
            if out is None:
                found: Run = _LateRun(*summarise_values(plan, results, None))
            else:
                folder = user_path(out)
                found = shown(
                    scoring.save_results(plan, results, folder, replace or folder.absolute() in self._written)
                )
                self._written.add(folder.absolute())
        self._log(found.warnings + found.incomplete)
        return found

    def _log(self, warnings: Sequence[str]) -> None:
        """Each once, not in every epoch."""
        log_warnings([warning for warning in warnings if warning not in self._logged])
        self._logged.update(warnings)
