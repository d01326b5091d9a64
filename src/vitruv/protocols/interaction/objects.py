"""The errors of the object's pose, joints and motion, over the valid frames."""

from dataclasses import dataclass, replace

import numpy as np

from vitruv import metrics
from vitruv.arrays import Bools, Floats, Ints
from vitruv.harness import Record
from vitruv.protocols.interaction.truth import Truth
from vitruv.things.objects import ArticulatedObject, Motion

MM, CM, DEG = 1000.0, 100.0, 180 / np.pi
DERIVATIVES = {1: "velocity", 2: "accel", 3: "jerk"}
STILL = 1e-6
"""A joint whose true state varies by no more than this, in radians or metres, does not move."""


@dataclass(frozen=True)
class Clock:
    """When the valid frames are."""

    frames: Ints
    fps: float | None

    def unbroken(self, derivatives: Floats) -> Floats:
        """Those of the derivatives of the valid frames that span no gap."""
        order = len(self.frames) - len(derivatives)
        return derivatives.compress(self.frames[order:] - self.frames[: len(derivatives)] == order, axis=0)

    def with_gaps(self, values: Floats) -> Floats:
        """From the first valid frame to the last, with NaN between them."""
        spread = np.full((np.ptp(self.frames) + 1, *values.shape[1:]), np.nan)
        spread[self.frames - self.frames[0]] = values
        return spread


def score_pose(record: Record, truth: Truth, pred: Motion, whole_truth: Motion, clock: Clock) -> None:
    """`pred` has the valid frames. All the scheduled ones decide which joints count as moving."""
    shape, symmetries, fps = truth.shape, truth.symmetries, clock.fps
    true, moves = whole_truth[clock.frames], np.ptp(whole_truth.state[truth.scheduled], axis=0) > STILL
    active = shape.linkage.moved_by(moves)
    poses, true_poses = pred.link_poses(shape), true.link_poses(shape)
    points = {link: mesh.vertices for link, mesh in shape.surfaces.items()}
    errors = {link: metrics.link_error(poses[:, link], true_poses[:, link], own) for link, own in points.items()}

    def add_over_vertices(name: str, by_link: dict[int, Floats]) -> None:
        record.add_mean(name, np.average([*by_link.values()], 0, [len(points[link]) for link in by_link]), MM)

    add_over_vertices("object_add", errors)
    if moving := [link for link in points if active[link]]:
        add_over_vertices("active_link_error", {link: errors[link] for link in moving})
        local = replace(true, state=pred.state).link_poses(shape)
        errors = {link: metrics.link_error(local[:, link], true_poses[:, link], points[link]) for link in moving}
        add_over_vertices("active_link_error_local", errors)

    turns, true_turns = _nearest_rotations(pred.rotation), _nearest_rotations(true.rotation)
    if len(symmetries) > 1:
        _score_symmetric(record, shape, symmetries, pred, true)
        twins, gaps = _nearest_rotations(symmetries[:, :3, :3]), true_turns.swapaxes(1, 2) @ turns
        record.add_mean("object_rotation_error", [metrics.rotation_error(gap, twins).min() for gap in gaps])
    else:
        worst = [metrics.worst_link_error(poses[:, link], true_poses[:, link], own) for link, own in points.items()]
        record.add_mean("object_mssd", np.max(worst, axis=0), MM)
        record.add_mean("object_rotation_error", metrics.rotation_error(turns, true_turns))
        if fps:
            for order, name in DERIVATIVES.items():
                angular = metrics.angular_error(turns, true_turns, fps, order)
                record.add_mean(f"object_angular_{name}_error", np.radians(clock.unbroken(angular)))
    record.values["object_scale_error"] = 100 * float(np.abs(pred.scale / true.scale - 1).mean())
    # The origin's mean place under the symmetries is a point that none of them moves. With none, it is the origin.
    centre = symmetries[:, :, 3].mean(axis=0)
    _score_path(record, pred.root_poses() @ centre, true.root_poses() @ centre, clock)
    _score_joints(record, shape, pred.state, true.state, moves, clock)


def _nearest_rotations(matrices: Floats) -> Floats:
    """An angle from a trace magnifies rounding: in float16, a perfect rotation would be up to 2 degrees off."""
    left, _, right = np.linalg.svd(matrices)
    return np.asarray(left @ right)


def _score_symmetric(record: Record, shape: ArticulatedObject, symmetries: Floats, pred: Motion, true: Motion) -> None:
    points = shape.rest_vertices()
    pairs = list(zip(pred.root_poses(), true.root_poses(), strict=True))
    record.add_mean("object_mssd", [metrics.mssd(*pair, points, symmetries) for pair in pairs], MM)
    record.add_mean("object_add_s", [metrics.add_s(*pair, points) for pair in pairs], MM)


def _score_path(record: Record, path: Floats, true: Floats, clock: Clock) -> None:
    record.add_mean("object_translation_error", metrics.translation_error(path, true), MM)
    if len(path) > 1:
        record.values["object_drift"] = MM * metrics.root_drift(path, true)
    if len(path) > 1 and clock.fps:
        record.values["object_drift_rate"] = record.values["object_drift"] * clock.fps / float(np.ptp(clock.frames))
        for order, name in DERIVATIVES.items():
            errors = metrics.derivative_error(path[:, None], true[:, None], clock.fps, order)
            record.add_mean(f"object_{name}_error", clock.unbroken(errors))


def _score_joints(
    record: Record, shape: ArticulatedObject, state: Floats, true: Floats, moves: Bools, clock: Clock
) -> None:
    is_free, slides, fps = np.array(shape.linkage.columns, str) == "continuous", shape.slides, clock.fps
    # A joint with no limits has the same pose after a whole turn, so either side may have wrapped its angles.
    errors = metrics.state_error(state, true)
    errors = np.where(is_free, np.abs((errors + np.pi) % (2 * np.pi) - np.pi), errors)
    state, true = (np.where(is_free, np.unwrap(side, axis=0), side) for side in (state, true))
    state = state - is_free * 2 * np.pi * np.round((state - true).mean(axis=0) / (2 * np.pi))
    # As points on a line, joint states take the formulas for positions.
    along, true_along = state[..., None] * [1, 0, 0], true[..., None] * [1, 0, 0]
    for kind, chosen, unit in (("revolute", ~slides, DEG), ("prismatic", slides, CM)):
        if not chosen.any():
            continue
        record.add_mean(f"{kind}_mae", errors[:, chosen], unit)
        record.add_mean(f"active_{kind}_mae", errors[:, chosen & moves], unit)
        record.values[f"{kind}_rmse"] = float(unit * np.sqrt(np.mean(errors[:, chosen] ** 2)))
        by_frame = unit * np.sqrt(np.mean(errors[:, chosen] ** 2, axis=1))
        record.extremes[f"{kind}_rmse"] = float(by_frame.min()), float(by_frame.max())
        if fps:
            for order, name in DERIVATIVES.items():
                rates = metrics.derivative_error(along[:, chosen], true_along[:, chosen], fps, order)
                record.add_mean(f"{kind}_{name}_error", clock.unbroken(rates))
    if fps:
        along, true_along = clock.with_gaps(along), clock.with_gaps(true_along)
        moving = np.flatnonzero(np.ptp(true, axis=0) > STILL)
        lags = [metrics.phase_lag(along[:, [joint]], true_along[:, [joint]], fps) for joint in moving]
        record.add_mean("joint_phase_lag", lags, 1000)
