"""MotionFix's own files: its test set as a joblib pickle, and the `<id>.npy` that its generator writes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vitruv.arrays import Array, all_finite
from vitruv.digest import digest
from vitruv.errors import BadFileError, remedy
from vitruv.formats.files import decoding, identifier
from vitruv.formats.numpy_files import Loaded, read_npy
from vitruv.formats.pickles import read_joblib
from vitruv.geometry.rotations import rotation_from_6d, rotation_from_axis_angle
from vitruv.harness import Case, Files, Found, Record, Trial, require_names
from vitruv.harness.panels import Playback
from vitruv.protocols.motion import plausibility
from vitruv.protocols.motion.encoding import Need, embed_truth
from vitruv.protocols.motion.layouts.folders import Gallery, Motion, MotionFolders, checked_features, given_motion
from vitruv.protocols.motion.preview import posed_edit
from vitruv.protocols.motion.shapes import ShapeError

if TYPE_CHECKING:
    from vitruv.protocols.motion.encoders import Encoders

WIDTH = 135
PLACE, ROOT, JOINTS = slice(0, 3), slice(3, 9), slice(9, WIDTH)
BESIDE = ("_source", "_target")
"""The generator also writes these beside each prediction."""


@dataclass(frozen=True)
class Edit:
    sides: dict[str, tuple[Array, Array]]
    """The source's and the target's (T, 66) rotations and (T, 3) translation."""
    text: str = field(compare=False)

    def pose(self, side: str) -> Array:
        """In the form of a prediction."""
        rotations, translation = self.sides[side]
        two_rows = rotation_from_axis_angle(rotations.reshape(-1, 22, 3))[..., :2, :]
        return np.concatenate([translation, two_rows.reshape(len(rotations), -1)], axis=1)


def pose_features(pose: Array) -> Array:
    """(T, 135) -> (T, 135) float32: the step as the previous frame's root sees it, the joints, and the root."""
    steps = np.zeros((len(pose), 3))
    moves = np.diff(pose[:, PLACE].astype(np.float64), axis=0)
    steps[1:] = np.einsum("tji,tj->ti", rotation_from_6d(pose[:-1, ROOT]), moves)
    return np.concatenate([steps, pose[:, JOINTS], pose[:, ROOT]], axis=1, dtype=np.float32)


class MotionFixFiles(MotionFolders):
    text = """\
Motions, with --encoder:
  GT, as released        motionfix_test.pth.tar
  PRED/<id>.npy          TMED's dict with `pose`, or that array: (T, 135), a translation and 22 rotations in 6D.
                         Several runs are PRED/run_00/<id>.npy and so on"""
    batch_size = 48
    galleries = ("source", "target")

    def read_truths(self, protocol: Any) -> dict[str, Edit]:
        path, wanted, edits = protocol.options.gt, protocol.context.wanted, {}
        if not isinstance(content := read_joblib(path), dict):
            raise BadFileError(path, "it is not a dict of edits by id")
        for key, entry in content.items():
            name = identifier(str(key))
            if wanted is None or name in wanted:
                with protocol.findings.gathering(), remedy("Repair it, or leave the case out with --manifest."):
                    edits[name] = _read_edit(path, name, entry)
                if name not in edits:
                    protocol.findings.broken_cases.add(name)
        return edits

    def need(self, protocol: Any) -> Need:
        return Need("MotionFix", WIDTH)

    def find_in(self, protocol: Any, folder: Path, seed: str) -> Iterator[Found]:
        return (found for found in super().find_in(protocol, folder, seed) if not found.case.endswith(BESIDE))

    def files(self, case: str, given: Loaded) -> Files:
        require_names(given, ["motion"])
        return {f"{case}.npy": _as_pose(given.path, given.array("motion"))}

    def read_motion(self, protocol: Any, trial: Trial[Edit], record: Record) -> Motion | None:
        if protocol.options.real:
            return Motion(pose_features(trial.case.truth.pose("target")))
        pose = _as_pose(trial.files[0], read_npy(trial.files[0])) if trial.files else given_motion(trial)[1]
        features = pose_features(pose[: len(trial.case.truth.sides["target"][0])])
        motion = checked_features(trial, pose, features, record)
        if motion is not None and self.is_watched(protocol, trial.case.id):
            record.facts["build"] = plausibility.of_rotations(features[:, 3:])
        return motion

    def embed_galleries(
        self, protocol: Any, encoders: "Encoders", wanted: Sequence[tuple[str, None]]
    ) -> dict[Gallery, Array]:
        edits = self.truths(protocol)
        keys = {(name, side, None): digest(edits[name].sides[side]) for name, _ in wanted for side in self.galleries}

        def embed(batch: Sequence[Gallery]) -> Array:
            return encoders.motions([pose_features(edits[name].pose(side)) for name, side, _ in batch])

        return {**embed_truth(protocol, encoders, keys, embed)}

    def true_build(self, protocol: Any, truth: Edit) -> plausibility.Build:
        return {"rotation_fault": 0}

    def playbacks(self, protocol: Any, trial: Trial[Edit]) -> list[Playback]:
        edit, edited = trial.case.truth, trial.prediction and trial.prediction.features
        detail, sides = protocol.context.detail, ("target", "source")
        return [posed_edit(edit.text, side, pose_features(edit.pose(side)), edited, detail) for side in sides]

    def caption(self, protocol: Any, case: Case[Any], seed: str) -> str:
        return str(case.truth.text)


def _as_pose(path: Path, content: Any) -> Array:
    if isinstance(content, dict):
        if "pose" not in content:
            raise BadFileError(path, f"its dict has no `pose`, but {', '.join(map(str, list(content)[:9]))}")
        content = content["pose"]
    if not isinstance(content, np.ndarray) or content.dtype.kind not in "iuf":
        raise BadFileError(path, "it is not an array of numbers")
    if content.shape[1:] != (WIDTH,) or not len(content):
        raise ShapeError.of(path, content, f"(T, {WIDTH})")
    return content


def _read_edit(path: Path, name: str, entry: Any) -> Edit:
    sides = {}
    with decoding(path, f"MotionFix's data: {name} should have `motion_source` and `motion_target`"):
        for side in MotionFixFiles.galleries:
            rotations, translation = (np.asarray(entry[f"motion_{side}"][key], np.float32) for key in ("rots", "trans"))
            sides[side] = rotations, translation
    for side, (rotations, translation) in sides.items():
        if rotations.shape[1:] != (66,) or translation.shape != (len(rotations), 3) or not len(rotations):
            shapes = f"{rotations.shape} and {translation.shape}"
            raise BadFileError(path, f"the {side} of {name} has `rots` and `trans` of {shapes}, not (T, 66) and (T, 3)")
        if not (all_finite(rotations) and all_finite(translation)):
            raise BadFileError(path, f"the {side} of {name} is not finite")
    return Edit(sides, str(entry.get("text", "")))
