"""Which frame of a sequence each row of a file is, and which rows the file calls valid."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from vitruv.arrays import Bools, Ints
from vitruv.errors import BadFileError
from vitruv.formats.near_misses import must_rename, sure_misses
from vitruv.formats.npz_keys import read_array, read_flags, read_fps, require_same_fps
from vitruv.formats.numpy_files import Archive
from vitruv.harness import Fault, Record, Status, sequence_record

TIMELINE_KEYS = ("fps", "valid", "frame_ids")
OTHER_NAMES_OF_VALID = ("is_valid", "valid_mask", "valid_frame", "valid_frames", "frame_valid")
"""With any other word, as in `contact_valid`, it may be about something else."""
RATE_FACTORS = (2, 3, 4)
FEWEST_FRAMES_FOR_A_RATE = 8
"""With fewer, a few surplus frames are a whole multiple by chance."""


@dataclass(frozen=True)
class Timeline:
    valid: Bools
    """By row."""
    frame_ids: Ints | None
    """The frame that each row is. Without them, that is the row's own number."""
    fps: float | None
    misnamed: str | None = field(default=None, compare=False)
    """Why none of a prediction's rows can be trusted."""

    @classmethod
    def read(cls, archive: Archive, rows: int) -> Self:
        if problem := _misnamed_valid(archive, rows):
            raise BadFileError(archive.path, problem)
        valid = read_flags(archive, "valid", (rows,)) if "valid" in archive else np.ones(rows, bool)
        return cls(valid, read_frame_ids(archive, rows) if "frame_ids" in archive else None, read_fps(archive))

    @classmethod
    def of_prediction(cls, archive: Archive, rows: int, truth: "Timeline") -> Self:
        """A prediction at another frame rate is refused, whether it says so or its length shows it."""
        own = cls.read(archive, rows)
        require_same_fps(archive, own.fps, truth.fps)
        if own.frame_ids is not None and truth.frame_ids is not None:
            if not np.array_equal(own.frame_ids, truth.frame_ids[:rows]):
                raise BadFileError(archive.path, "the ground truth has `frame_ids` too, and they are not the same")
            return cls(own.valid, None, own.fps)
        if own.fps is None and (problem := other_rate(own.length, len(truth.valid), truth.fps)):
            raise BadFileError(archive.path, problem)
        if rows < len(truth.valid):
            return replace(own, misnamed=_misnamed_frame_ids(archive, rows))
        return own

    @property
    def length(self) -> int:
        """The frames that it spans."""
        return len(self.valid) if self.frame_ids is None else int(self.frame_ids.max(initial=-1)) + 1

    def among(self, frames: Ints) -> Ints:
        """Those of `frames` that it has a row for."""
        return frames[frames < len(self.valid) if self.frame_ids is None else np.isin(frames, self.frame_ids)]

    def rows(self, frames: Ints) -> Ints:
        return frames if self.frame_ids is None else np.searchsorted(self.frame_ids, frames)

    def record(self, scheduled: Ints, faults: Iterable[Fault], blank: Bools | None = None) -> Record:
        """A prediction's status and valid frames among the `scheduled` ones. `faults` and `blank` are by row.

        It ends at its first fault or false `valid`. A frame that `frame_ids` omits, or that is blank, is skipped.
        """
        if self.misnamed:
            return Record(Status.INVALID, self.misnamed, valid=np.zeros(len(scheduled), bool))
        is_answered = np.isin(scheduled, self.among(scheduled), assume_unique=True)
        rows = self.rows(scheduled[is_answered])

        def by_frame(by_row: Bools) -> Bools:
            flags = np.zeros(len(scheduled), bool)
            flags[is_answered] = by_row[rows]
            return flags

        reached, skipped = len(rows), np.zeros(len(scheduled), bool)
        if self.frame_ids is not None:
            reached, skipped = len(scheduled), ~is_answered
        if blank is not None:
            skipped |= by_frame(blank & self.valid)
        every = [Fault(~self.valid, Status.TERMINATED, "its `valid` is false"), *faults]
        spread = [fault._replace(frames=by_frame(fault.frames) & ~skipped) for fault in every]
        return sequence_record(len(scheduled), reached, spread, numbers=scheduled, skipped=skipped)


def read_frame_ids(archive: Archive, rows: int) -> Ints:
    ids = read_array(archive, "frame_ids", (rows,)).astype(np.float64)
    if not ((ids < 2**53) & (np.floor(ids) == ids) & (ids > np.r_[-1, ids[:-1]])).all():
        raise BadFileError(archive.path, "`frame_ids` should hold whole numbers from 0 on, in rising order")
    return ids.astype(np.intp)


def _is_by_row(archive: Archive, key: str, rows: int) -> bool:
    header = archive.header(key)
    return header.shape == (rows,) and header.dtype.kind in "biuf"


def _misnamed_valid(archive: Archive, rows: int) -> str | None:
    for typed in sure_misses(archive, "valid", OTHER_NAMES_OF_VALID):
        if _is_by_row(archive, typed, rows) and not archive.array(typed).all():
            return must_rename("key", typed, "valid", "rules out some frames")
    return None


def _misnamed_frame_ids(archive: Archive, rows: int) -> str | None:
    """For a prediction with fewer rows than there are frames, which would be set beside the wrong ones."""
    for typed in sure_misses(archive, "frame_ids"):
        if _is_by_row(archive, typed, rows) and not np.array_equal(archive.array(typed), np.arange(rows)):
            return must_rename("key", typed, "frame_ids", "says that its rows are other frames")
    return None


def other_rate(frames: int, true_frames: int, true_fps: float | None) -> str | None:
    """Two, three or four times the true frames are the same video at another rate. This says so, if they are."""
    for factor in RATE_FACTORS:
        if true_frames >= FEWEST_FRAMES_FOR_A_RATE and abs(frames - factor * true_frames) < factor:
            rate = f"{factor * true_fps:g} fps, not {true_fps:g}" if true_fps else f"{factor} times the frame rate"
            return (
                f"it has {frames} frames for the ground truth's {true_frames}, so it is probably at {rate}. "
                f"Keep `[::{factor}]`, or cut it to {true_frames} frames if it only runs on"
            )
    return None
