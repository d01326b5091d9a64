"""Named joint orders, with their roots, groups and bones, and the way from one order to another."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, Literal

import numpy as np

from vitruv.arrays import Floats, Ints

GROUPS = ("body", "arms", "left_hand", "right_hand")
HANDS = ("left_hand", "right_hand")
CUSTOM = "custom"

SkeletonName = Literal[
    "smpl", "smplh", "smplx", "humanml3d", "intermimic", "h36m", "h36m-spin", "lsp", "coco", "mhr70", "mano",
    "mano-openpose",
]  # fmt: skip
"""The type of an option that names one."""


@dataclass(frozen=True)
class Skeleton:
    name: str
    count: int
    root_joints: tuple[int, ...] = (0,)
    """Root-aligned metrics subtract their mean."""
    pelvis: int | None = None
    kind: str = field(default="body", compare=False)
    """`body` or `hand`."""
    family: str | None = field(default=None, compare=False)
    """Joints of one name are the same point only within a family: each family places the hips differently."""
    joints: tuple[str, ...] = field(default=(), compare=False)
    parents: tuple[int, ...] = field(default=(), compare=False)
    """-1 for a joint that has none."""
    groups: Mapping[str, tuple[int, ...]] = field(default_factory=dict, compare=False)
    wrists: Mapping[str, int] = field(default_factory=dict, compare=False)
    """By the hand's group."""
    limbs: tuple[tuple[int, int], ...] = field(default=(), compare=False)
    """A body's four left limbs and then its four right ones, or a hand's eight finger bones and four palm bones."""
    is_default: bool = field(default=False, compare=False)
    """Whether a file with this many joints and no name gets this skeleton."""

    @property
    def bones(self) -> list[tuple[int, int]]:
        return [(joint, parent) for joint, parent in enumerate(self.parents) if parent >= 0]

    @property
    def head(self) -> int:
        return next((self.joints.index(name) for name in ("head", "head_top", "nose") if name in self.joints), 0)

    @property
    def mirror(self) -> Ints:
        """The order in which left and right have changed places."""
        sides = {"left": "right", "right": "left"}
        names = [name.partition("_") for name in self.joints]
        twins = [self.joints.index(sides.get(side, side) + mark + rest) for side, mark, rest in names]
        return np.array(twins or range(self.count))

    def root(self, joints: Floats) -> Floats:
        """(T, J, 3) -> (T, 3)."""
        return np.asarray(joints[:, list(self.root_joints)].mean(axis=1))

    def trajectory(self, joints: Floats) -> Floats:
        """The pelvis, or the root where there is none: (T, J, 3) -> (T, 3)."""
        return self.root(joints) if self.pelvis is None else joints[:, self.pelvis]

    def order_in(self, other: "Skeleton") -> Ints | None:
        """Where `other` has each of these joints. None if it lacks one, or is of another family.

        >>> SKELETONS["lsp"].order_in(SKELETONS["h36m-spin"]).tolist()
        [6, 5, 4, 1, 2, 3, 16, 15, 14, 11, 12, 13, 8, 10]
        """
        if self.family is None or self.family != other.family or not set(self.joints) <= set(other.joints):
            return None
        return np.array([other.joints.index(name) for name in self.joints])


def _skeleton(name: str, entry: Mapping[str, Any]) -> Skeleton:
    return Skeleton(
        name,
        len(entry["joints"]),
        tuple(entry["root_joints"]),
        entry["pelvis"],
        entry["kind"],
        entry["family"],
        tuple(entry["joints"]),
        tuple(entry["parents"]),
        {group: tuple(joints) for group, joints in entry["groups"].items()},
        dict(zip(HANDS, entry.get("wrists", ()), strict=False)),
        tuple(map(tuple, entry["limbs"])),
        entry["default_for_count"],
    )


SKELETONS = {
    name: _skeleton(name, entry)
    for name, entry in json.loads(files("vitruv.things").joinpath("skeletons.json").read_bytes()).items()
}


def skeletons_with(count: int) -> list[Skeleton]:
    return [skeleton for skeleton in SKELETONS.values() if skeleton.count == count]


def default_skeleton(count: int) -> Skeleton:
    """The skeleton of a file that names none.

    >>> default_skeleton(52).name, default_skeleton(17).name
    ('smplh', 'custom')
    """
    return next((skeleton for skeleton in skeletons_with(count) if skeleton.is_default), Skeleton(CUSTOM, count))
