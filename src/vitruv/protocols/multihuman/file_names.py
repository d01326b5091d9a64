"""Which file under `--pred` is which sample's image."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from vitruv.errors import counted, listing
from vitruv.formats.files import entries, identifier
from vitruv.formats.images import SUFFIXES, UNREAD_SUFFIXES
from vitruv.harness.contract.findings import Findings

ID = "{id}"
NUMBER = re.compile(r"[0-9]+")


def _usable(pattern: str | None) -> str | None:
    if pattern is None:
        return None
    pattern = identifier(pattern).lower().replace("\\", "/").removeprefix("./")
    if pattern.count(ID) != 1 or set("{}") & set(pattern.replace(ID, "")):
        raise ValueError("it should hold {id} once, as in '{id}_*.png' or '{id}/out.jpg'. Leading zeros need no format")
    if {"", ".", ".."} & set(pattern.split("/")) or "**" in pattern:
        raise ValueError("it should be a path under --pred, with a `*/` for each folder that may have any name")
    if re.search(r"[0-9]\{id\}|\{id\}[0-9]", pattern):
        raise ValueError("{id} stands for a whole number with its leading zeros, so no digit may touch it")
    return pattern


Pattern = Annotated[
    str | None,
    Field(max_length=255, description="The images' paths under --pred, such as '{id}_*.png' or '{id}/out.jpg'."),
    AfterValidator(_usable),
]


def find_images(folder: Path, pattern: str | None, findings: Findings) -> dict[str, Path]:
    """By sample. A file is never chosen among several, nor a sample among the numbers in a name."""
    found: dict[str, Path] = {}
    others, unread = [], {}
    for name, ids in _images(folder, pattern.split("/") if pattern else None):
        if not ids:
            others.append(name)
        elif len(ids) > 1:
            findings.problems.append(
                f"{folder / name} fits --pattern as sample {' and as '.join(ids)}. Spell out what is around {ID}."
            )
        elif name.lower().endswith(UNREAD_SUFFIXES):
            unread[name] = ids[0]
        elif (first := found.setdefault(ids[0], folder / name)) != folder / name:
            advice = "Narrow --pattern, or remove one." if pattern else "Remove one."
            findings.problems.append(f"{first} and {folder / name} are both sample {ids[0]}. {advice}")
    if lost := [name for name, sample in unread.items() if sample not in found]:
        findings.problems.append(
            f"{folder}: the format of {listing(lost)} is not read. Save as PNG, JPEG, WebP or BMP."
        )
    if others:
        why = f"that --pattern {pattern} does not fit" if pattern else "not named by a sample's id, such as 7.png"
        advice = "" if pattern or found else " --pattern reads other names, such as '{id}_*.png'."
        findings.warnings.append(
            f"{folder}: ignoring {counted(len(others), 'image')} {why}: {listing(others)}.{advice}"
        )
    return found


def _images(folder: Path, parts: Sequence[str] | None, ids: Sequence[str] = ()) -> Iterator[tuple[str, Sequence[str]]]:
    """The images as deep as the pattern's `parts` go, each with the samples that it may be."""
    part, *deeper = parts or [""]
    for entry in entries(folder):
        name = identifier(entry.name).lower()
        stem, suffix = os.path.splitext(name)
        fitting = _fitting(name, part, ids) if parts else _fitting(stem.strip(), ID, ids)
        if not deeper and suffix in (*SUFFIXES, *UNREAD_SUFFIXES):
            yield entry.name, fitting or ()
        elif deeper and fitting is not None and os.path.isdir(entry):
            yield from ((f"{entry.name}/{rest}", own) for rest, own in _images(Path(entry.path), deeper, fitting))


def _fitting(name: str, part: str, ids: Sequence[str]) -> Sequence[str] | None:
    """The ids that `name` may hold, or those found so far if `part` has none. None if it does not fit."""
    before, has_id, after = part.replace("[", "[[]").partition(ID)
    if not has_id:
        return ids if fnmatchcase(name, before) else None
    numbers = (
        str(int(number[0]))
        for number in NUMBER.finditer(name)
        if fnmatchcase(name[: number.start()], before) and fnmatchcase(name[number.end() :], after)
    )
    return list(dict.fromkeys(numbers)) or None
