"""Some of a case's frames, with the prediction moved onto the ground truth."""

import numpy as np

from vitruv.harness.panels import CLOUD_POINTS, MOST_FRAMES, Panel, Playback, Track, thinned
from vitruv.protocols.behave.clips import Clip, Pair, Truth
from vitruv.protocols.behave.frames import fitted_frames
from vitruv.protocols.behave.options import BehaveOptions
from vitruv.protocols.behave.scoring import in_unit_frame, moved


def panels(pred: Clip, truth: Truth, options: BehaveOptions) -> list[Panel]:
    rows = truth.rows[thinned(len(truth.rows), MOST_FRAMES)]
    clouds = np.full((2, len(Pair._fields), len(rows), CLOUD_POINTS, 3), np.nan)
    for at, frame in enumerate(fitted_frames(pred, truth.load(), rows, options)):
        true = [part.sample(CLOUD_POINTS, np.random.default_rng(0)) for part in frame.true]
        clouds[0, :, at] = in_unit_frame(true) if options.align == "unit" else true
        if isinstance(frame.pred, Pair):
            own = [part.sample(CLOUD_POINTS, np.random.default_rng(0)) for part in frame.pred]
            clouds[1, :, at] = [moved(frame.fit, points) for points in own] if frame.fit else own
    tracks = [
        Track.of(f"{part}, {role}", role, points)
        for role, side in zip(("truth", "prediction"), clouds, strict=True)
        for part, points in zip(Pair._fields, side, strict=True)
    ]
    return [Playback("Points on both surfaces, fitted on the frames that are shown", rows.tolist(), tracks, "-y")]
