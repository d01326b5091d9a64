"""From pixels to features. Importing this module loads torch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vitruv import metrics
from vitruv.arrays import Array
from vitruv.errors import remedy
from vitruv.formats.images import Pixels, read_image
from vitruv.harness import Protocol, Record, Status, Trial
from vitruv.models import weights
from vitruv.models.extras import needing
from vitruv.models.face_crops import crop_face
from vitruv.models.face_embedder import FaceEmbedder
from vitruv.models.retinaface import RetinaFace
from vitruv.models.torch_runtime import Runtime
from vitruv.protocols.multihuman.options import MultiHumanOptions
from vitruv.protocols.multihuman.samples import Sample

if TYPE_CHECKING:
    from vitruv.models.hps import Hps

CPU_BATCH, GPU_BATCH = 4, 16


class Networks:
    detector: RetinaFace
    embedder: FaceEmbedder | None = None
    hps: "Hps | None" = None

    def __init__(self, protocol: Protocol[MultiHumanOptions, Sample], *, embeds: bool) -> None:
        """Every model that cannot be had or loaded goes into the protocol's problems."""
        options, findings = protocol.options, protocol.findings
        self._protocol, self.hashes = protocol, dict[str, str]()
        runtime = Runtime.start(options.device, protocol.cleanup)
        gpu = runtime.gpu
        self.batch_size = CPU_BATCH if gpu is None else GPU_BATCH
        findings.details["device"] = str(runtime.device)

        with self._loading("detector", weights.DETECTOR) as find:
            self.detector = RetinaFace(find(options.detector), runtime)
        if embeds:
            with self._loading("embedder", weights.EMBEDDER) as find:
                self.embedder = FaceEmbedder(find(options.embedder), runtime)
        if not options.no_hps:
            with self._loading("hps", weights.HPS) as find:
                path = find(options.hps)
                with needing("models", "HPS"):
                    from vitruv.models.hps import Hps
                self.hps = Hps(path, runtime)
                self.hps.require_vocabulary()
                if not self.hps.is_full_size:
                    findings.warnings.append(f"{path} is not a ViT-H-14, so its `hps` compares with no published one.")

    def embed_references(self, paths: Sequence[Path]) -> Array:
        """Each one's best face, or the whole image if it has none."""
        assert self.embedder
        crops = []
        for pixels in map(read_image, paths):
            crops.append(crop_face(pixels, next(iter(self.detector.detect(pixels).boxes), None)))
        return self.embedder.embed(crops)

    def embed_prompts(self, prompts: Sequence[str]) -> Array:
        assert self.hps
        return self.hps.embed_tokens(self.hps.tokenize(prompts))

    def extract(self, trials: Sequence[Trial[Sample]], prompts: Mapping[str, Array]) -> list[Record]:
        """Only crops and thumbnails are batched, so one full image at a time is in memory."""
        crops: list[Pixels | None] = []
        thumbnails = []

        def look(trial: Trial[Sample]) -> Record:
            pixels = read_image(trial.files[0])
            faces = self.detector.detect(pixels)
            crops.extend(crop_face(pixels, box) for box in faces.boxes if self.embedder)
            if self.hps:
                thumbnails.append(self.hps.transform(pixels))
            facts = {"size": pixels.shape[1::-1], "boxes": faces.boxes.tolist(), "scores": faces.scores.tolist()}
            return Record(facts=facts)

        records = [self._protocol.attempt(look, trial) for trial in trials]
        seen = [(trial, record) for trial, record in zip(trials, records, strict=True) if record.status == Status.OK]
        if self.embedder:
            ends = np.cumsum([len(record.facts["boxes"]) for _, record in seen], dtype=int)
            for (_, record), faces in zip(seen, np.split(self.embedder.embed(crops), ends), strict=False):
                record.arrays["faces"] = faces
        if self.hps and seen:
            for (trial, record), image in zip(seen, self.hps.embed_images(thumbnails), strict=True):
                record.facts["hps"] = float(metrics.hps(image, prompts[trial.case.truth.prompt]))
        return records

    @contextmanager
    def _loading(self, role: str, source: weights.Source) -> Iterator[Callable[[Path | None], Path]]:
        def find(given: Path | None) -> Path:
            found = source.get(given)
            self.hashes[role] = found.sha256
            return found.path

        with (
            self._protocol.findings.gathering(),
            remedy(f"{source.flag} takes a file like {source.file}. If vitruv downloaded this one, delete it."),
        ):
            yield find
