"""From a found trial to its record: its layout reads it, and its protocol scores it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from vitruv.errors import BadFileError, BadValuesError, SetupError, listing
from vitruv.harness.contract.layout import MEMORY, Reading
from vitruv.harness.contract.protocol import AnyProtocol, Protocol
from vitruv.harness.contract.trials import Record, Status, Trial


def score_trials(protocol: AnyProtocol, trials: Sequence[Trial[Any]]) -> list[Record]:
    if type(protocol).extract is Protocol.extract:
        return [_read_and(type(protocol).score, protocol, trial) for trial in trials]
    try:
        readings = [_read(protocol, trial) for trial in trials]
        readable = [trial for trial in trials if trial.prediction is not None]
        scored = dict(zip(map(id, readable), protocol.extract(readable) if readable else [], strict=True))
        return [_joined(read, scored.get(id(trial))) for trial, read in zip(trials, readings, strict=True)]
    finally:
        for trial in trials:
            trial.release()


def check_trials(protocol: AnyProtocol, trials: Sequence[Trial[Any]]) -> list[Record]:
    """The statuses that scoring would give, by reading alone where that settles them."""
    if not all(trial.layout.settles_status for trial in trials):
        return score_trials(protocol, trials)
    return [_read_and(trial.layout.skim, protocol, trial) for trial in trials]


@contextmanager
def having_read(protocol: AnyProtocol, trial: Trial[Any]) -> Iterator[Record | None]:
    """Within the block the trial has its `prediction`, if that can be read."""
    try:
        yield None if trial.is_missing else _read(protocol, trial)
    finally:
        trial.release()


def _read_and(
    judge: Callable[[AnyProtocol, Trial[Any]], Record | None], protocol: AnyProtocol, trial: Trial[Any]
) -> Record:
    try:
        read = _read(protocol, trial)
        if trial.prediction is None:
            return _joined(read, None)
        return _joined(read, judge(protocol, trial) or Record())
    except BadFileError as error:
        return _invalid(protocol, trial, error)
    finally:
        trial.release()


def _read(protocol: AnyProtocol, trial: Trial[Any]) -> Record | None:
    try:
        reading: Reading = trial.layout.read(protocol, trial)
    except BadFileError as error:
        return _invalid(protocol, trial, error)
    trial.prediction = reading.prediction
    return reading.record


def _invalid(protocol: AnyProtocol, trial: Trial[Any], error: BadFileError) -> Record:
    """Only a complaint about the trial's own file is the prediction's fault. Anything else stops the run.

    From memory, a wrong name or shape is the caller's to correct, but bad values must not stop the training.
    """
    if error.path == MEMORY and not isinstance(error, BadValuesError):
        raise refusal(protocol, [trial], error) from None
    if error.path not in (*trial.files, MEMORY):
        raise error
    return Record(Status.INVALID, error.brief)


def refusal(protocol: AnyProtocol, trials: Sequence[Trial[Any]], error: BadFileError) -> SetupError:
    """What `Evaluator.add` raises."""
    cases = listing([trial.case.id for trial in trials], 3)
    which = f"case {cases}" if len(trials) == 1 else f"one of the cases {cases}"
    return SetupError(f"{protocol.name}: {which} is not added: {error.sentence}")


def _joined(read: Record | None, scored: Record | None) -> Record:
    if read is None or scored is None or read is scored:
        return scored or read or Record(Status.INVALID, "it cannot be read")
    if scored.status == Status.OK:
        scored.status = read.status
    scored.reason = "; ".join(filter(None, [read.reason, scored.reason]))
    scored.values, scored.items = read.values | scored.values, read.items | scored.items
    scored.arrays, scored.facts = read.arrays | scored.arrays, read.facts | scored.facts
    scored.extremes = read.extremes | scored.extremes
    scored.warnings = read.warnings + scored.warnings
    scored.probes = read.probes + scored.probes
    if scored.valid is None:
        scored.valid = read.valid
    return scored
