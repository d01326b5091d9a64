"""What must hold for every installed protocol, on its own example."""

import shutil
import subprocess
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

import vitruv
from vitruv.harness import Record, Status
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.metric import RELEASED
from vitruv.harness.contract.registry import find_protocol, protocol_names
from vitruv.harness.running.examples import example_options, write_example
from vitruv.harness.running.extraction import extract_all
from vitruv.harness.running.plan import make_plan, parse_options
from vitruv.harness.running.reading import score_trials
from vitruv.harness.running.summarising import conclude, summarise_values
from vitruv.harness.storing.store import open_store
from vitruv.report.progress import show_progress

METHODS = {"base": 1.5, "ours": 1.0}
LONG_NAMES = [
    "Baseline (authors' checkpoint, retrained)",
    "Ours without the contact and physics losses",
    "ours_v2_large_batch_no_augmentation_ema",
    "Concurrent work [12], 50 sampling steps",
    "Ours (full model, with test-time optimisation)",
]


@pytest.fixture(scope="module", params=protocol_names())
def example(request, tmp_path_factory):
    """The protocol, the options of its two methods, and their runs."""
    kind, folder = find_protocol(request.param), tmp_path_factory.mktemp("example")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VITRUV_CACHE", str(folder / "cache"))
        # A protocol that asks for more than the usual number needs them, as for a gallery of 32.
        write_example(kind, folder / "data", kind.example.cases if kind.example.cases > 24 else 9, METHODS)
        options = [example_options(kind, folder / "data", method) for method in METHODS]
        runs = [vitruv.score(kind, out=folder / m, **own) for m, own in zip(METHODS, options, strict=True)]
    return kind, options, runs


def test_it_is_compared_in_every_format_and_reported_with_no_path(example, tmp_path):
    runs = example[2]
    comparison = vitruv.compare([*runs, runs[0]])
    comparison.report(tmp_path / "report.html")

    assert not [warning for run in runs for warning in run.warnings if "The report will lack" in warning]
    assert {test.difference for test in comparison.tests if test.method == comparison.names[2]} - {None} == {0}
    assert all(test.verdict in (None, "not resolved") for test in comparison.tests if not test.difference)
    assert any(test.difference for test in comparison.tests)
    choices = [{"everything": True}, {"paper": True}]
    if any(estimate.groups for estimate in runs[0].metrics.values()):
        choices.append({"by": "group"})
    for format in ("text", "markdown", "latex", "csv", "json"):
        assert all("synthetic" in comparison.table(format, **choice) for choice in choices)
    assert runs[0].signature in comparison.methods()
    files = [tmp_path / "report.html", *(path for path in runs[0].path.iterdir() if path.suffix in (".json", ".csv"))]
    assert not [path for path in files if str(runs[0].path.parent) in path.read_text("utf-8")]
    assert vitruv.load(runs[0].path) == runs[0]


def test_removing_predictions_never_wins_a_verdict_and_never_improves_a_rate(example, tmp_path):
    kind, options, runs = example
    folder = shutil.copytree(runs[0].path, tmp_path / "run")
    with ExitStack() as cleanup:
        plan = make_plan(kind, parse_options(kind, options[0]), Findings(), show_progress, cleanup)
        with open_store(folder / "store.sqlite", writing=True) as store:
            results, _ = extract_all(plan, score_trials, store)

        def scored_without(lost):
            kept = [replace(result, record=deepcopy(result.record)) for result in results]
            for trial in lost:
                kept[trial].record = Record(Status.MISSING, "no prediction")
            conclude(plan, kept)
            return replace(summarise_values(plan, kept, None)[0], doubts=[])

        whole = scored_without([])
        for lost in worst_and_random_trials(whole):
            comparison = vitruv.compare([whole, scored_without(lost)])
            for name, estimate in whole.metrics.items():
                before, after = (run.value(name) for run in comparison.runs)
                if not estimate.direction or None in (before, after):
                    continue
                pairing = comparison.design.pair(name, *comparison.runs)
                if pairing.leader == 1 and pairing.survives:
                    assert comparison.tests_of([name])[0].verdict != "better", (name, lost)
                is_exempt = estimate.on_failure is None or RELEASED in name or estimate.kind == "score"
                gain = after - before if estimate.direction == "higher" else before - after
                assert is_exempt or gain <= 1e-9, (name, lost)


def worst_and_random_trials(run):
    """A third of the trials: the worst by each of a few metrics, and two sets at random."""
    count, generator = len(run.trials) // 3, np.random.default_rng(0)
    directed = [name for name in run.columns if run.metrics[name].direction and run.metrics[name].headline]
    for name in directed[:4]:
        badness = run.columns[name].values * (-1 if run.metrics[name].direction == "lower" else 1)
        yield np.argsort(badness, kind="stable")[:count].tolist()
    yield from (generator.permutation(len(run.trials))[:size].tolist() for size in (1, count))


def test_its_metrics_have_labels_and_its_paper_tables_name_them(example):
    kind, _, runs = example
    known = {*runs[0].metrics, *(metric.name for metric in kind.catalogue)}
    assert all(metric.label for metric in kind.catalogue if RELEASED not in metric.name)
    assert all(estimate.label in runs[0].table(everything=True) for estimate in runs[0].metrics.values())
    assert all(any(column.metric in known for column in table.columns) for table in kind.about.paper)
    assert bool(kind.about.bibtex) == bool(kind.about.citation)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_its_tables_and_paragraph_fit_a_two_column_article_with_five_long_names(example, tmp_path):
    runs = [replace(example[2][row % 2], name=name) for row, name in enumerate(LONG_NAMES)]
    comparison = vitruv.compare(runs)
    parts = [comparison.table("latex"), comparison.table("latex", paper=True), comparison.methods("latex")]
    source = [r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}", *parts, r"\end{document}"]
    (tmp_path / "paper.tex").write_text("\n".join(source), "utf-8")

    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b"")

    assert done.returncode == 0, done.stdout[-1500:]
    assert not [line for line in done.stdout.splitlines() if b"Overfull" in line or b"too large" in line]
    assert parts[0].count(r"\begin{tabular}") == 1
