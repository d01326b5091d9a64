"""People that are given as SMPL-H's parameters, or as its vertices with no faces."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from vitruv.arrays import Array, Ints
from vitruv.errors import BadFileError, remedy
from vitruv.formats.npz_keys import read_array
from vitruv.formats.numpy_files import Archive, Loaded
from vitruv.geometry.meshes import Mesh
from vitruv.models.loading import LoadedOnce
from vitruv.models.skinned import read_model_file
from vitruv.models.smpl import BodyModel, ModelFolder
from vitruv.protocols.behave.clips import NOT_FINITE, Clip, Lost, Part, Stored, Surface, surfaces_of
from vitruv.things.humans import Human, HumanReader
from vitruv.things.pieces import Piece

SMPL_VALUES, SMPLH_VALUES = 72, 156
RIGHT_HAND = slice(111, 114)


class Bodies(ModelFolder):
    """The models under --model, each loaded when it is first needed."""

    def __init__(self, folder: Path | None) -> None:
        super().__init__(folder)
        self._narrowed, self._faces = LoadedOnce(), LoadedOnce()

    def get(self, family: str, gender: str) -> BodyModel:
        return self.model(gender)

    def model(self, gender: str) -> BodyModel:
        return self._narrowed.get(self._read_model, gender)

    def faces(self, gender: str) -> Ints:
        return self._faces.get(self._read_faces, gender)

    def read(self, archive: Archive, gender: str, poses_key: str, vertices_key: str) -> tuple[Part, int]:
        """A person, and its number of frames. Stored vertices override the parameters."""
        if vertices_key in archive:
            vertices = over_frames(archive, vertices_key, "V", 3)
            return Stored(vertices, None), len(vertices)
        poses = _smplh_poses(archive, poses_key)
        values = {"poses": poses, "trans": over_frames(archive, "trans", 3), "betas": archive.array("betas")}
        body = Body(Loaded(archive.path, values), gender, self)
        return body, body.human.frames

    def _read_model(self, gender: str) -> BodyModel:
        model = ModelFolder(self._folder).get("smplh", gender)
        # Posing narrows this array in any case. Doing so once halves the time of a single image.
        return replace(model, skinned=replace(model.skinned, pose_basis=model.skinned.pose_basis.astype(np.float32)))

    def _read_faces(self, gender: str) -> Ints:
        model = self.model(gender)
        with remedy("Use the SMPL-H file as it was downloaded."):
            try:
                return Mesh.of(model.skinned.template, read_model_file(model.path, "f").get("f", ())).faces
            except ValueError as error:
                raise BadFileError(model.path, f"its faces, `f`, are unusable: {error}") from None


@dataclass(frozen=True)
class Body:
    parameters: Loaded
    gender: str
    bodies: Bodies = field(compare=False)

    @cached_property
    def human(self) -> Human:
        values = {**self.parameters.values, "gender": self.gender}
        return HumanReader(self.bodies).read(Loaded(self.parameters.path, values))

    def surfaces(self, rows: Ints) -> list[Surface | Lost]:
        finite = self.human.finite()[rows]
        if not finite.any():
            return [NOT_FINITE] * len(rows)
        vertices = Piece(self.human, rows[finite]).vertices(for_means=True)
        posed = iter(surfaces_of(vertices, self.bodies.faces(self.gender)))
        return [next(posed) if is_finite else NOT_FINITE for is_finite in finite]


def as_male(clip: Clip) -> Clip:
    return replace(clip, human=replace(clip.human, gender="male")) if isinstance(clip.human, Body) else clip


def over_frames(archive: Archive, key: str, *shape: int | str) -> Array:
    """(T, *shape). An image's array may lack the T."""
    array = read_array(archive, key, ("T", *shape), shape)
    if not array.size:
        raise BadFileError(archive.path, f"`{key}` is empty")
    return array if array.ndim > len(shape) else array[None]


def _smplh_poses(archive: Archive, key: str) -> Array:
    widths = (SMPLH_VALUES, SMPL_VALUES)
    shapes = [shape for width in widths for shape in (("T", width), (width,), ("T", width // 3, 3))]
    poses = read_array(archive, key, *shapes)
    poses = poses.reshape(-1, poses.shape[1] * 3) if poses.ndim == 3 else np.atleast_2d(poses)
    if poses.shape[1] == SMPLH_VALUES:
        return poses
    widened = np.zeros((len(poses), SMPLH_VALUES), poses.dtype)
    widened[:, :69], widened[:, RIGHT_HAND] = poses[:, :69], poses[:, 69:]
    return widened
