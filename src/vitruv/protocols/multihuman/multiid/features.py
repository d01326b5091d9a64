"""`multiid`'s predictions as `features.jsonl` and `references.jsonl`, which need no model. An image run writes them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.digest import digest
from vitruv.errors import BadFileError, SetupError, listing, quoted, remedy
from vitruv.formats.files import named
from vitruv.harness import Case, Found, Layout, Reading, Record, Result, Status, Trial
from vitruv.protocols.multihuman.feature_files import (
    FEATURES,
    PHOTOS,
    PROVENANCE,
    REFERENCES,
    UnusableError,
    Vectors,
    cosine_of,
    every_seed_has,
    holds_features,
    holds_references,
    json_line,
    lacking,
    read_objects,
    read_provenance,
    read_strings,
    require_features_alone,
    require_raw_cosine,
    seed_folders,
    shortened,
)
from vitruv.protocols.multihuman.multiid.options import embedder_name
from vitruv.protocols.multihuman.multiid.samples import Ids, Sample
from vitruv.protocols.multihuman.multiid.setting import Bench, Everybody, People, people_of, photo_cache, setting_of
from vitruv.protocols.multihuman.photos import recall_photos

CLIP = ("clip_i", "clip_t")
IMAGE_OPTIONS = ("detector", "embedder", "embedder_input", "clip", "export_references")
PROVENANCE_KEYS = "detector|clip|(embedder|input)_[a-z0-9_]+"


class FeatureFiles(Layout):
    """A trial's `prediction` is its faces, by embedder."""

    text = """\
or
PRED/features.jsonl           a line per sample: id, faces (embeddings, by embedder); optionally clip_i and clip_t
PRED/references.jsonl         a line per sample: id, references and target (embeddings, by embedder)"""
    batch_size = 1024
    settles_status = True

    def find(self, protocol: Bench, place: Path, seed: str, cases: Sequence[Case[Sample]]) -> Iterator[Found]:
        if not holds_features(place):
            return
        path = named(place, FEATURES)
        for number, name, line in _by_sample(protocol, path, ("faces", *CLIP), cases):
            for key in () if protocol.options.no_clip else CLIP:
                require_raw_cosine(line, key, f"{path} line {number}")
            faces = {embedder: Vectors.parse(own) for embedder, own in _by_embedder(line.get("faces")).items()}
            yield Found(name, data=line | {"faces": faces}, where=f"{path} line {number}")

    def set_up(self, protocol: Bench, cases: Sequence[Case[Sample]], trials: Sequence[Trial[Sample]]) -> None:
        options, setting = protocol.options, setting_of(protocol)
        require_features_alone(options, IMAGE_OPTIONS, protocol.findings)
        setting.provenance = read_provenance(options.pred, PROVENANCE_KEYS)
        for key in CLIP:
            if options.no_clip:
                setting.lacks[key] = "--no-clip is given"
            elif not every_seed_has(options, trials, key):
                setting.lacks[key] = f"no record has `{key}`"

        if holds_references(options):
            people, *others = (_people(protocol, place, cases) for place in options.pred)
            if any(digest(other) != digest(people) for other in others):
                raise SetupError(f"The references of {listing(options.pred)} differ, but seeds are measured alike.")
            setting.people, setting.embedders = lambda: people, sorted(people[cases[0].id])
        else:
            setting.lacks["references"] = f"there is no {REFERENCES}"
            setting.embedders = sorted({name for trial in trials for name in trial.data["faces"]})
        if not setting.embedders:
            raise SetupError(f'No record of {FEATURES} names an embedder, as in "faces": {{"arcface": [...]}}.')
        setting.sign(protocol, cases)

    def read(self, protocol: Bench, trial: Trial[Sample]) -> Reading:
        setting, faces = setting_of(protocol), {}
        people = setting.people().get(trial.case.id)
        try:
            for name in setting.embedders:
                width = (people[name].target.shape[1] or None) if people else 0
                faces[name] = trial.data["faces"].get(name, Vectors(None)).checked(f"faces.{name}", width)
            cosines = {key: cosine_of(trial.data, key) for key in CLIP if key not in setting.lacks}
        except UnusableError as error:
            return Reading(None, Record(error.status, str(error)))
        return Reading(faces, Record(values=cosines))


def exported_files(protocol: Bench, results: Sequence[Result[Sample]]) -> Iterator[tuple[str, Iterable[str]]]:
    """What `--pred` reads in place of an image run's images, in one folder for each seed."""
    if isinstance(protocol.context.layouts[0], FeatureFiles):
        return
    setting = setting_of(protocol)
    for seed, folder in seed_folders([result.seed for result in results]).items():
        scored = [result for result in results if result.seed == seed and result.record.status == Status.OK]
        yield folder + FEATURES, map(_feature_line, scored)
        yield folder + PROVENANCE, [json_line(setting.provenance)]
        yield folder + PHOTOS, [json_line(setting.photos)]
        if protocol.options.export_references:
            yield folder + REFERENCES, (_reference_line(*pair) for pair in setting.people().items())


def _feature_line(result: Result[Sample]) -> str:
    faces = {name: shortened(array) for name, array in result.record.arrays.items()}
    cosines = {key: result.record.values[key] for key in CLIP if key in result.record.values}
    return json_line({"id": result.case.id, **cosines, "faces": faces})


def _reference_line(name: str, people: Mapping[str, People]) -> str:
    references = {embedder: own.references for embedder, own in people.items()}
    return json_line({"id": name, "references": references, "target": {e: own.target for e, own in people.items()}})


def _by_sample(
    protocol: Bench, path: Path, keys: Sequence[str], cases: Sequence[Case[Sample]]
) -> Iterator[tuple[int, str, dict[str, Any]]]:
    ids, strays = Ids(cases), []
    for number, line in read_objects(path, ("id", *keys), protocol.findings):
        if type(name := line.pop("id", None)) in (str, int):
            yield number, ids(str(name)), line
        else:
            strays.append(number)
    if strays:
        protocol.findings.warnings.append(f"{path}: line {listing(strays)} has no `id`, and is skipped.")


def _by_embedder(given: object) -> dict[str, Any]:
    return {embedder_name(name.strip()): own for name, own in given.items()} if isinstance(given, dict) else {}


def _people(protocol: Bench, place: Path, cases: Sequence[Case[Sample]]) -> Everybody:
    """From the file, or else from the cache, by the hashes that a run has left."""
    setting, path = setting_of(protocol), named(place, REFERENCES)
    references = [name for case in cases for name in case.truth.references]
    targets, hashes = [case.truth.target for case in cases], read_strings(named(place, PHOTOS))
    if setting.provenance and hashes.keys() >= {*references, *targets}:
        setting.photos = hashes
    if hashes and not os.path.lexists(path):
        return people_of(
            cases,
            sorted(key.removeprefix("embedder_") for key in setting.provenance if key.startswith("embedder_")),
            recall_photos(photo_cache(protocol, "reference"), place, hashes, references),
            recall_photos(photo_cache(protocol, "target"), place, hashes, targets),
        )
    with remedy("Each sample needs one line, with `references` and `target` under the same embedders."):
        return _read_people(protocol, path, cases)


def _read_people(protocol: Bench, path: Path, cases: Sequence[Case[Sample]]) -> Everybody:
    counts = {case.id: len(case.truth.references) for case in cases}
    found, widths = dict[str, dict[str, People]](), dict[str, int]()
    for number, name, line in _by_sample(protocol, path, ("references", "target"), cases):
        if name not in counts:
            continue
        if name in found:
            raise BadFileError(path, f"line {number} is {quoted(name)} again")
        references, target = _by_embedder(line.get("references")), _by_embedder(line.get("target"))
        try:
            if not references or not references.keys() == target.keys() == next(iter(found.values()), target).keys():
                raise UnusableError(Status.INVALID, "`references` or `target` lacks an embedder")
            found[name] = {e: _one_embedder(e, references[e], target[e], counts[name], widths) for e in references}
        except UnusableError as error:
            raise BadFileError(path, f"line {number} is {quoted(name)}, and {error}") from None
    if absent := [name for name in counts if name not in found]:
        raise lacking(path, absent)
    # A target with no face gets its width too, since that is where a prediction's is looked up.
    for people in found.values():
        for name, own in people.items():
            if not len(own.target):
                people[name] = People(own.references, np.zeros((0, widths.get(name, 0))))
    return found


def _one_embedder(name: str, references: object, target: object, count: int, widths: dict[str, int]) -> People:
    def checked(key: str, given: object) -> Any:
        vectors = Vectors.parse(given).checked(f"{key}.{name}", widths.get(name))
        if len(vectors):
            widths[name] = vectors.shape[1]
        return vectors

    if not isinstance(references, list) or len(references) != count:
        raise UnusableError(Status.INVALID, f"`references.{name}` should have {count} entries, as `image_paths` has")
    faces = tuple(None if own is None else checked("references", [own])[0] for own in references)
    return People(faces, checked("target", [] if target is None else target))
