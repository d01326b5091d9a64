"""One prediction, checked against its ground truth."""

from dataclasses import dataclass

import numpy as np

from vitruv.arrays import Ints
from vitruv.errors import BadFileError, SetupError
from vitruv.formats.npz_keys import FPS_KEYS, keyword
from vitruv.formats.numpy_files import Archive
from vitruv.harness import Protocol, Record
from vitruv.protocols.body.options import BodyOptions, reader_of
from vitruv.protocols.body.truth import PREDICTED_KEYS, SPACES, Truth, read_body
from vitruv.things.humans import Human
from vitruv.things.pieces import Stream, human_record
from vitruv.things.timelines import Timeline

OWN_WORLD = "own_world"
"""A world with the method's own origin and heading."""
OWN_DEPTH = "own_depth"
"""A camera space whose depths rest on a focal length that is not the camera's."""
OTHER_UP = "other_up"
IS_ORIENTED = "is_oriented"
"""Whether a prediction has its root's orientation, where the ground truth has."""
RUNS_ON = (
    "it has frames past the ground truth's last, which are ignored. "
    "Check that both start at the same frame, and have the same frame rate."
)

BodyProtocol = Protocol[BodyOptions, Truth]


@dataclass(frozen=True)
class Prediction:
    human: Human
    timeline: Timeline
    truth: Truth
    limits: frozenset[str]
    """Which of `OWN_WORLD`, `OWN_DEPTH` and `OTHER_UP` keep some metrics from it."""

    def frames(self) -> Ints:
        """Those that can be scored, as far as that shows without the stored vertices."""
        return self.truth.frames[human_record(self.human, self.timeline, self.truth.frames).valid]

    def record(self, stream: Stream) -> Record:
        """Its status and coverage, once the stream has shown its stored vertices."""
        truth, timeline = self.truth, self.timeline
        record = human_record(self.human, timeline, truth.frames, stream)
        scored = truth.frames[record.valid]
        record.warnings += self.human.ignored_keys((*PREDICTED_KEYS, *FPS_KEYS))
        if len(scored):
            record.values = {"coverage": 1.0, "valid_duration": len(scored) / truth.fps}
            record.values["frame_coverage"] = len(scored) / len(truth.frames)
            record.items["frame_coverage"] = len(truth.frames)
            record.facts |= dict.fromkeys(self.limits, True)
            if truth.is_oriented:
                record.facts[IS_ORIENTED] = self.human.is_oriented
            doubts = self.human.warnings(timeline.rows(scored), truth.fps, scored)
            record.warnings += [doubt for doubt in doubts if doubt not in truth.warnings]
        predicted, true = self.human.vertex_count, truth.outline.vertex_count
        if true and predicted != true:
            found = f"{predicted} vertices, and the ground truth has {true}" if predicted else "no `vertices`"
            record.reason = record.reason or f"no vertex errors: it has {found}"
        if true and predicted and predicted != true:
            record.warnings.append(
                "the vertex count differs from the ground truth's, so the vertex errors leave it out."
            )
        return record


def read_human(protocol: BodyProtocol, archive: Archive, truth: Truth, *, is_native: bool = False) -> Human:
    """From the headers alone. A fault that the options must mend stops the run, and any other is the file's."""
    reader = reader_of(protocol)
    # A regressor makes both sides' joints, and so in one order.
    human = read_body(reader, archive, None if reader.regressor else protocol.options.pred_skeleton)
    space = keyword(archive, "space", (*SPACES, OWN_WORLD)) or human.space
    if space and space.removeprefix("own_") != truth.space:
        raise SetupError(
            f"{archive.path} is in {space} space, and the ground truth is in {truth.space} space.\n"
            "Convert the prediction, or score it against ground truth in its own space."
        )
    if human.outline.family == "smplx" and (truth.scene or is_native):
        _require_map(human, truth)
    return human.like(truth.outline)


def _require_map(human: Human, truth: Truth) -> None:
    """SMPL-X's joints are not SMPL's, so it meets an SMPL ground truth only through the vertices."""
    regressor, vertex_map, true = human.reader.regressor, human.reader.vertex_map, truth.outline
    counts = true.vertex_count, human.vertex_count
    if true.family != "smpl" and (counts[0] == counts[1] if regressor else true.skeleton.name == "smplx"):
        return
    if regressor and vertex_map and vertex_map.matrix.shape == counts:
        return
    misfit = ""
    if vertex_map and vertex_map.matrix.shape != counts:
        misfit = f" --vertex-map has shape {vertex_map.matrix.shape}, not {counts}."
    raise SetupError(
        f"The predictions are SMPL-X parameters, and the ground truth is not SMPL-X.{misfit}\n"
        "Give --vertex-map (GVHMR's smplx2smpl_sparse.pt) and --regressor (for 24 joints, its "
        "smpl_neutral_J_regressor.pt)."
    )


def read_prediction(
    protocol: BodyProtocol, archive: Archive, truth: Truth, limits: frozenset[str] | None = None
) -> tuple[Prediction, list[str]]:
    """It and its warnings. `limits` are those of a method's own files, and None for the plain layout."""
    human = read_human(protocol, archive, truth, is_native=limits is not None)
    timeline = Timeline.of_prediction(archive, human.frames, truth.timeline)
    if truth.scene and "frame_ids" not in archive and human.frames == len(truth.frames) <= np.max(truth.frames):
        raise BadFileError(
            archive.path,
            f"it has {human.frames} frames, as many as are valid of the video's {truth.outline.frames}. "
            "If it holds only those, save their numbers as `frame_ids`",
        )
    warnings = [RUNS_ON] if timeline.length > truth.outline.frames else []
    own_world = {OWN_WORLD} if keyword(archive, "space", (*SPACES, OWN_WORLD)) == OWN_WORLD else set()
    return Prediction(human, timeline, truth, frozenset({*(limits or ()), *own_world})), warnings
