"""Kernels that show without casting it that a ray hits nothing: it starts above a coarse height map of the mesh."""

import math

import numpy as np

from vitruv.arrays import Array, Floats, Ints
from vitruv.geometry.compiled import inlined, kernel, unsigned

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
    """D maps of SIDE x SIDE in a row, in `REACH`es: nothing of the surface over a cell is higher.

    `views` are (3, 3, D): for each ray, the rotation that turns it into z.
    """
    rays = views.shape[2]
    tops, cells, heights = np.zeros(rays * SIDE * SIDE, np.uint8), np.empty(rays, np.int32), np.empty(rays, np.int32)
    for at in range(len(centres)):
        _project(views, centres[at, 0], centres[at, 1], centres[at, 2], cells, heights)
        for ray in range(rays):
            tops[unsigned(cells[ray])] = max(tops[unsigned(cells[ray])], heights[ray] + 1)
    # Each map has an empty border, so a cell's neighbours never lie in another row or map.
    wide, maps = np.zeros_like(tops), np.zeros_like(tops)
    wide[1:-1] = np.maximum(np.maximum(tops[:-2], tops[1:-1]), tops[2:])
    maps[SIDE:-SIDE] = np.maximum(np.maximum(wide[: -2 * SIDE], wide[SIDE:-SIDE]), wide[2 * SIDE :])
    return maps


@kernel
def count_escapes(maps: Array, views: Floats, points: Floats) -> Ints:
    """How many of each point's rays start above their maps. Points lie in the mesh's box."""
    rays = views.shape[2]
    counts, cells, heights = np.empty(len(points), np.intp), np.empty(rays, np.int32), np.empty(rays, np.int32)
    for at in range(len(points)):
        _project(views, points[at, 0], points[at, 1], points[at, 2], cells, heights)
        count = 0
        for ray in range(rays):
            count += heights[ray] > maps[unsigned(cells[ray])]
        counts[at] = count
    return counts


@inlined
def _project(views: Floats, x: float, y: float, z: float, cells: Array, heights: Array) -> None:
    x, y, z = x / REACH, y / REACH, z / REACH
    for ray in range(len(cells)):
        i = np.int32(views[0, 0, ray] * x + views[0, 1, ray] * y + views[0, 2, ray] * z + SIDE / 2)
        j = np.int32(views[1, 0, ray] * x + views[1, 1, ray] * y + views[1, 2, ray] * z + SIDE / 2)
        cells[ray] = (ray * SIDE + i) * SIDE + j
        heights[ray] = np.int32(views[2, 0, ray] * x + views[2, 1, ray] * y + views[2, 2, ray] * z + SIDE / 2)
