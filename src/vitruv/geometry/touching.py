"""Which points of one moving cloud touch another."""

import numpy as np

from vitruv.arrays import ArrayLike, all_finite, as_array
from vitruv.geometry.tree import Nearest, Tree, cloud, morton_order


def touching(points: ArrayLike, others: ArrayLike, radius: float) -> Nearest:
    """In each frame, the nearest of `others` (T, M, 3) within `radius` of each of `points` (T, N, 3) -> (T, N).

    Of equally near ones it is the lowest index.

    >>> touching([[[0, 0, 0], [9, 0, 0]]], [[[5, 0, 0], [0, 1, 0], [0, -1, 0]]], radius=2)
    Nearest(distance=array([[ 1., inf]]), index=array([[ 1, -1]]))
    """
    from vitruv.geometry.search_kernels import settle_ties
    from vitruv.geometry.touching_kernels import near_box

    first, second = as_array(points), as_array(others)
    if any(side.ndim != 3 or side.shape[2] != 3 or not side.size for side in (first, second)) or not radius >= 0:
        raise ValueError(f"expected (T, N, 3), (T, M, 3) and radius >= 0, got {first.shape}, {second.shape}, {radius}")
    if not (all_finite(first) and all_finite(second)):
        raise ValueError("a point is not finite")
    # Neighbours in one frame are mostly neighbours in the next, so one order suits every search.
    order = morton_order(cloud(first[0]))
    reach = radius * (1 + 1e-9) + 1e-150  # loose, so that the distance itself decides and no rounding does
    squares, found = np.full(first.shape[:2], reach * reach), np.full(first.shape[:2], -1)
    for frame, (own, other) in enumerate(zip(np.ascontiguousarray(first.take(order, 1), float), second, strict=True)):
        other = np.require(other, float, ("C", "A", "W"))
        if len(near := near_box(other, own, reach)):
            tree = Tree.of_cloud(other.take(near, axis=0))
            tree.search(own, squares[frame], found[frame])
            settle_ties(tree.nodes, tree.boxes, tree.depth, tree.items, near[tree.order], own, found[frame])
    distance, back = np.sqrt(squares), np.argsort(order)
    within = (found >= 0) & (distance <= radius)
    return Nearest(np.where(within, distance, np.inf).take(back, 1), np.where(within, found, -1).take(back, 1))
