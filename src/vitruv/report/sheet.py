"""A table in plain text, before any format: a row for each method, a column for each metric, and footnotes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import Literal

from vitruv.harness.comparing.differences import Difference
from vitruv.report.figures import DASH, sentence

SIGNS = {"better": "+", "worse": "\N{MINUS SIGN}"}
NOT_STATED = "not stated"

RowKind = Literal["run", "reference", "reported"]


@dataclass(frozen=True)
class Heading:
    metric: str
    label: str
    unit: str = ""
    arrow: str = ""
    header: str = ""
    """What stands over it and over its neighbours that have the same."""
    marks: tuple[str, ...] = ()
    """Those of the method that its header, or else its label, names."""
    tier: str = ""
    """Only in a table that sets the tiers apart."""

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.label, f"({self.unit})" if self.unit else "", self.arrow]))

    @property
    def full_text(self) -> str:
        """For a format that has no second line of headings."""
        return f"{self.header} {self.text}".strip()


@dataclass(frozen=True)
class Cell:
    value: str = DASH
    interval: str = ""
    plus_minus: str = ""
    is_best: bool = False
    marks: tuple[str, ...] = ()
    scored: str = ""
    test: Difference | None = None
    median: str = ""
    """Where one cluster dominates the mean."""

    @property
    def below(self) -> list[str]:
        """What stands under its value, or after it."""
        return [text for text in (self.interval, self.median and f"median {self.median}") if text]

    @property
    def superscript(self) -> str:
        """The verdict's sign, and the footnotes' marks."""
        sign = SIGNS.get(self.test.verdict or "") if self.test else None
        return ",".join(filter(None, [sign, *sorted(self.marks)]))


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[Cell]
    kind: RowKind = "run"
    group: str = ""
    marks: tuple[str, ...] = ()
    """Of the footnotes on the whole row: its warnings, or where it was copied from."""
    disclosed: dict[str, str] = field(default_factory=dict)
    coverage: tuple[str, ...] = ()
    """The share of the cases that it scored, and then that of the frames if it lacks some."""


@dataclass
class Sheet:
    title: str
    headings: list[Heading]
    rows: list[Row] = field(default_factory=list)
    footnotes: dict[str, str] = field(default_factory=dict)
    """Each text with its mark."""
    notes: list[str] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)
    """For the author, and not for the paper's reader. LaTeX has them as comments."""
    row_heading: str = "Method"
    group_heading: str = ""
    """What the groups are, if the rows have any."""
    is_turned: bool = False
    """Whether the columns are the methods."""
    has_coverage: bool = False
    has_copies: bool = False
    """Whether it has figures from papers, which are not ranked."""
    raises_plus_minus: bool = False
    sizes: dict[str, float] = field(default_factory=dict)
    """By metric, the value that sets its decimals."""

    @property
    def disclosures(self) -> list[str]:
        """Those that any row has something to say of."""
        stated = [(key, text) for row in self.rows for key, text in row.disclosed.items()]
        telling = {key for key, text in stated if text not in (DASH, "none", NOT_STATED)}
        return [key for key in dict(stated) if key in telling]

    @property
    def tests(self) -> list[Difference]:
        return [
            test for cells in zip(*(row.cells for row in self.rows), strict=True) for c in cells if (test := c.test)
        ]

    def mark(self, text: str) -> str:
        times, index = divmod(len(self.footnotes), len(ascii_lowercase))
        return self.footnotes.setdefault(sentence(text.replace("`", "")), ascii_lowercase[index] * (times + 1))

    def legend(self, emphasis: str, *, signs: bool = True) -> Iterator[str]:
        if any(cell.is_best for row in self.rows for cell in row.cells):
            among = " of the rows scored here" if self.has_copies else ""
            yield f"{emphasis} marks the best value{among}, if it still leads with its failures counted against it."
        if signs and (signed := [test for test in self.tests if test.verdict in SIGNS]):
            yield f"Marked {' / '.join(SIGNS.values())}: better / worse than {signed[0].baseline}, at the 5% level."
