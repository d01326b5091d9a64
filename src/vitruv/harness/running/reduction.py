"""From final records to figures: trial, then case, then the metric's reducer, then its interval."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vitruv import stats
from vitruv.arrays import Bools, Floats, Ints, as_floats
from vitruv.errors import listing
from vitruv.harness.contract.metric import ROOT, Average, FromCases, FromMeans, Metric, PerRun
from vitruv.harness.contract.trials import Case, Result, Status
from vitruv.harness.storing.run import Column, Estimate, Figure
from vitruv.stats.clusters import codes, ranks


@dataclass
class _Draft:
    """A figure on the scale of its trial values. Intervals come last, since the bootstrap's draws are shared."""

    scheduled: int
    value: float | None = None
    n: int = 0
    sample: stats.Sample | None = None
    interval: stats.Interval | None = None
    reason: str | None = None
    groups: dict[str, "_Draft"] = field(default_factory=dict)
    more: dict[str, Any] = field(default_factory=dict)


class Reduction:
    """The figures of one run, and the trial values that they are made of."""

    def __init__(self, cases: Sequence[Case[Any]], results: Sequence[Result[Any]]) -> None:
        self.cases, self.results = cases, results
        self._records = [result.record for result in results]
        position = {case.id: index for index, case in enumerate(cases)}
        self.owner = np.array([position[result.case.id] for result in results])
        self.clusters = ranks([case.cluster for case in cases])
        self.groups = ranks([case.group for case in cases])
        seeds: dict[str, int] = {}
        self.runs = np.array([seeds.setdefault(result.seed, len(seeds)) for result in results])
        self.columns: dict[str, Column] = {}
        self.replicates: dict[str, Floats] = {}
        # Many metrics may share a selection or a source, and each is a pass over every trial.
        self._selections: dict[tuple[str, str], Bools] = {}
        self._sources: dict[str, Column] = {}

    def estimates(self, metrics: Sequence[Metric], unavailable: Mapping[str, str]) -> dict[str, Estimate]:
        drafts = [self._draft(metric, unavailable.get(metric.name)) for metric in metrics]
        resampled = []
        for metric, draft in zip(metrics, drafts, strict=True):
            for part in (draft, *draft.groups.values()):
                if part.sample and metric.kind == "rate":
                    part.interval = stats.rate_interval(part.sample)
                elif part.sample:
                    resampled.append((part, part.sample))
        for (part, _), found in zip(resampled, stats.bootstrap_intervals([s for _, s in resampled]), strict=True):
            part.interval = found
        return {metric.name: _estimate(metric, draft) for metric, draft in zip(metrics, drafts, strict=True)}

    def _draft(self, metric: Metric, unavailable: str | None) -> _Draft:
        applies = np.ones(len(self.results), dtype=bool)
        for key, wanted in metric.where.items():
            if (key, wanted) not in self._selections:
                applies_to = replace(metric, where={key: wanted}).applies_to
                self._selections[key, wanted] = np.array([applies_to(r.case, r.seed) for r in self.results])
            applies &= self._selections[key, wanted]
        draft = _Draft(len(self._cases_of(applies)), more={"scheduled_trials": int(applies.sum())})
        if unavailable:
            draft.reason = unavailable
        elif not draft.scheduled:
            draft.reason = f"no scheduled case has {listing(f'{k} = {v}' for k, v in metric.where.items())}"
        elif isinstance(metric.reducer, Average):
            self._average(metric, metric.reducer, applies, draft)
        elif isinstance(metric.reducer, FromMeans):
            self._from_means(metric, metric.reducer, applies, draft)
        elif isinstance(metric.reducer, FromCases):
            self._from_cases(metric, metric.reducer, applies, draft)
        else:
            self._per_run(metric.reducer, applies, draft)
        if draft.value is None:
            draft.reason = draft.reason or metric.absent
        return draft

    def _column(self, metric: Metric, source: str, applies: Bools, draft: _Draft) -> Column:
        if source not in self._sources:
            self._sources[source] = Column(
                np.array([record.values.get(source, math.nan) for record in self._records], dtype=np.float64),
                np.array([record.items.get(source, 1) for record in self._records], dtype=np.float64),
            )
        values, items = map(np.copy, self._sources[source])
        if np.isinf(values).any():
            raise ValueError(f"a record's `{source}` is infinite")
        failed = np.isnan(values)
        draft.more["scored_trials"] = int(np.sum(applies & ~failed))
        if metric.on_failure is not None:
            cases = [self.cases[index] for index in self.owner[failed & applies].tolist()]
            values[failed] = metric.on_failure
            items[failed & applies] = [case.sizes.get(source, case.size) for case in cases]
        left_out = ~applies | np.isnan(values) | (items <= 0)
        values[left_out] = items[left_out] = np.nan
        return Column(values, items)

    def _cases_of(self, trials: Bools) -> Ints:
        return np.flatnonzero(np.bincount(self.owner[trials]))

    def _by_case(self, trial_values: Floats) -> Floats:
        return stats.case_means(trial_values, self.owner, len(self.cases))

    def _average(self, metric: Metric, reducer: Average, applies: Bools, draft: _Draft) -> None:
        column = self._column(metric, metric.source or metric.name, applies, draft)
        values, items = self._by_case(column.values), self._by_case(column.items)
        if reducer.by_run:
            values, items = self._weighing_runs_equally(column, draft, _scale(metric))

        def fill(part: _Draft, chosen: Ints) -> None:
            chosen = chosen[~np.isnan(values[chosen])]
            if len(chosen):
                groups = self.groups[chosen] if reducer.by_group else None
                weights = items[chosen] if reducer.by_items or reducer.by_run else None
                part.sample = stats.Sample.of(values[chosen], self.clusters[chosen], groups=groups, items=weights)
                part.value, part.n = part.sample.estimate, len(chosen)

        fill(draft, self._cases_of(applies))
        if draft.value is None:
            return
        self.columns[metric.name] = Column(column.values * _scale(metric), column.items)
        if reducer.crossed:
            known = ~np.isnan(values)
            draft.interval = stats.crossed_rate_interval(values[known], self.clusters[known], self.groups[known])
            draft.sample, draft.reason = None, None if draft.interval else "no interval: it needs two of each cluster"
        if reducer.by_items:
            draft.more["items"] = float(np.nansum(items))
        if reducer.by_group:
            members = defaultdict(list)
            for index in self._cases_of(applies).tolist():
                members[self.cases[index].group].append(index)
            for group, indices in sorted(members.items()):
                draft.groups[group] = _Draft(len(indices))
                fill(draft.groups[group], np.array(indices))
            draft.more["incomplete"] = [group for group, part in draft.groups.items() if part.value is None]

    def _weighing_runs_equally(self, column: Column, draft: _Draft, scale: float) -> tuple[Floats, Floats]:
        """Each case's value and weight in the mean of the runs' means."""
        scored = ~np.isnan(column.values)
        runs, owners, values = self.runs[scored], self.owner[scored], column.values[scored]
        sizes = np.bincount(runs)
        draft.more |= _run_figures(stats.case_means(values, runs, len(sizes))[sizes > 0] * scale)
        shares = 1 / sizes[runs]
        weights = np.bincount(owners, shares, len(self.cases))
        # As a correction to the plain mean, which is exact where a case's runs agree.
        means = self._by_case(column.values)
        return means + np.bincount(owners, (values - means[owners]) * shares / weights[owners], len(means)), as_floats(
            weights
        )

    def _from_means(self, metric: Metric, reducer: FromMeans, applies: Bools, draft: _Draft) -> None:
        means, without_each = [], []
        used = np.zeros(len(self.cases), dtype=bool)
        for source in reducer.sources:
            column = self._column(metric, source, applies, draft)
            values, items = self._by_case(column.values), self._by_case(column.items)
            known = ~np.isnan(values)
            if not known.any():
                return
            sample = stats.Sample.of(values[known], self.clusters[known], items=items[known])
            replicates = np.full(self.clusters.max() + 1, sample.estimate)
            replicates[np.unique(self.clusters[known])] = sample.leave_one_out if sample.clusters > 1 else np.nan
            means.append(np.array([sample.estimate]))
            without_each.append(replicates)
            used |= known
        replicates = reducer.formula(*without_each)[np.unique(self.clusters[used])]
        self._jackknife(metric, float(reducer.formula(*means)[0]), replicates, used, draft)

    def _from_cases(self, metric: Metric, reducer: FromCases, applies: Bools, draft: _Draft) -> None:
        values = np.array([self._by_case(self._column(metric, s, applies, draft).values) for s in reducer.sources])
        used = ~np.isnan(values).any(axis=0)
        if used.any():
            self._jackknife(metric, *reducer.compute(codes(self.clusters[used]), *values[:, used]), used, draft)

    def _jackknife(self, metric: Metric, value: float, replicates: Floats, used: Bools, draft: _Draft) -> None:
        if math.isnan(value):
            return
        design = stats.Sample.of(np.zeros(used.sum()), self.clusters[used])
        draft.value, draft.n = value, int(used.sum())
        draft.interval = stats.jackknife_interval(value, replicates, design)
        draft.reason = None if draft.interval else "no interval: leaving out a cluster shows no usable spread"
        by_cluster = np.full(self.clusters.max() + 1, np.nan)
        by_cluster[np.unique(self.clusters[used])] = replicates
        self.replicates[metric.name] = np.where(used, by_cluster[self.clusters], np.nan)[self.owner] * _scale(metric)

    def _per_run(self, reducer: PerRun, applies: Bools, draft: _Draft) -> None:
        runs = defaultdict(list)
        for index in np.flatnonzero(applies).tolist():
            runs[self.results[index].seed].append(self.results[index])
        values = [float(value) for run in runs.values() if (value := reducer.compute(run)) is not None]
        if values:
            scored = [result for run in runs.values() for result in run if result.record.status == Status.OK]
            draft.value, draft.n = float(np.mean(values)), len({result.case.id for result in scored})
            draft.interval = stats.run_interval(values)
            draft.reason = None if draft.interval else "no interval: it needs two runs"
            draft.more |= _run_figures(np.array(values)) | {"scored_trials": len(scored)}


def _run_figures(values: Floats) -> dict[str, Any]:
    spread = stats.run_interval(values)
    return {"runs": values.tolist(), "run_ci95": spread and (spread.high - spread.low) / 2}


def _scale(metric: Metric) -> float:
    return float(metric.range[1]) if metric.kind == "rate" else 1.0


def _figure(metric: Metric, draft: _Draft) -> Figure:
    def reported(value: float) -> float:
        return (math.sqrt(max(value, 0)) if metric.reducer.name.startswith(ROOT) else value) * _scale(metric)

    if draft.value is None:
        return Figure(value=None, reason=draft.reason or "no case has a value", scheduled=draft.scheduled)
    interval, reason = draft.interval, draft.reason
    if interval and math.isfinite(interval.high - interval.low):
        interval = replace(interval, low=reported(interval.low), high=reported(interval.high)).clipped(*metric.range)
    elif interval:
        interval, reason = None, "no interval: the values are too large"
    elif draft.sample:
        alone = draft.sample.clusters < 2
        reason = "no interval: it needs two clusters" if alone else "no interval: every cluster has the same mean"
    return Figure(value=reported(draft.value), reason=reason, interval=interval, n=draft.n, scheduled=draft.scheduled)


def _estimate(metric: Metric, draft: _Draft) -> Estimate:
    return Estimate(
        **vars(_figure(metric, draft)),
        unit=metric.unit,
        meaning=metric.meaning,
        direction=metric.direction,
        tier=metric.tier,
        kind=metric.kind,
        reducer=metric.reducer.name,
        headline=metric.headline or metric.tier == "main" or metric.primary,
        primary=metric.primary,
        span=span if math.isfinite(span := float(metric.range[1] - metric.range[0])) else None,
        on_failure=None if metric.on_failure is None else metric.on_failure * _scale(metric),
        frame_coverage=metric.frame_coverage,
        groups={group: _figure(metric, part) for group, part in draft.groups.items()},
        **draft.more,
    )
