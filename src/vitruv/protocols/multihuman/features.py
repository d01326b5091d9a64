"""Predictions as `features.jsonl` and `references.jsonl`, which need no model."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import LARGEST, Floats, all_finite
from vitruv.digest import digest
from vitruv.errors import BadFileError, SetupError, counted, listing, quoted, remedy
from vitruv.formats.files import MIB, identifier, named
from vitruv.formats.json_lines import read_json_lines
from vitruv.formats.text import lower_keys, read_json
from vitruv.harness import Case, Record, Result, Status, Trial
from vitruv.harness.contract.settings import flag
from vitruv.protocols.multihuman.evidence import Evidence, Features, Reply
from vitruv.protocols.multihuman.samples import MOST_PEOPLE, Sample

FEATURES, REFERENCES, PROVENANCE = "features.jsonl", "references.jsonl", "provenance.json"
PROVENANCE_KEYS = ("task", "detector", "embedder", "hps", "judge", "judge_prompt")
IMAGE_OPTIONS = ("pattern", "portraits", "detector", "embedder", "hps", "judge")

Fault = tuple[Status, str]


@dataclass(frozen=True)
class _Line:
    faces: Floats | Fault
    hps: float | Fault
    reply: Reply


@dataclass
class FeatureFiles(Evidence):
    _lines: dict[tuple[str, str], _Line] = field(default_factory=dict)
    _keys: dict[Path, set[str]] = field(default_factory=dict)
    """Those that any record has, by file."""
    _by_seed: dict[str, dict[str, Floats]] = field(default_factory=dict)

    def locate(self, cases: Sequence[Case[Sample]]) -> list[Trial[Sample]]:
        protocol, options = self.protocol, self.protocol.options
        if unused := [flag(name) for name in IMAGE_OPTIONS if getattr(options, name)]:
            raise SetupError(f"--pred holds {FEATURES}, so no image is read. Leave out {listing(unused)}.")
        self.provenance = _shared_provenance(options.pred)
        has_references = any(os.path.lexists(named(folder, REFERENCES)) for folder in options.pred)
        self.task = options.task or int(self.provenance.get("task") or (1 if has_references else 4))
        if self.task == 4 or not has_references:
            self.lacks["multi_id"] = "Task 4 has no references" if has_references else f"there is no {REFERENCES}"

        for seed, folder in protocol.seeds.items():
            width = None
            if "multi_id" not in self.lacks:
                self._by_seed[seed] = self._read_references(named(folder, REFERENCES), cases)
                width = len(next(iter(self._by_seed[seed].values())))
            self._read_features(named(folder, FEATURES), seed, width, cases)

        if options.no_hps or not self._has("hps"):
            self.lacks["hps"] = "--no-hps is given" if options.no_hps else "no record has `hps`"
        if failed := {case: error for (case, _), line in self._lines.items() if (error := line.reply.error)}:
            self.lacks["action"] = f"the judge failed on {counted(len(failed), 'sample')}, and that is not a score"
            protocol.findings.warnings.append(
                f"Sample {listing(failed)} has a `judge_error` or unusable `answers`, so the action metrics and "
                f"`unified` are unavailable until the judge has answered it: {next(iter(failed.values()))[:300]}"
            )
        elif not self._has("answers"):
            self.lacks["action"] = "no record has `answers`"
        return [
            Trial(case, seed, data=self._fault((case.id, seed)) if (case.id, seed) in self._lines else None)
            for seed in protocol.seeds
            for case in cases
        ]

    def extract(self, trials: Sequence[Trial[Sample]]) -> list[Record]:
        return [Record(*trial.data) for trial in trials]

    def features(self, result: Result[Sample]) -> Features:
        line = self._lines[result.case.id, result.seed]
        assert isinstance(line.faces, np.ndarray)
        known = self._by_seed.get(result.seed)
        references = np.array([known[name] for name in result.case.truth.people]) if known else None
        return Features(line.faces, references, line.hps if isinstance(line.hps, float) else None, line.reply)

    def _has(self, key: str) -> bool:
        without = [path for path, keys in self._keys.items() if key not in keys]
        if without and len(without) < len(self._keys):
            raise SetupError(
                f"No record of {listing(without)} has `{key}`, but those of other seeds do. "
                "What was never measured is not a score of 0: add it there, or remove it from the others."
            )
        return not without

    def _fault(self, key: tuple[str, str]) -> Fault:
        line = self._lines[key]
        parts = [line.faces] if "hps" in self.lacks else [line.faces, line.hps]
        return next((part for part in parts if isinstance(part, tuple)), (Status.OK, ""))

    def _objects(self, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
        skipped = []
        for number, content in read_json_lines(path):
            if content is None:
                skipped.append(number)
            else:
                yield number, lower_keys(content)
        if skipped:
            self.protocol.findings.warnings.append(
                f"{path}: line {listing(skipped)} is not a JSON object, and is skipped."
            )

    def _read_features(self, path: Path, seed: str, width: int | None, cases: Sequence[Case[Sample]]) -> None:
        scheduled, strays, ids = {case.id for case in cases}, [], set()
        first_lines: dict[str, int] = {}
        for number, content in self._objects(path):
            if (index := _index(content.get("idx"))) is not None:
                ids.add(index)
            if index is None or not 0 <= index < self.sample_count:
                strays.append(number)
                continue
            if (first := first_lines.setdefault(str(index), number)) != number:
                raise SetupError(f"{path} lines {first} and {number} are both sample {index}. Remove one.")
            self._keys.setdefault(path, set()).update(content)
            if str(index) not in scheduled:
                continue
            hps = _hps(content.get("hps"))
            if isinstance(hps, float) and abs(hps) > 1.001 and not self.protocol.options.no_hps:
                raise SetupError(f"{path} line {number}: `hps` is {hps:g}. Write the raw cosine, which lies in -1..1.")
            self._lines[str(index), seed] = _Line(_faces(content.get("faces"), width), hps, _reply(content))

        self.require_ids_from_zero(path, ids)
        self.protocol.warn_of_unscheduled(path, first_lines, cases)
        if strays:
            self.protocol.findings.warnings.append(
                f"{path}: line {listing(strays)} has no `idx` from 0 to {self.sample_count - 1}, and is skipped."
            )

    def _read_references(self, path: Path, cases: Sequence[Case[Sample]]) -> dict[str, Floats]:
        people = {name: _compared(name) for case in cases for name in case.truth.people}
        wanted, found, marks = dict.fromkeys(people.values()), dict[str, Floats](), dict[str, str]()
        with remedy("Each reference needs one line with its `path`, as in `people`, and a finite `embedding`."):
            for number, content in self._objects(path):
                if (name := _compared(str(content.get("path")))) not in wanted:
                    continue
                given = content.get("embedding")
                width = len(next(iter(found.values()), given if isinstance(given, list) else ()))
                embedding = _faces([given], width)
                if isinstance(embedding, tuple) or not width:
                    why = embedding[1] if width else "its embedding is empty"
                    raise BadFileError(path, f"line {number} is {quoted(name)}, and {why}")
                if not np.array_equal(found.setdefault(name, embedding[0]), embedding[0]):
                    raise BadFileError(path, f"line {number} gives {quoted(name)} a second, different embedding")
                # Without the hash of its image, only the embedding tells one face, or one embedder, from another.
                is_known = "embedder" in self.provenance and "sha256" in content
                marks[name] = str(content["sha256"]) if is_known else digest(embedding[0])
            if absent := [name for name in wanted if name not in found]:
                broken = listing(number for number, content in read_json_lines(path) if content is None)
                cause = f", and line {broken} is not a JSON object" * bool(broken)
                raise BadFileError(path, f"it lacks {listing(absent)}{cause}")
        self.reference_marks.append({person: marks[name] for person, name in people.items()})
        return {person: found[name] for person, name in people.items()}


def _compared(path: str) -> str:
    return identifier(path).replace("\\", "/")


def _reply(content: dict[str, Any]) -> Reply:
    # A data frame writes NaN where a record had no such key.
    given = (content.get("answers"), content.get("judge_error"))
    text, error = (None if isinstance(value, float) and math.isnan(value) else value for value in given)
    if error is not None:
        return Reply(error=str(error) or "failed")
    if not isinstance(text, str | None):  # as a number, the reply "049" has lost its first answer
        return Reply(error='`answers` should be the raw reply, a string such as "049"')
    return Reply(text)


def _index(given: object) -> int | None:
    if isinstance(given, str) and given.strip().isdecimal() and len(given) < 20:
        return int(given)
    return int(given) if type(given) is int or (isinstance(given, float) and given.is_integer()) else None


def _faces(given: object, width: int | None) -> Floats | Fault:
    """With no `width` there are no references, and only the number of faces matters."""
    if not isinstance(given, list):
        return Status.INVALID, "`faces` is absent or not a list"
    if len(given) > MOST_PEOPLE:
        return Status.INVALID, f"it has {len(given):,} faces, and the limit is {MOST_PEOPLE:,}"
    if width is None:
        return np.zeros((len(given), 0))
    if not all(isinstance(face, list) and len(face) == width for face in given):
        return Status.INVALID, f"an embedding is not a list of {width} numbers, as the references' are"
    if not all(set(map(type, face)) <= {float, int, type(None)} for face in given):
        return Status.INVALID, "an embedding holds something else than numbers"
    with suppress(OverflowError):
        if all_finite(faces := np.array(given, np.float64).reshape(len(given), width)):
            return faces
    return Status.NAN, "an embedding is not finite"


def _hps(given: Any) -> float | Fault:
    if type(given) not in (float, int):
        return (Status.NAN, "`hps` is absent or null") if given is None else (Status.INVALID, "`hps` is not a number")
    return float(given) if abs(given) <= LARGEST else (Status.NAN, "`hps` is not finite")


def _shared_provenance(folders: Sequence[Path]) -> dict[str, str]:
    found = [_read_provenance(named(folder, PROVENANCE)) for folder in folders]
    if any(other != found[0] for other in found):
        raise SetupError(
            f"The {PROVENANCE} of {listing(folders)} differ, but seeds are measured alike. Score them apart."
        )
    return found[0]


def _read_provenance(path: Path) -> dict[str, str]:
    if not os.path.lexists(path):
        return {}
    with remedy("Restore the file that vitruv wrote, or remove it."):
        content = read_json(path, MIB)
        is_sound = isinstance(content, dict) and all(
            k in PROVENANCE_KEYS and isinstance(v, str) for k, v in content.items()
        )
        if not is_sound or content.get("task", "1") not in ("1", "2", "3", "4"):
            raise BadFileError(
                path, f"it should be an object of strings, with keys among {listing(PROVENANCE_KEYS, 9)}"
            )
    return dict(content)
