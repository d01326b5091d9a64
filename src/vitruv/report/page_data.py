"""What the page's scripts know of a comparison: its figures, tests and each case's values."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from vitruv.arrays import Floats
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.contract.trials import Status
from vitruv.harness.running.previews import worst_first
from vitruv.harness.storing.run import Estimate, Figure, Run
from vitruv.report.cases import Cases
from vitruv.report.own_sheet import heading_of

MOST_METRICS = 256
DIGITS = 7
"""The page shows four, and subtracts one method's value from another's, which loses the leading ones."""
LARGEST = 1.7976e308  # so that rounding does not overflow


def page_data(comparison: Comparison, cases: Cases, headline: Sequence[str], every: Sequence[str]) -> dict[str, Any]:
    runs, last = comparison.runs, comparison.runs[-1]
    by_case = {name for run in runs for name in run.columns.distinct(MOST_METRICS)}
    listed = [name for name in dict.fromkeys([*cases.ranking, *headline, *every]) if name in by_case]
    shown = dict.fromkeys([*listed, *headline])
    return {
        "noun": last.case_noun,
        "headline": headline,
        "listed": listed,
        "metrics": {name: _declaration(name, comparison.metrics[name]) for name in shown},
        "cases": [[case.case, case.cluster, case.group] for case in last.cases],
        "order": worst_first(last, cases.ranking).tolist(),
        "seeds": list(dict.fromkeys(trial.seed for run in runs for trial in run.trials)),
        "curve": comparison.curve,
        "tests": [asdict(test) for test in comparison.tests_of(headline)],
        "overview": cases.overview(),
        "hasPictures": cases.has_pictures,
        "runs": [
            {
                "name": name,
                "figures": {metric: _figures(run.metrics[metric]) for metric in shown if metric in run.metrics},
                "values": {metric: _rounded(run.case_values(metric)) for metric in listed if metric in run.columns},
                "faults": _faults(run),
            }
            for name, run in zip(comparison.names, runs, strict=True)
        ],
    }


def _declaration(name: str, estimate: Estimate) -> dict[str, Any]:
    # The arrow stays on the line of the word before it.
    label = "\xa0".join(heading_of(name, estimate).text.rsplit(" ", bool(estimate.direction)))
    return {"label": label, "direction": estimate.direction, "meaning": estimate.meaning, "kind": estimate.kind}


def _figures(estimate: Estimate) -> dict[str, Any]:
    return _figure(estimate) | {"groups": [[group, _figure(figure)] for group, figure in estimate.groups.items()]}


def _figure(figure: Figure) -> dict[str, Any]:
    interval = figure.interval
    return {"value": figure.value, "low": interval and interval.low, "high": interval and interval.high}


def _rounded(values: Floats) -> list[Any]:
    """Positions and values of the cases that have one, or only the values if all do."""
    known = np.flatnonzero(~np.isnan(values))
    numbers = [float(f"{value:.{DIGITS}g}") for value in values[known].clip(-LARGEST, LARGEST).tolist()]
    return [None if len(known) == len(values) else known.tolist(), numbers]


def _faults(run: Run) -> dict[int, list[list[str]]]:
    faults, has_seeds = defaultdict(list), len(run.trials) > len(run.cases)
    for trial, case in zip(run.trials, run.owners.tolist(), strict=True):
        if trial.status != Status.OK or trial.reason:
            faults[case].append([trial.status, trial.reason, trial.seed if has_seeds else ""])
    return faults
