"""`hands` at the sizes of FreiHAND and HO3D v2 as a whole process, against the official scripts."""

import json
import shlex
from itertools import chain

import numpy as np
from numpy.testing import assert_allclose

import vitruv
from benchmarks import shapes
from benchmarks.bop import remove
from benchmarks.timing import duration, header, process, row, vitruv_process
from vitruv.geometry import rotation_from_axis_angle

SIZES = {"FreiHAND": 3960, "HO3D v2": 11524}


def main(scratch, arguments):
    header("`hands`, 778 vertices, one thread", "Process", "Peak memory")
    for (name, samples), official in zip(
        SIZES.items(), (arguments.freihand_official, arguments.ho3d_official), strict=True
    ):
        folder, out = write_hands(scratch / name, samples), scratch / "run"
        command = "score", "hands", "--gt", folder / "ref", "--pred", folder / "res", "--out", out, "--jobs", 1
        timed = vitruv_process(*command, repeats=2, before=lambda out=out: remove([out]))
        row(f"vitruv, {name}", duration(timed.seconds), f"{timed.megabytes:.0f} MB")
        if official:
            timed = process(*shlex.split(official), folder / "ref", folder / "res", folder, repeats=1)
            row(f"The official script, {name}", duration(timed.seconds), f"{timed.megabytes:.0f} MB")
            scores = dict(line.split(":") for line in (folder / "scores.txt").read_text().splitlines())
            ours = vitruv.load(out).metrics["pa_fscore_5mm_released"].value
            assert_allclose(ours, 100 * float(scores["f_al_score_5"]), atol=1e-3)


def write_hands(folder, samples):
    """A hand-sized surface, with errors like today's methods': 6 mm after a fit. Numbers have all their digits."""
    generator, rest = np.random.default_rng(3), np.resize(shapes.knot(1600).vertices, (778, 3)) * 0.15
    true = rest @ rotation_from_axis_angle(generator.normal(0, 2, (samples, 3))) + [0, 0, 0.6]
    bends = np.sin(rest @ generator.normal(0, 25, (samples, 3, 3)) + generator.uniform(0, 7, (samples, 1, 3)))
    pred = true + 0.005 * bends + generator.normal(0, 0.01, (samples, 1, 3))
    for place in ("ref", "res"):
        (folder / place).mkdir(parents=True)
    write(folder / "ref/evaluation_xyz.json", listed(true[:, ::38]))
    write(folder / "ref/evaluation_verts.json", listed(true))
    write(folder / "res/pred.json", chain("[", listed(pred[:, ::38]), ", ", listed(pred), "]"))
    return folder


def listed(hands):
    for index, hand in enumerate(hands):
        yield (", " if index else "[") + json.dumps(hand.astype(np.float32).tolist())
    yield "]"


def write(path, texts):
    with path.open("w") as file:
        file.writelines(texts)
