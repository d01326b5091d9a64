import base64
import dataclasses
import json
import pickle

import numpy as np
import pytest
from arctic import reference, synthetic

import vitruv
from vitruv.protocols.arctic.protocol import Arctic

BOX = "s05_box_use_01_0"


def assert_agrees(run, expected):
    found = {name: m.value for name, m in run.metrics.items() if m.value is not None and "_by_" not in name}
    assert found == pytest.approx(expected, rel=1e-8, abs=1e-9)


def damaged(generator, pred):
    pred = dict(pred)
    for key in generator.choice(list(pred), 4, replace=False):
        value, harm = pred[key].copy(), generator.choice(["nan", "nan", "short", "long", "long", "gone"])
        if harm == "nan":
            value.reshape(len(value), -1)[generator.integers(len(value), size=3), -1] = [np.nan, np.inf, -np.inf]
        pred[key] = {"short": value[:-9], "long": np.concatenate([value, value * np.nan])}.get(harm, value)
        if harm == "gone":
            del pred[key]
    return pred


@pytest.mark.parametrize("seed", range(4))
def test_random_studies_with_failures_agree_with_brute_force_in_every_layout(study, seed):
    generator, values = np.random.default_rng(seed), {}
    for name, frames in ((BOX, 64 + seed), ("s05_phone_use_01_0", 31 + seed), ("s05_phone_use_02_0", 1 + seed)):
        dtype = ["float16", "float32", "float64", "float16"][seed]
        truth = synthetic.make_truth(generator, study.hands, name, frames, dtype, depth=[0.5, 5][seed // 2])
        pred = synthetic.make_prediction(generator, truth, dtype, noise=[2, 25][seed % 2])
        pred = damaged(generator, pred) if seed else pred
        sides = study.geometry(truth, pred)
        values[name] = reference.values_of(*sides)
        for side, arrays, points in zip(("pred", "gt"), (pred, truth), sides, strict=True):
            study.save(side, name, arrays)
            study.save_npz(f"{side}-npz", name, points)

    expected = reference.pooled(values.values())
    assert seed or {"mdev", "mdev_released", "cdev"} <= set(expected)
    for gt, pred in (("gt", "pred"), ("gt-npz", "pred"), ("gt", "pred-npz"), ("gt-npz", "pred-npz")):
        assert_agrees(run := study.score(gt, pred), expected)
    rates = {
        thing: reference.pooled([v for name, v in values.items() if thing in name])["success_rate"]
        for thing in ("box", "phone")
    }
    by_object = run.metrics["success_rate_by_object"]
    assert {thing: figure.value for thing, figure in by_object.groups.items()} == pytest.approx(rates)
    assert by_object.value == pytest.approx(np.mean(list(rates.values())))


def test_half_precision_geometry_agrees_although_its_distances_tie(study):
    sides = study.geometry(*study.add(frames=40))
    pred, gt = ({key: np.float16(value) for key, value in side.items()} for side in sides)
    study.save_npz("gt-npz", BOX, gt)
    study.save_npz("pred-npz", BOX, pred)

    run = study.score("gt-npz", "pred-npz")

    assert_agrees(run, reference.pooled([reference.values_of(pred, gt)]))
    assert run.details["prediction types"] == run.details["ground truth types"] == ["float16"]


def test_the_diagnostics_have_their_closed_forms(study):
    gt = study.geometry(*study.add(frames=3))[1] | dict.fromkeys(("is_valid", "left_valid", "right_valid"), [1] * 3)
    wrists = gt["joints_l"][:, :1]
    shifted = {key: gt[key] + [0.003, 0.004, 0] for key in ("joints_r", "verts_r")}
    changed = {"joints_l": wrists + 2 * (gt["joints_l"] - wrists), "obj_verts": gt["obj_verts"] + [0.003, 0.004, 0.012]}
    study.save_npz("gt-npz", BOX, gt)
    study.save_npz("pred-npz", BOX, gt | shifted | changed)

    found = study.score("gt-npz", "pred-npz").metrics

    size = 1000 * np.linalg.norm(gt["joints_l"] - wrists, axis=2).mean()
    expected = {"root_error_r": 5, "root_error_l": 0, "root_error_o": 13, "mrrpe_rl": 5, "mrrpe_ro": 12}
    expected |= {"mpjpe_r": 0, "mpjpe_l": size, "mpjpe_h": size / 2, "pa_mpjpe_h": 0, "success_rate": 100}
    assert {name: found[name].value for name in expected} == pytest.approx(expected, abs=1e-6)
    assert found["mdev"].value is None


def test_a_missing_case_scores_no_success_and_intervals_resample_objects(study):
    truths = [study.add(name, noise=0)[0] for name in (BOX, "s05_box_use_02_0")]
    study.save(
        "gt", "s05_phone_use_01_0", lost := synthetic.make_truth(study.generator, study.hands, "s05_phone_a_0", 50)
    )

    run = study.score()

    valid = [truth["targets.is_valid"].sum() for truth in (*truths, lost)]
    assert run.metrics["success_rate"].value == pytest.approx(100 * sum(valid[:2]) / sum(valid))
    assert run.metrics["coverage"].value == pytest.approx(2 / 3)
    assert [trial.cluster for trial in run.trials] == ["box", "box", "phone"]
    assert (run.details["setup"], run.details["split"]) == ("p2", "val")


@pytest.mark.parametrize(
    ("change", "status", "reason"),
    [
        (lambda value: value[:5], "terminated", "the left hand ends before frame"),
        (lambda value: value * np.nan, "nan", "the left hand is not finite at frame"),
        (lambda value: value.reshape(20, 48, 3), "invalid", "has shape (20, 48, 3), not (T, 16, 3, 3)"),
        (lambda value: ["text"], "invalid", "is not an array of numbers"),
    ],
)
def test_a_fault_in_one_hand_is_named_and_spares_the_rest(study, cli, change, status, reason):
    pred = study.add()[1]
    whole = study.score()
    study.save("pred", BOX, {"pred.mano.pose.l": change(pred["pred.mano.pose.l"])})

    run = study.score()

    assert run.trials[0].status == status
    assert reason in run.trials[0].reason
    assert run.metrics["frame_coverage"].value < 1
    assert all(run.metrics[name].value == whole.metrics[name].value for name in ("mpjpe_r", "cdev_r", "aae"))


@pytest.mark.parametrize("size", [0, 3e38, -3e38])
def test_absurd_parameters_give_finite_numbers(study, size):
    study.save("pred", BOX, {key: np.full_like(value, size) for key, value in study.add()[1].items()})

    assert np.isfinite([study.score().metrics[name].value for name in ("mpjpe_h", "acc_h", "acc_o", "cdev")]).all()


@pytest.mark.parametrize("place", [2.0**70, -(2.0**127)])
def test_a_prediction_that_has_diverged_to_one_far_point_is_no_better_than_one_at_the_origin(study, place):
    pred, gt = study.geometry(*study.add())
    study.save_npz("gt-npz", BOX, gt | {"obj_parts": np.where(np.arange(300) < 128, 2, 1)})  # whose mean is exact
    for side, value in (("near", 0), ("far", place)):
        study.save_npz(side, BOX, {key: np.full_like(array, value) for key, array in pred.items()})

    near, far = (study.score("gt-npz", side).metrics for side in ("near", "far"))

    for name in ("mpjpe_h", "pa_mpjpe_h", "mrrpe_rl", "mrrpe_ro", "acc_h", "acc_o", "success_rate"):
        assert far[name].value == pytest.approx(near[name].value), name


@pytest.mark.parametrize(("surplus", "warnings"), [(19, 0), (20, 1)])
def test_a_prediction_as_long_as_the_whole_recording_is_warned_of(study, surplus, warnings):
    pred = study.add(frames=40)[1]
    plain = study.score()
    study.save("pred", BOX, {key: np.concatenate([value, value[:surplus] * np.nan]) for key, value in pred.items()})

    run = study.score()

    assert sum("start at the same image" in warning for warning in run.warnings) == warnings
    assert (run.trials[0].status, run.metrics["cdev"].value) == ("ok", plain.metrics["cdev"].value)


@pytest.mark.parametrize(
    ("gap", "touching", "expected"),
    [
        (0.003, slice(0, 33), [19, None, None]),
        (np.nextafter(0.003, 1), slice(0, 33), [None, None, None]),
        (np.nextafter(0.003, 0), slice(0, 33), [19, 1, None]),
        (0.002, slice(0, 15), [9, 1, 1]),
        (0.002, slice(0, 14), [8.5, None, None]),
        (0.002, slice(17, 32), [26, 1, 1]),
        (0.002, slice(18, 33), [27, 1, None]),
    ],
)
def test_contacts_at_the_threshold_and_at_either_end(study, gap, touching, expected):
    """The predicted hand leaves a still object at 1 mm a frame."""
    hand, joints = np.ones((33, 1, 3)), np.zeros((33, 21, 3))
    hand[touching] = [gap, 0, 0]
    gt = {"verts_r": hand, "verts_l": hand + 1, "joints_r": joints, "joints_l": joints, "obj_verts": 0 * hand}
    gt |= dict.fromkeys(("is_valid", "left_valid", "right_valid", "obj_angle"), np.ones(33))
    study.save_npz("gt", BOX, gt | {"obj_parts": [2], "obj_diameter": 0.1})
    study.save_npz("pred", BOX, gt | {"verts_r": hand + np.arange(33)[:, None, None] * [0.001, 0, 0]})

    found = study.score().metrics

    assert [found[name].value for name in ("cdev", "mdev", "mdev_released")] == pytest.approx(expected)


def test_a_finger_past_the_conversions_branch_is_warned_of(study):
    poses = study.add()[1]["pred.mano.pose.r"]
    assert not study.score().warnings
    poses[:, 3] = synthetic.Rotation.from_rotvec([-2, 0, 0]).as_matrix()
    study.save("pred", BOX, {"pred.mano.pose.r": poses})

    assert "longer than pi" in study.score().warnings[0]


@pytest.fixture
def smplx(study):
    """A geometry prediction, the same as SMPL-X, and the bridge."""
    pred = study.geometry(*study.add(frames=35))[0]
    ids = np.random.default_rng(0).permutation(10_475)[:1556].reshape(2, 778)
    vertices, joints = np.full((35, 10_475, 3), np.nan), np.full((35, 127, 3), np.nan)
    for side, own, places in (("l", ids[0], [20, *range(25, 40)]), ("r", ids[1], [21, *range(40, 55)])):
        vertices[:, own], joints[:, places] = pred.pop(f"verts_{side}"), pred.pop(f"joints_{side}")[:, :16]
    study.save_npz("smplx", BOX, pred | {"smplx_verts": vertices, "smplx_joints": joints})
    (study.folder / "ids.pkl").write_bytes(pickle.dumps({"left_hand": ids[0], "right_hand": ids[1]}))
    return study.folder / "ids.pkl"


def test_bridged_hands_score_as_mano_does_and_are_labelled(study, smplx):
    mano, run = study.score(), study.score(pred="smplx", bridge=smplx)

    assert_agrees(run, {name: m.value for name, m in mano.metrics.items() if m.value and "_by_" not in name})
    assert run.details["hands"] == "bridged"
    assert run.signature == mano.signature


@pytest.mark.parametrize("gate", ["", "gates.mano_smplx_bridge = false", "gates.mano_smplx_bridge = true"])
def test_in_a_study_only_bridged_hands_need_the_bridges_gate(study, smplx, gate):
    (file := study.folder / "study.toml").write_text(gate)
    mano, run = study.score(study=file, bridge=smplx), study.score(pred="smplx", bridge=smplx, study=file)

    assert (run.metrics["cdev"].value is not None) == gate.endswith("true")
    assert None not in (mano.metrics["cdev"].value, run.metrics["mrrpe_rl"].value)
    assert not [warning for warning in mano.warnings if "gate" in warning]


def test_without_a_bridge_only_the_wrists_are_scored(study, smplx):
    mano, run = study.score(), study.score(pred="smplx", out=study.folder / "run")

    for name in ("mpjpe_h", "pa_mpjpe_h", "cdev", "mdev", "mdev_released", "acc_h", "acc_r", "cdev_by_object"):
        assert run.metrics[name].value is None
        assert "--bridge" in run.metrics[name].reason
    for name in ("mrrpe_rl", "mrrpe_ro", "root_error_l", "acc_o", "frame_coverage"):
        assert run.metrics[name].value == pytest.approx(mano.metrics[name].value)
    assert study.score(pred="smplx", bridge=smplx, out=study.folder / "run").metrics["cdev"].value


@pytest.mark.parametrize(
    ("right", "message"),
    [(range(777), "should list 778"), (range(10_000, 10_778), "from 0 to 10,474"), ([5] * 778, "twice")],
)
def test_a_bad_bridge_stops_the_run(study, right, message):
    study.add()
    (study.folder / "ids.pkl").write_bytes(pickle.dumps({"left_hand": [*range(778, 1556)], "right_hand": [*right]}))

    with pytest.raises(vitruv.SetupError, match=message):
        study.score(bridge=study.folder / "ids.pkl")


def test_a_preview_is_small_and_shows_the_true_positions(study, monkeypatch):
    truth, pred = study.add(frames=70)
    study.save("pred", BOX, {"pred.mano.beta.l": np.full((70, 10), np.nan)})
    shown, preview = [], Arctic.preview
    monkeypatch.setattr(Arctic, "preview", lambda *given: shown.append(preview(*given)) or shown[-1])

    study.score(out=study.folder / "run")

    playback, curve = shown[0]
    hands = [track for track in playback.tracks if not track.is_object]
    tracks = {t.name: np.frombuffer(base64.b64decode(t.points), "<f4").reshape(*t.shape, 3) for t in hands}
    expected = study.geometry(truth, pred)[1]["joints_r"][playback.frames]
    assert tracks["true right hand"] == pytest.approx(expected, abs=1e-6)
    assert np.isnan(tracks["left hand"]).all()
    assert curve.series[0].y == pytest.approx(np.degrees(truth["targets.object.radian"]), rel=1e-4)
    assert len(json.dumps([dataclasses.asdict(panel) for panel in shown[0]])) < 100_000


def test_a_geometry_case_may_have_any_name_but_then_no_object_to_pose(study):
    truth, pred = study.add()
    for side, arrays in zip(("pred-npz", "gt-npz"), study.geometry(truth, pred), strict=True):
        study.save_npz(side, "kitchen 1", arrays)
    study.save("pred", "kitchen 1", pred)

    run = study.score("gt-npz", "pred-npz")

    assert run.metrics["cdev"].value == pytest.approx(study.score().metrics["cdev"].value)
    assert (run.metrics["cdev_by_object"].value, run.details["setup"]) == (None, "unknown")
    with pytest.raises(vitruv.SetupError, match="which object"):
        study.score("gt-npz")


def test_another_mesh_or_no_frames_make_only_that_entity_absent(study, smplx):
    pred, gt = study.geometry(*study.add(frames=35))
    study.save_npz("gt-npz", BOX, gt | {"verts_l": gt["verts_l"][:, :50]})
    study.save_npz("pred-npz", BOX, pred | {"obj_verts": pred["obj_verts"][:0]})

    runs = [study.score("gt-npz", side, bridge=smplx) for side in ("pred", "smplx", "pred-npz")]

    for run in runs:
        assert (run.trials[0].status, run.metrics["mpjpe_l"].value) == ("invalid", None)
        assert run.metrics["mpjpe_h"].value == run.metrics["mpjpe_r"].value > 0
    study.save_npz("gt-npz", BOX, gt | {"verts_r": gt["verts_r"][:, :50]})
    assert study.score("gt-npz", "smplx", bridge=smplx).details["hands"] == "bridged"
    assert "it has 778 vertices, and the ground truth has 50" in runs[0].trials[0].reason
    assert (runs[2].metrics["success_rate"].value, runs[2].metrics["aae"].value) == (0, None)
