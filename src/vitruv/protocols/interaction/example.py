"""Synthetic data in the `interaction` layout: a wooden figure opens a cabinet's door or its drawer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Floats, Ints
from vitruv.formats.urdf import read_urdf
from vitruv.formats.writing import write_json, write_text
from vitruv.geometry import rotation_from_axis_angle
from vitruv.geometry.linkages import Linkage
from vitruv.geometry.rotations import unit
from vitruv.harness.synthetic import is_spoilt, wander

FPS = 30
URDF = """\
<robot name="cabinet">
  <link name="body"><visual><origin xyz="0 0 0.5"/><geometry><box size="{width} 0.4 1"/></geometry></visual></link>
  <link name="door"><visual><origin xyz="0.2 0 0"/><geometry><box size="0.4 0.02 0.6"/></geometry></visual></link>
  <link name="drawer"><visual><origin xyz="0.2 0.14 0"/><geometry><box size="0.4 0.3 0.2"/></geometry></visual></link>
  <joint name="hinge" type="revolute">
    <parent link="body"/><child link="door"/><origin xyz="-0.2 -0.21 0.4"/><axis xyz="0 0 -1"/>
  </joint>
  <joint name="slide" type="prismatic">
    <parent link="body"/><child link="drawer"/><origin xyz="-0.2 -0.21 0.85"/><axis xyz="0 -1 0"/>
  </joint>
</robot>
"""
GRIP = np.array([0.35, -0.014, 0, 1])
"""Just in front of the door or the drawer, in its frame."""
# Pelvis, neck and head; the hip, knee and foot of each leg; the shoulder, elbow and hand of each arm. z is up.
FIGURE = np.array(
    [
        *[[0, 0, 0.88], [0, 0, 1.46], [0, 0.02, 1.74]],
        *[[-0.09, 0, 0.95], [-0.12, 0.05, 0.5], [-0.14, -0.02, 0.03]],
        *[[0.09, 0, 0.95], [0.12, 0.05, 0.5], [0.14, -0.02, 0.03]],
        *[[-0.18, 0, 1.41], [-0.26, -0.02, 1.12], [-0.27, 0.08, 0.8]],
        *[[0.18, 0, 1.41], [0, 0, 0], [0, 0, 0]],  # the right arm follows the grip
    ]
)
LIMBS = {(0, 1): 0.15, (1, 2): 0.095, (9, 12): 0.07, (3, 4): 0.08, (4, 5): 0.055, (6, 7): 0.08, (7, 8): 0.055}
LIMBS |= {(9, 10): 0.05, (12, 13): 0.05, (10, 11): 0.04, (13, 14): 0.04}
"""Each is a spindle of this radius between two joints. The forearms come last."""
ALONG, SIDES = np.array([-0.06, 0.04, 0.25, 0.5, 0.75, 0.93, 1]), 8
WIDTHS = np.array([0, 0.65, 0.96, 1, 0.92, 0.6, 0])
LIMB_VERTICES = SIDES * (len(ALONG) - 2) + 2


def write_interaction_example(folder: Path, cases: int, methods: Mapping[str, float]) -> None:
    generator, entries = np.random.default_rng(0), []
    for name in methods:
        (folder / name).mkdir(parents=True)
    for index in range(cases):
        name, urdf = f"open{index:04d}", f"objects/cabinet{index // 2:03d}.urdf"
        entries.append({"id": name, "urdf": urdf})
        write_text(folder / "gt" / urdf, URDF.format(width=(45 + index // 2 % 30) / 100))
        frames, joint = int(generator.integers(45, 75)), index % 2
        state = np.outer(np.sin(np.linspace(0, np.pi / 2, frames)) ** 2, np.diag([1.0, 0.25])[joint])
        joints = _figure(read_urdf(folder / "gt" / urdf), state, link=joint + 1)
        contact = np.zeros((frames, 2, 3), np.int8)
        contact[5:, 1, joint + 1] = 1
        hands = np.arange(-3, 0) + LIMB_VERTICES * np.array([[len(LIMBS) - 1], [len(LIMBS)]])
        scene = {"ground": [0, 0, 1, 0], "supported": np.ones((frames, 2), bool), "frames": frames, "fps": FPS}
        place = np.tile([0, 0, generator.uniform(0.4, 1.2), *generator.uniform(0.3, 1, 2), 0], (frames, 1))
        joints = joints @ rotation_from_axis_angle(place[0, :3]).T + place[0, 3:]
        truth: dict[str, Any] = _motion(joints, state, place) | scene | {"human_faces": _faces()}
        np.savez(folder / "gt" / f"{name}.npz", contact=contact, left_hand=hands[0], right_hand=hands[1], **truth)
        for method, size in methods.items():
            noise = wander(generator, frames, (8 + FIGURE.size,), FPS) * (size * generator.lognormal(0, 0.25))
            moved = joints + 0.012 * noise[:, 8:].reshape(joints.shape)
            pred = _motion(moved, state + noise[:, 6:8] * [0.04, 0.008], place + 0.008 * noise[:, :6])
            if is_spoilt(index, size):
                pred["human_vertices"][frames // 2 :] = np.nan
            claims = np.roll(contact, int(generator.uniform(0, 6 * size)), axis=0) > 0
            np.savez(folder / method / f"{name}.npz", contact=claims, object_scale=1 + 0.01 * noise[0, 0], **pred)
    write_json(folder / "gt/manifest.json", {"contact_provenance": "independent", "cases": entries}, indent=2)


def _figure(linkage: Linkage, state: Floats, link: int) -> Floats:
    joints = np.tile(FIGURE + np.array([0.05, -0.78, 0]), (len(state), 1, 1))
    joints[:, -1] = linkage.poses(state)[:, link, :3] @ GRIP
    joints[:, -2] = (joints[:, -3] + joints[:, -1]) / 2 + [0.08, -0.05, 0]
    return joints


def _vertices(joints: Floats) -> Floats:
    starts, ends = (joints[:, list(own)] for own in zip(*LIMBS, strict=True))
    across = unit(np.cross(ends - starts, [0.5, 0.85, 0.1]))
    third = np.cross(unit(ends - starts), across)
    rings = np.repeat(np.arange(len(ALONG)), [1, *[SIDES] * (len(ALONG) - 2), 1])
    angles = 2 * np.pi * (np.arange(LIMB_VERTICES) - 1)[:, None] / SIDES
    radii = np.outer(list(LIMBS.values()), WIDTHS[rings])[..., None]
    around = np.cos(angles) * across[:, :, None] + np.sin(angles) * third[:, :, None]
    vertices: Floats = starts[:, :, None] + ALONG[rings, None] * (ends - starts)[:, :, None] + radii * around
    return vertices.reshape(len(joints), -1, 3)


def _faces() -> Ints:
    rings = np.pad(np.arange(1, LIMB_VERTICES - 1).reshape(-1, SIDES), [(1, 1), (0, 0)])
    rings[-1] = LIMB_VERTICES - 1
    following = np.roll(rings, -1, axis=1)
    lower = np.stack([rings[1:-1], following[1:-1], following[2:]], axis=-1)
    upper = np.stack([rings[:-2], following[1:-1], rings[1:-1]], axis=-1)
    limb = np.concatenate([lower, upper]).reshape(-1, 3)
    return np.concatenate([limb + LIMB_VERTICES * number for number in range(len(LIMBS))])


def _motion(joints: Floats, state: Floats, pose: Floats) -> dict[str, Any]:
    """`pose` is an axis-angle and a translation."""
    return {
        "human_vertices": _vertices(joints).astype(np.float32),
        "human_joints": joints,
        "object_rotation": rotation_from_axis_angle(pose[:, :3]),
        "object_translation": pose[:, 3:],
        "joint_state": state,
    }
