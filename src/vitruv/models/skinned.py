"""A linear-blend-skinned model of the SMPL family (SMPL, SMPL-H, SMPL-X, MANO), posed in float64."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from vitruv.arrays import Array, Floats, Ints, all_finite, as_floats
from vitruv.digest import narrowed
from vitruv.errors import BadFileError, listing
from vitruv.formats.numpy_files import Npz
from vitruv.formats.pickles import read_pickle
from vitruv.geometry import rotation_from_axis_angle

KEYS = ("v_template", "shapedirs", "posedirs", "J_regressor", "weights", "kintree_table")

VERTICES_AT_ONCE = 120  # a power of two would map every frame to the same few cache lines

Vertices = slice | Ints


def read_model_file(path: Path, *more_keys: str) -> Mapping[str, Any]:
    if path.suffix.lower() == ".npz":
        with Npz(path) as archive:
            return {key: archive.array(key) for key in (*KEYS, *more_keys) if key in archive}
    content = read_pickle(path)
    return content if isinstance(content, dict) else {}


def faces_in(content: Mapping[str, Any]) -> Ints | None:
    """A model file's triangles, if it has sound ones. Only pictures need them."""
    faces = content.get("f")
    if not (isinstance(faces, np.ndarray) and faces.dtype.kind in "iu" and faces.shape[1:] == (3,) and len(faces)):
        return None
    return faces.astype(np.intp) if faces.min() >= 0 and faces.max() < len(content["v_template"]) else None


@dataclass(frozen=True)
class SkinnedModel:
    template: Floats
    shape_basis: Array
    """(V, 3, B). The two bases stay float32 where that loses nothing, and are widened a block at a time."""
    pose_basis: Array
    regressor: Floats
    parents: list[int]
    followed_joints: Ints
    """(V, W): the joints that each vertex follows, heaviest first."""
    followed_weights: Floats

    @classmethod
    def read(cls, path: Path, joints: int) -> Self:
        """From `.npz` or `.pkl`."""
        return cls.of(path, read_model_file(path), joints)

    @classmethod
    def of(cls, path: Path, content: Mapping[str, Any], joints: int) -> Self:
        if absent := [key for key in KEYS if not isinstance(content.get(key), np.ndarray) or content[key].ndim < 2]:
            raise BadFileError(path, f"it lacks the arrays {listing(absent, 6)}")
        count = len(content["v_template"])
        shapes = [(count, 3), (count, 3, content["shapedirs"].shape[-1]), (count, 3, 9 * (joints - 1))]
        for key, shape in zip(KEYS, [*shapes, (joints, count), (count, joints), (2, joints)], strict=True):
            if content[key].shape != shape or not count:
                raise BadFileError(path, f"`{key}` has shape {content[key].shape}, not {shape}")
            if content[key].dtype.kind not in "iuf" or not all_finite(content[key]):
                raise BadFileError(path, f"`{key}` is not made of finite numbers")
        parents = [-1, *(int(parent) for parent in content["kintree_table"][0, 1:])]
        if not all(0 <= parents[joint] < joint for joint in range(1, joints)):
            raise BadFileError(path, "`kintree_table` lists a joint before its parent")

        weights = as_floats(content["weights"])
        order = np.argsort(np.where(weights == 0, np.inf, -weights), axis=1, kind="stable")
        order = np.ascontiguousarray(order[:, : max(np.count_nonzero(weights, axis=1).max(), 1)])
        template, regressor = (np.array(content[key], np.float64, order="C") for key in ("v_template", "J_regressor"))
        bases = (np.ascontiguousarray(narrowed(content[key])) for key in ("shapedirs", "posedirs"))
        return cls(template, next(bases), next(bases), regressor, parents, order, np.take_along_axis(weights, order, 1))

    def shaped(self, betas: Array, template: Floats | None = None) -> "ShapedModel":
        """One person, from betas (B), or (T, B) where the shape changes from frame to frame."""
        rest = self.template if template is None else np.array(template, np.float64, order="C")
        if betas.ndim == 1:
            # Unlike `@`, einsum widens as it goes: SMPL-X's whole basis would take 75 MB in every thread.
            rest = rest + np.einsum("vib,b->vi", self.shape_basis[..., : len(betas)], as_floats(betas))
        return ShapedModel(self, rest, self.regressor @ rest)

    @cached_property
    def joint_basis(self) -> Floats:
        """(K, 3, B): how each beta moves the joints at rest."""
        return np.array([np.einsum("v,vib->ib", row[row != 0], self.shape_basis[row != 0]) for row in self.regressor])


@dataclass(frozen=True)
class ShapedModel:
    model: SkinnedModel
    rest: Floats
    """Constant betas are in it already."""
    rest_joints: Floats

    def pose(self, poses: Array, translations: Array, betas: Array | None = None) -> "Posed":
        """F frames, from poses, translations (F, 3) and, if they change, betas (F, B).

        Poses are axis-angle, (F, 3 K) or (F, K, 3), or matrices (F, K, 3, 3).
        """
        frames, parents = len(poses), self.model.parents
        is_matrices = poses.ndim == 4
        rotations = as_floats(poses) if is_matrices else rotation_from_axis_angle(poses.reshape(-1, len(parents), 3))
        shapes = np.zeros((frames, 0)) if betas is None else as_floats(betas)
        rest = np.broadcast_to(self.rest_joints, (frames, len(parents), 3))
        if betas is not None:
            rest = rest + np.tensordot(shapes, self.model.joint_basis[..., : shapes.shape[1]], (1, 2))

        turns, joints = rotations.copy(), rest.copy()
        for joint, parent in enumerate(parents[1:], start=1):
            turns[:, joint] = turns[:, parent] @ rotations[:, joint]
            bone = rest[:, joint] - rest[:, parent]
            joints[:, joint] = joints[:, parent] + np.einsum("fij,fj->fi", turns[:, parent], bone)
        moves = np.concatenate([turns, (joints - np.einsum("fkij,fkj->fki", turns, rest))[..., None]], axis=-1)

        # Pose correctives take most of the time. Joints at rest have none, and SMPL-X's face and hands often are.
        bends = rotations[:, 1:] - np.eye(3)
        bent = bends.any(axis=(0, 2, 3))
        runs = 9 * np.flatnonzero(np.diff(bent, prepend=False, append=False)).reshape(-1, 2)
        features = np.concatenate([shapes, bends[:, bent].reshape(frames, -1)], axis=1)
        bases = [self.model.shape_basis[..., : shapes.shape[1]], *(self.model.pose_basis[..., a:b] for a, b in runs)]
        shifts = np.array(translations, np.float64, order="C")
        return Posed(self, joints + shifts[:, None], np.moveaxis(moves, 0, -1).copy(), shifts, features, bases)


@dataclass(frozen=True)
class Posed:
    """Frames whose joints are known, and whose vertices are skinned when they are asked for."""

    person: ShapedModel
    joints: Floats
    moves: Floats
    shifts: Floats
    features: Floats
    bases: list[Array]
    """Views of the model. Side by side, they have a column for each feature."""

    def vertices(self, chosen: Vertices, *, for_means: bool = False) -> Floats:
        """(F, N, 3). A few hundred vertices at a time stay in the processor's cache.

        `for_means` sums the blend shapes in float32, which halves the time. They are offsets of centimetres, so that
        moves a vertex by nanometres: nothing in a mean distance, but noise that a third difference would magnify.
        """
        from vitruv.geometry.skinning_kernels import skin

        model, rest = self.person.model, self.person.rest[chosen]
        frames, columns = self.features.shape
        basis = np.concatenate([part[chosen] for part in self.bases], axis=-1, dtype="f4" if for_means else "f8")
        offsets = basis.reshape(3 * len(rest), columns) @ self.features.astype(basis.dtype, copy=False).T
        followed = model.followed_joints[chosen], model.followed_weights[chosen]
        return skin(offsets.reshape(len(rest), 3, frames), rest, self.moves, *followed, self.shifts)
