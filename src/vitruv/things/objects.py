"""An articulated object: its links' shapes, what they enclose, and its motion in one file. Metres and radians."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np

from vitruv.arrays import Bools, Floats, Ints, as_floats, finite_rows
from vitruv.digest import digest
from vitruv.errors import BadValuesError
from vitruv.formats.npz_keys import read_array
from vitruv.formats.numpy_files import Archive
from vitruv.formats.urdf import GltfUp, read_urdf
from vitruv.geometry import Mesh, Tree
from vitruv.geometry.interiors import Interior, unresolved_share, why_not_closed
from vitruv.geometry.linkages import Linkage, Part
from vitruv.geometry.rotations import is_rotation
from vitruv.geometry.shapes import joined
from vitruv.things.meshes import implausible_size

MOTION_KEYS = ("object_rotation", "object_translation", "joint_state", "object_scale")
SMALLEST_SCALE, LARGEST_SCALE = 1e-6, 1e6
ROTATION_WITHIN = 0.02
"""Of `R R^T - I`. Rounding a rotation to two decimals leaves up to 0.0174, and bfloat16 less."""

InsideRule = Literal["closed", "vote"]


@dataclass(frozen=True)
class Enclosure:
    """How the inside of some links is told from their outside."""

    voted_links: frozenset[int] = frozenset()
    unresolved: float = 0.0
    """The share of the surface at which the vote finds no clear inside."""
    fault: str | None = None
    """Why it cannot be told."""

    @classmethod
    def of(cls, links: Sequence[Sequence[Part]], rule: InsideRule, max_unresolved: float) -> Self:
        faults = {}
        for link, parts in enumerate(links):
            for part in parts:
                if why := why_not_closed(part.mesh):
                    faults[link] = f"{part.name} has {why}"
                    break
        if not faults:
            return cls()
        if rule == "closed":
            return cls(fault=next(iter(faults.values())))
        voted = cls(frozenset(faults))
        share = unresolved_share([interior for own in voted.interiors(links).values() for interior in own])
        fault = f"the vote leaves {share:.0%} of its surface unresolved" if share > max_unresolved else None
        return replace(voted, unresolved=share, fault=fault)

    @property
    def rule(self) -> InsideRule:
        return "vote" if self.voted_links else "closed"

    def interiors(self, links: Sequence[Sequence[Part]]) -> dict[int, list[Interior]]:
        found = {}
        for link, parts in enumerate(links):
            meshes = [part.mesh for part in parts]
            if link in self.voted_links:
                found[link] = [Interior.voted(meshes)]
            elif meshes:
                found[link] = [Interior(mesh) for mesh in meshes]
        return found


@dataclass(frozen=True, eq=False)
class ArticulatedObject:
    """A rigid object is one with no movable joint."""

    linkage: Linkage
    surfaces: dict[int, Mesh]
    """Of each link that has one."""
    digest: str

    @classmethod
    def read(cls, path: Path, gltf_up: GltfUp | None = None) -> Self:
        """From a URDF. Its size is judged with a motion, which may scale it."""
        linkage = read_urdf(path, gltf_up)
        links = enumerate(linkage.links)
        surfaces = {at: joined([part.mesh for part in link.surface]) for at, link in links if link.surface}
        return cls(linkage, surfaces, digest(linkage))

    @property
    def volumes(self) -> list[Sequence[Part]]:
        return [link.volume for link in self.linkage.links]

    @cached_property
    def slides(self) -> Bools:
        """Which columns of a state are lengths. The others are angles."""
        return np.array([kind == "prismatic" for kind in self.linkage.columns], bool)

    def rest_vertices(self) -> Floats:
        """Of all links, in the root link's frame, at a state of zeros."""
        poses = self.linkage.poses(np.zeros((1, len(self.slides))))[0, :, :3]
        links = self.surfaces.items()
        return np.concatenate([mesh.vertices @ poses[at, :, :3].T + poses[at, :, 3] for at, mesh in links])

    @cached_property
    def extents(self) -> Floats:
        return np.array([np.ptp(coordinates) for coordinates in self.rest_vertices().T])


@dataclass(frozen=True)
class Motion:
    rotation: Floats
    translation: Floats
    state: Floats
    scale: Floats
    """(3), along the root link's axes."""

    @classmethod
    def read(cls, archive: Archive, frames: int, shape: ArticulatedObject | None) -> Self:
        """Without the object, any number of joints and any size will do."""
        rotation = read_array(archive, "object_rotation", (frames, 3, 3))
        translation = read_array(archive, "object_translation", (frames, 3))
        joints: int | str = len(shape.slides) if shape else "J"
        state, scale = np.empty((frames, 0)), np.ones(3)
        if (shape and joints) or ("joint_state" in archive and archive.header("joint_state").size):
            shapes = [(frames, joints), (frames,)] if joints in (1, "J") else [(frames, joints)]
            state = read_array(archive, "joint_state", *shapes)
            state = state if state.ndim == 2 else state[:, None]
        if "object_scale" in archive:
            scale = scale * read_array(archive, "object_scale", (), (1,), (3,))
        for factor in scale:
            if not SMALLEST_SCALE <= factor <= LARGEST_SCALE:
                problem = f"`object_scale` is {factor:g}, not from {SMALLEST_SCALE} to {LARGEST_SCALE:g}"
                raise BadValuesError(archive.path, problem)
        if shape and (size := implausible_size((scale * shape.extents).max(), "m")):
            raise BadValuesError(archive.path, f"with its URDF and `object_scale`, the object is {size}")
        return cls(as_floats(rotation), as_floats(translation), as_floats(state), scale)

    def __getitem__(self, frames: slice | Ints) -> Self:
        return type(self)(self.rotation[frames], self.translation[frames], self.state[frames], self.scale)

    def finite(self) -> Bools:
        return finite_rows(self.rotation) & finite_rows(self.translation) & finite_rows(self.state)

    def rigid(self) -> Bools:
        return is_rotation(self.rotation, ROTATION_WITHIN)

    def doubts(self, shape: ArticulatedObject) -> list[str]:
        is_limited = np.array(shape.linkage.columns, str) == "revolute"
        if np.abs(self.state[:, is_limited]).max(initial=0) > 4 * np.pi:
            return ["a revolute joint makes over two turns. `joint_state` should be in radians, not degrees."]
        return []

    @property
    def is_stretched(self) -> bool:
        return bool(np.ptp(self.scale))

    def root_poses(self) -> Floats:
        """(T, 3, 4), from the root link into the world, with the scale."""
        return np.concatenate([self.rotation * self.scale, self.translation[..., None]], axis=-1)

    def link_poses(self, shape: ArticulatedObject) -> Floats:
        """(T, L, 3, 4), likewise from each link."""
        poses = self.collider_poses(shape)
        if self.is_stretched:
            poses[..., :3] = poses[..., :3] @ shape.linkage.stretches(self.scale)
        return poses

    def collider_poses(self, shape: ArticulatedObject) -> Floats:
        """(T, L, 3, 4), from the links of `Colliders.under` this motion. They keep angles, as distances need."""
        if not self.is_stretched:
            return self.root_poses()[:, None] @ shape.linkage.poses(self.state)
        unscaled = replace(self, scale=np.ones(3))
        return unscaled.root_poses()[:, None] @ shape.linkage.stretched_poses(self.state, self.scale)


@dataclass(frozen=True)
class Colliders:
    """An object's search trees, by link. They are several times its size, so keep those of only a few objects."""

    shape: ArticulatedObject
    meshes: dict[int, Mesh]
    interiors: dict[int, list[Interior]]
    """Empty if the inside cannot be told."""

    @classmethod
    def of(cls, shape: ArticulatedObject, enclosure: Enclosure) -> Self:
        return cls(shape, shape.surfaces, {} if enclosure.fault else enclosure.interiors(shape.volumes))

    @cached_property
    def surfaces(self) -> dict[int, Tree]:
        return {link: Tree.of_triangles(mesh.corners) for link, mesh in self.meshes.items()}

    def under(self, motion: Motion) -> Self:
        if not motion.is_stretched:
            return self
        maps = self.shape.linkage.stretches(motion.scale)
        meshes = {link: Mesh(mesh.vertices @ maps[link].T, mesh.faces) for link, mesh in self.meshes.items()}
        interiors = {link: [one.stretched(maps[link]) for one in own] for link, own in self.interiors.items()}
        return replace(self, meshes=meshes, interiors=interiors)
