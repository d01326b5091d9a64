"""How well an image follows its prompt: the number of people, the preference score, and the score that unites them."""

import numpy as np

from vitruv.arrays import ArrayLike, Floats, as_array, as_floats, difference, in_blocks
from vitruv.geometry.rotations import cosine_between


def count_accuracy(pred: ArrayLike, gt: ArrayLike) -> Floats:
    """1 where the number of faces is the number of people, else 0: (...) -> (...).

    >>> count_accuracy([2, 4], [2, 3])
    array([1., 0.])
    """
    return 1 - np.abs(np.sign(difference(pred, gt)))


def hps(image: ArrayLike, text: ArrayLike) -> Floats:
    """The cosine of an image's embedding with its prompt's, with no logit scale: (..., D) -> (...)."""
    return in_blocks(cosine_between, as_array(image), as_array(text))


def unified(multi_id: ArrayLike, hps: ArrayLike, action: ArrayLike, count_accuracy: ArrayLike) -> Floats:
    """`(identity * alignment^2)^(1/3)` of a run's means, all on one scale. Alignment is the mean of the last three.

    >>> float(unified(multi_id=8, hps=1, action=1, count_accuracy=1))
    2.0
    """
    alignment = (as_floats(hps) + as_floats(action) + as_floats(count_accuracy)) / 3
    return np.asarray(np.cbrt(np.maximum(as_floats(multi_id), 0) * np.maximum(alignment, 0) ** 2))[()]
