"""What a table of a comparison is to show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from vitruv.errors import SetupError, quoted, suggestion
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.contract.metric import RELEASED
from vitruv.harness.storing.run import Run
from vitruv.report.figures import is_headline, number

Format = Literal["text", "markdown", "latex", "csv", "json"]
MethodsFormat = Literal["text", "latex"]
TIERS = ("main", "secondary", "diagnostic")


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The options of `vitruv compare`, but for the format."""

    metrics: Sequence[str] = ()
    everything: bool = False
    paper: bool = False
    table: str | None = None
    by: str | None = None
    intervals: bool = True

    def __post_init__(self) -> None:
        if self.is_paper and (self.metrics or self.everything):
            raise SetupError("--paper prints the columns of the benchmark's papers. Leave out --metric and --all.")

    @property
    def is_paper(self) -> bool:
        return self.paper or self.table is not None


def chosen_metrics(comparison: Comparison, *, everything: bool = False, named: Sequence[str] = ()) -> list[str]:
    """Every metric by tier; or the headline and reported ones, with each released twin that shows another figure."""
    runs, declared = comparison.runs, comparison.metrics
    if unknown := [name for name in named if name not in declared]:
        raise SetupError(*(f"These runs have no metric {quoted(n)}. {suggestion(n, declared)}" for n in unknown))
    if named:
        return list(dict.fromkeys(named))
    if everything:
        return sorted(declared, key=lambda name: TIERS.index(declared[name].tier))
    names = [name for name in declared if any(name in run.metrics and is_headline(run, name) for run in runs)]
    twins = [name + RELEASED for name in names if any(_twin_differs(run, name) for run in runs)]
    return list(dict.fromkeys([*names, *twins, *_reported(comparison)]))


def main_metrics(comparison: Comparison) -> list[str]:
    """The columns of one short table: the main metrics that have a value, and any that a reported row is under."""
    declared = comparison.metrics
    coverages = {"coverage", *(estimate.frame_coverage for estimate in declared.values())}
    valued = [
        name
        for name in declared
        if name not in coverages and any(run.value(name) is not None for run in comparison.runs)
    ]
    main = [name for name in valued if declared[name].tier == "main" or declared[name].primary]
    names = main or [name for name in valued if declared[name].headline] or valued or list(declared)
    for name in _reported(comparison):
        if name not in names:
            plain = name.removesuffix(RELEASED)
            names.insert(names.index(plain) + 1 if plain in names else len(names), name)
    return names


def group_name(comparison: Comparison, by: str) -> str:
    """What the groups are that `--by` asks for."""
    first = comparison.runs[0]
    name = first.grouping.name if first.grouping else "group"
    if not any(estimate.groups for run in comparison.runs for estimate in run.metrics.values()):
        advice = " Score them again: an earlier vitruv kept none." if first.format == 1 and first.grouping else ""
        raise SetupError(f"These runs of {first.protocol} have no groups for --by.{advice}")
    if by.strip().lower() not in (name.lower(), "group"):
        raise SetupError(f"These runs cannot be broken down by {quoted(by)}. Use `--by {name}`.")
    return name


def groups_of(comparison: Comparison, metrics: Sequence[str]) -> list[str]:
    estimates = [run.metrics[name] for name in metrics for run in comparison.runs if name in run.metrics]
    estimates.sort(key=lambda estimate: -len(estimate.groups))  # the one that has most of them gives their order
    return list(dict.fromkeys(group for estimate in estimates for group in estimate.groups))


def _twin_differs(run: Run, name: str) -> bool:
    plain, twin = run.value(name), run.value(name + RELEASED)
    return name in run.metrics and twin is not None and (plain is None or number(twin) != number(plain))


def _reported(comparison: Comparison) -> list[str]:
    return [name for row in comparison.reported for name in row.figures]
