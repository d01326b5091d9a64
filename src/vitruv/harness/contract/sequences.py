"""The one way from a sequence's valid frames to its status."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Bools, Ints, leading
from vitruv.errors import BadFileError, counted
from vitruv.harness.contract.trials import Record, Status

MULTIPLES = {2: "twice", 3: "three times", 4: "four times"}


class Fault(NamedTuple):
    """Why some frames cannot be scored."""

    frames: Bools
    """True where it applies, among the scheduled frames that the prediction reaches."""
    status: Status = Status.NAN
    words: str = "it is not finite"


def sequence_record(
    scheduled: int,
    reached: int,
    faults: Iterable[Fault] = (),
    *,
    prefix_only: bool = True,
    skipped: Bools | None = None,
    subject: str = "it",
    numbers: Ints | None = None,
) -> Record:
    """The status, reason and `valid` frames of a prediction that has the first `reached` of the `scheduled` frames.

    The first faulty frame sets the status, and with `prefix_only` it ends what is scored. `skipped` are reached frames
    that the method leaves out on purpose: they are not scored, but end nothing. `numbers` are what the user calls the
    scheduled frames, where those are not 0, 1, ...

    >>> record = sequence_record(4, 3, [Fault(np.array([False, True, False]))], prefix_only=False)
    >>> record.status.value, record.reason, record.valid.tolist()
    ('nan', 'it is not finite at frame 1; 2 of 4 frames are scored', [True, False, True, False])
    """
    faults = list(faults)
    sound, gaps = np.arange(scheduled) < reached, np.zeros(scheduled, bool)
    if skipped is not None:
        gaps[:reached] = skipped[:reached]
    for fault in faults:
        sound[:reached] &= ~fault.frames[:reached] | gaps[:reached]
    first = leading(sound)
    if prefix_only:
        sound[first:] = False
    valid = sound & ~gaps
    if valid.all():
        return Record(valid=valid)

    def called(frame: int) -> int:
        return frame if numbers is None else int(numbers[frame])

    if first == scheduled:
        status = Status.OK if valid.any() else Status.MISSING
        why = f"{subject} has gaps, the first at frame {called(leading(valid))}"
    elif first == reached:
        status, why = Status.TERMINATED, f"{subject} has only {counted(reached, 'frame')}"
        if called(reached) != reached:  # it may have more, among those that are not scheduled
            why = f"{subject} ends before frame {called(reached)}"
    else:
        fault = next(fault for fault in faults if fault.frames[first])
        status, why = fault.status, f"{fault.words} at frame {called(first)}"
    return Record(status, f"{why}; {valid.sum()} of {scheduled} frames are scored", valid=valid)


def require_no_surplus(path: Path, found: int, frames: int) -> None:
    """Refuse a prediction that is longer than its case, since nothing says which of its frames are meant."""
    if found <= frames:
        return
    problem = f"it has {found} frames, and the case only {frames}"
    times = round(found / max(frames, 1))
    if times > 1 and abs(found - times * frames) <= times:
        problem += f". It seems to be at {MULTIPLES.get(times, f'{times} times')} the frame rate: keep one in {times}"
    raise BadFileError(path, problem)
