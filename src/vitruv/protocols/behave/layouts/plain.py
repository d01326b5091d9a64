"""`<case>.npz` on both sides. Its predictions go with any ground truth, and can come from memory."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Ints, finite_rows
from vitruv.errors import BadFileError
from vitruv.formats.files import files_by_stem, identifier
from vitruv.formats.near_misses import near_miss_warnings
from vitruv.formats.npz_keys import read_array, read_flags, require_shape
from vitruv.formats.numpy_files import Archive, Loaded, Npz
from vitruv.geometry.meshes import Mesh
from vitruv.harness import Case, FilePerCase, Files, Reading, Record, Trial, require_names, require_no_surplus
from vitruv.protocols.behave.clips import Clip, Stored, Truth, first_rows
from vitruv.protocols.behave.correspondence import check_people, points_for_a_mesh, require_true_person
from vitruv.protocols.behave.options import BehaveRun
from vitruv.things.meshes import require_plausible_size
from vitruv.things.plausibility import collapsed
from vitruv.things.shape_hints import require_points

PARTS = ("human", "object")
MESH_KEYS = tuple(f"{part}_{kind}" for part in PARTS for kind in ("vertices", "faces"))
TRUE_KEYS = (*MESH_KEYS, "cluster", "contact")
PREDICTED_KEYS = (*MESH_KEYS, "human_points", "object_points", "frame_ids", "valid")


def plain_cases(protocol: BehaveRun) -> list[Case[Truth]]:
    def read(name: str, path: Path) -> Case[Truth]:
        clip = _true_clip(path)
        rows = protocol.options.scheduled(len(clip.own_rows))
        for part, stored in zip(PARTS, (clip.human, clip.object), strict=True):
            assert isinstance(stored, Stored)
            if len(broken := rows[(~finite_rows(stored.points) | collapsed(stored.points))[rows]]):
                raise BadFileError(path, f"`{part}_vertices` is not finite, or is one point, at frame {broken[0]}")
            require_plausible_size(path, stored.points[0], "m", f"the {part}")
        assert isinstance(clip.human, Stored)
        with Npz(path) as archive:
            held = identifier(archive.text("cluster")) if "cluster" in archive else ""
            protocol.findings.warnings += near_miss_warnings(path, "key", list(archive), TRUE_KEYS)
        truth = Truth(path, len(clip.own_rows), rows, partial(_true_clip, path), clip.human.points.shape[1])
        return Case(name, truth, held, held, size=len(rows))

    return protocol.read_cases(files_by_stem(protocol.options.gt, [".npz"]), read)


class Plain(FilePerCase):
    text = """\
PRED/<case>.npz, for any ground truth    human_vertices and object_vertices, optionally with their faces, or
                                         human_points and object_points; optionally frame_ids (T) or valid (T)"""
    takes_arrays = True

    def set_up(self, protocol: BehaveRun, cases: Sequence[Case[Any]], trials: Sequence[Trial[Any]]) -> None:
        def check(trial: Trial[Truth]) -> None:
            with Npz(trial.files[0]) as archive:
                _require_fit(archive, trial.case.truth)

        check_people(protocol, trials, check)

    def files(self, case: str, given: Loaded) -> Files:
        require_names(given, PREDICTED_KEYS)
        frames = len(_predicted_parts(given)[0].points)
        if "frame_ids" in given:
            _frame_ids(given, frames)
        if "valid" in given:
            read_flags(given, "valid", (frames,))
        return {f"{case}.npz": given.values}

    def read(self, protocol: BehaveRun, trial: Trial[Truth]) -> Reading:
        archive, truth = trial.archive(), trial.case.truth
        human, held = _predicted_parts(archive)
        if protocol.options.align != "unit":  # arrays from memory have not been through `set_up`
            _require_fit(archive, truth)
        clip = Clip(archive.path, human, held, _own_rows(archive, len(human.points), truth))
        if "valid" in archive:
            clip = clip.without(~read_flags(archive, "valid", (len(human.points),)))
        known = (*PREDICTED_KEYS, *TRUE_KEYS)
        return Reading(clip, Record(warnings=near_miss_warnings(archive.path.name, "key", list(archive), known)))


def _require_fit(archive: Archive, truth: Truth) -> None:
    if any(f"{part}_points" in archive and f"{part}_vertices" not in archive for part in PARTS):
        raise points_for_a_mesh(archive.path)
    require_true_person(archive, "human_vertices", truth, axes=(3,))


def _true_clip(path: Path) -> Clip:
    with Npz(path) as archive:
        for part in PARTS:
            require_shape(archive, f"{part}_faces", ("F", 3))
        human = _mesh(archive, "human", "T")
        frames, vertices, _ = human.points.shape
        contact = read_flags(archive, "contact", (frames, vertices)) if "contact" in archive else None
        return Clip(path, human, _mesh(archive, "object", frames), np.arange(frames), contact)


def _predicted_parts(archive: Archive) -> tuple[Stored, Stored]:
    def read(part: str, frames: int | str) -> Stored:
        if f"{part}_points" not in archive or f"{part}_vertices" in archive:
            return _mesh(archive, part, frames)
        require_points(archive, f"{part}_points", frames)
        return Stored(archive.array(f"{part}_points"), None, is_cloud=True)

    human = read("human", "T")
    return human, read("object", len(human.points))


def _mesh(archive: Archive, part: str, frames: int | str) -> Stored:
    found, count = require_points(archive, f"{part}_vertices", frames)
    if not found:
        raise BadFileError(archive.path, f"`{part}_vertices` has no frame")
    faces = None
    if f"{part}_faces" in archive:
        try:
            faces = Mesh.of(np.zeros((count, 3)), read_array(archive, f"{part}_faces", ("F", 3))).faces
        except ValueError as error:
            raise BadFileError(archive.path, f"`{part}_faces`: {error}") from None
    return Stored(archive.array(f"{part}_vertices"), faces)


def _frame_ids(archive: Archive, frames: int) -> Ints:
    ids = read_array(archive, "frame_ids", (frames,)).astype(np.float64)
    if not ((ids >= 0) & (ids < 2**53) & (ids == np.floor(ids))).all() or len(np.unique(ids)) < frames:
        raise BadFileError(archive.path, "`frame_ids` should hold distinct whole numbers from 0 on")
    return ids.astype(np.intp)


def _own_rows(archive: Archive, frames: int, truth: Truth) -> Ints:
    if "frame_ids" not in archive:
        require_no_surplus(archive.path, frames, truth.length)
        if frames == len(truth.rows) <= truth.rows[-1]:
            problem = f"it has {frames} frames, as many as are scheduled of the case's {truth.length}"
            raise BadFileError(archive.path, f"{problem}. Say which they are with `frame_ids`")
        return first_rows(frames, truth.length)
    ids = _frame_ids(archive, frames)
    if ids.max() >= truth.length:
        problem = f"`frame_ids` reach {ids.max()}, and the case's frames are 0 to {truth.length - 1}"
        raise BadFileError(archive.path, problem)
    rows = np.full(truth.length, -1)
    rows[ids] = np.arange(frames)
    return rows
