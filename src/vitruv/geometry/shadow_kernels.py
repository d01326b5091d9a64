"""Kernels that show without casting it that a ray hits nothing: it starts above a coarse height map of the mesh."""

import math

import numpy as np

from vitruv.arrays import Array, Floats, Ints
from vitruv.geometry.compiled import kernel, unsigned

VOXELS = 160
"""Along the diagonal of the mesh's box, which is the unit of length here. The box's centre is the origin."""
REACH = 1.43 / VOXELS
"""No point of the surface is farther from a marked voxel's centre: 0.56 voxels to a sample, and 0.87 from there."""
SIDE = int(1 / REACH) + 7


@kernel
def surface_voxels(corners: Floats) -> Floats:
    """The centres of the voxels in which (F, 3, 3) triangles are sampled, in rows half a voxel apart."""
    marked, centres = np.zeros((VOXELS + 2, VOXELS + 2, VOXELS + 2), np.bool_), [0.0][:0]
    for face in range(len(corners)):
        start, longest = 0, 0.0
        for edge in range(3):
            square = 0.0
            for axis in range(3):
                square += (corners[face, edge, axis] - corners[face, edge - 1, axis]) ** 2
            if square > longest:
                start, longest = edge, square
        # Rows along the longest edge shrink towards the apex, so every point lies over the row before it.
        ax, ay, az = corners[face, start - 1, 0], corners[face, start - 1, 1], corners[face, start - 1, 2]
        ux, uy, uz = corners[face, start, 0] - ax, corners[face, start, 1] - ay, corners[face, start, 2] - az
        apex = start - 2
        vx, vy, vz = corners[face, apex, 0] - ax, corners[face, apex, 1] - ay, corners[face, apex, 2] - az
        area = math.sqrt((uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2)
        length = max(math.sqrt(longest), 1e-100)
        rows = int(area / length * 2 * VOXELS) + 1
        for row in range(rows):
            up = row / rows
            steps = int((1 - up) * length * 2 * VOXELS) + 1
            for step in range(steps):
                along = (1 - up) * (step + 0.5) / steps
                i = unsigned((ax + along * ux + up * vx + 0.5) * VOXELS + 1)
                j = unsigned((ay + along * uy + up * vy + 0.5) * VOXELS + 1)
                k = unsigned((az + along * uz + up * vz + 0.5) * VOXELS + 1)
                if not marked[i, j, k]:
                    marked[i, j, k] = True
                    centres.extend((i - 0.5, j - 0.5, k - 0.5))
    return np.asarray(np.array(centres).reshape(-1, 3) / VOXELS - 0.5)


@kernel
def height_maps(centres: Floats, views: Floats) -> Array:
    """(D, SIDE, SIDE), in `REACH`es: nothing of the surface over a cell is higher. `views` (D, 3, 3) look along z."""
    maps, tops = np.zeros((len(views), SIDE, SIDE), np.uint8), np.empty((SIDE, SIDE), np.uint8)
    for view in range(len(views)):
        tops[:] = 0
        for at in range(len(centres)):
            i, j, height = _cell(views, view, centres[at, 0], centres[at, 1], centres[at, 2])
            tops[i, j] = max(tops[i, j], height + 1)
        for i in range(1, SIDE - 1):
            for beside in range(i - 1, i + 2):
                own, row = maps[view, i], tops[beside]
                for j in range(SIDE - 2):
                    own[j + 1] = max(own[j + 1], row[j], row[j + 1], row[j + 2])
    return maps


@kernel
def count_escapes(maps: Array, views: Floats, points: Floats, enough: int) -> Ints:
    """How many of each point's rays start above their maps, up to `enough`. Points lie in the mesh's box."""
    counts = np.empty(len(points), np.intp)
    for at in range(len(points)):
        count = 0
        for view in range(len(views)):
            i, j, height = _cell(views, view, points[at, 0], points[at, 1], points[at, 2])
            count += height > maps[view, i, j]
            if count == enough:
                break
        counts[at] = count
    return counts


@kernel
def _cell(views: Floats, view: int, x: float, y: float, z: float) -> tuple[int, int, int]:
    return (
        unsigned((views[view, 0, 0] * x + views[view, 0, 1] * y + views[view, 0, 2] * z) * (1 / REACH) + SIDE / 2),
        unsigned((views[view, 1, 0] * x + views[view, 1, 1] * y + views[view, 1, 2] * z) * (1 / REACH) + SIDE / 2),
        int((views[view, 2, 0] * x + views[view, 2, 1] * y + views[view, 2, 2] * z) * (1 / REACH) + SIDE / 2),
    )
