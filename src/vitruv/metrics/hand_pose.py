"""The measures of FreiHAND and HO3D that whole bodies do not share."""

from collections.abc import Sequence

import numpy as np

from vitruv.arrays import ArrayLike, Floats, as_floats, lengths, point_sets
from vitruv.geometry.alignment import Similarity, fit_similarity
from vitruv.geometry.mirroring import fit_allowing_mirror
from vitruv.geometry.runs import Runs, order_in_runs
from vitruv.metrics.surfaces import strict_fscore

THRESHOLDS = 100
WRIST, REFERENCE = 0, 4
LARGEST_ERROR = 50
FSCORES = {"fscore_5mm": 0.005, "fscore_15mm": 0.015}


def hand_errors(joints: Floats, vertices: Floats, true_joints: Floats, true_vertices: Floats) -> dict[str, Floats]:
    """Every measure of a batch of finite hands in metres, by name: errors in mm, and shares in percent.

    Joints are (B, 21, 3). With another number of vertices than the truth has, only their F-scores exist.
    """
    fit, released = fit_similarity(joints, true_joints), fit_allowing_mirror(joints, true_joints)
    found = {}
    aligned = {"st_{}": scaled_onto_wrist(joints, true_joints), "{}": joints}
    for name, own in (aligned | {"pa_{}": fit.apply(joints), "pa_{}_released": released.apply(joints)}).items():
        found[name.format("mpjpe")], found[name.format("auc_j")] = _error_and_area(own, true_joints)
    if not vertices.shape[1]:
        return found

    if vertices.shape == true_vertices.shape:
        fit, released = fit_similarity(vertices, true_vertices), fit_allowing_mirror(vertices, true_vertices)
    else:
        released = _released_transfer(released, joints, vertices, true_joints)
    meshes = {"{}": vertices, "pa_{}": fit.apply(vertices), "pa_{}_released": released.apply(vertices)}
    if vertices.shape == true_vertices.shape:
        for name, own in meshes.items():
            found[name.format("mpvpe")], found[name.format("auc_v")] = _error_and_area(own, true_vertices)
    as_given, fitted = mesh_fscores([meshes["{}"], meshes["pa_{}"]], true_vertices)
    twin = fitted.copy()
    if len(differing := np.flatnonzero((meshes["pa_{}"] != meshes["pa_{}_released"]).any(axis=(1, 2)))):
        twin[differing] = mesh_fscores([meshes["pa_{}_released"][differing]], true_vertices[differing])[0]
    for name, scores in zip(meshes, (as_given, fitted, twin), strict=True):
        found |= {name.format(fscore): 100 * column for fscore, column in zip(FSCORES, scores.T, strict=True)}
    return found


def _error_and_area(pred: Floats, gt: Floats) -> tuple[Floats, Floats]:
    errors = 1000 * lengths(pred - gt)
    return errors.mean(axis=-1), 100 * pck_auc(errors, LARGEST_ERROR)


def _released_transfer(fit: Similarity, joints: Floats, vertices: Floats, true_joints: Floats) -> Similarity:
    """How the official scripts move a mesh by the joints' fit. They forget one factor, which shrinks it."""
    centre, middle = joints.mean(axis=1), vertices.mean(axis=1)
    scale = fit.scale * np.linalg.norm(joints - centre[:, None], axis=(1, 2))
    turned = scale[:, None] * np.einsum("bi,bij->bj", middle, fit.rotation)
    return Similarity(scale, fit.rotation, middle - turned + true_joints.mean(axis=1) - centre)


def pck_auc(errors: ArrayLike, largest: float) -> Floats:
    """The area in 0..1 under the share of `errors` that are at most t, for t from 0 to `largest`: (..., N) -> (...).

    As in the benchmarks, the curve is taken at 100 values of t and integrated by trapezoids.

    >>> pck_auc([0, 60], largest=50)
    np.float64(0.5)
    """
    steps = THRESHOLDS - 1
    # A point's own curve rises from 0 to 1 over the step that ends at the first threshold that it passes.
    first_passed = np.ceil(as_floats(errors) / largest * steps)
    return np.clip((steps + 0.5 - first_passed) / steps, 0, 1).mean(axis=-1)  # type: ignore[no-any-return]


def scaled_onto_wrist(pred: ArrayLike, gt: ArrayLike) -> Floats:
    """HO3D's alignment of (..., 21, 3) joints: joints 0 and 4 get their true distance, and joint 0 its true place."""
    first, second = map(as_floats, point_sets(pred, gt))
    own, true = (lengths(side[..., REFERENCE, :] - side[..., WRIST, :]) for side in (first, second))
    scale = true / np.where(own > 0, own, 1)
    return (first - first[..., [WRIST], :]) * scale[..., None, None] + second[..., [WRIST], :]


def mesh_fscores(batches: Sequence[Floats], gt: Floats) -> Floats:
    """The `FSCORES` in 0..1 of several batches (B, N, 3) of one mesh against the true (B, M, 3): (batches, B, 2)."""
    true_order = order_in_runs(gt[0])
    order = true_order if batches[0].shape == gt.shape else order_in_runs(batches[0][0])
    beyond = (1.01 * max(FSCORES.values())) ** 2
    truths = [Runs.of(points, points[0]) for points in gt.take(true_order, axis=1)]
    found = []
    for batch in batches:
        of_pred, of_gt = np.empty(batch.shape[:2]), np.empty(gt.shape[:2])
        for sample, (points, true) in enumerate(zip(batch.take(order, axis=1), truths, strict=True)):
            own = Runs.of(points, true.points[0])
            of_pred[sample], of_gt[sample] = true.squared_distances(own, beyond), own.squared_distances(true, beyond)
        found.append(np.column_stack([strict_fscore(of_pred, of_gt, threshold) for threshold in FSCORES.values()]))
    return np.array(found)
