"""A comparison as one HTML page. As a report it needs nothing else: its data, styles and scripts are inside."""

import json
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from vitruv.errors import SetupError
from vitruv.formats.destinations import replacing, writing
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.contract.trials import Status
from vitruv.harness.panels import Detail
from vitruv.harness.storing.run import Run
from vitruv.report.cases import Cases, Places
from vitruv.report.choosing import Choices, chosen_metrics
from vitruv.report.conclusion import conclusion
from vitruv.report.markup import differences_html, figures_html
from vitruv.report.methods import methods_paragraph
from vitruv.report.own_sheet import make_sheet
from vitruv.report.page_data import page_data
from vitruv.report.paper_sheet import paper_sheets
from vitruv.report.remarks import failure_account
from vitruv.report.tables import table
from vitruv.report.views import spelled

MARK = '<!doctype html>\n<meta name="generator" content="vitruv">'
DETAIL = Detail(frames=16, vertices=1000, points=200, is_fine=True)
REPORT_BYTES, FEWEST_PREVIEW_BYTES = 14_000_000, 3_000_000
MOST_PREVIEWS = 32
MOST_REASONS = 30
MOST_COLUMNS = 6


def write_page(comparison: Comparison, out: Path, places: Places, named: Sequence[str], *, references: bool) -> None:
    """The `named` cases are always in it, and as many of the most telling as its size allows."""
    _require_replaceable(out)
    with ExitStack() as cleanup:
        cases = Cases(comparison, places, DETAIL, cleanup, restricted=references)
        previews = {position: as_json(cases.case(position)) for position in cases.positions(named)}
        content = page_content(comparison, cases)
        room = max(REPORT_BYTES - len(content["data"]) - plotly_script().stat().st_size, FEWEST_PREVIEW_BYTES)
        for position in cases.most_telling()[:MOST_PREVIEWS]:
            if position not in previews:
                text = as_json(cases.case(position))
                room -= len(text)
                if room < 0:
                    break
                previews[position] = text
    cases.warn()
    with replacing(Path(os.path.realpath(out))) as file:
        file.writelines(rendered(content, previews))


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


def page_content(comparison: Comparison, cases: Cases) -> dict[str, Any]:
    runs, first = comparison.runs, comparison.runs[0]
    headline, every = chosen_metrics(comparison), chosen_metrics(comparison, everything=True)
    long, short = make_sheet(comparison, every), make_sheet(comparison, headline)
    as_papers = Choices(paper=True)
    return {
        "run": first,
        "comparison": comparison,
        "title": short.title,
        "conclusion": conclusion(comparison),
        "figures": figures_html(short, transposed=len(headline) + len(short.disclosures) > MOST_COLUMNS),
        "tests": differences_html(short, first.case_noun),
        "all_figures": figures_html(long, transposed=True),
        "all_tests": differences_html(long, first.case_noun),
        "papers": [(sheet.title, figures_html(sheet)) for sheet in paper_sheets(comparison, as_papers)],
        "paper_latex": table(comparison, "latex", as_papers),
        "latex": table(comparison, "latex"),
        "methods": methods_paragraph(comparison),
        "methods_latex": methods_paragraph(comparison, "latex"),
        "accounts": [
            {"name": name, "run": run, "failed": failure_account(run), "reasons": _reasons(run), "facts": _facts(run)}
            for name, run in zip(comparison.names, runs, strict=True)
        ],
        "data": as_json(page_data(comparison, cases, headline, every)),
    }


def rendered(content: Mapping[str, Any], previews: Mapping[int, str] | None) -> Iterator[str]:
    """With no `previews` it is the viewer's page, which asks its server for them."""
    templates = Environment(loader=PackageLoader("vitruv.report", "assets"), autoescape=True, undefined=StrictUndefined)
    plotly = plotly_script().read_text("utf-8")
    return templates.get_template("report.html").generate(content, mark=MARK, previews=previews, plotly=plotly)


def plotly_script() -> Path:
    (package,) = find_spec("plotly").submodule_search_locations  # type: ignore[misc, union-attr]
    return Path(package, "package_data", "plotly.min.js")


def as_json(value: object) -> str:
    """`<` is spelled out, so that no text can end a script element."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False, default=lambda array: array.tolist())
    return text.replace("<", "\\u003c")


def _facts(run: Run) -> dict[str, str]:
    facts = run.details | {key: value for key, value in run.method.items() if value and key != "name"}
    return {key.replace("_", " "): spelled(value) for key, value in facts.items()}


def _reasons(run: Run) -> list[tuple[str, str, int, list[str]]]:
    """Status, reason, count and a few cases, the commonest first. Reasons that differ only in numbers are one."""
    alike = defaultdict(list)
    for trial in run.trials:
        if trial.status != Status.OK or trial.reason:
            without_file = re.sub(r"^\S+: ", "", trial.reason)
            alike[trial.status, re.sub(r"\d+", "", without_file)].append(trial)
    found = []
    for trials in sorted(alike.values(), key=len, reverse=True)[:MOST_REASONS]:
        cases = list(dict.fromkeys(trial.case for trial in trials))
        found.append((str(trials[0].status), trials[0].reason, len(trials), cases[:3]))
    return found
