"""BOP's errors for many poses of one model. What depends on the model alone is worked out once."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vitruv.arrays import Floats
from vitruv.geometry.tree import Tree
from vitruv.metrics import object_pose

FEW_SYMMETRIES = 4
"""Up to this many, NumPy tries them all sooner than the kernel finds the best, and numba need not be loaded."""
NEARLY_ORTHONORMAL = 1e-5


@dataclass(frozen=True)
class RigidObject:
    """Poses are (3, 4) and finite. The errors are those of `object_pose`.

    >>> pair = RigidObject(np.array([[-1.0, 0, 0], [1, 0, 0]]), np.eye(4)[None])
    >>> pair.add(np.diag([-1.0, -1, 1, 1])[:3], np.eye(4)[:3])
    2.0
    """

    points: Floats
    symmetries: Floats

    def add(self, pred: Floats, gt: Floats) -> float:
        return float(np.sqrt(_squares((pred - gt) @ self._columns)).mean())

    def adi(self, pred: Floats, gt: Floats) -> float:
        turn = pred[:, :3]
        if not np.abs(turn.T @ turn - np.eye(3)).max() < NEARLY_ORTHONORMAL:
            return object_pose.adi(pred, gt, self.points)
        # A rotation keeps each point's nearest neighbour, so one tree in the model's frame serves every estimate.
        # The distances are then taken with R as it is, so its rounding matters only between two equally near points.
        into_model = np.linalg.solve(turn, gt - pred * [0, 0, 0, 1])
        tree = self._tree
        queries = tree.items @ into_model[:, :3].T.copy() + into_model[:, 3]
        nearest = np.zeros(len(queries), np.intp)
        tree.search(queries, np.full(len(queries), np.inf), nearest)
        return float(np.sqrt(_squares(turn @ (queries - tree.items.take(nearest, axis=0)).T)).mean())

    def adi_at_least(self, pred: Floats, gt: Floats) -> float:
        """A quick lower bound: how far the true centroid lies beyond all the estimated points."""
        true = gt @ self._centroid
        away = true - pred @ self._centroid
        length = math.hypot(*away)
        return float(away @ true - (away @ pred @ self._columns).max()) / length if length else 0.0

    def mssd(self, pred: Floats, gt: Floats) -> float:
        if len(self.symmetries) > FEW_SYMMETRIES:
            return object_pose.mssd(pred, gt, self.points, self.symmetries)
        return math.sqrt(min(_squares((pred - turned) @ self._columns).max() for turned in gt @ self.symmetries))

    def mspd(self, pred: Floats, gt: Floats, camera: Floats) -> float:
        if len(self.symmetries) > FEW_SYMMETRIES:
            return object_pose.mspd(pred, gt, self.points, camera, self.symmetries)
        with np.errstate(all="ignore"):
            seen = _pixels(camera @ pred, self._columns)
            worst = [_squares(_pixels(turned, self._columns) - seen).max() for turned in camera @ gt @ self.symmetries]
        return math.sqrt(min(math.inf if math.isnan(square) else square for square in worst))

    def mspd_at_least(self, pred: Floats, truths: Floats, camera: Floats) -> Floats:
        """A quick lower bound for each of the (G, 3, 4) `truths`, from the model's six outermost points."""
        with np.errstate(all="ignore"):
            turned = (camera @ truths)[:, None] @ self.symmetries
            gaps = _pixels(turned, self._outermost) - _pixels(camera @ pred, self._outermost)
            return np.sqrt(np.square(gaps).sum(axis=2).max(axis=2).min(axis=1))  # type: ignore[no-any-return]

    @cached_property
    def _columns(self) -> Floats:
        """(4, N). NumPy is several times faster along N than along three coordinates."""
        return np.ascontiguousarray(np.vstack([self.points.T, np.ones(len(self.points))]))

    @cached_property
    def _centroid(self) -> Floats:
        return self._columns.mean(axis=1)  # type: ignore[no-any-return]

    @cached_property
    def _outermost(self) -> Floats:
        return self._columns[:, np.concatenate([self.points.argmin(axis=0), self.points.argmax(axis=0)])]

    @cached_property
    def _tree(self) -> Tree:
        return Tree.of_points(self.points)


def _squares(columns: Floats) -> Floats:
    return np.einsum("ij,ij->j", columns, columns)  # type: ignore[no-any-return]


def _pixels(projection: Floats, columns: Floats) -> Floats:
    rays = projection @ columns
    return rays[..., :2, :] / rays[..., 2:, :]
