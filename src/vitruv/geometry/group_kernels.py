"""Distances between corresponding points, summed by group in each frame."""

import math

import numpy as np

from vitruv.arrays import Array, Floats
from vitruv.geometry.compiled import kernel, summing_kernel


@summing_kernel
def _weighted(values: Floats, weights: Floats) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index] * weights[index]
    return total


@kernel
def sum_by_group(first: Array, second: Array, first_roots: Floats, second_roots: Floats, members: Floats) -> Floats:
    """(F, 2, G): each group's sum of distances as they are, and after each side subtracts its root (F, 3).

    A frame is a flat row x, y, z, x, ..., and `members` (G, N) holds 1 or 0.
    """
    groups, points = members.shape
    sums, plain, aligned = np.zeros((len(first), 2, groups)), np.empty(points), np.empty(points)
    is_used = [members[group].any() for group in range(groups)]
    for frame in range(len(first)):
        a, b = first[frame], second[frame]
        root_x, root_y, root_z = first_roots[frame, 0], first_roots[frame, 1], first_roots[frame, 2]
        true_x, true_y, true_z = second_roots[frame, 0], second_roots[frame, 1], second_roots[frame, 2]
        for point in range(points):
            ax, ay, az = np.float64(a[3 * point]), np.float64(a[3 * point + 1]), np.float64(a[3 * point + 2])
            bx, by, bz = np.float64(b[3 * point]), np.float64(b[3 * point + 1]), np.float64(b[3 * point + 2])
            x, y, z = ax - bx, ay - by, az - bz
            plain[point] = math.sqrt(x * x + y * y + z * z)
            # Each side's own root comes first, or a prediction that has diverged would round the truth away.
            x, y, z = (ax - root_x) - (bx - true_x), (ay - root_y) - (by - true_y), (az - root_z) - (bz - true_z)
            aligned[point] = math.sqrt(x * x + y * y + z * z)
        for group in range(groups):
            if is_used[group]:
                sums[frame, 0, group] = _weighted(plain, members[group])
                sums[frame, 1, group] = _weighted(aligned, members[group])
    return sums
