"""The `body` protocol: position, pose, trajectory and temporal errors of one human per sequence."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from vitruv.digest import short_digest
from vitruv.errors import listing
from vitruv.formats.files import files_by_stem
from vitruv.harness import About, Case, Example, Metric, Protocol, Record, Result, Trial
from vitruv.harness.panels import Panel
from vitruv.protocols.body import arctic_splits
from vitruv.protocols.body.catalogue import IN_OWN_WORLD, PAPER_TABLES, SPIN, WORLD, catalogue
from vitruv.protocols.body.datasets import VIDEO_SPLITS
from vitruv.protocols.body.example import write_body_example
from vitruv.protocols.body.layouts import LAYOUTS
from vitruv.protocols.body.options import SPIN_SPLIT, BodyOptions, reader_of
from vitruv.protocols.body.predictions import IS_ORIENTED, OTHER_UP, OWN_DEPTH, OWN_WORLD
from vitruv.protocols.body.preview import preview_sequence
from vitruv.protocols.body.scoring import score_sequence
from vitruv.protocols.body.truth import Truth, read_case
from vitruv.things.humans import Human
from vitruv.things.skeletons import GROUPS

SPLITS = {split.name: split for split in (*VIDEO_SPLITS, *arctic_splits.ARCTIC_SPLITS)}
NAMES = [metric.name for space in ("world", "camera") for metric in catalogue(space)]
LIMITS = {
    OWN_WORLD: (
        "the prediction's world has its own origin and heading (own_world)",
        {name for name in NAMES if name not in IN_OWN_WORLD},
    ),
    OWN_DEPTH: (
        "the method's depths assume a fixed focal length",
        {"root_translation_error", *(name for name in NAMES if name.startswith("camera_"))},
    ),
    OTHER_UP: ("the method's world does not have the ground truth's `up_axis`", {"foot_slide"}),
}
"""What can be true of a prediction's space, and the metrics that it rules out."""


class Body(Protocol[BodyOptions, Truth]):
    name = "body"
    version = 2
    title = "Position, pose, trajectory and temporal errors of a reconstructed human (as on 3DPW, EMDB and RICH)"
    layout = """\
GT/<case>.npz, PRED/<case>.npz, in metres, each with geometry or parameters
  geometry     joints (T, J, 3); optionally skeleton, vertices (T, V, 3) and root_orient (T, 3)
  parameters   poses of SMPL, SMPL-H or SMPL-X, or global_orient, body_pose and the rest; trans (T, 3),
               betas (B) or (T, B); optionally gender, expression, v_template; needs --model
  SAM 3D Body  pred_keypoints_3d (T, 70, 3) and pred_cam_t (T, 3)
  either       fps (required in GT); optionally valid (T), units, space
  GT only      optionally cluster, root_joints, vertex_joint, and foot_contact (T, F) with up_axis and
               foot_joints or foot_vertices
  PRED only    optionally frame_ids (T): the frame that each row is
GT as downloaded, with --split
  3DPW         GT/sequenceFiles/test/<video>.pkl; a case is <video>_<person>
  EMDB         GT/P<n>/<video>/P<n>_<video>_data.pkl; a case is P<n>_<video>
  ARCTIC       GT/raw_seqs/<subject>/<sequence>.smplx.npy; a case is <subject>_<sequence>_<view>
PRED as written, named for the video or the case
  WHAM         PRED/<video>/wham_output.pkl
  GVHMR        PRED/<video>/hmr4d_results.pt; needs --vertex-map and --regressor
  TRAM         PRED/smpl/<video>.npz and, for world space, PRED/camera/<video>.npz
  4D-Humans    PRED/demo_<video>.pkl, or under PRED/results/"""
    layouts = LAYOUTS
    catalogue = catalogue("<space>", ("<group>",))
    options_type = BodyOptions
    example = Example(write_body_example)
    about = About(
        citation="Shin, Kim, Halilaj and Black. "
        "WHAM: Reconstructing World-grounded Humans with Accurate 3D Motion. CVPR 2024.",
        bibtex="""\
@inproceedings{shin2024wham,
  title = {{WHAM}: Reconstructing World-grounded Humans with Accurate {3D} Motion},
  author = {Shin, Soyong and Kim, Juyong and Halilaj, Eni and Black, Michael J.},
  booktitle = {IEEE/CVF Conference on Computer Vision and Pattern Recognition (CVPR)},
  year = {2024}
}""",
        case_noun="sequence",
        released_note="Tables made with WHAM's code compare with the released figure where there is one.",
        paper=PAPER_TABLES,
    )

    def schedule(self) -> Sequence[Case[Truth]]:
        options, reader = self.options, reader_of(self)
        if options.split:
            cases = SPLITS[options.split].schedule(self)
        else:
            cases = self.read_cases(files_by_stem(options.gt, [".npz"]), partial(read_case, reader, options.skeleton))
        if cases:
            self._note_truths([case.truth for case in cases])
            named = ((case.id, [f"in the ground truth, {text}" for text in case.truth.warnings]) for case in cases)
            self.findings.warn_of_cases(named)
        if reader.regressor:
            self.findings.signature["regressor"] = short_digest(reader.regressor)
        if SPLITS.get(options.split or "") in arctic_splits.ARCTIC_SPLITS:
            self.findings.notes.append(arctic_splits.NOTE)
        return cases

    def metrics(self, cases: Sequence[Case[Truth]]) -> Sequence[Metric]:
        truth, unavailable = cases[0].truth, self.findings.unavailable
        declared, skeleton = catalogue(truth.space), truth.skeleton
        for group in set(GROUPS) - set(skeleton.groups):
            names = [metric.name for metric in declared if metric.name.endswith(f"_{group}")]
            unavailable |= dict.fromkeys(names, f"the {skeleton.name} skeleton has no such group")
        if truth.space != "world":
            unavailable |= {metric.name: "the ground truth is in camera space" for metric in WORLD}
        return [metric for metric in declared if metric.name != SPIN.name or self.options.split == SPIN_SPLIT]

    def score(self, trial: Trial[Truth]) -> Record:
        record = score_sequence(trial.prediction, self._true_human(trial), is_probed=trial.is_probed)
        for limit in trial.prediction.limits:
            for name in LIMITS[limit][1]:
                record.values.pop(name, None)
                record.extremes.pop(name, None)
        return record

    def finalize(self, results: Sequence[Result[Truth]]) -> None:
        """Errors over only some of the scored cases would flatter or harm a method, so one limit holds for all."""
        findings, declared = self.findings, {metric.name for metric in catalogue(results[0].case.truth.space)}
        if tracks := [(r.case.id, r.seed, r.record.facts["tracks"]) for r in results if "tracks" in r.record.facts]:
            findings.details["tracks"] = [{"case": case, "seed": seed, "ids": ids} for case, seed, ids in tracks]
        if any(result.record.facts.get(IS_ORIENTED) for result in results):
            for record in (result.record for result in results if result.record.facts.get(IS_ORIENTED) is False):
                record.reason = record.reason or "no orientation errors: it has no `root_orient`"
        for limit, (reason, names) in LIMITS.items():
            limited = [result.case.id for result in results if limit in result.record.facts]
            if limited:
                findings.unavailable |= dict.fromkeys(sorted(names & declared), reason)
            if 0 < len(limited) < sum("coverage" in result.record.values for result in results):
                findings.warnings.append(
                    f"Only for some predictions ({listing(dict.fromkeys(limited))}), {reason}. "
                    "The metrics that this rules out are unavailable for all."
                )

    def preview(self, trial: Trial[Truth], record: Record) -> Sequence[Panel]:
        truth = trial.case.truth
        scored = np.empty(0, np.intp) if record.valid is None else truth.frames[record.valid]
        return preview_sequence(truth, self._true_human(trial), trial.prediction, scored, self.context.detail)

    def _true_human(self, trial: Trial[Truth]) -> Human:
        return reader_of(self).read(trial.opened.enter_context(trial.case.truth.open()), self.options.skeleton)

    def _note_truths(self, truths: Sequence[Truth]) -> None:
        findings, first = self.findings, truths[0]
        shared = {
            "space": [truth.space for truth in truths],
            "skeleton": [f"{truth.skeleton.name}, {truth.skeleton.count} joints" for truth in truths],
        }
        for what, found in shared.items():
            findings.details[what] = found[0]
            if other := next((index for index, value in enumerate(found) if value != found[0]), None):
                findings.problems.append(
                    f"The {what} is {found[0]} in {first.path} and {found[other]} in {truths[other].path}.\n"
                    "All cases must share it. Convert the files, or score each kind apart with --manifest."
                )
        # A prediction's own model describes that method, so it stays out of the signature.
        if models := {name: digest for truth in truths for name, digest in truth.models.items()}:
            findings.signature["models"], findings.details["models"] = short_digest(models), models
        findings.details["fps"] = sorted({truth.fps for truth in truths})
        if feet := sorted({str(truth.feet) for truth in truths if truth.feet}):
            findings.details["foot points"] = feet
