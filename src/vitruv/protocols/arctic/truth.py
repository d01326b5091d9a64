"""Reading and checking one case of the ground truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vitruv.arrays import Array, Bools
from vitruv.digest import digest
from vitruv.errors import BadFileError, listing
from vitruv.formats.numpy_files import Npz
from vitruv.harness import Case
from vitruv.models.mano import VERTICES
from vitruv.protocols.arctic.assets import HANDS, Assets
from vitruv.protocols.arctic.cases import CaseFolder, Name, Source
from vitruv.protocols.arctic.clips import (
    ENTITIES,
    HAND_JOINTS,
    HAND_VERTICES,
    MANO,
    MOST_FRAMES,
    OBJECT,
    OBJECT_VERTICES,
    Clip,
    checked,
    parameter_keys,
    read_geometry,
    read_parameters,
)
from vitruv.things.pieces import blank_warning
from vitruv.things.plausibility import doubts

FPS = 30
FLAGS = {OBJECT: "is_valid", "r": "right_valid", "l": "left_valid"}
IMAGES, NAMES = "meta_info.imgname", "meta_info.query_names"
TRUE_KEYS = [*parameter_keys("targets"), *(f"targets.{flag}" for flag in FLAGS.values()), IMAGES, NAMES]
TOP, BOTTOM = 1, 2


@dataclass(frozen=True)
class Truth:
    valid: dict[str, Bools]
    """By entity. A hand's includes the object's."""
    object: str
    """Empty if neither the files nor the case's name say."""
    is_bottom: Bools
    diameter: float
    counts: dict[str, int]
    """Of each entity's vertices."""
    values: str
    """The digest of the arrays, which are read again when they are scored."""
    source: Source = field(compare=False)
    types: list[str] = field(compare=False)
    warnings: Sequence[str] = field(default=(), compare=False)

    @property
    def frames(self) -> int:
        return len(self.valid[OBJECT])

    def clip(self) -> Clip:
        if isinstance(self.source, CaseFolder):
            return _whole(self.source.path, read_parameters(self.source, "targets", self.frames), self.frames)
        with Npz(self.source) as archive:
            return _whole(self.source, read_geometry(archive, self.counts), self.frames)


def read_case(assets: Assets, name: str, source: Source) -> Case[Truth]:
    truth = _official(assets, source) if isinstance(source, CaseFolder) else _geometry(name, source)
    return Case(name, truth, cluster=truth.object, group=truth.object or "unnamed", size=int(truth.valid[OBJECT].sum()))


def texts(case: CaseFolder, key: str) -> list[str]:
    value = case.read(key)
    items = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(items, list | tuple) or not items or not all(isinstance(item, str) for item in items):
        raise BadFileError(case.path, f"`{key}` is not a list of texts, one for each frame")
    return list(items)


def _official(assets: Assets, case: CaseFolder) -> Truth:
    frames, names = len(texts(case, IMAGES)), sorted(set(map(str, texts(case, NAMES))))
    if len(names) > 1:
        raise BadFileError(case.path, f"`{NAMES}` names more than one object: {listing(names)}")
    flags = {e: checked(case.path, key, case.read(f"targets.{key}"), ())[:frames] for e, key in FLAGS.items()}
    valid = _valid(case.path, flags, frames)
    clip, template = _whole(case.path, read_parameters(case, "targets", frames), frames), assets.template(names[0])
    counts = {**dict.fromkeys(HANDS, VERTICES), OBJECT: len(template.columns)}
    values = digest(clip.arrays, template)
    return Truth(valid, names[0], template.is_bottom, template.diameter, counts, values, case, clip.types)


def _geometry(name: str, path: Path) -> Truth:
    with Npz(path) as archive:
        flags = {entity: checked(path, key, archive.array(key), ()) for entity, key in FLAGS.items()}
        valid = _valid(path, flags, frames := len(flags[OBJECT]))
        clip = _whole(path, read_geometry(archive, {}), frames)
        parts, diameter = archive.array("obj_parts"), archive.array("obj_diameter")
    counts = {side: clip.arrays[side][HAND_VERTICES].shape[1] for side in HANDS}
    counts[OBJECT] = clip.arrays[OBJECT][OBJECT_VERTICES].shape[1]
    if parts.shape != (counts[OBJECT],) or parts.dtype.kind not in "iuf" or not np.isin(parts, (TOP, BOTTOM)).all():
        raise BadFileError(path, "`obj_parts` should hold 1 (top) or 2 (bottom) for each vertex: parts.json plus 1")
    if BOTTOM not in parts:
        raise BadFileError(path, "`obj_parts` has no 2, and the bottom part is the object's root")
    if diameter.size != 1 or diameter.dtype.kind not in "iuf" or not 0 < diameter.item() < np.inf:
        raise BadFileError(path, "`obj_diameter` should be one positive number, in metres")
    valid, warnings = _without_blanks(path, clip, valid)
    thing, is_bottom, size = Name.of(name).object, parts == BOTTOM, float(diameter.item())
    return Truth(valid, thing, is_bottom, size, counts, digest(clip.arrays), path, clip.types, warnings)


def _without_blanks(path: Path, clip: Clip, valid: dict[str, Bools]) -> tuple[dict[str, Bools], list[str]]:
    """The valid frames less those that only fill a place, and what is odd about the rest."""
    blanks = {entity: clip.blank(entity, len(frames)) & frames for entity, frames in valid.items()}
    warnings = []
    for entity, blank in blanks.items():
        if blank.any() and (blank == valid[entity]).all():
            raise BadFileError(path, f"the {ENTITIES[entity]} is a single point, such as all zeros, in every frame")
        if blank.any():
            warnings.append(blank_warning(np.flatnonzero(blank), f"the {ENTITIES[entity]}"))
    valid = {entity: frames & ~blanks[entity] & ~blanks[OBJECT] for entity, frames in valid.items()}
    return valid, warnings + hand_doubts(clip, valid)


def hand_doubts(clip: Clip, known: Mapping[str, Bools]) -> list[str]:
    """About the order and the unit of stored joints, and about frames that only fill a place."""
    texts = []
    for side in HANDS:
        joints, frames = clip.arrays.get(side, {}).get(HAND_JOINTS), np.flatnonzero(known[side])
        if joints is not None and joints.shape[1] == MANO.count:
            texts += [doubt.text for doubt in doubts(joints[frames], MANO, FPS, frames)]
    return list(dict.fromkeys(texts))


def _valid(place: Path, flags: dict[str, Array], frames: int) -> dict[str, Bools]:
    if not 0 < frames <= MOST_FRAMES:
        raise BadFileError(place, f"it has {frames:,} frames, and a case has from 1 to {MOST_FRAMES:,}")
    for entity, flag in flags.items():
        if len(flag) != frames or not np.isin(flag, (0, 1)).all():
            raise BadFileError(place, f"`{FLAGS[entity]}` should be 0 or 1 for each of the {frames:,} frames")
    return {entity: (flag == 1) & (flags[OBJECT] == 1) for entity, flag in flags.items()}


def _whole(place: Path, clip: Clip, frames: int) -> Clip:
    """Contact windows ignore the flags, so every frame of the truth is needed."""
    if clip.faults:
        raise BadFileError(place, "; ".join(clip.faults.values()))
    for entity, noun in ENTITIES.items():
        if other := [len(array) for array in clip.arrays[entity].values() if len(array) != frames]:
            raise BadFileError(place, f"an array of the {noun} has {other[0]:,} frames, and the case has {frames:,}")
        if not (finite := clip.finite(entity, frames)).all():
            raise BadFileError(place, f"the {noun} is not finite at frame {finite.argmin()}")
    return clip
