"""Attention over one row of OmniGen's batch: [padding][prefix: text and references][time token][latents].

The prefix never reads what follows it, and the latent queries fall into a few groups by the references that they may
read. Each group is one call of unmasked attention, so nothing is L x L, and a GPU can use flash attention.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as attention

from vitruv.arrays import Bools, Ints
from vitruv.isolation.steering import TEXT, attention_by_owner


class Row:
    """Tensors are (1, heads, tokens, head size)."""

    def __init__(self, mask: Tensor, latents: int, spans: Sequence[Sequence[int]], references: Sequence[int]) -> None:
        """`mask` is the row's stock one, (L, L). `references` says whose each span of image tokens is."""
        end = len(mask) - latents - 1
        self.prefix = slice(int(mask[-1].nonzero()[0]), end)
        self.references = max(references, default=-1) + 1
        self._prefix_mask = mask[self.prefix, self.prefix].bool()
        owners = np.full(end, TEXT)
        for (start, stop), reference in zip(spans, references, strict=True):
            owners[start:stop] = reference
        self._owners = owners[self.prefix]
        self._groups: list[tuple[Tensor, Tensor]] = []

    def isolate(self, regions: Bools) -> None:
        """From now on, latents read reference k only within `regions[k]`, unless that is empty: (references, h, w)."""
        self._groups = []
        if not self.references or not regions.any():
            return
        inside = regions.reshape(len(regions), -1)
        # The last line is the text's, which is what the index TEXT picks.
        reads = np.vstack([inside | ~inside.any(axis=1, keepdims=True), np.ones_like(inside[0])])
        patterns, groups = np.unique(reads.T, axis=0, return_inverse=True)
        for group, pattern in enumerate(patterns):
            queries, visible = 1 + np.flatnonzero(groups == group), np.flatnonzero(pattern[self._owners])
            self._groups.append((self._index(queries), self._index(visible)))

    def attend_prefix(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return attention(query, key, value, self._prefix_mask.to(query.device))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, prefix: Sequence[Tensor], out: Tensor) -> None:
        """Writes `out` for the time token and the latents, given their own tensors and the prefix's keys and values."""
        end = len(self._owners)
        keys, values = torch.cat([prefix[0], key], dim=2), torch.cat([prefix[1], value], dim=2)
        out[:, :, :1] = attention(query[:, :, :1], keys[:, :, : end + 1], values[:, :, : end + 1])
        if not self._groups:
            out[:, :, 1:] = attention(query[:, :, 1:], keys, values)
        for group in self._groups:
            queries, visible = (index.to(query.device) for index in group)  # the layers may be spread over GPUs
            # Only the group's part of the prefix is moved, up against the time token. The latents, far more, stay put.
            start = end - len(visible)
            keys[:, :, start:end], values[:, :, start:end] = (part.index_select(2, visible) for part in prefix)
            out[:, :, queries] = attention(query.index_select(2, queries), keys[:, :, start:], values[:, :, start:])

    def probe(self, query: Tensor, key: Tensor, prefix_key: Tensor) -> Tensor:
        """The attention that each latent gives each reference without isolation, as a mean over heads: (K, latents)."""
        owners = np.concatenate([self._owners, np.full(key.shape[2], TEXT)])
        return attention_by_owner(query[:, :, 1:], torch.cat([prefix_key, key], dim=2), owners, self.references)

    def _index(self, positions: Ints) -> Tensor:
        return torch.as_tensor(positions, dtype=torch.long, device=self._prefix_mask.device)
