"""Synthetic data in the geometry layout: two stick hands that hold a hinged box while it opens."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vitruv.arrays import Floats
from vitruv.geometry import rotation_from_axis_angle
from vitruv.harness.synthetic import is_spoilt, wander
from vitruv.protocols.arctic.clips import MANO
from vitruv.things.synthetic import bent

OBJECTS = ("box", "laptop", "notebook", "phone", "microwave", "waffleiron", "mixer", "scissors")
GRID = np.stack(np.meshgrid(np.linspace(0, 0.2, 6), [0.0], np.linspace(-0.1, 0.1, 6)), axis=-1).reshape(-1, 3)
"""One flat part, hinged along z. A fingertip rests on each of five of its vertices."""


def write_arctic_example(folder: Path, cases: int, methods: Mapping[str, float]) -> None:
    generator = np.random.default_rng(0)
    for name in ("gt", *methods):
        (folder / name).mkdir(parents=True)
    for index in range(cases):
        name = f"s05_{OBJECTS[index % len(OBJECTS)]}_use_{index // len(OBJECTS) + 1:02d}_0.npz"
        frames = int(generator.integers(60, 100))
        # Columns: the articulation, the object's rotation and translation, and each hand's offset.
        state = wander(generator, frames, (13,), 60) * [0.5, *[0.3] * 3, *[0.05] * 3, *[0] * 6]
        state[:, [0, 6]] += [-0.8, 0.6]
        state[frames * 3 // 4 :, 7:] = 0.002 * np.arange(frames - frames * 3 // 4)[:, None]  # the hands let go
        flags = dict.fromkeys(("is_valid", "left_valid", "right_valid"), np.ones(frames, bool))
        parts = np.repeat([1, 2], len(GRID))
        np.savez(folder / "gt" / name, **_scene(state), **flags, obj_parts=parts, obj_diameter=0.3)  # type: ignore[arg-type]
        for method, size in methods.items():
            noise = size * generator.lognormal(0, 0.25)
            arrays = _scene(state + noise * wander(generator, frames, (13,), 60) * [0.1, *[0.06] * 3, *[0.015] * 9])
            for side in "rl":
                bend = noise * generator.normal(0, 0.006, (21, 3)) + noise * generator.normal(0, 3e-4, (frames, 21, 3))
                arrays[f"verts_{side}"] = arrays[f"joints_{side}"] = bent(arrays[f"joints_{side}"], MANO, bend)
            if is_spoilt(index, size):
                arrays["obj_angle"][frames // 2 :] = np.nan
            np.savez(folder / method / name, **arrays)  # type: ignore[arg-type]


def _scene(state: Floats) -> dict[str, Floats]:
    bottom = rotation_from_axis_angle(state[:, 1:4])
    top = bottom @ rotation_from_axis_angle(np.outer(state[:, 0], [0, 0, -1]))
    parts = [GRID @ turn.swapaxes(1, 2) + state[:, None, 4:7] for turn in (top, bottom)]
    scene = {"obj_verts": np.concatenate(parts, axis=1), "obj_angle": state[:, 0].copy()}
    for side, turn, height, offset in (("r", top, 0.06, state[:, 7:10]), ("l", bottom, -0.06, state[:, 10:])):
        joints = _hand(height) @ turn.swapaxes(1, 2) + (state[:, 4:7] + offset)[:, None]
        scene[f"joints_{side}"] = scene[f"verts_{side}"] = joints
    return scene


def _hand(height: float) -> Floats:
    """21 joints: straight fingers from a wrist at that height to tips 1 mm from the part."""
    joints, parents = np.zeros((21, 3)), MANO.parents
    joints[0] = [0.3, height, -0.02]
    for tip, place in zip(range(16, 21), GRID[24:29], strict=True):
        joint, reach = tip, place + np.array([0, height / 60, 0]) - joints[0]
        for share in (1, 0.88, 0.76, 0.64):
            joints[joint] = joints[0] + share * reach
            joint = parents[joint]
    return joints
