"""The commands on finished runs."""

from typing import Annotated

from cyclopts import Parameter

from vitruv.cli.output import say
from vitruv.formats.destinations import user_path
from vitruv.harness.comparing import comparison
from vitruv.harness.comparing.reported import Reported, read_reported
from vitruv.harness.storing.folder import load_run
from vitruv.harness.storing.run import Run
from vitruv.report.grids import one_line
from vitruv.report.methods import methods_paragraph
from vitruv.report.sheet import chosen_metrics
from vitruv.report.tables import FOR_PROGRAMS, FORMATS, Format

Runs = Annotated[list[str], Parameter(name="RUN", help="Folders that --out named. The first is the baseline.")]
ReportedFile = Annotated[str | None, Parameter(metavar="FILE", help="A TOML file of rows copied from papers.")]


def compare(
    runs: Runs,
    /,
    *,
    format: Format = "text",
    metric: Annotated[list[str] | None, Parameter(metavar="NAME", help="Show only this. Repeat it for more.")] = None,
    all: Annotated[bool, Parameter(help="Show every metric, by tier.", show_default=False)] = False,
    reported: ReportedFile = None,
) -> None:
    loaded, rows = _read(runs, reported)
    metrics = chosen_metrics(loaded, rows, everything=all or format in FOR_PROGRAMS, named=metric or ())
    print(FORMATS[format](comparison.compare(loaded, rows, metrics), metrics))


def report(
    runs: Runs,
    /,
    *,
    out: Annotated[str, Parameter(metavar="FILE", help="The page to write.")] = "report.html",
    reported: ReportedFile = None,
    references: Annotated[
        bool, Parameter(help="Embed reference faces too. Their licences may forbid sharing.", show_default=False)
    ] = False,
) -> None:
    from vitruv.report.page import write_page

    write_page(comparison.compare(*_read(runs, reported)), user_path(out), references=references)
    say(f"Wrote {out}. It opens offline, in any browser.")


def methods(runs: Runs, /) -> None:
    loaded, rows = _read(runs, None)
    metrics = chosen_metrics(loaded, rows)
    print(one_line(methods_paragraph(comparison.compare(loaded, rows, metrics), metrics)))


def _read(folders: list[str], reported: str | None) -> tuple[list[Run], list[Reported]]:
    runs = [load_run(user_path(folder)) for folder in folders]
    return runs, [] if reported is None else read_reported(user_path(reported), runs)
