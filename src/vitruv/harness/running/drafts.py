"""A figure on its way: first a value on the scale of its trial values, then an interval, and last an `Estimate`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vitruv import stats
from vitruv.arrays import Floats
from vitruv.harness.contract.metric import MEAN, Average, Metric
from vitruv.harness.storing.run import Estimate, Figure


@dataclass
class Draft:
    metric: Metric
    scheduled: int
    value: float | None = None
    n: int = 0
    reason: str | None = None
    interval: stats.Interval | None = None
    sample: stats.Sample | None = None
    """For a mean, whose interval waits for the others, since the bootstrap's draws are shared."""
    case_values: Floats | None = None
    find_interval: Callable[[], stats.Interval | None] | None = None
    """For any other figure that has an interval."""
    no_interval: str | None = None
    """What to say if it ends up with none."""
    groups: dict[str, "Draft"] = field(default_factory=dict)
    break_down: Callable[[], dict[str, "Draft"]] | None = None
    """It gives the groups that the value itself does not need."""
    more: dict[str, Any] = field(default_factory=dict)
    """Further fields of its `Estimate`."""

    @property
    def is_headline(self) -> bool:
        return self.metric.headline or self.metric.tier == "main" or self.metric.primary

    @property
    def is_macro(self) -> bool:
        return _average(self.metric).by_group


def add_intervals(drafts: Sequence[Draft]) -> None:
    means = []
    for draft in drafts:
        if draft.find_interval:
            draft.interval = draft.find_interval()
        elif draft.sample and draft.metric.kind == "rate":
            draft.interval = stats.rate_interval(draft.sample)
        elif draft.sample:
            means.append((draft, draft.sample))
    for (draft, _), interval in zip(means, stats.bootstrap_intervals([sample for _, sample in means]), strict=True):
        draft.interval = interval
    for draft in drafts:
        if draft.value is not None and draft.interval is None:
            draft.reason = _why_no_interval(draft)


def _why_no_interval(draft: Draft) -> str | None:
    if draft.sample is None:
        return draft.no_interval
    if draft.sample.clusters < 2:
        return "no interval: it needs two clusters"
    return "no interval: every cluster has the same mean"


def seed_figures(values: Sequence[float]) -> dict[str, Any]:
    """A figure's value in each seed, and the "±" that papers make of them."""
    spread = stats.run_interval(values)
    return {"runs": list(values), "run_ci95": spread and (spread.high - spread.low) / 2}


def scale_of(metric: Metric) -> float:
    return float(metric.range[1]) if metric.kind == "rate" else 1.0


def reported(metric: Metric, value: float) -> float:
    return (math.sqrt(max(value, 0)) if _average(metric).root else value) * scale_of(metric)


def _average(metric: Metric) -> Average:
    return metric.reducer if isinstance(metric.reducer, Average) else MEAN


def _figure(draft: Draft) -> Figure:
    if draft.value is None:
        return Figure(value=None, reason=draft.reason or "no case has a value", scheduled=draft.scheduled)
    metric, interval, reason, median = draft.metric, draft.interval, draft.reason, None
    if interval and interval.dominance and draft.case_values is not None:
        median = reported(metric, float(np.median(draft.case_values / 2) * 2))  # the sum of two may overflow
    if interval and math.isfinite(interval.high - interval.low):
        low, high = reported(metric, interval.low), reported(metric, interval.high)
        interval = replace(interval, low=low, high=high).clipped(*metric.range)
    elif interval:
        interval, reason = None, "no interval: the values are too large"
    value = reported(metric, draft.value)
    return Figure(value=value, reason=reason, interval=interval, n=draft.n, scheduled=draft.scheduled, median=median)


def estimate_of(draft: Draft, label: str) -> Estimate:
    metric = draft.metric
    return Estimate(
        **vars(_figure(draft)),
        label=label,
        unit=metric.unit,
        meaning=metric.meaning,
        direction=metric.direction,
        tier=metric.tier,
        kind=metric.kind,
        reducer=metric.reducer.name,
        macro=draft.is_macro,
        root=_average(metric).root,
        crossed=_average(metric).crossed,
        headline=draft.is_headline,
        primary=metric.primary,
        span=span if math.isfinite(span := float(metric.range[1] - metric.range[0])) else None,
        on_failure=None if metric.on_failure is None else metric.on_failure * scale_of(metric),
        frame_coverage=metric.frame_coverage,
        groups={group: _figure(part) for group, part in draft.groups.items()},
        **draft.more,
    )
