"""Synthetic data in FreiHAND's layout: five straight fingers, fanned out from a wrist."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vitruv.formats.writing import write_json
from vitruv.geometry import rotation_from_axis_angle
from vitruv.harness.synthetic import is_spoilt


def write_hands_example(folder: Path, cases: int, methods: Mapping[str, float]) -> None:
    generator = np.random.default_rng(0)
    fingers = [[np.sin(spread), np.cos(spread), spread**2] for spread in (-0.7, -0.3, 0, 0.2, 0.4)]
    rest = np.vstack([np.zeros(3), *(np.outer([0.08, 0.11, 0.135, 0.16], finger) for finger in fingers)])
    joints = rest @ rotation_from_axis_angle(generator.normal(0, 1, (cases, 3))) + [0, 0, 0.6]
    skin = generator.normal(0, 0.006, (6 * len(rest), 3))
    write_json(folder / "gt/evaluation_xyz.json", joints.round(5).tolist())
    write_json(folder / "gt/evaluation_verts.json", (joints.repeat(6, axis=1) + skin).round(5).tolist())
    for method, size in methods.items():
        own = joints + size * (generator.normal(0, 0.004, joints.shape) + generator.normal(0, 0.005, (cases, 1, 3)))
        sides = (part.round(5).tolist() for part in (own, own.repeat(6, axis=1) + skin))
        lists = [[None if is_spoilt(case, size) else hand for case, hand in enumerate(side)] for side in sides]
        write_json(folder / method / "pred.json", lists)
