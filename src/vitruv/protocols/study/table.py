"""The `table` protocol: per-case scores from any evaluator, given a denominator and intervals."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from vitruv.harness import (
    About,
    Case,
    Example,
    Grouping,
    Metric,
    Options,
    Protocol,
    Record,
    Status,
    Trial,
    coverage_metric,
)
from vitruv.protocols.study.layouts.scores import Row, Scores, active_metrics, negative_metrics
from vitruv.protocols.study.manifest import read_manifest, scheduled_cases
from vitruv.protocols.study.table_example import write_table_example
from vitruv.protocols.study.table_study import TableStudy

COVERAGE = coverage_metric(
    "coverage", "Share of trials that are scored for every metric that applies to them.", label="Coverage"
)


class ScoreTable(Protocol[Options, None]):
    name = "table"
    version = 1
    title = "Per-case scores from any evaluator, with failures counted and intervals added"
    layout = """\
GT/manifest.csv    a row per scheduled trial: case, and optionally seed, cluster, group, joint_type
GT/study.toml      a [metrics.<name>] table per metric: kind (error, rate or score), unit, direction"""
    layouts = (Scores(),)
    catalogue = (
        Metric(
            "<name>",
            "as declared",
            "Each metric of study.toml, which sets its direction, tier and reducer.",
            direction=None,
            label="As declared",
        ),
        coverage_metric("<name>_coverage", "Share of the metric's scheduled trials that are scored.", label="Coverage"),
        COVERAGE,
    )
    study_type = TableStudy
    example = Example(write_table_example)
    about = About(grouping=Grouping("group"))

    study: TableStudy

    def schedule(self) -> Sequence[Case[None]]:
        labels = {column for declared in self.study.metrics.values() for column in declared.where}
        self.findings.signature["reducer"] = self.study.reducer
        manifest = read_manifest(self.options.gt, self.study, self.findings.warnings, optional=sorted(labels))
        return list(scheduled_cases(manifest, labels).values())

    def metrics(self, cases: Sequence[Case[None]]) -> Sequence[Metric]:
        metrics = []
        for metric in map(self.study.metric, self.study.metrics):
            is_unbounded_error = metric.range == (-math.inf, math.inf) and metric.direction == "lower"
            if is_unbounded_error and metric.name not in negative_metrics(self):
                metric = replace(metric, range=(0, math.inf))  # a bound below 0 would say nothing
            metrics.append(metric)
        for metric in active_metrics(self, cases):
            name, label = f"{metric.name}_coverage", f"{metric.label or metric.name} coverage"
            metrics.append(coverage_metric(name, "Share of trials that are scored.", where=metric.where, label=label))
        return [*metrics, COVERAGE]

    def score(self, trial: Trial[None]) -> Record:
        row: Row = trial.prediction
        values = {}
        for (name, coverage), value in zip(self._names, array("d", row.scores), strict=True):
            if not math.isnan(value):
                values[name], values[coverage] = value, 1.0
        if row.status != Status.OK:
            record = Record(row.status, f"declared as {row.status}", values)
        else:
            record = Record(Status.NAN if row.blanks and not values else Status.OK, row.blanks, values)
        values["coverage"] = float(row.complete)
        return record

    @cached_property
    def _names(self) -> list[tuple[str, str]]:
        return [(name, f"{name}_coverage") for name in self.study.metrics]
