"""MANO hands as ARCTIC poses them: no PCA, the mean pose added, and 21 joints."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from vitruv.arrays import Array, Floats, Ints, all_finite, as_floats
from vitruv.errors import BadFileError
from vitruv.models.skinned import SkinnedModel, faces_in, read_model_file

VERTICES, JOINTS, BETAS = 778, 16, 10
TIPS = [744, 320, 443, 554, 671]
"""Of the thumb and then the index, middle, ring and little fingers."""
VERTICES_AT_ONCE = 32


@dataclass(frozen=True)
class Mano:
    skinned: SkinnedModel
    mean_pose: Floats
    faces: Ints | None = field(default=None, compare=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        content = read_model_file(path, "hands_mean", "f")
        skinned, mean = SkinnedModel.of(path, content, JOINTS), content.get("hands_mean")
        if len(skinned.template) != VERTICES or skinned.shape_basis.shape[-1] < BETAS:
            raise BadFileError(path, f"`shapedirs` has shape {skinned.shape_basis.shape}, not {VERTICES, 3, BETAS}")
        if not (isinstance(mean, np.ndarray) and mean.size == 45 and mean.dtype.kind in "iuf" and all_finite(mean)):
            raise BadFileError(path, "`hands_mean` should be 45 finite numbers")
        return cls(skinned, np.concatenate([np.zeros(3), as_floats(mean).ravel()]), faces_in(content))

    def pose(self, poses: Array, betas: Array, translations: Array) -> tuple[Floats, Floats]:
        """Joints (F, 21, 3) and vertices (F, 778, 3), from axis-angle (F, 48), betas (F, 10) and shifts (F, 3)."""
        posed = self.skinned.shaped(betas).pose(as_floats(poses) + self.mean_pose, translations, betas)
        vertices = np.empty((len(poses), VERTICES, 3))
        for start in range(0, VERTICES, VERTICES_AT_ONCE):
            block = slice(start, start + VERTICES_AT_ONCE)
            vertices[:, block] = posed.vertices(block)
        return with_tips(posed.joints, vertices), vertices


def with_tips(joints: Array, vertices: Array) -> Array:
    return np.concatenate([joints, vertices[:, TIPS]], axis=1)


def released_axis_angle(matrices: Array) -> Floats:
    """(..., 3, 3) -> (..., 3) as PyTorch3D 0.7.4 has it, with no renormalising and no choice of sign.

    So a vector can be longer than pi. That is the same rotation until the mean pose is added to it.
    """
    m = np.moveaxis(as_floats(matrices), (-2, -1), (0, 1))
    trace, twist = m[0, 0] + m[1, 1] + m[2, 2], np.array([m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1]])
    # Four times the quaternion's outer product with itself. The row with the largest diagonal entry is the surest.
    outer = np.empty((4, 4, *trace.shape))
    outer[0, 0], outer[0, 1:], outer[1:, 0], outer[1:, 1:] = 1 + trace, twist, twist, m + m.swapaxes(0, 1)
    for axis, (x, y, z) in enumerate(2 * np.eye(3) - 1, start=1):
        outer[axis, axis] = 1 + x * m[0, 0] + y * m[1, 1] + z * m[2, 2]
    diagonal = np.einsum("ii...->i...", outer)
    quaternion = np.take_along_axis(outer, diagonal.argmax(axis=0)[None, None], 0)[0] / (2 * np.sqrt(diagonal.max(0)))
    half = np.arctan2(np.linalg.norm(quaternion[1:], axis=0), quaternion[0])
    return as_floats(np.moveaxis(quaternion[1:] * 2 / np.sinc(half / np.pi), 0, -1))
