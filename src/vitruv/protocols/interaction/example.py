"""Synthetic data in the `interaction` layout: a figure made of points opens a cabinet's door or its drawer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Floats
from vitruv.formats.urdf import read_urdf
from vitruv.formats.writing import write_json, write_text
from vitruv.geometry import rotation_from_axis_angle
from vitruv.geometry.linkages import Linkage
from vitruv.harness.synthetic import is_spoilt, wander

FPS, POINTS_ON_A_BONE = 30, 12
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
# Pelvis, neck, head, the feet, the left hand and the right hand, which follows the grip. z is up.
FIGURE = np.array([[0, 0, 0.9], [0, 0, 1.4], [0, 0, 1.7], [-0.15, 0, 0], [0.15, 0, 0], [-0.35, 0, 0.9], [0, 0, 0]])
BONES = np.array([(0, 1), (1, 2), (0, 3), (0, 4), (1, 5), (1, 6)])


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
        hands = np.arange(-3, 0) + POINTS_ON_A_BONE * np.array([[5], [6]])
        scene = {"ground": [0, 0, 1, 0], "supported": np.ones((frames, 2), bool), "frames": frames, "fps": FPS}
        place = np.tile([0, 0, generator.uniform(0.4, 1.2), *generator.uniform(0.3, 1, 2), 0], (frames, 1))
        joints = joints @ rotation_from_axis_angle(place[0, :3]).T + place[0, 3:]
        truth: dict[str, Any] = _motion(joints, state, place) | scene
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
    joints = np.tile(FIGURE + np.array([0.2, -0.85, 0]), (len(state), 1, 1))
    joints[:, -1] = linkage.poses(state)[:, link, :3] @ GRIP
    return joints


def _motion(joints: Floats, state: Floats, pose: Floats) -> dict[str, Any]:
    """`pose` is an axis-angle and a translation."""
    vertices = np.linspace(joints[:, BONES[:, 0]], joints[:, BONES[:, 1]], POINTS_ON_A_BONE, axis=2)
    return {
        "human_vertices": vertices.reshape(len(joints), -1, 3).astype(np.float32),
        "human_joints": joints,
        "object_rotation": rotation_from_axis_angle(pose[:, :3]),
        "object_translation": pose[:, 3:],
        "joint_state": state,
    }
