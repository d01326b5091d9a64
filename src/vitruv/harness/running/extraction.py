"""Turning every trial into a record: in parallel, stored as it goes, and reused while nothing has changed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from vitruv.digest import digest
from vitruv.harness.contract.trials import Record, Result, Status, Trial
from vitruv.harness.running.plan import Plan
from vitruv.harness.storing.store import Store
from vitruv.version import __version__

Extract = Callable[[Sequence[Trial[Any]]], Sequence[Record]]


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
    """The final result of each trial, and how many records were reused."""
    protocol, stored = plan.protocol, store.fingerprints() if store else {}
    present = {position: (t.case.id, t.seed) for position, t in enumerate(plan.trials) if not t.is_missing}
    tasks = [Task(position, stored.get(key)) for position, key in present.items()]
    settings = digest(__version__, protocol.name, protocol.version, protocol.record_settings()) if store else ""
    if elsewhere:
        finished = elsewhere(plan, settings, tasks)
    else:
        work = partial(extract_changed, plan, extract, settings)
        finished = protocol.workers.batches(work, tasks, protocol.batch_size, "Scoring")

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

    results = [
        Result(t.case, t.seed, Record(Status.MISSING, "no prediction") if t.is_missing else records[t.case.id, t.seed])
        for t in plan.trials
    ]
    protocol.finalize(results)
    protocol.findings.warn_of_cases((result.case.id, result.record.warnings) for result in results)
    return results, reused


def extract_changed(plan: Plan, extract: Extract, settings: str, tasks: Sequence[Task]) -> list[Outcome]:
    """With no `settings` nothing is stored, and so nothing is hashed."""
    trials = [plan.trials[task.position] for task in tasks]
    marks = [settings and _fingerprint(settings, plan.truth_digests, trial) for trial in trials]
    changed = [index for index, task in enumerate(tasks) if task.stored != marks[index]]
    records = dict(zip(changed, extract([trials[index] for index in changed]) if changed else [], strict=True))
    return [Outcome(mark, records.get(index)) for index, mark in enumerate(marks)]


def _fingerprint(settings: str, truths: Mapping[str, str], trial: Trial[Any]) -> str:
    # Content, never modification times: a copy or a quick rewrite can keep those.
    case = trial.case
    described = f"{settings}{truths[case.id]}{case.group!r}{case.labels!r}{case.size}"
    return digest(described, trial.data, *((path.name, path) for path in trial.files))
