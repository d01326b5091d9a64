"""PLY meshes, binary or text, with polygons of any sizes. trimesh reads a binary file only if all have one size."""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vitruv.arrays import Array, Ints, as_floats
from vitruv.formats.files import GIB, decoding, in_memory
from vitruv.geometry.meshes import Mesh
from vitruv.geometry.polygons import triangulated

HEADER_END = re.compile(rb"[\r\n]end_header[ \t]*(?:\r\n|\n|\r)")
LONGEST_HEADER = 1 << 20
ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
TYPES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I", "float": "f", "double": "d",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q",
    "uint64": "Q", "float16": "e", "float32": "f", "float64": "d",
}  # fmt: skip


@dataclass(frozen=True)
class _Property:
    name: str
    declared: str
    stored: str
    """The format of an item in the bytes that are walked."""
    length: str | None
    """Likewise of the number that opens a list."""


@dataclass(frozen=True)
class _Element:
    name: str
    rows: int
    properties: list[_Property] = field(default_factory=list)


Columns = dict[str, tuple[Array, Ints]]
"""By property: the items of all rows, and how many each row has."""


def read_ply(path: Path) -> Mesh:
    """Vertices stay as they are stored: none is welded, dropped or reordered."""
    data = in_memory(path, GIB).read()
    with decoding(path, "a PLY mesh"), np.errstate(all="raise", under="ignore"):
        if not (end := HEADER_END.search(data, 0, LONGEST_HEADER)):
            raise ValueError("it has no `end_header` line")
        is_text, elements = _header(data[: end.start()].decode("utf-8-sig", "replace"))
        body = data[end.end() :]
        if is_text:  # as doubles, it is walked like a binary file
            body = np.fromstring(body, sep=" ").tobytes()
        found, offset = {}, 0
        for element in elements:
            found[element.name], offset = _columns(element, body, offset)
        if body[offset:] if is_text else body[offset:].strip():
            raise ValueError("it holds more than its header declares")

        points, faces = found.get("vertex", {}), found.get("face", {})
        if not {"x", "y", "z"} <= set(points):
            raise ValueError("it has no vertices with x, y and z")
        if (polygons := faces.get("vertex_indices") or faces.get("vertex_index")) is None:
            raise ValueError("it has no faces, so it is a point cloud")
        vertices = as_floats(np.column_stack([points[axis][0] for axis in "xyz"]))
        corners, sizes = polygons
        if (corners != corners.astype(np.intp)).any():
            raise ValueError("a face's index is not a whole number")
        return Mesh.of(vertices, triangulated(vertices, corners.astype(np.intp), sizes))


def _header(text: str) -> tuple[bool, list[_Element]]:
    encoding, elements = "", []
    for line in re.split(r"[\r\n]+", text):
        match line.lower().split():
            case ["format", name, *_]:
                encoding = name
            case ["element", name, rows]:
                elements.append(_Element(name, int(rows)))
            case ["property", *kinds, name]:
                if encoding not in ORDERS or not elements or not TYPES.keys() >= set(kinds) - {"list"}:
                    raise ValueError(f"its header's format, or the line {line[:60]!r}, is not understood")
                stored = [ORDERS[encoding] + ("d" if encoding == "ascii" else TYPES[kind]) for kind in kinds[-2:]]
                length = stored[0] if kinds[0] == "list" else None
                elements[-1].properties.append(_Property(name, TYPES[kinds[-1]], stored[-1], length))
    return encoding == "ascii", elements


def _columns(element: _Element, body: bytes, offset: int) -> tuple[Columns, int]:
    """With the offset of the next element."""
    if not element.rows or not element.properties:
        return {}, offset
    if not 0 < element.rows <= len(body) - offset:
        raise ValueError("it ends early")
    columns, end = _uniform_rows(element, body, offset) or _mixed_rows(element, element.rows, body, offset)
    for own in element.properties:
        if own.declared in "ef":  # the same number in a text file as in a binary one
            items, sizes = columns[own.name]
            columns[own.name] = items.astype(own.declared), sizes
    return columns, end


def _uniform_rows(element: _Element, body: bytes, offset: int) -> tuple[Columns, int] | None:
    """At NumPy's speed, if every row's lists are as long as the first row's."""
    first, _ = _mixed_rows(element, 1, body, offset)
    fields: list[tuple[str, str, tuple[int, ...]]] = []
    for own in element.properties:
        if own.length:
            fields.append((f"length of {own.name}", own.length, ()))
        fields.append((own.name, own.stored, (len(first[own.name][0]),)))
    row = np.dtype(fields)
    if (end := offset + element.rows * row.itemsize) > len(body):
        return None
    table, columns = np.frombuffer(body, row, element.rows, offset), {}
    for own in element.properties:
        size = table[own.name].shape[1]
        if own.length and (table[f"length of {own.name}"] != size).any():
            return None
        columns[own.name] = table[own.name].ravel(), np.broadcast_to(np.intp(size), element.rows)
    return columns, end


def _mixed_rows(element: _Element, rows: int, body: bytes, offset: int) -> tuple[Columns, int]:
    walked = [(own, struct.calcsize(own.stored), bytearray(), list[int]()) for own in element.properties]
    for _ in range(rows):
        for own, width, items, sizes in walked:
            size = 1
            if own.length:
                size = int(struct.unpack_from(own.length, body, offset)[0])
                offset += struct.calcsize(own.length)
            if not offset <= (end := offset + size * width) <= len(body):
                raise ValueError("it ends early")
            items += body[offset:end]
            sizes.append(size)
            offset = end
    return {own.name: (np.frombuffer(items, own.stored), np.array(sizes)) for own, _, items, sizes in walked}, offset
