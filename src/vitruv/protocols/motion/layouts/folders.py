"""Seeds that are motions: a folder `run_XX` for each, or arrays from memory."""

import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from vitruv.arrays import Array, ArrayLike, all_finite
from vitruv.digest import digest
from vitruv.errors import BadFileError, SetupError, listing
from vitruv.formats.files import entries, files_by_stem, named
from vitruv.formats.near_misses import near_miss_warnings
from vitruv.formats.numpy_files import Loaded, read_numbers
from vitruv.harness import MEMORY, Case, Found, Reading, Record, Result, Status, Trial
from vitruv.harness.panels import thinned
from vitruv.protocols.motion.draws import Draws, once_for_draws
from vitruv.protocols.motion.encoding import Need, embedded_records, start_encoders
from vitruv.protocols.motion.layouts.seed_layout import SeedLayout
from vitruv.protocols.motion.plausibility import Build, unlikeness
from vitruv.protocols.motion.seeds import known_seeds, places_by_pred, seed_places
from vitruv.protocols.motion.shapes import ShapeError

if TYPE_CHECKING:
    from vitruv.protocols.motion.encoders import Encoders

MOST_WATCHED = 128
"""How many cases tell whether a seed's motions are plausible."""

Gallery = tuple[str, str, Any]
"""One embedding of the ground truth: its case, its gallery, and what was drawn of the case."""


@dataclass(frozen=True)
class Saved:
    """A trial's data."""

    draw: Any = None
    motion: Array | None = None
    """Where it is not the trial's own file."""
    tensor: Any = field(default=None, compare=False)
    """The same motion where the caller holds it, such as on a GPU."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Further arrays or files, by name."""


@dataclass
class Motion:
    """A prediction that is read and checked."""

    features: Array
    """The frames that are scored. Joints stay joints if no encoder reads them."""
    encoded: ArrayLike | None = None
    """What the encoder reads: the features, or the same in the caller's tensor. None if nothing is embedded."""


class MotionFolders(SeedLayout):
    galleries: ClassVar[tuple[str, ...]]
    draws_file: ClassVar[str] = ""
    other_entries: ClassVar[tuple[str, ...]] = ()
    """What else it reads in a seed's folder."""

    @abstractmethod
    def read_truths(self, protocol: Any) -> Mapping[str, Any]: ...

    @abstractmethod
    def need(self, protocol: Any) -> Need | None:
        """None if the motions can be scored with no encoder, and none is given."""

    @abstractmethod
    def read_motion(self, protocol: Any, trial: Trial[Any], record: Record) -> Motion | None:
        """None for a trial that it has failed in its `record`."""

    @abstractmethod
    def embed_galleries(
        self, protocol: Any, encoders: "Encoders", wanted: Sequence[tuple[str, Any]]
    ) -> dict[Gallery, Array]:
        """For each case and draw that is `wanted`, a row of every gallery."""

    @abstractmethod
    def true_build(self, protocol: Any, truth: Any) -> Build: ...

    def read_draws(self, protocol: Any, path: Path) -> Draws:
        return Draws()

    def default_draw(self, truth: Any) -> Any:
        return None

    def setting(self, draws: Sequence[Mapping[str, Any]], cases: Sequence[Case[Any]]) -> str:
        """What the seeds' draws amount to, for the signature."""
        return "default"

    def find_in(self, protocol: Any, folder: Path, seed: str) -> Iterator[Found]:
        for name, path in files_by_stem(folder, [".npy"]).items():
            yield Found(name, (path,), Saved(self.draw(protocol, name, seed)), seed)

    def suits(self, protocol: Any) -> bool:
        return bool(protocol.has_motions)

    def schedule(self, protocol: Any) -> list[Case[Any]]:
        truths = self.truths(protocol)
        if truths:
            self.encoders(protocol)
        return [Case(name, truth, getattr(truth, "cluster", "")) for name, truth in truths.items()]

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        folders, findings = places_by_pred(protocol)[int(seed)], protocol.findings
        if self.draws_file and place not in folders.values() and os.path.lexists(path := named(place, self.draws_file)):
            findings.problems.append(f"{path} belongs to no run. Put a {self.draws_file} in each run_* folder instead.")
        for name, folder in folders.items():
            if not os.path.isdir(folder):
                raise SetupError(f"--gt holds motions, so a run is a folder of <id>.npy, but {folder} is a file.")
            others = [entry.name.lower() for entry in entries(folder) if not entry.name.lower().endswith(".npy")]
            findings.warnings += near_miss_warnings(folder, "entry", others, [self.draws_file, *self.other_entries])
            yield Found("", seed=name)
            if protocol.options.real:
                yield from (Found(case.id, (), self.real(protocol, case.id, name), name) for case in cases)
            else:
                yield from self.find_in(protocol, folder, name)

    def real(self, protocol: Any, case: str, seed: str) -> Saved:
        """A trial's data under `--real`."""
        return Saved(self.draw(protocol, case, seed))

    def set_up(self, protocol: Any, cases: Sequence[Case[Any]], trials: Sequence[Trial[Any]]) -> None:
        super().set_up(protocol, cases, trials)
        by_seed: dict[str, list[Trial[Any]]] = {}
        for trial in trials:
            by_seed.setdefault(trial.seed, []).append(trial)
        for seed, own in by_seed.items():
            self._refuse_other_shapes(protocol, seed_places(protocol)[seed], own)
        drawn = [self.draws(protocol, seed).of_cases for seed in known_seeds(protocol)]
        counted = [own for seed, own in zip(known_seeds(protocol), drawn, strict=True) if own or seed in by_seed]
        protocol.findings.signature[protocol.draws_field] = self.setting(counted, cases)

    def hold(self, protocol: Any, trial: Trial[Any], values: Mapping[str, Any]) -> Saved:
        given = self.arrays(MEMORY, values)
        self.files(trial.case.id, given)
        extras = {key: given.array(key) for key in given if key != "motion"}
        tensor = values["motion"] if hasattr(values.get("motion"), "detach") else None
        return Saved(self.draw(protocol, trial.case.id, trial.seed), given.array("motion"), tensor, extras)

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        record = Record()
        with np.errstate(over="ignore", invalid="ignore"):
            motion = self.read_motion(protocol, trial, record)
        if motion is not None and motion.encoded is not None:
            record.facts["input"] = digest(motion.features)[:24]
        return Reading(motion, record)

    def record_settings(self, protocol: Any) -> object:
        encoders = self.encoders(protocol)
        switches = {name: value for name, value in protocol.options if isinstance(value, bool)}
        return encoders and encoders.identity, switches, protocol.is_cosine

    def embedded(self, protocol: Any, motions: Sequence[ArrayLike | None]) -> list[Record]:
        """A record for each of a batch's `Motion.encoded`."""
        encoders = self.encoders(protocol)
        if encoders is None or protocol.options.real:
            return [Record(values={"coverage": 1}) for _ in motions]
        return embedded_records(encoders, motions, protocol.is_cosine)

    def review(self, protocol: Any, results: Sequence[Result[Any]]) -> None:
        cases = list({result.case.id: result.case for result in results}.values())
        if any("embedding" in result.record.arrays for result in results):
            # Now, so that this slow step has its own progress bar. `check` embeds nothing.
            self.gallery(protocol, self.galleries[0], cases, results[0].seed)
        if protocol.context.inputs is not None:

            def setting() -> str:
                return self.setting([self.draws(protocol, seed).of_cases for seed in known_seeds(protocol)], cases)

            protocol.findings.signature[protocol.draws_field] = once_for_draws(protocol, "setting", setting)
        self._doubt_unlike_seeds(protocol, results)

    def gallery(self, protocol: Any, name: str, cases: Sequence[Case[Any]], seed: str) -> Array:
        def embed_all() -> dict[Gallery, Array]:
            encoders, seeds = self.encoders(protocol), known_seeds(protocol) or [seed]
            if protocol.context.only_previews and (need := self.need(protocol)):  # only now, for what was retrieved
                encoders = start_encoders(protocol, need)
            assert encoders is not None
            wanted = {(case.id, self.draw(protocol, case.id, own)): None for own in seeds for case in cases}
            return self.embed_galleries(protocol, encoders, list(wanted))

        rows = once_for_draws(protocol, "galleries", embed_all)
        return np.array([rows[case.id, name, self.draw(protocol, case.id, seed)] for case in cases])

    def embeddings(self, protocol: Any, results: Sequence[Result[Any]]) -> tuple[dict[str, Array], Array]:
        cases = [result.case for result in results]
        galleries = {name: self.gallery(protocol, name, cases, results[0].seed) for name in self.galleries}
        records = [result.record for result in results if "embedding" in result.record.arrays]
        # Equal motions must tie, and another batch may have rounded them differently.
        first: dict[str, Array] = {}
        motions = np.array([first.setdefault(record.facts["input"], record.arrays["embedding"]) for record in records])
        return galleries, motions.reshape(len(records), galleries[self.galleries[0]].shape[1])

    def truths(self, protocol: Any) -> Mapping[str, Any]:
        found: Mapping[str, Any] = protocol.context.resource("true motions", lambda: self.read_truths(protocol))()
        return found

    def encoders(self, protocol: Any) -> "Encoders | None":
        """None if none is needed, as for previews, or if the set-up has a fault there."""

        def start() -> "Encoders | None":
            with protocol.findings.gathering():
                if (need := self.need(protocol)) and not protocol.context.only_previews:
                    return start_encoders(protocol, need)
            return None

        found: Encoders | None = protocol.context.resource("encoders", start)()
        return found

    def draws(self, protocol: Any, seed: str) -> Draws:
        def make() -> Draws:
            if protocol.context.inputs is not None:
                drawn: Draws = protocol.context.inputs.draw(self.truths(protocol), seed)
                return drawn
            if self.draws_file and not protocol.context.in_memory:
                with protocol.findings.gathering():
                    return self.read_draws(protocol, named(seed_places(protocol)[seed], self.draws_file))
            return Draws()

        return once_for_draws(protocol, f"draws of {seed}", make)

    def draw(self, protocol: Any, case: str, seed: str) -> Any:
        """What the seed showed the generator of this case. None for one that is not scheduled."""
        drawn, truths = self.draws(protocol, seed).of_cases, self.truths(protocol)
        if case in drawn or case not in truths:
            return drawn.get(case)
        return self.default_draw(truths[case])

    def is_watched(self, protocol: Any, case: str) -> bool:
        return case in self._watched(protocol)

    def _watched(self, protocol: Any) -> set[str]:
        def choose() -> set[str]:
            names = sorted(self.truths(protocol))
            return {names[index] for index in thinned(len(names), MOST_WATCHED)}

        found: set[str] = protocol.context.resource("watched cases", choose)()
        return found

    def _refuse_other_shapes(self, protocol: Any, folder: Path, trials: Sequence[Trial[Any]]) -> None:
        """One motion of another shape is only a failed case."""
        faults = []
        for trial in trials:
            with suppress(BadFileError):
                try:
                    self.read(protocol, trial)
                except ShapeError as error:
                    faults.append(error)
                    continue
            return
        if len(faults) > 1:
            raise SetupError(self.refusal(folder, faults[0]))

    def refusal(self, folder: Path, fault: ShapeError) -> str:
        return f"No motion in {folder} has a shape that can be scored. {fault.brief}."

    def _doubt_unlike_seeds(self, protocol: Any, results: Sequence[Result[Any]]) -> None:
        builds: dict[str, list[Build]] = {}
        for result in results:
            if "build" in result.record.facts:
                builds.setdefault(result.seed, []).append(result.record.facts["build"])
        if not builds:
            return

        def measure() -> list[Build]:
            return [self.true_build(protocol, self.truths(protocol)[name]) for name in sorted(self._watched(protocol))]

        true = protocol.context.resource("true builds", measure)()
        if unlike := {seed: how for seed, found in builds.items() if (how := unlikeness(found, true))}:
            runs = listing(seed if "run_" in seed.lower() else f"seed {seed}" for seed in unlike)
            how = next(iter(unlike.values()))
            protocol.findings.doubt(f"The motions of {runs} are plainly unlike the ground truth: {how}")


def given_motion(trial: Trial[Any]) -> tuple[Path, Array]:
    """A trial's array, with the path that a complaint about it names."""
    if trial.data.motion is None:
        return trial.files[0], read_numbers(trial.files[0])
    return MEMORY, trial.data.motion


def checked_features(trial: Trial[Any], given: Array, features: Array, record: Record) -> Motion | None:
    """The prediction, from a trial's array and the features that were made of it, or None if either is not finite."""
    if not all_finite(given):
        record.status, record.reason = Status.NAN, "it is not finite"
        return None
    if np.may_share_memory(features, given):  # they were only cut, which the caller's tensor can be too
        tensor = trial.data.tensor
        return Motion(features, features if tensor is None else tensor[: len(features)].reshape(features.shape))
    if not all_finite(features):
        record.status = Status.NAN
        record.reason = "its features are not finite: a bone has no length, the hips coincide, or its values are huge"
        return None
    return Motion(features, features)


def require_frames(given: Loaded, key: str, motion: Array) -> Array:
    """For `Layout.files`."""
    if motion.dtype.kind not in "iuf" or not motion.ndim or not motion.size:
        raise BadFileError(given.path, f"`{key}` is {motion.dtype} of shape {motion.shape}, not frames of numbers")
    return motion
