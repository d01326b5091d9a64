"""Matching scored estimates to instances, and the average precision of the result."""

import numpy as np

from vitruv.arrays import Array, ArrayLike, Bools, Floats, Ints

RECALL_LEVELS = np.linspace(0, 1, 101)


def greedy_matches(errors: Floats, thresholds: Array) -> Ints:
    """The instance that each estimate takes at each threshold, or -1: (E, G, ...) and (K) -> (E, ..., K).

    Each estimate in turn takes the first of the best free instances whose error is strictly below the threshold.

    >>> greedy_matches(np.array([[1.0, 4], [2, 6]]), np.array([5.0, 7]))
    array([[ 0,  0],
           [-1,  1]])
    """
    below = errors[..., None] < thresholds
    if errors.shape[:2] == (1, 1):
        return below[:, 0].astype(np.intp) - 1
    matches = np.full((len(errors), *below.shape[2:]), -1)
    free = np.ones(below.shape[1:], bool)
    instances = np.arange(len(free)).reshape(-1, *[1] * (free.ndim - 1))
    for estimate in np.flatnonzero(below.any(axis=tuple(range(1, below.ndim)))):
        allowed = below[estimate] & free
        best = np.where(allowed, errors[estimate, ..., None], np.inf).argmin(axis=0)
        matches[estimate] = np.where(allowed.any(axis=0), best, -1)
        free &= instances != matches[estimate]
    return matches


def average_precision(hits: ArrayLike, instances: int) -> float:
    """COCO's average precision in 0..1. `hits` says of each estimate, by falling score, whether it is right.

    >>> round(average_precision([True, False, True], instances=2), 3)
    0.835
    """
    found = np.cumsum(np.asarray(hits, bool))
    precisions = found / np.arange(1, len(found) + 1)
    best_from_here = np.append(np.maximum.accumulate(precisions[::-1])[::-1], 0)
    return float(best_from_here[np.searchsorted(found / instances, RECALL_LEVELS)].mean())


def precision_influences(hits: Bools, instances: int) -> tuple[Floats, float]:
    """How the average precision moves with the weight of each estimate, and with that of any one instance.

    These are derivatives of the mean precision at the hits. COCO's 101 levels make it a step function, which has none.
    """
    ranks = np.arange(1, len(hits) + 1)
    precisions = np.cumsum(hits) / ranks

    def from_here_on(terms: Floats) -> Floats:
        return np.cumsum(terms[::-1])[::-1]

    of_estimates = hits * (precisions + from_here_on(hits / ranks)) - from_here_on(hits * precisions / ranks)
    return of_estimates / instances, -float(precisions[hits].sum()) / instances**2
