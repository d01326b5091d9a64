"""A paragraph for a paper's methods section, made from what the runs record."""

from collections import defaultdict
from collections.abc import Iterator

from vitruv.errors import counted, in_words
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.comparing.pairing import JACKKNIFE, SIGN_FLIP
from vitruv.harness.contract.metric import RELEASED, ROOT
from vitruv.harness.contract.trials import Status
from vitruv.harness.storing.run import Run
from vitruv.stats import RESAMPLES, SEED
from vitruv.stats.intervals import RUN_TO_RUN

REDUCERS = {
    "mean": "the mean over {case}s",
    "macro": "the mean over groups of each group's mean",
    "pooled": "the mean over all items of all {case}s",
    "mean of runs": "the mean over runs",
    "per run": "the mean over runs",
    "crossed mean": "the mean over {case}s",
}
INTERVALS = {
    RUN_TO_RUN: "the spread between runs, which covers generator noise alone,",
    "Wilson at the effective size": "Wilson's interval at the effective size of the clustered sample",
    "Wilson over crossed clusters": "Wilson's interval over crossed clusters",
    "cluster jackknife t": "an approximate cluster jackknife",
}
TESTS = {
    SIGN_FLIP: "a paired cluster sign flip on the {case}s that both scored",
    JACKKNIFE: "an approximate paired cluster jackknife",
}


def methods_paragraph(comparison: Comparison, metrics: list[str]) -> str:
    return " ".join(_sentences(comparison, metrics))


def _sentences(comparison: Comparison, metrics: list[str]) -> Iterator[str]:
    first = comparison.runs[0]
    versions = in_words(sorted({run.vitruv_version for run in comparison.runs}))
    origin = f" [{first.citation.rstrip('.')}]" if first.citation else ""
    yield f"We evaluate with the {first.protocol} protocol of vitruv {versions}{origin}."
    clusters = counted(len({case.cluster for case in first.cases}), first.cluster_noun)
    yield f"The denominator is the schedule of {counted(len(first.cases), first.case_noun)} ({clusters})."
    yield f"In all, {'; '.join(map(_failures, comparison.names, comparison.runs))}."

    worths, reducers, intervals = dict[str, str](), dict[str, str](), dict[str, str]()
    for name in metrics:
        found = [run.metrics[name] for run in comparison.runs if name in run.metrics]
        if methods := {estimate.interval.method: None for estimate in found if estimate.interval}:
            intervals[name] = " or ".join(INTERVALS.get(method, f"the {method}") for method in methods)
        if any(estimate.value is not None for estimate in found):
            reducer, worth = found[0].reducer, found[0].on_failure
            how = REDUCERS.get(reducer.removeprefix(ROOT), "a function of the {case}s' values")
            reducers[name] = "the root of " * reducer.startswith(ROOT) + how.format(case=first.case_noun)
            worths[name] = "is left out of" if worth is None else f"counts as {worth:g} in"
    if worths:
        yield f"A {first.case_noun} with no value {_rules(worths)}. Coverage is reported beside the figures."
        yield f"We report {_rules(reducers, ' for')}."
    if any(len(run.trials) > len(run.cases) for run in comparison.runs):
        yield f"Seeds are not counted as further {first.case_noun}s."
    if intervals:
        yield f"For 95% intervals we use {_rules(intervals, ' for')}."
    if first.cluster_noun != "cluster":
        yield f"The clusters are the {first.cluster_noun}s."
    if any("bootstrap" in method for method in intervals.values()):
        yield f"The bootstrap has {RESAMPLES:,} resamples and seed {SEED}."
    if tests := {
        test.metric: TESTS.get(test.test, test.test).format(case=first.case_noun)
        for test in comparison.tests
        if test.p is not None and test.metric in metrics
    }:
        yield f"We test differences from {comparison.names[0]}, two-sided, by {_rules(tests, ' for')}."
        yield f"The p-values are Holm-adjusted {comparison.families}."
    if not comparison.is_ranking and not comparison.curve:
        yield "The methods have unequal input privileges, so we compare sources and do not rank them."
    if any(name.endswith(RELEASED) for name in metrics):
        yield f"A metric that ends in {RELEASED} reproduces the benchmark's released code."
    yield f"This is a {comparison.stage} study, with the signature {first.signature}."


def _rules(rules: dict[str, str], preposition: str = "") -> str:
    """Each rule with the metrics that it holds for. The commonest comes last, for all the others."""
    names = defaultdict(list)
    for name, rule in rules.items():
        names[rule].append(name)
    *rare, common = sorted(names, key=lambda rule: len(names[rule]))
    exceptions = [f"{rule}{preposition} {in_words(names[rule])}" for rule in rare]
    return "; ".join([*exceptions, f"{'and ' * bool(rare)}{common}{preposition} every {'other ' * bool(rare)}metric"])


def _failures(name: str, run: Run) -> str:
    noun = run.case_noun if len(run.trials) == len(run.cases) else "trial"
    kinds = ", ".join(
        f"{run.counts[status]:,} {status}" for status in Status if status != Status.OK and run.counts[status]
    )
    return f"{name} failed on {len(run.failed):,} of {counted(len(run.trials), noun)}{f' ({kinds})' * bool(kinds)}"
