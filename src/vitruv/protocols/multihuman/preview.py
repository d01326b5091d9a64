"""What the report shows of `multihuman`. No prompt or question is in it: the benchmark's may not be passed on."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from vitruv import metrics
from vitruv.arrays import ArrayLike
from vitruv.errors import BadFileError, counted
from vitruv.formats.files import referenced
from vitruv.formats.images import SUFFIXES, Photo, read_photo
from vitruv.harness import Record, Result, Trial
from vitruv.harness.panels import Box, Chart, Detail, Panel, Picture, Restricted, Role, Series
from vitruv.protocols.multihuman.samples import AXES, Sample
from vitruv.protocols.multihuman.setting import References

MOST_SHOWN = 50


def sample_panels(
    trial: Trial[Sample], record: Record, references: References | None, place: Path, detail: Detail
) -> list[Panel]:
    sample, facts = trial.case.truth, record.facts
    if "faces" not in facts:
        return []
    people = len(sample.people)
    title = f"{counted(facts['faces'], 'face')} for {people} {'person' if people == 1 else 'people'}"
    panels: list[Panel] = []
    if isinstance(trial.prediction, Photo):
        panels.append(Picture.of(title, trial.prediction.upright, face_boxes(record, people), detail.pixels))
    elif trial.prediction and (photo := _photo_beside_features(place, trial.case.id)):
        shares = () if trial.prediction.boxes is None else trial.prediction.boxes
        panels.append(Picture.of(title, photo.upright, face_boxes(record, people, shares), detail.pixels))
    if references:
        panels += _references(references, sample, record)
    if "matches" in facts:
        panels.append(_identities(title, record))
    elif not panels:
        counts = Series.of("number", ["people asked for", "faces found"], [people, facts["faces"]])
        panels.append(Chart(title, "bars", "", "number", [counts]))
    scores = metrics.action_scores(facts.get("answers") or "", sample.questions)
    if len(scores) and not np.isnan(scores).any():
        answers = Series.of("answer", [f"Q{k + 1}" for k in range(len(scores))], 100 * scores, "prediction")
        scale = "No 10, Partially 50, Yes 100"
        panels.append(Chart("The judge's answers", "bars", "question", scale, [answers], ("action",), y_range=(0, 100)))
    return panels


def _photo_beside_features(place: Path, case: str) -> Photo | None:
    for suffix in SUFFIXES:
        if os.path.isfile(path := place / f"{case}{suffix}"):
            with suppress(BadFileError):  # it is not what was scored
                return read_photo(path)
    return None


def face_boxes(record: Record, people: int, shares: ArrayLike | None = None) -> list[Box]:
    """A box is right if a reference is matched to it, whatever their cosine: no threshold is part of the protocol."""
    facts = record.facts
    owners = {face: reference for reference, face in enumerate(facts.get("matches", ()))}
    boxes = []
    if shares is None:
        shares = np.reshape(facts["boxes"], (-1, 4)) / np.tile(facts["size"], 2)
    for face, (left, top, right, bottom) in enumerate(np.clip(shares, 0, 1)[:MOST_SHOWN].round(4).tolist()):
        is_right = face in owners if owners else face < people
        label = f"face {face + 1}" if is_right else "surplus"
        if face in owners:
            label = f"ref {owners[face] + 1}: {100 * facts['similarity'][owners[face]]:.0f}"
        boxes.append(Box((left, top, right, bottom), label, is_right))
    return boxes


def _references(references: References, sample: Sample, record: Record) -> Iterator[Restricted]:
    if references.root is None:
        return
    for position, face in enumerate(record.facts.get("matches", [])[:MOST_SHOWN]):
        name = sample.people[position]
        found = "no face left" if face < 0 else f"cosine {100 * record.facts['similarity'][position]:.0f}"
        path = referenced(references.root, name).absolute()
        yield Restricted(f"ref {position + 1}: {found}", path, references.marks[name])


def _identities(title: str, record: Record) -> Chart:
    """A nearest face above the matched one has gone to another reference, as when two people are blended."""
    matches = record.facts["matches"]
    names = [f"ref {k}, no face left" if face < 0 else f"ref {k}" for k, face in enumerate(matches, start=1)]
    series = [Series.of("matched face", names, 100 * np.array(record.facts["similarity"]), "prediction")]
    if nearest := record.facts["nearest"]:
        series.append(Series.of("nearest face", names, 100 * np.array(nearest)))
    return Chart(f"Identity: {title}", "bars", "reference", "cosine x100", series, ("multi_id", "id_blend"))


def run_panels(results: Sequence[Result[Sample]], names: Mapping[str, str], *, has_identity: bool) -> list[Panel]:
    """As in the metrics, a failed sample adds 0. `names` are those of the attribute codes."""
    scales = {"count_accuracy": 100, "multi_id": 1} if has_identity else {"count_accuracy": 100}
    values = {metric: defaultdict[object, list[float]](list) for metric in scales}
    for result in results:
        sample, record = result.case.truth, result.record
        for metric, scale in scales.items():
            if record.items.get(metric, 1):
                values[metric][len(sample.people)].append(scale * record.values.get(metric, 0))
                for slot, positions in sample.slots.items():
                    values[metric][slot] += [scale * record.values.get(f"{metric}_{slot}", 0)] * len(positions)

    def series(labels: Mapping[object, str]) -> list[Series]:
        found = []
        for metric, groups in values.items():
            means = {label: np.mean(groups[key]) for key, label in labels.items() if groups[key]}
            role: Role = "prediction" if metric == "multi_id" else "other"
            found.append(Series.of(metric, list(means), list(means.values()), role))
        return found

    panels: list[Panel] = []
    counts = values["count_accuracy"]
    for axis in AXES:
        if len(slots := [slot for slot in names if slot.startswith(axis)]) > 1:
            bars = series({slot: f"{names[slot]}, n = {len(counts[slot]):,}" for slot in slots})
            where = "references with each code, which is model-labelled"
            panels.append(Chart(f"By perceived {axis}", "bars", where, "score", bars))
    if len(sizes := sorted({len(result.case.truth.people) for result in results})) > 1:
        bars = series({size: str(size) for size in sizes})
        panels.append(Chart("By the number of people", "bars", "people", "score", bars))
    return panels
