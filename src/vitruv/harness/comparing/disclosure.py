"""What may stand in one table: like runs, the levels of a corruption curve, and rows copied from papers."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, FiniteFloat, StringConstraints

from vitruv.errors import SetupError, listing, quoted, remedy, suggestion
from vitruv.formats.text import read_toml
from vitruv.harness.contract.settings import Provenance, Settings
from vitruv.harness.storing.run import Run

FIELDS = {
    "v": "the protocol's version",
    "manifest": "the scheduled cases, with their clusters and groups",
    "gt": "the ground-truth values",
    "study": "the frozen parameters of the study",
}
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Reported(Settings):
    """Numbers copied from a paper. They get no interval, test or rank."""

    name: Text
    citation: Text
    privileges: list[str] | None = None
    contact_provenance: Provenance | None = None
    coverage: Text = "not stated"
    metrics: dict[str, FiniteFloat] = Field(min_length=1)


class _ReportedFile(Settings):
    row: list[Reported] = Field(min_length=1)


def read_reported(path: Path, runs: Sequence[Run]) -> list[Reported]:
    metrics = {name for run in runs for name in run.metrics}
    with remedy("It is a TOML file with a [[row]] for each paper: `name`, `citation` and [row.metrics]."):
        rows = read_toml(path, _ReportedFile).row
    if problems := [
        f"{path}: {quoted(row.name)} reports {quoted(name)}, which these runs do not have. {suggestion(name, metrics)}"
        for row in rows
        for name in row.metrics
        if name not in metrics
    ]:
        raise SetupError(*problems)
    return rows


def require_alike(runs: Sequence[Run]) -> None:
    """Refuse runs that measure different things, with the field that differs."""
    first = runs[0]
    for run in runs[1:]:
        both = f"{_called(first)} and {_called(run)} cannot be compared"
        if run.protocol != first.protocol:
            raise SetupError(f"{both}: their `protocol` is {first.protocol} and {run.protocol}. Compare each apart.")
        mine, theirs = (dict(field.partition(":")[::2] for field in r.signature.split("|")[1:]) for r in (first, run))
        if differing := [key for key in mine | theirs if mine.get(key) != theirs.get(key)]:
            lines = [
                f"  `{key}`{f' ({FIELDS[key]})' if key in FIELDS else ''}: "
                f"{mine.get(key, 'none')} and {theirs.get(key, 'none')}"
                for key in differing
            ]
            advice = "Score both with the same ground truth, --manifest, --study and options."
            raise SetupError("\n".join([f"{both}, since their signatures differ in", *lines, advice]))
    _require_equal_backends(runs)


def _require_equal_backends(runs: Sequence[Run]) -> None:
    simulated = [run for run in runs if not run.method["kinematic"]]
    # Each level of a corruption curve tracks a reference of its own.
    for key, chosen in (("reference", [] if corruption_levels(runs) else runs), ("budget", simulated)):
        for run in chosen[1:]:
            if (mine := _spelled(chosen[0].method[key])) != (theirs := _spelled(run.method[key])):
                raise SetupError(
                    f"{_called(chosen[0])} and {_called(run)} cannot be compared: the `{key}` of their method.toml is "
                    f"{mine} and {theirs}.\nBackends are compared on one reference and one budget. "
                    "For whole pipelines, leave both keys out."
                )


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key} = {_spelled(value[key])}' for key in sorted(value))}}}"
    return "not given" if value is None else f"`{str(value).removesuffix('.0' * isinstance(value, float))}`"


def corruption_levels(runs: Sequence[Run]) -> tuple[str, list[float]] | None:
    """The type of corruption and each run's level, if the runs make a curve. One that declares none is at level 0."""
    declared = [run.method["corruption"] for run in runs]
    levels = [float(corruption["level"]) if corruption else 0.0 for corruption in declared]
    types = sorted({corruption["type"] for corruption in declared if corruption and corruption["level"]})
    if len(types) > 1:
        raise SetupError(f"The runs differ in their type of `corruption`: {listing(types)}. Make a curve for each.")
    if len(set(levels)) == 1:
        return None
    if 0 not in levels or len(set(levels)) < len(levels):
        raise SetupError(
            f"The runs' levels of `corruption` are {listing((f'{level:g}' for level in levels), 20)}. "
            "A curve has one run for each level, and one at level 0."
        )
    return types[0], levels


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
