"""A comparison as a LaTeX table that needs no package but booktabs."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple, TypeVar

from vitruv.harness.storing.run import Estimate
from vitruv.report.figures import DASH
from vitruv.report.grids import one_line
from vitruv.report.sheet import REPORTED, Cell, Sheet, legend

COMMANDS = {
    **{char: f"\\{char}" for char in "_&%#${}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ or a rule, LaTeX would take them for its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "\N{MINUS SIGN}": "$-$",
}
KNOWN_TO_LATEX = "ßæœøłÆŒØŁ°²³±µ§†‡—“”→↑↓\xd7\u2013\u2018\u2019"
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
GREEK = re.compile(
    r"GREEK (?:SMALL LETTER (?!OMICRON)(\w+)|CAPITAL LETTER (GAMMA|DELTA|THETA|LAMDA|XI|PI|SIGMA|PHI|PSI|OMEGA))"
)
ARROWS = {"lower": r" $\downarrow$", "higher": r" $\uparrow$", None: ""}
LINE_WIDTH = 78
"""In characters of the small font: what the narrowest common page holds."""
PAGE_HEIGHT = 46
"""In lines, likewise."""
LONGEST_UNBROKEN, TEXT_WIDTH = 28, 20
ROW_END = r" \\"

Item = TypeVar("Item")


def latex_text(text: str) -> str:
    r"""Text that pdfLaTeX sets as it is. A character that its default fonts lack is named by its code.

    >>> print(latex_text("a_b & 5% #1, é β 中"))
    a\_b \& 5\% \#1, \'{e} $\beta$ (U+4E2D)
    """
    return "".join(map(_character, unicodedata.normalize("NFC", one_line(text)))).replace("--", "-{}-")


def _character(char: str) -> str:
    if char in COMMANDS or char.isascii() or char in KNOWN_TO_LATEX:
        return COMMANDS.get(char, char)
    parts = unicodedata.normalize("NFD", char)
    if parts[0].isalpha() and parts[0].isascii() and parts[1:] in ACCENTS:
        return f"\\{ACCENTS[parts[1:]]}{{{parts[0]}}}"
    if greek := GREEK.fullmatch(unicodedata.name(char, "")):
        return f"$\\{greek[1].lower() if greek[1] else greek[2].title()}$".replace("amda", "ambda")
    return f"(U+{ord(char):04X})"


def latex_table(sheet: Sheet, signature: str) -> str:
    """Columns that would not fit the page go into further tabulars, and tabulars that would not into further floats."""
    notes = [f"\\textsuperscript{{{mark}}}\\,{latex_text(text)}" for text, mark in sheet.footnotes.items()]
    notes += map(latex_text, [*legend(sheet, "Bold"), *sheet.notes])
    notes += [f"\\emph{{{latex_text(row.name)}}}: {latex_text(row.origin)}." for row in sheet.reported]
    blocks = [list(_tabular(sheet, columns)) for columns in _panels(sheet)]
    heights = [2 + sum(line.endswith(ROW_END) for line in block) for block in blocks]
    if heights[-1] + (below := len(" ".join(notes)) // 90) > PAGE_HEIGHT:
        blocks, heights = [*blocks, []], [*heights, 0]
    blocks[-1] += [r"\parbox{\linewidth}{\footnotesize\raggedright", *notes, "}"]
    heights[-1] += below

    lines = ["% Needs \\usepackage{booktabs}. In two columns, make it a table*.", f"% {one_line(signature)}"]
    for number, page in enumerate(_filled(zip(blocks, heights, strict=True), PAGE_HEIGHT)):
        lines += [
            r"\begin{table}[tp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            f"\\caption{{{latex_text(sheet.title)}{', continued' * bool(number)}.}}",
            *(line for block in page for line in block),
            r"\end{table}",
        ]
    return "\n".join(lines)


def _filled(sized: Iterable[tuple[Item, float]], room: float) -> Iterator[list[Item]]:
    """The items in order, as many at a time as fit."""
    chosen, used = list[Item](), 0.0
    for item, size in sized:
        if chosen and used + size > room:
            yield chosen
            chosen, used = [], 0
        chosen.append(item)
        used += size
    yield chosen


def _wrapped(text: str) -> list[str]:
    """A long text as lines, which end at a space or an underscore where they can."""
    if len(text) <= LONGEST_UNBROKEN:
        return [text]
    words = re.findall(rf"[^ _]{{1,{TEXT_WIDTH}}}[ _]{{0,2}}|[ _]", one_line(text))
    return ["".join(line).strip() for line in _filled(((word, len(word)) for word in words), TEXT_WIDTH)]


class _Column(NamedTuple):
    cells: list[list[str]]
    """The lines of the heading, and then those of each row."""
    width: float
    tier: str = ""


def _width(char: str) -> float:
    if (printed := _character(char)).startswith("(U+"):
        return 1.3 * len(printed)
    return 2.2 if char in "MW" else 1.6 if char.isupper() or char in "mw%&#<>+=@" else 1


def _text_column(heading: str, texts: Sequence[str], tier: str = "") -> _Column:
    cells = [_wrapped(text) for text in (heading, *texts)]
    width = max(sum(map(_width, line)) for cell in cells for line in cell)
    return _Column([["--" if line == DASH else latex_text(line) for line in cell] for cell in cells], width, tier)


def _metric_column(name: str, estimate: Estimate, cells: Sequence[Cell], tier: str) -> _Column:
    heading = _wrapped(name)
    width = max(*map(len, heading), *(max(0.9 * len(c.interval), len(c.value) + 2 * len(c.marks)) for c in cells))
    rows = [[_value(c), *[f"{{\\scriptsize {_signed(c.interval)}}}"] * bool(c.interval)] for c in cells]
    return _Column([[*map(latex_text, heading), _unit(estimate)], *rows], max(width, len(estimate.unit) + 4), tier)


def _panels(sheet: Sheet) -> Iterator[list[_Column]]:
    """Each begins with the rows' names. In a table that has all metrics, a tier begins a new one."""
    rows, by_tier = sheet.rows + sheet.reported, sheet.is_by_tier
    names = _text_column("Method", [row.name for row in rows])
    columns = [
        _text_column(key.title(), [row.disclosed[key] for row in rows], "main" * by_tier) for key in sheet.disclosures
    ]
    for name, estimate in sheet.metrics.items():
        columns.append(_metric_column(name, estimate, [row.cells[name] for row in rows], estimate.tier * by_tier))
    for tier, members in groupby(columns, lambda column: column.tier):
        first = names._replace(cells=[[*[f"\\emph{{{tier}}}"] * by_tier, "Method"], *names.cells[1:]])
        for panel in _filled(((column, column.width + 2) for column in members), LINE_WIDTH - max(names.width, 10)):
            yield [first, *panel]


def _tabular(sheet: Sheet, columns: Sequence[_Column]) -> Iterator[str]:
    def lines(cells: Iterable[Iterable[str]]) -> list[str]:
        return [" & ".join(line) + ROW_END for line in zip_longest(*cells, fillvalue="")]

    headings, *rows = zip(*(column.cells for column in columns), strict=True)
    yield f"\\begin{{tabular*}}{{\\linewidth}}{{@{{\\extracolsep{{\\fill}}}}l{'c' * (len(columns) - 1)}@{{}}}}"
    yield r"\toprule"
    yield from reversed(lines(map(reversed, headings)))  # so that they end on one line
    yield r"\midrule"
    for position, row in enumerate(rows):
        if position == len(sheet.rows):
            yield r"\midrule"
            yield f"\\multicolumn{{{len(columns)}}}{{@{{}}l}}{{\\footnotesize\\emph{{{REPORTED}}}}}{ROW_END}"
        yield from lines(row)
    yield r"\bottomrule"
    yield r"\end{tabular*}\par\smallskip"


def _unit(estimate: Estimate) -> str:
    return (f"({latex_text(estimate.unit)})" * bool(estimate.unit) + ARROWS[estimate.direction]).strip()


def _value(cell: Cell) -> str:
    value = "--" if cell.value == DASH else _signed(cell.value)
    marks = f"\\rlap{{\\textsuperscript{{{latex_text(cell.marks)}}}}}" * bool(cell.marks)
    return (f"\\textbf{{{value}}}" if cell.is_best else value) + marks


def _signed(numbers: str) -> str:
    return numbers.replace("-", "$-$")
