"""From each `--pred` to the trials of the schedule: every scheduled trial once, and nothing else."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from vitruv.errors import SetupError, counted, listing
from vitruv.harness.contract.layout import Found, Layout
from vitruv.harness.contract.protocol import AnyProtocol, layouts_of
from vitruv.harness.contract.trials import Case, Trial
from vitruv.harness.running.slips import probed_cases

Key = tuple[str, str]
"""A case and a seed."""


def in_order(name: str) -> tuple[int, str]:
    """By text, but with 2 before 10."""
    return len(name) if name.isdecimal() else sys.maxsize, name


def find_trials(protocol: AnyProtocol, cases: Sequence[Case[Any]]) -> list[Trial[Any]]:
    """By case, then seed. The layouts in which they were found are set up."""
    layouts = [layout for layout in layouts_of(type(protocol)) if layout.suits(protocol)]
    by_id, seeds = {case.id: case for case in cases}, set[str]()
    found: dict[Key, tuple[Layout, Found]] = {}
    for number, place in enumerate(protocol.options.pred):
        own_seeds, strangers = set[str](), list[str]()
        for layout in layouts:
            for one in layout.find(protocol, place, str(number), cases):
                seed, case = one.seed or str(number), by_id.get(one.case)
                own_seeds.add(seed)
                if not one.files and one.data is None:
                    continue
                if case is None:
                    strangers.append(one.case)
                elif case.seeds is not None and seed not in case.seeds:
                    strangers.append(f"{one.case} (seed {seed})")
                elif (first := found.setdefault((one.case, seed), (layout, one))[1]) is not one:
                    raise SetupError(
                        f"{_where(first, place)} and {_where(one, place)} are both predictions for {one.case}, seed "
                        f"{seed}.\nA trial has one result. Remove one, or give each method and seed its own place."
                    )
        seeds |= own_seeds or {str(number)}
        _warn_of_unscheduled(protocol, place, strangers)

    trials = scheduled_trials(cases, seeds)
    by_layout: dict[Layout, list[Trial[Any]]] = {}
    for trial in trials:
        if located := found.get((trial.case.id, trial.seed)):
            trial.layout, one = located
            trial.files, trial.data = one.files, one.data
            by_layout.setdefault(trial.layout, []).append(trial)
    protocol.context.layouts = [layout for layout in layouts if layout in by_layout]
    for layout in protocol.context.layouts:
        layout.set_up(protocol, cases, by_layout[layout])
    return trials


def scheduled_trials(cases: Sequence[Case[Any]], seeds: Iterable[str]) -> list[Trial[Any]]:
    """Each case with the seeds that the ground truth gives it, or else with all of `seeds`. All are missing so far."""
    ordered = {own: sorted(seeds if own is None else own, key=in_order) for own in {case.seeds for case in cases}}
    probed = probed_cases(cases)
    return [Trial(case, seed, is_probed=case.id in probed) for case in cases for seed in ordered[case.seeds]]


def _where(found: Found, place: Path) -> str:
    return found.where or str(found.files[0] if found.files else place)


def _warn_of_unscheduled(protocol: AnyProtocol, place: Path, names: Iterable[str]) -> None:
    if extra := sorted(set(names) - protocol.findings.broken_cases):
        what = counted(len(extra), f"unscheduled {protocol.about.case_noun}")
        protocol.findings.warnings.append(f"{place}: the predictions for {what} are ignored: {listing(extra)}.")
