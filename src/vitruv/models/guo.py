"""The text and motion encoders of Guo et al. for HumanML3D and KIT-ML, from the user's checkpoint."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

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
            for name in (f"{MOVEMENT}.main.0.weight", f"{MOVEMENT}.main.3.weight"):
                state[name] = state[name].mT.flatten(1)  # for a window of whole frames, one after the other
            _fold(state, MOTION, [f"{MOTION}.input_emb", f"{MOVEMENT}.out_net"])
            _fold(state, TEXT, [f"{TEXT}.input_emb"])
            for name in [name for name in state if name.endswith(".hidden.weight")]:
                state[name] = state[name].T.contiguous().T  # the order in which BLAS is quickest with few rows
        super().__init__(state, runtime)

    def embed(self, motions: Sequence[ArrayLike], statistics: tuple[Array, Array] | None = None) -> Array:
        """(len(motions), D) from (L, features), standardised first by the mean and deviation, if they are given.

        The encoder reads whole groups of 4 frames, up to 196.
        """
        lengths = [min(len(motion) // STEP * STEP, LONGEST) for motion in motions]
        with self._runtime.running():
            x = torch.cat([self._tensor(motion[:length]) for motion, length in zip(motions, lengths, strict=True)])
            if statistics is not None:
                mean, std = map(self._tensor, statistics)
                x = x.sub_(mean).div_(std)
            # The convolutions are not masked. They see one step of the padding to 196 frames, and no more.
            halves = [min(length // 2 + 1, LONGEST // 2) for length in lengths]
            steps = [length // STEP for length in lengths]
            x = self._convolve(x[:, :-CONTACTS], f"{MOVEMENT}.main.0", lengths, halves)
            return self._summarise(MOTION, self._convolve(x, f"{MOVEMENT}.main.3", halves, steps), steps)

    def embed_words(self, vectors: Sequence[Array], classes: Sequence[Array]) -> Array:
        """(len(vectors), D) from each text's (n, 300) word vectors and (n) word classes."""
        with self._runtime.running():
            table = self._state[f"{TEXT}.pos_emb.weight"].T + self._state[f"{TEXT}.pos_emb.bias"]
            words = self._tensor(np.concatenate(vectors)) + table[self._indices(np.concatenate(classes))]
            return self._summarise(TEXT, words, [*map(len, vectors)])

    def _convolve(self, x: Tensor, layer: str, lengths: list[int], outputs: list[int]) -> Tensor:
        """A kernel of 4 at a stride of 2, over sequences that are joined end to end. Each has zeros around it."""
        owners = np.repeat(np.arange(len(lengths)), outputs)
        within = np.arange(len(owners)) - np.repeat(np.cumsum(outputs) - outputs, outputs)
        frames = 2 * within[:, None] + np.arange(-1, STEP - 1)
        is_inside = (frames >= 0) & (frames < np.take(lengths, owners)[:, None])
        rows = np.where(is_inside, frames + (np.cumsum(lengths) - lengths)[owners, None], len(x))
        windows = functional.pad(x, (0, 0, 0, 1)).index_select(0, self._indices(rows.ravel()))
        return functional.leaky_relu_(self._linear(windows.view(len(rows), -1), layer), SLOPE)

    def _summarise(self, side: str, x: Tensor, lengths: list[int]) -> Array:
        """The bidirectional GRU over sequences that are joined end to end, and the layers after it."""
        longest_first = np.argsort(lengths, kind="stable")[::-1]
        steps = np.arange(max(lengths))[:, None]
        is_active = steps < np.take(lengths, longest_first)
        by_step = x.index_select(0, self._indices(((np.cumsum(lengths) - lengths)[longest_first] + steps)[is_active]))
        finals = []
        for start, direction in zip(self._state[f"{side}.hidden"], DIRECTIONS, strict=True):
            inputs = torch.split(self._linear(by_step, f"{side}.{direction}"), is_active.sum(axis=1).tolist())
            hidden, gated = start.repeat(len(lengths), 1), 2 * start.shape[1]
            for given in inputs if direction == DIRECTIONS[0] else reversed(inputs):
                active = hidden[: len(given)]
                own = self._linear(active, f"{side}.{direction}.hidden")
                reset, update = own[:, :gated].add_(given[:, :gated]).sigmoid_().chunk(2, dim=1)
                # tanh(x) = 2 sigmoid(2x) - 1, which takes a third of the time.
                fresh = torch.addcmul(given[:, gated:], reset, own[:, gated:]).mul_(2).sigmoid_().mul_(2).sub_(1)
                torch.lerp(fresh, active, update, out=active)
            finals.append(hidden)
        x = self._linear(torch.cat(finals, dim=1)[self._indices(np.argsort(longest_first))], f"{side}.output_net.0")
        x = functional.leaky_relu_(self._norm(x, f"{side}.output_net.1"), SLOPE)
        return self._linear(x, f"{side}.output_net.3").cpu().numpy()

    def _indices(self, indices: Array) -> Tensor:
        return torch.from_numpy(indices.astype(np.int64)).to(self._runtime.device)


def _fold(state: dict[str, Tensor], side: str, before: Sequence[str]) -> None:
    """Nothing but linear layers lies `before` the GRU's input weights, nearest first, so one product does for all."""
    for direction in DIRECTIONS:
        weight, bias = (state.pop(f"{side}.gru.{kind}_ih_{direction}").numpy() for kind in ("weight", "bias"))
        for layer in before:
            inner = state[f"{layer}.weight"].double().numpy()
            weight, bias = weight @ inner, bias + weight @ state[f"{layer}.bias"].double().numpy()
        state[f"{side}.{direction}.weight"] = torch.from_numpy(weight).float()
        state[f"{side}.{direction}.bias"] = torch.from_numpy(bias).float()
        for kind in ("weight", "bias"):
            state[f"{side}.{direction}.hidden.{kind}"] = state.pop(f"{side}.gru.{kind}_hh_{direction}")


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
