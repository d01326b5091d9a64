"""Distances between and within sets of embeddings."""

import math
from contextlib import suppress

import numpy as np

from vitruv.arrays import Array, ArrayLike, Floats, all_finite, as_array, embedding_sets

ROWS_AT_ONCE = 512
ROWS_HELD = 16 * ROWS_AT_ONCE
LEAST_PIVOT = 1e-5
"""Relative to the factor. A smaller pivot may be the root of the covariance's rounding, and not of any spread."""
ROOT_ERROR = 4e-10
"""The relative error allowed in the trace of the root. It keeps FID within 1e-6 where the traces sum to 1,000."""

Gaussian = tuple[Floats, Floats]
"""The mean, and a matrix A of not many more than D rows whose A'A is the covariance."""


def frechet_distance(pred: ArrayLike, gt: ArrayLike) -> float:
    """FID: the squared Fréchet distance of Gaussians fitted to two (N, D) sets, unscaled. NaN with under two rows.

    It needs no matrix square root and no epsilon, so a set may have fewer rows than dimensions.

    >>> round(frechet_distance([[-1], [0], [1]], [[0], [3], [6]]), 9)
    13.0
    """
    return frechet_between(*map(fit_gaussian, embedding_sets(pred, gt)))


def frechet_between(first: Gaussian | None, second: Gaussian | None) -> float:
    """`frechet_distance` from two results of `fit_gaussian`, so that a set that recurs is fitted once."""
    if first is None or second is None:
        return math.nan
    product = first[1] @ second[1].T
    square = product @ product.T if len(product) < product.shape[1] else product.T @ product
    return frechet_from(first, second, product, np.linalg.eigvalsh(square))


def frechet_from(pred: Gaussian, gt: Gaussian, product: Floats, squares: Array) -> float:
    """FID from two fits with the covariances A'A and B'B, the product AB', and its squared singular values, rising."""
    (first_mean, first), (second_mean, second) = pred, gt
    # The trace of the root of the covariances' product is the sum of the singular values of AB'.
    traces = float(np.vdot(first, first) + np.vdot(second, second))
    total, rounding = _sum_of_singular_values(product, squares[-first.shape[1] :])
    spread = traces - 2 * total
    return float(np.sum((first_mean - second_mean) ** 2)) + (spread if spread > 2 * rounding + 1e-13 * traces else 0.0)


def fit_gaussian(rows: Array) -> Gaussian | None:
    """None with under two rows, or a value that is not finite."""
    if len(rows) < 2 or not all_finite(rows):
        return None
    mean, scale = rows.mean(axis=0, dtype=np.float64), math.sqrt(len(rows) - 1)
    if is_own_factor(rows):
        # N centred rows span N - 1 dimensions. This reflection makes the first zero, which saves a null singular value.
        return mean, (rows[1:] - (mean + (rows[0] - mean) / (math.sqrt(len(rows)) + 1))) / scale
    with suppress(np.linalg.LinAlgError):  # the rows lie in a subspace
        factor = np.linalg.cholesky(_scatter(rows, mean).T)
        if factor.diagonal().min() > LEAST_PIVOT * np.linalg.norm(factor):
            return mean, np.divide(factor, scale, out=factor).T
    return mean, np.asarray(np.linalg.qr(rows - mean, mode="r")) / scale


def is_own_factor(rows: Array) -> bool:
    """Whether a set is so small that the factor of its fit is just its centred rows, reflected."""
    return bool(len(rows) <= 1.2 * rows.shape[1])


def unreflected(factor: Floats) -> Floats:
    """From such a factor times any matrix, the N centred rows times that matrix, over the root of N - 1."""
    total, root = factor.sum(axis=0), math.sqrt(len(factor) + 1)
    rows = np.empty((len(factor) + 1, factor.shape[1]))
    rows[0] = -total / root
    np.subtract(factor, total / (root * (root + 1)), out=rows[1:])
    return rows


def _scatter(rows: Array, mean: Floats) -> Floats:
    if rows.dtype == np.float64 and (np.abs(mean) <= rows[:: len(rows) // 64 + 1].std(axis=0)).all():
        # A mean within the spread cancels no digits, so the rows need no centred copy.
        return np.asarray(rows.T @ rows - np.outer(len(rows) * mean, mean))
    blocks = (rows[start : start + 5 * ROWS_AT_ONCE] - mean for start in range(0, len(rows), 5 * ROWS_AT_ONCE))
    return np.asarray(sum(block.T @ block for block in blocks))


def _sum_of_singular_values(matrix: Floats, squares: Floats) -> tuple[float, float]:
    """With an estimate of its error. Roots of eigenvalues take half the time of an SVD, but blur the least values."""
    noise = np.finfo(np.float64).eps * squares[-1]
    values = np.sqrt(squares[squares > noise])
    rounding = float(np.sum(noise / values) + (len(squares) - len(values)) * math.sqrt(noise))
    if rounding < ROOT_ERROR * values.sum():
        return float(values.sum()), rounding
    return float(np.linalg.svdvals(matrix).sum()), 0.0


def diversity(embeddings: ArrayLike) -> float:
    """The mean distance over all pairs of different rows of (N, D). NaN with under two rows.

    >>> diversity([[0], [1], [5]])
    3.3333333333333335
    """
    rows, _ = embedding_sets(embeddings, embeddings)
    if len(rows) < 2 or not all_finite(rows):
        return math.nan
    return float(summed_distances(rows).sum() / (len(rows) * (len(rows) - 1)))


def summed_distances(rows: Array) -> Floats:
    """The sum of each row's distances to all the others: (N, D) -> (N)."""
    totals = np.zeros(len(rows))
    for first in range(0, len(rows), ROWS_HELD):
        held = _lifted(rows[first : first + ROWS_HELD], rows[0])
        for start in range(0, first + len(held), ROWS_AT_ONCE):
            # (1, x.x, -2 x) . (y.y, 1, y) is the squared distance, with no further pass over the product.
            own = (
                held[start - first :][:ROWS_AT_ONCE]
                if start >= first
                else _lifted(rows[start:][:ROWS_AT_ONCE], rows[0])
            )
            block = -2 * own
            block[:, :2] = own[:, 1::-1]
            for other in range(max(start, first), first + len(held), ROWS_AT_ONCE):
                gaps = block @ held[other - first :][:ROWS_AT_ONCE].T
                if other == start:
                    np.fill_diagonal(gaps, 0)
                np.sqrt(np.maximum(gaps, 0, out=gaps), out=gaps)
                totals[start : start + len(gaps)] += gaps.sum(axis=1)
                if other != start:
                    totals[other : other + gaps.shape[1]] += gaps.sum(axis=0)
    return totals


def _lifted(rows: Array, origin: Array) -> Floats:
    """Each row as (y.y, 1, y), measured from one of the set, so that a set that has collapsed gives exactly 0."""
    lifted = np.ones((len(rows), rows.shape[1] + 2))
    shifted = np.subtract(rows, origin.astype(np.float64), out=lifted[:, 2:])
    lifted[:, 0] = np.einsum("ij,ij->i", shifted, shifted)
    return lifted


def multimodality(repeats: ArrayLike) -> Floats:
    """The `diversity` of each prompt's samples: (prompts, n, D) -> (prompts)."""
    samples = as_array(repeats)
    if samples.ndim != 3:
        raise ValueError(f"expected an array of shape (prompts, n, D), got {samples.shape}")
    return np.array([diversity(prompt) for prompt in samples], dtype=np.float64)
