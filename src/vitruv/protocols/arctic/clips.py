"""One side of a case: the arrays of its right hand, left hand and object, from either layout."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from vitruv.arrays import Array, Bools, Ints, finite_rows
from vitruv.errors import BadFileError, listing, quoted
from vitruv.formats.npz_keys import keyword
from vitruv.formats.numpy_files import Archive
from vitruv.models.mano import BETAS, JOINTS, with_tips
from vitruv.protocols.arctic.assets import HANDS, SMPLX_VERTICES
from vitruv.protocols.arctic.cases import CaseFolder
from vitruv.things.plausibility import collapsed
from vitruv.things.shape_hints import points_hint, probably, require_points
from vitruv.things.skeletons import SKELETONS

OBJECT = "o"
ENTITIES = {"r": "right hand", "l": "left hand", OBJECT: "object"}
MANO = SKELETONS["mano"]
SMPLX_JOINTS = {"r": [21, *range(40, 55)], "l": [20, *range(25, 40)]}
MOST_FRAMES = 50_000

HAND_JOINTS, HAND_VERTICES = "hand joints", "hand vertices"
OBJECT_ANGLE, OBJECT_VERTICES = "object angle", "object vertices"
PARTS = {
    HAND_JOINTS: {"r": "joints_r", "l": "joints_l"},
    HAND_VERTICES: {"r": "verts_r", "l": "verts_l"},
    OBJECT_ANGLE: {OBJECT: "obj_angle"},
    OBJECT_VERTICES: {OBJECT: "obj_verts"},
}
"""What a method may or may not predict, with each entity's key in the geometry layout. The two hands go together."""
SMPLX_KEYS = {HAND_JOINTS: "smplx_joints", HAND_VERTICES: "smplx_verts"}
GEOMETRY_KEYS = (*(key for keys in PARTS.values() for key in keys.values()), *SMPLX_KEYS.values(), "skeleton")

Shape = tuple[int | None, ...]
"""Of one frame. None is any size."""
Word = Literal["pred", "targets"]


def parameter_shapes(word: Word) -> dict[str, dict[str, Shape]]:
    """By entity, then by key: pose, betas and translation, or angle, rotation and translation."""
    pose: Shape = (JOINTS, 3, 3) if word == "pred" else (3 * JOINTS,)
    hand = {"pose": pose, "beta": (BETAS,), "cam_t": (3,)}
    shapes = {side: {f"{word}.mano.{key}.{side}": shape for key, shape in hand.items()} for side in HANDS}
    return {**shapes, OBJECT: {f"{word}.object.radian": (), f"{word}.object.rot": (3,), f"{word}.object.cam_t": (3,)}}


def parameter_keys(word: Word) -> list[str]:
    return [key for keys in parameter_shapes(word).values() for key in keys]


@dataclass
class Clip:
    parts: list[str]
    """Those of `PARTS` that it gives."""
    is_parameters: bool = False
    is_smplx: bool = False
    arrays: dict[str, dict[str, Array]] = field(default_factory=dict)
    """By entity, then by part. Parameters are by their keys, in the order of `parameter_shapes`."""
    faults: dict[str, str] = field(default_factory=dict)
    """Why an entity that it should give is absent throughout."""

    @property
    def types(self) -> list[str]:
        return sorted({array.dtype.name for arrays in self.arrays.values() for array in arrays.values()})

    def length(self, entity: str) -> int:
        return min(map(len, self.arrays[entity].values())) if entity in self.arrays else 0

    def finite(self, entity: str, frames: int) -> Bools:
        found, length = np.zeros(frames, bool), min(self.length(entity), frames)
        if length:
            # NumPy has no quick minimum of float16.
            rows = (array[:length] for array in self.arrays[entity].values())
            found[:length] = np.all([finite_rows(a.astype("f4") if a.itemsize == 2 else a) for a in rows], axis=0)
        return found

    def blank(self, entity: str, frames: int) -> Bools:
        """The frames in which it is a single point. However far out that is, it would be in perfect contact."""
        found, length = np.zeros(frames, bool), min(self.length(entity), frames)
        arrays = self.arrays.get(entity, {})
        if points := [arrays[part] for part in (OBJECT_VERTICES, HAND_VERTICES, HAND_JOINTS) if part in arrays]:
            found[:length] = collapsed(points[0][:length], farthest=np.inf)
        return found


def fault_in(case: Path, error: BadFileError) -> str:
    return error.problem if error.path == case else error.brief


def checked(place: Path, key: str, value: object, shape: Shape) -> Array:
    """`value`, if it is numbers with that shape in each frame. One number a frame may also be a column."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        raise BadFileError(place, f"`{key}` is not an array of numbers")
    array = value[:, 0] if not shape and value.shape[1:] == (1,) else value
    found = array.shape
    if len(found) != 1 + len(shape) or any(n != (m or n) or not n for n, m in zip(found[1:], shape, strict=True)):
        problem = f"`{key}` has shape {found}, not ({', '.join(['T', *(str(size or 'N') for size in shape)])})"
        raise BadFileError(place, probably(problem, points_hint(found) if len(shape) == 2 else None))
    return array


def _read_entity(clip: Clip, entity: str, place: Path, read: Callable[[], dict[str, Array]]) -> None:
    try:
        if arrays := read():
            clip.arrays[entity] = arrays
    except BadFileError as error:
        clip.faults[entity] = fault_in(place, error)


def read_parameters(case: CaseFolder, word: Word, frames: int | None = None, *, whole: bool = True) -> Clip:
    """Unless it must be `whole`, it may have no file of the hands, or none of the object."""

    def read(entity: str) -> dict[str, Array]:
        shapes = parameter_shapes(word)[entity] if any(entity in PARTS[part] for part in parts) else {}
        return {key: checked(case.path, key, case.read(key), shape)[:frames] for key, shape in shapes.items()}

    prefixes = {**dict.fromkeys(HANDS, f"{word}.mano."), OBJECT: f"{word}.object."}
    given = {entity for entity in ENTITIES if whole or any(key.startswith(prefixes[entity]) for key in case.files)}
    parts = [part for part, entities in PARTS.items() if entities.keys() & given]
    clip = Clip(parts, is_parameters=True)
    for entity in ENTITIES:
        _read_entity(clip, entity, case.path, partial(read, entity))
    return clip


def read_geometry(archive: Archive, counts: Mapping[str, int], parts: Collection[str] = PARTS) -> Clip:
    """Those `parts`. `counts` are the entities' numbers of vertices, where they are known."""

    def read(entity: str) -> dict[str, Array]:
        points: Shape = (counts.get(entity), 3)
        shapes = {HAND_JOINTS: (MANO.count, 3), HAND_VERTICES: points, OBJECT_ANGLE: (), OBJECT_VERTICES: points}
        keys = {part: PARTS[part][entity] for part in parts if entity in PARTS[part]}
        arrays = {part: checked(archive.path, key, archive.array(key), shapes[part]) for part, key in keys.items()}
        if HAND_JOINTS in arrays and (name := keyword(archive, "skeleton", ("mano", "mano-openpose"))):
            arrays[HAND_JOINTS] = arrays[HAND_JOINTS][:, MANO.order_in(SKELETONS[name])]
        return arrays

    clip = Clip(list(parts))
    for entity in ENTITIES:
        _read_entity(clip, entity, archive.path, partial(read, entity))
    return clip


def read_predicted_geometry(archive: Archive, counts: Mapping[str, int], bridge: Mapping[str, Ints] | None) -> Clip:
    """With all its frames, which may be more or fewer than the ground truth's."""
    parts = [part for part, keys in PARTS.items() if any(key in archive for key in keys.values())]
    of_smplx = [part for part, key in SMPLX_KEYS.items() if key in archive]
    if not parts and not of_smplx:
        found = listing(map(quoted, archive), 12) or "no arrays"
        raise BadFileError(archive.path, f"it has neither a hand (`joints_r`) nor an object (`obj_verts`), but {found}")
    clip = read_geometry(archive, counts, parts)
    if of_smplx and not SMPLX_KEYS.keys() & parts:
        clip.is_smplx, clip.parts = True, [*of_smplx, *parts]
        try:
            clip.arrays |= _smplx_hands(archive, bridge)
        except BadFileError as error:
            clip.faults |= dict.fromkeys(HANDS, fault_in(archive.path, error))
    return clip


def _smplx_hands(archive: Archive, bridge: Mapping[str, Ints] | None) -> dict[str, dict[str, Array]]:
    """Without a bridge or without vertices, a hand is only its 16 joints."""
    joints = checked(archive.path, "smplx_joints", archive.array("smplx_joints"), (None, 3))
    if joints.shape[1] < 55:
        raise BadFileError(archive.path, f"`smplx_joints` has {joints.shape[1]} joints, and SMPL-X has at least 55")
    if "smplx_verts" in archive:
        joints = joints[: require_points(archive, "smplx_verts", "T", SMPLX_VERTICES)[0]]
    if bridge is None or "smplx_verts" not in archive or not len(joints):
        return {side: {HAND_JOINTS: joints[:, SMPLX_JOINTS[side]]} for side in HANDS}
    pieces: dict[str, list[Array]] = {side: [] for side in HANDS}
    for chunk in archive.chunks("smplx_verts", 32):
        for side in HANDS:
            pieces[side].append(chunk.take(bridge[side], axis=1))
    hands = {side: np.concatenate(pieces[side])[: len(joints)] for side in HANDS}
    return {
        side: {HAND_JOINTS: with_tips(joints[:, SMPLX_JOINTS[side]], hand), HAND_VERTICES: hand}
        for side, hand in hands.items()
    }
