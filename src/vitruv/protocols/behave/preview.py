"""Some of a case's frames, with the prediction moved onto the ground truth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vitruv.arrays import Floats
from vitruv.geometry import Mesh
from vitruv.harness.panels import Chart, Detail, Panel, Playback, Track, error_curve, thinned
from vitruv.metrics.person_object import vertices_in_contact
from vitruv.protocols.behave.clips import Clip, Pair, Surface, Truth
from vitruv.protocols.behave.frames import Frame, fitted_frames
from vitruv.protocols.behave.options import BehaveOptions
from vitruv.protocols.behave.scoring import contact_measures, frame_measures, in_unit_frame, moved
from vitruv.things.drawing import NO_FACES, changing_tracks, distances_to

MOST_FRAMES, KEPT_FRAMES, SAMPLES = 24, 3, 2000
CURVES = {
    "cd_human": ("Chamfer distance of the person", "cm"),
    "cd_object": ("Chamfer distance of the object", "cm"),
    "contact_precision": ("Contact precision", "share"),
    "contact_recall": ("Contact recall", "share"),
    "fscore_combined": ("F-score of both", "share"),
}


def panels(pred: Clip, truth: Truth, options: BehaveOptions, detail: Detail) -> list[Panel]:
    rows = truth.rows[thinned(len(truth.rows), min(detail.frames, MOST_FRAMES) if detail.is_fine else KEPT_FRAMES)]
    gt = truth.load()
    frames = list(fitted_frames(pred, gt, rows, options))
    placed = [_placed(frame, options) for frame in frames]
    tracks: list[Track] = []
    for part, name in enumerate(Pair._fields):
        true, own = [pair[part] for pair, _ in placed], [pair[part] if pair else None for _, pair in placed]
        most = detail.vertices // (1 + part)

        def errors(frame: int, points: Floats, true: Sequence[Mesh] = true) -> Floats:
            return distances_to(true[frame], points)

        both = changing_tracks(f"true {name}", "truth", true, most)
        both += changing_tracks(name, "prediction", own, most, errors if detail.is_fine else None)
        tracks += [replace(track, is_object=name == "object") for track in both]
    if options.align != "unit" and detail.is_fine:
        tracks += _contacts(frames, [pair for _, pair in placed])
    title = "Fitted on these frames alone, and coloured by the distance from the true surface"
    unit = "units" if options.align == "unit" else "m"
    playback = Playback(title, rows.tolist(), tracks, "-y", unit)
    return [playback, *(_curves(frames, gt, options) if detail.is_fine else ())]


def _placed(frame: Frame, options: BehaveOptions) -> tuple[list[Mesh], list[Mesh]]:
    """The true person and object, and the predicted ones if the frame has them."""

    def meshes(pair: Sequence[Surface], points: Sequence[Floats]) -> list[Mesh]:
        faces = [NO_FACES if surface.faces is None else surface.faces for surface in pair]
        return [Mesh(*parts) for parts in zip(points, faces, strict=True)]

    points = [surface.points for surface in frame.true]
    true = meshes(frame.true, in_unit_frame(points) if options.align == "unit" else points)
    if not isinstance(frame.pred, Pair):
        return true, []
    return true, meshes(frame.pred, [moved(frame.fit, own.points) if frame.fit else own.points for own in frame.pred])


def _contacts(frames: Sequence[Frame], placed: Sequence[Sequence[Mesh]]) -> list[Track]:
    pairs = {at: frame.pred for at, frame in enumerate(frames) if isinstance(frame.pred, Pair)}
    if not pairs:
        return []
    touching = np.array([vertices_in_contact(pair.human.points, pair.object.points) for pair in pairs.values()])
    return [Track.marked(np.array([placed[at][0].vertices for at in pairs]), touching).only_at(list(pairs))]


def _curves(frames: Sequence[Frame], gt: Clip, options: BehaveOptions) -> Iterator[Chart]:
    measured = [frame_measures(frame, min(options.samples, SAMPLES), 0) for frame in frames]
    if options.align != "unit":
        measured = [own | contact_measures(frame, gt) for own, frame in zip(measured, frames, strict=True)]
    for name, (title, unit) in CURVES.items():
        if any(name in own for own in measured):
            values = [own.get(name, np.nan) for own in measured]
            yield error_curve(f"{title}, roughly", unit, [frame.row for frame in frames], values, name)
