"""From the records of all trials to a run: the rules that look across cases, and then the figures."""

import json
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vitruv.errors import listing
from vitruv.formats.files import identifier, storable
from vitruv.harness.contract.metric import Metric, PerRun
from vitruv.harness.contract.protocol import Protocol
from vitruv.harness.contract.trials import Result, SeedScores, Status
from vitruv.harness.running.declarations import warn_of_idle_gates
from vitruv.harness.running.plan import Plan
from vitruv.harness.running.reduction import Reduction
from vitruv.harness.running.safeguards import require_named_values, weighed
from vitruv.harness.running.slips import likely_slips
from vitruv.harness.storing.run import Estimate, Run, TrialRow
from vitruv.version import __version__


def conclude(plan: Plan, results: Sequence[Result[Any]]) -> None:
    """Apply the protocol's rules across cases, and gather the trials' warnings."""
    protocol, findings = plan.protocol, plan.protocol.findings
    protocol.finalize(results)
    findings.warn_of_cases((result.case.id, result.record.warnings) for result in results if result.record.warnings)
    for warning in likely_slips(result.record for result in results):
        findings.doubt(warning)
    warn_of_idle_gates(protocol, plan.metrics)


def score_seeds(plan: Plan, results: Sequence[Result[Any]]) -> dict[str, SeedScores]:
    """By seed. The trial values among them go into the records."""
    protocol, findings = plan.protocol, plan.protocol.findings
    if type(protocol).score_seed is Protocol.score_seed:
        return {}
    by_seed: dict[str, list[Result[Any]]] = {}
    for result in results:
        by_seed.setdefault(result.seed, []).append(result)
    scored = protocol.context.workers.each(
        lambda seed: protocol.score_seed(by_seed[seed]) or SeedScores(), list(by_seed), "Scoring each seed as a whole"
    )
    for seed, scores in scored.items():
        for name, values in scores.values.items():
            for result, value in zip(by_seed[seed], values.tolist(), strict=True):
                if not math.isnan(value):
                    result.record.values[name] = value
    findings.warnings += dict.fromkeys(warning for scores in scored.values() for warning in scores.warnings)
    for warning in dict.fromkeys(warning for scores in scored.values() for warning in scores.doubts):
        findings.doubt(warning)
    return scored


def trial_rows(results: Sequence[Result[Any]]) -> list[TrialRow]:
    return [
        TrialRow(r.case.id, r.seed, r.case.cluster, r.case.group, r.record.status, storable(r.record.reason))
        for r in results
    ]


def summarise(plan: Plan, results: Sequence[Result[Any]], out: Path | None, reused: int = 0) -> Run:
    """The run that the `conclude`d results make."""
    protocol, options, findings = plan.protocol, plan.protocol.options, plan.protocol.findings
    seed_scores = score_seeds(plan, results)
    require_named_values(protocol, plan.metrics, results)
    reduction = Reduction(weighed(plan.cases, plan.metrics, results), results)
    metrics = reduction.estimates([_of_seeds(metric, seed_scores) for metric in plan.metrics], findings.unavailable)
    statuses = Counter(result.record.status for result in results)
    recorded = {name: value for name, value in options if name not in ("name", "jobs", "scheduler")}
    return Run(
        protocol=protocol.name,
        name=_name(plan, out),
        signature=plan.signature,
        counts={"scheduled": len(results), **{status.value: statuses[status] for status in Status}},
        metrics=metrics,
        warnings=[storable(warning) for warning in findings.warnings + _dropped_groups(metrics)],
        notes=[storable(note) for note in findings.notes],
        incomplete=[storable(reason) for reason in findings.incomplete],
        stage=protocol.study.stage,
        details=_as_json(findings.details),
        options=_as_json(recorded),
        method=json.loads(protocol.context.method.model_dump_json()),
        study=json.loads(protocol.study.model_dump_json()) if protocol.context.has_study else None,
        case_noun=protocol.about.case_noun,
        cluster_noun=protocol.about.cluster_noun,
        title=protocol.title,
        citation=protocol.about.citation,
        released_note=protocol.about.released_note,
        vitruv_version=__version__,
        trials=trial_rows(results),
        columns=reduction.columns,
        replicates=reduction.replicates,
        path=out,
        reused=reused,
    )


def _of_seeds(metric: Metric, seed_scores: Mapping[str, SeedScores]) -> Metric:
    if not isinstance(metric.reducer, PerRun) or metric.reducer.compute:
        return metric

    def figure(results: Sequence[Result[Any]]) -> float | None:
        value = seed_scores[results[0].seed].figures.get(metric.sources[0], math.nan)
        return None if math.isnan(value) else value

    return replace(metric, reducer=replace(metric.reducer, compute=figure))


def _name(plan: Plan, out: Path | None) -> str:
    options = plan.protocol.options
    folders = [os.path.basename(os.path.abspath(folder)) for folder in (out, *options.pred[:1]) if folder]
    names = (identifier(name or "") for name in (options.name, plan.protocol.context.method.name, *folders))
    return next(filter(None, names), "predictions")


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
