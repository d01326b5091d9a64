"""Running torch models from several threads: the device, the precision and checkpoints."""

import os
import re
import shutil
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from vitruv.errors import BadFileError, IncompleteError, SetupError, counted
from vitruv.formats.numpy_files import Npz
from vitruv.formats.torch_files import read_torch

GPU_FAULT = re.compile(r"\b(CUDA|cuDNN) (driver )?error|CU(BLAS|DNN|SOLVER|FFT)_STATUS|unable to find an engine")
"""The libraries under torch raise plain RuntimeErrors."""
NO_MEMORY = re.compile(r"out of memory|_ALLOC(ATION)?_FAILED")


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    _turn: AbstractContextManager[Any] = field(default_factory=nullcontext)

    @classmethod
    def choose(cls, name: str, *, quiet: bool = False) -> "Runtime":
        """Choose the device, and say which it is."""
        device, remark = _choose_device(name)
        if not quiet:
            print(f"Device: {device}{remark}", file=sys.stderr, flush=True)
        return cls(device) if device.type == "cpu" else cls(device, threading.Lock())

    @classmethod
    def start(cls, name: str, cleanup: ExitStack, *, quiet: bool = False) -> "Runtime":
        """`choose`, with the `settings` in force until `cleanup` unwinds."""
        runtime = cls.choose(name, quiet=quiet)
        cleanup.enter_context(runtime.settings())
        return runtime

    @contextmanager
    def settings(self) -> Iterator[None]:
        """torch's process-wide settings, as scoring needs them."""
        with ExitStack() as undo:
            # Cases are what runs in parallel, so that no number depends on --jobs.
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
            if self.device.type != "cpu":
                for backend in (torch.backends.cuda.matmul, torch.backends.cudnn.conv):  # type: ignore[attr-defined]
                    undo.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
                    backend.fp32_precision = "ieee"  # TF32 keeps ten bits, which moves a face's box by whole pixels
            yield

    @property
    def gpu(self) -> int | None:
        """Its number, or None on the CPU."""
        return None if self.device.type == "cpu" else self.device.index or 0

    @contextmanager
    def running(self) -> Iterator[None]:
        """Float32 inference, whatever the caller's autocast. Threads take turns on a GPU, which bounds its memory."""
        with device_faults(), self._turn, torch.inference_mode(), torch.autocast(self.device.type, enabled=False):
            yield

    def fast_linear(self) -> AbstractContextManager[Any]:
        has_vectors = self.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        return _OneDnnLinear() if has_vectors and torch.backends.mkldnn.is_available() else nullcontext()  # type: ignore[no-untyped-call]


class _OneDnnLinear(TorchFunctionMode):
    """torch's linear layers use MKL, which runs at half of oneDNN's speed on AMD processors."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.linear:
            return func(args[0].to_mkldnn(), *args[1:], **kwargs or {}).to_dense()
        return func(*args, **kwargs or {})


@contextmanager
def device_faults(advice: str = "Free some, or use --device cpu.") -> Iterator[None]:
    """Report a full or failing device as that. Enter it inside any block that blames a file for what it raises."""
    try:
        yield
    except RuntimeError as error:
        said = _first_line(error)
        if "DefaultCPUAllocator" in said:
            raise MemoryError(said) from None
        is_from_gpu = isinstance(error, torch.AcceleratorError) or GPU_FAULT.search(said)
        if isinstance(error, torch.OutOfMemoryError) or (is_from_gpu and NO_MEMORY.search(said)):
            raise IncompleteError(f"The GPU's memory ran out. {advice}") from None
        if is_from_gpu:
            raise IncompleteError(
                f"The GPU failed: {said}\nCheck it with nvidia-smi, or use another --device."
            ) from None
        raise


def _choose_device(name: str) -> tuple[torch.device, str]:
    """The device, and what to say after its name."""
    cpu = torch.device("cpu")
    if name == "cpu":
        return cpu, ""
    gpu = torch.device("cuda" if name == "auto" else name)
    with warnings.catch_warnings(action="ignore"):  # a CUDA build warns where there is no driver
        if not (torch.cuda.is_available() or _has_nvidia_driver()):
            obstacle, remark = "this machine has no NVIDIA GPU", " (there is no NVIDIA GPU)"
        elif obstacle := _obstacle(gpu):
            remark = f". There is a GPU, but torch cannot use it: {obstacle}."
        else:
            return gpu, f" ({torch.cuda.get_device_name(gpu)})"
    if name != "auto":
        raise SetupError(f"--device {name} cannot be used: {obstacle}.\nUse --device cpu, or leave it out.")
    return cpu, remark


def _has_nvidia_driver() -> bool:
    return os.path.exists("/dev/nvidiactl") or shutil.which("nvidia-smi") is not None


def _obstacle(gpu: torch.device) -> str:
    """Why torch cannot compute there, if it cannot. A card that is too old looks available until a kernel runs."""
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        return f"torch {torch.__version__} is built without CUDA. Install a CUDA build"
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES is '{visible}', which hides every GPU"
    if 0 < (count := torch.cuda.device_count()) <= (gpu.index or 0):
        return f"torch sees {counted(count, 'GPU')}, numbered from 0"
    try:
        torch.ones(1, device=gpu).add_(1).item()
    except RuntimeError as error:
        said = _first_line(error).rstrip(".")
        if NO_MEMORY.search(said):  # another program fills it, which is no reason to spend hours on the CPU
            raise IncompleteError(f"The memory of {gpu} is full. Free some, or use another --device.") from None
        if "no kernel image" in said:
            major, minor = torch.cuda.get_device_capability(gpu)
            said = (
                f"torch {torch.__version__} has no code for the {torch.cuda.get_device_name(gpu)} (sm_{major}{minor})"
            )
        return f"{said}. Install a build of torch that suits this card and its driver"
    return ""


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]


def read_state_dict(path: Path, parts: Sequence[str] = ()) -> dict[str, torch.Tensor]:
    """A checkpoint's tensors as float32, read without running its pickle. `parts` are state dicts nested in it."""
    if path.suffix.lower() == ".npz":
        with Npz(path) as archive:
            content = {key: archive.array(key) for key in archive if archive.header(key).dtype.kind == "f"}
    else:
        content = read_torch(path, tolerant=True)
    arrays = content.get("state_dict", content) if isinstance(content, dict) else None
    if not isinstance(arrays, dict):
        raise BadFileError(path, "it holds no state dict")
    for part in parts:
        if isinstance(nested := arrays.get(part), dict):
            arrays |= {f"{part}.{name}": array for name, array in nested.items()}
            del arrays[part]
    state = {}
    for name in list(arrays):  # each is freed as it is widened
        if isinstance(array := arrays.pop(name), np.ndarray) and array.dtype.kind == "f":
            state[str(name).removeprefix("module.")] = torch.from_numpy(array.copy()).float()
    return state
