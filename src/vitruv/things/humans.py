"""The one reader of a human: joints, a mesh or a body model's parameters, from a file or from memory."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from vitruv.arrays import Array, Bools, Floats, Ints, as_floats, finite_rows
from vitruv.errors import BadFileError, in_words, listing, quoted
from vitruv.formats.near_misses import ignored, near_misses
from vitruv.formats.npz_keys import keyword, require_shape, require_spelling
from vitruv.formats.numpy_files import Archive
from vitruv.geometry import rotation_from_axis_angle
from vitruv.models.skinned import ShapedModel
from vitruv.models.smpl import BodyModel, ModelFolder
from vitruv.things.parameters import PARAMETER_KEYS, PARTS, Form, Parameters, has_parameters
from vitruv.things.plausibility import METRES_PER, collapsed, doubts
from vitruv.things.shape_hints import require_points
from vitruv.things.skeletons import CUSTOM, SKELETONS, Skeleton, default_skeleton, skeletons_with
from vitruv.things.vertex_matrices import Regressor, VertexMap

SAM_JOINTS, SAM_CAMERA = "pred_keypoints_3d", "pred_cam_t"
UNIT_WORDS = {
    prefix + word: unit
    for prefix, unit in (("", "m"), ("centi", "cm"), ("milli", "mm"))
    for word in ("metre", "metres", "meter", "meters")
}
SMPLX_PACKAGE_JOINTS = {45: 24, 73: 52, 127: 55, 144: 55}
"""What the smplx package returns, and how many of those are the model's own."""


@dataclass(frozen=True)
class HumanKeys:
    """What a protocol's files call a human's arrays. Parameters have the same keys everywhere."""

    joints: str = "joints"
    vertices: str = "vertices"
    root_orient: str | None = "root_orient"
    units: str | None = "units"
    """None where a file may not state its unit."""
    poses_beside_joints: bool = False
    """Whether the mesh leads, so that parameters give it where a file stores only joints. Otherwise the joints do."""

    @property
    def known(self) -> tuple[str, ...]:
        own = self.joints, self.vertices, self.root_orient, self.units
        return (*filter(None, own), "skeleton", *PARAMETER_KEYS, SAM_JOINTS, SAM_CAMERA)


class Outline(NamedTuple):
    """What is worth keeping of a human once its file is closed."""

    frames: int
    skeleton: Skeleton
    """Its `count` is 0 for a human without joints."""
    vertex_count: int
    family: str | None
    """Of the body model, for parameters."""


@dataclass(frozen=True)
class HumanReader:
    models: ModelFolder | None = None
    """Without them, parameters can be checked and not posed."""
    keys: HumanKeys = HumanKeys()
    regressor: Regressor | None = None
    vertex_map: VertexMap | None = None
    most_frames: int = 1_000_000

    def finds(self, archive: Archive) -> bool:
        return has_parameters(archive) or any(
            key in archive for key in (self.keys.joints, self.keys.vertices, SAM_JOINTS)
        )

    def read(self, archive: Archive, skeleton: str | None = None) -> "Human":
        """Checks the headers, and reads no large array. `skeleton` is for a file that names none."""
        keys = self.keys
        if not self.finds(archive):
            raise BadFileError(archive.path, self._nothing_found(archive))
        joints_key = next((key for key in (keys.joints, SAM_JOINTS) if key in archive), None)
        frames: int | str = "T"
        form, model, joints, vertices = None, None, 0, 0
        if self._is_posed(archive, joints_key):
            form = Form.read(archive)
            frames, joints = form.frames, SKELETONS[form.family].count
            if self.models:
                model = self.models.get(form.family, form.gender).for_betas(archive.path, form.betas, form.expressions)
                vertices = len(model.skinned.template)
            if "v_template" in archive:
                require_shape(archive, "v_template", (vertices or "V", 3))
        if joints_key:
            frames, joints = require_points(archive, joints_key, frames, "J")
        if keys.vertices in archive and not form:
            frames, vertices = require_points(archive, keys.vertices, frames, "V")
        if keys.root_orient and keys.root_orient in archive and not form:
            require_shape(archive, keys.root_orient, (frames, 3))
        if int(frames) > self.most_frames:
            raise BadFileError(archive.path, f"it has {frames:,} frames, and the limit is {self.most_frames:,}")

        if self.regressor:
            if not form and not vertices:
                raise BadFileError(archive.path, f"it has joints but no `{keys.vertices}`, which --regressor needs")
            joints_key, joints = None, len(self.regressor.weights)
        elif joints_key == SAM_JOINTS:
            require_shape(archive, SAM_CAMERA, (frames, 3))
            skeleton = "mhr70"
        elif joints_key:
            skeleton = keyword(archive, "skeleton", SKELETONS) or skeleton
        else:
            skeleton = form.family if form else None
        if skeleton and SKELETONS[skeleton].count != joints:
            problem = f"it has {joints} joints, and the skeleton `{skeleton}` has {SKELETONS[skeleton].count}"
            raise BadFileError(archive.path, problem + _cutting_advice(joints))
        named, unit = SKELETONS[skeleton] if skeleton else default_skeleton(joints), 1.0
        if joints_key:
            require_spelling(archive, "skeleton", named.name)
        if keys.units:
            require_spelling(archive, keys.units, "m")
            unit = METRES_PER[unit_in(archive, keys.units)]
        return Human(self, archive, int(frames), named, bool(skeleton), vertices, unit, joints_key, form, model)

    def _is_posed(self, archive: Archive, joints_key: str | None) -> bool:
        """Stored geometry wins over parameters."""
        if self.keys.poses_beside_joints:
            return has_parameters(archive) and self.keys.vertices not in archive
        return has_parameters(archive) and not joints_key

    def _nothing_found(self, archive: Archive) -> str:
        wanted = self.keys.joints, self.keys.vertices, "poses"
        problem = f"it has none of {in_words([f'`{key}`' for key in wanted])}"
        for typed, meant in near_misses(list(archive), (*wanted, "body_pose")).items():
            return f"{problem}. Should {quoted(typed)} be `{meant}`?"
        return f"{problem}, but {listing(map(quoted, archive), 12) or 'no arrays'}"


@dataclass(frozen=True)
class Human:
    """One person in `frames` rows. Its joints and vertices come from `vitruv.things.pieces`, in metres."""

    reader: HumanReader
    archive: Archive
    frames: int
    skeleton: Skeleton
    is_named: bool
    """Whether the skeleton was stated, and not taken from the number of joints."""
    vertex_count: int
    metres_per_unit: float
    joints_key: str | None
    """None where a model or a regressor makes the joints, or there are none."""
    form: Form | None
    model: BodyModel | None
    order: Ints | None = None
    """Which of its own joints it gives, if not all in their own order."""
    vertex_map: VertexMap | None = None
    supposed: Parameters | None = None
    """In place of the file's own, to try a slip."""

    @property
    def outline(self) -> Outline:
        return Outline(self.frames, self.skeleton, self.vertex_count, self.form.family if self.form else None)

    @property
    def space(self) -> str | None:
        """Where its form alone says what space it is in."""
        return "camera" if self.joints_key == SAM_JOINTS else None

    @property
    def is_oriented(self) -> bool:
        return bool(self.form) or self.stored_root_orient is not None

    @property
    def has_stored_vertices(self) -> bool:
        return bool(self.vertex_count) and not self.form

    def like(self, truth: Outline) -> Self:
        """This prediction with the ground truth's joints in their order, and on its mesh if the vertex map fits."""
        human, vertex_map = self, self.reader.vertex_map
        if vertex_map and vertex_map.matrix.shape == (truth.vertex_count, self.vertex_count):
            human = replace(self, vertex_map=vertex_map, vertex_count=truth.vertex_count)
        human.require_regressor_fit()
        own, wanted = self.skeleton, truth.skeleton
        if not own.count or not wanted.count or own.name == wanted.name != CUSTOM:
            return human
        if own.count == wanted.count and not self.is_named:
            return replace(human, skeleton=wanted)
        if (order := wanted.order_in(own)) is None:
            raise BadFileError(self.archive.path, _mismatch(self, truth))
        return replace(human, skeleton=wanted, order=order)

    def require_regressor_fit(self) -> None:
        if (regressor := self.reader.regressor) and regressor.vertex_count != self.vertex_count:
            problem = f"it has {self.vertex_count} vertices, and --regressor is for {regressor.vertex_count}"
            raise BadFileError(self.archive.path, problem)

    @cached_property
    def parameters(self) -> Parameters | None:
        if self.supposed:
            return self.supposed
        if self.form and self.model:
            return Parameters.read(self.archive, self.form, self.model, self.metres_per_unit)
        return None

    @cached_property
    def shaped(self) -> tuple[ShapedModel, Array | None]:
        """The model with this person's shape, and the shape columns' weights if they change from frame to frame."""
        given = self.parameters
        assert given is not None
        skinned, weights = given.model.skinned, given.betas
        if given.expression is not None:
            skinned = given.model.with_expression(weights.shape[-1], given.expression.shape[1])
            weights = np.hstack([np.broadcast_to(weights, (self.frames, weights.shape[-1])), given.expression])
        return skinned.shaped(weights, given.template), weights if weights.ndim == 2 else None

    @cached_property
    def stored_joints(self) -> Array | None:
        """(T, J, 3) in the file's unit and the skeleton's order."""
        if not self.joints_key:
            return None
        joints = self.archive.array(self.joints_key)
        if self.joints_key == SAM_JOINTS:
            with np.errstate(all="ignore"):
                joints = as_floats(joints) + self.archive.array(SAM_CAMERA)[:, None]
        return joints if self.order is None else joints[:, self.order]

    @cached_property
    def stored_root_orient(self) -> Array | None:
        key = self.reader.keys.root_orient
        if self.form or not key or key not in self.archive:
            return None
        return self.archive.array(key)

    def root_rotations(self, rows: Ints) -> Floats | None:
        """(F, 3, 3), if the file has them."""
        if self.parameters:
            return self.parameters.root_rotations()[rows]
        return None if self.stored_root_orient is None else rotation_from_axis_angle(self.stored_root_orient[rows])

    def finite(self) -> Bools:
        """The rows in which everything but the stored vertices is finite. Those are seen only as they stream by."""
        rows = self.parameters.finite() if self.parameters else np.ones(self.frames, bool)
        for array in (self.stored_joints, self.stored_root_orient):
            if array is not None:
                rows &= finite_rows(array)
        return rows

    def rigid(self) -> Bools:
        """The rows in which every matrix of the pose is a rotation."""
        return self.parameters.rigid if self.parameters else np.ones(self.frames, bool)

    def blank(self) -> Bools:
        """The rows that only fill a place: the joints are all one point, or the pose's matrices are zeros."""
        rows = self.parameters.blank() if self.parameters else np.zeros(self.frames, bool)
        return rows if self.stored_joints is None else rows | collapsed(self.stored_joints)

    def warnings(self, rows: Ints, fps: float | None = None, frames: Ints | None = None) -> list[str]:
        """What is odd about the usable `rows`, which are the `frames`. Each sentence is about "it", the file."""
        frames, texts = rows if frames is None else frames, []
        if self.stored_joints is not None:
            joints = self.stored_joints if len(rows) == self.frames else self.stored_joints[rows]
            if self.metres_per_unit != 1:
                joints = as_floats(joints) * self.metres_per_unit
            texts += [doubt.text for doubt in doubts(joints, self.skeleton, fps, frames)]
        elif self.parameters:  # the model fixes the order and the size, so only its path can be odd
            path = self.parameters.trans[rows, None]
            texts += [doubt.text for doubt in doubts(path, default_skeleton(1), fps, frames)]
        if self.form and "dmpls" in self.archive:
            texts.append("`dmpls` is ignored, so the mesh has no soft-tissue motion.")
        if self.form and "expression" in self.archive and not self.form.expressions:
            texts.append("`expression` is ignored, since only SMPL-X has one.")
        return texts

    def ignored_keys(self, known: Iterable[str]) -> list[str]:
        """A warning for each key of the file that nearly matches one of all those that the protocol reads."""
        # AMASS, for one, repeats its pose as `pose_body` and `root_orient`, which is no slip.
        idle = {SAM_JOINTS, SAM_CAMERA, *PARAMETER_KEYS}
        if self.joints_key == SAM_JOINTS:  # its `pred_vertices` lack the camera's translation
            idle.add(self.reader.keys.vertices)
        if self.form:
            idle = {SAM_JOINTS, SAM_CAMERA, self.reader.keys.joints, self.reader.keys.vertices, "trans", "transl"}
            idle |= {"model_type", *PARTS["smplx"]} if "poses" in self.archive else {"poses"}
        return [
            ignored("key", typed, meant)
            for typed, meant in near_misses(list(self.archive), known).items()
            if meant not in idle
        ]

    def unnamed_warning(self) -> str | None:
        """For a ground truth whose number of joints several skeletons share."""
        names = [f"`{skeleton.name}`" for skeleton in skeletons_with(self.skeleton.count)]
        if self.skeleton.name != CUSTOM or not names:
            return None
        return (
            f"{self.skeleton.count} joints may be any of {in_words(names)}, so joint 0 is taken as the root and there "
            "are no groups. Name the order with --skeleton."
        )


def unit_in(archive: Archive, key: str) -> str:
    word = archive.text(key).lower() if key in archive else "m"
    return UNIT_WORDS.get(word) or keyword(archive, key, METRES_PER) or "m"


def _cutting_advice(joints: int) -> str:
    return f": keep the first {SMPLX_PACKAGE_JOINTS[joints]}" if joints in SMPLX_PACKAGE_JOINTS else ""


def _mismatch(human: Human, truth: Outline) -> str:
    own, wanted = human.skeleton, truth.skeleton
    problem = f"it has {own.count} joints, and the ground truth has {wanted.count}"
    if own.family and wanted.family:
        problem = f"it has {own.count} joints (`{own.name}`), and the ground truth has {wanted.count} (`{wanted.name}`)"
    if own.count in SMPLX_PACKAGE_JOINTS:
        return problem + _cutting_advice(own.count)
    if (human.frames, own.count) == (wanted.count, truth.frames):
        return f"{problem}. It is probably (joints, frames, 3). Use `.swapaxes(0, 1)`"
    if own.family and own.family == wanted.family:
        return f"{problem}. It lacks {listing((name for name in wanted.joints if name not in own.joints), 3)}"
    if own.family and wanted.family:
        return f"{problem}. The two place their joints differently. Make both sides' from vertices, with --regressor"
    if own.family and skeletons_with(wanted.count) and not wanted.family:
        return f"its joints are `{own.name}`, and the ground truth's have no name. Name them with --skeleton"
    if skeletons_with(own.count) and not own.family:
        return f"{problem}. Name its joints with --pred-skeleton"
    return problem
