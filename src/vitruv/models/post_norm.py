"""The post-norm transformer encoder of torch, which InterCLIP and the ACTOR encoders are built on."""

from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vitruv.errors import BadFileError, SetupError, listing
from vitruv.models.layers import Layers, Shapes, size_of, with_biases


class PostNormLayers(Layers):
    def _encode(self, parts: Sequence[Tensor], wanted: Sequence[int], layers: Sequence[str], heads: int) -> Tensor:
        """Each sequence's output at its wanted position, which is all that the last layer computes.

        The sequences are joined end to end, so nothing is padded.
        """
        x, lengths = torch.cat(list(parts)), [*map(len, parts)]
        for layer in layers:
            kept = [slice(at, at + 1) if layer == layers[-1] else slice(None) for at in wanted]
            attended, projected = [], self._linear(x, f"{layer}.self_attn.in_proj", "_")
            for part, rows in zip(torch.split(projected, lengths), kept, strict=True):
                queries, keys, values = part.view(1, len(part), 3, heads, -1).permute(2, 0, 3, 1, 4)
                mixed = functional.scaled_dot_product_attention(queries[:, :, rows], keys, values)
                attended.append(mixed[0].transpose(0, 1).flatten(1))
            if layer == layers[-1]:
                x = torch.cat([part[rows] for part, rows in zip(torch.split(x, lengths), kept, strict=True)])
            x = self._norm(self._linear(torch.cat(attended), f"{layer}.self_attn.out_proj").add_(x), f"{layer}.norm1")
            hidden = functional.gelu(self._linear(x, f"{layer}.linear1"))
            x = self._norm(self._linear(hidden, f"{layer}.linear2").add_(x), f"{layer}.norm2")
        return x


def find_layers(
    path: Path, model: str, state: Mapping[str, Tensor], prefix: str, width: int
) -> tuple[list[str], Shapes]:
    """The names of a transformer's layers, and the shapes that their tensors should have."""
    names = (f"{prefix}layers.{index}" for index in count())
    layers = list(takewhile(lambda layer: any(name.startswith(f"{layer}.") for name in state), names))
    inner = size_of(state, f"{prefix}layers.0.linear1.weight")
    own: Shapes = {"self_attn.in_proj_": (3 * width, width), "self_attn.out_proj.": (width, width)}
    own |= {"linear1.": (inner, width), "linear2.": (width, inner), "norm1.": (width,), "norm2.": (width,)}
    shapes = with_biases(
        {f"{layer}.{name}": shape for layer in layers or [f"{prefix}layers.0"] for name, shape in own.items()}
    )
    if layers and (others := [name for name in state if name.startswith(prefix) and name not in shapes]):
        raise BadFileError(path, f"it is not {model}, which has no {listing(others)}")
    return layers, shapes


def require_heads(path: Path, heads: int, width: int) -> None:
    if width % heads:
        raise SetupError(f"--heads {heads} does not divide the width of {path}, which is {width}.")


def sinusoids(positions: int, width: int) -> Tensor:
    angles = np.arange(positions)[:, None] * 10000.0 ** (-(np.arange(width) // 2 * 2) / width)
    return torch.from_numpy(np.where(np.arange(width) % 2, np.cos(angles), np.sin(angles))).float()
