"""What a generator must be given, in batches: the same as `vitruv prepare` writes."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from vitruv.errors import SetupError
from vitruv.harness.contract.inputs import Inputs
from vitruv.harness.running.plan import Plan
from vitruv.harness.running.scoring import inputs_of

Batch = dict[str, Any]


def parse_inputs(plan: Plan, given: Mapping[str, Any]) -> Inputs:
    protocol = plan.protocol
    kind = inputs_of(type(protocol))
    shared = {name: value for name, value in protocol.options if name in kind.model_fields and value is not None}
    if fixed := sorted(given.keys() & {"out", *type(protocol.options).model_fields}):
        raise SetupError(f"`batches` takes no `{fixed[0]}`: the Evaluator's own options settle that.")
    return kind.parse(protocol.name, {**kind.in_memory, **shared, **given, "out": "."}, str)


def batches(plan: Plan, size: int, rank: int, world_size: int) -> Iterator[Batch]:
    """Each has `seed`, and a list for `case` and for each input. A rank takes every `world_size`-th case of a seed."""
    if size < 1 or not 0 <= rank < world_size:
        raise SetupError(f"`batches` needs a size of 1 or more, and a rank below world_size, not {size} and {rank}.")
    return _batches(plan, plan.protocol.context.inputs, size, rank, world_size)


def _batches(plan: Plan, inputs: Inputs, size: int, rank: int, world_size: int) -> Iterator[Batch]:
    for seed in inputs.seeds():
        rows = islice(inputs.rows(plan.protocol, plan.cases, seed), rank, None, world_size)
        while batch := list(islice(rows, size)):
            names = dict.fromkeys(name for row in batch for name in row)
            yield {name: [row.get(name) for row in batch] for name in names} | {"seed": seed}
