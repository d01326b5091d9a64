"""A comparison as one HTML file that needs nothing else: its data, styles and scripts are inside."""

import json
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from vitruv.arrays import Floats
from vitruv.digest import file_digest
from vitruv.errors import BadFileError, SetupError
from vitruv.formats.destinations import replacing, writing
from vitruv.formats.images import read_image
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.contract.trials import Status
from vitruv.harness.panels import Panel, Picture, Restricted
from vitruv.harness.running.previews import WHOLE_RUN, ranking_metrics, worst_first
from vitruv.harness.storing.folder import load_previews
from vitruv.harness.storing.run import Run
from vitruv.report.choosing import chosen_metrics
from vitruv.report.conclusion import conclusion
from vitruv.report.markup import differences_html, figures_html
from vitruv.report.methods import methods_paragraph
from vitruv.report.own_sheet import heading_of, make_sheet
from vitruv.report.remarks import failure_account
from vitruv.report.tables import table
from vitruv.report.views import spelled

MARK = '<!doctype html>\n<meta name="generator" content="vitruv">'
PREVIEW_BYTES = 9_000_000
REFERENCE_SIDE = 128
MOST_REASONS = 30
MOST_COLUMNS = 7
LARGEST = 1.7976e308  # of five digits


def _require_replaceable(out: Path) -> None:
    """Only an earlier report is overwritten."""
    if os.path.isdir(out):
        raise SetupError(f"--out {out} is a folder. Name a file, such as {out / 'report.html'}.")
    if out.suffix.lower() not in (".html", ".htm"):
        raise SetupError(f"--out {out} does not end in .html. For a table in another format, use `vitruv compare`.")
    with writing(out), suppress(FileNotFoundError):
        if stat.S_ISREG(out.stat().st_mode):
            with out.open("rb") as file:
                if file.read(len(MARK)) in (MARK.encode(), b""):
                    return
        raise SetupError(f"--out {out} exists, and is not a vitruv report. Name another file.")


def write_page(comparison: Comparison, out: Path, *, references: bool) -> None:
    _require_replaceable(out)
    runs, first = comparison.runs, comparison.runs[0]
    headline, every = (chosen_metrics(comparison, everything=flag) for flag in (False, True))
    long, short = make_sheet(comparison, every), make_sheet(comparison, headline)
    (plotly,) = find_spec("plotly").submodule_search_locations  # type: ignore[misc, union-attr]
    templates = Environment(loader=PackageLoader("vitruv.report", "assets"), autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("report.html").generate(
        mark=MARK,
        run=first,
        comparison=comparison,
        title=short.title,
        across=figures_html(short) if len(headline) + len(short.disclosures) <= MOST_COLUMNS else "",
        down=figures_html(short, transposed=True),
        tests=differences_html(short, first.case_noun),
        all_figures=figures_html(long, transposed=True),
        all_tests=differences_html(long, first.case_noun),
        conclusion=conclusion(comparison),
        failure_account=failure_account,
        latex=table(comparison, "latex"),
        methods=methods_paragraph(comparison),
        accounts=[(name, run, _reasons(run), _facts(run)) for name, run in zip(comparison.names, runs, strict=True)],
        # `<` is spelled out, so that no text can end the script element.
        data=_json(_data(comparison, headline, every, references)).replace("<", "\\u003c"),
        plotly=Path(plotly, "package_data", "plotly.min.js").read_text("utf-8"),
    )
    with replacing(Path(os.path.realpath(out))) as file:
        file.writelines(page)


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _facts(run: Run) -> dict[str, str]:
    facts = run.details | {key: value for key, value in run.method.items() if value and key != "name"}
    return {key.replace("_", " "): spelled(value) for key, value in facts.items()}


def _reasons(run: Run) -> list[tuple[str, str, int, list[str]]]:
    """Status, reason, count and a few cases, the commonest first. Reasons that differ only in numbers are one."""
    alike = defaultdict(list)
    for trial in run.trials:
        if trial.status != Status.OK or trial.reason:
            alike[trial.status, re.sub(r"\d+", "", re.sub(r"^\S+: ", "", trial.reason))].append(trial)
    ranked = sorted(alike.values(), key=len, reverse=True)[:MOST_REASONS]
    return [(ts[0].status, ts[0].reason, len(ts), list(dict.fromkeys(t.case for t in ts))[:3]) for ts in ranked]


def _data(comparison: Comparison, headline: Sequence[str], every: Sequence[str], references: bool) -> dict[str, Any]:
    runs, last = comparison.runs, comparison.runs[-1]
    ranking = ranking_metrics(last)
    listed = [name for name in dict.fromkeys([*ranking, *headline, *every]) if any(name in r.columns for r in runs)]
    return {
        "noun": last.case_noun,
        "headline": headline,
        "listed": listed,
        "metrics": {
            n: {
                "label": "\xa0".join(heading_of(n, e).text.rsplit(" ", bool(e.direction))),
                "direction": e.direction,
                "meaning": e.meaning,
                "kind": e.kind,
            }
            for n, e in comparison.metrics.items()
        },
        "cases": [[case.case, case.cluster, case.group] for case in last.cases],
        "order": worst_first(last, ranking).tolist(),
        "curve": comparison.curve,
        "tests": [asdict(test) for test in comparison.tests if test.metric in headline],
        "runs": [
            {
                "name": name,
                "figures": {
                    metric: _figure(estimate) | {"groups": {g: _figure(f) for g, f in estimate.groups.items()}}
                    for metric, estimate in run.metrics.items()
                },
                "values": {metric: _rounded(run.case_values(metric)) for metric in run.columns},
                "faults": _faults(run),
                "previews": list(_previews(run, PREVIEW_BYTES // len(runs), references)),
            }
            for name, run in zip(comparison.names, runs, strict=True)
        ],
    }


def _figure(figure: Any) -> dict[str, float | None]:
    interval = figure.interval
    return {"value": figure.value, "low": interval and interval.low, "high": interval and interval.high}


def _rounded(values: Floats) -> list[Any]:
    """Positions and values of the cases that have one, to five digits, or only the values if all do."""
    known = np.flatnonzero(~np.isnan(values))
    numbers = [float(f"{value:.5g}") for value in values[known].clip(-LARGEST, LARGEST).tolist()]
    return [None if len(known) == len(values) else known.tolist(), numbers]


def _faults(run: Run) -> dict[int, list[list[str]]]:
    faults = defaultdict(list)
    for trial, case in zip(run.trials, run.owners.tolist(), strict=True):
        if trial.status != Status.OK or trial.reason:
            faults[case].append([trial.status, trial.reason, trial.seed * (len(run.trials) > len(run.cases))])
    return faults


def _previews(run: Run, budget: int, references: bool) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """Each case's position, or -1 for the whole run, with its panels: the worst cases first, while the budget lasts."""
    positions = {WHOLE_RUN: -1} | {case.case: position for position, case in enumerate(run.cases)}
    for case, panels in load_previews(run).items():
        shown = [_shareable(panel, references) for panel in panels]
        if (budget := budget - len(_json(shown))) < 0:
            return
        yield positions[case], shown


def _shareable(panel: Panel, references: bool) -> dict[str, Any]:
    if not isinstance(panel, Restricted):
        return asdict(panel)
    why = "not embedded"
    if references:
        try:
            # The digest keeps a run from elsewhere from naming just any picture on this machine.
            if file_digest(panel.path) == panel.digest:
                return asdict(Picture.of(panel.title, read_image(panel.path), side=REFERENCE_SIDE)) | {"small": True}
        except BadFileError:
            pass
        why = "its file has moved or changed"
    return {"kind": panel.kind, "title": panel.title, "why": why}
