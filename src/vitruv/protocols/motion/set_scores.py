"""FID and diversity of one seed's embeddings, with each case's influence on them."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from vitruv.arrays import Array, Floats, Ints
from vitruv.digest import digest
from vitruv.geometry.rotations import unit
from vitruv.harness import SeedScores
from vitruv.metrics.distributions import Gaussian, fit_gaussian, frechet_between
from vitruv.metrics.influences import diversity_with_influences, frechet_with_influences

Made = TypeVar("Made")
MOST_REMEMBERED = 96
MOST_SETS = 3
"""A seed's two galleries, and the next seed's real motions."""


class Memory:
    """What was worked out of the ground truth, which recurs in other seeds and in other epochs."""

    def __init__(self) -> None:
        self._known: dict[Any, Any] = {}
        self._sets: deque[tuple[Array, EmbeddingSet]] = deque(maxlen=MOST_SETS)

    def set_of(self, given: Array, *, is_cosine: bool) -> "EmbeddingSet":
        """A recent set if its rows are equal, so that they are hashed and scaled once."""
        for rows, known in self._sets.copy():  # seeds are scored in several threads
            if rows is given or (rows.dtype == given.dtype and np.array_equal(rows, given)):
                return known
        made = EmbeddingSet(given, is_cosine=is_cosine, memory=self)
        self._sets.append((given, made))
        return made

    def recall(self, key: Any, make: Callable[[], Made]) -> Made:
        found: Made | None = self._known.get(key)
        if found is None:
            found = self._known[key] = make()
            for oldest in list(self._known)[:-MOST_REMEMBERED]:
                self._known.pop(oldest, None)
        return found


class EmbeddingSet:
    """(N, D) embeddings. Those of the ground truth have a `memory`."""

    def __init__(self, given: Array, *, is_cosine: bool, memory: Memory | None = None) -> None:
        self._given, self._is_cosine, self._memory = given, is_cosine, memory

    @cached_property
    def key(self) -> str:
        return digest(self._given)

    @cached_property
    def rows(self) -> Array:
        return unit(self._given) if self._is_cosine else self._given

    def fit(self) -> Gaussian | None:
        return self._recall("fit", lambda: fit_gaussian(self.rows))

    def diversity(self) -> tuple[float, Floats]:
        return self._recall("diversity", lambda: diversity_with_influences(self.rows))

    def _recall(self, name: str, make: Callable[[], Made]) -> Made:
        return self._memory.recall((name, self.key), make) if self._memory else make()


@dataclass(frozen=True)
class SeedEmbeddings:
    galleries: Mapping[str, EmbeddingSet]
    """The ground truth as this seed sees it, by name and in the order of `ids`."""
    ids: list[str]
    valid: Ints
    """The positions among `ids` of the valid predictions."""
    motions: EmbeddingSet
    """Of those."""
    compared: EmbeddingSet | None
    """The real motions that FID compares with."""
    is_reference: bool = False
    """A reference row gets no interval, and so needs no influences."""

    def of_valid(self, values: Floats, otherwise: float = math.nan) -> Floats:
        """A value for every case, from one for each valid prediction."""
        spread = np.full(len(self.ids), otherwise, np.float64)
        spread[self.valid] = values
        return spread


class Scales(NamedTuple):
    fid: float
    """What the embeddings are multiplied by."""
    diversity: float


def add_distributions(scores: SeedScores, seed: SeedEmbeddings, real: EmbeddingSet, scales: Scales) -> None:
    diversity, of_motions = seed.motions.diversity()
    true_diversity, of_real = real.diversity()
    scores.figures |= {"diversity": scales.diversity * diversity, "diversity_gt": scales.diversity * true_diversity}
    scores.influences["diversity"] = scales.diversity * seed.of_valid(of_motions, 0)
    scores.influences["diversity_gt"] = scales.diversity * of_real
    if seed.compared is not None:
        _add_fid(scores, seed, seed.compared, scales.fid**2)
    for name in [name for name in scores.influences if math.isnan(scores.figures[name])]:
        del scores.influences[name]


def _add_fid(scores: SeedScores, seed: SeedEmbeddings, real: EmbeddingSet, factor: float) -> None:
    fits = seed.motions.fit(), real.fit()
    if seed.is_reference:
        scores.figures["fid"] = factor * frechet_between(*fits)
        return
    fid, of_motions, of_real = frechet_with_influences(seed.motions.rows, real.rows, fits)
    scores.figures["fid"] = factor * fid
    scores.influences["fid"] = factor * (seed.of_valid(of_motions, 0) + of_real)
    if 1 < len(seed.valid) <= (width := real.rows.shape[1]):
        scores.warnings.append(
            f"A run has no more motions than the {width} dimensions, so `fid` is strongly biased upward. "
            "Compare it only at an equal number."
        )
