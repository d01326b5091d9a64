"""Several runs of one signature, each tested against the first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from vitruv.errors import SetupError
from vitruv.harness.comparing.differences import Difference, differences
from vitruv.harness.comparing.likeness import Curve, curve_of, privileges, require_alike, row_names
from vitruv.harness.comparing.pairing import Design
from vitruv.harness.comparing.reported import Reported
from vitruv.harness.storing.run import Estimate, Run
from vitruv.stats.clusters import ranks


@dataclass(frozen=True)
class Comparison:
    runs: list[Run]
    names: list[str]
    """One for each run, and all different."""
    metrics: dict[str, Estimate]
    """Each metric's declaration, from the first run that has it."""
    tests: list[Difference]
    reported: list[Reported]
    curve: Curve | None
    design: Design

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
        alone = [name for name, estimate in self.metrics.items() if estimate.primary]
        return "over all rows and all metrics of a tier" + "".join(f", with the primary {name} apart" for name in alone)

    def value(self, metric: str, row: int) -> float | None:
        return self.runs[row].value(metric)

    def best(self, metric: str) -> list[int]:
        """The rows with the best value, unless they may owe it to what they left out or to a run that is in doubt."""
        direction = self.metrics[metric].direction
        values = {row: value for row in range(len(self.runs)) if (value := self.value(metric, row)) is not None}
        if not (self.is_ranking and direction) or len(values) < 2 or any(self.runs[row].doubts for row in values):
            return []
        top = min(values.values()) if direction == "lower" else max(values.values())
        leaders = [row for row, value in values.items() if math.isclose(value, top, rel_tol=1e-12)]
        others = [row for row in values if row not in leaders]
        return [row for row in leaders if others and all(self._leads(metric, row, other) for other in others)]

    def _leads(self, metric: str, row: int, other: int) -> bool:
        pairing = self.design.pair(metric, self.runs[other], self.runs[row])
        return pairing.leader == 1 and pairing.survives


def compare(runs: Sequence[Run], reported: Sequence[Reported] = (), tested: Sequence[str] | None = None) -> Comparison:
    """Only the metrics in `tested` get their tests, by default all. No adjusted p-value depends on that choice."""
    if not runs:
        raise SetupError("There is no run to compare. Give the folders that --out named.")
    require_alike(runs)
    names = row_names(runs)
    if curve := curve_of(runs):
        order = sorted(range(len(runs)), key=lambda row: (curve.levels[row] != 0, curve.levels[row]))  # 0 comes first
        runs, curve = [runs[row] for row in order], Curve(curve.type, [curve.levels[row] for row in order])
        names = [f"{curve.type} {level:.12g}" for level in curve.levels]

    metrics: dict[str, Estimate] = {}
    for name, estimate in chain.from_iterable(run.metrics.items() for run in runs):
        metrics.setdefault(name, estimate)
    families = {name: name if curve else _family(estimate) for name, estimate in metrics.items()}
    cases = runs[0].cases
    design = Design(ranks([case.cluster for case in cases]), ranks([case.group for case in cases]))
    tests = differences(runs, names, design, families, list(metrics) if tested is None else tested)
    return Comparison(list(runs), names, metrics, tests, list(reported), curve, design)


def _family(estimate: Estimate) -> str:
    return "primary" if estimate.primary else estimate.tier
