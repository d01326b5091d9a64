"""Kernels of 6D poses: the worst point under the best symmetry, and the visible surface's discrepancy."""

import math

import numpy as np

from vitruv.arrays import Floats
from vitruv.geometry.compiled import inlined, kernel, unsigned


@inlined
def _mapped(maps: Floats, which: int, points: Floats, at: int, projects: bool) -> tuple[float, float, float]:
    x, y, z = points[at, 0], points[at, 1], points[at, 2]
    u = maps[which, 0, 0] * x + maps[which, 0, 1] * y + maps[which, 0, 2] * z + maps[which, 0, 3]
    v = maps[which, 1, 0] * x + maps[which, 1, 1] * y + maps[which, 1, 2] * z + maps[which, 1, 3]
    w = maps[which, 2, 0] * x + maps[which, 2, 1] * y + maps[which, 2, 2] * z + maps[which, 2, 3]
    return (u / w, v / w, 0.0) if projects else (u, v, w)


@inlined
def _square(maps: Floats, which: int, points: Floats, at: int, projects: bool) -> float:
    a, b = _mapped(maps, len(maps) - 1, points, at, projects), _mapped(maps, which, points, at, projects)
    square = (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2
    return math.inf if math.isnan(square) else square  # a point in the camera's own plane


@kernel
def least_worst_distance(maps: Floats, points: Floats, projects: bool) -> float:
    """Over all (3, 4) `maps` but the last, the least of the largest distances from where the last one puts a point.

    A scan's worst point is a witness: under each other map it bounds that map's result from below. So only a handful
    of maps are ever scanned.
    """
    bounds, best = np.zeros(len(maps) - 1), math.inf
    while bounds.min() < best:
        which, worst, witness = int(np.argmin(bounds)), -1.0, 0
        for at in range(unsigned(len(points))):
            square = _square(maps, which, points, at, projects)
            if square > worst:
                worst, witness = square, int(np.intp(at))
        best, bounds[which] = min(best, worst), math.inf
        for other in range(unsigned(len(bounds))):
            bounds[other] = max(bounds[other], _square(maps, other, points, witness, projects))
    return math.sqrt(best)


@kernel
def pixel_bounds(rays: Floats) -> tuple[float, float, float, float]:
    """The top, left, bottom and right of points given as (u z, v z, z). NaN if any is not in front of the camera."""
    top, left, bottom, right = math.inf, math.inf, -math.inf, -math.inf
    for at in range(unsigned(len(rays))):
        if rays[at, 2] <= 0:
            return math.nan, math.nan, math.nan, math.nan
        u, v = rays[at, 0] / rays[at, 2], rays[at, 1] / rays[at, 2]
        top, left, bottom, right = min(top, v), min(left, u), max(bottom, v), max(right, u)
    return top, left, bottom, right


@kernel
def surface_discrepancy(
    pred: Floats, gt: Floats, test: Floats, xs: Floats, ys: Floats, delta: float, diameter: float, taus: Floats
) -> Floats:
    """VSD at each tau, from three z-depth images and each column's and row's ray slope."""
    either, wrong = 0, np.zeros(len(taus))
    for row in range(len(ys)):
        for column in range(len(xs)):
            if not (pred[row, column] > 0 or gt[row, column] > 0):
                continue
            stretch = math.sqrt(xs[column] ** 2 + ys[row] ** 2 + 1)
            e, g, d = pred[row, column] * stretch, gt[row, column] * stretch, test[row, column] * stretch
            in_gt = g > 0 and (d == 0 or np.float32(g) - np.float32(d) <= delta)
            in_pred = e > 0 and (d == 0 or in_gt or np.float32(e) - np.float32(d) <= delta)
            if in_gt or in_pred:
                either += 1
                gap = abs(g - e) / diameter if in_gt and in_pred else math.inf
                for index in range(len(taus)):
                    wrong[index] += gap >= taus[index]
    return wrong / either if either else np.ones(len(taus))
