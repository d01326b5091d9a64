"""Messages for the person, on standard error. Results alone go to standard output."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from vitruv.errors import counted
from vitruv.report.grids import printable

MOST_PROBLEMS = 20


def say(text: str) -> None:
    with suppress(OSError):  # a log on a full disk must not change the exit code
        print(printable(text), file=sys.stderr, flush=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "vitruv":  # news of the work, such as compiling
            say(record.getMessage())
        elif record.levelno == logging.WARNING:  # why a run is incomplete is said last, with the exit code
            warn([record.getMessage()])


@contextmanager
def showing_warnings() -> Iterator[None]:
    """What the API logs."""
    logger, handler = logging.getLogger("vitruv"), _Warnings(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def report_problems(problems: Sequence[str]) -> None:
    say("\n\n".join(f"error: {problem}" for problem in problems))


def shortened(problems: Sequence[str]) -> Sequence[str]:
    if len(problems) <= MOST_PROBLEMS:
        return problems
    more = counted(len(problems) - MOST_PROBLEMS, "more problem")
    return [*problems[:MOST_PROBLEMS], f"and {more}. `vitruv check` lists them all."]
