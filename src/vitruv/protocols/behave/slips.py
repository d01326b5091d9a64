"""The usual slips that a fit does not undo. Other axes are none of them: the fit turns the whole scene."""

from dataclasses import dataclass, field

import numpy as np

from vitruv.arrays import Bools, Floats, Ints, finite_rows
from vitruv.geometry.mirroring import MIRROR
from vitruv.harness.panels import thinned
from vitruv.metrics.pose import pa_mpjpe
from vitruv.metrics.slips import AXES, POINTS, Probe, points_probe, rotations_probe
from vitruv.protocols.behave.clips import Clip, Pair, Rigid
from vitruv.protocols.behave.frames import Frame


@dataclass
class SlipTracer:
    """It keeps a few of the person's vertices from each frame."""

    predicted: list[Floats] = field(default_factory=list)
    true: list[Floats] = field(default_factory=list)

    def see(self, frame: Frame) -> None:
        chosen = thinned(len(frame.true.human.points), POINTS)
        self.true.append(frame.true.human.points[chosen])
        self.predicted.append(
            frame.pred.human.points[chosen] if isinstance(frame.pred, Pair) else self.true[-1] * np.nan
        )

    def probes(self, pred: Clip, gt: Clip, rows: Ints) -> tuple[Probe, ...]:
        if len({len(points) for points in self.true}) > 1:
            return ()
        own, true = np.array(self.predicted), np.array(self.true)
        valid = finite_rows(own)
        if not valid.any():
            return ()
        # The fit undoes a wrong unit too, but contact is measured before it.
        probes = [points_probe("the person", own, true, centred=True)]
        if isinstance(pred.object, Rigid) and isinstance(gt.object, Rigid):
            sides = pred.object.poses[pred.own_rows[rows]], gt.object.poses[rows]
            probes.append(rotations_probe("the object", *(_rotations(poses, valid) for poses in sides)))
        for probe in probes:
            for axes in AXES:
                probe.slips.pop(axes, None)
        error, mirrored = (
            1000 * float(pa_mpjpe(side, true[valid]).mean()) for side in (own[valid], own[valid] * MIRROR)
        )
        return *probes, Probe("the fitted person", "mm", error, {"left and right were mirrored": mirrored})


def _rotations(poses: Floats, valid: Bools) -> Floats:
    """Without their scale, and NaN where they are not `valid`."""
    with np.errstate(all="ignore"):
        scales = np.linalg.norm(poses[..., :3], axis=(1, 2)) / np.sqrt(3)
        return np.asarray(poses[..., :3] / np.where(valid, scales, np.nan)[:, None, None])
