"""A paragraph for a paper's methods section, made from what the runs record."""

import re
from collections import defaultdict
from collections.abc import Iterator

from vitruv.errors import SetupError, counted, in_words, quoted
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.comparing.pairing import JACKKNIFE, SIGN_FLIP
from vitruv.harness.contract.metric import RELEASED
from vitruv.harness.storing.run import Estimate, Run
from vitruv.report.choosing import MethodsFormat, chosen_metrics
from vitruv.report.figures import sentence
from vitruv.report.latex_text import breakable
from vitruv.report.remarks import failure_account, trial_noun
from vitruv.stats import intervals

INTERVALS = {
    intervals.BOOTSTRAP: "the studentised cluster bootstrap",
    intervals.WILSON: "Wilson's interval at the effective size of the clustered sample",
    intervals.JACKKNIFE: "an approximate cluster jackknife",
    intervals.CROSSED_WILSON: "Wilson's interval over crossed clusters",
}
TESTS = {
    SIGN_FLIP: "a paired cluster sign flip on the {case}s that both scored",
    JACKKNIFE: "an approximate paired cluster jackknife",
}
BIBTEX_KEY = re.compile(r"^\s*@\w+\s*\{\s*([^,\s]+)\s*,", re.MULTILINE)
OWN_BIBTEX = """@misc{{vitruv,
  key = {{vitruv}},
  title = {{vitruv: benchmark scores for generated and reconstructed people}},
  note = {{Python package, version {version}}}
}}"""


def methods_paragraph(comparison: Comparison, format: MethodsFormat = "text") -> str:
    """As LaTeX it cites the benchmark and vitruv, and their BibTeX entries follow where LaTeX skips them."""
    if format not in ("text", "latex"):
        raise SetupError(f"There is no format {quoted(str(format))} of the paragraph. It is `text` or `latex`.")
    first = comparison.runs[0]
    version = in_words(sorted({run.vitruv_version for run in comparison.runs}))
    origin = f" [{first.citation.rstrip('.')}]" if first.citation else ""
    rest = [text.replace("`", "") for text in _sentences(comparison, chosen_metrics(comparison))]
    if format == "text":
        return " ".join([f"We evaluate with the {first.protocol} protocol{origin} of vitruv {version}.", *rest])

    keys = BIBTEX_KEY.findall(first.bibtex)
    origin = f"~\\cite{{{','.join(keys)}}}" if keys else breakable(origin)
    protocol, tool = f"{breakable(first.protocol)} protocol{origin}", f"vitruv {breakable(version)}~\\cite{{vitruv}}"
    paragraph = [f"We evaluate with the {protocol} of {tool}.", *map(breakable, rest)]
    entries = filter(None, [first.bibtex.strip(), OWN_BIBTEX.format(version=version)])
    bibliography = [r"\iffalse % Move these entries into your .bib file.", *entries, r"\fi"]
    return "\n".join([r"\begin{sloppypar}", *paragraph, r"\end{sloppypar}", "", *bibliography])


def _sentences(comparison: Comparison, metrics: list[str]) -> Iterator[str]:
    first, runs = comparison.runs[0], list(zip(comparison.names, comparison.runs, strict=True))
    clusters = len({case.cluster for case in first.cases})
    schedule = counted(len(first.cases), first.case_noun)
    if clusters < len(first.cases):
        schedule += f" ({counted(clusters, first.cluster_noun)})"
    yield f"The denominator is the schedule of {schedule}."
    yield f"In all, {'; '.join(f'{name} {failure_account(run)}' for name, run in runs)}."
    yield from _on_figures(comparison, metrics, clusters)
    yield from _on_tests(comparison, metrics)
    if not comparison.is_ranking and not comparison.curve:
        yield "The methods have unequal input privileges, so we compare sources and do not rank them."
    if any(name.endswith(RELEASED) for name in metrics):
        yield "A figure that is marked as released reproduces the benchmark's released code."

    warned = defaultdict(list)
    for name, run in runs:
        for warning in dict.fromkeys(run.warnings + run.incomplete):
            warned[warning].append(name)
    yield from (sentence(f"For {in_words(names)}, vitruv warned: {warning}") for warning, names in warned.items())
    if first.study is not None:
        yield f"This is a {comparison.stage} study."
    yield f"The signature of the measurement is {first.signature}."


def _on_figures(comparison: Comparison, metrics: list[str], clusters: int) -> Iterator[str]:
    first = comparison.runs[0]
    worths, reducers, methods, kinds = dict[str, str](), dict[str, str](), dict[str, str](), set[str]()
    for name in metrics:
        having = [run for run in comparison.runs if run.value(name) is not None]
        if not having:
            continue
        estimate = having[0].metrics[name]
        reducers[estimate.label] = _reducer(name, estimate, having[0])
        worths[estimate.label] = _worth(name, estimate, having[0])
        if own := {interval.method: None for run in having if (interval := run.metrics[name].interval)}:
            methods[estimate.label] = " or ".join(INTERVALS.get(method, method) for method in own)
            kinds.update(own)
    if reducers:
        yield f"A {trial_noun(first)} with no value {_rules(worths, '')}."
        yield f"We report {_rules(reducers, ' for')}."
    if any(len(run.trials) > len(run.cases) for run in comparison.runs):
        yield f"Seeds are not counted as further {first.case_noun}s."
    if methods:
        yield f"For 95% intervals we use {_rules(methods, ' for')}."
        if clusters == len(first.cases):
            yield f"Each {first.case_noun} is a cluster of its own."
        elif first.cluster_noun != "cluster":
            yield f"The clusters are the {first.cluster_noun}s."
    if intervals.BOOTSTRAP in kinds:
        yield f"The bootstrap has {intervals.RESAMPLES:,} resamples and seed {intervals.SEED}."
    if any(run.metrics[name].run_ci95 for run in comparison.runs for name in metrics if name in run.metrics):
        yield "A ± is the spread between seeds that papers print, and is no confidence interval."


def _reducer(name: str, estimate: Estimate, run: Run) -> str:
    cases = f"{run.case_noun}s"
    if name in run.replicates:
        return f"a function of the {cases}' values"
    if name not in run.columns:
        return f"the figure of all {cases} together" + (", averaged over seeds," if len(estimate.runs) > 1 else "")
    mean = f"the mean over {cases}" if estimate.items is None else f"the mean over all items of all {cases}"
    if estimate.macro:
        mean = "the mean over groups of each group's mean"
    elif len(estimate.runs) > 1:
        mean = "the mean over seeds of each seed's mean"
    return f"the root of {mean}" if estimate.root else mean


def _worth(name: str, estimate: Estimate, run: Run) -> str:
    if estimate.on_failure is None:
        return "is left out of"
    return f"counts as {estimate.on_failure:g} in" if name in run.columns else "counts as a miss in"


def _on_tests(comparison: Comparison, metrics: list[str]) -> Iterator[str]:
    noun, made = comparison.runs[0].case_noun, [test for test in comparison.tests_of(metrics) if test.p is not None]
    if not made:
        return
    tests = {comparison.metrics[test.metric].label: TESTS.get(test.test, test.test).format(case=noun) for test in made}
    yield f"We test differences from {comparison.names[0]}, two-sided, by {_rules(tests, ' for')}."
    if any(run.has_fault.any() for run in comparison.runs):
        yield (
            f"Where the leading method lacks {noun}s, seeds or frames that the other scored, its lead must also hold "
            "with those counted against it."
        )
    yield f"The p-values are Holm-adjusted {comparison.families}."


def _rules(rules: dict[str, str], preposition: str) -> str:
    """Each rule with the metrics that it holds for. The commonest comes last, for all the others."""
    labels = defaultdict(list)
    for label, rule in rules.items():
        labels[rule].append(label)
    *rare, common = sorted(labels, key=lambda rule: len(labels[rule]))
    if not rare:
        return f"{common}{preposition} every metric"
    exceptions = [f"{rule}{preposition} {in_words(labels[rule])}" for rule in rare]
    return "; ".join([*exceptions, f"and {common}{preposition} every other metric"])
