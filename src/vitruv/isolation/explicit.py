"""Isolation to regions that the user gives."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitruv.arrays import ArrayLike, Bools, as_floats
from vitruv.errors import counted
from vitruv.formats.poses import Pose
from vitruv.isolation.adapters import steered
from vitruv.isolation.omnigen import OmniGenSteering
from vitruv.isolation.regions import pixel_masks, token_masks
from vitruv.isolation.steering import Steering


@dataclass
class Isolated:
    """What the latest call within `isolate` used."""

    regions: Bools = field(default_factory=lambda: np.zeros((0, 0, 0), bool))
    """(input images, height, width), rounded to whole tokens."""

    @property
    def unisolated(self) -> list[int]:
        """The input images that every latent reads, from 0."""
        return [index for index, region in enumerate(self.regions) if not region.any()]


@contextmanager
def isolate(
    pipe: Any, regions: Sequence[ArrayLike | None] | Pose, *, cache: bool = True, strict: bool | None = None
) -> Iterator[Isolated]:
    """Within the block, only the latents in `regions[k]` read input image k.

    A region is a boolean mask of the output's size, or a box (left, top, right, bottom) in its pixels. None or an empty
    mask leaves an image unisolated. A pose gives its heads from left to right, and may have its picture as one more
    input image. `cache=False` saves the memory of OmniGen's prefix cache, and gives the same image more slowly.
    `strict` also hides the isolated images from the text. It is on by default for Qwen-Image-Edit.
    """
    used = Isolated()
    given = regions if isinstance(regions, Pose) else list(regions)

    def begin(steering: Steering) -> None:
        height, width = (steering.side * tokens for tokens in steering.grid)
        counts = set(steering.references)
        if isinstance(given, Pose):
            each = [*as_floats(given.head_boxes()).reshape(-1, 4) * (width, height, width, height)]
            if counts == {len(each) + 1}:
                each.append(None)
        else:
            each = given
        if wrong := counts - {len(each)}:
            raise ValueError(
                f"got {counted(len(each), 'region')} for {counted(min(wrong), 'input image')}. "
                "Give one each, with None for an image that is not to be isolated"
            )
        tokens = token_masks(pixel_masks(each, height, width), steering.side)
        used.regions = steering.in_pixels(tokens)
        if isinstance(steering, OmniGenSteering):
            steering.is_stock = not tokens.any()
        for image in range(len(steering.references)):
            steering.isolate(image, tokens)

    with steered(pipe, begin, cache=cache, strict=strict):
        yield used


@contextmanager
def cache_prefix(pipe: Any) -> Iterator[None]:
    """Within the block, OmniGen's prompt and references go through the model once a call, not once a step."""
    with steered(pipe, lambda _: None, cache=True, strict=None) as steering:
        if not isinstance(steering, OmniGenSteering):
            raise TypeError(f"expected diffusers' OmniGenPipeline, got {type(pipe).__name__}, which has no prefix")
        yield
