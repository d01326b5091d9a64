"""A dataset's list of ids, and the account of those that its official loader drops."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from vitruv.errors import BadFileError, counted, listing
from vitruv.formats.files import identifier, named
from vitruv.formats.text import read_text
from vitruv.harness.contract.findings import Findings

Kept = TypeVar("Kept")


def list_path(root: Path, name: str) -> Path:
    """InterHuman is released with its lists in `split/`, and its loader reads them from the root."""
    places = named(root, name), named(named(root, "split"), name)
    return next(filter(os.path.lexists, places), places[0])


def read_list(path: Path) -> list[str]:
    return [name for line in read_text(path).split("\n") if (name := identifier(line))]


def read_split(root: Path, split: str) -> list[str]:
    ids = read_list(path := list_path(root, f"{split}.txt"))
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise BadFileError(path, f"it lists {listing(repeated)} more than once")
    return ids


def kept_cases(
    root: Path, outcomes: Mapping[str, Kept | str | BadFileError], advice: str, findings: Findings
) -> dict[str, Kept]:
    """Each outcome is a case, or why the official loader drops it, or a fault that would spoil the official numbers."""
    kept, excluded = {}, dict[str, list[str]]()
    for name, outcome in outcomes.items():
        if isinstance(outcome, BadFileError):
            findings.problems.append(f"{outcome}.\n{advice}")
            findings.broken_cases.add(name)
        elif isinstance(outcome, str):
            excluded.setdefault(outcome, []).append(name)
        else:
            kept[name] = outcome
    findings.details["excluded"] = excluded or "none"
    findings.warnings += [
        f"{root}: the schedule leaves out {counted(len(names), 'id')} ({why}): {listing(names)}."
        for why, names in excluded.items()
    ]
    return kept
