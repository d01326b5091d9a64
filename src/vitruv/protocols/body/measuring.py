"""One pass over both sides' frames: their joints, a few picked vertices, and the distances between their meshes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Array, Floats, Ints
from vitruv.models.skinned import VERTICES_AT_ONCE
from vitruv.things.pieces import Stream
from vitruv.things.skeletons import Skeleton


class Groups(NamedTuple):
    """The whole of some points, and each of a skeleton's groups that has any of them."""

    suffixes: list[str]
    members: Floats
    """(G, N), of 1 and 0."""

    @classmethod
    def of(cls, skeleton: Skeleton, count: int, owners: Ints | None) -> "Groups":
        """`owners` are the joint that each point belongs to."""
        members = {"": np.ones(count, bool)}
        if owners is not None:
            members |= {f"_{group}": np.isin(owners, joints) for group, joints in skeleton.groups.items()}
        used = {suffix: chosen for suffix, chosen in members.items() if chosen.any()}
        return cls(list(used), np.array(list(used.values()), np.float64))


@dataclass(frozen=True)
class Side:
    """One side's scored frames, in metres."""

    joints: Floats
    picked: Floats
    """The few vertices that were asked for by index."""


@dataclass(frozen=True)
class Measured:
    frames: Ints
    pred: Side
    gt: Side
    vertex_sums: Floats | None
    """The `distance_sums` of the two meshes."""


def distance_sums(first: Array, second: Array, roots: list[Floats], members: Floats) -> Floats:
    """(F, 2, G): the sum of each group's distances as they are, and after each side subtracts its root."""
    from vitruv.geometry.group_kernels import sum_by_group

    dtype = np.promote_types(first.dtype, second.dtype)
    sides = [np.require(side, dtype, ("C", "A")).reshape(len(side), -1) for side in (first, second)]
    for side in sides:
        side.flags.writeable = False  # numba compiles again for each mix of writable and read-only arguments
    return sum_by_group(sides[0], sides[1], roots[0], roots[1], np.ascontiguousarray(members))


def measure(
    stream: Stream, frames: Ints, skeleton: Skeleton, picks: tuple[Ints, Ints], mesh: Groups | None
) -> Measured:
    """Of those `frames` that the stream gives. `mesh` is None where the two sides do not share one."""
    sides = [Side(np.empty((len(frames), skeleton.count, 3)), np.empty((len(frames), len(p), 3))) for p in picks]
    sums = np.zeros((len(frames), 2, len(mesh.suffixes) if mesh else 0))
    scored, done = np.empty_like(frames), 0
    for at, pred, true in stream:
        assert true is not None
        rows = slice(done, done := done + len(at))
        scored[rows] = frames[at]
        for side, piece, chosen in zip(sides, (pred, true), picks, strict=True):
            side.joints[rows] = piece.joints
            if len(chosen):
                side.picked[rows] = piece.vertices(chosen)
        if mesh:
            roots, count = [skeleton.root(side.joints[rows]) for side in sides], mesh.members.shape[1]
            width = VERTICES_AT_ONCE if pred.human.model or true.human.model else count
            for block in (slice(start, start + width) for start in range(0, count, width)):
                first, second = (piece.vertices(block, for_means=True) for piece in (pred, true))
                sums[rows] += distance_sums(first, second, roots, mesh.members[:, block])
    predicted, given = (Side(side.joints[:done], side.picked[:done]) for side in sides)
    return Measured(scored[:done], predicted, given, sums[:done] if mesh else None)
