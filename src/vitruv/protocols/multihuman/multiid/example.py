"""Synthetic data in the `multiid` layout, as features: a face is its person's embedding plus noise."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vitruv.formats.writing import write_json, write_lines
from vitruv.harness.synthetic import is_spoilt
from vitruv.protocols.multihuman.example import ACTIONS, WIDTH
from vitruv.protocols.multihuman.feature_files import FEATURES, REFERENCES


def write_multiid_example(folder: Path, cases: int, methods: Mapping[str, float]) -> None:
    generator, ids = np.random.default_rng(0), [f"{index:04d}" for index in range(cases)]
    people = generator.normal(size=(cases, 2, WIDTH))
    references, targets = (people + generator.normal(0, 0.6, (2, *people.shape))).round(3)
    samples = [
        {
            "prompt": f"Two people, {ACTIONS[index % len(ACTIONS)]}.",
            "image_paths": [f"{name}_1.jpg", f"{name}_2.jpg"],
            "ori_img_path": f"{name}.jpg",
        }
        for index, name in enumerate(ids)
    ]
    write_json(folder / "gt/p2.json", samples, indent=1)
    real = [
        json.dumps({"id": name, "references": {"arcface": own}, "target": {"arcface": target}})
        for name, own, target in zip(ids, references.tolist(), targets.tolist(), strict=True)
    ]

    for method, size in methods.items():
        lines = []
        for index, name in enumerate(ids):
            # A poorer method copies more of the reference, and adds more noise.
            copied = min(0.4 * size, 1)
            faces = copied * references[index] + (1 - copied) * people[index]
            faces = (faces + generator.normal(0, 0.7 * size, faces.shape))[: 2 - (generator.random() < 0.15 * size)]
            clip_i, clip_t = (
                generator.normal([0.8 - 0.05 * size, 0.32 - 0.01 * size], 0.02).clip(0, 1).round(4).tolist()
            )
            if not is_spoilt(index, size):
                line = {"id": name, "faces": {"arcface": faces.round(3).tolist()}, "clip_i": clip_i, "clip_t": clip_t}
                lines.append(json.dumps(line))
        write_lines(folder / method / FEATURES, lines)
        write_lines(folder / method / REFERENCES, real)
