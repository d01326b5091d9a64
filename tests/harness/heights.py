"""The protocols that docs/adding-a-protocol.md shows, and data for it."""

import numpy as np
from documents import blocks

namespace = {}
for block in blocks("docs/adding-a-protocol.md", "python"):
    exec(block, namespace)
HandPose = namespace["HandPose"]
Heights, read_height = namespace["Heights"], namespace["read_height"]


def write_heights(folder, heights):
    folder.mkdir(parents=True, exist_ok=True)
    for name, height in heights.items():
        np.savez(folder / f"{name}.npz", height=height)
    return folder


def hands(count=12, noise=0.01):
    """True and predicted joints by case. The cases differ in length."""
    random = np.random.default_rng(0)
    truth = {f"clip{n}": random.normal(0, 0.05, (10 + 5 * n, 21, 3)) for n in range(count)}
    return truth, {name: joints + random.normal(0, noise, joints.shape) for name, joints in truth.items()}


def write_hands(folder, joints):
    folder.mkdir(parents=True, exist_ok=True)
    for name, own in joints.items():
        np.savez(folder / f"{name}.npz", joints=own)
    return folder


def counting(kind):
    """The protocol, and the list of cases that it goes on to score."""
    scored = []

    class Counting(kind):
        def score(self, trial):
            scored.append(trial.case.id)
            return super().score(trial)

    return Counting, scored
