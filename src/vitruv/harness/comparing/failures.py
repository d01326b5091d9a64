"""What one run lacks of the work that another scored, and what its values would be if that had gone badly.

An error is averaged over what a method scored, so leaving out hard work looks like a gain. docs/statistics.md has the
rule that a verdict must survive.
"""

from dataclasses import dataclass

import numpy as np

from vitruv.arrays import Bools, Floats, Ints
from vitruv.harness.storing.run import Run


@dataclass(frozen=True)
class Shortfall:
    """By case, shares of the other run's work that this run lacks. They are 0 where the other has no value."""

    to_worst_trial: Floats
    """Whole trials, and frames of which no worst one is known."""
    to_worst_frame: Floats
    failures: int
    """The trials that it lacks whole."""
    with_gaps: int
    """The cases in which it lacks frames."""
    cases: int
    """Those that the other run scored."""

    @property
    def shares(self) -> Floats:
        return self.to_worst_trial + self.to_worst_frame


def shortfall(name: str, run: Run, other: Run) -> Shortfall | None:
    """None if `run` lacks nothing, or if the metric counts each failure as the worst value already."""
    partners = _partners(name, run, other)
    has_value, failed = _has_value(name, run), _failed(name, run, other)
    has_value &= ~failed
    # A trial in which the metric is merely undefined is neither.
    counts = _has_value(name, other)[partners] & (has_value | failed)
    failed &= counts
    missing_frames = np.where(counts & has_value, _missing_frames(name, run, other, partners), 0)
    if not failed.any() and not missing_frames.any():
        return None

    has_frames, trials = _has_frames(name, run), np.bincount(run.owners, counts)

    def by_case(shares: Floats) -> Floats:
        return np.bincount(run.owners, shares) / np.maximum(trials, 1)

    return Shortfall(
        by_case(failed + missing_frames * ~has_frames),
        by_case(missing_frames * has_frames),
        failures=int(failed.sum()),
        with_gaps=len(np.unique(run.owners[missing_frames > 0])),
        cases=int(np.count_nonzero(trials)),
    )


def filled_values(name: str, run: Run, other: Run, lacks: Shortfall) -> Floats:
    """Each case's value of an averaged metric, with the worst that either run saw in place of what `run` lacks."""
    values = run.by_case(np.where(_failed(name, run, other), np.nan, run.columns[name].values))
    filled = np.where(lacks.shares > 0, np.nan_to_num(values) * np.maximum(1 - lacks.shares, 0), values)
    filled += lacks.to_worst_trial * _worst_trial(name, run, other)

    worse = np.fmax if run.metrics[name].direction == "lower" else np.fmin
    worst_frames = np.full(len(run.cases), np.nan)
    for side in (run, other):
        if name in side.worst_frames:
            worse.at(worst_frames, side.owners, side.worst_frames[name])
    return np.asarray(filled + lacks.to_worst_frame * np.nan_to_num(worst_frames))


def _worst_trial(name: str, run: Run, other: Run) -> float:
    worst = np.nanmax if run.metrics[name].direction == "lower" else np.nanmin
    return float(worst(np.concatenate([run.columns[name].values, other.columns[name].values])))


def _has_value(name: str, run: Run) -> Bools:
    """Which trials have a part in the metric, be it as a failure that is counted."""
    if name in run.columns:
        return np.asarray(~np.isnan(run.columns[name].values))
    if run.metrics[name].on_failure is not None:
        return np.ones(len(run.trials), bool)
    if name in run.replicates:
        return np.asarray(run.is_ok & ~np.isnan(run.replicates[name]))
    if name in run.influences:
        return np.asarray(run.is_ok & (run.influences[name] != 0))
    return run.is_ok.copy()


def _failed(name: str, run: Run, other: Run) -> Bools:
    """The trials that have no value of their own through a fault, and that do not count as the worst already."""
    worth = run.metrics[name].on_failure
    if name not in run.columns:
        return ~_has_value(name, run)
    values = run.columns[name].values
    is_left_out = np.isnan(values)  # even a rate leaves out what the judge would not answer
    if worth is not None and worth != _worst_trial(name, run, other):
        is_left_out |= values == worth  # a cosine score keeps 0 for a failure, although a face can score less
    return np.asarray(run.has_fault & is_left_out)


def _partners(name: str, run: Run, other: Run) -> Ints:
    """For each trial, the other run's trial of that seed. Where the seeds differ, one of the case that has a value."""
    if np.array_equal(run.owners, other.owners):
        return np.arange(len(run.trials))
    best = np.zeros(len(other.cases), np.intp)
    order = np.argsort(_has_value(name, other), kind="stable")
    best[other.owners[order]] = order  # the last of each case stays
    return best[run.owners]


def _missing_frames(name: str, run: Run, other: Run, partners: Ints) -> Floats:
    """For each trial, the share of its partner's frames that it lacks."""
    by_count = np.zeros(len(partners))
    if name in run.columns:
        by_count = np.nan_to_num(np.maximum(1 - run.columns[name].items / other.columns[name].items[partners], 0))
    counts_failures = run.metrics[name].on_failure is not None
    if run.gaps is None:
        return by_count * run.has_fault if counts_failures else by_count

    by_mask, is_masked = np.zeros(len(partners)), np.zeros(len(partners), bool)
    for trial, valid in run.gaps.items():
        theirs = (other.gaps or {}).get(partners.item(trial))
        by_mask[trial], is_masked[trial] = _share_lacking(valid, theirs, by_count.item(trial)), True
    if counts_failures:  # with as many items as its partner, it has counted the missing frames as misses
        return np.where(by_count > 0, by_mask, 0)
    if name not in run.columns:
        return by_mask
    # A drift or a median rests on the frames without being their mean. An object's size does not rest on them.
    if run.metrics[name].frame_coverage is None:
        is_masked &= _has_frames(name, run)
    # Fewer items alone are no fault: the metric may be undefined in frames that were scored.
    return np.where(is_masked, by_mask, by_count * run.has_fault)


def _share_lacking(valid: Bools, theirs: Bools | None, by_count: float) -> float:
    """The share of the other run's frames that are not among the `valid` ones.

    One mask serves all parts of a scene. So in a frame that both runs lack, the other may lack only the object and
    still have scored the hand. Such frames count as far as the numbers of items show them.
    """
    if theirs is None or len(theirs) != len(valid):
        return float(np.mean(~valid))
    surely = np.sum(theirs & ~valid) / max(int(theirs.sum()), 1)
    at_most = np.sum(~valid) / np.sum(theirs | ~valid)
    return float(max(surely, min(by_count, at_most)))


def _has_frames(name: str, run: Run) -> Bools:
    """The trials whose worst frame is known."""
    if name not in run.worst_frames:
        return np.zeros(len(run.trials), bool)
    return np.asarray(~np.isnan(run.worst_frames[name]))
