"""The 3DPW and EMDB folders as they are downloaded, and the splits that papers report on."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from vitruv.arrays import Array, Bools
from vitruv.digest import digest
from vitruv.errors import BadFileError, SetupError
from vitruv.formats.files import files_by_stem, named, subfolders
from vitruv.formats.npz_keys import keyword, read_array, read_flags
from vitruv.formats.numpy_files import Archive, Loaded
from vitruv.formats.pickles import read_pickle
from vitruv.harness import Case
from vitruv.protocols.body.splits import FPS, Split
from vitruv.protocols.body.tracks import named_values
from vitruv.protocols.body.truth import Scene, Truth, case_of
from vitruv.things.humans import HumanReader
from vitruv.things.parameters import Parameters

BETAS = 10
SMPL_JOINTS = 24
GENDERS = {"m": "male", "f": "female", "male": "male", "female": "female", "neutral": "neutral"}
BY_PERSON = ("poses", "trans", "betas", "genders", "campose_valid", "poses2d")
LIMB_KEYPOINTS = slice(2, 14)


@dataclass(frozen=True)
class Person:
    case: str
    gender: str
    parameters: Parameters
    """In the world."""
    valid: Bools


@dataclass(frozen=True)
class Video:
    people: list[Person]
    world_to_camera: Array
    cluster: str


def _read_cases(
    read: Callable[[HumanReader, str, Loaded], Video | None], space: str, reader: HumanReader, name: str, path: Path
) -> list[Case[Truth]]:
    """The video's people in the plain layout. As in the published loaders, one who is never valid is no case."""
    if not (video := read(reader, name, named_values(path, read_pickle(path)))):
        return []
    cameras, cases = video.world_to_camera, []
    seen = [person.parameters.moved(cameras[:, :3, :3], cameras[:, :3, 3]) for person in video.people]
    pelvises = np.array([parameters.pelvises() for parameters in seen])
    for index, person in enumerate(video.people):
        if not person.valid.any():
            continue
        scored = seen[index] if space == "camera" else person.parameters
        arrays = {"poses": scored.poses, "trans": scored.trans, "betas": scored.betas, "valid": person.valid}
        facts = {"gender": person.gender, "fps": FPS, "space": space, "cluster": video.cluster}
        case = case_of(reader, person.case, Loaded(path, arrays | facts))
        # The values as read: converted ones can differ in their last bit from one machine to the next.
        case.truth = replace(case.truth, digest=digest(person.parameters, cameras), scene=Scene(name, pelvises, index))
        cases.append(case)
    return cases


def _parameters(reader: HumanReader, path: Path, gender: str, poses: Array, trans: Array, betas: Array) -> Parameters:
    parameters = reader.read(
        Loaded(path, {"poses": poses, "trans": trans, "betas": betas, "gender": gender})
    ).parameters
    assert parameters is not None
    return parameters


def _3dpw_files(root: Path) -> dict[str, Path]:
    """`root` is the dataset's folder, its `sequenceFiles` (which some archives nest twice), or the test folder."""
    for name in ("sequenceFiles", "sequenceFiles", "test"):
        root = named(root, name) if os.path.isdir(named(root, name)) else root
    return files_by_stem(root, [".pkl"]) if os.path.basename(os.path.abspath(root)).lower() == "test" else {}


def _read_3dpw(mask: Callable[[Archive, int], Bools], reader: HumanReader, name: str, content: Loaded) -> Video:
    cameras = read_array(content, "cam_poses", ("T", 4, 4))
    frames, people = len(cameras), []
    for index, own in enumerate(_by_person(content)):
        gender = GENDERS[keyword(own, "genders", GENDERS) or ""]
        poses, trans = read_array(own, "poses", (frames, 72)), read_array(own, "trans", (frames, 3))
        betas = read_array(own, "betas", ("B",))[:BETAS]
        parameters = _parameters(reader, content.path, gender, poses, trans, betas)
        people.append(Person(f"{name}_{index}", gender, parameters, mask(own, frames)))
    return Video(people, cameras, cluster=name)


def _by_person(content: Loaded) -> list[Loaded]:
    lists = {key: content.values[key] for key in BY_PERSON if key in content}
    counts = {len(value) if isinstance(value, list | tuple) or np.ndim(value) else 0 for value in lists.values()}
    if len(counts) != 1 or not min(counts) or "genders" not in lists:
        raise BadFileError(content.path, f"it should have an entry for each person in {', '.join(BY_PERSON)}")
    return [Loaded(content.path, {key: value[index] for key, value in lists.items()}) for index in range(min(counts))]


def _enough_keypoints(person: Archive, frames: int) -> Bools:
    confidences = read_array(person, "poses2d", (frames, 3, 18))[:, 2, LIMB_KEYPOINTS]
    return np.asarray((confidences > 0.3).sum(axis=1) >= 7)


def _camera_is_valid(person: Archive, frames: int) -> Bools:
    return read_flags(person, "campose_valid", (frames,))


def _emdb_files(root: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in (sequence for participant in subfolders(root) for sequence in subfolders(participant)):
        for stem, path in files_by_stem(folder, [".pkl"]).items():
            if stem.endswith("_data") and (first := found.setdefault(stem.removesuffix("_data"), path)) != path:
                raise SetupError(f"{first} and {path} are the same sequence. Remove one.")
    return found


def _read_emdb(flag: str, reader: HumanReader, name: str, content: Loaded) -> Video | None:
    if not read_flags(content, flag, ()):
        return None
    cameras = read_array(content, "camera.extrinsics", ("T", 4, 4))
    frames, gender = len(cameras), GENDERS.get(keyword(content, "gender", GENDERS) or "")
    if gender is None:
        raise BadFileError(content.path, "it lacks `gender`")
    root, body, trans = (
        read_array(content, f"smpl.{key}", (frames, width))
        for key, width in (("poses_root", 3), ("poses_body", 69), ("trans", 3))
    )
    betas = read_array(content, "smpl.betas", ("B",), (1, "B")).ravel()
    parameters = _parameters(reader, content.path, gender, np.hstack([root, body]), trans, betas)
    person = Person(name, gender, parameters, read_flags(content, "good_frames_mask", (frames,)))
    return Video([person], cameras, cluster=name.partition("_")[0])


def _3dpw(name: str, mask: Callable[[Archive, int], Bools], frames: int) -> Split:
    read = partial(_read_cases, partial(_read_3dpw, mask), "camera")
    return Split(name, 14, _3dpw_files, read, has_numbered_cases=True, cases=37, frames=frames)


def _emdb(number: int, space: str, cases: int) -> Split:
    read = partial(_read_cases, partial(_read_emdb, f"emdb{number}"), space)
    return Split(f"emdb-{number}", SMPL_JOINTS, _emdb_files, read, has_numbered_cases=False, cases=cases)


VIDEO_SPLITS = (
    _3dpw("3dpw-test", _enough_keypoints, 34_561),
    _3dpw("3dpw-test-spin", _camera_is_valid, 35_515),
    _emdb(1, "camera", 17),
    _emdb(2, "world", 25),
)
