"""Every fit needs a person with the true vertices. A method that has others is stopped before any frame is scored."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from vitruv.errors import BadFileError, SetupError
from vitruv.formats.numpy_files import Archive
from vitruv.harness import Trial
from vitruv.protocols.behave.clips import Truth
from vitruv.protocols.behave.options import BehaveRun


def check_people(protocol: BehaveRun, trials: Sequence[Trial[Truth]], check: Callable[[Trial[Truth]], None]) -> None:
    """For `Layout.set_up`. A file that cannot be read is left to fail alone, when its case is scored."""
    if protocol.options.align == "unit" or protocol.context.only_previews:
        return

    def check_readable(index: int) -> None:
        with suppress(BadFileError):
            check(trials[index])

    protocol.context.workers.each(check_readable, range(len(trials)), "Checking the people")


def require_true_person(archive: Archive, key: str, truth: Truth, axes: Sequence[int] = (2, 3)) -> None:
    """By the array's header alone. Any other fault of its shape is not this function's concern."""
    if key in archive:
        shape = archive.header(key).shape
        if len(shape) in axes and shape[-1] == 3 and 0 not in shape and shape[-2] != truth.vertices:
            raise other_person(archive.path, shape[-2], truth)


def other_person(path: Path, vertices: int, truth: Truth) -> SetupError:
    return _no_fit(path, f"the person has {vertices} vertices, and the true one {truth.vertices}")


def points_for_a_mesh(path: Path) -> SetupError:
    return _no_fit(path, "it gives points in place of a mesh")


def _no_fit(path: Path, what: str) -> SetupError:
    return SetupError(
        f"{path}: {what}, so no fit to the ground truth is possible.\n"
        "Give meshes whose person has the true vertices, in their order, or score with --align unit."
    )
