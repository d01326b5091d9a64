"""Keys, columns and files whose name nearly matches one that vitruv reads, and which would be ignored in silence."""

import os
import re
from collections.abc import Container, Iterable
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path

from vitruv.formats.files import entries

LONGEST_NAME = 64
SHORTEST_FOR_A_TYPO = 5  # `seed` and `speed`, or `q` and `t`, are different names
SHORTEST_FOR_A_QUALIFIER = 4
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")


def near_misses(found: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Each unknown name in `found` that resembles a `known` name which is absent, with that name.

    >>> near_misses(["case", "run_status", "frame_id", "notes"], ["case", "status", "frame_ids"])
    {'run_status': 'status', 'frame_id': 'frame_ids'}
    >>> near_misses(["status", "run_status"], ["status"])
    {}
    """
    return dict(_near_misses(tuple(found), tuple(known)))


def sure_misses(found: Iterable[str], key: str, aliases: Container[str] = ()) -> list[str]:
    """Those near misses of one key that can hardly mean anything else: its typos, and its `aliases` in lower case.

    >>> sure_misses(["Genders", "render", "source_gender", "gender_name"], "gender", ["gender_name"])
    ['Genders', 'gender_name']
    """
    return [
        typed
        for typed in near_misses(found, [key])
        if typed.lower() in aliases or (typed[0].lower() == key[0] and len(typed) <= len(key) + 1)
    ]


def near_miss_warnings(place: object, noun: str, found: Iterable[str], known: Iterable[str]) -> list[str]:
    """A sentence for each of the `near_misses`.

    >>> near_miss_warnings("a.npz", "key", ["frame_id"], ["frame_ids"])
    ['a.npz: the key `frame_id` is ignored. If it is meant as `frame_ids`, rename it.']
    """
    return [f"{place}: {ignored(noun, name, meant)}" for name, meant in near_misses(found, known).items()]


def ignored(noun: str, name: str, meant: str) -> str:
    """The same sentence with no place, for a record's own warnings."""
    return f"the {noun} `{name}` is ignored. If it is meant as `{meant}`, rename it."


def must_rename(noun: str, name: str, meant: str, stake: str) -> str:
    """For a near miss that would change a figure, which no warning makes good. `stake` is what it seems to do."""
    return f"the {noun} `{name}` would be ignored, but it {stake}. Rename it to `{meant}`, or remove it"


def misnamed_files(folder: Path, known: Iterable[str]) -> list[str]:
    """The `near_miss_warnings` of a folder, in which letter case does not matter."""
    if not os.path.isdir(folder):
        return []
    found = [entry.name.lower() for entry in entries(folder)]
    return near_miss_warnings(folder, "file", found, [name.lower() for name in known])


@lru_cache(maxsize=256)  # every file of a prediction has the same keys
def _near_misses(found: tuple[str, ...], known: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    absent = {name: _words(name) for name in known if name not in found}
    pairs = []
    for name in found if absent else ():
        if name in known or len(name) > LONGEST_NAME:
            continue
        words = _words(name)
        meant = [other for other in absent if _is_misspelt(words, absent[other])]
        meant += [other for other in absent if _is_qualified(words, absent[other])]
        if meant:
            pairs.append((name, meant[0]))
    return tuple(pairs)


def _words(name: str) -> list[str]:
    """Without the endings of plurals, which is the commonest slip."""
    return [word.lower().removesuffix("s") or "s" for word in WORD.findall(name)]


def _is_misspelt(words: list[str], known: list[str]) -> bool:
    """The same words in any order, or one letter added, dropped, changed or swapped with its neighbour."""
    typed, meant = "".join(words), "".join(known)
    if typed == meant or sorted(words) == sorted(known):
        return True
    if len(meant) < SHORTEST_FOR_A_TYPO or abs(len(typed) - len(meant)) > 1:
        return False
    if re.sub(r"\D", "", typed) != re.sub(r"\D", "", meant):  # `joints2d` is no slip for `joints3d`
        return False
    same = sum(block.size for block in SequenceMatcher(None, typed, meant).get_matching_blocks())
    return same >= max(len(typed), len(meant)) - 1


def _is_qualified(words: list[str], known: list[str]) -> bool:
    """One more word before or after, as in `run_status`, `cluster_id` and `trials.csv.txt`."""
    return len("".join(known)) >= SHORTEST_FOR_A_QUALIFIER and known in (words[1:], words[:-1])
