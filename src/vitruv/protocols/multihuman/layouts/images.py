"""Predictions as a folder of images, or as images in memory."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from vitruv import metrics
from vitruv.arrays import Array
from vitruv.errors import listing
from vitruv.harness import Case, Found, Reading, Record, Resource, Status, Trial
from vitruv.models.extras import needing
from vitruv.protocols.multihuman.feature_files import holds_features
from vitruv.protocols.multihuman.file_names import find_images
from vitruv.protocols.multihuman.image_layout import ImageLayout, embed_prompts
from vitruv.protocols.multihuman.judging import judging_of
from vitruv.protocols.multihuman.photos import embed_photos, hash_photos
from vitruv.protocols.multihuman.samples import Sample, require_ids_from_zero
from vitruv.protocols.multihuman.setting import (
    Bench,
    Reference,
    References,
    chosen_task,
    reference_cache,
    reference_folders,
    setting_of,
)

if TYPE_CHECKING:
    from vitruv.protocols.multihuman.looking import Looking


class Images(ImageLayout):
    text = """\
and either
PRED/<id>.png, .jpg or .webp      the generated images, or other names by --pattern; needs the models extra"""

    def find(self, protocol: Bench, place: Path, seed: str, cases: Sequence[Case[Sample]]) -> Iterable[Found]:
        if holds_features(place):
            return []
        files = find_images(place, protocol.options.pattern, protocol.findings)
        require_ids_from_zero(place, list(map(int, files)), cases[0].truth.among)
        return [Found(name, (path,)) for name, path in files.items()]

    def set_up(self, protocol: Bench, cases: Sequence[Case[Sample]], trials: Sequence[Trial[Sample]]) -> None:
        options, findings, setting = protocol.options, protocol.findings, setting_of(protocol)
        setting.begin(options, chosen_task(protocol, None, default=1))
        if setting.task == 4 and not options.embedder:
            setting.lacks.setdefault("aligned", "in Task 4 it needs --embedder")
        if not options.judge:
            setting.lacks["answers"] = "it needs a judge, named by --judge and --judge-model"
        if not protocol.context.only_previews:
            if options.judge:
                with findings.gathering():
                    setting.provenance |= judging_of(protocol).settle(trials)
            with findings.gathering():
                setting.provenance |= _looking(protocol).provenance
        if not options.no_hps:
            _prompts(protocol, cases)
        if setting.task != 4:
            for seed, root in reference_folders(protocol, setting.task, cases).items():
                setting.references[seed] = _references(protocol, root, cases)
        setting.settle(protocol, cases)

    def read(self, protocol: Bench, trial: Trial[Sample]) -> Reading:
        references = setting_of(protocol).references_of(trial.seed)
        if references and (lost := [name for name in trial.case.truth.people if not references.marks[name]]):
            return Reading(None, Record(Status.INVALID, f"its portrait {listing(lost)} is missing or cannot be read"))
        return super().read(protocol, trial)

    def record_settings(self, protocol: Bench) -> object:
        return setting_of(protocol).for_records(protocol)


def look(protocol: Bench, trials: Sequence[Trial[Sample]]) -> list[Record]:
    """What the networks see in each image and, for an image that will not be there later, what the judge says."""
    looking, photos = _looking(protocol), [trial.prediction for trial in trials]
    records = looking.look(photos)
    if looking.hps:
        prompts = protocol.context.resources["prompts"]()
        images = looking.hps.embed_images([looking.hps.transform(photo.upright) for photo in photos])
        for trial, record, image in zip(trials, records, images, strict=True):
            record.facts["hps"] = float(metrics.hps(image, prompts[trial.case.truth.prompt]))
    if protocol.options.judge and protocol.context.in_memory:
        judging_of(protocol).ask_about_photos(trials, records)
    return records


def _looking(protocol: Bench) -> "Looking":
    def load() -> "Looking":
        with needing("models", "Scoring images"):
            from vitruv.protocols.multihuman.looking import Looking
        return Looking(protocol.context, protocol.options, has_references=setting_of(protocol).task != 4)

    return protocol.context.resource("networks", load)()


def _prompts(protocol: Bench, cases: Sequence[Case[Sample]]) -> Resource[dict[str, Array]]:
    def embed() -> dict[str, Array]:
        looking = _looking(protocol)
        return embed_prompts(protocol, cases, looking.provenance["hps"], looking.embed_prompts)

    return protocol.context.resource("prompts", embed, early=True)


def _references(protocol: Bench, root: Path, cases: Sequence[Case[Sample]]) -> References:
    cache = reference_cache(protocol, setting_of(protocol).provenance)
    people = [name for case in cases for name in case.truth.people]
    advice = "Put the faces there, or use --task 4, which has none."
    hashes = hash_photos(protocol.context, cache, root, people, advice, allow_gaps=setting_of(protocol).task == 3)

    def embed() -> dict[str, Reference]:
        readable = {name: key for name, key in hashes.items() if key}
        embedded = embed_photos(protocol.context, cache, root, readable, _looking(protocol).embed_references)
        return {name: Reference.of_photo(*matrices) for name, matrices in embedded.items()}

    return References(hashes, protocol.context.resource(f"references in {root}", embed, early=True), root)
