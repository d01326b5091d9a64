"""What may stand in one table: runs that measure one thing under equal conditions, or the levels of one curve."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vitruv.errors import SetupError, listing, quoted
from vitruv.harness.storing.run import Run
from vitruv.harness.storing.signature import signature_differences


class Curve(NamedTuple):
    type: str
    """What is varied, such as noise."""
    levels: list[float]
    """One for each run."""


def require_alike(runs: Sequence[Run]) -> None:
    """Refuse runs that measure different things, with the field that differs."""
    first = runs[0]
    for run in runs[1:]:
        both = f"{_called(first)} and {_called(run)} cannot be compared"
        if run.protocol != first.protocol:
            raise SetupError(f"{both}: their `protocol` is {first.protocol} and {run.protocol}. Compare each apart.")
        if lines := signature_differences(first.signature, run.signature):
            advice = "Score both with the same ground truth, --manifest, --study and options."
            raise SetupError("\n".join([f"{both}, since their signatures differ in", *lines, advice]))
    _require_equal_conditions(runs)


def _require_equal_conditions(runs: Sequence[Run]) -> None:
    is_curve = curve_of(runs) is not None
    first_with: dict[str, Run] = {}
    for run in runs:
        for key, condition in run.conditions.items():
            first = first_with.setdefault(key, run)
            if first.conditions[key].digest != condition.digest and not (is_curve and condition.follows_level):
                raise SetupError(
                    f"{_called(first)} and {_called(run)} cannot be compared: the `{key}` of their method.toml is "
                    f"{first.conditions[key].shown} and {condition.shown}.\n{condition.advice}"
                )


def curve_of(runs: Sequence[Run]) -> Curve | None:
    """The curve that the runs make, if their levels differ. A run that declares none is at level 0."""
    levels = [run.sweep.level if run.sweep else 0.0 for run in runs]
    swept = [run.sweep for run in runs if run.sweep and run.sweep.level]
    if len(types := sorted({sweep.type for sweep in swept})) > 1:
        raise SetupError(f"The runs differ in their type of `{swept[0].key}`: {listing(types)}. Make a curve for each.")
    if len(set(levels)) == 1:
        return None
    if 0 not in levels or len(set(levels)) < len(levels):
        raise SetupError(
            f"The runs' levels of `{swept[0].key}` are {listing((f'{level:g}' for level in levels), 20)}. "
            "A curve has one run for each level, and one at level 0."
        )
    return Curve(types[0], levels)


def row_names(runs: Sequence[Run]) -> list[str]:
    """The runs' names, told apart by their folders, or else their positions, where they repeat."""
    names = [run.name for run in runs]
    repeats = Counter(names)
    folders = [Path(os.path.abspath(run.path)).parts if run.path else () for run in runs]
    for depth in (1, 2):
        marks = [
            "/".join(part for part in parts[-depth:] if part != name)
            for name, parts in zip(names, folders, strict=True)
        ]
        marked = [f"{n} ({mark})" if repeats[n] > 1 and mark else n for n, mark in zip(names, marks, strict=True)]
        if len(set(marked)) == len(marked):
            return marked
    return [f"{name} ({position})" for position, name in enumerate(names, start=1)]


def privileges(run: Run) -> set[str]:
    return {privilege.strip().lower() for privilege in run.method["privileges"]}


def _called(run: Run) -> str:
    return str(run.path or quoted(run.name))
