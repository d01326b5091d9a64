"""`multiid`'s predictions as a folder of images, or as images in memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from vitruv import metrics
from vitruv.arrays import Array
from vitruv.cache import Cache
from vitruv.errors import SetupError, listing
from vitruv.formats.files import files_by_stem, identifier, referenced, subfolders
from vitruv.formats.images import SUFFIXES, UNREAD_SUFFIXES, read_image
from vitruv.harness import Case, Found, Record, Trial
from vitruv.models.extras import needing
from vitruv.protocols.multihuman.feature_files import holds_features
from vitruv.protocols.multihuman.image_layout import ImageLayout, embed_prompts
from vitruv.protocols.multihuman.multiid.samples import FOLDERS, Ids, Sample
from vitruv.protocols.multihuman.multiid.setting import Bench, Everybody, people_of, photo_cache, setting_of
from vitruv.protocols.multihuman.photos import embed_photos, hash_photos

if TYPE_CHECKING:
    from vitruv.protocols.multihuman.multiid.looking import Looking


class Images(ImageLayout):
    text = """\
and either
PRED/<id>.png, .jpg or .webp  the generated images, or the authors' PRED/<name>/out.jpg; needs the models extra"""

    def find(self, protocol: Bench, place: Path, seed: str, cases: Sequence[Case[Sample]]) -> Iterator[Found]:
        if holds_features(place):
            return
        ids = Ids(cases)
        files = [(ids(name), path) for name, path in files_by_stem(place, SUFFIXES).items()]
        by_folder = {identifier(case.truth.authors_folder): case.id for case in cases}
        for folder in subfolders(place):
            name = identifier(folder.name)
            if path := files_by_stem(folder, SUFFIXES).get("out"):
                files.append((by_folder.get(name) or ids(name), path))
        absent = {case.id for case in cases} - {name for name, _ in files}
        if lost := [path.name for name, path in files_by_stem(place, UNREAD_SUFFIXES).items() if ids(name) in absent]:
            raise SetupError(f"{place}: the format of {listing(lost)} is not read. Save as PNG, JPEG, WebP or BMP.")
        yield from (Found(name, (path,)) for name, path in files)

    def set_up(self, protocol: Bench, cases: Sequence[Case[Sample]], trials: Sequence[Trial[Sample]]) -> None:
        options, context, setting = protocol.options, protocol.context, setting_of(protocol)
        if not options.embedder:
            raise SetupError(
                "Scoring images needs --embedder FILE, an ONNX face embedder. The authors' first is w600k_r50.onnx "
                "of InsightFace's buffalo_l, which is for non-commercial research only."
            )
        setting.embedders = list(options.embedders)
        if not context.only_previews:
            with protocol.findings.gathering():
                setting.provenance = _looking(protocol).provenance

        root, advice = referenced(options.gt, FOLDERS[options.subset]), "The authors' hf2bench.py puts them there."
        names = [name for case in cases for name in case.truth.references]
        references = hash_photos(context, photo_cache(protocol, "reference"), root, names, advice)
        targets = hash_photos(context, photo_cache(protocol, "target"), root, [c.truth.target for c in cases], advice)

        def embed_people() -> Everybody:
            looking = _looking(protocol)
            return people_of(
                cases,
                setting.embedders,
                embed_photos(context, photo_cache(protocol, "reference"), root, references, looking.embed_references),
                embed_photos(context, photo_cache(protocol, "target"), root, targets, looking.embed_targets),
            )

        setting.photos, setting.people = references | targets, context.resource("people", embed_people, early=True)
        if options.no_clip:
            setting.lacks |= dict.fromkeys(("clip_i", "clip_t"), "--no-clip is given")
        else:
            context.resource("anchors", lambda: _clip_anchors(protocol, root, cases), early=True)
        setting.sign(protocol, cases)


def look(protocol: Bench, trials: Sequence[Trial[Sample]]) -> list[Record]:
    """What an image run keeps of each image: its embeddings by embedder, its boxes and its CLIP cosines."""
    looking, images, records = _looking(protocol), [trial.prediction.upright for trial in trials], []
    for pixels, (faces, embeddings) in zip(images, looking.look(images), strict=True):
        arrays = dict(zip(setting_of(protocol).embedders, embeddings, strict=True))
        records.append(Record(arrays=arrays, facts={"size": pixels.shape[1::-1], "boxes": faces.boxes.tolist()}))
    if looking.clip:
        anchors = protocol.context.resources["anchors"]()
        for trial, record, image in zip(trials, records, looking.clip.embed_images(images), strict=True):
            record.values |= {name: float(metrics.hps(image, own)) for name, own in anchors[trial.case.id].items()}
    return records


def _looking(protocol: Bench) -> "Looking":
    def load() -> "Looking":
        with needing("models", "Scoring images"):
            from vitruv.protocols.multihuman.multiid.looking import Looking
        return Looking(protocol.context, protocol.options)

    return protocol.context.resource("networks", load)()


def _clip_anchors(protocol: Bench, root: Path, cases: Sequence[Case[Sample]]) -> dict[str, dict[str, Array]]:
    """By sample, the CLIP embeddings of its target and its prompt, under the names of their metrics."""
    clip, context, photos = _looking(protocol).clip, protocol.context, setting_of(protocol).photos
    assert clip

    def embed(paths: Sequence[Path]) -> list[list[Array]]:
        return [[row[None]] for row in clip.embed_images([read_image(path) for path in paths])]

    hashes = {case.truth.target: photos[case.truth.target] for case in cases}
    targets = embed_photos(context, Cache.of("references", protocol.version, clip.sha256), root, hashes, embed)
    texts = embed_prompts(protocol, cases, clip.sha256, clip.embed_texts)
    return {c.id: {"clip_i": targets[c.truth.target][0][0], "clip_t": texts[c.truth.prompt]} for c in cases}
