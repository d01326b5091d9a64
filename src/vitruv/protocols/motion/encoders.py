"""Each benchmark's encoders, as functions of a caption and of features that are not normalised. They need torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array, ArrayLike
from vitruv.digest import digest, file_digest
from vitruv.errors import BadFileError, SetupError, remedy
from vitruv.models import actor, distilbert, interclip
from vitruv.models.guo import GuoEncoder
from vitruv.models.motion_checkpoints import Checkpoint, EncoderKind
from vitruv.models.torch_runtime import Runtime, read_state_dict
from vitruv.protocols.motion.clips import Caption
from vitruv.protocols.motion.encoder_files import near, read_guo_statistics, read_statistics, read_vocabulary
from vitruv.protocols.motion.solo_features import HUMANML3D, KIT

GPU_BATCH_FACTOR = 10
ACTOR_STATISTICS = {
    EncoderKind.TMR: "stats/humanml3d/guoh3dfeats/std.pt",
    EncoderKind.MOTIONFIX: "stats/humanml3d/amass_feats/std.pt",
    EncoderKind.MOTIONSTREAMER: "humanml3d_272/mean_std/Std.npy",
}


@dataclass(frozen=True)
class EncoderFiles:
    """What an encoder needs besides its checkpoint. Each that is None is sought, or has its default."""

    heads: int | None = None
    statistics: Path | None = None
    glove: Path | None = None
    word_lists: Path | None = None
    text_model: str | None = None


class Encoders:
    cpu_batch: int
    """How many motions keep a core busy and stay in its cache."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self.kind, self.features = checkpoint.kind, checkpoint.features
        self.batch_size = self.cpu_batch * (1 if runtime.gpu is None else GPU_BATCH_FACTOR)
        self.identity = {"encoder": file_digest(checkpoint.path) or ""}
        """The hashes and settings that an embedding depends on."""
        self.warnings: list[str] = []

    def motions(self, motions: Sequence[ArrayLike]) -> Array:
        return self._in_batches(self._motions, motions)

    def texts(self, tokenized: Sequence[Array]) -> Array:
        return self._in_batches(self._texts, tokenized)

    def tokenize(self, caption: Caption) -> Array:
        raise NotImplementedError

    def _motions(self, motions: Sequence[ArrayLike]) -> Array:
        raise NotImplementedError

    def _texts(self, tokenized: Sequence[Array]) -> Array:
        raise NotImplementedError

    def _in_batches(self, embed: Any, sequences: Sequence[ArrayLike]) -> Array:
        order = sorted(range(len(sequences)), key=lambda index: len(sequences[index]))  # so that little is padded
        batches = (order[start : start + self.batch_size] for start in range(0, len(order), self.batch_size))
        rows = np.concatenate([embed([sequences[index] for index in batch]) for batch in batches])
        return np.asarray(rows[np.argsort(order)])


class Guo(Encoders):
    cpu_batch = 128

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, files: EncoderFiles, with_text: bool) -> None:
        super().__init__(checkpoint, runtime)
        self._network, path, problems = GuoEncoder(checkpoint, runtime), checkpoint.path, list[str]()
        try:
            self._statistics = read_guo_statistics(files.statistics, path, self.features, self.warnings)
            self.identity["statistics"] = digest(np.array(self._statistics, np.float32))
        except SetupError as error:
            problems += error.problems
        try:
            if with_text:
                self._vocabulary = read_vocabulary(files.glove, files.word_lists, path, self._network.word_width)
                self.identity["words"] = digest(self._vocabulary)
        except SetupError as error:
            problems += error.problems
        if problems:
            raise SetupError(*problems)

    def tokenize(self, caption: Caption) -> Array:
        return self._vocabulary.encode(caption.tokens)

    def _motions(self, motions: Sequence[ArrayLike]) -> Array:
        return self._network.embed(motions, self._statistics)

    def _texts(self, tokenized: Sequence[Array]) -> Array:
        vectors = [self._vocabulary.vectors[text[:, 0]] for text in tokenized]
        return self._network.embed_words(vectors, [text[:, 1] for text in tokenized])


class InterClip(Encoders):
    cpu_batch = 6

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, files: EncoderFiles, with_text: bool) -> None:
        super().__init__(checkpoint, runtime)
        heads = files.heads or interclip.HEADS
        self._network = interclip.InterClip(checkpoint, heads, runtime, with_text=with_text)
        self.identity["heads"] = str(heads)
        if with_text:
            self._tokenize = interclip.clip_tokenizer()

    def tokenize(self, caption: Caption) -> Array:
        return self._tokenize(caption.text)

    def _motions(self, motions: Sequence[ArrayLike]) -> Array:
        return self._network.embed(motions)

    def _texts(self, tokenized: Sequence[Array]) -> Array:
        return self._network.embed_tokens(np.array(tokenized))


class Actor(Encoders):
    cpu_batch = 12

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, files: EncoderFiles, with_text: bool) -> None:
        super().__init__(checkpoint, runtime)
        heads, place = files.heads or actor.HEADS, ACTOR_STATISTICS[self.kind]
        prefix = "motionencoder." if self.kind == EncoderKind.MOTIONSTREAMER else ""
        self._network = actor.ActorEncoder(checkpoint.path, checkpoint.state, heads, runtime, prefix)
        advice = f"The statistics of {self.kind} are {place}, with the mean beside it."
        with remedy(advice):
            path = files.statistics or near(checkpoint.path, "--statistics", [place], advice)
            self._statistics = read_statistics(path, self.features)
        self.identity |= {"heads": str(heads), "statistics": digest(np.array(self._statistics, np.float32))}
        if with_text:
            self._load_text_side(checkpoint, runtime, files.text_model or distilbert.DEFAULT, heads)

    def tokenize(self, caption: Caption) -> Array:
        return self._bert.tokenize(caption.text)

    def _load_text_side(self, checkpoint: Checkpoint, runtime: Runtime, name: str, heads: int) -> None:
        if self.kind == EncoderKind.MOTIONSTREAMER:
            path, state, prefix = checkpoint.path, checkpoint.state, "textencoder."
            inner = f"{prefix}text_model."
            weights = {key.removeprefix(inner): tensor for key, tensor in state.items() if key.startswith(inner)}
        else:
            path = checkpoint.path.with_name("text_encoder.pt")
            state, prefix, weights = read_state_dict(path), "", None
        self._text_network = actor.ActorEncoder(path, state, heads, runtime, prefix)
        if self._text_network.width != self._network.width:
            raise BadFileError(path, "its embeddings of text and of motion differ in width")
        self._bert = distilbert.DistilBert(name, runtime, weights)
        if self._bert.width != self._text_network.inputs:
            raise SetupError(
                f"--text-model {name} is {self._bert.width} wide, and {path} reads {self._text_network.inputs}. "
                "Give the text model that the encoder was trained with."
            )
        self.identity["words"] = digest(path, self._bert.identity)

    def _motions(self, motions: Sequence[ArrayLike]) -> Array:
        return self._network.embed(motions, self._statistics)

    def _texts(self, tokenized: Sequence[Array]) -> Array:
        return self._text_network.embed(self._bert.hidden_states(tokenized))


def load_encoders(checkpoint: Checkpoint, runtime: Runtime, files: EncoderFiles, *, with_text: bool) -> Encoders:
    if checkpoint.kind == EncoderKind.INTERCLIP:
        return InterClip(checkpoint, runtime, files, with_text)
    if checkpoint.kind in ACTOR_STATISTICS:
        return Actor(checkpoint, runtime, files, with_text)
    if checkpoint.kind == EncoderKind.GUO and checkpoint.features in (HUMANML3D, KIT):
        return Guo(checkpoint, runtime, files, with_text)
    raise BadFileError(checkpoint.path, f"it is {checkpoint.kind}, for {checkpoint.features} features a frame")
