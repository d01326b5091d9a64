"""What `import vitruv` offers: the commands as functions.

Each imports its own part late, so that scoring does not wait for the tables, nor comparing for the scoring.
"""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from vitruv.formats.destinations import user_path
from vitruv.harness.comparing import comparison
from vitruv.harness.comparing.reported import read_reported
from vitruv.harness.contract.registry import AnyProtocol, find_protocol
from vitruv.harness.storing import run
from vitruv.harness.storing.folder import load_run
from vitruv.report.choosing import Choices, Format, MethodsFormat, chosen_metrics
from vitruv.report.conclusion import conclusion
from vitruv.report.grids import printable
from vitruv.report.progress import show_progress
from vitruv.report.views import run_html, run_text

if TYPE_CHECKING:
    from vitruv.harness.running.scoring import Check
    from vitruv.report.cases import Places
    from vitruv.report.server import Viewer

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


class Run(run.Run):
    """A scored run. `metrics[name]` has `value`, `interval` and `n`; `failed` and `trials` account for every case."""

    def scalars(self) -> dict[str, float]:
        """Each available metric's value, for a logger."""
        return values_of(self.metrics)

    def table(self, *, everything: bool = False) -> str:
        """What the command line prints; with `everything`, what `--all` does."""
        return run_text(self, everything=everything)

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        return run_html(self)


class Comparison(comparison.Comparison):
    """Runs side by side. `tests` has each metric of each against the first: `difference`, `p_adjusted`, `verdict`."""

    def table(
        self,
        format: Format = "text",
        *,
        metrics: Sequence[str] = (),
        everything: bool = False,
        paper: bool = False,
        table: str | None = None,
        by: str | None = None,
        intervals: bool = True,
    ) -> str:
        """What `vitruv compare` prints. With `paper`, it is the table as the benchmark's papers print it."""
        from vitruv.report import tables

        choices = Choices(metrics=metrics, everything=everything, paper=paper, table=table, by=by, intervals=intervals)
        return tables.table(self, format, choices)

    def conclusion(self) -> str:
        """Which method wins on what, and what is unresolved."""
        return conclusion(self)

    def methods(self, format: MethodsFormat = "text") -> str:
        """A paragraph for a paper's methods section. As LaTeX, it comes with BibTeX entries."""
        from vitruv.report.methods import methods_paragraph

        return methods_paragraph(self, format)

    def report(
        self,
        out: PathLike,
        *,
        cases: Sequence[str | int] = (),
        gt: PathLike | None = None,
        pred: Paths = (),
        references: bool = False,
    ) -> None:
        """Write one HTML file, as `vitruv report` does. It draws the most telling cases, and all of `cases`.

        `gt` and `pred` say where the inputs are, if they have moved. `references` embeds pictures that may not be
        shared, such as reference faces.
        """
        from vitruv.report.page import write_page

        named = [cases] if isinstance(cases, str) else [str(case) for case in cases]
        write_page(self, user_path(out), _places(gt, pred), named, references=references)

    def view(self, *, port: int = 0, gt: PathLike | None = None, pred: Paths = ()) -> "Viewer":
        """Start the viewer, as `vitruv view` does, and return at once. Open its `url`, and `close` it when done."""
        from vitruv.report.server import Viewer

        return Viewer(self, _places(gt, pred), port)

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str:
        from vitruv.report.markup import notebook_html
        from vitruv.report.own_sheet import make_sheet

        return notebook_html(make_sheet(self, chosen_metrics(self)), self.runs[0].case_noun)


def score(
    protocol: str | type[AnyProtocol], *, out: PathLike | None = None, replace: bool = False, **options: Any
) -> Run:
    """Score predictions against ground truth, as `vitruv score` does.

    `options` are the protocol's flags as keywords: `gt`, `pred` (a list for several seeds), `name`, `method_info`,
    `study`, `manifest`, `jobs` and its own. With `out`, the run is saved there, and a second call resumes it.
    A finished run of another name, `pred` or signature gives way only with `replace`.
    A fault in the set-up raises `SetupError`; a bad prediction is a failed case. Warnings go to the logger `vitruv`.
    After an outage the run is returned with some metrics unavailable, and `run.incomplete` says why.
    """
    from vitruv.harness.running import plan, scoring

    kind = find_protocol(protocol)
    folder = None if out is None else user_path(out)
    scored = scoring.score(kind, plan.parse_options(kind, options), folder, show_progress, replace=replace)
    log_warnings(scored.warnings)
    log_warnings(scored.incomplete, logging.ERROR)
    return shown(scored)


def check(
    protocol: str | type[AnyProtocol], *, out: PathLike | None = None, replace: bool = False, **options: Any
) -> "Check":
    """Every problem with the inputs at once, and the status that each trial would get. Nothing is written."""
    from vitruv.harness.running import scoring

    kind = find_protocol(protocol)
    return scoring.check(kind, options, show_progress, None if out is None else user_path(out), replace=replace)


def prepare(protocol: str | type[AnyProtocol], **options: Any) -> str:
    """Write what a generator must be given into `out`, as `vitruv prepare` does. It returns what to do next."""
    from vitruv.harness.running import scoring

    kind = find_protocol(protocol)
    advice, warnings = scoring.prepare(scoring.inputs_of(kind).parse(kind.name, options, str), show_progress)
    log_warnings(warnings)
    return advice


def save(
    protocol: str | type[AnyProtocol], folder: PathLike, case: str | int, *, overwrite: bool = False, **arrays: Any
) -> None:
    """Write one case's prediction, or one rollout, into `folder`, which `score` then takes as `pred`.

    `arrays` are named as in the protocol's layout: NumPy arrays, torch tensors on any device, lists or text. None is
    left out. A wrong name or shape raises `SetupError` and writes nothing. NaN is saved, and scored as a failed case.
    Another result for the same trial raises too, unless `overwrite`. Many processes may save into one folder.
    """
    from vitruv.harness.running import saving

    saving.save(find_protocol(protocol), user_path(folder), case, arrays, overwrite)


def load(folder: PathLike) -> Run:
    """Open a saved run. It needs neither the inputs nor the protocol that made it."""
    return shown(load_run(user_path(folder)))


def compare(runs: Iterable[run.Run | PathLike], *, reported: PathLike | None = None) -> Comparison:
    """Test each run, or run folder, against the first. `reported` is a file of rows copied from papers.

    Runs that measure different things raise `SetupError`, with the field that differs.
    """
    given = [runs] if isinstance(runs, run.Run | str | os.PathLike) else runs
    loaded = [one if isinstance(one, run.Run) else load(one) for one in given]
    rows = [] if reported is None else read_reported(user_path(reported), loaded)
    return Comparison(**vars(comparison.compare(loaded, rows)))


def view(
    runs: Iterable[run.Run | PathLike], *, port: int = 0, gt: PathLike | None = None, pred: Paths = ()
) -> "Viewer":
    """Start the viewer on these runs, or run folders. It is short for `compare(runs).view()`."""
    return compare(runs).view(port=port, gt=gt, pred=pred)


def _places(gt: PathLike | None, pred: Paths) -> "Places":
    from vitruv.report.cases import Places

    folders = [pred] if isinstance(pred, str | os.PathLike) else pred
    return Places(None if gt is None else user_path(gt), [user_path(folder) for folder in folders])


def shown(plain: run.Run) -> Run:
    return Run(**{field.name: getattr(plain, field.name) for field in fields(plain)})


def values_of(metrics: Mapping[str, run.Estimate]) -> dict[str, float]:
    return {name: float(estimate.value) for name, estimate in metrics.items() if estimate.value is not None}


def log_warnings(warnings: list[str], level: int = logging.WARNING) -> None:
    for warning in warnings:
        logging.getLogger("vitruv").log(level, "%s", printable(warning))
