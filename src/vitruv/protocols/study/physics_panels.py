"""What the report shows of a rollout, and of a run of them."""

from collections.abc import Sequence

import numpy as np

from vitruv.arrays import Floats
from vitruv.harness import Result, Trial
from vitruv.harness.panels import MOST_POINTS, Chart, Role, Series, thinned
from vitruv.protocols.study.layouts.rollout_log import ERRORS
from vitruv.protocols.study.layouts.rollouts import JOINT_UNITS, Rollout
from vitruv.protocols.study.physics_study import Task

JOINT_ROLES: dict[str, Role] = {"q_ref": "truth", "q": "prediction"}


def by_step(trial: Trial[Task]) -> list[Chart]:
    """The joint against its reference, and the errors. Steps past the prefix are shown too, beyond a line."""
    rollout: Rollout | None = trial.prediction
    if rollout is None or (log := rollout.log) is None:
        return []
    task, steps = trial.case.truth, thinned(trial.case.truth.frames, MOST_POINTS)
    places = rollout.start + steps

    def logged(name: str, scale: float) -> Floats:
        with np.errstate(over="ignore"):
            return np.where(log.lines[places] > 0, log.values[name][places] * scale, np.nan)

    def chart(title: str, unit: str, series: list[Series], *metrics: str) -> list[Chart]:
        shown = [value for line in series for value in line.y if value is not None]
        if shown and rollout.length < task.frames:
            series.append(Series.of("end of the valid prefix", [rollout.length] * 2, [min(shown), max(shown)]))
        return [Chart(title, "lines", "step", unit, series, metrics, is_timeline=True)] if shown else []

    charts = []
    if (joint := trial.case.labels["joint_type"]) and log.values.keys() & JOINT_ROLES:
        unit, scale = JOINT_UNITS[joint]
        lines = [Series.of(n, steps, logged(n, scale), role) for n, role in JOINT_ROLES.items() if n in log.values]
        if task.q_goal is not None:
            lines.append(Series.of("goal", [0, task.frames - 1], [task.q_goal * scale] * 2))
        charts += chart("Joint state", unit, lines, "q_error", "progress", "outcome_success")
    errors = [Series.of(name, steps, logged(name, 100)) for name in ERRORS if name in log.values]
    return charts + chart("Tracking errors", "cm", errors, *ERRORS, "full_horizon_success", "survival_rate")


def error_against_success(results: Sequence[Result[Task]]) -> list[Chart]:
    cases = {r.case.id: r.record.values for r in results if "recon_error" in r.record.values}
    points = sorted((values["recon_error"], 100 * values["case_success"], name) for name, values in cases.items())
    if not points:
        return []
    errors, successes, names = zip(*points, strict=True)
    series = [Series.of("cases", errors, successes, labels=names)]
    return [Chart("Upstream error against success", "points", "recon_error", "full-horizon success (%)", series)]
