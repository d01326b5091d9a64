"""From pixels to `multiid`'s features. Importing this module loads torch."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vitruv.arrays import Array
from vitruv.formats.images import Pixels, read_image
from vitruv.harness import Context
from vitruv.models.extras import needing
from vitruv.models.retinaface import PORTRAIT_SIDE, SCENE_SIDE, Faces
from vitruv.protocols.multihuman.multiid.options import DEFAULT_CLIP, MultiIdOptions
from vitruv.protocols.multihuman.networks import Networks, aligned_crops, embed_groups

if TYPE_CHECKING:
    from vitruv.models.clip import Clip

PADDING = 1.5


class Looking(Networks):
    clip: "Clip | None" = None

    def __init__(self, context: Context, options: MultiIdOptions) -> None:
        super().__init__(context, options.device, options.detector)
        self._embedders = []
        for name, (path, scaling) in options.embedders.items():
            with self._findings.gathering():
                self._embedders.append(self.load_embedder(f"embedder_{name}", path, scaling))
        if not options.no_clip:
            with self._findings.gathering():
                with needing("models", "CLIP"):
                    from vitruv.models.clip import Clip
                self.clip = Clip(options.clip or DEFAULT_CLIP, self.runtime)
                self.provenance["clip"] = self.clip.sha256

    def look(
        self, images: Iterable[Pixels], side: int = SCENE_SIDE, most: int | None = None
    ) -> list[tuple[Faces, tuple[Array, ...]]]:
        """Each image's faces, and their embeddings by each embedder. All share one detection and one crop."""
        found, crops = [], []
        for pixels in images:
            found.append(self.detector.find(pixels, side))
            crops.append(aligned_crops(pixels, found[-1], most))
        embedded = [embed_groups(embedder.embed_aligned, crops) for embedder in self._embedders]
        return list(zip(found, zip(*embedded, strict=True), strict=True))

    def embed_references(self, paths: Sequence[Path]) -> list[tuple[Array, ...]]:
        squares = (padded(read_image(path)) for path in paths)
        return [embeddings for _, embeddings in self.look(squares, PORTRAIT_SIDE, most=1)]

    def embed_targets(self, paths: Sequence[Path]) -> list[tuple[Array, ...]]:
        return [embeddings for _, embeddings in self.look(map(read_image, paths))]


def padded(pixels: Pixels) -> Pixels:
    """In the middle of a black square. The bench's references are cut so close that a detector would miss them."""
    height, width = pixels.shape[:2]
    side = int(PADDING * max(height, width))
    top, left = (side - height) // 2, (side - width) // 2
    return np.pad(pixels, ((top, side - height - top), (left, side - width - left), (0, 0)))
