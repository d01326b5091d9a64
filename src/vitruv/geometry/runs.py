"""Nearest distances between clouds whose order is known to keep neighbours together.

A rigid or skinned mesh keeps such an order in every pose, so it needs no tree for each.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vitruv.arrays import Array, Floats, Ints

RUN = 16
MOST_POINTS = 1 << 24
"""float32 counts no further."""
_NOWHERE = np.repeat(np.array([np.inf, -np.inf], np.float32), 3 * RUN).reshape(1, 6, RUN)


@dataclass(frozen=True, slots=True)
class Runs:
    """A cloud, in runs of sixteen consecutive points. It is quick only if those are near each other.

    >>> points = np.array([[0.0, 0, 0], [3, 4, 0]])
    >>> Runs.of(points[:1], centre=points[0]).squared_distances(Runs.of(points, centre=points[0]))
    array([ 0., 25.])
    """

    points: Floats
    runs: Array
    boxes: Array
    outer: Array

    @classmethod
    def of(cls, points: Floats, centre: Floats) -> Self:
        """`points` are finite, (N, 3). Clouds that will meet share a `centre`, near which float32 is most exact."""
        from vitruv.geometry.run_kernels import pack

        if points.ndim != 2 or points.shape[1] != 3 or not 0 < len(points) <= MOST_POINTS:
            raise ValueError(f"expected up to {MOST_POINTS:,} points of shape (N, 3), got {points.shape}")
        runs = np.empty((-(-len(points) // RUN), 3, RUN), np.float32)
        boxes = _empty_boxes(len(runs))
        outer = _empty_boxes(len(boxes))
        pack(points, centre, runs, boxes, outer)
        return cls(points, runs, boxes, outer)

    def squared_distances(self, other: "Runs", at_most: Floats | float = np.inf) -> Floats:
        """From each point of `other` to the nearest one here. A low `at_most` saves most of the search."""
        from vitruv.geometry.run_kernels import lower_to_nearest

        squares, room = np.full(len(other.points), at_most), np.empty((len(self.outer) + 1, RUN), np.float32)
        own = self.points, self.runs, self.boxes, self.outer
        lower_to_nearest(*own, other.points, other.runs, squares, room[1:], room[0])
        return squares


def _empty_boxes(count: int) -> Array:
    """Room for so many boxes, sixteen to a row. An unused one is infinitely far from everything."""
    return _NOWHERE.repeat(-(-count // RUN), axis=0)


def order_in_runs(points: Floats) -> Ints:
    """An order with compact runs, by halving the widest side."""
    order, columns, parts = np.arange(len(points)), points.T.copy(), [(0, len(points))]
    while parts:
        start, stop = parts.pop()
        if stop - start > RUN:
            whole = RUN * RUN if stop - start > RUN * RUN else RUN  # so that each group of runs is compact too
            own, half = columns.take(order[start:stop], axis=1), -(-(stop - start) // (2 * whole)) * whole
            along = own[(own.max(axis=1) - own.min(axis=1)).argmax()]
            order[start:stop] = order[start:stop][along.argsort(kind="stable")]
            parts += [(start, start + half), (start + half, stop)]
    return order
