"""What is learnt about a run besides its records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from vitruv.errors import SetupError, listing


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    """Faults in the set-up. They are gathered, so that the user sees all of them at once."""
    broken_cases: set[str] = field(default_factory=set)
    """Cases that are absent from the schedule only because their ground truth is among the problems."""
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Those of the warnings that name a likely slip in the predictions. No verdict is drawn against such a run."""
    notes: list[str] = field(default_factory=list)
    """Sentences that are shown under the table."""
    incomplete: list[str] = field(default_factory=list)
    """Why some metrics are unavailable through nobody's data. The run is saved, and the same command completes it."""
    signature: dict[str, str] = field(default_factory=dict)
    """What defines the measurement beyond the schedule and its ground truth: thresholds, and hashes of models."""
    unavailable: dict[str, str] = field(default_factory=dict)
    """Metrics that do not exist in this run, each with the reason."""
    details: dict[str, Any] = field(default_factory=dict)
    """Facts that a reader of the numbers needs. They go into the summary as JSON."""

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Note a fault in the set-up, and go on after the block."""
        try:
            yield
        except SetupError as error:
            self.problems.extend(error.problems)

    def doubt(self, warning: str) -> None:
        self.warnings.append(warning)
        self.doubts.append(warning)

    def warn_of_cases(self, found: Iterable[tuple[str, Iterable[str]]]) -> None:
        """From each case's own warnings, one for all the cases that share it."""
        cases: dict[str, dict[str, None]] = defaultdict(dict)
        for case, warnings in found:
            for warning in warnings:
                cases[warning][case] = None
        self.warnings += [f"{listing(names)}: {warning}" for warning, names in cases.items()]

    def stop_if_any(self) -> None:
        if self.problems:
            raise SetupError(*dict.fromkeys(self.problems))
