"""What `text2motion` scores of one case alone: the floor, its hints, and the spread of its repeats."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vitruv import metrics
from vitruv.arrays import Array, Floats, as_floats
from vitruv.errors import counted
from vitruv.geometry.rotations import unit
from vitruv.harness import Record, SeedScores
from vitruv.metrics.locomotion import floor_gaps
from vitruv.protocols.motion.text_catalogue import MISSES, MISSES_IN_CM

MM = 1000


def add_floor(record: Record, saved: Floats, length: int) -> None:
    """`saved` are the (T, 22, 3) joints of every frame, of which the first `length` are scored."""
    joints = saved[:length]
    skates = metrics.skating(joints)
    record.values["skating_ratio"] = int(np.count_nonzero(skates)) / len(skates)
    if len(saved) > length:
        skates = metrics.skating(saved)
    record.values["skating_ratio_released"] = int(np.count_nonzero(skates)) / len(skates)
    above, below = floor_gaps(joints)
    record.add_mean("floating", above, MM)
    record.add_mean("ground_penetration", below, MM)


def add_control(record: Record, joints: Floats, hints: Array) -> None:
    distances = metrics.control_error(joints, hints)
    if math.isnan(total := float(distances.sum())):
        record.warnings.append("the motion ends before its last hint, so it misses them all.")
        miss_every_hint(record)
        return
    record.values["control_error"] = total / len(distances)
    for limit in MISSES_IN_CM:
        missed = int(np.count_nonzero(distances > limit / 100))
        record.values[f"location_error_{limit}cm"] = missed / len(distances)
        record.values[f"trajectory_error_{limit}cm"] = float(missed > 0)


def miss_every_hint(record: Record) -> None:
    record.values |= {metric.name: 1 for metric in MISSES}


def multimodalities(samples: Array, is_cosine: bool, factor: float) -> dict[str, float]:
    """From one prompt's (n, D) embeddings. Empty if they are under two, or one is not finite."""
    spread = factor * metrics.diversity(unit(samples) if is_cosine else samples)
    if math.isnan(spread):
        return {}
    return {"multimodality": spread, "multimodality_released": spread * (1 - 1 / len(samples))}


def add_seed_multimodality(
    scores: SeedScores, repeats: Mapping[Any, Array], ids: Sequence[str], is_cosine: bool, factor: float
) -> None:
    """For embeddings, whose prompts need not be cases. Each then borrows a case, for the interval's sake."""
    found = {name: own for name, samples in repeats.items() if (own := multimodalities(samples, is_cosine, factor))}
    if left_out := len(repeats) - len(found):
        scores.warnings.append(
            f"In a run, multimodality leaves out {left_out} of {counted(len(repeats), 'prompt')}, "
            "with a single sample or one that is not finite."
        )
    if not found:
        return
    positions = {name: position for position, name in enumerate(ids)}
    places = [positions.get(name, number % len(ids)) for number, name in enumerate(found)]
    for metric in next(iter(found.values())):
        values = np.array([own[metric] for own in found.values()])
        scores.figures[metric] = float(values.mean())
        scores.influences[metric] = as_floats(np.bincount(places, (values - values.mean()) / len(values), len(ids)))
