"""Rendering only the part of an image in which a mesh can appear."""

from collections.abc import Sequence

import numpy as np

from vitruv.arrays import Array, Floats
from vitruv.geometry.meshes import Mesh

FARTHEST = 1e15


def is_renderable(matrix: Floats) -> bool:
    """Of a pose or a camera. Nothing shows with a larger entry than this, and no smaller one overflows a render."""
    return bool(np.abs(matrix).max() < FARTHEST)


def covering_window(rays: Sequence[Floats], size: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns in which any of the meshes can appear. One that reaches behind the camera has no bounds."""
    from vitruv.geometry.pose_kernels import pixel_bounds

    bounds = np.array([pixel_bounds(own) for own in rays])
    top, left = np.fmin(np.fmax(bounds[:, :2].min(axis=0), 0), size).astype(int).tolist()
    bottom, right = np.fmax(np.fmin(bounds[:, 2:].max(axis=0) + 2, size), 0).astype(int).tolist()
    return slice(top, bottom), slice(left, right)


def nearest_meshes(placed: Sequence[tuple[Mesh, Floats]], camera: Floats, size: tuple[int, ...]) -> Array:
    """Which of the meshes shows at each pixel, or -1. Each comes with its (3, 4) map into the camera's frame."""
    nearest, shown = np.zeros(size), np.full(size, -1, np.int16)
    for index, (mesh, into_camera) in enumerate(placed):
        if is_renderable(into_camera):
            rays = mesh.rays(into_camera, camera)
            window = covering_window([rays], size)
            depth, before = mesh.render_window(rays, window), nearest[window]
            wins = (depth > 0) & ((before == 0) | (depth < before))
            np.copyto(before, depth, where=wins)
            np.copyto(shown[window], index, where=wins)
    return shown
