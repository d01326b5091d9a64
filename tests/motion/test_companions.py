"""The cases of `motionfix` and of the additions to `text2motion`, with their files as users might spoil them."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import vitruv
from vitruv.formats.numpy_files import read_npy
from vitruv.formats.pickles import read_joblib
from vitruv.harness.storing.folder import load_previews
from vitruv.protocols.motion.layouts.motionfix_files import Edit, pose_features

GUO = "common/text-to-motion/checkpoints/t2m/text_mot_match/model/finest.tar"
CASES = {
    "motionfix": "embeddings manifest motions real",
    "text2motion": "cosine intermask joints motionstreamer physical ragged real real-motions tmr val",
}


@pytest.fixture
def shared(conformance):
    pytest.importorskip("torch", reason="it needs the models extra")
    return conformance / "motion-companions"


@pytest.mark.parametrize("name", [f"{protocol}-{case}" for protocol, cases in CASES.items() for case in cases.split()])
def test_each_figure_and_each_run_is_the_official_one(cli, shared, name, tmp_path, monkeypatch):
    monkeypatch.chdir(shared / name)
    case = json.loads(next((shared / name).glob("[cn][ae][sx][et].json")).read_text())
    by_run = json.loads(path.read_text()) if (path := shared / name / "runs.json").exists() else {}

    done = cli("score", case["protocol"], *case["args"], "--out", tmp_path / "run")

    run = vitruv.load(tmp_path / "run")
    for metric, want in case["expected"].items():
        assert run.metrics[metric].value == pytest.approx(want["value"], abs=want["atol"]), metric
        if metric in by_run:
            assert run.metrics[metric].runs == pytest.approx(by_run[metric]["runs"], abs=want["atol"]), metric
    assert not run.scalars().keys() & set(case.get("unavailable", []))
    assert (run.doubts, "chance" in done.err, "lack its view" in done.err) == ([], False, False)
    assert (run.name == "Real") == ("--real" in case["args"])


def test_motionfixs_features_are_the_official_ones(conformance):
    v = np.load(conformance / "motion-companions/motionfix_features.npz")

    assert_allclose(pose_features(Edit({"": (v["rots"], v["trans"])}, "").pose("")), v["features"], atol=1e-5)
    assert_allclose(pose_features(v["pose"]), v["pose_features"], atol=1e-5)


def test_motionfix_from_memory_has_the_real_row_and_the_copy_of_the_source(shared, tmp_path):
    folder = shared / "motionfix-motions"
    options = {"gt": folder / "motionfix_test.pth.tar", "encoder": folder / "eval-deps", "device": "cpu"}
    with vitruv.Evaluator("motionfix", **options) as evaluator:
        for case, entry in read_joblib(options["gt"]).items():
            source = Edit({"": (entry["motion_source"]["rots"], entry["motion_source"]["trans"])}, "").pose("")
            evaluator.add(case, motion=source)
            vitruv.save("motionfix", tmp_path / "pred", case, motion=source)
        held = evaluator.result()

    saved = vitruv.score("motionfix", pred=tmp_path / "pred", out=tmp_path / "run", **options)

    assert (held.signature, held.scalars()) == (saved.signature, pytest.approx(saved.scalars()))
    expected = json.loads(next((shared / "motionfix-real").glob("*.json")).read_text())["expected"]
    real = {name: figure.value for name, figure in saved.references["Real"].items()}
    assert real == pytest.approx({name: want["value"] for name, want in expected.items()}, abs=1e-3)
    assert saved.references["Source"]["g2s_r1_batch_released"].value == 100
    shown = next(panels for case, panels in load_previews(saved).items() if case)
    assert [track.shape[1] for track in shown[0].tracks] == [22, 22]


def test_half_a_test_set_is_explained(conformance):
    folder = conformance / "motion-companions/motionfix-half"

    run = vitruv.score("motionfix", gt=folder / "gt.npz", pred=folder / "pred")

    assert ("random half of the test set" in run.warnings[0], "--manifest" in run.warnings[0]) == (True, True)
    assert ("N = 147" in run.notes[0], "n = 71" in run.notes[0]) == (True, True)


def test_every_run_holds_the_figures_that_real_would_give(conformance):
    folder = conformance / "motion-companions/text2motion-real"
    expected = json.loads(next(folder.glob("[cn]*.json")).read_text())["expected"]

    real = vitruv.score("text2motion", gt=folder / "gt.npz", pred=folder / "pred").references["Real"]

    assert {name: real[name].value for name in expected} == pytest.approx(
        {name: want["value"] for name, want in expected.items()}, abs=1e-4
    )


@pytest.mark.parametrize(
    ("protocol", "gt", "encoder", "message"),
    [
        ("text2motion", "common/HumanML3D", "motionfix-motions/eval-deps", "MotionFix's evaluator.*for `motionfix`"),
        ("text2motion", "common/HumanML3D", "text2motion-motionstreamer/epoch=99.ckpt", "272 .* humanml3d_272"),
        ("text2motion", "text2motion-motionstreamer/humanml3d_272", GUO, "(?s)Guo .* has 272.*epoch=99"),
        ("text2motion", "text2motion-motionstreamer/humanml3d_272", None, "needs --encoder"),
        ("motionfix", "motionfix-motions/motionfix_test.pth.tar", "text2motion-tmr/TMR/models/tmr", "(?s)TMR.*eval-d"),
    ],
)
def test_another_evaluators_checkpoint_is_named(shared, protocol, gt, encoder, message):
    with pytest.raises(vitruv.SetupError, match=message):
        vitruv.score(protocol, gt=shared / gt, pred=shared / "common/pred", encoder=encoder and shared / encoder)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((60, 272), {}, "MotionStreamer's features"),
        ((60, 67), {}, "MARDM's"),
        ((263, 60), {}, r"Use `\.T`"),
        ((263, 1, 60), {}, "as MDM samples them"),
        ((1, 60, 263), {}, "a batch of one"),
        ((60, 22, 3), {}, "Give --joints"),
        ((60, 263), {"joints": True}, "Leave out --joints"),
        ((22, 3, 60), {"joints": True}, "time last"),
    ],
)
def test_a_run_of_another_shape_stops_with_what_it_probably_is(shared, shape, options, message, tmp_path):
    for case in ("003665", "003936"):
        np.save(tmp_path / case, np.ones(shape))

    with pytest.raises(vitruv.SetupError, match=message):
        vitruv.score("text2motion", gt=shared / "common/HumanML3D", pred=tmp_path, **options)


def test_mdms_rows_must_answer_the_prompts_in_their_order(shared, tmp_path):
    shutil.copytree(shared / "text2motion-joints/pred/run_01", tmp_path / "pred", copy_function=shutil.copyfile)
    results = read_npy(tmp_path / "pred/results.npy")
    np.save(tmp_path / "pred/results.npy", results | {"text": results["text"][::-1]})

    with pytest.raises(vitruv.SetupError, match=r"row 0 answers .*, and entry 0 of prompts\.json is"):
        vitruv.score("text2motion", gt=shared / "common/HumanML3D", pred=tmp_path / "pred", joints=True)


def test_removing_a_controlled_motion_misses_its_hints(shared, tmp_path):
    shutil.copytree(shared / "common/pred/run_00", tmp_path / "pred", copy_function=shutil.copyfile)
    options = {"gt": shared / "common/HumanML3D", "pred": tmp_path / "pred", "out": tmp_path / "run"}
    for case in ("001472@2", "003665", "003936", "005133"):
        (tmp_path / f"pred/{case}.npy").unlink()

    run = vitruv.score("text2motion", **options)

    assert [run.metrics[name].value for name in ("location_error_50cm", "control_error")] == [1, None]
    np.save(tmp_path / "pred/hints/003665", np.full((40, 22, 3), [0, np.nan, 1]))
    with pytest.raises(vitruv.SetupError, match=r"003665\.npy: a hint is infinite, or NaN in only some"):
        vitruv.score("text2motion", **options)


def test_repeats_padded_with_zeros_score_as_those_of_their_own_lengths(shared, tmp_path):
    generator, real = np.random.default_rng(0), np.load(shared / "common/HumanML3D/new_joint_vecs/003936.npy")
    samples = [generator.normal(real[:length], 0.01) for length in (40, 24, 12)]
    padded = [np.pad(sample, [(0, 40 - len(sample)), (0, 0)]) for sample in samples]
    found = []
    for name, repeats in (("ragged", samples), ("padded", padded)):
        vitruv.save("text2motion", tmp_path / name, "003936", motion=samples[0], repeats=repeats)
        options = {"gt": shared / "common/HumanML3D", "encoder": shared / GUO, "own_length": True}
        found.append(vitruv.score("text2motion", pred=tmp_path / name, **options).metrics["multimodality"].value)

    rows = vitruv.MotionEncoder(shared / GUO, text=False).embed(samples)
    assert found == pytest.approx([np.linalg.norm(rows - np.roll(rows, 1, axis=0), axis=1).mean()] * 2, rel=1e-5)
