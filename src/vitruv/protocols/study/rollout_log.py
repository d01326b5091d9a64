"""`pred/steps.csv`, with each trial's steps laid out in order whatever the order of its rows."""

from collections.abc import Callable, Container, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from vitruv.arrays import Bools, Floats, Ints
from vitruv.errors import SetupError
from vitruv.formats.long_tables import LongTable, Piece, open_long_table
from vitruv.harness import Trial
from vitruv.protocols.study.manifest import Key, Roster, spelled
from vitruv.protocols.study.physics_study import MOST_STEPS, Rule, Task

ERRORS = ("human_error", "object_error")
JOINT = ("q", "q_ref")


class RolloutLog:
    """Arrays over steps, in which trial `i` has the places from `starts[i]` to `starts[i] + horizons[i]`."""

    starts: Ints
    horizons: Ints
    lines: Ints
    """0 where a step is absent."""
    invalid: Ints
    """The position in `columns` of a used cell that is not a finite number, or 0."""
    violations: Bools
    """(rules, steps)"""
    near_goal: Bools
    values: dict[str, Floats]

    def __init__(self, path: Path, roster: Roster, default_seed: str, rules: Sequence[Rule]) -> None:
        self.path, self.rules = path, rules
        self.trials: list[Trial[Task]] = []
        """Those that have a row."""
        self._roster, self._default_seed = roster, default_seed
        self._numbers: dict[Key, int] = {}
        self._unscheduled: dict[Key, int] = {}
        self._trial_of_key, self._end = np.zeros(0, np.intp), 0

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """Scoring needs only what each rollout came to, so the steps do not travel to other processes."""
        return type(None), ()

    def read(self, *, needs_q: bool, in_parallel: bool) -> None:
        keys = ["case", "seed"] if self._roster.read_seeds else ["case"]
        with open_long_table(self.path, ["case", "step"], keys) as table:
            measured = [name for name in ERRORS + JOINT if name in table.header]
            self._allocate(measured, table.header.require, needs_q)
            flags = set(self.columns) - {"step", *ERRORS, *JOINT}
            with closing(table.pieces(self.columns, flags, threads=in_parallel)) as pieces:
                for piece in pieces:
                    self._place(piece, self._trials_of(piece, table))
        self._finish()

    def source(self, number: int, line: int) -> str:
        """Where a step of one of `trials` is, under the log's folder."""
        return f"{self.path.name} line {line}"

    def _finish(self) -> None:
        self._roster.ignore(self.path, self._unscheduled)
        self.starts, self.horizons = self.starts[: len(self.trials)], self.horizons[: len(self.trials)]
        self.lines, self.invalid = self.lines[: self._end], self.invalid[: self._end]
        self.violations, self.near_goal = self.violations[:, : self._end], self.near_goal[: self._end]
        self.values = {name: values[: self._end] for name, values in self.values.items()}

    def _allocate(self, logged: Container[str], require: Callable[[list[str], str], None], needs_q: bool) -> None:
        ruled = list(dict.fromkeys(rule.column for rule in self.rules))
        require(ruled, "Log it, or correct the rule in study.toml. A rule is never skipped.")
        require(["q"] * needs_q, "The goal of study.toml needs the joint's state, in radians or metres.")
        trials = self._roster.trials.values()
        has_joints = any(trial.case.labels["joint_type"] for trial in trials)
        measured = [name for name in ERRORS + JOINT * has_joints if name in logged]
        self.columns = list(dict.fromkeys(["step", *ruled, *measured]))
        self._joint_only = [self.columns.index(name) for name in JOINT if name in measured and name not in ruled]

        if (size := sum(trial.case.truth.frames for trial in trials)) > MOST_STEPS:
            raise SetupError(f"The manifest schedules {size:,} steps, and the limit is {MOST_STEPS:,}. Check `frames`.")
        # Zeros take no memory until they are written, so trials with no rows cost nothing.
        self.lines = np.zeros(size, np.intp)
        self.invalid = np.zeros(size, np.min_scalar_type(len(self.columns)))
        self.violations = np.zeros((len(self.rules), size), bool)
        self.near_goal = np.zeros(size, bool)
        self.values = {name: np.zeros(size) for name in measured}
        self.starts, self.horizons, self.first_lines = np.zeros((3, len(trials)), np.intp)
        self._has_joint = np.zeros(len(trials), bool)
        self._goals, self._tolerances = np.full((2, len(trials)), np.nan)

    def _trials_of(self, piece: Piece, table: LongTable) -> Ints:
        """Each row's position in `trials`, or -1."""
        unseen = -2
        if added := len(table.keys) - len(self._trial_of_key):
            self._trial_of_key = np.append(self._trial_of_key, np.full(added, unseen))
        found = self._trial_of_key[piece.keys]
        if not len(rows := np.flatnonzero(found == unseen)):
            return found
        codes, first = np.unique(piece.keys[rows], return_index=True)
        for code, line in zip(codes.tolist(), piece.lines[rows[first]].tolist(), strict=True):
            case, *seed = table.keys[code]
            self._trial_of_key[code] = self._enrol((case, "".join(seed) or self._default_seed), line)
        return self._trial_of_key[piece.keys]

    def _enrol(self, key: Key, line: int) -> int:
        if (trial := self._roster.trials.get(key)) is None:
            self._unscheduled.setdefault(key, line)
            return -1
        if (number := self._numbers.setdefault(key, len(self.trials))) == len(self.trials):
            self.trials.append(trial)
            task: Task = trial.case.truth
            self.starts[number], self.horizons[number] = self._end, task.frames
            self._goals[number], self._tolerances[number] = task.q_goal, task.tolerance  # None becomes NaN
            self.first_lines[number], self._has_joint[number] = line, bool(trial.case.labels["joint_type"])
            self._end += task.frames
        return number

    def _place(self, piece: Piece, trials: Ints) -> None:
        lines, numbers, steps = piece.lines, piece.numbers, piece.numbers[0]
        if len(bad := np.flatnonzero((trials >= 0) & ((steps < 0) | (steps != np.floor(steps))))):
            found = "not a number" if np.isnan(steps[bad[0]]) else f"{steps[bad[0]]:.12g}"
            raise SetupError(
                f"{self.path} line {lines[bad[0]]}: `step` is {found}.\n"
                "Steps are whole numbers from 0. Correct the cell, or remove the line."
            )
        if not (kept := (trials >= 0) & (steps < self.horizons[trials])).all():
            lines, trials, numbers = lines[kept], trials[kept], numbers.compress(kept, axis=1)
        places = self.starts[trials] + numbers[0].astype(np.intp)

        earlier = self.lines[places]
        self.lines[places] = lines
        others = np.where(earlier, earlier, self.lines[places])
        if len(twice := np.flatnonzero(others != lines)):
            row, trial = twice[0], self.trials[trials[twice[0]]]
            first, second = sorted((lines[row], others[row]))
            raise SetupError(
                f"{self.path} lines {first} and {second} are both step {numbers[0, row]:.0f} of "
                f"{spelled((trial.case.id, trial.seed))}.\n"
                "A trial has one rollout. Remove one, or give it another seed and schedule that in gt/manifest.csv."
            )

        if (invalid := np.isnan(numbers)).any():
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
