"""A comparison in vitruv's own layout: each figure with its interval, its verdict and what qualifies them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vitruv.errors import counted
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.comparing.differences import Difference
from vitruv.harness.comparing.pairing import NO_TEST, SIGN_FLIP
from vitruv.harness.comparing.reported import Reported
from vitruv.harness.contract.metric import RELEASED
from vitruv.harness.storing.run import Estimate, Figure
from vitruv.report import remarks
from vitruv.report.choosing import group_name, groups_of
from vitruv.report.figures import ARROWS, DASH, caveats, denominator, number, sentence, span
from vitruv.report.remarks import ALL
from vitruv.report.sheet import SIGNS, Cell, Heading, Row, Sheet


def heading_of(name: str, estimate: Estimate, *, by_tier: bool = False) -> Heading:
    arrow = ARROWS[estimate.direction].strip()
    return Heading(name, estimate.label, estimate.unit, arrow, tier=estimate.tier if by_tier else "")


def make_sheet(
    comparison: Comparison,
    metrics: Sequence[str],
    *,
    by: str | None = None,
    intervals: bool = True,
    compact: bool = False,
) -> Sheet:
    """A `compact` one is for a page: it has a digit less, one column of coverage, and no table of tests after it."""
    declared = comparison.metrics
    by_tier = not all(declared.get(name.removesuffix(RELEASED), declared[name]).headline for name in metrics)
    by_tier &= len(metrics) == len(declared) or not compact  # a few named metrics need no tabular for each tier
    headings = [heading_of(name, declared[name], by_tier=by_tier) for name in metrics]
    sheet = Sheet(f"{comparison.runs[0].protocol}: {remarks.size_of(comparison)}", headings)
    sheet.has_coverage = compact or by is not None
    sheet.sizes = {name: size_of_column(comparison, name) * (10 if compact else 1) for name in metrics}
    groups = []
    if by is not None:
        sheet.group_heading, groups = group_name(comparison, by), groups_of(comparison, metrics)

    filler = _Filler(comparison, sheet, list(metrics), intervals, compact)
    for group in groups:
        sheet.rows += filler.rows(group)
    sheet.rows += filler.rows(None)
    remarks.add_notes(sheet, comparison, filler.notes())
    return sheet


def size_of_column(comparison: Comparison, metric: str) -> float:
    """The value that sets its decimals. For figures near 0, that is how wide their intervals are."""
    estimates = [run.metrics[metric] for run in comparison.runs if metric in run.metrics]
    narrowest = min((own.high - own.low for estimate in estimates if (own := estimate.interval)), default=0)
    sizes = sorted(abs(estimate.value) for estimate in estimates if estimate.value)
    return max(min(sizes[-1], 10 * sizes[0]) if sizes else 0, narrowest / 2)


@dataclass
class _Filler:
    comparison: Comparison
    sheet: Sheet
    metrics: list[str]
    intervals: bool
    compact: bool

    def __post_init__(self) -> None:
        self._tests = {(test.metric, test.method): test for test in self.comparison.tests_of(self.metrics)}
        # What holds for every interval is said once.
        estimates = [run.metrics[name] for run in self.comparison.runs for name in self.metrics if name in run.metrics]
        each = [caveats(estimate) for estimate in estimates if estimate.interval]
        shared = [caveat for caveat in each[0] if all(caveat in own for own in each)] if len(each) > 1 else []
        self._general = (
            [] if all(estimate.median is not None for estimate in estimates if estimate.interval) else shared
        )

    def rows(self, group: str | None) -> Iterator[Row]:
        """Those of one group, or with None those over all cases."""
        comparison, label = self.comparison, (ALL if group is None else group) if self.sheet.group_heading else ""
        for name, figures in comparison.references.items() if group is None else ():
            if figures.keys() & self.metrics:
                values = [figures[m].value if m in figures else None for m in self.metrics]
                cells = [Cell(self._number(metric, value)) for metric, value in zip(self.metrics, values, strict=True)]
                yield Row(name, cells, "reference", label)

        best = {metric: comparison.best(metric, group) for metric in self.metrics}
        for row, (name, run) in enumerate(zip(comparison.names, comparison.runs, strict=True)):
            marks = remarks.warning_marks(self.sheet, run)
            if not self.sheet.has_coverage and (run.has_fault & run.is_ok).any():
                marks += (self.sheet.mark(f"It {remarks.failure_account(run)}"),)
            cells = [self._cell(metric, row, group, row in best[metric]) for metric in self.metrics]
            yield Row(
                name, cells, "run", label, marks, remarks.disclosed(run), remarks.coverage(run, self.metrics, group)
            )

        for paper in comparison.reported:
            if paper.group == group:
                cells, marks = [_copied(paper, m) for m in self.metrics], (remarks.citation_mark(self.sheet, paper),)
                yield Row(paper.name, cells, "reported", label, marks, remarks.disclosed_by_paper(paper))

    def _number(self, metric: str, value: float | None) -> str:
        return DASH if value is None else number(value, self.sheet.sizes[metric])

    def _cell(self, metric: str, row: int, group: str | None, is_best: bool) -> Cell:
        run = self.comparison.runs[row]
        if group is not None:
            figure = run.metrics[metric].groups.get(group) if metric in run.metrics else None
            if figure is None:
                return Cell()
            return Cell(self._number(metric, figure.value), self._interval(metric, figure), is_best=is_best)

        estimate = run.metrics.get(metric)
        if estimate is None or estimate.value is None:
            reason = estimate.reason if estimate else "this run has no such metric"
            return Cell(marks=(self.sheet.mark(f"unavailable: {reason}"),))
        test = self._tests.get((metric, self.comparison.names[row]))
        notes, median = [], ""
        if self.intervals:
            notes = [caveat for caveat in caveats(estimate) if caveat not in self._general]
            median = "" if estimate.median is None else self._number(metric, estimate.median)
        if median and self.compact:
            notes = [*notes[:-1], f"one {run.cluster_noun} holds over half of the variance, so trust the interval less"]
        scored = denominator(run, estimate, everything=False)
        if not self.sheet.has_coverage and (estimate.scored_trials < estimate.scheduled_trials or ", " in scored):
            notes.append(f"scored on {scored}")
        if self.compact and test and test.undone and test.note:
            notes.append(test.note)
        value, interval = self._number(metric, estimate.value), self._interval(metric, estimate)
        return Cell(value, interval, "", is_best, tuple(map(self.sheet.mark, notes)), scored, test, median)

    def _interval(self, metric: str, figure: Figure) -> str:
        if not (self.intervals and figure.interval):
            return ""
        return span(figure.interval.low, figure.interval.high, self.sheet.sizes[metric])

    def notes(self) -> Iterator[str]:
        comparison, first = self.comparison, self.comparison.runs[0]
        if self.intervals:
            are_cases = len({case.cluster for case in first.cases}) == len(first.cases)
            yield f"Brackets hold 95% intervals, over {first.case_noun if are_cases else first.cluster_noun}s."
            yield from (sentence(f"For all of them: {caveat}") for caveat in self._general)
            if any(cell.interval for row in self.sheet.rows if row.group not in ("", ALL) for cell in row.cells):
                yield f"Each group has only its own {first.cluster_noun}s, which may be few."
        if self.sheet.has_coverage:
            yield f"Coverage counts the {remarks.trial_noun(first)}s that have values."
        if self._tests:
            baseline = comparison.names[0]
            yield f"Tests are against {baseline}, paired, and Holm-adjusted {comparison.families}."
        if any(name.endswith(RELEASED) for name in self.metrics):
            yield sentence(first.released_note)


def _copied(paper: Reported, metric: str) -> Cell:
    if metric not in paper.figures:
        return Cell()
    value, spread = paper.figures[metric]
    return Cell(f"{value:f}", plus_minus="" if spread is None else f"{spread:f}")


def difference_cells(sheet: Sheet, test: Difference) -> list[str]:
    """The difference, its interval, the adjusted p-value and the verdict."""
    size = sheet.sizes[test.metric]
    difference = interval = p = DASH
    if test.difference is not None:
        difference = f"{'+' if test.difference > 0 else ''}{number(test.difference, size)}"
    if test.low is not None and test.high is not None:
        interval = span(test.low, test.high, size)
    if test.p_adjusted is not None:
        p = "<0.001" if test.p_adjusted < 0.001 else f"{test.p_adjusted:.3f}"
    verdict: str = test.verdict or DASH
    if verdict in SIGNS and test.meaningful is not None:
        verdict += ", meaningful" if test.meaningful else ", not beyond the margin"
    return [difference, interval, p, verdict]


def qualifications(test: Difference, noun: str) -> list[str]:
    """What qualifies one test."""
    notes = [] if test.test in (SIGN_FLIP, NO_TEST) else [test.test]
    if test.note:
        notes.append(test.note.rstrip("."))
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
    return notes
