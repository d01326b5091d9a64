"""Which of a video's tracks follow a person. The rule sees place and size in the picture, and never a pose."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from vitruv.arrays import Array, Bools, Floats, Ints, finite_rows
from vitruv.errors import BadFileError
from vitruv.formats.numpy_files import Loaded
from vitruv.things.parameters import Parameters

REACH = 0.5
"""Metres, across the line of sight, at the person's distance."""
ZOOMS = sorted(2 ** np.linspace(-1, 1, 29), key=lambda zoom: abs(np.log(zoom)))
"""The method's focal length over the true one. WHAM and GVHMR assume the picture's diagonal, whatever the camera."""


@dataclass(frozen=True)
class Track:
    name: str
    frame_ids: Ints | None
    """None where the file has a row for every frame."""
    pelvises: Floats
    """In camera space."""
    arrays: dict[str, Array]
    """In the plain layout and the space that is scored, each with a row for every one of its frames."""

    @classmethod
    def of(cls, name: str, frame_ids: Ints | None, in_camera: Parameters, scored: Parameters) -> Self:
        """The arrays are copies, since a view would keep its whole file mapped."""
        betas = np.broadcast_to(scored.betas, (len(scored.poses), scored.betas.shape[-1]))
        arrays = {"poses": np.array(scored.poses), "trans": np.array(scored.trans), "betas": np.array(betas)}
        return cls(name, frame_ids, in_camera.pelvises(), arrays)

    @property
    def frames(self) -> Ints:
        return np.arange(len(self.pelvises)) if self.frame_ids is None else self.frame_ids


def following(
    tracks: Sequence[Track], pelvises: Floats, person: int, valid: Bools, fixed_zoom: float | None = None
) -> list[Track]:
    """The tracks that, in most of that person's valid frames that they have, are within reach and nearest to them.

    `pelvises` (people, T, 3) are the true ones, in camera space. The tracks keep their order, and one that mostly
    shares its frames with earlier ones is someone else.
    """
    sightings = [_sighting(track, pelvises.shape[1]) for track in tracks]
    zooms = [*ZOOMS, *(fixed_zoom * zoom for zoom in ZOOMS)] if fixed_zoom else ZOOMS
    zoom = max(zooms, key=lambda zoom: _closeness(sightings, pelvises, zoom))
    own, taken = [], np.zeros_like(valid)
    for track, (frames, predicted) in zip(tracks, sightings, strict=True):
        gaps = _gaps(predicted, pelvises[:, frames], zoom)[:, valid[frames]]
        is_theirs = (gaps[person] < 1) & (gaps.argmin(axis=0) == person)
        if 2 * is_theirs.sum() > len(is_theirs) and 2 * taken[frames].sum() <= len(frames):
            own.append(track)
            taken[frames] = True
    return own


def _sighting(track: Track, length: int) -> tuple[Ints, Floats]:
    """The frames of the video in which a track has a pelvis, and that pelvis."""
    rows = (track.frames < length) & finite_rows(track.pelvises)
    return track.frames[rows], track.pelvises[rows]


def _closeness(sightings: Sequence[tuple[Ints, Floats]], pelvises: Floats, zoom: float) -> float:
    """How well the tracks cover the people: 1 for each person and frame that has one right on them."""
    least = np.ones(pelvises.shape[:2])
    for frames, predicted in sightings:
        least[:, frames] = np.minimum(least[:, frames], _gaps(predicted, pelvises[:, frames], zoom))
    return float((1 - least).sum())


@np.errstate(all="ignore")
def _gaps(predicted: Floats, true: Floats, zoom: float) -> Floats:
    """Distances in place and size in the picture, where 1 is just out of reach: (N, 3), (people, N, 3) -> (people, N).

    A method that assumed `zoom` times the true focal length has its depths that much too large, and x and y right.
    """
    scale = zoom * true[..., 2] / predicted[:, 2]
    across = np.linalg.norm(scale[..., None] * predicted[:, :2] - true[..., :2], axis=-1)
    return np.asarray(np.nan_to_num(np.hypot(across / REACH, np.log2(scale)), nan=np.inf))


def longest_first(tracks: Sequence[Track]) -> list[Track]:
    return sorted(tracks, key=lambda track: -len(track.frames))


def joined(path: Path, tracks: Sequence[Track], space: str) -> Loaded:
    """One prediction in the plain layout. Where tracks overlap, the earlier in the list gives the frame."""
    arrays, frames = tracks[0].arrays, tracks[0].frame_ids
    if len(tracks) > 1:
        if len({tuple(array.shape[1:] for array in track.arrays.values()) for track in tracks}) > 1:
            raise BadFileError(path, "its tracks differ in their number of betas or vertices")
        frames, rows = np.unique(np.concatenate([track.frames for track in tracks]), return_index=True)
        arrays = {key: np.concatenate([track.arrays[key] for track in tracks])[rows] for key in arrays}
    return Loaded(path, arrays | {"space": space} | ({} if frames is None else {"frame_ids": frames}))


def named_values(path: Path, content: object, what: str = "it") -> Loaded:
    """A pickle's dict. The keys of a dict within it become `outer.inner`."""
    if not isinstance(content, dict):
        raise BadFileError(path, f"{what} should hold a dict, not {type(content).__name__}")
    inner = {
        f"{outer}.{key}": value
        for outer, values in content.items()
        if isinstance(values, dict)
        for key, value in values.items()
    }
    return Loaded(path, content | inner)
