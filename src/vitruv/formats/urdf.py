"""A URDF's geometry and kinematics. Materials, inertia, limits and simulators' tags are not read."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, cast, get_args
from urllib.parse import unquote

import numpy as np

from vitruv.arrays import Floats, all_finite
from vitruv.errors import BadFileError, listing, quoted
from vitruv.formats.files import decoding, identifier, named
from vitruv.formats.mesh_files import READERS
from vitruv.formats.scene_files import MOST_FACES, read_gltf
from vitruv.formats.xml_files import Element, read_xml
from vitruv.geometry import shapes
from vitruv.geometry.linkages import Joint, JointKind, Link, Linkage, Part
from vitruv.geometry.meshes import BOX, Mesh
from vitruv.geometry.rotations import rotation_from_euler, unit

MOST_LINKS, MOST_PARTS = 1_000, 20_000
LARGEST_NUMBER = 1e9

GltfUp = Literal["y", "z"]
"""The axis of a glTF mesh that becomes its element's z. URDF does not say, and programs disagree."""


def read_urdf(path: Path, gltf_up: GltfUp | None = None) -> Linkage:
    """Links are numbered in file order, and so are the columns: the joints that are neither fixed nor mimics."""
    robot = read_xml(path)
    if robot.tag != "robot":
        raise robot.fault(f"the root element is {quoted(robot.tag)}, and a URDF's is `robot`")
    elements = [robot]
    for element in elements:
        elements += element.children
        if element.tag.startswith("xacro:"):
            raise element.fault("it holds xacro macros. Expand them with `xacro` first")
    links, joints = _by_name(robot, "link"), _by_name(robot, "joint")
    if sum(len(link.all("visual") + link.all("collision")) for link in links.values()) > MOST_PARTS:
        raise BadFileError(path, f"it has over {MOST_PARTS:,} <visual> and <collision> elements")
    tree, columns = _joints(robot, list(links), joints)
    reader = _Parts(path, gltf_up)
    found = [Link(name, reader.of(link, "visual"), reader.of(link, "collision")) for name, link in links.items()]
    if not any(link.surface for link in found):
        raise BadFileError(path, "no link has a <visual> or a <collision>")
    return Linkage(found, tree, columns, list(reader.absent))


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in robot.all(tag):
        if (first := found.setdefault(name := identifier(element.text("name")), element)) is not element:
            raise element.fault(f"the {tag} {quoted(name)} is also on line {first.line}")
    if len(found) > MOST_LINKS:
        raise robot.fault(f"it has {len(found):,} {tag}s, and the limit is {MOST_LINKS:,}")
    return found


def _numbers(element: Element | None, name: str, count: int, default: Sequence[float] | None = None) -> Floats:
    if element is None or (default is not None and not element.attributes.get(name, "").strip()):
        return np.array(default, np.float64)
    text = element.text(name)
    try:
        values = np.array(text.split(), np.float64)
    except ValueError:
        values = np.empty(0)
    if len(values) not in (count, 1 if name == "scale" else count) or not (np.abs(values) <= LARGEST_NUMBER).all():
        wanted = "a number" if count == 1 else f"{count} numbers separated by spaces"
        hint = ", with a point for decimals" * ("," in text)
        raise element.fault(f"`{name}` of <{element.tag}> is {quoted(text)}. It should be {wanted}{hint}")
    return values


def _origin(owner: Element) -> Floats:
    origin, pose = owner.optional("origin"), np.eye(4)
    # Rz(yaw) Ry(pitch) Rx(roll) undoes Rx Ry Rz of the opposite angles.
    pose[:3, :3] = rotation_from_euler(-_numbers(origin, "rpy", 3, (0, 0, 0))).T
    pose[:3, 3] = _numbers(origin, "xyz", 3, (0, 0, 0))
    return pose


def _joints(
    robot: Element, links: Sequence[str], elements: Mapping[str, Element]
) -> tuple[list[Joint], list[JointKind]]:
    places, joints = {name: index for index, name in enumerate(links)}, {}
    columns: list[JointKind] = []
    for name, element in elements.items():
        joint = _joint(element, places)
        if joint.kind != "fixed" and not element.optional("mimic"):
            joint = replace(joint, column=len(columns))
            columns.append(joint.kind)
        joints[name] = joint
    below, hung = defaultdict(list), set()
    for name, joint in joints.items():
        if joint.child in hung:
            raise elements[name].fault(f"the link {quoted(links[joint.child])} is the child of two joints")
        hung.add(joint.child)
        below[joint.parent].append(joint if joint.kind == "fixed" else _following(name, joints, elements))
    roots = [index for index in places.values() if index not in hung]
    if len(roots) != 1:
        found = listing(quoted(links[root]) for root in roots) or "none"
        raise robot.fault(f"exactly one link should be the child of no joint, but these are: {found}")
    ordered = list(below[roots[0]])
    for joint in ordered:
        ordered += below[joint.child]
    if len(ordered) < len(joints):
        raise robot.fault("some joints form a loop, and a URDF is a tree")
    return ordered, columns


def _joint(element: Element, links: Mapping[str, int]) -> Joint:
    kind, ends = element.text("type").lower(), []
    if kind not in get_args(JointKind):
        raise element.fault(f"the joint's type is {quoted(kind)}, not one of {listing(get_args(JointKind))}")
    for end in (element.one("parent"), element.one("child")):
        if (name := identifier(end.text("link"))) not in links:
            raise end.fault(f"there is no link {quoted(name)}")
        ends.append(links[name])
    # Exporters leave anything in a fixed joint's axis, such as zeros.
    axis = unit(_numbers(None if kind == "fixed" else element.optional("axis"), "xyz", 3, (1, 0, 0)))
    if not all_finite(axis):
        raise element.fault("the joint's axis is zero")
    return Joint(cast(JointKind, kind), ends[0], ends[1], _origin(element), axis, None)


def _following(name: str, joints: Mapping[str, Joint], elements: Mapping[str, Element]) -> Joint:
    """The joint in terms of the column at the end of its chain of mimics."""
    leader, multiplier, offset = name, 1.0, 0.0
    for _ in joints:
        if (column := joints[leader].column) is not None:
            return replace(joints[name], column=column, multiplier=multiplier, offset=offset)
        mimic = elements[leader].one("mimic")
        offset += multiplier * _numbers(mimic, "offset", 1, (0,)).item()
        multiplier *= _numbers(mimic, "multiplier", 1, (1,)).item()
        if (leader := identifier(mimic.text("joint"))) not in joints or joints[leader].kind == "fixed":
            raise mimic.fault(f"there is no movable joint {quoted(leader)} to mimic")
        if max(abs(multiplier), abs(offset)) > LARGEST_NUMBER:
            break
    raise elements[name].fault("its chain of mimics is a loop, or grows without bound")


class _Parts:
    """Reads a mesh file once, however many elements name it."""

    def __init__(self, path: Path, gltf_up: GltfUp | None) -> None:
        self._folder, self._gltf_up, self._faces = Path(os.path.abspath(path)).parent, gltf_up, 0
        self._meshes: dict[str, Mesh] = {}
        self.absent: dict[str, None] = {}

    def of(self, link: Element, role: str) -> list[Part]:
        """PartNet-Mobility lists pieces that had no faces and were never written. A link cannot lose all, though."""
        parts, absent = [], []
        for element in link.all(role):
            geometry = element.one("geometry")
            if len(geometry.children) != 1:
                raise geometry.fault("<geometry> should hold one shape, such as a <mesh> or a <box>")
            shape, origin = geometry.children[0], _origin(element)
            if shape.tag == "mesh" and self._find(shape.text("filename")) is None:
                absent.append(shape)
                continue
            mesh, scale = self._shape(shape)
            self._faces += len(mesh.faces)
            if self._faces > MOST_FACES:
                raise element.fault(f"the object has over {MOST_FACES:,} faces")
            vertices = (mesh.vertices * scale) @ origin[:3, :3].T + origin[:3, 3]
            if np.abs(vertices).max() > LARGEST_NUMBER:
                raise shape.fault(f"a vertex lies over {LARGEST_NUMBER:g} m from its link")
            name = f"{shape.attributes.get('filename', f'the {shape.tag}')} on line {shape.line}"
            parts.append(Part(name, Mesh(vertices, mesh.faces)))
        if absent and not parts:
            name = absent[0].text("filename")
            tried = listing(dict.fromkeys(self._places(name)), 3) or "nothing, as only files on disk are read"
            raise absent[0].fault(
                f"the mesh {quoted(name, 200)} does not exist, which leaves its link no <{role}>. Looked for {tried}. "
                f"If the link has no shape, delete that <{role}>"
            )
        self.absent |= dict.fromkeys(shape.text("filename") for shape in absent)
        return parts

    def _shape(self, shape: Element) -> tuple[Mesh, Floats]:
        """A mesh, and what each axis of it is multiplied by."""
        if shape.tag == "mesh":
            if (name := shape.text("filename")) not in self._meshes:
                self._meshes[name] = self._read(shape, name)
            return self._meshes[name], _numbers(shape, "scale", 3, (1, 1, 1))
        if shape.tag == "box":
            return Mesh(BOX.vertices - 0.5, BOX.faces), _numbers(shape, "size", 3)
        if shape.tag == "sphere":
            return shapes.sphere(), _numbers(shape, "radius", 1)
        if shape.tag == "cylinder":
            return shapes.cylinder(), np.concatenate([_numbers(shape, k, 1) for k in ("radius", "radius", "length")])
        if shape.tag == "capsule":
            radius, length = (_numbers(shape, key, 1).item() for key in ("radius", "length"))
            if radius <= 0 or length < 0:
                raise shape.fault("a <capsule> needs a positive radius, and no negative length")
            return shapes.capsule(radius, length), np.ones(1)
        raise shape.fault(f"the shape {quoted(shape.tag)} is not one of mesh, box, cylinder, sphere and capsule")

    def _read(self, shape: Element, name: str) -> Mesh:
        path = cast(Path, self._find(name))
        if (read := READERS.get(path.suffix.lower())) is None:
            raise shape.fault(f"the mesh {quoted(name, 200)} is not OBJ, PLY, STL, COLLADA or glTF. Convert it")
        if read is read_gltf and not self._gltf_up:
            raise shape.fault(
                f"the mesh {quoted(name, 200)} is glTF, which programs turn differently. Set `gltf_up` to "
                '"y" to turn its y into z, as RViz and Drake do, or to "z" to keep its axes, as yourdfpy does'
            )
        mesh = read(path)
        if read is read_gltf and self._gltf_up == "y":
            mesh = Mesh(mesh.vertices[:, [0, 2, 1]] * [1, -1, 1], mesh.faces)
        with decoding(path, "a mesh with a face of three different corners"):
            return shapes.welded(mesh)

    def _find(self, name: str) -> Path | None:
        return next(filter(os.path.isfile, (named(place.parent, place.name) for place in self._places(name))), None)

    def _places(self, name: str) -> list[Path]:
        name = name.replace("\\", "/")
        scheme, separator, rest = name.partition("://")
        if not separator:
            return [self._folder / name]
        if scheme == "file":
            return [self._folder / rest, self._folder / unquote(rest)]
        if scheme not in ("package", "model"):
            return []
        # With no ROS to ask, the package is a folder of its name in or above the URDF's, or the URDF's own, renamed.
        above, inner = [self._folder, *self._folder.parents], rest.partition("/")[2]
        marked = [folder for folder in above if os.path.isfile(folder / "package.xml")]
        return [*(folder / rest for folder in above), *(folder / inner for folder in (*marked[:1], *above[:2]))]
