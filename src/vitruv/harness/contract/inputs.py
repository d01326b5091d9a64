"""What a generator must be given: `vitruv prepare` writes it, and `Evaluator.batches` yields it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from vitruv.errors import SetupError
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.settings import Flags
from vitruv.harness.contract.trials import Case
from vitruv.harness.contract.workers import Workers


class Inputs(Flags, ABC):
    """For `Evaluator.batches`, a field that is also one of the protocol's options takes that option's value."""

    in_memory: ClassVar[Mapping[str, Any]] = {}
    """The defaults that differ for `Evaluator.batches`, such as one seed in place of twenty."""

    gt: Path = Field(description="The ground truth.")
    out: Path = Field(description="A new or empty folder.")

    @abstractmethod
    def write(self, workers: Workers, findings: Findings) -> str:
        """Write the inputs under `out`, and say what to do with them."""

    def seeds(self) -> Sequence[str]:
        """The seeds that it draws, as scoring would name them after `write`."""
        return ["0"]

    def rows(self, protocol: Any, cases: Sequence[Case[Any]], seed: str) -> Iterable[dict[str, Any]]:
        """The same inputs for one seed: for each case, `case` and further plain values or arrays by name."""
        raise SetupError(f"{protocol.name} gives its inputs only as files. Use `vitruv.prepare`.")
