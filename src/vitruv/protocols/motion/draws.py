"""The seeded draws that `vitruv prepare` writes for each seed and `Evaluator.batches` yields, and reading them back."""

import os
import threading
from abc import abstractmethod
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field

from vitruv.digest import digest
from vitruv.errors import BadFileError, SetupError, quoted
from vitruv.formats.files import identifier
from vitruv.formats.text import read_json
from vitruv.formats.validation import AnyCase, Model, validated
from vitruv.harness import UNSIGNED, Inputs, Resource
from vitruv.protocols.motion.seeds import PUBLISHED_RUNS

Made = TypeVar("Made")
Split = Annotated[
    Literal["test", "val"],
    AnyCase,
    UNSIGNED,
    Field(description="The dataset's list of ids: test (the default) or val."),
]


@dataclass(frozen=True)
class Draws:
    """What one seed showed the generator."""

    of_cases: Mapping[str, Any] = field(default_factory=dict)
    """The prompt or the view of each scheduled case that has one. Any other has its default."""
    repeated: Set[str] = frozenset()
    """The cases that ask for several samples."""
    captions: Mapping[str, str] = field(default_factory=dict)
    """Of every entry of the seed's file, in its order."""


class DrawnInputs(Inputs):
    in_memory = {"runs": 1}

    split: Split = "test"
    runs: int = Field(PUBLISHED_RUNS, ge=1, le=1000, description="How many runs. Default: 20, as published.")
    seed: int = Field(0, ge=0, description="The seed of every draw. Default: 0.")

    @abstractmethod
    def draw(self, truths: Mapping[str, Any], seed: str) -> Draws: ...

    def seeds(self) -> list[str]:
        return [f"run_{number:02d}" for number in range(self.runs)]

    def generator(self, seed: str, case: str) -> np.random.Generator:
        """Seeded by the case, so that no other case, and no number of runs, changes its draws."""
        return np.random.default_rng(int(digest(self.seed, int(seed.removeprefix("run_")), case), 16))


@dataclass
class _Latest:
    inputs: Inputs | None = None
    made: Resource[Any] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


def once_for_draws(protocol: Any, name: str, make: Callable[[], Made]) -> Made:
    """Like a resource, but made again whenever `Evaluator.batches` has drawn other inputs."""
    latest: _Latest = protocol.context.resource(name, _Latest)()
    inputs = protocol.context.inputs
    with latest.lock:
        # Comparing two sets of inputs is slow, and this is asked for every trial.
        if latest.made is None or (latest.inputs is not inputs and latest.inputs != inputs):
            latest.made = Resource(make)
        latest.inputs, made = inputs, latest.made
    found: Made = made()
    return found


def read_by_case(path: Path, model: type[Model], noun: str) -> dict[str, Model]:
    """A JSON object with an entry for each id. A seed need not have the file."""
    content = read_json(path) if os.path.lexists(path) else {}
    if not isinstance(content, dict):
        raise BadFileError(path, "it is not a JSON object")
    found: dict[str, Model] = {}
    for key, given in content.items():
        try:
            entry = validated(model, given)
        except SetupError as error:
            raise BadFileError(path, f"for {quoted(key)}, {error.problems[0]}") from None
        name = identifier(key)
        if found.setdefault(name, entry) is not entry and found[name] != entry:
            raise BadFileError(path, f"{quoted(name)} has two {noun}")
    return found
