"""One pass over a case: each scheduled frame on both sides, checked, with the fit that moves the prediction."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from vitruv.arrays import Ints
from vitruv.errors import BadFileError, SetupError
from vitruv.geometry.alignment import Similarity
from vitruv.harness import Status
from vitruv.protocols.behave import alignment
from vitruv.protocols.behave.bodies import as_male
from vitruv.protocols.behave.clips import Clip, Lost, Pair, Surface
from vitruv.protocols.behave.options import BehaveOptions

FRAMES_AT_ONCE = 32
OTHER_PERSON = Lost(Status.INVALID, "the person has another number of vertices")


class Frame(NamedTuple):
    row: int
    true: Pair
    pred: Pair | Lost
    fit: Similarity | None = None


def fitted_frames(
    pred: Clip, gt: Clip, rows: Ints, options: BehaveOptions, *, released: bool = False
) -> Iterator[Frame]:
    if options.align != "window":
        spans = alignment.batches(rows, FRAMES_AT_ONCE)
    elif released:
        pred, gt, spans = as_male(pred), as_male(gt), alignment.released_windows(rows, options.window)
    else:
        spans = alignment.windows(rows, options.window)
    fit = None
    for span in spans:
        frames = _paired(pred, gt, span.rows, needs_correspondence=options.align != "unit")
        valid = [(frame.pred, frame.true) for frame in frames if isinstance(frame.pred, Pair)]
        if valid and options.align == "window":
            fit = alignment.joint_fit(valid)
        elif valid and options.align == "first" and fit is None:
            fit = (alignment.released_person_fit if released else alignment.person_fit)(*valid[0])
        for frame in frames[: span.scored]:
            if options.align == "frame" and isinstance(frame.pred, Pair):
                fit = alignment.joint_fit([(frame.pred, frame.true)])
            yield frame._replace(fit=fit)


def true_frames(gt: Clip, rows: Ints) -> list[Pair]:
    frames = []
    for row, frame in zip(rows, gt.frames(rows), strict=True):
        if isinstance(frame, Lost) or any(surface.is_collapsed for surface in frame):
            why = frame.words if isinstance(frame, Lost) else "a mesh has no area"
            advice = "Repair the ground truth, or leave the case out with --manifest."
            raise SetupError(f"{gt.path}, frame {row}: {why}.\n{advice}")
        frames.append(frame)
    return frames


def _paired(pred: Clip, gt: Clip, rows: Ints, *, needs_correspondence: bool) -> list[Frame]:
    frames = []
    for row, own, true in zip(rows.tolist(), pred.frames(rows), true_frames(gt, rows), strict=True):
        frames.append(
            Frame(row, true, own if isinstance(own, Lost) else _checked(pred, own, true, needs_correspondence))
        )
    return frames


def _checked(clip: Clip, pred: Pair, true: Pair, needs_correspondence: bool) -> Pair | Lost:
    # A whole case of such people has stopped the run already. One odd mesh file costs only its own frame.
    if needs_correspondence and len(pred.human.points) != len(true.human.points):
        return OTHER_PERSON
    pred = Pair(*(_with_faces(clip, *sides) for sides in zip(Pair._fields, pred, true, strict=True)))
    for part, surface in zip(Pair._fields, pred, strict=True):
        if surface.is_collapsed:
            return Lost(Status.INVALID, f"the {part} is collapsed to a point or a line")
    return pred


def _with_faces(clip: Clip, part: str, own: Surface, true: Surface) -> Surface:
    if own.is_cloud or own.faces is not None:
        return own
    if len(own.points) != len(true.points):
        problem = f"the {part} has {len(own.points)} vertices and the true one {len(true.points)}"
        raise BadFileError(clip.path, f"{problem}, so it needs its own `{part}_faces`")
    return replace(own, faces=true.faces)
