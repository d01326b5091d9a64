"""The commands on finished runs."""

from typing import Annotated

from cyclopts import Parameter

from vitruv import api
from vitruv.report.choosing import Format, MethodsFormat
from vitruv.report.grids import one_line

Runs = Annotated[list[str], Parameter(name="RUN", help="Folders that --out named. The first is the baseline.")]
ReportedFile = Annotated[str | None, Parameter(metavar="FILE", help="A TOML file of rows copied from papers.")]


def compare(
    runs: Runs,
    /,
    *,
    format: Format = "text",
    paper: Annotated[bool, Parameter(help="Print the table as the benchmark's papers do.", show_default=False)] = False,
    table: Annotated[str | None, Parameter(metavar="NAME", help="Only this one of the papers' tables.")] = None,
    by: Annotated[str | None, Parameter(metavar="GROUP", help="Add rows by category, object or the like.")] = None,
    metric: Annotated[list[str] | None, Parameter(metavar="NAME", help="Show only this. Repeat it for more.")] = None,
    all: Annotated[bool, Parameter(help="Show every metric, by tier.", show_default=False)] = False,
    no_intervals: Annotated[bool, Parameter(help="Leave out the 95% intervals.", show_default=False)] = False,
    reported: ReportedFile = None,
) -> None:
    text = api.compare(runs, reported=reported).table(
        format, metrics=metric or (), everything=all, paper=paper, table=table, by=by, intervals=not no_intervals
    )
    print(text)


def methods(
    runs: Runs, /, *, format: Annotated[MethodsFormat, Parameter(help="LaTeX comes with BibTeX entries.")] = "text"
) -> None:
    paragraph = api.compare(runs).methods(format)
    print(one_line(paragraph) if format == "text" else paragraph)
