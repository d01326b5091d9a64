"""One metric of two runs, set against each other in the way that its reducer calls for."""

from dataclasses import dataclass, replace

import numpy as np

from vitruv import stats
from vitruv.arrays import Floats, Ints, as_floats
from vitruv.harness.comparing.failures import Shortfall, filled_values, shortfall
from vitruv.harness.storing.run import Estimate, Run
from vitruv.stats.intervals import CROSSED_T, INFLUENCE
from vitruv.stats.paired import NOTHING_SHARED

SIGN_FLIP = "cluster sign flip"
JACKKNIFE = "cluster jackknife t (approximate)"
NO_TEST = "none"
NO_SPREAD = "the clusters show no usable spread"
MOST_LACKING = 0.01
"""The share of the other run's cases that a run may lack, and still win on a figure of the whole set."""


@dataclass
class Contrast:
    """Method minus baseline, with its test. A sign flip leaves its `pair` to be tested with those of other metrics."""

    test: str
    difference: float | None = None
    pair: stats.Pair | None = None
    p: float | None = None
    interval: stats.Interval | None = None
    note: str | None = None


@dataclass(frozen=True)
class Pairing:
    shared: Contrast
    """On the cases that both runs scored."""
    leader: int | None = None
    """0 if the baseline leads there, and 1 if the method does."""
    lacks: Shortfall | None = None
    """What the leader lacks of the other's work."""
    filled: Contrast | None = None
    """With that filled in or taken out. It has no difference where that cannot be done."""

    @property
    def survives(self) -> bool:
        """Whether the leader still leads once its failures are counted against it."""
        if self.filled is None:
            return True
        return bool(np.sign(self.filled.difference or 0) == np.sign(self.shared.difference or 0))

    @property
    def p(self) -> float | None:
        if self.filled is None or self.shared.p is None:
            return self.shared.p
        return max(self.shared.p, self.filled.p) if self.survives and self.filled.p is not None else 1.0


@dataclass(frozen=True)
class Design:
    """The cluster and the group of each case, which runs of one signature share."""

    clusters: Ints
    groups: Ints

    def pair(self, name: str, baseline: Run, method: Run) -> Pairing:
        """Both runs must have a value."""
        runs, direction = (baseline, method), method.metrics[name].direction
        if name in baseline.columns and name in method.columns:
            values = [run.by_case(run.columns[name].values) for run in runs]
            items = np.minimum(*(run.by_case(run.columns[name].items) for run in runs))
            shared = self._averages(method.metrics[name], values, items)
        elif name in baseline.replicates and name in method.replicates:
            shared = self._derived(name, runs)
        else:
            shared = self._whole_sets(name, runs, np.zeros(len(self.clusters)))
        if not (direction and shared.difference):
            return Pairing(shared)

        leader = int((shared.difference < 0) == (direction == "lower"))
        if (lacks := shortfall(name, runs[leader], runs[1 - leader])) is None:
            return Pairing(shared, leader)
        return Pairing(shared, leader, lacks, self._filled(name, runs, leader, lacks, shared.test))

    def _filled(self, name: str, runs: tuple[Run, Run], leader: int, lacks: Shortfall, test: str) -> Contrast:
        run, other = runs[leader], runs[1 - leader]
        if name in run.columns and name in other.columns:
            values = [other.by_case(other.columns[name].values)]
            values.insert(leader, filled_values(name, run, other, lacks))
            filled = self._averages(run.metrics[name], values, other.by_case(other.columns[name].items))
            if filled.pair:
                filled.pair = replace(filled.pair, wants_interval=False)
            return filled
        if test == INFLUENCE and lacks.shares.sum() <= MOST_LACKING * lacks.cases:
            theirs = shortfall(name, other, run)
            return self._whole_sets(name, runs, np.minimum(lacks.shares + (theirs.shares if theirs else 0), 1))
        return Contrast(test)

    def _averages(self, estimate: Estimate, values: list[Floats], items: Floats) -> Contrast:
        first, second = values
        if np.any(np.abs(second / 2 - first / 2) > np.finfo(float).max / 2):
            return Contrast(SIGN_FLIP, note="the values are too large")
        groups, weights = self.groups if estimate.macro else None, None if estimate.items is None else items
        pair = stats.Pair(first, second, self.clusters, groups, weights)
        if pair.gaps is None:
            return Contrast(SIGN_FLIP, note=NOTHING_SHARED)
        if estimate.crossed:
            answers = (second - first)[pair.shared], self.clusters[pair.shared], self.groups[pair.shared]
            p, interval = stats.crossed_test(*answers, null=0), stats.crossed_interval(*answers)
            return _tested(CROSSED_T, pair.gaps.estimate, p, interval)
        if estimate.root:
            sides = [pair.sample(side) for side in values]
            roots = np.sqrt(np.maximum([[s.estimate, *(s.leave_one_out if s.clusters > 1 else ())] for s in sides], 0))
            return _jackknifed(roots[1] - roots[0], float(roots.max()), pair.gaps)
        return Contrast(SIGN_FLIP, pair.gaps.estimate, pair)

    def _derived(self, name: str, runs: tuple[Run, Run]) -> Contrast:
        values = _values(name, runs)
        by_case = np.array([run.by_case(run.replicates[name]) for run in runs])
        used = ~np.isnan(by_case)
        if used.sum(axis=1).tolist() != [run.metrics[name].n for run in runs]:
            return Contrast(JACKKNIFE, values[1] - values[0], note="it is undefined without one of its clusters")
        # Leaving out a cluster that has no part in a run's value changes nothing.
        without = np.repeat(np.array(values)[:, None], self.clusters.max() + 1, axis=1)
        for side, known in enumerate(used):
            without[side, self.clusters[known]] = by_case[side, known]
        clusters = self.clusters[used.any(axis=0)]
        gaps = np.append(values[1] - values[0], (without[1] - without[0])[np.unique(clusters)])
        return _jackknifed(gaps, max(map(abs, values)), stats.Sample.of(np.zeros(len(clusters)), clusters))

    def _whole_sets(self, name: str, runs: tuple[Run, Run], unshared: Floats) -> Contrast:
        """`unshared` is the share of each case whose influence is taken out of both figures."""
        values = _values(name, runs)
        if lacking := [run for run in runs if name not in run.influences]:
            note = "it is one figure for all cases, so nothing says how it would differ on others"
            if any(run.format == 1 for run in lacking):
                note = "an earlier vitruv kept too little to test it: score the runs again"
            return Contrast(NO_TEST, values[1] - values[0], note=note)
        first, second = (as_floats(np.bincount(run.owners, run.influences[name])) for run in runs)
        difference = values[1] - values[0] - float(unshared @ (second - first))
        if abs(difference) < 1e-12 * max(map(abs, values)):
            difference = 0.0
        gaps = difference, (second - first) * (1 - unshared), self.clusters
        return _tested(INFLUENCE, difference, stats.influence_test(*gaps), stats.influence_interval(*gaps))


def _values(name: str, runs: tuple[Run, Run]) -> list[float]:
    return [run.metrics[name].value or 0.0 for run in runs]


def _jackknifed(gaps: Floats, size: float, design: stats.Sample) -> Contrast:
    """`gaps` are the difference and then its value without each cluster, of two figures of about that `size`."""
    gaps = np.where(np.abs(gaps) < 1e-12 * size, 0, gaps)
    arguments = float(gaps[0]), gaps[1:], design
    return _tested(JACKKNIFE, float(gaps[0]), stats.jackknife_test(*arguments), stats.jackknife_interval(*arguments))


def _tested(test: str, difference: float, p: float | None, interval: stats.Interval | None) -> Contrast:
    return Contrast(test, difference, p=p, interval=interval, note=NO_SPREAD if p is None else None)
