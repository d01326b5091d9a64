"""Implicit region assignment: midway, find the faces, and give each to the reference that it attends to."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.ndimage import maximum_filter
from torch import Tensor

from vitruv.arrays import ArrayLike, Bools, Floats, Ints
from vitruv.formats.images import Pixels
from vitruv.isolation.adapters import steered
from vitruv.isolation.heads import head_tokens
from vitruv.isolation.patching import forked_randomness, overriding
from vitruv.isolation.pictures import to_pixels
from vitruv.isolation.regions import Detect, Segment, affinity, matched_masks, outline, token_masks
from vitruv.isolation.steering import Steering
from vitruv.metrics.identity import optimal_matching


@dataclass(frozen=True)
class Assignment:
    preview: Pixels
    """The estimate of the finished image, in which the faces were looked for."""
    proposals: Bools
    """(faces, height, width). With none, the image is the stock one."""
    affinity: Floats
    """(references, faces)."""
    matches: Ints
    """Each reference's face, or -1 if it stays unisolated."""

    @property
    def regions(self) -> Bools:
        """(references, height, width), as `isolate` takes them."""
        return matched_masks(self.proposals, self.matches)


class Assigned(NamedTuple):
    images: Any
    """As the pipeline returns them."""
    assignments: list[Assignment]


class _Probed(Exception):
    """Ends the first pass of a restart."""


def isolate_implicitly(
    pipe: Any,
    detect: Detect,
    segment: Segment | None = None,
    *,
    references: int | None = None,
    probe_step: int | None = None,
    layers: Sequence[int] | None = None,
    dilate: int = 1,
    match: Callable[[Floats], ArrayLike] = optimal_matching,
    restart: bool = False,
    cache: bool = True,
    strict: bool | None = None,
    **call: Any,
) -> Assigned:
    """`pipe(**call)`, with each reference isolated to the face that it is drawing at `probe_step`, from 0.

    Only the first `references` input images are people (default: all). `layers` are probed (default: all). A face's
    region is shaped like a head, or is what `segment` gives, and grows by `dilate` tokens. `restart` begins again from
    the same noise with the regions, in place of continuing. `cache` and `strict` are as for `isolate`.
    """
    assignments: list[Assignment] = []
    latents: list[Tensor] = []
    stock_step, done = pipe.scheduler.step, 0

    def begin(steering: Steering) -> None:
        nonlocal probe_step
        probe_step = _checked_step(steering, probe_step, restart)
        if (fewest := min(steering.references)) < (references or 1):
            raise ValueError(
                f"expected at least {references or 1} input images (`input_images` or `image`), got {fewest}"
            )
        steering.probed_layers = probed if done == probe_step else ()
        _apply(steering, assignments)

    def assign(preview: Pixels, probes: dict[int, Tensor]) -> Assignment:
        if segment is None:
            tokens = head_tokens(detect(preview), steering.grid, steering.side, dilate)
        else:
            tokens = token_masks(outline(preview, detect(preview), segment), steering.side)
            tokens = maximum_filter(tokens, 2 * dilate + 1, axes=(1, 2))
        probe = torch.stack(list(probes.values())).mean(dim=0)
        shares = affinity(probe[:references].reshape(-1, *steering.grid), tokens)
        return Assignment(preview, steering.in_pixels(tokens), shares, np.asarray(match(shares), dtype=np.intp))

    # The scheduler is handed the guided velocity. From the difference of two bfloat16 latents it would be far coarser.
    def step(velocity: Tensor, time: Tensor, sample: Tensor, **options: Any) -> Any:
        nonlocal done
        if not done:
            latents.append(steering.as_start(sample))
        if done == probe_step:
            decoded = steering.preview(sample, velocity, float(time) / pipe.scheduler.config.num_train_timesteps)
            previews = to_pixels(pipe.image_processor.postprocess(decoded, output_type="np"))
            assignments.extend(assign(preview, steering.probes.pop(image)) for image, preview in enumerate(previews))
            _apply(steering, assignments)
        done += 1
        steering.probed_layers = probed if done == probe_step else ()
        if restart and done - 1 == probe_step:
            raise _Probed
        return stock_step(velocity, time, sample, **options)

    with steered(pipe, begin, cache=cache, strict=strict) as steering, overriding(pipe.scheduler, "step", step):
        probed = set(steering.layers.values() if layers is None else layers)
        if not probed or not probed <= set(steering.layers.values()):
            raise ValueError(f"expected `layers` from 0 to {len(steering.layers) - 1}, got {layers}")
        if restart:
            with forked_randomness(pipe._execution_device), suppress(_Probed):
                pipe(**call)
            call["latents"] = latents[0]
        return Assigned(pipe(**call)[0], assignments)


def _checked_step(steering: Steering, given: int | None, restart: bool) -> int:
    steps = len(steering.pipe.scheduler.timesteps)
    latest = steps - 1 if restart else steps - 2
    step = min(steering.usual_probe_step(), latest) if given is None else given
    if not 0 <= step <= latest:
        raise ValueError(f"expected a `probe_step` from 0 that leaves some of {steps} steps to isolate, got {step}")
    return step


def _apply(steering: Steering, assignments: Sequence[Assignment]) -> None:
    for image, assignment in enumerate(assignments):
        tokens = assignment.regions[:, :: steering.side, :: steering.side]
        others = steering.references[image] - len(tokens)
        steering.isolate(image, np.pad(tokens, [(0, others), (0, 0), (0, 0)]))
