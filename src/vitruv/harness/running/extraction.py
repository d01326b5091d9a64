"""Turning every trial into a record: in parallel, stored as it goes, and reused while nothing has changed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from vitruv.digest import digest, short_digest
from vitruv.harness.contract.protocol import AnyProtocol
from vitruv.harness.contract.trials import Record, Result, Status, Trial
from vitruv.harness.running.plan import Plan
from vitruv.harness.running.safeguards import safeguarded
from vitruv.harness.running.signing import record_settings
from vitruv.harness.storing.store import Store

Extract = Callable[[AnyProtocol, Sequence[Trial[Any]]], Sequence[Record]]


class Task(NamedTuple):
    position: int
    """Among the plan's trials."""
    stored: str | None
    """The fingerprint of its record in the store."""


class Outcome(NamedTuple):
    fingerprint: str
    record: Record | None
    """None where the stored one is still right."""


Elsewhere = Callable[[Plan, str, Sequence[Task]], Iterable[tuple[int, Sequence[Outcome]]]]


def extract_all(
    plan: Plan, extract: Extract, store: Store | None = None, elsewhere: Elsewhere | None = None
) -> tuple[list[Result[Any]], int]:
    """The result of each trial, and how many records were reused."""
    if not store and not elsewhere:
        return _extract_unstored(plan, extract), 0
    protocol, stored = plan.protocol, store.fingerprints() if store else {}
    present = {position: (t.case.id, t.seed) for position, t in enumerate(plan.trials) if not t.is_missing}
    tasks = [Task(position, stored.get(key)) for position, key in present.items()]
    settings = record_settings(protocol, plan.metrics) if store else ""
    if elsewhere:
        finished = elsewhere(plan, settings, tasks)
    else:
        work = partial(extract_changed, plan, extract, settings)
        finished = protocol.context.workers.batches(work, tasks, plan.batch_size, "Scoring")

    records: dict[tuple[str, str], Record] = {}
    for start, outcomes in finished:
        keys = [present[task.position] for task in tasks[start : start + len(outcomes)]]
        fresh = [(key, mark, record) for key, (mark, record) in zip(keys, outcomes, strict=True) if record]
        records.update((key, record) for key, _, record in fresh)
        if store:
            # An invalid case is cheap to find again, and may have been a file that was only briefly unreadable.
            store.keep([row for row in fresh if row[2].status != Status.INVALID])
    reused = len(present) - len(records)
    if store and reused:
        records |= store.records(set(present.values()) - records.keys())

    return results_of(plan.trials, records), reused


def _extract_unstored(plan: Plan, extract: Extract) -> list[Result[Any]]:
    """With nothing to reuse or to keep. The bookkeeping for that takes longer than scoring a row of a table does."""
    present = [trial for trial in plan.trials if not trial.is_missing]
    work, records = partial(extract_now, plan, extract), {}
    for start, scored in plan.protocol.context.workers.batches(work, present, plan.batch_size, "Scoring"):
        for trial, record in zip(present[start : start + len(scored)], scored, strict=True):
            records[trial.case.id, trial.seed] = record
    return results_of(plan.trials, records)


def results_of(trials: Sequence[Trial[Any]], records: Mapping[tuple[str, str], Record]) -> list[Result[Any]]:
    """`records` are by case and seed. A trial that has none is missing."""
    return [
        Result(
            trial.case, trial.seed, records.get((trial.case.id, trial.seed)) or Record(Status.MISSING, "no prediction")
        )
        for trial in trials
    ]


def extract_now(plan: Plan, extract: Extract, trials: Sequence[Trial[Any]]) -> list[Record]:
    records = extract(plan.protocol, trials) if trials else []
    return [safeguarded(trial, record, plan.metrics) for trial, record in zip(trials, records, strict=True)]


def extract_changed(plan: Plan, extract: Extract, settings: str, tasks: Sequence[Task]) -> list[Outcome]:
    """With no `settings` nothing is stored, and so nothing is hashed."""
    trials = [plan.trials[task.position] for task in tasks]
    marks = [settings and _fingerprint(settings, plan.truth_digests, trial) for trial in trials]
    changed = [index for index, task in enumerate(tasks) if task.stored != marks[index]]
    records = dict(zip(changed, extract_now(plan, extract, [trials[index] for index in changed]), strict=True))
    return [Outcome(mark, records.get(index)) for index, mark in enumerate(marks)]


def inputs_digest(truths: Mapping[str, str], trial: Trial[Any]) -> str:
    """How a trial's fingerprint begins. It goes by content: a copy or a quick rewrite can keep modification times."""
    return digest(truths[trial.case.id], trial.data, *((path.name, path) for path in trial.files))


def _fingerprint(settings: str, truths: Mapping[str, str], trial: Trial[Any]) -> str:
    case = trial.case
    described = f"{settings}{case.group!r}{case.labels!r}{case.size}{trial.is_probed}{type(trial.layout).__name__}"
    return inputs_digest(truths, trial) + short_digest(described)
