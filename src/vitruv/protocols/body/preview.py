"""What the report shows of one sequence: the two skeletons in motion, and the error by frame."""

from typing import Literal

import numpy as np

from vitruv import metrics
from vitruv.arrays import Floats, Ints
from vitruv.geometry import fit_similarity
from vitruv.harness.panels import MOST_FRAMES, Chart, Panel, Playback, Series, Track, thinned
from vitruv.protocols.body.predictions import OWN_DEPTH, OWN_WORLD, Prediction
from vitruv.protocols.body.scoring import MM
from vitruv.protocols.body.truth import Truth
from vitruv.things.humans import Human
from vitruv.things.pieces import joints_in
from vitruv.things.skeletons import Skeleton

CHARTED_FRAMES = 200


def preview_sequence(truth: Truth, gt: Human, pred: Prediction | None, scored: Ints) -> list[Panel]:
    """Both span all the valid frames, so those that were not scored show as the true skeleton alone."""
    valid, skeleton = truth.frames, truth.skeleton
    played = valid[thinned(len(valid), MOST_FRAMES)]
    frames = np.union1d(played, valid[thinned(len(valid), CHARTED_FRAMES)])
    frames = np.union1d(frames, scored[thinned(len(scored), 2)])
    true, answered = joints_in(gt, frames), np.isin(frames, scored)
    shown, title = np.isin(frames, played), "True skeleton"
    tracks, charts = [Track.of("Ground truth", "truth", true[shown], skeleton.bones)], []
    if pred and len(scored):
        predicted = np.full_like(true, np.nan)
        predicted[answered] = joints_in(pred.human, pred.timeline.rows(frames[answered]))
        title, pelvises = "Predicted and true skeletons", [skeleton.root(side) for side in (predicted, true)]
        if OWN_DEPTH in pred.limits:
            errors = {"ra_mpjpe": metrics.ra_pve(predicted, true, *pelvises)}
            predicted, title = predicted + (pelvises[1] - pelvises[0])[:, None], f"{title}, with their roots joined"
        elif OWN_WORLD in pred.limits:
            fit = fit_similarity(predicted[answered].reshape(-1, 3), true[answered].reshape(-1, 3), with_scale=False)
            predicted, title = fit.apply(predicted.reshape(-1, 3)).reshape(true.shape), f"{title}, after one rigid fit"
            errors = {"after one rigid fit": metrics.pve(predicted, true)}
        else:
            errors = {f"{truth.space}_mpjpe": metrics.pve(predicted, true)}
            errors["ra_mpjpe"] = metrics.ra_pve(predicted, true, *pelvises)
        errors["pa_mpjpe"] = metrics.pa_mpjpe(predicted, true)
        series = [Series.of(name, frames, MM * values) for name, values in errors.items()]
        tracks.append(Track.of("Prediction", "prediction", predicted[shown], skeleton.bones))
        charts.append(Chart("Joint error by frame", "lines", "frame", "mm", series))
    up = "-y" if truth.space == "camera" else _up(skeleton, true)
    return [Playback(title, played.tolist(), tracks, up), *charts]


def _up(skeleton: Skeleton, joints: Floats) -> Literal["y", "-y", "z"]:
    """Where the head mostly is, since few files state their world's axes."""
    _, y, z = (joints[:, skeleton.head] - skeleton.root(joints)).mean(axis=0)
    return "z" if z > abs(y) else "-y" if y < 0 else "y"
