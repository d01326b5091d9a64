"""A person and an object over some frames, however they are stored. Frames are made only when they are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from vitruv.arrays import Array, Bools, Floats, Ints, as_floats, finite_rows
from vitruv.errors import BadFileError
from vitruv.formats.ply import read_ply
from vitruv.geometry.meshes import Mesh, posed
from vitruv.harness import Status
from vitruv.things.plausibility import collapsed


@dataclass(frozen=True)
class Surface:
    points: Floats
    faces: Ints | None
    """None for a prediction that has the ground truth's, or that `is_cloud`."""
    is_cloud: bool = False

    @cached_property
    def mesh(self) -> Mesh:
        assert self.faces is not None
        return Mesh(self.points, self.faces)

    @property
    def is_collapsed(self) -> bool:
        return bool(collapsed(self.points[None])[0]) or not (self.is_cloud or self.mesh.running_areas[-1] > 0)

    def sample(self, count: int, generator: np.random.Generator) -> Floats:
        if self.is_cloud:
            return self.points[generator.choice(len(self.points), count, replace=len(self.points) < count)]
        return self.mesh.sample(count, generator)


class Pair(NamedTuple):
    human: Surface
    object: Surface


class Lost(NamedTuple):
    """Why a frame cannot be used."""

    status: Status
    words: str


ABSENT, NOT_FINITE = Lost(Status.TERMINATED, "it has no prediction"), Lost(Status.NAN, "it is not finite")


class Part(Protocol):
    def surfaces(self, rows: Ints) -> Sequence[Surface | Lost]: ...


@dataclass(frozen=True)
class Stored:
    points: Array
    """(T, N, 3)."""
    faces: Ints | None
    is_cloud: bool = False

    def surfaces(self, rows: Ints) -> list[Surface | Lost]:
        return surfaces_of(self.points[rows], self.faces, self.is_cloud)


@dataclass(frozen=True)
class Rigid:
    template: Mesh
    poses: Floats
    """(T, 3, 4), with any scale in them."""

    def surfaces(self, rows: Ints) -> list[Surface | Lost]:
        vertices = [posed(pose, self.template.vertices) for pose in self.poses[rows]]
        return surfaces_of(np.array(vertices), self.template.faces)


@dataclass(frozen=True)
class MeshFiles:
    paths: Sequence[Path]

    def surfaces(self, rows: Ints) -> list[Surface | Lost]:
        return [self._read(self.paths[row]) for row in rows]

    @staticmethod
    def _read(path: Path) -> Surface | Lost:
        try:
            mesh = read_ply(path)
        except BadFileError as error:
            return Lost(Status.INVALID, error.brief)
        return Surface(mesh.vertices, mesh.faces)


def surfaces_of(frames: Array, faces: Ints | None, is_cloud: bool = False) -> list[Surface | Lost]:
    return [
        Surface(np.ascontiguousarray(as_floats(points)), faces, is_cloud) if is_finite else NOT_FINITE
        for points, is_finite in zip(frames, finite_rows(frames), strict=True)
    ]


@dataclass(frozen=True)
class Clip:
    path: Path = field(compare=False)
    """What a complaint about it names."""
    human: Part
    object: Part
    own_rows: Ints
    """For each frame of the sequence, the row of the parts that has it, or -1."""
    contact: Bools | None = None

    def frames(self, rows: Ints) -> list[Pair | Lost]:
        found: list[Pair | Lost] = [ABSENT] * len(rows)
        own = self.own_rows[rows]
        present = np.flatnonzero(own >= 0)
        if len(present):
            parts = self.human.surfaces(own[present]), self.object.surfaces(own[present])
            for at, human, held in zip(present, *parts, strict=True):
                if isinstance(human, Lost):
                    found[at] = human
                else:
                    found[at] = held if isinstance(held, Lost) else Pair(human, held)
        return found

    def without(self, absent: Bools) -> "Clip":
        """`absent` is by the parts' rows."""
        return replace(self, own_rows=np.where(np.append(absent, True)[self.own_rows], -1, self.own_rows))


def first_rows(count: int, length: int) -> Ints:
    """The `own_rows` of a clip that has the first `count` of `length` frames."""
    return np.where(np.arange(length) < count, np.arange(length), -1)


@dataclass(frozen=True)
class Truth:
    signed: object
    """The files or arrays that it is made of."""
    length: int
    rows: Ints
    """The scheduled frames."""
    load: Callable[[], Clip] = field(compare=False)
    vertices: int = field(compare=False)
    """The person's."""
    gender: str = ""
    template: Mesh | None = None
    frame_names: Sequence[str] = ()
