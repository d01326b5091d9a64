"""One case's ground truth. It is checked and hashed for the schedule. What is large is read again to score it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from vitruv.arrays import Array, Bools, Floats, Ints, all_finite, as_floats
from vitruv.digest import digest
from vitruv.errors import BadFileError, quoted
from vitruv.formats.near_misses import near_miss_warnings
from vitruv.formats.npz_keys import read_array, read_flags, require_shape
from vitruv.formats.numpy_files import Archive, Npz
from vitruv.models.smpl import ModelFolder
from vitruv.protocols.interaction.manifest import manifest_of
from vitruv.protocols.interaction.views import VIEW_KEYS, View, masks_of
from vitruv.things.humans import Human, HumanKeys, HumanReader
from vitruv.things.objects import MOTION_KEYS, ArticulatedObject, Enclosure, Motion
from vitruv.things.pieces import pieces, survey
from vitruv.things.timelines import Timeline

HANDS, BODIES = ("left_hand", "right_hand"), ("human", "object")
MOST_FRAMES = 100_000
HUMANS = HumanReader(
    keys=HumanKeys("human_joints", "human_vertices", root_orient=None, units=None, poses_beside_joints=True),
    most_frames=MOST_FRAMES,
)
OWN_KEYS = ("frames", "fps", "valid", "contact", *HANDS, "surface_points", "ground", "supported", "human_faces")


def humans_of(protocol: Any) -> HumanReader:
    return replace(HUMANS, models=protocol.context.resource("models", lambda: ModelFolder(protocol.options.model))())


@dataclass(frozen=True)
class Truth:
    digest: str
    """Of the values that are read, so that saving them another way changes nothing."""
    path: Path = field(compare=False)
    shape: ArticulatedObject = field(compare=False)
    enclosure: Enclosure = field(compare=False)
    symmetries: Floats = field(compare=False)
    scheduled: Ints = field(compare=False)
    constants: dict[str, float] = field(compare=False)
    """The metrics that no prediction changes."""
    warnings: list[str] = field(compare=False)
    kept: "Reference | None" = field(compare=False)
    """All but its human, if that is small."""

    def reference(self, protocol: Any, archive: Npz) -> "Reference":
        if self.kept:
            return replace(self.kept, human=_human(protocol, archive), archive=archive)
        return replace(read_reference(protocol, archive, self.shape), scheduled=self.scheduled)


@dataclass(frozen=True)
class Reference:
    """Its arrays are by frame, scheduled or not."""

    timeline: Timeline
    scheduled: Ints
    motion: Motion | None
    contact: Array | None
    hands: tuple[Ints, ...]
    surface_points: Floats | None
    ground: Floats | None
    supported: Bools
    view: View | None
    human_faces: Ints | None
    human: Human | None = field(compare=False)
    archive: Npz = field(compare=False)

    @property
    def frames(self) -> int:
        return len(self.timeline.valid)

    @property
    def highest_vertex(self) -> int:
        """Of those that a predicted human must have."""
        named = (indices for indices in (*self.hands, self.human_faces) if indices is not None)
        return max((int(indices.max(initial=-1)) for indices in named), default=-1)

    def worth_keeping(self) -> Self | None:
        is_small = self.view is None and self.human_faces is None and self.surface_points is None
        return replace(self, human=None) if is_small else None

    def inputs(self, shape: ArticulatedObject, symmetries: Floats) -> dict[str, bool]:
        """Whether the case has each of the things that a metric can need."""
        view, human = self.view, self.human
        return {
            "true_pose": self.motion is not None,
            "symmetry": len(symmetries) > 1,
            "orientation": len(symmetries) == 1,
            "revolute": not shape.slides.all(),
            "prismatic": bool(shape.slides.any()),
            "fps": self.timeline.fps is not None,
            "true_vertices": bool(human and human.vertex_count),
            "true_joints": bool(human and human.skeleton.count),
            "true_shape": self.surface_points is not None,
            "labels": self.contact is not None,
            "active_labels": self.contact is not None and bool((self.contact[self.scheduled] == 1).any()),
            "human_faces": self.human_faces is not None,
            **{f"{body}_support": bool(self.supported[self.scheduled, at].any()) for at, body in enumerate(BODIES)},
            **{key: view is not None and key in view.masks for key in ("object_mask", "human_mask")},
            "keypoints": view is not None and view.keypoints is not None,
        }


def read_reference(protocol: Any, archive: Npz, shape: ArticulatedObject) -> Reference:
    count = read_array(archive, "frames", (), (1,)).item()
    if not (1 <= count <= MOST_FRAMES and count == int(count)):
        raise BadFileError(archive.path, f"`frames` is {count}, not a whole number from 1 to {MOST_FRAMES:,}")
    frames, points, ground, faces = int(count), None, None, None
    timeline = replace(Timeline.read(archive, frames), frame_ids=None)
    contact = _labels(archive, shape, frames) if "contact" in archive else None
    hands = () if contact is None else tuple(_hand(archive, hand, contact[:, at]) for at, hand in enumerate(HANDS))
    if "surface_points" in archive:
        points = as_floats(_finite(archive, "surface_points", ("N", 3)))
    supported = np.zeros((frames, 2), bool)
    if "ground" in archive:
        ground, supported = _ground(archive), read_flags(archive, "supported", (frames, 2))
    view = View.read(archive, frames)
    are_faces_used = (view and view.masks) or manifest_of(protocol).settings.volume_pitch
    if "human_mask" in archive or (are_faces_used and "human_faces" in archive):
        faces = _indices(archive, "human_faces", ("F", 3))
    motion = Motion.read(archive, frames, shape) if any(key in archive for key in MOTION_KEYS) else None
    human = _human(protocol, archive)
    if human and human.frames != frames:
        raise BadFileError(archive.path, f"its human has {human.frames} frames, and `frames` is {frames}")
    scheduled = np.flatnonzero(timeline.valid)
    return Reference(
        timeline, scheduled, motion, contact, hands, points, ground, supported, view, faces, human, archive
    )


def surveyed(reference: Reference, shape: ArticulatedObject) -> tuple[Reference, str, list[str]]:
    """Reads, and so checks, the large arrays too. Gives the case without placeholder frames, a hash and warnings."""
    archive, valid, body = reference.archive, reference.timeline.valid, None
    known = (*HUMANS.keys.known, *MOTION_KEYS, *VIEW_KEYS, *OWN_KEYS)
    warnings = ignored_keys(archive, reference.human, known)
    if human := reference.human:
        usable, body, odd = survey(human, valid, reference.timeline.fps)
        warnings += odd
        reference = replace(reference, scheduled=np.flatnonzero(usable))
        for piece in pieces(human, np.flatnonzero(valid & ~usable), 1) if (valid != usable).any() else ():
            if not (human.finite()[piece.rows].all() and (piece.stored is None or all_finite(piece.stored))):
                problem = f"its human is not finite at frame {piece.rows[0]}. Make such a frame false in `valid`"
                raise BadFileError(archive.path, problem)
    if not len(scheduled := reference.scheduled):
        raise BadFileError(archive.path, "`valid` is false in every frame")
    if motion := reference.motion:
        for fault, is_sound in (("is not finite", motion.finite()), ("has no rotation", motion.rigid())):
            if len(faulty := scheduled[~is_sound[scheduled]]):
                raise BadFileError(archive.path, f"the object's pose {fault} at frame {faulty[0]}")
        warnings += motion[scheduled].doubts(shape)
    masks = reference.view.masks if reference.view else ()
    pictures = [(archive.header(key).shape, map(np.packbits, masks_of(archive, key))) for key in masks]
    return reference, digest(reference, body, pictures), [f"in the ground truth, {text}" for text in warnings]


def _human(protocol: Any, archive: Npz) -> Human | None:
    return humans_of(protocol).read(archive, protocol.options.skeleton) if HUMANS.finds(archive) else None


def ignored_keys(archive: Archive, human: Human | None, known: tuple[str, ...]) -> list[str]:
    return human.ignored_keys(known) if human else near_miss_warnings("its file", "key", archive, known)


def _finite(archive: Npz, key: str, shape: tuple[int | str, ...]) -> Array:
    array = read_array(archive, key, shape)
    if not array.size or not all_finite(array):
        raise BadFileError(archive.path, f"`{key}` is empty or not finite")
    return array


def _indices(archive: Npz, key: str, shape: tuple[int | str, ...]) -> Ints:
    given = _finite(archive, key, shape)
    if given.dtype == bool or not ((given >= 0) & (given <= np.int32(2**31 - 1)) & (given % 1 == 0)).all():
        raise BadFileError(archive.path, f"`{key}` should hold indices into `human_vertices`, from 0")
    return given.astype(np.intp, order="C")


def _hand(archive: Npz, key: str, labels: Array) -> Ints:
    is_unused = require_shape(archive, key, ("n",)) == (0,) and not (labels == 1).any()
    return np.empty(0, np.intp) if is_unused else _indices(archive, key, ("n",))


def _labels(archive: Npz, shape: ArticulatedObject, frames: int) -> Array:
    labels = read_array(archive, "contact", (frames, 2, len(shape.linkage.links)))
    if not np.isin(labels, (1, 0, -1)).all():
        raise BadFileError(archive.path, "`contact` should hold only 1, 0 and -1 (not labelled)")
    for link in np.flatnonzero((labels == 1).any(axis=(0, 1))).tolist():
        if link not in shape.surfaces:
            name = quoted(shape.linkage.links[link].name)
            raise BadFileError(archive.path, f"`contact` has a hand touch link {link}, {name}, which has no geometry")
    return labels.astype(np.int8)


def _ground(archive: Npz) -> Floats:
    ground = as_floats(_finite(archive, "ground", (4,)))
    if abs((length := np.linalg.norm(ground[:3])) - 1) > 1e-3:
        raise BadFileError(archive.path, f"the normal of `ground` has length {length:g}, not 1")
    return ground
