"""Scoring predictions as they arrive from a training loop. Only their records are kept."""

import base64
import copy
import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from vitruv.errors import BadFileError, SetupError, counted, listing, quoted, suggestion
from vitruv.harness.contract.layout import MEMORY
from vitruv.harness.contract.protocol import AnyProtocol
from vitruv.harness.contract.trials import Record, Result, Trial
from vitruv.harness.running.batching import parse_inputs
from vitruv.harness.running.extraction import extract_now, results_of
from vitruv.harness.running.finding import Key, scheduled_trials
from vitruv.harness.running.plan import Plan, make_early_resources
from vitruv.harness.running.reading import refusal, score_trials
from vitruv.harness.running.saving import given_id
from vitruv.harness.running.slips import probed_cases
from vitruv.harness.running.summarising import conclude
from vitruv.harness.storing.records import decode_record, encode_record

MOST_SUGGESTED = 5000


class Collection:
    """The records of one pass over a plan's cases."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._cases = {case.id: case for case in plan.cases}
        self._probed = probed_cases(plan.cases)
        self._signature = plan.signature
        self._libraries = ThreadpoolController()
        self._lock = threading.RLock()
        self.reset()
        with self._working():
            make_early_resources(plan)

    def reset(self) -> None:
        self._records: dict[Key, Record] = {}
        self._concluded: set[Key] = set()
        self._ignored: set[str] = set()

    def prepare(self, options: Mapping[str, Any]) -> Plan:
        """Note that predictions now answer the inputs which these options of `vitruv prepare` draw."""
        context, inputs = self.plan.protocol.context, parse_inputs(self.plan, options)
        if self._records and inputs != context.inputs:
            raise SetupError(
                "The predictions that were added answer other inputs than these batches. Call `reset()` first, or "
                "ask for all seeds at once, with `runs=`."
            )
        context.inputs = inputs
        return self.plan

    def add(self, cases: Sequence[Any], seeds: Sequence[Any], rows: Sequence[Mapping[str, Any]], pads: bool) -> None:
        """All the predictions are scored and kept or, if one is refused, none. `pads` is true among several ranks."""
        with self._working():
            trials = [self._trial(*given) for given in zip(cases, seeds, rows, strict=True)]
            scheduled = [trial for trial in trials if trial]
            fresh: dict[Key, Record] = {}
            for trial, record in zip(scheduled, self._scored(scheduled), strict=True):
                key = trial.case.id, trial.seed
                earlier = fresh.get(key) or self._records.get(key)
                # A sampler pads a rank's share with cases that a random generator then answers differently.
                is_padding = pads and key not in self._concluded
                if earlier and not is_padding and not _alike(earlier, record):
                    raise SetupError(
                        f"Case {key[0]} already has another prediction for seed {key[1]}. A trial has one, so that "
                        "none is picked among several.\nCall `reset()` before each epoch, or give each its `seed`."
                    )
                if not earlier:
                    # A view would follow the trainer's buffer, and keep all of it alive.
                    record.arrays = {name: array.copy() for name, array in record.arrays.items()}
                    fresh[key] = record
            self._records |= fresh

    def share(self) -> bytes:
        """The records, for the other ranks."""
        rows = [[*key, base64.b64encode(encode_record(record)).decode()] for key, record in self._records.items()]
        return json.dumps({"signature": self._signature, "records": rows}).encode()

    @contextmanager
    def concluded(self, shares: Sequence[bytes]) -> Iterator[tuple[Plan, list[Result[Any]]]]:
        """A plan and results as `score` would have them. What the block adds to the findings is undone after it."""
        findings = self.plan.protocol.findings
        with self._working():
            records = self._merged(shares) if shares else {key: _copied(own) for key, own in self._records.items()}
            self._concluded = set(self._records)
            seeds = {seed for _, seed in records} | set(self._prepared_seeds()) or {"0"}
            plan = replace(self.plan, trials=scheduled_trials(self.plan.cases, seeds))
            before = copy.deepcopy(vars(findings))
            try:
                if self._ignored:
                    what = counted(len(self._ignored), f"unscheduled {plan.protocol.about.case_noun}")
                    findings.warnings.append(
                        f"The predictions for {what} are ignored: {listing(sorted(self._ignored))}."
                    )
                results = results_of(plan.trials, records)
                conclude(plan, results)
                findings.stop_if_any()
                yield plan, results
            finally:
                vars(findings).update(before)

    @contextmanager
    def _working(self) -> Iterator[None]:
        # As in `score`, so that the rounding is the same. The trainer has its own settings back after each call.
        with self._lock, self._libraries.limit(limits=1, user_api="blas"), ExitStack() as settings:
            for setting in self.plan.protocol.context.process_settings:
                settings.enter_context(setting())
            yield

    def _prepared_seeds(self) -> Sequence[str]:
        inputs = self.plan.protocol.context.inputs
        return inputs.seeds() if inputs else ()

    def _trial(self, given_case: Any, given_seed: Any, values: Mapping[str, Any]) -> Trial[Any] | None:
        """None for a case that `manifest` leaves out, since the trainer's loader need not know of that."""
        protocol, name = self.plan.protocol, given_id("case", given_case)
        if name not in self._cases:
            if protocol.context.wanted is None:
                known = list(self._cases)[:MOST_SUGGESTED]
                raise SetupError(f"{protocol.options.gt} has no case {quoted(name)}. {suggestion(name, known)}")
            self._ignored.add(name)
            return None
        case, (layout,) = self._cases[name], protocol.context.layouts
        seed = self._seed(name, case.seeds or self._prepared_seeds(), given_seed)
        trial = Trial(case, seed, layout=layout, is_probed=name in self._probed)
        with _refusing(protocol, [trial]):
            trial.data = layout.hold(protocol, trial, values)
        return trial

    @staticmethod
    def _seed(case: str, scheduled: Sequence[str], given: Any) -> str:
        if given is None and len(scheduled) <= 1:
            return scheduled[0] if scheduled else "0"
        if given is None:
            raise SetupError(f"Case {case} has the seeds {listing(scheduled)}. Say which one this is, with `seed=`.")
        seed = given_id("seed", given)
        if scheduled and seed not in scheduled:
            raise SetupError(f"Case {case} has no seed {quoted(seed)}. Its seeds are {listing(scheduled)}.")
        return seed

    def _scored(self, trials: Sequence[Trial[Any]]) -> list[Record]:
        protocol = self.plan.protocol

        def score(batch: Sequence[Trial[Any]]) -> list[Record]:
            with _refusing(protocol, batch):
                return extract_now(self.plan, score_trials, batch)

        done = dict(protocol.context.workers.batches(score, trials, self.plan.batch_size, "Scoring"))
        return [record for start in sorted(done) for record in done[start]]

    def _merged(self, shares: Sequence[bytes]) -> dict[Key, Record]:
        """Of a trial that several ranks have, the lowest rank's record counts."""
        records: dict[Key, Record] = {}
        for rank, share in enumerate(map(json.loads, shares)):
            if share["signature"] != self._signature:
                raise SetupError(
                    f"Rank {rank} measures {share['signature']}, and this one {self._signature}.\n"
                    "Give every rank's Evaluator the same ground truth and options."
                )
            for case, seed, encoded in share["records"]:
                if (case, seed) not in records:
                    records[case, seed] = decode_record(base64.b64decode(encoded))
        return records


def is_one_value(value: Any) -> bool:
    """Whether it has no rows: text, a path, a number, None, or an array with no axis."""
    return isinstance(value, str | bytes | Path) or not hasattr(value, "__len__") or not getattr(value, "ndim", 1)


def by_case(arrays: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    """A batch's keywords for each of its cases. Text, a single number and None stand for every case."""
    rows: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, value in arrays.items():
        is_shared = is_one_value(value)
        if not is_shared and len(value) != count:
            raise SetupError(
                f"`{name}` has {counted(len(value), 'row')}, and the batch has {counted(count, 'case')}. "
                "Give one for each case, or use `add` for a single case."
            )
        for row, own in zip(rows, [value] * count if is_shared else value, strict=True):
            row[name] = own
    return rows


@contextmanager
def _refusing(protocol: AnyProtocol, trials: Sequence[Trial[Any]]) -> Iterator[None]:
    try:
        yield
    except BadFileError as error:
        if error.path != MEMORY:
            raise
        raise refusal(protocol, trials, error) from None


def _copied(record: Record) -> Record:
    """`finalize` changes what it is given, and more may be added and concluded after it."""
    return replace(
        record,
        values=dict(record.values),
        items=dict(record.items),
        arrays=dict(record.arrays),
        facts=dict(record.facts),
        extremes=dict(record.extremes),
        warnings=list(record.warnings),
    )


def _alike(first: Record, second: Record) -> bool:
    """Up to rounding, since a network's output depends slightly on its batch."""
    mine, theirs = (dict[str, Any](record.values, **record.arrays) for record in (first, second))
    if (first.status, mine.keys()) != (second.status, theirs.keys()):
        return False
    return all(
        np.shape(value) == np.shape(theirs[name]) and np.allclose(value, theirs[name], 1e-4, 1e-5, equal_nan=True)
        for name, value in mine.items()
    )
