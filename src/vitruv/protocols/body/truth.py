"""One case's ground truth: its valid frames, roots, vertex groups and foot contacts."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from vitruv.arrays import Bools, Floats, Ints
from vitruv.digest import digest
from vitruv.errors import BadFileError
from vitruv.formats.files import identifier
from vitruv.formats.npz_keys import FPS_KEYS, Shape, keyword, read_array, read_flags, require_spelling
from vitruv.formats.numpy_files import Archive, Loaded, Npz
from vitruv.harness import Case
from vitruv.things.humans import Human, HumanKeys, HumanReader, Outline
from vitruv.things.pieces import survey
from vitruv.things.skeletons import Skeleton
from vitruv.things.timelines import TIMELINE_KEYS, Timeline

SPACES = ("world", "camera")
AXES = ("x", "y", "z")
PREDICTED_KEYS = (*HumanKeys().known, *TIMELINE_KEYS, "space")
TRUE_KEYS = (*PREDICTED_KEYS, "cluster", "root_joints", "vertex_joint")
TRUE_KEYS += ("foot_contact", "foot_joints", "foot_vertices", "up_axis", "contact_source")


@dataclass(frozen=True)
class Feet:
    contact: Bools
    kind: str
    """`joints` or `vertices`: what the points are indices of."""
    points: Ints
    up_axis: str
    source: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.kind} {', '.join(map(str, self.points))}; {self.up_axis} up; contact source: {self.source}"


@dataclass(frozen=True)
class Scene:
    """Who is in a dataset's video, and where."""

    video: str
    pelvises: Floats
    """(people, T, 3), in camera space."""
    person: int


@dataclass(frozen=True)
class Truth:
    """What is kept of a ground-truth file between scheduling and scoring."""

    digest: str
    timeline: Timeline
    """Its `valid` is false too where the values are not finite."""
    fps: float
    space: str
    skeleton: Skeleton
    """With the file's own `root_joints`, if it has them."""
    feet: Feet | None
    outline: Outline = field(compare=False)
    is_oriented: bool = field(compare=False)
    models: dict[str, str] = field(compare=False)
    """The digest of the model that poses it, by name."""
    warnings: list[str] = field(compare=False)
    path: Path = field(compare=False)
    converted: Loaded | None = field(compare=False)
    """A dataset's own file in the plain layout."""
    scene: Scene | None = field(default=None, compare=False)

    @property
    def frames(self) -> Ints:
        """The scheduled ones."""
        return np.flatnonzero(self.timeline.valid)

    def open(self) -> Archive:
        return self.converted or Npz(self.path)


def read_body(reader: HumanReader, archive: Archive, skeleton: str | None = None) -> Human:
    """A human with joints, which every metric here needs."""
    human = reader.read(archive, skeleton)
    if not human.skeleton.count:
        raise BadFileError(archive.path, "it has `vertices` but no `joints`. Save them too, or give --regressor")
    return human


def read_case(reader: HumanReader, skeleton: str | None, name: str, path: Path) -> Case[Truth]:
    with Npz(path) as archive:
        return case_of(reader, name, archive, skeleton)


def case_of(reader: HumanReader, name: str, archive: Archive, skeleton: str | None = None) -> Case[Truth]:
    """Check and hash all of one file, so that a broken one stops the run before any work."""
    human = read_body(reader, archive, skeleton)
    timeline = Timeline.read(archive, human.frames)
    if timeline.fps is None:
        raise BadFileError(archive.path, "it lacks `fps`")
    valid, values, warnings = survey(human, timeline.valid, timeline.fps)
    if not valid.any():
        raise BadFileError(archive.path, "no frame is valid and finite")
    rooted = human.skeleton
    if "root_joints" in archive:
        rooted = replace(rooted, root_joints=tuple(_indices(archive, "root_joints", rooted.count, ("N",), ()).tolist()))
    truth = Truth(
        digest=digest(values, vertex_joints(human)),
        timeline=replace(timeline, valid=valid),
        fps=timeline.fps,
        space=keyword(archive, "space", SPACES) or human.space or "world",
        skeleton=rooted,
        feet=_feet(human) if "foot_contact" in archive else None,
        outline=human.outline,
        is_oriented=human.is_oriented,
        models={human.model.name: human.model.digest} if human.model else {},
        warnings=warnings + human.ignored_keys((*TRUE_KEYS, *FPS_KEYS)),
        path=archive.path,
        converted=archive if isinstance(archive, Loaded) else None,
    )
    require_spelling(archive, "cluster")
    cluster = identifier(archive.text("cluster")) if "cluster" in archive else ""
    return Case(name, truth, cluster, size=int(valid.sum()))


def vertex_joints(human: Human) -> Ints | None:
    """The joint that each vertex belongs to. A regressor's joints own no vertices."""
    if not human.vertex_count or human.reader.regressor:
        return None
    if "vertex_joint" in human.archive:
        return _indices(human.archive, "vertex_joint", human.skeleton.count, (human.vertex_count,))
    return human.model.skinned.followed_joints[:, 0] if human.model else None


def _feet(human: Human) -> Feet:
    archive = human.archive
    contact = read_flags(archive, "foot_contact", (human.frames, "F"))
    kinds = [kind for kind in ("joints", "vertices") if f"foot_{kind}" in archive]
    up_axis = keyword(archive, "up_axis", AXES)
    if len(kinds) != 1 or up_axis is None:
        raise BadFileError(archive.path, "`foot_contact` needs `up_axis`, and one of `foot_joints` and `foot_vertices`")
    count = human.skeleton.count if kinds == ["joints"] else human.vertex_count or np.iinfo(np.int32).max
    source = identifier(archive.text("contact_source")) if "contact_source" in archive else "not stated"
    return Feet(contact, kinds[0], _indices(archive, f"foot_{kinds[0]}", count, contact.shape[1:]), up_axis, source)


def _indices(archive: Archive, key: str, count: int, *shapes: Shape) -> Ints:
    indices = read_array(archive, key, *shapes).ravel()
    if not len(indices) or not ((indices >= 0) & (indices < count) & (np.floor(indices) == indices)).all():
        raise BadFileError(archive.path, f"`{key}` should hold whole numbers from 0 to {count - 1}")
    return indices.astype(np.intp)
