"""Finding and opening users' files."""

import errno
import io
import math
import os
import stat
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import IO

from vitruv.errors import BadFileError, IncompleteError, SetupError

MIB = 1 << 20
GIB = 1 << 30
MOST_EMPTY_ROWS = 1 << 24
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
LFS_POINTER_SIZES = range(100, 1024)

# Failures of the machine rather than of the file.
PASSING_FAULTS = (errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ESTALE, errno.ETIMEDOUT)


def identifier(text: str) -> str:
    """A name in the one form that is compared: trimmed, with accents composed (macOS stores them apart)."""
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", storable(text).strip())


def storable(text: str) -> str:
    """Text that UTF-8 can hold. Python keeps a file name's undecodable bytes as code points that it cannot."""
    return text.encode(errors="backslashreplace").decode()


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    """Blame the file for what a parser raises. Damaged bytes can raise nearly anything, so keep the block small."""
    try:
        yield
    except (SetupError, IncompleteError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise BadFileError(path, f"not {kind}: its text is not UTF-8. Save it as UTF-8") from None
    except RecursionError:
        raise BadFileError(path, "nested too deeply") from None
    except Exception as error:
        if isinstance(error, OSError) and error.errno in PASSING_FAULTS:
            raise IncompleteError(f"{path} could not be read: {error.strerror}.") from None
        if isinstance(error, OSError) and error.filename:
            raise BadFileError(path, str(error.strerror).lower()) from None
        raise BadFileError(path, f"not {kind} ({str(error)[:200] or type(error).__name__})") from None


def require_file(path: Path, limit: int | None = None) -> None:
    with decoding(path, "a file"):
        status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise BadFileError(path, "not a regular file")
    if not status.st_size:
        raise BadFileError(path, "the file is empty")
    if status.st_size in LFS_POINTER_SIZES:
        with decoding(path, "readable"):
            is_pointer = path.read_bytes().startswith(LFS_POINTER)
        if is_pointer:
            raise BadFileError(path, "it is a Git LFS pointer, not the file itself. Fetch it with `git lfs pull`")
    if limit is not None:
        require_size(path, "the file", status.st_size, limit)


def require_size(path: Path, what: str, size: int, limit: int) -> None:
    if size > limit:
        raise BadFileError(path, f"{what} takes {size // MIB:,} MiB, and the limit is {limit // MIB:,} MiB")


def require_few_empty_rows(shape: tuple[int, ...]) -> None:
    """An array of shape (10**12, 0) takes no bytes, and for ever to walk."""
    if 0 in shape and math.prod(takewhile(bool, shape)) > MOST_EMPTY_ROWS:
        raise ValueError(f"an array has over {MOST_EMPTY_ROWS:,} empty rows")


def in_memory(path: Path, limit: int) -> IO[bytes]:
    """A file as a stream whose `read` allocates only what is there, whatever length a pickle declares."""
    require_file(path, limit)
    with decoding(path, "readable"):
        return io.BytesIO(path.read_bytes())


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # zipfile unpacks its other methods with no bound, however little is asked for. NumPy and torch write neither.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is compressed by another method than deflate")
    return archive.open(member)


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or left by a file browser or an archiver."""
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """A folder's entries by name, without litter."""
    with decoding(folder, "a folder"), os.scandir(folder) as found:
        wanted = [entry for entry in found if not is_litter(entry.name)]
    return sorted(wanted, key=lambda entry: entry.name)


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry.path) for entry in entries(folder) if os.path.isdir(entry)]


def files_by_stem(folder: Path, suffixes: Iterable[str]) -> dict[str, Path]:
    """The files `<name><suffix>` of a folder, by name. The suffix may be in any letter case."""
    wanted = tuple(suffixes)
    found: dict[str, Path] = {}
    for entry in entries(folder):
        stem, suffix = os.path.splitext(entry.name)
        if suffix.lower() in wanted:
            name = identifier(stem)
            if name in found:
                raise SetupError(f"{found[name]} and {entry.path} are both files for {name}. Remove one.")
            found[name] = Path(entry.path)
    return found


def files_below(folder: Path) -> Iterator[tuple[str, ...]]:
    """Every file at any depth, as path parts relative to `folder`. Links are followed, but no folder is read twice."""
    seen = set()
    pending: list[tuple[str, ...]] = [()]
    while pending:
        parts = pending.pop()
        current = folder.joinpath(*parts)
        with decoding(current, "a folder"):
            status = current.stat()
        if (status.st_dev, status.st_ino) in seen:
            continue
        seen.add((status.st_dev, status.st_ino))
        for entry in entries(current):
            if os.path.isdir(entry):
                pending.append((*parts, entry.name))
            else:
                yield *parts, entry.name


def named(folder: Path, name: str) -> Path:
    """`folder / name`, in whatever letter case the folder has it."""
    exact = folder / name
    if os.path.lexists(exact) or not os.path.isdir(folder):
        return exact
    return next((Path(entry.path) for entry in entries(folder) if entry.name.lower() == name.lower()), exact)


def referenced(folder: Path, name: str) -> Path:
    """What a path in a file's text means. It may come from Windows, or have its accents stored otherwise on disk."""
    if os.path.lexists((start := folder) / name):
        return folder / name
    for part in Path(name.replace("\\", "/")).parts:
        spellings = [folder / spelling for spelling in (part, identifier(part), unicodedata.normalize("NFD", part))]
        if (found := next(filter(os.path.lexists, spellings), None)) is None:
            return start / name.replace("\\", "/")
        folder = found
    return folder


def within(folder: Path, name: str) -> Path:
    """`referenced`, for a file that is passed on. Text may not lead out of the folder, though its owner's links may."""
    path, roots = referenced(folder, name), (folder.absolute(), Path(os.path.realpath(folder)))
    if ".." in name.replace("\\", "/").split("/") or not any(path.absolute().is_relative_to(r) for r in roots):
        raise BadFileError(path, f"the path has `..` or lies outside {folder}. Link its folder into that one")
    return path
