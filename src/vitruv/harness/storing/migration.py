"""A run of format 1 as one of today's. Its folder is left as it is.

It kept no masks, worst frames or influences, and none can be made up. Its labels and tables come from the installed
protocol, if there is one.
"""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.errors import SetupError
from vitruv.harness.contract.about import About
from vitruv.harness.contract.conditions import conditions_of, sweep_of
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.contract.settings import MethodInfo
from vitruv.harness.storing.labels import table_labels
from vitruv.harness.storing.run import Estimate, Figure, Run
from vitruv.harness.storing.sharing import without_paths
from vitruv.stats import Sample
from vitruv.stats.intervals import RUN_TO_RUN

PLACEHOLDER = re.compile(r"<(\w+)>")
UNDIRECTED = {"text2motion": "diversity", "preference": "loss_rate"}
"""How the names begin of the metrics that had a direction, although noise or missing answers improve them."""
NAMING_PEOPLE = re.compile(r"(?<=^`excluded` names ).*(?=, but )|(?<= are ignored: ).*(?=\.$)", re.DOTALL)
"""In a user study's warnings: participants, and trials that may be named after them."""
SHORTEST_IDENTIFIER = 5


def summary_from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    try:
        kind = find_protocol(content["protocol"])
        about, declared = kind.about, {metric.name: metric.label for metric in kind.catalogue}
    except SetupError:
        about, declared = About(), {}
    labels = table_labels({name: _label(name, declared) for name in content["metrics"]})
    metrics = {name: _metric(content["protocol"], name, old, labels[name]) for name, old in content["metrics"].items()}

    given = [item for value in content["options"].values() for item in (value if isinstance(value, list) else [value])]
    known = [Path(item) for item in given if isinstance(item, str) and Path(item).is_absolute()]
    texts = {key: content[key] for key in ("warnings", "notes", "incomplete", "details", "options", "method", "study")}
    method = MethodInfo.model_validate(content["method"])
    conditions = {key: asdict(condition) for key, condition in conditions_of(method).items()}
    return {
        **content,
        **without_paths(texts | {"metrics": metrics, "conditions": conditions}, known),
        "references": {},
        "doubts": [],
        "sweep": sweep_of(method),
        # Whether a manifest brought clusters of its own was not kept.
        "cluster_noun": "cluster" if content["options"].get("manifest") else content["cluster_noun"],
        "bibtex": about.bibtex,
        "paper": about.paper,
        "grouping": about.grouping,
    }


def _label(name: str, declared: dict[str, str]) -> str:
    """A catalogue may list a family of metrics once, as `hps_people_<N>` with the label `HPS, N = <N>`."""
    if name in declared:
        return declared[name]
    for family in sorted(declared, key=lambda family: -len(PLACEHOLDER.sub("", family))):
        if "<name>" not in family and (parts := re.fullmatch(PLACEHOLDER.sub(r"(?P<\1>[^_]+)", family), name)):
            return PLACEHOLDER.sub(lambda place: parts[place[1]], declared[family])
    return ""


def _metric(protocol: str, name: str, old: dict[str, Any], label: str) -> dict[str, Any]:
    # Format 1 kept these facts only in the reducer's name.
    root, mean = old["reducer"].startswith("root of "), old["reducer"].removeprefix("root of ")
    new = old | {"label": label, "root": root, "macro": mean == "macro", "crossed": mean == "crossed mean"}
    if old["interval"] and old["interval"]["method"] == RUN_TO_RUN:  # `run_ci95` has the same, under its right name
        new |= {"interval": None, "reason": "no interval: an earlier vitruv kept too little for one, so score it again"}
    if protocol in UNDIRECTED and name.startswith(UNDIRECTED[protocol]):
        new["direction"] = None
    return new


def trials_from_format_1(run: Run) -> Run:
    """With no path in a trial's reason, and with the values of the groups that its trials can tell."""
    reasons = without_paths([trial.reason for trial in run.trials])
    trials = [trial._replace(reason=reason) for trial, reason in zip(run.trials, reasons, strict=True)]
    metrics = dict(run.metrics)
    if run.grouping and run.grouping.by in ("group", "cluster"):
        groups = np.array([getattr(case, run.grouping.by) for case in run.cases], object)
        for name in run.columns:
            metrics[name] = replace(metrics[name], groups=metrics[name].groups or _groups(run, name, groups))
    run = replace(run, trials=trials, metrics=metrics)
    return _without_participants(run) if run.protocol == "preference" else run


def _without_participants(run: Run) -> Run:
    """A user study with its people numbered by their first trial, as today's are."""
    people = dict.fromkeys(trial.cluster for trial in sorted(run.trials))
    numbered = {person: f"participant {number}" for number, person in enumerate(people, start=1)}
    trials = []
    for trial in run.trials:
        case, person = trial.case, trial.cluster
        if len(person) >= SHORTEST_IDENTIFIER:
            case = case.replace(person, numbered[person])
        trials.append(trial._replace(case=case, cluster=numbered[person]))
    study = run.study and {key: value for key, value in run.study.items() if key != "excluded"}
    warnings = [NAMING_PEOPLE.sub("(not shown)", warning) for warning in run.warnings]
    return replace(run, trials=trials, study=study, warnings=warnings)


def _groups(run: Run, name: str, groups: np.ndarray[Any, Any]) -> dict[str, Figure]:
    estimate: Estimate = run.metrics[name]
    values, items = (run.by_case(column) for column in run.columns[name])
    found = {}
    for group in sorted(set(groups[~np.isnan(values)]) - {""}):
        chosen = (groups == group) & ~np.isnan(values)
        mean = Sample.of(values[chosen], items=None if estimate.items is None else items[chosen]).estimate
        value = mean**0.5 if estimate.root else mean
        found[group] = Figure(value=value, n=int(chosen.sum()), scheduled=int(np.sum(groups == group)))
    return found
