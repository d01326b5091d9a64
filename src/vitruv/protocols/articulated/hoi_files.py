"""`3dhoi`'s files: a video's true meshes and joint, and the four layouts of a prediction."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import LARGEST, Floats, all_finite
from vitruv.digest import digest
from vitruv.errors import BadFileError, SetupError, listing
from vitruv.formats.files import entries, named
from vitruv.formats.text import read_json
from vitruv.geometry.meshes import Mesh
from vitruv.protocols.articulated.dataset import read_video
from vitruv.things.meshes import read_mesh

JOINT = "axis_origin_pred.json"
JOINT_KEYS = ("axis", "origin", "motion_state")
SIDES = ("object", "part")


@dataclass(frozen=True)
class Convention:
    meshes: Mapping[str, tuple[str, str]]
    """For the object and the part: the subfolder, and what follows the number in a file's name."""
    is_strided: bool = False
    """Whether files and states are numbered by scheduled frame, not by the video's."""
    in_radians: bool = True
    resets_zero: bool = False


TRUE_MESHES = Convention({"object": ("MeshCorrect", ".obj"), "part": ("PartMeshCorrect", "_part.obj")})
CONVENTIONS = {
    "cubeopt": Convention({"object": ("", "_obj.obj"), "part": ("", "_part.obj")}, is_strided=True, resets_zero=True),
    "d3d": Convention({"object": ("", ".obj"), "part": ("part_meshes", ".obj")}, in_radians=False),
    "ditto": Convention({"object": ("", "_obj.obj"), "part": ("", "_part.obj")}),
    "3dadn": Convention(dict.fromkeys(SIDES, ("Mesh_Preds", ".obj")), resets_zero=True),
}

MeshFiles = dict[tuple[str, int], Path]
"""By side, and position among the scheduled frames."""
Meshes = Mapping[tuple[str, int], Callable[[], Mesh]]
"""Likewise, each read and checked when it is called."""


@dataclass(frozen=True)
class Truth:
    state: Floats
    """At the scheduled frames."""
    axis: Floats
    origin: Floats
    meshes_digest: str
    meshes: MeshFiles = field(compare=False)


def read_truth(folder: Path, step: int) -> tuple[Truth, str]:
    """With the CAD id. Every scheduled mesh is read, so that a broken one stops the run before any work."""
    video = read_video(folder)
    state, path = video.state[::step], named(folder, "gt_axis_origin.json")
    content = read_json(path)
    axis, origin = (vector(content.get(key) if isinstance(content, dict) else None) for key in ("axis", "origin"))
    if axis is None or origin is None or not np.linalg.norm(axis):
        raise BadFileError(path, "it should hold `axis` and `origin`, three finite numbers each, and the axis not zero")
    files = find_meshes(folder, TRUE_MESHES, len(state), step)
    for side, (subfolder, ending) in TRUE_MESHES.meshes.items():
        if absent := [f"{k * step:05d}{ending}" for k in range(len(state)) if (side, k) not in files]:
            raise BadFileError(folder / subfolder, f"it lacks {listing(absent)}")
    meshes = digest((key, read_mesh(path, None)) for key, path in sorted(files.items()))
    return Truth(state, axis, origin, meshes, files), video.cad


def find_meshes(folder: Path, layout: Convention, frames: int, step: int) -> MeshFiles:
    found: MeshFiles = {}
    for side, (subfolder, ending) in layout.meshes.items():
        place, pattern = named(folder, subfolder), re.compile(rf"([0-9]{{1,18}}){re.escape(ending)}", re.IGNORECASE)
        for entry in entries(place) if os.path.isdir(place) else ():
            if match := pattern.fullmatch(entry.name):
                position, rest = divmod(int(match[1]), 1 if layout.is_strided else step)
                if (
                    not rest
                    and position < frames
                    and (first := found.setdefault((side, position), Path(entry.path))) != Path(entry.path)
                ):
                    raise SetupError(f"{first} and {entry.path} are the same frame. Remove one.")
    return found


def from_files(files: MeshFiles) -> Meshes:
    """Any size will do, since the protocol scales every mesh and counts the difference as an error."""
    return {key: partial(read_mesh, path, None) for key, path in files.items()}


def numbers(given: Any) -> Floats | None:
    """A JSON list of numbers, with NaN for each that is null or not finite."""
    if not isinstance(given, list) or not all(type(item) in (int, float, type(None)) for item in given):
        return None
    return np.array([item if item is not None and abs(item) <= LARGEST else np.nan for item in given], np.float64)


def vector(given: Any) -> Floats | None:
    found = numbers(given)
    return found if found is not None and found.shape == (3,) and all_finite(found) else None
