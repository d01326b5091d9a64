"""COLLADA and glTF scenes as one mesh in metres, with each part where its nodes put it. No axis is turned."""

import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np

from vitruv.arrays import Array, as_floats
from vitruv.errors import BadFileError, listing, quoted
from vitruv.formats.files import GIB, decoding, in_memory
from vitruv.geometry.meshes import Mesh
from vitruv.geometry.polygons import triangulated
from vitruv.geometry.shapes import joined

MOST_NODES, MOST_FACES = 20_000, 10_000_000
"""Counted as placed: a few lines can place a part any number of times."""
MOST_ELEMENTS = 10 * MOST_FACES
LOOKS = ("images", "effects", "materials", "animations", "lights", "cameras")
UNREAD = {*(f"library_{kind}" for kind in LOOKS), "bind_material", "instance_light", "instance_camera", "extra"}
TRIANGLE_FAN = 6

Placed = tuple[Array, Array]
"""A 4 x 4 matrix, and the (F, 3, 3) corners that it moves."""


def read_collada(path: Path) -> Mesh:
    """Not through trimesh, which skips a broken part in silence and leaves the unit to the caller."""
    from collada import Collada

    stream = in_memory(path, GIB)
    with decoding(path, "a COLLADA mesh"), np.errstate(all="ignore"):
        root = ElementTree.parse(stream).getroot()
        # Exporters often leave materials broken. With those gone, every fault that remains matters.
        for element in list(root.iter()):
            element[:] = [child for child in element if child.tag.rpartition("}")[2] not in UNREAD]
        if root.find(".//{*}instance_controller") is not None:
            raise BadFileError(path, "it has a skinned or morphed mesh. Export it as a rigid one")
        document = Collada(io.BytesIO(ElementTree.tostring(root)))
        if document.scene is None:
            raise ValueError("it has no <scene>")
        unit = root.find("{*}asset/{*}unit")
        metres = 1.0 if unit is None else float(unit.get("meter", 1))
        return _flattened(path, _collada_parts(path, document.scene.nodes, np.diag([metres, metres, metres, 1])))


def _collada_parts(path: Path, roots: Iterable[Any], into_metres: Array) -> Iterator[Placed]:
    nodes = [(node, into_metres) for node in roots]
    for node, matrix in nodes:
        if len(nodes) > MOST_NODES:
            raise BadFileError(path, f"its scene has over {MOST_NODES:,} nodes")
        if not hasattr(node, "geometry"):
            nodes += [(child, matrix @ node.matrix) for child in node.children]
            continue
        for primitive in filter(len, node.geometry.primitives):
            points, corners = primitive.vertex, primitive.vertex_index
            if hasattr(primitive, "vcounts"):
                corners = triangulated(as_floats(points), corners.ravel(), np.asarray(primitive.vcounts, np.intp))
            if corners.shape[1] == 3:  # else they are lines
                yield matrix, points[corners]


def read_gltf(path: Path) -> Mesh:
    """A `.glb`, or a `.gltf` whose buffers are inside it or in files of its folder."""
    import trimesh

    data = in_memory(path, GIB).read()
    with decoding(path, "a glTF mesh"), np.errstate(all="ignore"):
        is_binary = data.startswith(b"glTF")
        header = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")] if is_binary else data)
        if unread := _unread_features(header):
            raise BadFileError(path, f"it uses {listing(unread)}. Export it as plain triangles")
        if len(header.get("nodes", ())) > MOST_NODES:
            raise BadFileError(path, f"its scene has over {MOST_NODES:,} nodes")
        # An accessor needs no bytes of its own: it may share another's, or stand for zeros.
        if sum(abs(accessor["count"]) for accessor in header.get("accessors", ())) > MOST_ELEMENTS:
            raise BadFileError(path, f"its accessors declare over {MOST_ELEMENTS:,} elements")
        names = [buffer["uri"] for buffer in header.get("buffers", ()) if "uri" in buffer]
        buffers = {name: _buffer(path, name) for name in names if not name.startswith("data:")}
        load = trimesh.exchange.gltf.load_glb if is_binary else trimesh.exchange.gltf.load_gltf
        scene = trimesh.load_scene(load(io.BytesIO(data), resolver=buffers, skip_materials=True))
        placed = [(matrix, scene.geometry[name]) for matrix, name in map(scene.graph.get, scene.graph.nodes_geometry)]
        return _flattened(path, ((matrix, part.triangles) for matrix, part in placed if hasattr(part, "faces")))


def _unread_features(header: dict[str, Any]) -> list[str]:
    """What trimesh would skip, or read as zeros."""
    meshes, nodes = header.get("meshes", ()), header.get("nodes", ())
    found = {
        "sparse accessors": any("sparse" in accessor for accessor in header.get("accessors", ())),
        "triangle fans": any(part.get("mode") == TRIANGLE_FAN for mesh in meshes for part in mesh["primitives"]),
        "skins or morphs": any("skin" in one or any(one.get("weights", ())) for one in (*meshes, *nodes)),
        "a camera that carries parts": any("camera" in node and {"mesh", "children"} & set(node) for node in nodes),
    }
    required = [name for name in header.get("extensionsRequired", ()) if "material" not in name]
    extensions = [quoted(name) for name in required if "texture" not in name and "lights" not in name]
    return extensions + [name for name, is_used in found.items() if is_used]


def _buffer(path: Path, name: str) -> bytes:
    place = Path(unquote(name))
    if ":" in name or place.is_absolute() or ".." in place.parts:
        raise BadFileError(path, f"its buffer {quoted(name, 200)} is not in its folder, and nothing else is read")
    return in_memory(path.parent / place, GIB).read()


def _flattened(path: Path, parts: Iterable[Placed]) -> Mesh:
    meshes, faces = [], 0
    for matrix, corners in parts:
        if (faces := faces + len(corners)) > MOST_FACES:
            raise BadFileError(path, f"its scene has over {MOST_FACES:,} faces")
        # A mirror turns a part inside out, and its volume would cancel that of its twin.
        points = as_floats(corners if np.linalg.det(matrix) > 0 else corners[:, ::-1]).reshape(-1, 3)
        meshes.append(Mesh.of(points @ matrix[:3, :3].T + matrix[:3, 3], np.arange(len(points)).reshape(-1, 3)))
    if not meshes:
        raise BadFileError(path, "its scene has no faces")
    return joined(meshes)
