"""`vitruv.MotionEncoder`: a benchmark's embeddings of motions and captions, for a program's own use."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vitruv.arrays import Array, ArrayLike, as_array
from vitruv.errors import SetupError, quoted
from vitruv.formats.destinations import user_path
from vitruv.models.extras import needing
from vitruv.protocols.motion.clips import Caption
from vitruv.protocols.motion.encoding import PAIR
from vitruv.protocols.motion.layouts.motionfix_files import WIDTH, pose_features
from vitruv.protocols.motion.shapes import ShapeError
from vitruv.protocols.motion.solo_dataset import STEP

PathLike = str | os.PathLike[str]


class MotionEncoder:
    """The evaluator of `text2motion`, `interedit` or `motionfix`. The arguments are those protocols' options.

    With `text=False` the text side is not loaded, so its files are not needed. MotionFix's evaluator has none.
    """

    def __init__(
        self,
        encoder: PathLike,
        *,
        device: str = "auto",
        text: bool = True,
        heads: int | None = None,
        statistics: PathLike | None = None,
        glove: PathLike | None = None,
        word_lists: PathLike | None = None,
        text_model: PathLike | None = None,
    ) -> None:
        with needing("models", "Embedding motions"):
            from vitruv.models.motion_checkpoints import EncoderKind, read_checkpoint
            from vitruv.models.torch_runtime import Runtime
            from vitruv.protocols.motion.encoders import EncoderFiles, load_encoders

        paths = [None if path is None else user_path(path) for path in (statistics, glove, word_lists)]
        files = EncoderFiles(heads, paths[0], paths[1], paths[2], None if text_model is None else str(text_model))
        checkpoint = read_checkpoint(user_path(encoder))
        self._has_text = text and checkpoint.kind != EncoderKind.MOTIONFIX
        self._reads_tags = checkpoint.kind == EncoderKind.GUO
        self._runtime = Runtime.choose(str(device), quiet=True)
        self._encoders = load_encoders(checkpoint, self._runtime, files, with_text=self._has_text)
        for warning in self._encoders.warnings:
            logging.getLogger("vitruv").warning("%s", warning)

    def embed(self, motions: Sequence[ArrayLike], lengths: Sequence[int] | None = None) -> Array:
        """(N, D) float32, from arrays or tensors in the form of predictions, not normalised.

        `motions` is a list, or one padded batch with its `lengths`.
        """
        if not len(motions) or (lengths is not None and len(lengths) != len(motions)):
            raise SetupError("`embed` takes one motion or more and, if `lengths` is given, a length for each.")
        if lengths is not None:
            motions = [motion[: int(length)] for motion, length in zip(motions, lengths, strict=True)]
        with self._runtime.settings():
            return self._encoders.motions([self._features(index, motion) for index, motion in enumerate(motions)])

    def embed_text(self, captions: Sequence[str]) -> Array:
        """(N, D) float32. Guo's encoder reads HumanML3D's tagged words, such as "a/DET man/NOUN walk/VERB"."""
        if not self._has_text:
            raise SetupError("This MotionEncoder has no text side.")
        if isinstance(captions, str) or not len(captions):
            raise SetupError("`embed_text` takes a list of one caption or more.")
        if self._reads_tags and (plain := [own for own in captions if not all("/" in word for word in own.split())]):
            raise SetupError(
                f"This encoder reads tagged words, such as 'a/DET man/NOUN walk/VERB', not {quoted(plain[0])}. "
                "They are the second field of HumanML3D's texts, and `tokens` in prompts.json."
            )
        with self._runtime.settings():
            return self._encoders.texts([self._encoders.tokenize(Caption(own, own)) for own in captions])

    def _features(self, index: int, given: ArrayLike) -> ArrayLike:
        width, motion = self._encoders.features, given if hasattr(given, "detach") else np.asarray(given)
        frame_shapes = [(2, PAIR // 2), (PAIR,)] if width == PAIR else [(width,)]
        fewest = STEP if self._reads_tags else 1
        if tuple(motion.shape[1:]) not in frame_shapes or len(motion) < fewest:
            wanted = f"(T, {', '.join(map(str, frame_shapes[0]))}) with T from {fewest} on"
            raise SetupError(str(ShapeError.of(Path(f"Motion {index}"), motion, wanted)))
        if width == WIDTH:
            return pose_features(as_array(motion))
        return motion.reshape(len(motion), *frame_shapes[0])
