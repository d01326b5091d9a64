"""How much each row moves a figure of a whole set. The influences of a set sum to 0, and give the figure's interval.

Without one row, the figure is about its value minus that row's influence.
"""

import math

import numpy as np

from vitruv.arrays import Array, ArrayLike, Floats, all_finite, embedding_sets
from vitruv.metrics.distributions import Gaussian, fit_gaussian, summed_distances

LEAST_SINGULAR_VALUE = 1e-6
"""Relative to the largest. A smaller one is blurred by rounding, and adds less than itself to any influence."""
ROWS_AT_ONCE = 2048


def frechet_influences(
    pred: ArrayLike, gt: ArrayLike, fits: tuple[Gaussian | None, Gaussian | None] | None = None
) -> tuple[Floats, Floats]:
    """The influence on FID of each row of two (N, D) sets. They are all NaN where FID is.

    `fits` are the sets' results of `fit_gaussian`, if the caller has them already.

    >>> [side.round(6).tolist() for side in frechet_influences([[-1], [0], [1]], [[0], [3], [6]])]
    [[1.666667, 0.666667, -2.333333], [-5.0, -2.0, 7.0]]
    """
    first, second = embedding_sets(pred, gt)
    first_fit, second_fit = fits or (fit_gaussian(first), fit_gaussian(second))
    if first_fit is None or second_fit is None:
        return np.full(len(first), math.nan), np.full(len(second), math.nan)
    (first_mean, a), (second_mean, b) = first_fit, second_fit

    # With covariances A'A and B'B and the SVD AB' = P S Q', a row g has the share |g B'Q / √S|² of the trace of the
    # root. That takes no matrix of all pairs of rows, and no inverse of a covariance.
    product = a @ b.T
    squares, q = np.linalg.eigh(product.T @ product)
    kept = squares > max(LEAST_SINGULAR_VALUE**2 * squares[-1], 0)
    values, q = np.sqrt(squares[kept]), q[:, kept]
    p = product @ q / values
    return (
        _influences(first, first_mean, second_mean, b.T @ q / np.sqrt(values)),
        _influences(second, second_mean, first_mean, a.T @ p / np.sqrt(values)),
    )


def _influences(rows: Array, mean: Floats, other_mean: Floats, transport: Floats) -> Floats:
    found = np.empty(len(rows))
    transport = transport.astype(rows.dtype)  # float32 halves the time, and keeps more digits than an interval needs
    for start in range(0, len(rows), ROWS_AT_ONCE):
        centred = rows[start : start + ROWS_AT_ONCE] - mean
        moved = centred.astype(rows.dtype, copy=False) @ transport
        spread = np.vecdot(centred, centred) - np.vecdot(moved, moved)
        found[start : start + len(centred)] = spread / (len(rows) - 1) + 2 * centred @ (mean - other_mean) / len(rows)
    return np.asarray(found - found.mean())


def diversity_with_influences(embeddings: ArrayLike) -> tuple[float, Floats]:
    """`diversity` of (N, D) and each row's influence on it, for the price of the first.

    >>> value, influences = diversity_with_influences([[0], [1], [5]])
    >>> round(value, 6), influences.round(6).tolist()
    (3.333333, [-0.222222, -0.555556, 0.777778])
    """
    rows, _ = embedding_sets(embeddings, embeddings)
    if len(rows) < 2 or not all_finite(rows):
        return math.nan, np.full(len(rows), math.nan)
    totals = summed_distances(rows)
    value = float(totals.sum() / (len(rows) * (len(rows) - 1)))
    return value, 2 * (totals / (len(rows) - 1) - value) / len(rows)
