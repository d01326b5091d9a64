"""The files that stand in for images, as both protocols read and write them: JSON lines of embeddings."""

import math
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from vitruv.arrays import LARGEST, Array, Floats, all_finite
from vitruv.errors import BadFileError, SetupError, listing, remedy
from vitruv.formats.files import MIB, named
from vitruv.formats.json_lines import read_json_lines
from vitruv.formats.near_misses import misnamed_files, near_miss_warnings
from vitruv.formats.text import lower_keys, read_json
from vitruv.harness import Findings, Options, Status, Trial
from vitruv.harness.contract.settings import flag

FEATURES, REFERENCES, PROVENANCE, PHOTOS = "features.jsonl", "references.jsonl", "provenance.json", "photos.json"
EXPORTED = tuple(folder + name for folder in ("", "seed*/") for name in (FEATURES, REFERENCES, PROVENANCE, PHOTOS))
MOST_FACES = 1000


class UnusableError(Exception):
    """A value of a record fails its sample."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Vectors:
    """A JSON list of vectors. What is wrong with it counts only once `checked` needs its numbers."""

    count: int | None
    """None if it is no list."""
    values: Floats | None = None
    """None unless it holds lists of numbers, all of one length."""

    @classmethod
    def parse(cls, given: object) -> "Vectors":
        if not isinstance(given, list):
            return cls(None)
        if not all(isinstance(row, list) and set(map(type, row)) <= {float, int, type(None)} for row in given):
            return cls(len(given))
        if len({len(row) for row in given}) > 1:
            return cls(len(given))
        with suppress(OverflowError):
            return cls(len(given), np.array(given, np.float64))
        return cls(len(given), np.full((len(given), len(given[0])), np.inf))

    def checked(self, key: str, width: int | None, count: int | None = None) -> Floats:
        """(count, width). With a `width` of 0 only their number matters, and with None they may have any."""
        if self.count is None:
            raise UnusableError(Status.INVALID, f"`{key}` is absent or not a list")
        if self.count > MOST_FACES:
            raise UnusableError(Status.INVALID, f"it has {self.count:,} faces, and the limit is {MOST_FACES:,}")
        if count not in (None, self.count):
            raise UnusableError(Status.INVALID, f"`{key}` has {self.count} entries, and `faces` has {count}")
        if width == 0 or not self.count:
            return np.zeros((self.count, width or 0))
        if self.values is None or not self.values.size or width not in (None, self.values.shape[1]):
            wanted = f"{width} numbers" if width else "numbers, as long as the others"
            raise UnusableError(Status.INVALID, f"an entry of `{key}` is not a list of {wanted}")
        if not all_finite(self.values):
            raise UnusableError(Status.NAN, f"an entry of `{key}` is not finite")
        return self.values


def is_null(value: object) -> bool:
    """A data frame writes NaN where a record had no such key."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def cosine_of(line: Mapping[str, Any], key: str) -> float:
    if (given := line.get(key)) is None:
        raise UnusableError(Status.NAN, f"`{key}` is absent or null")
    if type(given) not in (float, int):
        raise UnusableError(Status.INVALID, f"`{key}` is not a number")
    if not abs(given) <= LARGEST:
        raise UnusableError(Status.NAN, f"`{key}` is not finite")
    return float(given)


def require_raw_cosine(line: Mapping[str, Any], key: str, where: str) -> None:
    with suppress(UnusableError):
        if abs(value := cosine_of(line, key)) > 1.001:
            raise SetupError(f"{where}: `{key}` is {value:g}. Write the raw cosine, which lies in -1..1.")


def holds_features(place: Path) -> bool:
    return os.path.lexists(named(place, FEATURES))


def require_features_alone(options: Options, image_options: Sequence[str], findings: Findings) -> None:
    with_features = [place for place in options.pred if holds_features(place)]
    if len(with_features) < len(options.pred):
        raise SetupError(f"Only {listing(with_features)} holds {FEATURES}. Give every seed in the same form.")
    if unused := [flag(name) for name in image_options if getattr(options, name)]:
        raise SetupError(f"--pred holds {FEATURES}, so no image is read. Leave out {listing(unused)}.")
    for place in options.pred:
        findings.warnings += misnamed_files(place, (FEATURES, REFERENCES))


def every_seed_has(options: Options, trials: Sequence[Trial[Any]], key: str, *equivalents: str) -> bool:
    """Whether a record of each seed has the key. It is a fault if only some seeds have it."""
    seeds = dict.fromkeys(trial.seed for trial in trials)
    having = {trial.seed for trial in trials if trial.data.keys() & {key, *equivalents}}
    without = [named(options.pred[int(seed)], FEATURES) for seed in seeds if seed not in having]
    if having and without:
        raise SetupError(
            f"No record of {listing(without)} has `{key}`, but those of other seeds do. "
            "What was never measured is not a score of 0: add it there, or remove it from the others."
        )
    return not without


def holds_references(options: Options) -> bool:
    """As embeddings, or as the hashes by which the cache finds them."""
    return any(os.path.lexists(named(place, name)) for place in options.pred for name in (REFERENCES, PHOTOS))


def read_objects(path: Path, known: Collection[str], findings: Findings) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line by number, with those of its keys that are `known`. What is skipped is warned of."""
    skipped, keys = [], dict[str, None]()
    for number, content in read_json_lines(path):
        if content is None:
            skipped.append(number)
            continue
        content = lower_keys(content)
        keys |= dict.fromkeys(content)
        yield number, {key: content[key] for key in known if key in content}
    findings.warnings += near_miss_warnings(path, "key", keys, known)
    if skipped:
        findings.warnings.append(f"{path}: line {listing(skipped)} is not a JSON object, and is skipped.")


def lacking(path: Path, names: Sequence[str]) -> BadFileError:
    broken = listing(number for number, content in read_json_lines(path) if content is None)
    cause = f", and line {broken} is not a JSON object" if broken else ""
    return BadFileError(path, f"it lacks {listing(names)}{cause}")


def read_provenance(places: Sequence[Path], keys: str) -> dict[str, str]:
    """What made the features of a run, which all its seeds share. Its keys match the pattern `keys`."""
    found = [read_strings(named(place, PROVENANCE), keys) for place in places]
    if any(other != found[0] for other in found):
        raise SetupError(
            f"The {PROVENANCE} of {listing(places)} differ, but seeds are measured alike. Score them apart."
        )
    return found[0]


def read_strings(path: Path, keys: str = ".*") -> dict[str, str]:
    """A JSON object that vitruv has exported, or nothing if there is no such file."""
    if not os.path.lexists(path):
        return {}
    with remedy("Restore the file that vitruv wrote, or remove it."):
        content = read_json(path, 256 * MIB)
        if not isinstance(content, dict) or not all(isinstance(value, str) for value in content.values()):
            raise BadFileError(path, "it should be an object of strings")
        if unknown := [key for key in content if not re.fullmatch(keys, key, re.DOTALL)]:
            raise BadFileError(path, f"vitruv writes no {listing(unknown)} there")
    return content


def seed_folders(seeds: Sequence[str]) -> dict[str, str]:
    """Where in a run each seed's files go. They are numbered, since an `Evaluator`'s seeds may have any name."""
    distinct = list(dict.fromkeys(seeds))
    return {seed: f"seed{number}/" if len(distinct) > 1 else "" for number, seed in enumerate(distinct)}


def json_line(content: Mapping[str, object]) -> str:
    return to_json(content, fallback=np.ndarray.tolist).decode()


def shortened(embeddings: Array) -> Floats:
    """Float32 values at the nine digits that they have. Their JSON is then half as long, and reads back the same."""
    wide = embeddings.astype(np.float64)
    largest = np.abs(wide).max(axis=-1, keepdims=True, initial=1e-12)
    scale = 10.0 ** (8 - np.floor(np.log10(largest)))
    return np.asarray(np.rint(wide * scale) / scale)
