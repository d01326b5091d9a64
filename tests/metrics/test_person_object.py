import numpy as np
import pytest
from scipy.spatial.distance import cdist

from vitruv.metrics.person_object import pair_distances, vertices_in_contact


def test_the_combined_distances_are_those_of_the_joined_samples():
    pred, gt = np.random.default_rng(0).normal(size=(2, 2, 200, 3))

    found = pair_distances(pred, gt)

    for nearest, own, true in zip(found, [*pred, np.vstack(pred)], [*gt, np.vstack(gt)], strict=True):
        squares = cdist(own, true, "sqeuclidean")
        assert np.sort(nearest.of_pred) == pytest.approx(np.sort(squares.min(axis=1)))
        assert np.sort(nearest.of_gt) == pytest.approx(np.sort(squares.min(axis=0)))


def test_contact_is_strictly_within_5_cm():
    human = np.array([[0.05, 0, 0], [0, 0.0499, 0], [0.04, 0.04, 0], [3, 0, 0]])

    assert vertices_in_contact(human, np.zeros((1, 3))).tolist() == [False, True, False, False]
