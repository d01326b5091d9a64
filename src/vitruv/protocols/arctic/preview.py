"""What is shown of one case: the hands and the object, where they touch, and the errors by frame."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vitruv import metrics
from vitruv.arrays import Floats, Ints, as_floats, finite_rows
from vitruv.geometry.coarsening import coarsened
from vitruv.geometry.touching import touching
from vitruv.harness.panels import Alignment, Chart, Detail, Panel, Playback, Series, Track, error_curve, shifts, thinned
from vitruv.metrics.hand_object import CONTACT, means
from vitruv.protocols.arctic.assets import HANDS
from vitruv.protocols.arctic.clips import ENTITIES, MANO, OBJECT
from vitruv.protocols.arctic.motion import Hand, Motion
from vitruv.protocols.arctic.scoring import MM, SUCCESS
from vitruv.protocols.arctic.truth import FPS
from vitruv.things.drawing import Outline

BY_RIGHT_WRIST = Alignment("with the right wrists joined", ("mrrpe", "cdev", "mdev"))
BY_PART = Alignment("with each part's root joined", ("mpjpe", "pa_mpjpe", "success_rate", "acc", "aae"))
AS_PREDICTED = Alignment("as predicted", ("root_error",))
DOTS_OF_OBJECT = 60


class _Posed:
    """One side in some frames."""

    def __init__(self, motion: Motion, frames: Ints) -> None:
        self.hands = {side: motion.hand(side, frames) for side in HANDS}
        self.object, is_bottom = motion.object(frames), motion.truth.is_bottom
        self.roots = {side: hand.joints[:, 0] for side, hand in self.hands.items()}
        self.roots[OBJECT] = self.object[:, is_bottom].mean(axis=1)


def preview_panels(pred: Motion, gt: Motion, detail: Detail) -> list[Panel]:
    frames = thinned(gt.truth.frames, detail.frames)
    own, true = _Posed(pred, frames), _Posed(gt, frames)
    by_wrist = shifts(np.nan_to_num(true.roots["r"] - own.roots["r"]))
    tracks = []
    for entity, name in ENTITIES.items():
        if entity == OBJECT:
            outline = _object_outline(gt, true.object, detail)
            pair = outline.track(f"true {name}", "truth", true.object), outline.track(name, "prediction", own.object)
        else:
            pair = _hand_tracks(name, own.hands[entity], true.hands[entity], gt.assets.hand_faces(entity), detail)
        by_root = shifts(np.nan_to_num(true.roots[entity] - own.roots[entity]))
        predicted = pair[1].compared(pair[0]).aligned({BY_RIGHT_WRIST.title: by_wrist, BY_PART.title: by_root})
        tracks += [replace(track, is_object=entity == OBJECT) for track in (pair[0], predicted)]
        if entity != OBJECT and detail.is_fine and (vertices := own.hands[entity].vertices) is not None:
            marks = Track.marked(as_floats(vertices), _partners(as_floats(vertices), own.object) >= 0)
            tracks.append(marks.aligned({BY_RIGHT_WRIST.title: by_wrist, BY_PART.title: by_root}))
    title = "Hands and object, coloured by their distance from the truth"
    playback = Playback(title, frames.tolist(), tracks, "-y", alignments=[BY_RIGHT_WRIST, BY_PART, AS_PREDICTED])
    return [playback, *(_curves(pred, gt, detail) if detail.is_fine else ()), _articulation(pred, gt, detail)]


def _hand_tracks(name: str, own: Hand, true: Hand, faces: Ints | None, detail: Detail) -> tuple[Track, Track]:
    if detail.is_fine and faces is not None and own.vertices is not None and true.vertices is not None:
        vertices, true_vertices = as_floats(own.vertices), as_floats(true.vertices)
        if vertices.shape == true_vertices.shape and faces.max() < vertices.shape[1]:
            outline = Outline.of(_first_known(true_vertices), faces, detail.vertices // 2)
            return outline.track(f"true {name}", "truth", true_vertices), outline.track(name, "prediction", vertices)
    bones = [bone for bone in MANO.bones if bone[0] < own.joints.shape[1]]  # SMPL-X with no bridge has no tips
    return Track.of(f"true {name}", "truth", true.joints, MANO.bones), Track.of(name, "prediction", own.joints, bones)


def _first_known(points: Floats) -> Floats:
    return np.asarray(points[finite_rows(points).argmax()])


def _object_outline(gt: Motion, vertices: Floats, detail: Detail) -> Outline:
    """Without the template's faces, each of the two parts is drawn as its convex hull."""
    rest, is_bottom = _first_known(vertices), gt.truth.is_bottom
    if not detail.is_fine or not np.isfinite(rest).all():
        return Outline.of(rest, None, DOTS_OF_OBJECT)
    faces = gt.assets.object_faces(gt.truth.object)
    if faces is not None and faces.max() < len(rest):
        return Outline.of(rest, faces, detail.vertices // 2)
    from scipy.spatial import ConvexHull

    parts = [part for part in (np.flatnonzero(is_bottom), np.flatnonzero(~is_bottom)) if len(part) > 3]
    if not parts:
        return Outline.of(rest, None, DOTS_OF_OBJECT)
    hulls = np.concatenate([part[ConvexHull(rest[part], qhull_options="QJ").simplices] for part in parts])
    used, triangles = np.unique(hulls, return_inverse=True)
    kept, triangles = coarsened(rest[used], triangles.reshape(-1, 3), detail.vertices // 2)
    return Outline(used[kept], triangles)


def _partners(hand: Floats, held: Floats) -> Ints:
    """The object's vertex that each of the hand's touches, or -1."""
    known = finite_rows(hand) & finite_rows(held)
    partners = np.full(hand.shape[:2], -1)
    if known.any():
        partners[known] = touching(hand[known], held[known], CONTACT).index
    return partners


def _curves(pred: Motion, gt: Motion, detail: Detail) -> Iterator[Chart]:
    frames = thinned(gt.truth.frames, detail.points // 2)
    own, true = _Posed(pred, frames), _Posed(gt, frames)

    def of_both_hands(title: str, errors: list[Floats], *names: str) -> Iterator[Chart]:
        if errors:
            mean = means(np.nansum(errors, axis=0), (~np.isnan(errors)).sum(axis=0))
            yield error_curve(title, "mm", frames, MM * mean, *names)

    deviations, joint_errors = [], []
    for side in HANDS:
        hand, true_hand = own.hands[side], true.hands[side]
        if hand.joints.shape == true_hand.joints.shape:
            joint_errors.append(metrics.ra_mpjpe(hand.joints, true_hand.joints, [0]))
        if hand.vertices is not None and true_hand.vertices is not None:
            partners = _partners(as_floats(true_hand.vertices), true.object)
            deviations.append(metrics.contact_deviation(hand.vertices, own.object, partners))
    yield from of_both_hands("CDev", deviations, "cdev", "mdev")
    yield from of_both_hands("MPJPE of the hands", joint_errors, "mpjpe", "pa_mpjpe")
    for entity in ("l", OBJECT):
        errors = metrics.mrrpe(own.roots[entity], true.roots[entity], own.roots["r"], true.roots["r"])
        yield error_curve(f"MRRPE, right hand to {ENTITIES[entity]}", "mm", frames, MM * errors, f"mrrpe_r{entity}")
    roots = own.roots[OBJECT], true.roots[OBJECT]
    shares = metrics.ra_share_within(own.object, true.object, *roots, SUCCESS * gt.truth.diameter)
    yield error_curve("Success rate", "%", frames, 100 * shares, "success_rate")
    yield from _accelerations(pred, gt, frames[(frames > 0) & (frames < gt.truth.frames - 1)][::2])


def _accelerations(pred: Motion, gt: Motion, frames: Ints) -> Iterator[Chart]:
    if not len(frames):
        return
    triples = (frames[:, None] + np.arange(-1, 2)).ravel()
    own, true = _Posed(pred, triples), _Posed(gt, triples)
    points = {side: (own.hands[side].vertices, true.hands[side].vertices) for side in HANDS}
    for entity, (vertices, true_vertices) in (points | {OBJECT: (own.object, true.object)}).items():
        if vertices is not None and true_vertices is not None:
            errors = metrics.ra_accel_error(vertices, true_vertices, own.roots[entity], true.roots[entity], FPS)
            names = ("acc_o",) if entity == OBJECT else ("acc_h", f"acc_{entity}")
            yield error_curve(f"Acceleration error of the {ENTITIES[entity]}", "m/s²", frames, errors[::3], *names)


def _articulation(pred: Motion, gt: Motion, detail: Detail) -> Chart:
    frames = thinned(gt.truth.frames, detail.points)
    true = Series.of("ground truth", frames, np.degrees(gt.angles(frames)), "truth")
    own = Series.of("prediction", frames, np.degrees(pred.angles(frames)), "prediction")
    return Chart("Articulation", "lines", "frame", "deg", [true, own], ("aae",), is_timeline=True)
