"""A `3dhoi` prediction: a folder of meshes as the published methods write it, or the same numbers as arrays."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vitruv.arrays import Array, Ints, as_floats
from vitruv.errors import BadFileError
from vitruv.formats.files import decoding, files_by_stem, named
from vitruv.formats.mesh_files import without_unused
from vitruv.formats.near_misses import misnamed_files, near_miss_warnings
from vitruv.formats.npz_keys import read_array, require_shape
from vitruv.formats.numpy_files import Archive, Loaded
from vitruv.formats.text import read_json
from vitruv.geometry import Mesh
from vitruv.harness import Case, Files, Found, Layout, Reading, Record, Trial, require_names, require_no_surplus
from vitruv.protocols.articulated.dataset import video_folders
from vitruv.protocols.articulated.hoi_files import (
    CONVENTIONS,
    JOINT,
    JOINT_KEYS,
    SIDES,
    Meshes,
    Truth,
    find_meshes,
    from_files,
)
from vitruv.protocols.articulated.hoi_scoring import VideoErrors
from vitruv.things.meshes import require_surface

KEYS = (*(f"{side}_{kind}" for side in SIDES for kind in ("vertices", "faces")), *JOINT_KEYS)


class Prediction(NamedTuple):
    meshes: Meshes
    joint: Any
    """As JSON holds it, or why it cannot be read. None if there is none."""


def with_joint(options: Any, trial: Trial[Truth]) -> VideoErrors:
    """The errors that need no mesh."""
    errors = VideoErrors(trial.case.truth)
    errors.add_joint(trial.prediction.joint, CONVENTIONS[options.method], options.step)
    if errors.suggests_other_layout:
        errors.warnings.append(
            f"the length of `motion_state` does not suit --method {options.method} with --step {options.step}. "
            "If either is wrong, the meshes are paired with the wrong frames too."
        )
    return errors


class _Skimmed(Layout):
    settles_status = True

    def skim(self, protocol: Any, trial: Trial[Truth]) -> Record:
        errors = with_joint(protocol.options, trial)
        errors.add_meshes(trial.case.id, trial.prediction.meshes, measures=False)
        return errors.outcome()


class Folders(_Skimmed):
    text = """\
PRED/<group>/<video>/  axis_origin_pred.json, with axis, origin and motion_state, and by --method:
  cubeopt   00000_obj.obj, 00000_part.obj      numbered by scored frame; radians
  d3d       00000.obj, part_meshes/00000.obj   numbered by video frame; degrees
  ditto     00000_obj.obj, 00000_part.obj      numbered by video frame; radians
  3dadn     Mesh_Preds/00000.obj, for both     numbered by video frame; radians"""

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Truth]]) -> Iterator[Found]:
        options, frames = protocol.options, {case.id: len(case.truth.state) for case in cases}
        for name, folder in video_folders(place).items():
            if name not in frames:
                yield Found(name, (folder,))
                continue
            files = find_meshes(folder, CONVENTIONS[options.method], frames[name], options.step)
            if os.path.lexists(joint := named(folder, JOINT)):
                files[JOINT, 0] = joint
            else:
                protocol.findings.warnings += misnamed_files(folder, [JOINT])
            yield Found(name, tuple(files.values()), list(files) or None, where=str(folder))

    def set_up(self, protocol: Any, cases: Sequence[Case[Truth]], trials: Sequence[Trial[Truth]]) -> None:
        if {side for trial in trials for side, _ in trial.data} == {JOINT}:
            warning = f"No mesh is named as --method {protocol.options.method} expects. Is it the right one?"
            protocol.findings.warnings.append(warning)

    def read(self, protocol: Any, trial: Trial[Truth]) -> Reading:
        files = dict(zip(trial.data, trial.files, strict=True))
        try:
            joint = read_json(files.pop((JOINT, 0))) or {} if (JOINT, 0) in files else None
        except BadFileError as error:
            joint = error
        return Reading(Prediction(from_files(files), joint))


class Packed(_Skimmed):
    text = """\
or PRED/<video>.npz    object_vertices (T, N, 3), object_faces (F, 3), part_vertices, part_faces,
                       axis (3), origin (3), motion_state (T); rows and units by --method, as above"""
    takes_arrays = True

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Truth]]) -> Iterator[Found]:
        return (Found(name, (path,)) for name, path in files_by_stem(place, [".npz"]).items())

    def read(self, protocol: Any, trial: Trial[Truth]) -> Reading:
        archive, frames, meshes = trial.archive(), len(trial.case.truth.state), {}
        stride = 1 if CONVENTIONS[protocol.options.method].is_strided else protocol.options.step
        for side, faces in _faces(archive).items():
            vertices = archive.array(f"{side}_vertices")
            require_no_surplus(archive.path, len(vertices), frames * stride)
            for frame, points in enumerate(vertices[::stride]):
                meshes[side, frame] = partial(
                    _mesh, archive.path, f"frame {frame * stride} of the {side}", points, faces
                )
        joint = {key: as_floats(archive.array(key)).tolist() for key in JOINT_KEYS if key in archive}
        record = Record(warnings=near_miss_warnings("its file", "key", archive, KEYS))
        return Reading(Prediction(meshes, joint), record)

    def files(self, case: str, given: Loaded) -> Files:
        require_names(given, KEYS)
        _faces(given)
        return {f"{case}.npz": given.values}


def _faces(archive: Archive) -> dict[str, Ints]:
    """Of each side that is given, once every shape is checked."""
    if any(key in archive for key in JOINT_KEYS):
        require_shape(archive, "origin", (3,))
    for key, shape in (("axis", (3,)), ("motion_state", ("T",))):
        if key in archive:
            require_shape(archive, key, shape)
    found = {}
    for side in SIDES:
        if f"{side}_vertices" in archive or f"{side}_faces" in archive:
            count = require_shape(archive, f"{side}_vertices", ("T", "N", 3))[1]
            faces = read_array(archive, f"{side}_faces", ("F", 3))
            with decoding(archive.path, f"a mesh in `{side}_faces`"):
                found[side] = Mesh.of(np.broadcast_to(0.0, (count, 3)), faces).faces
    return found


def _mesh(path: Path, what: str, vertices: Array, faces: Ints) -> Mesh:
    with decoding(path, f"a mesh in {what}"):
        mesh = without_unused(as_floats(vertices), faces)
    require_surface(path, mesh)
    return mesh
