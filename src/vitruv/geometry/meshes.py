"""Triangle meshes: surface samples and depth images."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Self

import numpy as np

from vitruv.arrays import ArrayLike, Floats, Ints, all_finite, as_floats, shaped
from vitruv.geometry.tree import cloud

MOST_PIXELS = 1 << 28


@dataclass(frozen=True)
class Mesh:
    """Make one with `Mesh.of`, which checks what the kernels rely on."""

    vertices: Floats
    faces: Ints

    @classmethod
    def of(cls, vertices: ArrayLike, faces: ArrayLike) -> Self:
        points, corners = cloud(vertices), as_floats(faces)
        if corners.ndim != 2 or corners.shape[1] != 3 or not len(corners):
            raise ValueError(f"expected one or more faces of shape (F, 3), got {corners.shape}")
        if not ((corners >= 0) & (corners < len(points)) & (corners == np.floor(corners))).all():
            raise ValueError(f"a face's index is not a whole number from 0 to {len(points) - 1}")
        return cls(points, corners.astype(np.intp, order="C"))

    @property
    def corners(self) -> Floats:
        return self.vertices.take(self.faces, axis=0)

    @cached_property
    def running_areas(self) -> Floats:
        from vitruv.geometry.mesh_kernels import running_areas

        return running_areas(self.vertices, self.faces)

    def sample(self, count: int, seed: int | np.random.Generator = 0) -> Floats:
        """(count, 3) points, uniform over the surface.

        >>> Mesh.of(np.eye(3), [[0, 1, 2]]).sample(2).sum(axis=1).round(9)
        array([1., 1.])
        """
        from vitruv.geometry.mesh_kernels import sample

        if not self.running_areas[-1]:
            raise ValueError("the mesh has no area")
        return sample(self.vertices, self.faces, self.running_areas, np.random.default_rng(seed).random((count, 3)))

    def render_depth(self, pose: ArrayLike, camera: ArrayLike, size: tuple[int, int]) -> Floats:
        """The z-depth image of `size` (height, width), 0 for background, from both sides of each triangle.

        `pose` is `[R | t]` into OpenCV's camera frame. Of the 3 x 3 `camera`, skew is not used. Pixel (u, v)
        samples the image point (u + 0.5, v + 0.5).
        """
        return self.render_window(self.rays(pose, camera), (slice(0, size[0]), slice(0, size[1])))

    def rays(self, pose: ArrayLike, camera: ArrayLike) -> Floats:
        """Each vertex as (u z, v z, z), where whole u and v are pixel centres."""
        (fx, _, cx), (_, fy, cy), _ = shaped(camera, 3, 3)
        into = np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]]) @ pose_matrix(pose)
        if not all_finite(into):
            raise ValueError("the pose or the camera is not finite")
        return posed(into, self.vertices)

    def render_window(self, rays: Floats, window: tuple[slice, slice]) -> Floats:
        from vitruv.geometry.mesh_kernels import rasterise

        height, width = (side.stop - side.start for side in window)
        if min(height, width) < 0 or height * width > MOST_PIXELS or rays.shape != self.vertices.shape:
            raise ValueError(f"expected a ray for each vertex and up to {MOST_PIXELS:,} pixels, got {height} x {width}")
        depth = np.empty((height, width))
        rasterise(rays, self.faces, window[1].start, window[0].start, depth)
        return depth


def posed(pose: Floats, points: Floats) -> Floats:
    from vitruv.geometry.distance_kernels import transformed

    return transformed(points, np.array(pose, order="C"))


def pose_matrix(pose: ArrayLike) -> Floats:
    """`[R | t]` as (3, 4), from that or from (4, 4). R is used as given, even where it is not quite a rotation."""
    matrix = as_floats(pose)
    if matrix.shape not in ((3, 4), (4, 4)):
        raise ValueError(f"expected a pose [R | t] of shape (3, 4) or (4, 4), got {matrix.shape}")
    return matrix[:3]


_SIDES = (0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)
BOX = Mesh.of(
    list(product((0, 1), repeat=3)),
    [(a, b, c) for a, *rest in _SIDES for b, c in pairwise(rest)],
)
"""The unit cube, facing outwards."""
