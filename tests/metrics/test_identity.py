import json
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from vitruv import metrics


def test_both_matchers_give_the_official_answers(vectors):
    v = vectors("matching")
    for index, (people, faces) in enumerate(v["shape"]):
        cosines = v["similarity"][index, :people, :faces].astype(np.float64)
        assert_array_equal(metrics.released_matching(cosines), v["released_assignment"][index, :people])
        for name, match in (("released", metrics.released_matching), ("optimal", metrics.optimal_matching)):
            score = metrics.matched_similarity(cosines, match(cosines)).mean()
            assert score == pytest.approx(v[f"{name}_score"][index], abs=1e-9)


@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 2**32 - 1))
def test_multi_id_is_the_best_of_all_full_matchings(people, faces, seed):
    generator = np.random.default_rng(seed)
    pred, gt = generator.normal(size=(faces, 3)), generator.normal(size=(people, 3))
    cosines = 1 - cdist(gt, pred, "cosine")
    wide = cosines if people <= faces else cosines.T
    best = max(wide[range(len(wide)), list(chosen)].sum() for chosen in permutations(range(wide.shape[1]), len(wide)))

    assert_allclose(metrics.cosine_similarity(pred, gt), cosines, atol=1e-12)
    assert metrics.multi_id(7 * pred[::-1], gt) == pytest.approx(best / people)


@pytest.mark.parametrize("function", [metrics.multi_id, metrics.multi_id_released])
def test_no_face_scores_zero_and_a_bad_one_has_no_score(function):
    assert function([], np.eye(2)) == function([[0, 0]], np.eye(2)) == 0
    assert function([[-1, 0]], [[1, 0]]) == -1
    assert np.isnan(function([[np.nan, 0]], np.eye(2)))


def test_the_released_matcher_ends_on_near_rank_one_input():
    generator = np.random.default_rng(0)
    cosines = np.outer(*generator.uniform(0.1, 1, (2, 9))) + generator.normal(0, 1e-9, (9, 9))

    assert sorted(metrics.released_matching(cosines)) == list(range(9))


@pytest.mark.parametrize(
    ("reply", "released"),
    [("940", [1, 0.5, 0.1]), ("9\n4\n79", [1, 0.5, 0.8]), ("9 4", [1]), (" 9", []), ("1. 9", [0.2]), (None, [])],
)
def test_the_official_parser_takes_a_replys_leading_digits(reply, released):
    assert_array_equal(metrics.action_scores_released(reply, 3), released + [np.nan] * (3 - len(released)))


def test_each_labelled_reply_is_read_or_is_the_judges_fault(conformance):
    for case in json.loads((conformance / "identity/replies.json").read_text("utf-8")):
        expected = (1 + np.array(case["answers"] or [np.nan] * case["questions"])) / 10

        assert_array_equal(metrics.action_scores(case["reply"], case["questions"]), expected, err_msg=case["reply"])


def test_a_question_is_answered_from_its_own_choices():
    questions = ["How many? Choices: 1(One), 2(Two or more)", "Indoors?"]

    assert_array_equal(metrics.action_scores("two or more, yes", questions), [0.3, 1])
    assert np.isnan(metrics.action_scores("99", questions)).all()
    assert np.isnan(metrics.action_scores('{"Q1": 1, "Q1": 2, "Q2": 9}', questions)).all()


def test_a_long_reply_is_refused_in_linear_time():
    for reply in (" " * 10**6 + "9" + " " * 10**6 + "x", "[" * 10**6, "\n" * 10**6 + "9" * 10**6):
        assert np.isnan(metrics.action_scores(reply, 2)).all()


@given(st.floats(0, 1))
def test_copy_paste_runs_from_the_target_to_the_reference_along_their_arc(share):
    face = [np.sin(share * np.pi / 2), np.cos(share * np.pi / 2), 0]
    found = metrics.copy_paste([[0, 0, 1], face], target=[[0, 9, 0], [0, 0, 1]], references=[[9, 0, 0], [0, 0, 1]])

    assert found == pytest.approx((2 * share - 1) / 2, abs=2e-3)


@pytest.mark.parametrize(
    ("count", "identity", "hps", "simple", "complex_", "published", "by_the_formula"),
    [
        pytest.param(87.9, 28.8, 30.3, 97.0, 91.1, 54.3, 52.4, id="GPT-Image-1"),
        pytest.param(52.6, 22.0, 25.9, 73.0, 72.9, 41.0, 38.3, id="LoRA"),
        pytest.param(58.5, 44.2, 25.9, 76.2, 67.2, 51.7, 49.3, id="UniPortrait"),
        pytest.param(60.5, 49.4, 26.2, 87.5, 71.3, 59.2, 53.3, id="OmniGen"),
        pytest.param(60.3, 54.5, 26.3, 91.6, 72.9, 61.6, 55.7, id="MH-OmniGen"),
    ],
)
def test_no_published_unified_follows_from_its_row(count, identity, hps, simple, complex_, published, by_the_formula):
    assert metrics.unified(identity, hps, (simple + complex_) / 2, count) == pytest.approx(by_the_formula, abs=0.05)
    assert metrics.unified(identity, hps, max(simple, complex_), count) < published - 0.5


def test_unified_is_clamped_at_zero():
    assert metrics.unified(-5, 30, 90, 50) == metrics.unified(50, -30, 0, 0) == 0


@pytest.mark.parametrize("fence", ["```json5", "``` JSON", "````", "~~~"])
def test_any_markdown_fence_is_removed_from_a_reply(fence):
    assert metrics.action_scores(f"{fence}\n[9, 4]\n{fence[:3]}", 2).tolist() == [1, 0.5]
