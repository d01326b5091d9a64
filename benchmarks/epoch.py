"""One epoch's validation of `text2motion` in a training loop, in this process and through the client."""

import importlib.util
import logging
import os
import subprocess
import sys
import time
import warnings
from collections import Counter
from contextlib import contextmanager

import numpy as np
import torch
from numpy.testing import assert_allclose

import vitruv
from benchmarks import motion_baseline as baseline
from benchmarks.motion import write_humanml3d
from benchmarks.timing import header, versus

CASES, BATCH, PEER_SHARE = 1536, 64, 6
"""About HumanML3D's `val`. The peer's work is the same in every batch, so it does one in six and is scaled."""


def main(scratch, arguments):
    generator, os.environ["VITRUV_CACHE"] = np.random.default_rng(7), str(scratch / "cache")
    torch.manual_seed(0)
    logging.getLogger("vitruv").setLevel(logging.ERROR)
    data = write_humanml3d(scratch, CASES, generator, "val")
    options = {"gt": scratch / "gt", "split": "val", "encoder": scratch / "finest.tar", "device": "cpu", "jobs": 1}
    seconds, distances = Counter(), {}

    @contextmanager
    def timing(part):
        start = time.perf_counter()
        yield
        seconds[part] += time.perf_counter() - start

    def generated(batch):
        noise = generator.standard_normal((len(batch["case"]), 196, 263), np.float32)
        return noise + np.array([data.real[case][:1] for case in batch["case"]])

    with vitruv.Evaluator("text2motion", **options) as here, client(scratch).Evaluator("text2motion", **options) as far:
        evaluators, batches = {"here": here, "client": far}, {}
        for name, evaluator in evaluators.items():  # a short first epoch, which embeds the real motions and the texts
            first = next(iter(evaluator.batches(2)))
            evaluator.add_batch(first["case"], motion=generated(first))
            evaluator.result()
            with timing(name):
                evaluator.reset()
                batches[name] = list(evaluator.batches(BATCH))

        for number, batch in enumerate(batches["here"]):  # they take turns, so that a busy moment hits all of them
            motions = generated(batch)
            for name, evaluator in evaluators.items():
                with timing(name):
                    evaluator.add_batch(batch["case"], motion=torch.from_numpy(motions))
            if number % PEER_SHARE == 0:
                distances |= official_batch(data, batch, motions, timing)
        runs = {}
        for name, evaluator in evaluators.items():
            with timing(name):
                runs[name] = evaluator.result()
                runs[name].scalars()
        assert_allclose(*([*run.scalars().values()] for run in runs.values()), rtol=1e-6)
        ours = dict(zip(here.cases, runs["here"].case_values("mm_dist"), strict=True))
        assert_allclose([ours[case] for case in distances], list(distances.values()), rtol=1e-4)

    sets = generator.standard_normal((3, CASES, baseline.WIDTH), np.float32)
    with timing("figures"), warnings.catch_warnings(action="ignore"):
        baseline.text_run(*sets, generator)
    scale = CASES / len(distances)
    momask = scale * (seconds["loader"] + seconds["real"] + seconds["generated"]) + seconds["figures"]
    mdm = momask + scale * (seconds["loader"] + seconds["real for FID"]) + seconds["figures"]
    header("Task", "vitruv", "Peer", "Its time", "Ratio")
    task, sampled = f"An epoch of {CASES:,} cases, after the first", f"scaled from 1 batch in {PEER_SHARE}"
    versus(task, f"The loop of text-to-motion and MDM, {sampled}", seconds["here"], mdm)
    versus(task, f"The shorter loop of MoMask and T2M-GPT, {sampled}", seconds["here"], momask)
    versus("The same through the client", "In the trainer's process", seconds["client"], seconds["here"])


def official_batch(data, batch, motions, timing):
    """Each case's distance from its text. Both loops embed the texts beside the real and the generated motions."""
    model, found = data.model, {}
    for start in range(0, len(motions), baseline.POOL):
        cases, tokens, starts, lengths = (
            batch[name][start : start + baseline.POOL] for name in ("case", "tokens", "start", "length")
        )
        with timing("loader"):
            crops = zip(cases, starts, lengths, strict=True)
            real = [(data.real[case][at : at + length] - data.mean) / data.std for case, at, length in crops]
            words = [[data.vectors[word.split("/")[0]] for word in ("sos", *own.split(), "eos")] for own in tokens]
        with timing("real"):
            model.motions(real), model.texts(words)
        with timing("real for FID"):
            model.motions(real)
        made = [(own[:length] - data.mean) / data.std for own, length in zip(motions[start:], lengths, strict=False)]
        with timing("generated"):
            gaps = model.motions(made) - model.texts(words)
        found |= dict(zip(cases, np.linalg.norm(gaps, axis=1), strict=True))
    return found


def client(folder):
    written = subprocess.run([sys.executable, "-m", "vitruv", "client"], capture_output=True, check=True).stdout
    (folder / "client.py").write_bytes(written)
    spec = importlib.util.spec_from_file_location("client", folder / "client.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module
