"""What both motion protocols share: each run is embedded, or read as embeddings, and then scored as a whole."""

import math
import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np

from vitruv import metrics
from vitruv.arrays import Array
from vitruv.digest import digest
from vitruv.errors import counted, listing
from vitruv.formats.numpy_files import Npz
from vitruv.harness import (
    Case,
    Protocol,
    Record,
    Result,
    Trial,
)
from vitruv.harness.panels import Chart, Panel, Series
from vitruv.metrics.distributions import Gaussian, fit_gaussian, frechet_from
from vitruv.protocols.motion.embedding_files import EmbeddingFiles
from vitruv.protocols.motion.motion_files import EncoderOptions, MotionFiles
from vitruv.protocols.motion.runs import PUBLISHED_RUNS, Embeddings, RunFiles, RunScores, find_runs, valid_positions

OwnOptions = TypeVar("OwnOptions", bound=EncoderOptions)


class MotionProtocol(Protocol[OwnOptions, Any]):
    """`--gt` is a file of embeddings or a dataset's folder. A subclass says what they hold, and scores one run."""

    files_type: ClassVar[type[MotionFiles[Any, Any]]]
    gallery_keys: ClassVar[Mapping[str, str]]
    """Each array of `gt.npz`, with the key of a run's file that replaces its rows."""
    zero_is_valid: ClassVar[bool]
    ranks: ClassVar[Mapping[str, str]]
    """The values of `score_run` that are ranks, with what each is among."""
    batch_size = 4096

    _is_scoring = False
    """A check skips `precompute`, and ranks nothing."""
    _results: Sequence[Result[Any]] = ()

    @abstractmethod
    def score_run(self, run: Embeddings) -> RunScores: ...

    def schedule(self) -> Sequence[Case[Any]]:
        return self.files.schedule()

    def locate(self, cases: Sequence[Case[Any]]) -> Sequence[Trial[Any]]:
        trials, setting = self.files.locate(cases)
        self.describe_runs(trials, setting)
        return trials

    def read_extras(self, seed: str, archive: Npz, width: int) -> None:
        """Whatever else a run's file of embeddings may hold."""

    def describe_runs(self, trials: Sequence[Trial[Any]], setting: str) -> None:
        """`setting` says whether the runs bring their own view of the ground truth."""
        filled = {trial.seed for trial in trials if not trial.is_missing}
        if filled and (empty := [path for seed, path in self.runs.items() if seed not in filled]):
            self.findings.warnings.append(
                f"No scheduled case has a prediction in {listing(empty)}. Each still counts as a run, "
                "with every case missing: remove those that were never meant to be filled."
            )
        self.findings.details |= {
            "runs": len(self.runs),
            "reference N": len(trials) // len(self.runs),
            "pair and pool draws": "exact, with no seed",
        }
        if len(self.runs) < PUBLISHED_RUNS:
            self.findings.notes.append(
                f"This is {counted(len(self.runs), 'run')}; published numbers use {PUBLISHED_RUNS}."
            )

    def precompute(self, trials: Sequence[Trial[Any]]) -> None:
        self._is_scoring = True
        if isinstance(self.files, MotionFiles):
            self.files.embed_galleries(trials)

    def extract(self, trials: Sequence[Trial[Any]]) -> Sequence[Record]:
        """Every value depends on the whole run, so `finalize` computes them all."""
        return self.files.extract(trials, embeds=True)

    def inspect(self, trials: Sequence[Trial[Any]]) -> Sequence[Record]:
        return self.files.extract(trials, embeds=False)

    def record_settings(self) -> object:
        return self.files.evaluator

    def finalize(self, results: Sequence[Result[Any]]) -> None:
        if isinstance(self.files, MotionFiles):
            self.files.warn_of_unlike_runs(results)
        by_run: dict[str, list[Result[Any]]] = {}
        self._results = results
        for result in results if self._is_scoring else ():
            by_run.setdefault(result.seed, []).append(result)
        warnings = self.workers.each(lambda seed: self._finalize_run(by_run[seed]), list(by_run), "Ranking the runs")
        self.findings.warnings += dict.fromkeys(warning for found in warnings.values() for warning in found)
        self.findings.details["generated N"] = [len(valid_positions(run)) for run in by_run.values()]

    def preview(self, trial: Trial[Any], record: Record) -> Sequence[Panel]:
        records = [result.record for result in self._results if result.case is trial.case]
        series = [
            Series.of(among, np.arange(len(records)), [own.values.get(name, math.nan) for own in records])
            for name, among in self.ranks.items()
        ]
        ranks = Chart("Its rank in each run", "points", "Run", "Rank (1 is best)", series)
        if trial.is_missing or not isinstance(self.files, MotionFiles):
            return [ranks]
        generated = self.attempt(self.files.read_prediction, trial).arrays.get("features")
        return [*self.files.playbacks(trial, generated), ranks]

    def add_distributions(
        self, scores: RunScores, generated: Array, real: Array, fid_scale: float, factor: float, *, unit: bool = False
    ) -> None:
        def described(rows: Array) -> tuple[Gaussian | None, float]:
            if unit:  # one set at a time, and with no temporary: a float64 copy is what sets the peak memory
                rows = rows / np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))[:, None]
            return fit_gaussian(rows), metrics.diversity(rows)

        if (key := digest(real)) not in self._true_sets:
            self._true_sets[key] = described(real)
        (gaussian, diversity), (true_gaussian, true_diversity) = described(generated), self._true_sets[key]
        if gaussian and true_gaussian:
            product = gaussian[1] @ true_gaussian[1].T
            squares = np.linalg.eigvalsh(product.T @ product)
            scores.of_run["fid"] = fid_scale**2 * frechet_from(gaussian, true_gaussian, product, squares)
        scores.of_run |= {"diversity": factor * diversity, "diversity_gt": factor * true_diversity}
        if 1 < len(generated) <= real.shape[1]:
            scores.warnings.append(
                f"A run has no more motions than the {real.shape[1]} dimensions, so `fid` is strongly biased upward. "
                "Compare it only at an equal number."
            )

    @cached_property
    def runs(self) -> dict[str, Path]:
        return find_runs(self.seeds, self.findings)

    @property
    def has_motions(self) -> bool:
        return isinstance(self.files, MotionFiles)

    @cached_property
    def files(self) -> RunFiles:
        return self.files_type(self) if os.path.isdir(self.options.gt) else EmbeddingFiles(self)

    @cached_property
    def _true_sets(self) -> dict[str, tuple[Gaussian | None, float]]:
        return {}

    def _finalize_run(self, results: Sequence[Result[Any]]) -> list[str]:
        run = self.files.embeddings(results)
        scores = self.score_run(run)
        columns = {name: values.tolist() for name, values in scores.of_cases.items()}
        for row, position in enumerate(run.valid.tolist()):
            results[position].record.values = {"coverage": 1, **{name: column[row] for name, column in columns.items()}}
        results[0].record.facts |= {name: value for name, value in scores.of_run.items() if not math.isnan(value)}
        return scores.warnings
