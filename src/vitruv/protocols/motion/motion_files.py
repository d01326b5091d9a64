"""Runs that are folders of motions: finding them, embedding them and their ground truth, and playing them back."""

import os
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
from pydantic import Field

from vitruv.arrays import Array, all_finite
from vitruv.cache import Cache
from vitruv.digest import digest, file_digest
from vitruv.errors import BadFileError, SetupError, listing, remedy
from vitruv.formats.files import files_by_stem, named
from vitruv.formats.numpy_files import read_numbers
from vitruv.harness import Case, Options, Record, Result, Status, Trial
from vitruv.harness.contract.settings import Device
from vitruv.harness.panels import MOST_FRAMES, Playback, Role, Track, thinned
from vitruv.models.extras import needing
from vitruv.protocols.motion.runs import Embeddings, RunFiles, valid_positions

if TYPE_CHECKING:
    from vitruv.models.torch_runtime import Runtime

Truth = TypeVar("Truth")
Draw = TypeVar("Draw")
Item = TypeVar("Item", bound=tuple[Any, ...])

GPU_BATCH_FACTOR = 10
JOINTS_ALONE = ((22, 3), (21, 3), (66,), (63,), (2, 22, 3), (2, 66), (132,))
INTERCLIP_ADVICE = (
    "--encoder is InterGen's eval_model/interclip.ckpt, which its prepare/download_evaluation_model.sh fetches."
)


class EncoderOptions(Options):
    encoder: Path | None = Field(None, description="InterCLIP's checkpoint, as .ckpt or .npz. Motion files need it.")
    heads: int = Field(8, ge=1, description="InterCLIP's attention heads, which its file does not hold. Default: 8.")
    device: Device = "auto"


@dataclass
class MotionFiles(RunFiles, Generic[Truth, Draw]):
    """A `Draw` is what one run showed the generator of one case."""

    draws_file: ClassVar[str]
    encoder_advice = INTERCLIP_ADVICE
    cpu_batch = 6

    draws: dict[str, dict[str, Draw]] = field(default_factory=dict)
    """By seed and case, as far as the run's file gives them."""

    @abstractmethod
    def load_encoder(self, path: Path, runtime: "Runtime") -> None: ...

    @abstractmethod
    def locate_run(self, seed: str, files: Mapping[str, Path], cases: Sequence[Case[Truth]]) -> list[Trial[Truth]]:
        """It also fills `draws[seed]`."""

    @abstractmethod
    def setting(self, runs: Sequence[Mapping[str, Draw]], cases: Sequence[Case[Truth]]) -> str:
        """What the draws amount to, for the signature."""

    @abstractmethod
    def read_prediction(self, trial: Trial[Truth]) -> Record:
        """A valid one has the array `features`, and the fact `build`."""

    @abstractmethod
    def embed(self, motions: Sequence[Array]) -> Array: ...

    @abstractmethod
    def embed_galleries(self, trials: Sequence[Trial[Truth]]) -> None: ...

    @abstractmethod
    def gallery_row(self, key: str, case: Case[Truth], seed: str) -> Array: ...

    @abstractmethod
    def unlikeness(self, builds: Sequence[Sequence[float]], truths: Sequence[Truth]) -> str | None: ...

    @abstractmethod
    def playbacks(self, trial: Trial[Truth], generated: Array | None) -> list[Playback]: ...

    def locate(self, cases: Sequence[Case[Truth]]) -> tuple[list[Trial[Truth]], str]:
        protocol, trials = self.protocol, []
        protocol.findings.problems += [
            f"{path} belongs to no run. Put a {self.draws_file} in each run_* folder instead."
            for given in protocol.options.pred
            if given not in protocol.runs.values() and os.path.lexists(path := named(given, self.draws_file))
        ]
        with protocol.findings.gathering():
            self._start_encoder()
        for seed, folder in protocol.runs.items():
            if not os.path.isdir(folder):
                raise SetupError(f"--gt holds motions, so a run is a folder of <id>.npy, but {folder} is a file.")
            files, self.draws[seed] = files_by_stem(folder, [".npy"]), {}
            protocol.warn_of_unscheduled(folder, files, cases)
            trials += self.locate_run(seed, files, cases)
        filled = {trial.seed for trial in trials if not trial.is_missing}
        return trials, self.setting([draws for seed, draws in self.draws.items() if draws or seed in filled], cases)

    def embed_truth(self, keys: Mapping[Item, str], embed: Callable[[list[Item]], Array]) -> dict[Item, Array]:
        """An item starts with its case's id. Items with one key are embedded once, so that they tie exactly."""
        protocol, examples = self.protocol, {key: item for item, key in keys.items()}
        found = protocol.cached_rows(
            Cache.of("motions", protocol.name, protocol.version, self.evaluator),
            list(examples),
            lambda batch: embed([examples[key] for key in batch]),
            protocol.batch_size,
            "Embedding the ground truth",
        )
        if broken := [examples[key][0] for key, row in found.items() if not all_finite(row) or not row.any()]:
            raise SetupError(
                f"{protocol.options.encoder} cannot embed the ground truth of {listing(broken)}.\n{self.encoder_advice}"
            )
        return {item: found[key] for item, key in keys.items()}

    def extract(self, trials: Sequence[Trial[Truth]], *, embeds: bool) -> list[Record]:
        records = [self.protocol.attempt(self.read_prediction, trial) for trial in trials]
        valid = [record for record in records if record.status == Status.OK]
        motions = [record.arrays.pop("features") for record in valid]
        for record, motion, row in zip(valid, motions, self.embed(motions), strict=True) if embeds and valid else ():
            if all_finite(row):
                record.arrays["embedding"], record.facts["input"] = row, digest(motion)[:24]
            else:
                record.status, record.reason = Status.NAN, "its values are so large that its embedding is not finite"
        return records

    def warn_of_unlike_runs(self, results: Sequence[Result[Truth]]) -> None:
        truths = list({result.case.id: result.case.truth for result in results}.values())
        builds: dict[str, list[list[float]]] = {}
        for result in results:
            if "build" in result.record.facts:
                builds.setdefault(result.seed, []).append(result.record.facts["build"])
        unlike = {seed: how for seed, found in builds.items() if (how := self.unlikeness(found, truths))}
        if unlike:
            runs, how = listing(self.protocol.runs[seed] for seed in unlike), next(iter(unlike.values()))
            self.protocol.findings.warnings.append(f"The motions in {runs} are plainly unlike the ground truth: {how}")

    def embeddings(self, results: Sequence[Result[Truth]]) -> Embeddings:
        seed, valid = results[0].seed, valid_positions(results)
        galleries = {
            key: np.array([self.gallery_row(key, result.case, seed) for result in results])
            for key in self.protocol.gallery_keys
        }
        # Equal motions must tie, and another batch may have rounded them differently.
        records, first = [results[position].record for position in valid], dict[str, Array]()
        motions = np.array([first.setdefault(record.facts["input"], record.arrays["embedding"]) for record in records])
        return Embeddings(seed, galleries, valid, motions.reshape(len(valid), next(iter(galleries.values())).shape[1]))

    def _start_encoder(self) -> None:
        protocol, options = self.protocol, self.protocol.options
        if options.encoder is None:
            raise SetupError(f"Scoring motions needs --encoder.\n{self.encoder_advice}")
        with needing("models", "Scoring motions"):
            from vitruv.models.torch_runtime import Runtime
        runtime = Runtime.start(options.device, protocol.cleanup)
        with remedy(self.encoder_advice):
            self.load_encoder(options.encoder, runtime)
        self.evaluator["encoder"] = file_digest(options.encoder) or ""
        protocol.batch_size = self.cpu_batch * (1 if runtime.gpu is None else GPU_BATCH_FACTOR)
        protocol.findings.signature |= {name: value[:12] for name, value in self.evaluator.items()}
        protocol.findings.details |= {"encoder": self.evaluator["encoder"], "device": str(runtime.device)}


def is_joints(motion: Array) -> bool:
    """MDM puts time last."""
    return motion.shape[1:] in JOINTS_ALONE or (motion.ndim == 3 and motion.shape[:2] in JOINTS_ALONE)


def read_features(path: Path, convert: Callable[[Array], Array]) -> Record:
    """A prediction's record, with what `convert` makes of its array as `features`."""
    motion = read_numbers(path)
    if is_joints(motion):
        raise BadFileError(path, f"{motion.shape} is joints alone, which lack the rotations that the encoder reads")
    features = convert(motion)
    if not all_finite(motion):
        return Record(Status.NAN, "it is not finite")
    if not all_finite(features):
        return Record(
            Status.NAN, "its features are not finite: the first frame's hips coincide, or its values are huge"
        )
    return Record(arrays={"features": features})


def playback(title: str, shown: Mapping[str, Array | None], bones: Sequence[tuple[int, int]], unit: str) -> Playback:
    """Each motion is (T, people, joints, 3), Y up. The first is the truth, and the second the generated one."""
    frames = thinned(max(len(joints) for joints in shown.values() if joints is not None), MOST_FRAMES)
    roles: tuple[Role, ...] = ("truth", "prediction")
    tracks = [
        Track.of(name, role, joints[frames[frames < len(joints)]], bones, len(frames))
        for (name, joints), role in zip(shown.items(), roles, strict=True)
        if joints is not None
    ]
    return Playback(title, frames.tolist(), tracks, "y", unit)
