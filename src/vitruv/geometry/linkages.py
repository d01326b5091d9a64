"""Rigid links in a tree of joints, and where a joint state puts them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from vitruv.arrays import ArrayLike, Bools, Floats, as_floats
from vitruv.geometry.meshes import Mesh
from vitruv.geometry.rotations import rotation_from_axis_angle, unit

JointKind = Literal["fixed", "revolute", "continuous", "prismatic"]


@dataclass(frozen=True)
class Part:
    """One welded mesh, in its link's frame."""

    name: str = field(compare=False)
    mesh: Mesh


@dataclass(frozen=True)
class Link:
    name: str = field(compare=False)
    visual: Sequence[Part]
    collision: Sequence[Part]

    @property
    def surface(self) -> Sequence[Part]:
        return self.visual or self.collision

    @property
    def volume(self) -> Sequence[Part]:
        return self.collision or self.visual


@dataclass(frozen=True)
class Joint:
    """Its value is `multiplier * state[column] + offset`, which is how one joint mimics another."""

    kind: JointKind
    parent: int
    child: int
    origin: Floats
    axis: Floats
    column: int | None
    """None if it is fixed."""
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Linkage:
    links: Sequence[Link]
    joints: Sequence[Joint]
    """Parents first."""
    columns: Sequence[JointKind]
    """The kind of joint that each column of a state drives."""
    absent_meshes: Sequence[str] = field(default=(), compare=False)
    """Files that its description names, and that are left out because they do not exist."""

    def poses(self, states: ArrayLike) -> Floats:
        """Each link's pose in the root link's frame: (T, J) radians or lengths -> (T, L, 4, 4)."""
        values = as_floats(states)
        if values.ndim != 2 or values.shape[1] != len(self.columns):
            raise ValueError(f"expected joint states of shape (T, {len(self.columns)}), got {values.shape}")
        poses = np.tile(np.eye(4), (len(values), len(self.links), 1, 1))
        for joint in self.joints:
            pose = poses[:, joint.parent] @ joint.origin
            if joint.column is not None:
                steps = np.outer(joint.multiplier * values[:, joint.column] + joint.offset, joint.axis)
                if joint.kind == "prismatic":
                    pose[:, :3, 3] += np.einsum("fij,fj->fi", pose[:, :3, :3], steps)
                else:
                    pose[:, :3, :3] = pose[:, :3, :3] @ rotation_from_axis_angle(steps)
            poses[:, joint.child] = pose
        return poses

    def stretches(self, scale: Floats) -> Floats:
        """What a (3) scale along the root link's axes does in each link's frame, with all joints at 0: (L, 3, 3)."""
        turns = np.tile(np.eye(3), (len(self.links), 1, 1))
        for joint in self.joints:
            turns[joint.child] = turns[joint.parent] @ joint.origin[:3, :3]
        return np.asarray(turns.swapaxes(1, 2) * scale @ turns)

    def stretched_poses(self, states: ArrayLike, scale: Floats) -> Floats:
        """`poses` of the links after their `stretches`. They move rigidly, so a door does not shear as it opens."""
        stretches, joints = self.stretches(scale), []
        for joint in self.joints:
            origin, axis = joint.origin.copy(), stretches[joint.child] @ joint.axis
            origin[:3, 3] = stretches[joint.parent] @ origin[:3, 3]
            joints.append(replace(joint, origin=origin, axis=axis if joint.kind == "prismatic" else unit(axis)))
        return replace(self, joints=joints).poses(states)

    def moved_by(self, columns: Bools) -> Bools:
        """Which links, (L), hang from a joint that one of the chosen columns, (J), drives."""
        moved = np.zeros(len(self.links), bool)
        for joint in self.joints:
            moved[joint.child] = moved[joint.parent] or (joint.column is not None and columns[joint.column])
        return moved
