"""Penetration depth against libigl, for a body of SMPL-X's size that walks through an object.

`--urdfs FILE` lists your own objects, one URDF a line. Without it they are a closed knot and a ring with a hole.
libigl is used as in `interaction_baseline`: all frames in one call, and only the vertices in a solid's box.
"""

import os
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import shapes
from benchmarks.timing import duration, header, row, side_by_side
from vitruv.geometry import Mesh
from vitruv.geometry.linkages import Part
from vitruv.metrics.contact import penetration_bounds
from vitruv.things.objects import ArticulatedObject, Enclosure

FRAMES, VERTICES, FRAMES_AT_ONCE = 96, 10_475, 32


def main(scratch, arguments):
    os.environ["IGL_NUM_THREADS"] = "1"
    totals = {}
    header("Object", "Faces", "Rule", "Unresolved", "vitruv", "libigl", "Speed-up", "Frames within 0.01 mm")
    for name, links, poses in own_objects(arguments.urdfs) if arguments.urdfs else synthetic_objects():
        enclosure = Enclosure.of(links, "vote", max_unresolved=0.15)
        faces = sum(len(part.mesh.faces) for parts in links for part in parts)
        cells = name, f"{faces:,}", "refused" if enclosure.fault else enclosure.rule, f"{enclosure.unresolved:.2f}"
        if enclosure.fault:
            row(*cells, *"----")
            continue
        human = walk_through(links, poses)
        calls = (partial(measure, human, links, poses, enclosure) for measure in (with_vitruv, with_libigl))
        (ours, theirs), times = side_by_side(*calls, repeats=1)
        agreeing = np.mean(np.abs(ours - theirs) < 1e-5)
        row(*cells, *map(duration, times), f"{times[1] / times[0]:.1f}x", f"{agreeing:.0%}")
        totals.setdefault(enclosure.rule, []).append(times)
        totals.setdefault("either", []).append(times)
    for rule, times in sorted(totals.items()):
        ours, theirs = np.sum(times, axis=0)
        row(f"All {len(times)}", "", rule, "", duration(ours), duration(theirs), f"{theirs / ours:.1f}x", "")


def own_objects(listed):
    for path in map(Path, listed.read_text().split("\n")):
        if path.name:
            shape = ArticulatedObject.read(listed.parent / path)
            poses = shape.linkage.poses(np.zeros((1, len(shape.slides))))[0, :, :3]
            yield f"{path.parent.name}/{path.stem}", shape.volumes, poses


def synthetic_objects():
    ring = shapes.ring(30_000, bumps=0.04)
    for name, mesh in (("knot", shapes.knot(30_000)), ("ring with a hole", Mesh(ring.vertices, ring.faces[20:]))):
        yield name, [[Part(name, mesh)]], [np.eye(3, 4)]


def walk_through(links, poses):
    """From touching one side of the object's box to its centre, with a trunk and two dense hands."""
    placed = zip(links, poses, strict=True)
    points = np.concatenate(
        [part.mesh.vertices @ pose[:, :3].T + pose[:, 3] for parts, pose in placed for part in parts]
    )
    low, high = points.min(axis=0), points.max(axis=0)
    trunk = shapes.ring(2 * VERTICES).vertices[: VERTICES - 2 * 778, [2, 0, 1]] * [1, 0.6, 1.8]
    hand = 0.12 * shapes.knot(1656).vertices[:778]
    steps = np.linspace(1, 0, FRAMES)[:, None, None]
    trunks = trunk + (low + high) / 2 + steps * [(high[0] - low[0]) / 2 + 0.15, 0, 0]
    hands = [hand + points[at] + 0.1 * steps * [1, 0, 1] for at in (len(points) // 3, 2 * len(points) // 3)]
    return np.concatenate([trunks, *hands], axis=1)


def with_vitruv(human, links, poses, enclosure):
    interiors, depths = enclosure.interiors(links), []
    for start in range(0, FRAMES, FRAMES_AT_ONCE):
        bodies = [(np.tile(poses[link], (FRAMES_AT_ONCE, 1, 1)), own) for link, own in interiors.items()]
        depths.append(penetration_bounds(human[start : start + FRAMES_AT_ONCE], bodies)[0])
    return np.concatenate(depths)


def with_libigl(human, links, poses, enclosure):
    import igl

    depths = np.zeros(FRAMES)
    for link, interiors in enclosure.interiors(links).items():
        local = (human - poses[link][:, 3]) @ poses[link][:, :3]
        for vertices, faces in ((one.mesh.vertices, one.mesh.faces) for one in interiors):
            low, high, near = vertices.min(axis=0), vertices.max(axis=0), True
            for axis in range(3):
                near = near & (local[..., axis] >= low[axis]) & (local[..., axis] <= high[axis])
            frames, points = np.nonzero(near)[0], local[near]
            if len(points) and (inside := np.abs(igl.fast_winding_number(vertices, faces, points)) > 0.5).any():
                squares = igl.point_mesh_squared_distance(points[inside], vertices, faces)[0]
                np.maximum.at(depths, frames[inside], np.sqrt(squares))
    return depths
