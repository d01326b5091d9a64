"""What the motion protocols share: each seed is embedded, or read as embeddings, and then scored as a whole."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np

from vitruv.arrays import Floats
from vitruv.errors import SetupError
from vitruv.harness import (
    OF_SEED,
    OVER_RUNS,
    Case,
    Layout,
    Metric,
    Protocol,
    Record,
    Result,
    SeedScores,
    Status,
    Trial,
    coverage_metric,
)
from vitruv.harness.panels import Panel
from vitruv.protocols.motion.layouts.seed_layout import SeedLayout
from vitruv.protocols.motion.options import MotionOptions
from vitruv.protocols.motion.preview import ranks_chart, retrieved
from vitruv.protocols.motion.seeds import describe_seeds, known_seeds
from vitruv.protocols.motion.set_scores import EmbeddingSet, Memory, SeedEmbeddings

OwnOptions = TypeVar("OwnOptions", bound=MotionOptions)

REAL = "Real"
COVERAGE = coverage_metric(
    "coverage", "Share of predictions that are valid.", reducer=OVER_RUNS, tier="main", label="Coverage"
)
FEWEST_FOR_CHANCE, WORST_OF_SKILL = 30, 0.35
"""A working evaluator puts the true item in the first tenth of the gallery, on average, and chance in the middle."""


def seed_metric(name: str, label: str, meaning: str, **more: Any) -> Metric:
    """A figure of a whole seed."""
    settings: dict[str, Any] = {"headline": True, "absent": "no run has two valid predictions"}
    return Metric(name, "", meaning, OF_SEED, label=label, **settings | more)


class MotionProtocol(Protocol[OwnOptions, Any], ABC):
    """`--gt` is a file of embeddings or a dataset. A subclass says how a seed's embeddings are scored."""

    layouts: ClassVar[Sequence[Layout]] = ()
    references: ClassVar[Mapping[str, str]]
    """The rows that a method's is read against, each with the gallery that stands for its predictions."""
    ranks: ClassVar[Mapping[str, str]]
    """The trial values that are ranks among all cases, with what each is among."""
    draws_field: ClassVar[str] = "galleries"
    """The field of the signature that says whether the seeds have their own view of the ground truth."""

    @property
    def has_motions(self) -> bool:
        return os.path.isdir(self.options.gt)

    @property
    def is_cosine(self) -> bool:
        """Whether every embedding is first scaled to length 1."""
        return True

    @abstractmethod
    def score_embeddings(self, seed: SeedEmbeddings) -> SeedScores: ...

    def schedule(self) -> Sequence[Case[Any]]:
        return self._layout.schedule(self)

    def extract(self, trials: Sequence[Trial[Any]]) -> Sequence[Record]:
        """Only motions come here: of an embedding, reading says all that one trial can."""
        records: list[Record] = trials[0].layout.embedded(self, [trial.prediction.encoded for trial in trials])
        return records

    def finalize(self, results: Sequence[Result[Any]]) -> None:
        valid = dict.fromkeys((result.seed for result in results), 0)
        filled = set()
        for result in results:
            valid[result.seed] += result.record.status is Status.OK
            if result.record.status is not Status.MISSING:
                filled.add(result.seed)
        describe_seeds(self.findings, list(valid), filled, len(results) // len(valid))
        self.findings.details["generated N"] = list(valid.values())
        self._layout.review(self, results)
        self.findings.details[self.draws_field] = self.findings.signature[self.draws_field]

    def score_seed(self, results: Sequence[Result[Any]]) -> SeedScores | None:
        cases, name = [result.case for result in results], results[0].seed
        given, motions = self._layout.embeddings(self, results)
        galleries = {key: self._true_set(rows) for key, rows in given.items()}
        ids, real = [case.id for case in cases], galleries[self.references[REAL]]

        def as_predictions(gallery: EmbeddingSet) -> SeedEmbeddings:
            compared = self._compared_with_real(cases, name, real) if gallery is real else real
            return SeedEmbeddings(galleries, ids, np.arange(len(ids)), gallery, compared)

        if self.options.real:
            seed = as_predictions(real)
        else:
            valid = np.flatnonzero([result.record.status is Status.OK for result in results])
            seed = SeedEmbeddings(galleries, ids, valid, EmbeddingSet(motions, is_cosine=self.is_cosine), real)
        scores = self.score_embeddings(seed)

        is_evaluator_blind = False
        for row, key in self.references.items():
            figures, at_chance = self._reference(row, as_predictions(galleries[key]))
            scores.references[row] = figures
            is_evaluator_blind |= row == REAL and any(at_chance)
        if is_evaluator_blind:
            scores.warnings.append(
                "The real motions themselves are retrieved no better than by chance, so the evaluator does not fit "
                "this ground truth. Check the checkpoint and its statistics, or the order of the rows in --gt."
            )
        elif all(self._at_chance(scores, len(ids))):
            scores.warnings.append(
                "In a run, retrieval is no better than chance. Unless the model is untrained, check that each motion "
                "is saved under the id of the input that it answers."
            )
        return scores

    def preview(self, trial: Trial[Any], record: Record) -> Sequence[Panel]:
        panels = self._layout.playbacks(self, trial)
        is_embedded = not self.has_motions or self.options.encoder is not None
        if self.context.detail.is_fine and is_embedded and record.status is Status.OK and not self.options.real:
            with suppress(SetupError):  # the encoder may not be installed where a run is looked at
                return [*panels, *self._retrieved(trial)]
        return [*panels, *ranks_chart(self.ranks, trial.seed, record)]

    def _retrieved(self, trial: Trial[Any]) -> list[Panel]:
        results = self.context.seed_results(trial.seed)
        galleries, motions = self._memory.recall(("shown", trial.seed), lambda: self._layout.embeddings(self, results))
        ids = [result.case.id for result in results]
        valid = [result.case.id for result in results if result.record.status is Status.OK]
        motion = EmbeddingSet(motions[[valid.index(trial.case.id)]], is_cosine=self.is_cosine).rows[0]

        def describe(item: int) -> str:
            return ": ".join(filter(None, [ids[item], self._layout.caption(self, results[item].case, trial.seed)]))

        return [
            retrieved(side, motion, self._true_set(galleries[side]).rows, ids.index(trial.case.id), describe)
            for side in ("text", "target", "source")
            if side in galleries
        ]

    def _compared_with_real(self, cases: Sequence[Case[Any]], seed: str, real: EmbeddingSet) -> EmbeddingSet | None:
        """What the real motions' own FID compares them with."""
        return real

    def _next_real(self, cases: Sequence[Case[Any]], seed: str) -> EmbeddingSet | None:
        """The real motions of the next seed, or after the last seed those of the first."""
        seeds = known_seeds(self)
        if len(seeds) < 2:
            return None
        following = seeds[(seeds.index(seed) + 1) % len(seeds)]
        return self._true_set(self._layout.gallery(self, self.references[REAL], cases, following))

    def _true_set(self, rows: Floats) -> EmbeddingSet:
        return self._memory.set_of(rows, is_cosine=self.is_cosine)

    def _reference(self, row: str, seed: SeedEmbeddings) -> tuple[dict[str, float], list[bool]]:
        """A reference row's figures on their reported scale, and which of its ranks are at chance."""

        def score() -> tuple[dict[str, float], list[bool]]:
            scores = self.score_embeddings(replace(seed, is_reference=True))
            figures = {"coverage": 1.0}
            for metric in self.catalogue:
                values = scores.values.get(metric.name, np.array([scores.figures.get(metric.name, math.nan)]))
                if len(known := values[~np.isnan(values)]) and metric.name not in self.findings.unavailable:
                    figures[metric.name] = float(known.mean()) * (100 if metric.unit == "%" else 1)
            return figures, self._at_chance(scores, len(seed.ids))

        sets = [*seed.galleries.values(), seed.compared]
        figures, at_chance = self._memory.recall((row, *(own and own.key for own in sets)), score)
        return dict(figures), at_chance

    def _at_chance(self, scores: SeedScores, cases: int) -> list[bool]:
        """For each of `ranks`, whether it is surely worse than any working evaluator and method would give."""
        found = []
        for name in self.ranks:
            ranks = scores.values[name][~np.isnan(scores.values[name])]
            if len(ranks) < FEWEST_FOR_CHANCE:
                found.append(False)
            else:
                share, error = (ranks.mean() - 1) / (cases - 1), 1 / math.sqrt(12 * len(ranks))
                found.append(bool(share - 2 * error > WORST_OF_SKILL))
        return found

    @cached_property
    def _layout(self) -> SeedLayout:
        return next(layout for layout in self.layouts if isinstance(layout, SeedLayout) and layout.suits(self))

    @property
    def _memory(self) -> Memory:
        return self.context.resource("real sets", Memory)()
