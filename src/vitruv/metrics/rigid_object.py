"""BOP's errors for many poses of one model. What depends on the model alone is worked out once."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vitruv.arrays import Floats
from vitruv.geometry.runs import Runs, order_in_runs
from vitruv.metrics import object_pose

FEW_SYMMETRIES = 4
"""Up to this many, NumPy tries them all sooner than the kernel finds the best, and numba need not be loaded."""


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
        centre = gt @ self._centroid
        estimated, true = (Runs.of((pose @ self._in_runs).T, centre) for pose in (pred, gt))
        return float(np.sqrt(estimated.squared_distances(true)).mean())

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
    def _in_runs(self) -> Floats:
        """Neighbours stay neighbours at any pose, so one order serves them all."""
        return self._columns.take(order_in_runs(self.points), axis=1)


def _squares(columns: Floats) -> Floats:
    return np.einsum("ij,ij->j", columns, columns)  # type: ignore[no-any-return]


def _pixels(projection: Floats, columns: Floats) -> Floats:
    rays = projection @ columns
    rays[..., :2, :] /= rays[..., 2:, :]
    return rays[..., :2, :]
