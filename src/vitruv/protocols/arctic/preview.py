"""What the report shows of one case."""

import numpy as np

from vitruv.harness.panels import Chart, Panel, Playback, Role, Series, Track, thinned
from vitruv.protocols.arctic.assets import HANDS
from vitruv.protocols.arctic.clips import ENTITIES, MANO
from vitruv.protocols.arctic.motion import Motion

FRAMES, OBJECT_POINTS = 30, 48
"""With four skeletons, these keep a case under 100 kB."""


def preview_panels(pred: Motion, gt: Motion) -> list[Panel]:
    every, frames = np.arange(gt.truth.frames), thinned(gt.truth.frames, FRAMES)
    sides: list[tuple[str, Role, Motion]] = [("True", "truth", gt), ("Predicted", "prediction", pred)]
    tracks, curves = [], []
    for word, role, motion in sides:
        for side in HANDS:
            joints = motion.hand(side, frames).joints
            bones = [bone for bone in MANO.bones if bone[0] < joints.shape[1]]  # SMPL-X with no bridge has no tips
            tracks.append(Track.of(f"{word} {ENTITIES[side]}", role, joints, bones))
        cloud = motion.object(frames)
        tracks.append(Track.of(f"{word} object", role, cloud[:, thinned(cloud.shape[1], OBJECT_POINTS)]))
        curves.append(Series.of(word, every, np.degrees(motion.angles(every)), role))
    return [
        Playback("Hands and object", frames.tolist(), tracks, up="-y"),
        Chart("Articulation", "lines", "frame", "deg", curves),
    ]
