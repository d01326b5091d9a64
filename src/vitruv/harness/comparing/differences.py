"""Each run tested against the first: the p-values, their adjustment, and what may be said."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vitruv import stats
from vitruv.errors import counted, in_words
from vitruv.harness.comparing.pairing import NO_TEST, SIGN_FLIP, Contrast, Design, Pairing
from vitruv.harness.contract.workers import usable_cores
from vitruv.harness.storing.run import Run
from vitruv.stats.tests import ALPHA, Verdict, least_p

Key = tuple[str, int]
"""A metric and a row."""


@dataclass(frozen=True, kw_only=True)
class Difference:
    """Method minus baseline in one metric, on the cases that both scored."""

    metric: str
    baseline: str
    method: str
    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    """The larger of `p_shared` and that of `filled_difference`, or 1 if the two point different ways."""
    p_adjusted: float | None
    verdict: Verdict | None
    """None for a metric with no direction or no test, and where a run's figures are in doubt."""
    meaningful: bool | None
    """Whether it is resolved, with the whole interval beyond the study's margin; None with no margin."""
    test: str
    family: str
    """The tests that Holm's adjustment took together."""
    p_shared: float | None
    """On the cases that both scored, as if neither run had failed on any."""
    filled_difference: float | None
    """The difference once the leading run's failures count against it; None if it has none."""
    undone: bool
    """Whether only those failures keep it from being resolved."""
    cases: int | None = None
    only_baseline: int = 0
    only_method: int = 0
    coverage_difference: float = 0
    frame_coverage_difference: float | None = None
    """On the cases that both scored, for an error over valid frames."""
    note: str | None


def differences(
    runs: Sequence[Run], names: Sequence[str], design: Design, families: Mapping[str, str], shown: Sequence[str]
) -> list[Difference]:
    """Those of the `shown` metrics. Every metric of their `families` is tested, since Holm's adjustment needs all."""
    wanted = {families[name] for name in shown}
    pairings = {
        (name, row): design.pair(name, runs[0], runs[row])
        for name, family in families.items()
        for row in range(1, len(runs))
        if family in wanted and None not in (runs[0].value(name), runs[row].value(name))
    }
    for (name, _), pairing in pairings.items():
        if pairing.shared.pair and name not in shown:
            pairing.shared.pair = replace(pairing.shared.pair, wants_interval=False)
    _flip_signs(contrast for pairing in pairings.values() for contrast in (pairing.shared, pairing.filled) if contrast)

    adjusted = _holm({key: pairing.p for key, pairing in pairings.items()}, families)
    on_shared = _holm({key: pairing.shared.p for key, pairing in pairings.items()}, families)
    return [
        _difference(
            name, (runs[0], runs[row]), (names[0], names[row]), pairings[key], families[name],
            adjusted.get(key), on_shared.get(key),
        )
        for name in shown
        for row in range(1, len(runs))
        if (key := (name, row)) in pairings
    ]  # fmt: skip


def _flip_signs(contrasts: Iterable[Contrast]) -> None:
    waiting = [(contrast, contrast.pair) for contrast in contrasts if contrast.pair]
    pool = ThreadPoolExecutor(usable_cores())  # resampling releases the GIL
    try:
        found = stats.paired_differences([pair for _, pair in waiting], pool)
    finally:
        pool.shutdown(cancel_futures=True)
    for (contrast, _), paired in zip(waiting, found, strict=True):
        contrast.p, contrast.interval, contrast.note = paired.p, paired.interval, paired.warning


def _holm(p_values: Mapping[Key, float | None], families: Mapping[str, str]) -> dict[Key, float]:
    members: dict[str, dict[Key, float]] = defaultdict(dict)
    for key, p in p_values.items():
        if p is not None:
            members[families[key[0]]][key] = p
    adjusted: dict[Key, float] = {}
    for family in members.values():
        adjusted.update(zip(family, stats.holm(list(family.values())).tolist(), strict=True))
    return adjusted


def _difference(
    name: str,
    runs: tuple[Run, Run],
    names: tuple[str, str],
    pairing: Pairing,
    family: str,
    adjusted: float | None,
    adjusted_on_shared: float | None,
) -> Difference:
    estimate, shared, counts = runs[1].metrics[name], pairing.shared, _coverage(name, runs)
    filled = pairing.filled.difference if pairing.filled else None
    low = high = meaningful = None
    if shared.interval and math.isfinite(shared.interval.high - shared.interval.low):
        span = estimate.span or math.inf
        low, high = max(shared.interval.low, -span), min(shared.interval.high, span)

    verdict, note = stats.verdict(shared.difference or 0, adjusted, estimate.direction), _caveat(shared, adjusted)
    resolved_on_shared = adjusted_on_shared is not None and adjusted_on_shared <= ALPHA
    undone = verdict == "not resolved" and resolved_on_shared and pairing.lacks is not None
    if undone:
        note = _why_undone(pairing, counts.get("cases"), runs[0])
    if shared.test == NO_TEST:
        verdict = None
    elif verdict and (doubted := [called for called, run in zip(names, runs, strict=True) if run.doubts]):
        verdict, undone, note = None, False, f"no verdict until the warning on {in_words(doubted)} is settled"

    margin = (runs[0].study or {}).get("margins", {}).get(name)
    if margin is not None and verdict:
        beyond = low is not None and high is not None and stats.is_meaningful(low, high, margin)
        meaningful = verdict != "not resolved" and beyond and (filled is None or abs(filled) > margin)
    return Difference(
        metric=name,
        baseline=names[0],
        method=names[1],
        difference=shared.difference,
        low=low,
        high=high,
        p=pairing.p,
        p_adjusted=adjusted,
        verdict=verdict,
        meaningful=meaningful,
        test=shared.test,
        family=family,
        p_shared=shared.p,
        filled_difference=filled,
        undone=undone,
        note=note,
        **counts,
    )


def _caveat(shared: Contrast, adjusted: float | None) -> str | None:
    if shared.note or shared.test != SIGN_FLIP:
        return shared.note
    clusters = shared.pair.gaps.clusters if shared.pair and shared.pair.gaps else 0
    if adjusted and adjusted > ALPHA and shared.p == least_p(clusters):
        return f"even the least p of a test on {clusters:,} clusters is too large for so many tests"
    if shared.interval and shared.interval.approximate:
        return f"the interval is approximate ({shared.interval.method})"
    return shared.interval.warning if shared.interval else None


def _why_undone(pairing: Pairing, shared_cases: int | None, run: Run) -> str:
    assert pairing.lacks is not None
    faults = []
    if pairing.lacks.failures:
        faults.append(counted(pairing.lacks.failures, "failure"))
    if pairing.lacks.with_gaps:
        faults.append(f"missing frames in {counted(pairing.lacks.with_gaps, run.case_noun)}")
    lead = "Lower" if (pairing.shared.difference or 0) < 0 else "Higher"
    if shared_cases is not None:
        lead += f" on the {counted(shared_cases, run.case_noun)} that both scored"
    whose = "its" if pairing.leader == 1 else "the baseline's"
    return f"{lead}, but {whose} {in_words(faults)} could undo that."


def _coverage(name: str, runs: tuple[Run, Run]) -> dict[str, Any]:
    """How the runs differ in what they scored, as fields of a `Difference`."""
    first, second = (run.metrics[name] for run in runs)
    trials = [run.columns[name].values if name in run.columns else run.replicates.get(name) for run in runs]
    if trials[0] is None or trials[1] is None:
        shares = [side.scored_trials / side.scheduled_trials for side in (first, second)]
        return {"coverage_difference": shares[1] - shares[0]}
    mine, theirs = runs[0].by_case(1.0 * ~np.isnan(trials[0])), runs[1].by_case(1.0 * ~np.isnan(trials[1]))
    both = (mine > 0) & (theirs > 0)
    cases = int(both.sum())
    found = {
        "cases": cases,
        "only_baseline": int(np.sum(mine > 0)) - cases,
        "only_method": int(np.sum(theirs > 0)) - cases,
        "coverage_difference": float(np.sum(theirs - mine)) / first.scheduled,
    }
    frames = first.frame_coverage
    if frames and cases and all(frames in run.columns for run in runs):
        gaps = runs[1].case_values(frames)[both] - runs[0].case_values(frames)[both]
        found["frame_coverage_difference"] = float(np.nansum(gaps)) / cases
    return found
