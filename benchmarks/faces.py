"""`multihuman`'s detection and identity, with the real detector and a random ResNet-100.

The official loop has no aligned figures, so `--no-aligned` does the same work. By default each face is embedded twice.
"""

import json
import os
import shutil
import warnings
from functools import partial

import numpy as np
import torch
from numpy.testing import assert_allclose
from PIL import Image

import vitruv
from benchmarks import face_baseline
from benchmarks.timing import duration, header, row, side_by_side, versus, vitruv_process
from vitruv.models.torch_runtime import read_state_dict

SAMPLES = 30
PORTRAITS = {"astronaut": (130, 20, 330, 220), "grace_hopper": (110, 70, 410, 370)}


def main(scratch, arguments):
    torch.manual_seed(0)
    network, cache = face_baseline.arcface(), scratch / "cache"
    models = {"detector": arguments.faces / "models/mobilenet0.25_Final.pth"}
    models["embedder"] = export(network, scratch / "arcface.onnx")
    os.environ["VITRUV_CACHE"] = str(cache)
    data = write_bench(scratch / "bench", arguments.faces / "photos", SAMPLES)

    def later_run(no_aligned=True):
        return vitruv.score("multihuman", **data, **models, no_hps=True, no_aligned=no_aligned, device="cpu", jobs=1)

    def first_run(no_aligned=True):
        shutil.rmtree(cache, ignore_errors=True)
        return later_run(no_aligned)

    def baseline():
        return face_baseline.score(read_state_dict(models["detector"]), network, **data)

    calls = {"first run": first_run, "later runs": later_run, "first run, aligned too": partial(first_run, False)}
    (expected, *runs), (theirs, *ours) = side_by_side(baseline, *calls.values(), repeats=1)
    header("Task", "vitruv", "Peer", "Its time", "Ratio")
    for which, run, seconds in zip(calls, runs, ours, strict=True):
        assert_allclose([run.metrics[name].value for name in expected], list(expected.values()), atol=1e-3)
        versus(f"Detection and identity, {SAMPLES} images, {which}", "The official loop's shape", seconds, theirs)

    header("Images, with the small test embedder", "Process", "Peak memory")
    flags = "--detector", models["detector"], "--embedder", arguments.faces / "models/mobilefacenet_fp16.onnx"
    for samples in (30, 600):
        data = write_bench(scratch / f"bench{samples}", arguments.faces / "photos", samples)
        command = "score", "multihuman", "--gt", data["gt"], "--pred", data["pred"], *flags, "--no-hps"
        timed = vitruv_process(*command, "--device", "cpu", "--out", scratch / f"run{samples}", repeats=1)
        row(str(samples), duration(timed.seconds), f"{timed.megabytes:.0f} MB")


def export(network, path):
    with warnings.catch_warnings(action="ignore"):
        axes = {"input_names": ["faces"], "dynamic_axes": {"faces": [0]}, "dynamo": False}
        torch.onnx.export(network, torch.zeros(1, 3, 112, 112), path, **axes)
    return path


def write_bench(folder, photos, samples, sizes=(1, 2, 3, 4, 5)):
    """As in the real one: 1 to 5 people, references of 512 x 512 that are each used once, and images of 1024 x 1024."""
    generator = np.random.default_rng(7)
    portraits = [Image.open(photos / f"{name}.jpg").convert("RGB").crop(box) for name, box in PORTRAITS.items()]
    (folder / "gt/data/faces").mkdir(parents=True)
    (folder / "pred").mkdir()
    metadata = []
    for index in range(samples):
        people = [f"data/faces/{index}_{person}.jpg" for person in range(sizes[index % len(sizes)])]
        image = Image.fromarray(generator.integers(256, size=(16, 16, 3), dtype=np.uint8)).resize((1024, 1024))
        for person, path in enumerate(people):
            face = portraits[generator.integers(2)].rotate(generator.uniform(-9, 9))
            face.resize((512, 512)).save(folder / "gt" / path)
            image.paste(
                face.resize([generator.integers(180, 300)] * 2), (person % 3 * 330 + 20, person // 3 * 450 + 90)
            )
        image.save(folder / f"pred/{index}.png", compress_level=1)
        metadata.append({"people": people, "prompt": f"Scene {index // 3}."})
    (folder / "gt/data/multihuman_metadata.json").write_text(json.dumps(metadata))
    return {"gt": folder / "gt", "pred": folder / "pred"}
