"""The adapter for OmniGen. It has a processor of its own, as that is what lets it cache the prefix."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from diffusers.models.embeddings import apply_rotary_emb
from torch import Tensor

from vitruv.arrays import Bools
from vitruv.isolation.patching import overriding, processing
from vitruv.isolation.sequence import Row
from vitruv.isolation.steering import Steering


class OmniGenSteering(Steering):
    """The transformer's hook, and the attention processor of all its layers.

    The model's own `forward` still runs, so offloading and adapters keep working. Once the prefix is cached, it is
    told that there is none.
    """

    images: int
    """The batch is this many conditional rows, as many negative ones and, given input images, as many image-only."""

    def __init__(self, pipe: Any, begin: Callable[[Steering], None], *, cache: bool) -> None:
        super().__init__(pipe, begin)
        self.layers = {block.self_attn: index for index, block in enumerate(pipe.transformer.layers)}
        self.side = pipe.vae_scale_factor * pipe.transformer.config.patch_size
        self.is_stock = False
        """Leaves all to the stock processors, whose rounding differs from ours."""
        self._stock = {attn: attn.processor for attn in self.layers}
        self._prompts: Sequence[str] = ()
        self._cache = cache
        self._forget()

    @contextmanager
    def installed(self) -> Iterator[None]:
        check_inputs = self.pipe.check_inputs

        def note_prompts(prompts: Sequence[str], *others: Any, **options: Any) -> None:
            check_inputs(prompts, *others, **options)
            self._prompts = prompts

        with (
            processing(dict.fromkeys(self.layers, self)),
            overriding(self.pipe, "check_inputs", note_prompts),
            self.pipe.transformer.register_forward_pre_hook(self.before_step, with_kwargs=True),
        ):
            try:
                yield
            finally:
                self._forget()

    def isolate(self, image: int, regions: Bools) -> None:
        if regions.any() and not self._knows_the_order:
            raise ValueError(
                "the transformer was called by another pipeline than the isolated one, so the order of the prompt's "
                "tags is unknown. Isolate the pipeline that you call"
            )
        for row in self.rows[image :: self.images]:
            row.isolate(regions)

    def usual_probe_step(self) -> int:
        return len(self.pipe.scheduler.timesteps) // 2

    def preview(self, sample: Tensor, velocity: Tensor, time: float) -> Tensor:
        vae, latents = self.pipe.vae, sample.float() + (1 - time) * velocity.float()
        images: Tensor = vae.decode((latents / vae.config.scaling_factor).to(vae.dtype), return_dict=False)[0]
        return images

    def _forget(self) -> None:
        self.rows: list[Row] = []
        self.probes = {}
        self._conditions: list[Tensor] = []
        self._prefixes: dict[int, list[list[Tensor]]] = {}

    def before_step(self, model: Any, args: Any, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        conditions = [given["input_ids"], given["attention_mask"], given["position_ids"], *given["input_img_latents"]]
        # Each call of the pipeline makes new tensors. Holding the last ones keeps their ids from being used again.
        if list(map(id, conditions)) != list(map(id, self._conditions)):
            self._forget()
            self._lay_out(given, model.config.patch_size)
            self.begin(self)
            self._conditions = conditions
        if self.is_stock:
            return args, given
        if len(self._prefixes) == len(self.layers):
            # The largest position, by which RoPE picks its factors, is among those that stay.
            given |= {"input_ids": None, "position_ids": given["position_ids"][:, self.rows[0].prefix.stop :]}
        return args, given | {"attention_mask": None}

    def __call__(self, attn: Any, hidden_states: Tensor, image_rotary_emb: Any = None, **more: Any) -> Any:
        if self.is_stock:
            return self._stock[attn](attn, hidden_states, image_rotary_emb=image_rotary_emb, **more)
        query, key, value = (
            project(hidden_states).unflatten(-1, (attn.heads, -1)).transpose(1, 2)
            for project in (attn.to_q, attn.to_k, attn.to_v)
        )
        query, key = (apply_rotary_emb(x, image_rotary_emb, use_real_unbind_dim=-2) for x in (query, key))
        out = torch.zeros_like(value)
        layer, tail = self.layers[attn], slice(-self.grid[0] * self.grid[1] - 1, None)
        has_prefix = hidden_states.shape[1] > -tail.start
        prefixes = [] if has_prefix else self._prefixes[layer]
        rows = zip(self.rows, *(x.split(1) for x in (query, key, value)), strict=True)
        for index, (row, *tensors) in enumerate(rows):
            if has_prefix:
                early = [x[:, :, row.prefix] for x in tensors]
                out[index : index + 1, :, row.prefix] = row.attend_prefix(*early)
                prefixes.append([x.clone() for x in early[1:]])  # a view would keep the latents' memory too
            q, k, v = (x[:, :, tail] for x in tensors)
            row.attend(q, k, v, prefixes[index], out[index : index + 1, :, tail])
            if layer in self.probed_layers and index < self.images:
                self.probes.setdefault(index, {})[layer] = row.probe(q, k, prefixes[index][0])
        if self._cache:
            self._prefixes[layer] = prefixes
        return attn.to_out[0](out.transpose(1, 2).flatten(2))

    def _lay_out(self, given: dict[str, Any], patch: int) -> None:
        count, _, height, width = given["hidden_states"].shape
        self.grid, spans = (height // patch, width // patch), given["input_image_sizes"]
        self.images = count // 3 if spans else count
        prompts, self._prompts = self._prompts, ()
        self._knows_the_order = bool(prompts)
        for index, mask in enumerate(given["attention_mask"]):
            own = spans.get(index, [])
            references = list(range(len(own)))
            if own and prompts and index < self.images:  # here they come in the order of the prompt's tags
                prompt = prompts[index * len(prompts) // self.images]
                references = [int(number) - 1 for number in re.findall(r"<\|image_(\d+)\|>", prompt)]
            self.rows.append(Row(mask, self.grid[0] * self.grid[1], own, references))
        self.references = [row.references for row in self.rows[: self.images]]
