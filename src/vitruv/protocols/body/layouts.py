"""The ways in which `body` predictions are stored: vitruv's plain files, and each method's own."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Floats
from vitruv.errors import BadFileError, SetupError, counted
from vitruv.formats.npz_keys import FPS_KEYS, keyword
from vitruv.formats.numpy_files import Loaded, Npz
from vitruv.formats.tensors import host_arrays
from vitruv.harness import (
    MEMORY,
    Case,
    FilePerCase,
    Files,
    Found,
    Layout,
    Reading,
    Record,
    Status,
    Trial,
    require_names,
)
from vitruv.models.smpl import BodyModel
from vitruv.protocols.body.methods import METHODS, Method, Setting
from vitruv.protocols.body.options import reader_of
from vitruv.protocols.body.predictions import OTHER_UP, OWN_DEPTH, OWN_WORLD, BodyProtocol, read_human, read_prediction
from vitruv.protocols.body.tracks import Track, following, joined, longest_first
from vitruv.protocols.body.truth import PREDICTED_KEYS, SPACES, Truth
from vitruv.things.humans import Human, HumanReader
from vitruv.things.parameters import PARAMETER_KEYS
from vitruv.things.pieces import Stream, joints_in
from vitruv.things.timelines import Timeline

GEOMETRY_KEYS = ("joints", "vertices", "root_orient")


class BodyLayout(Layout):
    settles_status = True

    def set_up(self, protocol: BodyProtocol, cases: Sequence[Case[Truth]], trials: Sequence[Trial[Truth]]) -> None:
        """A wrong space or an absent model stops the run here, before any work. Other faults are failed cases."""
        numbers = [str(number) for number in range(len(trials))]
        models = protocol.context.gather(
            lambda number: self.prepare(protocol, trials[int(number)]), numbers, "Reading the predictions"
        )
        for model in filter(None, models.values()):
            protocol.findings.details.setdefault("models", {})[model.name] = model.digest

    @abstractmethod
    def prepare(self, protocol: BodyProtocol, trial: Trial[Truth]) -> BodyModel | None:
        """Give the trial all the data that its record rests on, and return the model that poses it."""

    def skim(self, protocol: BodyProtocol, trial: Trial[Truth]) -> Record:
        pred = trial.prediction
        stream = Stream(pred.human, pred.timeline.rows(pred.frames()))
        stream.skim()
        return pred.record(stream)  # type: ignore[no-any-return]


class PlainFiles(BodyLayout, FilePerCase):
    takes_arrays = True

    def find(self, protocol: BodyProtocol, place: Path, seed: str, cases: Sequence[Case[Truth]]) -> Iterable[Found]:
        found = list(super().find(protocol, place, seed, cases))
        if not found and not any(method.find(place) for method in METHODS):
            for mesh in (path for depth in range(1, 4) for path in place.glob("*/" * depth + "*.ply")):
                raise SetupError(
                    f"{mesh} is a mesh without joints, as SAM-Body4D exports it, and no metric here applies to that.\n"
                    "Save SAM 3D Body's `pred_keypoints_3d` (T, 70, 3) and `pred_cam_t` (T, 3) as <case>.npz."
                )
        return found

    def prepare(self, protocol: BodyProtocol, trial: Trial[Truth]) -> BodyModel | None:
        try:
            with Npz(trial.files[0]) as archive:
                model = read_human(protocol, archive, trial.case.truth).model
        except BadFileError as error:
            if error.path not in trial.files:
                raise
            return None
        trial.data = model.digest if model else None
        return model

    def read(self, protocol: BodyProtocol, trial: Trial[Truth]) -> Reading:
        prediction, warnings = read_prediction(protocol, trial.archive(), trial.case.truth)
        return Reading(prediction, Record(warnings=warnings))

    def files(self, case: str, given: Loaded) -> Files:
        human = _checked(given)
        if "space" not in given and not human.space:
            raise BadFileError(
                given.path,
                'it lacks `space`: "camera", "world" for the ground truth\'s own world, '
                f'or "{OWN_WORLD}" for one with the method\'s origin and heading',
            )
        return {f"{case}.npz": given.values}

    def hold(self, protocol: BodyProtocol, trial: Trial[Truth], values: Mapping[str, Any]) -> Loaded:
        """As in a file, `space` may be left out: the caller has the ground truth at hand."""
        given = host_arrays(MEMORY, values)
        _checked(given)
        return given


def _checked(given: Loaded) -> Human:
    require_names(given, (*PREDICTED_KEYS, *FPS_KEYS))
    geometry, parameters = ([key for key in keys if key in given] for keys in (GEOMETRY_KEYS, PARAMETER_KEYS))
    if geometry and parameters:
        raise BadFileError(
            given.path, f"`{geometry[0]}` is geometry and `{parameters[0]}` a parameter, and only one kind is scored"
        )
    human = HumanReader().read(given)
    keyword(given, "space", (*SPACES, OWN_WORLD))
    Timeline.read(given, human.frames)
    return human


@dataclass(frozen=True)
class Converted:
    """One person of a method's own files."""

    record: Record
    """What following the person has settled, or all of a failed trial's."""
    arrays: Loaded | None = None
    """In the plain layout."""
    limits: frozenset[str] = frozenset()
    model_digest: str | None = None


class MethodFiles(BodyLayout):
    """A trial's data is first the name that its files were found by, and then the person's small arrays."""

    def __init__(self, method: Method) -> None:
        self.method = method

    def find(self, protocol: BodyProtocol, place: Path, seed: str, cases: Sequence[Case[Truth]]) -> Iterable[Found]:
        """The files are named for the case or else the video, which on EMDB may lack the participant."""
        by_name, videos = self.method.find(place), dict[str, str]()
        for case in cases:
            video = case.truth.scene.video if case.truth.scene else case.id
            names = [name for name in (case.id, video, re.sub(r"^P\d_", "", video)) if name in by_name]
            for name in names[:1]:
                if (first := videos.setdefault(name, video)) != video:
                    raise SetupError(f"{by_name[name][0]} may be of {first} or of {video}. Give it the whole name.")
                yield Found(case.id, by_name[name], name)
        yield from (Found(name, files) for name, files in by_name.items() if name not in videos)

    def prepare(self, protocol: BodyProtocol, trial: Trial[Truth]) -> BodyModel | None:
        """The trial then rests on the person's parameters, and not on the far larger files."""
        converted, human = self._convert(protocol, trial)
        if not (human and human.has_stored_vertices):  # those are too large to keep, so `read` converts again
            trial.files, trial.data = (), converted
        return human.model if human else None

    def read(self, protocol: BodyProtocol, trial: Trial[Truth]) -> Reading:
        converted = self._convert(protocol, trial)[0] if trial.files else trial.data
        record = deepcopy(converted.record)
        if converted.arrays is None:
            return Reading(None, record)
        prediction, warnings = read_prediction(protocol, converted.arrays, trial.case.truth, converted.limits)
        record.warnings += warnings
        return Reading(prediction, record)

    def _convert(self, protocol: BodyProtocol, trial: Trial[Truth]) -> tuple[Converted, Human | None]:
        truth, split = trial.case.truth, protocol.options.split or ""
        # GVHMR's own evaluation poses the hands flat on 3DPW, and relaxed everywhere else.
        setting = Setting(reader_of(protocol), in_world=truth.space == "world", flat_hands=split.startswith("3dpw"))
        try:
            tracks = longest_first(self.method.read(trial.files, setting))
            own = self._own_tracks(protocol, trial, tracks)
            if not own:
                reason = f"it has {counted(len(tracks), 'track')}, and none follows this person"
                return Converted(Record(Status.MISSING, reason)), None
            record, limits = Record(), {OWN_DEPTH} if self.method.fixed_zoom else set()
            if setting.in_world and len(own) > 1:
                own = own[:1]
                record.warnings.append(
                    "several tracks follow the person, each in its own world, so only the longest is scored."
                )
            if setting.in_world and truth.feet and self.method.up_axis != truth.feet.up_axis:
                limits.add(OTHER_UP)
            record.facts["tracks"] = [track.name for track in own]
            arrays = joined(trial.files[0], own, space=OWN_WORLD if setting.in_world else "camera")
            human = read_prediction(protocol, arrays, truth, frozenset(limits))[0].human
            return Converted(record, arrays, frozenset(limits), human.model.digest if human.model else None), human
        except BadFileError as error:
            if error.path not in trial.files:
                raise
            return Converted(Record(Status.INVALID, error.brief)), None

    def _own_tracks(self, protocol: BodyProtocol, trial: Trial[Truth], tracks: list[Track]) -> list[Track]:
        truth, scene = trial.case.truth, trial.case.truth.scene
        is_shared = scene and len(scene.pelvises) > 1 and trial.data != trial.case.id
        if not tracks or (len(tracks) == 1 and not is_shared):
            return tracks
        if not scene and truth.space != "camera":
            problem = f"it has {len(tracks)} tracks, and telling them apart needs --split, or camera space"
            raise BadFileError(trial.files[0], problem)
        pelvises = scene.pelvises if scene else _pelvises(protocol, truth)
        return following(tracks, pelvises, scene.person if scene else 0, truth.timeline.valid, self.method.fixed_zoom)


def _pelvises(protocol: BodyProtocol, truth: Truth) -> Floats:
    """Of a ground truth with one person."""
    pelvises = np.full((1, truth.outline.frames, 3), np.nan)
    with truth.open() as archive:
        human = reader_of(protocol).read(archive, protocol.options.skeleton)
        pelvises[0, truth.frames] = truth.skeleton.root(joints_in(human, truth.frames))
    return pelvises


LAYOUTS = (PlainFiles(), *map(MethodFiles, METHODS))
