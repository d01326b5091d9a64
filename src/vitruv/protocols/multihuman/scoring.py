"""One sample's values, from the faces in its image and its references."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitruv import metrics
from vitruv.arrays import Floats
from vitruv.harness import Record
from vitruv.metrics.identity import faces_are_unique, in_order, region_adherence
from vitruv.protocols.multihuman.feature_files import shortened
from vitruv.protocols.multihuman.samples import Sample
from vitruv.protocols.multihuman.setting import Reference


@dataclass(frozen=True)
class Features:
    """What is known of one image. The faces come by descending detector score."""

    faces: Floats
    """(M, D), unaligned. D is 0 where there are no references."""
    released: Floats
    """The faces that the official code would find."""
    aligned: Floats | None
    boxes: Floats | None
    """(M, 4), as shares of the image's width and height."""
    hps: float | None

    @classmethod
    def of_image(cls, record: Record) -> "Features":
        """From what `Looking` has kept."""
        arrays, facts = {name: shortened(array) for name, array in record.arrays.items()}, record.facts
        boxes = np.reshape(facts["boxes"], (-1, 4)) / np.tile(facts["size"], 2)
        faces = arrays["faces"]
        return cls(faces, arrays.get("faces_released", faces), arrays.get("aligned"), boxes, facts.get("hps"))


def score_sample(
    record: Record, sample: Sample, features: Features, references: Sequence[Reference], duplicate_threshold: float
) -> None:
    """Add every value but the judge's. `references` is empty in a run that has none."""
    people, values = len(sample.people), record.values
    record.facts["faces"] = len(features.faces)
    values["coverage"] = 1
    values["count_accuracy"] = float(len(features.faces) == people)
    values["count_accuracy_released"] = float(len(features.released) == people)
    for slot, positions in sample.slots.items():
        pool(record, f"count_accuracy_{slot}", [values["count_accuracy"]] * len(positions))
    if features.hps is not None:
        values["hps"] = 100 * features.hps
    if features.aligned is not None:
        values["unique_face_accuracy"] = float(faces_are_unique(features.aligned, duplicate_threshold))
    if references:
        _score_unaligned(record, sample, features, references)
        if features.aligned is not None and all(one.aligned is not None or not one.has_face for one in references):
            _score_aligned(record, sample, features.aligned, features.boxes, references)


def _score_unaligned(record: Record, sample: Sample, features: Features, references: Sequence[Reference]) -> None:
    official = metrics.multi_id_released(features.released, [reference.released for reference in references])
    record.values["multi_id_released"] = 100 * official
    cosines = metrics.cosine_similarity(features.faces, [reference.embedding for reference in references])
    matches = metrics.optimal_matching(cosines)
    matched = metrics.matched_similarity(cosines, matches)
    record.facts |= {"matches": matches.tolist(), "similarity": matched.tolist()}
    record.facts["nearest"] = cosines.max(axis=1).tolist() if cosines.size else []
    if not all(reference.has_face for reference in references):
        return
    record.values["multi_id"] = 100 * float(matched.mean())
    for slot, positions in sample.slots.items():
        pool(record, f"multi_id_{slot}", [100 * record.facts["similarity"][position] for position in positions])


def _score_aligned(
    record: Record, sample: Sample, faces: Floats, boxes: Floats | None, references: Sequence[Reference]
) -> None:
    # A zero vector has a cosine of 0 with every face, which is what UMO gives a reference that has no face.
    blank = np.zeros(faces.shape[1])
    cosines = metrics.cosine_similarity(faces, [blank if one.aligned is None else one.aligned for one in references])
    confidence, values = (100 * metrics.identity_confidence(cosines)).tolist(), record.values
    if len(faces) > 1:
        pool(record, "id_conf_released", confidence)
    if not all(reference.has_face for reference in references):
        return
    matches = metrics.optimal_matching(cosines)
    values["multi_id_aligned"] = 100 * float(metrics.matched_similarity(cosines, matches).mean())
    if len(references) > 1:
        pool(record, "id_conf", confidence)
        values["id_blend_coverage"] = float(len(faces) > 0)
        if len(faces):
            values["id_blend"] = 100 * metrics.identity_blend(cosines, matches)
    if boxes is not None and sample.order:
        values["position_accuracy"] = float(in_order(boxes, matches, sample.order))
    if boxes is not None and sample.regions:
        share = region_adherence(boxes, matches, sample.regions.boxes, named=sample.regions.are_named)
        values["region_adherence"] = share


def pool(record: Record, name: str, values: Sequence[float]) -> None:
    """Keep a mean over references or questions. Unlike `add_mean`, it does not take them for frames."""
    if values:
        record.values[name], record.items[name] = sum(values) / len(values), len(values)


def leave_out(record: Record, names: Sequence[str]) -> None:
    """A value of no weight is out of its metric's denominator too, where one that is absent would score 0."""
    for name in names:
        record.values[name] = record.items[name] = 0
