"""Who should be where: the order of a sample's people from left to right, and Task 2's regions."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from vitruv.errors import BadFileError, counted, quoted
from vitruv.formats.poses import HeadBox, Pose
from vitruv.formats.text import read_json

PLACES = ("on the left", "in the middle", "on the right")
NAMED_PLACE = re.compile(rf"({'|'.join(PLACES)}) is <img><\|image_(\d{{1,9}})\|></img>")
FARTHEST_EDGE = 4
"""A box may reach out of the image, but a larger coordinate is in pixels."""


@dataclass(frozen=True)
class Regions:
    boxes: tuple[HeadBox, ...]
    """One for each person, as shares of the image's width and height."""
    are_named: bool
    """Whether they are in the order of `people`. Otherwise they run from left to right, and anybody may take any."""


class PoseFile:
    """A `--poses` file. A pose is parsed when it is asked for, so that an odd one costs only its own sample."""

    def __init__(self, path: Path) -> None:
        self._poses = read_json(path)
        if not isinstance(self._poses, dict) or "bodies" in self._poses:
            raise BadFileError(path, "it should be a JSON object that maps each name to a pose, or to a list of poses")

    def pose_of(self, pose_image: str) -> Pose:
        """The pose that a picture shows. A `ValueError` says why there is none."""
        picture = PurePosixPath(pose_image.replace("\\", "/"))
        found = self._listed(picture.stem, picture.suffix)
        start, _, number = picture.stem.rpartition(".")
        if not found and number.isdecimal():  # one of a list, as `vitruv testbench` draws them
            found = self._listed(start, picture.suffix)[int(number) - 1 : int(number)]
        if len(found) != 1:
            raise ValueError(f"--poses has {counted(len(found), 'pose')} for {quoted(picture.stem)}")
        try:
            return Pose.parse(found[0])
        except ValueError as error:
            raise ValueError(f"in the pose {quoted(picture.stem)}, {error}") from None

    def _listed(self, stem: str, suffix: str) -> list[Any]:
        given = self._poses.get(stem) or self._poses.get(stem + suffix) or []
        return given if isinstance(given, list) else [given]


def order_of(entry: dict[str, Any], people: int) -> tuple[int, ...]:
    """Indices into `people`, from left to right, or none. A `ValueError` says what is wrong with the key `order`."""
    if (given := entry.get("order")) is not None:
        if not isinstance(given, list) or any(type(k) is not int for k in given) or sorted(given) != [*range(people)]:
            raise ValueError(f"`order` should list each of 0 to {people - 1} once")
        return tuple(given)
    named = NAMED_PLACE.findall(str(entry.get("omnigen_prompt")))
    order = tuple(int(number) - 1 for _, number in sorted(named, key=lambda pair: PLACES.index(pair[0])))
    is_whole = sorted(order) == [*range(people)] and len({place for place, _ in named}) == people
    return order if is_whole else ()


def regions_of(entry: dict[str, Any], people: int, order: tuple[int, ...], poses: PoseFile | None) -> Regions | None:
    """From the key `boxes`, or else from the heads of the sample's pose. A `ValueError` says why they do not fit."""
    if (given := entry.get("boxes")) is not None:
        if not isinstance(given, list) or len(given) != people or not all(map(_is_box, given)):
            raise ValueError(f"`boxes` should hold {people} of x1, y1, x2, y2, as shares of the width and height")
        return Regions(tuple((float(a), float(b), float(c), float(d)) for a, b, c, d in given), are_named=True)
    if poses is None or not entry.get("pose_image"):
        return None
    heads = poses.pose_of(str(entry["pose_image"]).strip()).head_boxes()
    if len(heads) != people:
        raise ValueError(f"its pose has {counted(len(heads), 'head')} for {people} in `people`")
    if not order:
        return Regions(tuple(heads), are_named=people == 1)
    return Regions(tuple(heads[order.index(person)] for person in range(people)), are_named=True)


def _is_box(given: object) -> bool:
    if not isinstance(given, list) or len(given) != 4 or not all(type(edge) in (int, float) for edge in given):
        return False
    return all(abs(edge) <= FARTHEST_EDGE for edge in given) and given[0] <= given[2] and given[1] <= given[3]
