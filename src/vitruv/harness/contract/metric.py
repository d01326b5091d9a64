"""A metric's declaration. Help, docs, reduction and every output are made from it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from vitruv.arrays import Floats
from vitruv.harness.contract.trials import Case, Result
from vitruv.stats.tests import Direction

Kind = Literal["error", "rate", "score"]
Tier = Literal["main", "secondary", "diagnostic"]

RELEASED = "_released"
ROOT = "root of "


@dataclass(frozen=True)
class Average:
    """A weighted mean of case values, each the mean over the case's seeds."""

    by_group: bool = False
    """Groups weigh equally, and each gets a row of its own."""
    by_items: bool = False
    """A case weighs its number of frames or questions."""
    by_run: bool = False
    """Each seed is a run of the whole schedule, and runs weigh equally however many cases each has scored."""
    root: bool = False
    """The values are squares, and their mean's root is reported."""
    crossed: bool = False
    """For a rate whose cases depend on each other through their group as well as their cluster."""

    @property
    def name(self) -> str:
        if self.by_run:
            mean = "mean of runs"
        elif self.crossed:
            mean = "crossed mean"
        elif self.by_group:
            mean = "macro"
        else:
            mean = "pooled" if self.by_items else "mean"
        return ROOT + mean if self.root else mean


@dataclass(frozen=True)
class FromMeans:
    """A formula over the means of several trial values, with a delete-one-cluster jackknife interval.

    The formula is given one array for each of `sources`, and works elementwise. NaN is unavailable.
    """

    sources: tuple[str, ...]
    formula: Callable[..., Floats]
    name: str = "derived"


@dataclass(frozen=True)
class FromCases:
    """A function of the cases that have all of several values, such as a correlation, with a jackknife interval.

    `compute` is given those cases' clusters as 0, 1, ..., and an array of case values for each of `sources`. It returns
    its value, and its value without each cluster in turn. NaN is unavailable.
    """

    sources: tuple[str, ...]
    compute: Callable[..., tuple[float, Floats]]
    name: str = "derived"


@dataclass(frozen=True)
class PerRun:
    """A figure of all the results of one seed, such as FID. The value is its mean over seeds.

    It is what `Protocol.score_seed` gives under the metric's name, or else `compute`; None where it is undefined.
    """

    compute: Callable[[Sequence[Result[Any]]], float | None] | None = None
    name: str = "per run"


MEAN = Average()
MACRO = Average(by_group=True)
POOLED = Average(by_items=True)
OVER_RUNS = Average(by_run=True)
CROSSED = Average(crossed=True)
OF_SEED = PerRun()


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    meaning: str
    reducer: Average | FromMeans | FromCases | PerRun = MEAN
    direction: Direction | None = "lower"
    kind: Kind = "error"
    """A rate's trial values lie in 0..1; it is reported on its `range` and takes Wilson's interval."""
    range: tuple[float, float] = (0, math.inf)
    tier: Tier = "secondary"
    on_failure: float | None = None
    """What a trial with no value is worth. None leaves it out, and the metric's coverage shows that."""
    source: str = ""
    """The name of the trial value, where it is not the metric's."""
    where: Mapping[str, str] = field(default_factory=dict)
    """The labels of its case, or the `seed`, that a trial must have to be scheduled for this metric."""
    needs: tuple[str, ...] = ()
    """Gates that must all be open, in a run that has a study."""
    absent: str = "no case has a value"
    """Why the metric is unavailable when no trial has a value."""
    frame_coverage: str | None = None
    """The metric that says what share of the frames this one rests on."""
    headline: bool = False
    """Whether the short table shows it although its tier is not `main`."""
    primary: bool = False
    """Whether it is the confirmatory outcome, unless the study names another."""
    label: str = ""
    """What papers call it, for tables and plots. Default: its name."""

    @property
    def sources(self) -> tuple[str, ...]:
        """The names of the values that it is made of."""
        if isinstance(self.reducer, FromMeans | FromCases):
            return self.reducer.sources
        return (self.source or self.name,)

    def applies_to(self, case: Case[Any], seed: str) -> bool:
        return all((seed if key == "seed" else case.labels.get(key)) == wanted for key, wanted in self.where.items())


def rate_metric(name: str, meaning: str, **more: Any) -> Metric:
    """A percentage of trials or frames in which a failure counts as the worst value."""
    defaults: dict[str, Any] = {"unit": "%", "direction": "higher", "kind": "rate", "range": (0, 100)}
    defaults["on_failure"] = 1 if more.get("direction") == "lower" else 0
    return Metric(name, meaning=meaning, **defaults | more)


def coverage_metric(name: str, meaning: str, **more: Any) -> Metric:
    """The share, in 0..1, of what was scheduled that has a value."""
    return rate_metric(name, meaning, unit="0..1", range=(0, 1), **more)
