"""What a failed trial weighs in a pooled metric, where the protocol has not said."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Floats
from vitruv.errors import BadFileError
from vitruv.formats.numpy_files import Npz
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.metric import Average, Metric
from vitruv.harness.contract.trials import Case, Result, Status

FRAMES_LOST = (0, 1, 2)
"""A velocity has one value fewer than there are frames, and an acceleration two."""
MOST_PARTS = 32


def weighed(
    cases: Sequence[Case[Any]], metrics: Sequence[Metric], results: Sequence[Result[Any]], findings: Findings
) -> Sequence[Case[Any]]:
    """The cases, with `sizes` for the values that need them."""
    pooled = {
        source
        for metric in metrics
        if metric.on_failure is not None and isinstance(metric.reducer, Average) and metric.reducer.by_items
        for source in metric.sources
        if not any(source in case.sizes for case in cases)
    }
    inferred = {
        source: sizes for source in sorted(pooled) if (sizes := _sizes(source, cases, results, findings)) is not None
    }
    if not inferred:
        return cases
    return [
        replace(case, sizes={**case.sizes, **{source: sizes.item(index) for source, sizes in inferred.items()}})
        for index, case in enumerate(cases)
    ]


def _sizes(
    source: str, cases: Sequence[Case[Any]], results: Sequence[Result[Any]], findings: Findings
) -> Floats | None:
    """A trial's items are usually some length of its ground truth times a whole number, such as frames times joints."""
    scored = [result for result in results if not math.isnan(result.record.values.get(source, math.nan))]
    if len(scored) == len(results):
        return None
    is_declared = any(case.size != 1 for case in cases)
    whole = [result for result in scored if result.record.status == Status.OK]
    if not whole and not is_declared:
        whole = scored
    by_case = {result.case.id: result.record.items.get(source, 1) for result in whole}
    if all(by_case.get(case.id, case.size) == case.size for case in cases):
        return None

    items = np.array([by_case.get(case.id, np.nan) for case in cases])
    known = ~np.isnan(items)
    rulers = [np.array([case.size for case in cases], float)] if is_declared else _rulers(cases)
    for ruler in rulers:
        factor = items[known].sum() // max(ruler[known].sum(), 1)
        if factor and (items[known] == factor * ruler[known]).all():
            return np.asarray(factor * ruler)
    if is_declared:
        return None

    fitted = [ruler * items[known].sum() / ruler[known].sum() for ruler in rulers if ruler[known].any()]
    findings.warnings.append(
        f"What a failed trial weighs in `{source}` is only an estimate, since the ground truth does not show how many "
        "values it would have had. Give each `Case` its `size` in the protocol."
    )
    return np.where(known, items, min(fitted, key=lambda sizes: np.abs(sizes - items)[known].sum()))


def _rulers(cases: Sequence[Case[Any]]) -> list[Floats]:
    """Each length that every case's ground truth has. Those that differ between cases come first, as frames do."""
    by_case = [dict(_lengths(case.truth, ())) for case in cases]
    shared = [place for place in by_case[0] if all(place in own for own in by_case)]
    lengths = [np.array([own[place] for own in by_case], float) for place in shared]
    varying = [np.maximum(own - lost, 0) for lost in FRAMES_LOST for own in lengths if np.ptp(own)]
    return [*varying, np.ones(len(cases))]


def _lengths(truth: object, place: tuple[object, ...]) -> Iterator[tuple[tuple[object, ...], int]]:
    """By their place in the ground truth: the axes of arrays, the true entries of masks, and the lengths of lists."""
    parts: Mapping[Any, object] = {}
    if isinstance(truth, np.ndarray):
        yield from (((*place, axis), length) for axis, length in enumerate(truth.shape))
        if truth.dtype == bool:
            yield (*place, "true"), int(truth.sum())
    elif isinstance(truth, list):
        yield place, len(truth)
        parts = dict(enumerate(truth[:1]))
    elif isinstance(truth, tuple):
        parts = dict(enumerate(truth[:MOST_PARTS]))
    elif isinstance(truth, Mapping):
        yield place, len(truth)
        parts = truth if len(truth) <= MOST_PARTS else {}
    elif is_dataclass(truth):
        parts = {field.name: getattr(truth, field.name) for field in fields(truth)}
    elif isinstance(truth, Path):
        parts = _arrays_in(truth)
    for key, part in parts.items():
        yield from _lengths(part, (*place, key))


def _arrays_in(path: Path) -> dict[str, object]:
    """Only masks are read. Any other array is stood in for by one of its shape."""
    with suppress(BadFileError, OSError, ValueError):
        if path.suffix.lower() == ".npy":
            return {"": np.load(path, mmap_mode="r", allow_pickle=False)}
        if path.suffix.lower() == ".npz":
            with Npz(path) as archive:
                headers = {key: archive.header(key) for key in archive}
                return {
                    key: archive.array(key) if header.dtype == bool else np.broadcast_to(0.0, header.shape)
                    for key, header in headers.items()
                }
    return {}
