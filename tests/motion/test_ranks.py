"""Large sets are ranked from products of integers. These sets are where those alone would be wrong."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist, pdist

from vitruv.metrics import distributions, frechet_distance, retrieval, retrieval_ranks


def counted(distances, own):
    gaps = distances - distances[np.arange(len(own)), own][:, None]
    return (gaps < -1e-9).sum(axis=1), (np.abs(gaps) <= 1e-9).sum(axis=1) - 1


def twins(rows, generator):
    rows[1::2] = rows[::2] + generator.choice([0, 1e-7], (len(rows) // 2, 1)) * generator.normal(size=rows[::2].shape)
    return rows


CHANGES = {
    "twins": twins,
    "far from the origin": lambda rows, generator: twins(rows, generator) + 1000,
    "collapsed": lambda rows, _: rows[np.arange(len(rows)) % 3],
    "an outlier": lambda rows, _: rows * np.where(np.arange(len(rows)) == 5, 1e5, 1)[:, None],
    "along the axes": lambda rows, _: np.where(np.abs(rows) == np.abs(rows).max(axis=1, keepdims=True), rows, 0),
    "beyond float32's squares": lambda rows, _: rows * 1e25,
    "within the tie": lambda rows, _: rows * 1e-25,
}


@pytest.mark.parametrize("most_open", [0, retrieval.MOST_OPEN, 1])
@pytest.mark.parametrize("change", CHANGES)
def test_ranks_are_those_of_float64_distances(change, most_open, monkeypatch):
    for name, value in (("ROWS_AT_ONCE", 128), ("SCREENED_FROM", 0), ("MOST_OPEN", most_open)):
        monkeypatch.setattr(retrieval, name, value)
    generator = np.random.default_rng(0)
    queries, items = (CHANGES[change](generator.normal(size=(count, 25)), generator) for count in (300, 600))
    own, distances = generator.permutation(600)[:300], cdist(queries, items, "sqeuclidean")

    forward, backward = retrieval.mutual_ranks(queries, items, own)

    assert_array_equal(forward[:2], counted(distances, own))
    assert_array_equal(backward[:2], counted(distances[:, own].T, np.arange(300)))
    assert_array_equal(
        retrieval_ranks(queries, items, "cosine", own)[:2], counted(cdist(queries, items, "cosine"), own)
    )
    assert (forward.gallery, backward.gallery) == (600, 300)


def test_diversity_counts_each_pair_once_across_blocks(monkeypatch):
    monkeypatch.setattr(distributions, "ROWS_AT_ONCE", 8)
    monkeypatch.setattr(distributions, "ROWS_HELD", 24)
    rows = np.random.default_rng(0).normal(size=(61, 5))

    assert distributions.diversity(rows) == pytest.approx(pdist(rows).mean(), rel=1e-12)


@pytest.mark.parametrize("offset", [0, 0.5, 1e6])
def test_fid_of_a_scaled_copy_has_its_closed_form_wherever_the_mean_is(offset):
    rows = np.random.default_rng(0).normal(size=(3000, 6))
    expected = np.sum(rows.mean(axis=0) ** 2) + rows.var(axis=0, ddof=1).sum()

    assert frechet_distance(rows + offset, 2 * rows + offset) == pytest.approx(expected, rel=1e-9)
