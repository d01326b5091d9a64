"""The CAD folder, `<group>/<cad id>/{motion.json, final/<n>_rescaled_sapien.obj}`, and its forward kinematics."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vitruv import metrics
from vitruv.arrays import Bools, Floats, Ints, all_finite
from vitruv.errors import BadFileError, quoted
from vitruv.formats.files import decoding, entries, named
from vitruv.formats.mesh_files import read_obj, read_obj_vertices
from vitruv.formats.text import read_json
from vitruv.geometry import Mesh, Tree
from vitruv.geometry.shapes import joined
from vitruv.geometry.windows import nearest_meshes
from vitruv.metrics.articulation import JointType, part_transforms
from vitruv.protocols.articulated.dataset import Pose

TO_CAMERA_AXES = np.array([1.0, -1.0, -1.0])
MESH_NAME = re.compile(r"(\d+)_rescaled_sapien\.obj", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """A moving part at rest, in camera axes and as fractions of the whole object's extents."""

    joint_type: JointType
    vertices: Floats
    origin: Floats
    axis: Floats

    @classmethod
    def of(cls, joint_type: JointType, vertices: Floats, origin: Floats, axis: Floats, extents: Floats) -> "Part":
        return cls(
            joint_type, vertices * TO_CAMERA_AXES / extents, origin * TO_CAMERA_AXES / extents, axis * TO_CAMERA_AXES
        )

    def transforms(self, pose: Pose, dimensions: Floats, state: Floats) -> Floats:
        """The (T, 3, 4) affine maps from `vertices` to centimetres in the camera's frame."""
        return np.asarray(self.motions(pose, dimensions, state) * np.append(dimensions, 1))

    def motions(self, pose: Pose, dimensions: Floats, state: Floats) -> Floats:
        """The same from `vertices * dimensions`, which move rigidly."""
        maps = pose.rotation @ part_transforms(self.joint_type, self.axis, self.origin * dimensions, state)
        maps[..., 3] += pose.translation
        return maps

    def joint(self, pose: Pose, dimensions: Floats) -> tuple[Floats, Floats]:
        """The joint's axis and origin in the camera's frame."""
        return pose.rotation @ self.axis, pose.rotation @ (self.origin * dimensions) + pose.translation


@dataclass(frozen=True)
class Model:
    """A whole object's surfaces, in the units of its moving `part`."""

    part: Part
    faces: Ints
    others: Mesh
    contact: Ints
    """The part's vertices that a hand may hold. None at all, if motion.json names one that is not on the part."""


@dataclass(frozen=True)
class Placed:
    """A model with a pose, a size and a state for each frame: cm in the camera's frame."""

    model: Model
    pose: Pose
    dimensions: Floats
    state: Floats

    @cached_property
    def _part(self) -> tuple[Mesh, Floats]:
        part = self.model.part
        maps = part.motions(self.pose, self.dimensions, self.state)
        return Mesh(part.vertices * self.dimensions, self.model.faces), maps

    @cached_property
    def _others(self) -> tuple[Mesh, Floats]:
        others = self.model.others
        root = np.column_stack([self.pose.rotation, self.pose.translation])
        return Mesh(others.vertices * self.dimensions, others.faces), np.tile(root, (len(self.state), 1, 1))

    def part_gaps(self, frames: Ints, points: Floats) -> Floats:
        """From a point in each of the frames to the moving part's surface."""
        return _gaps(*self._part, frames, points)

    def other_gaps(self, frames: Ints, points: Floats) -> Floats:
        return _gaps(*self._others, frames, points)

    def part_vertices(self, frames: Ints, chosen: Ints) -> Floats:
        mesh, maps = self._part
        return mesh.vertices[chosen] @ maps[frames, :, :3].swapaxes(1, 2) + maps[frames, None, :, 3]

    def silhouette(self, frame: int, camera: Floats, size: tuple[int, ...]) -> Bools:
        """Empty in a frame that has no state."""
        meshes = [] if np.isnan(self.state[frame]) else [self._part, self._others]
        return nearest_meshes([(mesh, maps[frame]) for mesh, maps in meshes], camera, size) >= 0


def _gaps(mesh: Mesh, maps: Floats, frames: Ints, points: Floats) -> Floats:
    return metrics.surface_gap(points[:, None], maps[frames], Tree.of_triangles(mesh.corners))


def cad_folder(root: Path, group: str, cad: str) -> Path:
    """The authors' preprocessing names its folders by PartNet-Mobility's categories, which have one for storage."""
    folder = named(root, group) / cad
    by_category = named(root, "StorageFurniture") / cad
    return by_category if not os.path.isdir(folder) and os.path.isdir(by_category) else folder


def read_model(folder: Path, index: int, part: Part) -> Model:
    joint, files = _entry_and_meshes(folder, index)
    meshes = [read_obj(file, keep_unused=True) for file in files]
    extents = np.ptp(joined(meshes).vertices, axis=0)
    with decoding(folder / "motion.json", f"usable: `contact` of entry {index} should list vertices"):
        contact = np.array(joint.get("contact") or [], np.intp).ravel()
    contact -= sum(len(mesh.vertices) for mesh in meshes[:index])
    is_on_part = ((contact >= 0) & (contact < len(part.vertices))).all()
    others = joined(meshes[:index] + meshes[index + 1 :])
    others = Mesh(others.vertices * TO_CAMERA_AXES / extents, others.faces)
    return Model(part, meshes[index].faces, others, contact if is_on_part else contact[:0])


def _entry_and_meshes(folder: Path, index: int) -> tuple[Any, list[Path]]:
    """Part `index` is that mesh in numeric order and that entry in file order; the keys of motion.json say nothing."""
    path = folder / "motion.json"
    content = read_json(path)
    if not isinstance(content, dict):
        raise BadFileError(path, f"it holds a {type(content).__name__}, and should map keys to joints")
    joints = [joint for joint in content.values() if joint is not None]  # as the authors' loader skips them
    numbered = [(int(m[1]), Path(e.path)) for e in entries(folder / "final") if (m := MESH_NAME.fullmatch(e.name))]
    if index >= min(len(joints), len(numbered) - 1):
        found = f"{len(joints)} joints and {len(numbered)} meshes, the fixed base included"
        raise BadFileError(folder, f"a video moves part {index}, counted from 0, but there are {found}")
    return joints[index], [mesh for _, mesh in sorted(numbered)]


def read_part(folder: Path, index: int, joint_type: JointType) -> Part:
    (joint, files), path = _entry_and_meshes(folder, index), folder / "motion.json"
    with decoding(path, f"usable: entry {index} needs a `type`, and an `axis` with `origin` and `direction`"):
        declared = str(joint["type"])
        origin, axis = (np.array(joint["axis"][key], float).reshape(3) for key in ("origin", "direction"))
    if declared.strip().lower() != joint_type:
        raise BadFileError(path, f"entry {index} has the type {quoted(declared)}, but the group's is {joint_type}")
    if not (all_finite(origin) and all_finite(axis) and np.linalg.norm(axis)):
        raise BadFileError(path, f"entry {index} needs a finite origin, and a finite direction that is not zero")
    meshes = [read_obj_vertices(file) for file in files]
    extents = np.ptp(np.concatenate(meshes), axis=0)
    if not extents.all():
        raise BadFileError(folder, "the meshes are flat, so they cannot be scaled to a size")
    return Part.of(joint_type, meshes[index], origin, axis, extents)
