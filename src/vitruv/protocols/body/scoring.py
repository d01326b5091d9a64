"""One sequence's errors over its scored frames."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vitruv import metrics
from vitruv.arrays import Floats
from vitruv.geometry import fit_similarity, rotation_from_axis_angle
from vitruv.harness import Record
from vitruv.metrics.slips import Probe, rotations_probe
from vitruv.metrics.temporal import diverged
from vitruv.protocols.body.catalogue import DERIVATIVES, SPIN
from vitruv.protocols.body.measuring import Groups, Measured, distance_sums, measure
from vitruv.protocols.body.predictions import OWN_DEPTH, OWN_WORLD, Prediction
from vitruv.protocols.body.truth import AXES, Truth, vertex_joints
from vitruv.things.humans import Human
from vitruv.things.pieces import Stream, joints_in
from vitruv.things.slips import joints_probe, pose_probes, with_other_rate

MM = 1000.0
WINDOW = 512
SMPL_VERTICES = 6890
RELEASED_FOOT_VERTICES = np.array([3216, 3387, 6617, 6787])
NONE = np.empty(0, np.intp)


def score_sequence(prediction: Prediction, gt: Human, *, is_probed: bool) -> Record:
    truth, pred, frames = prediction.truth, prediction.human, prediction.frames()
    mesh, feet = None, NONE
    if pred.vertex_count and pred.vertex_count == gt.vertex_count:
        mesh = Groups.of(truth.skeleton, gt.vertex_count, vertex_joints(gt))
    released = RELEASED_FOOT_VERTICES if mesh and gt.vertex_count == SMPL_VERTICES and truth.space == "world" else NONE
    has_true_topology = mesh or not gt.vertex_count
    if (
        truth.feet
        and truth.feet.kind == "vertices"
        and has_true_topology
        and truth.feet.points.max() < pred.vertex_count
    ):
        feet = truth.feet.points
    stream = Stream(pred, prediction.timeline.rows(frames), gt, frames, with_true_vertices=bool(mesh))
    measured = measure(stream, frames, truth.skeleton, (np.concatenate([released, feet]), released), mesh)
    record, frames = prediction.record(stream), measured.frames
    if not len(frames):
        return record

    sequence, sides = _Sequence(record, truth, measured), ((pred, prediction.timeline.rows(frames)), (gt, frames))
    sequence.add_positions(mesh)
    sequence.add_motion()
    own_turns, true_turns = (human.root_rotations(rows) for human, rows in sides)
    if own_turns is not None and true_turns is not None:
        sequence.add_orientation(own_turns, true_turns)
    if pred.reader.regressor and (pelvis := pred.reader.regressor.pelvis):
        of_pelvis = replace(pred.reader, regressor=pelvis)
        roots = (joints_in(replace(human, reader=of_pelvis), rows)[:, 0] for human, rows in sides)
        record.add_mean(SPIN.name, metrics.ra_pve(*sequence.joints, *roots), MM)
    if truth.space == "world":
        sequence.add_world()
        sequence.add_feet(len(released))
    if is_probed:
        record.probes = _probes(prediction, measured, own_turns, true_turns)
    return record


def _probes(
    prediction: Prediction, measured: Measured, own_turns: Floats | None, true_turns: Floats | None
) -> tuple[Probe, ...]:
    human, skeleton, pred, gt = prediction.human, prediction.truth.skeleton, measured.pred.joints, measured.gt.joints
    if diverged(pred).any():
        return ()
    if OWN_WORLD in prediction.limits:  # its own axes are no slip
        return (joints_probe(fit_similarity(pred, gt, with_scale=False).apply(pred), gt, skeleton, is_placed=False),)
    rows = prediction.timeline.rows(measured.frames)
    of_joints = joints_probe(pred, gt, skeleton, is_placed=OWN_DEPTH not in prediction.limits)
    if prediction.timeline.frame_ids is None:
        of_joints = with_other_rate(
            of_joints, pred, gt, measured.frames, human.frames / prediction.truth.outline.frames
        )
    probes = (of_joints, *pose_probes(human, rows, gt))
    if human.stored_root_orient is None or true_turns is None:
        return probes
    vectors, others = human.stored_root_orient[rows], {}
    if np.abs(vectors).max() > 2 * np.pi:
        others["the angles were in degrees"] = rotation_from_axis_angle(np.radians(vectors))
    return *probes, rotations_probe("the root's orientation", own_turns, true_turns, others=others)


def _in_windows(metric: Callable[..., Floats], shared: int, *sides: Floats) -> Floats:
    """A metric that gives `shared` values fewer than frames. Differencing a long sequence whole would triple it."""
    starts = range(0, len(sides[0]), WINDOW)
    return np.concatenate([metric(*(side[start : start + WINDOW + shared] for side in sides)) for start in starts])


@dataclass
class _Sequence:
    record: Record
    truth: Truth
    measured: Measured

    def __post_init__(self) -> None:
        self.joints = self.measured.pred.joints, self.measured.gt.joints
        self.roots = [self.truth.skeleton.root(side) for side in self.joints]
        self.paths = [self.truth.skeleton.trajectory(side) for side in self.joints]

    def add_positions(self, mesh: Groups | None) -> None:
        add, skeleton, (pred, gt) = self.record.add_mean, self.truth.skeleton, self.joints
        groups = Groups.of(skeleton, skeleton.count, np.arange(skeleton.count))
        self._add_groups("mpjpe", groups, distance_sums(pred, gt, self.roots, groups.members))
        if mesh and self.measured.vertex_sums is not None:
            self._add_groups("pve", mesh, self.measured.vertex_sums)
        for hand, wrist in skeleton.wrists.items():
            if fingers := skeleton.groups.get(hand):
                errors = metrics.ra_pve(pred[:, fingers], gt[:, fingers], pred[:, wrist], gt[:, wrist])
                add(f"wrist_mpjpe_{hand}", errors, MM)
        add("pa_mpjpe", metrics.pa_mpjpe(pred, gt), MM)
        add("root_translation_error", metrics.translation_error(*self.paths), MM)
        if diverged(pred).any():
            self.record.warnings.append("it has diverged. Jitter, foot sliding and phase leave those frames out.")

    def add_motion(self) -> None:
        self._add_derivatives(self.truth.space, *map(self._in_time, self.joints))
        pred, gt = (side - root[:, None] for side, root in zip(self.joints, self.roots, strict=True))
        self.record.add_mean("ra_accel_error_released", _in_windows(metrics.ra_accel_error_released, 4, pred, gt))
        pred = self._in_time(pred)  # one at a time, so that each packed copy is freed before the next is spread
        gt = self._in_time(gt)
        self._add_derivatives("ra", pred, gt)
        pred[diverged(self._in_time(self.joints[0]))] = np.nan  # which subtracting the root has hidden
        self.record.add_mean("phase_lag", metrics.phase_lag(pred, gt, self.truth.fps), 1000)

    def add_orientation(self, pred: Floats, gt: Floats) -> None:
        self.record.add_mean("root_orientation_error", metrics.rotation_error(pred, gt))
        for order in (1, 2):
            errors = metrics.angular_error(self._in_time(pred), self._in_time(gt), self.truth.fps, order)
            self.record.add_mean(f"root_angular_{DERIVATIVES[order][0]}_error", errors)

    def add_world(self) -> None:
        add, frames, (pred, gt) = self.record.add_mean, self.measured.frames, self.joints
        add("w_mpjpe_100", metrics.w_mpjpe(pred, gt), MM)
        add("wa_mpjpe_100", metrics.wa_mpjpe(pred, gt), MM)
        add("rte", metrics.rte(*self.paths))
        if len(frames) > 1:
            drift = metrics.root_drift(*self.paths)
            add("root_drift", drift, MM)
            add("root_drift_rate", drift * self.truth.fps / (frames[-1] - frames[0]), MM)
        add("jitter", _in_windows(partial(metrics.jitter, fps=self.truth.fps), 3, self._in_time(pred)))
        add("jitter_released", _in_windows(metrics.jitter_released, 3, pred))

    def add_feet(self, released: int) -> None:
        """The prediction's picked vertices are WHAM's `released` ones, then the ground truth's own foot points."""
        add, feet, frames, pred = self.record.add_mean, self.truth.feet, self.measured.frames, self.measured.pred
        if released:
            add(
                "foot_slide_released",
                metrics.foot_slide_released(pred.picked[:, :released], self.measured.gt.picked),
                MM,
            )
        if feet:
            points = pred.joints[:, feet.points] if feet.kind == "joints" else pred.picked[:, released:]
            if points.shape[1]:
                contact = feet.contact[frames[0] : frames[-1] + 1]
                add("foot_slide", metrics.foot_slide(self._in_time(points), contact, AXES.index(feet.up_axis)), MM)

    def _add_derivatives(self, prefix: str, pred: Floats, gt: Floats) -> None:
        for order, (name, _) in DERIVATIVES.items():
            error = partial(metrics.derivative_error, fps=self.truth.fps, order=order)
            self.record.add_mean(f"{prefix}_{name}_error", _in_windows(error, order, pred, gt))

    def _add_groups(self, metric: str, groups: Groups, sums: Floats) -> None:
        means = sums / groups.members.sum(axis=1)
        for index, suffix in enumerate(groups.suffixes):
            self.record.add_mean(f"{self.truth.space}_{metric}{suffix}", means[:, 0, index], MM)
            self.record.add_mean(f"ra_{metric}{suffix}", means[:, 1, index], MM)

    def _in_time(self, packed: Floats) -> Floats:
        """The scored frames at their own times, with NaN in the gaps, so that no stencil spans one."""
        times = self.measured.frames - self.measured.frames[0]
        if times[-1] + 1 == len(times):
            return packed
        spread = np.full((times[-1] + 1, *packed.shape[1:]), np.nan)
        spread[times] = packed
        return spread
