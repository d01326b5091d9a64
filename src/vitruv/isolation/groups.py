"""The isolation rule for a model in which text, latents and references all read each other.

Queries fall into a few groups by the keys that they may read. Each group is one call of attention without a mask, so
nothing is L x L, a GPU can use flash attention, and the pairs that the rule forbids cost nothing.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as attention

from vitruv.arrays import Bools, Ints
from vitruv.isolation.steering import TEXT

LATENT = -2


class Groups:
    def __init__(self, owners: Ints, regions: Bools, *, strict: bool) -> None:
        """`owners` has TEXT, LATENT or a reference for each token. `regions` is (references, rows, columns)."""
        inside = np.zeros((len(owners), len(regions)), bool)
        inside[owners == LATENT] = regions.reshape(len(regions), -1).T
        owners = np.where(np.isin(owners, np.flatnonzero(~inside.any(axis=0))), TEXT, owners)
        # Tokens of one owner in the same regions are alike, so the rule is worked out for a few kinds of token.
        kinds, kind_of_token = np.unique(np.column_stack([owners, inside]), axis=0, return_inverse=True)
        patterns, group_of_kind = np.unique(_reads(kinds[:, 0], kinds[:, 1:] > 0, strict), axis=0, return_inverse=True)
        self._groups: list[tuple[Tensor, Tensor | None]] = []
        for group, pattern in enumerate(patterns):
            queries = torch.from_numpy(np.flatnonzero(group_of_kind[kind_of_token] == group))
            keys = None if pattern.all() else torch.from_numpy(np.flatnonzero(pattern[kind_of_token]))
            self._groups.append((queries, keys))
        self._on_device: dict[torch.device, list[tuple[Tensor, Tensor | None]]] = {}

    def attend(self, query: Tensor, key: Tensor, value: Tensor, padding: Tensor | None = None, **more: Any) -> Tensor:
        """Tensors are (batch, heads, tokens, head size), and `padding` is a mask of keys, (batch, 1, 1, tokens)."""
        out = torch.empty_like(query)
        for queries, keys in self._indices(query.device):
            if keys is None:
                read = key, value, padding
            else:
                read = _gather(key, keys), _gather(value, keys), None if padding is None else padding[..., keys]
            out.index_copy_(2, queries, attention(_gather(query, queries), *read, **more).to(out.dtype))
        return out

    def _indices(self, device: torch.device) -> list[tuple[Tensor, Tensor | None]]:
        if device not in self._on_device:  # the layers may be spread over several GPUs
            self._on_device[device] = [
                (queries.to(device), None if keys is None else keys.to(device)) for queries, keys in self._groups
            ]
        return self._on_device[device]


def _reads(owners: Ints, inside: Bools, strict: bool) -> Bools:
    """Whether each token, as a query, reads each token as a key."""
    reads = np.ones((len(owners), len(owners)), bool)
    for token in np.flatnonzero(owners >= 0):
        own = (owners == owners[token]) | inside[:, owners[token]]
        reads[token] &= own | (owners == TEXT)
        reads[:, token] &= own if strict else own | (owners == TEXT)
    return reads


def _gather(tensor: Tensor, tokens: Tensor) -> Tensor:
    # In diffusers' tensors a token's heads lie together in memory, so this copies whole rows.
    return tensor.transpose(1, 2).index_select(1, tokens).transpose(1, 2)
