"""Two people's raw motion as the 262 features that InterCLIP reads."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vitruv.arrays import Array
from vitruv.geometry.rotations import unit
from vitruv.protocols.motion import plausibility
from vitruv.protocols.motion.shapes import ShapeError

JOINTS, RAW, FEATURES = 22, 192, 262
POSITIONS, ROTATIONS = slice(0, 66), slice(132, 258)
FEET, FOOT_HEIGHTS, STILL = [7, 10, 8, 11], [0.12, 0.05, 0.12, 0.05], 0.001


@dataclass(frozen=True)
class View:
    """Which frames of a case a model is shown, which person anchors them, and who comes first."""

    start: int = 0
    swap_before: bool = False
    swap_after: bool = False


def pair_features(raw: Array, view: View) -> Array:
    """(L, 2, 192) in metres and Z up -> (L, 2, 262) float32. The frames are cut already: `view` gives the swaps."""
    people = (raw[:, ::-1] if view.swap_before else raw).astype(np.float32).astype(np.float64)
    x, behind, y = np.moveaxis(people[..., POSITIONS].reshape(len(raw), 2, JOINTS, 3), -1, 0)
    x, y, z = x - x[0, 0, 0], y - y.min(axis=(0, 2), keepdims=True), behind[0, 0, 0] - behind
    facing_x, facing_z = unit([z[0, 0, 2] - z[0, 0, 1], x[0, 0, 1] - x[0, 0, 2]])
    joints = np.stack([facing_z * x - facing_x * z, y, facing_x * x + facing_z * z], axis=-1)
    steps = np.diff(joints, axis=0)
    contacts = (np.sum(steps[:, :, FEET] ** 2, axis=-1) < STILL) & (y[:-1, :, FEET] < FOOT_HEIGHTS)

    # The last row stays zero. The official loader declares it as a frame, so the encoder reads it.
    features = np.zeros((len(raw), 2, FEATURES), np.float32)
    parts = joints[:-1], steps, people[:-1, :, POSITIONS.stop :], contacts
    with np.errstate(over="ignore"):
        features[:-1] = np.concatenate([part.reshape(len(raw) - 1, 2, -1) for part in parts], axis=-1)
    return features[:, ::-1] if view.swap_after else features


def predicted_features(path: Path, motion: Array, length: int, view: View) -> Array:
    """The first `length` rows of a prediction in any of its forms, as (T, 2, 262)."""
    is_raw = motion.shape[1:] == (2, RAW)
    if not (is_raw or motion.shape[1:] in ((2, FEATURES), (2 * FEATURES,))) or len(motion) < 1 + is_raw:
        raise ShapeError.of(path, motion, "(T, 2, 262), (T, 524) or, from two frames on, (T, 2, 192)")
    with np.errstate(invalid="ignore", over="ignore"):
        return pair_features(motion[:length], view) if is_raw else motion[:length].reshape(-1, 2, FEATURES)


def pair_joints(features: Array) -> Array:
    """(T, 2, 22, 3). A row of zeros is padding, and gives NaN."""
    is_frame = features.any(axis=(1, 2), keepdims=True)
    return np.where(is_frame, features[..., POSITIONS], np.nan).reshape(len(features), 2, JOINTS, 3)


def pair_build(features: Array) -> plausibility.Build:
    rows = features[: max(len(features) - 1, 1)]
    build = plausibility.of_joints(rows[..., POSITIONS].reshape(-1, JOINTS, 3))
    return build | plausibility.of_rotations(rows[..., ROTATIONS]) | plausibility.of_contacts(rows[..., -4:])
