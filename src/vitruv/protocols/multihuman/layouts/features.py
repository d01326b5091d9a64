"""Predictions as `features.jsonl` and `references.jsonl`, which need no model."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from vitruv.arrays import Floats
from vitruv.errors import BadFileError, SetupError, listing, quoted, remedy
from vitruv.formats.files import identifier, named, storable
from vitruv.harness import Case, Found, Layout, Reading, Record, Status, Trial
from vitruv.protocols.multihuman.feature_files import (
    FEATURES,
    PHOTOS,
    REFERENCES,
    UnusableError,
    Vectors,
    cosine_of,
    every_seed_has,
    holds_features,
    holds_references,
    is_null,
    lacking,
    read_objects,
    read_provenance,
    read_strings,
    require_features_alone,
    require_raw_cosine,
)
from vitruv.protocols.multihuman.photos import recall_photos
from vitruv.protocols.multihuman.regions import FARTHEST_EDGE
from vitruv.protocols.multihuman.samples import Sample, require_ids_from_zero
from vitruv.protocols.multihuman.scoring import Features
from vitruv.protocols.multihuman.setting import Bench, Reference, References, chosen_task, reference_cache, setting_of

PROVENANCE_KEYS = "task|detector|embedder|input|hps|judge|judge_prompt|judge_format"
IMAGE_OPTIONS = ("pattern", "portraits", "detector", "embedder", "embedder_input", "hps", "judge", "export_references")
VECTOR_KEYS = ("faces", "aligned", "boxes", "faces_released")
FEATURE_KEYS = ("idx", *VECTOR_KEYS, "hps", "answers", "answers_released", "judge_error")
REFERENCE_KEYS = ("path", "sha256", "embedding", "aligned", "embedding_released", "no_face")


class FeatureFiles(Layout):
    text = """\
or
PRED/features.jsonl               a line per sample: idx, faces (embeddings); optionally aligned, boxes, hps, answers
PRED/references.jsonl             optional, a line per reference: path, embedding; optionally aligned, no_face"""
    batch_size = 1024
    settles_status = True

    def find(self, protocol: Bench, place: Path, seed: str, cases: Sequence[Case[Sample]]) -> Iterator[Found]:
        if not holds_features(place):
            return
        path, count = named(place, FEATURES), cases[0].truth.among
        strays, ids, first_lines = [], set(), dict[int, int]()
        for number, line in read_objects(path, FEATURE_KEYS, protocol.findings):
            if (index := _index(line.pop("idx", None))) is not None:
                ids.add(index)
            if index is None or not 0 <= index < count:
                strays.append(number)
                continue
            if (first := first_lines.setdefault(index, number)) != number:
                raise SetupError(f"{path} lines {first} and {number} are both sample {index}. Remove one.")
            if not protocol.options.no_hps:
                require_raw_cosine(line, "hps", f"{path} line {number}")
            yield Found(str(index), data=line | {key: Vectors.parse(line[key]) for key in VECTOR_KEYS if key in line})
        require_ids_from_zero(path, ids, count)
        if strays:
            protocol.findings.warnings.append(
                f"{path}: line {listing(strays)} has no `idx` from 0 to {count - 1}, and is skipped."
            )

    def set_up(self, protocol: Bench, cases: Sequence[Case[Sample]], trials: Sequence[Trial[Sample]]) -> None:
        options, setting = protocol.options, setting_of(protocol)
        require_features_alone(options, IMAGE_OPTIONS, protocol.findings)
        setting.provenance = read_provenance(options.pred, PROVENANCE_KEYS)
        has_references = holds_references(options)
        setting.begin(options, chosen_task(protocol, setting.provenance.get("task"), 1 if has_references else 4))
        for key, *equivalents in (["aligned"], ["boxes"], ["hps"], ["answers", "judge_error"]):
            if key not in setting.lacks and not every_seed_has(options, trials, key, *equivalents):
                setting.lacks[key] = f"no record has `{key}`"

        if not has_references:
            setting.lacks["references"] = f"there is no {REFERENCES}"
        elif setting.task != 4:
            everybody = dict.fromkeys((name for case in cases for name in case.truth.people), "")
            for seed, place in enumerate(options.pred):
                people = list(everybody)
                if setting.task == 3:  # a sample that the method failed to draw has no portraits either
                    drawn = (trial.case.truth for trial in trials if trial.seed == str(seed))
                    people = list(dict.fromkeys(name for sample in drawn for name in sample.people))
                setting.references[str(seed)] = references = _references(protocol, place, people)
                references.marks = everybody | references.marks
                if any(one.has_face and one.aligned is None for one in references.load().values()):
                    setting.lacks["aligned references"] = f"{REFERENCES} has no `aligned`"
        setting.settle(protocol, cases)

    def read(self, protocol: Bench, trial: Trial[Sample]) -> Reading:
        try:
            return Reading(_features(protocol, trial), Record(facts=_reply(trial.data)))
        except UnusableError as error:
            return Reading(None, Record(error.status, str(error)))

    def record_settings(self, protocol: Bench) -> object:
        return setting_of(protocol).for_records(protocol)


def _features(protocol: Bench, trial: Trial[Sample]) -> Features:
    line, setting, absent = trial.data, setting_of(protocol), Vectors(None)
    width, aligned_width = 0, None
    if references := setting.references_of(trial.seed):
        known = references.load().values()
        width = len(next(iter(known)).embedding)
        if "aligned references" not in setting.lacks:
            aligned_width = next((len(one.aligned) for one in known if one.aligned is not None), None)

    released = faces = line.get("faces", absent).checked("faces", width)
    if line.get("faces_released", absent).count is not None:
        released = line["faces_released"].checked("faces_released", width)
    aligned = boxes = hps = None
    if "aligned" not in setting.lacks:
        aligned = line.get("aligned", absent).checked("aligned", aligned_width, len(faces))
    if "boxes" not in setting.lacks:
        boxes = line.get("boxes", absent).checked("boxes", 4, len(faces))
        if (abs(boxes) > FARTHEST_EDGE).any():
            raise UnusableError(Status.INVALID, "`boxes` are in pixels. Divide x by the width, and y by the height")
    if "hps" not in setting.lacks:
        hps = cosine_of(line, "hps")
    return Features(faces, released, aligned, boxes, hps)


def _reply(line: Mapping[str, Any]) -> dict[str, str | None]:
    """As `Judging` would have put it into the record's facts."""
    if not is_null(error := line.get("judge_error")):
        return {"judge_error": storable(str(error)) or "failed"}
    reply = {key: None if is_null(line[key]) else line[key] for key in ("answers", "answers_released") if key in line}
    if not all(isinstance(text, str | None) for text in reply.values()):  # as a number, "049" has lost an answer
        return {"judge_error": '`answers` should be the raw reply, a string such as "049"'}
    return {key: text for key, text in reply.items() if text is not None}


def _index(given: object) -> int | None:
    if isinstance(given, str) and given.strip().isdecimal() and len(given) < 20:
        return int(given)
    return int(given) if type(given) is int or (isinstance(given, float) and given.is_integer()) else None


def _references(protocol: Bench, place: Path, people: Sequence[str]) -> References:
    """From the file, or else from the cache, by the hashes that a run has left."""
    path, provenance = named(place, REFERENCES), setting_of(protocol).provenance
    if not os.path.lexists(path) and (hashes := read_strings(named(place, PHOTOS))):
        recalled = recall_photos(reference_cache(protocol, provenance), place, hashes, people)
        from_cache = {name: Reference.of_photo(*matrices) for name, matrices in recalled.items()}
        return References({name: hashes[name] for name in people}, lambda: from_cache)

    with remedy("Each reference needs one line with its `path`, as in `people`, and a finite `embedding`."):
        by_name, photos = _read_references(protocol, path, list(map(_compared, people)))
    found = {person: by_name[_compared(person)] for person in people}
    # Without the hash of its photo, only the embedding tells one face, or one embedder, from another.
    known = photos if "embedder" in provenance else {}
    return References({name: known.get(_compared(name)) or one.sha256 for name, one in found.items()}, lambda: found)


def _read_references(protocol: Bench, path: Path, names: Sequence[str]) -> tuple[dict[str, Reference], dict[str, str]]:
    wanted, found, photos, widths = set(names), dict[str, Reference](), dict[str, str](), dict[str, int]()
    for number, line in read_objects(path, REFERENCE_KEYS, protocol.findings):
        if (name := _compared(str(line.get("path")))) not in wanted:
            continue
        try:
            reference = _reference(line, widths)
        except UnusableError as error:
            raise BadFileError(path, f"line {number} is {quoted(name)}, and {error}") from None
        if name in found and found[name].sha256 != reference.sha256:
            raise BadFileError(path, f"line {number} gives {quoted(name)} a second, different embedding")
        found[name] = reference
        if isinstance(line.get("sha256"), str):
            photos[name] = line["sha256"]
    if absent := [name for name in names if name not in found]:
        raise lacking(path, absent)
    if "aligned" in widths and (bare := [name for name, one in found.items() if one.has_face and one.aligned is None]):
        raise BadFileError(path, f"{listing(bare)} has neither `aligned`, as the others do, nor `no_face`")
    return found, photos


def _reference(line: Mapping[str, Any], widths: dict[str, int]) -> Reference:
    """The first embedding of each kind sets the entry of `widths` that the others must have."""

    def vector(key: str, kind: str) -> Floats:
        found: Floats = Vectors.parse([line.get(key)]).checked(key, widths.get(kind))[0]
        widths[kind] = len(found)
        return found

    if not is_null(no_face := line.get("no_face")) and no_face not in (True, False):
        raise UnusableError(Status.INVALID, "`no_face` is neither true nor false")
    has_face = is_null(no_face) or not no_face
    embedding = vector("embedding", "plain")
    released = embedding if is_null(line.get("embedding_released")) else vector("embedding_released", "plain")
    aligned = vector("aligned", "aligned") if has_face and not is_null(line.get("aligned")) else None
    return Reference(embedding, released, aligned, has_face)


def _compared(path: str) -> str:
    return identifier(path).replace("\\", "/")
