"""One prediction: whether it fits its case, and which of its frames are valid."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from vitruv.arrays import Bools, Floats, Ints, all_finite, as_floats
from vitruv.errors import BadFileError, listing, quoted
from vitruv.formats.npz_keys import read_array, read_flags, require_shape
from vitruv.formats.numpy_files import Archive, Loaded, Npz
from vitruv.harness import (
    Case,
    Fault,
    FilePerCase,
    Files,
    Reading,
    Record,
    Status,
    Trial,
    require_names,
    require_no_surplus,
)
from vitruv.protocols.interaction.truth import HUMANS, Reference, Truth, humans_of, ignored_keys
from vitruv.things.humans import Human, HumanReader
from vitruv.things.objects import MOTION_KEYS, ArticulatedObject, Motion
from vitruv.things.pieces import Stream, human_record
from vitruv.things.timelines import TIMELINE_KEYS, Timeline

KEYS = (*HUMANS.keys.known, *MOTION_KEYS, *TIMELINE_KEYS, "contact", "surface_points")


@dataclass(frozen=True)
class Prediction:
    """Its arrays are by row. `timeline` says which frame each row is."""

    reference: Reference
    timeline: Timeline
    human: Human | None
    motion: Motion | None
    contact: Bools | None
    surface_points: Floats | None

    @cached_property
    def sound_frames(self) -> Ints:
        """The valid frames, as far as that shows without the stored vertices."""
        return self.valid_frames(self.outcome())

    def valid_frames(self, record: Record) -> Ints:
        return self.reference.scheduled[record.valid]

    def stream(self, truth: Human | None = None, step: int | None = None) -> Stream | None:
        """Over the `sound_frames`."""
        frames = self.sound_frames
        return Stream(self.human, self.timeline.rows(frames), truth, frames, step=step) if self.human else None

    def outcome(self, stream: Stream | None = None) -> Record:
        """The status and the coverage, with what a finished `stream` has seen of the stored vertices."""
        timeline, scheduled, motion = self.timeline, self.reference.scheduled, self.motion
        faults, blank = [], np.zeros(len(timeline.valid), bool)
        if motion:
            blank = np.asarray(~motion.rotation.any(axis=(1, 2)))
            not_rigid = Fault(~motion.rigid(), Status.INVALID, "`object_rotation` is not a rotation")
            faults = [Fault(~motion.finite()), not_rigid]
        if len(blank) and blank.all():
            return Record(Status.INVALID, "`object_rotation` is zeros", valid=np.zeros(len(scheduled), bool))
        if self.human:
            record = human_record(self.human, timeline, scheduled, stream, faults, blank)
        else:
            record = timeline.record(scheduled, faults, blank)
        if valid := len(self.valid_frames(record)):
            record.values = {"coverage": 1.0, "frame_coverage": valid / len(scheduled)}
        return record


class Sequences(FilePerCase):
    takes_arrays = settles_status = True

    def set_up(self, protocol: Any, cases: Sequence[Case[Truth]], trials: Sequence[Trial[Truth]]) -> None:
        """An absent model stops the run here, before any work. Other faults are failed cases."""
        for trial in trials:
            with protocol.findings.gathering(), suppress(BadFileError), Npz(trial.files[0]) as archive:
                if model := humans_of(protocol).read(archive, protocol.options.pred_skeleton).model:
                    trial.data = model.digest

    def read(self, protocol: Any, trial: Trial[Truth]) -> Reading:
        archive, truth = trial.archive(), trial.case.truth
        reference = truth.reference(protocol, trial.opened.enter_context(Npz(truth.path)))
        rows, human, motion = _parts(archive, humans_of(protocol), protocol.options.pred_skeleton, truth.shape)
        timeline = Timeline.of_prediction(archive, rows, reference.timeline)
        require_no_surplus(archive.path, timeline.length, reference.frames)
        if human and reference.human:
            human = human.like(reference.human.outline)
        if human and 0 < human.vertex_count <= reference.highest_vertex:
            problem = (
                f"it has {human.vertex_count} vertices, and the ground truth names vertex {reference.highest_vertex}"
            )
            raise BadFileError(archive.path, problem)
        contact, points = _contact_and_points(archive, rows, len(truth.shape.linkage.links))

        record = Record(warnings=ignored_keys(archive, human, KEYS))
        if points is not None and not len(points) and reference.surface_points is not None:
            note_loss(record, "`surface_points` is empty or not finite, so it has no chamfer and an F-score of 0")
        parts = {"human": human, "vertices": human and human.vertex_count, "object": motion}
        parts |= {key: key in archive for key in ("contact", "surface_points")}
        record.facts["has"] = [name for name, part in parts.items() if part]
        if human and human.model:
            record.facts["model"] = [human.model.name, human.model.digest]
        return Reading(Prediction(reference, timeline, human, motion, contact, points), record)

    def skim(self, protocol: Any, trial: Trial[Truth]) -> Record:
        pred: Prediction = trial.prediction
        if stream := pred.stream():
            stream.skim()
        return pred.outcome(stream)

    def files(self, case: str, given: Loaded) -> Files:
        """The counts of links and joints wait for the case's URDF, and values for scoring."""
        require_names(given, KEYS)
        if "human_vertices" in given and "poses" in given:
            raise BadFileError(given.path, "a human is either `human_vertices`, or `poses`, `trans` and `betas`")
        shapes = dict(given.values)
        if "object_scale" in given:
            shapes["object_scale"] = np.ones(require_shape(given, "object_scale", (), (1,), (3,)))
        rows = _parts(replace(given, values=shapes), HUMANS, None, None)[0]
        Timeline.read(given, rows)
        _contact_and_points(given, rows, "L")
        return {f"{case}.npz": given.values}


def note_loss(record: Record, note: str) -> None:
    """Without a reason, a verdict would take the absent value for one that is merely undefined."""
    record.reason = f"{record.reason}; {note}" if record.reason else note
    record.warnings.append(f"{note}.")


def _parts(
    archive: Archive, humans: HumanReader, skeleton: str | None, shape: ArticulatedObject | None
) -> tuple[int, Human | None, Motion | None]:
    """With their number of rows."""
    human = humans.read(archive, skeleton) if humans.finds(archive) else None
    if any(key in archive for key in MOTION_KEYS):
        rows = human.frames if human else require_shape(archive, "object_rotation", ("T", 3, 3))[0]
        return rows, human, Motion.read(archive, rows, shape)
    if human is None:
        found = listing(map(quoted, archive), 12) or "no arrays"
        problem = f"it has none of `human_vertices`, `human_joints`, `poses` and `object_rotation`, but {found}"
        raise BadFileError(archive.path, problem)
    return human.frames, human, None


def _contact_and_points(archive: Archive, rows: int, links: int | str) -> tuple[Bools | None, Floats | None]:
    """Points that are empty or not finite are given as none at all: (0, 3)."""
    contact = read_flags(archive, "contact", (rows, 2, links)) if "contact" in archive else None
    if "surface_points" not in archive:
        return contact, None
    if archive.header("surface_points").size and all_finite(points := read_array(archive, "surface_points", ("M", 3))):
        return contact, as_floats(points)
    return contact, np.empty((0, 3))
