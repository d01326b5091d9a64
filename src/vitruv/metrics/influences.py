"""How much each row moves a figure of a whole set. The influences of a set sum to 0, and give the figure's interval.

Without one row, the figure is about its value minus that row's influence.
"""

import math

import numpy as np

from vitruv.arrays import Array, ArrayLike, Floats, all_finite, embedding_sets
from vitruv.metrics.distributions import (
    Gaussian,
    fit_gaussian,
    frechet_from,
    is_own_factor,
    summed_distances,
    unreflected,
)
from vitruv.metrics.retrieval import MOST_OPEN, SCREENED_FROM

LEAST_SINGULAR_VALUE = 1e-6
"""Relative to the largest. A smaller one is blurred by rounding, and adds less than itself to any influence."""
ROWS_AT_ONCE = 1024


def frechet_with_influences(
    pred: ArrayLike, gt: ArrayLike, fits: tuple[Gaussian | None, Gaussian | None] | None = None
) -> tuple[float, Floats, Floats]:
    """FID of two (N, D) sets, and the influence on it of each row of either. The influences are NaN where FID is.

    `fits` are the sets' results of `fit_gaussian`, if the caller has them already.

    >>> [np.round(part, 6).tolist() for part in frechet_with_influences([[-1], [0], [1]], [[0], [3], [6]])]
    [13.0, [1.666667, 0.666667, -2.333333], [-5.0, -2.0, 7.0]]
    """
    first, second = embedding_sets(pred, gt)
    first_fit, second_fit = fits or (fit_gaussian(first), fit_gaussian(second))
    if first_fit is None or second_fit is None:
        return math.nan, np.full(len(first), math.nan), np.full(len(second), math.nan)
    if len(first_fit[1]) < len(second_fit[1]):  # the eigenproblem has the size of the second factor
        value, of_second, of_first = frechet_with_influences(second, first, (second_fit, first_fit))
        return value, of_first, of_second
    (first_mean, a), (second_mean, b) = first_fit, second_fit

    # With covariances A'A and B'B and the SVD AB' = P S Q', a row g has the share |g B'Q / √S|² of the trace of the
    # root. That takes no matrix of all pairs of rows, and no inverse of a covariance.
    product = a @ b.T
    squares, q = np.linalg.eigh(product.T @ product)
    kept = squares > max(LEAST_SINGULAR_VALUE**2 * squares[-1], 0)
    roots, q = squares[kept] ** 0.25, q[:, kept]
    p = product @ q
    p /= roots**2
    return (
        frechet_from(first_fit, second_fit, product, squares),
        _influences(first, first_mean, second_fit, (p, q), roots),
        _influences(second, second_mean, first_fit, (q, p), roots),
    )


def _influences(rows: Array, mean: Floats, other: Gaussian, vectors: tuple[Floats, Floats], roots: Floats) -> Floats:
    """`vectors` are the singular vectors on this set's side and on the other's, and `roots` the diagonal of √S."""
    (other_mean, other_factor), (own_vectors, other_vectors) = other, vectors
    # Float32 rows stay so, unless their squares would overflow. That halves the time, and an interval needs no more.
    if rows.dtype == np.float32:
        extremes = rows.max(), -rows.min(), np.abs(other_mean).max(), other_factor.max(), -other_factor.min()
        if is_own_factor(rows) or max(extremes) > 1e15:
            rows = rows.astype(np.float64)
    centre, shift = mean.astype(rows.dtype), (mean - other_mean).astype(rows.dtype)

    def without_shares(centred: Array) -> Floats:
        return np.asarray(np.vecdot(centred, centred) / (len(rows) - 1) + 2 * (centred @ shift) / len(rows))

    if is_own_factor(rows):  # A B'Q / √S is P √S, so the shares take no further product
        moved = unreflected(own_vectors * roots)
        found = without_shares(rows - centre) - np.vecdot(moved, moved)
    else:
        transport = other_factor.T.astype(rows.dtype, copy=False) @ (other_vectors / roots).astype(rows.dtype)
        found = np.empty(len(rows))
        for start in range(0, len(rows), ROWS_AT_ONCE):
            centred = rows[start : start + ROWS_AT_ONCE] - centre
            moved = centred @ transport
            found[start : start + len(centred)] = without_shares(centred) - np.vecdot(moved, moved) / (len(rows) - 1)
    return np.asarray(found - found.mean())


def diversity_with_influences(embeddings: ArrayLike) -> tuple[float, Floats]:
    """`diversity` of (N, D) and each row's influence on it, for the price of the first.

    A large set's far pairs are measured in integers. Their errors cancel, to about 1e-9 of the value.

    >>> value, influences = diversity_with_influences([[0], [1], [5]])
    >>> round(value, 6), influences.round(6).tolist()
    (3.333333, [-0.222222, -0.555556, 0.777778])
    """
    rows, _ = embedding_sets(embeddings, embeddings)
    if len(rows) < 2 or not all_finite(rows):
        return math.nan, np.full(len(rows), math.nan)
    is_summed = False
    if rows.size * len(rows) >= 2 * SCREENED_FROM:
        from vitruv.geometry.product_kernels import pack, sum_distances

        packed = pack(rows, np.ones(len(rows)), rows.mean(axis=0, dtype=np.float64))
        totals, is_summed = sum_distances(packed, int(MOST_OPEN * len(rows) ** 2 / 2))
    if not is_summed:
        totals = summed_distances(rows)
    value = float(totals.sum() / (len(rows) * (len(rows) - 1)))
    return value, 2 * (totals / (len(rows) - 1) - value) / len(rows)
