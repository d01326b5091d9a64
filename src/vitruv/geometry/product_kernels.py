"""All pairs of two large sets of embeddings, from products of 16-bit integers.

A processor multiplies twice as many of those at once as of float32, and their sums are exact on every machine. What
rounding to integers has cost each row is known, so float64 settles just the pairs that it leaves open.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from vitruv.arrays import Array, Floats
from vitruv.geometry.compiled import kernel, summing_kernel

ROWS, COLUMNS = 6, 16
"""Of the products that stay in registers."""
TILE = 192
"""The rows and the columns of the products that stay in a core's cache. Both sizes above divide it."""
LENGTH, LARGEST = 46_000, 32_767
"""A row's length as integers. Two such lengths multiply to under 2³¹, which bounds every partial sum."""
NEAR = 200
"""A squared distance within this many of its error bounds is too rough to take the root of."""


class Packed(NamedTuple):
    """Row i of the set is `factors[i] * rows[i]`. Less the centre, it is about `steps[i] * integers[i]`."""

    rows: Array
    factors: Floats
    integers: Array
    """Two to an int32, with rows of zeros to fill the last tile."""
    steps: Floats
    squares: Floats
    """The squared lengths, less the centre."""
    lengths: Floats
    """Upper bounds of the lengths, before rounding and after."""
    residues: Floats
    """Upper bounds of how far rounding moved each row."""


def pack(rows: Array, factors: Floats, centre: Floats) -> Packed:
    rows = np.require(rows, requirements=["C", "A", "W"])  # any other layout would be compiled anew
    integers = np.zeros((-(-len(rows) // TILE) * TILE, rows.shape[1] + rows.shape[1] % 2), np.int16)
    steps, squares, residues = _round_rows(rows, factors, centre, integers)
    return Packed(rows, factors, integers.view(np.int32), steps, squares, np.sqrt(squares) + residues, residues)


@summing_kernel
def _round_rows(rows: Array, factors: Floats, centre: Floats, integers: Array) -> tuple[Floats, Floats, Floats]:
    steps, squares, residues = np.zeros(len(rows)), np.zeros(len(rows)), np.zeros(len(rows))
    row = np.empty(rows.shape[1])
    for index in range(len(rows)):
        square, outside, lost = 0.0, 0, 0.0
        for column in range(len(row)):
            row[column] = factors[index] * rows[index, column] - centre[column]
            square += row[column] * row[column]
        step = max(math.sqrt(square) / LENGTH, 1e-150)
        for column in range(len(row)):
            outside += abs(row[column]) > LARGEST * step
        if outside:
            step *= LENGTH / LARGEST
        inverse = 1 / step
        for column in range(len(row)):
            rounded = np.rint(row[column] * inverse)
            integers[index, column] = np.int32(rounded)
            lost += (row[column] - rounded * step) ** 2
        # The second term is room for float64's own rounding.
        steps[index], squares[index], residues[index] = step, square, math.sqrt(lost) + 1e-9 * math.sqrt(square)
    return steps, squares, residues


@intrinsic  # type: ignore[untyped-decorator]
def _multiply(_: Any, rows: Any, panel: Any, depth: Any, out: Any) -> Any:
    """From the addresses of (ROWS, depth) and (depth, COLUMNS) pairs of integers, into a corner of a tile.

    numba has no vector type. LLVM turns this pattern into one instruction wherever the processor has it.
    """

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        word, depth = ir.IntType(32), values[2]
        sums, halves = ir.VectorType(word, COLUMNS), ir.VectorType(ir.IntType(16), 2 * COLUMNS)
        rows, panel, out = (builder.inttoptr(values[index], word.as_pointer()) for index in (0, 1, 3))

        def vector_at(start: Any, offset: Any) -> Any:
            return builder.bitcast(builder.gep(start, [offset]), sums.as_pointer())

        def widened(pairs: Any) -> Any:
            return builder.sext(builder.bitcast(pairs, halves), ir.VectorType(word, 2 * COLUMNS))

        totals = [cgutils.alloca_once_value(builder, sums(None)) for _ in range(ROWS)]
        with cgutils.for_range(builder, depth) as loop:
            columns = widened(builder.load(vector_at(panel, builder.mul(loop.index, depth.type(COLUMNS))), align=4))
            for row, total in enumerate(totals):
                pair = builder.load(builder.gep(rows, [builder.add(builder.mul(depth, depth.type(row)), loop.index)]))
                alone = builder.insert_element(sums(None), pair, word(0))
                products = builder.mul(widened(builder.shuffle_vector(alone, alone, sums(None))), columns)
                even, odd = (
                    builder.shuffle_vector(products, products, sums([*range(first, 2 * COLUMNS, 2)]))
                    for first in (0, 1)
                )
                builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        for row, total in enumerate(totals):
            builder.store(builder.load(total), vector_at(out, depth.type(row * TILE)), align=4)
        return context.get_dummy_value()

    return types.none(types.intp, types.intp, types.intp, types.intp), generate


@kernel
def _panels(integers: Array, start: int, panels: Array) -> None:
    """A tile's rows as its columns, in the order that `_multiply` reads."""
    for panel in range(len(panels)):
        for pair in range(integers.shape[1]):
            for column in range(COLUMNS):
                panels[panel, pair, column] = integers[start + panel * COLUMNS + column, pair]


@kernel
def _products(integers: Array, start: int, panels: Array, tile: Array) -> None:
    depth = integers.shape[1]
    rows, columns, out = np.intp(integers.ctypes.data), np.intp(panels.ctypes.data), np.intp(tile.ctypes.data)
    for column in range(0, TILE, COLUMNS):
        for row in range(0, TILE, ROWS):
            corner = out + 4 * (row * TILE + column)
            _multiply(rows + 4 * depth * (start + row), columns + 4 * depth * column, depth, corner)


@kernel
def _rough_gaps(these: Packed, row: int, those: Packed, span: slice, products: Array, found: Floats) -> None:
    """One row's squared distances to a span of the other set in `found[0]`, and their error bounds in `found[1]`."""
    steps, squares, lengths, residues = (
        those.steps[span],
        those.squares[span],
        those.lengths[span],
        those.residues[span],
    )
    step, square, length, residue = these.steps[row], these.squares[row], these.lengths[row], these.residues[row]
    gaps, errors = found[0], found[1]
    for column in range(len(steps)):
        gaps[column] = square + squares[column] - 2 * step * steps[column] * products[column]
        errors[column] = 2 * (residue * lengths[column] + length * residues[column]) + 1e-12 * (
            square + squares[column]
        )


@summing_kernel
def _exact_gap(these: Packed, row: int, those: Packed, column: int) -> float:
    first, second = these.rows[row], those.rows[column]
    first_factor, second_factor, total = these.factors[row], those.factors[column], 0.0
    for index in range(len(first)):
        total += (first_factor * first[index] - second_factor * second[index]) ** 2
    return total


@kernel
def count_within(
    queries: Packed, items: Packed, limits: Floats, item_limits: Floats, most_open: int
) -> tuple[Array, Array, bool]:
    """How many items are within each of a query's two squared distances, (2, M), and the same for items, (2, N).

    It gives up, and says False, once more than `most_open` pairs have needed float64.
    """
    counts, item_counts = np.zeros(limits.shape, np.int64), np.zeros(item_limits.shape, np.int64)
    sure_for_items = np.zeros(len(items.rows), np.int64)
    tile, found, is_open = np.empty((TILE, TILE), np.int32), np.empty((2, TILE)), np.zeros(TILE, np.uint8)
    panels, words = np.empty((TILE // COLUMNS, items.integers.shape[1], COLUMNS), np.int32), is_open.view(np.uint64)
    gaps, errors = found[0], found[1]
    for first_item in range(0, len(items.rows), TILE):
        span = slice(first_item, first_item + TILE)
        lows, highs, sure = item_limits[0][span], item_limits[1][span], sure_for_items[span]
        _panels(items.integers, first_item, panels)
        is_open[:] = 0
        for first_query in range(0, len(queries.rows), TILE):
            _products(queries.integers, first_query, panels, tile)
            for query in range(first_query, min(first_query + TILE, len(queries.rows))):
                _rough_gaps(queries, query, items, span, tile[query - first_query], found)
                low, high, nearer = limits[0, query], limits[1, query], 0
                for column in range(len(sure)):
                    least, most = gaps[column] - errors[column], gaps[column] + errors[column]
                    open_pair = ((least <= high) & (most >= low)) | ((least <= highs[column]) & (most >= lows[column]))
                    is_open[column] = open_pair
                    nearer += (most < low) & ~open_pair
                    sure[column] += (most < lows[column]) & ~open_pair
                counts[0, query] += nearer
                counts[1, query] += nearer
                for word in range(len(words)):  # few pairs are open, so eight are looked at at once
                    for column in range(8 * word, 8 * word + 8 if words[word] else 0):
                        if is_open[column]:
                            item, most_open = first_item + column, most_open - 1
                            gap = _exact_gap(queries, query, items, item)
                            for side in range(2):
                                counts[side, query] += gap <= limits[side, query]
                                item_counts[side, item] += gap <= item_limits[side, item]
            if most_open < 0:
                return counts, item_counts, False
    for item in range(len(items.rows)):
        item_counts[0, item] += sure_for_items[item]
        item_counts[1, item] += sure_for_items[item]
    return counts, item_counts, True


@summing_kernel
def sum_distances(rows: Packed, most_open: int) -> tuple[Floats, bool]:
    """The sum of each row's distances to the others. It gives up as `count_within` does."""
    count = len(rows.rows)
    totals, tile, found = np.zeros(count), np.empty((TILE, TILE), np.int32), np.empty((2, TILE))
    panels = np.empty((TILE // COLUMNS, rows.integers.shape[1], COLUMNS), np.int32)
    gaps, errors = found[0], found[1]
    for first_other in range(0, count, TILE):
        _panels(rows.integers, first_other, panels)
        for first in range(first_other, count, TILE):
            _products(rows.integers, first, panels, tile)
            for row in range(first, min(first + TILE, count)):
                span = slice(first_other, min(first_other + TILE, row))
                _rough_gaps(rows, row, rows, span, tile[row - first], found)
                others, near, total = totals[span], 0, 0.0
                for column in range(len(others)):
                    near += gaps[column] < NEAR * errors[column]
                for column in range(len(others) if near else 0):
                    if gaps[column] < NEAR * errors[column]:
                        gaps[column] = _exact_gap(rows, row, rows, first_other + column)
                for column in range(len(others)):
                    distance = math.sqrt(gaps[column])
                    others[column] += distance
                    total += distance
                totals[row] += total
                most_open -= near
            if most_open < 0:
                return totals, False
    return totals, True
