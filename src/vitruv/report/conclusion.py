"""What a comparison comes to, in a sentence or two."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from vitruv.errors import counted, in_words, listing
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.comparing.differences import Difference
from vitruv.harness.comparing.pairing import SIGN_FLIP
from vitruv.report.choosing import main_metrics
from vitruv.stats.tests import least_p

MOST_NAMED = 8


def conclusion(comparison: Comparison, metrics: Sequence[str] = ()) -> str:
    """Which method wins on what, and what is unresolved; by default in the main metrics. It is empty for one run."""
    metrics = [name for name in metrics or main_metrics(comparison) if comparison.metrics[name].direction]
    tests = comparison.tests_of(metrics)
    if len(comparison.runs) < 2:
        return ""
    sentences = []
    if doubted := [name for name, run in zip(comparison.names, comparison.runs, strict=True) if run.doubts]:
        sentences.append(f"No verdict is drawn on {in_words(doubted)}: a warning names a likely slip in the inputs.")
    if not comparison.is_ranking and not comparison.curve:
        sentences.append("The methods had unequal privileges, so this compares sources.")
    if comparison.names[0] not in doubted:
        for name in comparison.names[1:]:
            if name not in doubted:
                sentences += _on_method(comparison, name, [test for test in tests if test.method == name])
    return " ".join(sentences)


def _outcome(test: Difference, clusters: int) -> str | None:
    if test.undone:
        return "undone"
    if test.verdict == "not resolved" and test.test == SIGN_FLIP and test.difference and test.p == least_p(clusters):
        return "too few"
    return test.verdict


def _on_method(comparison: Comparison, name: str, tests: Sequence[Difference]) -> Iterator[str]:
    labels: dict[str | None, list[str]] = defaultdict(list)
    clusters = int(comparison.design.clusters.max()) + 1
    for test in tests:
        labels[_outcome(test, clusters)].append(comparison.metrics[test.metric].label)

    def named(outcome: str | None) -> str:
        return in_words(labels[outcome]) if len(labels[outcome]) <= MOST_NAMED else listing(labels[outcome], MOST_NAMED)

    baseline = comparison.names[0]
    if labels["better"] and labels["worse"]:
        yield f"{name} is better than {baseline} on {named('better')}, and worse on {named('worse')}."
    elif labels["better"] or labels["worse"]:
        outcome = "better" if labels["better"] else "worse"
        yield f"{name} is {outcome} than {baseline} on {named(outcome)}."
    else:
        yield f"{name} is not shown to be better or worse than {baseline}."
    open_questions = []
    if labels["not resolved"]:
        open_questions.append(named("not resolved"))
    if labels["undone"]:
        open_questions.append(f"{named('undone')}, where failures could undo the lead")
    if labels["too few"]:
        few = counted(clusters, comparison.runs[0].cluster_noun)
        open_questions.append(f"{named('too few')}, where no lead on only {few} could be significant")
    if labels[None]:
        open_questions.append(f"{named(None)}, which cannot be tested")
    if open_questions:
        yield f"Not resolved: {'; '.join(open_questions)}."
