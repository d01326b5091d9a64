"""The `arctic` protocol: two MANO hands and a two-part object, frame by frame."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from vitruv.digest import file_digest
from vitruv.errors import listing
from vitruv.harness import About, Case, Example, Grouping, Metric, Protocol, Record, Result, Trial
from vitruv.harness.panels import Panel
from vitruv.protocols.arctic.cases import CaseFolder, Name
from vitruv.protocols.arctic.catalogue import BRIDGE_GATE, BY_OBJECT, CATALOGUE, NEED_MANO, NEEDING, PAPER_TABLE
from vitruv.protocols.arctic.clips import ENTITIES
from vitruv.protocols.arctic.coverage import require_the_same_parts
from vitruv.protocols.arctic.example import write_arctic_example
from vitruv.protocols.arctic.layouts import Geometry, Official
from vitruv.protocols.arctic.motion import Motion
from vitruv.protocols.arctic.options import ArcticOptions, assets_of, mano_digest, sources_in
from vitruv.protocols.arctic.preview import preview_panels
from vitruv.protocols.arctic.scoring import score_motion
from vitruv.protocols.arctic.truth import TRUE_KEYS, Truth, read_case

VALIDATION_CASES = {"p1": 272, "p2": 34}
LARGEST_DIAMETER = 3
"""Metres. An object in the hands that is larger than this is in another unit."""


class Arctic(Protocol[ArcticOptions, Truth]):
    name = "arctic"
    version = 2
    title = "Two hands and an articulated object (ARCTIC's consistent motion reconstruction)"
    layout = """\
official: a folder or a .zip, with its cases directly in it or under eval/ or <task>/eval/; needs --mano and --meta
  GT/<case>/targets/      targets.mano.{pose,beta,cam_t}.{r,l}.pt, targets.object.{rot,cam_t,radian}.pt,
                          targets.{is,left,right}_valid.pt
  GT/<case>/meta_info/    meta_info.{imgname,query_names}.pt
  PRED/<case>/preds/      pred.mano.{pose,beta,cam_t}.{r,l}.pt, pred.object.{rot,cam_t,radian}.pt
geometry: a folder of GT/<case>.npz or PRED/<case>.npz, in metres and radians
  both                    verts_{r,l} (T, Vh, 3), joints_{r,l} (T, 21, 3), obj_verts (T, Vo, 3), obj_angle (T)
  GT only                 obj_parts (Vo; 1 top, 2 bottom), obj_diameter, {is,left,right}_valid (T)
  PRED, for the hands     or else smplx_verts (T, 10475, 3) and smplx_joints (T, 55 or more, 3); see --bridge
  PRED may have only some of these: the hands' joints, their vertices, obj_verts, obj_angle
<case> is <subject>_<object>_<action>_<take>_<view>, such as s05_box_use_01_0"""
    layouts = (Official(), Geometry())
    catalogue = CATALOGUE
    options_type = ArcticOptions
    example = Example(write_arctic_example)
    about = About(
        citation="Fan, Taheri, Tzionas, Kocabas, Kaufmann, Black and Hilliges. "
        "ARCTIC: A Dataset for Dexterous Bimanual Hand-Object Manipulation. CVPR 2023.",
        bibtex="""\
@inproceedings{fan2023arctic,
  title = {{ARCTIC}: A Dataset for Dexterous Bimanual Hand-Object Manipulation},
  author = {Fan, Zicong and Taheri, Omid and Tzionas, Dimitrios and Kocabas, Muhammed and Kaufmann, Manuel and
    Black, Michael J. and Hilliges, Otmar},
  booktitle = {IEEE/CVF Conference on Computer Vision and Pattern Recognition (CVPR)},
  year = {2023}
}""",
        cluster_noun="object",
        released_note="Published tables and the leaderboard compare with mdev_released.",
        paper=(PAPER_TABLE,),
        grouping=Grouping("object"),
    )

    def schedule(self) -> Sequence[Case[Truth]]:
        findings, assets, wanted = self.findings, assets_of(self), self.context.wanted
        sources = sources_in(self, self.options.gt, TRUE_KEYS)
        if any(isinstance(source, CaseFolder) for name, source in sources.items() if wanted is None or name in wanted):
            findings.signature["mano"] = mano_digest(self)
            assets.require_meta()  # or each case would be reported as broken
        self.context.gate_is_open(BRIDGE_GATE)  # only the predictions show whether it is needed, so it is never idle
        cases = self.read_cases(sources, partial(read_case, assets))
        findings.warn_of_cases((c.id, [f"in the ground truth, {text}" for text in c.truth.warnings]) for c in cases)
        if large := [case.id for case in cases if case.truth.diameter > LARGEST_DIAMETER]:
            findings.warnings.append(
                f"{listing(large)}: the object's diameter is over {LARGEST_DIAMETER} m. All lengths must be in metres."
            )
        names = [Name.of(case.id) for case in cases]
        setups = {name.setup: case.id for name, case in zip(names, cases, strict=True) if name.setup}
        if len(setups) > 1:
            findings.problems.append(
                f"{self.options.gt} mixes the egocentric view 0 ({setups['p2']}) with views 1 to 8 ({setups['p1']}).\n"
                "They are two benchmarks, p2 and p1. Score each apart, with --manifest."
            )
        setup, split = "".join(setups) or "unknown", "+".join(sorted({name.split or "unknown" for name in names}))
        findings.signature |= {"setup": setup, "split": split}
        types = sorted({kind for case in cases for kind in case.truth.types})
        findings.details |= {"setup": setup, "split": split, "ground truth types": types}
        if setups:
            whole = VALIDATION_CASES.get(setup) if split == "val" else None
            part = f" ({len(cases)} of its {whole} cases)" if whole and len(cases) < whole else ""
            findings.notes.append(f"Setup {setup}, split {split}{part}.")
        return cases

    def metrics(self, cases: Sequence[Case[Truth]]) -> Sequence[Metric]:
        if not all(case.truth.object for case in cases):
            reason = "not every case is named as in s05_box_use_01_0, which tells its object"
            self.findings.unavailable |= {metric.name: reason for metric in BY_OBJECT}
        return self.catalogue

    def score(self, trial: Trial[Truth]) -> Record:
        if not any(frames.any() for frames in trial.prediction.known.values()):
            return Record()
        return score_motion(trial.prediction, self._true_motion(trial.case.truth), is_probed=trial.is_probed)

    def finalize(self, results: Sequence[Result[Truth]]) -> None:
        """Hand errors over only some of the cases could flatter a method, so one unbridged case rules them out."""
        findings, facts = self.findings, [result.record.facts for result in results]
        findings.details["prediction types"] = sorted({kind for fact in facts for kind in fact.get("types", ())})
        if parts := require_the_same_parts(results):
            for part in (part for part in NEEDING if part not in parts):
                findings.unavailable |= dict.fromkeys(NEEDING[part], f"no prediction has the {part}")
        if not any(fact.get("smplx") for fact in facts):
            return
        if self.options.bridge:
            findings.details |= {"hands": "bridged", "bridge sha256": file_digest(self.options.bridge)}
            findings.notes.append("The hands are bridged from SMPL-X, whose joints are not exactly MANO's.")
            if not self.context.gate_is_open(BRIDGE_GATE):
                findings.unavailable |= dict.fromkeys(NEED_MANO, f"the gate `{BRIDGE_GATE}` is not open")
        else:
            findings.unavailable |= dict.fromkeys(NEED_MANO, "SMPL-X hands need --bridge MANO_SMPLX_vertex_ids.pkl")

    def preview(self, trial: Trial[Truth], record: Record) -> Sequence[Panel]:
        if trial.prediction is None:
            return ()
        return preview_panels(trial.prediction, self._true_motion(trial.case.truth), self.context.detail)

    def _true_motion(self, truth: Truth) -> Motion:
        return Motion(truth.clip(), dict.fromkeys(ENTITIES, np.ones(truth.frames, bool)), truth, assets_of(self))
