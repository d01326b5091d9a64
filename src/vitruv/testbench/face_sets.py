"""The official bench's faces, picked out of three data sets on the Hugging Face hub."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vitruv.errors import BadFileError, IncompleteError, SetupError, counted, listing
from vitruv.formats.text import read_json
from vitruv.harness.contract.workers import Workers
from vitruv.models.extras import needing
from vitruv.testbench.outputs import save, save_json
from vitruv.testbench.portraits import jpeg_bytes

SIDE, PILLOWS_QUALITY = 512, 75
"""As in the official script. The references' embeddings depend on them."""
MOST_WAITS, USUAL_WAIT, LONGEST_WAIT = 5, 60, 600
"""After a 429, in seconds."""


@dataclass(frozen=True)
class FaceSet:
    repository: str
    splits: tuple[str, ...]
    column: str
    number: Callable[[int, Mapping[str, Any]], int]
    """Of a face, from its position in the stream and its row."""


FACE_SETS = {
    "celeba_hq": FaceSet("FrsECM/CelebAHQ_mask", ("train", "test"), "image", lambda _, row: int(row["image_id"])),
    "ffhq": FaceSet("bitmind/ffhq-256", ("train",), "image", lambda position, _: position),
    "sfhq": FaceSet(
        "canva999888/SFHQ-Tiny-512-Part1", ("validation",), ".jpg", lambda _, row: int(row["__key__"].split("_")[2])
    ),
}


class _RateLimitError(IncompleteError):
    seconds: int


def import_datasets() -> Any:
    with needing("generate", "Fetching the faces"):
        import datasets
    return datasets


class Picking:
    """One data set, read a shard at a time. A file notes each finished shard, so that none is read twice."""

    def __init__(self, source: FaceSet, paths: Mapping[int, Path], notes: Path) -> None:
        """`paths` has the file of each face of the bench, by its number."""
        self._source, self._paths, self._notes = source, paths, notes
        self._wanted = {number for number, path in paths.items() if not os.path.isfile(path)}
        self._shards: dict[str, Any] = {}
        """Each one's number of `rows`, and the `faces` of the bench that it holds."""
        with suppress(BadFileError):
            self._shards = read_json(notes)

    def run(self, workers: Workers) -> None:
        if not self._wanted:
            return
        name = self._source.repository
        with workers.progress(f"Fetching faces from {name}", len(self._wanted)) as advance:
            for waits in range(MOST_WAITS + 1):
                try:
                    self._read_on(advance)
                    break
                except _RateLimitError as error:
                    if waits == MOST_WAITS or error.seconds > LONGEST_WAIT:
                        raise
                    print(f"The hub limits requests. Continuing in {error.seconds} s.", file=sys.stderr, flush=True)
                    time.sleep(error.seconds)
        if lost := sorted(self._paths[number].name for number in self._wanted):
            self._notes.unlink(missing_ok=True)  # the data set may be repaired, and should then be read anew
            raise SetupError(
                f"{name} no longer has {counted(len(lost), 'face')} of the bench: "
                f"{listing(lost)}. The bench pins no revision of it."
            )

    def _read_on(self, advance: Callable[[int], None]) -> None:
        start = 0
        for name, shard in self._each_shard():
            if name not in self._shards or self._wanted & set(self._shards[name]["faces"]):
                rows, faces = 0, []
                for row in self._rows(shard):
                    number = self._source.number(start + rows, row)
                    rows += 1
                    if number in self._paths:
                        faces.append(number)
                    if number in self._wanted:
                        self._save(number, row[self._source.column])
                        advance(1)
                        if not self._wanted:
                            return
                self._shards[name] = {"rows": rows, "faces": faces}
                save_json(self._notes, self._shards, indent=None)
            start += self._shards[name]["rows"]

    def _each_shard(self) -> Iterator[tuple[str, Any]]:
        datasets = import_datasets()
        for split in self._source.splits:
            with self._reading():
                stream = datasets.load_dataset(self._source.repository, split=split, streaming=True).decode(False)
            for index in range(stream.num_shards):
                yield f"{split} {index + 1} of {stream.num_shards}", stream.shard(stream.num_shards, index)

    def _rows(self, shard: Any) -> Iterator[Mapping[str, Any]]:
        with self._reading():
            yield from shard

    def _save(self, number: int, cell: Mapping[str, Any]) -> None:
        with self._reading():
            image = import_datasets().Image().decode_example(cell)
        save(self._paths[number], jpeg_bytes(image.resize((SIDE, SIDE)).convert("RGB"), PILLOWS_QUALITY))
        self._wanted.remove(number)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the hub, two HTTP libraries and Arrow, with no common base
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            problem = f"{self._source.repository} could not be read to its end: {cause}"
            if (seconds := _asked_wait(error)) is None:
                raise IncompleteError(problem) from None
            limit = _RateLimitError(problem)
            limit.seconds = seconds
            raise limit from None


def _asked_wait(error: BaseException | None) -> int | None:
    """In seconds, if a 429 caused the error. `datasets` wraps the hub's errors in its own."""
    while error is not None:
        response = getattr(error, "response", None)
        if response is not None and response.status_code == 429:
            asked = response.headers.get("Retry-After", "")
            return int(asked) if asked.isdecimal() else USUAL_WAIT
        error = error.__cause__ or error.__context__
    return None
