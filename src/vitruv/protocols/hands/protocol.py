"""The `hands` protocol."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vitruv.errors import BadFileError
from vitruv.formats.files import identifier, named
from vitruv.formats.json_points import point_sets_in, read_items
from vitruv.formats.text import read_text
from vitruv.harness import Case, Example, Options, Protocol, Record, Result, Status, Trial
from vitruv.harness.panels import Panel, Playback, Track
from vitruv.metrics.hand_pose import hand_errors
from vitruv.metrics.slips import points_probe
from vitruv.protocols.hands.catalogue import ABOUT, CATALOGUE, OF_MESH, OF_VERTICES
from vitruv.protocols.hands.example import write_hands_example
from vitruv.protocols.hands.layout import Hand, PredJson
from vitruv.things.skeletons import SKELETONS

DATASETS = {3960: "freihand", 11524: "ho3d", 20137: "ho3d"}
SKELETON = {"freihand": SKELETONS["mano-openpose"], "ho3d": SKELETONS["mano"]}
ORDERS = {
    f"its joints were in the order of `{own.name}`": true.order_in(own)
    for own, true in zip(SKELETON.values(), reversed(SKELETON.values()), strict=True)
}


class Hands(Protocol[Options, Hand]):
    name, version, title = "hands", 1, "Hand pose and shape, on FreiHAND or HO3D"
    layout = """\
GT/evaluation_xyz.json      (N, 21, 3), in metres
GT/evaluation_verts.json    (N, 778, 3)
GT/evaluation.txt           optionally, <sequence>/<frame> for each sample"""
    layouts, catalogue, about, example = (PredJson(),), CATALOGUE, ABOUT, Example(write_hands_example)

    def schedule(self) -> Sequence[Case[Hand]]:
        xyz, verts, text = (named(self.options.gt, f"evaluation{end}") for end in ("_xyz.json", "_verts.json", ".txt"))
        joints, vertices = (list(point_sets_in(read_items(path))) for path in (xyz, verts))
        lines = read_text(text).replace("\\", "/").split() if text.exists() else map(str, range(len(joints)))
        self.samples, cases = list(dict.fromkeys(map(identifier, lines))), []
        for path, count in ((verts, len(vertices)), (text, len(self.samples))):
            if count != len(joints):
                raise BadFileError(path, f"it has {count:,} distinct samples, and {xyz.name} has {len(joints):,}")
        for name, own, mesh in zip(self.samples, joints, vertices, strict=True):
            if (
                not isinstance(mesh, np.ndarray)
                or not mesh.any()
                or len(mesh) != len(cases[0].truth[1] if cases else mesh)
            ):
                raise BadFileError(verts, f"sample {name} is not a mesh of [x, y, z] rows, as long as the others")
            if not isinstance(own, np.ndarray) or (fault := Hand(own, mesh).fault()):
                raise BadFileError(
                    xyz, f"sample {name}: {fault.reason if isinstance(own, np.ndarray) else own or 'null'}"
                )
            cases.append(Case(name, Hand(own, mesh), name.rpartition("/")[0]))
        if (
            cases
            and not 0.03 < (size := np.median([np.ptp(case.truth.joints, axis=0).max() for case in cases[:99]])) < 1
        ):
            raise BadFileError(xyz, f"its hands are {size:.3g} long, so its unit is not the metre")
        self.findings.details["dataset"] = DATASETS.get(len(cases), "ho3d" if text.exists() else "freihand")
        if len(cases) not in DATASETS:
            sizes = "FreiHAND has 3,960, and HO3D 11,524 (v2) or 20,137 (v3)"
            self.findings.warnings.append(f"The ground truth has {len(cases):,} samples. {sizes}.")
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
                sides = trial.prediction.joints, trial.case.truth.joints
                record.probes = (points_probe("the joints", *sides, centred=True, is_sequence=False, orders=ORDERS),)
        return records

    def finalize(self, results: Sequence[Result[Hand]]) -> None:
        sound = [result for result in results if result.record.status == Status.OK]
        if not sound:
            return
        true, counts = len(sound[0].case.truth.vertices), Counter(result.record.facts["vertices"] for result in sound)
        usual = max(counts, key=lambda count: (counts[count], count == true, count))
        for result in sound:
            if (count := result.record.facts["vertices"]) != usual:
                found = f"{count} vertices" if count else "no mesh, or one that is collapsed to a point"
                result.record = Record(Status.INVALID, f"it has {found}, and most samples have {usual} vertices")
        if usual != true:
            why = f"the meshes have {usual} vertices, not {true}" if usual else "the meshes are absent or all zeros"
            self.findings.unavailable |= dict.fromkeys(OF_VERTICES if usual else OF_MESH, why)
        depths = [(result.record.facts.get("z", 0), result.case.truth.joints[0, 2]) for result in sound]
        if np.median(depths, axis=0).prod() < 0:
            self.findings.warnings.append(
                "The median z of the predictions and that of the ground truth differ in sign. HO3D has OpenGL's axes, "
                "with y and z negated, and FreiHAND has OpenCV's."
            )

    def preview(self, trial: Trial[Hand], record: Record) -> Sequence[Panel]:
        bones, tracks = SKELETON[self.findings.details["dataset"]].bones, []
        for role, hand in (("truth", trial.case.truth), ("prediction", trial.prediction)):
            if hand:
                tracks.append(Track.of(role, role, hand.joints[None] - hand.joints[0], bones))
        return [Playback("The joints, with both wrists at the origin", [0], tracks, "-y")]
