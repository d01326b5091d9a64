"""Isolation in transformers with joint attention over text, latents and references, in that order.

The stock processors stay. Their one call of `scaled_dot_product_attention` is intercepted.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as attention
from torch.overrides import TorchFunctionMode

from vitruv.arrays import Bools, Ints
from vitruv.isolation.groups import LATENT, Groups
from vitruv.isolation.patching import overriding
from vitruv.isolation.steering import TEXT, Steering, attention_by_owner

PROBE_SIGMA = 0.75
"""Halfway through these models' steps the image is still mostly noise, so the probe waits for this noise level."""


class JointSteering(Steering):
    """A subclass supplies the layout and a decoder."""

    def __init__(self, pipe: Any, begin: Callable[[Steering], None], *, strict: bool) -> None:
        super().__init__(pipe, begin)
        modules = [module for module in pipe.transformer.modules() if hasattr(module, "set_processor")]
        self.layers = {module: index for index, module in enumerate(modules)}
        self.side = 2 * pipe.vae_scale_factor
        self.strict = strict
        self.regions: dict[int, Bools] = {}
        """Of the images in which some reference is isolated."""
        self._layout: object = None
        self._groups: dict[tuple[int, bytes], Groups] = {}

    @abstractmethod
    def read_layout(self, given: dict[str, Any]) -> tuple[tuple[int, int], list[int]]:
        """From the transformer's keywords: the latents' grid, and each reference's number of tokens."""

    @abstractmethod
    def decode(self, latents: Tensor) -> Tensor:
        """From float32 (batch, channels, rows, columns) of tokens."""

    def read_text(self, text: Tensor) -> tuple[Tensor, Ints]:
        """The embeddings that the transformer is to get, and each token's owner."""
        return text, np.full(text.shape[1], TEXT)

    @contextmanager
    def installed(self) -> Iterator[None]:
        with ExitStack() as undo:
            undo.enter_context(self.pipe.transformer.register_forward_pre_hook(self._before_pass, with_kwargs=True))
            for module, layer in self.layers.items():
                forward = torch.compiler.disable(partial(self._forward, layer, module.forward))  # type: ignore[no-untyped-call]
                undo.enter_context(overriding(module, "forward", forward))
            yield

    def isolate(self, image: int, regions: Bools) -> None:
        self._groups = {}
        if regions.any():
            self.regions[image] = regions
        else:
            self.regions.pop(image, None)

    def usual_probe_step(self) -> int:
        scheduler = self.pipe.scheduler
        noisier = int((scheduler.timesteps / scheduler.config.num_train_timesteps > PROBE_SIGMA).sum())
        return max(min(noisier, len(scheduler.timesteps) - 2), 0)

    def preview(self, sample: Tensor, velocity: Tensor, time: float) -> Tensor:
        return self.decode(self.unpacked(sample.float() - time * velocity.float()))

    def unpacked(self, latents: Tensor) -> Tensor:
        """(batch, tokens, channels) -> (batch, channels, rows, columns)."""
        return latents.transpose(1, 2).reshape(len(latents), -1, *self.grid)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _before_pass(self, _: Any, args: Any, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        grid, sizes = self.read_layout(given)
        images = len(given["hidden_states"])
        if (grid, sizes, images) != self._layout:
            self._layout, self.regions = None, {}
            self.grid, self.references = grid, [len(sizes)] * images
            self.begin(self)
            self._layout = grid, sizes, images
        text, text_owners = self.read_text(given["encoder_hidden_states"])
        image_owners = np.repeat([LATENT, *range(len(sizes))], [grid[0] * grid[1], *sizes])
        self._owners = np.concatenate([text_owners, image_owners])
        return args, given | {"encoder_hidden_states": text}

    def _forward(self, layer: int, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not self.regions and layer not in self.probed_layers:
            return forward(*args, **kwargs)
        with _Intercepting(partial(self._attend, layer)) as mode:
            result = forward(*args, **kwargs)
        if mode.calls != 1:  # the rule would be skipped without a sign
            raise RuntimeError(
                f"isolation needs one call of torch's scaled_dot_product_attention in each layer, and layer {layer} "
                f'made {mode.calls}. Call pipe.transformer.set_attention_backend("native") first'
            )
        return result

    def _attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, **more: Any
    ) -> Tensor:
        tokens = len(self._owners)
        if query.shape[2] != tokens or key.shape[2] != tokens:
            raise RuntimeError(f"isolation needs all {tokens} tokens in one attention call, and got {query.shape[2]}")
        if attn_mask is not None and attn_mask.shape[-2] != 1:
            raise ValueError("isolation cannot be combined with an `attention_mask` of your own. Leave that out")
        outs = []
        for image in range(len(query)):
            row = [tensor[image : image + 1] for tensor in (query, key, value)]
            padding = None if attn_mask is None else attn_mask.expand(len(query), -1, -1, -1)[image : image + 1]
            # The conditional pass comes first.
            if layer in self.probed_layers and layer not in self.probes.setdefault(image, {}):
                self.probes[image][layer] = self._probe(row[0], row[1], padding)
            if image in self.regions:
                outs.append(self._groups_of(image).attend(row[0], row[1], row[2], padding, **more))
            else:
                outs.append(attention(row[0], row[1], row[2], padding, **more))
        return outs[0] if len(outs) == 1 else torch.cat(outs)

    def _groups_of(self, image: int) -> Groups:
        key = image, self._owners.tobytes()  # the two passes of a step may differ in their text
        if key not in self._groups:
            self._groups[key] = Groups(self._owners, self.regions[image], strict=self.strict)
        return self._groups[key]

    def _probe(self, query: Tensor, key: Tensor, padding: Tensor | None) -> Tensor:
        latents = np.flatnonzero(self._owners == LATENT)
        queries = query[:, :, latents[0] : latents[-1] + 1]
        masses = attention_by_owner(queries, key, self._owners, self.references[0], padding)
        # By token, or else the largest reference would win every face.
        return masses / torch.from_numpy(np.bincount(self._owners[self._owners >= 0]))[:, None]


class _Intercepting(TorchFunctionMode):
    def __init__(self, attend: Callable[..., Tensor]) -> None:
        super().__init__()
        self._attend, self.calls = attend, 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is attention:
            self.calls += 1
            func = self._attend
        return func(*args, **kwargs or {})
