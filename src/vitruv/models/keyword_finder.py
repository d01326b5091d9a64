"""Grounding DINO: the boxes of what a word names."""

from collections.abc import Sequence

import numpy as np
from transformers import GroundingDinoForObjectDetection, GroundingDinoProcessor

from vitruv.arrays import Array
from vitruv.formats.images import Pixels
from vitruv.models.pretrained import SAFELY, loading, pinned
from vitruv.models.retinaface import suppress_overlaps
from vitruv.models.torch_runtime import Runtime

LEAST_SCORE = 0.25


class KeywordFinder:
    def __init__(self, name: str, runtime: Runtime) -> None:
        self._runtime = runtime
        with loading("--finder", name, "a Grounding DINO model"):
            self._processor = GroundingDinoProcessor.from_pretrained(name, **pinned(name))
            model = GroundingDinoForObjectDetection.from_pretrained(name, **pinned(name), **SAFELY)
            self._model = model.float().to(runtime.device)

    def __call__(self, pixels: Pixels, keywords: Sequence[str]) -> list[Array | None]:
        return deal(keywords, {word: self._candidates(pixels, word) for word in dict.fromkeys(keywords)})

    def _candidates(self, pixels: Pixels, word: str) -> Array:
        inputs = self._processor(images=pixels, text=f"{word.lower().rstrip('.')}.", return_tensors="pt")
        with self._runtime.running():
            (found,) = self._processor.post_process_grounded_object_detection(
                self._model(**inputs.to(self._runtime.device)), threshold=LEAST_SCORE, target_sizes=[pixels.shape[:2]]
            )
        return np.column_stack([found["scores"].cpu().numpy(), found["boxes"].cpu().numpy()])


def deal(keywords: Sequence[str], candidates: dict[str, Array]) -> list[Array | None]:
    """Each keyword's box or None, from rows of score and box. The surest go first, and no two boxes are one thing."""
    boxes: list[Array | None] = [None] * len(keywords)
    ranked = sorted(((word, row) for word, rows in candidates.items() for row in rows), key=lambda pair: -pair[1][0])
    for word, row in ranked:
        waiting = [index for index, keyword in enumerate(keywords) if keyword == word and boxes[index] is None]
        taken = [box for box in boxes if box is not None]
        if waiting and len(suppress_overlaps(np.array([*taken, row[1:]]))) > len(taken):
            boxes[waiting[0]] = row[1:]
    return boxes
