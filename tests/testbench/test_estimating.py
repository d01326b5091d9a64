from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("cv2", reason="it needs the generate extra")

import torch
from numpy.testing import assert_allclose
from PIL import Image
from torchvision.models.detection import KeypointRCNN_ResNet50_FPN_Weights

import vitruv
from vitruv.formats.poses import read_poses
from vitruv.models import pose_estimator

LIMBS = [
    f"{side}_{joint}"
    for limb in ("shoulder elbow wrist", "hip knee ankle")
    for side in ("right", "left")
    for joint in limb.split()
]
OPENPOSE = ["nose", "neck", *LIMBS, "right_eye", "left_eye", "right_ear", "left_ear"]


def test_cocos_joints_go_to_openposes_by_name_and_unseen_ones_are_left_out():
    coco = KeypointRCNN_ResNet50_FPN_Weights.COCO_V1.meta["keypoint_names"]
    points, logits = np.random.default_rng(0).random((2, 17, 2)), np.full((2, 17), 9.0)
    logits[1, coco.index("left_shoulder")] = -1

    whole, hidden = pose_estimator.as_openpose(points, logits)

    named = dict(zip(coco, points[0], strict=True))
    named["neck"] = (named["left_shoulder"] + named["right_shoulder"]) / 2
    assert_allclose(whole, [named[joint] for joint in OPENPOSE])
    assert [OPENPOSE[joint] for joint in np.flatnonzero(np.isnan(hidden[:, 0]))] == ["neck", "left_shoulder"]


@pytest.fixture
def poses(cli, build):
    build("--draws", 1)
    Path("images").mkdir()
    Image.new("RGB", (200, 100)).save("images/1.png")
    Path("pose.pth").write_text("no weights")
    flags = "--bench", "bench", "--images", "images", "--pose-model", "pose.pth", "--width", 64, "--height", 64
    return lambda *more: cli("testbench", "poses", *flags, "--device", "cpu", *more)


def test_a_wide_images_pose_is_not_stretched_and_is_estimated_once(poses, monkeypatch):
    bodies, calls = np.full((2, 18, 2), np.nan), []
    bodies[:, 0] = [(50, 0), (150, 50)]
    monkeypatch.setattr(pose_estimator, "PoseEstimator", lambda *_: lambda pixels: calls.append(1) or bodies)
    Path("images/2.png").write_text("no image")

    assert "no pose comes from 2.png" in poses().err
    options = {"bench": "bench", "images": "images", "pose_model": "pose.pth", "width": 64, "height": 64}
    assert "1 of 9 prompts" in vitruv.run_testbench("poses", **options).summary

    (pose,) = read_poses(Path("bench/data/poses_metadata_final.json"))["1"]
    assert_allclose(pose.bodies[:, 0], [(0.25, 0.25), (0.75, 0.5)])
    assert (np.isnan(pose.bodies[:, 1:]).all(), len(calls)) == (True, 1)


def test_the_real_network_runs_and_finds_nobody_with_blank_weights(poses, monkeypatch):
    monkeypatch.setattr(pose_estimator, "SHORTER_SIDE", 32)
    monkeypatch.setattr(torch.nn.init, "kaiming_uniform_", lambda *_, **__: None)  # it would take seconds
    monkeypatch.setattr(torch.nn.init, "kaiming_normal_", lambda *_, **__: None)
    assert "pose.pth" in poses().err

    shapes = {name: weight.shape for name, weight in pose_estimator.network().state_dict().items()}
    blank = {name: torch.full(shape, "running_var" in name, dtype=torch.float16) for name, shape in shapes.items()}
    torch.save(blank, "pose.pth")
    assert "it has 0 heads for 2" in poses().err
