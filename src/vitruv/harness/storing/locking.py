"""One writer for each run, also on file systems without locks: Lustre mounted `noflock`, or NFS without `lockd`."""

import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from vitruv.errors import SetupError
from vitruv.formats.destinations import writing

MARKER = ".writer"
SECONDS_BETWEEN_SIGNS, SECONDS_UNTIL_DEAD = 5, 90
"""A client of NFS may show a file's time as it was up to a minute ago."""


def taken(folder: Path) -> SetupError:
    return SetupError(f"Another process is writing {folder}. Wait for it, or use another folder.")


def has_locks(folder: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    # A folder that cannot be written is the store's to explain.
    with suppress(OSError), TemporaryFile(dir=folder) as probe:
        try:
            fcntl.lockf(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """In place of a lock, a file that names the writer. It is touched as a sign of life, since a job may be killed."""
    marker, done = folder / MARKER, threading.Event()
    with writing(folder):
        with suppress(FileNotFoundError):
            if _is_abandoned(marker):
                marker.unlink()
        try:
            with marker.open("x", encoding="utf-8") as file:
                file.write(f"{socket.gethostname()} {os.getpid()}")
        except FileExistsError:
            advice = f"If that process was killed, the folder is free {SECONDS_UNTIL_DEAD} seconds later."
            raise SetupError(f"{taken(folder)} {advice}") from None

    def give_signs() -> None:
        while not done.wait(SECONDS_BETWEEN_SIGNS):
            with suppress(OSError):
                os.utime(marker)

    threading.Thread(target=give_signs, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        marker.unlink(missing_ok=True)


def _is_abandoned(marker: Path) -> bool:
    host, _, process = marker.read_text("utf-8", "replace").partition(" ")
    if host == socket.gethostname() and process.isdecimal():
        try:
            os.kill(int(process), 0)  # this sends no signal: it only asks whether the process exists
        except ProcessLookupError:
            return True
        except (PermissionError, OverflowError):
            pass
    with TemporaryFile(dir=marker.parent) as fresh:  # the file server's clock need not be this machine's
        return os.fstat(fresh.fileno()).st_mtime - marker.stat().st_mtime > SECONDS_UNTIL_DEAD
