"""What flows through a run: a case is scheduled, a trial of it is located, and a record is extracted from that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from vitruv.arrays import Array, ArrayLike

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
    """The frames or questions that a failed trial weighs in a pooled metric."""
    sizes: Mapping[str, float] = field(default_factory=dict)
    """The same by value, where it is not `size`."""
    seeds: tuple[str, ...] | None = None
    """Only where the ground truth schedules them; otherwise each `--pred` is one."""


@dataclass(slots=True)
class Trial(Generic[Truth]):
    """A case and a seed, with files of its own or its part of a shared file. With neither, it is missing."""

    case: Case[Truth]
    seed: str
    files: tuple[Path, ...] = ()
    data: Any = None
    """Plain values, dataclasses or arrays. With the files' bytes, they decide whether a stored record is reused."""

    @property
    def is_missing(self) -> bool:
        return not self.files and self.data is None


@dataclass(slots=True)
class Record:
    """What one trial gave. A failed trial may still have values, such as those of its valid prefix."""

    status: Status = Status.OK
    reason: str = ""
    values: dict[str, float] = field(default_factory=dict)
    items: dict[str, float] = field(default_factory=dict)
    """How many frames or questions a value is the mean of; 1 where it is not given."""
    arrays: dict[str, Array] = field(default_factory=dict)
    """Small arrays for `finalize` and set-level metrics, such as embeddings."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Anything else for `finalize` that JSON can hold."""
    warnings: list[str] = field(default_factory=list)

    def add_mean(self, name: str, values: ArrayLike, scale: float = 1.0) -> None:
        """Keep the mean and the number of the `values` that are not NaN. With none, the trial has no such value."""
        numbers = np.asarray(values, dtype=np.float64).ravel()
        total = float(numbers.sum())
        if math.isnan(total):
            numbers = numbers[~np.isnan(numbers)]
            total = float(numbers.sum())
        if len(numbers):
            self.values[name], self.items[name] = total / len(numbers) * scale, len(numbers)


@dataclass(slots=True)
class Result(Generic[Truth]):
    case: Case[Truth]
    seed: str
    record: Record
