"""Kernels over triangles: sampling them, counting their windings around a point, and rendering their depth."""

import math

import numpy as np

from vitruv.arrays import Array, Bools, Floats, Ints
from vitruv.geometry.compiled import inlined, kernel, unsigned
from vitruv.geometry.lanes import WIDTH, Lanes, any_lane, least, load, most, store, where

TINY = 1e-300
"""Vectors have only `<`. Whatever this lets through is decided by the exact test."""


@kernel
def running_areas(vertices: Floats, faces: Ints) -> Floats:
    totals, total = np.empty(len(faces)), 0.0
    for face in range(len(faces)):
        a, b, c = unsigned(faces[face, 0]), unsigned(faces[face, 1]), unsigned(faces[face, 2])
        x, y, z = vertices[a, 0], vertices[a, 1], vertices[a, 2]
        ux, uy, uz = vertices[b, 0] - x, vertices[b, 1] - y, vertices[b, 2] - z
        vx, vy, vz = vertices[c, 0] - x, vertices[c, 1] - y, vertices[c, 2] - z
        total += math.sqrt((uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2) / 2
        totals[face] = total
    return totals


@kernel
def sample(vertices: Floats, faces: Ints, totals: Floats, draws: Floats) -> Floats:
    """A point for each row of three uniform draws. `totals` are the faces' running areas."""
    points, chosen, left = np.empty((len(draws), 3)), np.zeros(len(draws), np.intp), len(faces)
    # Every branch here would be a coin's toss. So all the binary searches take each step together, with none.
    while left > 1:
        half = left // 2
        for row in range(len(draws)):
            chosen[row] += half * (totals[unsigned(chosen[row] + half - 1)] <= draws[row, 0] * totals[-1])
        left -= half
    for row in range(len(draws)):
        face, is_outside = unsigned(chosen[row]), draws[row, 1] + draws[row, 2] > 1
        u, v = abs(is_outside - draws[row, 1]), abs(is_outside - draws[row, 2])
        for axis in range(3):
            a, b, c = vertices[faces[face, 0], axis], vertices[faces[face, 1], axis], vertices[faces[face, 2], axis]
            points[row, axis] = a + u * (b - a) + v * (c - a)
    return points


@kernel
def _lost(a: float, b: float) -> float:
    """What rounding takes from `a * b`, exactly (Dekker)."""
    a_high, b_high = a * 134217729.0 - (a * 134217729.0 - a), b * 134217729.0 - (b * 134217729.0 - b)
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


@kernel
def _turn(ax: float, ay: float, bx: float, by: float) -> tuple[float, int]:
    """Twice the signed area of the origin, a and b, and its exact sign.

    An origin that is on the line counts as moved by (e, e^2) for a vanishing e. Every triangle then agrees on where it
    is, so a ray through an edge or a vertex crosses the surface once.
    """
    area = ax * by - ay * bx
    if abs(area) <= 1e-9 * abs(ax * by):
        area += _lost(ax, by) - _lost(ay, bx)
    side = area or ay - by or bx - ax
    return area, int(side > 0) - int(side < 0)


@inlined
def _clearance(rows: Floats, at: int, x: Lanes, y: Lanes) -> Lanes:
    """Positive only where a point, seen from above, lies outside a triangle."""
    ax, ay, bx, by = rows[at, 0] - x, rows[at, 1] - y, rows[at, 10] - x, rows[at, 11] - y
    cx, cy = rows[at, 20] - x, rows[at, 21] - y
    # Rounding never changes the order of two products. It can only make them equal.
    a, b, c = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
    return least(most(most(a, b), c), 0.0 - least(least(a, b), c))


@kernel
def _crossing(rows: Floats, at: int, x: float, y: float, z: float) -> int:
    """1 where the ray along +z leaves through a triangle, -1 where it enters, and else 0."""
    ax, ay, bx, by = rows[at, 0] - x, rows[at, 1] - y, rows[at, 10] - x, rows[at, 11] - y
    cx, cy = rows[at, 20] - x, rows[at, 21] - y
    (of_a, sign), (of_b, second), (of_c, third) = _turn(bx, by, cx, cy), _turn(cx, cy, ax, ay), _turn(ax, ay, bx, by)
    height = of_a * (rows[at, 2] - z) + of_b * (rows[at, 12] - z) + of_c * (rows[at, 22] - z)
    return int(sign * ((sign == second) & (sign == third) & (sign * height > 0)))


@kernel
def in_box(box: Floats, points: Floats) -> Ints:
    found, count = np.empty(len(points), np.intp), 0
    for at in range(len(points)):
        x, y, z = points[at, 0], points[at, 1], points[at, 2]
        found[count] = at
        count += (box[0] <= x) & (x <= box[3]) & (box[1] <= y) & (y <= box[4]) & (box[2] <= z) & (z <= box[5])
    return found[:count]


@kernel
def winding_numbers(nodes: Array, boxes: Floats, depth: int, rows: Floats, points: Floats) -> Array:
    """The sum of the signed crossings of each point's ray along +z with a tree of triangle rows.

    It is quick only if neighbouring `points` are near each other as seen from above.
    """
    windings, stack, packet = np.zeros(len(points), np.int32), np.empty(depth + 1, np.int32), np.empty((4, WIDTH))
    for start in range(0, len(points), WIDTH):
        for lane in range(WIDTH):
            for axis in range(3):
                packet[axis, lane] = points[min(start + lane, len(points) - 1), axis]
        x, y, z = load(packet[0]), load(packet[1]), load(packet[2])
        stack[0], size = 0, 1
        while size:
            size -= 1
            node = unsigned(stack[unsigned(size)])
            aside = most(most(boxes[node, 0] - x, x - boxes[node, 3]), most(boxes[node, 1] - y, y - boxes[node, 4]))
            if not any_lane(most(aside, z - boxes[node, 5]) < TINY):
                continue
            child = nodes[node, 2]
            if child:
                stack[unsigned(size)], stack[unsigned(size + 1)] = child, child + 1
                size += 2
                continue
            for at in range(unsigned(nodes[node, 0]), unsigned(nodes[node, 1])):
                clearance = _clearance(rows, at, x, y)
                if any_lane(clearance < TINY):
                    store(packet[3], clearance)
                    for own in range(min(WIDTH, len(points) - start)):
                        if packet[3, own] <= 0:
                            windings[start + own] += _crossing(rows, at, packet[0, own], packet[1, own], packet[2, own])
    return windings


@kernel
def count_hits(nodes: Array, boxes: Floats, depth: int, rows: Floats, points: Floats, direction: Floats) -> Ints:
    """How many triangles each point's ray hits, whichever way they face. No part of `direction` may be 0.

    Space is sheared so that the ray runs along +z, where `_crossing` is exact. Neighbouring `points` should be near.
    """
    hits, stack, packet = np.empty(len(points), np.intp), np.empty(depth + 1, np.int32), np.empty((7, WIDTH))
    lean_x, lean_y, up = direction[0] / direction[2], direction[1] / direction[2], np.sign(direction[2])
    per_x, per_y, per_z = 1 / direction[0], 1 / direction[1], 1 / direction[2]
    entry_x, entry_y, entry_z = unsigned(3 * (per_x < 0)), unsigned(1 + 3 * (per_y < 0)), unsigned(2 + 3 * (per_z < 0))
    exit_x, exit_y, exit_z = unsigned(3 * (per_x > 0)), unsigned(1 + 3 * (per_y > 0)), unsigned(2 + 3 * (per_z > 0))
    slack, sheared = 1e-9 * np.abs(boxes[0]).max(), np.empty((1, 23))
    for start in range(0, len(points), WIDTH):
        for lane in range(WIDTH):
            for axis in range(3):
                packet[axis, lane] = points[min(start + lane, len(points) - 1), axis]
        x, y, z = load(packet[0]), load(packet[1]), load(packet[2])
        u, v, w, count = x - lean_x * z, y - lean_y * z, up * z, 0.0 * z
        stack[0], size = 0, 1
        while size:
            size -= 1
            node = unsigned(stack[unsigned(size)])
            enters = most((boxes[node, entry_x] - x) * per_x, (boxes[node, entry_y] - y) * per_y)
            leaves = least((boxes[node, exit_x] - x) * per_x, (boxes[node, exit_y] - y) * per_y)
            enters = most(enters, most((boxes[node, entry_z] - z) * per_z, 0.0))
            if not any_lane(enters - slack < least(leaves, (boxes[node, exit_z] - z) * per_z)):
                continue
            child = nodes[node, 2]
            if child:
                stack[unsigned(size)], stack[unsigned(size + 1)] = child, child + 1
                size += 2
                continue
            for at in range(unsigned(nodes[node, 0]), unsigned(nodes[node, 1])):
                for corner in (0, 10, 20):
                    sheared[0, corner] = rows[at, corner] - lean_x * rows[at, corner + 2]
                    sheared[0, corner + 1] = rows[at, corner + 1] - lean_y * rows[at, corner + 2]
                    sheared[0, corner + 2] = up * rows[at, corner + 2]
                clearance = _clearance(sheared, 0, u, v)
                if not any_lane(clearance < TINY):
                    continue
                count = count + where(most(clearance, _depth_below(sheared, u, v, w)) < 0.0, 1.0, 0.0)
                if any_lane(most(clearance, 0.0 - clearance) < TINY):  # a ray meets an edge
                    store(packet[3], clearance), store(packet[4], u), store(packet[5], v), store(packet[6], w)
                    for own in range(WIDTH):
                        sign = _crossing(sheared, 0, packet[4, own], packet[5, own], packet[6, own])
                        packet[3, own] = abs(sign) if packet[3, own] == 0 else 0
                    count = count + load(packet[3])
        store(packet[3], count)
        for own in range(min(WIDTH, len(points) - start)):
            hits[start + own] = int(packet[3, own])
    return hits


@inlined
def _depth_below(rows: Floats, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    """Negative where the plane of the first triangle passes above a point."""
    ax, ay, bx, by = rows[0, 0] - x, rows[0, 1] - y, rows[0, 10] - x, rows[0, 11] - y
    cx, cy = rows[0, 20] - x, rows[0, 21] - y
    a, b, c = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
    return (a * (z - rows[0, 2]) + b * (z - rows[0, 12]) + c * (z - rows[0, 22])) * (a + b + c)


@kernel
def mark_enclosed(vertices: Floats, faces: Ints, cells: Bools) -> None:
    """Set the cells (X, Y, Z) around which a closed mesh winds. Each cell's centre lies at its own indices."""
    steps, rows = np.zeros(cells.shape, np.int16), np.empty((1, 23))
    for face in range(len(faces)):
        for corner in range(3):
            for axis in range(3):
                rows[0, 10 * corner + axis] = vertices[faces[face, corner], axis]
        ax, ay, az, bx, by, bz = rows[0, 0], rows[0, 1], rows[0, 2], rows[0, 10], rows[0, 11], rows[0, 12]
        cx, cy, cz = rows[0, 20], rows[0, 21], rows[0, 22]
        i_start, i_stop = _cells_between(min(ax, bx, cx), max(ax, bx, cx), cells.shape[0])
        j_start, j_stop = _cells_between(min(ay, by, cy), max(ay, by, cy), cells.shape[1])
        for i in range(i_start, i_stop):
            for j in range(j_start, j_stop):
                sign = _crossing(rows, 0, float(i), float(j), 0.0)
                if sign:
                    a, b = (bx - i) * (cy - j) - (by - j) * (cx - i), (cx - i) * (ay - j) - (cy - j) * (ax - i)
                    c = (ax - i) * (by - j) - (ay - j) * (bx - i)
                    height = cz + (a * (az - cz) + b * (bz - cz)) / (a + b + c) if a + b + c else cz
                    steps[i, j, math.ceil(min(max(height, 1.0), cells.shape[2])) - 1] += sign
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            winding = 0
            for k in range(cells.shape[2] - 1, -1, -1):
                winding += steps[i, j, k]
                cells[i, j, k] |= winding != 0


@inlined
def _cells_between(low: float, high: float, count: int) -> tuple[int, int]:
    return math.ceil(min(max(low, 0.0), count)), math.floor(max(min(high, count - 1.0), -1.0)) + 1


@kernel
def rasterise(rays: Floats, faces: Ints, left: int, top: int, depth: Floats) -> None:
    """Fill `depth`, a window of the image at (left, top), with each pixel centre's nearest hit. 0 is no hit.

    `rays` are the vertices as (u z, v z, z), with pixel centres at whole u and v. Edge functions in this form give
    perspective-correct depth, and need no clipping where a triangle reaches behind the camera.
    """
    right, bottom = left + depth.shape[1] - 1.0, top + depth.shape[0] - 1.0
    spans = np.empty((len(rays), 4), np.int32)
    for at in range(len(rays)):
        if rays[at, 2] > 0:
            u, v = (
                min(max(rays[at, 0] / rays[at, 2], left - 1.0), right + 1),
                min(max(rays[at, 1] / rays[at, 2], top - 1.0), bottom + 1),
            )
            spans[at, 0], spans[at, 1] = max(math.ceil(u - 1e-9), left), max(math.ceil(v - 1e-9), top)
            spans[at, 2], spans[at, 3] = min(math.floor(u + 1e-9), right), min(math.floor(v + 1e-9), bottom)
        else:
            spans[at, 0], spans[at, 1], spans[at, 2], spans[at, 3] = left, top, right, bottom
    # Triangles are about a pixel large, so a branch on whether one is hit is a coin's toss. Both passes avoid it.
    covering, count = np.empty((len(faces) + 1, 5), np.int32), 0
    for face in range(len(faces)):
        a, b, c = unsigned(faces[face, 0]), unsigned(faces[face, 1]), unsigned(faces[face, 2])
        u_first, v_first = min(spans[a, 0], spans[b, 0], spans[c, 0]), min(spans[a, 1], spans[b, 1], spans[c, 1])
        u_last, v_last = max(spans[a, 2], spans[b, 2], spans[c, 2]), max(spans[a, 3], spans[b, 3], spans[c, 3])
        row = covering[unsigned(count)]
        row[0], row[1], row[2], row[3], row[4] = face, u_first, v_first, u_last, v_last
        count += (u_first <= u_last) & (v_first <= v_last) & (max(rays[a, 2], rays[b, 2], rays[c, 2]) > 0)
    depth[:] = np.inf
    for at in range(count):
        face, u_first, v, u_last, v_last = covering[at]
        a, b, c = unsigned(faces[face, 0]), unsigned(faces[face, 1]), unsigned(faces[face, 2])
        of_a, of_b, of_c, u = _cross(rays, b, c), _cross(rays, c, a), _cross(rays, a, b), u_first
        while v <= v_last:
            first, second = of_a[0] * u + of_a[1] * v + of_a[2], of_b[0] * u + of_b[1] * v + of_b[2]
            third = of_c[0] * u + of_c[1] * v + of_c[2]
            z = (first * rays[a, 2] + second * rays[b, 2] + third * rays[c, 2]) / (first + second + third)
            is_hit = ((min(first, second, third) >= 0) | (max(first, second, third) <= 0)) & (z > 0)
            pixel = unsigned(v - top), unsigned(u - left)
            depth[pixel] = min(depth[pixel], z if is_hit else np.inf)
            u, v = u_first if u == u_last else u + 1, v + (u == u_last)
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            depth[v, u] = depth[v, u] if depth[v, u] < np.inf else 0.0


@inlined
def _cross(rays: Floats, a: int, b: int) -> tuple[float, float, float]:
    ax, ay, az, bx, by, bz = rays[a, 0], rays[a, 1], rays[a, 2], rays[b, 0], rays[b, 1], rays[b, 2]
    return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
