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
    highest_lane,
    lane_bits,
    least,
    load,
    lowest_bit,
    lowest_lane,
    most,
    store,
    where,
)

Point = tuple[float, float, float]

LANES = np.arange(WIDTH, dtype=np.float32)
FARTHEST = 1e18
"""Coordinates are cut to this, so that every square is finite in float32 and an unused box is never the nearest."""


@borrowing_kernel
def pack(points: Floats, centre: Floats, runs: Array, boxes: Array, outer: Array) -> None:
    """Fill `runs` (R, 3, 16) with the points less the centre, and `boxes` (R / 16, 6, 16) with their bounds.

    Sixteen runs make a group, and `outer` (R / 256, 6, 16) gets the bounds of the groups.
    """
    last = unsigned(len(points) - 1)
    for axis in range(3):
        middle = centre[axis]
        for run in range(unsigned(len(runs))):
            start = run * unsigned(WIDTH)
            if start + unsigned(WIDTH) <= last:  # without a test for each point, this loop is twice as fast
                for lane in range(unsigned(WIDTH)):
                    runs[run, axis, lane] = points[start + lane, axis] - middle
            else:
                for lane in range(unsigned(WIDTH)):
                    runs[run, axis, lane] = points[start + lane if start + lane < last else last, axis] - middle
        for run in range(len(runs)):
            values = least(most(load(runs[unsigned(run), axis]), -FARTHEST), FARTHEST)
            store(runs[unsigned(run), axis], values)
            _set_bounds(boxes, run, axis, values, values)
        for group in range(len(boxes)):
            _set_bounds(outer, group, axis, load(boxes[group, axis]), load(boxes[group, axis + 3]))


@inlined
def _set_bounds(boxes: Array, box: int, axis: int, lows: Lanes, highs: Lanes) -> None:
    row, lane = unsigned(box) // unsigned(WIDTH), unsigned(box) % unsigned(WIDTH)
    boxes[row, axis, lane], boxes[row, axis + 3, lane] = lowest_lane(lows), highest_lane(highs)


@inlined
def _gap(low: Lanes, high: Lanes, other_low: Lanes, other_high: Lanes) -> Lanes:
    """The square of the gap between two intervals."""
    gap = most(most(low - other_high, other_low - high), 0.0)
    return gap * gap


@inlined
def _gaps(boxes: Array, row: int, low: Point, high: Point) -> Lanes:
    """The squared gap between one box and each of the sixteen in a row."""
    return (
        _gap(load(boxes[unsigned(row), 0]), load(boxes[unsigned(row), 3]), low[0], high[0])
        + _gap(load(boxes[unsigned(row), 1]), load(boxes[unsigned(row), 4]), low[1], high[1])
        + _gap(load(boxes[unsigned(row), 2]), load(boxes[unsigned(row), 5]), low[2], high[2])
    )


@borrowing_kernel
def lower_to_nearest(
    points: Floats,
    runs: Array,
    boxes: Array,
    outer: Array,
    queries: Floats,
    asked: Array,
    squares: Floats,
    gaps: Array,
    packet: Array,
) -> None:
    """Lower each query's `squares` to its squared distance from the nearest point.

    `asked` are the queries' runs. `gaps` (R / 256, 16) and `packet` (16) are room to work in.
    """
    lanes = load(LANES)
    for own in range(len(asked)):
        start = own * WIDTH
        count = WIDTH if start + WIDTH <= len(queries) else len(queries) - start
        for lane in range(WIDTH):
            packet[lane] = squares[unsigned(start + lane)] if lane < count else 0.0
        # The margin keeps rounding from hiding a point that is just within the bound.
        x, y, z, best = load(asked[own, 0]), load(asked[own, 1]), load(asked[own, 2]), load(packet) * 1.001
        low = lowest_lane(x), lowest_lane(y), lowest_lane(z)
        high = highest_lane(x), highest_lane(y), highest_lane(z)
        row, nearest = 0, np.float32(np.inf)
        for other in range(len(outer)):
            store(gaps[other], _gaps(outer, other, low, high))
            if lowest_lane(load(gaps[other])) < nearest:
                row, nearest = other, lowest_lane(load(gaps[other]))

        # The nearest run of the nearest group goes first, and leaves bounds that rule out most others by their gap.
        group = row * WIDTH + _lowest_of(load(gaps[row]))
        first = _lowest_of(_gaps(boxes, group, low, high))
        found, best = _lowered(runs, group * WIDTH + first, x, y, z, lanes * 0.0, best)
        tried = 1 << first
        while True:
            candidates = lane_bits(_gaps(boxes, group, low, high) < highest_lane(best)) & ~tried
            needed = _within_reach(boxes, group, candidates, x, y, z, best)
            while needed:
                found, best = _lowered(runs, group * WIDTH + lowest_bit(needed), x, y, z, found, best)
                needed &= needed - 1
            store(gaps[row], where((lanes - group % WIDTH) * (lanes - group % WIDTH) < 0.5, np.inf, load(gaps[row])))
            row, worst = 0, highest_lane(best)
            while row < len(outer) and not any_lane(load(gaps[row]) < worst):
                row += 1
            if row == len(outer):
                break
            group, tried = row * WIDTH + _lowest_of(load(gaps[row])), 0

        store(packet, found)
        for lane in range(count):
            point, query, exact = unsigned(np.intp(packet[lane])), unsigned(start + lane), 0.0
            for axis in range(3):
                along = queries[query, axis] - points[point, axis]
                exact += along * along
            squares[query] = exact if exact < squares[query] else squares[query]


@inlined
def _lowest_of(values: Lanes) -> int:
    """The first lane that holds the lowest value."""
    return lowest_bit(lane_bits(values <= lowest_lane(values)))  # type: ignore[no-any-return]


@inlined
def _within_reach(boxes: Array, group: int, candidates: int, x: Lanes, y: Lanes, z: Lanes, best: Lanes) -> int:
    """Of a group's runs, which are given as bits, those whose box is nearer to some query than that query's best.

    No branch depends on the outcome: the processor would guess half of them wrong, which costs more than the test.
    """
    needed, row = 0, unsigned(group)
    while candidates:
        run = unsigned(lowest_bit(candidates))
        square = (
            _gap(x, x, boxes[row, 0, run], boxes[row, 3, run])
            + _gap(y, y, boxes[row, 1, run], boxes[row, 4, run])
            + _gap(z, z, boxes[row, 2, run], boxes[row, 5, run])
        )
        needed |= (candidates & -candidates) * any_lane(square < best)
        candidates &= candidates - 1
    return needed


@inlined
def _lowered(runs: Array, run: int, x: Lanes, y: Lanes, z: Lanes, found: Lanes, best: Lanes) -> tuple[Lanes, Lanes]:
    """Each query's nearest point and its square, once a further run is tried."""
    at = unsigned(run)
    for item in range(WIDTH):
        dx, dy, dz = x - runs[at, 0, item], y - runs[at, 1, item], z - runs[at, 2, item]
        square = dx * dx + dy * dy + dz * dz
        found, best = where(square < best, run * WIDTH + item, found), least(square, best)
    return found, best
