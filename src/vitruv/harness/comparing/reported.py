"""Rows copied from papers. A figure is typed under its column's label as the paper prints it, or under a metric."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, StrictFloat, StrictInt, StringConstraints

from vitruv.errors import SetupError, listing, quoted, remedy, suggestion
from vitruv.formats.text import read_toml
from vitruv.harness.contract.metric import RELEASED
from vitruv.harness.contract.paper import PaperColumn
from vitruv.harness.contract.settings import Provenance, Settings
from vitruv.harness.storing.run import Estimate, Run

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

NUMBER = r"(?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:e[-+]?\d{1,2})?"
FIGURE = re.compile(rf"([-+]?{NUMBER})(%?)(?:(?:±|\+-|\+/-|\\pm)({NUMBER})(%?))?")
DECORATION = re.compile(r"\\(?:text|math)bf|\\underline|\\(?=%)|[\s${}^*]")
BLANKS = ("", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "n/a")


class Printed(NamedTuple):
    """A figure with the digits that its authors give."""

    value: Decimal
    plus_minus: Decimal | None

    def times(self, scale: Decimal) -> "Printed":
        return Printed(self.value * scale, None if self.plus_minus is None else self.plus_minus * scale)


@dataclass(frozen=True)
class Reported:
    """Numbers copied from a paper. They get no interval, test or rank."""

    name: str
    citation: str
    privileges: list[str] | None
    contact_provenance: str | None
    coverage: str
    group: str | None
    """The one group that it is about; None for all cases."""
    figures: dict[str, Printed]
    """By metric, and in its unit."""

    @property
    def metrics(self) -> dict[str, float]:
        return {name: float(figure.value) for name, figure in self.figures.items()}

    @property
    def plus_minus(self) -> dict[str, float]:
        return {name: float(spread) for name, (_, spread) in self.figures.items() if spread is not None}


class _Row(Settings):
    name: Text
    citation: Text
    privileges: list[str] | None = None
    contact_provenance: Provenance | None = None
    coverage: Text = "not stated"
    table: Text | None = None
    group: Text | int | None = None
    metrics: dict[str, StrictInt | StrictFloat | str] = Field(min_length=1)


class _File(Settings):
    row: list[_Row] = Field(min_length=1)


def read_reported(path: Path, runs: Sequence[Run]) -> list[Reported]:
    with remedy("It is a TOML file with a [[row]] for each paper: `name`, `citation` and [row.metrics]."):
        rows = read_toml(path, _File).row
    metrics = {name: estimate for run in runs for name, estimate in run.metrics.items()}
    found, problems = [], []
    for row in rows:
        figures: dict[str, Printed] = {}
        for key, typed in row.metrics.items():
            try:
                name, figure = _placed(key, str(typed), metrics, _columns(runs, metrics, row.table))
                if name in figures:
                    raise SetupError(f"a second figure for `{name}`. Remove one")
            except SetupError as error:
                problems.append(f"{path}: {quoted(row.name)} reports {quoted(key)}, {str(error).rstrip('.')}.")
            else:
                if figure:
                    figures[name] = figure
        group = None if row.group is None else str(row.group)
        groups = {known for estimate in metrics.values() for known in estimate.groups}
        if group is not None and group not in groups:
            problems.append(f"{path}: these runs have no group {quoted(group)}. {suggestion(group, groups)}")
        facts = row.model_dump(exclude={"table", "group", "metrics"})
        found.append(Reported(**facts, group=group, figures=figures))
    if problems:
        raise SetupError(*(problem.replace("?.", "?") for problem in problems))
    return found


def _columns(runs: Sequence[Run], metrics: dict[str, Estimate], wanted: str | None) -> list[PaperColumn]:
    """Those of the papers' tables. Without any, each metric is a column under its own label."""
    tables = list({table.name: table for run in runs for table in run.paper}.values())
    if wanted is not None:
        names = [table.name for table in tables]
        if not (tables := [table for table in tables if _plain(table.name) == _plain(wanted)]):
            raise SetupError(f"but there is no table {quoted(wanted)}. {suggestion(wanted, names)}")
    if not tables:
        return [PaperColumn(estimate.label, name) for name, estimate in metrics.items()]
    columns = [column for table in tables for column in table.columns]
    columns = [column if column.metric in metrics else replace(column, metric=column.alternative) for column in columns]
    return [column for column in columns if column.metric in metrics]


def _placed(
    key: str, typed: str, metrics: dict[str, Estimate], columns: Sequence[PaperColumn]
) -> tuple[str, Printed | None]:
    """The metric that a figure belongs under, and the figure in that metric's unit."""
    name, scale = (key, 1.0) if key in metrics else _column_called(key, columns, metrics)
    text = DECORATION.sub("", typed.lower().replace("\N{MINUS SIGN}", "-"))
    if text in BLANKS:
        return name, None
    if not (parts := FIGURE.fullmatch(text)):
        raise SetupError(f'but {quoted(typed)} is no figure. Type it as 0.418 or "0.418 ± .005"')
    estimate, is_percent = metrics[name], bool(parts[2] or parts[4])
    if is_percent and estimate.unit != "%":
        raise SetupError(f"but `{name}` is not in percent")
    figure = Printed(Decimal(parts[1]), Decimal(parts[3]) if parts[3] else None)
    if is_percent:
        return name, figure

    as_fraction = [column for column in columns if column.metric == name and column.scale < 1]
    if key in metrics and estimate.unit == "%" and as_fraction and 0 < figure.value <= 1:
        raise SetupError(
            f"which is in percent, but {typed} looks like the fraction that papers print. "
            f'Type it under "{_full_label(as_fraction[0])}", or as "{parts[1]}%" if it is a percentage'
        )
    figure = figure.times(1 / Decimal(repr(scale)).normalize())
    if scale != 1 and estimate.span is not None and figure.value > estimate.span:
        raise SetupError(f"which papers print in 0..{estimate.span * scale:g}, but the figure is {typed}")
    return name, figure


def _column_called(key: str, columns: Sequence[PaperColumn], metrics: dict[str, Estimate]) -> tuple[str, float]:
    """The metric and the scale of the column with that label, with or without its header and unit."""
    matches = [column for column in columns if _plain(key) in _spellings(column)]
    # Our own label for a figure means the papers' column too, and never the plain twin that they do not compare with.
    own = {name.removesuffix(RELEASED) for name, estimate in metrics.items() if _plain(estimate.label) == _plain(key)}
    matches = matches or [column for column in columns if column.metric.removesuffix(RELEASED) in own]
    if not matches:
        # A metric is not suggested for a label, since its unit may not be the paper's.
        labels = dict.fromkeys(map(_full_label, columns))
        is_name = re.fullmatch(r"[a-z0-9_]+", key) or not labels
        hint = suggestion(key, metrics) if is_name else f"The columns are {listing(map(quoted, labels), 20)}"
        raise SetupError(f"which is no column or metric of these runs. {hint}")
    if len({(column.metric, column.scale) for column in matches}) > 1:
        labels = dict.fromkeys(map(_full_label, matches))
        how = f"Use one of {listing(map(quoted, labels), 10)}" if len(labels) > 1 else "Give the row its `table`"
        raise SetupError(f"which several columns are called. {how}")
    return matches[0].metric, matches[0].scale


def _full_label(column: PaperColumn) -> str:
    return f"{column.header} {column.label}".strip()


def _spellings(column: PaperColumn) -> set[str]:
    return {_plain(label + unit) for label in (column.label, _full_label(column)) for unit in ("", column.unit)}


def _plain(label: str) -> str:
    """Without case, spaces, arrows or punctuation. A hyphen in brackets stays, for ADD(-S) is not ADD-S."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", label).casefold().replace("(-", "or"))
