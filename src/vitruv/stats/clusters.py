"""From trials to cases to the per-cluster sums that every interval and test is made of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vitruv.arrays import Array, ArrayLike, Floats, Ints, as_floats


def codes(labels: ArrayLike) -> Ints:
    """Labels as 0, 1, ... in sorted order, so that the order of rows cannot matter."""
    return _distinct(labels)[1]


def _distinct(labels: ArrayLike) -> tuple[Array, Ints]:
    """The sorted labels, and each one's position among them. Small whole numbers are counted, which beats sorting."""
    given = np.asarray(labels)
    if given.dtype == np.intp and given.ndim == 1 and len(given) and given.min() >= 0 and given.max() < 16 * len(given):
        is_present = np.bincount(given) > 0
        return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[given]
    return np.unique(given, return_inverse=True)


def ranks(labels: Sequence[str]) -> Ints:
    """`codes` of texts. An array of them would give each the room of the longest."""
    rank = {label: index for index, label in enumerate(sorted(set(labels)))}
    return np.array([rank[label] for label in labels])


def case_means(values: ArrayLike, cases: Ints, count: int) -> Floats:
    """Each case's mean over its seeds that have a value (are not NaN); NaN for a case with none.

    >>> case_means([1.0, 3.0, np.nan, np.nan], np.array([0, 0, 0, 1]), 2)
    array([ 2., nan])
    """
    numbers = as_floats(values)
    if len(numbers) == count and np.array_equal(cases, np.arange(count)):  # one seed each, as most runs have
        return numbers.copy()
    known = ~np.isnan(numbers)
    owners, numbers = cases[known], numbers[known]
    seeds = np.bincount(owners, minlength=count)
    low, high = np.full((2, count), np.nan)
    np.fmin.at(low, owners, numbers)
    np.fmax.at(high, owners, numbers)
    # Dividing first cannot overflow, but six sixths fall short of 1: the clip keeps a mean of equal values exact.
    return np.asarray(np.clip(np.bincount(owners, numbers / seeds[owners], count), low, high))


def case_weights(items: ArrayLike, groups: ArrayLike | None = None) -> Floats:
    """Weights that sum to 1: groups weigh equally, and within one a case weighs its share of the items.

    >>> case_weights([1, 1, 1], ["a", "a", "b"])
    array([0.25, 0.25, 0.5 ])
    """
    sizes = as_floats(items)
    if not np.all((sizes > 0) & (sizes < np.inf)):
        raise ValueError("expected a positive number of items for each case")
    if groups is None:
        return np.asarray(sizes / sizes.sum())
    group = codes(groups)
    totals = np.bincount(group, sizes)
    return np.asarray(sizes / (totals[group] * len(totals)))


@dataclass(frozen=True)
class Sample:
    """A weighted mean of case values, kept as one sum and one weight per cluster.

    >>> Sample.of([1.0, 2.0, 6.0], clusters=["x", "x", "y"]).estimate
    3.0
    """

    sums: Floats
    weights: Floats
    estimate: float
    effective_cases: float
    magnitude: float
    """The largest absolute case value, which sets what counts as rounding noise."""
    labels: Array | None = None
    """Each cluster's name, for a warning about it."""
    root: bool = False
    """Whether the values are squares, so that such a warning speaks of the mean's root."""

    @classmethod
    def of(
        cls,
        values: ArrayLike,
        clusters: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        items: ArrayLike | None = None,
    ) -> Self:
        """One finite value per case. `groups` makes it a macro mean; `items` pools over frames or questions."""
        y = as_floats(values)
        if y.ndim != 1 or not len(y) or not np.isfinite(y).all():
            raise ValueError("expected one finite value per case, and at least one case")
        w = case_weights(np.ones(len(y)) if items is None else items, groups)
        labels, cluster = _distinct(np.arange(len(y)) if clusters is None else clusters)
        # Weights sum to 1 only within rounding; the clip keeps a mean of equal values, such as 100%, exact.
        estimate = float(np.clip(np.sum(w * y), y.min(), y.max()))
        sums, weights = as_floats(np.bincount(cluster, w * y)), as_floats(np.bincount(cluster, w))
        return cls(sums, weights, estimate, float(1 / np.sum(w * w)), float(np.abs(y).max()), labels)

    @property
    def clusters(self) -> int:
        return len(self.sums)

    @property
    def effective_clusters(self) -> float:
        return float(1 / np.sum(self.weights**2))

    @property
    def degrees_of_freedom(self) -> float:
        return max(self.effective_clusters - 1, 1.0)

    @property
    def residuals(self) -> Floats:
        return self.sums - self.estimate * self.weights

    @property
    def standard_error(self) -> float:
        """The cluster-robust one. It needs two clusters."""
        return math.sqrt(self.clusters / (self.clusters - 1)) * _length(self.residuals)

    @property
    def leave_one_out(self) -> Floats:
        """The estimate without each cluster in turn, the other weights kept in proportion."""
        return np.asarray(self.estimate - self.residuals / (1 - self.weights))

    @property
    def jackknife_error(self) -> float:
        return jackknife_error(self.estimate, self.leave_one_out)

    @property
    def dominant(self) -> int | None:
        """The position of the cluster that holds over half of the variance, if one does."""
        sizes = np.abs(self.residuals)
        largest = int(sizes.argmax())
        # Each of two clusters holds exactly half, give or take rounding.
        return largest if sizes[largest] > math.sqrt(0.5 + 1e-9) * _length(sizes) else None


def influence_error(influences: ArrayLike, clusters: ArrayLike) -> tuple[float, Sample] | None:
    """The standard error of a figure of a whole set, from each case's influence on it, and the design under it."""
    values = as_floats(influences)
    has_part = values != 0
    if not has_part.any() or not np.isfinite(values).all():
        return None
    cluster = codes(np.asarray(clusters)[has_part])
    design = Sample.of(np.zeros(len(cluster)), cluster)
    if design.clusters < 2:
        return None
    sums = as_floats(np.bincount(cluster, values[has_part]))
    error = math.sqrt(design.clusters / (design.clusters - 1)) * _length(sums)
    return (error, design) if error else None


def jackknife_error(estimate: float, leave_one_out: ArrayLike) -> float:
    """Standard error from delete-one-cluster estimates, centred on the full estimate."""
    shifts = as_floats(leave_one_out) - estimate
    return math.sqrt((len(shifts) - 1) / len(shifts)) * _length(shifts)


@dataclass(frozen=True)
class Crossed:
    """A plain mean whose cases belong to two kinds of cluster at once, such as participants and items."""

    estimate: float
    clusters: int
    """The number of clusters of the scarcer kind."""
    variances: tuple[float, ...]
    """By participant, by item and by their occupied pairs; empty with fewer than two clusters."""

    @classmethod
    def of(cls, values: ArrayLike, participants: ArrayLike, items: ArrayLike) -> Self:
        rows, columns = codes(participants), codes(items)
        samples = [Sample.of(values, by) for by in (rows, columns, rows * (columns.max() + 1) + columns)]
        clusters = min(sample.clusters for sample in samples)
        return cls(samples[0].estimate, clusters, tuple(s.jackknife_error**2 for s in samples if clusters > 1))

    @property
    def variance(self) -> float:
        by_participant, by_item, by_pair = self.variances
        return max(by_participant + by_item - by_pair, by_participant, by_item)


def _length(vector: Floats) -> float:
    # Scaled first, so that the square of a huge value cannot overflow.
    largest = float(np.abs(vector).max())
    return largest * math.sqrt(np.sum((vector / largest) ** 2)) if largest else 0.0
