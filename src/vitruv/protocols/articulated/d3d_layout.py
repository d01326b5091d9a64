"""Finding and reading a video's `d3d-hoi` predictions: one plain file, or runs of the authors' optimiser."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.errors import BadFileError, quoted
from vitruv.formats.files import files_below, identifier
from vitruv.formats.npz_keys import keyword, require_shape
from vitruv.formats.numpy_files import Loaded
from vitruv.harness import (
    Case,
    Files,
    Found,
    Layout,
    Reading,
    Record,
    Status,
    Trial,
    require_names,
    require_no_surplus,
    sequence_record,
)
from vitruv.protocols.articulated.d3d_metrics import JOINT_UNITS, RELEASED
from vitruv.protocols.articulated.d3d_predictions import (
    COMPONENTS,
    EXTRAS,
    HUMAN,
    PLAIN_KEYS,
    Prediction,
    load_plain,
    plain_prediction,
    read_authors,
)
from vitruv.protocols.articulated.dataset import Video

PLAIN_SUFFIXES = (".npz", ".json", ".pt")
VIDEO_NAME = re.compile(r"b\d{3}-\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """One file that predicts a video."""

    label: str
    """Its path under --pred."""
    cad: str | None
    """The CAD folder that it lies in, if it is a run of the authors' optimiser."""


def is_from_authors(trial: Trial[Video]) -> bool:
    return not isinstance(trial.data, Loaded) and trial.data[0].cad is not None


class Videos(Layout):
    """Its prediction is the list of a video's runs that use the true CAD model."""

    batch_size = 16
    takes_arrays = settles_status = True

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Video]]) -> Iterator[Found]:
        """At any depth. What is named like a video is found too, so that the harness can call it unscheduled."""
        videos = {case.id.lower(): case.id for case in cases} | {case.id: case.id for case in cases}
        runs = defaultdict(list)
        for parts in sorted(files_below(place)):
            name, cad = _video_and_cad((place.absolute().name, *parts))  # --pred may be one video's folder
            if name.lower() in videos or VIDEO_NAME.fullmatch(name):
                video, source = videos.get(name) or videos.get(name.lower(), name), Source("/".join(parts), cad)
                if cad is None:
                    yield Found(video, (place / source.label,), [source])
                else:
                    runs[video].append(source)
        for video, sources in runs.items():
            yield Found(video, tuple(place / source.label for source in sources), sources)

    def set_up(self, protocol: Any, cases: Sequence[Case[Video]], trials: Sequence[Trial[Video]]) -> None:
        findings, formats = protocol.findings, set(map(is_from_authors, trials))
        if True in formats:
            findings.details["scale"] = protocol.options.scales
        elif protocol.options.scale:
            findings.warnings.append("--scale is not used: plain files are in centimetres and degrees already.")
        if formats != {True}:
            names = ["cad_accuracy", *(metric.name for metric in RELEASED)]
            findings.unavailable |= dict.fromkeys(names, "it needs every prediction in the authors' format")

    def read(self, protocol: Any, trial: Trial[Video]) -> Reading:
        video, runs, wrong_cads = trial.case.truth, [], 0
        faults: list[tuple[Status, str]] = []
        for label, run in _each_run(trial, protocol.options):
            if run.cad in (None, video.cad):
                runs.append(run)
                faults += run.faults
            else:
                wrong_cads += 1
                faults.append((Status.INVALID, f"{label}: it uses CAD {quoted(run.cad)}, not {video.cad}"))
        record = _outcome(video, runs, faults)
        if is_from_authors(trial):
            record.values["cad_accuracy"] = 1 - wrong_cads / len(trial.files)
        elif runs:
            record.facts["joint_type"] = runs[0].joint_type
        if wrong_cads:
            record.warnings.append(
                "a run with a wrong CAD model is not scored. The errors describe the correctly retrieved subset, "
                "which does not belong in a true-CAD table."
            )
        return Reading([run for run in runs if run.is_read], record)

    def files(self, case: str, given: Loaded) -> Files:
        require_names(given, (*PLAIN_KEYS, HUMAN))
        joint_type = keyword(given, "joint_type", JOINT_UNITS) or ""
        if "cad" in given:
            given.text("cad")
        frames = require_shape(given, "state", ("T",))[0] if "state" in given else 0
        if HUMAN in given:
            require_shape(given, HUMAN, ("T", 6890, 3))
        # With NaN for every value, the reader has only shapes left to call invalid.
        values = {key: array for key, array in given.values.items() if key != HUMAN}
        blanks = {key: a * np.nan if a.ndim and a.dtype.kind in "iuf" else a for key, a in values.items()}
        for status, problem in plain_prediction(given.path, blanks, frames, joint_type).faults:
            if status == Status.INVALID:
                raise BadFileError(given.path, problem)
        return {f"{case}.npz": given.values}

    def hold(self, protocol: Any, trial: Trial[Video], values: Mapping[str, Any]) -> Loaded:
        given: Loaded = super().hold(protocol, trial, values)
        if "state" in given:
            require_no_surplus(given.path, len(given.array("state")), len(trial.case.truth.state))
        return given


def _video_and_cad(path: tuple[str, ...]) -> tuple[str, str | None]:
    """The name is empty for a file that is no prediction."""
    stem, suffix = os.path.splitext(path[-1])
    if path[-1].lower() == "params.npy" and len(path) >= 4:
        return identifier(path[-4]), path[-3]
    if path[-1].lower() == "result.pt":
        return identifier(path[-2]), None
    return identifier(stem) if suffix.lower() in PLAIN_SUFFIXES else "", None


def _each_run(trial: Trial[Video], options: Any) -> Iterator[tuple[str, Prediction]]:
    video, with_human = trial.case.truth, options.human == "pred"

    def plain(path: Path, content: Any) -> Prediction:
        return plain_prediction(path, content, len(video.state), video.joint_type, with_human=with_human)

    if isinstance(trial.data, Loaded):
        yield "the prediction", plain(trial.data.path, trial.data.values)
        return
    for path, source in zip(trial.files, trial.data, strict=True):
        try:
            if source.cad is None:
                run = plain(path, load_plain(path, with_human=with_human))
            elif source.cad == video.cad:
                run = read_authors(path, video, options.scales[video.group])
            else:
                run = Prediction(cad=source.cad)
        except BadFileError as error:
            run = Prediction(is_read=False, faults=[(Status.INVALID, f"{source.label}: {error.problem}")])
        yield source.label, run


def _outcome(video: Video, runs: Sequence[Prediction], faults: Sequence[tuple[Status, str]]) -> Record:
    """A video that lacks only some components is ok. Its state, if it has one, decides as any sequence does."""
    runs, frames = [run for run in runs if run.is_read], len(video.state)
    has = [name for name, field in COMPONENTS.items() if any(getattr(run, field) is not None for run in runs)]
    record, reasons = Record(), [text for _, text in faults]
    if states := [run.state for run in runs if run.state is not None]:
        record = sequence_record(
            frames, max(run.reached for run in runs), skipped=np.asarray(np.isnan(states).all(axis=0))
        )
        assert record.valid is not None
        coverage = f"{video.joint_type}_frame_coverage"
        record.values[coverage], record.items[coverage] = np.count_nonzero(record.valid) / frames, frames
    has_joint = any(run.axis is not None or run.origin is not None or (run.joint_type and not faults) for run in runs)
    if not has and not has_joint:
        record.status = Status.NAN if {status for status, _ in faults} == {Status.NAN} else Status.INVALID
        reasons = reasons or ["it has no rotation, translation, dimensions or state"]
    if any(run.is_impossible for run in runs):
        record.status = Status.INVALID
    record.reason, record.facts["has"] = "; ".join(dict.fromkeys(reasons)), has
    record.facts["extras"] = [name for name in EXTRAS if any(getattr(run, name) is not None for run in runs)]
    record.values |= {f"{video.joint_type if name == 'motion' else name}_coverage": 1.0 for name in has}

    record.warnings += [warning for run in runs for warning in run.warnings]
    if len(runs) > 1:
        record.warnings.append("several runs use the true CAD model. They are averaged; none is chosen.")
    sizes = [np.abs(run.dimensions).max() for run in runs if run.dimensions is not None]
    if any(size < np.abs(video.dimensions).max() / 50 for size in sizes):
        record.warnings.append("the dimensions are under a fiftieth of the true ones. They should be centimetres.")
    return record
