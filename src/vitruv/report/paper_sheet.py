"""A comparison as the benchmark's papers print it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from vitruv.errors import SetupError, in_words, listing, quoted, suggestion
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.comparing.reported import Reported
from vitruv.harness.contract.metric import RELEASED
from vitruv.harness.contract.paper import PaperColumn, PaperTable
from vitruv.harness.storing.run import Run
from vitruv.report import remarks
from vitruv.report.choosing import Choices, group_name, groups_of, main_metrics
from vitruv.report.figures import ARROWS, decimals_for
from vitruv.report.own_sheet import size_of_column
from vitruv.report.remarks import ALL
from vitruv.report.sheet import Cell, Heading, Row, RowKind, Sheet
from vitruv.report.turning import groups_down, groups_in_blocks

MOST_COLUMNS_ACROSS = 10
LARGEST_IN_FULL = 1e7


def paper_tables(comparison: Comparison, wanted: str | None = None) -> list[PaperTable]:
    """Those that apply to the runs. Without any, the main metrics make one."""
    declared = {table.name: table for run in comparison.runs for table in run.paper}
    if wanted is not None:
        if found := [table for name, table in declared.items() if name.casefold() == wanted.strip().casefold()]:
            return found
        choices = suggestion(wanted, declared) if declared else "Leave out --table."
        raise SetupError(f"{comparison.runs[0].protocol} has no table {quoted(wanted)}. {choices}")
    applying = {table.name for run in comparison.runs for table in _applying(run)}
    return [table for name, table in declared.items() if name in applying] or [_of_main_metrics(comparison)]


def _applying(run: Run) -> list[PaperTable]:
    tables = [table for table in run.paper if any(_figure(run, c, None)[1] is not None for c in table.columns)]
    tables = [t for t in tables if all(str(run.details.get(key, value)) == value for key, value in t.when.items())]
    # A run of format 1 may lack the details that tell the tables apart. It gets those that assume least.
    assumed = [len(table.when.keys() - run.details.keys()) for table in tables]
    allowed = min(assumed, default=0) if run.format == 1 else 0
    return [table for table, count in zip(tables, assumed, strict=True) if count <= allowed]


def _of_main_metrics(comparison: Comparison) -> PaperTable:
    columns: list[PaperColumn] = []
    for name in main_metrics(comparison):
        has_twin = any(run.value(name + RELEASED) is not None for run in comparison.runs)
        metric = name + RELEASED if has_twin else name
        decimals = max(decimals_for(size_of_column(comparison, metric)) - 1, 1)
        label, unit = comparison.metrics[name].label, comparison.metrics[metric].unit
        if all(column.metric != metric for column in columns):
            columns.append(PaperColumn(label, metric, decimals=decimals, unit=unit))
    return PaperTable(comparison.runs[0].protocol, tuple(columns), "inline", tuple(comparison.references))


def metrics_of(comparison: Comparison, tables: Sequence[PaperTable]) -> list[str]:
    names = (name for table in tables for column in table.columns for name in (column.metric, column.alternative))
    return [name for name in dict.fromkeys(names) if name in comparison.metrics]


def paper_sheets(comparison: Comparison, choices: Choices) -> list[Sheet]:
    grouping = comparison.runs[0].grouping
    by = grouping.name if grouping else "group"
    if choices.by is not None:
        by = group_name(comparison, choices.by)
    sheets = []
    for table in paper_tables(comparison, choices.table):
        groups = groups_of(comparison, metrics_of(comparison, [table]))
        if groups and table.by_group == "tables":
            sheets += [_table_of_group(comparison, table, group) for group in groups]
        elif groups and (table.by_group or choices.by is not None):
            sheets.append(_table_by_groups(comparison, table, by, groups))
        else:
            sheets.append(_Filler(comparison, table).sheet([None]))
    return sheets


def _table_of_group(comparison: Comparison, table: PaperTable, group: str) -> Sheet:
    def is_of_other_groups(column: PaperColumn) -> bool:
        estimates = [run.metrics[column.metric] for run in comparison.runs if run.value(column.metric) is not None]
        return bool(estimates) and all(group not in e.groups or e.groups[group].value is None for e in estimates)

    columns = tuple(column for column in table.columns if not is_of_other_groups(column))
    sheet = _Filler(comparison, replace(table, columns=columns)).sheet([group])
    sheet.title = f"{table.name}, {group}: part of {remarks.size_of(comparison)}"
    return sheet


def _table_by_groups(comparison: Comparison, table: PaperTable, by: str, groups: Sequence[str]) -> Sheet:
    sheet = replace(_Filler(comparison, table).sheet([*groups, None]), group_heading=by)
    methods = len({row.name for row in sheet.rows})
    if methods == 1:
        return sheet
    if methods * len(sheet.headings) <= MOST_COLUMNS_ACROSS and not sheet.disclosures:
        return groups_down(sheet, [*groups, ALL])
    return groups_in_blocks(sheet, [*groups, ALL])


@dataclass
class _Filler:
    comparison: Comparison
    table: PaperTable

    def sheet(self, groups: Sequence[str | None]) -> Sheet:
        """With the rows of each group in turn. None stands for all cases."""
        title = f"{self.table.name}: {remarks.size_of(self.comparison)}"
        sheet = Sheet(title, [self._heading(column) for column in self.table.columns])
        sheet.raises_plus_minus = self.table.plus_minus == "superscript"
        for group in groups:
            label = "" if len(groups) == 1 else ALL if group is None else group
            sheet.rows += [replace(row, group=label) for row in self._rows(sheet, group)]
        remarks.add_notes(sheet, self.comparison, self._notes(sheet), self._asides())
        return sheet

    def _heading(self, column: PaperColumn) -> Heading:
        estimate = self.comparison.metrics.get(column.metric) or self.comparison.metrics.get(column.alternative)
        arrow = "→" if column.nearest_to else ARROWS[estimate.direction if estimate else None].strip()
        return Heading(column.metric, column.label, column.unit, arrow, column.header)

    def _rows(self, sheet: Sheet, group: str | None) -> list[Row]:
        comparison, columns, rows = self.comparison, self.table.columns, []
        for name in self.table.references if group is None else ():
            if figures := comparison.references.get(name):
                own = [figures.get(column.metric) for column in columns]
                cells = [self._cell(c, f.value, f.run_ci95) if f else Cell() for c, f in zip(columns, own, strict=True)]
                rows.append(Row(name, cells, "reference"))

        best = {metric: comparison.best(metric, group) for metric in metrics_of(comparison, [self.table])}
        for row, (name, run) in enumerate(zip(comparison.names, comparison.runs, strict=True)):
            marks = remarks.warning_marks(sheet, run)
            if run.has_fault.any():
                marks += (sheet.mark(f"It {remarks.failure_account(run)}"),)
            cells = []
            for column in columns:
                metric, value, spread = _figure(run, column, group)
                cells.append(replace(self._cell(column, value, spread), is_best=row in best.get(metric, ())))
            kind: RowKind = "run" if row in comparison.contenders else "reference"
            # Source and contact provenance do not change what a figure means, but unequal privileges do.
            disclosed = {} if comparison.is_ranking or comparison.curve else remarks.disclosed(run)
            rows.append(Row(name, cells, kind, marks=marks, disclosed=disclosed))

        for paper in comparison.reported:
            cells = [_copied(paper, column) for column in columns]
            if paper.group == group and any(cell != Cell() for cell in cells):
                kind = "reference" if paper.name in self.table.references else "reported"
                rows.append(Row(paper.name, cells, kind, marks=(remarks.citation_mark(sheet, paper),)))
        return sorted(rows, key=lambda row: row.kind != "reference")

    def _cell(self, column: PaperColumn, value: float | None, spread: float | None) -> Cell:
        def printed(number: float) -> str:
            number *= column.scale
            return f"{number:z.{column.decimals}f}" if abs(number) < LARGEST_IN_FULL else f"{number:.3g}"

        if value is None:
            return Cell()
        return Cell(printed(value), plus_minus=printed(spread) if self.table.plus_minus and spread is not None else "")

    def _notes(self, sheet: Sheet) -> Iterator[str]:
        columns = self.table.columns
        filled = [c for c in columns if any(run.value(c.metric) is not None for run in self.comparison.runs)]
        if released := [f"{c.header} {c.label}".strip() for c in filled if c.metric.endswith(RELEASED)]:
            which = "all columns" if len(released) == len(columns) else in_words(list(dict.fromkeys(released)))
            yield f"As in published rows, the benchmark's released code defines {which} (the {RELEASED} metrics)."
        if any(cell.plus_minus for row in sheet.rows if row.kind == "run" for cell in row.cells):
            yield "± is 1.96 standard deviations over the root of the number of seeds: generator noise alone."
        for reference in dict.fromkeys(column.nearest_to for column in columns if column.nearest_to):
            yield f"→ means that nearer to {reference} is better."

    def _asides(self) -> Iterator[str]:
        comparison, first = self.comparison, self.comparison.runs[0]
        if all(self.table.name != table.name for run in comparison.runs for table in run.paper):
            yield f"No table of {first.protocol}'s papers applies to these runs, so these are its main metrics."
        elif not self.table.checked_against:
            yield "This layout has not been checked against a paper."
        for column in self.table.columns:
            for run in comparison.runs:
                if column.metric in run.metrics and _figure(run, column, None)[1] is None:
                    yield f"{column.label} is unavailable: {run.metrics[column.metric].reason}."
        shown = metrics_of(comparison, paper_tables(comparison))
        for paper in comparison.reported:
            if others := [name for name in paper.figures if name not in shown]:
                yield f"{paper.name} also reports {listing(others)}, which no column holds. Type figures by label."


def _figure(run: Run, column: PaperColumn, group: str | None) -> tuple[str, float | None, float | None]:
    """The metric that fills a cell, with its value and its "±"."""
    for metric in (column.metric, column.alternative):
        if estimate := run.metrics.get(metric):
            figure = estimate if group is None else estimate.groups.get(group)
            if figure and figure.value is not None:
                return metric, figure.value, estimate.run_ci95 if group is None else None
    return column.metric, None, None


def _copied(paper: Reported, column: PaperColumn) -> Cell:
    """With its authors' digits, whatever the column's decimals."""
    if not (figure := paper.figures.get(column.metric) or paper.figures.get(column.alternative)):
        return Cell()
    value, spread = figure.times(Decimal(repr(column.scale)).normalize())
    return Cell(f"{value:f}", plus_minus="" if spread is None else f"{spread:f}")
