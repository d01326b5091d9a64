"""The networks that find regions."""

from functools import cached_property
from os import PathLike
from pathlib import Path

import torch

from vitruv.arrays import Array
from vitruv.formats.images import Pixels
from vitruv.isolation.options import FINDER, SEGMENTER
from vitruv.isolation.regions import Detect, Segment
from vitruv.isolation.subjects import Embed, Find
from vitruv.models import weights
from vitruv.models.face_crops import crop_face
from vitruv.models.face_embedder import FaceEmbedder
from vitruv.models.retinaface import RetinaFace
from vitruv.models.torch_runtime import Runtime


class Vision:
    """`detect`, `segment`, `embed` and `find`, each downloaded and loaded when it is first named.

    The detector and the embedder are the scorer's, unless files are given.
    """

    def __init__(
        self,
        device: str | torch.device = "auto",
        *,
        detector: str | PathLike[str] | None = None,
        embedder: str | PathLike[str] | None = None,
        segmenter: str = SEGMENTER,
        finder: str = FINDER,
    ) -> None:
        # Without the scorer's settings of threads and precision, which would slow the generator down.
        self.runtime = Runtime.choose(str(device))
        self._detector, self._embedder = (Path(path) if path else None for path in (detector, embedder))
        self._segmenter, self._finder = segmenter, finder

    @cached_property
    def detect(self) -> Detect:
        detector = RetinaFace(weights.DETECTOR.get(self._detector).path, self.runtime)
        return lambda pixels: detector.find(pixels).boxes

    @cached_property
    def embed(self) -> Embed:
        model = FaceEmbedder(weights.EMBEDDER.get(self._embedder).path, self.runtime)

        def embed(pixels: Pixels, boxes: Array) -> Array:
            return model.embed([crop_face(pixels, box) for box in boxes])

        return embed

    @cached_property
    def segment(self) -> Segment:
        from vitruv.models.segmenter import Segmenter

        return Segmenter(self._segmenter, self.runtime)

    @cached_property
    def find(self) -> Find:
        from vitruv.models.keyword_finder import KeywordFinder

        return KeywordFinder(self._finder, self.runtime)
