"""Several runs of one signature, each tested against the first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from vitruv.errors import SetupError
from vitruv.harness.comparing.differences import Difference, differences
from vitruv.harness.comparing.failures import shortfall
from vitruv.harness.comparing.likeness import Curve, curve_of, privileges, require_alike, row_names
from vitruv.harness.comparing.pairing import Design
from vitruv.harness.comparing.reported import Reported
from vitruv.harness.storing.run import Estimate, Reference, Run
from vitruv.stats.clusters import ranks


@dataclass(frozen=True)
class Comparison:
    runs: list[Run]
    names: list[str]
    """One for each run, and all different."""
    metrics: dict[str, Estimate]
    """Each metric's declaration, from the first run that has it."""
    reported: list[Reported]
    curve: Curve | None
    design: Design
    _tested: dict[str, list[Difference]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def tests(self) -> list[Difference]:
        """Each metric of each run against the first."""
        return self.tests_of(list(self.metrics))

    def tests_of(self, metrics: Sequence[str]) -> list[Difference]:
        """They are made when first asked for. No adjusted p-value depends on which are."""
        if untested := [name for name in metrics if name not in self._tested]:
            families = {name: name if self.curve else _family(estimate) for name, estimate in self.metrics.items()}
            found = differences(self.runs, self.names, self.design, families, untested)
            self._tested.update({name: [] for name in untested})
            for test in found:
                self._tested[test.metric].append(test)
        return [test for name in metrics for test in self._tested[name]]

    @property
    def references(self) -> dict[str, dict[str, Reference]]:
        """Rows such as "Real", each from the first run that has it, unless a run of that name stands for it."""
        found: dict[str, dict[str, Reference]] = {}
        for name, figures in chain.from_iterable(run.references.items() for run in self.runs):
            if name not in self.names:
                found.setdefault(name, figures)
        return found

    @cached_property
    def contenders(self) -> list[int]:
        """The rows of methods, as against a run that scores the real data."""
        references = {name for run in self.runs for table in run.paper for name in table.references}
        return [row for row, run in enumerate(self.runs) if run.name not in references]

    @property
    def stage(self) -> str:
        return "formal" if all(run.stage == "formal" for run in self.runs) else "pilot"

    @property
    def is_ranking(self) -> bool:
        """With unequal privileges it compares sources, and along a curve conditions; neither has a best row."""
        return not self.curve and all(privileges(run) == privileges(self.runs[0]) for run in self.runs)

    @property
    def families(self) -> str:
        """What Holm's adjustment takes together, in words."""
        if self.curve:
            return "over the levels of each metric"
        alone = [estimate.label for estimate in self.metrics.values() if estimate.primary]
        return "over all rows and all metrics of a tier" + "".join(f", with the primary {name} apart" for name in alone)

    def value(self, metric: str, row: int, group: str | None = None) -> float | None:
        run = self.runs[row]
        if group is None or metric not in run.metrics:
            return run.value(metric)
        figure = run.metrics[metric].groups.get(group)
        return figure.value if figure else None

    def best(self, metric: str, group: str | None = None) -> list[int]:
        """The rows with the best value, unless they may owe it to what they left out or to a run that is in doubt."""
        direction = self.metrics[metric].direction
        values = {row: value for row in self.contenders if (value := self.value(metric, row, group)) is not None}
        if not (self.is_ranking and direction) or len(values) < 2 or any(self.runs[row].doubts for row in values):
            return []
        top = min(values.values()) if direction == "lower" else max(values.values())
        leaders = [row for row, value in values.items() if math.isclose(value, top, rel_tol=1e-12)]
        others = [row for row in values if row not in leaders]
        leads = self._leads if group is None else self._did_the_same_work
        return [row for row in leaders if others and all(leads(metric, row, other) for other in others)]

    def _leads(self, metric: str, row: int, other: int) -> bool:
        pairing = self.design.pair(metric, self.runs[other], self.runs[row])
        return pairing.leader == 1 and pairing.survives

    def _did_the_same_work(self, metric: str, row: int, other: int) -> bool:
        """A group's figure is not filled, so it is best only where there is nothing to fill."""
        runs = self.runs[row], self.runs[other]
        return shortfall(metric, *runs) is None and shortfall(metric, *reversed(runs)) is None


def compare(runs: Sequence[Run], reported: Sequence[Reported] = ()) -> Comparison:
    if not runs:
        raise SetupError("There is no run to compare. Give the folders that --out named.")
    require_alike(runs)
    names = row_names(runs)
    if curve := curve_of(runs):
        levels = curve.levels
        order = sorted(range(len(runs)), key=lambda row: (levels[row] != 0, levels[row]))  # level 0 is the baseline
        runs, curve = [runs[row] for row in order], Curve(curve.type, [levels[row] for row in order])
        names = [f"{curve.type} {level:.12g}" for level in curve.levels]

    metrics: dict[str, Estimate] = {}
    for name, estimate in chain.from_iterable(run.metrics.items() for run in runs):
        metrics.setdefault(name, estimate)
    cases = runs[0].cases
    design = Design(ranks([case.cluster for case in cases]), ranks([case.group for case in cases]))
    return Comparison(list(runs), names, metrics, list(reported), curve, design)


def _family(estimate: Estimate) -> str:
    return "primary" if estimate.primary else estimate.tier
