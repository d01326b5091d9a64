"""The JSON files of FreiHAND and HO3D: lists of joints and of vertices, with an item for each sample."""

import os
from collections.abc import Iterator
from pathlib import Path

from vitruv.errors import BadFileError
from vitruv.formats.files import identifier, named
from vitruv.formats.json_points import PointSet, items_of, point_sets_in, read_items
from vitruv.formats.text import read_text

Sample = tuple[PointSet, PointSet]
"""Joints and vertices."""


def read_annotations(folder: Path) -> dict[str, Sample]:
    """By the lines of `evaluation.txt`, or else by index."""
    xyz, verts, text = (named(folder, f"evaluation{end}") for end in ("_xyz.json", "_verts.json", ".txt"))
    joints, vertices = read_items(xyz), read_items(verts)
    names = [str(index) for index in range(len(joints))]
    if os.path.lexists(text):
        names = [identifier(line) for line in read_text(text).replace("\\", "/").splitlines() if line.strip()]
    for path, count in ((verts, len(vertices)), (text, len(names))):
        if count != len(joints):
            raise BadFileError(path, f"it has {count:,} samples, and {xyz.name} has {len(joints):,}")
    if len(set(names)) < len(names):
        raise BadFileError(text, "it names a sample twice")
    return dict(zip(names, zip(point_sets_in(joints), point_sets_in(vertices), strict=True), strict=True))


def read_submission(path: Path, samples: int) -> Iterator[Sample]:
    if len(lists := read_items(path)) != 2:
        raise BadFileError(path, f"it is a list of {len(lists):,}, and not the two lists [joints, vertices]")
    joints, vertices = (items_of(path, items) for items in lists)
    if not len(joints) == len(vertices) == samples:
        found = f"{len(joints):,} sets of joints and {len(vertices):,} of vertices"
        raise BadFileError(path, f"it has {found}, and the ground truth has {samples:,} samples")
    return zip(point_sets_in(joints), point_sets_in(vertices), strict=True)
