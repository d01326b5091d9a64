"""`motionfix`, joints to features and the metrics without weights, beside the official scripts' shape."""

import logging
import os
import time
import warnings

import joblib
import numpy as np
import torch
from numpy.testing import assert_allclose

import vitruv
from benchmarks import motion_companions_baseline as baseline
from benchmarks.timing import header, side_by_side, versus
from vitruv.harness import Record
from vitruv.protocols.motion import text_scores
from vitruv.protocols.motion.joint_features import BONE_LENGTHS, PARENTS, REST, joint_features
from vitruv.protocols.motion.layouts.motionfix_files import Edit
from vitruv.protocols.motion.solo_features import solo_joints

PEER = "The official script's shape"
EDITS, WALKS = 64, 256
WITHOUT_WEIGHTS = "skating_ratio", "floating", "ground_penetration", "control_error", "location_error_50cm"


def main(scratch, arguments):
    generator, os.environ["VITRUV_CACHE"] = np.random.default_rng(7), str(scratch / "cache")
    torch.manual_seed(0)
    logging.getLogger("vitruv").setLevel(logging.ERROR)
    header("Task", "vitruv", "Peer", "Its time", "Ratio")
    walks = [walk(generator, 4 * generator.integers(15, 50) + 1) for _ in range(WALKS)]
    answers, times = side_by_side(
        *(lambda convert=own: [*map(convert, walks[:16])] for own in (joint_features, baseline.process_file)), repeats=3
    )
    assert_allclose(*map(np.concatenate, answers), atol=1e-4)
    versus("Joints to features, 16 motions", "`process_file`'s shape", *times)
    without_weights(scratch, [joint_features(own) for own in walks], generator)
    motionfix(scratch, generator)


def walk(generator, frames):
    """A figure of standard bones that sways as it moves."""
    sway = np.cumsum(generator.normal(0, 0.01, (frames, 22, 3)), axis=0)
    joints = [[0, 0.9, 0] + sway[:, 0] * [1, 0.1, 1] + np.arange(frames)[:, None] * [0, 0, 0.02]]
    for bone, parent in enumerate(PARENTS):
        joints.append(joints[parent] + BONE_LENGTHS[bone] * (REST[bone] + sway[:, bone + 1]))
    return np.float32(np.stack(joints, 1))


def without_weights(folder, motions, generator):
    hints = [np.zeros((len(motion), 22, 3), np.float32) for motion in motions]
    for own in hints:
        own[::8, 0] = generator.normal(size=own[::8, 0].shape)

    def ours():
        found = []
        for motion, own in zip(motions, hints, strict=True):
            record, joints = Record(), solo_joints(motion)[:, 0]
            text_scores.add_floor(record, joints, len(joints))
            text_scores.add_control(record, joints, own)
            found.append([record.values[name] for name in WITHOUT_WEIGHTS])
        return found

    answers, times = side_by_side(ours, lambda: baseline.without_weights(motions, hints))
    assert_allclose(*np.mean(answers, axis=1), rtol=1e-3, atol=1e-3)
    versus(f"Skating, floating, penetration and control, {WALKS} motions in memory", PEER, *times)

    names = [f"{index:06d}" for index in range(len(motions))]
    for place in ("gt/texts", "gt/new_joint_vecs"):
        (folder / place).mkdir(parents=True)
    (folder / "gt/test.txt").write_text("\n".join(names))
    for name, motion, own in zip(names, motions, hints, strict=True):
        np.save(folder / "gt/new_joint_vecs" / name, motion)
        (folder / f"gt/texts/{name}.txt").write_text("walks#walks/VERB#0.0#0.0")
        for run in range(5):
            vitruv.save("text2motion", folder / f"walks/run_{run}", name, motion=motion, hints=own)

    def from_files():
        runs = (
            [[np.load(run / f"{place}{name}.npy") for name in names] for place in ("", "hints/")]
            for run in (folder / "walks").iterdir()
        )
        return np.mean([baseline.without_weights(*run)[:, 0] for run in runs])

    options = {"gt": folder / "gt", "pred": folder / "walks", "jobs": 1}
    (run, skating), times = side_by_side(lambda: vitruv.score("text2motion", **options), from_files, repeats=2)
    assert_allclose(run.metrics["skating_ratio"].value, skating, atol=1e-3)
    versus("The same from files, 5 runs, with every check and interval", PEER, *times)


def motionfix(folder, generator):
    encoder, edits = baseline.PaddedActor().eval(), {}
    for place in ("pred", "last_weights", "stats/humanml3d/amass_feats"):
        (folder / place).mkdir(parents=True)
    torch.save(encoder.state_dict(), folder / "last_weights/motion_encoder.pt")
    for name, value in (("mean", 0.0), ("std", 1.0)):
        torch.save(torch.full((135,), value), folder / f"stats/humanml3d/amass_feats/{name}.pt")

    def motion(posture, frames):
        rots, steps = generator.normal(posture, 0.3, (frames, 66)), generator.normal(0, 0.01, (frames, 3))
        return {"rots": np.float32(rots), "trans": np.float32(np.cumsum(steps, axis=0))}

    for name in (f"{index:06d}" for index in range(EDITS)):
        posture, frames = generator.normal(0, 0.1, 66), generator.integers(90, 151)  # 3 to 5 seconds
        edits[name] = {"motion_source": motion(posture, frames), "motion_target": motion(posture, frames), "text": ""}
        made = motion(generator.normal(posture, 0.2), frames)
        np.save(folder / "pred" / name, {"pose": np.float32(Edit({"": tuple(made.values())}, "").pose(""))})
    joblib.dump(edits, gt := folder / "motionfix_test.pth.tar")

    start = time.perf_counter()
    run = vitruv.score("motionfix", gt=gt, pred=folder / "pred", encoder=folder, device="cpu", jobs=1)
    middle = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):  # torch calls its own fast path a prototype
        expected = baseline.motionfix(encoder, joblib.load(gt), folder / "pred")
    versus(f"`motionfix`, {EDITS} motion files, nothing cached", PEER, middle - start, time.perf_counter() - middle)
    assert_allclose([run.metrics[name].value for name in expected], list(expected.values()), rtol=0.01)
