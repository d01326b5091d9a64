"""What `vitruv.save` checks of a `d3d-hoi` prediction."""

import numpy as np

from vitruv.errors import BadFileError
from vitruv.formats.npz_keys import keyword, require_shape
from vitruv.formats.numpy_files import Loaded
from vitruv.harness import Status
from vitruv.harness.contract.protocol import Files
from vitruv.harness.running.saving import require_names
from vitruv.protocols.articulated.d3d_metrics import JOINT_UNITS
from vitruv.protocols.articulated.d3d_predictions import PLAIN_KEYS, plain_prediction


def d3d_files(case: str, given: Loaded) -> Files:
    require_names(given, PLAIN_KEYS)
    joint_type = keyword(given, "joint_type", JOINT_UNITS) or ""
    if "cad" in given:
        given.text("cad")
    frames = require_shape(given, "state", ("T",))[0] if "state" in given else 0
    # With NaN for every value, the reader has only shapes left to call invalid.
    blanks = {key: a * np.nan if a.ndim and a.dtype.kind in "iuf" else a for key, a in given.values.items()}
    for status, problem in plain_prediction(given.path, blanks, frames, joint_type).faults:
        if status == Status.INVALID:
            raise BadFileError(given.path, problem)
    return {f"{case}.npz": given.values}
