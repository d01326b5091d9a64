"""Motions whose errors have a closed form."""

import numpy as np
import pytest
from body.synthetic import walk
from pytest import approx  # noqa: PT013

X, Y, Z = np.eye(3)


def times(frames, fps=30):
    return np.arange(frames)[:, None, None] / fps


def test_a_shift_is_a_global_error_and_no_pose_error(study):
    study.gt(joints=walk(), vertices=walk(joints=50))
    study.pred(joints=walk() + 0.03 * X + 0.04 * Y, vertices=walk(joints=50) + 0.03 * X + 0.04 * Y)
    values = study.values()
    for name in ("world_mpjpe", "world_pve", "world_mpjpe_arms", "root_translation_error"):
        assert values[name] == approx(50)
    for name in ("ra_mpjpe", "ra_pve", "pa_mpjpe", "w_mpjpe_100", "wa_mpjpe_100", "rte", "root_drift", "phase_lag"):
        assert values[name] == approx(0, abs=1e-9)


def test_a_mirrored_pose_keeps_its_error(study):
    # The best rotation leaves the shortest axis mirrored, with a scale of (9 + 4 - 1) / (9 + 4 + 1).
    star = np.array([[3 * X, -3 * X, 2 * Y, -2 * Y, Z, -Z]])
    study.gt(joints=star)
    study.pred(joints=star * [1, 1, -1])
    assert study.values()["pa_mpjpe"] == approx(1000 * (3 / 7 + 2 / 7 + 13 / 7) / 3)


@pytest.mark.parametrize(
    ("joints", "moved", "ra_mpjpe", "trajectory"),
    [
        (14, 2, 5, 5),
        (22, 1, 5, 0),
        (24, 0, 10 / 24, 10),
        (52, 0, 510 / 52, 10),
        (55, 1, 10 / 55, 0),
        (9, 0, 80 / 9, 10),
    ],
)
def test_each_skeleton_has_its_own_root_and_trajectory_point(study, joints, moved, ra_mpjpe, trajectory):
    study.gt(joints=walk(joints=joints))
    study.pred(joints=walk(joints=joints) + np.outer(np.arange(joints) == moved, 0.01 * Y))
    values = study.values()
    assert (values["ra_mpjpe"], values["root_translation_error"]) == approx((ra_mpjpe, trajectory))


def test_a_misplaced_hand_shows_in_its_group_and_not_from_its_wrist(study):
    truth = walk(joints=55)
    moved = truth + np.outer(np.isin(range(55), [20, *range(25, 40)]), 0.06 * Z)
    study.gt(joints=truth, vertices=truth, vertex_joint=np.arange(55))
    study.pred(joints=moved, vertices=moved)
    values = study.values()
    for metric in ("ra_mpjpe", "world_pve"):
        found = [values[f"{metric}_{group}"] for group in ("left_hand", "right_hand", "arms", "body")]
        assert found == approx([60, 0, 60 / 6, 60 / 22])
    assert values["wrist_mpjpe_left_hand"] == approx(0, abs=1e-9)


def test_frames_are_pooled_and_drift_is_averaged_by_case(study):
    for name, frames, speed in (("a", 11, 0.003), ("b", 31, 0.001)):
        study.gt(name, joints=walk(frames))
        study.pred(name, joints=walk(frames) + np.arange(frames)[:, None, None] * speed * Y)
    values = study.values()
    assert values["world_velocity_error"] == approx((10 * 0.09 + 30 * 0.03) / 40)
    assert (values["root_drift"], values["root_drift_rate"]) == approx((30, (90 + 30) / 2))


@pytest.mark.parametrize("frames", [20, 1025, 2100])
def test_derivatives_use_the_real_frame_rate_and_released_ones_assume_30(study, frames):
    last_joint = np.outer(np.arange(24) == 23, Y)
    study.gt(joints=walk(frames), fps=60)
    study.pred(joints=walk(frames) + times(frames, 60) ** 3 * 4 * last_joint)
    metrics = study.score().metrics
    acceleration = (frames - 1) / 2 / 60  # a jerk of 24 in one joint of 24, at the middle of the sequence
    assert metrics["ra_accel_error"].value == approx(acceleration)
    assert metrics["ra_accel_error_released"].value == approx(acceleration / 4)
    assert [metrics[name].value for name in ("world_jerk_error", "jitter", "jitter_released")] == approx([1, 1, 1 / 80])
    fewer = {"ra_velocity_error": 1, "ra_accel_error": 2, "jitter": 3, "ra_accel_error_released": 4}
    assert {name: frames - metrics[name].items for name in fewer} == fewer


def test_only_released_figures_difference_across_a_gap(study):
    study.gt(joints=walk(), valid=np.arange(20) != 10)
    study.pred(joints=walk())
    metrics = study.score().metrics
    assert (metrics["jitter"].value, metrics["jitter"].items) == (approx(0, abs=1e-9), 7 + 6)
    # One doubled step of 5 cm gives third differences of 1, 2 and 1 steps among 16.
    assert metrics["jitter_released"].value == approx(4 * 0.05 * 2700 / 16)


@pytest.mark.parametrize("frames", [1, 2, 3, 4, 5])
def test_a_metric_is_unavailable_until_a_sequence_is_long_enough(study, frames):
    study.gt(joints=walk(frames))
    study.pred(joints=walk(frames))
    needed = {"pa_mpjpe": 1, "w_mpjpe_100": 1, "rte": 2, "phase_lag": 2, "root_drift": 2, "ra_velocity_error": 2}
    needed |= {"ra_accel_error": 3, "jitter": 4, "jitter_released": 4, "ra_accel_error_released": 5}
    values = study.values()
    assert {name for name in needed if values[name] is not None} == {name for name in needed if needed[name] <= frames}


def test_a_turn_through_half_a_circle_has_no_wrap_around(study):
    turned = (np.radians(170 + 3 * np.arange(20)) + np.pi) % (2 * np.pi) - np.pi
    study.gt(joints=walk(), root_orient=np.outer(np.radians(np.full(20, 160)), Z))
    study.pred(joints=walk(), root_orient=np.outer(turned, Z))
    values = study.values()
    assert values["root_orientation_error"] == approx(10 + 3 * 9.5)
    assert values["root_angular_velocity_error"] == approx(90)
    assert values["root_angular_accel_error"] == approx(0, abs=1e-8)


@pytest.mark.parametrize("lag", [-4, 4])
def test_phase_lag_finds_a_prediction_that_is_early_or_late(study, lag):
    poses = [walk(1) * (2 + np.sin(times(60) + shift / 30)) for shift in (0, lag)]
    study.gt(joints=poses[0])
    study.pred(joints=poses[1])
    assert study.values()["phase_lag"] == approx(4000 / 30)


def test_every_chunk_of_100_frames_is_fitted_anew(study):
    frame = np.arange(201)[:, None, None]
    study.gt(joints=walk(201))
    study.pred(joints=walk(201) + (frame >= 60) * 0.1 * Y + (frame >= 200) * Z)
    assert study.values()["w_mpjpe_100"] == approx(40 * 100 / 201)


def test_rte_is_a_share_of_the_true_path_and_skips_a_still_root(study):
    for name, truth, predicted in (("walks", walk(3), 2 * walk(3)), ("stands", walk(1).repeat(3, axis=0), walk(3))):
        study.gt(name, joints=truth)
        study.pred(name, joints=predicted)
    rte = study.score().metrics["rte"]
    assert (rte.value, rte.n) == (approx(100 / 3), 1)


@pytest.mark.parametrize("points", ["foot_joints", "foot_vertices"])
def test_foot_slide_is_the_level_step_during_true_contact(study, points):
    contact = np.array([[1, 0], [1, 1], [1, 0], [0, 1]], bool)
    study.gt(
        joints=walk(4),
        vertices=walk(4),
        foot_contact=contact,
        up_axis="z",
        contact_source="plates",
        **{points: [10, 11]},
    )
    moving = walk(1) + times(4, fps=1) * [0.003, 0.004, 0.012]
    study.pred(joints=moving, vertices=moving)
    run = study.score()
    assert (run.metrics["foot_slide"].value, run.metrics["foot_slide"].items) == (approx(5), 2)
    assert run.details["foot points"] == [f"{points[5:]} 10, 11; z up; contact source: plates"]


def test_released_foot_slide_is_the_whole_step_where_the_true_foot_is_slow(study):
    truth = np.zeros((4, 6890, 3))
    truth[:, 3216] = np.outer(range(4), 0.011 * X)
    study.gt(joints=walk(4), vertices=truth)
    study.pred(joints=walk(4), vertices=truth + times(4, fps=1) * [0.003, 0.004, 0.012])
    slide = study.score().metrics["foot_slide_released"]
    assert (slide.value, slide.items) == (approx(13), 3 * 3)


def test_camera_space_has_its_own_names_and_no_world_figures(study):
    study.gt(joints=walk(), space="camera")
    study.pred(joints=walk() + 0.01 * Z)
    values = study.values()
    assert values["camera_mpjpe"] == approx(10)
    assert not [name for name in values if name.startswith("world_")]
    assert {values[name] for name in ("w_mpjpe_100", "rte", "root_drift", "jitter", "jitter_released")} == {None}


def test_one_own_world_prediction_leaves_only_the_aligned_figures(study):
    for name, space in (("a", "own_world"), ("b", "world")):
        study.gt(name, joints=walk())
        study.pred(name, joints=np.roll(walk(), 1, axis=-1) + 5, space=space)
    run = study.score()
    found = {name: metric.value for name, metric in run.metrics.items() if metric.value is not None}
    aligned = dict.fromkeys(("pa_mpjpe", "w_mpjpe_100", "wa_mpjpe_100", "rte", "jitter", "jitter_released"), 0)
    assert found == approx(aligned | {"coverage": 1, "frame_coverage": 1, "valid_duration": 20 / 30}, abs=1e-8)
    assert "some predictions (a)" in run.warnings[0]


@pytest.mark.parametrize(("units", "per_metre"), [("cm", 100), (b"mm", 1000), ("MM ", 1000)])
def test_stated_units_are_converted(study, units, per_metre):
    study.gt(joints=walk(), vertices=walk())
    study.pred(joints=(walk() + 0.01 * X) * per_metre, vertices=(walk() + 0.02 * X) * per_metre, units=units)
    values = study.values()
    assert (values["world_mpjpe"], values["world_pve"]) == approx((10, 20))


def test_unstated_millimetres_are_warned_of_and_never_guessed(study):
    study.gt(joints=walk())
    study.pred(joints=walk() * 1000)
    run = study.score()
    assert run.metrics["world_mpjpe"].value == approx(999_000 * np.linalg.norm(walk(), axis=-1).mean())
    assert "Its unit is probably millimetres" in run.warnings[0]
    assert "The error would be 0.0 mm" in run.warnings[1]


def test_seeds_are_averaged_within_a_case_and_intervals_resample_clusters(study):
    for index in range(4):
        study.gt(f"c{index}", joints=walk(), cluster=f"subject{index // 2}")
        study.pred(f"c{index}", joints=walk() + 0.01 * X)
    study.write("second", "c0", joints=walk() + 0.09 * X)
    error = study.score(pred=[study.folder / "pred", study.folder / "second"]).metrics["world_mpjpe"]
    assert (error.value, error.n, error.interval.clusters) == (approx((50 + 3 * 10) / 4), 4, 2)
