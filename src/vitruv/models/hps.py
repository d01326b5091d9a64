"""HPS v2.1: an OpenCLIP ViT-H-14, with its own image transform."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import open_clip
import torch
from torch import Tensor
from torch.nn import functional

from vitruv.arrays import Array, all_finite
from vitruv.errors import BadFileError
from vitruv.formats.files import decoding
from vitruv.formats.images import Pixels
from vitruv.models.torch_runtime import Runtime, device_faults, read_state_dict

SIDE = 224
MEAN = (0.48145466, 0.4578275, 0.40821073)
DEVIATION = (0.26862954, 0.26130258, 0.27577711)
IMAGE_WIDTH, IMAGE_LAYERS = 1280, 32


def transform(pixels: Pixels) -> Tensor:
    """(3, 224, 224). Unlike CLIP's transform it crops nothing: the longer side is fitted, and the rest is black."""
    scale = SIDE / max(pixels.shape[:2])
    height, width = (max(round(side * scale), 1) for side in pixels.shape[:2])
    image = torch.from_numpy(pixels).permute(2, 0, 1)[None].float().div_(255)
    if scale != 1:
        image = functional.interpolate(image, (height, width), mode="bicubic", antialias=True)
    left, top = (SIDE - width) // 2, (SIDE - height) // 2
    padded = functional.pad(image[0], (left, SIDE - width - left, top, SIDE - height - top))
    return (padded - padded.new_tensor(MEAN)[:, None, None]) / padded.new_tensor(DEVIATION)[:, None, None]


class Hps:
    transform = staticmethod(transform)

    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._path, self._runtime = path, runtime
        state = read_state_dict(path)
        with decoding(path, "an HPS v2 checkpoint, whose state dict has OpenCLIP's names"), device_faults():
            shape = _architecture(state)
            with torch.device("meta"):  # random initial weights would take longer than loading the real ones
                self._clip = open_clip.CLIP(**shape)
            self._clip.load_state_dict(state, assign=True)
        context = self._clip.context_length
        self._clip.attn_mask = torch.full((context, context), -torch.inf, dtype=torch.float32).triu_(1)
        with runtime.running(), torch.inference_mode(False):  # a GPU that is too full says so here
            self._clip.eval().requires_grad_(False).to(runtime.device)
        self.is_full_size = (shape["vision_cfg"]["width"], shape["vision_cfg"]["layers"]) == (IMAGE_WIDTH, IMAGE_LAYERS)

    def embed_images(self, images: Sequence[Tensor]) -> Array:
        """(len(images), D), from the outputs of `transform`."""
        with self._runtime.running(), self._runtime.fast_linear():
            return self._checked(self._clip.encode_image(torch.stack(list(images)).to(self._runtime.device)))

    def tokenize(self, prompts: Sequence[str]) -> Tensor:
        tokens: Tensor = self._tokenizer(list(prompts))
        return tokens

    def embed_tokens(self, tokens: Tensor) -> Array:
        """(len(tokens), D). Attention is causal, so the padding after the last end token is never computed."""
        clip = self._clip
        with self._runtime.running(), self._runtime.fast_linear():
            tokens = tokens.to(self._runtime.device)
            ends = tokens.argmax(dim=1)
            length = int(ends.max()) + 1
            x = clip.token_embedding(tokens[:, :length]) + clip.positional_embedding[:length]
            x = clip.transformer(x, attn_mask=clip.attn_mask[:length, :length])
            return self._checked(clip.ln_final(x[torch.arange(len(x), device=x.device), ends]) @ clip.text_projection)

    def require_vocabulary(self) -> None:
        if (found := self._clip.vocab_size) != (wanted := self._tokenizer.vocab_size):
            raise BadFileError(self._path, f"its vocabulary has {found:,} tokens, and CLIP's has {wanted:,}")

    @cached_property
    def _tokenizer(self) -> Any:
        return open_clip.SimpleTokenizer(context_length=self._clip.context_length)

    def _checked(self, embeddings: Tensor) -> Array:
        found = embeddings.cpu().numpy()
        if not (all_finite(found) and found.any(axis=1).all()):
            raise BadFileError(self._path, "it gives embeddings that are zero or not finite. Fetch it again")
        return found


def _architecture(state: Mapping[str, Tensor]) -> dict[str, Any]:
    """A checkpoint's shapes say everything but the number of heads."""

    def layers(prefix: str) -> int:
        return sum(name.startswith(f"{prefix}transformer.resblocks.") and name.endswith("ln_1.bias") for name in state)

    def heads(width: int) -> int:
        return 16 if width == IMAGE_WIDTH else max(width // 64, 2)

    image_width, _, patch, _ = state["visual.conv1.weight"].shape
    vocabulary, text_width = state["token_embedding.weight"].shape
    vision = {"layers": layers("visual."), "width": image_width, "head_width": image_width // heads(image_width)}
    text = {"layers": layers(""), "width": text_width, "heads": heads(text_width)}
    return {
        "embed_dim": state["text_projection"].shape[1],
        "vision_cfg": vision | {"image_size": SIDE, "patch_size": patch},
        "text_cfg": text | {"context_length": len(state["positional_embedding"]), "vocab_size": vocabulary},
    }
