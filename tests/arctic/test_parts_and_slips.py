"""Predictions of only some parts, and honest mistakes, on the example's stick hands."""

import numpy as np
import pytest

import vitruv
from vitruv.protocols.arctic.example import write_arctic_example
from vitruv.things.skeletons import SKELETONS

POINTS = ("obj_verts", "joints_r", "verts_r", "joints_l", "verts_l")
OFFICIAL = {"cdev", "mrrpe_rl", "mrrpe_ro", "mdev", "acc_h", "acc_o", "mpjpe_h", "aae", "success_rate"}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    write_arctic_example(folder := tmp_path_factory.mktemp("example"), 3, {"pred": 0.3})
    predictions = {path.stem: dict(np.load(path)) for path in sorted((folder / "pred").iterdir())}
    return folder / "gt", predictions, vitruv.score("arctic", gt=folder / "gt", pred=folder / "pred")


@pytest.fixture
def score(example, tmp_path):
    def changed(change, cases=3):
        for number, (name, arrays) in enumerate(example[1].items()):
            np.savez(tmp_path / name, **(change(arrays) if number < cases else arrays))
        return vitruv.score("arctic", gt=example[0], pred=tmp_path)

    return changed


def test_the_example_raises_no_doubt(example):
    assert example[2].warnings == []


@pytest.mark.parametrize(
    ("keys", "left"),
    [
        (["joints_r", "joints_l"], {"mpjpe_h", "mrrpe_rl"}),
        (["obj_verts", "obj_angle"], {"acc_o", "aae", "success_rate"}),
        (["obj_angle"], {"aae"}),
        (["verts_r", "verts_l", "obj_verts"], {"cdev", "mdev", "acc_o", "success_rate"}),
        (["joints_r", "joints_l", "obj_verts"], {"mpjpe_h", "mrrpe_rl", "mrrpe_ro", "acc_o", "success_rate"}),
    ],
)
def test_each_metric_needs_only_its_own_parts(example, score, keys, left):
    run = score(lambda arrays: {key: arrays[key] for key in keys})

    assert run.failed == []
    assert run.scalars().keys() & OFFICIAL == left
    assert run.scalars().items() <= example[2].scalars().items()
    assert all("no prediction has" in run.metrics[name].reason for name in OFFICIAL - left)


def test_a_part_that_only_some_predictions_lack_is_their_failure(example, score):
    run = score(lambda arrays: {key: arrays[key] for key in POINTS[1:]}, cases=1)

    assert [trial.status for trial in run.trials] == ["invalid", "ok", "ok"]
    frames = np.array([len(arrays["obj_angle"]) for arrays in example[1].values()])
    assert run.scalars()["frame_coverage"] == pytest.approx(frames[1:].sum() / frames.sum())
    assert run.scalars()["success_rate"] <= 100 * run.scalars()["frame_coverage"] + 1e-9


def test_one_hand_alone_is_no_prediction_of_the_hands(score):
    run = score(lambda arrays: {key: array for key, array in arrays.items() if not key.endswith("_l")})
    assert ({trial.status for trial in run.trials}, run.scalars()["frame_coverage"]) == ({"invalid"}, 0)


def test_the_official_layout_may_hold_the_object_alone(study):
    whole = (study.add(), study.score())[1]
    for path in (study.folder / "pred").rglob("pred.mano.*"):
        path.unlink()

    run = study.score()

    assert (run.failed, run.scalars().keys() & OFFICIAL) == ([], {"acc_o", "aae", "success_rate"})
    assert run.scalars()["acc_o"] == whole.scalars()["acc_o"]


@pytest.mark.parametrize("place", [0, 2.0**70])
def test_a_single_point_is_in_no_contact(score, place):
    run = score(lambda arrays: arrays | {key: np.full_like(arrays[key], place) for key in POINTS})

    assert all("single point" in trial.reason and trial.status == "invalid" for trial in run.trials)
    assert (run.metrics["cdev"].value, run.metrics["success_rate"].value) == (None, 0)


def test_twice_the_frames_fail(score):
    run = score(lambda arrays: {key: array.repeat(2, axis=0) for key, array in arrays.items()})
    assert all("probably at 60 fps" in trial.reason for trial in run.trials)


OPENPOSE = SKELETONS["mano-openpose"].order_in(SKELETONS["mano"])


@pytest.mark.parametrize(
    ("change", "slip"),
    [
        (lambda a: a | {key: 1000 * a[key] for key in POINTS}, "it were in millimetres"),
        (lambda a: a | {"obj_angle": np.degrees(a["obj_angle"])}, "it were in degrees"),
        (lambda a: a | {"joints_r": a["joints_l"], "joints_l": a["joints_r"]}, "the left and right hands were swapped"),
        (lambda a: a | {key: a[key][:, OPENPOSE] for key in ("joints_r", "joints_l")}, "the order of `mano-openpose`"),
        (lambda a: {key: np.r_[array[:10], array] for key, array in a.items()}, "it started 10 frames before"),
    ],
)
def test_a_slip_is_named(score, change, slip):
    assert [warning for warning in score(change).warnings if "The error would be" in warning and slip in warning]


def test_joints_in_a_named_order_are_put_in_arctics(example, score):
    reordered = {"skeleton": "mano-openpose"}
    run = score(lambda a: a | reordered | {key: a[key][:, OPENPOSE] for key in ("joints_r", "joints_l")})
    assert run.scalars() == pytest.approx(example[2].scalars())


def test_an_evaluator_gives_what_files_give(example, score):
    def partial(arrays):
        return {key: arrays[key] for key in POINTS}

    gt, predictions, _ = example
    expected = score(partial, cases=1)
    with vitruv.Evaluator("arctic", gt=gt) as evaluator:
        for _ in range(2):
            evaluator.reset()
            for number, (name, arrays) in enumerate(predictions.items()):
                evaluator.add(name, **(arrays if number else partial(arrays)))
            for run in (evaluator.result(), evaluator.result()):
                assert (run.metrics, run.signature, run.trials) == (
                    expected.metrics,
                    expected.signature,
                    expected.trials,
                )
        evaluator.reset()
        with pytest.raises(vitruv.SetupError, match="obj_verts"):
            evaluator.add(name, obj_verts=arrays["obj_verts"][:, :5])


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda own: {key: own[key] / 1000 for key in own if "verts" in key}, "divided by 1000 once too often"),
        (lambda own: own | {"obj_angle": -own["obj_angle"]}, "its sign were reversed"),
        (lambda own: {key.replace("_r", "_right"): own[key] for key in own}, "meant as `joints_r`"),
    ],
)
def test_a_slip_that_flatters_or_hides_a_part_is_named(score, change, warning):
    assert [found for found in score(change).warnings if warning in found]


@pytest.mark.parametrize("keys", [{"frame_ids": [5, 6]}, {"valid": [1, 0]}, {"units": "mm"}, {"fps": 60}])
def test_what_only_body_reads_is_not_ignored(score, keys):
    assert {trial.status for trial in score(lambda own: own | keys).trials} == {"invalid"}
