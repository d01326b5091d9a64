"""One person's features: HumanML3D's 263 a frame, KIT-ML's 251, and MotionStreamer's 272."""

from typing import NamedTuple

import numpy as np

from vitruv.arrays import Array, as_array
from vitruv.protocols.motion import plausibility
from vitruv.things.skeletons import SKELETONS

HUMANML3D, KIT, MOTIONSTREAMER = 263, 251, 272
STEP, HEIGHT, CONTACTS = slice(1, 3), 3, slice(-4, None)
STREAMED_JOINTS, STREAMED_ROTATIONS = slice(8, 74), slice(140, 272)


class Dataset(NamedTuple):
    name: str
    folder: str
    """What the evaluator's files call it."""
    shortest: int
    too_long: int
    longest: int
    """The most frames of a prediction that are scored."""
    fps: int
    """Of a caption's times. The official loader takes KIT-ML's at HumanML3D's rate."""
    parents: tuple[int, ...]
    unit: str


SMPL_PARENTS = SKELETONS["humanml3d"].parents[1:]
KIT_PARENTS = (0, 1, 2, 3, 3, 5, 6, 3, 8, 9, 0, 11, 12, 13, 14, 0, 16, 17, 18, 19)
DATASETS = {
    HUMANML3D: Dataset("HumanML3D", "t2m", 40, 200, 196, 20, SMPL_PARENTS, "m"),
    KIT: Dataset("KIT-ML", "kit", 24, 200, 196, 20, KIT_PARENTS, "mm"),
    MOTIONSTREAMER: Dataset("HumanML3D in 272 features", "", 60, 300, 300, 30, SMPL_PARENTS, "m"),
}
"""By the number of features."""


def solo_joints(features: Array) -> Array:
    """(T, 1, joints, 3), Y up. MotionStreamer's are left relative to the root's place and heading."""
    if features.shape[1] == MOTIONSTREAMER:
        return features[:, STREAMED_JOINTS].reshape(len(features), 1, -1, 3)
    from vitruv.geometry.locomotion_kernels import recovered_joints

    rows = np.require(as_array(features), requirements=["C", "A", "W"])  # one compiled form for each float type
    return recovered_joints(rows, len(DATASETS[features.shape[1]].parents) + 1)[:, None]


def solo_build(features: Array) -> plausibility.Build:
    if features.shape[1] == MOTIONSTREAMER:
        return plausibility.of_rotations(features[:, STREAMED_ROTATIONS])
    others = len(DATASETS[features.shape[1]].parents)
    rotations, velocities = 4 + 3 * others, 4 + 9 * others
    return {
        "pelvis": float(features[:, HEIGHT].mean(dtype=np.float64)),
        **plausibility.of_rotations(features[:, rotations:velocities]),
        **plausibility.of_contacts(features[:, CONTACTS]),
        **plausibility.of_root(features[:, STEP], features[:, [velocities, velocities + 2]]),
    }
