"""What a protocol declares beyond its measurement: how it is published, its example, and its further files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vitruv.harness.contract.paper import Grouping, PaperTable
from vitruv.harness.contract.trials import Result


@dataclass(frozen=True, kw_only=True)
class About:
    """What tables and the methods paragraph say of the benchmark. A run keeps it, so that it stands alone."""

    citation: str = ""
    """The benchmark's paper. Empty for a protocol that is vitruv's own."""
    bibtex: str = ""
    case_noun: str = "case"
    cluster_noun: str = "cluster"
    released_note: str = "Published tables compare with the released figures."
    paper: tuple[PaperTable, ...] = ()
    grouping: Grouping | None = None


@dataclass(frozen=True)
class Example:
    """Synthetic data, for `vitruv example`."""

    write: Callable[[Path, int, Mapping[str, float]], None]
    """Given a folder, a number of cases and each method's size of error (1 is typical), it writes `folder/gt` and
    `folder/<method>`."""
    paths: Mapping[str, str] = field(default_factory=lambda: {"gt": "gt"})
    """What it writes for each path option but `pred`."""
    cases: int = 24
    """The default number, which gives every main metric a value."""
    options: Mapping[str, str] = field(default_factory=dict)
    """Any other option that scoring it needs."""


@dataclass(frozen=True)
class Exports:
    """Further files for the run folder."""

    patterns: tuple[str, ...]
    """Globs that match every one of them, so that stale ones can be removed."""
    lines: Callable[[Any, Sequence[Result[Any]]], Iterable[tuple[str, Iterable[str]]]]
    """Given the protocol and its results, each file's relative path and its lines."""
