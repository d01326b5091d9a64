"""Matching the rows of a table of results to the scheduled trials."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from vitruv.errors import SetupError, counted, listing
from vitruv.formats.near_misses import ignored, must_rename
from vitruv.formats.tables import Table
from vitruv.harness import Case, Protocol, Status
from vitruv.protocols.study.manifest import Key, keywords, rows_by_trial, seed_name

STATUSES = {"": Status.OK} | {status.value: status for status in Status}
FAILURES = {*STATUSES, "fail", "failed", "failure", "error", "crashed"} - {"", "ok"}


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
        self.findings.warnings += table.misnamed(["case", "seed", *columns])
        for typed in table.misspellings("status", columns):
            self.unread_statuses(table.texts(typed), table.path, "column", typed, "status")
        rows = rows_by_trial(table, self.default_seed, read_seeds=self.read_seeds)
        extra = rows.keys() - self.cases.keys()
        self.ignore(table.path, {key: table.lines[rows.pop(key)] for key in extra})
        return table, rows

    def unread_statuses(self, cells: Iterable[str], place: Path, noun: str, typed: str, meant: str) -> None:
        """Failures that go unread flatter the method. Words that vitruv does not know may be failures too."""
        words, warning = set(map(str.lower, cells)), f"{place}: {ignored(noun, typed, meant)}"
        if words & FAILURES:
            raise SetupError(f"{place}: {must_rename(noun, typed, meant, 'declares failures')}.")
        if words <= {"", "ok"}:
            self.findings.warnings.append(warning)
        else:
            self.findings.doubt(warning)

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
