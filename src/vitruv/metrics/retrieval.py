"""Retrieval among embeddings. Nothing is drawn at random: ties and pools take their exact expectation."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from vitruv.arrays import (
    Array,
    ArrayLike,
    Bools,
    Floats,
    Ints,
    all_finite,
    as_array,
    dots,
    embedding_sets,
    finite_rows,
    in_blocks,
)
from vitruv.metrics.pose import translation_error

Measure = Literal["cosine", "distance"]

TIE = 1e-9
ROWS_AT_ONCE = 1024
SCREENED_FROM = 5e8
"""The multiplications from which screening in integers repays loading its kernels."""
MOST_OPEN = 0.05
"""The share of pairs beyond which a float64 product is quicker than settling them one by one."""


class Ranks(NamedTuple):
    """For each query, the true item takes each rank from `better + 1` to `better + 1 + tied` with equal chance."""

    better: Floats
    tied: Floats
    gallery: int


def retrieval_ranks(pred: ArrayLike, gt: ArrayLike, by: Measure = "cosine", truth: ArrayLike | None = None) -> Ranks:
    """Rank the N rows of `gt` for each of the M rows of `pred`, whose true item is row `truth[i]`, or row i.

    Items tie within 1e-9 in cosine or squared distance. A query that is not finite, or has no direction, gives NaN;
    such an item does so for every query.

    >>> retrieval_ranks([[1, 0], [1, 0], [0, 1]], [[1, 0], [2, 0], [-1, -1]])
    Ranks(better=array([0., 0., 2.]), tied=array([1., 1., 0.]), gallery=3)
    """
    queries, items, own = _checked(pred, gt, truth)
    if by not in ("cosine", "distance"):
        raise ValueError(f"expected 'cosine' or 'distance', got {by!r}")
    counts = np.full((2, len(queries)), np.nan)
    if all_finite(items) and (by == "distance" or _has_direction(items).all()):
        known = finite_rows(queries) & (by == "distance" or _has_direction(queries))
        counts[:, known] = _count(queries if known.all() else queries[known], items, own[known], by, both=False)[0]
    return Ranks(counts[0], counts[1], len(items))


def mutual_ranks(
    pred: ArrayLike, gt: ArrayLike, truth: ArrayLike | None = None, by: Measure = "distance"
) -> tuple[Ranks, Ranks]:
    """`retrieval_ranks`, and those of each true item among the rows of `pred`, from one product.

    >>> [ranks.better for ranks in mutual_ranks([[0], [1]], [[2], [4]])]
    [array([0., 1.]), array([1., 0.])]
    """
    queries, items, own = _checked(pred, gt, truth)
    usable = all(all_finite(rows) and (by == "distance" or _has_direction(rows).all()) for rows in (queries, items))
    if not usable or np.bincount(own % len(items), minlength=1).max() > 1:
        return retrieval_ranks(queries, items, by, own), retrieval_ranks(items[own], queries, by)
    forward, backward = _count(queries, items, own, by, both=True)
    return Ranks(forward[0], forward[1], len(items)), Ranks(backward[0, own], backward[1, own], len(queries))


def _checked(pred: ArrayLike, gt: ArrayLike, truth: ArrayLike | None) -> tuple[Array, Array, Ints]:
    queries, items = embedding_sets(pred, gt)
    own = np.arange(len(items)) if truth is None else np.asarray(truth, dtype=np.intp)
    if own.shape != (len(queries),):
        raise ValueError(f"expected a true item for each of {len(queries)} queries")
    return queries, items, own


def _has_direction(rows: Array) -> Bools:
    return np.asarray(np.einsum("ij,ij->i", rows, rows, dtype=np.float64) > 0)


class _Set(NamedTuple):
    """Embeddings, each with the factor that it is compared at. A large set is never all in float64 at once."""

    rows: Array
    factors: Floats

    @classmethod
    def of(cls, rows: Array, by: Measure) -> "_Set":
        if by == "distance":
            return cls(rows, np.ones(len(rows)))
        return cls(rows, 1 / np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64)))

    def at(self, chosen: slice | Ints, centre: Floats) -> Floats:
        found = self.rows[chosen] * self.factors[chosen, None]
        found -= centre
        return np.asarray(found)

    def blocks(self, size: int) -> list[slice]:
        return [slice(start, start + size) for start in range(0, len(self.rows), size)]


def _count(query_rows: Array, item_rows: Array, own: Ints, by: Measure, *, both: bool) -> list[Floats]:
    """(2, M): how many items are better than each query's own, and how many tie. With `both`, (2, N) is by item."""
    queries, items = _Set.of(query_rows, by), _Set.of(item_rows, by)
    tie = 2 * TIE if by == "cosine" else TIE  # between unit vectors, the squared distance is 2 - 2 cos
    # The error of a product grows with the rows' lengths, which centring shortens.
    centre = np.zeros(item_rows.shape[1])
    if len(item_rows):
        centre = np.median(items.at(slice(None, None, len(item_rows) // 64 + 1), centre), axis=0)

    limits, item_limits = np.empty((2, len(query_rows))), np.full((2, len(item_rows)), -np.inf)
    for block in queries.blocks(64):
        first, second = queries.at(block, centre), items.at(own[block], centre)
        # The second term is float64's rounding, which reaches the first only for embeddings hundreds long.
        margin = tie + 2e-14 * (dots(first, first) + dots(second, second))
        first -= second
        limits[:, block] = dots(first, first) + np.array([-margin, margin])
    if both:
        item_limits[:, own] = limits

    is_counted = False
    if query_rows.size * len(item_rows) >= SCREENED_FROM:
        from vitruv.geometry.product_kernels import count_within, pack

        most_open = int(MOST_OPEN * len(query_rows) * len(item_rows))
        packed = pack(*queries, centre), pack(*items, centre)
        counts, item_counts, is_counted = count_within(*packed, limits, item_limits, most_open)
    if not is_counted:
        counts, item_counts = _count_in_float64(queries, items, centre, limits, item_limits if both else None)
    return [np.array([nearer, within - nearer - 1], np.float64) for nearer, within in (counts, item_counts)]


def _count_in_float64(
    queries: _Set, items: _Set, centre: Floats, limits: Floats, item_limits: Floats | None
) -> tuple[Array, Array]:
    counts, item_counts = np.zeros((2, len(queries.rows))), np.zeros((2, len(items.rows)))
    for these in queries.blocks(ROWS_AT_ONCE):
        first = queries.at(these, centre)
        for those in items.blocks(ROWS_AT_ONCE):
            second = items.at(those, centre)
            gaps = (-2 * first) @ second.T
            gaps += dots(first, first)[:, None]
            gaps += dots(second, second)
            counts[:, these] += np.count_nonzero(gaps <= limits[:, these, None], axis=2)
            if item_limits is not None:
                item_counts[:, those] += np.count_nonzero(gaps <= item_limits[:, None, those], axis=1)
    return counts, item_counts


def recall(ranks: Ranks, k: int) -> Floats:
    """Each query's chance, in 0..1, that its true item is among the first `k` of the whole gallery.

    >>> recall(Ranks(better=np.array([0, 0, 1]), tied=np.array([0, 3, 0]), gallery=9), k=1)
    array([1.  , 0.25, 0.  ])
    """
    return np.clip((k - ranks.better) / (ranks.tied + 1), 0, 1)


def average_rank(ranks: Ranks) -> Floats:
    """Each query's expected rank, from 1."""
    return ranks.better + 1 + ranks.tied / 2


def pooled_rank(ranks: Ranks, pool: int = 32) -> Floats:
    """Each query's expected rank, from 1, in a random pool that holds its true item.

    >>> pooled_rank(Ranks(better=np.array([0, 2]), tied=np.array([0, 0]), gallery=5), pool=3)
    array([1., 2.])
    """
    return 1 + (min(pool, ranks.gallery) - 1) * (average_rank(ranks) - 1) / max(ranks.gallery - 1, 1)


def r_precision(ranks: Ranks, k: int, pool: int = 32) -> Floats:
    """Each query's chance, in 0..1, that its true item is among the first `k` of a random pool that holds it.

    >>> r_precision(Ranks(better=np.array([0, 1]), tied=np.array([0, 0]), gallery=5), k=1, pool=2)
    array([1.  , 0.75])
    """
    if pool >= ranks.gallery:
        return recall(ranks, k)
    known = ~np.isnan(ranks.better)
    first = ranks.better[known].astype(np.intp)
    count = ranks.tied[known].astype(np.intp) + 1
    chances = _within_top(k, pool - 1, ranks.gallery - 1)
    totals = np.concatenate([[0], np.cumsum(chances)])
    values = np.full(len(known), np.nan)
    values[known] = np.clip((totals[first + count] - totals[first]) / count, 0, 1)
    return values


def matching_distance(pred: ArrayLike, gt: ArrayLike) -> Floats:
    """The distance of each motion's embedding from its own text's: (..., D) -> (...)."""
    return in_blocks(translation_error, as_array(pred), as_array(gt))


@lru_cache(64)
def _within_top(k: int, draws: int, others: int) -> Floats:
    """By the number of better items, the hypergeometric chance that fewer than `k` of them are drawn."""
    better = np.arange(others + 1.0)
    total = np.zeros(others + 1)
    for hits in range(min(k, draws + 1)):
        chance = np.full(others + 1, float(math.comb(draws, hits)))
        for draw in range(draws):
            left = better - draw if draw < hits else others - better - (draw - hits)
            chance *= np.maximum(left, 0) / (others - draw)
        total += chance
    return total
