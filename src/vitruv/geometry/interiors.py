"""Inside and outside of meshes as people have them: closed in a wider sense than `Solid`'s, or judged by a vote."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from vitruv.arrays import Array, ArrayLike, Bools, Floats, Ints, as_floats, lengths
from vitruv.geometry.meshes import Mesh, posed
from vitruv.geometry.rotations import unit
from vitruv.geometry.shapes import joined, places_when_welded
from vitruv.geometry.solids import edge_uses, enclosed_volume, welded_faces, windings
from vitruv.geometry.tree import Tree, cloud
from vitruv.geometry.voting import INSIDE, OUTSIDE, QUORUM, UNDECIDED, VIEWS, patch_of, vote

MOST_REPEATED_AREA = 0.01
AUDIT_SAMPLES, AUDIT_OFFSET = 4096, 1e-4
WORTH_A_MAP = 256
"""So many votes take about as long as making the height maps."""


def why_not_closed(mesh: Mesh) -> str | None:
    """None if the mesh winds a whole number of times around every point, and bounds a volume.

    >>> why_not_closed(Mesh.of(np.eye(3), [[0, 1, 2]]))
    '3 edges that are open or whose faces run the same way'
    """
    faces = welded_faces(mesh)
    uses, forward = edge_uses(faces)
    if unbalanced := np.count_nonzero(uses != 2 * forward):
        return f"{unbalanced:,} edges that are open or whose faces run the same way"
    if enclosed_volume(mesh)[1]:
        return "no volume"
    areas = np.diff(mesh.running_areas, prepend=0)
    _, copies = _copies(places_when_welded(mesh)[1][mesh.faces])
    if (share := areas[copies > 1].sum() / areas.sum()) > MOST_REPEATED_AREA:
        return f"repeated faces over {share:.0%} of its area"
    return None


def _copies(faces: Ints) -> tuple[Ints, Ints]:
    """The first of each set of faces with the same three corners, and the size of each face's set."""
    corners = np.sort(faces, axis=1)
    order = np.lexsort(corners.T)
    is_first = np.concatenate([[True], np.diff(corners[order], axis=0).any(axis=1)])
    sets, copies = np.cumsum(is_first) - 1, np.empty(len(order), np.intp)
    copies[order] = np.bincount(sets)[sets]
    return order[is_first], copies


@dataclass(frozen=True)
class Interior:
    """What a mesh encloses. Build it once, and move the points into its frame."""

    mesh: Mesh
    is_voted: bool = False
    """Otherwise the mesh must be closed."""
    unstretched: "tuple[Interior, Floats] | None" = field(default=None, repr=False)
    """The interior that decides for this one, with the map into its frame."""

    @classmethod
    def voted(cls, meshes: Sequence[Mesh]) -> Self:
        whole = joined(meshes)
        places = places_when_welded(whole)[1]
        # Vertices keep their indices, so that the faces fit the same mesh in another pose.
        used, chosen = np.flatnonzero(np.bincount(whole.faces.ravel())), np.empty(len(whole.vertices), np.intp)
        chosen[places[used]] = used
        faces = chosen[places[whole.faces]]
        return cls(Mesh(whole.vertices, faces[_copies(faces)[0]]), is_voted=True)

    @cached_property
    def tree(self) -> Tree:
        return Tree.of_triangles(self.mesh.corners)

    def stretched(self, stretch: Floats) -> Self:
        """Under a (3, 3) map. Distances change with it; the rays of a vote stay as they were."""
        mesh = Mesh(self.mesh.vertices @ stretch.T, self.mesh.faces)
        return replace(self, mesh=mesh, unstretched=(self, as_floats(np.linalg.inv(stretch))))

    def classify(self, points: ArrayLike) -> Array:
        """`INSIDE`, `OUTSIDE` or `UNDECIDED` for each of the (N, 3) points.

        >>> from vitruv.geometry.meshes import BOX
        >>> Interior.voted([Mesh(BOX.vertices, BOX.faces[2:])]).classify([[0.5, 0.5, 0.5], [2, 0, 0]]).tolist()
        [-1, 0]
        """
        given = cloud(points, least=0)
        if self.unstretched:
            original, back = self.unstretched
            return original.classify(given @ back.T)
        if self.is_voted:
            return vote(self.tree, self._patch, given)
        return self.contains(given).astype(np.int8)

    def contains(self, points: Floats) -> Bools:
        """Where `classify` gives `INSIDE`. For a vote that is much quicker to tell."""
        if self.unstretched:
            original, back = self.unstretched
            return original.contains(points @ back.T)
        if self.is_voted:
            return np.asarray(vote(self.tree, self._patch, cloud(points, least=0), is_full=False) == INSIDE)
        return np.asarray(windings(self.tree, points) != 0)

    def sure_escapes(self, points: Floats) -> Ints:
        """A quick lower bound on how many rays of each point's vote hit nothing.

        With one a point is not inside, and with `QUORUM` it is outside.
        """
        from vitruv.geometry.mesh_kernels import in_box
        from vitruv.geometry.shadow_kernels import count_escapes

        if self.unstretched:
            original, back = self.unstretched
            return original.sure_escapes(points @ back.T)
        near, escapes = in_box(self.tree.boxes[0], points), np.full(len(points), QUORUM)
        escapes[near] = 0
        box = self.tree.boxes[0]
        if len(near) >= WORTH_A_MAP and lengths(box[3:] - box[:3]) > 1e-6 * np.abs(box).max():  # else rounding rules
            escapes[near] = count_escapes(self._height_maps, VIEWS, self._centred(points.take(near, axis=0)))
        return escapes

    @cached_property
    def _patch(self) -> Tree | None:
        return patch_of(self.mesh)

    @cached_property
    def _height_maps(self) -> Array:
        from vitruv.geometry.shadow_kernels import height_maps, surface_voxels

        return height_maps(surface_voxels(self._centred(self.mesh.corners)), VIEWS)

    def _centred(self, points: Floats) -> Floats:
        low, high = self.tree.boxes[0].reshape(2, 3)
        into_box = np.column_stack([np.eye(3), -(low + high) / 2]) / lengths(high - low)
        return posed(into_box, points.reshape(-1, 3)).reshape(points.shape)


def unresolved_share(interiors: Sequence[Interior]) -> float:
    """How much of their surface the vote cannot place: it leaves a side undecided, or finds both sides outside."""
    generator, unresolved = np.random.default_rng(0), 0
    areas = np.array([interior.mesh.running_areas[-1] for interior in interiors])
    if not areas.sum():
        return 1.0
    for interior, count in zip(interiors, generator.multinomial(AUDIT_SAMPLES, areas / areas.sum()), strict=True):
        if not interior.is_voted or not count:
            continue
        mesh = interior.mesh
        faces = np.searchsorted(mesh.running_areas, generator.random(count) * mesh.running_areas[-1], side="right")
        corners = mesh.vertices[mesh.faces[faces]]
        points = np.einsum("nc,nci->ni", generator.dirichlet(np.ones(3), count), corners)
        normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
        offsets = normals * AUDIT_OFFSET * lengths(np.ptp(mesh.vertices, axis=0))
        sides = interior.classify(np.concatenate([points + offsets, points - offsets])).reshape(2, count)
        unresolved += int(np.sum((sides == UNDECIDED).any(axis=0) | (sides == OUTSIDE).all(axis=0)))
    return unresolved / AUDIT_SAMPLES
