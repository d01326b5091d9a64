"""A mesh with fewer vertices, for drawing."""

import numpy as np

from vitruv.arrays import Floats, Ints

GROWTH = 1.08
TRIES_WITH_PARTS_APART = 12


def coarsened(vertices: Floats, faces: Ints, most: int) -> tuple[Ints, Ints]:
    """Up to `most` of the (V, 3) vertices, by position, and the triangles among those.

    The vertices in one cell of a grid become one, if edges within the cell join them. So a hand that rests on a thigh
    stays apart from it, and the result serves every pose of a body.

    >>> kept, triangles = coarsened(np.eye(3), np.array([[0, 1, 2]]), 100)
    >>> kept.tolist(), triangles.tolist()
    ([0, 1, 2], [[0, 1, 2]])
    """
    if len(vertices) <= most:
        return np.arange(len(vertices)), faces
    a, b, c = vertices[faces].swapaxes(0, 1)
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2
    side, tries = float(np.sqrt(area / most)) or 1.0, 0
    while True:
        # A mesh of many loose parts, as STL files are, has too many groups at any size unless they may merge.
        groups = _groups(vertices, faces, side, parts_apart=tries < TRIES_WITH_PARTS_APART)
        count = int(groups.max()) + 1
        if count <= most:
            break
        tries += 1
        if count > 8 * most and tries < TRIES_WITH_PARTS_APART:
            tries = TRIES_WITH_PARTS_APART
        else:
            side *= GROWTH
    triangles = groups[faces]
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    _, distinct = np.unique(np.sort(triangles, axis=1) @ [count**2, count, 1], return_index=True)
    return _nearest_to_means(vertices, groups, count), triangles[distinct]


def _groups(vertices: Floats, faces: Ints, side: float, *, parts_apart: bool) -> Ints:
    x, y, z = ((vertices - vertices.min(axis=0)) // side).astype(np.int64).T
    groups = (x << 42) + (y << 21) + z
    if parts_apart:
        starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
        inside = groups[starts] == groups[ends]
        groups = _components(len(vertices), starts[inside], ends[inside])
    return np.unique(groups, return_inverse=True)[1]


def _components(count: int, starts: Ints, ends: Ints) -> Ints:
    """The lowest vertex that each is joined to. Cells are small, so this is quicker than importing SciPy's."""
    lowest = np.arange(count)
    while (lowest[starts] != lowest[ends]).any():
        np.minimum.at(lowest, starts, lowest[ends])
        np.minimum.at(lowest, ends, lowest[starts])
        lowest = lowest[lowest]
    return lowest


def _nearest_to_means(vertices: Floats, groups: Ints, count: int) -> Ints:
    sizes = np.bincount(groups, minlength=count)
    means = np.stack([np.bincount(groups, axis, count) for axis in vertices.T], axis=1) / sizes[:, None]
    order = np.lexsort([np.linalg.norm(vertices - means[groups], axis=1), groups])
    return np.asarray(order[np.cumsum(sizes) - sizes])
