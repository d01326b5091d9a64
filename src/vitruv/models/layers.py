"""A network as its checkpoint's tensors, by name."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vitruv.arrays import ArrayLike
from vitruv.errors import BadFileError
from vitruv.models.torch_runtime import Runtime

Shapes = dict[str, tuple[int, ...]]


class Layers:
    def __init__(self, state: Mapping[str, Tensor], runtime: Runtime) -> None:
        with runtime.running():  # a GPU may have no room even for the weights
            self._state = {name: tensor.to(runtime.device) for name, tensor in state.items()}
        self._runtime = runtime

    def _tensor(self, values: ArrayLike) -> Tensor:
        """In float32 on the network's device. A tensor that is there already is not copied."""
        if isinstance(values, Tensor):
            return values.detach().to(self._runtime.device, torch.float32)
        with np.errstate(over="ignore"):
            return torch.from_numpy(np.array(values, np.float32)).to(self._runtime.device)

    def _linear(self, x: Tensor, name: str, joint: str = ".") -> Tensor:
        weight, bias = self._state[f"{name}{joint}weight"], self._state[f"{name}{joint}bias"]
        if x.device.type != "cpu":
            return functional.linear(x, weight, bias)
        # NumPy's BLAS is about 1.4 times as fast as torch's, where that is MKL on an AMD processor.
        with np.errstate(over="ignore", invalid="ignore"):
            return torch.from_numpy(x.numpy() @ weight.numpy().T).add_(bias)

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], self._state[f"{name}.weight"], self._state[f"{name}.bias"])


def size_of(state: Mapping[str, Tensor], name: str, axis: int = 0) -> int:
    """1 for a tensor that lacks the axis, which `require_shapes` then reports."""
    return state[name].shape[axis] if name in state and state[name].ndim > axis else 1


def with_biases(weights: Shapes) -> Shapes:
    """From each weight's shape, by its name up to `weight`."""
    biases = {f"{name}bias": shape[:1] for name, shape in weights.items()}
    return {f"{name}weight": shape for name, shape in weights.items()} | biases


def require_shapes(path: Path, model: str, state: Mapping[str, Tensor], shapes: Shapes) -> None:
    for name, shape in shapes.items():
        if name not in state or state[name].shape != shape or not state[name].isfinite().all():
            found = "absent" if name not in state else f"of shape {tuple(state[name].shape)}"
            raise BadFileError(path, f"it is not {model}: `{name}` is {found}, and should be finite, of shape {shape}")
