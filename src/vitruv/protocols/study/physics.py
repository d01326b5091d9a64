"""The `physics` protocol: success and tracking errors from a simulator's rollout logs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

import numpy as np

from vitruv.arrays import Bools
from vitruv.harness import (
    About,
    Case,
    Example,
    FromCases,
    Grouping,
    Metric,
    Options,
    PaperColumn,
    PaperTable,
    Protocol,
    Record,
    Result,
    Status,
    Trial,
    coverage_metric,
    rate_metric,
)
from vitruv.harness.panels import Panel
from vitruv.protocols.study import physics_panels
from vitruv.protocols.study.layouts.rollout_log import ERRORS
from vitruv.protocols.study.layouts.rollouts import FIGURES, JOINT_UNITS, Rollout
from vitruv.protocols.study.layouts.steps import SavedRollouts, StepTable
from vitruv.protocols.study.physics_example import write_physics_example
from vitruv.protocols.study.physics_rates import LOGGED, judge_surplus
from vitruv.protocols.study.physics_study import HAS_GOAL, PhysicsStudy, Task, read_tasks
from vitruv.stats import spearman

RELEASED = "survival_rate_released"


def _error(name: str, unit: str, meaning: str, columns: str, **where: str) -> Metric:
    absent = f"no trial has a valid step with {columns}"
    return Metric(name, unit, meaning, where=where, absent=absent, frame_coverage="frame_coverage", headline=True)


SUCCESSES = (
    rate_metric(
        "full_horizon_success",
        "Survival and, where there is a goal, the outcome. The primary.",
        tier="main",
        primary=True,
    ),
    rate_metric("survival_rate", "The prefix is the whole horizon, and the declared status is ok.", headline=True),
    rate_metric("outcome_success", "The joint is held at its goal within the prefix.", where=HAS_GOAL, headline=True),
    rate_metric("progress", "The prefix as a share of the horizon.", headline=True),
)
TRACKING = (
    *(_error(name, "cm", f"Mean of the column `{name}` over the prefix.", f"`{name}`") for name in ERRORS),
    *(
        _error(f"q_error_{joint}", unit, "Mean of abs(q - q_ref) over the prefix.", "`q` and `q_ref`", joint_type=joint)
        for joint, (unit, _) in JOINT_UNITS.items()
    ),
)
COVERAGES = (
    coverage_metric("coverage", "Share of trials with a valid first step."),
    coverage_metric("frame_coverage", "Share of a trial's steps that are in its prefix."),
)
DIAGNOSTICS = (
    Metric(
        "error_success_spearman",
        "-1..1",
        "Rank correlation of `recon_error` with a case's full-horizon success. Association, not cause.",
        reducer=FromCases(("recon_error", "case_success"), spearman),
        direction=None,
        kind="score",
        range=(-1, 1),
        tier="diagnostic",
        absent="it needs three cases with a `recon_error`, and neither that nor success may be constant",
    ),
    rate_metric(
        RELEASED,
        "InterMimic's counting: the best rollout of each evaluated case.",
        tier="diagnostic",
        on_failure=None,
        absent="no trial ran to its horizon or to a rule",
    ),
)
LABELS = {
    "full_horizon_success": "Success",
    "survival_rate": "Survival",
    "outcome_success": "Outcome",
    "progress": "Progress",
    "human_error": "E_h",
    "object_error": "E_o",
    "q_error_revolute": "Angle error",
    "q_error_prismatic": "Slide error",
    "coverage": "Coverage",
    "frame_coverage": "Step coverage",
    "error_success_spearman": "Spearman",
    RELEASED: "Succ. (best rollout)",
}
INTERMIMIC = PaperTable(
    "InterMimic",
    (
        PaperColumn("Succ.", RELEASED),
        PaperColumn("E_h", "human_error"),
        PaperColumn("E_o", "object_error"),
    ),
)


class Physics(Protocol[Options, Task]):
    name = "physics"
    version = 2
    title = "Success and tracking errors from a simulator's rollout logs"
    layout = """\
GT/manifest.csv    a row per scheduled trial: case, frames, and optionally seed, cluster, group, joint_type,
                   q_goal (rad or m), recon_error
GT/study.toml      the frozen rules: grace_steps, [[terminate]], [goal]"""
    layouts = (StepTable(), SavedRollouts())
    catalogue = tuple(replace(m, label=LABELS[m.name]) for m in (*SUCCESSES, *TRACKING, *COVERAGES, *DIAGNOSTICS))
    study_type = PhysicsStudy
    example = Example(write_physics_example)
    about = About(
        released_note="`released` is InterMimic's counting: a case's best rollout, over the evaluated cases. "
        "It compares only with tables made that way.",
        paper=(INTERMIMIC,),
        grouping=Grouping("group"),
    )

    study: PhysicsStudy

    def schedule(self) -> Sequence[Case[Task]]:
        self.findings.signature["reducer"] = self.study.reducer
        return read_tasks(self.options.gt, self.study, self.findings.warnings)

    def metrics(self, cases: Sequence[Case[Task]]) -> Sequence[Metric]:
        if all(case.truth.q_goal is None for case in cases):
            self.findings.unavailable["outcome_success"] = "no trial has a goal: that takes `[goal]` and a `q_goal`"
        if self.context.method.kinematic:
            self.findings.notes.append(
                "This row is kinematic: it was never simulated, so it has errors and no success."
            )
            for metric in (*SUCCESSES, *DIAGNOSTICS):
                self.findings.unavailable[metric.name] = "a kinematic row was never simulated"
        elif not self.study.terminate:
            self.findings.notes.append("The study has no `[[terminate]]` rule, so any complete log survives.")
        averaged = {metric.name for metric in (*SUCCESSES, *TRACKING)}
        return [replace(m, reducer=self.study.average) if m.name in averaged else m for m in self.catalogue]

    def score(self, trial: Trial[Task]) -> Record:
        rollout: Rollout = trial.prediction
        task, length = trial.case.truth, rollout.length
        record = Record(rollout.status, rollout.reason, valid=_prefix(length, task.frames))
        if rollout.declared != Status.OK:
            record.status = rollout.declared
            record.reason = f"declared as {rollout.declared}; {rollout.reason}".removesuffix("; ")
        if rollout.logged:
            record.facts[LOGGED] = rollout.logged
        values = record.values
        for name, (mean, lowest, highest) in zip(rollout.errors, FIGURES.iter_unpack(rollout.figures), strict=True):
            if math.isfinite(mean) and math.isfinite(highest):
                values[name], record.extremes[name] = mean, (lowest, highest)
            else:
                record.warnings.append(f"`{name}` is too large to add up, and is left out.")
                record.reason = record.reason or f"`{name}` is too large"
        values["coverage"], values["frame_coverage"] = float(length > 0), length / task.frames
        if self.context.method.kinematic:
            return record
        survived = length == task.frames and rollout.declared == Status.OK
        values["full_horizon_success"] = float(survived and (task.q_goal is None or rollout.reached_goal))
        values["survival_rate"] = float(survived)
        values["outcome_success"] = float(rollout.reached_goal)
        values["progress"] = length / task.frames
        if length == task.frames or rollout.ended_by_rule:
            values[RELEASED] = float(length >= task.frames - 1)
        return record

    def finalize(self, results: Sequence[Result[Task]]) -> None:
        judge_surplus(results, self.findings)
        _fail_unequal_logs(results)
        if self.context.method.kinematic:
            return
        for _, group in groupby(results, lambda result: result.case.id):
            trials = list(group)
            seeds, error = [result.record.values for result in trials], trials[0].case.truth.recon_error
            # One division, so that equal shares of different numbers of seeds tie exactly when they are ranked.
            success = sum(values.get("full_horizon_success", 0) for values in seeds) / len(seeds)
            best = max(values.get(RELEASED, 0) for values in seeds)
            for values in seeds:
                if RELEASED in values:
                    values[RELEASED] = best
                if error is not None:
                    values["recon_error"], values["case_success"] = error, success

    def preview(self, trial: Trial[Task], record: Record) -> Sequence[Panel]:
        return physics_panels.by_step(trial)

    def overview(self, results: Sequence[Result[Task]]) -> Sequence[Panel]:
        return physics_panels.error_against_success(results)


@lru_cache(maxsize=1024)
def _prefix(length: int, frames: int) -> Bools:
    """Most rollouts share their mask, so it must not be changed."""
    mask = np.arange(frames) < length
    mask.flags.writeable = False
    return mask


def _fail_unequal_logs(results: Sequence[Result[Task]]) -> None:
    """A saved rollout that lacks an error which others have fails, as its empty cells in one table would."""
    scored = [result for result in results if result.record.values.get("coverage") and not result.record.warnings]
    for metric in TRACKING:
        lacking = [result for result in scored if metric.name not in result.record.values]
        if len(lacking) == len(scored):
            continue
        for result in lacking:
            if metric.applies_to(result.case, result.seed):
                result.record = Record(Status.NAN, f"it lacks the steps of `{metric.name}`, which other rollouts have")
