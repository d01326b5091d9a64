"""What `isolate` and `isolate_implicitly` need from a model. Each family of pipelines has a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as attention

from vitruv.arrays import Bools, Ints

TEXT = -1
"""The owner of a token that belongs to no reference. References count from 0."""


class Steering(ABC):
    """Hooks on one pipeline. `begin` is called once the layout of a call is known, before its first step."""

    side: int
    """Of a token, in pixels."""
    layers: dict[Any, int]
    """The attention modules, numbered in the order in which they run."""
    grid: tuple[int, int]
    references: list[int]
    """For each image of the batch, the number of its input images."""

    def __init__(self, pipe: Any, begin: Callable[["Steering"], None]) -> None:
        self.pipe, self.begin = pipe, begin
        self.probed_layers: Container[int] = ()
        self.probes: dict[int, dict[int, Tensor]] = {}
        """By image and layer, the attention that each latent gives each reference: (references, latents)."""

    @abstractmethod
    def installed(self) -> AbstractContextManager[object]:
        """Puts the hooks in, and takes them out again."""

    @abstractmethod
    def isolate(self, image: int, regions: Bools) -> None:
        """From the next pass on: (references, rows, columns) of tokens. An empty region isolates nothing."""

    @abstractmethod
    def usual_probe_step(self) -> int:
        """From 0, for the scheduler's present steps."""

    @abstractmethod
    def preview(self, sample: Tensor, velocity: Tensor, time: float) -> Tensor:
        """The decoded estimate of the finished images, from what the scheduler is given. `time` is in 0..1."""

    def as_start(self, sample: Tensor) -> Tensor:
        """What the scheduler was given, in the form of the pipeline's `latents`."""
        return sample

    def in_pixels(self, tokens: Bools) -> Bools:
        return tokens.repeat(self.side, axis=1).repeat(self.side, axis=2)


def attention_by_owner(queries: Tensor, keys: Tensor, owners: Ints, references: int, mask: Any = None) -> Tensor:
    """The attention that each query gives each reference's keys, as a mean over heads: (references, queries).

    Values that mark each key's owner add up the weights, so the matrix of all weights is never made.
    """
    queries, keys, width = queries.float(), keys.float(), keys.shape[3]
    owner_of_key = torch.as_tensor(owners, device=keys.device)[:, None]
    masses = []
    for first in range(0, references, width):  # the fused kernels want values as wide as the keys
        marks = owner_of_key == torch.arange(first, first + width, device=keys.device)
        masses.append(attention(queries, keys, marks.float().expand_as(keys).contiguous(), mask)[0].mean(dim=0))
    return torch.cat(masses, dim=1).T[:references].cpu()
