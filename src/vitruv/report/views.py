"""A run or a check, as text for a terminal and as HTML for a notebook."""

import html
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from vitruv.errors import counted
from vitruv.harness.contract.trials import Status
from vitruv.harness.storing.folder import CASES
from vitruv.harness.storing.run import Run, TrialRow
from vitruv.report.figures import figure_table
from vitruv.report.grids import aligned, html_table, one_line

NAMED_FAILURES = 10
DISCLOSED = ("source", "privileges", "contact_provenance")


def run_text(run: Run, *, everything: bool = False) -> str:
    table = figure_table(run, everything=everything)
    below = [*table.notes, *_account(run, everything)]
    return "\n".join([one_line(_title(run)), "", aligned(table.rows, table.numeric), "", *map(one_line, below)])


def run_html(run: Run) -> str:
    table = figure_table(run, everything=False)
    below = html.escape("\n".join([*table.notes, *_account(run, everything=False)]))
    return f"<p><b>{html.escape(_title(run))}</b></p>{html_table(table.rows, table.numeric)}<pre>{below}</pre>"


def trial_account(
    trials: Sequence[TrialRow], case_noun: str, most: int | None, *, verb: str = "failed", rest: str = ""
) -> Iterator[str]:
    """The trials that failed or are only partly scored, counted and named. `rest` says where those past `most` are."""
    noun = _noun(trials, case_noun)
    failed = [trial for trial in trials if trial.status != Status.OK]
    partial = [trial for trial in trials if trial.status == Status.OK and trial.reason]
    statuses = ", ".join(f"{count:,} {status}" for status, count in Counter(t.status for t in failed).most_common())
    if not failed:
        yield f"No {noun} {verb}."
    for chosen, heading in (
        (failed, f"{len(failed):,} of {counted(len(trials), noun)} {verb} ({statuses}):"),
        (partial, f"{counted(len(partial), noun)} with only some of the values:"),
    ):
        if chosen:
            yield heading
            rows = [["", t.case + f" seed {t.seed}" * (noun != case_noun), t.status, t.reason] for t in chosen[:most]]
            yield from aligned(rows).split("\n")
        if most is not None and len(chosen) > most:
            yield f"  and {len(chosen) - most:,} more{rest}"


def _noun(trials: Sequence[TrialRow], case_noun: str) -> str:
    return case_noun if len({trial.case for trial in trials}) == len(trials) else "trial"


def _title(run: Run) -> str:
    size = counted(len({trial.case for trial in run.trials}), run.case_noun)
    if _noun(run.trials, run.case_noun) != run.case_noun:
        size += f", {counted(len(run.trials), 'trial')}"
    states = [run.stage] if run.study is not None else []
    if run.incomplete:
        states.append("incomplete")
    return f"{run.name} on {run.protocol}: {size}" + (f" ({', '.join(states)})" if states else "")


def _account(run: Run, everything: bool) -> Iterator[str]:
    yield from run.notes
    rest = f", listed in {run.path / CASES}" if run.path else ""
    yield from trial_account(run.trials, run.case_noun, None if everything else NAMED_FAILURES, rest=rest)
    facts = {key: run.method[key] for key in DISCLOSED if run.method.get(key)} | (run.details if everything else {})
    for key, value in facts.items():
        yield f"{key[:1].upper()}{key[1:].replace('_', ' ')}: {spelled(value)}"
    yield run.signature


def spelled(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {spelled(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(spelled, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
