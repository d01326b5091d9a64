"""The metrics that `multiid` reports, and the tables that papers print."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vitruv.harness import OF_SEED, Metric, PaperColumn, PaperTable, coverage_metric, rate_metric

SEVERAL = {"several": "yes"}


def _cosine(name: str, label: str, meaning: str, **more: Any) -> Metric:
    settings: dict[str, Any] = {"unit": "cosine", "direction": "higher", "range": (-1, 1), "on_failure": 0}
    settings |= {"kind": "score", "tier": "main"}
    return Metric(name, meaning=meaning, label=label, **settings | more)


def _gameable(name: str, label: str, meaning: str, **more: Any) -> Metric:
    """Lower is better, so a failure has no value: 0 would reward it."""
    return _cosine(name, label, meaning, direction="lower", on_failure=None, **more)


COUNT = rate_metric("count_accuracy", "Share of images with as many faces as references.", label="Count", headline=True)
FACES = [
    _cosine("sim_gt", "Sim(GT)", "Mean cosine of the people in the target photo with their matched faces."),
    _cosine("sim_ref", "Sim(Ref)", "Mean cosine of the references with their matched faces."),
    _gameable(
        "copy_paste",
        "CP",
        "1 if the faces are the references, and -1 if they are the target photo's.",
        unit="-1..1",
        range=(-math.inf, math.inf),  # rounding can take it past 1 where a reference is all but the target
    ),
    _gameable("blend", "Bld", "Mean cosine of the target photo's people with the others' faces.", where=SEVERAL),
    _gameable("blend_ref", "Bld(Ref)", "The same with the references.", where=SEVERAL, tier="secondary"),
]
CLIP = [
    _cosine("clip_i", "CLIP-I", "CLIP cosine of the image and the target photo."),
    _cosine("clip_t", "CLIP-T", "CLIP cosine of the image and its prompt."),
]
COVERAGES = [
    coverage_metric("coverage", "Share of samples that did not fail.", tier="main", label="Coverage"),
    coverage_metric("copy_paste_coverage", "Share of samples with a `copy_paste`.", label="CP coverage", headline=True),
    coverage_metric("blend_coverage", "Share of samples with a `blend`.", label="Bld coverage", where=SEVERAL),
    coverage_metric(
        "reference_coverage", "Share of samples whose photos all have a face.", label="References", direction=None
    ),
]
PAPER = tuple(
    PaperTable(
        f"MultiID-Bench {subset}",
        tuple(
            PaperColumn(metric.label, f"{metric.name}_released", decimals=3)
            for metric in (*FACES[: 3 if subset == "p1" else 4], *CLIP)
        ),
        when={"subset": subset},
    )
    for subset in ("p1", "p2", "p3")
)


def catalogue(embedders: Sequence[str]) -> list[Metric]:
    def of_each(metrics: Sequence[Metric]) -> list[Metric]:
        return [_of_embedder(metric, name) for metric in metrics for name in embedders]

    released = [_released(metric) for metric in (*FACES, *CLIP, *of_each(FACES))]
    return [*FACES, *CLIP, COUNT, *COVERAGES, *of_each([*FACES, COUNT]), *released]


def _of_embedder(metric: Metric, name: str) -> Metric:
    meaning, label = f"`{metric.name}` under one embedder.", f"{metric.label}, {name}"
    return replace(metric, name=f"{metric.name}_{name}", meaning=meaning, label=label, tier="secondary", headline=False)


def _released(metric: Metric) -> Metric:
    return replace(
        metric,
        name=f"{metric.name}_released",
        label=f"{metric.label} (released)",
        meaning="As the authors' script pools it: without failures, missing people and outliers.",
        reducer=OF_SEED,
        tier="diagnostic",
        on_failure=None,
    )
