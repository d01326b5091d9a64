"""A result file's lines."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vitruv.errors import SetupError, listing
from vitruv.formats.files import files_by_stem
from vitruv.formats.tables import SEPARATORS, column_key
from vitruv.formats.text import read_text

COLUMNS = ("scene_id", "im_id", "obj_id", "score", "r", "t", "time")
TIMES_AGREE_WITHIN = 0.001

Key = tuple[int, ...]
"""A scene and an image, and for a target of localization an object too."""


class Estimate(NamedTuple):
    target: Key
    score: float
    pose: tuple[float, ...]
    """`[R | t]`, row by row."""
    time: float


@dataclass
class Results:
    estimates: list[Estimate] = field(default_factory=list)
    """In the order of their lines."""
    times: dict[Key, list[float]] = field(default_factory=dict)
    unparsed: list[int] = field(default_factory=list)

    def time_per_image(self) -> float | str:
        """Over the images in the file, or why there is none."""
        if not all(0 <= time < math.inf for times in self.times.values() for time in times):
            return "a time is negative or not finite, which means unknown"
        if self.images_with_unlike_times():
            return "the times within an image differ"
        return float(np.mean([times[0] for times in self.times.values()])) if self.times else "there is no estimate"

    def images_with_unlike_times(self) -> list[str]:
        return [
            f"{scene}/{image}"
            for (scene, image), times in self.times.items()
            if any(abs(time - times[0]) > TIMES_AGREE_WITHIN for time in times)
        ]


def case_name(key: Key) -> str:
    return "/".join(f"{number:06d}" for number in key)


def case_key(name: str) -> Key | None:
    """Of a case's id, or of its file's name, which has `_` for each slash.

    >>> case_key("000002/3"), case_key("2_3_1"), case_key("ours")
    ((2, 3), (2, 3, 1), None)
    """
    match = re.fullmatch(r"(\d{1,10})[/_](\d{1,10})(?:[/_](\d{1,10}))?", name)
    return tuple(int(number) for number in match.groups() if number) if match else None


def result_file(given: Path) -> Path | None:
    """None for a folder of arrays, as `vitruv.save` writes it."""
    if not os.path.isdir(given):
        return given
    found = list(files_by_stem(given, [".csv"]).values())
    if any(map(case_key, files_by_stem(given, [".npz"]))):
        if found:
            raise SetupError(f"--pred {given} holds both saved poses and {listing(found)}. Give each its own place.")
        return None
    if len(found) != 1:
        raise SetupError(f"--pred {given} holds {listing(found) or 'no .csv'}. Name one METHOD_DATASET-SPLIT.csv.")
    return found[0]


def read_results(path: Path) -> Results:
    """`read_table` will not do: the header is optional, and a broken line must cost only itself."""
    results, header = Results(), list(COLUMNS)
    for number, line in enumerate(read_text(path).replace('"', "").replace("\u2212", "-").split("\n"), start=1):
        if estimate := _estimate(line, header):
            results.estimates.append(estimate)
            results.times.setdefault(estimate.target[:2], []).append(estimate.time)
        elif names := _header(line):
            header = names
        elif line.strip(f" {SEPARATORS}"):
            results.unparsed.append(number)
    return results


def _header(line: str) -> list[str] | None:
    rows = ([column_key(cell) for cell in line.split(separator)] for separator in SEPARATORS)
    return next((names for names in rows if all(names.count(column) == 1 for column in COLUMNS)), None)


def _estimate(line: str, header: Sequence[str]) -> Estimate | None:
    for separator in SEPARATORS:
        cells = [cell.replace(",", ".") for cell in line.split(separator)]
        if "".join(cells[len(header) :]).strip():
            continue
        with suppress(ValueError, IndexError):
            scene, image, obj, score, rotation, translation, time = (cells[header.index(name)] for name in COLUMNS)
            (a, b, c, d, e, f, g, h, i), (x, y, z) = rotation.split(), translation.split()
            pose = tuple(map(float, (a, b, c, x, d, e, f, y, g, h, i, z)))
            return Estimate((_id(scene), _id(image), _id(obj)), float(score), pose, float(time))
    return None


def _id(cell: str) -> int:
    if not (number := float(cell)).is_integer() or abs(number) >= 2**31:
        raise ValueError("an id is not a whole number")
    return int(number)
