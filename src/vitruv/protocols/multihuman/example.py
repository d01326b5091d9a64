"""Synthetic data in the `multihuman` layout, as features: a face is its person's embedding plus noise."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vitruv.arrays import Floats, Ints
from vitruv.formats.writing import write_json, write_lines
from vitruv.harness.synthetic import is_spoilt
from vitruv.protocols.multihuman.feature_files import FEATURES, REFERENCES
from vitruv.protocols.multihuman.samples import METADATA

WIDTH = 32
DRAWN, PICTURE = 60, (480, 320)
"""So many samples get an image, which is only shown."""
SKIES = ("#cfe6f5", "#f6e3c8", "#dcefd9", "#e6def3")
SHIRTS = ("#3b76c4", "#d9573b", "#2f9e6e", "#8e5bb5", "#e0a526")
SKINS = ("#f1c9a5", "#8d5a3b", "#e0ac80", "#5c3a28", "#c68a5c")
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
                if index < DRAWN:
                    _draw_people(folder / method / f"{index}.png", boxes, shown, index)
        write_lines(folder / method / FEATURES, map(json.dumps, records))
        write_lines(folder / method / REFERENCES, map(json.dumps, references))


def _draw_people(path: Path, boxes: Floats, people: Ints, scene: int) -> None:
    from PIL import Image, ImageDraw

    width, height = PICTURE
    image = Image.new("RGB", PICTURE, SKIES[scene % len(SKIES)])
    pen = ImageDraw.Draw(image)
    pen.rectangle([0, 0.72 * height, width, height], "#9db58a")
    for (left, top, right, bottom), person in zip((boxes * (PICTURE * 2)).tolist(), people.tolist(), strict=True):
        x, y = (left + right) / 2, (top + bottom) / 2
        for side in (-1, 1):
            pen.line([x + 13 * side, bottom + 90, x + 17 * side, bottom + 180], "#39424e", 20)
            pen.line([x + 26 * side, bottom + 14, x + 42 * side, bottom + 84], SHIRTS[person], 14)
        pen.rounded_rectangle([x - 28, bottom + 2, x + 28, bottom + 100], 14, SHIRTS[person])
        pen.ellipse([left + 2, top + 1, right - 2, bottom - 1], SKINS[person])
        pen.chord([left + 2, top, right - 2, bottom - 8], 195, 345, "#33261f")
        for side in (-1, 1):
            pen.ellipse([x + 8 * side - 2, y - 2, x + 8 * side + 2, y + 3], "#1d1a19")
        pen.arc([x - 9, y + 2, x + 9, y + 15], 20, 160, "#1d1a19", 2)
    path.parent.mkdir(exist_ok=True)
    image.save(path, compress_level=1)
