"""What a prediction's error would be if it had one of the usual slips: another unit, axis, order or start.

A probe looks at a few frames and points only. It changes no score.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Array, ArrayLike, Floats, Ints, lengths

FRAMES, POINTS = 12, 24
OFFSETS = (1, 2, 3, 4, 5, 6, 8, 10)
BEYOND_BIAS = 0.75
LEAST_ERROR = {"mm": 0.5, "cm": 0.05, "deg": 0.05, "%": 0.05}
"""An error below this is rounding, which any slip may happen to halve."""
PER_METRE = {"m": 1, "cm": 100, "mm": 1000}
UNIT_WORDS = {"m": "metres", "cm": "centimetres", "mm": "millimetres"}
CONVERTED_TWICE = {f"it had not been divided by {factor} once too often": float(factor) for factor in (100, 1000)}
"""So small a prediction flatters every metric of contact."""
AXES = {
    "z were up": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "y were up": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "y and z were swapped": [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
    "the camera were OpenGL's, with y and z flipped": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    "x were mirrored, left for right": [[-1, 0, 0], [0, 1, 0], [0, 0, 1]],
}
"""What takes a prediction with that slip to the ground truth's axes."""


class Probe(NamedTuple):
    what: str
    """What was tried, such as "the joints"."""
    unit: str
    error: float
    """As it is. NaN if nothing could be compared."""
    slips: dict[str, float]
    """The error under each slip, by the words that follow "if"."""


def points_probe(
    what: str,
    pred: ArrayLike,
    gt: ArrayLike,
    *,
    unit: str = "m",
    centred: bool = False,
    is_sequence: bool = True,
    orders: Mapping[str, Ints] = {},
) -> Probe:
    """For positions in `unit`: (T, N, 3) or (T, 3) over time, or else any (..., 3). Frames that are NaN are left out.

    `centred` compares the shapes alone. `orders` has further slips: what each would do to the prediction's N points.

    >>> gt = np.random.default_rng(0).normal(size=(5, 7, 3))
    >>> round(points_probe("the joints", gt * 1000, gt).slips["it were in millimetres"], 6)
    0.0
    """
    pred, gt = (np.reshape(side, (len(side) if is_sequence else 1, -1, 3)) for side in (pred, gt))
    frames, offsets = _frames(pred, gt)
    if not len(frames):
        return Probe(what, "mm", np.nan, {})
    points = _spread(gt.shape[1], POINTS)

    def taken(side: Array, rows: Ints, columns: Ints) -> Floats:
        chosen = side[rows[..., None], columns].astype(np.float64)
        return chosen - chosen.mean(axis=-2, keepdims=True) if centred else chosen

    given, true = taken(pred, frames, points), taken(gt, frames, points)
    tried = {words: given @ np.transpose(matrix) for words, matrix in AXES.items()}
    tried |= _rescaled(given, true, _unit_factors(unit) | (CONVERTED_TWICE if unit == "m" else {}))
    tried |= {words: taken(pred, frames, np.asarray(order)[points]) for words, order in orders.items()}
    tried |= zip(map(_offset_words, offsets), taken(pred, frames + offsets[:, None], points), strict=True)
    errors = lengths(np.array([given, *tried.values()]) - true).mean(axis=(1, 2)) * 1000 / PER_METRE[unit]
    return _probe(what, "mm", list(tried), errors)


def rotations_probe(what: str, pred: ArrayLike, gt: ArrayLike, *, others: Mapping[str, ArrayLike] = {}) -> Probe:
    """For matrices, (T, 3, 3) or one (3, 3). `others` are the prediction under further slips, such as degrees."""
    pred, gt = np.reshape(pred, (-1, 3, 3)), np.reshape(gt, (-1, 3, 3))
    frames, offsets = _frames(pred, gt)
    if not len(frames):
        return Probe(what, "deg", np.nan, {})
    given = pred[frames]
    tried = {"the rotation were transposed": np.swapaxes(given, 1, 2)}
    tried |= {words: np.array(matrix) @ given for words, matrix in AXES.items() if np.linalg.det(matrix) > 0}
    tried |= {words: np.reshape(other, (-1, 3, 3))[frames] for words, other in others.items()}
    tried |= {_offset_words(offset): pred[frames + offset] for offset in offsets}
    traces = (np.array([given, *tried.values()], dtype=np.float64) * gt[frames]).sum(axis=(2, 3))
    return _probe(what, "deg", list(tried), np.degrees(np.arccos(np.clip((traces - 1) / 2, -1, 1))).mean(axis=1))


def values_probe(what: str, pred: ArrayLike, gt: ArrayLike, unit: str, *, is_sequence: bool = True) -> Probe:
    """For angles or lengths, (T, ...) over time. `unit` is what both should be in: rad, deg, m, cm or mm."""
    pred, gt = (np.reshape(side, (len(side) if is_sequence else 1, -1)) for side in (pred, gt))
    if unit == "rad":
        shown, scale, factors = "deg", 180 / np.pi, {"it were in degrees": np.pi / 180}
    elif unit == "deg":
        shown, scale, factors = "deg", 1.0, {"it were in radians": 180 / np.pi}
    else:
        shown, scale, factors = "mm", 1000 / PER_METRE[unit], _unit_factors(unit)
    frames, offsets = _frames(pred, gt)
    if not len(frames):
        return Probe(what, shown, np.nan, {})
    given, true = pred[frames].astype(np.float64), gt[frames]
    tried = _rescaled(given, true, factors)
    # On a steady opening, a constant error looks like a late start. A slip must explain more than that does.
    unbiased = np.abs(given - true - np.median(given - true, axis=0)).mean()
    for offset in offsets:
        if np.abs(pred[frames + offset] - true).mean() < BEYOND_BIAS * unbiased:
            tried[_offset_words(offset)] = pred[frames + offset]
    return _probe(what, shown, list(tried), np.abs(np.array([given, *tried.values()]) - true).mean(axis=(1, 2)) * scale)


def _frames(pred: Array, gt: Array) -> tuple[Ints, Ints]:
    """A few frames that both sides have, and the offsets by which all of them can be moved."""
    count = min(len(pred), len(gt))
    offsets = [offset for offset in OFFSETS if offset <= count // 4]
    margin = max(offsets, default=0)
    frames = margin + _spread(count - 2 * margin, FRAMES)
    pred_rows, true_rows = (side[frames].reshape(len(frames), side[:1].size) for side in (pred, gt))
    is_usable = (np.abs(pred_rows) < 1e30).all(axis=1) & np.isfinite(true_rows).all(axis=1)
    return frames[is_usable] if gt.size else frames[:0], np.array([*offsets, *(-offset for offset in offsets)], np.intp)


def _spread(count: int, most: int) -> Ints:
    chosen = min(count, most)
    return (2 * np.arange(chosen) + 1) * count // max(2 * chosen, 1)


def _unit_factors(unit: str) -> dict[str, float]:
    return {
        f"it were in {UNIT_WORDS[other]}": PER_METRE[unit] / PER_METRE[other] for other in PER_METRE if other != unit
    }


def _rescaled(given: Floats, true: Array, factors: Mapping[str, float]) -> dict[str, Array]:
    """Only a unit that gives about the true size is tried: shrinking a poor prediction to nothing helps it too."""
    size, true_size = np.abs(given).mean(), np.abs(true).mean()
    return {words: given * factor for words, factor in factors.items() if true_size / 2 < size * factor < true_size * 2}


def _offset_words(offset: int) -> str:
    frames = "1 frame" if abs(offset) == 1 else f"{abs(offset)} frames"
    return f"it started {frames} {'before' if offset > 0 else 'after'} the ground truth"


def _probe(what: str, unit: str, slips: list[str], errors: Floats) -> Probe:
    error, *others = errors.tolist()
    return Probe(what, unit, error, {words: e for words, e in zip(slips, others, strict=True) if np.isfinite(e)})
