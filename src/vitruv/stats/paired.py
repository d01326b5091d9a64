"""A method against a baseline, case by case."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np

from vitruv.arrays import Array, ArrayLike, Bools, Floats, as_floats
from vitruv.stats.clusters import Sample
from vitruv.stats.intervals import ROUNDING, Interval, bootstrap_intervals
from vitruv.stats.tests import ALPHA, sign_flip_tests

FEWEST_CLUSTERS_RESOLVED = 6
TOO_FEW = f"with fewer than {FEWEST_CLUSTERS_RESOLVED} clusters no p-value can reach {ALPHA}"
NOTHING_SHARED = "no case has a value in both"

Found = TypeVar("Found")


@dataclass(frozen=True)
class Pair:
    """Two methods' case values, NaN where one has none."""

    baseline: Floats
    method: Floats
    clusters: Array
    groups: Array | None = None
    """For a macro mean."""
    items: Floats | None = None
    """Each case's weight, for a pooled mean."""
    wants_interval: bool = True

    @cached_property
    def shared(self) -> Bools:
        return np.asarray(~np.isnan(self.baseline) & ~np.isnan(self.method))

    @cached_property
    def gaps(self) -> Sample | None:
        """Method minus baseline, if any case has both values."""
        if not self.shared.any():
            return None
        gaps = self.method - self.baseline
        # The sign flip knows no scale: it would call a steady difference in the last digit significant.
        gaps[np.abs(gaps) < ROUNDING * np.abs(self.baseline)] = 0
        # A share of a difference near 0 says nothing, so no cluster is named for it.
        return replace(self.sample(gaps), labels=None)

    def sample(self, values: Floats) -> Sample:
        """Any values of the cases, on the shared ones and with their weights."""
        groups, items = (None if column is None else column[self.shared] for column in (self.groups, self.items))
        return Sample.of(values[self.shared], self.clusters[self.shared], groups=groups, items=items)


@dataclass(frozen=True)
class Paired:
    """A method minus a baseline, on the cases where both have a value."""

    difference: float | None
    interval: Interval | None
    p: float | None
    cases: int
    only_baseline: int
    only_method: int
    coverage_difference: float
    """The share of cases that the method scored minus the baseline's: failing on hard cases is not a gain."""
    warning: str | None


def paired_difference(
    baseline: ArrayLike,
    method: ArrayLike,
    clusters: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    items: tuple[ArrayLike, ArrayLike] | None = None,
) -> Paired:
    """Compare two methods' case values, NaN where one has none. `items` are both methods' counts, if pooled.

    >>> paired_difference([1, 2, 3], [2, 4, np.nan], ["a", "b", "c"]).difference
    1.5
    """
    pair = Pair(
        as_floats(baseline),
        as_floats(method),
        np.asarray(clusters),
        None if groups is None else np.asarray(groups),
        None if items is None else np.minimum(*items),
    )
    return paired_differences([pair])[0]


def paired_differences(pairs: Sequence[Pair], pool: Executor | None = None) -> list[Paired]:
    """`paired_difference` of many pairs, which share their random draws. No result depends on the other pairs."""
    samples = {position: pair.gaps for position, pair in enumerate(pairs) if pair.gaps}
    resampled = {position: sample for position, sample in samples.items() if pairs[position].wants_interval}
    draws, flips = _started(bootstrap_intervals, resampled, pool), _started(sign_flip_tests, samples, pool)
    p_values, intervals = dict(flips), dict(draws)
    return [_paired(pair, intervals.get(position), p_values.get(position)) for position, pair in enumerate(pairs)]


def _started(
    compute: Callable[[list[Sample]], list[Found]], samples: Mapping[int, Sample], pool: Executor | None
) -> Iterator[tuple[int, Found]]:
    """Samples of equally many clusters share their draws, so they make one task."""
    by_size = defaultdict(list)
    for position, sample in samples.items():
        by_size[sample.clusters].append(position)
    batches = [[samples[position] for position in positions] for positions in by_size.values()]
    tasks = pool.map(compute, batches) if pool else map(compute, batches)
    return zip(chain(*by_size.values()), chain.from_iterable(tasks), strict=True)


def _paired(pair: Pair, interval: Interval | None, p: float | None) -> Paired:
    cases = int(pair.shared.sum())
    only_baseline, only_method = (int(np.sum(~np.isnan(side))) - cases for side in (pair.baseline, pair.method))
    counts = cases, only_baseline, only_method, (only_method - only_baseline) / max(len(pair.shared), 1)
    if pair.gaps is None:
        return Paired(None, None, None, *counts, NOTHING_SHARED)
    warning = TOO_FEW if pair.gaps.clusters < FEWEST_CLUSTERS_RESOLVED else None
    return Paired(pair.gaps.estimate, interval, p, *counts, warning)
