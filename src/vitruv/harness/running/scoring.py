"""The jobs: preparing what a method is given, checking that it can be scored, and scoring it."""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from vitruv.errors import SetupError, listing, remedy
from vitruv.formats.destinations import require_empty, user_path
from vitruv.formats.files import identifier, storable
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.inputs import Inputs
from vitruv.harness.contract.registry import AnyProtocol
from vitruv.harness.contract.settings import Options, given_paths
from vitruv.harness.contract.trials import Result, Status
from vitruv.harness.contract.workers import Progress, Workers, usable_cores
from vitruv.harness.running.dask_workers import connected, on_cluster
from vitruv.harness.running.extraction import extract_all
from vitruv.harness.running.plan import Plan, make_plan, parse_options
from vitruv.harness.running.previews import make_previews
from vitruv.harness.running.reduction import Reduction
from vitruv.harness.storing.folder import discard_damaged, require_usable, save_run, writing_run
from vitruv.harness.storing.run import Estimate, Run, TrialRow
from vitruv.harness.storing.store import DamagedError
from vitruv.version import __version__


@dataclass(frozen=True)
class Check:
    problems: list[str]
    """Faults in the set-up. Scoring stops unless there is none."""
    warnings: list[str]
    trials: list[TrialRow]
    """Each trial with the status that scoring would give it."""


def score(kind: type[AnyProtocol], options: Options, out: Path | None, progress: Progress) -> Run:
    if out:
        require_usable(out, [path for _, path in given_paths(options)])
    try:
        return _score(kind, options, out, progress, Findings())
    except DamagedError:
        if not (out and discard_damaged(out, kind.name, kind.export_patterns)):
            raise
    return _score(
        kind, options, out, progress, Findings(warnings=["The run's store was damaged, so all is scored anew."])
    )


def _score(kind: type[AnyProtocol], options: Options, out: Path | None, progress: Progress, findings: Findings) -> Run:
    # Cases are what runs in parallel. BLAS's own threads would fight them, and could make rounding depend on --jobs.
    with threadpool_limits(1, "blas"), ExitStack() as cleanup:
        plan = make_plan(kind, options, findings, progress, cleanup)
        findings.stop_if_any()
        elsewhere = None
        if options.scheduler:
            elsewhere = partial(on_cluster, cleanup.enter_context(connected(options.scheduler, kind)))
        with writing_run(out, kind.name, kind.export_patterns) if out else nullcontext() as store:
            plan.protocol.precompute(plan.trials)
            plan.protocol.before_extract(plan.trials)
            results, reused = extract_all(plan, plan.protocol.extract, store, elsewhere)
            findings.stop_if_any()
            run = _summarise(plan, results, out, reused)
            if out and store:
                save_run(run, out, store, plan.protocol.exports(results), make_previews(plan, results, run))
    return run


def check(
    kind: type[AnyProtocol], given: Mapping[str, Any], spell: Callable[[str], str], progress: Progress, out: Path | None
) -> Check:
    if "gt" not in given and "pred" in given:
        return _check_submissions(kind, parse_options(kind, {**given, "gt": "."}, spell), progress)
    findings, trials, options = Findings(), [], parse_options(kind, given, spell)
    if out:
        with findings.gathering():
            require_usable(out, [path for _, path in given_paths(options)])
    if options.scheduler:
        with findings.gathering(), connected(options.scheduler, kind):
            pass
    with findings.gathering(), ExitStack() as cleanup:
        plan = make_plan(kind, options, findings, progress, cleanup)
        if plan.trials:
            trials = _rows(extract_all(plan, plan.protocol.inspect)[0])
    return Check(list(dict.fromkeys(findings.problems)), findings.warnings + findings.incomplete, trials)


def _check_submissions(kind: type[AnyProtocol], options: Options, progress: Progress) -> Check:
    findings, trials = Findings(), list[TrialRow]()
    for pred in options.pred:
        with findings.gathering():
            trials += kind.check_submission(pred, findings, Workers(options.jobs or usable_cores(), progress))
    return Check(list(dict.fromkeys(findings.problems)), findings.warnings, trials)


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


def _rows(results: Sequence[Result[Any]]) -> list[TrialRow]:
    return [
        TrialRow(r.case.id, r.seed, r.case.cluster, r.case.group, r.record.status, storable(r.record.reason))
        for r in results
    ]


def _summarise(plan: Plan, results: Sequence[Result[Any]], out: Path | None, reused: int) -> Run:
    protocol, options, findings = plan.protocol, plan.protocol.options, plan.protocol.findings
    reduction = Reduction(plan.cases, results)
    metrics = reduction.estimates(plan.metrics, findings.unavailable)
    statuses = Counter(result.record.status for result in results)
    recorded = {name: value for name, value in options if name not in ("name", "jobs", "scheduler")}
    names = options.name, protocol.method.name, os.path.basename(os.path.abspath(out or options.pred[0]))
    return Run(
        protocol=protocol.name,
        name=next(filter(None, (identifier(name or "") for name in names)), ""),
        signature=plan.signature,
        counts={"scheduled": len(results), **{status.value: statuses[status] for status in Status}},
        metrics=metrics,
        warnings=[storable(warning) for warning in findings.warnings + _dropped_groups(metrics)],
        notes=[storable(note) for note in findings.notes],
        incomplete=[storable(reason) for reason in findings.incomplete],
        stage=protocol.study.stage,
        details=_as_json(findings.details),
        options=_as_json(recorded),
        method=json.loads(protocol.method.model_dump_json()),
        study=json.loads(protocol.study.model_dump_json()) if plan.has_study else None,
        case_noun=protocol.case_noun,
        cluster_noun=protocol.cluster_noun,
        title=protocol.title,
        citation=protocol.citation,
        released_note=protocol.released_note,
        vitruv_version=__version__,
        trials=_rows(results),
        columns=reduction.columns,
        replicates=reduction.replicates,
        path=out,
        reused=reused,
    )


def _as_json(values: dict[str, Any]) -> Any:
    return json.loads(json.dumps(values, default=lambda value: storable(str(value))))


def _dropped_groups(metrics: dict[str, Estimate]) -> list[str]:
    affected: dict[str, list[str]] = {}
    for name, estimate in metrics.items():
        if estimate.incomplete:
            affected.setdefault(listing(estimate.incomplete, 20), []).append(name)
    return [
        f"No value in group {groups}, so the macro mean is incomplete for {listing(names)}."
        for groups, names in affected.items()
    ]
