"""Which cases of a run get a preview, and the order in which its cases are worst."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vitruv.arrays import Floats, Ints
from vitruv.harness.contract.protocol import AnyProtocol
from vitruv.harness.contract.trials import Record, Result, Status, Trial
from vitruv.harness.panels import Panel, thinned
from vitruv.harness.running.plan import Plan
from vitruv.harness.running.reading import having_read
from vitruv.harness.storing.run import Run
from vitruv.harness.storing.sharing import without_paths

WORST_OVERALL, WORST_OF_OTHERS, SPREAD = 8, 4, 4
WHOLE_RUN = ""
"""In place of a case's id, which is never empty."""


def ranking_metrics(run: Run) -> list[str]:
    """The metrics that say how bad a case is, the most telling first."""
    directed = [name for name in run.columns if run.metrics[name].direction]
    headline = [name for name in directed if run.metrics[name].headline] or directed
    return sorted(headline, key=lambda name: (not run.metrics[name].primary, run.metrics[name].tier != "main"))


def worst_first(run: Run, metrics: Sequence[str]) -> Ints:
    """Positions in `run.cases`. Later metrics break ties, and a case with no value comes last."""
    keys = [run.case_values(name) * (-1 if run.metrics[name].direction == "lower" else 1) for name in metrics]
    return np.lexsort([np.arange(len(run.cases)), *reversed(keys)])


def badness(run: Run, metric: str | None) -> Floats:
    """Of each trial: the larger, the worse. It is NaN where the metric has no value."""
    if metric is None or metric not in run.columns:
        return np.zeros(len(run.trials))
    return run.columns[metric].values * (-1 if run.metrics[metric].direction == "higher" else 1)


def make_previews(plan: Plan, results: Sequence[Result[Any]], run: Run) -> dict[str, list[Panel]]:
    """By case, the worst first. A few are spread over the schedule, so that all runs have those in common."""
    protocol, metrics, shown = plan.protocol, ranking_metrics(run), dict[int, int]()
    protocol.context.seed_results = lambda seed: [result for result in results if result.seed == seed]
    for trial in np.argsort(-badness(run, next(iter(metrics), None)), kind="stable").tolist():
        # An Evaluator keeps no prediction, so its trials are missing although they have records.
        if not plan.trials[trial].is_missing and results[trial].record.status not in (Status.MISSING, Status.INVALID):
            shown.setdefault(run.owners.item(trial), trial)

    def worst(names: Sequence[str], count: int) -> list[int]:
        return [case for case in worst_first(run, names).tolist() if case in shown][:count]

    chosen = worst(metrics[: 1 + WORST_OF_OTHERS], WORST_OVERALL)
    chosen += [case for name in metrics[1 : 1 + WORST_OF_OTHERS] for case in worst([name], 1)]
    chosen += [case for case in thinned(len(run.cases), SPREAD).tolist() if case in shown]

    previews = {}
    for name, at in {WHOLE_RUN: None, **{run.cases[case].case: shown[case] for case in chosen}}.items():
        try:
            if at is None:
                previews[name] = list(protocol.overview(results))
            else:
                previews[name] = preview_of(protocol, plan.trials[at], results[at].record)
        except Exception as error:  # a picture is not worth the figures of a finished run
            run.warnings.append(without_paths(f"The report will lack its view of {name or 'the run'}: {error!r}"))
    return {name: panels for name, panels in previews.items() if panels}


def preview_of(protocol: AnyProtocol, trial: Trial[Any], record: Record) -> list[Panel]:
    own = replace(trial)  # reading changes a trial, and the viewer may be asked for one twice at once
    with having_read(protocol, own), np.errstate(all="ignore"):
        return list(protocol.preview(own, record))
