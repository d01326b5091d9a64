"""Face embeddings from an ONNX model: by onnxruntime on the CPU, and by torch on a GPU."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from vitruv.arrays import Array, all_finite
from vitruv.errors import BadFileError, SetupError, listing
from vitruv.formats.files import decoding
from vitruv.formats.images import Pixels
from vitruv.models.face_crops import SIDE
from vitruv.models.onnx_in_torch import TorchGraph
from vitruv.models.torch_runtime import Runtime

CPU_BATCH, GPU_BATCH = 8, 64
SCALINGS = {
    "raw": (0, 1),
    "unit": (0, 255),
    "arcface": (127.5, 127.5),
    "imagenet": (255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])),
}
"""What is subtracted from RGB values in 0..255, and what they are then divided by."""

# The variable that `import vitruv` sets comes too late in a program that has loaded onnxruntime before.
onnxruntime.disable_telemetry_events()


class FaceEmbedder:
    def __init__(self, path: Path, runtime: Runtime | None = None, scaling: str = "auto") -> None:
        """`scaling` is how aligned crops are fed: `auto`, or one of `SCALINGS`, perhaps followed by `-bgr`."""
        if scaling != "auto" and scaling.removesuffix("-bgr") not in SCALINGS:
            raise SetupError(f"An embedder's input is auto, or one of {listing(SCALINGS)}, perhaps with -bgr.")
        self._path = path
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        settings.log_severity_level = 4  # ArcFace's files declare an output batch of 1, and warn of every other
        with decoding(path, f"an ONNX model from (batch, 3, {SIDE}, {SIDE}) float32 to (batch, D)"):
            content = path.read_bytes()  # from bytes, so that the hash of this one file covers every weight
            self._session = onnxruntime.InferenceSession(content, settings, ["CPUExecutionProvider"])
            graph = onnx.load_model_from_string(content).graph
            (self._input,) = self._session.get_inputs()
            fixed = self._input.shape[0]
            self._fixed_batch = fixed if isinstance(fixed, int) and fixed > 0 else None
            self.scaling = _guessed_scaling(graph) if scaling == "auto" else scaling
            noise = np.random.default_rng(0).integers(256, size=(self._fixed_batch or 2, SIDE, SIDE, 3), dtype=np.uint8)
            probe = _scaled(list(noise), self.scaling)
            expected = self._on_cpu(probe)
        self.width = expected.shape[1]
        self._run: Callable[[Array], Array] = self._on_cpu
        self._batch = self._fixed_batch or CPU_BATCH
        if runtime and runtime.gpu is not None:
            try:
                self._run, self._batch = TorchGraph.checked(graph, runtime, probe, expected), GPU_BATCH
            except NotImplementedError as error:
                print(f"{path.name} runs on the CPU: {error}.", file=sys.stderr, flush=True)

    def embed(self, crops: Sequence[Pixels | None]) -> Array:
        """(len(crops), D) float32 from `crop_face`, fed in 0..1 as MultiHuman-Testbench does. None gives zeros."""
        return self._embed(crops, "unit")

    def embed_aligned(self, crops: Sequence[Pixels]) -> Array:
        """(len(crops), D) float32 from `align_face`, fed as the model was trained. Neither kind is normalised."""
        return self._embed(crops, self.scaling)

    def _embed(self, crops: Sequence[Pixels | None], scaling: str) -> Array:
        embeddings = np.zeros((len(crops), self.width), np.float32)
        present = [(index, crop) for index, crop in enumerate(crops) if crop is not None]
        for start in range(0, len(present), self._batch):
            rows, batch = zip(*present[start : start + self._batch], strict=True)
            embeddings[list(rows)] = self._run(_scaled(batch, scaling))
        if not all_finite(embeddings):
            raise BadFileError(self._path, "it gives embeddings that are not finite. Use another --embedder")
        return embeddings

    def _on_cpu(self, images: Array) -> Array:
        batch = np.zeros((self._fixed_batch or len(images), 3, SIDE, SIDE), np.float32)
        batch[: len(images)] = images
        outputs = self._session.run(None, {self._input.name: batch})
        return np.asarray(outputs[0]).reshape(len(batch), -1)[: len(images)]


def _scaled(crops: Sequence[Pixels], scaling: str) -> Array:
    """(len(crops), 3, 112, 112) float32."""
    shift, divisor = (np.float32(term).reshape(-1, 1, 1) for term in SCALINGS[scaling.removesuffix("-bgr")])
    images = (np.stack(crops).transpose(0, 3, 1, 2).astype(np.float32, order="C") - shift) / divisor
    return np.ascontiguousarray(images[:, ::-1] if scaling.endswith("-bgr") else images)


def _guessed_scaling(graph: onnx.GraphProto) -> str:
    """InsightFace's rule: a model that starts by subtracting and multiplying scales its own input."""
    names = [node.name for node in graph.node[:8]]
    subtracts = any(name.startswith(("Sub", "_minus")) for name in names)
    multiplies = any(name.startswith(("Mul", "_mul")) for name in names)
    return "raw" if subtracts and multiplies else "arcface"
