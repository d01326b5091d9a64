"""From a log's steps to what each rollout came to: its valid prefix, why that ended, its goal and its errors."""

import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from vitruv.arrays import Bools, Floats, Ints
from vitruv.harness import Status
from vitruv.protocols.study.layouts.rollout_log import ERRORS, RolloutLog
from vitruv.protocols.study.physics_study import PhysicsStudy

JOINT_UNITS = {"revolute": ("deg", math.degrees(1)), "prismatic": ("cm", 100.0)}
"""What radians and metres are reported in."""
FIGURES = struct.Struct("3d")
"""The mean, the lowest and the highest step. Packed, as every rollout is hashed for resuming."""


@dataclass(slots=True)
class Rollout:
    length: int = 0
    """Of the valid prefix."""
    status: Status = Status.MISSING
    reason: str = "no step is logged"
    ended_by_rule: bool = False
    reached_goal: bool = False
    errors: tuple[str, ...] = ()
    figures: bytes = b""
    """The `FIGURES` of each of `errors` over the prefix, in its reported unit."""
    logged: int = 0
    """The number of steps in the log, where that is more than the horizon."""
    declared: Status = Status.OK
    log: RolloutLog | None = field(default=None, compare=False)
    start: int = field(default=0, compare=False)
    """Where the log holds its steps, which only a preview needs."""


def first_runs(flags: Bools, starts: Ints, horizons: Ints, length: int = 1, earliest: int = 0) -> Ints:
    """Each trial's first step, from `earliest` on, that ends `length` flagged steps in a row; else its horizon.

    >>> first_runs(np.array([0, 1, 1, 1, 1, 0, 1], bool), np.array([0, 4]), np.array([4, 3]), length=2)
    array([2, 3])
    """
    ends = np.flatnonzero(flags)
    if length > 1:
        ends = ends[length - 1 :][ends[length - 1 :] - ends[: 1 - length] == length - 1]
    # A run that ends before step `length - 1` began in the trial before.
    following = np.searchsorted(ends, starts + max(earliest, length - 1))
    return np.asarray(np.minimum(np.append(ends, len(flags))[following] - starts, horizons))


def rollouts(log: RolloutLog, study: PhysicsStudy, source: Callable[[int], str]) -> Iterator[Rollout]:
    """One for each of the log's trials. `source` says where a line of the log is, for a reason."""
    starts, horizons = log.starts, log.horizons
    gaps = first_runs((log.lines == 0) | (log.invalid > 0), starts, horizons)
    fired = [
        first_runs(flags, starts, horizons, rule.steps, study.grace_steps)
        for rule, flags in zip(log.rules, log.violations, strict=True)
    ]
    # The gaps come first, so that a step with an invalid cell fires no rule.
    causes, lengths = np.argmin([gaps, *fired], axis=0), np.min([gaps, *fired], axis=0)
    reached = first_runs(log.near_goal, starts, horizons, study.goal.hold_steps if study.goal else 1) < lengths
    with np.errstate(all="ignore"):
        errors = {name: _over_prefixes(values, starts, lengths) for name, values in _errors(log)}

    each = zip(log.cases, *(part.tolist() for part in (starts, lengths, causes, reached, log.last_steps)), strict=True)
    for number, (case, start, length, cause, reached_goal, last_step) in enumerate(each):
        rollout = Rollout(length, Status.OK, "", cause > 0, reached_goal, log=log, start=start)
        if last_step >= case.truth.frames:
            rollout.logged = int(last_step) + 1
        if length < case.truth.frames:
            rollout.status, why = _ending(log, start + length, cause, source)
            rollout.reason = f"step {length} of {case.truth.frames}{why}"
        joint = case.labels["joint_type"]
        for name, figures in errors.items() if length else ():
            if name in ERRORS or joint:
                metric, scale = (name, 100) if name in ERRORS else (f"{name}_{joint}", JOINT_UNITS[joint][1])
                mean, lowest, highest = figures[number]
                rollout.errors += (metric,)
                rollout.figures += FIGURES.pack(scale * mean, scale * lowest, scale * highest)
        yield rollout


def _ending(log: RolloutLog, place: int, cause: int, source: Callable[[int], str]) -> tuple[Status, str]:
    if not log.lines[place]:
        return Status.TERMINATED, " is not logged"
    line, column = source(log.lines[place]), log.columns[log.invalid[place]]
    if cause:
        return Status.TERMINATED, f": {log.rules[cause - 1]}{line}"
    if column in ERRORS and log.values[column][place] < 0:
        return Status.INVALID, f": `{column}` is negative, which no distance is{line}"
    return Status.NAN, f": `{column}` is not a finite number{line}"


def _errors(log: RolloutLog) -> Iterator[tuple[str, Floats]]:
    yield from ((name, log.values[name]) for name in ERRORS if name in log.values)
    if "q" in log.values and "q_ref" in log.values:
        gaps = log.values["q"] - log.values["q_ref"]
        yield "q_error", np.abs(gaps, out=gaps)


def _over_prefixes(values: Floats, starts: Ints, lengths: Ints) -> list[tuple[float, float, float]]:
    """The mean, the lowest and the highest value of each prefix."""
    # Reduced between neighbouring bounds, of which every other pair is a prefix. The array's end is implied.
    bounds = np.stack([starts, starts + lengths], axis=1).ravel()
    sums, lows, highs = (how.reduceat(values, bounds[bounds < len(values)])[::2] for how in (np.add, np.fmin, np.fmax))
    return list(zip((sums / lengths).tolist(), lows.tolist(), highs.tolist(), strict=True))
