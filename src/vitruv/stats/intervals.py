"""95% intervals. Each function returns None where the data cannot support one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vitruv.arrays import ArrayLike, Floats, as_floats
from vitruv.stats.clusters import Crossed, Sample, influence_error, jackknife_error

LEVEL = 0.95
RESAMPLES = 9_999
SEED = 0
FEW_CLUSTERS = 10
FEWEST_UNCAPPED, CAP = 8, 1.5
"""On fewer clusters the bootstrap's critical value explodes, so it is at most this many times Student's."""
DRAWS_AT_ONCE = 1 << 15  # what stays in a core's own cache
COUNTS_AT_ONCE = 1 << 20  # 8 MiB: enough rows for a matrix product to run at full speed
SAMPLES_AT_ONCE = 64  # each takes about 0.8 MB of sums
BOOTSTRAP = "studentised cluster bootstrap"
WILSON = "Wilson at the effective size"
CROSSED_WILSON = "Wilson over crossed clusters"
CROSSED_T = "Student's t over crossed clusters"
JACKKNIFE = "cluster jackknife t"
INFLUENCE = "Student's t over the clusters' influences"
RUN_TO_RUN = "run to run (generator noise only)"
ROUNDING = 1e-13


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    method: str
    clusters: int
    effective_clusters: float
    approximate: bool = False
    warning: str | None = None
    dominance: str | None = None
    """The part of `warning` that names a cluster with over half of the variance. No interval suits such a mean."""

    @property
    def warnings(self) -> list[str]:
        """`warning` in its parts."""
        if self.dominance is None:
            return [self.warning] if self.warning else []
        return [part for part in (_few_clusters(self.effective_clusters), self.dominance) if part]

    def clipped(self, low: float, high: float) -> Self:
        return replace(self, low=float(min(max(self.low, low), high)), high=float(max(min(self.high, high), low)))


def bootstrap_interval(sample: Sample, counts: ArrayLike | None = None) -> Interval | None:
    """Symmetric studentised cluster bootstrap of an error, a score or a paired difference.

    `counts` (resamples, clusters) replaces the seeded draws: how often each resample holds each cluster.
    """
    if counts is None:
        return bootstrap_intervals([sample])[0]
    return _studentised([sample], [as_floats(counts)])[0] if has_spread(sample) else None


def bootstrap_intervals(samples: Sequence[Sample]) -> list[Interval | None]:
    """`bootstrap_interval` of each sample. The draws depend only on the number of clusters, so samples share them."""
    by_size = defaultdict(list)
    for position, sample in enumerate(samples):
        if has_spread(sample):
            by_size[sample.clusters].append(position)
    found: dict[int, Interval] = {}
    for size, positions in by_size.items():
        for start in range(0, len(positions), SAMPLES_AT_ONCE):
            batch = positions[start : start + SAMPLES_AT_ONCE]
            intervals = _studentised([samples[position] for position in batch], _resample_counts(size))
            found.update(zip(batch, intervals, strict=True))
    return [found.get(position) for position in range(len(samples))]


def has_spread(sample: Sample) -> bool:
    return sample.clusters > 1 and sample.standard_error > ROUNDING * sample.magnitude


def _resample_counts(clusters: int) -> Iterator[Floats]:
    """Blocks of (resamples, clusters) counts; each overwrites the last. The draws do not depend on the block sizes."""
    generator = np.random.default_rng(SEED)
    step = max(DRAWS_AT_ONCE // clusters, 1)
    offsets = np.arange(step)[:, None] * clusters
    buffer = np.empty((min(max(COUNTS_AT_ONCE // clusters, 1), RESAMPLES), clusters))
    for done in range(0, RESAMPLES, len(buffer)):
        block = buffer[: RESAMPLES - done]
        for start in range(0, len(block), step):
            rows = block[start : start + step]
            draws = generator.integers(clusters, size=rows.shape)
            if len(rows) > 1:
                draws += offsets[: len(rows)]
            rows[:] = np.bincount(draws.ravel(), minlength=draws.size).reshape(rows.shape)
        yield block


def _studentised(samples: Sequence[Sample], counts: Iterable[Floats]) -> list[Interval]:
    # A resample's estimate and standard error both follow from five sums over its clusters: one matrix product.
    # Residuals are in units of the sample's standard error.
    size = samples[0].clusters
    a = np.array([sample.residuals / sample.standard_error for sample in samples])
    w = np.array([sample.weights for sample in samples])
    terms = np.concatenate([a, w, a * a, a * w, w * w])
    sums = np.concatenate([terms @ block.T for block in counts], axis=1)
    sum_a, sum_w, sum_aa, sum_aw, sum_ww = sums.reshape(5, len(samples), -1)

    shift = sum_a / sum_w
    spread = sum_aa - shift * (2 * sum_aw - shift * sum_ww)
    error = np.sqrt(np.where(spread > ROUNDING * sum_aa, spread, 0) * size / (size - 1)) / sum_w
    pivots = np.divide(np.abs(shift), error, out=np.full_like(shift, np.inf), where=error > 1e-6)
    rank = min(math.ceil(LEVEL * (pivots.shape[1] + 1)), pivots.shape[1]) - 1
    critical = np.partition(pivots, rank, axis=1)[:, rank]
    return [_naming_dominant(_bootstrap(sample, float(q)), sample) for sample, q in zip(samples, critical, strict=True)]


def _bootstrap(sample: Sample, critical: float) -> Interval:
    if math.isinf(critical):
        return _jackknife(sample.estimate, sample.jackknife_error, sample)
    if sample.clusters < FEWEST_UNCAPPED:
        critical = min(critical, CAP * student_quantile(sample.degrees_of_freedom))
    return _around(sample.estimate, critical * sample.standard_error, BOOTSTRAP, sample)


def _naming_dominant(interval: Interval, sample: Sample) -> Interval:
    position = sample.dominant
    if sample.labels is None or position is None:
        return interval
    name, mean, without = sample.labels[position], sample.estimate, float(sample.leave_one_out[position])
    if sample.root:
        mean, without = math.sqrt(max(mean, 0)), math.sqrt(max(without, 0))
    by = f"{abs(without / mean - 1):.0%}" if abs(mean) > ROUNDING * abs(without) else f"{abs(without):.3g}"
    who = name if isinstance(name, str) else f"cluster {name}"
    named = replace(interval, dominance=f"{who} alone moves this mean by {by}")
    return replace(named, warning="; ".join(named.warnings))


def rate_interval(sample: Sample) -> Interval | None:
    """Wilson's interval at the effective sample size, for case values in 0..1. It has width at 0 and at 1."""
    if sample.clusters < 2:
        return None
    p, variance = sample.estimate, sample.jackknife_error**2
    size = min(sample.effective_cases, p * (1 - p) / variance) if variance > 1e-20 else sample.effective_clusters
    low, high = _wilson(p, size, sample.degrees_of_freedom)
    return _interval(low, high, WILSON, sample.clusters, sample.effective_clusters)


def crossed_rate_interval(values: ArrayLike, participants: ArrayLike, items: ArrayLike) -> Interval | None:
    """Wilson's interval for a rate whose cases share both participants and items."""
    crossed = Crossed.of(values, participants, items)
    if crossed.clusters < 2:
        return None
    p, variance = crossed.estimate, crossed.variance
    size = min(len(values), p * (1 - p) / variance) if variance > 1e-20 else crossed.clusters
    low, high = _wilson(p, size, crossed.clusters - 1)
    return _interval(low, high, CROSSED_WILSON, crossed.clusters, crossed.clusters)


def crossed_interval(values: ArrayLike, participants: ArrayLike, items: ArrayLike) -> Interval | None:
    """Student's interval for a mean over crossed clusters that is no rate, such as a difference of two."""
    crossed = Crossed.of(values, participants, items)
    if crossed.clusters < 2 or crossed.variance <= 1e-20:
        return None
    half = student_quantile(crossed.clusters - 1) * math.sqrt(crossed.variance)
    return _interval(crossed.estimate - half, crossed.estimate + half, CROSSED_T, crossed.clusters, crossed.clusters)


def influence_interval(estimate: float, influences: ArrayLike, clusters: ArrayLike) -> Interval | None:
    """For a figure of a whole set, such as FID, or a difference of two, from each case's influence on it.

    Resampling the cases would bias such a figure. A case whose influence is 0 has no part in it.
    """
    if (found := influence_error(influences, clusters)) is None:
        return None
    error, design = found
    return _around(estimate, student_quantile(design.degrees_of_freedom) * error, INFLUENCE, design)


def jackknife_interval(estimate: float, leave_one_out: ArrayLike, design: Sample) -> Interval | None:
    """For any function of the cases, from its value without each cluster. `design` supplies the cluster weights."""
    error = usable_jackknife_error(estimate, leave_one_out, design)
    return None if error is None else _jackknife(estimate, error, design)


def usable_jackknife_error(estimate: float, leave_one_out: ArrayLike, design: Sample) -> float | None:
    if design.clusters < 2 or not np.isfinite(as_floats(leave_one_out)).all():
        return None
    error = jackknife_error(estimate, leave_one_out)
    return error if error > ROUNDING * abs(estimate) else None


def run_interval(values: ArrayLike) -> Interval | None:
    """The published "±" of generative metrics: 1.96 population deviations of the seeds over the root of their number.

    It is no 95% interval: it sees no other test cases, and covers even the mean over seeds only 61% of the time at two.
    """
    runs = as_floats(values)
    if len(runs) < 2:
        return None
    mean, half = float(runs.mean()), 1.96 * float(runs.std()) / math.sqrt(len(runs))
    return Interval(mean - half, mean + half, RUN_TO_RUN, len(runs), float(len(runs)))


def _jackknife(estimate: float, error: float, design: Sample) -> Interval:
    half = student_quantile(design.degrees_of_freedom) * error
    return replace(_around(estimate, half, JACKKNIFE, design), approximate=True)


def _wilson(p: float, size: float, degrees_of_freedom: float) -> tuple[float, float]:
    if not 0 <= p <= 1:
        raise ValueError(f"a rate lies in 0..1, but this one is {p:g}")
    t = student_quantile(degrees_of_freedom)
    centre = p + t * t / (2 * size)
    half = t * math.sqrt(p * (1 - p) / size + t * t / (4 * size * size))
    scale = 1 + t * t / size
    return 0.0 if p == 0 else (centre - half) / scale, 1.0 if p == 1 else (centre + half) / scale


def student_quantile(degrees_of_freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, (1 + LEVEL) / 2))


def _around(estimate: float, half: float, method: str, design: Sample) -> Interval:
    return _interval(estimate - half, estimate + half, method, design.clusters, design.effective_clusters)


def _interval(low: float, high: float, method: str, clusters: int, effective: float) -> Interval:
    return Interval(low, high, method, clusters, float(effective), warning=_few_clusters(effective))


def _few_clusters(effective: float) -> str | None:
    return f"fewer than {FEW_CLUSTERS} effective clusters" if round(effective, 9) < FEW_CLUSTERS else None
