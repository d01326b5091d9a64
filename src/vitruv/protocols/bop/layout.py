"""Each case's estimates, from the lines of a result file or from arrays."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vitruv.arrays import Floats, Ints, as_floats, finite_rows
from vitruv.errors import BadFileError, SetupError, counted, listing
from vitruv.formats.npz_keys import read_array
from vitruv.formats.numpy_files import Archive, Loaded
from vitruv.harness import (
    Case,
    FilePerCase,
    Files,
    Findings,
    Found,
    Layout,
    Reading,
    Record,
    Status,
    Trial,
    require_names,
)
from vitruv.protocols.bop.dataset import Image, Truth
from vitruv.protocols.bop.results import Estimate, Key, Results, case_key, case_name, read_results, result_file

MOST_DETECTIONS = 100


class Estimates(NamedTuple):
    """Those that a case keeps, by falling score."""

    poses: Floats
    scores: Floats
    objects: Ints

    def kept_for(self, truth: Truth) -> "Estimates":
        kept = by_falling_score(self.scores)[: MOST_DETECTIONS if isinstance(truth, Image) else len(truth.poses)]
        return Estimates(self.poses[kept], self.scores[kept], self.objects[kept])


def by_falling_score(scores: Floats) -> Ints:
    """A tie goes to the earlier one, and NaN comes last."""
    return (-scores).argsort(kind="stable")


def results_of(protocol: Any, seed: str) -> Results | None:
    """None if the seed's poses are arrays."""
    if protocol.context.in_memory or not (path := result_file(protocol.options.pred[int(seed)])):
        return None
    results: Results = protocol.context.resource(f"results of seed {seed}", partial(read_results, path))()
    return results


class ResultLines(Layout):
    text = "PRED: METHOD_DATASET-SPLIT[-TYPE].csv    lines of scene_id,im_id,obj_id,score,R,t,time, with t in mm"
    batch_size = 64
    settles_status = True

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        if (results := results_of(protocol, seed)) is None:
            return
        _review(result_file(place) or place, results, protocol.findings)
        lines: dict[Key, list[Estimate]] = {case.truth.key: [] for case in cases}
        length = len(cases[0].truth.key)
        for estimate in results.estimates:
            lines.get(estimate.target[:length], []).append(estimate)
        for case in cases:
            if own := lines[case.truth.key]:
                estimates = Estimates(
                    np.array([one.pose for one in own]).reshape(-1, 3, 4),
                    np.array([one.score for one in own]),
                    np.array([one.target[2] for one in own], np.intp),
                )
                yield Found(case.id, data=estimates.kept_for(case.truth))

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        return _reading(trial.data, trial.case.truth)


class FileForEachCase(FilePerCase):
    text = """\
PRED/<scene>_<image>[_<object>].npz      or else, as `save` writes it: poses (N, 3, 4) or (N, 4, 4), scores (N),
                                         and for detection obj_ids (N)"""
    batch_size = 64
    settles_status = True
    takes_arrays = True

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        if result_file(place) is None:
            for found in super().find(protocol, place, seed, cases):
                key = case_key(found.case)
                yield found._replace(case=case_name(key)) if key else found

    def set_up(self, protocol: Any, cases: Sequence[Case[Any]], trials: Sequence[Trial[Any]]) -> None:
        protocol.findings.unavailable["time_per_image"] = "only a result file has times"

    def stem(self, case: str) -> str:
        key = case_key(case)
        return case_name(key).replace("/", "_") if key else case.replace("/", "_")

    def files(self, case: str, given: Loaded) -> Files:
        if not (key := case_key(case)):
            problem = "a case is scene/image/object, such as 000002/000003/000001, or for detection scene/image"
            raise BadFileError(given.path, problem)
        require_names(given, ("poses", "scores", "obj_ids"))
        _estimates_in(given, key)
        return {f"{case}.npz": given.values}

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        truth = trial.case.truth
        return _reading(_estimates_in(trial.archive(), truth.key).kept_for(truth), truth)


def _estimates_in(archive: Archive, key: Key) -> Estimates:
    """A target's single pose needs no score, and its poses need no object."""
    is_image = len(key) == 2
    poses = read_array(archive, "poses", ("N", 3, 4), ("N", 4, 4), (3, 4), (4, 4), (0,))
    poses = as_floats(poses[..., :3, :] if poses.size else poses).reshape(-1, 3, 4)
    shapes = [(len(poses),), ()] if len(poses) == 1 else [(len(poses),)]
    scores, objects = np.ones(len(poses)), np.full(len(poses), key[-1])
    if "scores" in archive or len(poses) > 1 or (is_image and len(poses)):
        scores = as_floats(read_array(archive, "scores", *shapes)).ravel()
    if "obj_ids" in archive or (is_image and len(poses)):
        objects = read_array(archive, "obj_ids", *shapes).ravel()
        if not ((objects == np.floor(objects)) & (objects >= 0) & (objects < 2**31)).all():
            raise BadFileError(archive.path, "`obj_ids` should hold whole numbers from 0 on")
    own = np.ones(len(poses), bool) if is_image else objects == key[2]
    return Estimates(poses[own], scores[own], objects[own].astype(np.intp))


def _reading(estimates: Estimates, truth: Truth) -> Reading:
    if not len(estimates.poses):
        return Reading(None, Record(Status.MISSING, "no prediction"))
    finite = int(finite_rows(estimates.poses).sum())
    wanted = len(estimates.poses if isinstance(truth, Image) else truth.poses)
    record = Record(Status.OK if finite else Status.NAN)
    if finite < wanted and isinstance(truth, Image):
        record.reason = f"{finite} of {counted(wanted, 'estimate')} finite"
    elif finite < wanted:
        record.reason = f"{counted(finite, 'finite estimate')} for {counted(wanted, 'instance')}"
    return Reading(estimates, record)


def _review(path: Path, results: Results, findings: Findings) -> None:
    if results.unparsed:
        problem = f"{path}: line {listing(results.unparsed)} is not scene_id,im_id,obj_id,score,R,t,time"
        if not results.estimates:
            raise SetupError(
                f"{problem}, and neither is any other.\n"
                "Fill in all seven: 9 numbers for R and 3 for t, with spaces between, and -1 for an unknown time."
            )
        findings.warnings.append(f"{problem}, and is dropped.")
    if unlike := results.images_with_unlike_times():
        findings.warnings.append(f"{path}: the lines of image {listing(unlike)} give different times.")
    if isinstance(why := results.time_per_image(), str):
        findings.unavailable["time_per_image"] = why
