"""The measures of FreiHAND and HO3D that whole bodies do not share."""

from collections.abc import Sequence

import numpy as np

from vitruv.arrays import ArrayLike, Floats, as_floats, lengths, point_sets
from vitruv.geometry.alignment import Similarity, fit_similarity
from vitruv.geometry.mirroring import fit_allowing_mirror
from vitruv.geometry.tree import Tree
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
    fscores, thresholds = np.empty((len(meshes), len(FSCORES), len(joints))), np.array(list(FSCORES.values()))
    for sample, (given, fitted, twin, true) in enumerate(zip(*meshes.values(), true_vertices, strict=True)):
        # The twin differs only where its fit mirrors, and otherwise takes the last row too.
        own_scores = mesh_fscores(
            [given, fitted] if np.array_equal(fitted, twin) else [given, fitted, twin], true, thresholds
        )
        fscores[..., sample] = 100 * own_scores[[0, 1, -1]]
    for name, rows in zip(meshes, fscores, strict=True):
        found |= {name.format(fscore): row for fscore, row in zip(FSCORES, rows, strict=True)}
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
    return (first - first[..., [WRIST], :]) * scale[..., None, None] + second[..., [WRIST], :]  # type: ignore[no-any-return]


def mesh_fscores(meshes: Sequence[Floats], gt: Floats, thresholds: Floats) -> Floats:
    """The F-score in 0..1 of each of several (N, 3) `meshes` against one true mesh, at each threshold."""
    true, beyond = Tree.of_points(gt), (1.001 * thresholds.max()) ** 2
    found = []
    for predicted in map(Tree.of_points, meshes):
        sides = []
        for source, target in ((predicted, true), (true, predicted)):
            sides.append(np.full(len(source.items), beyond))
            target.search(source.items, sides[-1], np.zeros(len(source.items), np.intp))
        found.append([strict_fscore(sides[0], sides[1], threshold) for threshold in thresholds])
    return np.array(found)
