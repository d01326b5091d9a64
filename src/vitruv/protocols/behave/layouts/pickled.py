"""The pickles of VisTracker and of the RHOBIN challenges: SMPL-H's parameters, and a template's poses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array, all_finite, as_floats
from vitruv.errors import BadFileError, SetupError, listing, quoted
from vitruv.formats.files import files_by_stem, identifier, named
from vitruv.formats.npz_keys import keyword, read_array, read_flags
from vitruv.formats.numpy_files import Archive, Loaded, as_text
from vitruv.formats.pickles import read_joblib
from vitruv.geometry import Mesh, rotation_from_axis_angle
from vitruv.harness import Case, Found, Layout, Reading, Record, Status, Trial, require_no_surplus
from vitruv.models.smpl import GENDERS
from vitruv.protocols.behave.bodies import Body, over_frames
from vitruv.protocols.behave.clips import Clip, Part, Rigid, Stored, Truth, first_rows
from vitruv.protocols.behave.correspondence import check_people, points_for_a_mesh, require_true_person
from vitruv.protocols.behave.options import BehaveRun, bodies_of
from vitruv.things.meshes import read_mesh, require_plausible_size

PACKED = "_GT-packed"
CHALLENGE_KEYS = ("pose", "betas", "trans", "obj_rot", "obj_trans", "vertices", "hum_pts", "obj_pts")


def packed_files(gt: Path) -> dict[str, Path]:
    files = files_by_stem(gt, [".pkl"])
    return {name.removesuffix(PACKED): path for name, path in files.items() if name.endswith(PACKED)}


def packed_cases(protocol: BehaveRun) -> list[Case[Truth]]:
    def read(name: str, path: Path) -> Case[Truth]:
        if len(fields := name.split("_")) < 3:
            raise BadFileError(path, "its name has no third `_` field, which is the object")
        archive, held = _packed(path), fields[2]
        template = protocol.context.resource(f"template {held}", lambda: _packed_template(path.parent, held))()
        if not (gender := keyword(archive, "gender", GENDERS)):
            raise BadFileError(path, "it has no `gender`")
        human, frames = bodies_of(protocol).read(archive, gender, "poses", "smpl_verts")
        if "obj_verts" in archive:
            moving: Part = Stored(read_array(archive, "obj_verts", (frames, *template.vertices.shape)), template.faces)
        else:
            with np.errstate(all="ignore"):
                rotations = rotation_from_axis_angle(read_array(archive, "obj_angles", (frames, 3)))
            moving = _rigid(archive, template, rotations, frames)
        return _case(protocol, name, held, Clip(path, human, moving, np.arange(frames)), gender, template)

    return protocol.read_cases(packed_files(protocol.options.gt), read)


class VisTrackerFiles(Layout):
    text = "PRED/<case>_k1.pkl                       VisTracker's packed results"

    def suits(self, protocol: BehaveRun) -> bool:
        return bool(protocol.findings.details["layout"] == "packed")

    def find(self, protocol: BehaveRun, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        ending = f"_k{protocol.options.camera}"
        for name, path in files_by_stem(place, [".pkl"]).items():
            if name.endswith(ending):
                yield Found(name.removesuffix(ending), (path,))

    def set_up(self, protocol: BehaveRun, cases: Sequence[Case[Any]], trials: Sequence[Trial[Any]]) -> None:
        def check(trial: Trial[Truth]) -> None:
            require_true_person(_packed(trial.files[0]), "smpl_verts", trial.case.truth)

        check_people(protocol, trials, check)

    def read(self, protocol: BehaveRun, trial: Trial[Truth]) -> Reading:
        path, truth = trial.files[0], trial.case.truth
        archive = _packed(path)
        human, frames = bodies_of(protocol).read(archive, truth.gender, "poses", "smpl_verts")
        require_no_surplus(path, frames, truth.length)
        moving = _rigid(
            archive, truth.template, read_array(archive, "obj_angles", (frames, 3, 3)).swapaxes(1, 2), frames
        )
        if "obj_scales" in archive:
            scales = read_array(archive, "obj_scales", (frames,), (frames, 1)).reshape(frames, 1, 1)
            with np.errstate(all="ignore"):
                moving = replace(moving, poses=moving.poses * scales)
        clip = Clip(path, human, moving, first_rows(frames, truth.length))
        return Reading(
            clip.without(~read_flags(archive, "recon_exist", (frames,))) if "recon_exist" in archive else clip
        )


def challenge_cases(protocol: BehaveRun) -> list[Case[Truth]]:
    path = named(protocol.options.gt, "ref.pkl")
    content = _dictionary(path, read_joblib(path))
    templates, annotations = (_dictionary(path, content.get(key), f"`{key}`") for key in ("templates", "annotations"))
    metas = {name: _meta(path, name, values) for name, values in annotations.items()}
    datasets, wanted = sorted({meta[0].lower() for meta in metas.values()}), (protocol.options.dataset or "").lower()
    if wanted not in datasets and (wanted or len(datasets) > 1):
        raise SetupError(f"{path} has the datasets {listing(datasets)}. Choose one with --dataset.")
    chosen = {name: meta for name, meta in metas.items() if wanted in ("", meta[0].lower())}
    protocol.context.resource("cases of other datasets", lambda: metas.keys() - chosen.keys())

    def read(name: str, meta: list[str]) -> Case[Truth]:
        _, gender, held = meta
        template = protocol.context.resource(f"template {held}", lambda: _challenge_template(path, templates, held))()
        try:
            clip = _challenge_clip(protocol, Loaded(path, annotations[name]), gender.lower(), template)
            return _case(protocol, name, held, clip, gender.lower(), template)
        except BadFileError as error:
            raise BadFileError(path, f"in case {name}, {error.problem}") from None

    return protocol.read_cases(chosen, read)


class ChallengeResults(Layout):
    text = "PRED/results.pkl                         a submission to a RHOBIN challenge"
    batch_size = 8

    def suits(self, protocol: BehaveRun) -> bool:
        return bool(protocol.findings.details["layout"] == "challenge")

    def find(self, protocol: BehaveRun, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        path = named(place, "results.pkl") if place.is_dir() else place
        if not path.exists():
            return
        of_others = protocol.context.resources["cases of other datasets"]()
        for name, values in _dictionary(path, read_joblib(path)).items():
            if name not in of_others and values is not None:
                given = values if isinstance(values, dict) else {}
                arrays = {key: _numbers(given[key]) for key in CHALLENGE_KEYS if given.get(key) is not None}
                yield Found(name, data=Loaded(path, arrays), where=str(path))

    def set_up(self, protocol: BehaveRun, cases: Sequence[Case[Any]], trials: Sequence[Trial[Any]]) -> None:
        def check(trial: Trial[Truth]) -> None:
            if "hum_pts" in trial.data:
                raise points_for_a_mesh(trial.data.path)
            require_true_person(trial.data, "vertices", trial.case.truth)

        check_people(protocol, trials, check)

    def read(self, protocol: BehaveRun, trial: Trial[Truth]) -> Reading:
        truth = trial.case.truth
        try:
            clip = _challenge_clip(protocol, trial.data, truth.gender, truth.template)
            require_no_surplus(clip.path, len(clip.own_rows), truth.length)
        except BadFileError as error:
            return Reading(None, Record(Status.INVALID, error.brief))
        return Reading(replace(clip, own_rows=first_rows(len(clip.own_rows), truth.length)))


def _challenge_clip(protocol: BehaveRun, archive: Archive, gender: str, template: Mesh | None) -> Clip:
    if "hum_pts" in archive:
        people = over_frames(archive, "hum_pts", "N", 3)
        objects = over_frames(archive, "obj_pts", "N", 3)
        if len(people) != len(objects):
            raise BadFileError(archive.path, f"`hum_pts` has {len(people)} frames, and `obj_pts` {len(objects)}")
        return Clip(archive.path, Stored(people, None, True), Stored(objects, None, True), np.arange(len(people)))
    human, frames = bodies_of(protocol).read(archive, gender, "pose", "vertices")
    moving = _rigid(archive, template, over_frames(archive, "obj_rot", 3, 3), frames)
    return Clip(archive.path, human, moving, np.arange(frames))


def _rigid(archive: Archive, template: Mesh | None, rotations: Array, frames: int) -> Rigid:
    assert template is not None
    shifts = over_frames(archive, "obj_trans", 3)
    if not len(rotations) == len(shifts) == frames:
        problem = f"the person has {frames} frames, and the object {len(rotations)} rotations and {len(shifts)} shifts"
        raise BadFileError(archive.path, problem)
    return Rigid(template, np.concatenate([as_floats(rotations), as_floats(shifts)[..., None]], axis=2))


def _case(protocol: BehaveRun, name: str, held: str, clip: Clip, gender: str, template: Mesh) -> Case[Truth]:
    rows, bodies = protocol.options.scheduled(len(clip.own_rows)), bodies_of(protocol)
    faces, vertices = bodies.faces(gender), len(bodies.model(gender).skinned.template)
    if isinstance(clip.human, Stored):
        if clip.human.points.shape[1] != vertices:
            raise BadFileError(
                clip.path, f"the person has {clip.human.points.shape[1]} vertices, and SMPL-H {vertices}"
            )
        clip = replace(clip, human=Stored(clip.human.points, faces))
    is_broken = isinstance(clip.human, Body) and not clip.human.human.finite()[rows].all()
    if is_broken or (isinstance(clip.object, Rigid) and not all_finite(clip.object.poses[rows])):
        raise BadFileError(clip.path, "a parameter is not finite")
    # A rotation's last bit can differ from one machine to the next, so the file's own axis-angle is signed.
    signed = clip.path if protocol.findings.details["layout"] == "packed" else (clip.human, clip.object)
    truth = Truth(signed, len(clip.own_rows), rows, lambda: clip, vertices, gender, template)
    return Case(name, truth, held, held, size=len(rows))


def _packed(path: Path) -> Loaded:
    return Loaded(path, _dictionary(path, read_joblib(path)))


def _packed_template(gt: Path, held: str) -> Mesh:
    pattern = f"*_f{2500 if 'chair' in held else 2000 if held == 'tablesquare' else 1000}.ply"
    paths = [path for path in sorted((gt / "objects" / held).glob(pattern)) if not path.name.startswith(".")]
    if len(paths) != 1:
        raise BadFileError(gt / "objects" / held, f"it should hold one {pattern}, and has {len(paths)}")
    mesh = read_mesh(paths[0], "m")
    return Mesh(mesh.vertices - mesh.vertices.mean(axis=0), mesh.faces)


def _challenge_template(path: Path, templates: dict[str, Any], held: str) -> Mesh:
    archive = Loaded(path, _dictionary(path, templates.get(held), f"the template {quoted(held)}"))
    try:
        mesh = Mesh.of(read_array(archive, "verts", ("N", 3)), read_array(archive, "faces", ("F", 3)))
    except ValueError as error:
        raise BadFileError(path, f"the template {quoted(held)} is no mesh: {error}") from None
    require_plausible_size(path, mesh.vertices, "m", f"the template {quoted(held)}")
    return mesh


def _meta(path: Path, case: str, values: object) -> list[str]:
    meta = _dictionary(path, values, f"case {case}").get("meta")
    texts = [as_text(item) or "" for item in meta] if isinstance(meta, list | tuple | np.ndarray) else []
    if len(texts) != 3 or not all(texts) or texts[1].lower() not in GENDERS:
        raise BadFileError(path, f"the `meta` of case {case} is not (dataset, gender, object)")
    return texts


def _dictionary(path: Path, value: object, what: str = "it") -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BadFileError(path, f"{what} is absent, or is not a dictionary")
    return {identifier(str(key)): item for key, item in value.items()}


def _numbers(value: object) -> Array:
    """Anything else becomes text, which can be hashed and is refused when it is read."""
    try:
        array = np.asarray(value)
    except ValueError:
        return np.array("ragged")
    return array if array.dtype.kind in "biuf" else np.array(type(value).__name__)
