"""Errors over time. The first axis is time; mark a gap with NaN, and every stencil that touches it is NaN."""

import math

import numpy as np

from vitruv.arrays import (
    Array,
    ArrayLike,
    Bools,
    Floats,
    as_array,
    as_floats,
    finite_rows,
    in_blocks,
    sequences,
    shaped,
)
from vitruv.geometry.rotations import rotation_to_axis_angle
from vitruv.metrics.pose import pve, translation_error

RELEASED_FPS = 30
DIVERGED = 1e9
"""Beyond this coordinate, rounding can hide all motion, and that would look perfectly smooth and in phase."""


def diverged(points: Array) -> Bools:
    """The frames that have such a coordinate: (T, ..., 3) -> (T)."""
    if points.min(initial=0) >= -DIVERGED and points.max(initial=0) <= DIVERGED:  # far quicker than frame by frame
        return np.zeros(len(points), bool)
    axes = tuple(range(1, points.ndim))
    return np.asarray((points.max(axes, initial=0) > DIVERGED) | (points.min(axes, initial=0) < -DIVERGED))


def _unless_diverged(values: Floats, points: Array, order: int) -> Floats:
    """NaN for the stencils that begin and end in diverged frames. The leap that leads there still counts."""
    far = diverged(points)
    values[far[order:] & far[:-order]] = np.nan
    return values


def derivative_error(pred: ArrayLike, gt: ArrayLike, fps: float, order: int) -> Floats:
    """Mean over joints of the error in velocity (order 1), acceleration (2) or jerk (3): (T, J, 3) -> (T - order).

    >>> falling = np.arange(4.0)[:, None, None] ** 2 * [0, 0, 1]
    >>> derivative_error(falling, 0 * falling, fps=10, order=2)
    array([200., 200.])
    """

    def errors(*sides: Floats) -> Floats:
        return pve(*(np.diff(side, order, axis=0) for side in sides))

    return in_blocks(errors, *sequences(pred, gt), overlap=order) * float(fps) ** order


def jitter(pred: ArrayLike, fps: float) -> Floats:
    """Mean over joints of the size of the prediction's own jerk: (T, J, 3) -> (T - 3). Regularity, not accuracy."""

    def sizes(joints: Floats) -> Floats:
        jerk = np.diff(joints, 3, axis=0)
        return _unless_diverged(pve(jerk, np.zeros(jerk.shape)), joints, 3)

    return in_blocks(sizes, sequences(pred, pred)[0], overlap=3) * float(fps) ** 3


def angular_error(pred: ArrayLike, gt: ArrayLike, fps: float, order: int) -> Floats:
    """Error in degrees of the angular velocity (order 1) or acceleration (2): (T, 3, 3) -> (T - order).

    Velocity is `fps * log(R[t].T @ R[t + 1])`, so it is differenced on SO(3) and has no wrap-around.
    """

    def derivative(rotations: Floats) -> Floats:
        if rotations.ndim != 3:
            raise ValueError(f"expected one sequence of shape (T, 3, 3), got {rotations.shape}")
        steps = rotation_to_axis_angle(rotations[:-1].swapaxes(-1, -2) @ rotations[1:])
        return np.diff(steps, order - 1, axis=0) * float(fps) ** order

    return np.degrees(translation_error(derivative(shaped(pred, 3, 3)), derivative(shaped(gt, 3, 3))))


def phase_lag(pred: ArrayLike, gt: ArrayLike, fps: float) -> float:
    """Seconds, up to a half, by which shifting `pred` in time brings it nearest to `gt`; both are (T, J, 3).

    A shift must keep half of the frames in overlap, and the smallest wins a tie. NaN with fewer than two frames.

    >>> wave = np.sin(np.arange(40) / 3)[:, None, None] * [1, 0, 0]
    >>> phase_lag(wave[2:], wave[:-2], fps=10)
    0.2
    """
    from vitruv.geometry.distance_kernels import sum_distances

    first, second = (np.ascontiguousarray(side, dtype=np.float64) for side in sequences(pred, gt))
    known = finite_rows(first) & finite_rows(second) & ~diverged(first)
    frames, scored = len(known), int(known.sum())
    if scored < 2:
        return math.nan
    # The kernel is called directly: on a short clip, checking the arrays for each lag takes longer than measuring.
    own, true = (side.reshape(frames, -1) for side in (first, second))
    own.flags.writeable = true.flags.writeable = False  # as `pve` has compiled it
    no_shifts, by_frame, by_point = np.zeros((frames, 3)), np.empty(frames), np.zeros(first.shape[1])

    def mean_distance(own_rows: slice, true_rows: slice, paired: Bools) -> float:
        sum_distances(own[own_rows], true[true_rows], no_shifts, by_frame, by_point)
        sums = by_frame[: len(paired)][paired]
        return float(sums.sum()) / (len(sums) * len(by_point))

    best_lag, least = 0, math.inf
    for lag in range(min(int(fps / 2), frames - 1) + 1):
        early, late = slice(0, frames - lag), slice(lag, frames)
        paired = known[early] & known[late]
        if 2 * paired.sum() < scored:
            continue
        distance = min(mean_distance(late, early, paired), mean_distance(early, late, paired))
        # Means over different numbers of frames round differently, which must not break a tie.
        if distance < least * (1 - 1e-12) - 1e-12:
            best_lag, least = lag, distance
    return best_lag / fps


def foot_slide(pred: ArrayLike, contact: ArrayLike, up_axis: int) -> Floats:
    """Horizontal step of each foot point: (T, F, 3) -> (T - 1, F); NaN unless `contact` (T, F) holds at both ends.

    >>> foot_slide([[[0, 0, 0]], [[3, 9, 4]]], contact=[[True], [True]], up_axis=1)
    array([[5.]])
    """
    points, _ = sequences(pred, pred)
    level = [as_floats(points[..., axis]) for axis in range(3) if axis != range(3)[up_axis]]
    x, y = (places[1:] - places[:-1] for places in level)
    planted = np.abs(shaped(contact, *points.shape[:2])) > 0
    steps = _unless_diverged(np.sqrt(x * x + y * y), points, 1)
    return np.where(planted[1:] & planted[:-1], steps, np.nan)


def ra_accel_error_released(pred: ArrayLike, gt: ArrayLike) -> Floats:
    """WHAM's acceleration error of root-aligned joints: 30 fps assumed, end stencils dropped. (T, J, 3) -> (T - 4)."""
    return derivative_error(pred, gt, RELEASED_FPS, order=2)[1:-1]


def jitter_released(pred: ArrayLike) -> Floats:
    """WHAM's jitter: the first 24 joints, 30 fps assumed, divided by 10. (T, J, 3) -> (T - 3)."""
    return jitter(as_array(pred)[:, :24], RELEASED_FPS) / 10


def foot_slide_released(pred: ArrayLike, gt: ArrayLike) -> Floats:
    """WHAM's foot sliding: the 3D step where the true point moves under 1 cm. (T, F, 3) in metres -> (T - 1, F)."""
    sides = sequences(pred, gt)
    predicted, true = (translation_error(side[1:], side[:-1]) for side in sides)
    return np.where(true < 0.01, _unless_diverged(predicted, sides[0], 1), np.nan)
