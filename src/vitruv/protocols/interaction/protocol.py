"""The `interaction` protocol: one human and one articulated object per sequence."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from vitruv.digest import digest
from vitruv.errors import BadFileError, SetupError, listing, quoted, remedy
from vitruv.formats.files import files_by_stem, referenced
from vitruv.formats.numpy_files import Npz
from vitruv.formats.validation import AnyCase
from vitruv.geometry.rotations import is_rotation
from vitruv.harness import (
    OF_METHOD,
    UNSIGNED,
    About,
    Case,
    Example,
    Grouping,
    Metric,
    Options,
    Protocol,
    Record,
    Result,
    Trial,
)
from vitruv.harness.panels import Panel
from vitruv.protocols.interaction.across_cases import require_same_parts, withhold_coarse_volume
from vitruv.protocols.interaction.catalogue import ABSENT, CATALOGUE, CLAIMS, CONSISTENCY
from vitruv.protocols.interaction.example import write_interaction_example
from vitruv.protocols.interaction.layout import Sequences
from vitruv.protocols.interaction.manifest import Entry, manifest_of, manifest_path
from vitruv.protocols.interaction.preview import Scene, preview_sequence
from vitruv.protocols.interaction.scoring import score_trial
from vitruv.protocols.interaction.truth import Truth, read_reference, surveyed
from vitruv.things.objects import ROTATION_WITHIN, ArticulatedObject, Colliders, Enclosure
from vitruv.things.skeletons import SkeletonName

PROVENANCES = {
    "independent": "The contact labels are independent of the method.",
    "input": "The method could see the contact labels, so the gaps show input consistency, not accuracy.",
}


class InteractionOptions(Options):
    model: Annotated[Path | None, UNSIGNED] = Field(
        None, description="The folder of SMPLX_NEUTRAL.npz and its like, for parameters."
    )
    skeleton: Annotated[Annotated[SkeletonName, AnyCase] | None, UNSIGNED] = Field(
        None, description="The joint order of true files that name none."
    )
    pred_skeleton: Annotated[Annotated[SkeletonName, AnyCase] | None, OF_METHOD] = Field(
        None, description="The joint order of predictions that name none."
    )


Audited = tuple[ArticulatedObject, Enclosure]


class Interaction(Protocol[InteractionOptions, Truth]):
    name = "interaction"
    version = 2
    title = "Pose, shape, contact, penetration and support of a human and an articulated object (vitruv's own)"
    layout = """\
GT/manifest.json   {"cases": [{"id": ..., "urdf": ...}, ...]}; optionally contact_provenance, settings
GT/<id>.npz        frames (T); optionally fps, valid (T), a human, an object, surface_points (N, 3), and
  labels           contact (T, 2, L) with left_hand and right_hand
  support          ground (4) with supported (T, 2)
  the video        camera (3, 3) with object_mask or human_mask (T, H, W), or keypoints (T, K, 2)
PRED/<id>.npz      a human, an object or both; optionally contact (T, 2, L), surface_points (M, 3),
                   valid (T), frame_ids (T)
In metres and radians, for L links and J movable joints:
  a human          human_vertices (T, V, 3), human_joints (T, K, 3) or both; or, with --model,
                   poses (T, 165), trans (T, 3), betas (B)
  an object        object_rotation (T, 3, 3), object_translation (T, 3), joint_state (T, J); optionally object_scale"""
    layouts = (Sequences(),)
    catalogue = CATALOGUE
    options_type = InteractionOptions
    about = About(case_noun="sequence", cluster_noun="object", grouping=Grouping("category"))
    example = Example(write_interaction_example)

    def schedule(self) -> Sequence[Case[Truth]]:
        manifest, findings, wanted = manifest_of(self), self.findings, self.context.wanted
        entries = {entry.id: entry for entry in manifest.cases}
        urdfs = sorted({entry.urdf for entry in manifest.cases if wanted is None or entry.id in wanted})
        objects = self.context.gather(self._read_object, urdfs, "Reading the objects")
        cases = self.read_cases(entries, partial(self._read_case, files_by_stem(self.options.gt, [".npz"]), objects))
        findings.warn_of_cases((case.id, case.truth.warnings) for case in cases)
        self._report_objects(objects)

        findings.signature |= {name: str(value) for name, value in manifest.settings}
        findings.details["settings"] = manifest.settings.model_dump()
        findings.notes.append("No official evaluator exists: this protocol is vitruv's own, not a published one.")
        if any("labels" in case.labels for case in cases):
            if provenance := manifest.contact_provenance:
                findings.signature["labels"] = findings.details["contact_provenance"] = provenance
                findings.notes.append(PROVENANCES[provenance])
            else:
                findings.problems.append(
                    f"{manifest_path(self)} has no `contact_provenance`, which `contact` labels need.\n"
                    'Set it to "input" if the method could see them, and else to "independent".'
                )
        if any(metric.applies_to(case, "") for case in cases for metric in CONSISTENCY):
            findings.notes.append("Mask IoU and reprojection error are self-consistency with the video, not accuracy.")
        return cases

    def metrics(self, cases: Sequence[Case[Truth]]) -> Sequence[Metric]:
        unavailable = self.findings.unavailable
        for metric in CATALOGUE:
            having = cases
            for need in metric.where:
                if not (having := [case for case in having if need in case.labels]):
                    unavailable.setdefault(metric.name, ABSENT[need])
        reason = None
        if manifest_of(self).contact_provenance != "independent":
            reason = "it needs independent labels, and these were an input"
        elif self.context.method.contact_provenance in ("gt", "human_reviewed"):
            reason = f"the method's contacts are `{self.context.method.contact_provenance}`, not a prediction"
        unavailable |= {metric.name: reason for metric in CLAIMS if reason and metric.name not in unavailable}
        return CATALOGUE

    def score(self, trial: Trial[Truth]) -> Record:
        truth = trial.case.truth
        return score_trial(trial, self._colliders(truth.shape, truth.enclosure), manifest_of(self).settings)

    def finalize(self, results: Sequence[Result[Truth]]) -> None:
        findings = self.findings
        require_same_parts(results, findings)
        withhold_coarse_volume(results, findings)
        doubted: dict[str, dict[str, None]] = {}
        for result in results:
            facts = result.record.facts
            result.record.values |= result.case.truth.constants
            if "model" in facts:
                findings.details.setdefault("models", {}).update([facts["model"]])
            for doubt in facts.get("doubts", ()):
                doubted.setdefault(doubt, {})[result.case.id] = None
        for doubt, names in doubted.items():
            findings.doubt(f"{listing(names)}: {doubt}")

    def preview(self, trial: Trial[Truth], record: Record) -> Sequence[Panel]:
        truth, pred = trial.case.truth, trial.prediction
        rules = self._colliders(truth.shape, truth.enclosure), manifest_of(self).settings
        if pred and record.valid is not None:
            return preview_sequence(Scene(pred.reference, pred, pred.valid_frames(record), *rules), self.context.detail)
        with Npz(truth.path) as archive:
            alone = Scene(truth.reference(self, archive), None, truth.scheduled[:0], *rules)
            return preview_sequence(alone, self.context.detail)

    @cached_property
    def _colliders(self) -> Callable[[ArticulatedObject, Enclosure], Colliders]:
        return lru_cache(self.context.workers.jobs + 1)(Colliders.of)

    def _read_object(self, urdf: str) -> Audited:
        manifest = manifest_of(self)
        with remedy(f"Repair the object, or {manifest_path(self)}. Its `urdf` paths are relative to --gt."):
            shape = ArticulatedObject.read(referenced(self.options.gt, urdf), manifest.gltf_up)
        return shape, Enclosure.of(shape.volumes, manifest.settings.inside, manifest.settings.max_unresolved)

    def _report_objects(self, objects: Mapping[str, Audited]) -> None:
        findings, faults = self.findings, {}
        for urdf, (shape, enclosure) in objects.items():
            if absent := shape.linkage.absent_meshes:
                findings.warnings.append(f"{urdf} is scored without the meshes that do not exist: {listing(absent)}.")
            if enclosure.fault:
                faults[urdf] = enclosure.fault
        findings.details["inside"] = {
            urdf: {"rule": enclosure.rule, "unresolved": enclosure.unresolved, "passed": not enclosure.fault}
            for urdf, (_, enclosure) in objects.items()
        }
        if faults:
            findings.details["failed audits"] = faults
            failed = listing((f"{urdf} ({fault})" for urdf, fault in faults.items()), 3)
            advice = "Give such an object closed <collision> meshes"
            if manifest_of(self).settings.inside == "closed":
                advice += ', or try `"inside": "vote"` under `settings` in manifest.json'
            findings.warnings.append(f"Penetration leaves out the cases of {failed}. {advice}.")

    def _read_case(
        self, files: Mapping[str, Path], objects: Mapping[str, Audited], name: str, entry: Entry
    ) -> Case[Truth]:
        if entry.urdf not in objects:
            raise SetupError  # its problem is noted already
        (shape, enclosure), symmetries = objects[entry.urdf], entry.transforms()
        if name not in files:
            raise BadFileError(manifest_path(self), f"the case {quoted(name)} has no .npz file of that name beside it")
        if len(symmetries) > 1 and shape.linkage.columns:
            raise BadFileError(manifest_path(self), f"{quoted(name)} has symmetries, but its object has movable joints")
        if not is_rotation(symmetries[:, :3, :3], ROTATION_WITHIN).all():
            raise BadFileError(manifest_path(self), f"a symmetry of {quoted(name)} is not a rotation and a shift")
        with Npz(files[name]) as archive:
            reference, content, warnings = surveyed(read_reference(self, archive, shape), shape)
        constants = {"penetration_audited": float(not enclosure.fault)}
        if reference.contact is not None:
            constants["label_coverage"] = float(np.mean(reference.contact[reference.scheduled] != -1))
        inputs = reference.inputs(shape, symmetries)
        inputs |= {"solid": not enclosure.fault, "volume_pitch": manifest_of(self).settings.volume_pitch is not None}
        content = digest(content, shape.digest, symmetries)
        truth = Truth(
            content,
            files[name],
            shape,
            enclosure,
            symmetries,
            reference.scheduled,
            constants,
            warnings,
            reference.worth_keeping(),
        )
        labels = {need: "given" for need, is_given in inputs.items() if is_given}
        return Case(name, truth, cluster=entry.cluster or entry.urdf, group=entry.category or "", labels=labels)
