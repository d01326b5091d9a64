"""A layout is one way of storing predictions: it finds them, reads them, and perhaps writes them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from vitruv.arrays import Array
from vitruv.errors import BadFileError, suggestion
from vitruv.formats.files import files_by_stem
from vitruv.formats.numpy_files import Archive, Loaded
from vitruv.formats.tensors import host_arrays
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.trials import Case, Record, Trial
from vitruv.harness.contract.workers import Workers

Files = Mapping[str, Array | Mapping[str, Array]]
"""By path under PRED: the array of a `.npy`, or those of an `.npz`."""

MEMORY = Path("the prediction")
"""What a complaint about arrays that came from memory has in place of a file."""


class Found(NamedTuple):
    """A prediction that a layout has seen. With neither `files` nor `data`, it says only that its seed exists."""

    case: str
    files: tuple[Path, ...] = ()
    data: Any = None
    """Its part of a shared file, or whatever else `read` needs. It is hashed for resuming."""
    seed: str | None = None
    """Default: the seed of its `--pred`."""
    where: str = ""
    """Such as a file and a line, for a message. Default: its first file."""


class Reading(NamedTuple):
    prediction: Any
    """What `score` gets as `trial.prediction`. With None the trial has failed, and `record` is all that it gives."""
    record: Record | None = None
    """What reading has settled, such as a `sequence_record`. The harness joins it with the one that `score` gives."""


class Layout(ABC):
    """It keeps no state. What it shares with its protocol, it asks of `protocol.context.resource`.

    `protocol` is always the `Protocol` of the run, whose own module imports the layout.
    """

    text: str = ""
    """The files under PRED, as `describe` and error messages show them."""
    batch_size: int = 1
    """How many trials go to one thread, and to one call of `Protocol.extract`."""
    settles_status: bool = False
    """Whether `read` finds every fault of a prediction, so that `check` need not score it."""
    lies_beside_truth: bool = False
    """Whether its files cannot be mistaken for the ground truth's, so that one folder may hold both."""
    takes_arrays: bool = False
    """Whether it has `files` for `vitruv.save`, or `hold` for `vitruv.Evaluator`."""

    def suits(self, protocol: Any) -> bool:
        """Whether this ground truth and these options can be scored from it at all."""
        return True

    @abstractmethod
    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterable[Found]:
        """All that one `--pred` holds in this layout. The harness deals with what is unscheduled, absent or twice."""

    def set_up(self, protocol: Any, cases: Sequence[Case[Any]], trials: Sequence[Trial[Any]]) -> None:  # noqa: B027
        """Sign, and check the set-up, once it has found `trials`. For an `Evaluator` it runs too, with no trials."""

    @abstractmethod
    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        """One prediction, typed and checked. It runs in threads.

        For a wrong name or shape, or an unreadable file, raise `BadFileError`: the trial is `invalid`, and
        `Evaluator.add` raises. For bad values, return a record with a status.
        """

    def skim(self, protocol: Any, trial: Trial[Any]) -> Record | None:
        """For `check`, after `read`: the faults that otherwise show only while a large prediction is streamed."""
        return None

    def arrays(self, place: Path, values: Mapping[str, Any]) -> Loaded:
        """The keywords of `vitruv.save` or `Evaluator.add`, as NumPy arrays. A complaint names `place`."""
        return host_arrays(place, values)

    def stem(self, case: str) -> str:
        """The name that `vitruv.save` passes to `files`, for a protocol whose ids cannot name a file as they are."""
        return case

    def files(self, case: str, given: Loaded) -> Files:
        """What `vitruv.save` writes. It raises `BadFileError` for a wrong name or shape; values are judged later."""
        raise BadFileError(given.path, "this kind of prediction has no files that `save` can write")

    def hold(self, protocol: Any, trial: Trial[Any], values: Mapping[str, Any]) -> Any:
        """A trial's `data`, from the keywords of `Evaluator.add`. By default it is what `trial.archive()` gives."""
        given = self.arrays(MEMORY, values)
        self.files(trial.case.id, given)
        return given

    def check_alone(self, place: Path, findings: Findings, workers: Workers) -> Mapping[str, Record] | None:
        """For `check` with no ground truth: the status of each case of a leaderboard submission."""
        return None

    def record_settings(self, protocol: Any) -> object:
        """What a stored record depends on, where that is less than the signature, the study and the method."""
        return None


class FilePerCase(Layout):
    """`PRED/<case><suffix>`. As it is, it reads nothing: the prediction is the file's path."""

    suffixes: tuple[str, ...] = (".npz",)

    def __init__(self, *suffixes: str) -> None:
        if suffixes:
            self.suffixes = suffixes

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterable[Found]:
        return [Found(name, (path,)) for name, path in files_by_stem(place, self.suffixes).items()]

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        return Reading(trial.files[0])


def require_names(given: Archive, names: Collection[str]) -> None:
    """For `Layout.files`, where an unknown name is a slip of the caller's."""
    if unknown := [key for key in given if key not in names]:
        raise BadFileError(given.path, f"a prediction has no `{unknown[0]}`. {suggestion(unknown[0], names)}")
    if not list(given):
        raise BadFileError(given.path, f"no array is given. {suggestion('', names)}")
