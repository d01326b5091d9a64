"""The splits of InterHuman and of InterEdit3D, which adds a source to each motion, in their official layout."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vitruv.arrays import Array, all_finite
from vitruv.digest import digest
from vitruv.errors import BadFileError
from vitruv.formats.files import files_by_stem, identifier, named
from vitruv.formats.numpy_files import read_numbers
from vitruv.formats.text import read_text
from vitruv.harness import Findings, Workers
from vitruv.protocols.motion.id_lists import kept_cases, list_path, read_list, read_split
from vitruv.protocols.motion.pair_features import View, pair_features

INTERHUMAN = {"target": "motions_processed"}
INTEREDIT = {"source": "motions_source", **INTERHUMAN}
RAW_COLUMNS = np.r_[0:66, 186:312]
LEFT_HIP, RIGHT_HIP = slice(3, 5), slice(6, 8)
"""Their places on the floor."""
SHORTEST, LONGEST = 15, 300


@dataclass(frozen=True)
class Pairs:
    """One case: a two-person motion for each side, and its texts."""

    digest: str
    frames: int
    """Of the shortest motion."""
    files: Mapping[str, list[Path]] = field(compare=False)
    annotation: Path = field(compare=False)

    @property
    def length(self) -> int:
        return min(self.frames, LONGEST)

    @property
    def latest_start(self) -> int:
        return self.frames - self.length

    def features(self, side: str, view: View) -> Array:
        return pair_features(_read_pair(self.files[side])[view.start :][: self.length], view)

    def draw_view(self, generator: np.random.Generator) -> View:
        # As in the official loaders, the last start that would fit is never drawn.
        start = int(generator.integers(max(self.latest_start, 1)))
        return View(start, *(generator.random(2) < 0.5).tolist())

    def read_texts(self) -> list[str]:
        if lines := [line.strip() for line in read_text(self.annotation).split("\n") if line.strip()]:
            return lines
        raise BadFileError(self.annotation, "it holds no text. Write one, or add its id to ignore_list.txt")


def read_pairs(
    root: Path,
    split: str,
    sides: Mapping[str, str],
    wanted: Collection[str] | None,
    workers: Workers,
    findings: Findings,
) -> dict[str, Pairs]:
    """The ids that the official loader keeps. Those that it drops are faults of the data, and are listed."""
    ids, ignored = read_split(root, split), []
    _warn_of_last_line(list_path(root, f"{split}.txt"), findings)
    if os.path.lexists(path := list_path(root, "ignore_list.txt")) and os.path.getsize(path):
        ignored = read_list(path)
        _warn_of_last_line(path, findings)
    annotations = files_by_stem(named(root, "annots"), [".txt"])
    motions = {
        side: [files_by_stem(named(named(root, folder), f"person{person}"), [".npy"]) for person in (1, 2)]
        for side, folder in sides.items()
    }
    skipped = set(ignored)

    def read(name: str) -> Pairs | str | BadFileError:
        if name in skipped:
            return "in ignore_list.txt"
        if name not in annotations:
            return "no annotation file"
        if not all(name in folder for pair in motions.values() for folder in pair):
            return "a motion file is absent"
        return _read_case(
            {side: [folder[name] for folder in pair] for side, pair in motions.items()}, annotations[name]
        )

    found = workers.each(read, [name for name in ids if wanted is None or name in wanted], "Reading the ground truth")
    return kept_cases(root, found, "Repair it, or add its id to ignore_list.txt.", findings)


def _read_case(files: Mapping[str, list[Path]], annotation: Path) -> Pairs | str | BadFileError:
    try:
        motions = [_read_pair(paths) for paths in files.values()]
    except BadFileError:
        return "a motion is unreadable, or is not (T, 312 or more) for both people"
    frames = min(map(len, motions))
    if frames < SHORTEST:
        return f"a motion is under {SHORTEST} frames"
    for paths, pair in zip(files.values(), motions, strict=True):
        for person, path in enumerate(paths):
            if not all_finite(pair[:frames, person]):
                return BadFileError(path, "a value is not finite")
            starts = pair[: max(frames - LONGEST, 0) + 1, person]
            if (blind := (starts[:, LEFT_HIP] == starts[:, RIGHT_HIP]).all(axis=1)).any():
                return BadFileError(path, f"the hips coincide at frame {blind.argmax()}, so the person faces no way")
    return Pairs(digest(*(pair[:frames] for pair in motions)), frames, files, annotation)


def _read_pair(paths: list[Path]) -> Array:
    """(T, 2, 192) float32."""
    people = []
    for path in paths:
        array = read_numbers(path)
        if array.ndim != 2 or array.shape[1] < 312:
            raise BadFileError(path, "it should be an array of shape (T, 312 or more)")
        with np.errstate(over="ignore"):
            people.append(array[:, RAW_COLUMNS].astype(np.float32))
    frames = min(map(len, people))
    return np.stack([person[:frames] for person in people], axis=1)


def _warn_of_last_line(path: Path, findings: Findings) -> None:
    if last := identifier(read_text(path).rpartition("\n")[2]):
        findings.warnings.append(
            f"{path} does not end with a newline, so the official script misses {last}. vitruv does not."
        )
