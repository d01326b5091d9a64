import numpy as np
import pytest
from scipy.spatial import KDTree

from vitruv.geometry.runs import Runs, order_in_runs


def in_runs(points, centre):
    return Runs.of(points[order_in_runs(points)], centre)


@pytest.mark.parametrize("sizes", [(1, 1), (15, 17), (256, 3), (257, 500), (3000, 1000), (9000, 300)])
@pytest.mark.parametrize(("shift", "bound"), [(0, np.inf), (0.5, 0.09), (40, np.inf), (40, 1.0)])
def test_the_distances_are_scipys(sizes, shift, bound):
    generator, centre = np.random.default_rng(0), np.array([1e6, 0, 0])
    points, queries = (
        generator.normal(centre + gap, [1, 2, 0.1], (size, 3)) for size, gap in zip(sizes, (0, shift), strict=True)
    )
    asked = in_runs(queries, centre)

    found = in_runs(points, centre).squared_distances(asked, bound)

    assert found == pytest.approx(np.minimum(KDTree(points).query(asked.points)[0] ** 2, bound), rel=1e-7)


def test_any_order_and_repeated_points_give_the_same():
    points = np.random.default_rng(1).integers(0, 5, (600, 3)).astype(float)

    found = Runs.of(points[:300], points[0]).squared_distances(Runs.of(points[300:], points[0]))

    assert found == pytest.approx(KDTree(points[:300]).query(points[300:])[0] ** 2)


@pytest.mark.parametrize("far", [1e12, 3e38, 1e60])
def test_a_diverged_point_spoils_no_other(far):
    points = np.random.default_rng(2).normal(size=(100, 3))
    wild = np.vstack([[far, -far, far], points + 0.01])
    true, own = in_runs(points, points[0]), in_runs(wild, points[0])

    assert own.squared_distances(true) == pytest.approx(KDTree(wild).query(true.points)[0] ** 2)
    assert true.squared_distances(own) == pytest.approx(KDTree(points).query(own.points)[0] ** 2)


@pytest.mark.parametrize("far", [1e60, -1e60])
def test_a_cloud_that_has_diverged_whole_is_measured(far):
    points = np.random.default_rng(3).normal(size=(40, 3))
    true, own = in_runs(points, points[0]), in_runs(points + far, points[0])

    assert own.squared_distances(true) == pytest.approx(np.full(40, 3e120))
    assert true.squared_distances(own) == pytest.approx(np.full(40, 3e120))
