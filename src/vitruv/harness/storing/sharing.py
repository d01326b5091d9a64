"""A run is passed on, and an absolute path tells of its author and their machine. Only its last part is kept."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from vitruv.formats.files import storable

CUT = ".../"
PART = r"""[^\s/\\'"`<>|]+"""
FOLDERS = re.compile(
    rf"""(?:^|(?<=[\s'"`(\[{{=,;])|(?<=file://)|(?<=\w:)(?!//))"""  # where a path may begin: not in "m/s" or a URL
    rf"(?:/+(?:{PART}/+)+|(?:[A-Za-z]:|\\\\?)[\\/]+(?:{PART}[\\/]+)+)(?={PART})"
)
MOST_CHARACTERS = 4096


def without_paths(value: Any, known: Iterable[Path] = ()) -> Any:
    r"""Text, or JSON that holds text, with the folders above each absolute path's last part cut out.

    Nothing shows where a path with spaces ends, unless it is the whole text or lies under one that is `known`.

    >>> without_paths({"gt": "/home/ann/my data/gt", "why": [r"C:\ann\a.npz: 3 m/s, see http://host/v1/x"]})
    {'gt': '.../gt', 'why': ['.../a.npz: 3 m/s, see http://host/v1/x']}
    >>> without_paths("/home/ann/my data/gt/a.npz: it is empty", [Path("/home/ann/my data/gt")])
    '.../gt/a.npz: it is empty'
    """
    places = {Path(resolve(path)).parent for path in known for resolve in (os.path.abspath, os.path.realpath)}
    folders = [f"{place}{os.sep}" for place in places if place != place.parent]
    spelled = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    return _cut(value, re.compile(rf"(?<![\w./\\])(?:{spelled})") if folders else None)


def _cut(value: Any, known: re.Pattern[str] | None) -> Any:
    if isinstance(value, dict):
        return {_cut(key, known): _cut(item, known) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, known) for item in value]
    return storable(_cut_text(value, known)) if isinstance(value, str) else value


def _cut_text(value: str, known: re.Pattern[str] | None) -> str:
    if "/" not in value and "\\" not in value:
        return value
    if known:
        value = known.sub(CUT, value)
    if ": " not in value and ", " not in value and len(value) <= MOST_CHARACTERS:  # it may be a path and nothing else
        for path in (PurePosixPath(value), PureWindowsPath(value)):
            if path.is_absolute():
                return CUT + path.name
    return FOLDERS.sub(CUT, value)
