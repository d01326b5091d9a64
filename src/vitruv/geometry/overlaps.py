"""The volume that one interior shares with several others, counted on a grid."""

from collections.abc import Sequence

import numpy as np

from vitruv.arrays import Bools, Floats
from vitruv.geometry.interiors import Interior
from vitruv.geometry.meshes import posed
from vitruv.geometry.solids import MOST_GRID_POINTS

CELLS_AT_ONCE = 1 << 21


class GridTooLargeError(ValueError):
    pass


def shared_volume(body: Interior, others: Sequence[tuple[Floats, Interior]], pitch: float) -> float:
    """`pitch^3` times the number of points `(i + 1/2, j + 1/2, k + 1/2) pitch` inside `body` and any of `others`.

    Each of `others` comes with its (3, 4) pose in the frame of `body`.

    >>> from vitruv.geometry.meshes import BOX
    >>> shared_volume(Interior(BOX), [(np.eye(3, 4) + np.eye(3, 4, 3) / 2, Interior(BOX))], pitch=0.25)
    0.5
    """
    own = _OnGrid(body, np.eye(3, 4), pitch)
    placed = [_OnGrid(interior, pose, pitch) for pose, interior in others]
    near = [other for other in placed if (np.maximum(own.start, other.start) < np.minimum(own.stop, other.stop)).all()]
    if not near:
        return 0.0
    start = np.maximum(own.start, np.min([other.start for other in near], axis=0))
    stop = np.minimum(own.stop, np.max([other.stop for other in near], axis=0))
    if not (stop - start).prod() <= MOST_GRID_POINTS:
        raise GridTooLargeError(f"a pitch of {pitch:g} makes over {MOST_GRID_POINTS:,} grid points in one frame")
    # A closed mesh is quick to fill. Rays are cast only from the cells that are then still in question.
    near.sort(key=lambda other: other.interior.is_voted)
    (width, *sides), count = (stop - start).astype(int).tolist(), 0
    thickness = max(CELLS_AT_ONCE // (sides[0] * sides[1]), 1)
    for first in range(0, width, thickness):
        corner, cells = start + np.array([first, 0, 0]), np.ones((min(thickness, width - first), *sides), bool)
        if not body.is_voted:
            cells = own.among(cells, corner)
        shared = np.zeros_like(cells)
        for other in near if cells.any() else ():
            shared |= other.among(cells & ~shared, corner)
        count += int(np.count_nonzero(own.among(shared, corner) if body.is_voted else shared))
    return float(count * pitch**3)


class _OnGrid:
    """An interior in coordinates in which the grid points are whole numbers."""

    def __init__(self, interior: Interior, pose: Floats, pitch: float) -> None:
        self.interior, self._pose = interior, pose / pitch - np.array([0, 0, 0, 0.5])
        self._vertices = posed(self._pose, interior.mesh.vertices)
        self.start, self.stop = np.ceil(self._vertices.min(axis=0)), np.floor(self._vertices.max(axis=0)) + 1

    def among(self, cells: Bools, corner: Floats) -> Bools:
        """Which of the chosen cells of a block lie inside. The block's first cell is at `corner`."""
        from vitruv.geometry.mesh_kernels import mark_enclosed

        first, last = (np.clip(end - corner, 0, cells.shape).astype(int) for end in (self.start, self.stop))
        window, found = tuple(map(slice, first, last)), np.zeros_like(cells)
        if not (chosen := cells[window]).any():
            return found
        inside = np.zeros(chosen.shape, bool)
        if self.interior.is_voted:
            points = (np.argwhere(chosen) + corner + first - self._pose[:, 3]) @ np.linalg.inv(self._pose[:, :3]).T
            is_inside = self.interior.sure_escapes(points) == 0
            is_inside[is_inside] = self.interior.contains(points[is_inside])
            inside[chosen] = is_inside
        else:
            mark_enclosed(self._vertices - (corner + first), self.interior.mesh.faces, inside)
        found[window] = inside & chosen
        return found
