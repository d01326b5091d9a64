"""A bad prediction is a failed case with a reason; a bad set-up stops the run."""

import numpy as np
import pytest
from body.synthetic import make_model, parameters, walk
from pytest import approx  # noqa: PT013


def spoilt(array, frame, value=np.nan):
    array[frame].flat[-1] = value
    return array


@pytest.fixture
def pair(study):
    """Two cases of 40 frames. `good` is 10 mm off; the test writes the prediction for `a`."""
    for name in ("a", "good"):
        study.gt(name, joints=walk(40), vertices=walk(40, 50))
    study.pred("good", joints=walk(40) + np.array([0.01, 0, 0]))
    return study


@pytest.mark.parametrize(
    ("arrays", "status", "scored", "reason"),
    [
        ({"joints": walk(60)}, "ok", 40, "no vertex errors: it has no `vertices`"),
        ({"joints": spoilt(walk(60), 50), "fps": 29.98}, "ok", 40, "no vertex errors"),
        ({"vertices": walk(40, 51)}, "ok", 40, "it has 51 vertices, and the ground truth has 50"),
        ({"joints": walk(10)}, "terminated", 10, "it has only 10 frames"),
        ({"joints": walk(0)}, "terminated", 0, "it has only 0 frames"),
        ({"valid": np.arange(40) != 7}, "terminated", 7, "`valid` is false at frame 7"),
        ({"joints": spoilt(walk(40), 5, np.inf)}, "nan", 5, "not finite at frame 5"),
        ({"joints": spoilt(walk(40), 5, 1e200)}, "nan", 5, "not finite at frame 5"),
        ({"root_orient": spoilt(np.zeros((40, 3)), 3)}, "nan", 3, "not finite at frame 3"),
        ({"vertices": spoilt(walk(40, 50), 0)}, "nan", 0, "not finite at frame 0"),
        ({"vertices": spoilt(walk(40, 50), 32)}, "nan", 32, "not finite at frame 32"),
        ({"joints": walk(40, 45)}, "invalid", 0, "45 joints, and the ground truth has 24: keep the first 24"),
        ({"joints": walk(40).reshape(40, 72)}, "invalid", 0, "`joints` has shape (40, 72)"),
        ({"joints": walk(40).astype(object)}, "invalid", 0, "not numbers"),
        ({"joints": None, "j3d": walk(40)}, "invalid", 0, "`vertices` and `poses`, but 'j3d'"),
        ({"joints": None, "poses": np.zeros((40, 66))}, "invalid", 0, "the root and 21 body joints"),
        ({"joints": None, "poses": np.zeros((40, 72))}, "invalid", 0, "it lacks `trans`"),
        ({"vertices": walk(39, 50)}, "invalid", 0, "`vertices` has shape (39, 50, 3)"),
        ({"mocap_framerate": 30.04}, "invalid", 0, "30.04 fps, and the ground truth at 30"),
        ({"units": "inch"}, "invalid", 0, "`units` is 'inch'"),
    ],
)
def test_a_prediction_is_scored_up_to_where_it_ends(pair, arrays, status, scored, reason):
    pair.pred(**{"joints": walk(40)} | arrays)
    run = pair.score()
    assert run.trials[0].status == status
    assert reason in run.trials[0].reason
    expected = {"world_mpjpe": 400 / (40 + scored), "coverage": 1 if scored else 0.5}
    expected |= {"frame_coverage": (40 + scored) / 80, "valid_duration": (40 + scored) / 60}
    assert {name: run.metrics[name].value for name in expected} == approx(expected)
    checked = pair.check()
    assert (checked.trials, checked.warnings) == (run.trials, run.warnings)


def test_a_missing_prediction_stays_in_the_denominator_and_an_extra_one_is_ignored(pair):
    pair.pred("extra", joints=walk())
    run = pair.score()
    assert (run.counts["missing"], run.metrics["coverage"].value, run.metrics["world_mpjpe"].n) == (1, 0.5, 1)
    assert "extra" in run.warnings[0]


@pytest.mark.parametrize("ends_at", [3, 99])
def test_damaged_vertices_fail_the_case_even_past_its_last_scored_frame(pair, ends_at):
    path = pair.pred(joints=walk(100), vertices=spoilt(walk(100, 50), ends_at))
    content = bytearray(path.read_bytes())
    content[-2000] ^= 1
    path.write_bytes(content)
    assert pair.score().trials[0].status == pair.check().trials[0].status == "invalid"


def test_what_a_prediction_holds_at_invalid_frames_is_irrelevant(study):
    study.gt(joints=walk(), vertices=spoilt(walk(), 3), valid=np.arange(20) != 8)
    study.pred(joints=spoilt(walk(), 3), vertices=spoilt(walk(), 8), valid=np.arange(20) != 8)
    run = study.score()
    assert (run.failed, run.metrics["world_pve"].items, run.metrics["frame_coverage"].value) == ([], 18, 1)


def test_geometry_wins_over_parameters_and_unknown_keys_are_never_loaded(study):
    study.gt(joints=walk())
    study.pred(joints=walk(), **parameters(24, 20), extra=np.array({"pickled": 1}))
    assert study.values()["world_mpjpe"] == 0


FEET = {"foot_contact": np.ones((20, 2), bool), "foot_joints": [10, 11], "up_axis": "y"}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"fps": None}, "it lacks `fps`"),
        ({"fps": 0}, "not a frame rate"),
        ({"valid": np.zeros(20, bool)}, "no frame is valid"),
        ({"vertices": walk() * np.nan}, "no frame is valid"),
        ({"valid": np.arange(20)}, "only true and false"),
        ({"joints": walk(joints=22)}, "skeleton is humanml3d, 22 joints"),
        ({"space": "camera"}, "All cases must share it"),
        ({"space": "own_world"}, "`space` is 'own_world'"),
        ({"root_joints": [24]}, "from 0 to 23"),
        ({"vertices": walk(), "vertex_joint": [0]}, "`vertex_joint` has shape (1,)"),
        (FEET | {"up_axis": None}, "needs `up_axis`"),
        (FEET | {"foot_joints": [10, -1]}, "from 0 to 23"),
        ({"joints": None, **parameters(24, 20)}, "need the model SMPL_NEUTRAL"),
    ],
)
def test_broken_ground_truth_stops_the_run_before_anything_is_written(pair, cli, arrays, message):
    pair.gt(**{"joints": walk()} | arrays)
    code, _, error = cli("score", "body", *pair.flags, "--out", pair.folder / "run")
    assert code == 2
    assert message in " ".join(error.split())
    assert not (pair.folder / "run").exists()
    assert message in pair.check().problems[0]


@pytest.mark.parametrize(("true", "claimed"), [("world", "camera"), ("camera", "world"), ("camera", "own_world")])
def test_a_prediction_in_the_other_space_stops_the_run(study, cli, true, claimed):
    study.gt(joints=walk(), space=true)
    study.pred(joints=walk(), space=claimed)
    code, _, error = cli("score", "body", *study.flags)
    assert code == 2
    assert f"in {claimed} space" in " ".join(error.split())


@pytest.mark.parametrize(("joints", "columns", "betas"), [(24, 10, 11), (55, 20, 16), (55, 400, 301), (55, 400, 400)])
@pytest.mark.parametrize("side", ["gt", "pred"])
def test_more_betas_than_shape_columns_stops_the_run(study, cli, side, joints, columns, betas):
    study.model(make_model(joints, columns=columns))
    study.gt(**parameters(joints, 3))
    study.pred(**parameters(joints, 3))
    getattr(study, side)(**parameters(joints, 3, betas=betas))
    code, _, error = cli("score", "body", *study.flags)
    assert code == 2
    assert f"{betas} betas" in " ".join(error.split())
