"""Nearest points between two clouds with no tree: each is cut into runs of sixteen, and runs meet runs.

float32 finds each neighbour, and float64 measures the distance to it. So rounding can only choose between two points
that are equally near to within 1e-7 of the scene's size.
"""

import numpy as np

from vitruv.arrays import Array, Floats
from vitruv.geometry.compiled import borrowing_kernel, inlined, unsigned
from vitruv.geometry.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    first_lane,
    highest_lane,
    least,
    load,
    lowest_lane,
    most,
    store,
    where,
)

LANES = np.arange(WIDTH, dtype=np.float32)


@borrowing_kernel
def pack(points: Floats, centre: Floats, runs: Array, boxes: Array) -> None:
    """Fill `runs` (R, 3, 16) with the points less the centre, and `boxes` (R / 16, 6, 16) with their bounds."""
    for run in range(len(runs)):
        for axis in range(3):
            for lane in range(WIDTH):
                at = run * WIDTH + lane
                runs[run, axis, lane] = (
                    points[unsigned(at if at < len(points) else len(points) - 1), axis] - centre[axis]
                )
            boxes[run // WIDTH, axis, run % WIDTH] = lowest_lane(load(runs[run, axis]))
            boxes[run // WIDTH, axis + 3, run % WIDTH] = highest_lane(load(runs[run, axis]))


@inlined
def _gap(low: Lanes, high: Lanes, other_low: Lanes, other_high: Lanes) -> Lanes:
    """The square of the gap between two intervals."""
    gap = most(most(low - other_high, other_low - high), 0.0)
    return gap * gap


@borrowing_kernel
def lower_to_nearest(
    points: Floats,
    runs: Array,
    boxes: Array,
    queries: Floats,
    asked: Array,
    squares: Floats,
    gaps: Array,
    packet: Array,
) -> None:
    """Lower each query's `squares` to its squared distance from the nearest point.

    `asked` are the queries' runs. `gaps` (R / 16, 16) and `packet` (16) are room to work in.
    """
    lanes = load(LANES)
    for own in range(len(asked)):
        start = own * WIDTH
        count = WIDTH if start + WIDTH <= len(queries) else len(queries) - start
        for lane in range(WIDTH):
            packet[lane] = squares[unsigned(start + lane)] if lane < count else 0.0
        # The margin keeps rounding from hiding a point that is just within the bound.
        x, y, z, best = load(asked[own, 0]), load(asked[own, 1]), load(asked[own, 2]), load(packet) * 1.001
        x0, y0, z0 = lowest_lane(x), lowest_lane(y), lowest_lane(z)
        x1, y1, z1 = highest_lane(x), highest_lane(y), highest_lane(z)
        cx, cy, cz = (x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2

        nearest, closest = lanes * 0.0, lanes + np.inf
        for group in range(len(boxes)):
            a0, b0, c0 = load(boxes[group, 0]), load(boxes[group, 1]), load(boxes[group, 2])
            a1, b1, c1 = load(boxes[group, 3]), load(boxes[group, 4]), load(boxes[group, 5])
            store(gaps[group], _gap(a0, a1, x0, x1) + _gap(b0, b1, y0, y1) + _gap(c0, c1, z0, z1))
            dx, dy, dz = (a0 + a1) * 0.5 - cx, (b0 + b1) * 0.5 - cy, (c0 + c1) * 0.5 - cz
            square = dx * dx + dy * dy + dz * dz
            nearest, closest = where(square < closest, lanes + group * WIDTH, nearest), least(square, closest)

        # The run with the nearest centre goes first, and leaves bounds that rule out most others by their gap alone.
        run = np.intp(highest_lane(where(lowest_lane(closest) < closest, 0.0, nearest)))
        found, worst, group = lanes * 0.0, highest_lane(best), 0
        while group < len(boxes):
            at, lane = unsigned(run) // unsigned(WIDTH), unsigned(run) % unsigned(WIDTH)
            store(gaps[at], where((lanes - lane) * (lanes - lane) < 0.5, np.inf, load(gaps[at])))
            square = _gap(x, x, boxes[at, 0, lane], boxes[at, 3, lane]) + _gap(
                y, y, boxes[at, 1, lane], boxes[at, 4, lane]
            )
            if any_lane(square + _gap(z, z, boxes[at, 2, lane], boxes[at, 5, lane]) < best):
                for item in range(WIDTH):
                    dx, dy = x - runs[unsigned(run), 0, item], y - runs[unsigned(run), 1, item]
                    dz = z - runs[unsigned(run), 2, item]
                    square = dx * dx + dy * dy + dz * dz
                    found, best = where(square < best, run * WIDTH + item, found), least(square, best)
                worst = highest_lane(best)
            while group < len(boxes) and not any_lane(load(gaps[unsigned(group)]) < worst):
                group += 1
            if group < len(boxes):
                run = group * WIDTH + np.intp(first_lane(load(gaps[unsigned(group)]) < worst))

        store(packet, found)
        for lane in range(count):
            point, query, exact = unsigned(packet[lane]), unsigned(start + lane), 0.0
            for axis in range(3):
                gap = queries[query, axis] - points[point, axis]
                exact += gap * gap
            if exact < squares[query]:
                squares[query] = exact
