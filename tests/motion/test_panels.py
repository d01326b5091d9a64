import numpy as np
import pytest
from numpy.testing import assert_allclose
from viewer.drawn import drawn

import vitruv
from vitruv.harness.storing.folder import load_previews
from vitruv.protocols.motion.pair_features import View, pair_features


def test_embeddings_show_g2t_against_g2s_and_the_ranks_of_a_cases_worst_run(tmp_path):
    ids = ["a", "b", "c"]
    np.savez(tmp_path / "gt.npz", ids=ids, source=np.eye(3)[::-1], target=np.eye(3))
    (tmp_path / "pred").mkdir()
    np.savez(tmp_path / "pred/run_0.npz", ids=ids, motion=[[3, 2, 1], [1, 2, 3], [np.nan] * 3])
    np.savez(tmp_path / "pred/run_1.npz", ids=ids[:2], motion=[[2, 3, 1], [np.nan] * 3])

    shown = load_previews(vitruv.score("interedit", gt=tmp_path / "gt.npz", pred=tmp_path / "pred", out=tmp_path / "o"))

    (cases,) = shown[""][0].series
    assert (list(cases.labels), cases.x, cases.y) == (["a", "b"], [3, 2], [1.5, 2])
    assert [(shown[name][0].title, shown[name][0].series[0].y) for name in "ab"] == [
        ("Its ranks in run 1", [2, 3]),
        ("Its ranks in run 0", [2, 2]),
    ]


def test_a_case_shows_what_was_retrieved_instead(tmp_path):
    np.savez(tmp_path / "gt.npz", ids=list("abcde"), source=np.eye(5)[::-1], target=np.eye(5))
    (tmp_path / "pred").mkdir()
    np.savez(tmp_path / "pred/run_0.npz", ids=list("abc"), motion=[[np.nan] * 5, [2, 1, 5, 4, 3], [0, 0, 1, 0, 0]])
    run = vitruv.score("interedit", gt=tmp_path / "gt.npz", pred=tmp_path / "pred", out=tmp_path / "o")

    targets, _ = drawn(run, "b")

    assert [row[:2] for row in targets.rows] == [["1", "c"], ["2", "d"], ["3", "e"], ["5", "b (its own)"]]
    assert (targets.right, run.case_values("g2t_avg_rank")[1]) == ([3], 5)


@pytest.mark.parametrize("rows", [100, 50])
def test_an_edit_is_played_against_its_target_and_its_source(edits, encoder, rows, tmp_path):
    source, target = (pair_features(motion[:100], View()) for motion in edits["1"])
    (tmp_path / "pred").mkdir()
    np.save(tmp_path / "pred/1", source[:rows])

    run = vitruv.score("interedit", gt=tmp_path / "gt", pred=tmp_path / "pred", encoder=encoder, out=tmp_path / "o")

    first, second, _ = load_previews(run)["1"]
    targets = drawn(run, "1")[2]
    assert (
        float(targets.rows[targets.right[0]][0])
        == run.case_values("g2t_avg_rank")[[row.case for row in run.cases].index("1")]
    )
    for track, features, end in zip(
        [*first.tracks, second.tracks[0]], (target, source, source), (99, min(rows, 99), 99), strict=True
    ):
        expected = features[first.frames, :, :66].reshape(-1, 44, 3)
        expected[np.array(first.frames) >= end] = np.nan
        assert_allclose(track.placed(), expected)
        assert (len(track.edges), np.max(track.edges)) == (42, 43)
