import numpy as np
import pytest

from vitruv.metrics.detection import average_precision, greedy_matches, precision_influences


def matched_one_by_one(errors, threshold):
    matches = []
    for row in errors:
        free = [(error, index) for index, error in enumerate(row) if index not in matches and error < threshold]
        matches.append(min(free)[1] if free else -1)
    return matches


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (5, 1), (6, 4), (3, 0), (0, 2)])
def test_matching_is_greedy_with_ties_to_the_lower_id(shape):
    errors = np.random.default_rng(0).choice([1, 2, 3, 4, np.inf], (*shape, 3))
    thresholds = np.array([1.0, 2.5, 4, 9])

    matches = greedy_matches(errors, thresholds)

    for variant in range(3):
        for at, threshold in enumerate(thresholds):
            assert matches[:, variant, at].tolist() == matched_one_by_one(errors[..., variant], threshold)


@pytest.mark.parametrize(
    ("hits", "instances", "expected"),
    [([], 3, 0), ([0, 0], 1, 0), ([1, 1], 2, 1), ([1], 2, 51 / 101), ([0, 1, 1, 0], 2, 2 / 3)],
)
def test_average_precision_takes_the_best_precision_at_each_of_101_recalls(hits, instances, expected):
    assert average_precision(hits, instances) == pytest.approx(expected)


def test_influences_are_the_derivatives_of_a_weighted_mean_precision():
    hits, step = np.random.default_rng(1).random(40) < 0.6, 1e-6

    def weighted(weights, instances):
        return np.sum(weights * hits * np.cumsum(weights * hits) / np.cumsum(weights)) / instances

    of_estimates, of_an_instance = precision_influences(hits, 30)

    base = weighted(np.ones(40), 30)
    assert of_estimates == pytest.approx([(weighted(1 + step * row, 30) - base) / step for row in np.eye(40)], abs=1e-6)
    assert of_an_instance == pytest.approx((weighted(np.ones(40), 30 + step) - base) / step, abs=1e-6)
