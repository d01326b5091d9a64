"""From final records to figures: trial, then case, then the metric's reducer, and in a second step its interval."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from vitruv import stats
from vitruv.arrays import Bools, Floats, Ints, as_floats
from vitruv.errors import listing
from vitruv.harness.contract.metric import RELEASED, Average, FromCases, FromMeans, Metric, PerRun
from vitruv.harness.contract.paper import Grouping
from vitruv.harness.contract.trials import Case, Result, SeedScores, Status
from vitruv.harness.running.drafts import Draft, add_intervals, estimate_of, reported, scale_of, seed_figures
from vitruv.harness.running.finding import in_order
from vitruv.harness.storing.columns import Column, Columns
from vitruv.harness.storing.labels import table_labels
from vitruv.harness.storing.run import Estimate, TrialValues
from vitruv.stats.clusters import codes, ranks

NO_SPREAD = "no interval: leaving out a cluster shows no usable spread"
NO_INFLUENCES = "no interval: it is one figure for all cases"


class _Selection(NamedTuple):
    """What a metric applies to. The work on it grows with that, not with the whole run."""

    trials: Ints
    cases: Ints
    owners: Ints
    """The position in `cases` of each of `trials`."""

    def by_case(self, trial_values: Floats) -> Floats:
        return stats.case_means(trial_values, self.owners, len(self.cases))


class Reduction:
    """The figures of one run, and the trial values that they are made of."""

    def __init__(
        self,
        cases: Sequence[Case[Any]],
        results: Sequence[Result[Any]],
        metrics: Sequence[Metric],
        unavailable: Mapping[str, str],
        seed_scores: Mapping[str, SeedScores],
        grouping: Grouping | None,
        cluster_noun: str,
    ) -> None:
        self._cases, self._results, self._seed_scores, self._grouping = cases, results, seed_scores, grouping
        self._records = [result.record for result in results]
        self._values = [record.values for record in self._records]
        self._items = [record.items for record in self._records]
        position = {case.id: index for index, case in enumerate(cases)}
        self._owners = np.array([position[result.case.id] for result in results])
        self._clusters = ranks([case.cluster for case in cases])
        names = sorted({case.cluster for case in cases})  # for a warning, where a bare number would say nothing
        self._cluster_names = np.array([f"{cluster_noun} {n}" if n.isdecimal() else n for n in names], object)
        self._groups = ranks([case.group for case in cases])
        self._codes: dict[str, int] = {}
        self._seeds = np.array([self._codes.setdefault(result.seed, len(self._codes)) for result in results])
        # Many metrics may share a selection or a source, and each is a pass over every trial.
        self._selections: dict[tuple[tuple[str, str], ...], _Selection] = {}
        self._cells: dict[str, tuple[dict[str | None, int], Ints]] = {}
        self._sources: dict[str, Column] = {}

        self.trial_values = TrialValues(columns=Columns(len(results)), gaps=self._gaps())
        self._drafts = [self._draft(metric, unavailable.get(metric.name)) for metric in metrics]
        self._labels = table_labels({metric.name: metric.label for metric in metrics})

    def values(self) -> dict[str, Estimate]:
        """Each metric without its interval, and with no groups but those of a macro mean. This is quick."""
        return {draft.metric.name: estimate_of(draft, self._labels[draft.metric.name]) for draft in self._drafts}

    def estimates(self) -> dict[str, Estimate]:
        """Each metric whole. It reads no record, so it may come long after `values`."""
        headline = {draft.metric.name for draft in self._drafts if draft.is_headline}
        resampled = list(self._drafts)
        for draft in self._drafts:
            if draft.break_down:
                draft.groups, draft.break_down = draft.break_down(), None
            # Resampling every group of every metric would take longer than most runs' scoring.
            if draft.is_macro or draft.metric.name.removesuffix(RELEASED) in headline:
                resampled += draft.groups.values()
        add_intervals(resampled)
        return self.values()

    def _gaps(self) -> dict[int, Bools] | None:
        masks = {trial: record.valid for trial, record in enumerate(self._records) if record.valid is not None}
        return {trial: np.array(valid, bool) for trial, valid in masks.items() if not valid.all()} if masks else None

    def _draft(self, metric: Metric, unavailable: str | None) -> Draft:
        trials, cases, _ = self._selection(metric)
        draft = Draft(metric, len(cases), more={"scheduled_trials": len(trials)})
        if unavailable:
            draft.reason = unavailable
        elif not draft.scheduled:
            draft.reason = f"no scheduled case has {listing(f'{k} = {v}' for k, v in metric.where.items())}"
        elif isinstance(metric.reducer, Average):
            self._average(metric.reducer, draft)
        elif isinstance(metric.reducer, PerRun):
            self._of_seeds(metric.reducer, draft)
        else:
            self._derived(metric.reducer, draft)
        if draft.value is None:
            draft.reason = draft.reason or metric.absent
        return draft

    def _selection(self, metric: Metric) -> _Selection:
        where = tuple(metric.where.items())
        if where not in self._selections:
            applies = np.ones(len(self._results), dtype=bool)
            for key, wanted in where:
                if key not in self._cells:
                    cells = (r.seed if key == "seed" else r.case.labels.get(key) for r in self._results)
                    numbers: dict[str | None, int] = {}
                    self._cells[key] = numbers, np.array([numbers.setdefault(cell, len(numbers)) for cell in cells])
                numbers, of_trials = self._cells[key]
                applies &= of_trials == numbers.get(wanted, -1)
            trials = np.flatnonzero(applies)
            self._selections[where] = _Selection(trials, *np.unique(self._owners[trials], return_inverse=True))
        return self._selections[where]

    def _column(self, source: str, draft: Draft) -> Column:
        """Of the metric's selection of trials."""
        if source not in self._sources:
            self._sources[source] = Column(_gathered(self._values, source, math.nan), _gathered(self._items, source, 1))
            if np.isinf(self._sources[source].values).any():
                raise ValueError(f"a record's `{source}` is infinite")
        trials = self._selection(draft.metric).trials
        values, items = (part[trials] for part in self._sources[source])
        failed = np.isnan(values)
        draft.more["scored_trials"] = int(np.sum(~failed))
        if draft.metric.on_failure is not None:
            cases = [self._cases[index] for index in self._owners[trials[failed]].tolist()]
            values[failed] = draft.metric.on_failure
            items[failed] = [case.sizes.get(source, case.size) for case in cases]
        left_out = np.isnan(values) | (items <= 0)
        values[left_out] = items[left_out] = np.nan
        return Column(values, items)

    @cached_property
    def _members(self) -> dict[str, Ints]:
        """The cases of each group of the protocol's grouping."""
        if self._grouping is None:
            return {}
        by = self._grouping.by
        names = [getattr(case, by) if by in ("group", "cluster") else case.labels.get(by, "") for case in self._cases]
        return {group: cases for group, cases in _members(names).items() if group}

    def _by_group(
        self, metric: Metric, members: Mapping[str, Ints], cases: Ints, fill: Callable[[Draft, Ints], object]
    ) -> dict[str, Draft]:
        """`fill` is given a group's positions in `cases`."""
        if not members:
            return {}
        positions = np.full(len(self._cases), -1)
        positions[cases] = np.arange(len(cases))
        groups = {}
        for group, own in members.items():
            if len(chosen := positions[own][positions[own] >= 0]):
                groups[group] = Draft(metric, len(chosen))
                fill(groups[group], chosen)
        return groups

    def _average(self, reducer: Average, draft: Draft) -> None:
        metric, selection = draft.metric, self._selection(draft.metric)
        column, cases = self._column(metric.sources[0], draft), selection.cases
        values, items = selection.by_case(column.values), None
        if reducer.by_items:
            items = selection.by_case(column.items)
            total_items = float(np.nansum(items))
        if reducer.by_run:
            values, items = self._weighing_seeds_equally(column, reducer, draft)

        def fill(part: Draft, chosen: Ints) -> None:
            chosen = chosen[~np.isnan(values[chosen])]
            if not len(chosen):
                return
            clusters, groups = self._clusters[cases[chosen]], self._groups[cases[chosen]]
            weights = None if items is None else items[chosen]
            sample = stats.Sample.of(
                values[chosen], clusters, groups=groups if reducer.by_group else None, items=weights
            )
            part.value, part.n, part.case_values = sample.estimate, len(chosen), values[chosen]
            if reducer.crossed:
                part.find_interval = partial(stats.crossed_rate_interval, values[chosen], clusters, groups)
                part.no_interval = "no interval: it needs two of each cluster"
            else:
                part.sample = replace(sample, labels=self._cluster_names[sample.labels], root=reducer.root)

        fill(draft, np.arange(len(cases)))
        if draft.value is None:
            return
        self.trial_values.columns.add(
            metric.name, Column(column.values * scale_of(metric), column.items), selection.trials
        )
        self._keep_worst_frames(metric)
        if reducer.by_items:
            draft.more["items"] = total_items
        if reducer.by_group:
            draft.groups = self._by_group(metric, _members(case.group for case in self._cases), cases, fill)
            draft.more["incomplete"] = [group for group, part in draft.groups.items() if part.value is None]
        else:
            draft.break_down = lambda: self._by_group(metric, self._members, cases, fill)

    @cached_property
    def _with_extremes(self) -> set[str]:
        return {source for record in self._records for source in record.extremes}

    def _keep_worst_frames(self, metric: Metric) -> None:
        source = metric.sources[0]
        if metric.direction and source in self._with_extremes:
            end, worse = (1, np.maximum) if metric.direction == "lower" else (0, np.minimum)
            frames = [record.extremes.get(source, (math.nan, math.nan))[end] for record in self._records]
            values = self.trial_values.columns[metric.name].values
            self.trial_values.worst_frames[metric.name] = worse(np.array(frames) * scale_of(metric), values)

    def _weighing_seeds_equally(self, column: Column, reducer: Average, draft: Draft) -> tuple[Floats, Floats]:
        """Each case's value and weight in the mean of the seeds' means."""
        scored, selection = ~np.isnan(column.values), self._selection(draft.metric)
        seeds, owners, values = self._seeds[selection.trials[scored]], selection.owners[scored], column.values[scored]
        items = column.items[scored] if reducer.by_items else np.ones(len(values))
        sizes = np.bincount(seeds, items)
        shares = items / sizes[seeds]
        seed_means = _weighted_means(values, seeds, shares, len(sizes))[sizes > 0]
        draft.more |= seed_figures([reported(draft.metric, mean) for mean in seed_means.tolist()])
        weights = as_floats(np.bincount(owners, shares, len(selection.cases)))
        return _weighted_means(values, owners, shares / weights[owners], len(weights)), weights

    def _derived(self, reducer: FromMeans | FromCases, draft: Draft) -> None:
        metric, selection = draft.metric, self._selection(draft.metric)
        cases = selection.cases
        columns = [self._column(source, draft) for source in reducer.sources]
        values = np.array([selection.by_case(column.values) for column in columns])
        items = np.array([selection.by_case(column.items) for column in columns])

        def fill(part: Draft, chosen: Ints) -> tuple[Ints, Floats]:
            """It returns the cases that have a part, and the value without the cluster of each."""
            known = ~np.isnan(values[:, chosen])
            used = chosen[known.any(axis=0) if isinstance(reducer, FromMeans) else known.all(axis=0)]
            if not known.any(axis=1).all() or not len(used):
                return used, np.empty(0)
            clusters = codes(self._clusters[cases[used]])
            if isinstance(reducer, FromMeans):
                value, without = _from_means(reducer, clusters, values[:, used], items[:, used])
            else:
                value, without = reducer.compute(clusters, *values[:, used])
            if not math.isnan(value):
                design = stats.Sample.of(np.zeros(len(used)), clusters)
                part.value, part.n, part.no_interval = value, len(used), NO_SPREAD
                part.find_interval = partial(stats.jackknife_interval, value, without, design)
            return used, as_floats(without)[clusters]

        used, without = fill(draft, np.arange(len(cases)))
        if draft.value is not None:
            replicates = np.full(len(self._cases), np.nan)
            replicates[cases[used]] = without
            self.trial_values.replicates[metric.name] = replicates[self._owners] * scale_of(metric)
            draft.break_down = lambda: self._by_group(metric, self._members, cases, fill)

    @cached_property
    def _is_ok(self) -> Bools:
        return np.array([record.status == Status.OK for record in self._records])

    def _of_seeds(self, reducer: PerRun, draft: Draft) -> None:
        metric, source, figures = draft.metric, draft.metric.sources[0], {}
        selection = self._selection(metric)
        by_seed = {seed: selection.trials[self._seeds[selection.trials] == code] for seed, code in self._codes.items()}
        scores = {seed: self._seed_scores.get(seed, SeedScores()) for seed, own in by_seed.items() if len(own)}
        for seed in scores:
            figure = scores[seed].figures.get(source)
            if reducer.compute:
                figure = reducer.compute([self._results[trial] for trial in by_seed[seed].tolist()])
            if figure is not None and not math.isnan(figure):
                figures[seed] = float(figure)
        if not figures:
            return

        scored = self._is_ok[selection.trials]
        draft.value, draft.n = float(np.mean(list(figures.values()))), len(np.unique(selection.owners[scored]))
        draft.more |= seed_figures([reported(metric, figure) for figure in figures.values()])
        draft.more["scored_trials"], draft.no_interval = int(scored.sum()), NO_INFLUENCES
        draft.groups = self._groups_of_seeds(metric, [scores[seed].groups.get(source, {}) for seed in figures])
        if all(source in scores[seed].influences for seed in figures):
            influences = np.zeros(len(self._results))
            for seed in figures:
                influences[self._seeds == self._codes[seed]] = scores[seed].influences[source] / len(figures)
            self.trial_values.influences[metric.name] = influences * scale_of(metric)
            by_case = np.bincount(self._owners, influences)
            draft.find_interval = partial(stats.influence_interval, draft.value, by_case, self._clusters)
            draft.no_interval = NO_SPREAD

    def _groups_of_seeds(self, metric: Metric, by_seed: Sequence[Mapping[str, float]]) -> dict[str, Draft]:
        groups = {}
        for group in sorted({group for figures in by_seed for group in figures}, key=in_order):
            values = [figures[group] for figures in by_seed if not math.isnan(figures.get(group, math.nan))]
            size = len(self._members.get(group, ()))
            groups[group] = Draft(metric, size, float(np.mean(values)) if values else None, n=size)
        return groups


def _gathered(by_trial: Sequence[dict[str, float]], source: str, default: float) -> Floats:
    if not any(by_trial):
        return np.full(len(by_trial), default, np.float64)
    return np.fromiter((own.get(source, default) for own in by_trial), np.float64, len(by_trial))


def _weighted_means(values: Floats, owners: Ints, shares: Floats, count: int) -> Floats:
    """As a correction to each owner's plain mean, which is exact where its values agree. Its shares sum to 1."""
    means = stats.case_means(values, owners, count)
    return means + np.bincount(owners, (values - means[owners]) * shares, count)


def _from_means(reducer: FromMeans, clusters: Ints, values: Floats, items: Floats) -> tuple[float, Floats]:
    """The formula's value, and its value without each cluster."""
    means, without_each = [], []
    for own_values, own_items in zip(values, items, strict=True):
        known = ~np.isnan(own_values)
        sample = stats.Sample.of(own_values[known], clusters[known], items=own_items[known])
        without = np.full(clusters.max() + 1, sample.estimate)
        without[sample.labels] = sample.leave_one_out if sample.clusters > 1 else np.nan
        means.append(np.array([sample.estimate]))
        without_each.append(without)
    return float(reducer.formula(*means)[0]), reducer.formula(*without_each)


def _members(groups: Iterable[str]) -> dict[str, Ints]:
    members = defaultdict(list)
    for case, group in enumerate(groups):
        members[group].append(case)
    return {group: np.array(members[group]) for group in sorted(members, key=in_order)}
