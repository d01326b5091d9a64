"""The two evaluators of `text2motion`, as functions of a caption and of features that are not normalised."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array
from vitruv.digest import digest
from vitruv.errors import BadFileError
from vitruv.harness.contract.findings import Findings
from vitruv.models.guo import GuoEncoder
from vitruv.models.interclip import InterClip, clip_tokenizer
from vitruv.models.motion_checkpoints import read_checkpoint
from vitruv.models.torch_runtime import Runtime
from vitruv.protocols.motion.clips import Caption
from vitruv.protocols.motion.guo_files import read_statistics, read_vocabulary
from vitruv.protocols.motion.solo_features import DATASETS


class SoloEvaluator:
    def __init__(self, path: Path, runtime: Runtime, width: int, options: Any, findings: Findings) -> None:
        self._encoder = encoder = GuoEncoder(checkpoint := read_checkpoint(path), runtime)
        if checkpoint.features != width:
            raise BadFileError(
                path, f"it reads {checkpoint.features} features a frame, and {DATASETS[width].name} has {width}"
            )
        self.identity = {}
        with findings.gathering():
            self._mean, self._std = read_statistics(options.statistics, path, width, findings)
            self.identity["statistics"] = digest(np.array([self._mean, self._std], np.float32))
        with findings.gathering():
            self._vocabulary = read_vocabulary(options.glove, options.word_lists, path, encoder.word_width)
            self.identity["words"] = digest(self._vocabulary)

    def embed(self, motions: Sequence[Array]) -> Array:
        with np.errstate(over="ignore"):
            return self._encoder.embed([(motion - self._mean) / self._std for motion in motions])

    def tokenize(self, caption: Caption) -> Array:
        return self._vocabulary.encode(caption.tokens)

    def embed_tokens(self, texts: Sequence[Array]) -> Array:
        vectors = [self._vocabulary.vectors[text[:, 0]] for text in texts]
        return self._encoder.embed_words(vectors, [text[:, 1] for text in texts])


class PairEvaluator:
    def __init__(self, path: Path, runtime: Runtime, heads: int) -> None:
        self._encoder = InterClip(read_checkpoint(path), heads, runtime, with_text=True)
        self._tokenize = clip_tokenizer()
        self.identity = {"heads": str(heads)}

    def embed(self, motions: Sequence[Array]) -> Array:
        return self._encoder.embed(motions)

    def tokenize(self, caption: Caption) -> Array:
        return self._tokenize(caption.text)

    def embed_tokens(self, texts: Sequence[Array]) -> Array:
        return self._encoder.embed_tokens(np.array(texts))
