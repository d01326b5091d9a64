"""What must be said beside a run's figures, in every table and paragraph that is made from it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from vitruv.errors import counted, in_words
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.comparing.reported import Reported
from vitruv.harness.contract.trials import Status
from vitruv.harness.storing.run import Estimate, Run
from vitruv.report.figures import DASH
from vitruv.report.sheet import NOT_STATED, Sheet

SOURCES = {"author_release": "authors' release", "reproduction": "reproduction", "own": "own"}
ALL = "all"
"""The group of the rows that hold the figures over all cases, in a table by groups."""


def size_of(comparison: Comparison) -> str:
    """The number of cases, and the stage if there is a study."""
    first = comparison.runs[0]
    size = counted(len(first.cases), first.case_noun)
    return f"{size} ({comparison.stage})" if first.study is not None else size


def warning_marks(sheet: Sheet, run: Run) -> tuple[str, ...]:
    return tuple(dict.fromkeys(sheet.mark(f"Warning: {warning}") for warning in run.warnings))


def citation_mark(sheet: Sheet, row: Reported) -> str:
    sheet.has_copies = True
    origin = f"Copied from {row.citation.rstrip('.')}"
    return sheet.mark(f"{origin}: not scored here, and not tested or ranked. Coverage: {row.coverage}")


def failure_account(run: Run) -> str:
    """The words that follow a run's name. A trial with an empty or infinite value, or missing frames, is named too."""
    noun = trial_noun(run)
    account = f"failed on {len(run.failed):,} of {counted(len(run.trials), noun)}"
    if run.failed:
        kinds = (f"{run.counts[status]:,} {status}" for status in Status if status != Status.OK and run.counts[status])
        account += f" ({', '.join(kinds)})"
    if len(partial := np.flatnonzero(run.has_fault & run.is_ok)):
        first = run.trials[partial[0]]
        example = f" (such as {first.case}: {first.reason})" if first.reason else ""
        lacks = f"lacks values or frames in {counted(len(partial), noun)}{example}"
        account = f"{account}, and {lacks}" if run.failed else lacks
    return account


def trial_noun(run: Run) -> str:
    return run.case_noun if len(run.trials) == len(run.cases) else "trial"


def coverage(run: Run, metrics: Sequence[str], group: str | None) -> tuple[str, ...]:
    """How many trials have a value in the metric that lacks most, and the share of frames if some are missing."""
    estimates = [run.metrics[name] for name in metrics if run.value(name) is not None]
    if group is not None:
        return _group_coverage(run, estimates, group)
    # A metric that is merely undefined in a trial is no failure, so no more can be lacking than have a fault.
    lacking = max((estimate.scheduled_trials - estimate.scored_trials for estimate in estimates), default=0)
    lacking = min(lacking, int(run.has_fault.sum()))
    share = f"{len(run.trials) - lacking:,}/{len(run.trials):,}"
    frames = [value for estimate in estimates if (value := run.value(estimate.frame_coverage or "")) is not None]
    if frames and min(frames) < 1:
        return share, f"{min(100 * min(frames), 99.9):.1f}% of frames"
    if not frames and run.gaps and (partial := int(run.is_ok[list(run.gaps)].sum())):
        return share, f"{partial:,} with gaps"
    return (share,)


def _group_coverage(run: Run, estimates: Sequence[Estimate], group: str) -> tuple[str, ...]:
    own = run.metrics["coverage"].groups.get(group) if "coverage" in run.metrics else None
    if own and own.value is not None:
        scored = f"{own.value * own.scheduled:,.1f}".removesuffix(".0")  # a case that lacks a seed counts in part
        return (f"{scored}/{own.scheduled:,}",)
    figures = [figure for estimate in estimates if (figure := estimate.groups.get(group)) and figure.n]
    least = min(figures, key=lambda figure: (-figure.scheduled, figure.n), default=None)
    return (f"{least.n:,}/{least.scheduled:,}",) if least else ()


def disclosed(run: Run) -> dict[str, str]:
    kinds = [SOURCES.get(run.method["source"]), "kinematic" if run.method["kinematic"] else None]
    return _disclosed(", ".join(filter(None, kinds)), run.method["privileges"], run.method["contact_provenance"])


def disclosed_by_paper(row: Reported) -> dict[str, str]:
    return _disclosed("", row.privileges, row.contact_provenance)


def _disclosed(source: str, privileges: Sequence[str] | None, contact: str | None) -> dict[str, str]:
    given = NOT_STATED if privileges is None else ", ".join(privileges) or "none"
    return {"source": source or DASH, "privileges": given, "contact": contact or DASH}


def add_notes(sheet: Sheet, comparison: Comparison, notes: Iterable[str], asides: Iterable[str] = ()) -> None:
    """The sheet's own, and then those on its runs."""
    said, aside = [*notes, *_on_comparison(comparison)], list(asides)
    # The runs' notes say how their figures compare with published ones. A paper's reader needs that only beside such.
    (said if comparison.reported else aside).extend(_notes_of_runs(comparison))
    sheet.notes = [text.replace("`", "") for text in dict.fromkeys(said)]
    sheet.asides = [text.replace("`", "") for text in dict.fromkeys(aside)]


def _on_comparison(comparison: Comparison) -> Iterator[str]:
    runs = comparison.runs
    if comparison.curve and len({run.name for run in runs}) > 1:
        yield f"The levels are the runs {', '.join(run.name for run in runs)}."
    if not comparison.is_ranking and not comparison.curve:
        yield "The rows have unequal privileges: this compares sources, and is no ranking."
    for name, run in zip(comparison.names, runs, strict=True):
        yield from (f"{name} is incomplete: {reason}" for reason in run.incomplete)


def _notes_of_runs(comparison: Comparison) -> Iterator[str]:
    having: dict[str, list[str]] = {}
    for name, run in zip(comparison.names, comparison.runs, strict=True):
        for note in dict.fromkeys(run.notes):
            having.setdefault(note, []).append(name)
    for note, names in having.items():
        yield note if len(names) == len(comparison.runs) else f"{in_words(names)}: {note}"
