"""Polygons as triangles."""

import numpy as np

from vitruv.arrays import Floats, Ints, dots

MOST_CONCAVE_CORNERS = 10_000


def triangulated(vertices: Floats, corners: Ints, sizes: Ints) -> Ints:
    """(F, 3) faces that cover the polygons and run the same way round. `corners` holds one polygon after another.

    A polygon becomes a fan about its first corner, as in other programs, unless that fan would reach outside it.

    >>> dart = np.array([[0.0, 0, 0], [2, 1, 0], [4, 0, 0], [2, 3, 0]])
    >>> sorted(triangulated(dart, np.arange(4), np.array([4])).tolist())
    [[0, 1, 3], [1, 2, 3]]
    """
    if sizes.min() < 3:
        raise ValueError("a face has fewer than three corners")
    if corners.min() < 0 or corners.max() >= len(vertices):
        raise ValueError(f"a face's index is not among its {len(vertices):,} vertices")
    if sizes.max() == 3:
        return corners.reshape(-1, 3)

    counts = sizes - 2
    starts, first_triangles = np.cumsum(sizes) - sizes, np.cumsum(counts) - counts
    owners = np.repeat(np.arange(len(sizes)), counts)
    second = starts[owners] + 1 + np.arange(len(owners)) - first_triangles[owners]
    fans = corners[np.stack([starts[owners], second, second + 1], axis=1)]

    a, b, c = vertices[fans].transpose(1, 0, 2)
    with np.errstate(all="ignore"):  # a vertex that is not finite is the caller's to refuse
        areas = np.cross(b - a, c - a)
        normals = np.add.reduceat(areas, first_triangles)
        is_folded = dots(areas, normals[owners]) < -1e-12 * dots(normals, normals)[owners]
    concave = np.unique(owners[is_folded])
    clipped = [_clipped(vertices, corners[starts[at] : starts[at] + sizes[at]], normals[at]) for at in concave]
    return np.concatenate([fans[~np.isin(owners, concave)], *clipped])


def _clipped(vertices: Floats, polygon: Ints, normal: Floats) -> Ints:
    from mapbox_earcut import triangulate_float64

    if len(polygon) > MOST_CONCAVE_CORNERS:
        raise ValueError(f"a concave face has over {MOST_CONCAVE_CORNERS:,} corners")
    flat = np.ascontiguousarray(np.delete(vertices[polygon], np.abs(normal).argmax(), axis=1))
    ears = triangulate_float64(flat, np.array([len(polygon)], np.uint32)).reshape(-1, 3).astype(np.intp)
    # Corners in rising order run as the polygon does.
    ears = np.sort(ears, axis=1).tolist()
    return polygon[np.array(ears + _slivers(ears, len(polygon)), np.intp).reshape(-1, 3)]


def _slivers(ears: list[list[int]], size: int) -> list[list[int]]:
    """Triangles of no area, where earcut has passed over corners on a line. Without them the mesh would not close."""
    if len(ears) == size - 2:
        return []
    edges = {edge for a, b, c in ears for edge in ((a, b), (b, c), (c, a))}
    edges |= {((corner + 1) % size, corner) for corner in range(size)}
    onward = {end: start for start, end in edges if (end, start) not in edges}
    slivers = []
    while onward:
        first, corner = onward.popitem()
        while (following := onward.pop(corner, first)) != first:
            slivers.append([first, corner, following])
            corner = following
    return slivers
