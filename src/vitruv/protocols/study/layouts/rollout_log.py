"""The steps of many rollouts, each laid out in order whatever the order in which its rows come."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Floats, Ints
from vitruv.errors import SetupError
from vitruv.harness import Case
from vitruv.protocols.study.physics_study import MOST_STEPS, Rule, Task

ERRORS = ("human_error", "object_error")
JOINT = ("q", "q_ref")


class RowFault(NamedTuple):
    """A row whose `step` is no step, or is that of the row on an `earlier` line."""

    line: int
    trial: int
    step: float
    earlier: int = 0


class RolloutLog:
    """Arrays over steps, in which trial `i` of `cases[i]` has the places from `starts[i]` for its horizon."""

    def __init__(self, cases: Sequence[Case[Task]], rules: Sequence[Rule], logged: Container[str]) -> None:
        self.cases, self.rules = cases, rules
        self.horizons = np.array([case.truth.frames for case in cases])
        self.starts = np.cumsum(self.horizons) - self.horizons
        self._has_joint = np.array([bool(case.labels["joint_type"]) for case in cases])
        self._goals, self._tolerances = np.array([(c.truth.q_goal, c.truth.tolerance) for c in cases], float).T

        ruled = [rule.column for rule in rules]
        measured = [name for name in (ERRORS + JOINT if self._has_joint.any() else ERRORS) if name in logged]
        self.columns = list(dict.fromkeys(["step", *ruled, *measured]))
        self._joint_only = [self.columns.index(name) for name in JOINT if name in measured and name not in ruled]
        self._distances = [self.columns.index(name) for name in ERRORS if name in measured]

        if (size := int(self.horizons.sum())) > MOST_STEPS:
            raise SetupError(f"The manifest schedules {size:,} steps, and the limit is {MOST_STEPS:,}. Check `frames`.")
        # Zeros take no memory until they are written, so trials with no rows cost nothing.
        self.lines = np.zeros(size, np.intp)
        """0 where a step is absent."""
        self.invalid = np.zeros(size, np.min_scalar_type(len(self.columns)))
        """The position in `columns` of a used cell that is no finite number or is a negative distance, or 0."""
        self.violations = np.zeros((len(rules), size), bool)
        self.near_goal = np.zeros(size, bool)
        self.values = {name: np.zeros(size) for name in measured}
        self.last_steps = self.horizons - 1.0
        """Where it lies past the horizon, each trial's last logged step."""

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """Scoring needs only what each rollout came to, so the steps do not travel to other processes."""
        return type(None), ()

    def place(self, trials: Ints, lines: Ints, numbers: Floats) -> RowFault | None:
        """Take rows, with `numbers` as (`columns`, rows). A row whose trial is -1 is passed over."""
        steps = numbers[0]
        if len(bad := np.flatnonzero((trials >= 0) & ((steps < 0) | (steps != np.floor(steps))))):
            return RowFault(lines[bad[0]], trials[bad[0]], steps[bad[0]])
        kept = (trials >= 0) & (steps < self.horizons[trials])
        if not kept.all():
            np.maximum.at(self.last_steps, trials[trials >= 0], steps[trials >= 0])
            lines, trials, numbers = lines[kept], trials[kept], numbers.compress(kept, axis=1)
        places = self.starts[trials] + numbers[0].astype(np.intp)

        earlier = self.lines[places]
        self.lines[places] = lines
        others = np.where(earlier, earlier, self.lines[places])
        if len(twice := np.flatnonzero(others != lines)):
            first, second = sorted((lines[twice[0]], others[twice[0]]))
            return RowFault(second, trials[twice[0]], numbers[0, twice[0]], first)

        invalid = np.isnan(numbers)
        for at in self._distances:
            invalid[at] |= numbers[at] < 0
        if invalid.any():
            invalid[self._joint_only] &= self._has_joint[trials]
            rows = np.flatnonzero(invalid.any(axis=0))
            self.invalid[places[rows]] = invalid[:, rows].argmax(axis=0)
        for rule, violations in zip(self.rules, self.violations, strict=True):
            cells = numbers[self.columns.index(rule.column)]
            violations[places[cells > rule.above if rule.above is not None else cells < rule.below]] = True
        for name, values in self.values.items():
            values[places] = numbers[self.columns.index(name)]
        if "q" in self.values:
            with np.errstate(over="ignore"):
                gaps = np.abs(numbers[self.columns.index("q")] - self._goals[trials])
            self.near_goal[places] = gaps <= self._tolerances[trials]
        return None
