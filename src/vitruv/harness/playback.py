"""Things that move in 3D, packed small. `vitruv.harness.panels` offers all of it."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal, Self

import numpy as np

from vitruv.arrays import Array, ArrayLike, Bools, Floats, Ints, as_floats

CLOUD_POINTS = 80
MOST_MARKS = 60
IN_CONTACT, PENETRATING = 1, 2
STEPS, NOT_DRAWN = 32767, -32768
CUBE = np.array(list(product((0, 1), repeat=3)))
BOX_EDGES = [(a, a + bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]

Role = Literal["truth", "prediction", "other"]
Up = Literal["x", "y", "z", "-x", "-y", "-z"]


def thinned(count: int, most: int) -> Array:
    """Up to `most` positions below `count`, evenly spread, with both ends.

    >>> thinned(9, 3), thinned(2, 3)
    (array([0, 4, 8]), array([0, 1]))
    """
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def up_along(direction: ArrayLike) -> Up:
    """The nearest axis.

    >>> up_along([0.1, -0.9, 0.2])
    '-y'
    """
    axes: tuple[Up, ...] = ("x", "y", "z", "-x", "-y", "-z")
    along = np.nan_to_num(as_floats(direction))
    return axes[int(np.argmax([*along, *-along]))] if along.any() else "y"


def box_around(points: Floats, poses: Floats) -> Floats:
    """The corners that `BOX_EDGES` joins, of the box around (N, 3) points, at each pose: (..., 3, 4) -> (..., 8, 3)."""
    return moved(points.min(axis=0) + CUBE * np.ptp(points, axis=0), poses)


def moved(points: Floats, poses: Floats) -> Floats:
    """(..., N, 3) points at (..., 3, 4) poses."""
    return np.asarray(points @ poses[..., :3].swapaxes(-1, -2) + poses[..., None, :, 3])


def shifts(offsets: Floats) -> Floats:
    """The poses that only move: (F, 3) -> (F, 3, 4)."""
    return np.concatenate([np.broadcast_to(np.eye(3), (len(offsets), 3, 3)), offsets[..., None]], axis=-1)


@dataclass(frozen=True)
class Track:
    """Points that move: a surface with `faces`, limbs with `edges`, or else a cloud.

    Make one with `of`, `surface`, `rigid` or `marked`. Arrays are little-endian, in base 64.
    """

    name: str
    role: Role
    shape: tuple[int, int]
    """Frames and points."""
    points: str
    """(frames, points, 3) float32. With `poses`, which put them in place, they are int16 and may be one frame."""
    edges: Sequence[tuple[int, int]] = ()
    faces: str = ""
    """(triangles, 3) uint16."""
    poses: str = ""
    """(frames, 3, 4) float32."""
    against: str = ""
    """The name of the track whose points are where these should be. The distance to them colours this one."""
    errors: str = ""
    """In place of that distance: (frames, points) float16, in the playback's unit."""
    marks: str = ""
    """(frames, points) uint8: 1 in contact, 2 penetrating."""
    fits: Mapping[str, str] = field(default_factory=dict)
    """By the title of an `Alignment`, (frames, 3, 4) float32 that move it further."""
    places: Sequence[int] = ()
    """Which of the playback's frames it holds, if not all."""
    is_object: bool = False
    """An object has a colour of its own, and lets the marks inside it show."""

    @classmethod
    def of(cls, name: str, role: Role, points: ArrayLike, edges: Iterable[Sequence[int]] = (), frames: int = 0) -> Self:
        """`points` is (frames, points, 3), for the playback's frames. NaN is not drawn. A cloud is thinned to 80.

        Several bodies with the same `edges` are (frames, bodies, points, 3). A track that ends before the playback's
        number of `frames` is not drawn from there on.
        """
        array, lines = as_floats(points), [(int(a), int(b)) for a, b in edges]
        if array.ndim == 4:
            length, bodies, each, _ = array.shape
            lines = [(a + body * each, b + body * each) for body in range(bodies) for a, b in lines]
            array = array.reshape(length, bodies * each, 3)
        if not lines:
            array = array[:, thinned(array.shape[1], CLOUD_POINTS)]
        array = np.pad(array, [(0, max(frames - len(array), 0)), (0, 0), (0, 0)], constant_values=np.nan)
        return cls(name, role, array.shape[:2], _packed(array, "<f4"), lines)

    @classmethod
    def surface(cls, name: str, role: Role, points: Floats, faces: Ints) -> Self:
        """A mesh whose (frames, points, 3) vertices move freely. `vitruv.geometry.coarsening` makes one small."""
        steps, poses = _quantised(points)
        shape = len(points), points.shape[1]
        return cls(name, role, shape, _packed(steps, "<i2"), (), _packed(faces, "<u2"), _packed(poses, "<f4"))

    @classmethod
    def rigid(cls, name: str, role: Role, vertices: Floats, faces: Ints, poses: Floats) -> Self:
        """An object whose (points, 3) vertices are moved by (frames, 3, 4) poses."""
        steps, (rest,) = _quantised(vertices[None])
        with np.errstate(all="ignore"):
            placed = _packed(poses[:, :3] @ np.vstack([rest, [0, 0, 0, 1]]), "<f4")
        shape = len(poses), len(vertices)
        return cls(name, role, shape, _packed(steps, "<i2"), (), _packed(faces, "<u2"), placed, is_object=True)

    @classmethod
    def marked(cls, points: Floats, in_contact: Bools, penetrating: Bools | None = None) -> Self:
        """Marks on up to 60 of the (frames, points, 3) in each frame."""
        kinds = np.where(False if penetrating is None else penetrating, PENETRATING, in_contact * IN_CONTACT)
        width = int(np.clip(np.count_nonzero(kinds, axis=1).max(), 1, MOST_MARKS))
        spots, marks = np.full((len(points), width, 3), np.nan), np.zeros((len(points), width))
        for frame, own in enumerate(kinds):
            inside, touching = np.flatnonzero(own == PENETRATING), np.flatnonzero(own == IN_CONTACT)
            inside = inside[thinned(len(inside), width)]
            chosen = np.concatenate([inside, touching[thinned(len(touching), width - len(inside))]])
            spots[frame, : len(chosen)], marks[frame, : len(chosen)] = points[frame, chosen], own[chosen]
        return replace(cls.surface("marks", "prediction", spots, np.empty((0, 3), np.intp)), marks=_packed(marks, "u1"))

    def placed(self) -> Floats:
        """(frames, points, 3), as it is drawn."""
        if not self.poses:
            return as_floats(np.frombuffer(base64.b64decode(self.points), "<f4").reshape(*self.shape, 3))
        steps = np.frombuffer(base64.b64decode(self.points), "<i2").reshape(-1, self.shape[1], 3)
        poses = np.frombuffer(base64.b64decode(self.poses), "<f4").reshape(-1, 3, 4)
        return moved(np.where(steps == NOT_DRAWN, np.nan, steps), as_floats(poses))

    def compared(self, truth: "Track") -> Self:
        """Coloured by each point's distance from the same point of `truth`, if the two have the same points."""
        return replace(self, against=truth.name) if truth.shape == self.shape else self

    def coloured(self, errors: Floats) -> Self:
        return replace(self, errors=_packed(errors, "<f2"))

    def aligned(self, fits: Mapping[str, Floats]) -> Self:
        return replace(self, fits={title: _packed(poses, "<f4") for title, poses in fits.items()})

    def only_at(self, places: ArrayLike) -> Self:
        return replace(self, places=np.asarray(places).tolist())


@dataclass(frozen=True)
class Alignment:
    """One way of laying the prediction on the truth. The page shows the one that explains the chosen metric."""

    title: str
    metrics: Sequence[str] = ()


@dataclass(frozen=True)
class Playback:
    title: str
    frames: Sequence[int]
    """The numbers of the frames that the tracks hold: `thinned(length, context.detail.frames).tolist()`."""
    tracks: Sequence[Track]
    up: Up = "y"
    unit: str = "m"
    alignments: Sequence[Alignment] = ()
    floor: float | None = None
    """Its height. Default: that of the lowest true point."""
    kind: Literal["playback"] = "playback"


def _packed(values: ArrayLike, dtype: str) -> str:
    with np.errstate(over="ignore", invalid="ignore"):
        return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()


def _quantised(points: Floats) -> tuple[Floats, Floats]:
    """Whole steps within each frame's own box, so that one wild frame costs the others no precision."""
    is_drawn = np.isfinite(points).all(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        low = np.min(points, axis=1, where=is_drawn, initial=np.inf)
        high = np.max(points, axis=1, where=is_drawn, initial=-np.inf)
        centres = np.nan_to_num((low + high) / 2)
        step = np.maximum((high - low).max(axis=1) / (2 * STEPS), 1e-12)
        steps = np.where(is_drawn, np.rint((points - centres[:, None]) / step[:, None, None]), NOT_DRAWN)
        poses = shifts(centres)
        poses[..., :3] *= step[:, None, None]
    return steps, poses
