"""Where a human meets an object and the ground: gaps, penetration, height, and agreement of contact sets.

Points are (T, N, 3) in the world, and must be finite. `poses` are (T, 3, 4): `[s R | t]` from the shape's own frame
into the world, so a shape's tree is built once for every frame.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Array, ArrayLike, Bools, Floats, Ints, all_finite, as_array, as_floats, shaped
from vitruv.geometry.interiors import Interior
from vitruv.geometry.solids import Solid
from vitruv.geometry.tree import Tree, morton_order
from vitruv.geometry.voting import INSIDE, OUTSIDE, QUORUM

PROBE_EVERY = 32


def surface_gap(points: ArrayLike, poses: ArrayLike, surface: Tree, within: ArrayLike = np.inf) -> Floats:
    """The least unsigned distance from a point to the surface in each frame, or `within` (T) if that is less: -> (T).

    >>> floor = Tree.of_triangles([[[0, 0, 0], [9, 0, 0], [0, 9, 0]]])
    >>> surface_gap([[[1, 1, 5], [1, 1, -3]]], [np.eye(3, 4)], floor)
    array([3.])
    """
    world = _frames(points)
    maps, scales = _into_shape(poses, len(world))
    if not len(world):
        return np.empty(0)
    # A hand keeps its neighbours from frame to frame, so one frame's order suits the search in all.
    order = morton_order(np.array(world[0], np.float64))
    local = world[:, order] @ maps[:, :, :3].swapaxes(1, 2) + maps[:, None, :, 3]
    least = (as_floats(within) / scales) ** 2
    # A few points bound the answer, and under that bound the others stop near the top of the tree.
    for chosen in (local[:, ::PROBE_EVERY], local):
        squares = np.repeat(least, chosen.shape[1])
        surface.search(np.ascontiguousarray(chosen).reshape(-1, 3), squares, np.zeros(len(squares), np.intp))
        least = squares.reshape(len(world), -1).min(axis=1)
    return np.sqrt(least) * scales


def penetration_depth(points: ArrayLike, bodies: Iterable[tuple[ArrayLike, Sequence[Solid]]]) -> Floats:
    """How far the deepest point lies inside any one solid in each frame, else 0: -> (T).

    Each of `bodies` is a rigid body's poses and its solids.

    >>> from vitruv.geometry.meshes import BOX
    >>> penetration_depth([[[0.5, 0.5, 0.25], [3, 3, 3]]], [([np.eye(3, 4)], [Solid.of(BOX)])])
    array([0.25])
    """
    return penetration_bounds(points, bodies)[0]


def penetration_bounds(
    points: ArrayLike, bodies: Iterable[tuple[ArrayLike, Sequence[Solid | Interior]]]
) -> tuple[Floats, Floats]:
    """`penetration_depth`, and the same with the points that a vote leaves undecided counted as inside."""
    from vitruv.geometry.sweep_kernels import block_boxes, mapped_into_box

    world = _frames(points)
    blocks, depths, upper = block_boxes(world), np.zeros(len(world)), np.zeros(len(world))
    found, owners = np.empty((world.size // 3, 3)), np.empty(world.size // 3, np.intp)
    for poses, solids in bodies:
        maps, scales = _into_shape(poses, len(world))
        for solid in solids:
            count = mapped_into_box(world, blocks, maps, solid.tree.boxes[0], found, owners)
            near, frames = found[:count], owners[:count]
            if count and isinstance(solid, Interior) and solid.is_voted:
                _vote_deepest_first(solid, near, frames, scales, depths, upper)
            elif count and (inside := solid.contains(near)).any():
                np.maximum.at(
                    depths, frames[inside], solid.tree.nearest(near[inside]).distance * scales[frames[inside]]
                )
    return depths, np.maximum(depths, upper)


def _vote_deepest_first(
    solid: Interior, points: Floats, frames: Ints, scales: Floats, depths: Floats, upper: Floats
) -> None:
    """Raise `depths` and `upper`. A vote costs many times a distance, so only points that could raise one get it."""
    escapes = solid.sure_escapes(points)
    near = np.flatnonzero(escapes < QUORUM)
    points, frames, escapes = points.take(near, axis=0), frames[near], escapes[near]
    distances = solid.tree.nearest(points).distance * scales[frames]
    pending, at_once = np.argsort(frames - distances / (2 * distances.max(initial=1e-300))), 1
    while True:
        np.maximum(upper, depths, out=upper)
        own = frames[pending]
        if not len(pending := pending[distances[pending] > np.where(escapes[pending] > 0, upper[own], depths[own])]):
            return
        own = frames[pending]
        is_next = np.arange(len(pending)) - np.searchsorted(own, np.arange(len(depths)))[own] < at_once
        voters, pending, at_once = pending[is_next], pending[~is_next], 2 * at_once
        may_raise_upper = distances[voters] > upper[frames[voters]]
        full, others = voters[may_raise_upper], voters[~may_raise_upper]
        classes = solid.classify(points[full])
        inside = np.concatenate([full[classes == INSIDE], others[solid.contains(points[others])]])
        for bounds, counted in ((depths, inside), (upper, full[classes != OUTSIDE])):
            np.maximum.at(bounds, frames[counted], distances[counted])


def lowest_height(points: ArrayLike, ground: ArrayLike, poses: ArrayLike | None = None) -> Floats:
    """The least `n . x + d` in each frame, for `ground` (n, d): -> (T). With `poses`, points are (N, 3).

    >>> lowest_height([[[0, 0, 5], [7, 0, 3]]], [0, 0, 1, -1])
    array([2.])
    """
    from vitruv.geometry.sweep_kernels import lowest

    plane = shaped(ground, 4).reshape(4)
    if poses is None:
        world = _frames(points)
        return lowest(world, np.tile(plane, (len(world), 1)))
    planes = plane[:3] @ shaped(poses, 3, 4).reshape(-1, 3, 4) + [0, 0, 0, plane[3]]
    return lowest(_frames(as_floats(points)[None]), planes)


class ContactCounts(NamedTuple):
    claims: int
    right: int
    active: int
    found: int
    wrong_part: int
    wrong_hand: int


def contact_counts(pred: ArrayLike, gt: ArrayLike, frame_tolerance: int = 0) -> ContactCounts:
    """A predicted contact set against labels of 1, 0 and -1 (not labelled), both (T, 2, L).

    A claim is a true entry that is labelled. It is right, and an active label is found, if the other side has the same
    hand on the same link within `frame_tolerance` frames.

    >>> contact_counts([[[0, 1], [1, 0]]], [[[1, 0], [-1, 0]]])
    ContactCounts(claims=1, right=0, active=1, found=0, wrong_part=1, wrong_hand=0)
    """
    predicted, labels = as_floats(pred), as_floats(gt)
    if labels.ndim != 3 or labels.shape[1] != 2 or predicted.shape != labels.shape or frame_tolerance < 0:
        raise ValueError(f"expected two (T, 2, L) arrays and no negative tolerance: {predicted.shape}, {labels.shape}")
    active, claims = labels == 1, (predicted > 0) & (labels != -1)
    right, found = claims & _widened(active, frame_tolerance), active & _widened(claims, frame_tolerance)
    # A claim that is not right has no active label of its own, so any on that hand is on another link.
    wrong = claims & ~right
    flags = claims, right, active, found, wrong & active.any(axis=2, keepdims=True), wrong & active[:, ::-1]
    return ContactCounts(*(int(np.count_nonzero(flag)) for flag in flags))


def _widened(flags: Bools, reach: int) -> Bools:
    widened, covered = flags.copy(), 0
    while step := min(covered + 1, min(reach, len(flags)) - covered):  # each pass doubles the reach
        widened[step:] |= widened[:-step]
        widened[:-step] |= widened[step:]
        covered += step
    return widened


def _frames(points: ArrayLike) -> Array:
    array = as_array(points)
    if array.ndim != 3 or array.shape[2] != 3 or not array.shape[1] or not all_finite(array):
        raise ValueError(f"expected finite points of shape (T, N, 3) with N >= 1, got {array.shape}")
    return np.require(array, requirements=("C", "A", "W"))


def _into_shape(poses: ArrayLike, frames: int) -> tuple[Floats, Floats]:
    """The inverse maps, and the world's length for a unit of the shape's."""
    given = as_floats(poses)
    if given.shape != (frames, 3, 4) or not np.isfinite(given).all():
        raise ValueError(f"expected finite poses of shape ({frames}, 3, 4), got {given.shape}")
    inverses = np.linalg.inv(given[..., :3])
    maps = np.concatenate([inverses, -inverses @ given[..., 3:]], axis=-1)
    return maps, np.cbrt(np.abs(np.linalg.det(given[..., :3])))
