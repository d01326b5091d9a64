"""From pixels to `multihuman`'s features. Importing this module loads torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vitruv.arrays import Array
from vitruv.formats.images import Photo, Pixels, read_photo
from vitruv.harness import Context, Record
from vitruv.models import weights
from vitruv.models.extras import needing
from vitruv.models.face_crops import crop_face
from vitruv.models.face_embedder import FaceEmbedder
from vitruv.models.retinaface import PORTRAIT_SIDE, SCENE_SIDE, Faces
from vitruv.protocols.multihuman.networks import Networks, aligned_crops, embed_groups
from vitruv.protocols.multihuman.options import MultiHumanOptions

if TYPE_CHECKING:
    from vitruv.models.hps import Hps


class _Crops(NamedTuple):
    faces: Faces
    aligned: list[Pixels]
    plain: list[Pixels | None]
    official: list[Pixels | None] | None
    """Those that the official code would cut out, if it finds other faces."""


class Looking(Networks):
    embedder: FaceEmbedder | None = None
    hps: "Hps | None" = None

    def __init__(self, context: Context, options: MultiHumanOptions, *, has_references: bool) -> None:
        super().__init__(context, options.device, options.detector)
        self._has_references = has_references
        if has_references or options.embedder:
            with self._findings.gathering():
                self.embedder = self.load_embedder("embedder", options.embedder, options.embedder_input or "auto")
        self._aligner = None if options.no_aligned else self.embedder
        if options.no_aligned and self.embedder:
            self.provenance["input"] = "none"
        if not options.no_hps:
            with self._findings.gathering():
                self.hps = self.load("hps", weights.HPS, options.hps, self._make_hps)

    def look(self, photos: Sequence[Photo]) -> list[Record]:
        """What an image run keeps of each image: its embeddings as arrays, and its boxes as facts."""
        cut = [self._cut(photo, SCENE_SIDE) for photo in photos]
        records = []
        for photo, crops, (plain, aligned, official) in zip(photos, cut, self._embed(cut), strict=True):
            facts = {"size": photo.upright.shape[1::-1], "boxes": crops.faces.boxes.tolist()}
            record = Record(arrays={"faces": plain}, facts=facts | {"scores": crops.faces.scores.tolist()})
            if self._aligner:
                record.arrays["aligned"] = aligned
            if crops.official is not None:
                record.arrays["faces_released"] = official
            records.append(record)
        return records

    def embed_references(self, paths: Sequence[Path]) -> list[tuple[Array, Array, Array]]:
        """Each one's best face: plain, aligned (no row if it has none), and official (no row if that is the same)."""
        cut = []
        for photo in map(read_photo, paths):
            crops = self._cut(photo, PORTRAIT_SIDE, most=1)
            if not crops.plain:
                crops.plain.append(crop_face(photo.upright, None))
            if crops.official == []:
                crops.official.append(crop_face(photo.stored, None))
            cut.append(crops)
        return self._embed(cut)

    def embed_prompts(self, prompts: Sequence[str]) -> Array:
        assert self.hps
        return self.hps.embed_tokens(self.hps.tokenize(prompts))

    def _cut(self, photo: Photo, side: int, most: int | None = None) -> _Crops:
        official = self.detector.detect(photo.stored)
        faces = self.detector.find(photo.upright, side, official if photo.upright is photo.stored else None)
        aligned = aligned_crops(photo.upright, faces, most) if self.embedder else []
        plain = [crop_face(photo.upright, box) for box in faces.boxes[:most]]
        if faces is official:
            return _Crops(faces, aligned, plain, None)
        return _Crops(faces, aligned, plain, [crop_face(photo.stored, box) for box in official.boxes[:most]])

    def _embed(self, cut: Sequence[_Crops]) -> list[tuple[Array, Array, Array]]:
        def count_only(crops: Sequence[Pixels | None]) -> Array:
            return np.zeros((len(crops), 0), np.float32)

        embed = self.embedder.embed if self.embedder and self._has_references else count_only
        unaligned = embed_groups(embed, [group for crops in cut for group in (crops.plain, crops.official or [])])
        aligned = embed_groups(self._aligner.embed_aligned if self._aligner else count_only, [c.aligned for c in cut])
        return list(zip(unaligned[::2], aligned, unaligned[1::2], strict=True))

    def _make_hps(self, path: Path, _: object) -> "Hps":
        with needing("models", "HPS"):
            from vitruv.models.hps import Hps
        hps = Hps(path, self.runtime)
        hps.require_vocabulary()
        if not hps.is_full_size:
            self._findings.warnings.append(
                f"{path.name} is not a ViT-H-14, so its `hps` compares with no published one."
            )
        return hps
