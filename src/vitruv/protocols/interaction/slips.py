"""The usual slips in a prediction. They flatter here: a human in the wrong place penetrates nothing."""

from collections.abc import Iterator

import numpy as np

from vitruv.arrays import Floats, Ints, lengths
from vitruv.metrics.slips import Probe, points_probe, rotations_probe, values_probe
from vitruv.protocols.interaction.layout import Prediction
from vitruv.protocols.interaction.measuring import SKETCHED_VERTICES, Measured
from vitruv.protocols.interaction.objects import STILL
from vitruv.protocols.interaction.truth import Truth
from vitruv.things.meshes import LARGEST, SMALLEST, implausible_size
from vitruv.things.slips import joints_probe, pose_probes

SHORTEST_HUMAN, LONGEST_HUMAN, FARTHEST_APART = 0.02, 10.0, 30.0
"""In metres. A hand alone may stand for the human."""


def probes(truth: Truth, pred: Prediction, frames: Ints, measured: Measured) -> Iterator[Probe]:
    reference = pred.reference
    if pred.human and reference.human and pred.human.skeleton.count and reference.human.skeleton.count:
        yield joints_probe(measured["joints"], measured["true_joints"], reference.human.skeleton)
        yield from pose_probes(pred.human, pred.timeline.rows(frames), measured["true_joints"])
    if "true_sketch" in measured:
        yield points_probe("the human's vertices", measured["sketch"], measured["true_sketch"])
    if pred.motion and reference.motion:
        own, true, slides = pred.motion[pred.timeline.rows(frames)], reference.motion[frames], truth.shape.slides
        yield points_probe("`object_translation`", own.translation, true.translation)
        if len(truth.symmetries) == 1:
            yield rotations_probe("`object_rotation`", own.rotation, true.rotation)
        for what, chosen, unit in (("the revolute joints", ~slides, "rad"), ("the prismatic joints", slides, "m")):
            if (moving := chosen & (np.ptp(true.state, axis=0) > STILL)).any():
                yield values_probe(what, own.state[:, moving], true.state[:, moving], unit)
    points, true_points = pred.surface_points, reference.surface_points
    if points is not None and true_points is not None and len(points):
        yield values_probe(
            "the size of `surface_points`", np.ptp(points, 0), np.ptp(true_points, 0), "m", is_sequence=False
        )


def impossible_size(sketch: Floats) -> str | None:
    """Why no body has these vertices (T, V, 3) in any frame, as the end of a sentence."""
    if sketch.shape[1] < SKETCHED_VERTICES:
        return None
    sides = np.ptp(sketch, axis=1).max(axis=1)
    if sides.max() < SMALLEST:
        return implausible_size(sides.max(), "m")
    if sides.min() <= LARGEST:
        return None
    # A few stray vertices leave the rest a body, which is scored.
    reaches = np.median(lengths(sketch - np.median(sketch, axis=1, keepdims=True)), axis=1)
    return implausible_size(sides.min(), "m") if reaches.min() > LONGEST_HUMAN / 2 else None


def doubts(truth: Truth, pred: Prediction, rows: Ints, measured: Measured) -> list[str]:
    """What shows with no true pose to compare with, in every case."""
    found = []
    if pred.human:
        points = np.concatenate([measured["sketch"], measured["joints"]], axis=1)
        size = max(
            np.ptp(measured[key], axis=1).max(axis=1).min() for key in ("sketch", "joints") if measured[key].size
        )
        if size > LONGEST_HUMAN:
            found.append("the human is too large to be in metres. If it is in millimetres or centimetres, convert it.")
        elif size < SHORTEST_HUMAN and points.shape[1] >= SKETCHED_VERTICES:
            found.append("the human is too small to be in metres. Check its unit.")
        elif pred.motion and lengths(points[:, 0] - pred.motion.translation[rows]).min() > FARTHEST_APART:
            found.append(f"the human is never within {FARTHEST_APART:g} m of the object. Both should be in metres.")
    if pred.motion:
        found += pred.motion[rows].doubts(truth.shape)
    return found
