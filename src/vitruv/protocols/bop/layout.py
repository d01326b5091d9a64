"""Each case's estimates, from the lines of a result file or from memory."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vitruv.arrays import Floats, Ints, as_floats, finite_rows
from vitruv.errors import BadFileError, SetupError, counted, listing
from vitruv.formats.npz_keys import read_array
from vitruv.formats.tensors import host_arrays
from vitruv.harness import MEMORY, Case, Findings, Found, Layout, Reading, Record, Status, Trial, require_names
from vitruv.protocols.bop.dataset import Image, Truth
from vitruv.protocols.bop.results import Estimate, Key, Results, read_results, result_file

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


def results_of(protocol: Any, seed: str) -> Results:
    path = result_file(protocol.options.pred[int(seed)])
    results: Results = protocol.context.resource(f"results of seed {seed}", partial(read_results, path))()
    return results


class ResultLines(Layout):
    text = """\
PRED: METHOD_DATASET-SPLIT[-TYPE].csv    lines of scene_id,im_id,obj_id,score,R,t,time, with t in mm
Evaluator.add(case, ...)                 poses (N, 3, 4) or (N, 4, 4), scores (N), and for detection obj_ids (N)"""
    batch_size = 64
    settles_status = True
    takes_arrays = True

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        results = results_of(protocol, seed)
        _review(result_file(place), results, protocol.findings)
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

    def hold(self, protocol: Any, trial: Trial[Any], values: Mapping[str, Any]) -> Estimates:
        given, truth = host_arrays(MEMORY, values), trial.case.truth
        require_names(given, ("poses", "scores", "obj_ids"))
        poses = read_array(given, "poses", ("N", 3, 4), ("N", 4, 4), (3, 4), (4, 4), (0,))
        poses = as_floats(poses[..., :3, :] if poses.size else poses).reshape(-1, 3, 4)
        shapes = [(len(poses),), ()] if len(poses) == 1 else [(len(poses),)]
        scores, objects = np.ones(len(poses)), np.full(len(poses), truth.key[-1])
        if "scores" in given or len(poses) > 1 or isinstance(truth, Image):
            scores = as_floats(read_array(given, "scores", *shapes)).ravel()
        if "obj_ids" in given or isinstance(truth, Image):
            objects = read_array(given, "obj_ids", *shapes).ravel()
            if not ((objects == np.floor(objects)) & (objects >= 0) & (objects < 2**31)).all():
                raise BadFileError(MEMORY, "`obj_ids` should hold whole numbers from 0 on")
        own = np.ones(len(poses), bool) if isinstance(truth, Image) else objects == truth.key[2]
        return Estimates(poses[own], scores[own], objects[own].astype(np.intp)).kept_for(truth)

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        estimates, truth = trial.data, trial.case.truth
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
