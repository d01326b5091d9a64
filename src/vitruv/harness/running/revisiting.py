"""Going back to a finished run's inputs, to draw any of its trials. Nothing is scored, and nothing is written."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from vitruv.digest import file_digest
from vitruv.errors import SetupError, listing
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.protocol import Protocol
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.contract.settings import Options, flag, given_paths
from vitruv.harness.contract.trials import Result
from vitruv.harness.contract.workers import Progress
from vitruv.harness.panels import Detail, Panel
from vitruv.harness.running.extraction import inputs_digest, results_of
from vitruv.harness.running.plan import Plan, make_plan, parse_options
from vitruv.harness.running.previews import preview_of
from vitruv.harness.storing.folder import STORE, SUMMARY, load_options
from vitruv.harness.storing.run import Run
from vitruv.harness.storing.store import open_store

OF_CASES = ("manifest", "gt")
"""The fields of a signature that each trial's own fingerprint checks more exactly."""


class ChangedError(SetupError):
    """The inputs are not those that were scored, so a picture of them would not explain the figures."""


class Revisit:
    def __init__(self, run: Run, folder: Path, plan: Plan, detail: Detail) -> None:
        self._run, self._store, self._plan = run, folder / STORE, plan
        self._summary = folder / SUMMARY, file_digest(folder / SUMMARY)
        self._trials = {(trial.case.id, trial.seed): trial for trial in plan.trials}
        plan.protocol.context.detail = detail
        plan.protocol.context.seed_results = cache(self._seed_results)

    def preview(self, case: str, seed: str) -> list[Panel]:
        if file_digest(self._summary[0]) != self._summary[1]:
            raise ChangedError("The run has been scored again since this page's figures were read. Start again.")
        with open_store(self._store, writing=False) as store:
            stored = store.record((case, seed))
        if stored is None:  # it was missing or unreadable
            return []
        fingerprint, record = stored
        trial = self._trials.get((case, seed))
        if trial is None or trial.is_missing:
            raise ChangedError("Its files have been removed since it was scored.")
        if not fingerprint.startswith(inputs_digest(self._plan.truth_digests, trial)):
            raise ChangedError("Its prediction or ground truth has changed since it was scored. Score the run again.")
        panels = preview_of(self._plan.protocol, trial, record)
        _require_same_signature(self._run, self._plan)  # drawing may have loaded a model
        return panels

    def _seed_results(self, seed: str) -> list[Result[Any]]:
        """As they were stored, and so without what `finalize` and `score_seed` add."""
        trials = [trial for trial in self._plan.trials if trial.seed == seed]
        scored = {(row.case, row.seed) for row in self._run.trials if row.seed == seed and row.status != "missing"}
        with open_store(self._store, writing=False) as store:
            return results_of(trials, store.records(scored & store.fingerprints().keys()))


def revisit(
    run: Run, gt: Path | None, pred: Sequence[Path], detail: Detail, progress: Progress, cleanup: ExitStack
) -> Revisit | None:
    """`gt` and `pred` are where the inputs have moved to. It is None for a protocol that draws no case.

    A `SetupError` says why the inputs cannot be used.
    """
    kind = find_protocol(run.protocol)
    if kind.preview is Protocol.preview:
        return None
    if not run.options.get("pred"):
        raise SetupError("It was scored from memory, so there are no files to draw.")
    if run.path is None:
        raise SetupError("It was not saved. Score it with `out`.")
    if run.format == 1:
        raise SetupError("An earlier vitruv scored it. Score it again to see every case.")
    given = {name: value for name, value in load_options(run.path).items() if name in kind.options_type.model_fields}
    options = _moved(parse_options(kind, given), gt, pred)
    if absent := [f"{flag(name)} {path}" for name, path in given_paths(options) if not os.path.exists(path)]:
        raise SetupError(f"Its inputs are no longer at {listing(absent)}. Say where they are with --gt and --pred.")
    findings = Findings()
    plan = make_plan(kind, options, findings, progress, cleanup, only_previews=True)
    if not plan.trials:
        raise SetupError(f"Its inputs cannot be read as they were: {findings.problems[0].splitlines()[0]}")
    _require_same_signature(run, plan)
    return Revisit(run, run.path, plan, detail)


def _require_same_signature(run: Run, plan: Plan) -> None:
    """A model that has not been loaded has no field."""
    before, now = _fields(run.signature), _fields(plan.signature)
    if changed := [key for key in now if key in before and now[key] != before[key] and key not in OF_CASES]:
        raise ChangedError(f"The signature's {listing(changed)} changed since it was scored. Score the run again.")


def _fields(signature: str) -> dict[str, str]:
    return dict(field.partition(":")[::2] for field in signature.split("|"))


def _moved(options: Options, gt: Path | None, pred: Sequence[Path]) -> Options:
    """Any other path that is gone, such as a body model's, is looked for where it lay relative to `gt` or `pred`."""
    moves = list(zip(options.pred, pred, strict=False))
    if gt:
        moves.append((options.gt, gt))

    def found(value: Any) -> Any:
        if isinstance(value, list):
            return [found(item) for item in value]
        if not isinstance(value, Path) or os.path.exists(value):
            return value
        beside = (Path(os.path.abspath(new / os.path.relpath(value, old))) for old, new in moves)
        return next((path for path in beside if os.path.exists(path)), value)

    paths = {name: found(value) for name, value in options}
    return options.model_copy(update=paths | {"gt": gt or paths["gt"], "pred": list(pred) or paths["pred"]})
