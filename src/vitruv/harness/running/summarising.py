"""From the records of all trials to a run: the rules that look across cases, and then the figures."""

import json
import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic_core import to_jsonable_python

from vitruv.errors import listing
from vitruv.formats.files import identifier, storable
from vitruv.harness.contract.conditions import conditions_of, sweep_of
from vitruv.harness.contract.protocol import Protocol
from vitruv.harness.contract.settings import Options, given_paths
from vitruv.harness.contract.trials import Result, SeedScores, Status
from vitruv.harness.running.declarations import warn_of_idle_gates
from vitruv.harness.running.drafts import seed_figures
from vitruv.harness.running.plan import Plan
from vitruv.harness.running.reduction import Reduction
from vitruv.harness.running.safeguards import require_named_values
from vitruv.harness.running.slips import likely_slips
from vitruv.harness.running.weights import weighed
from vitruv.harness.storing.destination import Origin
from vitruv.harness.storing.run import Estimate, Reference, Run, TrialRow
from vitruv.harness.storing.sharing import without_paths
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
    run, finish = summarise_values(plan, results, out)
    return replace(run, metrics=finish(), reused=reused)


def summarise_values(
    plan: Plan, results: Sequence[Result[Any]], out: Path | None
) -> tuple[Run, Callable[[], dict[str, Estimate]]]:
    """The run with values but no intervals, and what gives its whole metrics later, without the protocol."""
    protocol, findings = plan.protocol, plan.protocol.findings
    about, context = protocol.about, protocol.context
    seed_scores = score_seeds(plan, results)
    require_named_values(protocol, plan.metrics, results)
    shared = partial(_shareable, known=[path for _, path in given_paths(protocol.options)])
    cases, unavailable = weighed(plan.cases, plan.metrics, results, findings), shared(findings.unavailable)
    cluster_noun = "cluster" if context.has_other_clusters else about.cluster_noun
    noun = about.case_noun if all(case.cluster == case.id for case in cases) else cluster_noun
    reduction = Reduction(cases, results, plan.metrics, unavailable, seed_scores, about.grouping, noun)
    metrics = reduction.values()

    trials = trial_rows(results)
    reasons = list({trial.reason for trial in trials})
    shareable = dict(zip(reasons, shared(reasons), strict=True))
    statuses = Counter(trial.status for trial in trials)
    run = Run(
        protocol=protocol.name,
        name=_name(plan, out),
        signature=plan.signature,
        counts={"scheduled": len(results), **{status.value: statuses[status] for status in Status}},
        metrics=metrics,
        references=_references(seed_scores.values()),
        warnings=shared(findings.warnings + _dropped_groups(metrics)),
        doubts=shared(findings.doubts),
        notes=shared(findings.notes),
        incomplete=shared(findings.incomplete),
        stage=protocol.study.stage,
        details=shared(findings.details),
        options=shared(_recorded(protocol.options)),
        method=shared(json.loads(context.method.model_dump_json())),
        conditions={key: replace(own, shown=shared(own.shown)) for key, own in conditions_of(context.method).items()},
        sweep=sweep_of(context.method),
        study=shared(json.loads(protocol.study.model_dump_json())) if context.has_study else None,
        case_noun=about.case_noun,
        cluster_noun=cluster_noun,
        title=protocol.title,
        citation=about.citation,
        bibtex=about.bibtex,
        released_note=about.released_note,
        paper=about.paper,
        grouping=about.grouping,
        vitruv_version=__version__,
        trials=[trial._replace(reason=shareable[trial.reason]) if trial.reason else trial for trial in trials],
        **vars(reduction.trial_values),
        path=out,
    )
    return run, reduction.estimates


def origin_of(plan: Plan, out: Path) -> Origin:
    protocol = plan.protocol
    options = json.loads(json.dumps(_recorded(protocol.options), default=_absolute))
    is_named = bool(protocol.options.name or protocol.context.method.name)
    return Origin(protocol.name, _name(plan, out), is_named, plan.signature, options)


def _recorded(options: Options) -> dict[str, Any]:
    names = [name for name in type(options).model_fields if name not in ("name", "jobs", "scheduler")]
    return {name: getattr(options, name) for name in names}


def _plain(value: object) -> Any:
    """An enumeration or a set as its option would take it back, and anything else as text."""
    return to_jsonable_python(value, serialize_unknown=True)


def _absolute(value: object) -> Any:
    return os.path.abspath(value) if isinstance(value, Path) else _plain(value)


def _name(plan: Plan, out: Path | None) -> str:
    options = plan.protocol.options
    folders = [os.path.basename(os.path.abspath(folder)) for folder in (out, *options.pred[:1]) if folder]
    names = (identifier(name or "") for name in (options.name, plan.protocol.context.method.name, *folders))
    return str(without_paths(next(filter(None, names), "predictions")))


def _shareable(value: object, known: Sequence[Path]) -> Any:
    """As JSON holds it, and with no absolute path."""
    return without_paths(json.loads(json.dumps(value, default=_plain)), known)


def _references(seeds: Iterable[SeedScores]) -> dict[str, dict[str, Reference]]:
    by_seed: dict[tuple[str, str], list[float]] = defaultdict(list)
    for scores in seeds:
        for row, figures in scores.references.items():
            for metric, value in figures.items():
                if math.isfinite(value):
                    by_seed[row, metric].append(float(value))
    references: dict[str, dict[str, Reference]] = {}
    for (row, metric), values in by_seed.items():
        references.setdefault(row, {})[metric] = Reference(fmean(values), seed_figures(values)["run_ci95"])
    return references


def _dropped_groups(metrics: dict[str, Estimate]) -> list[str]:
    affected: dict[str, list[str]] = {}
    for name, estimate in metrics.items():
        if estimate.incomplete:
            affected.setdefault(listing(estimate.incomplete, 20), []).append(name)
    return [
        f"No value in group {groups}, so the macro mean is incomplete for {listing(names)}."
        for groups, names in affected.items()
    ]
