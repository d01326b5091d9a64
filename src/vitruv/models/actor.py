"""The ACTOR encoder, which MotionFix, TMR and MotionStreamer use for motion and for text."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from vitruv.arrays import Array, ArrayLike
from vitruv.models.layers import require_shapes, size_of, with_biases
from vitruv.models.post_norm import PostNormLayers, find_layers, require_heads, sinusoids
from vitruv.models.torch_runtime import Runtime

HEADS, TOKENS = 4, 2
MODEL = "an ACTOR encoder"
PROJECTIONS = ("projection", "skel_embedding", "projection.1")
AFTER_RELU = "projection.1"
"""MotionStreamer's text side has a ReLU at `projection.0`."""


class ActorEncoder(PostNormLayers):
    def __init__(self, path: Path, state: Mapping[str, Tensor], heads: int, runtime: Runtime, prefix: str = "") -> None:
        own = {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}
        self._projection = next((name for name in PROJECTIONS if f"{name}.weight" in own), PROJECTIONS[0])
        width = size_of(own, f"{self._projection}.weight")
        self.inputs = size_of(own, f"{self._projection}.weight", 1)
        self._layers, shapes = find_layers(path, MODEL, own, "seqTransEncoder.", width)
        shapes |= with_biases({f"{self._projection}.": (width, self.inputs)})
        if "mu_token" in own:
            require_shapes(path, MODEL, own, {"mu_token": (width,), "logvar_token": (width,)})
            own["tokens"] = torch.stack([own["mu_token"], own["logvar_token"]])
        shapes["tokens"] = (TOKENS, width)
        require_shapes(path, MODEL, own, shapes)
        require_heads(path, heads, width)
        super().__init__({name: own[name] for name in shapes} | {"positions": sinusoids(1024, width)}, runtime)
        self.width, self._heads = width, heads

    def embed(self, sequences: Sequence[ArrayLike], statistics: tuple[Array, Array] | None = None) -> Array:
        """(len(sequences), width) from (T, inputs), standardised first by the mean and deviation, if they are given."""
        lengths = [len(sequence) for sequence in sequences]
        with self._runtime.running():
            rows = torch.cat([self._tensor(sequence) for sequence in sequences])
            if statistics is not None:
                mean, std = map(self._tensor, statistics)
                rows = (rows - mean) / (std + 1e-12)
            if self._projection == AFTER_RELU:
                rows = rows.relu()
            positions = self._state["positions"]
            if max(lengths) + TOKENS > len(positions):
                positions = self._tensor(sinusoids(max(lengths) + TOKENS, self.width))
            parts = [
                torch.cat([self._state["tokens"], part]) + positions[: len(part) + TOKENS]
                for part in torch.split(self._linear(rows, self._projection), lengths)
            ]
            return self._encode(parts, [0] * len(parts), self._layers, self._heads).cpu().numpy()
