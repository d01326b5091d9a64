"""The layout for a benchmark whose predictions are a few named arrays of the ground truth's shapes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array, Bools, as_floats, finite_rows
from vitruv.errors import BadFileError
from vitruv.formats.near_misses import near_miss_warnings
from vitruv.formats.npz_keys import Shape, read_flags, require_shape
from vitruv.formats.numpy_files import Archive, Loaded, Npz
from vitruv.harness.contract.layout import FilePerCase, Files, Reading, require_names
from vitruv.harness.contract.sequences import Fault, require_no_surplus, sequence_record
from vitruv.harness.contract.trials import Case, Record, Status, Trial
from vitruv.metrics.slips import points_probe

TIME, VALID = "T", "valid"


@dataclass(frozen=True)
class Field:
    shape: Shape
    kind: str = "numbers"
    is_required: bool = True

    @property
    def has_frames(self) -> bool:
        return self.shape[:1] == (TIME,)


def Numbers(*shape: int | str) -> Field:
    """A name in `shape` stands for the ground truth's length there. A leading "T" is the frames."""
    return Field(shape)


def Points(*shape: int | str) -> Field:
    """Positions in metres: the last axis, of 3, is added."""
    return Field((*shape, 3), "points")


def Mask(*shape: int | str) -> Field:
    return Field(shape, "mask")


def optional(field: Field) -> Field:
    return replace(field, is_required=False)


class Arrays(FilePerCase):
    """`GT/<case>.npz` and `PRED/<case>.npz`. `case.truth` and `trial.prediction` are dicts of arrays of equal shapes.

    Frames that a prediction lacks, or cannot be scored on, are NaN. A `Mask("T")` named `valid` says which frames a
    side has: those that the ground truth lacks are taken out of both.
    """

    takes_arrays = True

    def __init__(self, **fields: Field) -> None:
        if any(TIME in field.shape[1:] for field in fields.values()):
            raise ValueError(f'"{TIME}" stands for the frames, which must be the first axis')
        if VALID in fields and (fields[VALID].kind, fields[VALID].shape) != ("mask", (TIME,)):
            raise ValueError(f'`{VALID}` names the valid frames, a Mask("{TIME}"). Give any other array another name')
        self.fields = fields
        described = (
            f"{'optionally ' if not field.is_required else ''}{name} ({', '.join(map(str, field.shape))})"
            + (" in metres" if field.kind == "points" else "")
            for name, field in fields.items()
        )
        self.text = f"GT/<case>.npz and PRED/<case>.npz, each with {'; '.join(described)}"

    def read_case(self, name: str, path: Path) -> Case[dict[str, Array]]:
        """One case of the ground truth."""
        with Npz(path) as archive:
            arrays, lengths = self._arrays(archive)
        keep = arrays.get(VALID, np.ones(lengths.get(TIME, 1), bool))
        for fault in self._faults(arrays, len(keep)):
            if (fault.frames & keep).any():
                raise BadFileError(path, fault.words)
        if not keep.any():
            raise BadFileError(path, "it has no valid frame")
        return Case(name, _Truth(self._of_frames(arrays, keep), keep, lengths))

    def files(self, case: str, given: Loaded) -> Files:
        require_names(given, self.fields)
        self._arrays(given)
        return {f"{case}.npz": given.values}

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        truth, archive = trial.case.truth, trial.archive()
        arrays, lengths = self._arrays(archive, {name: size for name, size in truth.lengths.items() if name != TIME})
        frames, rows = len(truth.keep), lengths.get(TIME, 1)
        require_no_surplus(archive.path, rows, frames)
        arrays = self._of_frames(arrays, truth.keep[:rows])
        numbers = np.flatnonzero(truth.keep)
        reached = int(truth.keep[:rows].sum())
        faults = self._faults(arrays, reached)
        if VALID in arrays:
            faults.insert(0, Fault(~arrays[VALID], Status.NAN, "it is marked as not valid"))
        record = sequence_record(len(numbers), reached, faults, prefix_only=False, numbers=numbers)
        assert record.valid is not None
        if TIME not in lengths and record.status != Status.OK:
            return Reading(None, Record(record.status, next(f.words for f in faults if f.frames.any())))
        record.warnings += near_miss_warnings(archive.path.name, "key", list(archive), self.fields)
        if not record.valid.any():
            return Reading(None, record)
        prediction = {name: self._padded(name, array, record.valid) for name, array in arrays.items()}
        if trial.is_probed:
            record.probes = tuple(
                points_probe(f"`{name}`", prediction[name], truth[name], is_sequence=field.has_frames)
                for name, field in self.fields.items()
                if field.kind == "points" and name in prediction and name in truth
            )
        return Reading(prediction, record)

    def _arrays(self, archive: Archive, known: Mapping[str, int] = {}) -> tuple[dict[str, Array], dict[str, int]]:
        """The arrays, and the length that each name in their shapes stands for."""
        arrays, lengths = dict[str, Array](), dict(known)
        for name, field in self.fields.items():
            if name not in archive and not field.is_required:
                continue
            wanted = tuple(lengths.get(size, size) if isinstance(size, str) else size for size in field.shape)
            shape = require_shape(archive, name, wanted)
            lengths |= {size: found for size, found in zip(field.shape, shape, strict=True) if isinstance(size, str)}
            arrays[name] = read_flags(archive, name, shape) if field.kind == "mask" else as_floats(archive.array(name))
        return arrays, lengths

    def _of_frames(self, arrays: Mapping[str, Array], keep: Bools) -> dict[str, Array]:
        """Copies, which a protocol may change or keep although the arrays are a trainer's."""
        return {name: array[keep] if self.fields[name].has_frames else array.copy() for name, array in arrays.items()}

    def _faults(self, arrays: Mapping[str, Array], frames: int) -> list[Fault]:
        faults = []
        for name, array in arrays.items():
            field = self.fields[name]
            rows = array if field.has_frames else array[None]
            faults.append(Fault(np.broadcast_to(~finite_rows(rows), frames), words=f"`{name}` is not finite"))
            if field.kind == "points" and rows.ndim == 3 and rows.shape[1] > 1:
                collapsed = np.broadcast_to((rows == rows[:, :1]).all(axis=(1, 2)), frames)
                faults.append(Fault(collapsed, Status.INVALID, f"`{name}` is collapsed to a point"))
        return faults

    def _padded(self, name: str, array: Array, valid: Bools) -> Array:
        if not self.fields[name].has_frames or valid.all():
            return array
        padded = np.full((len(valid), *array.shape[1:]), False if array.dtype == bool else np.nan)
        padded[valid] = array[valid[: len(array)]]
        return padded


class _Truth(dict[str, Array]):
    """The arrays of the valid frames, which a protocol sees, with what is needed to line a prediction up with them."""

    def __init__(self, arrays: Mapping[str, Array], keep: Bools, lengths: Mapping[str, int]) -> None:
        super().__init__(arrays)
        for array in arrays.values():  # `score` would otherwise hand its own changes on to the next seed or epoch
            array.flags.writeable = False
        self.keep, self.lengths = keep, lengths
        if VALID in self:
            self["frame_ids"] = np.flatnonzero(keep)
