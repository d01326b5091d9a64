"""The parameters of SMPL, SMPL-H or SMPL-X, in every form that people save them in."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from vitruv.arrays import Array, Bools, Floats, Ints, all_finite, as_floats, finite_rows
from vitruv.errors import BadFileError, listing
from vitruv.formats.npz_keys import Shape, keyword, read_flags, require_shape, require_spelling
from vitruv.formats.numpy_files import Archive
from vitruv.geometry.rotations import is_rotation, rotation_from_6d, rotation_from_axis_angle, rotation_to_axis_angle
from vitruv.models.smpl import FAMILIES, GENDERS, HAND_VALUES, BodyModel
from vitruv.things.shape_hints import poses_hint, probably

HAND_PARTS = {"left_hand_pose": "left", "right_hand_pose": "right"}
HAND_JOINTS = 15
PARTS = {
    "smpl": {"global_orient": 1, "body_pose": 23},
    "smplh": {"global_orient": 1, "body_pose": 21} | dict.fromkeys(HAND_PARTS, HAND_JOINTS),
    "smplx": {"global_orient": 1, "body_pose": 21, "jaw_pose": 1, "leye_pose": 1, "reye_pose": 1}
    | dict.fromkeys(HAND_PARTS, HAND_JOINTS),
}
"""The keys that a pose may be split into, in the model's order, with their numbers of joints."""
DECLARATIONS = ("gender", "model_type", "rotation_format", "flat_hand_mean", "use_pca")
PARAMETER_KEYS = ("poses", *PARTS["smplx"], "trans", "transl", "betas", "expression", "v_template", *DECLARATIONS)
GENDER_WORDS = {word: gender for gender in GENDERS for word in (gender, gender[0])}
"""3DPW has only the first letters."""
SIX_D_FORMATS = ("6d-rows", "6d-columns", "6d-interleaved")
AXIS_ANGLE, MATRICES, PCA = "axis-angle", "matrices", "pca"


def has_parameters(archive: Archive) -> bool:
    return "poses" in archive or "body_pose" in archive


@dataclass(frozen=True)
class Form:
    """What a file's parameters are, known without reading a large array or loading a model."""

    family: str
    gender: str
    frames: int
    betas: int
    expressions: int
    parts: dict[str, str]
    """How each key of the pose is written: `axis-angle`, `matrices`, `pca` or a 6D format."""
    translation: str
    adds_hand_mean: bool

    @classmethod
    def read(cls, archive: Archive) -> Self:
        family, parts = _whole_pose(archive) if "poses" in archive else _split_pose(archive)
        frames = archive.header(next(iter(parts))).shape[0]
        for key in parts:
            if (found := archive.header(key).shape[0]) != frames:
                raise BadFileError(archive.path, f"`{key}` has {found} frames, and `{next(iter(parts))}` has {frames}")
        translation = "transl" if "transl" in archive and "trans" not in archive else "trans"
        require_shape(archive, translation, (frames, 3), (frames, 1, 3))
        betas = require_shape(archive, "betas", ("B",), (frames, "B"), (1, "B"))[-1]
        expressions = 0
        if "expression" in archive and family == "smplx":
            expressions = require_shape(archive, "expression", (frames, "E"), (1, "E"), ("E",))[-1]
        is_flat = _flag(archive, "flat_hand_mean")
        if is_flat is None and parts.keys() & HAND_PARTS:
            raise BadFileError(
                archive.path,
                "it has a hand's pose, so add `flat_hand_mean`: true if zeros are a flat hand (AMASS, ARCTIC), "
                "and false if they are a relaxed one (the default of the smplx package)",
            )
        require_spelling(archive, "gender", "neutral")
        gender = GENDER_WORDS[keyword(archive, "gender", GENDER_WORDS) or "neutral"]
        return cls(
            family, gender, frames, betas, expressions, parts, translation, is_flat is False and family != "smpl"
        )


def _whole_pose(archive: Archive) -> tuple[str, dict[str, str]]:
    by_joints = {family.joints: name for name, family in FAMILIES.items()}
    joints, written = _rotations_in(archive, "poses", by_joints)
    if _model_type(archive) not in (None, by_joints[joints]):
        raise BadFileError(archive.path, f"`poses` has {joints} joints, and `model_type` is {_model_type(archive)}")
    return by_joints[joints], {"poses": written}


def _split_pose(archive: Archive) -> tuple[str, dict[str, str]]:
    body_joints, family = _rotations_in(archive, "body_pose", (21, 23))[0], _model_type(archive)
    if family is None and body_joints == 21 and "jaw_pose" not in archive:
        raise BadFileError(archive.path, '`body_pose` has 21 joints, so add `model_type`: "smplh" or "smplx"')
    family = family or ("smpl" if body_joints == 23 else "smplx")
    if foreign := [f"`{key}`" for key in PARTS["smplx"] if key in archive and key not in PARTS[family]]:
        raise BadFileError(archive.path, f"its pose is {FAMILIES[family].title}'s, which has no {listing(foreign)}")
    require_shape(archive, "global_orient", *_shapes(1))
    parts = {}
    for key, joints in PARTS[family].items():
        if key in archive:
            is_pca = key in HAND_PARTS and _holds_pca(archive, key)
            parts[key] = PCA if is_pca else _rotations_in(archive, key, (joints,))[1]
    return family, parts


def _model_type(archive: Archive) -> str | None:
    spellings = {spelling: name for name, family in FAMILIES.items() for spelling in (name, family.title.lower())}
    return spellings.get(keyword(archive, "model_type", spellings) or "")


def _flag(archive: Archive, key: str) -> bool | None:
    if key not in archive:
        return None
    return bool(read_flags(archive, key, (1,) if archive.header(key).shape else ()).item())


def _holds_pca(archive: Archive, key: str) -> bool:
    shape = archive.header(key).shape
    if len(shape) != 2 or shape[1] > HAND_VALUES:
        return False
    require_shape(archive, key, ("T", "k"))
    if shape[1] < HAND_VALUES:
        return True
    if (is_pca := _flag(archive, "use_pca")) is None:
        raise BadFileError(
            archive.path, f"`{key}` has 45 values, so add `use_pca`: true for PCA weights, and false for axis-angle"
        )
    return is_pca


def _shapes(joints: int) -> dict[Shape, str | None]:
    """The shapes that so many rotations a frame may have, and how each is written. 6D does not show that."""
    shapes: dict[Shape, str | None] = {("T", joints, 3, 3): MATRICES}
    for width, written in ((3, AXIS_ANGLE), (9, MATRICES), (6, None)):
        shapes |= {("T", joints * width): written, ("T", joints, width): written}
    if joints == 1:
        shapes["T", 3, 3] = MATRICES
    return shapes


def _rotations_in(archive: Archive, key: str, counts: Collection[int]) -> tuple[int, str]:
    """Which of `counts` is the number of joints under `key`, and how their rotations are written."""
    shape = archive.header(key).shape
    found: Shape = ("T", *shape[1:])
    for joints in counts:
        if found in _shapes(joints):
            require_shape(archive, key, found)
            if written := _shapes(joints)[found] or keyword(archive, "rotation_format", SIX_D_FORMATS):
                return joints, written
            raise BadFileError(
                archive.path,
                f"`{key}` is in 6D, which can be read in three ways. Add `rotation_format`: "
                '"6d-rows" (PyTorch3D), "6d-columns" (HMR2) or "6d-interleaved" (SPIN)',
            )
    wanted = " or ".join(", ".join(map(str, counts)).rsplit(", ", 1))
    problem = f"`{key}` has shape {shape}, not that of {wanted} joints a frame in axis-angle, matrices or 6D"
    raise BadFileError(archive.path, probably(problem, poses_hint(shape) if key == "poses" else None))


@dataclass(frozen=True)
class Parameters:
    """One person's motion, ready to be posed."""

    model: BodyModel = field(compare=False)
    poses: Array
    """Axis-angle (T, K, 3), or matrices (T, K, 3, 3)."""
    trans: Array
    """(T, 3), in metres."""
    betas: Array
    """(B), or (T, B) where the shape changes from frame to frame."""
    expression: Array | None = None
    template: Array | None = None

    @classmethod
    def read(cls, archive: Archive, form: Form, model: BodyModel, metres_per_unit: float = 1.0) -> Self:
        frames, betas, expression, template = form.frames, archive.array("betas"), None, None
        if form.expressions and (given := archive.array("expression")).any():
            expression = np.broadcast_to(given, (frames, form.expressions))
        if "v_template" in archive:
            template = archive.array("v_template")
        trans = archive.array(form.translation).reshape(frames, 3)
        with np.errstate(all="ignore"):
            poses = _poses(archive, form, model)
            if metres_per_unit != 1:
                trans = as_floats(trans) * metres_per_unit
        return cls(model, poses, trans, betas[0] if betas.shape[:-1] == (1,) else betas, expression, template)

    def rows(self, rows: Ints) -> Self:
        betas = self.betas[rows] if self.betas.ndim == 2 else self.betas
        expression = None if self.expression is None else self.expression[rows]
        return replace(self, poses=self.poses[rows], trans=self.trans[rows], betas=betas, expression=expression)

    def finite(self) -> Bools:
        frames = finite_rows(self.poses) & finite_rows(self.trans)
        frames &= finite_rows(self.betas) if self.betas.ndim == 2 else all_finite(self.betas)
        if self.expression is not None:
            frames &= finite_rows(self.expression)
        return frames & (self.template is None or all_finite(self.template))

    @cached_property
    def rigid(self) -> Bools:
        """The frames whose matrices are all rotations."""
        if self.poses.ndim < 4:
            return np.ones(len(self.poses), bool)
        return np.asarray(is_rotation(self.poses).all(axis=1))

    def blank(self) -> Bools:
        """The frames whose matrices are all zeros. In axis-angle, zeros are the pose at rest."""
        if self.poses.ndim < 4:
            return np.zeros(len(self.poses), bool)
        return np.asarray(~self.poses.any(axis=(1, 2, 3)))

    def root_rotations(self) -> Floats:
        """(T, 3, 3)."""
        with np.errstate(all="ignore"):
            return _as_matrices(self.poses[:, :1])[:, 0]

    def pelvises(self) -> Floats:
        """(T, 3). No pose moves the root joint."""
        with np.errstate(all="ignore"):
            return self._rest_pelvis() + as_floats(self.trans)

    def moved(self, rotations: Array, translations: Array) -> Self:
        """The parameters of `R x + t`, for R (3, 3) and t (3), or one of each for every frame.

        The model turns about its pelvis at rest, not about the origin, so it is the pelvis that R acts on.
        """
        with np.errstate(all="ignore"):
            roots = rotations @ self.root_rotations()
            trans = np.einsum("...ij,...j->...i", rotations, self.pelvises()) + translations - self._rest_pelvis()
            if self.poses.ndim < 4:
                roots = rotation_to_axis_angle(roots)
        return replace(self, poses=np.concatenate([roots[:, None], self.poses[:, 1:]], axis=1), trans=trans)

    def _rest_pelvis(self) -> Floats:
        pelvis, skinned = self.model.rest_pelvis(self.betas), self.model.skinned
        if self.template is not None:
            pelvis = pelvis + skinned.regressor[0] @ (self.template - skinned.template)
        if self.expression is not None:
            basis = self.model.expression_basis[..., : self.expression.shape[1]]
            pelvis = pelvis + self.expression @ np.einsum("v,vie->ei", skinned.regressor[0], basis)
        return pelvis


def _poses(archive: Archive, form: Form, model: BodyModel) -> Array:
    if "poses" in form.parts:
        whole = _rotations(archive.array("poses"), FAMILIES[form.family].joints, form.parts["poses"])
        if not form.adds_hand_mean:
            return whole
        pieces = np.split(whole, [-2 * HAND_JOINTS, -HAND_JOINTS], axis=1)
        parts = dict(zip(("rest", *HAND_PARTS), pieces, strict=True))
    else:
        parts = {key: _part(archive, form, model, key) for key in PARTS[form.family]}
    if form.adds_hand_mean:
        for key, side in HAND_PARTS.items():
            vectors = rotation_to_axis_angle(parts[key]) if parts[key].ndim == 4 else parts[key]
            parts[key] = vectors + model.hand_mean(side).reshape(HAND_JOINTS, 3)
    if any(part.ndim == 4 for part in parts.values()):
        parts = {key: _as_matrices(part) for key, part in parts.items()}
    return np.concatenate(list(parts.values()), axis=1)


def _part(archive: Archive, form: Form, model: BodyModel, key: str) -> Array:
    joints = PARTS[form.family][key]
    if key not in form.parts:
        return np.zeros((form.frames, joints, 3), np.float32)
    values = archive.array(key)
    if form.parts[key] == PCA:
        return _rotations(
            as_floats(values) @ model.hand_components(HAND_PARTS[key], values.shape[1]), joints, AXIS_ANGLE
        )
    return _rotations(values, joints, form.parts[key])


def _rotations(values: Array, joints: int, written: str) -> Array:
    """Axis-angle (T, joints, 3) as it is, and anything else as matrices (T, joints, 3, 3)."""
    if written == AXIS_ANGLE:
        return values.reshape(-1, joints, 3)
    if written == MATRICES:
        return values.reshape(-1, joints, 3, 3)
    if written == "6d-interleaved":
        values = values.reshape(-1, joints, 3, 2).swapaxes(-1, -2)
    values = values.reshape(-1, joints, 6)
    matrices = rotation_from_6d(values)
    matrices[~values.any(axis=(1, 2))] = 0  # a frame of zeros stays one
    return matrices if written == "6d-rows" else matrices.swapaxes(-1, -2)


def _as_matrices(rotations: Array) -> Floats:
    return as_floats(rotations) if rotations.ndim == 4 else rotation_from_axis_angle(rotations)
