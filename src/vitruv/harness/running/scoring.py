"""The jobs: preparing what a method is given, checking that it can be scored, and scoring it."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from vitruv.errors import SetupError, remedy
from vitruv.formats.destinations import require_empty, user_path
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.inputs import Inputs
from vitruv.harness.contract.protocol import layouts_of
from vitruv.harness.contract.registry import AnyProtocol
from vitruv.harness.contract.settings import Options, given_paths
from vitruv.harness.contract.trials import Result
from vitruv.harness.contract.workers import Progress, Workers, usable_cores
from vitruv.harness.running.extraction import extract_all
from vitruv.harness.running.plan import Plan, make_early_resources, make_plan, parse_options
from vitruv.harness.running.previews import make_previews
from vitruv.harness.running.reading import check_trials, score_trials
from vitruv.harness.running.summarising import conclude, origin_of, summarise, trial_rows
from vitruv.harness.storing.destination import require_same_method, require_usable
from vitruv.harness.storing.run import Run, TrialRow
from vitruv.harness.storing.store import DamagedError
from vitruv.harness.storing.writing import discard_damaged, save_run, writing_run

MANY_TRIALS = 2048
YOUNG_COLLECTIONS = 1000


@dataclass(frozen=True)
class Check:
    problems: list[str]
    """Faults in the set-up. Scoring stops unless there is none."""
    warnings: list[str]
    trials: list[TrialRow]
    """Each trial with the status that scoring would give it."""
    case_noun: str = ""
    """What this run calls a case, where its options can change that."""


def score(
    kind: type[AnyProtocol], options: Options, out: Path | None, progress: Progress, *, replace: bool = False
) -> Run:
    return _surviving_damage(kind, options, out, partial(_score, kind, options, out, progress, replace))


def save_results(plan: Plan, results: Sequence[Result[Any]], out: Path, replace: bool) -> Run:
    """The run of `conclude`d results that were scored in memory, written into a folder."""
    kind = type(plan.protocol)

    def save(warnings: list[str]) -> Run:
        plan.protocol.findings.warnings += warnings
        with writing_run(out, origin_of(plan, out), export_patterns(kind), replace=replace) as store:
            run = summarise(plan, results, out)
            save_run(run, out, store, exported(plan, results), make_previews(plan, results, run))
        return run

    return _surviving_damage(kind, plan.protocol.options, out, save)


def _surviving_damage(
    kind: type[AnyProtocol], options: Options, out: Path | None, work: Callable[[list[str]], Run]
) -> Run:
    """`work` is given the warnings to begin with."""
    if out:
        require_usable(out, [path for _, path in given_paths(options)])
    try:
        return work([])
    except DamagedError:
        if not (out and discard_damaged(out, kind.name, export_patterns(kind))):
            raise
    return work(["The run's store was damaged, so all is scored anew."])


def _score(
    kind: type[AnyProtocol], options: Options, out: Path | None, progress: Progress, replace: bool, warnings: list[str]
) -> Run:
    findings = Findings(warnings=warnings)
    # Cases are what runs in parallel. BLAS's own threads would fight them, and could make rounding depend on --jobs.
    with threadpool_limits(1, "blas"), ExitStack() as cleanup:
        with _collecting_rarely():
            plan = make_plan(kind, options, findings, progress, cleanup)
        findings.stop_if_any()
        if len(plan.trials) >= MANY_TRIALS:
            cleanup.enter_context(_collecting_rarely())
        elsewhere = None
        if options.scheduler:
            from vitruv.harness.running.dask_workers import connected, on_workers

            elsewhere = partial(on_workers, cleanup.enter_context(connected(options.scheduler, kind)))
        folder = writing_run(out, origin_of(plan, out), export_patterns(kind), replace=replace) if out else None
        with folder or nullcontext() as store:
            make_early_resources(plan)
            results, reused = extract_all(plan, score_trials, store, elsewhere)
            conclude(plan, results)
            findings.stop_if_any()
            run = summarise(plan, results, out, reused)
            if out and store:
                save_run(run, out, store, exported(plan, results), make_previews(plan, results, run))
    return run


def export_patterns(kind: type[AnyProtocol]) -> tuple[str, ...]:
    return kind.exports.patterns if kind.exports else ()


def exported(plan: Plan, results: Sequence[Result[Any]]) -> Iterable[tuple[str, Iterable[str]]]:
    exports = plan.protocol.exports
    return exports.lines(plan.protocol, results) if exports else ()


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Searching every case, trial and record for cycles, again and again as they pile up, takes a third of a run."""
    first, second, full = gc.get_threshold()
    if full >= YOUNG_COLLECTIONS:  # another thread's run has seen to it, and will undo it
        yield
        return
    gc.set_threshold(first, second, YOUNG_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(first, second, full)


def check(
    kind: type[AnyProtocol],
    given: Mapping[str, Any],
    progress: Progress,
    out: Path | None,
    *,
    replace: bool = False,
) -> Check:
    if is_submission(given):
        return _check_submissions(kind, parse_options(kind, {**given, "gt": "."}), progress)
    findings, trials, options = Findings(), [], parse_options(kind, given)
    noun = kind.about.case_noun
    if out:
        with findings.gathering():
            require_usable(out, [path for _, path in given_paths(options)])
    if options.scheduler:
        from vitruv.harness.running.dask_workers import connected

        with findings.gathering(), connected(options.scheduler, kind):
            pass
    with findings.gathering(), ExitStack() as cleanup:
        plan = make_plan(kind, options, findings, progress, cleanup)
        if out and not replace and not findings.problems:
            with findings.gathering():
                require_same_method(out, origin_of(plan, out))
        noun = plan.protocol.about.case_noun
        if plan.trials:
            results, _ = extract_all(plan, check_trials)
            conclude(plan, results)
            trials = trial_rows(results)
    return Check(list(dict.fromkeys(findings.problems)), findings.warnings + findings.incomplete, trials, noun)


def is_submission(given: Mapping[str, Any]) -> bool:
    """Predictions for a leaderboard are checked with no ground truth."""
    return "gt" not in given and "pred" in given


def _check_submissions(kind: type[AnyProtocol], options: Options, progress: Progress) -> Check:
    findings, trials = Findings(), list[TrialRow]()
    for pred in options.pred:
        with findings.gathering():
            trials += _check_submission(kind, pred, findings, Workers(options.jobs or usable_cores(), progress))
    return Check(list(dict.fromkeys(findings.problems)), findings.warnings, trials)


def _check_submission(kind: type[AnyProtocol], pred: Path, findings: Findings, workers: Workers) -> list[TrialRow]:
    for layout in layouts_of(kind):
        if (records := layout.check_alone(pred, findings, workers)) is not None:
            return [TrialRow(case, "0", case, "", record.status, record.reason) for case, record in records.items()]
    raise SetupError(f"{kind.name}: `--gt` is missing, and predictions can only be checked against it.")


def inputs_of(kind: type[AnyProtocol]) -> type[Inputs]:
    if kind.inputs_type is None:
        raise SetupError(f"{kind.name} has nothing to prepare. `vitruv describe {kind.name}` shows what it reads.")
    return kind.inputs_type


def prepare(inputs: Inputs, progress: Progress) -> tuple[str, list[str]]:
    """What to do with the files that were written, and any warnings."""
    findings, inputs = Findings(), inputs.model_copy(update={"out": user_path(inputs.out)})
    require_empty(inputs.out, "Give --out a new or empty folder, so that no prediction loses its inputs.")
    with remedy("Check --gt against the layout that `vitruv describe` shows."):
        return inputs.write(Workers(usable_cores(), progress), findings), findings.warnings
