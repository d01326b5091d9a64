"""What WHAM, GVHMR, TRAM and 4D-Humans write: where each file lies, and the tracks that it holds."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array
from vitruv.errors import BadFileError, SetupError, quoted
from vitruv.formats.files import files_by_stem, identifier, named, subfolders
from vitruv.formats.npz_keys import read_array
from vitruv.formats.numpy_files import Archive, Loaded, Npz
from vitruv.formats.pickles import read_joblib
from vitruv.formats.torch_files import read_torch
from vitruv.protocols.body.tracks import Track, named_values
from vitruv.things.humans import HumanReader
from vitruv.things.parameters import Parameters
from vitruv.things.pieces import joints_in
from vitruv.things.timelines import read_frame_ids

Files = tuple[Path, ...]


@dataclass(frozen=True)
class Setting:
    """What the ground truth asks of a method's file."""

    reader: HumanReader
    in_world: bool
    flat_hands: bool


@dataclass(frozen=True)
class Method:
    find: Callable[[Path], dict[str, Files]]
    """The files of each video in a folder of outputs."""
    read: Callable[[Files, Setting], Sequence[Track]]
    up_axis: str | None = None
    """Of its world, if that is level."""
    fixed_zoom: float | None = None
    """If it takes the same focal length for every camera: that length over the picture's longer side."""


def _in_video_folders(file_name: str) -> Callable[[Path], dict[str, Files]]:
    def find(root: Path) -> dict[str, Files]:
        paths = filter(os.path.lexists, (folder / file_name for folder in (root, *subfolders(root))))
        return {identifier(Path(os.path.abspath(path)).parent.name): (path,) for path in paths}

    return find


def _files_in(folder: Path, suffix: str) -> dict[str, Path]:
    return files_by_stem(folder, [suffix]) if os.path.isdir(folder) else {}


def _parameters(setting: Setting, archive: Archive, poses: Array, trans: str, betas: str) -> Parameters:
    """`poses` are (T, K, 3) or (T, K, 3, 3), of the neutral model with K joints."""
    frames = len(poses)
    given = {
        "poses": poses,
        "trans": read_array(archive, trans, (frames, 3), (frames, 1, 3)),
        "betas": read_array(archive, betas, (frames, "B")),
        "flat_hand_mean": setting.flat_hands,
    }
    parameters = setting.reader.read(Loaded(archive.path, given)).parameters
    assert parameters is not None
    return parameters


def _read_wham(files: Files, setting: Setting) -> list[Track]:
    """`verts` is what the parameters give, and most of the file. It is read only if there is no model."""
    path, reader, tracks = files[0], setting.reader, []
    if not isinstance(content := read_joblib(path), dict):
        raise BadFileError(path, f"it should hold a dict of tracks, not {type(content).__name__}")
    for key, values in content.items():
        track, name = named_values(path, values, f"track {quoted(str(key))}"), str(key)[:20]
        frames = read_frame_ids(track, len(read_array(track, "pose", ("N", 72))))
        if "verts" in track and not setting.in_world and not (reader.models and reader.models.has("smpl", "neutral")):
            tracks.append(_wham_vertices(reader, name, frames, track))
            continue
        spaces = []
        for space in ("", "_world") if setting.in_world else ("",):
            poses = read_array(track, f"pose{space}", (len(frames), 72))
            spaces.append(_parameters(setting, track, poses, f"trans{space}", "betas"))
        tracks.append(Track.of(name, frames, spaces[0], spaces[-1]))
    return tracks


def _wham_vertices(reader: HumanReader, name: str, frames: Array, track: Archive) -> Track:
    if not reader.regressor:
        raise SetupError(
            "WHAM's files hold parameters and vertices, but no joints.\n"
            "Give --model a folder with SMPL_NEUTRAL, or give --regressor to make the joints from the vertices."
        )
    arrays = {"vertices": read_array(track, "verts", (len(frames), "V", 3)), "root_orient": track.array("pose")[:, :3]}
    human = reader.read(Loaded(track.path, arrays))
    human.require_regressor_fit()
    with np.errstate(all="ignore"):
        return Track(name, frames, human.skeleton.root(joints_in(human, np.arange(len(frames)))), arrays)


def _read_gvhmr(files: Files, setting: Setting) -> list[Track]:
    content, spaces = named_values(files[0], read_torch(files[0], tolerant=True)), []
    for key in ("smpl_params_incam", "smpl_params_global") if setting.in_world else ("smpl_params_incam",):
        root = read_array(content, f"{key}.global_orient", ("T", 3))
        body = read_array(content, f"{key}.body_pose", (len(root), 63))
        poses = np.pad(np.hstack([root, body]), [(0, 0), (0, 99)])  # it predicts neither face nor fingers
        spaces.append(_parameters(setting, content, poses, f"{key}.transl", f"{key}.betas"))
    return [Track.of("0", None, spaces[0], spaces[-1])]


def _find_tram(root: Path) -> dict[str, Files]:
    bodies, cameras = (_files_in(named(root, name), ".npz") for name in ("smpl", "camera"))
    return {name: (path, cameras[name]) if name in cameras else (path,) for name, path in bodies.items()}


def _read_tram(files: Files, setting: Setting) -> list[Track]:
    with Npz(files[0]) as archive:
        poses = read_array(archive, "pred_rotmat", ("T", 24, 3, 3))
        scored = seen = _parameters(setting, archive, poses, "pred_trans", "pred_shape")
    if setting.in_world:
        if len(files) < 2:
            raise BadFileError(files[0], f"world space needs its camera too, camera/{files[0].name}")
        with Npz(files[1]) as camera:
            to_world = read_array(camera, "pred_cam_R", (len(poses), 3, 3))
            scored = seen.moved(to_world, read_array(camera, "pred_cam_T", (len(poses), 3)))
    return [Track.of("0", None, seen, scored)]


def _find_4d_humans(root: Path) -> dict[str, Files]:
    files = _files_in(named(root, "results"), ".pkl") | _files_in(root, ".pkl")
    return {name.removeprefix("demo_"): (path,) for name, path in files.items() if name.startswith("demo_")}


def _read_4d_humans(files: Files, setting: Setting) -> list[Track]:
    if setting.in_world:
        raise SetupError(
            f"{files[0]} is 4D-Humans', in camera space, and the ground truth is in world space.\n"
            "Score it against ground truth in camera space."
        )
    tracks = []
    for name, sightings in _sightings_by_person(files[0]).items():
        rows = [sightings[time] for time in sorted(sightings)]
        keys = "global_orient", "body_pose", "betas", "camera"
        person = Loaded(
            files[0], {key: [row.get(key) for row in rows] for key in keys} | {"frame_ids": sorted(sightings)}
        )
        root = read_array(person, "global_orient", ("T", 1, 3, 3), ("T", 3, 3)).reshape(-1, 1, 3, 3)
        poses = np.concatenate([root, read_array(person, "body_pose", ("T", 23, 3, 3))], axis=1)
        seen = _parameters(setting, person, poses, "camera", "betas")
        tracks.append(Track.of(name, read_frame_ids(person, len(rows)), seen, seen))
    return tracks


def _sightings_by_person(path: Path) -> dict[str, dict[int, dict[str, Any]]]:
    """By track, then by frame. Where `tracked_time` is not 0, the tracker only repeats an earlier sighting."""
    people: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    content = read_joblib(path)
    try:
        for frame in content.values():
            lists = (frame[key] for key in ("tid", "tracked_time", "smpl", "camera"))
            for track, age, smpl, camera in zip(*lists, strict=True):
                if age == 0:
                    people[str(track)[:20]].setdefault(int(frame["time"]), {**smpl, "camera": camera})
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        problem = (
            "it should be a dict of frames, each with `time` and the lists `tid`, `tracked_time`, `smpl` and `camera`"
        )
        raise BadFileError(path, problem) from None
    return people


METHODS = (
    Method(_in_video_folders("wham_output.pkl"), _read_wham, up_axis="y"),
    Method(_in_video_folders("hmr4d_results.pt"), _read_gvhmr, up_axis="y"),
    Method(_find_tram, _read_tram),
    Method(_find_4d_humans, _read_4d_humans, fixed_zoom=5000 / 256),
)
