"""The two ways in which `arctic` predictions are stored: the official parameters, and geometry."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vitruv.digest import digest
from vitruv.errors import BadFileError, SetupError
from vitruv.formats.near_misses import ignored, near_misses
from vitruv.formats.npz_keys import read_array, read_fps, require_same_fps
from vitruv.formats.numpy_files import Archive, Loaded
from vitruv.harness import Case, Files, Findings, Found, Layout, Reading, Record, Status, Trial, Workers, require_names
from vitruv.models.mano import VERTICES
from vitruv.protocols.arctic.assets import HANDS
from vitruv.protocols.arctic.cases import CaseFolder
from vitruv.protocols.arctic.clips import (
    ENTITIES,
    GEOMETRY_KEYS,
    HAND_VERTICES,
    OBJECT,
    PARTS,
    SMPLX_KEYS,
    Clip,
    parameter_keys,
    read_parameters,
    read_predicted_geometry,
)
from vitruv.protocols.arctic.coverage import account
from vitruv.protocols.arctic.motion import Motion
from vitruv.protocols.arctic.options import ArcticProtocol, assets_of, mano_digest, sources_in
from vitruv.protocols.arctic.submission import check_submission
from vitruv.protocols.arctic.truth import FPS, Truth
from vitruv.things.humans import unit_in
from vitruv.things.timelines import other_rate

PREDICTED_KEYS = parameter_keys("pred")
SHORT_WORDS = {"right": "r", "left": "l", "vertices": "verts", "object": "obj"}
TRIMMED = 10
"""Frames that the splits leave out at each end of a recording."""
TOO_LONG = (
    f"the prediction is at least {2 * TRIMMED} frames longer than the ground truth. Frames pair from the first, and "
    f"ARCTIC's splits leave out a recording's first and last {TRIMMED}, so check that both start at the same image."
)


@dataclass(frozen=True)
class Parameters:
    """A prediction in the official layout."""

    folder: CaseFolder = field(compare=False)
    digests: Sequence[str] = ()
    """Of its files, and of the models that pose it."""


class Official(Layout):
    settles_status = lies_beside_truth = True

    def find(self, protocol: ArcticProtocol, place: Path, seed: str, cases: Sequence[Case[Truth]]) -> Iterable[Found]:
        for name, source in sources_in(protocol, place, PREDICTED_KEYS).items():
            if isinstance(source, CaseFolder) and source.files.keys() & PREDICTED_KEYS:
                yield Found(name, data=Parameters(source), where=str(source.path))

    def set_up(self, protocol: ArcticProtocol, cases: Sequence[Case[Truth]], trials: Sequence[Trial[Truth]]) -> None:
        """An absent model stops the run here, before any work."""

        def signed(number: str) -> Parameters:
            folder, thing = trials[int(number)].data.folder, trials[int(number)].case.truth.object
            if not thing:
                raise SetupError(
                    f"{folder.path} holds parameters, but the ground truth does not say which object they pose.\n"
                    "Name the case as in s05_box_use_01_0 on both sides."
                )
            mano = mano_digest(protocol) if any(key.startswith("pred.mano.") for key in folder.files) else ""
            has_object = any(key.startswith("pred.object.") for key in folder.files)
            template = digest(assets_of(protocol).template(thing)) if has_object else ""
            return Parameters(folder, [mano, template, *map(folder.digest, PREDICTED_KEYS)])

        numbers = [str(number) for number in range(len(trials))]
        for number, data in protocol.context.gather(signed, numbers, "Finding predictions").items():
            trials[int(number)].data = data

    def read(self, protocol: ArcticProtocol, trial: Trial[Truth]) -> Reading:
        truth, clip = trial.case.truth, read_parameters(trial.data.folder, "pred", whole=False)
        counts = dict.fromkeys(HANDS, VERTICES)
        if OBJECT in clip.arrays:
            counts[OBJECT] = len(assets_of(protocol).template(truth.object).columns)
        _drop_other_meshes(clip, truth, counts)
        return _reading(protocol, clip, truth)

    def check_alone(self, place: Path, findings: Findings, workers: Workers) -> Mapping[str, Record]:
        return check_submission(place, findings, workers)


class Geometry(Layout):
    settles_status = takes_arrays = True

    def find(self, protocol: ArcticProtocol, place: Path, seed: str, cases: Sequence[Case[Truth]]) -> Iterable[Found]:
        sources = sources_in(protocol, place, PREDICTED_KEYS)
        return [Found(name, (source,)) for name, source in sources.items() if isinstance(source, Path)]

    def read(self, protocol: ArcticProtocol, trial: Trial[Truth]) -> Reading:
        truth, archive = trial.case.truth, trial.archive()
        _require_nothing_unread(archive, truth.frames)
        clip = read_predicted_geometry(archive, truth.counts, assets_of(protocol).bridge)
        if clip.is_smplx and HAND_VERTICES in clip.arrays.get("r", ()):
            _drop_other_meshes(clip, truth, dict.fromkeys(HANDS, VERTICES))
        if isinstance(archive, Loaded):
            _require_sound(archive, clip)
        reading = _reading(protocol, clip, truth)
        assert reading.record is not None
        for typed, meant in _misnamed(archive).items():
            reading.record.warnings.append(ignored("key", typed, meant))
        return reading

    def files(self, case: str, given: Loaded) -> Files:
        require_names(given, GEOMETRY_KEYS)
        clip = read_predicted_geometry(given, {}, None)
        if not clip.is_smplx and any(key in given for key in SMPLX_KEYS.values()):
            raise BadFileError(given.path, "it has both MANO's hands and SMPL-X's, and only one kind is scored")
        _require_sound(given, clip)
        return {f"{case}.npz": given.values}


def _misnamed(archive: Archive) -> dict[str, str]:
    found = near_misses(list(archive), GEOMETRY_KEYS)
    for typed in archive:
        meant = "_".join(SHORT_WORDS.get(word, word) for word in typed.lower().split("_"))
        if meant in GEOMETRY_KEYS and meant not in archive:
            found[typed] = meant
    return found


def _require_nothing_unread(archive: Archive, frames: int) -> None:
    """Keys that `body` reads and this layout does not. Ignoring them would score other frames, or another size."""
    require_same_fps(archive, read_fps(archive), FPS)
    # Image numbers that merely start at 10 do no harm, if there is a row for each of the case's frames.
    ids = read_array(archive, "frame_ids", ("T",)) if "frame_ids" in archive else np.arange(frames)
    if len(ids) != frames and not np.array_equal(ids, np.arange(len(ids))):
        raise BadFileError(archive.path, "`frame_ids` is not read here. Give a row for every frame, with NaN in a gap")
    if "valid" in archive and not read_array(archive, "valid", ("T",)).all():
        raise BadFileError(archive.path, "`valid` is not read here. Put NaN in the frames that it rules out")
    if unit_in(archive, "units") != "m":
        raise BadFileError(archive.path, "`units` is not read here. Give metres")


def _require_sound(given: Loaded, clip: Clip) -> None:
    """In a file, a misshapen hand spares the rest. Whoever gives arrays can mend it at once."""
    for entity, problem in clip.faults.items():
        if clip.is_smplx or any(keys.get(entity, "") in given for keys in PARTS.values()):  # it may be left out
            raise BadFileError(given.path, problem)


def _drop_other_meshes(clip: Clip, truth: Truth, counts: Mapping[str, int]) -> None:
    """A model's mesh has its own number of vertices, which ground truth in the geometry layout need not share."""
    for entity, count in counts.items():
        if count != truth.counts[entity] and entity in clip.arrays:
            del clip.arrays[entity]
            clip.faults[entity] = f"it has {count:,} vertices, and the ground truth has {truth.counts[entity]:,}"


def _reading(protocol: ArcticProtocol, clip: Clip, truth: Truth) -> Reading:
    shortest = min(map(clip.length, clip.arrays), default=0)
    if shortest > truth.frames + 2 * TRIMMED and (problem := other_rate(shortest, truth.frames, FPS)):
        return Reading(None, Record(Status.INVALID, problem))
    record, known = account(clip, truth)
    if max(map(clip.length, ENTITIES)) >= truth.frames + 2 * TRIMMED:
        record.warnings.append(TOO_LONG)
    return Reading(Motion(clip, known, truth, assets_of(protocol)), record)
