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
QUOTED = re.compile(r"""(['"`])((?:/|\\\\|[A-Za-z]:)[^'"`\n]{1,4096})\1""")


def without_paths(value: Any, known: Iterable[Path] = ()) -> Any:
    r"""Text, or JSON that holds text, with the folders above each absolute path's last part cut out.

    Nothing shows where a path with spaces ends, unless it is a whole setting, is quoted, or lies under a `known` one.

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
        return {_cut(key, known): _cut(_if_only_a_path(item), known) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, known) for item in value]
    if not isinstance(value, str):
        return value
    if "/" in value or "\\" in value:
        value = known.sub(CUT, value) if known else value
        value = QUOTED.sub(lambda found: f"{found[1]}{_if_only_a_path(found[2])}{found[1]}", value)
        if " " in (home := os.path.expanduser("~")):  # a user's full name, as on Windows
            value = value.replace(home, home.replace(" ", "_"))
        value = FOLDERS.sub(CUT, value)
    return storable(value)


def _if_only_a_path(value: Any) -> Any:
    """A setting or a quotation that is a path and nothing else may hold spaces."""
    if isinstance(value, str) and ": " not in value:
        for path in (PurePosixPath(value), PureWindowsPath(value)):
            if path.is_absolute() and path.name:
                return CUT + path.name
    return value
