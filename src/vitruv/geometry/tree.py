"""Exact nearest points and triangles, from one spatial tree."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from vitruv.arrays import Array, ArrayLike, Floats, Ints, all_finite, as_floats, shaped

POINTS_IN_A_LEAF, TRIANGLES_IN_A_LEAF = 32, 8
MOST_ITEMS = 1 << 30


class Nearest(NamedTuple):
    distance: Floats
    """Infinite where nothing lies within the radius."""
    index: Ints  # type: ignore[assignment]
    """-1 there. Of equidistant items, any one."""


def cloud(points: ArrayLike, least: int = 1) -> Floats:
    """(N, 3) points as kernels need them. A kernel must never see one that is not finite."""
    array = as_floats(points)
    if array.ndim != 2 or array.shape[1] != 3 or not least <= len(array) < MOST_ITEMS:
        raise ValueError(f"expected {'one or more ' * least}points of shape (N, 3), got {array.shape}")
    if not all_finite(array):
        raise ValueError("a point is not finite")
    return np.require(array, requirements=("C", "A", "W"))


def morton_order(points: Floats) -> Ints:
    """An order of a `cloud` in which consecutive points are near each other, as the kernels' queries should be."""
    from vitruv.geometry.tree_kernels import build

    return build(points, POINTS_IN_A_LEAF)[0] if len(points) else np.arange(0)


@dataclass(frozen=True)
class Tree:
    """Build it once for many queries.

    >>> Tree.of_points([[0, 0, 0], [3, 4, 0]]).nearest([[3, 4, 1], [0, 9, 0]], radius=2)
    Nearest(distance=array([ 1., inf]), index=array([ 1, -1]))
    """

    order: Ints
    """The index of each of `items` among those that were given."""
    items: Floats
    nodes: Array
    boxes: Floats
    depth: int

    @classmethod
    def of_points(cls, points: ArrayLike) -> Self:
        return cls.of_cloud(cloud(points))

    @classmethod
    def of_cloud(cls, given: Floats) -> Self:
        """From points that are a `cloud` already. For a small tree, checking them takes longer than building it."""
        from vitruv.geometry.tree_kernels import build, fit_boxes

        order, nodes, depth = build(given, POINTS_IN_A_LEAF)
        items = given.take(order, axis=0)
        return cls(order, items, nodes, fit_boxes(nodes, items, items), depth)

    @classmethod
    def of_triangles(cls, corners: ArrayLike) -> Self:
        """From (F, 3, 3) corners. One with no area counts as its edges."""
        from vitruv.geometry.tree_kernels import build, fit_boxes
        from vitruv.geometry.triangle_kernels import triangle_rows

        given = shaped(corners, 3, 3)
        given = cloud(given.reshape(-1, 3)).reshape(-1, 3, 3)
        order, nodes, depth = build((given[:, 0] + given[:, 1] + given[:, 2]) / 3, TRIANGLES_IN_A_LEAF)
        rows, lows, highs = triangle_rows(given, order)
        return cls(order, rows, nodes, fit_boxes(nodes, lows, highs), depth)

    def nearest(self, points: ArrayLike, radius: float = math.inf) -> Nearest:
        """For each of the (N, 3) points, the nearest item that is at most `radius` away."""
        if not radius >= 0:
            raise ValueError(f"expected a radius of 0 or more, got {radius}")
        given = cloud(points, least=0)
        order = morton_order(given)
        # The bound is loose, and the distance itself decides, so that squaring's rounding cannot.
        squares, rows = np.full(len(given), radius * radius * (1 + 1e-15) + 5e-324), np.full(len(given), -1)
        self.search(given.take(order, axis=0), squares, rows)
        within = (rows >= 0) & (np.sqrt(squares, out=squares) <= radius)
        found = Nearest(np.empty(len(given)), np.empty(len(given), np.intp))
        found.distance[order], found.index[order] = (
            np.where(within, squares, np.inf),
            np.where(within, self.order[rows], -1),
        )
        return found

    def squared_distances(self, other: "Tree") -> Floats:
        """From each point of `other`, in its own order, which is the one that suits a search."""
        squares = np.full(len(other.items), np.inf)
        self.search(other.items, squares, np.zeros(len(squares), np.intp))
        return squares

    def search(self, ordered: Floats, squares: Floats, rows: Ints) -> None:
        """The bare kernel: `squares` come in as bounds, and `rows` index `items`."""
        from vitruv.geometry.search_kernels import search

        search(self.nodes, self.boxes, self.depth, self.items, ordered, squares, rows)


def diameter(points: ArrayLike) -> float:
    """The largest distance between two of the (N, 3) points, exactly.

    >>> diameter([[0, 0, 0], [1, 1, 1], [3, 4, 0]])
    5.0
    """
    from vitruv.geometry.tree_kernels import widest_square

    tree = Tree.of_points(points)
    return math.sqrt(widest_square(tree.nodes, tree.boxes, tree.depth, tree.items))
