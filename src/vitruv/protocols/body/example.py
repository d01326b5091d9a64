"""Synthetic data in the `body` layout: a 24-joint stick figure that walks along a curve."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vitruv.geometry import rotation_from_axis_angle
from vitruv.harness.synthetic import is_spoilt, wander
from vitruv.things.skeletons import SKELETONS
from vitruv.things.synthetic import bent

FPS = 30
FOOT_JOINTS = [10, 11]

# SMPL's joint order, y up: sideways, height, and how far the joint swings forward in a stride.
FIGURE = np.array([
    [0, 0.95, 0], [0.09, 0.87, 0], [-0.09, 0.87, 0], [0, 1.06, 0], [0.1, 0.5, 0.12], [-0.1, 0.5, -0.12],
    [0, 1.19, 0], [0.1, 0.1, 0.2], [-0.1, 0.1, -0.2], [0, 1.25, 0], [0.11, 0.03, 0.2], [-0.11, 0.03, -0.2],
    [0, 1.46, 0], [0.08, 1.37, 0], [-0.08, 1.37, 0], [0, 1.55, 0], [0.19, 1.4, 0], [-0.19, 1.4, 0],
    [0.23, 1.14, -0.08], [-0.23, 1.14, 0.08], [0.25, 0.9, -0.16], [-0.25, 0.9, 0.16],
    [0.25, 0.82, -0.18], [-0.25, 0.82, 0.18],
])  # fmt: skip


def write_body_example(folder: Path, cases: int, methods: Mapping[str, float]) -> None:
    generator = np.random.default_rng(0)
    for name in ("gt", *methods):
        (folder / name).mkdir(parents=True)
    for index in range(cases):
        name, frames = f"walk{index:04d}.npz", int(generator.integers(90, 150))
        stride = 2 * np.pi * np.arange(frames) / FPS
        heading = np.outer(generator.uniform(-0.05, 0.05) * stride + generator.uniform(-2, 2), [0, 1, 0])
        turns = rotation_from_axis_angle(heading)
        figure = FIGURE * np.stack([np.ones(frames), np.ones(frames), np.sin(stride)], axis=-1)[:, None]
        joints = figure @ turns.swapaxes(1, 2) + np.cumsum(turns[:, None, :, 2] * 1.2 / FPS, axis=0)
        np.savez(
            folder / "gt" / name,
            joints=joints.astype(np.float32),
            root_orient=heading,
            fps=FPS,
            cluster=f"subject{index // 2:03d}",
            foot_joints=FOOT_JOINTS,
            foot_contact=np.outer(np.cos(stride), [-1, 1]) > 0.9,
            up_axis="y",
            contact_source="synthetic",
        )
        for method, size in methods.items():
            noise = size * generator.lognormal(0, 0.25)
            of_joints, of_body = (wander(generator, frames, (points, 3), FPS) for points in (24, 1))
            predicted = bent(joints, SKELETONS["smpl"], noise * (0.02 * of_joints + 0.06 * of_body))
            if is_spoilt(index, size):
                predicted[frames // 2 :] = np.nan
            orientation = heading + 0.05 * noise * wander(generator, frames, (3,), FPS)
            np.savez(folder / method / name, joints=predicted.astype(np.float32), root_orient=orientation)
