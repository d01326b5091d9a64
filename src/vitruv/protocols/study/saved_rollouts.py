"""`pred/steps/`, with a file for each rollout, so that `vitruv.save` needs no lock. It reads as `steps.csv` does."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vitruv.arrays import Array
from vitruv.errors import BadFileError, SetupError, listing
from vitruv.formats.files import files_by_stem, identifier, named, subfolders
from vitruv.formats.long_tables import Piece
from vitruv.formats.npz_keys import keyword, read_array
from vitruv.formats.numpy_files import Archive, Loaded, Npz
from vitruv.formats.tables import column_key
from vitruv.harness import Status
from vitruv.harness.contract.protocol import Files
from vitruv.harness.running.saving import file_name
from vitruv.protocols.study.manifest import Key, give, spelled
from vitruv.protocols.study.rollout_log import RolloutLog
from vitruv.protocols.study.rollouts import Rollout

STEPS = "steps"


class Saved(NamedTuple):
    columns: dict[str, Array]
    steps: int
    status: Status


def read_rollout(archive: Archive) -> Saved:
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


def rollout_files(case: str, given: Loaded) -> Files:
    """Any name may be a column, since the study's rules choose among them."""
    arrays = dict(given.values)
    place = f"{case}/{file_name('seed', arrays.pop('seed'))}" if "seed" in arrays else case
    read_rollout(Loaded(given.path, arrays))
    return {f"{STEPS}/{place}.npz": arrays}


def find_log(folder: Path) -> tuple[type[RolloutLog], Path]:
    table, files = named(folder, f"{STEPS}.csv"), named(folder, STEPS)
    if not os.path.isdir(files):
        return RolloutLog, table
    if os.path.lexists(table):
        raise SetupError(f"{table} and {files} are both logs of the rollouts. Keep one.")
    return SavedLog, files


class SavedLog(RolloutLog):
    """A step's line is its number plus 1."""

    def read(self, *, needs_q: bool, in_parallel: bool) -> None:
        self._files, self._broken = self._find(), dict[Key, str]()
        saved: dict[Key, Saved] = {}
        for key, path in self._files.items():
            try:
                with Npz(path) as archive:
                    saved[key] = read_rollout(archive)
            except BadFileError as error:
                self._broken[key] = f"{path.relative_to(self.path.parent)}: {error.problem}"
        self._declared = {key: one.status for key, one in saved.items() if one.status != Status.OK}
        logged = {name for one in saved.values() if one.steps for name in one.columns}

        def require(columns: list[str], advice: str) -> None:
            if logged and (absent := [f"`{column}`" for column in columns if column not in logged]):
                found = listing(sorted(logged), 20)
                raise SetupError(f"No rollout in {self.path} has {listing(absent)}; they have {found}.\n{advice}")

        self._allocate(logged, require, needs_q)
        for key, (columns, steps, _) in saved.items():
            if steps:
                rows, blank = np.arange(steps), np.full(steps, np.nan)
                numbers = np.array([rows, *(columns.get(name, blank) for name in self.columns[1:])], np.float64)
                numbers[np.isinf(numbers)] = np.nan
                self._place(Piece(rows + 1, rows, numbers), np.full(steps, self._enrol(key, 1)))
        self._finish()

    def source(self, number: int, line: int) -> str:
        trial = self.trials[number]
        return str(self._files[trial.case.id, trial.seed].relative_to(self.path.parent))

    def add_statuses(self) -> None:
        """Once the trials have their rollouts: what the steps do not tell."""
        with_steps = {(trial.case.id, trial.seed) for trial in self.trials}
        for key in self._files:
            trial = self._roster.trials[key]
            if key not in with_steps:
                outcome = Rollout(0, Status.INVALID, self._broken[key]) if key in self._broken else Rollout()
                give(trial, outcome, str(self._files[key]))
            if key in self._declared:
                trial.data = replace(trial.data, declared=self._declared[key])

    def _find(self) -> dict[Key, Path]:
        """The file of each scheduled trial that has one."""
        listed = [(case, "", path) for case, path in files_by_stem(self.path, [".npz"]).items()]
        for folder in subfolders(self.path):
            listed += [(identifier(folder.name), *found) for found in files_by_stem(folder, [".npz"]).items()]
        files: dict[Key, Path] = {}
        for case, seed, path in listed:
            key = case, seed if seed and self._roster.read_seeds else self._default_seed
            if key not in self._roster.trials:
                self._unscheduled[key] = 0
            elif (first := files.setdefault(key, path)) != path:
                raise SetupError(
                    f"{first} and {path} are both {spelled(key)}.\n"
                    "A trial has one rollout. Remove one, or schedule its seed in gt/manifest.csv."
                )
        return files
