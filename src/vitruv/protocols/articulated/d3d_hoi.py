"""The `d3d-hoi` protocol: pose, size and part motion of one articulated object per video."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from vitruv.digest import short_digest
from vitruv.errors import BadFileError, listing, quoted, remedy, suggestion
from vitruv.formats.tables import parse_number
from vitruv.formats.validation import AnyCase
from vitruv.harness import OF_METHOD, UNSIGNED, Case, Example, Metric, Options, Protocol, Record, Result, Trial
from vitruv.harness.panels import Panel
from vitruv.protocols.articulated.cad import Part, cad_folder, read_model, read_part
from vitruv.protocols.articulated.d3d_example import write_d3d_example
from vitruv.protocols.articulated.d3d_layout import Videos, is_from_authors
from vitruv.protocols.articulated.d3d_metrics import ABOUT, ABSENT, CATALOGUE, CONSISTENCY, JOINT_UNITS, NEED_CAD
from vitruv.protocols.articulated.d3d_predictions import COMPONENTS, EXTRAS
from vitruv.protocols.articulated.d3d_scoring import Inputs, probes, score_video
from vitruv.protocols.articulated.dataset import GROUPS, Video, joint_type_of, read_video, stray_groups, video_folders
from vitruv.protocols.articulated.evidence import read_evidence
from vitruv.protocols.articulated.previews import d3d_panels

DEFAULT_SCALE = 100.0
LARGEST_SCALE = 1e9
LEAST_REFERENCE_IOU = 0.9
CAD_LAYOUT = "--cad holds <group>/<cad id>/motion.json and <group>/<cad id>/final/<n>_rescaled_sapien.obj."


class D3dOptions(Options):
    scale: Annotated[list[str], OF_METHOD] = Field(
        default_factory=list,
        description="Centimetres per unit in the authors' format: S, or GROUP=S. Repeatable. Default: 100.",
    )
    cad: Annotated[Path | None, UNSIGNED] = Field(
        None, description="The CAD folder, for the axis, origin and link errors."
    )
    consistency: Annotated[bool, UNSIGNED] = Field(
        False, description="Also compare with the input masks and human. It needs --cad."
    )
    human: Annotated[Literal["input", "pred"], AnyCase, UNSIGNED] = Field(
        "input", description="Whose hand --consistency measures: input (default) or pred."
    )

    @cached_property
    def scales(self) -> dict[str, float]:
        return scales_by_group(self.scale)

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.consistency and not self.cad:
            raise ValueError("--consistency needs the CAD models, given by --cad")
        if self.human == "pred" and not self.consistency:
            raise ValueError("--human is used only with --consistency")
        return self

    @field_validator("scale", mode="before")
    @classmethod
    def _as_typed(cls, value: Any) -> list[str]:
        if isinstance(value, Mapping):
            return [f"{group}={scale}" for group, scale in value.items()]
        return [str(item) for item in (value if isinstance(value, list | tuple) else [value]) if item is not None]

    @field_validator("scale")
    @classmethod
    def _is_understood(cls, value: list[str]) -> list[str]:
        scales_by_group(value)
        return value


def scales_by_group(typed: Sequence[str]) -> dict[str, float]:
    scales: dict[str, float] = {}
    for text in typed:
        group, _, number = (part.strip() for part in text.lower().rpartition("="))
        if group and group not in GROUPS:
            raise ValueError(f"there is no group {quoted(group)}. {suggestion(group, GROUPS)}".rstrip("."))
        if not 0 < parse_number(number) <= LARGEST_SCALE:
            raise ValueError(f"{quoted(text)} should be a positive number, such as 100, or GROUP=100")
        if scales.setdefault(group, parse_number(number)) != parse_number(number):
            raise ValueError(f"{group or 'every group'} is given two scales")
    return {group: scales.get(group, scales.get("", DEFAULT_SCALE)) for group in GROUPS}


class D3dHoi(Protocol[D3dOptions, Video]):
    name = "d3d-hoi"
    version = 1
    title = "Pose, size and part motion of an articulated object in monocular video (D3D-HOI)"
    layout = """\
GT/<group>/<video>/3d_info.txt     pose, size and CAD id, as released; a group is laptop, oven, ...
GT/<group>/<video>/jointstate.txt  one joint state per frame, in degrees or cm
and for each video, at any depth under PRED, one of
<video>.npz, .json or .pt          rotation (3, 3), translation (3) and dimensions (3) in cm, state (T)
<video>/<cad id>/<run>/params.npy  the authors' format"""
    layouts = (Videos(),)
    catalogue = CATALOGUE
    options_type = D3dOptions
    about = ABOUT
    example = Example(write_d3d_example, {"gt": "gt", "cad": "cad"})

    def schedule(self) -> Sequence[Case[Video]]:
        folders = video_folders(self.options.gt)
        cases = self.read_cases(folders, self._read_case)
        self.findings.signature["reducer"] = "macro"
        self.findings.warnings += [
            f"{folder} is not a group, so its videos are not scheduled. {suggestion(folder.name, GROUPS)}"
            for folder in stray_groups(self.options.gt)
        ]
        if self.options.cad is None:
            self.findings.unavailable |= dict.fromkeys(NEED_CAD, "it needs the CAD models, given by --cad")
            return cases
        for group, cad, index in sorted({_part_of(case.truth) for case in cases}):
            with self.findings.gathering(), remedy(CAD_LAYOUT):
                folder = cad_folder(self.options.cad, group, cad)
                self._parts[group, cad, index] = read_part(folder, index, joint_type_of(group))
        self.findings.signature["cad"] = short_digest(self._parts)
        if self.options.consistency and not self.findings.problems:
            return self._with_inputs(cases, folders, self.options.cad)
        return cases

    def metrics(self, cases: Sequence[Case[Video]]) -> Sequence[Metric]:
        if not self.options.consistency:
            return CATALOGUE[: -len(CONSISTENCY)]
        for metric in CONSISTENCY:
            if not any(metric.applies_to(case, "") for case in cases):
                self.findings.unavailable.setdefault(metric.name, ABSENT[next(iter(metric.where))])
        return CATALOGUE

    def score(self, trial: Trial[Video]) -> Record:
        video, runs, inputs = trial.case.truth, trial.prediction, self._inputs.get(trial.case.id)
        record = score_video(video, runs, self._parts.get(_part_of(video)), inputs, released=is_from_authors(trial))
        if trial.is_probed and runs:
            record.probes = tuple(probes(video, runs[0]))
        return record

    def finalize(self, results: Sequence[Result[Video]]) -> None:
        predicted = {component for result in results for component in result.record.facts.get("has", ())}
        extras = {name for result in results for name in result.record.facts.get("extras", ())}
        for result in results:
            record, true_type = result.record, result.case.truth.joint_type
            lacking = [COMPONENTS[name] for name in COMPONENTS if name in predicted - set(record.facts.get("has", ()))]
            record.values["coverage"] = float(bool(predicted) and not lacking)
            if inputs := self._inputs.get(result.case.id):
                record.values |= inputs.evidence.references
            absent = extras - {*record.facts.get("extras", ()), "origin" if true_type == "prismatic" else ""}
            lacking += sorted(EXTRAS[name] for name in absent)
            if lacking and not record.reason:
                record.reason = f"it has no {listing(lacking)}"
            for joint in JOINT_UNITS:
                is_true, is_said = true_type == joint, record.facts.get("joint_type") == joint
                record.values[f"{joint}_hit"] = float(is_true and is_said)
                record.values[f"{joint}_false_alarm"] = float(is_said and not is_true)
                record.values[f"{joint}_miss"] = float(is_true and not is_said)
        if not any(result.record.facts.get("joint_type") for result in results):
            self.findings.unavailable.setdefault("joint_type_f1", "no prediction carries a joint type")
        if "motion" not in predicted:
            self.findings.unavailable.setdefault("open_state_accuracy", "no prediction carries a state")

    def preview(self, trial: Trial[Video], record: Record) -> Sequence[Panel]:
        video, detail, model = trial.case.truth, self.context.detail, None
        group, cad, index = key = _part_of(video)
        if (part := self._parts.get(key)) and self.options.cad and detail.is_fine:
            with suppress(BadFileError):  # scoring needs no faces, and boxes will do
                model = read_model(cad_folder(self.options.cad, group, cad), index, part)
        return d3d_panels(video, trial.prediction or [], part, model, detail)

    @cached_property
    def _parts(self) -> dict[tuple[str, str, int], Part]:
        return {}

    @cached_property
    def _inputs(self) -> dict[str, Inputs]:
        return {}

    @staticmethod
    def _read_case(name: str, folder: Path) -> Case[Video]:
        video = read_video(folder)
        return Case(name, video, video.cad, video.group, {"joint_type": video.joint_type}, size=len(video.state))

    def _with_inputs(self, cases: Sequence[Case[Video]], folders: Mapping[str, Path], cads: Path) -> list[Case[Video]]:
        findings, videos, models = self.findings, {case.id: case.truth for case in cases}, {}
        for (group, cad, index), part in self._parts.items():
            with remedy(CAD_LAYOUT):
                models[group, cad, index] = read_model(cad_folder(cads, group, cad), index, part)

        def read(name: str) -> Inputs:
            model = models[_part_of(videos[name])]
            with remedy("Repair the video's input files, or leave out --consistency."):
                return Inputs(model, read_evidence(folders[name], videos[name], model), self.options.human == "pred")

        self._inputs.update(self.context.gather(read, list(videos), "Reading the masks and humans"))
        signed = [(inputs.evidence.active, inputs.evidence.digest) for inputs in self._inputs.values()]
        findings.signature |= {"consistency": short_digest(models, signed), "human": self.options.human}
        findings.notes.append(
            "Mask IoU and contact gaps show input consistency, not accuracy. Read them beside their references: "
            "the human's depth rests on an assumed stature of 175 cm."
        )
        ious = {name: own.evidence.references.get("mask_iou_reference", 1) for name, own in self._inputs.items()}
        if poor := [name for name, iou in ious.items() if iou < LEAST_REFERENCE_IOU]:
            findings.warnings.append(
                f"{listing(poor)}: even the true pose has a mask IoU under {LEAST_REFERENCE_IOU}. The masks may have "
                "been drawn with another camera or CAD build, so read `mask_iou` beside `mask_iou_reference`."
            )
        return [_labelled(case, self._inputs[case.id]) for case in cases if case.id in self._inputs]


def _part_of(video: Video) -> tuple[str, str, int]:
    return video.group, video.cad, video.part


def _labelled(case: Case[Video], inputs: Inputs) -> Case[Video]:
    active, touch = inputs.evidence.active, inputs.evidence.touch
    has = {"masks": inputs.evidence.masks, "hand": touch, "active_frames": len(active)}
    has["contact_vertex"] = touch is not None and touch.vertex is not None
    labels = {**case.labels, **{need: "given" for need, given in has.items() if given}}
    return replace(case, labels=labels, sizes={"active_label_coverage": len(active)})
