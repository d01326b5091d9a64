"""BEHAVE and InterCap as they are downloaded, with a mesh file for each frame, and what CHORE saves."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Ints
from vitruv.errors import BadFileError, SetupError, counted, listing
from vitruv.formats.files import entries, identifier, named, subfolders
from vitruv.formats.images import read_grey
from vitruv.formats.ply import read_ply
from vitruv.formats.text import read_json
from vitruv.harness import Case, Found, Layout, Reading, Trial
from vitruv.protocols.behave.clips import Clip, MeshFiles, Truth
from vitruv.protocols.behave.correspondence import check_people, other_person
from vitruv.protocols.behave.options import BehaveRun
from vitruv.things.meshes import read_mesh

RENAMED = {"chair": "chair", "ball": "sports ball"}
"""The folder of an object whose name contains the word."""
LEAST_VISIBLE_TENTHS = 3


def behave_cases(protocol: BehaveRun) -> list[Case[Truth]]:
    options, path = protocol.options, named(protocol.options.gt, "split.json")
    split = read_json(path)
    names = split.get("test") if isinstance(split, dict) else None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise BadFileError(path, "it has no list of sequences under `test`")
    folders = {identifier(name): options.gt / "sequences" / name for name in names}
    full_mask = f"k{options.camera}.obj_rend_full.jpg"
    has_masks = any(next(folder.glob(f"t*/{full_mask}"), None) for folder in folders.values())
    if not has_masks:
        protocol.findings.warnings.append(
            f"No frame has a {full_mask}, so frames whose object is mostly hidden are scored too. Papers leave those "
            "out. The full masks are a separate download of BEHAVE."
        )

    def read(name: str, folder: Path) -> Case[Truth]:
        held = _category(folder / "info.json")
        frames = [frame for frame in subfolders(folder) if frame.name.startswith("t")]
        humans = [frame / "person/fit02/person_fit.ply" for frame in frames]
        objects = [_object_file(frame, held) for frame in frames]
        rows = [
            row
            for row in options.scheduled(len(frames))
            if os.path.isfile(humans[row])
            and os.path.isfile(objects[row])
            and (not has_masks or _is_visible(frames[row], options.camera))
        ]
        return _case(name, folder, held, humans, objects, np.array(rows, np.intp), [frame.name for frame in frames])

    cases = protocol.read_cases(folders, read)
    if empty := [case.id for case in cases if not case.size]:
        protocol.findings.warnings.append(
            f"No frame is scheduled in {counted(len(empty), 'sequence')}: {listing(empty)}."
        )
    return [case for case in cases if case.size]


def intercap_folders(gt: Path) -> Iterator[Path]:
    return gt.glob("*/*/Seg_*/Mesh")


def intercap_cases(protocol: BehaveRun) -> list[Case[Truth]]:
    def read(name: str, folder: Path) -> Case[Truth]:
        files = [entry.name for entry in entries(folder) if entry.name.endswith(("_second.ply", "_second_obj.ply"))]
        frames = sorted({file.partition("_")[0] for file in files})
        humans, objects = ([folder / f"{frame}_second{end}.ply" for frame in frames] for end in ("", "_obj"))
        if absent := sorted({path.name for path in humans + objects} - set(files)):
            raise BadFileError(folder, f"it lacks {listing(absent)}")
        if not frames:
            raise BadFileError(folder, "it has no 00000_second.ply")
        return _case(name, folder, folder.parts[-3], humans, objects, protocol.options.scheduled(len(frames)), frames)

    folders = {"_".join(folder.parts[-4:-1]): folder for folder in intercap_folders(protocol.options.gt)}
    return protocol.read_cases(folders, read)


class ChoreFolders(Layout):
    text = "PRED/<case>/<frame>/<method>/            CHORE's k1.smpl.ply and k1.object.ply"

    def find(self, protocol: BehaveRun, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        options, truths = protocol.options, {case.id: case.truth for case in cases}
        names = f"k{options.camera}.smpl.ply", f"k{options.camera}.object.ply"
        if not any(truth.frame_names for truth in truths.values()):
            return
        saved = {identifier(folder.name): sorted(folder.glob(f"*/*/{names[0]}")) for folder in subfolders(place)}
        methods = sorted({path.parent.name for paths in saved.values() for path in paths})
        if len(methods) > 1 and options.save_name not in methods:
            raise SetupError(f"{place} has the results of {listing(methods)}. Choose one with --save-name.")
        for case, paths in saved.items():
            folders = {path.parts[-3]: path.parent for path in paths if options.save_name in (None, path.parent.name)}
            if case not in truths:
                yield Found(case, tuple(paths))
                continue
            frames = truths[case].frame_names
            rows = [row for row in truths[case].rows.tolist() if frames[row] in folders]
            if rows:
                yield Found(case, tuple(folders[frames[row]] / name for row in rows for name in names), rows)

    def set_up(self, protocol: BehaveRun, cases: Sequence[Case[Any]], trials: Sequence[Trial[Any]]) -> None:
        check_people(protocol, trials, _require_a_true_person)

    def read(self, protocol: BehaveRun, trial: Trial[Truth]) -> Reading:
        rows = np.full(trial.case.truth.length, -1)
        rows[trial.data] = np.arange(len(trial.data))
        return Reading(Clip(trial.files[0], MeshFiles(trial.files[::2]), MeshFiles(trial.files[1::2]), rows))


def _require_a_true_person(trial: Trial[Truth]) -> None:
    """In any one frame, which is nearly always the first."""
    other = None
    for path in trial.files[::2]:
        with suppress(BadFileError):
            vertices = len(read_ply(path).vertices)
            if vertices == trial.case.truth.vertices:
                return
            other = other or other_person(path, vertices, trial.case.truth)
    if other:
        raise other


def _case(
    name: str, folder: Path, held: str, humans: list[Path], objects: list[Path], rows: Ints, frames: list[str]
) -> Case[Truth]:
    signed = [(humans[row], objects[row]) for row in rows]
    vertices = 0
    if signed:
        person, _ = (read_mesh(path, "m") for path in signed[0])
        vertices = len(person.vertices)
    clip = Clip(folder, MeshFiles(humans), MeshFiles(objects), np.arange(len(frames)))
    truth = Truth(signed, len(frames), rows, lambda: clip, vertices, frame_names=frames)
    return Case(name, truth, held, held, size=len(rows))


def _category(path: Path) -> str:
    info = read_json(path)
    if not isinstance(info, dict) or not isinstance(info.get("cat"), str):
        raise BadFileError(path, "it does not name the object under `cat`")
    return identifier(info["cat"])


def _object_file(frame: Path, held: str) -> Path:
    names = [*(name for word, name in RENAMED.items() if word in held), held]
    paths = [frame / name / f"fit01/{name}_fit.ply" for name in names]
    return next(filter(os.path.isfile, paths), paths[-1])


def _is_visible(frame: Path, camera: int) -> bool:
    full, *masks = (frame / f"k{camera}.obj_{name}.jpg" for name in ("rend_full", "rend_mask", "mask"))
    mask = next(filter(os.path.isfile, masks), None)
    if mask is None or not os.path.isfile(full):
        return False
    visible, whole = (np.count_nonzero(read_grey(path) > 127) for path in (mask, full))
    return bool(whole and 10 * visible >= LEAST_VISIBLE_TENTHS * whole)
