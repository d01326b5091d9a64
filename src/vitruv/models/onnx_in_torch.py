"""Running a convolutional ONNX graph with torch.

onnxruntime's usual package has no CUDA, and the one that has needs the very CUDA release that it was built for.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from vitruv.arrays import Array
from vitruv.models.torch_runtime import Runtime

TOLERANCE = 1e-3
"""Of the output's length. Sums in another order differ by a hundredth of that."""


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    padding = given.get("pads", [0, 0])[:2]
    return functional.conv2d(
        x, weight, bias, given.get("strides", 1), padding, given.get("dilations", 1), given.get("group", 1)
    )


def _normalise(x: Tensor, gain: Tensor, shift: Tensor, mean: Tensor, variance: Tensor, **given: Any) -> Tensor:
    return functional.batch_norm(x, mean, variance, gain, shift, eps=given.get("epsilon", 1e-5))


def _gemm(a: Tensor, b: Tensor, c: Tensor | float = 0, **given: Any) -> Tensor:
    product: Tensor = (a.T if given.get("transA") else a) @ (b.T if given.get("transB") else b)
    scaled: Tensor = given.get("alpha", 1) * product + given.get("beta", 1) * c
    return scaled


def _pooling(pool: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, **given: pool(x, given["kernel_shape"], given.get("strides", 1), given.get("pads", [0, 0])[:2])


def _reshape(x: Tensor, shape: list[int], **_: Any) -> Tensor:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)])


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": operator.add,
    "AveragePool": _pooling(functional.avg_pool2d),
    "BatchNormalization": _normalise,
    "Cast": lambda x, **_: x,  # every number is float32 here
    "Clip": lambda x, low=None, high=None, **given: x.clamp(given.get("min", low), given.get("max", high)),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolve,
    "Div": operator.truediv,
    "Dropout": lambda x, *_, **__: x,
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "Identity": lambda x: x,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "MatMul": torch.matmul,
    "MaxPool": _pooling(functional.max_pool2d),
    "Mul": operator.mul,
    "PRelu": lambda x, slope: functional.prelu(x, slope.flatten()),
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Sigmoid": torch.sigmoid,
    "Sub": operator.sub,
    "Tanh": torch.tanh,
    "Transpose": lambda x, perm: x.permute(perm),
}
"""What ArcFace, AdaFace and MobileFaceNet are made of. Rare attributes are ignored, which `checked` finds out."""


class TorchGraph:
    """A graph with one input, for a batch of any size, whatever size it declares."""

    def __init__(self, graph: onnx.GraphProto, runtime: Runtime) -> None:
        if unknown := {node.op_type for node in graph.node} - {*OPERATORS, "Constant"}:
            raise NotImplementedError(f"vitruv has no GPU code for its {', '.join(sorted(unknown))}")
        self._runtime = runtime
        tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._steps = []
        for node in graph.node:
            attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            if node.op_type == "Constant":
                tensors[node.output[0]] = attributes["value"]
            else:
                self._steps.append((OPERATORS[node.op_type], list(node.input), attributes, node.output[0]))
        self._constants: dict[str, Any] = {"": None}  # an optional input that is left out
        with runtime.running():
            for name, tensor in tensors.items():
                array = numpy_helper.to_array(tensor)
                is_weight = array.dtype.kind == "f" and array.ndim > 0
                self._constants[name] = self._on_device(array) if is_weight else array.tolist()
        (entry,) = (entry for entry in graph.input if entry.name not in tensors)
        self._input, self._output = entry.name, graph.output[0].name
        self._takes_any_batch = entry.type.tensor_type.shape.dim[0].dim_value <= 0
        self._last_use = {name: step for step, (_, inputs, _, _) in enumerate(self._steps) for name in inputs}

    @classmethod
    def checked(cls, graph: onnx.GraphProto, runtime: Runtime, probe: Array, expected: Array) -> "TorchGraph":
        """The graph, if it gives onnxruntime's answer on `probe`. Otherwise a `NotImplementedError` says why not."""
        try:
            model = cls(graph, runtime)
            error = np.linalg.norm(model(probe) - expected)
        except NotImplementedError:
            raise
        except (RuntimeError, LookupError, TypeError, ValueError, AttributeError) as fault:
            raise NotImplementedError(f"torch cannot run it ({str(fault)[:100]})") from None
        if not error <= TOLERANCE * np.linalg.norm(expected):
            raise NotImplementedError("torch and onnxruntime give different embeddings")
        return model

    def __call__(self, images: Array) -> Array:
        """(N, 3, H, W) -> (N, D)."""
        with self._runtime.running():
            batch = self._on_device(images)
            output = self._forward(batch) if self._takes_any_batch else torch.vmap(self._forward)(batch[:, None])
            return output.reshape(len(images), -1).cpu().numpy()

    def _on_device(self, array: Array) -> Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(self._runtime.device)

    def _forward(self, batch: Tensor) -> Tensor:
        live = {self._input: batch}
        for step, (compute, inputs, attributes, output) in enumerate(self._steps):
            operands = [live[name] if name in live else self._constants[name] for name in inputs]
            live[output] = compute(*operands, **attributes)
            for name in inputs:  # a ResNet-100 would keep 6 GB of activations for a batch
                if self._last_use[name] == step and name != self._output:
                    live.pop(name, None)
        return live[self._output]
