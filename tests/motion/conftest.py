"""The motions come from mocap.cs.cmu.edu. The database was created with funding from NSF EIA-0196217."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from motion.recipe import motion_weights
from motion.text_data import TOKENS, solo_motion, write_project, write_solo_dataset

import vitruv


@pytest.fixture(scope="session")
def clips(conformance):
    found = np.load(conformance / "motion/cmu_pairs.npz")
    return {name: found[name].astype(np.float32) for name in found["names"].tolist()}


@pytest.fixture
def edits(clips, tmp_path):
    """Seven pairs of real recordings in the official layout, by id: source and target. Case 0 has 320 frames."""
    motions = list(clips.values())
    longest = max(motions, key=len)
    others = [motion for motion in motions if motion is not longest]
    pairs = {"0": (longest, longest[::-1])} | {
        str(i): (others[2 * i - 2], others[2 * i - 1][:100]) for i in range(1, 7)
    }
    for name, pair in pairs.items():
        for folder, motion in zip(("motions_source", "motions_processed"), pair, strict=True):
            for person in range(2):
                (place := tmp_path / "gt" / folder / f"person{person + 1}").mkdir(parents=True, exist_ok=True)
                np.save(place / name, np.insert(motion[:, person], [66] * 120, np.nan, axis=1))
        (tmp_path / "gt/annots").mkdir(exist_ok=True)
        (tmp_path / f"gt/annots/{name}.txt").write_text(f"turn {name}\nspin {name}\n")
    (tmp_path / "gt/test.txt").write_text("".join(f"{name}\n" for name in pairs))
    return pairs


@pytest.fixture
def encoder(tmp_path):
    pytest.importorskip("torch", reason="it needs the models extra")
    np.savez(tmp_path / "encoder.npz", **motion_weights(width=32, inner=32, layers=2, out=16))
    return tmp_path / "encoder.npz"


@pytest.fixture
def solo(request, cli, tmp_path):
    """32 whole motions and three parts, prepared for two runs. `clips` are the cases that should be scheduled."""
    pytest.importorskip("torch", reason="it needs the models extra")
    width, generator = getattr(request, "param", 263), np.random.default_rng(0)
    shortest = {263: 40, 251: 24}[width]
    lengths = {f"{twin}{index:06d}": shortest + 3 * index for index in range(15) for twin in ("", "M")}
    lengths |= {"000100": 199, "000101": 90, "000102": 200, "000103": shortest - 1, "000104": 100}
    motions = {name: solo_motion(generator, frames, width) for name, frames in lengths.items()}

    def line(name, times="0.0#0.0"):
        words = generator.choice(list(TOKENS), generator.integers(2, 26))
        return f"{name} takes {generator.integers(1e9)} steps.#{' '.join([*[*TOKENS][:6], *words])}#{times}"

    texts = {name: [line(name), line(name, "nan#nan"), line(name)] for name in motions}
    texts["000101"] += [line("a", "0.5#3.01"), line("b", "1.0#1.5"), line("c", "nan#99.0")]
    texts["000102"] += [line("d", "0.5#3.0")]
    texts["000104"] = [line("e", "2.0#5.0")]
    clips = {name: motion for name, motion in motions.items() if name not in ("000102", "000103", "000104")}
    clips |= {"000101@4": motions["000101"][10:60], "000101@6": motions["000101"], "000104@1": motions["000104"][40:]}
    gt, pred = tmp_path / "gt", tmp_path / "pred"
    write_solo_dataset(gt, motions, texts)
    encoder, mean, std, vectors = write_project(tmp_path / "project", gt, motions)
    assert (
        cli("prepare", "text2motion", "--gt", gt, "--out", pred, "--runs", 2, "--prompts", 3, "--repeats", 4).code == 0
    )
    prompts = {run: json.loads((run / "prompts.json").read_text()) for run in sorted(pred.iterdir())}

    def fill(change=lambda real: real):
        for run, drawn in prompts.items():
            for name, prompt in drawn.items():
                np.save(run / name, change(clips[name][prompt["start"] :][: prompt["length"]]))

    def score(**options):
        return vitruv.score("text2motion", **{"gt": gt, "pred": pred, "encoder": encoder, "device": "cpu"} | options)

    return SimpleNamespace(**locals())
