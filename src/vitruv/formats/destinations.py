"""The folders that users name for output, and the faults of writing into them."""

import errno
import os
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from vitruv.errors import BadFileError, IncompleteError, SetupError, listing, remedy
from vitruv.formats.files import entries
from vitruv.formats.writing import partial_beside

# An unset shell variable would otherwise mean the working folder.
EMPTY_PATH = "the path is empty"


def user_path(given: str | os.PathLike[str]) -> Path:
    """A folder as it was typed. A shell leaves the tilde of `--out=~/runs` alone."""
    if given == "":
        raise SetupError(f"A folder is needed, but {EMPTY_PATH}. Use `.` for the working folder.")
    path = Path(os.path.expanduser(given))
    # `new/..` looks absent until `new` is made, and then names a folder that nobody has checked.
    return Path(os.path.realpath(path)) if ".." in path.parts and not os.path.exists(path) else path


def require_empty(folder: Path, advice: str, but: Container[str] = ()) -> None:
    with remedy(advice):
        if os.path.lexists(folder) and (names := [entry.name for entry in entries(folder) if entry.name not in but]):
            raise BadFileError(folder, f"it already holds {listing(names)}")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = f"{error.filename or folder} could not be written: {error.strerror}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            raise IncompleteError(problem) from None
        raise SetupError(f"{problem} Use another folder.") from None


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A text file that takes the place of `path` once it is whole."""
    with writing(path.parent), partial_beside(path) as partial:
        with partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
            yield file
        partial.replace(path)
