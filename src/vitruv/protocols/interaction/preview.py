"""What the report shows of one sequence: both sides in motion, and the joints' states."""

from typing import Literal, NamedTuple

import numpy as np

from vitruv.arrays import Bools, Floats, Ints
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
from vitruv.protocols.interaction.layout import Prediction
from vitruv.protocols.interaction.objects import CM, DEG
from vitruv.protocols.interaction.truth import Reference
from vitruv.things.humans import Human
from vitruv.things.objects import ArticulatedObject, Motion
from vitruv.things.pieces import pieces

FRAMES = MOST_FRAMES // 2
MOST_LINKS, MOST_JOINTS, MOST_STATES = 6, 4, 150


class Side(NamedTuple):
    role: Role
    human: Human | None
    motion: Motion | None
    frames: Ints
    """Those that are valid."""
    rows: Ints


def preview_sequence(
    shape: ArticulatedObject, reference: Reference, pred: Prediction | None, valid: Ints
) -> list[Panel]:
    scheduled, tracks = reference.scheduled, []
    frames = scheduled[thinned(len(scheduled), FRAMES)]
    sides = [Side("truth", reference.human, reference.motion, scheduled, scheduled)]
    if pred and len(valid):
        sides.append(Side("prediction", pred.human, pred.motion, valid, pred.timeline.rows(valid)))
    for role, human, motion, own_frames, rows in sides:
        shown, has = rows[np.isin(own_frames, frames)], np.isin(frames, own_frames)
        if human and len(shown):
            tracks.append(Track.of(f"human ({role})", role, _spread(_human_points(human, shown), has)))
        if motion and len(shown):
            tracks.append(
                Track.of(f"object ({role})", role, _spread(_link_boxes(shape, motion[shown]), has), BOX_EDGES)
            )
    normal = np.array([0, 0, 1]) if reference.ground is None else reference.ground[:3]
    up: Literal["y", "-y", "z"] = "z" if abs(normal[2]) >= abs(normal[1]) else "y" if normal[1] > 0 else "-y"
    playback = [Playback("The human, and a box around each link", frames.tolist(), tracks, up)] if tracks else []
    return [*playback, *_state_charts(shape, sides)]


def _spread(points: Floats, has: Bools) -> Floats:
    spread = np.full((len(has), *points.shape[1:]), np.nan)
    spread[has] = points
    return spread


def _human_points(human: Human, rows: Ints) -> Floats:
    chosen = np.arange(0, human.vertex_count, max(human.vertex_count // CLOUD_POINTS, 1))
    return np.concatenate([piece.vertices(chosen) if len(chosen) else piece.joints for piece in pieces(human, rows)])


def _link_boxes(shape: ArticulatedObject, motion: Motion) -> Floats:
    """(F, links, 8, 3), for the largest links."""
    poses, points = motion.link_poses(shape), {link: mesh.vertices for link, mesh in shape.surfaces.items()}
    largest = sorted(points, key=lambda link: -np.ptp(points[link], axis=0).sum())[:MOST_LINKS]
    return np.stack([box_around(points[link], poses[:, link]) for link in largest], axis=1)


def _state_charts(shape: ArticulatedObject, sides: list[Side]) -> list[Chart]:
    """Of the joints that move most."""
    states = [(side, side.motion.state[side.rows]) for side in sides if side.motion]
    slides = shape.slides
    travel = sum((np.ptp(state, axis=0) for _, state in states), np.zeros(len(slides)))
    charts = []
    for title, chosen, unit, scale in (("Revolute", ~slides, "deg", DEG), ("Prismatic", slides, "cm", CM)):
        series = []
        for joint in sorted(sorted(np.flatnonzero(chosen), key=lambda at: -travel[at])[:MOST_JOINTS]):
            for side, state in states:
                kept, name = thinned(len(state), MOST_STATES), f"joint {joint} ({side.role})"
                series.append(Series.of(name, side.frames[kept], scale * state[kept, joint], side.role))
        if series:
            charts.append(Chart(f"{title} joints", "lines", "frame", unit, series))
    return charts
