"""One hand in one frame: its 21 joints and its mesh, in metres."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Floats, all_finite, as_floats
from vitruv.errors import BadFileError
from vitruv.formats.hand_lists import Sample, read_annotations
from vitruv.formats.npz_keys import read_array
from vitruv.formats.numpy_files import Archive
from vitruv.harness import Record, Status
from vitruv.things.plausibility import POINT, collapsed

JOINTS = 21
SMALLEST, LARGEST = 0.03, 1.0


class Hand(NamedTuple):
    joints: Floats
    vertices: Floats
    """Empty for a hand that has no mesh."""


def sample_in(archive: Archive) -> Sample:
    vertices = read_array(archive, "vertices", ("V", 3)) if "vertices" in archive else np.empty((0, 3))
    return as_floats(read_array(archive, "joints", (JOINTS, 3))), as_floats(vertices)


def checked_hand(sample: Sample) -> Hand | Record:
    """A hand, or why it fails. A mesh that is one point counts as none: methods without a mesh submit zeros."""
    joints, vertices = sample
    if not isinstance(joints, np.ndarray):
        return Record(Status.INVALID, f"its joints are {joints or 'null'}")
    if not isinstance(vertices, np.ndarray):
        return Record(Status.INVALID, f"its vertices are {vertices or 'null'}")
    if len(joints) != JOINTS:
        return Record(Status.INVALID, f"it has {len(joints)} joints, not {JOINTS}")
    if not (all_finite(joints) and all_finite(vertices)):
        return Record(Status.NAN, "it is not finite")
    if _is_one_point(joints):
        return Record(Status.INVALID, "the hand is collapsed to a point")
    return Hand(joints, vertices[:0] if _is_one_point(vertices) else vertices)


def read_true_hands(folder: Path) -> dict[str, Hand]:
    hands: dict[str, Hand] = {}
    for name, sample in read_annotations(folder).items():
        if isinstance(hand := checked_hand(sample), Record):
            raise BadFileError(folder, f"in sample {name}, {hand.reason}")
        first = next(iter(hands.values()), hand)
        if not len(hand.vertices) or len(hand.vertices) != len(first.vertices):
            raise BadFileError(folder, f"sample {name} has no mesh, or another number of vertices than the first")
        if hand is first and not SMALLEST < (size := np.ptp(hand.joints, axis=0).max()) < LARGEST:
            raise BadFileError(folder, f"its first hand is {size:.3g} long, so its unit is not the metre")
        hands[name] = hand
    return hands


def _is_one_point(points: Floats) -> bool:
    # Two of the coordinates settle it for nearly every hand, in a tenth of the time.
    return len(points) < 2 or (abs(points.item(0) - points.item(-3)) < POINT and bool(collapsed(points[None])[0]))
