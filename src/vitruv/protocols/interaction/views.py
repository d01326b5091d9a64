"""The video's camera, masks and keypoints, and how well a reconstruction agrees with them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from vitruv import metrics
from vitruv.arrays import LARGEST, Array, Floats, Ints, all_finite, as_floats, leading
from vitruv.errors import BadFileError
from vitruv.formats.npz_keys import read_array, require_shape
from vitruv.formats.numpy_files import Npz
from vitruv.geometry import Mesh
from vitruv.geometry.meshes import MOST_PIXELS
from vitruv.geometry.rotations import is_rotation
from vitruv.geometry.windows import is_renderable, nearest_meshes
from vitruv.things.objects import ROTATION_WITHIN

MASKS = {"object_mask": "mask_iou", "human_mask": "human_mask_iou"}
"""Each key's metric."""
VIEW_KEYS = ("camera", "camera_pose", "keypoints", *MASKS)


@dataclass(frozen=True)
class View:
    cameras: Floats
    poses: Floats
    """(T, 3, 4), from the world into OpenCV's camera frame."""
    keypoints: Floats | None
    """(T, K, 2), NaN where one is not visible."""
    masks: tuple[str, ...]

    @classmethod
    def read(cls, archive: Npz, frames: int) -> Self | None:
        masks = tuple(key for key in MASKS if key in archive)
        if not masks and "keypoints" not in archive:
            return None
        cameras, poses = as_floats(read_array(archive, "camera", (3, 3), (frames, 3, 3))), np.eye(4)
        (fx, skew, _), (below, fy, _), last = np.moveaxis(cameras.reshape(-1, 3, 3), 0, -1)
        is_pinhole = min(fx.min(), fy.min()) > 0 and not np.any([skew, below, *last[:2], last[2] - 1])
        if not (is_pinhole and is_renderable(cameras)):
            raise BadFileError(
                archive.path, "`camera` should be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx, fy > 0"
            )
        if "camera_pose" in archive:
            poses = as_floats(read_array(archive, "camera_pose", (4, 4), (3, 4), (frames, 4, 4), (frames, 3, 4)))
        is_rigid = is_rotation(poses[..., :3, :3], ROTATION_WITHIN).all()
        if not (all_finite(poses) and is_rigid and not poses[..., 3:, :3].any()):
            raise BadFileError(archive.path, "`camera_pose` should be a finite [R | t], with R a rotation")
        sizes = {require_shape(archive, key, (frames, "H", "W"))[1:] for key in masks}
        if len(sizes) > 1 or not all(0 < height * width <= MOST_PIXELS for height, width in sizes):
            raise BadFileError(archive.path, f"its masks should have one size, of 1 to {MOST_PIXELS:,} pixels")
        keypoints = _keypoints(archive, frames) if "keypoints" in archive else None
        by_frame = np.broadcast_to(cameras, (frames, 3, 3)), np.broadcast_to(poses[..., :3, :], (frames, 3, 4))
        return cls(*by_frame, keypoints, masks)

    def reprojection(self, frames: Ints, joints: Floats) -> Floats:
        """The error in each of the frames before the first with a joint that is not in front of the camera."""
        assert self.keypoints is not None
        poses = self.poses[frames]
        seen = joints @ poses[..., :3].swapaxes(1, 2) + poses[:, None, :, 3]
        frames = frames[: leading(seen[..., 2].min(axis=1) > 0)]
        errors = metrics.reprojection_error(seen[: len(frames)], self.keypoints[frames], self.cameras[frames])
        return np.minimum(errors, LARGEST)


def _keypoints(archive: Npz, frames: int) -> Floats:
    given = as_floats(read_array(archive, "keypoints", (frames, "K", 2), (frames, "K", 3)))
    is_visible = (given[..., 2:].min(axis=-1, initial=1) > 0) & ~np.isnan(given.max(axis=-1))
    if not all_finite(given[is_visible]):
        raise BadFileError(archive.path, "`keypoints` holds an infinite value. Mark one that is not visible with NaN")
    return np.where(is_visible[..., None], given[..., :2], np.nan)


def masks_of(archive: Npz, key: str) -> Iterator[Array]:
    """One frame at a time."""
    for (mask,) in archive.chunks(key, 1):
        if mask.dtype != bool and not ((mask == 0) | (mask == max(mask.max(), 1))).all():
            raise BadFileError(archive.path, f"`{key}` has soft or several values. Save it as true and false")
        yield mask.astype(bool, copy=False)


class Silhouettes:
    """Renders rising frames beside their masks. With `faces`, the human and the object hide each other."""

    def __init__(self, archive: Npz, view: View, meshes: Mapping[int, Mesh], faces: Ints | None) -> None:
        self._view, self._meshes, self._faces = view, meshes, faces
        self._masks = {key: enumerate(masks_of(archive, key)) for key in view.masks}

    def ious(self, frames: Ints, link_poses: Floats, vertices: Array) -> dict[str, Floats]:
        found = {key: np.empty(len(frames)) for key in self._masks}
        for at, frame in enumerate(frames):
            masks = {key: next(mask for own, mask in stream if own == frame) for key, stream in self._masks.items()}
            pose = self._view.poses[frame]
            placed = [(mesh, pose @ np.vstack([link_poses[at, k], [0, 0, 0, 1]])) for k, mesh in self._meshes.items()]
            if self._faces is not None:
                placed.append((Mesh(np.array(vertices[at], np.float64), self._faces), pose))
            shown = nearest_meshes(placed, self._view.cameras[frame], next(iter(masks.values())).shape)
            is_human = shown == len(self._meshes)
            for key, mask in masks.items():
                found[key][at] = metrics.mask_iou(is_human if key == "human_mask" else (shown >= 0) & ~is_human, mask)
        return found
