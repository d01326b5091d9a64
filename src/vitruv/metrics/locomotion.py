"""How a generated motion meets the floor and its hints. Joints are HumanML3D's (T, 22, 3), in metres with Y up."""

from collections.abc import Callable

import numpy as np

from vitruv.arrays import Array, ArrayLike, Floats, as_array, as_floats

JOINTS, FEET = 22, (10, 11)
CONTACT_HEIGHT, SKATING_SPEED = 0.05, 0.5
FLOOR_TOLERANCE = 0.005


def skating(joints: ArrayLike, fps: float = 20) -> Floats:
    """1 for each step in which a foot on the floor moves at over 0.5 m/s, and else 0: (T, 22, 3) -> (T - 1).

    The foot is under 5 cm at both ends, and its mean speed over five steps must pass the limit too, as in GMD.

    >>> skating(np.arange(5)[:, None, None] * np.tile([0.1, 0, 0], (22, 1)))
    array([1., 1., 1., 1.])
    """
    from vitruv.geometry.locomotion_kernels import skating_steps

    return skating_steps(_sequence(joints), FEET, float(fps), CONTACT_HEIGHT, SKATING_SPEED)


def floating(joints: ArrayLike) -> Floats:
    """How far each frame's lowest joint is above the floor, beyond 5 mm: (T, 22, 3) -> (T).

    >>> floating(np.full((1, 22, 3), 0.105)).round(9)
    array([0.1])
    """
    return floor_gaps(joints)[0]


def ground_penetration(joints: ArrayLike) -> Floats:
    """How far each frame's lowest joint is below the floor, beyond 5 mm: (T, 22, 3) -> (T)."""
    return floor_gaps(joints)[1]


def floor_gaps(joints: ArrayLike) -> tuple[Floats, Floats]:
    """`floating` and `ground_penetration`, from one pass."""
    from vitruv.geometry.locomotion_kernels import gaps_from_floor

    return gaps_from_floor(_sequence(joints), FLOOR_TOLERANCE)


def control_error(joints: ArrayLike, hints: ArrayLike) -> Floats:
    """The distance of each hinted joint from its hint. A joint whose hint is all zero or all NaN is free.

    A hint after the motion's last frame gives NaN.

    >>> hints = np.zeros((3, 22, 3))
    >>> hints[1:, 0] = [3, 4, 0]
    >>> control_error(np.zeros((2, 22, 3)), hints)
    array([ 5., nan])
    """
    from vitruv.geometry.locomotion_kernels import hint_distances

    return hint_distances(_sequence(joints), _sequence(hints, as_array))


def _sequence(joints: ArrayLike, convert: Callable[[ArrayLike], Array] = as_floats) -> Array:
    array = convert(joints)
    if array.shape[1:] != (JOINTS, 3):
        raise ValueError(f"expected one sequence of shape (T, {JOINTS}, 3), got {array.shape}")
    return np.ascontiguousarray(array)
