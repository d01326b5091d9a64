"""The fit of several official scripts, which may mirror. Only `_released` figures use it."""

import numpy as np

from vitruv.arrays import ArrayLike, as_floats
from vitruv.geometry.alignment import Similarity, fit_similarity

MIRROR = np.array([-1.0, 1.0, 1.0])


def fit_allowing_mirror(source: ArrayLike, target: ArrayLike) -> Similarity:
    """As `fit_similarity`, but its `rotation` is a reflection where that fits better.

    >>> hand = np.array([[0, 0, 0], [3, 0, 0], [0, 2, 0], [0, 0, 1]])
    >>> np.allclose(fit_allowing_mirror(hand * MIRROR, hand).apply(hand * MIRROR), hand)
    True
    """
    plain, mirrored = fit_similarity(source, target), fit_similarity(as_floats(source) * MIRROR, target)
    # Both sources have the same spread, so the fit with the larger scale leaves the smaller error.
    mirrors = mirrored.scale > plain.scale
    return Similarity(
        np.where(mirrors, mirrored.scale, plain.scale),
        np.where(mirrors[..., None, None], MIRROR[:, None] * mirrored.rotation, plain.rotation),
        np.where(mirrors[..., None], mirrored.translation, plain.translation),
    )
