"""D3D-HOI's ground truth: `<group>/<video>/{3d_info.txt, jointstate.txt}`."""

import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vitruv.arrays import LARGEST, Floats
from vitruv.errors import BadFileError, SetupError, counted, quoted
from vitruv.formats.files import MIB, identifier, named, subfolders
from vitruv.formats.tables import is_formatted_number, parse_number
from vitruv.formats.text import read_text
from vitruv.geometry import rotation_from_euler
from vitruv.metrics.articulation import JointType

GROUPS = {
    "dishwasher": "b001",
    "laptop": "b003",
    "microwave": "b004",
    "refrigerator": "b005",
    "trashcan": "b006",
    "washingmachine": "b007",
    "storage_revolute": "b008",
    "oven": "b009",
    "storage_prismatic": "b108",
}
"""Each group, with the prefix of its videos' names."""

LARGEST_ANNOTATION = 16 * MIB
PLAIN_NUMBERS = re.compile(r"(?:-?[0-9]{1,9}(?:\.[0-9]++)?(?:\n|\Z))++")
NON_FINITE = re.compile(r"[-+]?(nan|inf|infinity|[\d.]+e\+?\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Pose:
    rotation: Floats
    translation: Floats
    """cm."""


@dataclass(frozen=True)
class Video:
    group: str
    numbers: Floats
    """Lines 4 to 9: three Euler angles, and the offset in metres."""
    released_numbers: Floats
    """The same as the official evaluator misreads them."""
    dimensions: Floats
    cad: str
    part: int
    state: Floats

    @property
    def joint_type(self) -> JointType:
        return joint_type_of(self.group)

    def pose(self, *, released: bool = False) -> Pose:
        numbers = self.released_numbers if released else self.numbers
        return Pose(rotation_from_euler(numbers[:3]), 100 * numbers[3:])


def joint_type_of(group: str) -> JointType:
    return "prismatic" if group == "storage_prismatic" else "revolute"


def video_folders(root: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for group in subfolders(root):
        for folder in subfolders(group) if group.name.lower() in GROUPS else []:
            if (first := found.setdefault(identifier(folder.name), folder)) != folder:
                raise SetupError(f"{first} and {folder} are the same video. Remove one.")
    return found


def stray_groups(root: Path) -> list[Path]:
    """The folders that hold annotated videos under a name that is no group's."""
    strays = []
    for folder in subfolders(root):
        if folder.name.lower() not in GROUPS:
            with suppress(BadFileError):  # such as lost+found, which is not the user's to read
                if any(os.path.isfile(video / "3d_info.txt") for video in subfolders(folder)):
                    strays.append(folder)
    return strays


def read_video(folder: Path) -> Video:
    path = named(folder, "3d_info.txt")
    lines = read_text(path, LARGEST_ANNOTATION).rstrip().split("\n")
    # The focal lengths are not used, but without them a lost line would make the part index the CAD id.
    if len(lines) < 14:
        raise BadFileError(path, f"it has {counted(len(lines), 'line')}, and should have 14")

    # Lines are read by position: the labels vary between the authors' own tools.
    def value(line: int) -> str:
        return lines[line - 1].rpartition(":")[2].strip()

    def numbers(line: int, count: int, meaning: str) -> list[float]:
        found = [parse_number(part) for part in value(line).strip("[]()").split(",")]
        if len(found) != count or not all(abs(number) <= LARGEST for number in found):
            raise BadFileError(path, f"line {line} is {quoted(lines[line - 1])}, and should be `label: {meaning}`")
        return found

    def digits(line: int, meaning: str) -> str:
        if not re.fullmatch(r"[0-9]{1,18}", value(line)):
            raise BadFileError(path, f"line {line} is {quoted(lines[line - 1])}, and should be `label: {meaning}`")
        return value(line)

    dimensions = np.array(numbers(10, 3, "x,y,z"))
    if dimensions.min() <= 0:
        raise BadFileError(path, f"line 10 is {quoted(lines[9])}, and the object's extents should be positive")
    pose = [numbers(line, 1, "number")[0] for line in range(4, 10)]
    return Video(
        group=folder.parent.name.lower(),
        numbers=np.array(pose),
        released_numbers=np.array([_as_released(value(line)) for line in range(4, 10)]),
        dimensions=dimensions,
        cad=digits(11, "CAD id"),
        part=int(digits(12, "part index")),
        state=_read_states(named(folder, "jointstate.txt")),
    )


def read_focal_length(folder: Path) -> float:
    """In pixels. Only `--consistency` needs it, so a fault in it stops no other run."""
    path = named(folder, "3d_info.txt")
    line = read_text(path, LARGEST_ANNOTATION).split("\n")[12]
    if not 0 < (focal := parse_number(line.rpartition(":")[2].strip())) <= LARGEST:
        raise BadFileError(path, f"line 13 is {quoted(line)}, and should be `label: focal length`")
    return focal


def _as_released(text: str) -> float:
    """The official evaluator sees no exponent, and a sign only on a number with decimals."""
    digits = text.lower().partition("e")[0]
    return parse_number(digits) if digits.partition(".")[2] else abs(parse_number(digits))


def _read_states(path: Path) -> Floats:
    text, states = read_text(path, LARGEST_ANNOTATION), []
    if PLAIN_NUMBERS.fullmatch(text):
        return np.array(text.split(), np.float64)
    for number, line in enumerate(text.split("\n"), start=1):
        state = parse_number(line)
        if abs(state) <= LARGEST:
            states.append(state)
        elif not math.isnan(state) or NON_FINITE.fullmatch(line.strip()):
            raise BadFileError(path, f"line {number} is {quoted(line)}, which is not finite")
        elif is_formatted_number(line.strip()):  # skipping it as text would shift every later frame
            raise BadFileError(path, f"line {number} is {quoted(line)}, and should be one number with a decimal point")
    if not states:
        raise BadFileError(path, "no line is a number")
    return np.array(states)
