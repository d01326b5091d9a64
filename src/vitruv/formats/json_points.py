"""Long JSON lists of point sets, such as the hands of a whole benchmark.

Python's own parser would need six times the file's size. Here the list is only cut into its items, which are then
parsed one at a time.
"""

import codecs
import struct
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from vitruv.arrays import Floats
from vitruv.formats.files import GIB, decoding, require_file

LARGEST_LIST = 2 * GIB

Item = msgspec.Raw
"""The text of one JSON value. It is a view that keeps the whole file in memory."""

PointSet = Floats | str | None
"""(N, 3), with NaN for a `null` coordinate, or else what is wrong with an item. `null` itself is None."""

_ITEMS = msgspec.json.Decoder(list[Item])
_POINTS = msgspec.json.Decoder(list[tuple[float, float, float]])
_POINTS_WITH_GAPS = msgspec.json.Decoder(list[tuple[float | None, float | None, float | None]] | None)


def read_items(path: Path) -> list[Item]:
    """The items of a file that is one list. Python's `NaN` and `Infinity` become `null`."""
    require_file(path, LARGEST_LIST)
    with decoding(path, "a JSON list"):
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if b"N" in text or b"I" in text:  # one letter is found many times faster than a word
            for word in (b"NaN", b"-Infinity", b"Infinity"):
                text = text.replace(word, b"null")
        return _ITEMS.decode(text)


def items_of(path: Path, item: Item) -> list[Item]:
    with decoding(path, "a JSON list of lists"):
        return _ITEMS.decode(item)


def point_sets_in(items: Iterable[Item]) -> Iterator[PointSet]:
    for item in items:
        try:
            rows = _POINTS.decode(item)
        except msgspec.ValidationError:
            yield _points_with_gaps(item)
        else:
            # Twice as fast as NumPy's own conversion of nested lists.
            yield np.frombuffer(struct.pack(f"{3 * len(rows)}d", *chain.from_iterable(rows))).reshape(-1, 3).copy()


def _points_with_gaps(item: Item) -> PointSet:
    try:
        rows = _POINTS_WITH_GAPS.decode(item)
    except msgspec.ValidationError as error:
        return f"not a list of [x, y, z] ({error})"
    return None if rows is None else np.array(rows, np.float64)
