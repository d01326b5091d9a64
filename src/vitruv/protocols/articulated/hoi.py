"""The `3dhoi` protocol: errors and accuracies of a reconstructed object, its moving part and its joint."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from vitruv.arrays import Floats
from vitruv.errors import SetupError, counted, listing, quoted, remedy
from vitruv.formats.files import identifier
from vitruv.formats.text import read_text
from vitruv.formats.validation import AnyCase
from vitruv.harness import OF_METHOD, UNSIGNED, Case, Example, Metric, Options, Protocol, Record, Result, Status, Trial
from vitruv.harness.panels import Panel
from vitruv.protocols.articulated.dataset import joint_type_of, stray_groups, video_folders
from vitruv.protocols.articulated.hoi_example import write_hoi_example
from vitruv.protocols.articulated.hoi_files import CONVENTIONS, Meshes, Truth, read_truth
from vitruv.protocols.articulated.hoi_layouts import Folders, Packed, with_joint
from vitruv.protocols.articulated.hoi_metrics import ABOUT, CATALOGUE, COVERAGES, PLAIN, RELEASED, TESTS, THRESHOLDS
from vitruv.protocols.articulated.hoi_scoring import ERRORS, LARGEST_WITHOUT_HULL
from vitruv.protocols.articulated.previews import hoi_panels


class HoiOptions(Options):
    method: Annotated[Literal["cubeopt", "d3d", "ditto", "3dadn"], AnyCase, OF_METHOD] = Field(
        "cubeopt", description="The predictions' layout and state convention: cubeopt (default), d3d, ditto or 3dadn."
    )
    step: int = Field(2, ge=1, le=1_000_000, description="Every step-th frame is scored. Default: 2.")
    videos: Annotated[Path | None, UNSIGNED] = Field(
        None, description="The authors' list, a GROUP/VIDEO a line: score only these."
    )


class Hoi3d(Protocol[HoiOptions, Truth]):
    name = "3dhoi"
    version = 2
    title = "Shape, pose and joint of an articulated object reconstructed from video (3DHOI, on D3D-HOI's videos)"
    layout = """\
GT/<group>/<video>/    3d_info.txt, jointstate.txt, gt_axis_origin.json,
                       MeshCorrect/00000.obj and PartMeshCorrect/00000_part.obj for each frame"""
    layouts = (Folders(), Packed())
    catalogue = CATALOGUE
    options_type = HoiOptions
    about = ABOUT
    example = Example(write_hoi_example)

    def schedule(self) -> Sequence[Case[Truth]]:
        folders = video_folders(self.options.gt)
        folders = {
            name: path for name, path in folders.items() if joint_type_of(path.parent.name.lower()) == "revolute"
        }
        if strays := stray_groups(self.options.gt):
            self.findings.warnings.append(
                f"{listing(strays)} is not named for a group, so its videos are not scheduled."
            )
        if self.options.videos:
            folders = _listed(self.options.videos, folders)
        self.findings.details["method"] = self.options.method
        return self.read_cases(folders, self._read_case)

    def score(self, trial: Trial[Truth]) -> Record:
        errors = with_joint(self.options, trial)
        errors.add_meshes(trial.case.id, trial.prediction.meshes, measures=True)
        record = errors.outcome()
        if record.status == Status.INVALID:
            return record
        _add_figures(record, errors.plain, "")
        _add_figures(record, errors.released, "_released")
        record.arrays |= {name: errors.plain[name] for name in ("cd_object", "cd_part") if name in record.values}
        record.facts |= {"hulls": bool(errors.with_hulls), "wrapped": errors.wrapped_frames}
        if trial.is_probed:
            record.probes = tuple(errors.probes(CONVENTIONS[self.options.method]))
        return record

    def finalize(self, results: Sequence[Result[Truth]]) -> None:
        records, findings = [result.record for result in results], self.findings
        has_hulls = any(record.facts.get("hulls") for record in records)
        if not has_hulls:
            reason = f"no mesh has over {LARGEST_WITHOUT_HULL:,} vertices, so the plain figure is the official one"
            findings.unavailable |= {metric.name: reason for metric in RELEASED}
        if wrapped := sum(record.facts.get("wrapped", 0) for record in records):
            findings.warnings.append(
                f"In {counted(wrapped, 'frame')} the state wraps round 360 degrees after the zero reset, as in the "
                "official script. One just below the closed angle then costs about 359."
            )
        names = [*ERRORS, *(f"{name}_released" for name in ERRORS if has_hulls)]
        by_video: dict[str, dict[str, list[float]]] = {name: {} for name in names}
        for result in results:
            for name in result.record.values.keys() & by_video.keys():
                by_video[name].setdefault(result.case.id, []).append(result.record.values[name])
        findings.details["published ±"] = {
            name: float(np.std([np.mean(seeds) for seeds in videos.values()]) / np.sqrt(len(videos)))
            for name, videos in by_video.items()
            if videos
        }

    def metrics(self, cases: Sequence[Case[Truth]]) -> Sequence[Metric]:
        return [*PLAIN, *COVERAGES, *RELEASED]

    def preview(self, trial: Trial[Truth], record: Record) -> Sequence[Panel]:
        meshes: Meshes = {}
        state = None
        if trial.prediction:
            meshes, state = trial.prediction.meshes, with_joint(self.options, trial).state
        return hoi_panels(trial.case.truth, meshes, state, record.arrays, self.options.step, self.context.detail)

    def _read_case(self, name: str, folder: Path) -> Case[Truth]:
        truth, cad = read_truth(folder, self.options.step)
        return Case(name, truth, cad, folder.parent.name.lower(), size=len(truth.state))


def _add_figures(record: Record, errors: Mapping[str, Floats], suffix: str) -> None:
    for name, values in errors.items():
        if not np.isnan(values).all():
            record.add_mean(name + suffix, values)
    for name, tested in TESTS.items():
        record.add_mean(name + suffix, np.all([errors[error] <= THRESHOLDS[error] for error in tested], axis=0))


def _listed(path: Path, folders: Mapping[str, Path]) -> dict[str, Path]:
    with remedy("--videos is a UTF-8 text with one GROUP/VIDEO a line."):
        lines = read_text(path).replace("\\", "/").split("\n")
    chosen = {}
    for number, line in enumerate(lines, start=1):
        if name := identifier(identifier(line).rstrip("/").rpartition("/")[2]):
            if name not in folders:
                raise SetupError(
                    f"{path} line {number}: --gt has no revolute video {quoted(name)}. Correct or remove it."
                )
            chosen[name] = folders[name]
    return chosen
