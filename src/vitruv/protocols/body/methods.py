"""What WHAM, GVHMR and TRAM write: where each file lies, and the tracks that it holds."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vitruv.arrays import Array
from vitruv.errors import BadFileError, quoted
from vitruv.formats.files import files_by_stem, identifier, named, subfolders
from vitruv.formats.npz_keys import read_array
from vitruv.formats.numpy_files import Archive, Npz
from vitruv.formats.pickles import read_joblib
from vitruv.formats.torch_files import read_torch
from vitruv.geometry import rotation_to_axis_angle
from vitruv.models.smpl import BodyModel, ModelFolder
from vitruv.protocols.body.clips import read_frame_ids
from vitruv.protocols.body.motions import Motion, named_values
from vitruv.protocols.body.tracks import Track

Files = tuple[Path, ...]


@dataclass(frozen=True)
class Setting:
    """What the ground truth asks of a method's file."""

    models: ModelFolder
    in_world: bool
    flat_hands: bool


@dataclass(frozen=True)
class Method:
    find: Callable[[Path], dict[str, Files]]
    """The files of each video in a folder of outputs."""
    read: Callable[[Files, Setting], Sequence[Track]]
    up_axis: str | None
    """Of its world, if that is level."""


def _in_video_folders(file_name: str) -> Callable[[Path], dict[str, Files]]:
    def find(root: Path) -> dict[str, Files]:
        paths = filter(os.path.lexists, (folder / file_name for folder in (root, *subfolders(root))))
        return {identifier(Path(os.path.abspath(path)).parent.name): (path,) for path in paths}

    return find


def _motion(model: BodyModel, archive: Archive, poses: Array, trans: str, betas: str) -> Motion:
    frames = len(poses)
    shapes = read_array(archive, betas, (frames, "B"))
    shifts = read_array(archive, trans, (frames, 3), (frames, 1, 3)).reshape(frames, 3)
    return Motion(model.for_betas(archive.path, shapes.shape[1]), poses, shifts, shapes)


def _read_wham(files: Files, setting: Setting) -> list[Track]:
    """`verts` is what the parameters give, and most of the file. It is never read."""
    path, model, tracks = files[0], setting.models.get(24, "neutral"), []
    if not isinstance(content := read_joblib(path), dict):
        raise BadFileError(path, f"it should hold a dict of tracks, not {type(content).__name__}")
    for name, values in content.items():
        track = named_values(path, values, f"track {quoted(str(name))}")
        frames = read_frame_ids(track, len(read_array(track, "pose", ("N", 72))))
        motions = [
            _motion(model, track, read_array(track, f"pose{space}", (len(frames), 72)), f"trans{space}", "betas")
            for space in ("", "_world")[: 1 + setting.in_world]
        ]
        tracks.append(Track(str(name)[:20], frames, motions[0], motions[-1]))
    return tracks


def _read_gvhmr(files: Files, setting: Setting) -> list[Track]:
    content, model = named_values(files[0], read_torch(files[0], tolerant=True)), setting.models.get(55, "neutral")
    # It predicts neither face nor fingers.
    hands = [np.zeros(45) if setting.flat_hands else model.hand_mean(side) for side in ("left", "right")]
    rest = np.concatenate([np.zeros(9), *hands])
    motions = []
    for key in ("smpl_params_incam", "smpl_params_global")[: 1 + setting.in_world]:
        root = read_array(content, f"{key}.global_orient", ("T", 3))
        body = read_array(content, f"{key}.body_pose", (len(root), 63))
        poses = np.concatenate([root, body, np.tile(rest, (len(root), 1))], axis=1)
        motions.append(_motion(model, content, poses, f"{key}.transl", f"{key}.betas"))
    return [Track("0", None, motions[0], motions[-1])]


def _find_tram(root: Path) -> dict[str, Files]:
    bodies, cameras = (
        files_by_stem(folder, [".npz"]) if os.path.isdir(folder := named(root, name)) else {}
        for name in ("smpl", "camera")
    )
    return {name: (path, cameras[name]) if name in cameras else (path,) for name, path in bodies.items()}


def _read_tram(files: Files, setting: Setting) -> list[Track]:
    with Npz(files[0]) as archive, np.errstate(all="ignore"):
        poses = rotation_to_axis_angle(read_array(archive, "pred_rotmat", ("T", 24, 3, 3))).reshape(-1, 72)
        scored = motion = _motion(setting.models.get(24, "neutral"), archive, poses, "pred_trans", "pred_shape")
    if setting.in_world:
        if len(files) < 2:
            raise BadFileError(files[0], f"world space needs its camera too, camera/{files[0].name}")
        with Npz(files[1]) as camera:
            to_world = read_array(camera, "pred_cam_R", (len(poses), 3, 3))
            scored = motion.moved(to_world, read_array(camera, "pred_cam_T", (len(poses), 3)))
    return [Track("0", None, motion, scored)]


METHODS = (
    Method(_in_video_folders("wham_output.pkl"), _read_wham, "y"),
    Method(_in_video_folders("hmr4d_results.pt"), _read_gvhmr, "y"),
    Method(_find_tram, _read_tram, None),
)
