"""Benchmark scores for generated and reconstructed people.

`Evaluator` scores inside a training loop, `save` writes a prediction, `score` runs a protocol on files, `load` opens a
saved run, `compare` tests runs against each other, and `vitruv.metrics` holds the formulas as plain functions.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from vitruv.errors import IncompleteError, SetupError
from vitruv.version import __version__

if TYPE_CHECKING:
    from vitruv import geometry, isolation, metrics, stats
    from vitruv.api import Comparison, Run, check, compare, load, prepare, save, score, view
    from vitruv.evaluator import Evaluator
    from vitruv.generating import generate, run_testbench
    from vitruv.models.face_models import FaceModels

# onnxruntime, the hub's client (with diffusers and transformers) and datasets report their use to their makers unless
# these are set when they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")

__all__ = [
    "Comparison",
    "Evaluator",
    "FaceModels",
    "IncompleteError",
    "MotionEncoder",
    "Run",
    "SetupError",
    "__version__",
    "check",
    "compare",
    "generate",
    "geometry",
    "isolation",
    "load",
    "metrics",
    "prepare",
    "run_testbench",
    "save",
    "score",
    "stats",
    "view",
]


_SUBPACKAGES = ("geometry", "isolation", "metrics", "stats")
_OUTSIDE_API = {
    "Evaluator": "evaluator",
    "FaceModels": "models.face_models",
    "MotionEncoder": "protocols.motion.motion_encoder",
    "generate": "generating",
    "run_testbench": "generating",
}


def __getattr__(name: str) -> Any:
    # Late, so that `vitruv --help` starts without NumPy.
    if name in _SUBPACKAGES:
        return import_module(f"vitruv.{name}")
    if name in __all__:
        return getattr(import_module(f"vitruv.{_OUTSIDE_API.get(name, 'api')}"), name)
    raise AttributeError(f"module 'vitruv' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
