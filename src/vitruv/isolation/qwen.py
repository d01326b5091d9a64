"""The adapter for Qwen-Image-Edit, whose vision-language encoder also puts each reference among the text."""

import math
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vitruv.arrays import Ints
from vitruv.isolation.joint import JointSteering
from vitruv.isolation.patching import overriding
from vitruv.isolation.steering import TEXT


@dataclass
class _Prompt:
    """One call of the pipeline's encoder."""

    embeddings: Tensor
    owners: Ints
    """Of the encoder's tokens. The pipeline drops the first of them, which are its instructions."""
    encode: Callable[[], Any]
    sealed: dict[tuple[int, ...], Tensor] = field(default_factory=dict)
    """The embeddings when no other token reads these references."""


class QwenSteering(JointSteering):
    @contextmanager
    def installed(self) -> Iterator[None]:
        self._prompts: deque[_Prompt] = deque(maxlen=2)  # a call has a prompt and may have a negative one
        with ExitStack() as undo:
            undo.enter_context(super().installed())
            if self.pipe.text_encoder is not None:
                noting = partial(self._encode_and_note, self.pipe.encode_prompt)
                undo.enter_context(overriding(self.pipe, "encode_prompt", noting))
            yield

    def read_layout(self, given: dict[str, Any]) -> tuple[tuple[int, int], list[int]]:
        (_, rows, columns), *references = given["img_shapes"][0]
        return (rows, columns), [math.prod(shape) for shape in references]

    def decode(self, latents: Tensor) -> Tensor:
        vae = self.pipe.vae
        mean, deviation = latents.new_tensor([vae.config.latents_mean, vae.config.latents_std]).view(2, -1, 1, 1, 1)
        frames = torch.pixel_shuffle(latents, 2).unsqueeze(2) * deviation + mean
        images: Tensor = vae.decode(frames.to(vae.dtype), return_dict=False)[0][:, :, 0]
        return images

    def read_text(self, text: Tensor) -> tuple[Tensor, Ints]:
        prompt = next((prompt for prompt in self._prompts if prompt.embeddings is text), None)
        if prompt is None:
            if self.regions:
                warnings.warn(
                    "These `prompt_embeds` were not encoded by this call, so any picture in them is not isolated. "
                    "Give `prompt` as text, to the pipeline that is being isolated.",
                    stacklevel=1,
                )
            return super().read_text(text)
        if self.strict and self.regions:
            text = torch.stack([self._sealed(prompt, image)[image] for image in range(len(text))])
        return text, prompt.owners[self.pipe.prompt_template_encode_start_idx :]

    def _encode_and_note(self, encode_prompt: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        encode, ids = partial(encode_prompt, *args, **kwargs), []
        encoder = self.pipe.text_encoder
        with encoder.register_forward_pre_hook(lambda _, __, given: ids.append(given["input_ids"]), with_kwargs=True):
            encoded = encode()
        if ids:  # with `prompt_embeds` the encoder does not run
            self._prompts.append(_Prompt(encoded[0], _pictures(ids[0][0], encoder.config.image_token_id), encode))
        return encoded

    def _sealed(self, prompt: _Prompt, image: int) -> Tensor:
        """Encoded again, because implicit assignment learns only midway which references are isolated."""
        if image not in self.regions:
            return prompt.embeddings
        isolated = tuple(np.flatnonzero(self.regions[image].any(axis=(1, 2))).tolist())
        if isolated not in prompt.sealed:
            model = self.pipe.text_encoder.model.language_model
            if model.config._attn_implementation not in ("sdpa", "eager"):  # the others take no mask of this kind
                raise RuntimeError('`strict` needs a text encoder that is loaded with attn_implementation="sdpa"')
            with model.register_forward_pre_hook(partial(_seal, prompt.owners, isolated), with_kwargs=True):
                prompt.sealed[isolated] = prompt.encode()[0]
        return prompt.sealed[isolated]


def _pictures(ids: Tensor, image_token: int) -> Ints:
    """Each token's owner: run k of the image token is reference k."""
    is_picture = (ids == image_token).cpu().numpy()
    starts = np.diff(is_picture.astype(int), prepend=0) == 1
    return np.where(is_picture, starts.cumsum() - 1, TEXT)


def _seal(owners: Ints, isolated: tuple[int, ...], _: Any, args: Any, given: dict[str, Any]) -> Any:
    """Gives the language model a causal mask in which only an isolated picture reads itself."""
    reads = np.tril((owners[:, None] == owners) | ~np.isin(owners, isolated))
    embeddings = given["inputs_embeds"]
    mask = torch.from_numpy(np.where(reads, 0, -np.inf)).to(embeddings)
    return args, given | {"attention_mask": mask[None, None]}
