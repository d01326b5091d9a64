"""Closed meshes: whether one is closed, signed distance, and the volume that two share."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from vitruv.arrays import ArrayLike, Bools, Floats, Ints
from vitruv.geometry.meshes import Mesh
from vitruv.geometry.shapes import places_when_welded
from vitruv.geometry.tree import Tree, cloud, morton_order

MOST_GRID_POINTS = 1 << 28
GRID_POINTS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Audit:
    """Counts are of edges, once equal vertices are welded. Self-intersection is not tested."""

    open: int
    non_manifold: int
    misoriented: int
    volume: float
    """Negative for a mesh that is inside out, which passes."""
    is_flat: bool

    @property
    def passed(self) -> bool:
        return not (self.open or self.non_manifold or self.misoriented or self.is_flat)

    def __str__(self) -> str:
        edges = f"{self.open} open, {self.non_manifold} non-manifold and {self.misoriented} misoriented edges"
        return f"{edges}, and no volume" if self.is_flat else edges


def audit(mesh: Mesh) -> Audit:
    """Whether a mesh bounds a solid. Nothing is repaired.

    >>> print(audit(Mesh.of(np.eye(3), [[0, 1, 2]])))
    3 open, 0 non-manifold and 0 misoriented edges, and no volume
    """
    uses, forward = edge_uses(welded_faces(mesh))
    volume, is_flat = enclosed_volume(mesh)
    return Audit(
        open=int(np.sum(uses == 1)),
        non_manifold=int(np.sum(uses > 2)),
        misoriented=int(np.sum((uses == 2) & (forward != 1))),
        volume=volume,
        is_flat=is_flat,
    )


def enclosed_volume(mesh: Mesh) -> tuple[float, bool]:
    """The signed volume, and whether it is next to nothing."""
    corners = mesh.corners
    corners = corners - corners[0, 0]
    volume = float(np.vdot(corners[:, 0], np.cross(corners[:, 1], corners[:, 2])) / 6)
    diagonal = float(np.linalg.norm([np.ptp(corners[..., axis]) for axis in range(3)]))
    return volume, not abs(volume) > 1e-9 * diagonal**3


def welded_faces(mesh: Mesh) -> Ints:
    """With one index for equal vertices, and without the faces that then have no three corners."""
    faces = places_when_welded(mesh)[1][mesh.faces]
    return np.asarray(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)])


def edge_uses(faces: Ints) -> tuple[Ints, Ints]:
    """How many faces have each edge, and how many of them run along it from the lower index."""
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    edges = np.minimum(starts, ends) * (faces.max(initial=0) + 1) + np.maximum(starts, ends)
    _, which, uses = np.unique(edges, return_inverse=True, return_counts=True)
    return uses, np.bincount(which[starts < ends], minlength=len(uses))


def windings(tree: Tree, points: ArrayLike) -> Ints:
    """How often the closed mesh in `tree` winds around each point. It is negative inside a mesh that is inside out."""
    from vitruv.geometry.mesh_kernels import in_box, winding_numbers

    given = cloud(points, least=0)
    near = in_box(tree.boxes[0], given)
    from_above = given.take(near, axis=0)
    from_above[:, 2] = 0
    near, found = near[morton_order(from_above)], np.zeros(len(given), np.intp)
    found[near] = winding_numbers(tree.nodes, tree.boxes, tree.depth, tree.items, given.take(near, axis=0))
    return found


@dataclass(frozen=True)
class Solid:
    """Build it once, and move the points into its frame."""

    tree: Tree

    @classmethod
    def of(cls, mesh: Mesh, name: str = "the mesh") -> Self:
        found = audit(mesh)
        if not found.passed:
            raise ValueError(f"{name} is not a solid: it has {found}")
        return cls(Tree.of_triangles(mesh.corners if found.volume > 0 else mesh.corners[:, ::-1]))

    def contains(self, points: ArrayLike) -> Bools:
        """Where the winding number exceeds 1/2. A point on the surface itself may go either way."""
        return windings(self.tree, points) > 0

    def signed_distance(self, points: ArrayLike) -> Floats:
        """The exact distance from each of the (N, 3) points to the surface, negative inside."""
        return self.tree.nearest(points).distance * (1 - 2 * self.contains(points))


class SharedVolume(NamedTuple):
    volume: float
    pitch: float
    at_half_pitch: float
    """How far it is from `volume` shows whether the pitch is fine enough."""


def intersection_volume(first: Solid, second: Solid, pitch: float) -> SharedVolume:
    """`pitch^3` times the number of points `(i + 1/2, j + 1/2, k + 1/2) pitch` that are inside both solids."""
    if not 0 < pitch < math.inf:
        raise ValueError(f"expected a positive pitch, got {pitch}")
    finer = _counted_volume(first, second, pitch / 2)
    return SharedVolume(_counted_volume(first, second, pitch), pitch, finer)


def _counted_volume(first: Solid, second: Solid, pitch: float) -> float:
    boxes = np.array([solid.tree.boxes[0] for solid in (first, second)])
    with np.errstate(over="ignore", invalid="ignore"):
        start = np.floor(boxes[:, :3].max(axis=0) / pitch)
        sides = np.maximum(np.ceil(boxes[:, 3:].min(axis=0) / pitch) - start, 0)
        if not (total := sides.prod()) <= MOST_GRID_POINTS:
            raise ValueError(f"a pitch of {pitch:g} makes over {MOST_GRID_POINTS:,} grid points. Use a coarser one")
    count = 0
    for done in range(0, int(total), GRID_POINTS_AT_ONCE):
        cells = np.unravel_index(
            np.arange(done, min(done + GRID_POINTS_AT_ONCE, int(total))), sides.astype(int).tolist()
        )
        points = (np.stack(cells, axis=1) + start + 0.5) * pitch
        count += int(second.contains(points[first.contains(points)]).sum())
    return count * pitch**3
