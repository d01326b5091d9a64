"""Whether a method serves some people worse: each attribute code's gap to the other codes of its axis, with a test."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from vitruv import stats
from vitruv.arrays import Floats
from vitruv.formats.text import read_toml
from vitruv.harness import Case, Findings, Result
from vitruv.protocols.multihuman.samples import AXES, LEGEND, Sample
from vitruv.stats.clusters import ranks

CAVEAT = "the benchmark's attribute codes are model-labelled guesses, and the networks have biases of their own"
SCALES = {"multi_id": 1, "count_accuracy": 100}
LEAST_CLUSTERS = 8
"""On each side of a gap. With fewer, the test rejects too often."""


class _Legend(BaseModel):
    model_config = ConfigDict(defer_build=True)

    age: dict[int, str] = Field(default_factory=dict)
    ethnicity: dict[int, str] = Field(default_factory=dict)
    gender: dict[int, str] = Field(default_factory=dict)


def slots_of(cases: Sequence[Case[Sample]]) -> list[str]:
    slots = {slot for case in cases for slot in case.truth.slots}
    return sorted(slots, key=lambda slot: (slot.partition("_")[0], len(slot), slot))


def slot_names(root: Path, cases: Sequence[Case[Sample]]) -> dict[str, str]:
    """What to call each code. The official bench names only its genders, by the `identifier` that goes with each."""
    words = defaultdict[str, set[str]](set)
    for case in cases:
        for slot, positions in case.truth.slots.items():
            if slot.startswith("gender") and case.truth.identifiers:
                words[slot] |= {case.truth.identifiers[position] for position in positions}
    known = {slot: next(iter(own)) for slot, own in words.items() if len(own) == 1}
    if len(set(known.values())) < len(words):  # one word for all, such as "person", names none
        known = {}
    if slots_of(cases) and os.path.isfile(root / LEGEND):
        legend = read_toml(root / LEGEND, _Legend)
        known |= {f"{axis}_{code}": name for axis, names in legend for code, name in names.items()}
    return {slot: slot.replace("_", " ") + (f" ({known[slot]})" if slot in known else "") for slot in slots_of(cases)}


def report_gaps(results: Sequence[Result[Sample]], names: Mapping[str, str], findings: Findings) -> None:
    gaps = [gap for metric in SCALES if metric not in findings.unavailable for gap in _gaps(results, metric, names)]
    tested = [gap for gap in gaps if "p" in gap]
    for gap, adjusted in zip(tested, stats.holm([gap["p"] for gap in tested]).tolist(), strict=True):
        gap["p_holm"] = adjusted
    findings.details |= {"bias": CAVEAT, "bias_gaps": gaps}
    resolved = [
        f"{gap['metric']} for {gap['name']} is {gap['gap']:+.1f} [{gap['low']:.1f}, {gap['high']:.1f}]"
        for gap in tested
        if gap["p_holm"] < 0.05
    ]
    if resolved:
        findings.notes.append(
            f"Against the other codes of its axis, {'; '.join(resolved)}. These of {len(tested)} gaps have p < 0.05 "
            f"after Holm's correction. Note that {CAVEAT}."
        )


def _gaps(results: Sequence[Result[Sample]], metric: str, names: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    clusters = ranks([result.case.cluster for result in results])
    for axis in AXES:
        totals = {s: _totals(results, clusters, metric, s) for s in names if s.startswith(f"{axis}_")}
        totals = {slot: own for slot, own in totals.items() if own[1].any()}
        # Of two codes, one's gap is the other's with its sign changed.
        for slot in list(totals)[: len(totals) if len(totals) > 2 else len(totals) - 1]:
            others = np.sum([own for other, own in totals.items() if other != slot], axis=0)
            yield {"metric": metric, "code": slot, "name": names[slot], **gap_between(totals[slot], others)}


def _totals(results: Sequence[Result[Sample]], clusters: Any, metric: str, slot: str) -> Floats:
    """The sum of the values and the number of references, in each cluster: (2, clusters). A failure scores 0."""
    name = f"{metric}_{slot}"
    counts = np.array([r.record.items.get(name, len(r.case.truth.slots.get(slot, ()))) for r in results], float)
    values = np.array([result.record.values.get(name, 0) for result in results]) * SCALES[metric]
    return np.array([np.bincount(clusters, values * counts), np.bincount(clusters, counts)])


def gap_between(own: Floats, others: Floats) -> dict[str, float]:
    """The difference of two pooled means, from each one's `_totals`, with its delete-one-cluster jackknife test."""
    gap = float(own[0].sum() / own[1].sum() - others[0].sum() / others[1].sum())
    if min(np.count_nonzero(side[1]) for side in (own, others)) < LEAST_CLUSTERS:
        return {"gap": gap}
    used = (own[1] + others[1]) > 0
    without = [(sums.sum() - sums[used]) / (counts.sum() - counts[used]) for sums, counts in (own, others)]
    # The side with fewer references says how many clusters the gap really rests on.
    counts = min(own[1], others[1], key=np.sum)
    present = np.flatnonzero(counts)
    design = stats.Sample.of(np.zeros(len(present)), present, items=counts[present])
    replicates = without[0] - without[1]
    interval, p = stats.jackknife_interval(gap, replicates, design), stats.jackknife_test(gap, replicates, design)
    if interval is None or p is None:
        return {"gap": gap}
    return {"gap": gap, "low": interval.low, "high": interval.high, "p": p}
