"""What the report shows of generated motions."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from vitruv import metrics
from vitruv.arrays import Array
from vitruv.geometry.rotations import rotation_from_6d
from vitruv.harness import Record, Result, Status
from vitruv.harness.panels import Chart, Detail, Panel, Playback, Role, Series, Table, Track, error_curve, thinned
from vitruv.protocols.motion.joint_features import BONE_LENGTHS, PARENTS, REST

RETRIEVED = 3
LONGEST_TEXT = 200


def playback(
    title: str, shown: Mapping[str, Array | None], bones: Sequence[tuple[int, int]], unit: str, detail: Detail
) -> Playback:
    """Each motion is (T, people, joints, 3), Y up. The first is the truth, and the second the generated one."""
    frames = thinned(max(len(joints) for joints in shown.values() if joints is not None), 3 * detail.frames)
    roles: tuple[Role, ...] = ("truth", "prediction")
    tracks = [
        Track.of(name, role, joints[frames[frames < len(joints)]], bones, len(frames))
        for (name, joints), role in zip(shown.items(), roles, strict=True)
        if joints is not None
    ]
    return Playback(title, frames.tolist(), tracks, "y", unit)


def posed_edit(text: str, side: str, true: Array, edited: Array | None, detail: Detail) -> Playback:
    """From MotionFix's features. It needs no body model: the figures have straight limbs of standard length."""
    shown = {side.capitalize(): _stick_figure(true), "Edited": None if edited is None else _stick_figure(edited)}
    bones = list(enumerate(PARENTS.tolist(), start=1))
    return playback(f"The edit against its {side}: {text[:LONGEST_TEXT]}", shown, bones, "m", detail)


def _stick_figure(features: Array) -> Array:
    offsets = REST.copy()
    offsets[15:] = np.tile(REST[:2], (3, 1))  # SMPL rests with its arms out, and HumanML3D with them down
    offsets *= BONE_LENGTHS[:, None]
    local = rotation_from_6d(features[:, 3:].reshape(len(features), 22, 6))
    turns, joints = [local[:, -1]], [np.zeros((len(features), 3))]
    joints[0][1:] = np.cumsum(np.einsum("tij,tj->ti", turns[0][:-1], features[1:, :3]), axis=0)
    for bone, parent in enumerate(PARENTS):
        joints.append(joints[parent] + turns[parent] @ offsets[bone])
        turns.append(turns[parent] @ local[:, bone])
    x, y, z = np.moveaxis(np.stack(joints, axis=1), -1, 0)
    return np.stack([x, z, -y], axis=-1)[:, None]


def floor_curves(joints: Array) -> list[Panel]:
    """Of one person's (T, 22, 3) joints."""
    frames = np.arange(len(joints))
    return [
        error_curve("Foot skating", "1 where a foot slides", frames[1:], metrics.skating(joints), "skating_ratio"),
        error_curve("Floating", "mm", frames, 1000 * metrics.floating(joints), "floating"),
        error_curve(
            "Ground penetration", "mm", frames, 1000 * metrics.ground_penetration(joints), "ground_penetration"
        ),
    ]


def retrieved(side: str, motion: Array, gallery: Array, own: int, describe: Callable[[int], str]) -> Table:
    """The gallery's nearest items to one motion's embedding, and its own item wherever that comes."""
    distances = np.linalg.norm(gallery - motion, axis=1)
    order = np.argsort(distances, kind="stable").tolist()
    items = list(dict.fromkeys([*order[:RETRIEVED], own]))
    rows = []
    for item in items:
        text = describe(item)[:LONGEST_TEXT] + (" (its own)" if item == own else "")
        rows.append([f"{order.index(item) + 1:,}", text, f"{distances[item]:.3f}"])
    title = f"What it retrieves among all {len(gallery):,} {side}s"
    return Table(title, ["rank", side, "distance"], rows, [items.index(own)])


def ranks_chart(ranks: Mapping[str, str], seed: str, record: Record) -> list[Chart]:
    """`ranks` are the names of the trial's values, with what each is among."""
    if not record.values.keys() & ranks.keys():
        return []
    bars = Series.of("Rank", list(ranks.values()), [record.values.get(name, math.nan) for name in ranks], "prediction")
    return [
        Chart(
            f"Its ranks in run {seed.removeprefix('run_').removesuffix('.npz')}", "bars", "", "Rank (1 is best)", [bars]
        )
    ]


def editing_chart(results: Sequence[Result[Any]]) -> list[Chart]:
    """How well each case follows its instruction, against how well it keeps its source."""
    by_case: dict[str, list[tuple[float, float]]] = {}
    for result in results:
        if result.record.status == Status.OK:
            values = result.record.values
            by_case.setdefault(result.case.id, []).append((values["g2t_avg_rank"], values["g2s_avg_rank"]))
    if not by_case:
        return []
    g2t, g2s = np.transpose([np.mean(ranks, axis=0) for ranks in by_case.values()])
    title = "g2t against g2s: each case's mean rank over its valid runs (1 is best)"
    cases = Series.of("Cases", g2s, g2t, "prediction", list(by_case))
    return [Chart(title, "points", "g2s: rank of its own source", "g2t: rank of its own target", [cases])]
