"""Each averaged metric's value in each trial."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Floats, Ints


class Column(NamedTuple):
    """A metric's value and number of items in each trial, as they are averaged; NaN where a trial is left out."""

    values: Floats
    items: Floats


class Columns(Mapping[str, Column]):
    """By metric. One that applies to few trials is held for those alone, since a user study has thousands of such."""

    def __init__(self, trials: int = 0) -> None:
        self.trials = trials
        self.held: dict[str, Column] = {}
        self.positions: dict[str, Ints] = {}
        """The trials that a held column is of, where those are not all."""

    def add(self, name: str, column: Column, positions: Ints | None = None) -> None:
        self.held[name] = column
        if positions is not None and len(positions) < self.trials:
            self.positions[name] = positions

    def __getitem__(self, name: str) -> Column:
        if name not in self.positions:
            return self.held[name]
        whole = np.full((2, self.trials), np.nan)
        whole[:, self.positions[name]] = self.held[name]
        return Column(*whole)

    def __contains__(self, name: object) -> bool:
        return name in self.held

    def __iter__(self) -> Iterator[str]:
        return iter(self.held)

    def __len__(self) -> int:
        return len(self.held)

    def distinct(self, most: int) -> list[str]:
        """The metrics to list by trial. Past `most`, a `<metric>__<part>` that repeats its metric is left out."""
        if len(self) <= most:
            return list(self)
        return [name for name in self if not self._repeats(name, name.rpartition("__")[0])]

    def _repeats(self, name: str, whole: str) -> bool:
        if name not in self.positions or whole not in self:
            return False
        return np.array_equal(self[whole].values[self.positions[name]], self.held[name].values, equal_nan=True)
