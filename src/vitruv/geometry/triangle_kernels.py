"""Triangles as the tree keeps them."""

import math

import numpy as np

from vitruv.arrays import Floats, Ints
from vitruv.geometry.compiled import kernel


@kernel
def triangle_rows(corners: Floats, order: Ints) -> tuple[Floats, Floats, Floats]:
    """The (F, 3, 3) corners in `order` as rows, with the lowest and the highest corner of each one's box.

    A row has each edge's start, vector, outward normal and inverse squared length; and then the unit normal.
    """
    rows, lows, highs = np.empty((len(order), 33)), np.empty((len(order), 3)), np.empty((len(order), 3))
    for at in range(len(order)):
        own, row, longest = corners[order[at]], rows[at], 0.0
        for axis in range(3):
            lows[at, axis] = min(own[0, axis], own[1, axis], own[2, axis])
            highs[at, axis] = max(own[0, axis], own[1, axis], own[2, axis])
        for edge in range(3):
            square = 0.0
            for axis in range(3):
                row[10 * edge + axis] = own[edge, axis]
                row[10 * edge + 3 + axis] = own[(edge + 1) % 3, axis] - own[edge, axis]
                square += row[10 * edge + 3 + axis] ** 2
            row[10 * edge + 9] = 1 / square if square > 1e-300 else 0.0
            longest = max(longest, square)
        _cross(row, 3, 13, 30)
        area = math.sqrt(row[30] ** 2 + row[31] ** 2 + row[32] ** 2)
        for axis in range(30, 33):
            # A sliver's normal is rounding noise. With none, no point lies over its face.
            row[axis] = row[axis] / area if area > 1e-10 * longest else 0.0
        for edge in range(3):
            _cross(row, 10 * edge + 3, 30, 10 * edge + 6)
    return rows, lows, highs


@kernel
def _cross(row: Floats, a: int, b: int, product: int) -> None:
    row[product] = row[a + 1] * row[b + 2] - row[a + 2] * row[b + 1]
    row[product + 1] = row[a + 2] * row[b] - row[a] * row[b + 2]
    row[product + 2] = row[a] * row[b + 1] - row[a + 1] * row[b]
