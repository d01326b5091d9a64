"""What a generator must be given, as `vitruv prepare` writes it."""

from abc import ABC, abstractmethod
from pathlib import Path

from pydantic import Field

from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.settings import Flags
from vitruv.harness.contract.workers import Workers


class Inputs(Flags, ABC):
    gt: Path = Field(description="The ground truth.")
    out: Path = Field(description="A new or empty folder.")

    @abstractmethod
    def write(self, workers: Workers, findings: Findings) -> str:
        """Write the inputs under `out`, and say what to do with them."""
