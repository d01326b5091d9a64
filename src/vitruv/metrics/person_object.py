"""BEHAVE's measures of one frame of a person with an object. Lengths are in metres."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Bools, Floats
from vitruv.geometry.tree import Tree
from vitruv.metrics.surfaces import NearestSquares

CONTACT_RADIUS = 0.05


class PairDistances(NamedTuple):
    human: NearestSquares
    object: NearestSquares
    combined: NearestSquares


def pair_distances(pred: Sequence[Floats], gt: Sequence[Floats]) -> PairDistances:
    """Nearest distances for the person, the object and both together. Each side is their two (N, 3) samples."""
    predicted, true = ([Tree.of_points(points) for points in side] for side in (pred, gt))
    apart, together = [], []
    for sources, targets in ((predicted, true), (true, predicted)):
        own = [target.squared_distances(source) for source, target in zip(sources, targets, strict=True)]
        # The distance to its own part bounds a point's search of the other part, which mostly ends at the root.
        joint = [squares.copy() for squares in own]
        for source, other, squares in zip(sources, reversed(targets), joint, strict=True):
            other.search(source.items, squares, np.zeros(len(squares), np.intp))
        apart.append(own)
        together.append(np.concatenate(joint))
    human, held = (NearestSquares(*squares) for squares in zip(*apart, strict=True))
    return PairDistances(human, held, NearestSquares(*together))


def vertices_in_contact(human: Floats, held: Floats) -> Bools:
    """Which of the person's vertices have a vertex of the object strictly within 5 cm.

    >>> vertices_in_contact(np.array([[0.0, 0, 0], [1, 0, 0]]), np.array([[0.04, 0, 0]]))
    array([ True, False])
    """
    from vitruv.geometry.touching_kernels import near_box

    touches = np.zeros(len(human), bool)
    near = near_box(human, held, CONTACT_RADIUS)
    if len(near):
        touches[near] = Tree.of_points(held).nearest(human[near], CONTACT_RADIUS).distance < CONTACT_RADIUS
    return touches
