"""A comparison as a paper has it, in plain text: a row for each method, a column for each metric, and footnotes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase

from vitruv.errors import SetupError, counted, quoted, suggestion
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.comparing.differences import Difference
from vitruv.harness.comparing.pairing import SIGN_FLIP
from vitruv.harness.comparing.reported import Reported
from vitruv.harness.contract.metric import RELEASED
from vitruv.harness.storing.run import Estimate, Run
from vitruv.report.figures import DASH, caveats, denominator, is_headline, number, sentence, span

TIERS = ("main", "secondary", "diagnostic")
SIGNS = {"better": "+", "worse": "\N{MINUS SIGN}"}
SOURCES = {"author_release": "authors' release", "reproduction": "reproduction", "own": "own"}
NOT_STATED = "not stated"
REPORTED = "Copied from papers: not scored here, and not tested or ranked"


@dataclass(frozen=True)
class Cell:
    value: str = DASH
    interval: str = ""
    is_best: bool = False
    marks: str = ""
    """Of the verdict and the footnotes."""
    scored: str = ""
    test: Difference | None = None


@dataclass(frozen=True)
class Row:
    name: str
    disclosed: dict[str, str]
    cells: dict[str, Cell]
    origin: str = ""
    """Of a reported row: its citation and coverage."""


@dataclass
class Sheet:
    title: str
    metrics: dict[str, Estimate]
    rows: list[Row] = field(default_factory=list)
    reported: list[Row] = field(default_factory=list)
    footnotes: dict[str, str] = field(default_factory=dict)
    """Each text with its mark."""
    notes: list[str] = field(default_factory=list)
    sizes: dict[str, float] = field(default_factory=dict)
    """The value that sets a column's decimals."""

    @property
    def disclosures(self) -> list[str]:
        """Those that any row has something to say of."""
        rows = self.rows + self.reported
        return [
            key
            for key in rows[0].disclosed
            if any(row.disclosed[key] not in (DASH, "none", NOT_STATED) for row in rows)
        ]

    @property
    def is_by_tier(self) -> bool:
        """Whether it goes beyond the headline metrics, so that the tiers are set apart."""
        return not all(self.metrics.get(name.removesuffix(RELEASED), e).headline for name, e in self.metrics.items())

    @property
    def tests(self) -> list[Difference]:
        return [test for name in self.metrics for row in self.rows if (test := row.cells[name].test)]

    def mark(self, text: str) -> str:
        times, index = divmod(len(self.footnotes), len(ascii_lowercase))
        return self.footnotes.setdefault(sentence(text.replace("`", "")), ascii_lowercase[index] * (times + 1))

    def test_cells(self, test: Difference) -> list[str]:
        """The difference, its interval, the adjusted p-value and the verdict."""
        size = self.sizes[test.metric]
        difference = DASH if test.difference is None else "+" * (test.difference > 0) + number(test.difference, size)
        interval = DASH if test.low is None or test.high is None else span(test.low, test.high, size)
        p = DASH if test.p_adjusted is None else "<0.001" if test.p_adjusted < 0.001 else f"{test.p_adjusted:.3f}"
        margin = {True: ", meaningful", False: ", not beyond the margin", None: ""}[test.meaningful]
        return [difference, interval, p, (test.verdict or DASH) + margin * (test.verdict in SIGNS)]


def chosen_metrics(
    runs: Sequence[Run], reported: Sequence[Reported], *, everything: bool = False, named: Sequence[str] = ()
) -> list[str]:
    """Every metric by tier; or the headline and reported ones, with each released twin that shows another figure."""
    declared = {name: estimate for run in runs for name, estimate in run.metrics.items()}
    if unknown := [name for name in named if name not in declared]:
        raise SetupError(*(f"These runs have no metric {quoted(n)}. {suggestion(n, declared)}" for n in unknown))
    if named:
        return list(dict.fromkeys(named))
    if everything:
        return sorted(declared, key=lambda name: TIERS.index(declared[name].tier))

    def twin_differs(run: Run, name: str) -> bool:
        plain, twin = run.metrics.get(name), run.metrics.get(name + RELEASED)
        if not plain or not twin or twin.value is None:
            return False
        return plain.value is None or number(twin.value) != number(plain.value)

    names = [name for name in declared if any(name in run.metrics and is_headline(run, name) for run in runs)]
    twins = [name + RELEASED for name in names if any(twin_differs(run, name) for run in runs)]
    return list(dict.fromkeys([*names, *twins, *(name for row in reported for name in row.metrics)]))


def make_sheet(comparison: Comparison, metrics: Sequence[str]) -> Sheet:
    first = comparison.runs[0]
    title = f"{first.protocol}: {counted(len(first.cases), first.case_noun)} ({comparison.stage})"
    sheet = Sheet(title, {name: comparison.metrics[name] for name in metrics})
    tests = {(test.metric, test.method): test for test in comparison.tests}
    best = {name: comparison.best(name) for name in metrics}
    for name in metrics:
        sizes = sorted(abs(size) for row in range(len(comparison.runs)) if (size := comparison.value(name, row)))
        sheet.sizes[name] = min(sizes[-1], 10 * sizes[0]) if sizes else _reach(comparison, name)
    for row, (method, run) in enumerate(zip(comparison.names, comparison.runs, strict=True)):
        cells = {name: _cell(sheet, run, name, row in best[name], tests.get((name, method))) for name in metrics}
        source = SOURCES.get(run.method["source"], DASH) + ", kinematic" * run.method["kinematic"]
        disclosed = _disclosed(
            source.removeprefix(f"{DASH}, "), run.method["privileges"], run.method["contact_provenance"]
        )
        sheet.rows.append(Row(method, disclosed, cells))
    sheet.reported = [_reported(sheet, row) for row in comparison.reported]
    sheet.notes = [note.replace("`", "") for note in dict.fromkeys(_notes(comparison, sheet))]
    return sheet


def _reach(comparison: Comparison, metric: str) -> float:
    """How far the intervals of a column of zeros go."""
    intervals = [run.metrics[metric].interval for run in comparison.runs if metric in run.metrics]
    return max((interval.high for interval in intervals if interval), default=0)


def _disclosed(source: str, privileges: Sequence[str] | None, contact: str | None) -> dict[str, str]:
    given = NOT_STATED if privileges is None else ", ".join(privileges) or "none"
    return {"source": source, "privileges": given, "contact": contact or DASH}


def _cell(sheet: Sheet, run: Run, name: str, is_best: bool, test: Difference | None) -> Cell:
    estimate, size = run.metrics.get(name), sheet.sizes[name]
    if estimate is None or estimate.value is None:
        return Cell(marks=sheet.mark(f"unavailable: {estimate.reason if estimate else 'this run has no such metric'}"))
    scored, notes = denominator(run, estimate, everything=False), caveats(estimate)
    if estimate.scored_trials < estimate.scheduled_trials or ", " in scored:
        notes.append(f"scored on {scored}")
    sign = [SIGNS[test.verdict]] if test and test.verdict in SIGNS else []
    interval = span(estimate.interval.low, estimate.interval.high, size) if estimate.interval else ""
    return Cell(
        number(estimate.value, size), interval, is_best, ",".join([*sign, *map(sheet.mark, notes)]), scored, test
    )


def _reported(sheet: Sheet, row: Reported) -> Row:
    cells = {name: Cell(f"{row.metrics[name]:.12g}" if name in row.metrics else DASH) for name in sheet.metrics}
    origin = f"{row.citation.rstrip('.')}; coverage: {row.coverage}"
    return Row(row.name, _disclosed(DASH, row.privileges, row.contact_provenance), cells, origin)


def qualifications(test: Difference, noun: str) -> list[str]:
    """What qualifies one test."""
    notes = [test.test] * (test.test != SIGN_FLIP) + [test.note] * bool(test.note)
    coverage = f"the coverage differs by {100 * test.coverage_difference:+z.3g} points"
    if test.only_baseline or test.only_method:
        notes.append(
            f"on the {counted(test.cases or 0, noun)} that both scored; {test.only_baseline:,} only in the baseline, "
            f"{test.only_method:,} only here; {coverage}"
        )
    elif abs(test.coverage_difference) > 1e-12:
        notes.append(coverage)
    if abs(frames := test.frame_coverage_difference or 0) > 1e-12:
        notes.append(f"each is over its own valid frames, whose share differs by {100 * frames:+.3g} points")
    return [note for note in notes if note]


def legend(sheet: Sheet, emphasis: str, *, signs: bool = True) -> Iterator[str]:
    if any(cell.is_best for row in sheet.rows for cell in row.cells.values()):
        yield f"{emphasis} marks the best value, if it is also the best on the cases that all rows scored."
    if signs and any(test.verdict in SIGNS for test in sheet.tests):
        yield f"Marked {' / '.join(SIGNS.values())}: better / worse than {sheet.rows[0].name}, at the 5% level."


def _notes(comparison: Comparison, sheet: Sheet) -> Iterator[str]:
    first, runs = comparison.runs[0], comparison.runs
    yield f"Brackets hold 95% intervals, over {first.cluster_noun}s unless noted."
    if sheet.tests:
        yield f"Tests are against {comparison.names[0]}, paired unless noted, and Holm-adjusted {comparison.families}."
    if comparison.curve and len({run.name for run in runs}) > 1:
        yield f"The levels are the runs {', '.join(run.name for run in runs)}."
    if not comparison.is_ranking and not comparison.curve:
        yield "The rows have unequal privileges: this compares sources, and is no ranking."
    if any(name.endswith(RELEASED) for name in sheet.metrics):
        yield sentence(first.released_note.replace("`", ""))
    for name, run in zip(comparison.names, runs, strict=True):
        yield from (f"{name} is incomplete: {reason}" for reason in run.incomplete)
        yield from (note if all(note in other.notes for other in runs) else f"{name}: {note}" for note in run.notes)
