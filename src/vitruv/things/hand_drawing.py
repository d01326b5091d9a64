"""What is shown of one sample: both hands under each metric's alignment, and the error of each joint."""

import numpy as np

from vitruv.arrays import Floats, lengths
from vitruv.harness.panels import Alignment, Chart, Detail, Panel, Playback, Series, Track, Up, moved, shifts
from vitruv.things.drawing import Outline, procrustes_poses
from vitruv.things.hands import Hand
from vitruv.things.skeletons import Skeleton

PROCRUSTES = Alignment("after Procrustes", ("pa",))
BY_WRIST = Alignment("with the wrists joined", ("st",))
ALIGNMENTS = (PROCRUSTES, BY_WRIST, Alignment("as predicted", ("mpjpe", "mpvpe", "auc", "fscore")))


def hand_panels(pred: Hand | None, gt: Hand, skeleton: Skeleton, detail: Detail) -> list[Panel]:
    up: Up = "y" if gt.joints[0, 2] < 0 else "-y"  # HO3D's camera looks along -z
    true = Track.of("ground truth", "truth", gt.joints[None], skeleton.bones)
    if pred is None:
        return [Playback("The ground truth", [0], [true], up)]
    by_wrist = shifts((gt.joints[0] - pred.joints[0])[None])

    def playback(title: str, own: Track, true: Track, fit: Floats) -> Playback:
        tracks = [true, own.compared(true).aligned({PROCRUSTES.title: fit, BY_WRIST.title: by_wrist})]
        return Playback(title, [0], tracks, up, alignments=ALIGNMENTS)

    fit = procrustes_poses(pred.joints[None], gt.joints[None])
    own = Track.of("prediction", "prediction", pred.joints[None], skeleton.bones)
    panels: list[Panel] = [playback("The joints, coloured by their distance from the truth", own, true, fit)]
    if detail.is_fine and pred.vertices.shape == gt.vertices.shape:
        dots, sides = Outline.of(gt.vertices, None, detail.vertices), (pred.vertices[None], gt.vertices[None])
        own, true = dots.track("prediction", "prediction", sides[0]), dots.track("ground truth", "truth", sides[1])
        panels.append(playback("The mesh's vertices", own, true, procrustes_poses(*sides)))
    errors = 1000 * lengths(moved(pred.joints, fit[0]) - gt.joints)
    bars = Series.of("error", np.array(skeleton.joints), errors, "prediction")
    return [*panels, Chart("Each joint's error after Procrustes", "bars", "", "mm", [bars], ("pa",))]
