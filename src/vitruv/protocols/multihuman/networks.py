"""The networks of an image run. Importing this module loads torch."""

from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from vitruv.arrays import Array
from vitruv.errors import remedy
from vitruv.formats.images import Pixels, fixed_decoder_settings
from vitruv.harness import Context
from vitruv.models import weights
from vitruv.models.face_crops import align_face
from vitruv.models.face_embedder import FaceEmbedder
from vitruv.models.retinaface import Faces, RetinaFace
from vitruv.models.torch_runtime import Runtime

Model = TypeVar("Model")


class Networks:
    """Every model that cannot be had or loaded goes into the run's problems, so that all are named at once."""

    detector: RetinaFace

    def __init__(self, context: Context, device: str, detector: Path | None) -> None:
        self._findings, self.runtime = context.findings, Runtime.choose(device)
        context.apply(self.runtime.settings)
        context.apply(fixed_decoder_settings)
        self._findings.details["device"] = str(self.runtime.device)
        self.provenance: dict[str, str] = {}
        """What the signature holds of each model."""
        with self._findings.gathering():
            self.detector = self.load("detector", weights.DETECTOR, detector, RetinaFace)

    def load(self, role: str, source: weights.Source, given: Path | None, make: Callable[..., Model]) -> Model:
        with remedy(f"{source.flag} takes a file like {source.file}."):
            found = source.get(given)
            self.provenance[role] = found.sha256
            return make(found.path, self.runtime)

    def load_embedder(self, role: str, given: Path | None, scaling: str) -> FaceEmbedder:
        embedder = self.load(role, weights.EMBEDDER, given, lambda path, runtime: FaceEmbedder(path, runtime, scaling))
        self.provenance[role.replace("embedder", "input", 1)] = embedder.scaling
        return embedder


def aligned_crops(pixels: Pixels, faces: Faces, most: int | None = None) -> list[Pixels]:
    return [align_face(pixels, landmarks) for landmarks in faces.landmarks[:most]]


def embed_groups(embed: Callable[[Sequence[Any]], Array], groups: Sequence[Sequence[Pixels | None]]) -> list[Array]:
    """The embeddings of each group of crops. All go through the model together."""
    ends = np.cumsum([len(group) for group in groups], dtype=int)
    return np.split(embed(list(chain.from_iterable(groups))), ends)[:-1]
