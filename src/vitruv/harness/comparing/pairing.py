"""One metric of two runs, set against each other in the way that its reducer calls for."""

from dataclasses import dataclass

import numpy as np

from vitruv import stats
from vitruv.arrays import Bools, Floats, Ints
from vitruv.harness.contract.metric import CROSSED, ROOT
from vitruv.harness.storing.run import Run
from vitruv.stats import tests

SIGN_FLIP = "cluster sign flip"
JACKKNIFE = "cluster jackknife t (approximate)"
WELCH = "Welch's t over runs (generator noise only)"
CROSSED_T = "Student's t over crossed clusters"
NO_SPREAD = "the clusters show no usable spread"


@dataclass
class Pairing:
    """Method minus baseline. A sign flip leaves its `gaps` to be tested with those of other metrics."""

    test: str
    difference: float | None = None
    gaps: stats.Sample | None = None
    student: tests.Student | None = None
    note: str | None = None
    cases: int | None = None
    only_baseline: int = 0
    only_method: int = 0
    coverage_difference: float = 0
    frame_coverage_difference: float | None = None


@dataclass(frozen=True)
class Design:
    """The cluster and the group of each case, which runs of one signature share."""

    clusters: Ints
    groups: Ints

    def pair(self, name: str, baseline: Run, method: Run) -> Pairing:
        """Both runs must have a value."""
        runs = baseline, method
        first, second = (run.metrics[name] for run in runs)
        assert first.value is not None
        assert second.value is not None
        if name in baseline.columns:
            pairing, trials = self._averages(name, runs), [run.columns[name].values for run in runs]
        elif name in baseline.replicates:
            pairing = self._derived(name, runs, (first.value, second.value))
            trials = [run.replicates[name] for run in runs]
        else:
            student = tests.welch_student(first.runs, second.runs)
            note = None if student else "it needs two runs of each method, and some spread between them"
            if first.n != second.n:
                note = f"it is made of {second.n:,} cases against {first.n:,}, and may depend on their number"
            shares = [side.scored_trials / side.scheduled_trials for side in (first, second)]
            gap = second.value - first.value
            return Pairing(WELCH, gap, student=student, note=note, coverage_difference=shares[1] - shares[0])
        mine, theirs = (run.by_case(1.0 * ~np.isnan(values)) for run, values in zip(runs, trials, strict=True))
        both = (mine > 0) & (theirs > 0)
        pairing.cases = int(both.sum())
        pairing.only_baseline, pairing.only_method = (int(np.sum(side > 0)) - pairing.cases for side in (mine, theirs))
        pairing.coverage_difference = float(np.sum(theirs - mine)) / first.scheduled
        if all(first.frame_coverage in run.columns for run in runs) and both.any():
            gaps = np.diff([run.case_values(str(first.frame_coverage))[both] for run in runs], axis=0)
            pairing.frame_coverage_difference = float(np.nansum(gaps)) / pairing.cases
        return pairing

    def sample(self, name: str, run: Run, cases: Bools, items: Floats | None = None) -> stats.Sample:
        """A run's averaged metric over only some of its cases."""
        estimate, column = run.metrics[name], run.columns[name]
        items = run.by_case(column.items) if items is None else items
        return stats.Sample.of(
            run.by_case(column.values)[cases],
            self.clusters[cases],
            groups=self.groups[cases] if estimate.groups else None,
            items=None if estimate.items is None else items[cases],
        )

    def _averages(self, name: str, runs: tuple[Run, Run]) -> Pairing:
        estimate = runs[0].metrics[name]
        first, second = (run.by_case(run.columns[name].values) for run in runs)
        items = runs[0].by_case(runs[0].columns[name].items), runs[1].by_case(runs[1].columns[name].items)
        if np.any(np.abs(second / 2 - first / 2) > np.finfo(float).max / 2):
            return Pairing(SIGN_FLIP, note="the values are too large")
        groups, pooled = self.groups if estimate.groups else None, estimate.items is not None
        gaps = tests.paired_gaps(first, second, self.clusters, groups=groups, items=items if pooled else None)
        if gaps is None:
            return Pairing(SIGN_FLIP, note=tests.NOTHING_SHARED)
        both = ~np.isnan(second - first)
        if estimate.reducer == CROSSED.name:
            student = tests.crossed_student((second - first)[both], self.clusters[both], self.groups[both])
            return Pairing(CROSSED_T, gaps.estimate, student=student, note=None if student else NO_SPREAD)
        if estimate.reducer.startswith(ROOT):
            sides = [self.sample(name, run, both, np.minimum(*items)) for run in runs]
            roots = np.sqrt(np.maximum([[s.estimate, *(s.leave_one_out if s.clusters > 1 else ())] for s in sides], 0))
            return _jackknifed(roots[1] - roots[0], float(roots.max()), gaps)
        note = tests.TOO_FEW if gaps.clusters < tests.FEWEST_CLUSTERS_RESOLVED else None
        return Pairing(SIGN_FLIP, gaps.estimate, gaps, note=note)

    def _derived(self, name: str, runs: tuple[Run, Run], values: tuple[float, float]) -> Pairing:
        by_case = np.array([run.by_case(run.replicates[name]) for run in runs])
        used = ~np.isnan(by_case)
        if used.sum(axis=1).tolist() != [run.metrics[name].n for run in runs]:
            return Pairing(JACKKNIFE, values[1] - values[0], note="it is undefined without one of its clusters")
        # Leaving out a cluster that has no part in a run's value changes nothing.
        without = np.repeat(np.array(values)[:, None], self.clusters.max() + 1, axis=1)
        for side, known in enumerate(used):
            without[side, self.clusters[known]] = by_case[side, known]
        clusters = self.clusters[used.any(axis=0)]
        gaps = np.append(values[1] - values[0], (without[1] - without[0])[np.unique(clusters)])
        return _jackknifed(gaps, max(map(abs, values)), stats.Sample.of(np.zeros(len(clusters)), clusters))


def _jackknifed(gaps: Floats, size: float, design: stats.Sample) -> Pairing:
    """`gaps` are the difference and then its value without each cluster, of two figures of about that `size`."""
    gaps = np.where(np.abs(gaps) < 1e-12 * size, 0, gaps)
    student = tests.jackknife_student(float(gaps[0]), gaps[1:], design)
    return Pairing(JACKKNIFE, float(gaps[0]), student=student, note=None if student else NO_SPREAD)
