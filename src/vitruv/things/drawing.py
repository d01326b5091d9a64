"""People and meshes as the tracks of a playback."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from vitruv.arrays import Bools, Floats, Ints, finite_rows
from vitruv.geometry import Mesh, Tree, fit_similarity
from vitruv.geometry.alignment import Similarity
from vitruv.geometry.coarsening import coarsened
from vitruv.harness.panels import Detail, Role, Track, thinned
from vitruv.things.humans import Human
from vitruv.things.pieces import joints_in, pieces

NO_FACES = np.empty((0, 3), np.intp)
MOST_DOTS = 400


def spread(values: Floats, has: Bools) -> Floats:
    """The rows of `values` in the places that `has` marks, with NaN in the others."""
    whole = np.full((len(has), *values.shape[1:]), np.nan)
    whole[has] = values
    return whole


def poses_of(fit: Similarity) -> Floats:
    """(..., 3, 4)."""
    linear = fit.scale[..., None, None] * fit.rotation
    return np.concatenate([linear.swapaxes(-1, -2), fit.translation[..., None]], axis=-1)


def procrustes_poses(pred: Floats, true: Floats) -> Floats:
    """Each frame's own fit of (F, N, 3) points. It is NaN where either side is."""
    has = finite_rows(pred + true)
    return spread(poses_of(fit_similarity(pred[has], true[has])), has)


class Outline(NamedTuple):
    """Which of a mesh's vertices are drawn, and the triangles among them. With none, they are drawn as dots."""

    kept: Ints
    faces: Ints

    @classmethod
    def of(cls, vertices: Floats, faces: Ints | None, most: int) -> Self:
        if faces is None or not len(faces) or not np.isfinite(vertices).all():
            return cls(thinned(len(vertices), min(most, MOST_DOTS)), NO_FACES)
        return cls(*coarsened(vertices, faces, most))

    def track(self, name: str, role: Role, vertices: Floats) -> Track:
        """From all the vertices, (F, V, 3)."""
        return Track.surface(name, role, vertices[:, self.kept], self.faces)


def mesh_outline(humans: Sequence[Human], rows: Ints, detail: Detail, faces: Ints | None = None) -> Outline | None:
    """One for all the humans, if they have the same mesh and its faces are known. `rows` are the first human's."""
    first = humans[0]
    if not first.vertex_count or any(human.vertex_count != first.vertex_count for human in humans):
        return None
    for model in (human.model for human in humans):
        if model and model.faces is not None and len(model.skinned.template) == first.vertex_count:
            return Outline.of(model.skinned.template, model.faces, detail.vertices)
    if faces is None or faces.max(initial=0) >= first.vertex_count:
        return None
    return Outline.of(next(pieces(first, rows[:1])).vertices()[0], faces, detail.vertices)


def human_track(name: str, role: Role, human: Human, rows: Ints, has: Bools, outline: Outline | None) -> Track:
    """Its mesh if there is an `outline`, else its limbs, else dots. `rows` are those of the frames that it `has`."""
    if outline is None and human.skeleton.count:
        return Track.of(name, role, spread(joints_in(human, rows), has), human.skeleton.bones)
    kept, faces = outline or Outline(thinned(human.vertex_count, MOST_DOTS), NO_FACES)
    vertices = [np.empty((0, len(kept), 3)), *(piece.vertices(kept) for piece in pieces(human, rows))]
    return Track.surface(name, role, spread(np.concatenate(vertices), has), faces)


def rigid_tracks(name: str, mesh: Mesh, true: Floats | None, pred: Floats | None, most: int) -> list[Track]:
    """One mesh at its true and its predicted (F, 3, 4) poses."""
    kept, faces = coarsened(mesh.vertices, mesh.faces, most)
    tracks = [] if true is None else [Track.rigid(f"true {name}", "truth", mesh.vertices[kept], faces, true)]
    if pred is not None:
        own = Track.rigid(f"predicted {name}", "prediction", mesh.vertices[kept], faces, pred)
        tracks.append(own.compared(tracks[0]) if tracks else own)
    return tracks


def changing_tracks(
    name: str,
    role: Role,
    meshes: Sequence[Mesh | None],
    most: int,
    errors: Callable[[int, Floats], Floats] | None = None,
) -> list[Track]:
    """A mesh for each frame, whose faces may change. `errors` gives those of a frame's (N, 3) points."""
    tracks, present = [], {frame: mesh for frame, mesh in enumerate(meshes) if mesh}
    while present:
        first = next(iter(present.values()))
        alike = [frame for frame, mesh in present.items() if _has_same_faces(mesh, first)]
        outline = Outline.of(first.vertices, first.faces, most)
        points = np.array([present.pop(frame).vertices[outline.kept] for frame in alike])
        track = Track.surface(name, role, points, outline.faces)
        if errors:
            track = track.coloured(np.array([errors(*frame) for frame in zip(alike, points, strict=True)]))
        tracks.append(track.only_at(alike))
    return tracks


def _has_same_faces(mesh: Mesh, other: Mesh) -> bool:
    return len(mesh.vertices) == len(other.vertices) and np.array_equal(mesh.faces, other.faces)


def distances_to(mesh: Mesh, points: Floats) -> Floats:
    return Tree.of_triangles(mesh.corners).nearest(points).distance
