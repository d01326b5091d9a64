"""InterGen's InterCLIP, from the user's checkpoint."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vitruv.arrays import Array, ArrayLike
from vitruv.models.extras import needing
from vitruv.models.layers import Shapes, require_shapes, size_of, with_biases
from vitruv.models.motion_checkpoints import Checkpoint
from vitruv.models.post_norm import PostNormLayers, find_layers, require_heads, sinusoids
from vitruv.models.torch_runtime import Runtime

MOTION, POSITIONS = "motion_encoder.", "motion_encoder.sequence_pos_encoder.pe"
INPUTS, CONTACTS = 516, 4
HEADS, LONGEST = 8, 2000
VOCABULARY, CONTEXT, TEXT_HEADS = 49408, 77, 8


class InterClip(PostNormLayers):
    def __init__(self, checkpoint: Checkpoint, heads: int, runtime: Runtime, *, with_text: bool = False) -> None:
        path, state = checkpoint.path, dict(checkpoint.state)
        width, out = size_of(state, f"{MOTION}embed_motion.weight"), size_of(state, f"{MOTION}out.weight")
        if POSITIONS not in state:
            state[POSITIONS] = sinusoids(LONGEST, width)
        self._motion_layers, shapes = find_layers(path, "InterCLIP", state, f"{MOTION}transformer.", width)
        ends: Shapes = {"embed_motion.": (width, INPUTS), "out_ln.": (width,), "out.": (out, width)}
        shapes |= with_biases({MOTION + name: shape for name, shape in ends.items()})
        shapes |= {f"{MOTION}query_token": (1, width), "latent_scale": (1,)}
        shapes[POSITIONS] = (max(size_of(state, POSITIONS), 301), width)
        if with_text:
            text = -(-size_of(state, "text_ln.weight") // TEXT_HEADS) * TEXT_HEADS
            self._text_layers, inner = find_layers(path, "InterCLIP", state, "textTransEncoder.", text)
            shapes |= {"token_embedding.weight": (VOCABULARY, text), "positional_embedding": (CONTEXT, text)}
            shapes |= inner | with_biases({"text_ln.": (text,), "out.": (out, text)})
        require_shapes(path, "InterCLIP", state, shapes)
        require_heads(path, heads, width)
        super().__init__({name: state[name] for name in shapes}, runtime)
        self._heads = heads

    def embed(self, motions: Sequence[ArrayLike]) -> Array:
        """(len(motions), D) from (L, 2, 262) features."""
        with self._runtime.running():
            frames = torch.cat([self._tensor(motion)[..., :-CONTACTS].flatten(1) for motion in motions])
            embedded = self._linear(frames, f"{MOTION}embed_motion")
            query, positions = self._state[f"{MOTION}query_token"], self._state[POSITIONS]
            parts = [
                torch.cat([query, part]) + positions[: len(part) + 1]
                for part in torch.split(embedded, [*map(len, motions)])
            ]
            x = self._encode(parts, [0] * len(parts), self._motion_layers, self._heads)
            return self._scaled(self._linear(self._norm(x, f"{MOTION}out_ln"), f"{MOTION}out"))

    def embed_tokens(self, tokens: Array) -> Array:
        """(N, D) from CLIP's (N, 77) ids. InterCLIP masks nothing, so the padding is read too."""
        with self._runtime.running():
            words = self._state["token_embedding.weight"][torch.from_numpy(tokens).long().to(self._runtime.device)]
            parts = list(words + self._state["positional_embedding"])
            x = self._encode(parts, tokens.argmax(axis=1).tolist(), self._text_layers, TEXT_HEADS)
            return self._scaled(self._linear(self._norm(x, "text_ln"), "out"))

    def _scaled(self, output: Tensor) -> Array:
        return (functional.normalize(output, eps=0) * self._state["latent_scale"]).cpu().numpy()


def clip_tokenizer() -> Callable[[str], Array]:
    """From a text to its 77 ids. A longer text is cut, and keeps its end token."""
    with needing("models", "Embedding captions with InterCLIP"):
        import open_clip
    tokenizer = open_clip.SimpleTokenizer(context_length=CONTEXT)
    return lambda text: np.asarray(tokenizer(text)[0])
