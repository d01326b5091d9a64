"""A human's joints and vertices, a few frames at a time, so that a sequence's meshes are never all in memory."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Array, Bools, Floats, Ints, as_array, as_floats, finite_rows, leading
from vitruv.digest import digest
from vitruv.errors import BadFileError
from vitruv.harness import Fault, Record, Status
from vitruv.models.skinned import VERTICES_AT_ONCE, Posed, Vertices
from vitruv.things.humans import Human
from vitruv.things.plausibility import collapsed
from vitruv.things.timelines import Timeline

STORED_FRAMES_AT_ONCE = 32
POSED_FRAMES_AT_ONCE = 256
COLLAPSED = "the body is a single point, such as all zeros, in every frame"


@dataclass(frozen=True)
class Piece:
    """Some rows of a human, in metres. Nothing is posed until it is asked for."""

    human: Human
    rows: Ints
    stored: Array | None = None
    """The file's own vertices in these rows."""

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, chosen: Bools) -> "Piece":
        if chosen.all():
            return self
        return Piece(self.human, self.rows[chosen], None if self.stored is None else self.stored[chosen])

    def blank(self) -> Bools:
        """The rows whose stored mesh is a single point. Where stored joints lead, they alone decide that."""
        human = self.human
        if self.stored is None or (human.joints_key and not human.reader.keys.poses_beside_joints):
            return np.zeros(len(self), bool)
        return collapsed(self.stored)

    @cached_property
    def joints(self) -> Floats:
        """(F, J, 3), in the order of the human's skeleton. J is 0 if it has none."""
        human = self.human
        if human.stored_joints is not None:
            return as_floats(human.stored_joints[self.rows]) * human.metres_per_unit
        if regressor := human.reader.regressor:
            joints = regressor.applied(self.vertices)
        else:
            joints = self._posed.joints if human.model else np.empty((len(self), 0, 3))
        return joints if human.order is None else joints[:, human.order]

    def vertices(self, chosen: Vertices = slice(None), *, for_means: bool = False) -> Array:
        """(F, N, 3), float32 or float64. N is 0 if it has none. See `Posed.vertices` for `for_means`."""
        own = partial(self._own_vertices, for_means=for_means)
        return self.human.vertex_map.applied(own, chosen) if self.human.vertex_map else own(chosen)

    def _own_vertices(self, chosen: Vertices, *, for_means: bool) -> Array:
        human = self.human
        if self.stored is not None:
            taken = self.stored[:, chosen]
            return taken if human.metres_per_unit == 1 else np.multiply(taken, human.metres_per_unit, dtype=np.float64)
        if not human.model:
            return np.empty((len(self), 0, 3))
        indices = np.arange(len(human.model.skinned.template))[chosen] if isinstance(chosen, slice) else chosen
        if len(indices) <= 4 * VERTICES_AT_ONCE:
            return self._posed.vertices(chosen, for_means=for_means)
        vertices = np.empty((len(self), len(indices), 3))
        for start in range(0, len(indices), VERTICES_AT_ONCE):
            block = slice(start, start + VERTICES_AT_ONCE)
            vertices[:, block] = self._posed.vertices(indices[block], for_means=for_means)
        return vertices

    @cached_property
    def _posed(self) -> Posed:
        given, (person, changing) = self.human.parameters, self.human.shaped
        assert given is not None
        rows = self.rows
        return person.pose(given.poses[rows], given.trans[rows], None if changing is None else changing[rows])


def pieces(human: Human, rows: Ints, step: int | None = None, *, with_vertices: bool = True) -> Iterator[Piece]:
    """The rising `rows`, `step` at a time. Without vertices, stored ones are read only if a regressor needs them."""
    step = step or frames_at_once(human)
    batches = [rows[start : start + step] for start in range(0, len(rows), step)]
    is_read = human.has_stored_vertices and (with_vertices or human.reader.regressor)
    for stored, batch in zip(_stored(human, batches) if is_read else repeat(None), batches, strict=False):
        yield Piece(human, batch, stored)


def frames_at_once(*humans: Human | None) -> int:
    is_stored = any(human and human.has_stored_vertices for human in humans)
    return STORED_FRAMES_AT_ONCE if is_stored else POSED_FRAMES_AT_ONCE


def joints_in(human: Human, rows: Ints) -> Floats:
    """(F, J, 3), of rising rows that are known to be finite."""
    found = [piece.joints for piece in pieces(human, rows, with_vertices=False)]
    return np.concatenate(found) if found else np.empty((0, human.skeleton.count, 3))


def _stored(human: Human, batches: Sequence[Ints]) -> Iterator[Array]:
    """The file's vertices in each batch of rows. It is read to its end, where a damaged one's checksum shows."""
    chunks = map(as_array, human.archive.chunks(human.reader.keys.vertices, STORED_FRAMES_AT_ONCE))
    start, chunk = 0, np.empty(0)
    for rows in batches:
        parts = []
        while len(rows):
            while rows[0] >= start + len(chunk):
                start, chunk = start + len(chunk), next(chunks)
            inside, rows = np.split(rows, [np.searchsorted(rows, start + len(chunk))])
            parts.append(chunk if len(inside) == len(chunk) else chunk[inside - start])
        yield parts[0] if len(parts) == 1 else np.concatenate(parts)
    deque(chunks, maxlen=0)


class Step(NamedTuple):
    at: Ints
    """The places, among the rows that the stream was given, of this step's frames."""
    pred: Piece
    truth: Piece | None


class Stream:
    """One pass over a prediction's `rows`, which are sound but for their stored vertices, beside the truth's.

    It skips a frame whose stored mesh is a single point, and ends before the first that is not finite.
    Afterwards `blank` and `finite` say which those were, by the prediction's row.
    """

    def __init__(
        self,
        pred: Human,
        rows: Ints,
        truth: Human | None = None,
        true_rows: Ints | None = None,
        *,
        step: int | None = None,
        with_true_vertices: bool = True,
    ) -> None:
        step = step or frames_at_once(pred, truth if with_true_vertices else None)
        self._predicted, self._true = pieces(pred, rows, step), None
        if truth:
            self._true = pieces(truth, rows if true_rows is None else true_rows, step, with_vertices=with_true_vertices)
        self.finite, self.blank = np.ones(pred.frames, bool), np.zeros(pred.frames, bool)

    def __iter__(self) -> Iterator[Step]:
        done = 0
        for piece in self._predicted:
            true, kept = next(self._true) if self._true else None, np.ones(len(piece), bool)
            if piece.stored is not None:
                finite, blank = finite_rows(piece.stored), piece.blank()
                self.finite[piece.rows], self.blank[piece.rows] = finite, blank
                kept = ~blank & (np.arange(len(piece)) < leading(finite))
            if kept.any():
                yield Step(done + np.flatnonzero(kept), piece.only(kept), true.only(kept) if true else None)
            done += len(piece)
            if not self.finite[piece.rows].all():
                deque(self._predicted, maxlen=0)  # for the checksum

    def skim(self) -> Ints:
        """The places of all the frames that a pass gives, with nothing posed."""
        return np.concatenate([np.empty(0, np.intp), *(step.at for step in self)])


def human_record(
    human: Human,
    timeline: Timeline,
    scheduled: Ints,
    stream: Stream | None = None,
    faults: Iterable[Fault] = (),
    also_blank: Bools | None = None,
) -> Record:
    """The status of a predicted human, and which of the `scheduled` frames it answers.

    Its stored vertices count once a `stream` has passed over them. Further `faults` and `also_blank` are by row.
    """
    finite, blank = human.finite(), human.blank()
    if stream:
        finite, blank = finite & stream.finite, blank | stream.blank
    if also_blank is not None:
        blank = blank | also_blank
    not_rigid = Fault(~human.rigid(), Status.INVALID, "a matrix of its pose is not a rotation")
    record = timeline.record(scheduled, [Fault(~finite), not_rigid, *faults], blank)
    answered = timeline.among(scheduled)
    blanks = answered[(blank & timeline.valid)[timeline.rows(answered)]]
    if len(blanks) and len(blanks) == len(answered):
        record.status, record.reason = Status.INVALID, COLLAPSED
    elif len(blanks):
        record.warnings.append(blank_warning(blanks))
    return record


class Survey(NamedTuple):
    usable: Bools
    """The rows that are finite and not blank."""
    digest: str
    """Of the values that are read, so that saving them another way changes nothing."""
    warnings: list[str]


def survey(human: Human, valid: Bools | None = None, fps: float | None = None) -> Survey:
    """Check and hash all of a ground truth's human, so that a broken one stops the run before any work."""
    valid = np.ones(human.frames, bool) if valid is None else valid
    human.require_regressor_fit()
    finite, blank, meshes = human.finite(), human.blank(), []
    for piece in pieces(human, np.arange(human.frames)):
        if piece.stored is not None:
            finite[piece.rows] &= finite_rows(piece.stored)
            blank[piece.rows] |= piece.blank()
            meshes.append(digest(piece.stored))
    usable, blank = valid & finite & ~blank, valid & blank
    if len(bent := np.flatnonzero(usable & ~human.rigid())):
        raise BadFileError(human.archive.path, f"a matrix of its pose is not a rotation at frame {bent[0]}")
    if blank.any() and not usable.any():
        raise BadFileError(human.archive.path, COLLAPSED)
    warnings = human.warnings(np.flatnonzero(usable), fps)
    if blank.any():
        warnings.append(blank_warning(np.flatnonzero(blank)))
    if unnamed := human.unnamed_warning():
        warnings.append(unnamed)
    arrays = human.stored_joints, human.stored_root_orient, human.metres_per_unit, meshes
    return Survey(usable, digest(arrays, human.skeleton, _as_given(human)), warnings)


def _as_given(human: Human) -> object:
    """The parameters before any conversion, whose last bit can differ from one machine to the next."""
    if not (form := human.form) or not (given := human.parameters):
        return None
    poses = [human.archive.array(key).reshape(form.frames, -1) for key in form.parts]
    return poses, form.parts, form.adds_hand_mean, replace(given, poses=np.empty(0)), given.model.digest


def blank_warning(frames: Ints, subject: str = "it") -> str:
    more = f" and {len(frames) - 1} more" if len(frames) > 1 else ""
    return f"{subject} is a single point, such as all zeros, at frame {frames[0]}{more}. Such a placeholder is skipped."
