"""6D detection: what each estimate of an image turns out to be, and the mean average precision of them all."""

from collections.abc import Mapping, Sequence

import numpy as np

from vitruv.arrays import Array, Bools, Floats, Ints, finite_rows
from vitruv.harness import Record, Result, SeedScores
from vitruv.metrics.detection import average_precision, greedy_matches, precision_influences
from vitruv.metrics.object_pose import TAUS
from vitruv.protocols.bop.dataset import Image
from vitruv.protocols.bop.errors import PIXEL_THRESHOLDS, Scene, are_near, mspd_table, table
from vitruv.protocols.bop.layout import Estimates, by_falling_score

LEAST_VISIBLE = 0.1
MM_THRESHOLDS = 2.0 * np.arange(1, 11)
ERRORS = ("map_mssd", "map_mspd", "map_mssd_mm")
RIGHT, WRONG, DISCARDED = 1, 0, -1


def counted_instances(image: Image) -> Bools:
    return image.visible >= LEAST_VISIBLE


def score_image(image: Image, scenes: Mapping[int, Scene], estimates: Estimates) -> Record:
    """`scenes` has each annotated object of the image. An estimate of any other object is wrong."""
    outcomes = np.full((len(estimates.poses), len(ERRORS), len(TAUS)), WRONG, np.int8)
    finite, counts = finite_rows(estimates.poses), counted_instances(image)
    for obj, scene in scenes.items():
        own = np.flatnonzero(finite & (estimates.objects == obj))
        if len(own):
            # A match of -1 takes the last entry.
            by_instance = np.append(np.where(counts[image.objects == obj], RIGHT, DISCARDED), WRONG)
            outcomes[own] = by_instance[_matches(scene, estimates.poses[own])]
    arrays: dict[str, Array] = {"outcomes": outcomes, "scores": estimates.scores, "objects": estimates.objects}
    record = Record(values={"coverage": float(finite.any())}, arrays=arrays)
    if instances := int(counts.sum()):
        found = (outcomes[:, :2] == RIGHT).sum(axis=0).mean()
        record.values["detection_recall"], record.items["detection_recall"] = float(found / instances), instances
    return record


def _matches(scene: Scene, estimates: Floats) -> Ints:
    """(estimates, errors, thresholds)."""
    model, truths = scene.model, scene.truth.poses
    mssd = table(model.errors.mssd, estimates, truths, are_near(model, estimates, truths))
    tried = (mssd / model.diameter, TAUS), (mspd_table(scene, estimates), PIXEL_THRESHOLDS), (mssd, MM_THRESHOLDS)
    return np.stack([greedy_matches(errors, thresholds) for errors, thresholds in tried], axis=1)


def score_detections(results: Sequence[Result[Image]]) -> SeedScores:
    images = [result.case.truth for result in results]
    counted = [image.objects[counted_instances(image)] for image in images]
    instance_objects = np.concatenate(counted)
    instance_images = np.repeat(np.arange(len(images)), [len(own) for own in counted])
    owners, objects, outcomes = _ranked(results)
    precisions, influences = dict[str, Floats](), np.zeros((2, len(ERRORS), len(images)))
    released = dict[str, Floats]()
    for obj in np.unique(instance_objects).tolist():
        instances = np.bincount(instance_images[instance_objects == obj], minlength=len(images))
        own = np.flatnonzero(objects == obj)
        precisions[f"{obj:06d}"], moves = _precisions(outcomes[own], owners[own], instances)
        influences[0] += moves
        # The toolkit drops the estimates of an object that is not annotated in their image.
        annotated = own[np.array([obj in image.objects for image in images])[owners[own]]]
        released[f"{obj:06d}"] = precisions[f"{obj:06d}"]
        if len(annotated) < len(own):
            released[f"{obj:06d}"], moves = _precisions(outcomes[annotated], owners[annotated], instances)
        influences[1] += moves

    scores = SeedScores()
    shares = dict(zip(ERRORS, np.eye(len(ERRORS)), strict=True)) | {"map": np.array([0.5, 0.5, 0])}
    for suffix, by_object, moves in zip(("", "_released"), (precisions, released), influences, strict=True):
        for name, share in shares.items():
            rows = {obj: 100 * float(share @ values) for obj, values in by_object.items()}
            scores.groups[name + suffix] = rows
            scores.figures[name + suffix] = sum(rows.values()) / len(rows)
            scores.influences[name + suffix] = 100 * share @ moves / len(rows)
    return scores


def _ranked(results: Sequence[Result[Image]]) -> tuple[Ints, Ints, Array]:
    """Of all estimates by falling score: the result that each is in, its object, and its outcomes."""
    scored = [index for index, result in enumerate(results) if result.record.arrays]
    if not scored:
        return np.empty(0, np.intp), np.empty(0, np.intp), np.empty((0, len(ERRORS), len(TAUS)), np.int8)
    scored.sort(key=lambda index: results[index].case.truth.position)
    parts = [results[index].record.arrays for index in scored]
    scores, objects, outcomes = (
        np.concatenate([part[key] for part in parts]) for key in ("scores", "objects", "outcomes")
    )
    order = by_falling_score(scores)
    return np.repeat(scored, [len(part["scores"]) for part in parts])[order], objects[order], outcomes[order]


def _precisions(outcomes: Array, owners: Ints, instances: Ints) -> tuple[Floats, Floats]:
    """One object's average precision under each error, and each image's influence on it. `instances` is by image."""
    values, influences = np.zeros(len(ERRORS)), np.zeros((len(ERRORS), len(instances)))
    total = int(instances.sum())
    for error, threshold in np.ndindex(outcomes.shape[1:]):
        kept = outcomes[:, error, threshold] != DISCARDED
        hits = outcomes[kept, error, threshold] == RIGHT
        values[error] += average_precision(hits, total)
        of_estimates, of_an_instance = precision_influences(hits, total)
        influences[error] += np.bincount(owners[kept], of_estimates, len(instances)) + of_an_instance * instances
    return values / len(TAUS), influences / len(TAUS)
