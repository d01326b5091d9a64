"""Whether some points can be a body or a hand: its limbs' lengths, and frames that only fill a place."""

from typing import NamedTuple

import numpy as np

from vitruv.arrays import Array, Bools, Floats, Ints, as_floats, lengths
from vitruv.errors import in_words
from vitruv.things.skeletons import Skeleton, skeletons_with

METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001}
WORST_ORDER = {"body": 0.25, "hand": 0.8}
SIZES = {"body": (0.5, 2.5), "hand": (0.2, 1.2)}
"""In metres: the sum of an arm and a leg, and of twelve of a hand's bones."""
LONGEST_STEP, FASTEST_STEP = 0.5, 15.0
POINT = 1e-6
FARTHEST_POINT = 1e4
"""Further out, it is rounding that merges the points of a prediction that has diverged."""


class Doubt(NamedTuple):
    kind: str
    """`order`, `unit` or `placeholder`."""
    text: str


class Proportions(NamedTuple):
    order: float
    """A body's worst difference between left and right, over their mean; a hand's longest finger bone over its
    shortest palm bone."""
    size: float


def collapsed(points: Array, farthest: float = FARTHEST_POINT) -> Bools:
    """The frames in which all points are one, as in a frame of zeros: (T, N, 3) -> (T).

    >>> collapsed(np.array([np.zeros((3, 3)), np.eye(3)]))
    array([ True, False])
    """
    if points.shape[1] < 2:
        return np.zeros(len(points), bool)
    first = as_floats(points[:, 0])
    with np.errstate(invalid="ignore", over="ignore"):
        found = np.abs(first[:, 0] - points[:, -1, 0]) < POINT
        if found.any():
            found &= (np.abs(first) < farthest).all(axis=1)
            found[found] = (np.abs(points[found] - first[found, None]) < POINT).all(axis=(1, 2))
    return np.asarray(found)


def proportions(joints: Array, skeleton: Skeleton) -> Proportions:
    """From each limb's median length over the frames (T, J, 3)."""
    return _proportions(_medians(_limb_lengths(joints, skeleton)), skeleton)


def doubts(joints: Array, skeleton: Skeleton, fps: float | None = None, frames: Ints | None = None) -> list[Doubt]:
    """What is odd about the finite joints (T, J, 3), in metres, of the `frames`. It never changes a score."""
    frames = np.arange(len(joints)) if frames is None else frames
    found = []
    if skeleton.limbs and len(joints):
        limbs = _limb_lengths(joints, skeleton)
        medians = _medians(limbs)
        order, size = _proportions(medians, skeleton)
        if order > WORST_ORDER[skeleton.kind]:
            found.append(Doubt("order", _order_text(joints, skeleton)))
        if not _is_life_size(size, skeleton):  # every step would look like a jump, too
            return found or [Doubt("unit", _unit_text(size, skeleton))]
        if len(shrunk := frames[limbs.sum(axis=1) < medians.sum() / 10]):
            return [*found, Doubt("placeholder", f"the {skeleton.kind} shrinks to nothing at frame {shrunk[0]}.")]
    if (frame := _first_jump(joints, fps, frames)) is not None:
        text = (
            f"the {skeleton.kind} jumps by over {LONGEST_STEP} m between frames {frame} and {frame + 1}. "
            "Check its unit, and leave out any frame that only fills a place."
        )
        found.append(Doubt("placeholder", text))
    return found


def _medians(values: Floats) -> Floats:
    """Over the first axis. On a short clip, `np.median` takes longer than all the rest of these checks."""
    ordered = np.sort(values, axis=0)
    return as_floats((ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2)


def _limb_lengths(joints: Array, skeleton: Skeleton) -> Floats:
    starts, ends = zip(*skeleton.limbs, strict=True)
    return lengths(np.subtract(joints.take(starts, axis=1), joints.take(ends, axis=1), dtype=np.float64))


def _proportions(limbs: Floats, skeleton: Skeleton) -> Proportions:
    tiny = np.finfo(np.float32).tiny
    if skeleton.kind == "hand":
        return Proportions(float(limbs[:8].max() / max(limbs[8:].min(), tiny)), float(limbs.sum()))
    left, right = limbs.reshape(2, -1)
    return Proportions(float((np.abs(left - right) / np.maximum((left + right) / 2, tiny)).max()), limbs.sum() / 2)


def _is_life_size(size: float, skeleton: Skeleton) -> bool:
    least, most = SIZES[skeleton.kind]
    return least <= size <= most


def _order_text(joints: Array, skeleton: Skeleton) -> str:
    fitting = [
        other.name
        for other in skeletons_with(skeleton.count)
        if other.kind == skeleton.kind and proportions(joints, other).order <= WORST_ORDER[other.kind]
    ]
    sign = "its left and right limbs differ in length" if skeleton.kind == "body" else "its fingers outgrow its palm"
    text = f"the joints do not seem to be in the order of `{skeleton.name}`: {sign}."
    if not fitting:
        return text
    return f"{text} They would fit {in_words([f'`{name}`' for name in fitting])}. Name the order in the key `skeleton`."


def _unit_text(size: float, skeleton: Skeleton) -> str:
    text = f"the {skeleton.kind} is too {'small' if size < SIZES[skeleton.kind][0] else 'large'} to be in metres."
    for unit, name in (("mm", "millimetres"), ("cm", "centimetres")):
        if _is_life_size(size * METRES_PER[unit], skeleton):
            return f"{text} Its unit is probably {name}."
    return f"{text} Check its unit."


def _first_jump(joints: Array, fps: float | None, frames: Ints) -> int | None:
    """The first frame from which the median joint moves further and faster than a person can."""
    limit = max(LONGEST_STEP, FASTEST_STEP / fps if fps else 0)
    steps = np.subtract(joints[1:], joints[:-1], dtype=np.float64)
    if np.abs(steps).max(initial=0) * np.sqrt(3) <= limit:  # as in nearly every clip
        return None
    jumps = np.flatnonzero((np.diff(frames) == 1) & (_medians(lengths(steps).T) > limit))
    return int(frames[jumps[0]]) if len(jumps) else None
