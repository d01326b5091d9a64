"""Several runs of one signature, each tested against the first."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import numpy as np

from vitruv import stats
from vitruv.errors import SetupError
from vitruv.harness.comparing.disclosure import Reported, corruption_levels, privileges, require_alike, row_names
from vitruv.harness.comparing.pairing import Design, Pairing
from vitruv.harness.contract.workers import usable_cores
from vitruv.harness.storing.run import Estimate, Run
from vitruv.stats.clusters import ranks
from vitruv.stats.tests import ALPHA, least_p, sign_flip_tests

Key = tuple[str, int]
"""A metric and a row."""
Found = TypeVar("Found")


@dataclass(frozen=True, kw_only=True)
class Difference:
    """Method minus baseline in one metric, on the cases that both scored."""

    metric: str
    baseline: str
    method: str
    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    p_adjusted: float | None
    verdict: str | None
    """`better`, `worse` or `not resolved`; None for a metric with no direction."""
    meaningful: bool | None
    """Whether it is resolved, with the whole interval beyond the study's margin; None with no margin."""
    test: str
    family: str
    """The tests that Holm's adjustment took together."""
    cases: int | None
    only_baseline: int
    only_method: int
    coverage_difference: float
    frame_coverage_difference: float | None
    """On the cases that both scored, for an error over valid frames: stopping early must not look like a gain."""
    note: str | None


@dataclass(frozen=True)
class Comparison:
    runs: list[Run]
    names: list[str]
    """One for each run, and all different."""
    metrics: dict[str, Estimate]
    """Each metric's declaration, from the first run that has it."""
    tests: list[Difference]
    reported: list[Reported]
    curve: tuple[str, list[float]] | None
    """The type of corruption and each run's level."""
    design: Design

    @property
    def stage(self) -> str:
        return "formal" if all(run.stage == "formal" for run in self.runs) else "pilot"

    @property
    def is_ranking(self) -> bool:
        """With unequal privileges it compares sources, and along a curve conditions; neither has a best row."""
        return not self.curve and all(privileges(run) == privileges(self.runs[0]) for run in self.runs)

    @property
    def families(self) -> str:
        """What Holm's adjustment takes together, in words."""
        if self.curve:
            return "over the levels of each metric"
        alone = [name for name, estimate in self.metrics.items() if estimate.primary]
        return "over all rows and all metrics of a tier" + "".join(f", with the primary {name} apart" for name in alone)

    def value(self, metric: str, row: int) -> float | None:
        return self.runs[row].metrics[metric].value if metric in self.runs[row].metrics else None

    def best(self, metric: str) -> list[int]:
        """The rows with the best value, unless they owe it to the cases that they left out."""
        direction = self.metrics[metric].direction
        values = {row: value for row in range(len(self.runs)) if (value := self.value(metric, row)) is not None}
        if not (self.is_ranking and direction) or len(values) < 2:
            return []

        def leaders(figures: dict[int, float]) -> list[int]:
            top = (min if direction == "lower" else max)(figures.values())
            return [row for row, value in figures.items() if math.isclose(value, top, rel_tol=1e-12)]

        best, runs = leaders(values), {row: self.runs[row] for row in values}
        if all(metric in run.columns for run in runs.values()):
            shared = ~np.isnan(np.max([run.case_values(metric) for run in runs.values()], axis=0))
            if not shared.any():
                return []
            fair = leaders({row: self.design.sample(metric, run, shared).estimate for row, run in runs.items()})
            best = [row for row in best if row in fair]
        elif self.metrics[metric].on_failure is None:
            # It cannot be taken again on the shared cases, so a row that left out more than another is never best.
            shares = {row: (e := run.metrics[metric]).scored_trials / e.scheduled_trials for row, run in runs.items()}
            best = [row for row in best if shares[row] == max(shares.values())]
        return best if len(best) < len(values) else []


def compare(runs: Sequence[Run], reported: Sequence[Reported] = (), tested: Sequence[str] | None = None) -> Comparison:
    """Only the metrics in `tested` get their tests, by default all. No adjusted p-value depends on that choice."""
    if not runs:
        raise SetupError("There is no run to compare. Give the folders that --out named.")
    require_alike(runs)
    if curve := corruption_levels(runs):
        corruption, levels = curve
        order = sorted(range(len(runs)), key=lambda row: (levels[row] != 0, levels[row]))  # level 0 is the baseline
        runs, curve = [runs[row] for row in order], (corruption, [levels[row] for row in order])
    metrics: dict[str, Estimate] = {}
    for name, estimate in chain.from_iterable(run.metrics.items() for run in runs):
        metrics.setdefault(name, estimate)
    names = [f"{curve[0]} {level:.12g}" for level in curve[1]] if curve else row_names(runs)
    cases = runs[0].cases
    design = Design(ranks([case.cluster for case in cases]), ranks([case.group for case in cases]))
    comparison = Comparison(list(runs), names, metrics, [], list(reported), curve, design)
    comparison.tests.extend(_tests(comparison, list(metrics) if tested is None else tested))
    return comparison


def _tests(comparison: Comparison, tested: Sequence[str]) -> list[Difference]:
    runs = comparison.runs
    family = {
        name: name if comparison.curve else "primary" if estimate.primary else estimate.tier
        for name, estimate in comparison.metrics.items()
    }
    wanted = {family[name] for name in tested}
    pairings = {
        (name, row): comparison.design.pair(name, runs[0], runs[row])
        for name in family
        for row in range(1, len(runs))
        if family[name] in wanted and None not in (comparison.value(name, 0), comparison.value(name, row))
    }
    gaps = {key: pairing.gaps for key, pairing in pairings.items() if pairing.gaps}
    shown = [key for name in tested for row in range(len(runs)) if (key := (name, row)) in pairings]
    resampled = {key: gaps[key] for key in shown if key in gaps}
    # Resampling releases the GIL, so it also runs beside the import that Student's t needs.
    pool = ThreadPoolExecutor(usable_cores())
    try:
        draws, flips = _started(pool, stats.bootstrap_intervals, resampled), _started(pool, sign_flip_tests, gaps)
        p = {key: pairing.student.p for key, pairing in pairings.items() if pairing.student}
        p, intervals = p | dict(flips), dict(draws)
    finally:
        pool.shutdown(cancel_futures=True)

    members, adjusted = defaultdict(list), dict[Key, float]()
    for key in p:
        members[family[key[0]]].append(key)
    for keys in members.values():
        adjusted |= zip(keys, stats.holm([p[key] for key in keys]).tolist(), strict=True)

    return [
        _difference(comparison, *key, pairings[key], intervals.get(key), p.get(key), adjusted.get(key), family[key[0]])
        for key in shown
    ]


def _started(
    pool: ThreadPoolExecutor, compute: Callable[[list[stats.Sample]], list[Found]], samples: dict[Key, stats.Sample]
) -> Iterator[tuple[Key, Found]]:
    """Samples of equally many clusters share their draws, so they make one task."""
    by_size = defaultdict(list)
    for key, sample in samples.items():
        by_size[sample.clusters].append(key)
    tasks = pool.map(compute, ([samples[key] for key in keys] for keys in by_size.values()))
    return zip(chain(*by_size.values()), chain.from_iterable(tasks), strict=True)


def _difference(
    comparison: Comparison,
    metric: str,
    row: int,
    pairing: Pairing,
    interval: stats.Interval | None,
    p: float | None,
    adjusted: float | None,
    family: str,
) -> Difference:
    estimate, note = comparison.metrics[metric], pairing.note
    ends = pairing.student.ends if pairing.student else interval and (interval.low, interval.high)
    if pairing.gaps and not note and adjusted and adjusted > ALPHA and p == least_p(pairing.gaps.clusters):
        note = f"even the least p of a test on {pairing.gaps.clusters:,} clusters is too large for so many tests"
    if interval and not note:
        note = f"the interval is approximate ({interval.method})" if interval.approximate else interval.warning
    low = high = meaningful = None
    if ends and math.isfinite(ends[1] - ends[0]):
        low, high = max(ends[0], -(span := estimate.span or math.inf)), min(ends[1], span)
    verdict = stats.verdict(pairing.difference or 0, adjusted, estimate.direction)
    if (margin := (comparison.runs[0].study or {}).get("margins", {}).get(metric)) is not None and verdict:
        beyond = low is not None and high is not None and stats.is_meaningful(low, high, margin)
        meaningful = verdict != "not resolved" and beyond
    return Difference(
        metric=metric,
        baseline=comparison.names[0],
        method=comparison.names[row],
        difference=pairing.difference,
        low=low,
        high=high,
        p=p,
        p_adjusted=adjusted,
        verdict=verdict,
        meaningful=meaningful,
        test=pairing.test,
        family=family,
        cases=pairing.cases,
        only_baseline=pairing.only_baseline,
        only_method=pairing.only_method,
        coverage_difference=pairing.coverage_difference,
        frame_coverage_difference=pairing.frame_coverage_difference,
        note=note,
    )
