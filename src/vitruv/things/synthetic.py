"""Made-up errors for the examples' skeletons."""

from vitruv.arrays import Floats, lengths
from vitruv.geometry.rotations import unit
from vitruv.things.skeletons import Skeleton


def bent(joints: Floats, skeleton: Skeleton, offsets: Floats) -> Floats:
    """The joints (T, J, 3), moved by about `offsets` with every bone as long as before, as in a real prediction.

    The skeleton must list each joint after its parent.
    """
    wanted = joints + offsets
    moved = wanted.copy()
    for joint, parent in skeleton.bones:
        length = lengths(joints[:, joint] - joints[:, parent])
        moved[:, joint] = moved[:, parent] + unit(wanted[:, joint] - moved[:, parent]) * length[:, None]
    return moved
