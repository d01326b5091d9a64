"""What a protocol shows of a case or a run, as data. The report and the viewer draw it, and know no benchmark."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np

from vitruv.arrays import Array, ArrayLike, as_floats
from vitruv.harness.playback import (
    BOX_EDGES,
    Alignment,
    Playback,
    Role,
    Track,
    Up,
    box_around,
    moved,
    shifts,
    thinned,
    up_along,
)

__all__ = [
    "BOX_EDGES",
    "MOST_POINTS",
    "Alignment",
    "Box",
    "Chart",
    "Detail",
    "Panel",
    "Picture",
    "Playback",
    "Restricted",
    "Role",
    "Series",
    "Table",
    "Track",
    "Up",
    "box_around",
    "error_curve",
    "moved",
    "shifts",
    "thinned",
    "up_along",
]

MOST_POINTS = 600
LONGEST_SIDE = 480

Numbers = list[float | None]


@dataclass(frozen=True)
class Detail:
    """How much a preview should hold. The defaults are for those that a run keeps; the viewer asks for more."""

    frames: int = 12
    vertices: int = 400
    """Of one mesh."""
    points: int = 100
    """Of one curve."""
    pixels: int = LONGEST_SIDE
    """Along a picture's longer side."""
    is_fine: bool = False
    """Whether to spend time on a body's mesh and on every curve. Scoring should not wait for those."""


def _numbers(values: ArrayLike) -> Numbers:
    return [float(f"{value:.5g}") if math.isfinite(value) else None for value in as_floats(values).ravel().tolist()]


@dataclass(frozen=True)
class Series:
    name: str
    x: Numbers | list[str]
    y: Numbers
    role: Role = "other"
    labels: Sequence[str] = ()
    """What each point is, such as its case."""

    @classmethod
    def of(cls, name: str, x: ArrayLike, y: ArrayLike, role: Role = "other", labels: Sequence[str] = ()) -> Self:
        """`x` holds numbers, or the names of bars. A long series is thinned, and NaN is a gap."""
        kept, along = thinned(len(y), MOST_POINTS), np.asarray(x)
        places = along[kept].tolist() if along.dtype.kind == "U" else _numbers(along[kept])
        return cls(name, places, _numbers(as_floats(y)[kept]), role, [labels[i] for i in kept] if labels else ())


@dataclass(frozen=True)
class Chart:
    title: str
    style: Literal["lines", "points", "bars"]
    x_label: str
    y_label: str
    series: Sequence[Series]
    metrics: Sequence[str] = ()
    """The names of those that it explains, or their first words. It comes first for a case ranked by one."""
    is_timeline: bool = False
    """Whether `x` is the frame, so that it follows the playback."""
    y_range: tuple[float, float] | None = None
    """For a scale with fixed ends."""
    kind: Literal["chart"] = "chart"


def error_curve(title: str, unit: str, frames: ArrayLike, values: ArrayLike, *metrics: str) -> Chart:
    """One error by frame. The page draws all methods' curves of one title in one chart."""
    return Chart(title, "lines", "frame", unit, [Series.of(title, frames, values, "prediction")], metrics, True)


@dataclass(frozen=True)
class Table:
    """Rows of text, such as what was retrieved."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    right: Sequence[int] = ()
    """The rows that are the right answer."""
    kind: Literal["table"] = "table"


@dataclass(frozen=True)
class Box:
    corners: tuple[float, float, float, float]
    """Left, top, right and bottom, as shares of the picture's width and height."""
    label: str
    is_right: bool


@dataclass(frozen=True)
class Picture:
    title: str
    jpeg: str
    """In base 64."""
    boxes: Sequence[Box] = ()
    kind: Literal["picture"] = "picture"

    @classmethod
    def of(cls, title: str, pixels: Array, boxes: Sequence[Box] = (), side: int = LONGEST_SIDE) -> Self:
        from vitruv.formats.images import shrunk

        stream = io.BytesIO()
        shrunk(pixels, side).save(stream, "JPEG", quality=75)
        return cls(title, base64.b64encode(stream.getvalue()).decode(), boxes)


@dataclass(frozen=True)
class Restricted:
    """A picture that may not be shared. The run keeps only its place, and a report embeds it only on request."""

    title: str
    path: Path
    digest: str
    side: int = 128
    """The longer side at which it is shown, in pixels."""
    kind: Literal["restricted"] = "restricted"


Panel = Chart | Playback | Picture | Restricted | Table
