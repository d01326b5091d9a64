"""The vote of 64 rays on whether a point is inside a mesh that is not closed. docs/geometry.md has the rule."""

from collections import defaultdict

import numpy as np

from vitruv.arrays import Array, Floats, Ints, lengths
from vitruv.geometry.meshes import Mesh
from vitruv.geometry.rotations import unit
from vitruv.geometry.tree import Tree, morton_order

INSIDE, OUTSIDE, UNDECIDED = 1, 0, -1
RAYS, QUORUM = 64, 16
FACES_FOR_AN_OPEN_EDGE = 16
"""With fewer, a patch is no quicker to cast rays at than the mesh."""


def _directions() -> Floats:
    """Evenly over the sphere, in an order in which every few are spread over it too: most points need only some."""
    rays = np.array([int(f"{ray:06b}"[::-1], 2) for ray in range(RAYS)])
    z, azimuth = 1 - (2 * rays + 1) / RAYS, (rays + 0.5) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(azimuth), np.sqrt(1 - z * z) * np.sin(azimuth), z])


DIRECTIONS = _directions()
_ACROSS = unit(np.cross(DIRECTIONS, [0, 0, 1]))
VIEWS = np.stack([_ACROSS, np.cross(DIRECTIONS, _ACROSS), DIRECTIONS]).transpose(0, 2, 1).copy()


def patch_of(mesh: Mesh) -> Tree | None:
    """A few triangles with which every edge would have an even number of faces: a cone over each hole."""
    points, faces = mesh.vertices, mesh.faces
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    edges = np.minimum(starts, ends) * len(points) + np.maximum(starts, ends)
    edges, uses = np.unique(edges[starts != ends], return_counts=True)
    if np.count_nonzero(uses & 1) * FACES_FOR_AN_OPEN_EDGE > len(faces):
        return None
    beside = defaultdict(list)
    for start, end in zip(*(side.tolist() for side in np.divmod(edges[uses & 1 == 1], len(points))), strict=True):
        beside[start].append(end)
        beside[end].append(start)
    cones = [points[None, [0, 0, 0]]]  # no ray hits it, and a tree needs one
    for first in list(beside):
        while beside[first]:
            rim = [first]
            while len(rim) == 1 or rim[-1] != first:
                rim.append(beside[rim[-1]].pop())
                beside[rim[-1]].remove(rim[-2])
            corners = points[rim]
            # Off the rim's plane, in which points of a grid would lie.
            apex = corners.mean(axis=0) + DIRECTIONS[5] * lengths(np.ptp(corners, axis=0)) / 100
            cones.append(np.stack([corners[:-1], corners[1:], np.tile(apex, (len(rim) - 1, 1))], axis=1))
    return Tree.of_triangles(np.concatenate(cones))


def vote(tree: Tree, patch: Tree | None, points: Floats, *, is_full: bool = True) -> Array:
    """Unless `is_full`, only `INSIDE` is exact: the count ends as soon as a point cannot be inside."""
    from vitruv.geometry.mesh_kernels import in_box

    # From beyond the box, about half of the rays point away from the mesh.
    near = in_box(tree.boxes[0], points)
    classes = np.full(len(points), OUTSIDE, np.int8)
    if not len(near):
        return classes
    near = near[morton_order(points.take(near, axis=0))]
    voters = points.take(near, axis=0)
    escaped, odd = _tally_with_patch(tree, patch, voters, is_full) if patch else _tally(tree, voters, is_full)
    is_outside = (escaped >= QUORUM) | ((escaped > 0) & (odd <= QUORUM))
    classes[near] = np.select([is_outside, (escaped == 0) & (odd > QUORUM)], [OUTSIDE, INSIDE], UNDECIDED)
    return classes


def _tally(tree: Tree, points: Floats, is_full: bool) -> tuple[Ints, Ints]:
    """The rays that hit nothing, and those that hit an odd number of faces. It stops once a point must be outside."""
    escaped, odd = np.zeros((2, len(points)), np.intp)
    chosen, voters = np.arange(len(points)), points
    for start in range(0, RAYS, 4):
        hits = np.array([_hits(tree, voters, direction) for direction in DIRECTIONS[start : start + 4]])
        escaped[chosen] += np.count_nonzero(hits == 0, axis=0)
        odd[chosen] += np.count_nonzero(hits & 1, axis=0)
        most_odd = odd[chosen] + RAYS - start - 4
        chosen = chosen[escaped[chosen] < _escapes_that_decide(most_odd, is_full)]
        if not len(chosen):
            break
        voters = points.take(chosen, axis=0)
    return escaped, odd


def _tally_with_patch(tree: Tree, patch: Tree, points: Floats, is_full: bool) -> tuple[Ints, Ints]:
    """The same, from far fewer rays at the mesh itself.

    All of a point's rays hit the patched mesh an odd number of times, or all an even one. So one ray at the mesh, and
    every ray at the small patch, show which rays are odd. Only the others can escape.
    """
    is_patched = np.array([_hits(patch, points, direction) & 1 == 1 for direction in DIRECTIONS])
    is_odd = is_patched ^ is_patched[0] ^ (_hits(tree, points, DIRECTIONS[0]) & 1 == 1)
    escaped, odd = np.zeros(len(points), np.intp), np.count_nonzero(is_odd, axis=0)
    enough = _escapes_that_decide(odd, is_full)
    for direction, is_own_odd in zip(DIRECTIONS, is_odd, strict=True):
        if len(chosen := np.flatnonzero(~is_own_odd & (escaped < enough))):
            escaped[chosen] += _hits(tree, points.take(chosen, axis=0), direction) == 0
    return escaped, odd


def _escapes_that_decide(most_odd: Ints, is_full: bool) -> Ints:
    if is_full:
        return np.where(most_odd > QUORUM, QUORUM, 1)
    return np.where(most_odd > QUORUM, 1, 0)


def _hits(tree: Tree, points: Floats, direction: Floats) -> Ints:
    from vitruv.geometry.mesh_kernels import count_hits

    return count_hits(tree.nodes, tree.boxes, tree.depth, tree.items, points, direction)
