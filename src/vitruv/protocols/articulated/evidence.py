"""What `--consistency` takes from a video's input files: its masks, and the estimated human's hand on the object."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vitruv import metrics
from vitruv.arrays import Bools, Floats, Ints, all_finite, as_floats, lengths
from vitruv.digest import digest
from vitruv.errors import BadFileError, counted
from vitruv.formats.files import entries, named
from vitruv.formats.mesh_files import read_obj_vertices
from vitruv.formats.numpy_files import read_npy, read_numbers
from vitruv.protocols.articulated.cad import Model, Placed
from vitruv.protocols.articulated.d3d_predictions import HANDS, SMPL_VERTICES
from vitruv.protocols.articulated.dataset import Video, read_focal_length

CM_PER_SMPL_UNIT = 102.4072
"""The authors' optimiser makes every human 175 cm tall with it."""
LEAST_STEP = {"revolute": 2.0, "prismatic": 0.5}
WITHOUT_CONTACT = ("102156", "103635")
"""The CAD models to which the authors apply no contact term."""
FITTING_STEPS = 50


@dataclass(frozen=True)
class Masks:
    files: tuple[Path, ...]
    focal_over_side: tuple[float, int]
    """The frame's focal length and longer side, in its own pixels."""

    def ious(self, placed: Placed | None) -> Floats:
        """Against the rendered object in each frame. NaN where both are empty."""
        focal, side = self.focal_over_side
        ious = np.empty(len(self.files))
        for frame, mask in enumerate(self.each()):
            length, centre = math.floor(focal * len(mask) / side), len(mask) / 2
            camera = np.array([[length, 0, centre], [0, length, centre], [0, 0, 1]])
            shown = placed.silhouette(frame, camera, mask.shape) if placed else np.zeros_like(mask)
            ious[frame] = metrics.mask_iou(shown, mask)
        return ious

    def each(self) -> Iterator[Bools]:
        for path in self.files:
            mask = read_npy(path)
            if not (isinstance(mask, np.ndarray) and mask.dtype.kind in "biuf" and mask.size):
                raise BadFileError(path, "it is not an array of numbers")
            if mask.ndim != 2 or mask.shape[0] != mask.shape[1]:
                raise BadFileError(path, f"it has shape {mask.shape}, and a mask is square")
            yield mask >= 1


@dataclass(frozen=True)
class Touch:
    """Who touches what, derived from the true object and the input human."""

    hand: int
    """0 is the left one."""
    places: Floats
    """The input hand in each active frame: cm in the camera's frame."""
    vertex: int | None
    """Of the moving part."""


@dataclass(frozen=True)
class Evidence:
    active: Ints
    """The frames in which the part moves."""
    masks: Masks | None
    touch: Touch | None
    references: dict[str, float]
    """What the true object scores."""
    digest: str
    """Of what was read, and not of what was fitted to it, whose last bit can differ from one machine to the next."""


def read_evidence(folder: Path, video: Video, model: Model) -> Evidence:
    from vitruv.formats.images import read_image  # PIL would slow the start of every other run

    moves = np.abs(np.diff(video.state)) > LEAST_STEP[video.joint_type]
    active = np.flatnonzero(np.append(moves, False) | np.append(False, moves))
    if video.cad in WITHOUT_CONTACT:
        active = active[:0]
    if not (pictures := _files(folder, "frames", ".jpg")):
        return Evidence(active, None, None, {}, "")
    height, width, _ = read_image(pictures[0], upright=False).shape
    size, focal, frames = (width, height), read_focal_length(folder), len(video.state)
    true, masks, touch, references = Placed(model, video.pose(), video.dimensions, video.state), None, None, {}
    read: list[object] = [size, focal]

    if files := _files(folder, "gt_mask", "object_mask.npy", frames):
        masks = Masks(files, (focal, max(size)))
        read.append(digest((len(mask), np.packbits(mask)) for mask in masks.each()))
        if not np.isnan(ious := masks.ious(true)).all():
            references["mask_iou_reference"] = float(np.nanmean(ious))
    meshes, pixels = _files(folder, "smplmesh", ".obj", frames), _files(folder, "smplv2d", ".npy", frames)
    if meshes and pixels and len(active):
        hands = np.array([_hands(meshes[frame], pixels[frame], focal, size) for frame in active])
        gaps = [true.part_gaps(active, hands[:, hand]).mean() for hand in range(len(HANDS))]
        hand, vertex = int(np.argmin(gaps)), None
        if len(model.contact):
            distances = lengths(true.part_vertices(active, model.contact) - hands[:, hand, None])
            vertex = int(model.contact[distances.mean(axis=0).argmin()])
        touch, references["contact_gap_reference"] = Touch(hand, hands[:, hand], vertex), float(gaps[hand])
        read += [(meshes[frame], pixels[frame]) for frame in active]
    return Evidence(active, masks, touch, references, digest(read))


def _files(folder: Path, name: str, ending: str, frames: int | None = None) -> tuple[Path, ...]:
    place = named(folder, name)
    if not os.path.isdir(place):
        return ()
    files = tuple(Path(entry.path) for entry in entries(place) if entry.name.lower().endswith(ending))
    if files and frames and len(files) != frames:
        raise BadFileError(place, f"it has {counted(len(files), f'*{ending} file')}, and the video {frames} frames")
    return files


def _hands(mesh: Path, projection: Path, focal: float, size: tuple[int, int]) -> Floats:
    vertices, pixels = CM_PER_SMPL_UNIT * read_obj_vertices(mesh), as_floats(read_numbers(projection))
    if len(vertices) != SMPL_VERTICES:
        raise BadFileError(mesh, f"it has {len(vertices):,} vertices, and SMPL has {SMPL_VERTICES:,}")
    if pixels.shape != (SMPL_VERTICES, 2) or not all_finite(pixels):
        raise BadFileError(projection, f"it should hold finite pixels of shape ({SMPL_VERTICES}, 2)")
    shift = fitted_shift(vertices, (pixels - np.divide(size, 2)) / focal)
    if not all_finite(shift):
        raise BadFileError(projection, f"no place in front of the camera projects {mesh.name} to these pixels")
    return vertices[list(HANDS)] + shift


def fitted_shift(points: Floats, seen: Floats) -> Floats:
    """The translation that brings (N, 3) points nearest to (N, 2) image points, at a focal length of 1. Else NaN.

    >>> points = np.random.default_rng(0).normal(size=(9, 3))
    >>> moved = points + [1, 2, 30]
    >>> fitted_shift(points, moved[:, :2] / moved[:, 2:]).round(9)
    array([ 1.,  2., 30.])
    """

    def solved(image: Floats, weights: Floats, residuals: Floats) -> Floats:
        """Least squares of `weights * (t[:2] - image * t[2]) = residuals`."""
        squares, pulls = weights**2, weights[:, None] * residuals
        x, y = -squares @ image
        normal = [[squares.sum(), 0, x], [0, squares.sum(), y], [x, y, squares @ (image**2).sum(axis=1)]]
        return np.linalg.solve(normal, [*pulls.sum(axis=0), -np.vdot(pulls, image)]).astype(np.float64)

    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        shift = solved(seen, np.ones(len(points)), seen * points[:, 2:] - points[:, :2])
        for _ in range(FITTING_STEPS):  # Gauss-Newton, from the answer to the linear problem
            moved = points + shift
            image = moved[:, :2] / moved[:, 2:]
            shift += (step := solved(image, 1 / moved[:, 2], seen - image))
            if lengths(step) < 1e-9 * lengths(shift):
                break
        if (points[:, 2] + shift[2]).min() > 0:
            return shift
    return np.full(3, np.nan)
