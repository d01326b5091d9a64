"""The mesh formats by suffix, and OBJ. Vertices stay as they are stored: nothing is welded, split or reordered."""

import re
from pathlib import Path

import numpy as np

from vitruv.arrays import Floats, Ints, all_finite
from vitruv.errors import BadFileError
from vitruv.formats.files import decoding, require_file
from vitruv.formats.ply import read_ply
from vitruv.formats.scene_files import read_collada, read_gltf
from vitruv.formats.stl import read_stl
from vitruv.formats.text import LARGEST_TEXT
from vitruv.geometry.meshes import Mesh
from vitruv.geometry.polygons import triangulated

# A pattern that starts with a literal is found far sooner than one anchored at each line.
VERTEX, FACE = (re.compile(rf"\n[ \t]*{letter}(?!\S)([^\n#]*)") for letter in "vf")
# A comment or a name that ends in a backslash, as a Windows folder does, continues nothing.
CONTINUED = re.compile(r"\n[ \t]*+[vf](?:[^\n#\\]*+\\[ \t]*+\n)++")


def read_obj_vertices(path: Path) -> Floats:
    """Every `v` line, in file order."""
    vertices = _vertices(path, _statements(path))
    if not all_finite(vertices):
        raise BadFileError(path, "a vertex is not finite")
    return vertices


def read_obj(path: Path, *, keep_unused: bool = False) -> Mesh:
    """Polygons become triangles. Vertices that no face uses are dropped, unless something else counts on them."""
    text = _statements(path)
    vertices, lines = _vertices(path, text), FACE.findall(text)
    if not lines:
        raise BadFileError(path, "it has no face (`f` line)")
    with decoding(path, "an OBJ mesh"):
        faces = triangulated(vertices, *_polygons(lines, text))
        return Mesh.of(vertices, faces) if keep_unused else without_unused(vertices, faces)


READERS = {
    ".obj": read_obj,
    ".ply": read_ply,
    ".stl": read_stl,
    ".dae": read_collada,
    ".glb": read_gltf,
    ".gltf": read_gltf,
}


def read_any_mesh(path: Path) -> Mesh:
    if (read := READERS.get(path.suffix.lower())) is None:
        raise BadFileError(path, "it is not named as an OBJ, PLY, STL, COLLADA or glTF mesh. Convert it")
    return read(path)


def without_unused(vertices: Floats, faces: Ints) -> Mesh:
    used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
    return Mesh.of(vertices[used], (np.cumsum(used) - 1)[faces])


def _statements(path: Path) -> str:
    """One a line. Only comments and names are not ASCII, so their encoding does not matter."""
    require_file(path, LARGEST_TEXT)
    with decoding(path, "readable"):
        text = "\n" + path.read_text("utf-8-sig", errors="replace")
    if "\\" in text:
        return CONTINUED.sub(lambda lines: re.sub(r"\\[ \t]*\n", " ", lines[0]), text)
    return text


def _vertices(path: Path, text: str) -> Floats:
    lines = VERTEX.findall(text)
    if not lines:
        raise BadFileError(path, "it has no vertex (`v` line)")
    with decoding(path, "an OBJ mesh"):
        if not all(map(str.strip, lines)):
            raise ValueError("a `v` line is empty")
        return np.loadtxt(lines, usecols=(0, 1, 2), ndmin=2, comments=None)


def _polygons(lines: list[str], text: str) -> tuple[Ints, Ints]:
    # A 0, which is no index, ends each line, so that one parse also gives the polygons' sizes.
    numbers = np.loadtxt([re.sub(r"/\S*", "", " 0 ".join([*lines, ""]))], np.intp, comments=None, ndmin=1)
    ends = np.flatnonzero(numbers == 0)
    starts = np.concatenate([[0], ends[:-1] + 1])
    if len(ends) != len(lines):
        raise ValueError("a face has an index of 0")
    if numbers.min() < 0:  # counted back from the vertices that precede the face
        of_vertices, of_faces = ([found.start() for found in kind.finditer(text)] for kind in (VERTEX, FACE))
        before = np.searchsorted(of_vertices, of_faces)
        numbers += (numbers < 0) * np.repeat(before + 1, ends - starts + 1)
    return np.delete(numbers, ends) - 1, ends - starts
