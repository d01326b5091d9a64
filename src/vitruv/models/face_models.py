"""`vitruv.FaceModels`: the scorer's detector and embedder, for a user's own code."""

import os
from dataclasses import dataclass
from pathlib import Path

from vitruv.arrays import Array, ArrayLike
from vitruv.formats.images import as_photo, read_image
from vitruv.models import weights
from vitruv.models.extras import needing
from vitruv.models.face_crops import align_face, crop_face

File = str | os.PathLike[str]


@dataclass(frozen=True)
class EmbeddedFaces:
    """An image's M faces, the most certain first. Positions are in pixels, and embeddings are not normalised."""

    boxes: Array
    """(M, 4): x1, y1, x2, y2."""
    landmarks: Array
    """(M, 5, 2)."""
    scores: Array
    aligned: Array
    """(M, D), as `multi_id_aligned` and `multiid` use them."""
    unaligned: Array
    """(M, D), as `multi_id` uses them."""


class FaceModels:
    """The arguments are the options of `vitruv score multihuman`. It needs the `models` extra."""

    def __init__(
        self,
        *,
        detector: File | None = None,
        embedder: File | None = None,
        embedder_input: str = "auto",
        device: str = "auto",
    ) -> None:
        with needing("models", "FaceModels"):
            from vitruv.models.face_embedder import FaceEmbedder
            from vitruv.models.retinaface import RetinaFace
            from vitruv.models.torch_runtime import Runtime
        self._runtime = runtime = Runtime.choose(str(device), quiet=True)
        with runtime.settings():
            self._detector = RetinaFace(weights.DETECTOR.get(_path(detector)).path, runtime)
            self._embedder = FaceEmbedder(weights.EMBEDDER.get(_path(embedder)).path, runtime, embedder_input)

    def embed(self, image: File | ArrayLike, *, reference: bool = False) -> EmbeddedFaces:
        """`image` is a file, a PIL image, or an array or tensor that is uint8 or in 0..1.

        A `reference` is a photo of one person, in which the detector looks for a larger face.
        """
        from vitruv.models.retinaface import PORTRAIT_SIDE, SCENE_SIDE

        is_file = isinstance(image, str | os.PathLike)
        pixels = read_image(Path(image).expanduser()) if is_file else as_photo(image).upright
        with self._runtime.settings():
            faces = self._detector.find(pixels, PORTRAIT_SIDE if reference else SCENE_SIDE)
            aligned = self._embedder.embed_aligned([align_face(pixels, points) for points in faces.landmarks])
            unaligned = self._embedder.embed([crop_face(pixels, box) for box in faces.boxes])
        return EmbeddedFaces(faces.boxes, faces.landmarks, faces.scores, aligned, unaligned)


def _path(given: File | None) -> Path | None:
    return None if given is None else Path(given).expanduser()
