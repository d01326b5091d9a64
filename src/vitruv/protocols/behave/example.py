"""Synthetic data in the plain layout: a figure of ellipsoids that swings a box in its right hand."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Floats
from vitruv.geometry import Mesh, rotation_from_axis_angle
from vitruv.geometry.meshes import BOX
from vitruv.geometry.shapes import joined
from vitruv.harness.synthetic import is_spoilt, wander

FRAMES, FPS, OBJECTS = 4, 2, 8
# In the camera's frame, where y points down: each limb's centre and its half sides.
LIMBS = (
    ((0, -0.72, 0), (0.09, 0.12, 0.1)),
    ((0, -0.28, 0), (0.18, 0.32, 0.11)),
    ((-0.1, 0.42, 0), (0.08, 0.45, 0.08)),
    ((0.1, 0.42, 0), (0.08, 0.45, 0.08)),
    ((0.24, -0.22, 0), (0.05, 0.32, 0.05)),
    ((-0.22, -0.45, -0.28), (0.05, 0.05, 0.32)),
)
HAND = np.array([-0.22, -0.45, -0.59])


def write_behave_example(folder: Path, cases: int, methods: Mapping[str, float]) -> None:
    generator, ball = np.random.default_rng(0), _coarse_ball()
    person = joined([Mesh(ball.vertices * sides + centre, ball.faces) for centre, sides in LIMBS])
    boxes = [-BOX.vertices * sides + HAND for sides in generator.uniform(0.15, 0.4, (OBJECTS, 3))]
    for name in ("gt", *methods):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for case in range(cases):
        turns = rotation_from_axis_angle(wander(generator, FRAMES, (3,), FPS) * [0.1, 1, 0.1])
        shifts = wander(generator, FRAMES, (1, 3), FPS) * [0.4, 0, 0.4] + [0, 0, 2.5]
        human, held = person.vertices @ turns + shifts, boxes[case % OBJECTS] @ turns + shifts
        np.savez(
            folder / f"gt/sequence{case:03d}.npz",
            **_vertices(human, held),
            human_faces=person.faces,
            object_faces=BOX.faces,
            cluster=f"box{case % OBJECTS}",
        )
        for method, size in methods.items():
            limbs = generator.normal(0, 0.012 * size, (FRAMES, len(LIMBS), 3)).repeat(len(ball.vertices), axis=1)
            own = _vertices(human + limbs, held + generator.normal(0, 0.015 * size, (FRAMES, 1, 3)))
            if not is_spoilt(case, size):
                np.savez(folder / method / f"sequence{case:03d}.npz", **own)


def _vertices(human: Floats, held: Floats) -> dict[str, Any]:
    return {"human_vertices": human.astype(np.float32), "object_vertices": held.astype(np.float32)}


def _coarse_ball(rings: int = 7, around: int = 8) -> Mesh:
    down, turn = np.meshgrid(np.linspace(0, np.pi, rings), np.arange(around) * 2 * np.pi / around, indexing="ij")
    vertices = np.stack([np.sin(down) * np.cos(turn), np.cos(down), np.sin(down) * np.sin(turn)], axis=-1)
    ring = np.arange((rings - 1) * around).reshape(-1, around)
    after = np.roll(ring, -1, axis=1)
    faces = np.stack([ring, after, after + around, ring, after + around, ring + around], axis=-1)
    return Mesh.of(vertices.reshape(-1, 3), faces.reshape(-1, 3))
