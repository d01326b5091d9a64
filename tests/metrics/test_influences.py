import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform

from vitruv.metrics import distributions, influences
from vitruv.metrics.influences import diversity_with_influences, frechet_with_influences


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("example", ["paired", "unequal", "wide"])
def test_fids_influences_are_the_finite_differences_of_a_weighted_fid(conformance, example, dtype):
    v = np.load(conformance / "study/frechet_influence.npz")
    value, *found = frechet_with_influences(v[f"{example}_gen"].astype(dtype), v[f"{example}_real"].astype(dtype))
    assert value == pytest.approx(v[f"{example}_fid"], rel=1e-5)
    for side, own in zip(("gen", "real"), found, strict=True):
        expected = v[f"{example}_{side}_influence"]
        assert_allclose(own, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(("n", "m", "width", "rank"), [(20, 30, 50, 50), (90, 12, 16, 16), (60, 70, 16, 5)])
def test_singular_covariances_give_the_influences_of_the_full_svd(n, m, width, rank):
    rng = np.random.default_rng(0)
    gen, real = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, width)), rng.normal(1, 2, (m, width))
    g, r, d = gen - gen.mean(0), real - real.mean(0), gen.mean(0) - real.mean(0)
    u, s, vt = np.linalg.svd(g @ r.T / np.sqrt((n - 1) * (m - 1)), full_matrices=False)
    a = (g**2).sum(1) / (n - 1) - u**2 @ s + 2 * g @ d / n
    b = (r**2).sum(1) / (m - 1) - vt.T**2 @ s - 2 * r @ d / m

    for found, expected in zip(frechet_with_influences(gen, real)[1:], (a, b), strict=True):
        assert_allclose(found, expected - expected.mean(), atol=1e-7)


def test_a_generator_that_has_collapsed_has_no_influence_of_its_own():
    _, found, _ = frechet_with_influences(np.ones((9, 3)), np.random.default_rng(0).normal(size=(9, 3)))
    assert_allclose(found, 0, atol=1e-12)


def test_diversitys_influence_is_twice_a_rows_surplus_distance_over_n(monkeypatch):
    monkeypatch.setattr(distributions, "ROWS_AT_ONCE", 4)
    monkeypatch.setattr(distributions, "ROWS_HELD", 12)
    rows = np.random.default_rng(0).normal(size=(31, 5))
    value, own = diversity_with_influences(rows)
    assert value == pytest.approx(pdist(rows).mean())
    assert_allclose(own, 2 * (squareform(pdist(rows)).sum(1) / 30 - value) / 31, atol=1e-12)


@pytest.mark.parametrize("distinct", [1, 7, 200, 400])
def test_diversity_from_integer_products_is_that_of_float64(monkeypatch, distinct):
    monkeypatch.setattr(influences, "SCREENED_FROM", 0)
    rows = np.random.default_rng(0).normal(50, 1, (distinct, 63)).astype(np.float32)[np.arange(400) % distinct]
    distances = squareform(pdist(rows))

    value, own = diversity_with_influences(rows)

    assert value == pytest.approx(distances.sum() / (400 * 399), rel=1e-7, abs=0)
    assert_allclose(own, 2 * (distances.sum(1) / 399 - value) / 400, atol=1e-7)
