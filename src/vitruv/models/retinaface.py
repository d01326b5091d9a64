"""RetinaFace with a MobileNet-0.25 body."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from vitruv.arrays import Array
from vitruv.formats.files import decoding
from vitruv.formats.images import Pixels
from vitruv.models.torch_runtime import Runtime, device_faults, read_state_dict

# These are the means of B, G and R, taken from R, G and B. The published numbers rest on that mismatch.
MEANS = (104.0, 117.0, 123.0)
STAGES = {"stage1": (2, 1, 2, 1, 2, 1), "stage2": (2, 1, 1, 1, 1, 1), "stage3": (2, 1)}
"""The stride of each block."""
ANCHOR_SIDES = {8: (16, 32), 16: (64, 128), 32: (256, 512)}
"""By the stride of each level."""
SSH_LAYERS = ("conv3X3", "conv5X5_1", "conv5X5_2", "conv7X7_2", "conv7x7_3")
LEAST_SCORE, MOST_OVERLAP = 0.8, 0.4
MOST_CANDIDATES, MOST_FACES = 5000, 750
PORTRAIT_SIDE, SCENE_SIDE = 640, 1024
"""For `find`: in a photo of one face, and in any other image."""


@dataclass(frozen=True)
class Faces:
    """By descending score, in pixels. Boxes may reach outside the image."""

    boxes: Array
    """(M, 4): x1, y1, x2, y2."""
    landmarks: Array
    """(M, 5, 2)."""
    scores: Array


@dataclass(frozen=True)
class _Layer:
    """A convolution with its batch norm folded in."""

    weight: Tensor
    bias: Tensor

    def linear(self, x: Tensor, stride: int = 1) -> Tensor:
        groups = x.shape[1] // self.weight.shape[1]
        return functional.conv2d(x, self.weight, self.bias, stride, self.weight.shape[-1] // 2, groups=groups)

    def __call__(self, x: Tensor, stride: int = 1) -> Tensor:
        return functional.leaky_relu_(self.linear(x, stride), 0.1)


class RetinaFace:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._runtime = runtime
        state = read_state_dict(path)

        def layer(prefix: str, at: int = 0) -> _Layer:
            gain, shift, mean, variance = (
                state[f"{prefix}.{at + 1}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
            )
            scale = gain / torch.sqrt(variance + 1e-5)
            weight = state[f"{prefix}.{at}.weight"] * scale[:, None, None, None]
            return _Layer(weight.contiguous(memory_format=torch.channels_last), shift - mean * scale)

        def head(kind: str, level: int) -> tuple[Tensor, Tensor]:
            return state[f"{kind}Head.{level}.conv1x1.weight"].flatten(1), state[f"{kind}Head.{level}.conv1x1.bias"]

        with decoding(path, "RetinaFace's MobileNet-0.25 weights"), device_faults():
            if not all(tensor.isfinite().all() for tensor in state.values()):
                raise ValueError("a weight is not finite")
            state = {name: tensor.to(runtime.device) for name, tensor in state.items()}
            self._stages: list[list[tuple[_Layer, int]]] = []
            for stage, strides in STAGES.items():
                self._stages.append(steps := [])
                for block, stride in enumerate(strides):
                    steps.append((layer(f"body.{stage}.{block}"), stride))
                    if (stage, block) != ("stage1", 0):
                        steps.append((layer(f"body.{stage}.{block}", at=3), 1))
            self._outputs = [layer(f"fpn.output{level}") for level in (1, 2, 3)]
            self._merges = [layer(f"fpn.merge{level}") for level in (1, 2)]
            self._contexts = [[layer(f"ssh{level}.{name}") for name in SSH_LAYERS] for level in (1, 2, 3)]
            self._heads = [[head(kind, level) for kind in ("Class", "Bbox", "Landmark")] for level in range(3)]
            self.detect(np.zeros((32, 32, 3), np.uint8))

    def find(self, pixels: Pixels, side: int = SCENE_SIDE, at_full_size: Faces | None = None) -> Faces:
        """The faces, looked for in a copy of at most `side` pixels: at full size, large ones are missed or doubled.

        `at_full_size` is the result of `detect`, if the caller has it.
        """
        factor = math.ceil(max(pixels.shape[:2]) / side)
        if factor > 1:
            found = self.detect(np.array(Image.fromarray(pixels).reduce(factor)))
            if len(found.boxes):
                return Faces(found.boxes * factor, found.landmarks * factor, found.scores)
        return at_full_size or self.detect(pixels)

    def detect(self, pixels: Pixels) -> Faces:
        """At the image's own resolution, as the official code does."""
        with self._runtime.running():
            image = torch.from_numpy(np.ascontiguousarray(pixels)).to(self._runtime.device)
            centred = image.float().sub_(image.new_tensor(MEANS, dtype=torch.float32))
            levels = self._features(centred[None].permute(0, 3, 1, 2))
            found = (
                torch.cat([self._candidates(level, features) for level, features in enumerate(levels)]).cpu().numpy()
            )
        found = found[np.argsort(found[:, 0], kind="stable")[::-1][:MOST_CANDIDATES]]
        found = found[suppress_overlaps(found[:, 1:5])]
        return Faces(found[:, 1:5], found[:, 5:].reshape(-1, 5, 2), found[:, 0])

    def _features(self, x: Tensor) -> list[Tensor]:
        levels = []
        for steps, output in zip(self._stages, self._outputs, strict=True):
            for step, stride in steps:
                x = step(x, stride)
            levels.append(output(x))
        for level in (1, 0):
            coarser = functional.interpolate(levels[level + 1], size=levels[level].shape[2:], mode="nearest")
            levels[level] = self._merges[level](levels[level].add_(coarser))
        features = []
        for x, (near, shared, middle, further, far) in zip(levels, self._contexts, strict=True):
            y = shared(x)
            features.append(torch.cat([near.linear(x), middle.linear(y), far.linear(further(y))], dim=1).relu_())
        return features

    def _candidates(self, level: int, features: Tensor) -> Tensor:
        """Score, box and landmarks of the few anchors that score enough. No other anchor is ever built."""
        (stride, sides), (classes, boxes, landmarks) = list(ANCHOR_SIDES.items())[level], self._heads[level]
        cells = features[0].permute(1, 2, 0)
        logits = torch.unflatten(functional.linear(cells, *classes), -1, (2, 2))
        scores = torch.sigmoid(logits[..., 1] - logits[..., 0])
        row, column, anchor = torch.nonzero(scores > LEAST_SCORE, as_tuple=True)

        def offsets(head: tuple[Tensor, Tensor]) -> Tensor:
            both = torch.unflatten(functional.linear(cells[row, column], *head), -1, (2, -1, 2))
            return both[torch.arange(len(anchor), device=anchor.device), anchor]

        side = features.new_tensor(sides)[anchor, None]
        centre = (torch.stack([column, row], dim=1).float() + 0.5) * stride
        shift, growth = offsets(boxes).unbind(1)
        middle, half = centre + 0.1 * side * shift, side * torch.exp(0.2 * growth) / 2
        points = centre[:, None] + 0.1 * side[:, None] * offsets(landmarks)
        return torch.cat([scores[row, column, anchor, None], middle - half, middle + half, points.flatten(1)], dim=1)


def suppress_overlaps(boxes: Array) -> list[int]:
    """Greedy non-maximum suppression of boxes that come best first. Both ends of a side count as pixels."""
    areas = (boxes[:, 2:] - boxes[:, :2] + 1).prod(axis=1)
    kept: list[int] = []
    rest = np.arange(len(boxes))
    while len(rest) and len(kept) < MOST_FACES:
        best, rest = rest[0], rest[1:]
        kept.append(int(best))
        sides = np.minimum(boxes[best, 2:], boxes[rest, 2:]) - np.maximum(boxes[best, :2], boxes[rest, :2]) + 1
        shared = np.maximum(sides, 0).prod(axis=1)
        rest = rest[shared / (areas[best] + areas[rest] - shared) <= MOST_OVERLAP]
    return kept
