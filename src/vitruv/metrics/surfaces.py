"""Distances between two point clouds. Papers call both chamfer forms "CD", so the names say which."""

from typing import NamedTuple

import numpy as np

from vitruv.arrays import ArrayLike, Floats, as_floats
from vitruv.geometry.tree import Tree


def chamfer_squared(pred: ArrayLike, gt: ArrayLike) -> float:
    """The sum of both directions' mean squared nearest distance, as in PyTorch3D: (N, 3), (M, 3) -> float.

    An empty cloud, or a point that is not finite, is a `ValueError` here and below.

    >>> chamfer_squared([[0, 0, 0]], [[0, 0, 1], [0, 0, 3]])
    6.0
    """
    return both_ways(pred, gt).chamfer_squared()


def chamfer(pred: ArrayLike, gt: ArrayLike) -> float:
    """The mean of both directions' mean nearest distance.

    >>> chamfer([[0, 0, 0]], [[0, 0, 1], [0, 0, 3]])
    1.5
    """
    return both_ways(pred, gt).chamfer()


def fscore(pred: ArrayLike, gt: ArrayLike, tau: ArrayLike) -> Floats:
    """In percent, the harmonic mean of the shares of each cloud that lie at most `tau` from the other; one per `tau`.

    >>> fscore([[0, 0, 0]], [[0, 0, 1], [0, 0, 3]], [0.5, 3])
    array([  0., 100.])
    """
    return both_ways(pred, gt).fscore(tau)


class NearestSquares(NamedTuple):
    """Each point's squared distance from the other cloud, so that one search serves all three figures."""

    of_pred: Floats
    of_gt: Floats

    def chamfer_squared(self) -> float:
        return float(sum(squares.mean() for squares in self))

    def chamfer(self) -> float:
        return float(sum(np.sqrt(squares).mean() for squares in self) / 2)

    def fscore(self, tau: ArrayLike) -> Floats:
        precision, recall = (np.mean(np.sqrt(squares) <= as_floats(tau)[..., None], axis=-1) for squares in self)
        return np.asarray(200 * precision * recall / np.maximum(precision + recall, 1e-300))[()]


def both_ways(pred: ArrayLike, gt: ArrayLike) -> NearestSquares:
    predicted, true = Tree.of_points(pred), Tree.of_points(gt)
    return NearestSquares(true.squared_distances(predicted), predicted.squared_distances(true))


def strict_fscore(of_pred: Floats, of_gt: Floats, tau: float) -> Floats:
    """The F-score in 0..1 of BEHAVE and FreiHAND, in which a point at exactly `tau` does not count.

    It takes squared distances: (..., N), (..., M) -> (...).
    """
    precision, recall = ((squares < tau * tau).sum(axis=-1) / squares.shape[-1] for squares in (of_pred, of_gt))
    return np.asarray(2 * precision * recall / np.maximum(precision + recall, 1e-300))
