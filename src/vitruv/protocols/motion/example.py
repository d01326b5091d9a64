"""Synthetic embeddings in the layouts of the motion protocols."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from vitruv.arrays import Floats

WIDTH, RUNS = 8, 3


def write_editing_example(folder: Path, cases: int, methods: Mapping[str, float]) -> None:
    generator = np.random.default_rng(0)
    source = generator.normal(size=(cases, WIDTH))
    target = generator.normal(source, 0.6)
    _write(
        folder,
        {"source": source, "target": target},
        methods,
        lambda size: {"motion": generator.normal(target, 0.6 * size)},
    )


def write_text2motion_example(folder: Path, cases: int, methods: Mapping[str, float]) -> None:
    generator = np.random.default_rng(0)
    text = generator.normal(size=(cases, WIDTH))

    def run(size: float) -> dict[str, Floats]:
        repeats = generator.normal(text[:5, None], 0.7 * size, (len(text[:5]), 10, WIDTH))
        return {"motion": generator.normal(text, 0.7 * size), "repeats": repeats}

    _write(folder, {"text": text, "motion": generator.normal(text, 0.6)}, methods, run)


def _write(
    folder: Path,
    truth: Mapping[str, Floats],
    methods: Mapping[str, float],
    run: Callable[[float], Mapping[str, Floats]],
) -> None:
    ids = np.array([f"{index:06d}" for index in range(len(next(iter(truth.values()))))])
    for method, size in methods.items():
        (folder / method).mkdir(parents=True)
        for index in range(RUNS):
            arrays = run(size)
            if size > 1 and index == 0:
                arrays["motion"][7::60] = np.nan
            np.savez(folder / method / f"run_{index:02d}.npz", ids=ids, allow_pickle=False, **arrays)
    np.savez(folder / "gt.npz", ids=ids, allow_pickle=False, **truth)
