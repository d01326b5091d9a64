"""What keeps a figure right where a protocol's author has left something unsaid, or has mistyped it."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from difflib import get_close_matches
from statistics import fmean
from typing import Any

import numpy as np

from vitruv.errors import SetupError, listing
from vitruv.harness.contract.metric import Average, Metric, PerRun
from vitruv.harness.contract.protocol import AnyProtocol
from vitruv.harness.contract.trials import Case, Record, Result, Status


def fail_if_undefined(record: Record, rates: set[str]) -> Record:
    """A trial whose errors are all NaN is not `ok`. Its rates say nothing: a comparison with NaN is simply false."""
    if record.status == Status.OK and not record.values.keys() - rates and set(record.undefined) - rates:
        return replace(record, status=Status.NAN, reason=f"`{record.undefined[0]}` is NaN throughout", values={})
    return record


def require_named_values(protocol: AnyProtocol, metrics: Sequence[Metric], results: Sequence[Result[Any]]) -> None:
    """A metric that no sound trial gives a value is not 0%: it is mistyped, or it does not exist in this run."""
    given = set[str]()
    for result in results:
        given.update(result.record.values, result.record.undefined)
    unread = given - {source for metric in (*metrics, *protocol.catalogue) for source in metric.sources}
    for metric in metrics:
        absent = [source for source in metric.sources if source not in given]
        if not absent or isinstance(metric.reducer, PerRun) or metric.name in protocol.findings.unavailable:
            continue
        if not any(r.record.status == Status.OK and metric.applies_to(r.case, r.seed) for r in results):
            continue
        if near := get_close_matches(absent[0], unread, n=1, cutoff=0.8):
            raise SetupError(
                f"{protocol.name} declares the metric `{absent[0]}`, but its records have `{near[0]}`, which no metric "
                "reads.\nCorrect one of the two names in the protocol."
            )
        if metric.on_failure is not None and not type(protocol).__module__.startswith("vitruv."):
            others = f", only {listing(f'`{name}`' for name in sorted(unread))}" if unread else ""
            protocol.findings.unavailable[metric.name] = f"no record has a value `{absent[0]}`{others}"


def weighed(
    cases: Sequence[Case[Any]], metrics: Sequence[Metric], results: Sequence[Result[Any]]
) -> Sequence[Case[Any]]:
    """The cases, each with what a failed trial of it weighs in a pooled metric, where the protocol has not said."""
    pooled = {
        source
        for metric in metrics
        if metric.on_failure is not None and isinstance(metric.reducer, Average) and metric.reducer.by_items
        for source in metric.sources
        if not any(source in case.sizes for case in cases)
    }
    inferred = {source: sizes for source in pooled if (sizes := _sizes(source, cases, results))}
    if not inferred:
        return cases
    return [
        replace(case, sizes={**case.sizes, **{source: sizes[index] for source, sizes in inferred.items()}})
        for index, case in enumerate(cases)
    ]


def _sizes(source: str, cases: Sequence[Case[Any]], results: Sequence[Result[Any]]) -> list[float] | None:
    """A trial's items are usually its case's frames times a constant, such as the number of joints."""
    items = {
        result.case.id: result.record.items.get(source, 1)
        for result in results
        if result.record.status == Status.OK and source in result.record.values
    }
    is_declared = any(case.size != 1 for case in cases)
    if not items or all(items.get(case.id, case.size) == case.size for case in cases):
        return None
    frames = [case.size if is_declared else _frames(case.truth) for case in cases]
    per_frame = [
        items[case.id] / count for case, count in zip(cases, frames, strict=True) if count and case.id in items
    ]
    if len(set(per_frame)) == 1 and per_frame[0] >= 1 and float(per_frame[0]).is_integer():
        return [count * per_frame[0] for count in frames]
    if is_declared:
        return None
    return [count * fmean(per_frame) for count in frames]


def _frames(truth: object) -> int:
    """The length of the longest array in a ground truth, or 1 if it has none."""
    if isinstance(truth, np.ndarray):
        return max(len(truth), 1) if truth.ndim else 1
    if isinstance(truth, Mapping):
        parts = list(truth.values())
    elif is_dataclass(truth):
        parts = [getattr(truth, field.name) for field in fields(truth)]
    else:
        parts = list(truth) if isinstance(truth, tuple) else []
    return max(map(_frames, parts), default=1)
