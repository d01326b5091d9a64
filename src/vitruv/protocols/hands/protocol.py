"""The `hands` protocol."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vitruv.errors import counted
from vitruv.harness import Case, Example, Options, Protocol, Record, Result, Status, Trial
from vitruv.harness.panels import Panel
from vitruv.metrics.hand_pose import hand_errors
from vitruv.protocols.hands.catalogue import ABOUT, CATALOGUE, OF_MESH, OF_VERTICES
from vitruv.protocols.hands.example import write_hands_example
from vitruv.protocols.hands.layout import FileForEachHand, PredJson, true_hands
from vitruv.things.hand_drawing import hand_panels
from vitruv.things.hands import Hand
from vitruv.things.skeletons import SKELETONS, Skeleton
from vitruv.things.slips import joints_probe

DATASETS = {3960: "freihand", 11524: "ho3d", 20137: "ho3d"}


class Hands(Protocol[Options, Hand]):
    name = "hands"
    version = 1
    title = "Hand pose and shape, on FreiHAND or HO3D"
    layout = """\
GT/evaluation_xyz.json      (N, 21, 3), in metres
GT/evaluation_verts.json    (N, 778, 3)
GT/evaluation.txt           optionally, <sequence>/<frame> for each sample"""
    layouts = (PredJson(), FileForEachHand())
    catalogue = CATALOGUE
    about = ABOUT
    example = Example(write_hands_example)

    def schedule(self) -> Sequence[Case[Hand]]:
        cases = [Case(name, hand, name.rpartition("/")[0]) for name, hand in true_hands(self).items()]
        has_sequences = any(case.cluster for case in cases)
        self.findings.details["dataset"] = DATASETS.get(len(cases), "ho3d" if has_sequences else "freihand")
        if len(cases) not in DATASETS:
            sizes = "FreiHAND has 3,960, and HO3D 11,524 (v2) or 20,137 (v3)"
            self.findings.warnings.append(f"The ground truth has {counted(len(cases), 'sample')}. {sizes}.")
        return cases

    def extract(self, trials: Sequence[Trial[Hand]]) -> Sequence[Record]:
        records = [Record() for _ in trials]
        for count in {len(trial.prediction.vertices) for trial in trials}:
            alike = [index for index, trial in enumerate(trials) if len(trial.prediction.vertices) == count]
            sides = zip(*((*trials[index].prediction, *trials[index].case.truth) for index in alike), strict=True)
            errors = hand_errors(*map(np.array, sides))
            for index, row in zip(alike, np.column_stack(list(errors.values())).tolist(), strict=True):
                records[index].values = dict(zip(errors, row, strict=True)) | {"coverage": 1}
        for trial, record in zip(trials, records, strict=True):
            if trial.is_probed:
                pred, gt = trial.prediction.joints[None], trial.case.truth.joints[None]
                record.probes = (joints_probe(pred, gt, self._skeleton, is_placed=False),)
        return records

    def finalize(self, results: Sequence[Result[Hand]]) -> None:
        sound = [result for result in results if result.record.status == Status.OK]
        if not sound:
            return
        depths = [(result.record.facts["z"], result.case.truth.joints[0, 2]) for result in sound]
        if np.median(depths, axis=0).prod() < 0:
            self.findings.warnings.append(
                "The median z of the predictions and that of the ground truth differ in sign. HO3D has OpenGL's axes, "
                "with y and z negated, and FreiHAND has OpenCV's."
            )
        true, counts = len(sound[0].case.truth.vertices), Counter(result.record.facts["vertices"] for result in sound)
        usual = max(counts, key=lambda count: (counts[count], count == true, count))
        for result in sound:
            if (count := result.record.facts["vertices"]) != usual:
                found = f"{count} vertices" if count else "no mesh, or one that is collapsed to a point"
                result.record = Record(Status.INVALID, f"it has {found}, and most samples have {usual} vertices")
        if usual != true:
            why = f"the meshes have {usual} vertices, not {true}" if usual else "the meshes are absent or all zeros"
            self.findings.unavailable |= dict.fromkeys(OF_VERTICES if usual else OF_MESH, why)

    def preview(self, trial: Trial[Hand], record: Record) -> Sequence[Panel]:
        return hand_panels(trial.prediction, trial.case.truth, self._skeleton, self.context.detail)

    @property
    def _skeleton(self) -> Skeleton:
        return SKELETONS["mano" if self.findings.details["dataset"] == "ho3d" else "mano-openpose"]
