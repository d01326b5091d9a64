"""What an array of a shape that is not understood probably is, and what to do about it."""

import math

from vitruv.errors import BadFileError
from vitruv.formats.npz_keys import require_shape
from vitruv.formats.numpy_files import Archive
from vitruv.things.skeletons import skeletons_with

MOTION_FEATURES = {263: "HumanML3D's", 251: "KIT-ML's", 262: "InterGen's", 272: "MotionStreamer's"}
MESH_SIZES = (778, 6890, 10475)
POSE_WIDTHS = {
    48: "a MANO hand, and not a body",
    63: "the 21 body joints without the root. Save it as `body_pose`, with `global_orient` and `model_type`",
    66: "the root and 21 body joints. Save them as `global_orient` and `body_pose`, with `model_type`",
    69: "SMPL's 23 body joints without the root. Save it as `body_pose`, with `global_orient`",
    75: "a translation and SMPL's 72 values in one row. Save the translation apart, as `trans`",
    85: "HMR's camera, 72 pose values and 10 betas in one row. Save columns 3 to 74 as `poses`",
    87: "SMPL-X with 6 PCA weights a hand. Save its parts under their own keys, such as `left_hand_pose`",
    99: "SMPL-X with 12 PCA weights a hand. Save its parts under their own keys, such as `left_hand_pose`",
    132: "the root and 21 body joints in 6D. Save them as `global_orient` and `body_pose`, with `model_type`",
    135: "a translation and 22 joints in 6D. Save them as `trans`, `global_orient` and `body_pose`",
    198: "the root and 21 body joints as matrices. Save them as `global_orient` and `body_pose`, with `model_type`",
}
ONE_FRAME = "one frame without its time axis. Add that with `[None]`"
BATCH_OF_ONE = "a batch of one. Drop the first axis with `[0]`"
SEVERAL = "several people or samples. Save each as a case or a seed of its own"


def require_points(archive: Archive, key: str, frames: int | str = "T", points: int | str = "N") -> tuple[int, int]:
    """The frames and the points of an array (T, N, 3)."""
    try:
        found = require_shape(archive, key, (frames, points, 3))
    except BadFileError as error:
        hint = points_hint(archive.header(key).shape) if key in archive else None
        raise BadFileError(archive.path, probably(error.problem, hint)) from None
    if not found[1]:
        raise BadFileError(archive.path, f"`{key}` has no point in a frame")
    return found[0], found[1]


def probably(problem: str, hint: str | None) -> str:
    return f"{problem}. It is probably {hint}" if hint else problem


def points_hint(shape: tuple[int, ...]) -> str | None:
    match shape:
        case (_, 3):
            return ONE_FRAME
        case (_, width) if width in MOTION_FEATURES:
            return f"{MOTION_FEATURES[width]} motion features. Recover the joints' positions from them"
        case (_, width) if width % 3 == 0:
            return f"{width // 3} points in one row. Use `.reshape(-1, {width // 3}, 3)`"
        case (1, _, _, 3) | (1, _, 3, _):
            return BATCH_OF_ONE
        case (_, 1, _, 3):
            return "one person on an axis of people. Drop it with `[:, 0]`"
        case (_, _, 3, 3):
            return "rotation matrices. Save them as `poses`"
        case (_, _, _, 3):
            return SEVERAL
        case (count, 3, last) if last != 3 and _is_point_count(count) and not _is_point_count(last):
            return "(points, 3, frames), as MDM stores it. Use `.transpose(2, 0, 1)`"
        case (_, 3, last) if last != 3:
            return "(frames, 3, points). Use `.transpose(0, 2, 1)`"
        case (_, _, 2):
            return "2D keypoints, and 3D positions are needed"
        case (_, _, 4):
            return "positions with a confidence or a 1 after them. Keep `[..., :3]`"
    return None


def _is_point_count(count: int) -> bool:
    return count in MESH_SIZES or bool(skeletons_with(count))


def poses_hint(shape: tuple[int, ...]) -> str | None:
    """For `poses` that are of no model."""
    match shape:
        case (72 | 156 | 165,) | (24 | 52 | 55, 3) | (24 | 52 | 55, 3, 3):
            return ONE_FRAME
        case (_, _, 4) | (_, 96 | 208 | 220):
            return "quaternions. Convert them to axis-angle or to matrices"
        case (_, width) if width in MOTION_FEATURES:
            return f"{MOTION_FEATURES[width]} motion features. Recover the joints from them, and save those as `joints`"
        case (_, *rest) if math.prod(rest) in POSE_WIDTHS:
            return POSE_WIDTHS[math.prod(rest)]
        case (1, _, _, *_):
            return BATCH_OF_ONE
        case (_, _, 72 | 156 | 165) | (_, _, 24 | 52 | 55, 3, *_):
            return SEVERAL
        case (72 | 156 | 165, _):
            return "(values, frames). Use `.T`"
    return None
