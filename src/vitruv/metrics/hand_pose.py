"""The measures of FreiHAND and HO3D that whole bodies do not share."""

import numpy as np

from vitruv.arrays import ArrayLike, Floats, as_floats, lengths, point_sets

THRESHOLDS = 100
WRIST, REFERENCE = 0, 4


def pck_auc(errors: ArrayLike, largest: float) -> Floats:
    """The area in 0..1 under the share of `errors` that are at most t, for t from 0 to `largest`: (..., N) -> (...).

    As in the benchmarks, the curve is taken at 100 values of t and integrated by trapezoids.

    >>> pck_auc([0, 60], largest=50)
    np.float64(0.5)
    """
    steps = THRESHOLDS - 1
    # A point's own curve rises from 0 to 1 over the step that ends at the first threshold that it passes.
    first_passed = np.ceil(as_floats(errors) / largest * steps)
    return np.clip((steps + 0.5 - first_passed) / steps, 0, 1).mean(axis=-1)  # type: ignore[no-any-return]


def scaled_onto_wrist(pred: ArrayLike, gt: ArrayLike) -> Floats:
    """HO3D's alignment of (..., 21, 3) joints: joints 0 and 4 get their true distance, and joint 0 its true place."""
    first, second = map(as_floats, point_sets(pred, gt))
    own, true = (lengths(side[..., REFERENCE, :] - side[..., WRIST, :]) for side in (first, second))
    scale = true / np.where(own > 0, own, 1)
    return (first - first[..., [WRIST], :]) * scale[..., None, None] + second[..., [WRIST], :]  # type: ignore[no-any-return]
