"""What flows through a run: a case is scheduled, a trial of it is found and read, and scoring gives a record."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from vitruv.arrays import Array, ArrayLike, Bools, Floats
from vitruv.formats.numpy_files import Archive, Loaded, Npz
from vitruv.metrics.slips import Probe

Truth = TypeVar("Truth")


class Status(StrEnum):
    OK = "ok"
    MISSING = "missing"
    NAN = "nan"
    INVALID = "invalid"
    CRASH = "crash"
    TIMEOUT = "timeout"
    TERMINATED = "terminated"


@dataclass(slots=True)
class Case(Generic[Truth]):
    """One video, sequence or prompt of the schedule."""

    id: str
    truth: Truth
    """The ground truth, or what stands for it. It is hashed into the signature; a path stands for its file's bytes."""
    cluster: str = ""
    """The unit that intervals resample; the case itself if empty."""
    group: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What a metric's `where` selects by."""
    size: float = 1
    """The frames or questions that a failed trial weighs in a pooled metric. Default: inferred from the others."""
    sizes: Mapping[str, float] = field(default_factory=dict)
    """The same by value, where it is not `size`."""
    seeds: tuple[str, ...] | None = None
    """Only where the ground truth schedules them; otherwise each `--pred` is one."""


@dataclass(slots=True)
class Record:
    """What one trial gave. A failed trial may still have values, such as those of its valid prefix."""

    status: Status = Status.OK
    reason: str = ""
    values: dict[str, float] = field(default_factory=dict)
    items: dict[str, float] = field(default_factory=dict)
    """How many frames or questions a value is the mean of; 1 where it is not given."""
    arrays: dict[str, Array] = field(default_factory=dict)
    """Small arrays for `finalize` and `score_seed`, such as embeddings."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Anything else for them that JSON can hold."""
    warnings: list[str] = field(default_factory=list)
    valid: Bools | None = None
    """For a sequence, which of the case's scheduled frames are scored."""
    extremes: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The lowest and the highest single frame of a value. A verdict fills a rival's missing frames with the worse."""
    probes: tuple[Probe, ...] = ()
    """For a trial that `is_probed`, its errors under the usual slips."""
    undefined: tuple[str, ...] = ()
    """The values of which `add_mean` was given only NaN."""
    averaged: tuple[tuple[str, Floats, float], ...] = field(default=(), compare=False, repr=False)
    """What `add_mean` was given, until the harness has counted the lost frames in it. It is not stored."""

    def add_mean(self, name: str, values: ArrayLike, scale: float = 1.0) -> None:
        """Keep the mean and the number of the `values` that are not NaN. With none, the trial has no such value.

        Their first axis is taken for the frames. A further call with the same name pools its values with these.
        """
        given = np.asarray(values, dtype=np.float64)
        self.averaged += ((name, given, scale),)
        numbers = given.ravel()
        total = float(numbers.sum())
        if math.isnan(total):
            numbers = numbers[~np.isnan(numbers)]
            total = float(numbers.sum())
        if not len(numbers):
            self.undefined += (name,) if given.size else ()
            return
        mean, count, ends = total / len(numbers) * scale, len(numbers), list[float]()
        if count > 1:
            frames = numbers if given.ndim == 1 else _frame_means(given)
            ends = [float(frames.min()) * scale, float(frames.max()) * scale]
        if name in self.values and name in self.items:
            earlier, weight = self.values[name], self.items[name]
            ends += [mean, *self.extremes.get(name, [earlier])]
            mean, count = (mean * count + earlier * weight) / (count + weight), count + int(weight)
        self.values[name], self.items[name] = mean, count
        if ends:
            self.extremes[name] = min(ends), max(ends)


def _frame_means(values: Floats) -> Floats:
    rows = values.reshape(len(values), -1)
    means: Floats = rows.mean(axis=1)
    if np.isnan(means).any():
        return np.nanmean(rows[~np.isnan(rows).all(axis=1)], axis=1)  # type: ignore[no-any-return]
    return means


@dataclass(slots=True)
class Trial(Generic[Truth]):
    """A case and a seed, with files of its own or its part of a shared file. With neither, it is missing."""

    case: Case[Truth]
    seed: str
    files: tuple[Path, ...] = ()
    data: Any = None
    """Plain values, dataclasses or arrays. With the files' bytes, they decide whether a stored record is reused."""
    layout: Any = None
    """The `Layout` that found it."""
    is_probed: bool = False
    """Whether it is one of the few trials on which the usual slips are tried: see `Record.probes`."""
    prediction: Any = None
    """What its layout has read. It is there only while the trial is scored or previewed."""
    _opened: ExitStack | None = None

    @property
    def is_missing(self) -> bool:
        return not self.files and self.data is None

    def archive(self) -> Archive:
        """Its named arrays, from memory or from its `.npz`, which stays open for as long as `prediction` is there."""
        if isinstance(self.data, Loaded):
            return self.data
        return self.opened.enter_context(Npz(self.files[0]))

    @property
    def opened(self) -> ExitStack:
        """For whatever else `prediction` needs to stay open."""
        if self._opened is None:
            self._opened = ExitStack()
        return self._opened

    def release(self) -> None:
        self.prediction = None
        if self._opened is not None:
            self._opened.close()
            self._opened = None


@dataclass(slots=True)
class Result(Generic[Truth]):
    case: Case[Truth]
    seed: str
    record: Record


@dataclass
class SeedScores:
    """What all the results of one seed give together. Each array has an entry for each of those results."""

    figures: dict[str, float] = field(default_factory=dict)
    """By the name of a metric whose reducer is `OF_SEED`. Left out or NaN where it is undefined."""
    influences: dict[str, Floats] = field(default_factory=dict)
    """Each result's influence on a figure, 0 if it has no part in it. Without them, a figure gets no verdict."""
    groups: dict[str, dict[str, float]] = field(default_factory=dict)
    """A figure for each group of the protocol's `Grouping`."""
    values: dict[str, Floats] = field(default_factory=dict)
    """Trial values that depend on the other trials, such as ranks; NaN for none. They go into the records."""
    references: dict[str, dict[str, float]] = field(default_factory=dict)
    """Rows to read the method's against, such as "Real": by metric, on its reported scale."""
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Warnings that name a likely slip: see `Findings.doubts`."""
