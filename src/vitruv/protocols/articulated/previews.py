"""What the report shows of a video: the joint's state, and the prediction beside the truth as it moves."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from vitruv.arrays import Array, Floats
from vitruv.errors import BadFileError
from vitruv.harness.panels import (
    BOX_EDGES,
    CLOUD_POINTS,
    MOST_FRAMES,
    Chart,
    Panel,
    Playback,
    Role,
    Series,
    Track,
    box_around,
    thinned,
)
from vitruv.protocols.articulated.cad import Part
from vitruv.protocols.articulated.d3d_metrics import JOINT_UNITS
from vitruv.protocols.articulated.d3d_predictions import Prediction
from vitruv.protocols.articulated.dataset import Pose, Video
from vitruv.protocols.articulated.hoi_files import Meshes, Truth, from_files

MESH_FRAMES = 12


def d3d_panels(video: Video, runs: Sequence[Prediction], part: Part | None) -> list[Panel]:
    """Every run's state, and the boxes of the first that has a pose. Without a CAD model nothing moves."""
    states = [run.state for run in runs if run.state is not None]
    chart = _state_chart(np.arange(len(video.state)), video.state, states, JOINT_UNITS[video.joint_type])
    frames = thinned(len(video.state), MOST_FRAMES if part else 1)
    tracks = _boxes("True", "truth", video.pose(), video.dimensions, video.state[frames], part)
    for run in runs:
        if run.pose and run.dimensions is not None:
            state = np.full(len(frames), np.nan) if run.state is None else run.state[frames]
            tracks += _boxes("Predicted", "prediction", run.pose, run.dimensions, state, part)
            break
    return [chart, Playback("The object's extents, centred on its origin", frames.tolist(), tracks, "-y", "cm")]


def hoi_panels(
    truth: Truth, meshes: Meshes, state: Floats | None, distances: Mapping[str, Array], step: int
) -> list[Panel]:
    frames, shown = step * np.arange(len(truth.state)), thinned(len(truth.state), MESH_FRAMES)
    panels: list[Panel] = [_state_chart(frames, truth.state, [] if state is None else [state], "deg")]
    if series := [Series.of(name, frames, values) for name, values in distances.items()]:
        panels.append(Chart("Chamfer distance after ICP", "lines", "Frame", "At a diameter of 10", series))
    tracks = [
        Track.of("True object", "truth", _surface_points(from_files(truth.meshes), shown)),
        Track.of("Predicted object", "prediction", _surface_points(meshes, shown)),
    ]
    return [*panels, Playback("The object, before scaling and ICP", frames[shown].tolist(), tracks)]


def _state_chart(frames: Array, true: Floats, predicted: Sequence[Floats], unit: str) -> Chart:
    names = ["Predicted"] if len(predicted) == 1 else [f"Run {number + 1}" for number in range(len(predicted))]
    series = [Series.of(name, frames, state, "prediction") for name, state in zip(names, predicted, strict=True)]
    return Chart("Joint state", "lines", "Frame", unit, [Series.of("True", frames, true, "truth"), *series[:5]])


def _boxes(name: str, role: Role, pose: Pose, dimensions: Floats, state: Floats, part: Part | None) -> list[Track]:
    whole = box_around(np.array([-dimensions, dimensions]) / 2, np.column_stack([pose.rotation, pose.translation]))
    tracks = [Track.of(f"{name} object", role, np.broadcast_to(whole, (len(state), 8, 3)), BOX_EDGES)]
    if part:
        moved = box_around(part.vertices, part.transforms(pose, dimensions, state))
        tracks.append(Track.of(f"{name} part", role, moved, BOX_EDGES))
    return tracks


def _surface_points(meshes: Meshes, frames: Array) -> Floats:
    """One seed serves every frame, so that the points stay in place on a mesh that only moves."""
    points = np.full((len(frames), CLOUD_POINTS, 3), np.nan)
    for row, frame in enumerate(frames.tolist()):
        if read := meshes.get(("object", frame)):
            with suppress(BadFileError):  # the record gives the reason
                points[row] = read().sample(CLOUD_POINTS)
    return points
