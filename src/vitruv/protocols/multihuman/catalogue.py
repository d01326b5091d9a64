"""The metrics that `multihuman` reports, what each of them needs, and the table that papers print."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vitruv import metrics
from vitruv.arrays import Floats
from vitruv.harness import POOLED, FromMeans, Metric, PaperColumn, PaperTable, coverage_metric, rate_metric
from vitruv.protocols.multihuman.samples import SPLITS

ASKED, SEVERAL = {"questions": "yes"}, {"several": "yes"}
ALIGNED = ("references", "aligned", "aligned references")
NEEDS = {
    "multi_id_aligned": ALIGNED,
    "multi_id": ("references",),
    "id_": ALIGNED,
    "position": (*ALIGNED, "boxes", "order"),
    "region": ("task 2", *ALIGNED, "boxes", "regions"),
    "reference_coverage": ("references",),
    "unique": ("aligned",),
    "hps": ("hps",),
    "action": ("answers", "questions"),
    "judge": ("answers", "questions"),
    "unified": ("references", "hps", "answers", "questions"),
}
"""By the start of a metric's name. The first that fits counts."""


def needs_of(name: str) -> tuple[str, ...]:
    return next((needs for start, needs in NEEDS.items() if name.startswith(start)), ())


def _score(name: str, label: str, meaning: str, lowest: float, **more: Any) -> Metric:
    settings: dict[str, Any] = {"direction": "higher", "kind": "score", "tier": "main", "on_failure": 0}
    return Metric(name, "x100", meaning, range=(lowest, 100), label=label, **settings | more)


def _released(metric: Metric, meaning: str, **more: Any) -> Metric:
    name, label = f"{metric.name}_released", f"{metric.label} (released)"
    return replace(metric, name=name, label=label, meaning=meaning, tier="diagnostic", on_failure=None, **more)


def _unified(multi_id: Floats, hps: Floats, *rest: Floats) -> Floats:
    *actions, count = rest
    return metrics.unified(multi_id, hps, np.mean(actions, axis=0), 100 * count)


COUNT = rate_metric("count_accuracy", "Share of images with as many faces as people.", tier="main", label="Count")
MULTI_ID = _score("multi_id", "Multi-ID", "Mean over references of the cosine with the optimally matched face.", -100)
HPS = _score("hps", "HPS", "HPS v2.1 cosine of the image and its prompt.", -100)
ACTIONS = [
    _score(
        f"action_{split}",
        f"Action-{split[0].upper()}",
        f"The judge's answers on {split} samples: No 10, Partially 50, Yes 100.",
        0,
        reducer=POOLED,
        where={"split": split} | ASKED,
    )
    for split in SPLITS
]
ID_CONF = _score(
    "id_conf",
    "ID-Conf",
    "By what share a reference's nearest face leads the next one, with two or more people.",
    0,
    reducer=POOLED,
    tier="secondary",
    where=SEVERAL,
)
IDENTITY = [
    _score("multi_id_aligned", "Aligned ID", "`multi_id` on aligned faces, so that a tilted head costs nothing.", -100),
    _score(
        "id_blend",
        "Blend",
        "Mean cosine of the references with the faces that are not theirs, with two or more people.",
        -100,
        direction="lower",
        on_failure=None,
        where=SEVERAL,
    ),
    ID_CONF,
    rate_metric("unique_face_accuracy", "Share of images with a face, and no two alike.", label="Unique faces"),
    rate_metric(
        "position_accuracy",
        "Share of images whose people stand in the named order. The plain `prompt` never names one.",
        label="Position",
        where={"order": "yes"},
    ),
    rate_metric(
        "region_adherence",
        "Task 2: share of the references whose face is in their region.",
        label="Region",
        where={"regions": "yes"},
    ),
]
COVERAGES = [
    coverage_metric("coverage", "Share of samples that did not fail.", tier="main", label="Coverage"),
    coverage_metric(
        "action_coverage",
        "Share of questions whose answer is read.",
        label="Action coverage",
        reducer=POOLED,
        where=ASKED,
        headline=True,
    ),
    coverage_metric("id_blend_coverage", "Share of samples with an `id_blend`.", label="Blend coverage", where=SEVERAL),
    coverage_metric(
        "reference_coverage", "Share of samples whose references all have a face.", label="References", direction=None
    ),
    coverage_metric(
        "judge_fault_rate",
        "Share of the sound images' questions whose answer cannot be read.",
        label="Judge's faults",
        reducer=POOLED,
        where=ASKED,
        direction=None,
        on_failure=None,
    ),
]
RELEASED = [
    _released(COUNT, "Without the failed samples, and with the official detection."),
    _released(MULTI_ID, "The same, and with the official matcher."),
    _released(HPS, "Without the failed samples.", source=HPS.name),
    *(_released(metric, "Over the questions that the official parser finds answered.") for metric in ACTIONS),
    _released(ID_CONF, "As UMO pools it: over the images with two or more faces.", where={}),
]
PAPER = PaperTable(
    "MultiHuman-Testbench",
    (
        *(PaperColumn(metric.label, f"{metric.name}_released") for metric in (COUNT, MULTI_ID, HPS)),
        *(PaperColumn(metric.label, f"{metric.name}_released", alternative=metric.name) for metric in ACTIONS),
        PaperColumn("Unified", "unified"),
    ),
)


def catalogue(judged: Sequence[str]) -> list[Metric]:
    """Those of the whole bench. `judged` are the splits that have questions."""
    sources = ("multi_id", "hps", *(f"action_{split}" for split in judged or SPLITS), "count_accuracy")
    meaning = "Cube root of identity times the square of the mean of HPS, actions and count."
    unified = _score("unified", "Unified", meaning, 0, reducer=FromMeans(sources, _unified))
    return [COUNT, MULTI_ID, HPS, *ACTIONS, unified, *IDENTITY, *COVERAGES, *RELEASED]


def breakdowns(splits: Iterable[str], people: Iterable[str], slots: Mapping[str, str]) -> Iterator[Metric]:
    """`slots` has the name of each attribute code."""
    subsets = [(split, split, {"split": split}, "one split") for split in splits]
    subsets += [(f"people_{n}", f"N = {n}", {"people": n}, "the samples with that many people") for n in people]
    for whole in (COUNT, MULTI_ID, HPS):
        for suffix, name, where, what in subsets:
            yield _part(whole, suffix, name, f"`{whole.name}` over {what}.", where=where, source=whole.name)
    for whole in (MULTI_ID, COUNT):
        for slot, name in slots.items():
            meaning = f"`{whole.name}` over the references with {name}, which is model-labelled."
            yield _part(whole, slot, name, meaning, where={slot: "yes"}, reducer=POOLED)


def _part(whole: Metric, suffix: str, name: str, meaning: str, **more: Any) -> Metric:
    label = f"{whole.label}, {name}"
    return replace(whole, name=f"{whole.name}_{suffix}", label=label, meaning=meaning, tier="secondary", **more)
