"""The licensed files that a user supplies: MANO, the objects' templates, and the bridge from SMPL-X."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vitruv.arrays import Array, Bools, Floats, Ints, as_floats
from vitruv.errors import BadFileError, SetupError, quoted, remedy
from vitruv.formats.mesh_files import read_obj, read_obj_vertices
from vitruv.formats.pickles import read_pickle
from vitruv.formats.text import read_json
from vitruv.geometry import rotation_from_axis_angle
from vitruv.models.loading import LoadedOnce, find_model_file
from vitruv.models.mano import VERTICES, Mano

HANDS = {"r": "right", "l": "left"}
SMPLX_VERTICES = 10_475
HINGE = np.array([0, 0, -1])
GIVE_MANO = "Give --mano a folder with MANO_RIGHT and MANO_LEFT, as .pkl or .npz, from mano.is.tue.mpg.de."
GIVE_META = "Give --meta ARCTIC's data/meta folder, which holds object_meta.json and object_vtemplates/."
OBJECTS = "object_meta.json"


@dataclass(frozen=True)
class Template:
    columns: Floats
    """(V, 8): a top vertex is (x, y, z, 1, 0, 0, 0, 0) and a bottom one the reverse, so one product poses both."""
    diameter: float

    @property
    def is_bottom(self) -> Bools:
        return self.columns[:, 7] > 0

    def pose(self, angles: Array, rotations: Array, translations: Array) -> Floats:
        bottom, shifts = rotation_from_axis_angle(rotations), as_floats(translations)[:, None]
        top = bottom @ rotation_from_axis_angle(as_floats(angles)[:, None] * HINGE)
        maps = np.concatenate([top.swapaxes(1, 2), shifts, bottom.swapaxes(1, 2), shifts], axis=1)
        return as_floats(self.columns @ maps)


class Assets:
    def __init__(self, mano: Path | None, meta: Path | None, bridge: Path | None) -> None:
        self._mano, self._meta, self._loaded = mano, meta, LoadedOnce()
        with remedy("--bridge is MANO_SMPLX_vertex_ids.pkl, from smpl-x.is.tue.mpg.de."):
            self.bridge = _read_bridge(bridge) if bridge else None

    def hand(self, side: str) -> Mano:
        return self._loaded.get(_read_hand, _given(self._mano, GIVE_MANO), f"MANO_{HANDS[side].upper()}")

    def template(self, name: str) -> Template:
        return self._loaded.get(_read_template, _given(self._meta, GIVE_META), name)

    def hand_faces(self, side: str) -> Ints | None:
        """For pictures, which do without them if the files are not at hand."""
        try:
            return self.hand(side).faces
        except SetupError:
            return None

    def object_faces(self, name: str) -> Ints | None:
        try:
            self.template(name)  # which vouches for the name
            return self._loaded.get(_read_faces, _given(self._meta, GIVE_META), name)
        except SetupError:
            return None

    def require_meta(self) -> None:
        with remedy(GIVE_META):
            read_json(_given(self._meta, GIVE_META) / OBJECTS)


def _given(folder: Path | None, advice: str) -> Path:
    if folder is None:
        raise SetupError(f"The official layout holds parameters, which need a model. {advice}")
    return folder


@remedy(GIVE_MANO)
def _read_hand(folder: Path, name: str) -> Mano:
    if path := find_model_file(folder, ("mano", "models"), name):
        return Mano.read(path)
    raise BadFileError(folder, f"it has no {name}")


@remedy(GIVE_META)
def _read_template(folder: Path, name: str) -> Template:
    listed = read_json(path := folder / OBJECTS)
    entry = listed.get(name) if isinstance(listed, dict) and name.replace("_", "").isalnum() else None
    diameter = entry.get("diameter") if isinstance(entry, dict) else None
    if not (isinstance(diameter, int | float) and 0 < diameter < 1e30):
        raise BadFileError(path, f"it has no positive `diameter` for the object {quoted(name)}")
    vertices = read_obj_vertices(folder / "object_vtemplates" / name / "mesh.obj") / 1000
    parts = read_json(path := folder / "object_vtemplates" / name / "parts.json")
    if not isinstance(parts, list) or len(parts) != len(vertices) or any(part not in (0, 1) for part in parts):
        raise BadFileError(path, f"it should list a 0 or 1 for each of the {len(vertices):,} vertices of mesh.obj")
    if not any(parts):
        raise BadFileError(path, "no vertex is of the bottom part (1), which is the object's root")
    # ARCTIC's code moves part 0, though its documentation calls that the bottom.
    bottom, points = np.array(parts, bool)[:, None], np.column_stack([vertices, np.ones(len(vertices))])
    return Template(np.hstack([points * ~bottom, points * bottom]), float(diameter))


def _read_faces(folder: Path, name: str) -> Ints:
    return read_obj(folder / "object_vtemplates" / name / "mesh.obj", keep_unused=True).faces


def _read_bridge(path: Path) -> dict[str, Ints]:
    content, bridge = read_pickle(path), {}
    for side, word in HANDS.items():
        given = content.get(key := f"{word}_hand") if isinstance(content, dict) else None
        ids = given.tolist() if isinstance(given, np.ndarray) else given
        if not isinstance(ids, list | tuple) or len(ids) != VERTICES:
            raise BadFileError(path, f"`{key}` should list {VERTICES} vertices")
        if not all(isinstance(index, int | np.integer) and 0 <= index < SMPLX_VERTICES for index in ids):
            raise BadFileError(path, f"`{key}` should hold whole numbers from 0 to {SMPLX_VERTICES - 1:,}")
        bridge[side] = np.array(ids, np.intp)
    if len(np.union1d(*bridge.values())) < 2 * VERTICES:
        raise BadFileError(path, "it lists an SMPL-X vertex twice")
    return bridge
