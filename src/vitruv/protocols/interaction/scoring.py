"""One trial: every metric whose inputs are there, on both sides."""

from dataclasses import replace

import numpy as np

from vitruv import metrics
from vitruv.arrays import Array, Bools, Floats
from vitruv.harness import Record, Trial
from vitruv.metrics.surfaces import both_ways
from vitruv.protocols.interaction.layout import Prediction, note_loss
from vitruv.protocols.interaction.manifest import Thresholds
from vitruv.protocols.interaction.measuring import Measured, measure
from vitruv.protocols.interaction.objects import MM, Clock, score_pose
from vitruv.protocols.interaction.slips import doubts, impossible_size, probes
from vitruv.protocols.interaction.truth import BODIES, Truth
from vitruv.protocols.interaction.views import MASKS, View
from vitruv.things.humans import Human
from vitruv.things.objects import Colliders
from vitruv.things.pieces import joints_in

CM3 = 1e6
FLATTERED_BY_A_WRONG_SIZE = ("depths", "human_height")
"""A body in millimetres is nowhere near the object or the floor. Its distances stay: they are large, and show that."""


def score_trial(trial: Trial[Truth], colliders: Colliders, limits: Thresholds) -> Record:
    pred: Prediction = trial.prediction
    reference, truth, scheduled = pred.reference, trial.case.truth, pred.reference.scheduled
    record, measured = measure(pred, colliders, limits)
    if not len(frames := pred.valid_frames(record)):
        return record
    clock, rows, valid = Clock(frames, reference.timeline.fps), pred.timeline.rows(frames), np.isin(scheduled, frames)
    if pred.human and (size := impossible_size(measured["sketch"])):
        note_loss(record, "it counts as failed in penetration and support, as no human has its size")
        record.reason += f": it is about {size}"  # not in the warning, so that all such cases share one
        measured = {name: values for name, values in measured.items() if name not in FLATTERED_BY_A_WRONG_SIZE}

    if pred.motion and reference.motion:
        score_pose(record, truth, pred.motion[rows], reference.motion, clock)
    if pred.human and reference.human:
        _score_human(record, pred.human, reference.human, measured, clock)
    if pred.surface_points is not None and len(pred.surface_points) and reference.surface_points is not None:
        _score_shape(record, pred.surface_points, reference.surface_points)
    if reference.contact is not None and "gaps" in measured:
        _score_gaps(record, measured, reference.contact[scheduled], valid, limits)
    if reference.contact is not None and pred.contact is not None:
        labels, claimed = np.full_like(reference.contact, -1), np.zeros(reference.contact.shape, bool)
        labels[scheduled], claimed[frames] = reference.contact[scheduled], pred.contact[rows]
        _score_claims(record, claimed, labels, limits, is_whole=bool(valid.all()))
    if "depths" in measured:
        _score_penetration(record, measured, len(scheduled), limits)
    for body, supported in zip(BODIES, reference.supported[scheduled].T, strict=True):
        if supported.any() and f"{body}_height" in measured:
            heights = measured[f"{body}_height"][supported[valid]]
            floating = heights[heights > limits.float_tolerance]
            record.values[f"{body}_float_incidence"] = (len(floating) + supported[~valid].sum()) / supported.sum()
            record.add_mean(f"{body}_float_height", floating, MM)
            record.add_mean(f"{body}_sink_depth", np.maximum(-heights, 0), MM)
    if reference.view:
        _score_view(record, reference.view, pred, measured, clock)

    if pred.human:
        record.warnings += pred.human.warnings(rows, clock.fps, frames)
    record.facts["doubts"] = doubts(truth, pred, rows, measured)
    if trial.is_probed:
        record.probes = tuple(probes(truth, pred, frames, measured))
    return record


def _score_shape(record: Record, points: Floats, true: Floats) -> None:
    nearest = both_ways(points, true)
    record.values["chamfer"] = MM * nearest.chamfer()
    record.values["chamfer_squared"] = MM**2 * nearest.chamfer_squared()
    record.values["fscore_5mm"], record.values["fscore_10mm"] = nearest.fscore([0.005, 0.01])


def _score_gaps(record: Record, measured: Measured, labels: Array, valid: Bools, limits: Thresholds) -> None:
    reached, wrong = measured["gaps"][labels[valid] == 1], measured["wrong_gaps"]
    if len(reached):
        record.add_mean("contact_gap", reached, MM)
        record.values["contact_gap_median"], record.values["contact_gap_p95"] = MM * np.percentile(reached, [50, 95])
    if active := np.count_nonzero(labels == 1):
        record.values["active_label_coverage"] = len(reached) / active
        record.values["contact_achieved"] = np.count_nonzero(reached <= limits.contact_threshold) / active
    record.add_mean("wrong_part_gap", wrong[np.isfinite(wrong)], MM)


def _score_claims(record: Record, claimed: Array, labels: Array, limits: Thresholds, *, is_whole: bool) -> None:
    counts = metrics.contact_counts(claimed, labels, limits.frame_tolerance)
    precision, recall = counts.right / max(counts.claims, 1), counts.found / max(counts.active, 1)
    if not counts.claims and not counts.active and is_whole:
        precision = recall = 1.0
    f1 = 2 * precision * recall / (precision + recall or 1)
    record.values |= {"contact_precision": precision, "contact_recall": recall, "contact_f1": f1}
    if counts.claims:
        record.values["wrong_part_rate"] = counts.wrong_part / counts.claims
        record.values["wrong_hand_rate"] = counts.wrong_hand / counts.claims


def _score_penetration(record: Record, measured: Measured, scheduled: int, limits: Thresholds) -> None:
    depths, upper = measured["depths"], measured["upper_depths"]
    is_deep, may_be_deep = depths > limits.penetration_tolerance, upper > limits.penetration_tolerance
    record.values["penetration_incidence"] = (is_deep.sum() + scheduled - len(depths)) / scheduled
    record.values["penetration_undecided"] = np.count_nonzero(may_be_deep & ~is_deep) / scheduled
    record.add_mean("penetration_depth", depths, MM)
    record.add_mean("penetration_depth_conditional", depths[is_deep], MM)
    record.add_mean("penetration_depth_upper", upper, MM)
    if "volumes" in measured:
        record.add_mean("penetration_volume", measured["volumes"][:, 0], CM3)
        record.add_mean("penetration_volume_half_pitch", measured["volumes"][:, 1], CM3)


def _score_human(record: Record, human: Human, true_human: Human, measured: Measured, clock: Clock) -> None:
    joints, true, skeleton = measured["joints"], measured["true_joints"], true_human.skeleton
    if "pve" in measured:
        record.add_mean("human_pve", measured["pve"], MM)
    elif true_human.vertex_count and human.vertex_count:
        _note_mismatch(record, "`human_pve`", "vertices", human.vertex_count, true_human.vertex_count)
    if joints.shape != true.shape and skeleton.count:
        _note_mismatch(record, "human joint errors", "joints", human.skeleton.count, skeleton.count)
    elif skeleton.count:
        pelvises = skeleton.trajectory(joints), skeleton.trajectory(true)
        record.add_mean("human_mpjpe", metrics.mpjpe(joints, true), MM)
        record.add_mean("human_root_translation_error", metrics.translation_error(*pelvises), MM)
        record.add_mean("human_ra_mpjpe", metrics.ra_mpjpe(joints, true, skeleton.root_joints), MM)
        record.add_mean("human_pa_mpjpe", metrics.pa_mpjpe(joints, true), MM)
        if clock.fps:
            record.add_mean("human_accel_error", clock.unbroken(metrics.derivative_error(joints, true, clock.fps, 2)))


def _score_view(record: Record, view: View, pred: Prediction, measured: Measured, clock: Clock) -> None:
    scheduled = len(pred.reference.scheduled)
    for key in measured.keys() & MASKS.keys():
        record.add_mean(MASKS[key], np.pad(measured[key], (0, scheduled - len(clock.frames))))
        if MASKS[key] not in record.values:  # both masks are always empty, which is no failure: it weighs nothing
            record.values[MASKS[key]] = record.items[MASKS[key]] = 0
            record.undefined = tuple(name for name in record.undefined if name != MASKS[key])
    if view.keypoints is None or not pred.human:
        return
    joints, wanted = measured["joints"], view.keypoints.shape[1]
    if joints.shape[1] != wanted and pred.human.order is not None:  # they may be for all of the method's own joints
        joints = joints_in(replace(pred.human, order=None), pred.timeline.rows(clock.frames))
    if joints.shape[1] != wanted:
        _note_mismatch(record, "`reprojection_error`", "joints", joints.shape[1], wanted)
        return
    errors = view.reprojection(clock.frames, joints)
    if len(errors) < len(joints):
        note_loss(record, "`reprojection_error` ends where a joint is behind the camera")
    record.add_mean("reprojection_error", errors)
    record.values["reprojection_frame_coverage"] = len(errors) / scheduled


def _note_mismatch(record: Record, lost: str, what: str, found: int, wanted: int) -> None:
    note_loss(record, f"no {lost}: it has {found} {what}, and the ground truth has {wanted}")
