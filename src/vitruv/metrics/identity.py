"""Whether each reference identity appears among the faces of an image."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from vitruv.arrays import ArrayLike, Bools, Floats, Ints, as_floats

UNMATCHED = -1
MOST_RELEASED_ROUNDS = 10_000
EPSILON = 1e-6
"""MultiID-Bench's, for lengths and angles."""


def cosine_similarity(pred: ArrayLike, gt: ArrayLike) -> Floats:
    """The cosine of each of N references with each of M faces: (M, D), (N, D) -> (N, M). A zero vector gives 0.

    >>> cosine_similarity([[3, 0], [0, 0]], [[1, 0]])
    array([[1., 0.]])
    """
    faces, references = as_floats(pred), as_floats(gt)
    if references.ndim == 2 and not len(faces):
        return np.zeros((len(references), 0))
    if faces.ndim != 2 or references.ndim != 2 or faces.shape[1] != references.shape[1]:
        raise ValueError(f"expected shapes (M, D) and (N, D), got {faces.shape}, {references.shape}")
    with np.errstate(invalid="ignore"):
        rows, columns = (x / np.maximum(np.sqrt(np.vecdot(x, x)), 1e-8)[:, None] for x in (references, faces))
    return np.asarray(rows @ columns.T)


def optimal_matching(similarity: ArrayLike) -> Ints:
    """Each reference's face, or -1, in the matching of min(N, M) pairs with the largest sum: (N, M) -> (N).

    >>> optimal_matching([[0.6, 0.5], [0.55, 0.1]])
    array([1, 0])
    """
    from scipy.optimize import linear_sum_assignment

    cosines = as_floats(similarity)
    rows, columns = linear_sum_assignment(cosines, maximize=True)
    if len(columns) == len(cosines):
        return np.asarray(columns, np.intp)
    faces = np.full(len(cosines), UNMATCHED)
    faces[rows] = columns
    return faces


def released_matching(similarity: ArrayLike) -> Ints:
    """The same by MultiHuman-Testbench's matcher, which stops once half the rows are paired and never revises a pair.

    >>> released_matching([[0.6, 0.5], [0.55, 0.1]])
    array([0, 1])
    """
    cosines = as_floats(similarity)
    (references, faces), size = cosines.shape, max(cosines.shape)
    padded = np.zeros((size, size))
    padded[:references, :faces] = cosines
    cost = padded.max() - padded
    cost -= cost.min(axis=1, keepdims=True)
    cost -= cost.min(axis=0, keepdims=True)
    columns, taken = _greedy_zeros(cost)
    for _ in range(MOST_RELEASED_ROUNDS):
        if 2 * taken.sum() >= size:
            break
        unpaired = columns == UNMATCHED
        least = cost[unpaired][:, ~taken].min()
        cost[unpaired] -= least
        cost[:, taken] += least
        columns, taken = _greedy_zeros(cost)
    columns[columns == UNMATCHED] = np.flatnonzero(~taken)
    return np.where(columns < faces, columns, UNMATCHED)[:references]


def _greedy_zeros(cost: Floats) -> tuple[Ints, Bools]:
    """Each row in turn takes the leftmost untaken column where its cost is 0."""
    columns, taken = np.full(len(cost), UNMATCHED), np.zeros(len(cost), bool)
    for row, zeros in enumerate(cost == 0):
        free = zeros & ~taken
        if free[column := free.argmax()]:
            columns[row], taken[column] = column, True
    return columns, taken


def matched_similarity(similarity: ArrayLike, matching: Ints) -> Floats:
    """Each reference's cosine with its matched face, and 0 if it has none: (N, M), (N) -> (N)."""
    cosines, matched = as_floats(similarity), matching != UNMATCHED
    values = np.zeros(len(cosines))
    values[matched] = cosines[matched, matching[matched]]
    return values


def multi_id(pred: ArrayLike, gt: ArrayLike) -> float:
    """The mean over references of the optimally matched cosine: faces (M, D), references (N, D) -> -1..1.

    >>> multi_id([[0, 2]], [[1, 0], [0, 1]])
    0.5
    """
    return _mean_matched(cosine_similarity(pred, gt), optimal_matching)


def multi_id_released(pred: ArrayLike, gt: ArrayLike) -> float:
    """`multi_id` with the released matcher. It depends on the order of both faces and references."""
    return _mean_matched(cosine_similarity(pred, gt), released_matching)


def _mean_matched(cosines: Floats, match: Callable[[Floats], Ints]) -> float:
    return float(matched_similarity(cosines, match(cosines)).mean()) if np.isfinite(cosines).all() else math.nan


def identity_blend(similarity: ArrayLike, matching: Ints) -> float:
    """The mean of the cosines that are not matched pairs, or NaN if there is none: (N, M), (N) -> -1..1.

    >>> identity_blend([[0.9, 0.25], [0.5, 0.8]], np.array([0, 1]))
    0.375
    """
    cosines = as_floats(similarity)
    others = cosines[np.arange(cosines.shape[1]) != matching[:, None]]
    return float(others.mean()) if others.size else math.nan


def identity_confidence(similarity: ArrayLike) -> Floats:
    """UMO's ID-Conf: by what share each reference's nearest face leads the next: (N, M) -> (N) in 0..1.

    With fewer than two faces it is 0.

    >>> identity_confidence([[0.8, 0.2, 0.1], [-0.1, -0.2, -0.3]])
    array([0.75, 0.  ])
    """
    cosines = np.sort(as_floats(similarity), axis=1)
    if cosines.shape[1] < 2:
        return np.zeros(len(cosines))
    best, second = cosines[:, -1], cosines[:, -2]
    return np.minimum(np.divide(best - second, best, out=np.zeros(len(best)), where=~(best <= 0)), 1)


def faces_are_unique(faces: ArrayLike, threshold: float = 0.5) -> bool:
    """Whether there is a face, and no two have a cosine of `threshold` or more: (M, D) -> bool."""
    if not len(embeddings := as_floats(faces)):
        return False
    return bool((cosine_similarity(embeddings, embeddings)[np.triu_indices(len(embeddings), 1)] < threshold).all())


def copy_paste(pred: ArrayLike, target: ArrayLike, references: ArrayLike) -> float:
    """How much nearer the faces are to the references than to the target photo's: three (N, D) -> -1..1.

    A face that is its reference gives 1, and one that is the target's gives -1.

    >>> round(copy_paste([[1, 0]], target=[[0, 1]], references=[[1, 0]]), 2)
    1.0
    """
    faces, targets, portraits = as_floats(pred), as_floats(target), as_floats(references)
    if not faces.shape == targets.shape == portraits.shape:
        raise ValueError(f"expected three of shape (N, D), got {faces.shape}, {targets.shape}, {portraits.shape}")
    if not np.isfinite([faces, targets, portraits]).all():
        return math.nan
    targets, portraits = (x[optimal_matching(cosine_similarity(x, faces))] for x in (targets, portraits))
    apart, lead = _angles(targets, portraits), _angles(faces, targets) - _angles(faces, portraits)
    return float(np.divide(lead, apart, out=np.zeros(len(lead)), where=apart >= EPSILON).mean())


def _angles(a: Floats, b: Floats) -> Floats:
    a, b = (x / (np.linalg.norm(x, axis=1, keepdims=True) + EPSILON) for x in (a, b))
    return np.asarray(np.arccos(np.clip(np.vecdot(a, b), -1, 1)))


def in_order(boxes: ArrayLike, matching: Ints, order: Sequence[int]) -> bool:
    """Whether each reference has a face, and those of `order` run strictly from left to right: (M, 4), (N), (N)."""
    if (matching == UNMATCHED).any():
        return False
    return bool((np.diff(_centres(boxes)[matching[list(order)], 0]) > 0).all())


def region_adherence(boxes: ArrayLike, matching: Ints, regions: ArrayLike, *, named: bool = True) -> float:
    """The share of references whose face has its centre in their region: (M, 4), (N), (N, 4) -> 0..1.

    If the regions are not `named`, each may hold any one of the matched faces.

    >>> region_adherence([[0, 0, 2, 2], [4, 0, 6, 2]], np.array([1, 0]), [[0, 0, 3, 3], [3, 0, 6, 3]], named=False)
    1.0
    """
    found, areas = np.flatnonzero(matching != UNMATCHED), as_floats(regions)
    centres = _centres(boxes)[matching[found], None]
    inside = np.asarray(((areas[:, :2] <= centres) & (centres <= areas[:, 2:])).all(axis=-1))
    own = found if named else optimal_matching(inside)
    return float(inside[np.arange(len(found)), own].sum() / len(areas))


def _centres(boxes: ArrayLike) -> Floats:
    corners = as_floats(boxes).reshape(-1, 4)
    return np.asarray((corners[:, :2] + corners[:, 2:]) / 2)
