"""Honest mistakes are named, and clean data is not."""

import numpy as np
import pytest
from body.synthetic import make_model, walk
from scipy.spatial.transform import Rotation

import vitruv
from vitruv.protocols.body.example import write_body_example
from vitruv.things.skeletons import SKELETONS

SWAY = 0.1 * np.sin(np.arange(40) / 4)[:, None, None] * np.random.default_rng(1).normal(size=(52, 3)) / 4
TRUE = walk(40, 52) + SWAY
NOISY = TRUE + np.random.default_rng(2).normal(0, 0.002, TRUE.shape)


@pytest.mark.parametrize(
    ("joints", "slip"),
    [
        (NOISY * 100, "it were in centimetres"),
        (NOISY[..., [0, 2, 1]] * [1, -1, 1], "z were up"),
        (NOISY * [1, -1, -1] + 3, "the camera were OpenGL's"),
        (NOISY[:, SKELETONS["smplh"].mirror], "left and right were swapped"),
        (
            NOISY[:, SKELETONS["intermimic"].order_in(SKELETONS["smplh"])],
            "the joints were in the order of `intermimic`",
        ),
        (np.r_[NOISY[:3], NOISY], "it started 3 frames before"),
        (NOISY[np.arange(60) * 2 // 3], "its frames spanned the whole sequence"),
    ],
)
def test_a_slip_in_the_joints_is_named_and_changes_no_score(study, joints, slip):
    study.gt(joints=TRUE)
    study.pred(joints=joints)

    run = study.score()

    assert [warning for warning in run.warnings if f"if {slip}" in warning]
    assert run.metrics["world_mpjpe"].value == pytest.approx(1000 * np.linalg.norm(joints[:40] - TRUE, axis=2).mean())


@pytest.mark.parametrize("slip", ["the angles were in degrees", "the rotations were transposed"])
def test_a_slip_in_the_parameters_is_named(study, slip):
    study.model(make_model(24))
    poses = np.random.default_rng(0).normal(0, 0.4, (20, 24, 3))
    rest = {"trans": np.zeros((20, 3)), "betas": np.zeros(10)}
    transposed = Rotation.from_rotvec(poses.reshape(-1, 3)).inv().as_matrix().reshape(20, 24, 3, 3)
    study.gt(poses=poses, **rest)
    study.pred(poses=np.degrees(poses) if "degrees" in slip else transposed, **rest)

    assert [warning for warning in study.score().warnings if f"if {slip}" in warning]


@pytest.mark.parametrize(("joints", "is_named"), [(NOISY[::2], True), (NOISY[:20], False)])
def test_half_the_frame_rate_is_told_from_an_early_end(study, joints, is_named):
    study.gt(joints=TRUE)
    study.pred(joints=joints)

    assert any("at another frame rate" in warning for warning in study.score().warnings) == is_named


def test_a_wrong_reading_of_6d_is_named(study):
    study.model(make_model(24))
    poses = np.random.default_rng(0).normal(0, 0.4, (20, 24, 3))
    rest = {"trans": np.zeros((20, 3)), "betas": np.zeros(10)}
    interleaved = Rotation.from_rotvec(poses.reshape(-1, 3)).as_matrix()[..., :2].reshape(20, 24, 6)
    study.gt(poses=poses, **rest)
    study.pred(poses=interleaved, rotation_format="6d-columns", gender="n", **rest)

    assert [warning for warning in study.score().warnings if "`rotation_format` were 6d-interleaved" in warning]


def test_a_unit_may_be_spelt_out(study):
    study.gt(joints=TRUE)
    study.pred(joints=1000 * TRUE + [3, 4, 0], units="Millimeters")

    assert study.score().metrics["world_mpjpe"].value == pytest.approx(5)


def test_the_example_raises_no_doubt(tmp_path):
    write_body_example(tmp_path, 8, {"good": 0.5, "poor": 3})
    for method in ("good", "poor"):
        assert vitruv.score("body", gt=tmp_path / "gt", pred=tmp_path / method).warnings == []


def test_another_order_in_the_ground_truth_is_named_until_it_is_declared(study):
    order = SKELETONS["intermimic"].order_in(SKELETONS["smplh"])
    study.gt(joints=TRUE[:, order])
    study.pred(joints=NOISY)

    assert "They would fit `intermimic`" in study.score().warnings[0]
    declared = study.score(skeleton="intermimic", pred_skeleton="SMPLH")
    assert declared.warnings == []
    assert declared.metrics["world_mpjpe"].value == pytest.approx(1000 * np.linalg.norm(NOISY - TRUE, axis=2).mean())
    assert "smplh" not in declared.signature


def test_a_frame_of_zeros_is_skipped_and_a_body_of_zeros_fails(study):
    holed = np.add(TRUE, [0.003, 0.004, 0])
    holed[7] = 0
    for name, joints in (("a", holed), ("b", 0 * TRUE)):
        study.gt(name, joints=TRUE)
        study.pred(name, joints=joints)

    run = study.score()

    assert [trial.status for trial in run.trials] == [trial.status for trial in study.check().trials]
    assert [trial.status for trial in run.trials] == ["ok", "invalid"]
    assert "at frame 7" in run.warnings[0]
    found = run.scalars()
    assert (found["world_mpjpe"], found["frame_coverage"]) == pytest.approx((5, 39 / 80))
    assert found["world_accel_error"] == pytest.approx(0, abs=1e-9)


def test_a_matrix_that_is_no_rotation_ends_the_prediction(study):
    study.model(make_model(24))
    poses, rest = np.tile(np.eye(3), (10, 24, 1, 1)), {"trans": np.zeros((10, 3)), "betas": np.zeros(10)}
    study.gt(poses=poses, **rest)
    poses[6, 3] *= 1.1
    study.pred(poses=poses, **rest)

    (trial,) = study.score().trials

    assert (trial.status, trial.reason) == (
        "invalid",
        "a matrix of its pose is not a rotation at frame 6; 6 of 10 frames are scored",
    )


def test_a_misspelt_key_is_named_on_either_side(study):
    study.gt(joints=TRUE, Valid=np.ones(40))
    study.pred(joints=NOISY, frame_id=np.arange(40), poses_2d=np.ones(3))

    first, second = study.score().warnings

    assert "ground truth, the key `Valid` is ignored" in first
    assert "meant as `frame_ids`" in second


def test_frame_numbers_under_a_near_name_fail_the_case_and_are_not_shifted(study):
    study.gt(joints=TRUE)
    study.pred(joints=NOISY[3:], frame_id=np.arange(3, 40))

    run = study.score()

    assert (run.trials[0].status, run.metrics["world_mpjpe"].value) == ("invalid", None)
    assert "Rename it to `frame_ids`" in run.trials[0].reason
    assert "meant as `frame_ids`" in run.warnings[0]


def test_a_true_mask_under_a_near_name_stops_the_run(study):
    study.gt(joints=TRUE, valid_mask=np.arange(40) > 3)
    study.pred(joints=NOISY)

    with pytest.raises(vitruv.SetupError, match="Rename it to `valid`"):
        study.score()


@pytest.mark.parametrize(
    ("keys", "meant"),
    [({"unit": "mm"}, "units"), ({"skeleton_name": "lsp"}, "skeleton"), ({"cluster_id": 3}, "cluster")],
)
def test_a_declaration_under_a_near_name_stops_the_run(study, keys, meant):
    study.gt(joints=TRUE, **keys)
    study.pred(joints=NOISY)

    with pytest.raises(vitruv.SetupError, match=f"Rename it to `{meant}`"):
        study.score()


def test_a_near_name_that_changes_nothing_is_only_named(study):
    study.gt(joints=TRUE)
    study.pred(joints=NOISY, unit="m", source_units="mm")

    assert study.score().trials[0].status == "ok"


def test_dropping_the_worst_frames_buys_no_verdict(study):
    rng = np.random.default_rng(0)
    for case in map(str, range(12)):
        offsets = rng.lognormal(-4, 1, (40, 1, 1)) * [0, 1, 0]
        kept = np.sort(np.argsort(offsets[:, 0, 1])[:34])
        study.gt(case, joints=TRUE)
        study.write("whole", case, joints=TRUE + offsets)
        study.write("choosy", case, joints=(TRUE + offsets)[kept], frame_ids=kept)

    whole, choosy = (
        study.score(pred=study.folder / name, out=study.folder / f"{name}-run") for name in ("whole", "choosy")
    )

    assert choosy.scalars()["world_mpjpe_arms"] < 0.8 * whole.scalars()["world_mpjpe_arms"]
    assert "better" not in {test.verdict for test in vitruv.compare([whole, choosy]).tests}


def test_an_evaluator_gives_what_files_give(study):
    given = {"a": {"joints": NOISY}, "b": {"joints": NOISY[:30] * 1000, "units": "mm"}}
    for name in "abc":
        study.gt(name, joints=TRUE)
    for name, arrays in given.items():
        study.pred(name, **arrays)
    expected = study.score()

    with vitruv.Evaluator("body", gt=study.options["gt"]) as evaluator:
        for _ in range(2):
            evaluator.reset()
            for name, arrays in given.items():
                evaluator.add(name, **arrays)
            run = evaluator.result()
            assert (run.metrics, run.signature, run.trials) == (expected.metrics, expected.signature, expected.trials)
        with pytest.raises(vitruv.SetupError, match="22 joints"):
            evaluator.add("c", joints=NOISY[:, :22])


def test_an_orientation_that_only_some_predictions_lack_is_a_stated_reason(study):
    turns = np.zeros((40, 3))
    for name in "ab":
        study.gt(name, joints=TRUE, root_orient=turns)
        study.pred(name, joints=NOISY)
    assert [trial.reason for trial in study.score().trials] == ["", ""]
    study.pred("a", joints=NOISY, root_orient=turns)
    assert "no `root_orient`" in study.score().trials[1].reason


def test_the_further_keys_of_amass_are_no_near_misses(study):
    study.model(make_model(55))
    keys = ["surface_model_type", "mocap_time_length", "markers_latent", "latent_labels", "root_orient", "num_betas"]
    keys += ["pose_body", "pose_hand", "pose_jaw", "pose_eye"]
    arrays = {"poses": np.zeros((4, 165)), "trans": np.zeros((4, 3)), "betas": np.zeros(10), "mocap_frame_rate": 120}
    for side in ("gt", "pred"):
        study.write(side, "a", **arrays, **dict.fromkeys(keys, 0))
    assert study.score().warnings == []


def test_a_regressors_joints_are_never_reordered(study):
    study.regressor(np.eye(52))
    study.gt(vertices=TRUE)
    study.pred(vertices=TRUE)
    assert study.values(pred_skeleton="intermimic")["world_mpjpe"] == 0
