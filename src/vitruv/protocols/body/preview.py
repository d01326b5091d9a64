"""What is shown of one sequence: both bodies in motion, under each metric's alignment, and the errors by frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vitruv import metrics
from vitruv.arrays import Floats, Ints
from vitruv.geometry import fit_similarity
from vitruv.harness.panels import Alignment, Chart, Detail, Panel, Playback, error_curve, shifts, thinned, up_along
from vitruv.protocols.body.predictions import OWN_DEPTH, OWN_WORLD, Prediction
from vitruv.protocols.body.scoring import MM
from vitruv.protocols.body.truth import Truth
from vitruv.things.drawing import human_track, mesh_outline, poses_of, procrustes_poses, spread
from vitruv.things.humans import Human
from vitruv.things.pieces import joints_in

CHUNK = 100


def preview_sequence(truth: Truth, gt: Human, pred: Prediction | None, scored: Ints, detail: Detail) -> list[Panel]:
    """It spans all the valid frames, so those that were not scored show the truth alone."""
    played, skeleton = truth.frames[thinned(len(truth.frames), detail.frames)], truth.skeleton
    pred = pred if len(scored) else None
    outline = mesh_outline([gt, pred.human] if pred else [gt], played, detail) if detail.is_fine else None
    true = human_track("ground truth", "truth", gt, played, np.ones(len(played), bool), outline)
    joints = joints_in(gt, played)
    up = "-y" if truth.space == "camera" else up_along((joints[:, skeleton.head] - skeleton.root(joints)).mean(axis=0))
    if pred is None:
        return [Playback("The ground truth", played.tolist(), [true], up)]

    answered = np.isin(played, scored)
    frames = scored if detail.is_fine else np.union1d(scored[thinned(len(scored), detail.points)], played[answered])
    pair = _Pair(truth, pred, frames, joints_in(pred.human, pred.timeline.rows(frames)), joints_in(gt, frames))
    fits = dict(pair.alignments(np.searchsorted(frames, played[answered]), is_whole=detail.is_fine))
    own = human_track("prediction", "prediction", pred.human, pred.timeline.rows(played[answered]), answered, outline)
    own = own.compared(true).aligned({alignment.title: spread(poses, answered) for alignment, poses in fits.items()})
    title = "The body, coloured by its distance from the truth"
    playback = Playback(title, played.tolist(), [true, own], up, alignments=list(fits))
    return [playback, *pair.curves(is_whole=detail.is_fine)]


@dataclass(frozen=True)
class _Pair:
    """The joints of both sides in some of the scored frames. What spans frames is shown only if that is all of them."""

    truth: Truth
    prediction: Prediction
    frames: Ints
    pred: Floats
    gt: Floats

    @property
    def is_placed(self) -> bool:
        return not self.prediction.limits & {OWN_DEPTH, OWN_WORLD}

    def alignments(self, at: Ints, *, is_whole: bool) -> Iterator[tuple[Alignment, Floats]]:
        """With the poses of the frames at these positions."""
        space, root, pred, gt = self.truth.space, self.truth.skeleton.root, self.pred, self.gt
        if self.is_placed:
            yield Alignment("as predicted", (f"{space}_mpjpe", f"{space}_pve")), shifts(np.zeros((len(at), 3)))
        if space == "world":
            fit = fit_similarity(pred.reshape(-1, 3), gt.reshape(-1, 3), with_scale=False)
            yield Alignment("after one rigid fit", ("rte",)), np.tile(poses_of(fit), (len(at), 1, 1))
        if OWN_WORLD not in self.prediction.limits:
            yield Alignment("with the roots joined", ("ra",)), shifts(root(gt[at]) - root(pred[at]))
        yield Alignment("after Procrustes", ("pa",)), procrustes_poses(pred[at], gt[at])
        if space == "world" and is_whole:
            yield Alignment("fitted on the start of each 100 frames", ("w_mpjpe",)), self._fits_by_chunk(2)[at // CHUNK]
            yield Alignment("fitted on each 100 frames", ("wa_mpjpe",)), self._fits_by_chunk(CHUNK)[at // CHUNK]

    def _fits_by_chunk(self, fitted_frames: int) -> Floats:
        chunks = [slice(start, start + fitted_frames) for start in range(0, len(self.frames), CHUNK)]
        fits = [fit_similarity(self.pred[chunk].reshape(-1, 3), self.gt[chunk].reshape(-1, 3)) for chunk in chunks]
        return np.array([poses_of(fit) for fit in fits])

    def curves(self, *, is_whole: bool) -> Iterator[Chart]:
        truth, skeleton, pred, gt = self.truth, self.truth.skeleton, self.pred, self.gt
        roots, paths = (skeleton.root(pred), skeleton.root(gt)), (skeleton.trajectory(pred), skeleton.trajectory(gt))
        frames = np.arange(truth.frames[0], truth.frames[-1] + 1) if is_whole else self.frames
        is_scored = np.isin(frames, self.frames)

        def curve(title: str, values: Floats, *names: str, unit: str = "mm") -> Chart:
            return error_curve(title, unit, frames, spread(values, is_scored), *names)

        if self.is_placed:
            yield curve("Abs. MPJPE", MM * metrics.mpjpe(pred, gt), f"{truth.space}_mpjpe", f"{truth.space}_pve")
        if OWN_WORLD not in self.prediction.limits:
            yield curve("MPJPE", MM * metrics.ra_pve(pred, gt, *roots), "ra_mpjpe", "ra_pve")
        yield curve("PA-MPJPE", MM * metrics.pa_mpjpe(pred, gt), "pa_mpjpe")
        if self.is_placed:
            yield curve("Root error", MM * metrics.translation_error(*paths), "root_translation_error", "root_drift")
        if not is_whole:
            return
        if OWN_WORLD not in self.prediction.limits and len(frames) > 2:
            centred = spread(pred - roots[0][:, None], is_scored), spread(gt - roots[1][:, None], is_scored)
            errors = metrics.derivative_error(*centred, truth.fps, 2)
            yield error_curve("Accel", "m/s²", frames[1:-1], errors, "ra_accel_error")
        if truth.space == "world":
            yield curve("W-MPJPE100", MM * metrics.w_mpjpe(pred, gt), "w_mpjpe")
            yield curve("WA-MPJPE100", MM * metrics.wa_mpjpe(pred, gt), "wa_mpjpe")
            yield curve("RTE", metrics.rte(*paths), "rte", unit="%")
        if truth.space == "world" and len(frames) > 3:
            yield error_curve(
                "Jitter", "m/s³", frames[1:-2], metrics.jitter(spread(pred, is_scored), truth.fps), "jitter"
            )
