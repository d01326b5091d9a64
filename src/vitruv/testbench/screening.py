"""The stages that a photograph must pass to become a reference face."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from vitruv import metrics
from vitruv.arrays import Array
from vitruv.bench import Detector, Embedder, JudgeJobs
from vitruv.errors import BadFileError, IncompleteError, quoted
from vitruv.formats.files import storable
from vitruv.formats.images import Pixels
from vitruv.harness.contract.settings import Device
from vitruv.harness.contract.workers import Workers
from vitruv.metrics.replies import without_reasoning
from vitruv.models import weights
from vitruv.models.extras import needing
from vitruv.testbench.journal import ERROR, Entry, Journal
from vitruv.testbench.legend import UNPARSED, Cell, Legend
from vitruv.testbench.portraits import read_portrait
from vitruv.testbench.step import JudgedStep

if TYPE_CHECKING:
    from vitruv.models.judge import Judge

RECOGNISABLE = (
    "Is a human face clearly visible in this image: in focus, mostly uncovered, and large enough to tell it from "
    "other faces? Reply with one word, yes or no."
)
BLOCK = 256


@dataclass
class Photo:
    path: Path
    sha256: str
    reason: str = ""
    """Why it is not kept: empty while it is, and `error` while a request about it has no reply."""
    detail: str = ""
    cell: Cell | None = None
    landmarks: list[list[float]] = field(default_factory=list)

    def reject(self, reason: str, detail: str = "") -> None:
        self.reason, self.detail = reason, detail

    def label(self, found: Cell | str, detail: str = "") -> None:
        if isinstance(found, str):
            self.reject(found, detail)
        else:
            self.cell = found


class ScreeningOptions(JudgedStep):
    judge_jobs: JudgeJobs = 8
    same_person: float | None = Field(
        None, gt=-1, lt=1, description="Reject a face whose cosine with a kept one is above this. Default: no test."
    )
    detector: Detector = None
    embedder: Embedder = None
    device: Device = "auto"


class Screening:
    """Each stage looks at the photographs that are still kept, and rejects some."""

    def __init__(self, options: ScreeningOptions, journal: Journal, workers: Workers, cleanup: ExitStack) -> None:
        self._options, self._workers, self._cleanup = options, workers, cleanup
        self._journal = journal
        with needing("models", "Finding faces"):
            from vitruv.models.face_embedder import FaceEmbedder
            from vitruv.models.retinaface import RetinaFace
            from vitruv.models.torch_runtime import Runtime
        runtime = Runtime.start(options.device, cleanup)
        self._weights = {"detector": weights.DETECTOR.get(options.detector)}
        self._detector = RetinaFace(self._weights["detector"].path, runtime)
        if options.same_person is not None:
            self._weights["embedder"] = weights.EMBEDDER.get(options.embedder)
            self._embedder = FaceEmbedder(self._weights["embedder"].path, runtime)

    def count_faces(self, photos: Sequence[Photo]) -> None:
        from vitruv.models.retinaface import PORTRAIT_SIDE

        def detect(_: Photo, pixels: Pixels) -> Entry:
            return {"landmarks": self._detector.find(pixels, PORTRAIT_SIDE).landmarks.tolist()}

        settings = {"detector": self._weights["detector"].sha256, "side": PORTRAIT_SIDE}
        for photo, entry in self._stage("counting faces", settings, photos, lambda: detect, self._workers):
            faces = entry["landmarks"]
            if len(faces) == 1:
                photo.landmarks = faces[0]
            elif faces:
                photo.reject("multiple_faces", f"{len(faces)} faces")
            else:
                photo.reject("no_face")

    def ask_if_recognisable(self, photos: Sequence[Photo]) -> None:
        for photo, reply in self._ask("asking if faces are recognisable", RECOGNISABLE, photos):
            word = re.fullmatch(r"\W*(yes|no)\W*", without_reasoning(reply).lower())
            if not word or word[1] == "no":
                photo.reject("unrecognisable" if word else UNPARSED, _said(reply))

    def ask_for_attributes(self, legend: Legend, photos: Sequence[Photo]) -> None:
        for photo, reply in self._ask("asking for attributes", legend.question(), photos):
            photo.label(legend.parse_reply(without_reasoning(reply)), _said(reply))

    def drop_same_people(self, threshold: float, photos: Sequence[Photo]) -> None:
        from vitruv.models.face_crops import align_face

        def embed(photo: Photo, pixels: Pixels) -> Entry:
            vector = self._embedder.embed_aligned([align_face(pixels, np.array(photo.landmarks))])[0]
            return {"embedding": base64.b64encode(vector.astype("<f4").tobytes()).decode()}

        settings = {role: found.sha256 for role, found in self._weights.items()}
        found = list(self._stage("embedding aligned faces", settings, photos, lambda: embed, self._workers))
        vectors = np.array([np.frombuffer(base64.b64decode(entry["embedding"]), "<f4") for _, entry in found])
        for later, earlier, cosine in repeated_identities(vectors, threshold):
            found[later][0].reject("same_identity", f"cosine {cosine:.3f} with {found[earlier][0].path}")

    def _stage(
        self,
        name: str,
        settings: Entry,
        photos: Sequence[Photo],
        start: Callable[[], Callable[[Photo, Pixels], Entry]],
        workers: Workers,
    ) -> Iterator[tuple[Photo, Entry]]:
        """The entry of each photograph that has one, by hash, so that file names decide nothing."""
        by_hash: Mapping[str, Photo] = {photo.sha256: photo for photo in photos}

        def begin() -> Callable[[str], Entry]:
            work = start()

            def attempt(key: str) -> Entry:
                try:
                    pixels = read_portrait(by_hash[key].path)
                except BadFileError as error:
                    return {ERROR: error.problem, "reason": "unreadable"}
                return work(by_hash[key], pixels)

            return attempt

        for key, entry in self._journal.stage(name, settings, sorted(by_hash), begin, workers).items():
            if ERROR in entry:
                by_hash[key].reject(entry.get("reason", ERROR), entry[ERROR])
            else:
                yield by_hash[key], entry

    def _ask(self, name: str, prompt: str, photos: Sequence[Photo]) -> Iterator[tuple[Photo, str | None]]:
        def start() -> Callable[[Photo, Pixels], Entry]:
            judge = self._judge
            return lambda _, pixels: _reply(judge, pixels, prompt)

        settings = {"judge": self._options.judge, "model": self._options.judge_model, "prompt": prompt}
        workers = replace(self._workers, jobs=self._options.judge_jobs)
        return ((photo, entry["reply"]) for photo, entry in self._stage(name, settings, photos, start, workers))

    @cached_property
    def _judge(self) -> "Judge":
        judge = self._options.connect(self._cleanup)
        from vitruv.models.judge import JudgeError

        try:
            judge.verify()
        except JudgeError as error:
            raise IncompleteError(f"The judge at {judge.url} does not answer: {error}") from None
        return judge


def _reply(judge: "Judge", pixels: Pixels, prompt: str) -> Entry:
    from vitruv.models.judge import JudgeError

    try:
        reply = judge.ask(pixels, prompt)
    except JudgeError as error:
        return {ERROR: str(error)}
    return {"reply": reply and storable(reply)}


def _said(reply: str | None) -> str:
    return "the reply has no text" if reply is None else f"the reply is {quoted(reply, 200)}"


def repeated_identities(vectors: Array, threshold: float) -> Iterator[tuple[int, int, float]]:
    """Each row whose cosine with an earlier row that is itself kept exceeds `threshold`, with that row and cosine."""
    is_kept = np.ones(len(vectors), bool)
    for start in range(0, len(vectors), BLOCK):
        block = metrics.cosine_similarity(vectors[: start + BLOCK], vectors[start : start + BLOCK])
        for row, cosines in enumerate(block, start):
            earlier = np.where(is_kept[:row], cosines[:row], -np.inf)
            if earlier.max(initial=-np.inf) > threshold:
                is_kept[row] = False
                yield row, int(earlier.argmax()), float(earlier.max())
