"""Which frames share a fit, and the fit itself. One fit moves the person and the object together."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Ints
from vitruv.geometry.alignment import Similarity, fit_similarity
from vitruv.geometry.mirroring import fit_allowing_mirror
from vitruv.protocols.behave.clips import Pair


class Span(NamedTuple):
    """Frames that are read together and may share a fit, of which the first few are `scored`."""

    rows: Ints
    scored: int


def batches(rows: Ints, size: int) -> Iterator[Span]:
    return (Span(own, len(own)) for own in np.split(rows, range(size, len(rows), size)))


def windows(rows: Ints, length: int) -> Iterator[Span]:
    """Windows are counted in the sequence's own frames, whichever of them are scheduled."""
    return (Span(own, len(own)) for own in np.split(rows, np.flatnonzero(np.diff(rows // length)) + 1))


def released_windows(rows: Ints, length: int) -> Iterator[Span]:
    """VisTracker fits at frames 0, W - 1, 2W - 1, ..., each time on the next W frames."""
    starts = sorted({0, *range(length - 1, rows[-1] + 1, length)})
    for start, following in pairwise([*starts, rows[-1] + 1]):
        first, last_scored, last = np.searchsorted(rows, [start, following, start + length])
        if first < last_scored:
            yield Span(rows[first:last], last_scored - first)


def joint_fit(frames: Sequence[tuple[Pair, Pair]]) -> Similarity:
    """Of predicted frames onto true ones: by both surfaces, or by the person if the objects do not correspond."""
    sources, targets = [], []
    for pred, gt in frames:
        for own, true in zip(pred, gt, strict=True):
            if len(own.points) == len(true.points):
                sources.append(own.points)
                targets.append(true.points)
    return fit_similarity(np.concatenate(sources), np.concatenate(targets))


def person_fit(pred: Pair, gt: Pair) -> Similarity:
    return fit_similarity(pred.human.points, gt.human.points)


def released_person_fit(pred: Pair, gt: Pair) -> Similarity:
    """CARI4D's fit may mirror, and its scale is the ratio of the root-mean-square radii."""
    source, target = pred.human.points, gt.human.points
    rotation = fit_allowing_mirror(source, target).rotation
    scale = np.sqrt(target.var(axis=0).sum() / source.var(axis=0).sum())
    return Similarity(scale, rotation, target.mean(axis=0) - scale * source.mean(axis=0) @ rotation)
