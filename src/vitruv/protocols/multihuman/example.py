"""Synthetic data in the `multihuman` layout, as features: a face is its person's embedding plus noise."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vitruv.formats.writing import write_json, write_lines
from vitruv.harness.synthetic import is_spoilt
from vitruv.protocols.multihuman.feature_files import FEATURES, REFERENCES
from vitruv.protocols.multihuman.samples import METADATA

WIDTH = 32
ACTIONS = (
    "flying kites",
    "baking bread",
    "painting a fence",
    "folding maps",
    "tuning violins",
    "stacking chairs",
    "rowing",
)


def write_multihuman_example(folder: Path, cases: int, methods: Mapping[str, float]) -> None:
    generator = np.random.default_rng(0)
    samples, identities = [], []
    for index in range(cases):
        count, action = index // 2 % 5 + 1, ACTIONS[index // 2 % len(ACTIONS)]
        identities.append(generator.normal(size=(count, WIDTH)))
        samples.append(
            {
                "people": [f"data/faces/{index}_{person}.jpg" for person in range(count)],
                "prompt": f"A group of {count}, {action}. Scene {index // 2}.",
                "vlm_questions": [f"is everyone {action}? Choices: 0(No), 9(Yes), 4(Partially)."],
                "order": list(range(count)),
                "split": "complex" if index % 6 == 5 else "simple",
                "attributes": generator.integers([2, 1, 1], [5, 7, 3], (count, 3)).tolist(),
            }
        )
    write_json(folder / "gt/data" / METADATA, samples, indent=1)
    references = [
        {"path": path, "embedding": embedding, "aligned": embedding}
        for sample, people in zip(samples, identities, strict=True)
        for path, embedding in zip(sample["people"], people.round(3).tolist(), strict=True)
    ]

    for method, size in methods.items():
        records = []
        for index, people in enumerate(identities):
            count = len(people)
            shown = generator.permutation(count)[: count - (generator.random() < 0.25 * size)]
            noise = generator.normal(0, size, (len(shown), WIDTH))
            # Alignment takes away some of the noise. A careless method also puts people in each other's places.
            faces, aligned = (people[shown] + amount * noise for amount in (1.3, 0.9))
            places = (shown + 0.5 + generator.normal(0, 0.4 * size, len(shown))).clip(0, count) / count
            boxes = places[:, None] * [1, 0, 1, 0] + [-0.05, 0.2, 0.05, 0.35]
            answer = "940"[int(np.clip(generator.normal(0.6 * size, 0.7), 0, 2))]
            hps = round(generator.normal(0.3 - 0.03 * size, 0.02), 4)
            if not is_spoilt(index, size):
                arrays = {"faces": faces, "aligned": aligned, "boxes": boxes}
                listed = {key: array.round(3).tolist() for key, array in arrays.items()}
                records.append({"idx": index, **listed, "hps": hps, "answers": answer})
        write_lines(folder / method / FEATURES, map(json.dumps, records))
        write_lines(folder / method / REFERENCES, map(json.dumps, references))
