"""`interedit` and `text2motion` over 20 runs, beside the official scripts' shape."""

import json
import logging
import os
import pickle
import subprocess
import sys
import time
import warnings
from functools import partial
from itertools import islice
from types import SimpleNamespace

import numpy as np
import torch
from numpy.testing import assert_allclose

import vitruv
from benchmarks import motion_baseline as baseline
from benchmarks.baselines import fid_by_eigenvalues
from benchmarks.motion_baseline import WIDTH
from benchmarks.timing import duration, header, process, row, side_by_side, versus
from vitruv.metrics import frechet_distance

RUNS = 20
PAIR_LENGTHS, SOLO_CASES = (70, 150, 290), 64
RETRIEVE = """
import numpy as np, vitruv
pred, gt = np.random.default_rng(0).standard_normal((2, 50_000, 512), np.float32)
vitruv.metrics.retrieval_ranks(pred, gt)
"""


def main(scratch, arguments):
    generator, os.environ["VITRUV_CACHE"] = np.random.default_rng(7), str(scratch / "cache")
    torch.manual_seed(0)
    logging.getLogger("vitruv").setLevel(logging.ERROR)  # random motions are few, and unlike real ones
    vitruv.score("interedit", **write_embeddings(scratch / "imports", "interedit", 50, 2, generator))
    header("Task", "vitruv", "Peer", "Its time", "Ratio")
    for size in (517, 4384, 43_840):
        sets = generator.normal(size=(2, size, WIDTH)) @ generator.normal(0, 0.05, (WIDTH, WIDTH))
        answers, times = side_by_side(*(partial(fid, *sets) for fid in (frechet_distance, fid_by_eigenvalues)))
        assert_allclose(*answers, rtol=1e-5)
        versus(f"`frechet_distance`, {size:,} x {WIDTH}", "The eigenvalue route", *times)
    for protocol, cases, peer, repeats in (
        ("interedit", 517, baseline.edit_embeddings, 3),
        ("text2motion", 4384, baseline.text_embeddings, 2),  # the first call may compile kernels
    ):
        data = write_embeddings(scratch / protocol, protocol, cases, RUNS, generator)
        compare(protocol, f"{cases:,} embeddings", data, [peer(**data) for _ in range(repeats)], RUNS)
    compare(protocol, f"{cases:,} embeddings, with the Real row", data, [peer(**data, with_real=True)], RUNS)
    task = f"{len(PAIR_LENGTHS)} motion files, nothing cached"
    compare("interedit", task, *write_edits(scratch / "edits", generator), 1)
    compare("text2motion", f"{SOLO_CASES} motion files, nothing cached", *write_texts(scratch / "texts", generator), 2)

    header("Retrieval of 50,000 among 50,000 items of width 512", "Process", "Peak memory")
    timed = process(sys.executable, "-c", RETRIEVE, repeats=1)
    row("`retrieval_ranks`", duration(timed.seconds), f"{timed.megabytes:.0f} MB")


def compare(protocol, task, options, peers, timed):
    """The peer does the same work in every run, so a slow one does only the first `timed`, and its time is scaled."""
    ours = theirs = float("inf")
    for peer in peers:
        start = time.perf_counter()
        run = vitruv.score(protocol, **options, jobs=1)
        middle = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):  # sqrtm warns of a singular matrix
            runs = list(islice(peer, timed))
        ours, theirs = min(ours, middle - start), min(theirs, (time.perf_counter() - middle) * RUNS / timed)
    for name in runs[0]:
        # The baseline draws its pools and pairs, and its matrix root is inexact with few rows.
        tolerance = 0.01 if name.startswith(("diversity", "r_precision")) else 1e-3
        assert_allclose(np.mean(run.metrics[name].runs[:timed]), np.mean([own[name] for own in runs]), rtol=tolerance)
    scaled = f", scaled from {timed} of the runs" * (timed < RUNS)
    versus(f"`{protocol}`, {task}, {RUNS} runs", f"The official script's shape{scaled}", ours, theirs)


def prepare(protocol, gt, pred):
    command = sys.executable, "-m", "vitruv", "prepare", protocol, "--gt", gt, "--out", pred
    subprocess.run(command, capture_output=True, check=True)


def write_edits(folder, generator):
    encoder, gt, pred = baseline.PaddedEncoder().eval(), folder / "gt", folder / "pred"
    names = [str(length) for length in PAIR_LENGTHS]
    (gt / "annots").mkdir(parents=True)
    (gt / "test.txt").write_text("\n".join(names) + "\n")
    for name in names:
        (gt / f"annots/{name}.txt").write_text("turn")
        for place in (
            gt / side / f"person{person}" for side in ("motions_source", "motions_processed") for person in "12"
        ):
            place.mkdir(parents=True, exist_ok=True)
            np.save(place / name, np.float32(generator.normal(size=492) + generator.normal(0, 0.1, (int(name), 492))))
    state = {f"motion_encoder.{name}": tensor for name, tensor in encoder.state_dict().items()}
    torch.save(state | {"latent_scale": torch.ones(1)}, folder / "interclip.ckpt")
    prepare("interedit", gt, pred)
    for source in sorted(pred.glob("*/source/*.npy")):
        np.save(source.parents[1] / source.name, np.float32(generator.normal(np.load(source), 0.1)))
    options = {"gt": gt, "pred": pred, "encoder": folder / "interclip.ckpt", "device": "cpu"}
    return options, [baseline.edit_files(encoder, gt, pred)]


def write_humanml3d(folder, cases, generator, split="test"):
    """A dataset and its evaluator, at full size and with random weights."""
    model, gt = baseline.GuoEvaluator().eval(), folder / "gt"
    for place in ("gt/texts", "gt/new_joint_vecs", "glove", "utils", "dataset"):
        (folder / place).mkdir(parents=True)
    words = ["sos", "eos", "unk", *(f"w{index}" for index in range(4000))]
    vectors, mean, std = generator.normal(size=(len(words), 300)), np.full(263, 0.5), np.r_[[1] * 259, [0.02] * 4]
    for name, array in (("glove/our_vab_data", vectors), ("dataset/t2m_mean", mean), ("dataset/t2m_std", std)):
        np.save(folder / name, array)
    for name, content in (("words", words), ("idx", {word: index for index, word in enumerate(words)})):
        (folder / f"glove/our_vab_{name}.pkl").write_bytes(pickle.dumps(content))
    (folder / "utils/word_vectorizer.py").write_text("POS_enumerator = {'OTHER': 14}\nVIP_dict = {}\n")
    torch.save({name: part.state_dict() for name, part in model.named_children()}, folder / "finest.tar")

    real = {}
    for name in (f"{index:06d}" for index in range(cases)):
        frames = generator.integers(80, 200)
        real[name] = generator.standard_normal((frames, 263), np.float32) + generator.standard_normal(263, np.float32)
        np.save(gt / "new_joint_vecs" / name, real[name])
        captions = [[words[at] for at in generator.integers(3, 4003, generator.integers(5, 20))] for _ in range(3)]
        lines = [f"{' '.join(own)}#{' '.join(f'{word}/X' for word in own)}#0.0#0.0" for own in captions]
        (gt / f"texts/{name}.txt").write_text("\n".join(lines))
    (gt / f"{split}.txt").write_text("\n".join(real))
    return SimpleNamespace(model=model, real=real, mean=mean, std=std, vectors=dict(zip(words, vectors, strict=True)))


def write_texts(folder, generator):
    data, gt, pred = write_humanml3d(folder, SOLO_CASES, generator), folder / "gt", folder / "pred"
    prepare("text2motion", gt, pred)
    for path in sorted(pred.glob("*/prompts.json")):
        for name, prompt in json.loads(path.read_text()).items():
            np.save(path.parent / name, np.float32(generator.normal(data.real[name][: prompt["length"]], 2)))
    options = {"gt": gt, "pred": pred, "encoder": folder / "finest.tar", "device": "cpu"}
    return options, [baseline.text_files(pred=pred, **vars(data))]


def write_embeddings(folder, protocol, cases, runs, generator):
    (folder / "pred").mkdir(parents=True)
    ids, first = [f"{index:06d}" for index in range(cases)], generator.standard_normal((cases, WIDTH), np.float32)

    def near(spread):
        return first + spread * generator.standard_normal(first.shape, np.float32)

    keys = ("target", "source") if protocol == "interedit" else ("text", "motion")
    np.savez(folder / "gt.npz", ids=ids, **dict(zip(keys, (first, near(1)), strict=True)))
    for run in range(runs):
        np.savez(folder / f"pred/run_{run:02d}.npz", ids=ids, motion=near(8))
    return {"gt": folder / "gt.npz", "pred": folder / "pred"}
