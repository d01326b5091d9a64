"""The text and motion encoders of Guo et al. for HumanML3D and KIT-ML, from the user's checkpoint."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import rnn

from vitruv.arrays import Array, ArrayLike
from vitruv.models.layers import Layers, Shapes, require_shapes, size_of, with_biases
from vitruv.models.motion_checkpoints import GUO_PARTS, Checkpoint
from vitruv.models.torch_runtime import Runtime

MOVEMENT, MOTION, TEXT = GUO_PARTS
DIRECTIONS = ("l0", "l0_reverse")
CONTACTS, STEP, LONGEST, WORD_CLASSES, SLOPE = 4, 4, 196, 15, 0.2


class GuoEncoder(Layers):
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        state = checkpoint.state
        require_shapes(checkpoint.path, "the HumanML3D evaluator", state, shapes := _shapes(state))
        self.word_width = shapes[f"{TEXT}.pos_emb.weight"][0]
        state = {name: state[name] for name in shapes}
        with runtime.running():
            _fold(state, MOTION, [f"{MOTION}.input_emb", f"{MOVEMENT}.out_net"])
            _fold(state, TEXT, [f"{TEXT}.input_emb"])
        super().__init__(state, runtime)

    def embed(self, motions: Sequence[ArrayLike], statistics: tuple[Array, Array] | None = None) -> Array:
        """(len(motions), D) from (L, features), standardised first by the mean and deviation, if they are given.

        The encoder reads whole groups of 4 frames, up to 196.
        """
        lengths = [min(len(motion) // STEP * STEP, LONGEST) for motion in motions]
        with self._runtime.running(), self._runtime.fast_linear():
            rows = [self._tensor(motion[:length]) for motion, length in zip(motions, lengths, strict=True)]
            if statistics is not None:
                mean, std = map(self._tensor, statistics)
                rows = [(own - mean) / std for own in rows]
            padded = rnn.pad_sequence(rows, batch_first=True)[..., :-CONTACTS].mT
            # The convolutions are not masked. They see one step of the padding to 196 frames, and no more.
            x = functional.pad(padded, (0, min(STEP, LONGEST - max(lengths))))
            for layer in (f"{MOVEMENT}.main.0", f"{MOVEMENT}.main.3"):
                x = functional.conv1d(x, self._state[f"{layer}.weight"], self._state[f"{layer}.bias"], 2, 1)
                x = functional.leaky_relu_(x, SLOPE)
            return self._summarise(MOTION, x.permute(2, 0, 1), [length // STEP for length in lengths])

    def embed_words(self, vectors: Sequence[Array], classes: Sequence[Array]) -> Array:
        """(len(vectors), D) from each text's (n, 300) word vectors and (n) word classes."""
        with self._runtime.running(), self._runtime.fast_linear():
            words = rnn.pad_sequence([torch.from_numpy(text).float() for text in vectors]).to(self._runtime.device)
            kinds = rnn.pad_sequence([torch.from_numpy(text).long() for text in classes]).to(self._runtime.device)
            table = self._state[f"{TEXT}.pos_emb.weight"].T + self._state[f"{TEXT}.pos_emb.bias"]
            return self._summarise(TEXT, words + table[kinds], [*map(len, vectors)])

    def _summarise(self, side: str, padded: Tensor, lengths: list[int]) -> Array:
        """The bidirectional GRU over (steps, sequences, width), and the layers after it."""
        packed = rnn.pack_padded_sequence(padded, lengths, enforce_sorted=False)
        finals = []
        for start, direction in zip(self._state[f"{side}.hidden"], DIRECTIONS, strict=True):
            steps = torch.split(self._linear(packed.data, f"{side}.{direction}"), packed.batch_sizes.tolist())
            weight, bias = (self._state[f"{side}.gru.{kind}_hh_{direction}"] for kind in ("weight", "bias"))
            hidden, gated = start.repeat(len(lengths), 1), 2 * start.shape[1]
            for given in steps if direction == DIRECTIONS[0] else reversed(steps):
                active = hidden[: len(given)]
                own = functional.linear(active, weight, bias)
                reset, update = own[:, :gated].add_(given[:, :gated]).sigmoid_().chunk(2, dim=1)
                active.copy_(torch.addcmul(given[:, gated:], reset, own[:, gated:]).tanh_().lerp_(active, update))
            finals.append(hidden)
        x = self._linear(torch.cat(finals, dim=1)[packed.unsorted_indices], f"{side}.output_net.0")
        x = functional.leaky_relu_(self._norm(x, f"{side}.output_net.1"), SLOPE)
        return self._linear(x, f"{side}.output_net.3").cpu().numpy()


def _fold(state: dict[str, Tensor], side: str, before: Sequence[str]) -> None:
    """Nothing but linear layers lies `before` the GRU's input weights, nearest first, so one product does for all."""
    for direction in DIRECTIONS:
        weight, bias = (state.pop(f"{side}.gru.{kind}_ih_{direction}").numpy() for kind in ("weight", "bias"))
        for layer in before:
            inner = state[f"{layer}.weight"].double().numpy()
            weight, bias = weight @ inner, bias + weight @ state[f"{layer}.bias"].double().numpy()
        state[f"{side}.{direction}.weight"] = torch.from_numpy(weight).float()
        state[f"{side}.{direction}.bias"] = torch.from_numpy(bias).float()


def _shapes(state: dict[str, Tensor]) -> Shapes:
    def size(layer: str, axis: int = 0) -> int:
        return size_of(state, f"{layer}.weight", axis)

    first, second, words = size(f"{MOVEMENT}.main.0"), size(f"{MOVEMENT}.main.3"), size(f"{TEXT}.pos_emb")
    weights: Shapes = {
        f"{MOVEMENT}.main.0.": (first, size(f"{MOVEMENT}.main.0", 1), STEP),
        f"{MOVEMENT}.main.3.": (second, first, STEP),
        f"{MOVEMENT}.out_net.": (second, second),
        f"{TEXT}.pos_emb.": (words, WORD_CLASSES),
    }
    recurrent: Shapes = {}
    for side, inputs in ((MOTION, second), (TEXT, words)):
        width = size(f"{side}.input_emb")
        weights |= {f"{side}.input_emb.": (width, inputs), f"{side}.output_net.0.": (width, 2 * width)}
        weights |= {f"{side}.output_net.1.": (width,), f"{side}.output_net.3.": (size(f"{MOTION}.output_net.3"), width)}
        recurrent[f"{side}.hidden"] = (2, 1, width)
        for name in (f"{source}_{direction}" for source in ("ih", "hh") for direction in DIRECTIONS):
            recurrent |= {f"{side}.gru.weight_{name}": (3 * width, width), f"{side}.gru.bias_{name}": (3 * width,)}
    return with_biases(weights) | recurrent
