"""One video's record, from its one plain prediction or its runs of the authors' optimiser."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from vitruv import metrics
from vitruv.arrays import ArrayLike, Floats, lengths
from vitruv.harness import Record
from vitruv.metrics.slips import Probe, points_probe, rotations_probe, values_probe
from vitruv.protocols.articulated.cad import Model, Part, Placed
from vitruv.protocols.articulated.d3d_metrics import JOINT_UNITS
from vitruv.protocols.articulated.d3d_predictions import Prediction
from vitruv.protocols.articulated.dataset import Pose, Video
from vitruv.protocols.articulated.evidence import Evidence

LEAST_OPENING = {"revolute": 5.0, "prismatic": 2.0}

Series = Iterator[tuple[str, ArrayLike]]
"""A run's values by name: one for the video, or one for each frame."""


class Inputs(NamedTuple):
    """What `--consistency` compares a video's predictions with."""

    model: Model
    evidence: Evidence
    is_human_predicted: bool


def score_video(
    video: Video, runs: Sequence[Prediction], part: Part | None, inputs: Inputs | None, *, released: bool
) -> Record:
    pose, each = video.pose(), []
    for run in runs:
        each.append(_record(chain(_official(video, pose, run), _further(video, pose, run, part))))
        if inputs:
            _add_consistency(each[-1], inputs, run)
    record = each[0] if len(each) == 1 else _averaged(each)

    if released:
        if not np.array_equal(video.numbers, video.released_numbers):
            each = [_record(_official(video, video.pose(released=True), run)) for run in runs]
            record.warnings.append(
                "3d_info.txt has a negative integer or an exponent, which the official script misreads; "
                "only the `_released` figures follow it."
            )
        for name in ("orientation_error", "location_error", "dimension_error", f"{video.joint_type}_error"):
            if values := [run.values[name] for run in each if name in run.values]:
                record.values[f"{name}_released"] = float(np.mean(values))
                record.items[f"{name}_released"] = len(values)
            if name in record.extremes:
                record.extremes[f"{name}_released"] = record.extremes[name]
    return record


def _averaged(runs: Sequence[Record]) -> Record:
    record = Record()
    for name in dict.fromkeys(name for run in runs for name in run.values):
        having = [run for run in runs if name in run.values]
        record.values[name] = sum(run.values[name] for run in having) / len(having)
        record.items[name] = sum(run.items[name] for run in having) / len(having)
        if ends := [end for run in having for end in run.extremes.get(name, ())]:
            record.extremes[name] = min(ends), max(ends)
    return record


def probes(video: Video, run: Prediction) -> Iterator[Probe]:
    pose = video.pose()
    if run.rotation is not None:
        yield rotations_probe("the rotation", run.rotation, pose.rotation)
    if run.translation is not None:
        yield points_probe("the translation", run.translation, pose.translation, unit="cm", is_sequence=False)
    if run.dimensions is not None:
        yield values_probe("the dimensions", run.dimensions, video.dimensions, "cm", is_sequence=False)
    if run.state is not None:
        yield values_probe(f"the {video.joint_type} state", run.state, video.state, JOINT_UNITS[video.joint_type])


def _record(series: Series) -> Record:
    record = Record()
    for name, values in series:
        record.add_mean(name, values)
    record.undefined = ()  # such as a difference over too few frames, which is no fault
    return record


def _official(video: Video, pose: Pose, run: Prediction) -> Series:
    if run.rotation is not None:
        yield "orientation_error", metrics.rotation_error(run.rotation, pose.rotation)
    if run.translation is not None:
        yield "location_error", metrics.translation_error(run.translation, pose.translation)
    if run.dimensions is not None:
        yield "dimension_error", metrics.dimension_error(run.dimensions, video.dimensions)
    if run.state is not None:
        yield f"{video.joint_type}_error", metrics.state_error(run.state, video.state)


def _further(video: Video, pose: Pose, run: Prediction, part: Part | None) -> Series:
    joint = video.joint_type
    if run.state is not None:
        errors = metrics.state_error(run.state, video.state)
        yield f"{joint}_mae", errors
        yield f"{joint}_rmse", errors**2
        yield f"{joint}_raw_diff2", metrics.raw_difference(run.state, 2)
        yield f"{joint}_raw_diff3", metrics.raw_difference(run.state, 3)
    state = np.full_like(video.state, np.nan) if run.state is None else run.state
    yield "open_state_accuracy", metrics.open_state_agreement(state, video.state, LEAST_OPENING[joint])
    if part is None:
        return

    axis, origin = part.joint(pose, video.dimensions)
    if run.axis is not None:
        yield "axis_error", metrics.axis_error(run.axis, axis)
    if run.origin is not None:
        yield "origin_error", metrics.origin_error(run.origin, origin, axis)
    if run.state is not None:
        true = part.transforms(pose, video.dimensions, video.state)
        yield (
            "link_error_local",
            metrics.link_error(part.transforms(pose, video.dimensions, state), true, part.vertices),
        )
        if run.pose and run.dimensions is not None:
            predicted = part.transforms(run.pose, run.dimensions, state)
            yield "link_error", metrics.link_error(predicted, true, part.vertices)


def _add_consistency(record: Record, inputs: Inputs, run: Prediction) -> None:
    evidence, placed = inputs.evidence, None
    pose, dimensions = run.pose, run.dimensions
    if pose and dimensions is not None and run.state is not None and not run.is_impossible:
        placed = Placed(inputs.model, pose, dimensions, run.state)
    if evidence.masks:
        record.add_mean("mask_iou", evidence.masks.ious(placed))
    if not (placed and (touch := evidence.touch)):
        return
    hand: Floats = touch.places
    if inputs.is_human_predicted:
        hand = hand * np.nan if run.hands is None else run.hands[evidence.active, touch.hand]
    known = ~np.isnan(placed.state[evidence.active] + hand[:, 0])
    record.add_mean("active_label_coverage", known)
    if not known.any():
        return
    frames, hand = evidence.active[known], hand[known]
    gaps = placed.part_gaps(frames, hand)
    record.add_mean("contact_gap", gaps)
    record.add_mean("contact_gap_median", np.median(gaps))
    record.add_mean("contact_gap_p95", np.percentile(gaps, 95))
    record.add_mean("wrong_part_gap", placed.other_gaps(frames, hand))
    if touch.vertex is not None:
        vertex = placed.part_vertices(frames, np.array([touch.vertex]))[:, 0]
        record.add_mean("contact_vertex_gap", lengths(vertex - hand))
