"""From one side's arrays to positions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Array, Bools, Floats, Ints, as_array, as_floats
from vitruv.geometry import rotation_from_axis_angle
from vitruv.models.mano import released_axis_angle
from vitruv.protocols.arctic.assets import Assets
from vitruv.protocols.arctic.clips import HAND_JOINTS, HAND_VERTICES, OBJECT, OBJECT_ANGLE, OBJECT_VERTICES, Clip
from vitruv.protocols.arctic.truth import Truth


class Hand(NamedTuple):
    joints: Floats
    """All 21, or the 16 of SMPL-X without its tips, or else one unknown wrist."""
    vertices: Array | None
    """None if no frame has them."""
    turns_far: bool = False
    """Whether a finger joint's axis-angle is longer than pi."""


@dataclass(frozen=True)
class Motion:
    """Gives the frames that it is asked for, with NaN in those that are not `known`."""

    clip: Clip
    known: dict[str, Bools]
    truth: Truth
    assets: Assets

    def hand(self, side: str, frames: Ints) -> Hand:
        known = self.known[side][frames]
        arrays, turns_far = self._rows(side, frames), False
        if arrays and self.clip.is_parameters:
            poses, betas, translations = arrays.values()
            if poses.ndim > 2:
                poses = released_axis_angle(poses)
                turns_far = bool((np.linalg.norm(poses[:, 1:], axis=-1) > np.pi).any())
            posed = self.assets.hand(side).pose(poses.reshape(len(poses), -1), betas, translations)
            arrays = dict(zip((HAND_JOINTS, HAND_VERTICES), posed, strict=True))
        spread = {part: _among(known, array) for part, array in arrays.items()}
        joints = spread.get(HAND_JOINTS, np.full((len(frames), 1, 3), np.nan))
        return Hand(as_floats(joints), spread.get(HAND_VERTICES), turns_far)

    def angles(self, frames: Ints) -> Floats:
        arrays = self.clip.arrays.get(OBJECT, {})
        angles = next(iter(arrays.values()), None) if self.clip.is_parameters else arrays.get(OBJECT_ANGLE)
        if angles is None:
            return np.full(len(frames), np.nan)
        known = self.known[OBJECT][frames]
        return as_floats(_among(known, angles[frames[known]]))

    def object(self, frames: Ints) -> Floats:
        arrays = self._rows(OBJECT, frames)
        if not arrays or OBJECT_VERTICES not in self.clip.parts:
            return np.full((len(frames), self.truth.counts[OBJECT], 3), np.nan)
        if self.clip.is_parameters:
            arrays = {OBJECT_VERTICES: self.assets.template(self.truth.object).pose(*arrays.values())}
        return _among(self.known[OBJECT][frames], as_floats(arrays[OBJECT_VERTICES]))

    def wrist_rotations(self, side: str) -> Floats | None:
        """(T, 3, 3), of parameters."""
        if not self.clip.is_parameters or not self.known[side].any():
            return None
        poses = next(iter(self._rows(side, np.arange(self.truth.frames)).values()))
        return _among(self.known[side], poses[:, 0] if poses.ndim > 2 else rotation_from_axis_angle(poses[:, :3]))

    def _rows(self, entity: str, frames: Ints) -> dict[str, Array]:
        """Of those frames that are known. Empty if none is."""
        rows = frames[self.known[entity][frames]]
        return {key: as_array(array[rows]) for key, array in self.clip.arrays[entity].items()} if len(rows) else {}


def _among(known: Bools, rows: Array) -> Array:
    if known.all():
        return rows
    spread = np.full((len(known), *rows.shape[1:]), np.nan, as_array(rows).dtype)
    spread[known] = rows
    return spread
