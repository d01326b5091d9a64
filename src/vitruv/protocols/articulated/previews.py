"""What is shown of a video: the prediction beside the truth as it moves, and the joint's state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from vitruv.arrays import Array, Floats
from vitruv.errors import BadFileError
from vitruv.geometry import Mesh
from vitruv.harness.panels import (
    BOX_EDGES,
    Chart,
    Detail,
    Panel,
    Playback,
    Series,
    Track,
    box_around,
    error_curve,
    thinned,
)
from vitruv.protocols.articulated.cad import Model, Part
from vitruv.protocols.articulated.d3d_metrics import JOINT_UNITS
from vitruv.protocols.articulated.d3d_predictions import Prediction
from vitruv.protocols.articulated.dataset import Pose, Video
from vitruv.protocols.articulated.hoi_files import Meshes, Truth, from_files
from vitruv.things.drawing import changing_tracks, distances_to, rigid_tracks

MESH_FRAMES, KEPT_MESH_FRAMES = 10, 3
MOST_RUNS = 5
UNIT_BOX = np.array([[-0.5] * 3, [0.5] * 3])
CHAMFERS = {"cd_object": "object", "cd_part": "moving part"}


def d3d_panels(
    video: Video, runs: Sequence[Prediction], part: Part | None, model: Model | None, detail: Detail
) -> list[Panel]:
    """Every run's state, and the first that has a pose. Without a `model` it is drawn as boxes."""
    frames = thinned(len(video.state), detail.frames if part else 1)
    true, own = _poses(video.pose(), video.dimensions, video.state[frames], part), {}
    for run in runs:
        if run.pose and run.dimensions is not None:
            state = np.full(len(frames), np.nan) if run.state is None else run.state[frames]
            own = _poses(run.pose, run.dimensions, state, part)
            break
    tracks = []
    for name, poses in true.items():
        if model:
            mesh = Mesh(model.part.vertices, model.faces) if name == "part" else model.others
            tracks += rigid_tracks(name, mesh, poses, own.get(name), detail.vertices)
            continue
        extents = part.vertices if part and name == "part" else UNIT_BOX
        tracks.append(Track.of(f"true {name}", "truth", box_around(extents, poses), BOX_EDGES))
        if own:
            box = Track.of(f"predicted {name}", "prediction", box_around(extents, own[name]), BOX_EDGES)
            tracks.append(box.compared(tracks[-1]))
    title = "The object, coloured by its distance from the truth" if model else "Boxes around the object and its part"
    states = [run.state for run in runs if run.state is not None]
    chart = _state_chart(np.arange(len(video.state)), video.state, states, JOINT_UNITS[video.joint_type])
    return [chart, Playback(title, frames.tolist(), tracks, "-y", "cm")]


def _poses(pose: Pose, dimensions: Floats, state: Floats, part: Part | None) -> dict[str, Floats]:
    """From fractions of the object's extents to the camera's frame."""
    poses = {"object": np.tile(np.column_stack([pose.rotation * dimensions, pose.translation]), (len(state), 1, 1))}
    if part:
        poses["part"] = part.transforms(pose, dimensions, state)
    return poses


def hoi_panels(
    truth: Truth, meshes: Meshes, state: Floats | None, distances: Mapping[str, Array], step: int, detail: Detail
) -> list[Panel]:
    frames = step * np.arange(len(truth.state))
    panels: list[Panel] = [_state_chart(frames, truth.state, [] if state is None else [state], "deg")]
    for name, values in distances.items():
        title = f"Chamfer distance of the {CHAMFERS[name]}, after ICP"
        panels.append(error_curve(title, "at a diameter of 10", frames, values, name))

    shown = thinned(len(frames), MESH_FRAMES if detail.is_fine else KEPT_MESH_FRAMES)
    true, own = ([_object(side, frame) for frame in shown.tolist()] for side in (from_files(truth.meshes), meshes))

    def errors(frame: int, points: Floats) -> Floats:
        mesh = true[frame]
        return distances_to(mesh, points) if mesh else np.full(len(points), np.nan)

    tracks = changing_tracks("ground truth", "truth", true, detail.vertices)
    tracks += changing_tracks("prediction", "prediction", own, detail.vertices, errors if detail.is_fine else None)
    objects = [replace(track, is_object=True) for track in tracks]
    return [*panels, Playback("The object, before scaling and ICP", frames[shown].tolist(), objects, unit="units")]


def _object(meshes: Meshes, frame: int) -> Mesh | None:
    try:
        return meshes["object", frame]() if ("object", frame) in meshes else None
    except BadFileError:  # the record gives the reason
        return None


def _state_chart(frames: Array, true: Floats, predicted: Sequence[Floats], unit: str) -> Chart:
    series = [Series.of("ground truth", frames, true, "truth")]
    for number, state in enumerate(predicted[:MOST_RUNS], start=1):
        series.append(Series.of("prediction" if len(predicted) == 1 else f"run {number}", frames, state, "prediction"))
    return Chart("Joint state", "lines", "frame", unit, series, ("state", "revolute", "prismatic"), is_timeline=True)
