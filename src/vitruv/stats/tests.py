"""Tests of a difference between two methods, and what may be said of it."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from vitruv.arrays import ArrayLike, Floats, as_floats
from vitruv.stats.clusters import Crossed, Sample, influence_error
from vitruv.stats.intervals import RESAMPLES, ROUNDING, SEED, usable_jackknife_error

ALPHA = 0.05
MOST_CLUSTERS_ENUMERATED = 16
SIGNS_AT_ONCE = 1 << 17

Direction = Literal["lower", "higher"]
Verdict = Literal["better", "worse", "not resolved"]


def sign_flip_test(differences: Sample) -> float:
    """Two-sided p-value from flipping the sign of whole clusters: exact up to 16 clusters, else seeded."""
    return sign_flip_tests([differences])[0]


def sign_flip_tests(samples: Sequence[Sample]) -> list[float]:
    """`sign_flip_test` of each sample. Those with equally many clusters share the signs."""
    found, sizes = np.ones(len(samples)), np.array([sample.clusters * sample.sums.any() for sample in samples])
    for size in np.unique(sizes[sizes > 0]).tolist():
        chosen = np.flatnonzero(sizes == size).tolist()
        sums = np.array([samples[index].sums for index in chosen]).T
        largest = np.abs(sums).max(axis=0)  # as the unit, so that huge values cannot overflow
        sums /= largest
        observed = np.abs([samples[index].estimate for index in chosen]) / largest - 1e-9 * np.abs(sums).sum(axis=0)
        total = sums.sum(axis=0)
        hits = sum(np.sum(np.abs(2 * (kept @ sums) - total) >= observed, axis=0) for kept in _kept_signs(size))
        found[chosen] = hits / 2**size if size <= MOST_CLUSTERS_ENUMERATED else (1 + hits) / (RESAMPLES + 1)
    return list(map(float, found))


def least_p(clusters: int) -> float:
    return 2.0 ** (1 - clusters) if clusters <= MOST_CLUSTERS_ENUMERATED else 1 / (RESAMPLES + 1)


def _kept_signs(clusters: int) -> Iterator[Floats]:
    """Blocks of rows that hold 1 for each cluster whose sign stays, and 0 for the others."""
    step = max(SIGNS_AT_ONCE // clusters, 1)
    if clusters <= MOST_CLUSTERS_ENUMERATED:
        for done in range(0, 2**clusters, step):
            yield as_floats(np.arange(done, min(done + step, 2**clusters))[:, None] >> np.arange(clusters) & 1)
        return
    bits = np.random.default_rng(SEED).bit_generator
    for done in range(0, RESAMPLES, step):
        words = bits.random_raw((min(step, RESAMPLES - done), -(-clusters // 64))).astype("<u8")
        yield as_floats(np.unpackbits(words.view(np.uint8), axis=1, count=clusters))


def crossed_test(values: ArrayLike, participants: ArrayLike, items: ArrayLike, null: float) -> float | None:
    """Two-sided p-value of a mean over crossed clusters against `null`."""
    crossed = Crossed.of(values, participants, items)
    if crossed.clusters < 2 or crossed.variance <= 1e-20:
        return None
    return _student_p((crossed.estimate - null) / math.sqrt(crossed.variance), crossed.clusters - 1)


def jackknife_test(difference: float, leave_one_out: ArrayLike, design: Sample) -> float | None:
    """Approximate two-sided p-value of a difference that is not a mean, from its value without each cluster."""
    error = usable_jackknife_error(difference, leave_one_out, design)
    return _student_p(difference / error, design.degrees_of_freedom) if error else None


def influence_test(difference: float, influences: ArrayLike, clusters: ArrayLike) -> float | None:
    """Two-sided p-value of a difference of two figures of a whole set, from the gap in each case's influence."""
    if (found := influence_error(influences, clusters)) is None:
        return None
    error, design = found
    return _student_p(difference / error, design.degrees_of_freedom)


def welch_test(baseline_runs: ArrayLike, method_runs: ArrayLike) -> float | None:
    """Welch's two-sided p-value over seeds. It sees generator noise alone, so no verdict rests on it."""
    sides = as_floats(baseline_runs), as_floats(method_runs)
    if min(map(len, sides)) < 2:
        return None
    largest = float(max(np.abs(runs).max() for runs in sides)) or 1.0
    variances = [float((runs / largest).var(ddof=1)) / len(runs) for runs in sides]
    if math.sqrt(sum(variances)) <= ROUNDING:
        return None
    freedom = sum(variances) ** 2 / sum(v * v / (len(runs) - 1) for v, runs in zip(variances, sides, strict=True))
    return _student_p(float(sides[1].mean() - sides[0].mean()) / largest / math.sqrt(sum(variances)), freedom)


def _student_p(t: float, degrees_of_freedom: float) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(degrees_of_freedom, -abs(t)))


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjusted p-values for one family of tests.

    >>> holm([0.01, 0.04, 0.03])
    array([0.03, 0.06, 0.06])
    """
    p = as_floats(p_values)
    order = np.argsort(p, kind="stable")
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted


def verdict(difference: float, p_adjusted: float | None, direction: Direction | None) -> Verdict | None:
    """What a test allows one to say. It is never "equal", and a metric with no direction has no verdict."""
    if direction is None:
        return None
    if p_adjusted is None or not p_adjusted <= ALPHA:
        return "not resolved"
    return "better" if (difference < 0) == (direction == "lower") else "worse"


def is_meaningful(low: float, high: float, margin: float) -> bool:
    """Whether the whole interval of a difference lies beyond a margin that was frozen beforehand."""
    return low > margin or high < -margin
