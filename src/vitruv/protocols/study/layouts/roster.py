"""Matching the rows of a table of results to the scheduled trials."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vitruv.errors import counted, listing
from vitruv.formats.near_misses import near_miss_warnings
from vitruv.formats.tables import Table, column_key
from vitruv.harness import Case, Protocol, Status
from vitruv.protocols.study.manifest import Key, keywords, rows_by_trial, seed_name

STATUSES = {"": Status.OK} | {status.value: status for status in Status}


class Roster:
    """The trials that one `--pred` may hold. The manifest alone schedules seeds, whatever a file calls them."""

    def __init__(self, protocol: Protocol[Any, Any], default_seed: str, cases: Sequence[Case[Any]]) -> None:
        self.findings, self.default_seed = protocol.findings, default_seed
        self.cases = {(case.id, seed): case for case in cases for seed in case.seeds or (default_seed,)}
        # Where the manifest names no seeds, several folders are the seeds.
        self.read_seeds = len(protocol.options.pred) == 1 or cases[0].seeds is not None

    def key(self, case: str, seed: str = "") -> Key:
        return case, seed_name(seed) if seed and self.read_seeds else self.default_seed

    def match(self, table: Table, columns: Sequence[str]) -> tuple[Table, dict[Key, int]]:
        """The table less its totals, and the row of each scheduled trial that has one. `columns` are its scores."""
        table = table.without_totals("case", real={case for case, _ in self.cases})
        self.findings.warnings += table.warnings
        self.warn_of_misnamed(table, ["case", "seed", "status", *columns])
        rows = rows_by_trial(table, self.default_seed, read_seeds=self.read_seeds)
        extra = rows.keys() - self.cases.keys()
        self.ignore(table.path, {key: table.lines[rows.pop(key)] for key in extra})
        return table, rows

    def warn_of_misnamed(self, table: Table, known: Sequence[str]) -> None:
        warnings = table.misnamed(known)
        self.findings.warnings += warnings
        # Failures that go unread flatter the method.
        of_status = near_miss_warnings(table.path, "column", map(column_key, table.header), ["status"])
        self.findings.doubts += [warning for warning in warnings if warning in of_status]

    def ignore(self, path: Path, lines: Mapping[Key, int]) -> None:
        """Warn of a file's unscheduled trials, given with a line of each."""
        if extra := sorted(lines, key=lines.__getitem__):
            self.findings.warnings.append(
                f"{path}: the results of {counted(len(extra), 'unscheduled trial')} are ignored, from line "
                f"{lines[extra[0]]}: {listing(map(spelled, extra))}. Names are exact, so `1`, `01` and `A`, `a` differ."
            )


def spelled(key: Key) -> str:
    return f"case {key[0]} (seed {key[1]})"


def statuses(table: Table) -> list[Status]:
    return [STATUSES[word] for word in keywords(table, "status", tuple(Status))]
