"""DistilBERT's hidden states of a caption, which the text sides of TMR and MotionStreamer read."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import rnn

from vitruv.arrays import Array
from vitruv.digest import digest
from vitruv.errors import SetupError
from vitruv.models.extras import needing
from vitruv.models.pretrained import SAFELY, loading
from vitruv.models.torch_runtime import Runtime

DEFAULT, REVISION = "distilbert/distilbert-base-uncased", "12040accade4e8a0f71eabdb258fecc2e7e948be"


class DistilBert:
    def __init__(self, name: str, runtime: Runtime, weights: Mapping[str, Tensor] | None = None) -> None:
        """With `weights`, only the tokenizer and the configuration come from `name`."""
        with needing("models", "Embedding captions with DistilBERT"):
            from transformers import AutoConfig, AutoModel, AutoTokenizer
        source = {"revision": REVISION if name == DEFAULT else None, "trust_remote_code": False}
        # A new network draws its first weights from torch's generator, which is the trainer's too.
        with loading("--text-model", name, "DistilBERT"), torch.random.fork_rng(devices=[]):
            self._tokenizer = AutoTokenizer.from_pretrained(name, **source)
            if weights is None:
                model = AutoModel.from_pretrained(name, **source | SAFELY)
            else:
                model = AutoModel.from_config(AutoConfig.from_pretrained(name, **source))
        if weights is not None:
            for key, wanted in model.state_dict().items():
                if key not in weights or weights[key].shape != wanted.shape:
                    raise SetupError(
                        f"--text-model {name} is not the text model inside --encoder: they differ in `{key}`."
                    )
            model.load_state_dict(weights, strict=False)
        self.width: int = model.config.hidden_size
        self.identity = digest(
            self._tokenizer.get_vocab(), {key: tensor.float().numpy() for key, tensor in model.state_dict().items()}
        )
        with runtime.running():
            self._model = model.float().eval().to(runtime.device)
        self._runtime = runtime

    def tokenize(self, caption: str) -> Array:
        """The ids, special ones included. A caption beyond the model's positions is cut."""
        most = self._model.config.max_position_embeddings
        return np.array(self._tokenizer(caption, truncation=True, max_length=most)["input_ids"])

    def hidden_states(self, captions: Sequence[Array]) -> list[Tensor]:
        """(tokens, width) for each caption's ids."""
        with self._runtime.running(), self._runtime.fast_linear():
            ids = rnn.pad_sequence([torch.from_numpy(own) for own in captions], batch_first=True)
            mask = torch.arange(ids.shape[1]) < torch.tensor([len(own) for own in captions])[:, None]
            device = self._runtime.device
            states = self._model(input_ids=ids.to(device), attention_mask=mask.to(device)).last_hidden_state
            return [rows[: len(own)] for rows, own in zip(states, captions, strict=True)]
