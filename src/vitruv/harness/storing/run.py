"""A finished run. It stands alone: nothing here needs the inputs or the protocol that made it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vitruv.arrays import Bools, Floats, Ints
from vitruv.harness.contract.conditions import Condition, Sweep
from vitruv.harness.contract.metric import Kind, Tier
from vitruv.harness.contract.paper import Grouping, PaperTable
from vitruv.harness.contract.trials import Status
from vitruv.harness.storing.columns import Columns
from vitruv.stats import Interval, case_means
from vitruv.stats.tests import Direction

FORMAT = 2


@dataclass(frozen=True, kw_only=True)
class Figure:
    value: float | None
    """None when it is unavailable, which is never the same as 0."""
    reason: str | None = None
    """Why there is no value, or no interval."""
    interval: Interval | None = None
    n: int = 0
    """The cases that the value is made of."""
    scheduled: int = 0
    """The cases that the metric applies to."""
    median: float | None = None
    """Of the case values, where one cluster dominates their mean."""


@dataclass(frozen=True, kw_only=True)
class Estimate(Figure):
    """A metric's figure, with what is needed to show it."""

    label: str
    """What papers call it."""
    unit: str
    meaning: str
    direction: Direction | None
    tier: Tier
    kind: Kind
    reducer: str
    """For a reader. Code goes by `macro`, `root`, `crossed`, `items` and `runs`."""
    macro: bool = False
    """Whether its groups weigh equally."""
    root: bool = False
    """Whether it is the root of a mean of squares."""
    crossed: bool = False
    """Whether its cases depend on each other through their groups as well as their clusters."""
    headline: bool
    primary: bool
    """Whether it is the study's confirmatory outcome, whose tests are a family of their own."""
    span: float | None
    """The width of its range, if that is finite."""
    on_failure: float | None
    """What a trial with no value counts as, on the reported scale; None if it is left out."""
    scored_trials: int = 0
    """The trials with a value of their own, as against one for failing."""
    scheduled_trials: int = 0
    items: float | None = None
    """For a pooled metric, the frames, steps or questions under it."""
    frame_coverage: str | None = None
    groups: dict[str, Figure] = field(default_factory=dict)
    incomplete: list[str] = field(default_factory=list)
    """The groups that have no value, and so have dropped out of a macro mean."""
    runs: list[float] = field(default_factory=list)
    """For a metric that is reduced over seeds, its value in each seed that has one."""
    run_ci95: float | None = None
    """The published "±" of those values. It shows generator noise alone, and is no 95% interval."""


@dataclass(frozen=True)
class Reference:
    """A figure to read a method's against, such as that of the real data."""

    value: float
    run_ci95: float | None = None


class TrialRow(NamedTuple):
    case: str
    seed: str
    cluster: str
    group: str
    status: Status
    reason: str


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The content of `summary.json`."""

    format: int = FORMAT
    protocol: str
    name: str
    signature: str
    counts: dict[str, int]
    metrics: dict[str, Estimate]
    references: dict[str, dict[str, Reference]]
    """By row, such as "Real", and then by metric."""
    warnings: list[str]
    doubts: list[str]
    """Those of the warnings that name a likely slip. Such a run gets no verdict, and no row beside it is bold."""
    notes: list[str]
    """What a reader must know to set the figures beside published ones."""
    incomplete: list[str]
    """Why some metrics are unavailable until the run is repeated, such as a judge's outage."""
    stage: str
    """`pilot`, or `formal` once a study is signed off."""
    details: dict[str, Any]
    options: dict[str, Any]
    """With absolute paths cut to their last part. The store has them whole."""
    method: dict[str, Any]
    conditions: dict[str, Condition]
    sweep: Sweep | None
    study: dict[str, Any] | None
    case_noun: str
    cluster_noun: str
    title: str
    citation: str
    bibtex: str
    released_note: str
    paper: tuple[PaperTable, ...]
    grouping: Grouping | None
    vitruv_version: str

    def value(self, metric: str) -> float | None:
        """None if it is unavailable, or no metric of this run."""
        return self.metrics[metric].value if metric in self.metrics else None


@dataclass(frozen=True, kw_only=True)
class TrialValues:
    """What a comparison needs of each trial. Each array is in the order of the trials, and on the reported scale."""

    columns: Columns = field(default_factory=Columns, compare=False)
    """By averaged metric. Those of a root mean square hold the squares."""
    worst_frames: dict[str, Floats] = field(default_factory=dict, compare=False)
    """By averaged metric, likewise; NaN for a trial that has no frames."""
    replicates: dict[str, Floats] = field(default_factory=dict, compare=False)
    """By jackknifed metric, its value without each trial's cluster; NaN for a case that has no part in it."""
    influences: dict[str, Floats] = field(default_factory=dict, compare=False)
    """By figure of a whole seed, each trial's influence on its mean over the seeds."""
    gaps: dict[int, Bools] | None = field(default=None, compare=False)
    """The valid frames of each trial that lacks some. None if the run kept no masks."""


@dataclass(frozen=True, kw_only=True)
class Run(Summary, TrialValues):
    trials: list[TrialRow]
    path: Path | None = field(default=None, compare=False)
    reused: int = field(default=0, compare=False)
    """How many trials the call that made this object took from the store."""

    @property
    def failed(self) -> list[TrialRow]:
        return [trial for trial in self.trials if trial.status != Status.OK]

    @cached_property
    def is_ok(self) -> Bools:
        return np.array([trial.status == Status.OK for trial in self.trials])

    @cached_property
    def has_fault(self) -> Bools:
        """Which trials failed, or lack some of their values or frames."""
        found = ~self.is_ok | np.array([bool(trial.reason) for trial in self.trials])
        found[list(self.gaps or ())] = True
        return np.asarray(found)

    @cached_property
    def cases(self) -> list[TrialRow]:
        """A trial of each case, in their order."""
        return list({trial.case: trial for trial in self.trials}.values())

    @cached_property
    def owners(self) -> Ints:
        """Each trial's position in `cases`."""
        position = {row.case: index for index, row in enumerate(self.cases)}
        return np.array([position[trial.case] for trial in self.trials])

    def by_case(self, trial_values: Floats) -> Floats:
        """Each case's mean over its seeds that have a value."""
        return case_means(trial_values, self.owners, len(self.cases))

    def case_values(self, metric: str) -> Floats:
        """Each case's value of an averaged metric, in its unit; NaN where the metric leaves the case out."""
        values = self.by_case(self.columns[metric].values)
        return np.sqrt(values) if self.metrics[metric].root else values
