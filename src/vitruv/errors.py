"""The faults that are reported in plain words. Any other exception is a bug in vitruv."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from pathlib import Path


class SetupError(Exception):
    """Nothing can be scored until the user changes an option or a file (exit 2). Each argument is one problem."""

    @property
    def problems(self) -> list[str]:
        return list(self.args)

    def __str__(self) -> str:
        return "\n".join(self.problems)


class BadFileError(SetupError):
    """A file cannot be used. It is a failed case if the file is a trial's prediction, and stops the run otherwise."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(path, problem)
        self.path = path
        self.problem = problem

    @property
    def problems(self) -> list[str]:
        return [f"{self.path}: {self.problem}"]

    @property
    def sentence(self) -> str:
        """The problem alone, to end a message with."""
        return self.problem if self.problem.endswith((".", "?")) else f"{self.problem}."

    @property
    def brief(self) -> str:
        """Without the folder, as the reason of a failed case."""
        return f"{self.path.name}: {self.problem}"


class BadValuesError(BadFileError):
    """Its names and shapes are right, but its values are impossible. A model in training may well give such values."""


class IncompleteError(Exception):
    """The run stopped through nobody's data, such as a full disk. The same command continues it (exit 3)."""


@contextmanager
def remedy(advice: str) -> Iterator[None]:
    """Add what to do to any complaint about a file, and make sure that it stops the run."""
    try:
        yield
    except BadFileError as error:
        raise SetupError(f"{str(error).rstrip('.')}.\n{advice}") from None


def listing(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, and how many more there are.

    >>> listing("abcd", limit=2)
    'a, b and 2 more'
    """
    rest = iter(names)
    shown = ", ".join(str(name) for name in islice(rest, limit))
    more = sum(1 for _ in rest)
    return f"{shown} and {more} more" if more else shown


def in_words(names: Sequence[str]) -> str:
    """All the names, for a sentence.

    >>> in_words("abc"), in_words("a")
    ('a, b and c', 'a')
    """
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def counted(number: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "video"), counted(1200, "video")
    ('1 video', '1,200 videos')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: str, limit: int = 60) -> str:
    """A user's text, cut short and with control characters spelled out, for a message."""
    return repr(text if len(text) <= limit else f"{text[:limit]}...")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or all of them."""
    known = sorted(set(choices))
    near = get_close_matches(word.lower(), known, n=1)
    return f"Did you mean `{near[0]}`?" if near else f"The choices are: {listing(known, 20)}."
