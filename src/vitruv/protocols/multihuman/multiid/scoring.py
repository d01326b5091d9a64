"""A sample's values under each embedder, and the authors' way to pool them."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from vitruv import metrics
from vitruv.arrays import Floats
from vitruv.harness import Record, Result, SeedScores
from vitruv.protocols.multihuman.multiid.samples import Sample
from vitruv.protocols.multihuman.multiid.setting import People

FACE_METRICS = ("sim_gt", "sim_ref", "copy_paste", "blend", "blend_ref")
WHISKER = 1.5


def is_whole(people: Mapping[str, People]) -> bool:
    """Whether every reference and the target have a face, under every embedder."""
    return all(own.has_references and len(own.target) for own in people.values())


def score_sample(record: Record, sample: Sample, faces: Mapping[str, Floats], people: Mapping[str, People]) -> None:
    """`people` is empty in a run without references. The fact `released` has the values that the authors pool."""
    plain = {name: {"count_accuracy": float(len(own) == len(sample.references))} for name, own in faces.items()}
    record.values["coverage"] = 1
    if people and all(own.has_references for own in people.values()):
        released = {}
        for name, own in people.items():
            ours, released[name] = _face_values(faces[name], np.array(own.references), own.target)
            if is_whole(people):
                plain[name] |= ours
        if any(map(len, faces.values())):
            record.facts["released"] = released
    for metric in ("count_accuracy", *FACE_METRICS):
        if by_embedder := {f"{metric}_{name}": own[metric] for name, own in plain.items() if metric in own}:
            record.values |= by_embedder | {metric: fmean(by_embedder.values())}
    record.values |= {f"{metric}_coverage": float(metric in record.values) for metric in ("copy_paste", "blend")}


def _face_values(faces: Floats, references: Floats, target: Floats) -> tuple[dict[str, float], dict[str, float]]:
    """The plain values and the released ones, each without those that are undefined."""
    chosen = metrics.optimal_matching(metrics.cosine_similarity(target, references))
    cast = target[chosen[chosen >= 0]]
    with_references, with_cast, with_all = (_compared(faces, real) for real in (references, cast, target))
    shared = {"copy_paste": math.nan}
    if len(faces) == len(references) == len(target):
        shared["copy_paste"] = metrics.copy_paste(faces, target, references)
    plain = {"sim_ref": with_references[0] / len(references), "sim_gt": _mean(with_cast[0], len(cast))}
    released = {
        "sim_ref": _mean(with_references[0], min(len(faces), len(references))),
        "sim_gt": _mean(with_all[0], min(len(faces), len(target))),
    }
    if len(references) > 1:
        shared["blend_ref"], plain["blend"], released["blend"] = with_references[1], with_cast[1], with_all[1]
    return _defined(plain | shared), _defined(released | shared)


def _compared(faces: Floats, real: Floats) -> tuple[float, float]:
    """The sum of the matched cosines, and the mean of the others."""
    if not len(real):
        return 0, math.nan
    cosines = metrics.cosine_similarity(faces, real)
    matching = metrics.optimal_matching(cosines)
    return float(metrics.matched_similarity(cosines, matching).sum()), metrics.identity_blend(cosines, matching)


def _mean(total: float, count: int) -> float:
    return total / count if count else math.nan


def _defined(values: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in values.items() if not math.isnan(value)}


def released_figures(results: Sequence[Result[Sample]], embedders: Sequence[str]) -> SeedScores:
    scores, kept = SeedScores(), [result.record.facts.get("released", {}) for result in results]

    def add(name: str, values: Floats) -> None:
        if not np.isnan(values).all():
            scores.figures[f"{name}_released"], scores.influences[f"{name}_released"] = mean_of_inliers(values)

    for metric in FACE_METRICS:
        values = np.array([[own.get(name, {}).get(metric, math.nan) for name in embedders] for own in kept])
        add(metric, values)
        for name, column in zip(embedders, values.T, strict=True):
            add(f"{metric}_{name}", column[:, None])
    for metric in ("clip_i", "clip_t"):
        cosines = [r.record.values.get(metric, math.nan) if "released" in r.record.facts else math.nan for r in results]
        add(metric, np.array(cosines)[:, None])
    return scores


def mean_of_inliers(values: Floats) -> tuple[float, Floats]:
    """The mean within a box plot's whiskers, and each row's influence on it: (samples, embedders), with NaN for none.

    The influences are winsorised, as for a trimmed mean: an outlier that lay just inside would count there.

    >>> mean_of_inliers(np.array([[1, 2], [3, np.nan], [90, 2]]))[0]
    2.0
    """
    lower, upper = np.nanquantile(values, [0.25, 0.75])
    low, high = lower - WHISKER * (upper - lower), upper + WHISKER * (upper - lower)
    inliers, winsorised = values[(low <= values) & (values <= high)], np.clip(values, low, high)
    return float(inliers.mean()), np.nansum(winsorised - np.nanmean(winsorised), axis=1) / len(inliers)
