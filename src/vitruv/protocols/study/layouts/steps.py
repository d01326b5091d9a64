"""The two forms of a simulator's log: one table of all steps, or a file of arrays for each rollout."""

import os
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vitruv.arrays import Array, Ints
from vitruv.errors import BadFileError, SetupError, listing, quoted
from vitruv.formats.files import entries, files_by_stem, identifier, named, subfolders
from vitruv.formats.long_tables import LongTable, Piece, open_long_table
from vitruv.formats.near_misses import near_miss_warnings, near_misses
from vitruv.formats.npz_keys import keyword, read_array
from vitruv.formats.numpy_files import Archive, Loaded, Npz
from vitruv.formats.table_files import table_in, table_names
from vitruv.formats.tables import column_key, read_table
from vitruv.harness import Case, Files, Found, Layout, Reading, Record, Status, Trial
from vitruv.harness.running.saving import file_name
from vitruv.protocols.study.layouts.rollout_log import ERRORS, JOINT, RolloutLog, RowFault
from vitruv.protocols.study.layouts.rollouts import Rollout, rollouts
from vitruv.protocols.study.layouts.roster import FAILURES, Roster, spelled, statuses
from vitruv.protocols.study.manifest import Key, required_table
from vitruv.protocols.study.physics_rates import require_same_rate
from vitruv.protocols.study.physics_study import Rule, Task

STEPS = "steps"
NO_RULE_IS_SKIPPED = "Log it, or correct study.toml. A rule is never skipped, and a goal needs the joint's state `q`."


def _rules(protocol: Any) -> list[Rule]:
    return [] if protocol.context.method.kinematic else list(protocol.study.terminate)


def _required(protocol: Any, cases: Sequence[Case[Task]]) -> list[str]:
    columns = [rule.column for rule in _rules(protocol)]
    if not protocol.context.method.kinematic and any(case.truth.q_goal is not None for case in cases):
        columns.append("q")
    return list(dict.fromkeys(columns))


def _declared(place: Path, roster: Roster) -> dict[Key, Status]:
    """The failures that `trials.csv` declares."""
    path = table_in(place, "trials", roster.findings.warnings)
    if not os.path.lexists(path):
        names = {entry.name.lower(): entry.name for entry in entries(place)}
        for typed, meant in near_misses(names, table_names("trials")).items():
            roster.unread_statuses(_statuses_in(place / names[typed]), place, "file", names[typed], meant)
        return {}
    table, rows = roster.match(read_table(path, ["case", "status"]), [])
    found = statuses(table)
    return {key: found[row] for key, row in rows.items() if found[row] != Status.OK}


def _statuses_in(path: Path) -> list[str]:
    try:
        return read_table(path, ["status"]).texts("status")
    except SetupError:
        return ["unknown"]


def _require_no_failed_step(path: Path, declared: Iterable[Key]) -> None:
    """For a log with a column `status`, which is read again for this alone."""
    with open_long_table(path, ["case", "step"], ["case", "status"]) as table:
        deque(table.pieces(["step"]), maxlen=0)
    known = {case for case, _ in declared}
    for case, word in table.keys:
        if word.lower() in FAILURES and case not in known:
            raise SetupError(
                f"{path}: the column `status` would be ignored, but it has {quoted(word)} for case {case}.\n"
                "Declare crashes and timeouts in trials.csv, or remove the column."
            )


class StepTable(Layout):
    text = """\
PRED/steps.csv     a row per step: case, step, each rule's column, and optionally seed,
                   human_error and object_error (m), q and q_ref (rad or m)"""
    batch_size = 4096

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Task]]) -> Iterator[Found]:
        if os.path.isfile(place):
            raise SetupError(f"--pred {place} is a file. Give its folder, where trials.csv may declare crashes.")
        if os.path.isdir(files := named(place, STEPS)):
            if os.path.lexists(path := table_in(place, STEPS, [])):
                raise SetupError(f"{path} and {files} are both logs of the rollouts. Keep one.")
            return
        roster, path = Roster(protocol, seed, cases), required_table(place, STEPS, protocol.findings.warnings)
        with open_long_table(path, ["case", "step"], ["case", "seed"] if roster.read_seeds else ["case"]) as table:
            log, first_lines = _read_log(protocol, table, roster, _required(protocol, cases))
        declared = _declared(place, roster)
        if "status" in table.header and "status" not in log.columns:
            _require_no_failed_step(path, declared)
            warning = f"{path}: the column `status` is ignored. Declare crashes and timeouts in trials.csv."
            protocol.findings.warnings.append(warning)
        logged = rollouts(log, protocol.study, lambda line: f" ({path.name} line {line})")
        for key, rollout in zip(roster.cases, logged, strict=True):
            if key in first_lines or key in declared:
                rollout = rollout if key in first_lines else Rollout()
                rollout.declared = declared.get(key, Status.OK)
                where = f"{path} line {first_lines[key]}" if key in first_lines else f"{place}{os.sep}trials.csv"
                yield Found(key[0], data=rollout, seed=key[1], where=where)

    def set_up(self, protocol: Any, cases: Sequence[Case[Task]], trials: Sequence[Trial[Task]]) -> None:
        require_same_rate((trial.case, trial.data.logged or trial.data.length) for trial in trials)

    def read(self, protocol: Any, trial: Trial[Task]) -> Reading:
        return Reading(trial.data)


def _read_log(
    protocol: Any, table: LongTable, roster: Roster, required: list[str]
) -> tuple[RolloutLog, dict[Key, int]]:
    """The log of all the roster's trials, and the first line of each that has one."""
    header, keys, findings = table.header, list(roster.cases), roster.findings
    header.require(required, NO_RULE_IS_SKIPPED)
    findings.warnings += header.misnamed(["case", "seed", "step", *required, *ERRORS, *JOINT])

    log = RolloutLog(list(roster.cases.values()), _rules(protocol), header)
    positions, first_lines = {key: position for position, key in enumerate(keys)}, dict[Key, int]()
    trial_of_key: Ints = np.zeros(0, np.intp)
    flags = set(log.columns) - {"step", *ERRORS, *JOINT}
    with closing(table.pieces(log.columns, flags, threads=protocol.context.workers.jobs > 1)) as pieces:
        for piece in pieces:
            added = []
            for code, line in _new_keys(piece, len(trial_of_key)):
                first_lines.setdefault(key := roster.key(*table.keys[code]), line)
                added.append(positions.get(key, -1))
            trial_of_key = np.append(trial_of_key, np.array(added, np.intp))
            if fault := log.place(trial_of_key[piece.keys], piece.lines, piece.numbers):
                raise _refusal(header.path, fault, keys[fault.trial])

    findings.warnings += table.warnings
    roster.ignore(header.path, {key: line for key, line in first_lines.items() if key not in positions})
    if log.lines.any() and not log.lines[log.starts].any():
        findings.warnings.append(f"{header.path}: no trial has a step 0, so none is valid. Count from 0.")
    return log, first_lines


def _new_keys(piece: Piece, known: int) -> Iterable[tuple[int, int]]:
    """Each key that no earlier piece had, in the order of their numbers, with its first line."""
    is_new = piece.keys >= known
    is_new[1:] &= piece.keys[1:] != piece.keys[:-1]  # which leaves few rows to sort
    rows = np.flatnonzero(is_new)
    codes, first = np.unique(piece.keys[rows], return_index=True)
    return zip(codes.tolist(), piece.lines[rows[first]].tolist(), strict=True)


def _refusal(path: Path, fault: RowFault, key: Key) -> SetupError:
    if fault.earlier:
        return SetupError(
            f"{path} lines {fault.earlier} and {fault.line} are both step {fault.step:.0f} of {spelled(key)}.\n"
            "A trial has one rollout. Remove one, or give it another seed and schedule that in gt/manifest.csv."
        )
    found = "not a number" if np.isnan(fault.step) else f"{fault.step:.12g}"
    return SetupError(
        f"{path} line {fault.line}: `step` is {found}.\n"
        "Steps are whole numbers from 0. Correct the cell, or remove the line."
    )


class Saved(NamedTuple):
    columns: dict[str, Array]
    steps: int
    status: Status


def _read_saved(archive: Archive) -> Saved:
    columns, steps = dict[str, Array](), None
    for key in archive:
        if (name := column_key(key)) in ("", "case", "seed", "step", *columns):
            raise BadFileError(archive.path, f"`{key}` is no column of its own. Entry i of each array is step i")
        if key != "status":
            columns[name] = read_array(archive, key, ("T" if steps is None else steps,))
            steps = len(columns[name])
    status = Status(keyword(archive, "status", tuple(Status)) or Status.OK)
    if not steps and status == Status.OK:
        raise BadFileError(archive.path, 'it has no step. Give an array for each column, or a `status` such as "crash"')
    return Saved(columns, steps or 0, status)


def _steps_in(path: Path) -> int:
    with suppress(BadFileError), Npz(path) as archive:
        return _read_saved(archive).steps
    return 0


def _lacking(required: Sequence[str], logged: Container[str]) -> str:
    return listing(f"`{column}`" for column in required if column not in logged)


class SavedRollouts(Layout):
    """A file for each rollout, so that `vitruv.save` needs no lock. Its `data` is the status that trials.csv gives."""

    text = """\
PRED/steps/        or, as vitruv.save writes, <case>.npz or <case>/<seed>.npz: each column (T), optionally status
PRED/trials.csv    optional: case, seed, status, for crashes and timeouts
PRED/method.toml   optional: name, kinematic, reference, budget, corruption"""
    batch_size = 256
    takes_arrays = True

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Task]]) -> Iterator[Found]:
        if not os.path.isdir(steps := named(place, STEPS)):
            return
        roster = Roster(protocol, seed, cases)
        files = [(roster.key(case), path) for case, path in files_by_stem(steps, [".npz"]).items()]
        for folder in subfolders(steps):
            seeds = files_by_stem(folder, [".npz"])
            files += [(roster.key(identifier(folder.name), name), path) for name, path in seeds.items()]
        declared = _declared(place, roster)
        for key, path in files:
            if key in roster.cases:
                yield Found(key[0], (path,), declared.pop(key, None), key[1])
            else:
                yield Found(spelled(key), (path,))  # for the harness to name as unscheduled
        for key, status in declared.items():
            yield Found(key[0], data=status, seed=key[1], where=f"{place}{os.sep}trials.csv")

    def set_up(self, protocol: Any, cases: Sequence[Case[Task]], trials: Sequence[Trial[Task]]) -> None:
        """A column that no rollout has is a fault of the set-up, not of each trial. So is the rate of all."""
        require_same_rate((trial.case, _steps_in(path)) for trial in trials for path in trial.files)
        required, logged = _required(protocol, cases), set[str]()
        for path in (path for trial in trials for path in trial.files):
            with suppress(BadFileError), Npz(path) as archive:
                logged.update(column_key(key) for key in archive if key != "status")
            if not _lacking(required, logged):
                return
        if logged:
            found = f"No rollout has {_lacking(required, logged)}; they have {listing(sorted(logged), 20)}."
            raise SetupError(f"{found}\n{NO_RULE_IS_SKIPPED}")

    def read(self, protocol: Any, trial: Trial[Task]) -> Reading:
        declared = trial.data if isinstance(trial.data, Status) else None
        if declared and not trial.files:
            return Reading(Rollout(declared=declared))
        archive, required = trial.archive(), _required(protocol, [trial.case])
        columns, steps, status = _read_saved(archive)
        rollout = Rollout()
        if steps:
            if lacking := _lacking(required, columns):
                raise BadFileError(archive.path, f"it has no {lacking}, which study.toml needs")
            log, rows = RolloutLog([trial.case], _rules(protocol), columns), np.arange(steps)
            numbers = np.array([rows, *(columns[name] for name in log.columns[1:])], np.float64)
            numbers[np.isinf(numbers)] = np.nan
            log.place(np.zeros(steps, np.intp), rows + 1, numbers)
            (rollout,) = rollouts(log, protocol.study, lambda line: "")
        rollout.declared = declared or status
        warnings = near_miss_warnings("its rollout", "key", columns, [*required, *ERRORS, *JOINT])
        return Reading(rollout, Record(warnings=warnings) if warnings else None)

    def files(self, case: str, given: Loaded) -> Files:
        """Any name may be a column, since the study's rules choose among them."""
        arrays = dict(given.values)
        place = f"{case}/{file_name('seed', arrays.pop('seed'))}" if "seed" in arrays else case
        _read_saved(Loaded(given.path, arrays))
        return {f"{STEPS}/{place}.npz": arrays}
