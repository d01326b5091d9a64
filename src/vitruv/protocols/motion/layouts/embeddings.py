"""Seeds that are embeddings already: a file `run_XX.npz` for each, or rows from memory."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array, as_array, lengths
from vitruv.errors import BadFileError, SetupError, listing, quoted, remedy
from vitruv.formats.near_misses import near_miss_warnings
from vitruv.formats.numpy_files import Loaded, Npz
from vitruv.formats.tensors import host_arrays
from vitruv.geometry.rotations import unit
from vitruv.harness import MEMORY, Case, Found, Options, Reading, Record, Result, Status, Trial, require_names
from vitruv.harness.contract.settings import flag
from vitruv.protocols.motion.layouts.embedding_files import (
    REPEAT_IDS,
    REPEATS,
    read_ids,
    read_repeats,
    read_rows,
    require_usable,
    taken,
    usable_rows,
)
from vitruv.protocols.motion.layouts.seed_layout import SeedLayout
from vitruv.protocols.motion.seeds import gallery_setting, places_by_pred, seed_places

Outcome = tuple[Status, str]
OUTCOMES: tuple[Outcome, ...] = (
    (Status.NAN, "its embedding is not finite"),
    (Status.INVALID, "its embedding is zero"),
    (Status.OK, ""),
)
NEARER = {"text": 0.5}
"""Another caption of a motion may lie about as far from the first as the generated motion does."""


@dataclass(frozen=True)
class Truth:
    rows: dict[str, int]
    galleries: dict[str, Array]
    width: int


@dataclass
class Survey:
    """What one look at a seed's file has shown. Its arrays are read again later, so that few are in memory at once."""

    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """By id."""
    replaces: bool = False
    fault: BadFileError | None = None


class Embeddings(SeedLayout):
    batch_size = 4096

    def __init__(self, own_keys: Mapping[str, str], text: str, *, has_repeats: bool = False) -> None:
        """`own_keys` are the arrays of `gt.npz`, each with the key of a seed's file that replaces its rows."""
        self.own_keys, self.text = own_keys, text
        self.keys = ["motion", *own_keys.values(), *([REPEATS] if has_repeats else [])]

    def suits(self, protocol: Any) -> bool:
        return not protocol.has_motions

    def schedule(self, protocol: Any) -> list[Case[Any]]:
        gt, wanted = protocol.options.gt, protocol.context.wanted
        for name, value in protocol.options:
            if name not in Options.model_fields and (isinstance(value, Path) or (name == "joints" and value)):
                raise SetupError(f"--gt {gt} holds embeddings already. Leave out {flag(name)}, or give the dataset.")
        truth = self._truth(protocol)
        rows = {name: row for name, row in truth.rows.items() if wanted is None or name in wanted}
        for key, embeddings in truth.galleries.items():
            require_usable(gt, key, embeddings, rows, protocol.is_cosine)
        protocol.findings.details["encoder"] = "precomputed"
        return [Case(name, [own[row] for own in truth.galleries.values()]) for name, row in rows.items()]

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        surveys = self._surveys(protocol, cases)
        for name in places_by_pred(protocol)[int(seed)]:
            yield Found("", seed=name)
            yield from (Found(case, (), outcome, name) for case, outcome in surveys[name].outcomes.items())

    def set_up(self, protocol: Any, cases: Sequence[Case[Any]], trials: Sequence[Trial[Any]]) -> None:
        super().set_up(protocol, cases, trials)
        filled = {trial.seed for trial in trials}
        surveys = [own for seed, own in self._surveys(protocol, cases).items() if seed in filled and not own.fault]
        protocol.findings.signature[protocol.draws_field] = gallery_setting([own.replaces for own in surveys])

    def hold(self, protocol: Any, trial: Trial[Any], values: Mapping[str, Any]) -> Loaded:
        given, width = host_arrays(MEMORY, values), self._truth(protocol).width
        require_names(given, self.keys)
        for key in {"motion", *given}:
            array, axes = given.array(key), 2 if key == REPEATS else 1
            if array.dtype.kind not in "iuf" or array.ndim != axes or array.shape[-1] != width:
                wanted = f"(n, {width})" if key == REPEATS else f"({width},)"
                raise BadFileError(MEMORY, f"--gt holds embeddings, so `{key}` is {wanted}, not {array.shape}")
        return given

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        if isinstance(trial.data, Loaded):
            arrays = {key: as_array(trial.data.array(key)).copy() for key in trial.data}
            record = Record(*_outcomes(arrays["motion"][None], protocol.is_cosine)[0], arrays=arrays)
        else:
            record = Record(*trial.data)
        if record.status is Status.OK:
            record.values["coverage"] = 1
        return Reading(None, record)

    def review(self, protocol: Any, results: Sequence[Result[Any]]) -> None:
        if not protocol.context.in_memory:
            return
        by_seed: dict[str, list[Result[Any]]] = {}
        for result in results:
            by_seed.setdefault(result.seed, []).append(result)
        filled = [own for own in by_seed.values() if any(result.record.arrays for result in own)]
        replaces = [bool(self._held_galleries(protocol, own)) for own in filled]
        protocol.findings.signature[protocol.draws_field] = gallery_setting(replaces)

    def gallery(self, protocol: Any, name: str, cases: Sequence[Case[Any]], seed: str) -> Array:
        if self._surveys(protocol, cases)[seed].replaces:
            with Npz(seed_places(protocol)[seed]) as archive:
                if name in (own := self._saved_galleries(protocol, archive, read_ids(archive), cases)):
                    return own[name]
        return self._true_gallery(protocol, name, cases)

    def embeddings(self, protocol: Any, results: Sequence[Result[Any]]) -> tuple[dict[str, Array], Array]:
        cases, seed = [result.case for result in results], results[0].seed
        valid = [] if protocol.options.real else [result for result in results if result.record.status is Status.OK]
        galleries = {name: self._true_gallery(protocol, name, cases) for name in self.own_keys}
        motions = np.empty((0, self._truth(protocol).width))
        if protocol.context.in_memory:
            galleries |= self._held_galleries(protocol, results)
            if valid:
                motions = np.array([result.record.arrays["motion"] for result in valid])
        elif not self._surveys(protocol, cases)[seed].fault:
            with Npz(seed_places(protocol)[seed]) as archive:
                ids = read_ids(archive)
                galleries |= self._saved_galleries(protocol, archive, ids, cases)
                if valid:
                    motions = taken(read_rows(archive, "motion", len(ids)), [ids[result.case.id] for result in valid])
        return galleries, motions

    def repeats(self, protocol: Any, results: Sequence[Result[Any]]) -> dict[str | int, Array]:
        """Of one seed, as `read_repeats` gives them."""
        if protocol.context.in_memory:
            return {own.case.id: own.record.arrays[REPEATS] for own in results if REPEATS in own.record.arrays}
        if protocol.options.real or self._surveys(protocol, [own.case for own in results])[results[0].seed].fault:
            return {}
        with Npz(seed_places(protocol)[results[0].seed]) as archive:
            return read_repeats(archive, self._truth(protocol).width) if REPEATS in archive else {}

    def _truth(self, protocol: Any) -> Truth:
        def read() -> Truth:
            with Npz(protocol.options.gt) as archive:
                rows = read_ids(archive)
                galleries = {key: read_rows(archive, key, len(rows)) for key in self.own_keys}
            widths = {key: embeddings.shape[1] for key, embeddings in galleries.items()}
            if len(set(widths.values())) > 1:
                raise BadFileError(protocol.options.gt, f"its embeddings differ in width: {widths}")
            return Truth(rows, galleries, min(widths.values()))

        truth: Truth = protocol.context.resource("true embeddings", read)()
        return truth

    def _true_gallery(self, protocol: Any, name: str, cases: Sequence[Case[Any]]) -> Array:
        truth = self._truth(protocol)
        return taken(truth.galleries[name], [truth.rows[case.id] for case in cases])

    def _surveys(self, protocol: Any, cases: Sequence[Case[Any]]) -> dict[str, Survey]:
        def survey_all() -> dict[str, Survey]:
            surveys = {seed: self._survey(protocol, path, cases) for seed, path in seed_places(protocol).items()}
            _require_some_prediction(list(surveys.values()), cases)
            faults = [own.fault for own in surveys.values() if own.fault]
            protocol.findings.warnings += [f"{fault}. Every case of that run is invalid." for fault in faults]
            return surveys

        surveys: dict[str, Survey] = protocol.context.resource("surveys", survey_all)()
        return surveys

    def _survey(self, protocol: Any, path: Path, cases: Sequence[Case[Any]]) -> Survey:
        if os.path.isdir(path):
            raise SetupError(f"--gt holds embeddings, so a run is a file such as run_00.npz, but {path} is a folder.")
        try:
            with Npz(path) as archive:
                ids = read_ids(archive)
                if protocol.options.real:
                    outcomes = dict.fromkeys((case.id for case in cases), OUTCOMES[-1])
                else:
                    motions = read_rows(archive, "motion", len(ids), self._truth(protocol).width)
                    outcomes = dict(zip(ids, _outcomes(motions, protocol.is_cosine), strict=True))
                known = ["ids", *self.keys, *([REPEAT_IDS] if REPEATS in archive else [])]
                protocol.findings.warnings += near_miss_warnings(path, "key", archive, known)
                return Survey(outcomes, bool(self._saved_galleries(protocol, archive, ids, cases)))
        except BadFileError as error:
            if protocol.options.real:
                raise
            return Survey(dict.fromkeys((case.id for case in cases), (Status.INVALID, error.brief)), fault=error)

    def _saved_galleries(
        self, protocol: Any, archive: Npz, ids: Mapping[str, int], cases: Sequence[Case[Any]]
    ) -> dict[str, Array]:
        """Those that a file's own rows change. They are ground truth, so a fault in them stops the run."""
        found, width = dict[str, Array](), self._truth(protocol).width
        for name, key in self.own_keys.items():
            if key not in archive:
                continue
            rows = [ids[case.id] for case in cases if case.id in ids]
            with remedy(f"`{key}` replaces ground truth for that run. Correct it, or leave it out."):
                own = read_rows(archive, key, len(ids), width)[rows]
                motions = None if protocol.options.real else read_rows(archive, "motion", len(ids))[rows]
                has_row = [case.id in ids for case in cases]
                found |= self._replaced(protocol, archive.path, name, cases, has_row, own, motions)
        return found

    def _held_galleries(self, protocol: Any, results: Sequence[Result[Any]]) -> dict[str, Array]:
        found, cases = dict[str, Array](), [result.case for result in results]
        for name, key in self.own_keys.items():
            if held := [result.record.arrays for result in results if key in result.record.arrays]:
                own, motions = (np.array([arrays[wanted] for arrays in held]) for wanted in (key, "motion"))
                has_row = [key in result.record.arrays for result in results]
                with remedy(f"`{key}` replaces ground truth. Correct it, or leave it out."):
                    found |= self._replaced(protocol, MEMORY, name, cases, has_row, own, motions)
        return found

    def _replaced(
        self,
        protocol: Any,
        path: Path,
        name: str,
        cases: Sequence[Case[Any]],
        has_row: list[bool],
        own: Array,
        motions: Array | None,
    ) -> dict[str, Array]:
        """The gallery by its name, with the `own` rows in place of the ground truth's, if that changes it."""
        key, true = self.own_keys[name], self._true_gallery(protocol, name, cases)
        names = [case.id for case, has in zip(cases, has_row, strict=True) if has]
        require_usable(path, key, own, {case: row for row, case in enumerate(names)}, protocol.is_cosine)
        if np.array_equal(own, true[has_row]):
            return {}
        if motions is not None and (valid := usable_rows(motions, protocol.is_cosine)).any():
            compared = [rows[valid].astype(np.float64) for rows in (own, motions, true[has_row])]
            given, generated, real = map(unit, compared) if protocol.is_cosine else compared
            from_motions, from_truth = lengths(given - generated).mean(), lengths(given - real).mean()
            if from_motions < NEARER.get(key, 1) * from_truth:
                raise BadFileError(
                    path,
                    f"`{key}` is nearer the run's own `motion` ({from_motions:.3g} on average) than the ground truth "
                    f"that it replaces ({from_truth:.3g}), so the generated motions were probably saved there",
                )
        gallery = true.astype(np.promote_types(own.dtype, true.dtype))
        gallery[has_row] = own
        return {name: gallery}


def _outcomes(motions: Array, is_cosine: bool) -> list[Outcome]:
    finite = usable_rows(motions, False)
    levels = np.add(finite, usable_rows(motions, True) if is_cosine else finite, dtype=int)
    return [OUTCOMES[level] for level in levels.tolist()]


def _require_some_prediction(surveys: Sequence[Survey], cases: Sequence[Case[Any]]) -> None:
    readable = [own for own in surveys if not own.fault]
    if faults := [own.fault for own in surveys if own.fault and not readable]:
        raise faults[0]
    strangers = {name: None for own in readable[:3] for name in own.outcomes}
    if strangers and not any(case.id in own.outcomes for own in readable for case in cases):
        raise SetupError(
            f"--pred holds no prediction for any scheduled case: its `ids` are {listing(map(quoted, strangers))}, "
            f"and those of --gt {listing(quoted(case.id) for case in cases)}.\nSave the same ids in both, as text."
        )
