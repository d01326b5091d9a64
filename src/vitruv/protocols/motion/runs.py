"""A run: where it lies under `--pred`, its embeddings, and its scores."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vitruv.arrays import Array, Floats, Ints
from vitruv.errors import BadFileError, listing
from vitruv.formats.files import entries, storable
from vitruv.harness import (
    OVER_RUNS,
    Case,
    Metric,
    PerRun,
    Record,
    Result,
    Status,
    Trial,
    coverage_metric,
)
from vitruv.harness.contract.findings import Findings

if TYPE_CHECKING:
    from vitruv.protocols.motion.protocol import MotionProtocol

PUBLISHED_RUNS = 20
COVERAGE = coverage_metric("coverage", "Share of predictions that are valid.", reducer=OVER_RUNS, tier="main")


def run_metric(name: str, meaning: str, **more: Any) -> Metric:
    """A figure of a whole run, which `score_run` returns under that name."""
    reducer = PerRun(lambda results: results[0].record.facts.get(name))
    settings: dict[str, Any] = {"headline": True, "absent": "no run has two valid predictions"}
    return Metric(name, "", meaning, reducer, **settings | more)


@dataclass(frozen=True)
class Embeddings:
    """One run."""

    seed: str
    galleries: Mapping[str, Array]
    """The ground truth as this run sees it: (N, D) by key, in the order of the schedule."""
    valid: Ints
    """The positions in the schedule of the M valid predictions."""
    motions: Array
    """(M, D)."""


@dataclass
class RunScores:
    of_cases: dict[str, Floats] = field(default_factory=dict)
    """A value for each valid prediction."""
    of_run: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass
class RunFiles(ABC):
    """The ground truth and the runs, in one of their two forms: embeddings, or motions."""

    protocol: "MotionProtocol[Any]"
    evaluator: dict[str, str] = field(default_factory=dict)
    """The hashes and settings that an embedding depends on."""

    @abstractmethod
    def schedule(self) -> Sequence[Case[Any]]: ...

    @abstractmethod
    def locate(self, cases: Sequence[Case[Any]]) -> tuple[list[Trial[Any]], str]:
        """The trials, and the setting: whether the runs bring their own view of the ground truth."""

    @abstractmethod
    def extract(self, trials: Sequence[Trial[Any]], *, embeds: bool) -> list[Record]: ...

    @abstractmethod
    def embeddings(self, results: Sequence[Result[Any]]) -> Embeddings:
        """The run that these results belong to."""


def find_runs(seeds: Mapping[str, Path], findings: Findings) -> dict[str, Path]:
    """By seed: each `run_*` under a `--pred`, or the `--pred` itself if it has none."""
    found: dict[str, Path] = {}
    for seed, given in seeds.items():
        listed = [Path(entry.path) for entry in entries(given)] if os.path.isdir(given) else []
        named = [path for path in listed if path.name.lower().startswith("run_")]
        runs = [path for path in named if path.suffix.lower() == ".npz" or os.path.isdir(path)]
        loose = [path.name for path in listed if path.suffix.lower() in (".npy", ".npz") and path not in runs]
        if runs and (ignored := sorted({*loose, *(path.name for path in named if path not in runs)})):
            findings.warnings.append(
                f"{given}: a run is a folder or an .npz file named run_*, so {listing(ignored)} is ignored."
            )
        prefix = f"{seed}/" * (len(seeds) > 1)
        found |= {prefix + storable(path.name): path for path in runs}
        if not runs and (not os.path.isdir(given) or any(name.lower().endswith(".npy") for name in loose)):
            found[seed] = given
        elif not runs:
            raise BadFileError(given, "it holds no prediction, as no entry is named run_* or <id>.npy")
    return found


def gallery_setting(own: Sequence[bool]) -> str:
    """From whether each run brings galleries of its own. A run that gave nothing must not change the signature."""
    return "default" if not any(own) else "drawn" if all(own) else f"mixed-{sum(own)}of{len(own)}"


def valid_positions(results: Sequence[Result[Any]]) -> Ints:
    return np.flatnonzero([result.record.status == Status.OK for result in results])
