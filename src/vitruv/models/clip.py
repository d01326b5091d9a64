"""A CLIP model of transformers, with its own processor."""

import hashlib
import threading
from collections.abc import Sequence

import torch
import transformers
from PIL import Image

from vitruv.arrays import Array, all_finite
from vitruv.errors import SetupError
from vitruv.formats.images import Pixels
from vitruv.models.pretrained import loading, pinned
from vitruv.models.torch_runtime import Runtime

MOST_TOKENS = 77


class Clip:
    def __init__(self, name: str, runtime: Runtime) -> None:
        self._name, self._runtime = name, runtime
        self._tokenizing = threading.Lock()  # a fast tokenizer changes its own settings in each call
        # OpenAI's repository has no safetensors. `weights_only` lets its pickle run no code.
        safely = {"trust_remote_code": False, **pinned(name)}
        with loading("--clip", name, "a CLIP model"):
            self._processor = transformers.CLIPProcessor.from_pretrained(name, **safely)
            model, report = transformers.CLIPModel.from_pretrained(
                name, weights_only=True, dtype=torch.float32, output_loading_info=True, **safely
            )
            if report["missing_keys"]:  # transformers fills them in at random
                raise ValueError(f"it lacks weights such as {min(report['missing_keys'])}")
            state = hashlib.sha256(self._processor.image_processor.to_json_string().encode())
            for _, weight in sorted(model.state_dict().items()):
                state.update(weight.contiguous().numpy())
            self._model = model.eval().requires_grad_(False).to(runtime.device)
        self.sha256 = state.hexdigest()
        """Of the weights and the image transform, wherever they were loaded from."""

    def embed_images(self, images: Sequence[Pixels]) -> Array:
        """(len(images), D), not normalised."""
        inputs = self._processor.image_processor([Image.fromarray(pixels) for pixels in images], return_tensors="pt")
        with self._runtime.running(), self._runtime.fast_linear():
            pooled = self._model.vision_model(inputs["pixel_values"].to(self._runtime.device)).pooler_output
            return self._checked(self._model.visual_projection(pooled))

    def embed_texts(self, texts: Sequence[str]) -> Array:
        with self._tokenizing:
            inputs = self._processor.tokenizer(
                list(texts), padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt"
            )
        with self._runtime.running(), self._runtime.fast_linear():
            tokens = {key: inputs[key].to(self._runtime.device) for key in ("input_ids", "attention_mask")}
            return self._checked(self._model.text_projection(self._model.text_model(**tokens).pooler_output))

    def _checked(self, embeddings: torch.Tensor) -> Array:
        found = embeddings.cpu().numpy()
        if not (all_finite(found) and found.any(axis=1).all()):
            raise SetupError(f"--clip {self._name} gives embeddings that are zero or not finite. Fetch it again.")
        return found
