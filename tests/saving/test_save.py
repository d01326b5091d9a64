import csv
import errno
import os
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vitruv
from vitruv import SetupError
from vitruv.harness.contract.registry import find_protocol

Z = np.zeros
JOINTS = np.arange(24.0).reshape(2, 4, 3)
SMPL = {"poses": Z((2, 72)), "trans": Z((2, 3)), "betas": Z(10)}
THING = {"object_rotation": Z((2, 3, 3)), "object_translation": Z((2, 3))}
SCENE = THING | {"human_vertices": JOINTS}
SMPLX = {"smplx_verts": Z((1, 10475, 3)), "smplx_joints": Z((1, 55, 3))}


def save_body(folder, case="a", joints=JOINTS, **more):
    vitruv.save("body", folder, case, joints=joints, space="camera", **more)


def outcome(run):
    return {name: metric.value for name, metric in run.metrics.items()}, [trial.status for trial in run.trials]


@pytest.mark.parametrize("protocol", ["body", "d3d-hoi", "arctic", "interaction"])
def test_saving_an_examples_arrays_scores_as_its_files_do(tmp_path, protocol):
    kind = find_protocol(protocol)
    kind.example.write(tmp_path, 2, {"pred": 1.0})
    paths = {option: tmp_path / name for option, name in kind.example.paths.items()}
    for path in (tmp_path / "pred").rglob("*.npz"):
        space = {"space": "world"} if protocol == "body" else {}
        vitruv.save(protocol, tmp_path / "saved", path.stem, **space | dict(np.load(path)))

    saved, plain = (outcome(vitruv.score(protocol, pred=tmp_path / name, **paths)) for name in ("saved", "pred"))

    assert saved == plain
    assert saved[1] == ["ok", "ok"]


@pytest.mark.parametrize(
    ("protocol", "arrays", "words"),
    [
        ("body", {"joint": JOINTS, "space": "camera"}, "no `joint`. Did you mean `joints`"),
        ("body", {}, "no array is given"),
        ("body", {"joints": JOINTS}, "lacks `space`"),
        ("body", {"joints": JOINTS, "space": "global"}, "`space` is 'global'"),
        ("body", {"joints": JOINTS[None], "space": "world"}, r"\(1, 2, 4, 3\), not \(T, J, 3\)"),
        ("body", {"vertices": JOINTS[0], "space": "world"}, r"`vertices` has shape \(4, 3\)"),
        ("body", SMPL | {"poses": Z((2, 66)), "space": "world"}, "the root and 21 body joints"),
        ("body", SMPL | {"joints": JOINTS, "space": "world"}, "only one kind"),
        ("body", SMPL | {"frame_ids": [3, 1], "space": "world"}, "rising order"),
        ("body", SMPL | {"valid": [1, 1, 1], "space": "world"}, "`valid` has shape"),
        ("body", {"joints": [[1, 2], [3]]}, "not one dense array"),
        ("body", {"joints": {"a": 1}}, "holds object"),
        ("body", {"joints": JOINTS * 1j}, "holds complex"),
        ("d3d-hoi", {"rotation": Z((1, 3, 3))}, r"not \(3, 3\)"),
        ("d3d-hoi", {"translation": 1.0}, r"not \(3,\)"),
        ("d3d-hoi", {"state": Z((5, 1))}, r"not \(T\)"),
        ("d3d-hoi", {"state": Z(5), "joint_type": "hinge"}, "'hinge'"),
        ("d3d-hoi", {"dimension": Z(3)}, "Did you mean `dimensions`"),
        ("arctic", {"verts_r": Z((2, 778, 3)), "joints_l": Z((2, 21, 3))}, "no `joints_r`"),
        ("arctic", {"verts_r": Z((2, 778, 3)), "joints_r": Z((2, 16, 3))}, r"not \(T, 21, 3\)"),
        ("arctic", SMPLX | {"smplx_verts": Z((1, 6890, 3))}, "10475"),
        ("arctic", SMPLX | {"smplx_joints": Z((1, 22, 3))}, "55"),
        ("arctic", SMPLX | {"verts_l": Z((1, 778, 3)), "joints_l": Z((1, 21, 3))}, "only one kind"),
        ("interaction", {"fps": 30}, "none of `human_vertices`"),
        ("interaction", SCENE | SMPL, "a human is either"),
        ("interaction", THING | SMPL | {"trans": Z((3, 3))}, "`trans` has shape"),
        ("interaction", {"human_vertices": JOINTS, "object_scale": 1}, "lacks `object_rotation`"),
        ("interaction", SCENE | {"joint_state": Z((3, 2))}, "`joint_state` has shape"),
        ("interaction", SCENE | {"contact": np.full((2, 2, 1), 0.7)}, "true and false"),
        ("interedit", {"motion": Z((9, 263))}, r"not \(T, 2, 262\)"),
        ("interedit", {"motion": Z((9, 524)), "repeats": Z((2, 9, 524))}, "no `repeats`"),
        ("text2motion", {"motion": Z((22, 3, 40))}, "joints alone"),
        ("text2motion", {"motion": Z((263, 1, 196))}, r"\(T, 263\)"),
        ("text2motion", {"motion": Z((0, 263))}, "not frames of numbers"),
        ("text2motion", {"motion": Z((40, 263)), "repeats": Z((40, 263))}, "not a stack"),
        ("physics", {"q": Z(3), "q_ref": Z(4)}, r"`q_ref` has shape \(4,\), not \(3\)"),
        ("physics", {"q": Z((3, 1024))}, r"not \(T\)"),
        ("physics", {"q": Z(3), "step": [0, 1, 2]}, "Entry i of each array is step i"),
        ("physics", {"q": Z(3), "Q": Z(3)}, "no column of its own"),
        ("physics", {"q": Z(3), "seed": "../x"}, "cannot name a file"),
        ("physics", {"status": "crashed"}, "'crashed'"),
        ("physics", {"seed": 1}, "no step"),
        ("table", {"score": 1}, "PRED/scores.csv"),
        ("multihuman", {"image": Z((8, 8, 3))}, "Save this one as a.png"),
    ],
)
def test_a_wrong_name_or_shape_raises_and_writes_nothing(tmp_path, protocol, arrays, words):
    with pytest.raises(SetupError, match=words):
        vitruv.save(protocol, tmp_path / "pred", "a", **arrays)

    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("protocol", "arrays"),
    [
        ("d3d-hoi", {"rotation": np.full((3, 3), np.inf), "axis": Z(3), "state": [np.nan], "translation": np.nan}),
        ("d3d-hoi", {"rotation": Z((3, 3), int), "cad": 7130, "joint_type": "Revolute"}),
        ("interaction", THING | SMPL | {"object_scale": np.nan, "joint_state": [np.nan, 0]}),
        ("arctic", SMPLX | {"obj_verts": JOINTS * np.nan, "obj_angle": Z((2, 1))}),
        ("interedit", {"motion": np.full((3, 2, 192), np.nan)}),
        ("text2motion", {"motion": np.full((40, 251), np.nan)}),
    ],
)
def test_bad_values_are_saved_for_scoring_to_judge(tmp_path, protocol, arrays):
    vitruv.save(protocol, tmp_path, "a", **arrays)

    (path,) = tmp_path.iterdir()
    found = {"motion": np.load(path)} if path.suffix == ".npy" else dict(np.load(path))
    np.testing.assert_equal(found, {key: np.asarray(value) for key, value in arrays.items()})


def test_a_saved_prediction_scores_its_offset_and_nan_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    true = np.random.default_rng(0).normal(size=(5, 24, 3))
    os.mkdir("gt")
    for name in ("downtown_bar_00_1", "b"):
        np.savez(f"gt/{name}", joints=true, fps=30, space="camera")
    moved = true.copy()
    moved[:, 23, 0] += 0.24

    vitruv.save("body", "pred", "downtown_bar_00_1", joints=moved, space="camera")
    save_body("pred", "b", np.ma.masked_all(true.shape))

    values, statuses = outcome(vitruv.score("body", gt="gt", pred="pred"))
    assert (values["ra_mpjpe"], statuses) == (pytest.approx(10), ["nan", "ok"])


@pytest.mark.parametrize("kind", ["float16", "bfloat16", "float8_e4m3fn", "float32", "float64"])
def test_tensors_keep_their_values(tmp_path, kind):
    torch = pytest.importorskip("torch")
    joints = torch.tensor(JOINTS % 8, requires_grad=True).to(getattr(torch, kind))

    save_body(tmp_path, torch.tensor(7), list(joints), frame_ids=torch.tensor([2, 2**40]), fps=None)

    with np.load(tmp_path / "7.npz") as saved:
        assert_array_equal(saved["joints"], (JOINTS % 8).astype("f8" if kind == "float64" else "f4"), strict=True)
        assert_array_equal(saved["frame_ids"], [2, 2**40], strict=True)
        assert "fps" not in saved


@pytest.mark.parametrize("case", ["../a", "/a", "a/b", "a\\b", "..", ".a", " ", "a\0", "a\nb", ("a",), None, 1.5, True])
def test_a_case_that_is_no_plain_name_is_refused(tmp_path, case):
    with pytest.raises(SetupError, match="The case"):
        save_body(tmp_path / "pred", case)

    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("has_links", [True, False])
def test_a_trial_keeps_its_first_result(tmp_path, monkeypatch, has_links):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    save_body(tmp_path)
    save_body(tmp_path)
    with pytest.raises(SetupError, match="already holds another result"):
        save_body(tmp_path, joints=JOINTS + 1)
    assert_array_equal(np.load(tmp_path / "a.npz")["joints"], JOINTS)

    save_body(tmp_path, joints=JOINTS + 1, overwrite=True)

    assert_array_equal(np.load(tmp_path / "a.npz")["joints"], JOINTS + 1)
    assert os.listdir(tmp_path) == ["a.npz"]


def test_a_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fill(file, *_, **__):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    save_body(tmp_path)
    monkeypatch.setattr(np, "save", fill)

    with pytest.raises(vitruv.IncompleteError, match="No space"):
        save_body(tmp_path, joints=JOINTS + 1, overwrite=True)

    assert os.listdir(tmp_path) == ["a.npz"]
    assert_array_equal(np.load(tmp_path / "a.npz")["joints"], JOINTS)


RACER = """
import sys, vitruv
save, own = vitruv.save, int(sys.argv[2])
print(flush=True)
input()
for seed in range(200):
    try:
        save("physics", sys.argv[1], "a", seed=seed, q=[own] * 50)
        print(seed)
    except vitruv.SetupError:
        pass
"""


def test_of_processes_that_save_one_trial_exactly_one_succeeds(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen([sys.executable, "-c", RACER, tmp_path, str(own)], **pipes) for own in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)

    won = sorted((int(seed), own) for own, racer in enumerate(racers) for seed in racer.communicate()[0].split())

    assert won == [(seed, np.load(tmp_path / f"steps/a/{seed}.npz")["q"].mean()) for seed in range(200)]
    assert len(os.listdir(tmp_path / "steps/a")) == 200


def test_saved_rollouts_score_as_their_table_does(tmp_path):
    find_protocol("physics").example.write(tmp_path, 12, {"pred": 2.0})
    rollouts, declared = defaultdict(lambda: defaultdict(list)), tmp_path / "pred/trials.csv"
    for row in csv.DictReader((tmp_path / "pred/steps.csv").read_text().splitlines()):
        rollout = rollouts[row.pop("case"), row.pop("seed")]
        del row["step"]
        for column, cell in row.items():
            rollout[column].append(float(cell or "nan"))
    for row in csv.DictReader(declared.read_text().splitlines()) if declared.exists() else ():
        rollouts[row["case"], row["seed"]]["status"] = row["status"]
    for (case, seed), columns in rollouts.items():
        vitruv.save("physics", tmp_path / "saved", case, seed=seed, **columns)

    saved, plain = (outcome(vitruv.score("physics", gt=tmp_path / "gt", pred=tmp_path / p)) for p in ("saved", "pred"))

    assert saved == plain
    assert 0 < saved[0]["full_horizon_success"] < 100


@pytest.fixture
def simulate(tmp_path):
    (tmp_path / "manifest.csv").write_text("case,frames\n" + "".join(f"{case},2\n" for case in "abcdefgh"))
    (tmp_path / "study.toml").write_text('[[terminate]]\ncolumn = "height"\nbelow = 0.5\n')

    def call(rollouts, pred="pred"):
        for case, columns in rollouts.items():
            vitruv.save("physics", tmp_path / "pred", case, **columns)
        return vitruv.score("physics", gt=tmp_path, pred=tmp_path / pred, out=tmp_path / "run")

    return call


def test_every_saved_rollout_gets_its_status(tmp_path, simulate):
    (tmp_path / "pred/steps").mkdir(parents=True)
    (tmp_path / "pred/steps/h.npz").write_text("damaged")

    run = simulate(
        {
            "a": {"Height": [True, True, False]},
            "b": {"height": [1, 0]},
            "c": {"height": [1, np.inf]},
            "d": {"height": [1, 1], "status": "timeout"},
            "e": {"status": "crash"},
            "f": {"other": [1, 1]},
            "stranger": {"height": [1]},
        }
    )

    values, statuses = outcome(run)
    assert statuses == ["ok", "terminated", "nan", "timeout", "crash", "invalid", "missing", "invalid"]
    assert (values["survival_rate"], values["progress"]) == (100 / 8, 300 / 8)
    assert run.trials[1].reason == "step 1 of 2: `height` is below 0.5"
    assert any("stranger" in warning for warning in run.warnings)


def test_a_study_of_crashes_alone_scores_0(simulate):
    assert outcome(simulate({"a": {"status": "crash"}}))[0]["survival_rate"] == 0


@pytest.mark.parametrize(
    ("rollouts", "words"),
    [
        ({"a": {"hight": [1, 1]}}, "has `height`; they have hight"),
        ({"z": {"height": [1, 1]}}, "ignored: case z"),
        ({"a": {"height": [1, 1]}, "a ": {"height": [1, 1], "seed": 0}}, "both predictions for a"),
    ],
)
def test_a_log_that_cannot_be_scored_stops_the_run(simulate, rollouts, words):
    with pytest.raises(SetupError, match=words):
        simulate(rollouts)


def test_two_kinds_of_log_stop_the_run(tmp_path, simulate):
    (tmp_path / "pred").mkdir()
    (tmp_path / "pred/steps.csv").write_text("case,step,height\nb,0,1\n")

    with pytest.raises(SetupError, match="Keep one"):
        simulate({"a": {"height": [1, 1]}})
