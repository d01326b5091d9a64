"""The usual slips, tried on a predicted human."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vitruv.arrays import Array, Floats, Ints, lengths
from vitruv.metrics.slips import FRAMES, Probe, points_probe
from vitruv.things.humans import Human
from vitruv.things.parameters import SIX_D_FORMATS, Parameters
from vitruv.things.pieces import joints_in
from vitruv.things.skeletons import Skeleton, skeletons_with

OTHER_RATE = "its frames spanned the whole sequence, at another frame rate"
NEAREST_RATE = 0.03


def joints_probe(pred: Floats, gt: Floats, skeleton: Skeleton, *, is_placed: bool = True) -> Probe:
    """For joints (T, J, 3) in metres. A slip that a large shift hides shows in the centred ones.

    Only those are tried unless the prediction `is_placed` in the ground truth's space.
    """
    orders = {}
    if skeleton.kind == "body" and skeleton.joints:
        orders["left and right were swapped"] = skeleton.mirror
    for other in skeletons_with(skeleton.count):
        if other.name != skeleton.name and (order := skeleton.order_in(other)) is not None:
            orders[f"the joints were in the order of `{other.name}`"] = order
    probes = [
        points_probe("the joints", pred, gt, centred=centred, orders=orders)
        for centred in ((False, True) if is_placed else (True,))
    ]
    return min(probes, key=_share_left)


def with_other_rate(probe: Probe, pred: Floats, gt: Floats, frames: Ints, share: float) -> Probe:
    """For a prediction that has `share` times the true number of frames. Both sides' joints are at the `frames`."""
    meant = np.rint(frames * share)
    rows = np.flatnonzero(np.isin(meant, frames))
    if abs(share - 1) < NEAREST_RATE or len(rows) < FRAMES:
        return probe
    rows = rows[np.linspace(0, len(rows) - 1, FRAMES).astype(np.intp)]
    as_it_is, resampled = (lengths(pred[at] - gt[rows]).mean() for at in (rows, np.searchsorted(frames, meant[rows])))
    if not as_it_is > 0:
        return probe
    return probe._replace(slips={**probe.slips, OTHER_RATE: float(probe.error * resampled / as_it_is)})


def _share_left(probe: Probe) -> float:
    """Of the error, under the best slip. Below a tenth, the first probe is as good as any."""
    return max(min(probe.slips.values(), default=np.inf) / probe.error, 0.1) if probe.error > 0 else np.inf


def pose_probes(human: Human, rows: Ints, gt: Floats) -> tuple[Probe, ...]:
    """For parameters: the centred joints of a few of the `rows`, posed again under each slip. `gt` has all of them."""
    if not (given := human.parameters) or human.stored_joints is not None:
        return ()
    few = np.unique(np.linspace(0, len(rows) - 1, FRAMES).astype(np.intp))
    poses = given.poses[rows[few]]
    tried = {"": poses, "the rotations were transposed": poses.swapaxes(-1, -2) if poses.ndim == 4 else -poses}
    if poses.ndim < 4 and np.abs(poses).max() > 2 * np.pi:
        tried["the angles were in degrees"] = np.radians(poses)
    tried |= {words: other[rows[few]] for words, other in _other_six_d(human, given)}
    few_rows = given.rows(rows[few])
    errors = {}
    for words, own in tried.items():
        supposed = replace(human, frames=len(few), supposed=replace(few_rows, poses=own))
        gaps = joints_in(supposed, np.arange(len(few))) - gt[few]
        errors[words] = 1000 * float(lengths(gaps - gaps.mean(axis=1, keepdims=True)).mean())
    return (Probe("the pose", "mm", errors.pop(""), errors),)


def _other_six_d(human: Human, given: Parameters) -> Iterator[tuple[str, Array]]:
    """Every reading of 6D gives valid rotations, so a wrong `rotation_format` shows in nothing else."""
    form = human.form
    if not form or not set(form.parts.values()) & set(SIX_D_FORMATS):
        return
    for other in SIX_D_FORMATS:
        parts = {key: other if written in SIX_D_FORMATS else written for key, written in form.parts.items()}
        if parts != form.parts:
            poses = Parameters.read(human.archive, replace(form, parts=parts), given.model).poses
            yield f"its `rotation_format` were {other}", poses
