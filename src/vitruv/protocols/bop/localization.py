"""6D localization: a target's kept estimates against its valid instances, matched greedily at each threshold."""

from collections.abc import Sequence

import numpy as np

from vitruv import metrics
from vitruv.arrays import Array, Floats
from vitruv.geometry.windows import covering_window, is_renderable
from vitruv.harness import Record, Result, SeedScores
from vitruv.metrics.detection import greedy_matches
from vitruv.metrics.object_pose import TAUS
from vitruv.protocols.bop.dataset import Truth
from vitruv.protocols.bop.errors import PIXEL_THRESHOLDS, Scene, are_near, mspd_table, table

AD_THRESHOLD = np.array([0.1])
AUC_LIMIT = 100.0
AUCS = ("auc_add", "auc_adi", "auc_ad")


def score_target(scene: Scene, estimates: Floats, *, with_adi: bool) -> Record:
    """`estimates` are the kept, finite poses by falling score: one or more."""
    model, truths = scene.model, scene.truth.poses
    near = are_near(model, estimates, truths)

    def adi_if_it_matters(pred: Floats, gt: Floats) -> float:
        is_hopeless = model.errors.adi_at_least(pred, gt) > max(AUC_LIMIT, AD_THRESHOLD[0] * model.diameter)
        return np.inf if is_hopeless else model.errors.adi(pred, gt)

    record = Record()
    values = record.values
    values["ar_mssd"] = _recall(table(model.errors.mssd, estimates, truths, near) / model.diameter, TAUS)
    values["ar_mspd"] = _recall(mspd_table(scene, estimates), PIXEL_THRESHOLDS)
    for name in ("add", "adi") if with_adi else ("add",):
        errors = table(model.errors.add if name == "add" else adi_if_it_matters, estimates, truths)
        values[f"recall_{name}"] = _recall(np.where(near, errors, np.inf) / model.diameter, AD_THRESHOLD)
        matches = greedy_matches(errors, np.array([AUC_LIMIT]))[:, 0].tolist()
        matched = [errors.item(estimate, instance) for estimate, instance in enumerate(matches) if instance >= 0]
        values[f"auc_{name}"] = sum(1 - error / AUC_LIMIT for error in matched) / len(truths)
        record.facts[f"auc_{name}"] = max(matched, default=0.0) / AUC_LIMIT
    if with_adi:
        values["recall_ad"] = values["recall_adi" if model.takes_adi else "recall_add"]
        chosen = "auc_adi" if model.auc_takes_adi else "auc_add"
        values["auc_ad"], record.facts["auc_ad"] = values[chosen], record.facts[chosen]
    if scene.depth is not None:
        errors = np.array([[_vsd(scene, scene.depth, pred, gt) for gt in truths] for pred in estimates])
        values["ar_vsd"] = _recall(errors, TAUS)
        values["ar"] = (values["ar_vsd"] + values["ar_mssd"] + values["ar_mspd"]) / 3
    values["coverage"] = len(estimates) / len(truths)
    record.items = dict.fromkeys(values, len(truths))
    return record


def score_objects(results: Sequence[Result[Truth]]) -> SeedScores:
    """The means over objects, and the released AUCs, which depend on the largest matched error of a whole set."""
    scores = SeedScores()
    objects, owners = np.unique([result.case.truth.key[2] for result in results], return_inverse=True)
    instances = np.array([result.case.size for result in results], np.float64)
    counts = np.bincount(owners, instances)

    def by_name(means: Floats) -> dict[str, float]:
        return {f"{obj:06d}": mean for obj, mean in zip(objects.tolist(), means.tolist(), strict=True)}

    def add_mean_over_objects(name: str, sums: Floats, means: Floats) -> None:
        scores.figures[name], scores.groups[name] = float(means.mean()), by_name(means)
        influences = (sums - means.mean() * instances) / counts[owners] / len(objects)
        scores.influences[name] = influences - influences.mean()

    for name in ("recall_ad", *AUCS):
        sums = 100 * instances * [result.record.values.get(name, 0) for result in results]
        totals = np.bincount(owners, sums)
        add_mean_over_objects(f"{name}_by_object", sums, totals / counts)
        if name in AUCS:
            # PoseCNN takes each step of the curve at its upper height, which adds the largest matched error once.
            largest = np.zeros(len(objects))
            np.maximum.at(largest, owners, [100 * result.record.facts.get(name, 0) for result in results])
            released = (totals + largest) / counts
            add_mean_over_objects(f"{name}_by_object_released", sums, released)
            scores.figures[f"{name}_released"] = float((totals.sum() + largest.max()) / counts.sum())
            scores.groups[f"{name}_released"] = by_name(released)
            scores.influences[f"{name}_released"] = (sums - totals.sum() / counts.sum() * instances) / counts.sum()
    return scores


def _recall(errors: Floats, thresholds: Array) -> float:
    """`errors` is (estimates, instances), and for VSD then by tau."""
    matches = greedy_matches(errors, thresholds)
    return float(np.count_nonzero(matches >= 0) / (errors.shape[1] * matches[0].size))


def _vsd(scene: Scene, depth: Array, pred: Floats, gt: Floats) -> Floats:
    from vitruv.geometry.pose_kernels import pixel_bounds

    mesh, diameter, camera = scene.model.mesh, scene.model.diameter, scene.truth.camera
    (*_, near), (*_, far) = shifts = pred[:, 3], gt[:, 3]
    with np.errstate(all="ignore"):
        gap = np.linalg.norm(shifts[0][:2] / near - shifts[1][:2] / far)
        if not (is_renderable(pred) and near and far and gap < diameter / 2 * (1 / near + 1 / far)):
            return np.ones(len(TAUS))
    rays = [mesh.rays(pose, camera) for pose in (pred, gt)]
    if np.isnan(pixel_bounds(rays[0])[0]):
        return np.ones(len(TAUS))
    window = covering_window(rays, depth.shape)
    renders = [mesh.render_window(own, window) for own in rays]
    corner = window[0].start, window[1].start
    return metrics.vsd(renders[0], renders[1], depth[window], camera, diameter, TAUS, scene.delta, corner)
