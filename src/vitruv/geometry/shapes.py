"""Making meshes: round primitives at one fixed resolution, welding and joining."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from vitruv.arrays import Floats, Ints
from vitruv.geometry.meshes import Mesh

SEGMENTS = 64
"""Around the axis. A sphere has half as many from pole to pole."""


@cache
def cylinder() -> Mesh:
    """Of radius 1 and length 1, centred on the origin, along z."""
    return _turned(np.ones(2), np.array([-0.5, -0.5, 0.5, 0.5]))


@cache
def sphere() -> Mesh:
    """Of radius 1."""
    return capsule(1, 0)


def capsule(radius: float, length: float) -> Mesh:
    """Centred on the origin, along z. `length` is between the centres of its two caps."""
    angles = np.linspace(0, np.pi / 2, SEGMENTS // 4 + 1)
    radii, heights = radius * np.cos(angles[:-1]), length / 2 + radius * np.sin(angles)
    return _turned(np.r_[radii[::-1], radii], np.r_[-heights[::-1], heights])


def _turned(radii: Floats, heights: Floats) -> Mesh:
    """Rings about z from the bottom up. The first and last of `heights` are the two poles, which have no radius."""
    angles, radii = np.arange(SEGMENTS) * 2 * np.pi / SEGMENTS, np.pad(radii, 1)[:, None]
    points = np.stack(np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights[:, None]), axis=-1)
    here = np.arange(len(heights) * SEGMENTS).reshape(-1, SEGMENTS)
    beside = np.roll(here, -1, axis=1)
    faces = np.stack([here[:-1], beside[:-1], beside[1:], here[:-1], beside[1:], here[1:]], axis=-1)
    return welded(Mesh.of(points.reshape(-1, 3), faces.reshape(-1, 3)))


def welded(mesh: Mesh) -> Mesh:
    """Equal vertices become one, and faces that then repeat a vertex are dropped. So are vertices that no face had.

    >>> welded(Mesh.of([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 0, 0]], [[0, 1, 2], [0, 1, 3]])).faces
    array([[0, 1, 2]])
    """
    points, places = places_when_welded(mesh)
    faces = places[mesh.faces]
    return Mesh.of(points, faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)])


def places_when_welded(mesh: Mesh) -> tuple[Floats, Ints]:
    """The different points that faces use, and where among them each vertex of a face is."""
    used = np.flatnonzero(np.bincount(mesh.faces.ravel()))
    order = used[np.lexsort(mesh.vertices[used].T)]
    points = mesh.vertices[order]
    is_new = np.concatenate([[True], (points[1:] != points[:-1]).any(axis=1)])
    places = np.empty(len(mesh.vertices), np.intp)
    places[order] = np.cumsum(is_new) - 1
    return points[is_new], places


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """One mesh with the vertices of all, in order."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]), np.concatenate(faces))
