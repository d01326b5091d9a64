"""A run's figures as rows: the number, how sure, and out of how many."""

import math
from dataclasses import dataclass

from vitruv.harness.contract.metric import RELEASED
from vitruv.harness.storing.run import Estimate, Figure, Run

ARROWS = {"lower": " ↓", "higher": " ↑", None: ""}
DASH = "-"
MARKS = "*†‡§¶"


@dataclass(frozen=True)
class FigureTable:
    rows: list[list[str]]
    numeric: list[int]
    notes: list[str]


def figure_table(run: Run, *, everything: bool) -> FigureTable:
    """The headline metrics with their released figures beside them, or every metric with its groups."""
    names = [name for name in run.metrics if everything or is_headline(run, name)]
    optional = {
        "run to run": {name: _spread(run.metrics[name]) for name in names},
        "median": {name: _median(run.metrics[name]) for name in names},
        "released": {name: _released(run, name) for name in names if not everything},
    }
    beside = {heading: column for heading, column in optional.items() if any(column.values())}
    # The name is what --metric and a logger take, and the label is what papers and `compare` print.
    has_labels = any(run.metrics[name].label != name for name in names)
    titles = ["metric", "label"] if has_labels else ["metric"]
    rows = [[*titles, "value", "unit", "95% interval", *beside, f"{run.cluster_noun}s", "scored"]]
    marks: dict[str, str] = {}

    def cells(name: str, label: str, figure: Figure, unit: str, twin: list[str], scored: str) -> list[str]:
        called = [name, label] if has_labels else [name]
        if figure.value is None:
            gap = ["", *twin] if any(twin) else []
            return [*called, DASH, unit, *gap, f"unavailable: {figure.reason}"]
        clusters = str(figure.interval.clusters) if figure.interval else ""
        return [*called, number(figure.value), unit, _interval(figure, marks), *twin, clusters, scored]

    for name in names:
        estimate, twin = run.metrics[name], [column[name] for column in beside.values()]
        scored = denominator(run, estimate, everything)
        rows.append(cells(name + ARROWS[estimate.direction], estimate.label, estimate, estimate.unit, twin, scored))
        for group, figure in estimate.groups.items() if everything else ():
            scored = _share(figure.n, figure.scheduled, run.case_noun)
            rows.append(cells(f"  {group}", "", figure, estimate.unit, [""] * len(twin), scored))

    notes = [f"{mark} {sentence(text)}" for text, mark in marks.items()]
    if any(_released(run, name) for name in names):
        notes.append(run.released_note)
    return FigureTable(rows, [len(titles), *range(len(titles) + 3, len(rows[0]) - 1)], notes)


def number(value: float, like: float | None = None) -> str:
    """Four significant digits, or as many decimals as `like` takes for that.

    >>> number(135.649), number(0.5), number(12.3456, like=9.1), number(3e-9)
    ('135.6', '0.5000', '12.346', '3e-09')
    """
    size = abs(like or value)
    if size and not 1e-4 <= size < 1e7:
        return f"{value:.4g}"
    return f"{value:z.{decimals_for(size)}f}"


def decimals_for(size: float) -> int:
    """As many as four significant digits take, and at least one."""
    return max(3 - math.floor(math.log10(size or 1)), 1)


def is_headline(run: Run, name: str) -> bool:
    estimate = run.metrics[name]
    return estimate.headline and (estimate.tier == "main" or estimate.value is not None or bool(_released(run, name)))


def _median(figure: Figure) -> str:
    return "" if figure.median is None else number(figure.median, figure.value)


def _spread(estimate: Estimate) -> str:
    return "" if estimate.run_ci95 is None else f"±{number(estimate.run_ci95, estimate.value)}"


def _released(run: Run, name: str) -> str:
    twin = run.metrics.get(name + RELEASED)
    if twin is None or twin.value is None:
        return ""
    text = f"{number(twin.value)} {_spread(twin)}".strip()
    return text if twin.unit == run.metrics[name].unit else f"{text} ({twin.unit})"


def span(low: float, high: float, like: float | None) -> str:
    return f"[{number(low, like)}, {number(high, like)}]"


def caveats(figure: Figure) -> list[str]:
    """What a reader must know of a figure's interval, or why there is none."""
    found = [figure.reason]
    if interval := figure.interval:
        found = [f"approximate ({interval.method})" if interval.approximate else None, *interval.warnings]
        if interval.dominance:  # it begins with a name, which must keep its case
            found[-1] = f"here {interval.dominance}"
    return [caveat for caveat in found if caveat]


def sentence(text: str) -> str:
    text = f"{text[:1].upper()}{text[1:]}"
    return text if text.endswith("?") else f"{text.rstrip('.')}."


def _interval(figure: Figure, marks: dict[str, str]) -> str:
    """Each caveat gets a mark the first time that it is met."""
    text = span(figure.interval.low, figure.interval.high, figure.value) if figure.interval else DASH
    for caveat in caveats(figure):
        times, index = divmod(len(marks), len(MARKS))
        text += marks.setdefault(caveat, MARKS[index] * (times + 1))
    return text


def denominator(run: Run, estimate: Estimate, everything: bool) -> str:
    noun = run.case_noun if estimate.scheduled_trials == estimate.scheduled else "trial"
    parts = [_share(estimate.scored_trials, estimate.scheduled_trials, noun)]
    if estimate.on_failure is not None and estimate.scored_trials < estimate.scheduled_trials:
        parts.append(f"the rest count as {estimate.on_failure:g}")
    frames = run.metrics.get(estimate.frame_coverage or "")
    if frames and frames.value is not None and frames.value < 1:
        whose = "the run's " * (estimate.scheduled < frames.scheduled)
        parts.append(f"{min(100 * frames.value, 99.9):.1f}% of {whose}frames")
    if everything and estimate.items is not None:
        parts.append(f"{estimate.items:,.0f} items")
    if estimate.incomplete:
        parts.append(f"only {_share(len(estimate.groups) - len(estimate.incomplete), len(estimate.groups), 'group')}")
    return ", ".join(parts)


def _share(part: int, whole: int, noun: str) -> str:
    return f"{part:,}/{whole:,} {noun}{'s' * (whole != 1)}"
