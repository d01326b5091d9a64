"""Runs that are files of embeddings: `gt.npz` and `run_XX.npz`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array, Bools, as_array, finite_rows
from vitruv.errors import BadFileError, SetupError, listing, quoted, remedy
from vitruv.formats.files import identifier
from vitruv.formats.numpy_files import Npz, as_text
from vitruv.harness import (
    Case,
    Options,
    Record,
    Result,
    Status,
    Trial,
)
from vitruv.harness.contract.settings import flag
from vitruv.protocols.motion.runs import Embeddings, RunFiles, gallery_setting, valid_positions


class EmbeddingFiles(RunFiles):
    def schedule(self) -> Sequence[Case[Any]]:
        gt = self.protocol.options.gt
        for name, value in self.protocol.options:
            if name not in Options.model_fields and isinstance(value, Path):
                raise SetupError(
                    f"--gt {gt} holds embeddings already. Leave out {flag(name)}, or give the dataset's folder."
                )
        with Npz(gt) as archive:
            ids = _read_ids(archive)
            galleries = {key: _read_rows(archive, key, len(ids)) for key in self.protocol.gallery_keys}
        widths = {key: rows.shape[1] for key, rows in galleries.items()}
        if len(set(widths.values())) > 1:
            raise BadFileError(gt, f"its embeddings differ in width: {widths}")
        self._truth, self._true_rows, self._width = galleries, ids, min(widths.values())
        wanted = {
            name: row for name, row in ids.items() if self.protocol.wanted is None or name in self.protocol.wanted
        }
        for key, rows in galleries.items():
            self._require_usable(gt, key, rows, wanted)
        self.protocol.findings.details["encoder"] = "precomputed"
        return [Case(name, [rows[row] for rows in galleries.values()]) for name, row in wanted.items()]

    def locate(self, cases: Sequence[Case[Any]]) -> tuple[list[Trial[Any]], str]:
        trials, unusable, replacing = [], [], []
        strangers: dict[str, int] = {}
        self._readable: set[str] = set()
        for seed, path in self.protocol.runs.items():
            if os.path.isdir(path):
                raise SetupError(
                    f"--gt holds embeddings, so a run is a file such as run_00.npz, but {path} is a folder."
                )
            try:
                with Npz(path) as archive:
                    faults = self._faults(archive, ids := _read_ids(archive))
                    replaced = self._replaced_galleries(archive, ids, cases)
                    self.protocol.read_extras(seed, archive, self._width)
            except BadFileError as error:
                unusable.append(error)
                trials += [Trial(case, seed, data=(Status.INVALID, error.brief)) for case in cases]
            else:
                self._readable.add(seed)
                self.protocol.warn_of_unscheduled(path, ids, cases)
                if any(case.id in ids for case in cases):
                    replacing.append(bool(replaced))
                else:
                    strangers |= ids
                trials += [Trial(case, seed, data=faults[ids[case.id]] if case.id in ids else None) for case in cases]
        if len(unusable) == len(self.protocol.runs):
            raise unusable[0]
        if not replacing and strangers:
            raise SetupError(
                f"--pred holds no prediction for any scheduled case: its `ids` are {listing(map(quoted, strangers))}, "
                f"and those of --gt {listing(quoted(case.id) for case in cases)}.\nSave the same ids in both, as text."
            )
        self.protocol.findings.warnings += [f"{error}. Every case of that run is invalid." for error in unusable]
        return trials, gallery_setting(replacing)

    def extract(self, trials: Sequence[Trial[Any]], *, embeds: bool) -> list[Record]:
        return [Record(*trial.data) for trial in trials]

    def embeddings(self, results: Sequence[Result[Any]]) -> Embeddings:
        """The run's file is read again, so that only a few are in memory at once."""
        seed, cases, valid = results[0].seed, [result.case for result in results], valid_positions(results)
        galleries = {key: self._true_gallery(key, cases) for key in self.protocol.gallery_keys}
        if seed not in self._readable:
            return Embeddings(seed, galleries, valid, np.empty((0, self._width)))
        with Npz(self.protocol.runs[seed]) as archive:
            ids = _read_ids(archive)
            motions = _taken(_read_rows(archive, "motion", len(ids)), [ids[cases[position].id] for position in valid])
            return Embeddings(seed, galleries | self._replaced_galleries(archive, ids, cases), valid, motions)

    def _faults(self, archive: Npz, ids: Mapping[str, int]) -> list[tuple[Status, str]]:
        motions = _read_rows(archive, "motion", len(ids))
        if motions.shape[1] != self._width:
            widths = f"{motions.shape[1]} wide, and those of --gt {self._width}"
            raise BadFileError(archive.path, f"its embeddings are {widths}. Embed both with the same encoder")
        outcomes = (
            (Status.NAN, "its embedding is not finite"),
            (Status.INVALID, "its embedding is zero"),
            (Status.OK, ""),
        )
        return [outcomes[level] for level in np.add(finite_rows(motions), self._usable(motions), dtype=int)]

    def _usable(self, embeddings: Array) -> Bools:
        if self.protocol.zero_is_valid:
            return finite_rows(embeddings)
        # A row so short that its square underflows has no direction either.
        return np.asarray(
            finite_rows(embeddings) & (np.einsum("ij,ij->i", embeddings, embeddings, dtype=np.float64) > 1e-300)
        )

    def _true_gallery(self, key: str, cases: Sequence[Case[Any]]) -> Array:
        return _taken(self._truth[key], [self._true_rows[case.id] for case in cases])

    def _replaced_galleries(self, archive: Npz, ids: Mapping[str, int], cases: Sequence[Case[Any]]) -> dict[str, Array]:
        """Those that the run's own rows change. They are ground truth, so a fault in them stops the run."""
        found = {}
        for key, own_key in self.protocol.gallery_keys.items():
            if own_key not in archive:
                continue
            rows = {case.id: ids[case.id] for case in cases if case.id in ids}
            with remedy(f"`{own_key}` replaces ground truth for that run. Correct it, or leave it out."):
                given = _read_rows(archive, own_key, len(ids), self._width)
                self._require_usable(archive.path, own_key, given, rows)
            true = self._true_gallery(key, cases)
            gallery = true.astype(np.promote_types(given.dtype, true.dtype))
            gallery[[case.id in rows for case in cases]] = given[list(rows.values())]
            if not np.array_equal(gallery, true):
                found[key] = gallery
        return found

    def _require_usable(self, path: Path, key: str, embeddings: Array, rows: Mapping[str, int]) -> None:
        usable = self._usable(embeddings)
        if broken := [name for name, row in rows.items() if not usable[row]]:
            raise BadFileError(
                path, f"`{key}` is {'' if self.protocol.zero_is_valid else 'zero or '}not finite for {listing(broken)}"
            )


def _read_ids(archive: Npz) -> dict[str, int]:
    """Each id's row."""
    given = _array(archive, "ids")
    values = given.tolist() if given.ndim == 1 else [""]
    names = [identifier(value if isinstance(value, str) else as_text(value) or "") for value in values]
    if "" in names:
        raise BadFileError(
            archive.path,
            f"`ids` should be a list of names, but is {given.dtype} of shape {given.shape} or has an empty one",
        )
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        if (first := rows.setdefault(name, row)) != row:
            raise SetupError(f"{archive.path}: rows {first} and {row} of `ids` are both {quoted(name)}. Remove one.")
    return rows


def _read_rows(archive: Npz, key: str, count: int, width: int | None = None) -> Array:
    rows = _array(archive, key)
    is_matrix = rows.ndim == 2 and rows.dtype.kind in "iuf"
    if not is_matrix or len(rows) != count or rows.shape[1] != (width or rows.shape[1] or 1):
        wanted = f"numbers of shape ({count}, {width or 'D'})"
        raise BadFileError(archive.path, f"`{key}` is {rows.dtype} of shape {rows.shape}, not {wanted}")
    return as_array(rows)


def _array(archive: Npz, key: str) -> Array:
    if key not in archive:
        raise BadFileError(archive.path, f"it has no `{key}`, but {listing(map(quoted, archive), 12) or 'no array'}")
    return archive.array(key)


def _taken(embeddings: Array, rows: list[int]) -> Array:
    """Without a copy where the rows are all there and in order, as large sets usually are."""
    return embeddings if rows == list(range(len(embeddings))) else embeddings[rows]
