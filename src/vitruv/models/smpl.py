"""A user's folder of SMPL, SMPL-H and SMPL-X files. They are licensed, so vitruv ships none."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from vitruv.arrays import Array, Floats, Ints, all_finite, as_floats
from vitruv.digest import short_digest
from vitruv.errors import BadFileError, SetupError, remedy
from vitruv.formats.files import named
from vitruv.models.loading import LoadedOnce, find_model_file
from vitruv.models.skinned import SkinnedModel, faces_in, read_model_file


class Family(NamedTuple):
    title: str
    joints: int
    site: str


FAMILIES = {
    "smpl": Family("SMPL", 24, "smpl.is.tue.mpg.de"),
    "smplh": Family("SMPL-H", 52, "mano.is.tue.mpg.de"),
    "smplx": Family("SMPL-X", 55, "smpl-x.is.tue.mpg.de"),
}
"""By the name of their skeleton, which their files begin with too."""
GENDERS = ("neutral", "male", "female")
HAND_VALUES = 45
HAND_KEYS = ("hands_meanl", "hands_meanr", "hands_componentsl", "hands_componentsr")


@dataclass(frozen=True)
class BodyModel:
    name: str
    family: str
    skinned: SkinnedModel
    digest: str
    """Of its values, so the `.npz` and the `.pkl` of one model agree."""
    path: Path
    expression_basis: Array
    hands: dict[str, Array]
    """Those of `HAND_KEYS` that the file has."""
    faces: Ints | None = field(default=None, compare=False)

    def for_betas(self, path: Path, betas: int, expressions: int = 0) -> Self:
        """This model, provided that it suits the number of betas and of expression values in the file `path`."""
        for count, what, basis, kind in (
            (betas, "betas", self.skinned.shape_basis, "shape"),
            (expressions, "`expression` values", self.expression_basis, "expression"),
        ):
            if count > basis.shape[-1]:
                raise SetupError(
                    f"{path} has {count} {what}, but {self.name} has {basis.shape[-1]} {kind} columns.\n"
                    "Use the model file that the parameters were made with."
                )
        return self

    def with_expression(self, betas: int, expressions: int) -> SkinnedModel:
        """The model whose shape columns are so many betas and then so many expression values."""
        bases = self.skinned.shape_basis[..., :betas], self.expression_basis[..., :expressions]
        return replace(self.skinned, shape_basis=np.concatenate(bases, axis=-1))

    def rest_pelvis(self, betas: Array) -> Floats:
        """The point that the root rotation turns about: (..., B) -> (..., 3)."""
        moves = self.skinned.joint_basis[0, :, : betas.shape[-1]]
        return np.asarray(self.skinned.regressor[0] @ self.skinned.template + as_floats(betas) @ moves.T)

    def hand_mean(self, side: str) -> Floats:
        """The relaxed pose of the `left` or `right` hand, (45)."""
        return self._hand_rows(f"hands_mean{side[0]}", 1).ravel()

    def hand_components(self, side: str, count: int) -> Floats:
        """The first principal components of that hand's pose, (count, 45)."""
        return self._hand_rows(f"hands_components{side[0]}", count)

    def _hand_rows(self, key: str, count: int) -> Floats:
        values = np.atleast_2d(self.hands.get(key, ()))
        is_shaped = values.shape[1:] == (HAND_VALUES,) and len(values) >= count
        if not (is_shaped and values.dtype.kind == "f" and all_finite(values)):
            family = FAMILIES[self.family]
            with remedy(f"Use the {family.title} file as {family.site} gives it."):
                raise BadFileError(self.path, f"it lacks `{key}`, of {HAND_VALUES} numbers a row")
        return as_floats(values[:count])


class ModelFolder:
    def __init__(self, folder: Path | None) -> None:
        self._folder, self._models = folder, LoadedOnce()

    def get(self, family: str, gender: str) -> BodyModel:
        return self._models.get(_load, self._folder, family, gender)

    def has(self, family: str, gender: str) -> bool:
        return bool(self._folder and _find(self._folder, family, gender))


def _find(folder: Path, family: str, gender: str) -> Path | None:
    path = find_model_file(folder, [family], f"{family}_{gender}".upper())
    if path is None and family == "smplh" and os.path.isdir(named(folder, family)):
        return find_model_file(named(named(folder, family), gender), [], "model")
    return path


def _load(folder: Path | None, family: str, gender: str) -> BodyModel:
    title, joints, site = FAMILIES[family]
    name = f"{family}_{gender}".upper()
    advice = (
        f"Download {title} from {site}, and give --model a folder that holds it as {name}.npz or {name}.pkl, "
        f"directly or under {family}/."
    )
    if family == "smplh":
        advice += f" AMASS's smplh/{gender}/model.npz is found too."
    if folder is None:
        raise SetupError(f"Some files give parameters (`poses`), which need the model {name}.\n{advice}")
    if (path := _find(folder, family, gender)) is None:
        raise SetupError(f"--model {folder} has no {name}.\n{advice}")
    with remedy(advice):
        content = read_model_file(path, *HAND_KEYS, "f")
        model = SkinnedModel.of(path, content, joints)
    basis, first_expression = model.shape_basis, model.shape_basis.shape[-1]
    if family == "smplx":
        # Expression columns follow the shape columns: 300 and 100, or 10 and 10 in version 1.0.
        first_expression = 10 if basis.shape[-1] < 400 else 300
        model = replace(model, shape_basis=np.ascontiguousarray(basis[..., : 10 if basis.shape[-1] == 20 else 300]))
    expression = basis[..., first_expression:][..., :100].copy()
    hands = {key: np.asarray(content[key]) for key in HAND_KEYS if key in content}
    return BodyModel(name, family, model, short_digest(model), path, expression, hands, faces_in(content))
