"""A target's true and estimated poses, as outlines on the depth image and as meshes in space."""

from collections.abc import Sequence

import numpy as np

from vitruv.arrays import Array, Bools, Floats
from vitruv.geometry.coarsening import coarsened
from vitruv.geometry.meshes import Mesh
from vitruv.geometry.windows import is_renderable
from vitruv.harness.panels import BOX_EDGES, Detail, Panel, Picture, Playback, Role, Track, box_around, moved
from vitruv.protocols.bop.errors import Scene
from vitruv.things.drawing import distances_to

COLOURS = {"truth": (0, 158, 115), "prediction": (213, 94, 0)}
MOST_POSES = 12
MARGIN = 20


def panels(objects: Sequence[tuple[Scene, Floats]], detail: Detail) -> list[Panel]:
    """Each of one image's objects comes with its estimates."""
    if not objects:
        return []
    scene = objects[0][0]
    camera, size = scene.truth.camera, scene.size[::-1]
    sides: dict[Role, list[tuple[Mesh, Floats]]] = {
        "truth": [(own.model.mesh, pose) for own, _ in objects for pose in own.truth.poses],
        "prediction": [
            (own.model.mesh, pose)
            for own, estimates in objects
            for pose in estimates[: len(own.truth.poses)]
            if is_renderable(pose)
        ],
    }
    shown = [(role, number, *one) for role, own in sides.items() for number, one in enumerate(own[:MOST_POSES], 1)]
    tracks = [
        _track(f"{role} {number}", role, mesh, pose, sides["truth"], detail) for role, number, mesh, pose in shown
    ]
    title = "Each pose, coloured by the distance from the true surface" if detail.is_fine else "A box at each pose"
    in_space = Playback(title, [scene.truth.key[1]], tracks, "-y", "mm")
    if scene.depth is None:
        return [in_space]
    masks = [(role, mesh.render_depth(pose, camera, size) > 0) for role, _, mesh, pose in shown]
    rows, columns = np.nonzero(np.any([mask for _, mask in masks], axis=0))
    if not len(rows):
        return [in_space]
    crop = tuple(slice(max(side.min() - MARGIN, 0), side.max() + MARGIN) for side in (rows, columns))
    grey = _shaded(scene.depth[crop])
    zoom = max(detail.pixels // max(grey.shape), 1)
    pixels = np.dstack([grey.repeat(zoom, 0).repeat(zoom, 1)] * 3)
    for role, mask in masks:
        pixels[_outline(mask[crop].repeat(zoom, 0).repeat(zoom, 1))] = COLOURS[role]
    return [
        Picture.of("True (green) and estimated (orange) outlines on the depth image", pixels, (), detail.pixels),
        in_space,
    ]


def _track(
    name: str, role: Role, mesh: Mesh, pose: Floats, true: Sequence[tuple[Mesh, Floats]], detail: Detail
) -> Track:
    """The distance is to the nearest true instance's surface, so that a symmetric twin of a pose looks right."""
    if not detail.is_fine:
        return Track.of(name, role, box_around(mesh.vertices, pose[None]), BOX_EDGES)
    kept, faces = coarsened(mesh.vertices, mesh.faces, 2 * detail.vertices // min(len(true), MOST_POSES))
    track = Track.rigid(name, role, mesh.vertices[kept], faces, pose[None])
    if role == "truth":
        return track
    instances = [own for other, own in true if other is mesh]
    nearest = min(instances, key=lambda own: float(np.linalg.norm(own[:, 3] - pose[:, 3])))
    in_model = (moved(mesh.vertices[kept], pose) - nearest[:, 3]) @ nearest[:, :3]
    return track.coloured(distances_to(mesh, in_model)[None])


def _shaded(depth: Array) -> Array:
    """Nearer is lighter, and black is no measurement."""
    ends = np.percentile(depth[depth > 0], [2, 98]) if (depth > 0).any() else (0, 0)
    return np.where(depth > 0, np.interp(depth, ends, (240, 70)), 0).astype(np.uint8)


def _outline(mask: Bools) -> Bools:
    around = np.pad(mask, 2)
    return mask & ~(around[:-4, 2:-2] & around[4:, 2:-2] & around[2:-2, :-4] & around[2:-2, 4:])
