"""A BOP dataset's folder: its targets, object models, annotations and depth images."""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from vitruv.arrays import Floats, Ints
from vitruv.cache import Cache
from vitruv.digest import file_digest
from vitruv.errors import BadFileError, SetupError, listing
from vitruv.formats.files import named, subfolders
from vitruv.formats.ply import read_ply
from vitruv.formats.symmetries import Number, Symmetries
from vitruv.formats.text import read_json
from vitruv.geometry.meshes import Mesh
from vitruv.metrics.rigid_object import RigidObject
from vitruv.protocols.bop.results import Key
from vitruv.protocols.bop.splits import AUC_WITH_ADI, SCORED_WITH_ADI, Split
from vitruv.version import __version__

Parsed = TypeVar("Parsed")
Positive = Annotated[Number, Field(gt=0)]
Id = Annotated[int, Field(ge=0, lt=2**31)]

LOCALIZATION_TARGETS, DETECTION_TARGETS = "test_targets_bop19.json", "test_targets_bop24.json"
DIAMETER_WITHIN = 2
"""A factor, on either side of what a model's box allows. The nearest other unit is ten times off."""


class _Listed(BaseModel):
    scene_id: Id
    im_id: Id


class _Target(_Listed):
    obj_id: Id
    inst_count: int = Field(ge=1)


class _Info(Symmetries):
    diameter: Positive


class _Instance(BaseModel):
    obj_id: Id
    rotation: list[Number] = Field(alias="cam_R_m2c", min_length=9, max_length=9)
    translation: list[Number] = Field(alias="cam_t_m2c", min_length=3, max_length=3)


class _Visibility(BaseModel):
    visib_fract: Number


class _Camera(BaseModel):
    matrix: list[Number] = Field(alias="cam_K", min_length=9, max_length=9)
    depth_scale: Positive | None = None


class _Size(BaseModel):
    width: int = Field(ge=1)
    height: int = Field(ge=1)


@dataclass(frozen=True)
class Model:
    mesh: Mesh
    diameter: float
    symmetries: Floats
    takes_adi: bool
    auc_takes_adi: bool = field(compare=False)

    @cached_property
    def errors(self) -> RigidObject:
        return RigidObject(self.mesh.vertices, self.symmetries)


@dataclass(frozen=True)
class Truth:
    """The annotated instances that one case is about."""

    key: Key
    poses: Floats
    """(n, 3, 4), by their ids."""
    camera: Floats
    depth_scale: float | None
    depth: Path = field(compare=False)


@dataclass(frozen=True)
class Image(Truth):
    """All the instances of an image."""

    objects: Ints
    visible: Floats
    position: int
    """In the schedule, which breaks ties between scores."""

    def target(self, obj: int, count: int) -> Truth:
        """The `count` most visible instances of one object. A tie goes to the lower id."""
        own = [index for index, other in enumerate(self.objects.tolist()) if other == obj]
        if len(own) < count:
            problem = f"image {self.key[1]} has {len(own)} of object {obj}, and its target counts {count}"
            raise BadFileError(self.depth.parents[1] / "scene_gt.json", problem)
        valid = sorted(sorted(own, key=lambda index: -self.visible[index])[:count])
        return Truth((*self.key, obj), self.poses[valid], self.camera, self.depth_scale, self.depth)


def read_targets(root: Path) -> dict[Key, int]:
    """The number of instances to localize, by scene, image and object."""
    path, counts = named(root, LOCALIZATION_TARGETS), dict[Key, int]()
    if not os.path.exists(path) and os.path.exists(named(root, DETECTION_TARGETS)):
        raise SetupError(
            f"{root} has the targets of 6D detection ({DETECTION_TARGETS}), but no {LOCALIZATION_TARGETS}.\n"
            "To score detection, give --task detection."
        )
    for target in _read(path, list[_Target]):
        if (key := (target.scene_id, target.im_id, target.obj_id)) in counts:
            raise BadFileError(path, f"it lists scene {key[0]}, image {key[1]}, object {key[2]} twice")
        counts[key] = target.inst_count
    return counts


def read_detection_targets(root: Path) -> list[Key]:
    """Each scene and image once, in the file's order."""
    path = named(root, DETECTION_TARGETS)
    listed = _read(path if os.path.lexists(path) else named(root, LOCALIZATION_TARGETS), list[_Listed])
    return list(dict.fromkeys((target.scene_id, target.im_id) for target in listed))


def split_folder(root: Path, split: Split) -> Path:
    """The folder of a split that has annotations."""
    folder = named(root, split.folder)
    if not os.path.isdir(folder):
        found = listing(path.name for path in subfolders(root)) or "no folder"
        raise SetupError(
            f"{folder} does not exist, and {root} has {found}.\n"
            "Unpack the split's archive there, or correct the split in --split or in the name of --pred."
        )
    scenes = subfolders(folder)
    has_images = any(os.path.exists(scene / "scene_camera.json") for scene in scenes)
    if has_images and not any(os.path.exists(scene / "scene_gt.json") for scene in scenes):
        raise SetupError(
            f"No scene of {folder} has a scene_gt.json: BOP keeps the ground truth of some test splits private.\n"
            "Only its server scores those, at bop.felk.cvut.cz. To score a validation split here, give results for "
            "that split, and list its targets in test_targets_bop19.json."
        )
    return folder


def read_model(root: Path, dataset: str, obj: int) -> Model:
    path = root / "models_eval/models_info.json"
    info = _entry(path, _read(path, dict[int, _Info]), obj, "object")
    symmetries = info.transforms()
    takes_adi = obj in SCORED_WITH_ADI[dataset] if dataset in SCORED_WITH_ADI else len(symmetries) > 1
    auc_takes_adi = obj in AUC_WITH_ADI[dataset] if dataset in AUC_WITH_ADI else takes_adi
    mesh = _read_mesh(mesh_path := root / f"models_eval/obj_{obj:06d}.ply")
    sides = np.ptp(mesh.vertices.T.copy(), axis=1)
    if not sides.max() / DIAMETER_WITHIN <= info.diameter <= np.linalg.norm(sides) * DIAMETER_WITHIN:
        raise SetupError(
            f"{mesh_path} is {sides.max():.4g} long, but its diameter in {path.name} is {info.diameter:.4g}, so the "
            "two are in different units.\nBOP's models, diameters and poses are all in millimetres. Rescale the one "
            "that is not, or download the models again."
        )
    return Model(mesh, info.diameter, symmetries, takes_adi, auc_takes_adi)


def read_scene(folder: Path, scheduled: Iterable[tuple[int, Key]], suffix: str) -> dict[Key, Image]:
    """Some images of one scene, each given with its position in the schedule."""
    gt_path, info_path, camera_path = (folder / f"scene_{name}.json" for name in ("gt", "gt_info", "camera"))
    annotations = _read(gt_path, dict[int, list[_Instance]])
    visibilities = _read(info_path, dict[int, list[_Visibility]])
    cameras = _read(camera_path, dict[int, _Camera])
    images = {}
    for position, key in scheduled:
        image = key[1]
        instances = _entry(gt_path, annotations, image, "image")
        visible = _entry(info_path, visibilities, image, "image")
        camera = _entry(camera_path, cameras, image, "image")
        if len(visible) != len(instances):
            problem = f"image {image} has {len(visible)} entries, and {len(instances)} in scene_gt.json"
            raise BadFileError(info_path, problem)
        if not (camera.matrix[0] and camera.matrix[4]):
            raise BadFileError(camera_path, f"a focal length of image {image} is 0")
        poses = np.empty((len(instances), 3, 4))
        poses[..., :3] = np.reshape([one.rotation for one in instances], (-1, 3, 3))
        poses[..., 3] = np.reshape([one.translation for one in instances], (-1, 3))
        images[key] = Image(
            key,
            poses,
            np.reshape(camera.matrix, (3, 3)),
            camera.depth_scale,
            folder / f"depth/{image:06d}{suffix}",
            np.array([one.obj_id for one in instances], np.intp),
            np.array([one.visib_fract for one in visible], np.float64),
            position,
        )
    return images


def declared_size(root: Path) -> tuple[int, int]:
    """Width and height, for a dataset with no depth image to take them from."""
    size = _read(named(root, "camera.json"), _Size)
    return size.width, size.height


def _read_mesh(path: Path) -> Mesh:
    """Through the shared cache: parsing the models holds the GIL for a sixth of a run, and more with several cores."""
    meshes, key = Cache.of("meshes", __version__), file_digest(path)
    if key and (stored := meshes.get(key)):
        return Mesh.of(**np.load(io.BytesIO(stored)))
    mesh, stream = read_ply(path), io.BytesIO()
    np.savez(stream, vertices=mesh.vertices, faces=mesh.faces.astype(np.int32))
    meshes.put(str(key), stream.getvalue())
    return mesh


def _entry(path: Path, entries: Mapping[int, Parsed], key: int, noun: str) -> Parsed:
    if key not in entries:
        raise BadFileError(path, f"it has no {noun} {key}, which is in a target")
    return entries[key]


def _read(path: Path, kind: type[Parsed]) -> Parsed:
    try:
        parsed: Parsed = _adapter(kind).validate_python(read_json(path))  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise BadFileError(path, f"at {'/'.join(map(str, first['loc'])) or 'its top'}: {problem}") from None
    return parsed


_adapter = cache(TypeAdapter)
