import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

from vitruv.geometry.mirroring import fit_allowing_mirror
from vitruv.metrics.hand_pose import pck_auc, scaled_onto_wrist


def test_the_area_is_that_of_trapezoids_over_100_thresholds():
    errors = np.append(np.random.default_rng(0).uniform(0, 70, 500), [0, 50])
    thresholds = np.linspace(0, 50, 100)

    shares = (errors <= thresholds[:, None]).mean(axis=1)

    assert pck_auc(errors, 50) == pytest.approx(np.trapezoid(shares, thresholds) / 50, abs=1e-12)


def test_scale_and_position_are_taken_from_the_wrist():
    hand = np.random.default_rng(0).normal(size=(2, 21, 3))

    assert scaled_onto_wrist(3 * hand + 7, hand) == pytest.approx(hand)


def test_the_released_fit_is_scipys_which_may_mirror():
    sources, targets = np.random.default_rng(0).normal(size=(2, 12, 21, 3))

    fitted = fit_allowing_mirror(sources, targets).apply(sources)

    for source, target, found in zip(sources, targets, fitted, strict=True):
        centred = source - source.mean(axis=0)
        turn, matched = orthogonal_procrustes(centred, target - target.mean(axis=0))
        assert found == pytest.approx(centred @ turn * matched / np.square(centred).sum() + target.mean(axis=0))
