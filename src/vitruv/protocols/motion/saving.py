"""What `vitruv.save` checks of a generated or edited motion."""

from vitruv.arrays import Array
from vitruv.errors import BadFileError
from vitruv.formats.numpy_files import Loaded
from vitruv.harness.contract.protocol import Files
from vitruv.harness.running.saving import require_names
from vitruv.protocols.motion.motion_files import is_joints
from vitruv.protocols.motion.pair_features import View, predicted_features
from vitruv.protocols.motion.solo_features import DATASETS
from vitruv.protocols.motion.text_prompts import REPEATS


def edit_files(case: str, given: Loaded) -> Files:
    require_names(given, ["motion"])
    _check(given, "motion", given.array("motion"), ())
    return {f"{case}.npy": given.array("motion")}


def text_files(case: str, given: Loaded) -> Files:
    require_names(given, ["motion", REPEATS])
    files = {}
    if "motion" in given:
        files[f"{case}.npy"] = motion = given.array("motion")
        _check(given, "motion", motion, tuple(DATASETS))
    if REPEATS in given:
        files[f"{REPEATS}/{case}.npy"] = stack = given.array(REPEATS)
        if stack.ndim < 3 or len(stack) < 2:
            raise BadFileError(given.path, f"`{REPEATS}` has shape {stack.shape}, not a stack of two or more motions")
        _check(given, f"{REPEATS}[0]", stack[0], tuple(DATASETS))
    return files


def _check(given: Loaded, key: str, motion: Array, solo_widths: tuple[int, ...]) -> None:
    if motion.dtype.kind not in "iuf" or not motion.ndim or not motion.size:
        raise BadFileError(given.path, f"`{key}` is {motion.dtype} of shape {motion.shape}, not frames of numbers")
    if is_joints(motion):
        raise BadFileError(
            given.path,
            f"`{key}` has shape {motion.shape}, which is joints alone. Save the features behind them",
        )
    if motion.ndim == 2 and motion.shape[1] in solo_widths:
        return
    try:
        predicted_features(given.path, motion, 2, View())
    except BadFileError as error:
        solo = "".join(f", nor (T, {width})" for width in solo_widths)
        raise BadFileError(given.path, f"in `{key}`, {error.problem}{solo}") from None
