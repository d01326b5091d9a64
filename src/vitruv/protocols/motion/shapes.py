"""What a motion of a shape that is not understood probably is, and what to do about it."""

from pathlib import Path
from typing import Self

from vitruv.arrays import Array
from vitruv.errors import BadFileError, BadValuesError

JOINTS_ALONE = ((22, 3), (21, 3), (66,), (63,), (2, 22, 3), (2, 66), (132,))
WIDTHS = {
    263: "HumanML3D's features, for `text2motion` with that dataset as --gt",
    251: "KIT-ML's features, for `text2motion` with that dataset as --gt",
    272: "MotionStreamer's features, for `text2motion` with its humanml3d_272 as --gt",
    262: "one person of an InterHuman pair. Stack both on axis 1",
    524: "a pair's features, for `interedit`, or `text2motion` with InterHuman as --gt",
    135: "a translation and 22 rotations in 6D, for `motionfix`",
    259: "HumanML3D's features without their four foot contacts. Save all 263",
    247: "KIT-ML's features without their four foot contacts. Save all 251",
    67: "MARDM's part of HumanML3D's features. Its evaluator is supported through embeddings",
    64: "MARDM's part of KIT-ML's features. Its evaluator is supported through embeddings",
}


class ShapeError(BadFileError):
    """It fails its case, and stops the run if it is true of a whole seed."""

    @classmethod
    def of(cls, path: Path, motion: Array, wanted: str) -> Self:
        shape = tuple(motion.shape)
        problem = f"its shape is {shape}, not {wanted}"
        if hint := _hint(shape, wanted):
            problem += f". It is probably {hint}"
        return cls(path, problem)


class TooShortError(ShapeError, BadValuesError):
    """A model that chooses its own length may stop at once."""


def require_motion(path: Path, motion: Array, frame_shape: tuple[int, ...], fewest: int) -> None:
    wanted = f"(T, {', '.join(map(str, frame_shape))}) with T from {fewest} on"
    if motion.shape[1:] != frame_shape:
        raise ShapeError.of(path, motion, wanted)
    if len(motion) < fewest:
        raise TooShortError.of(path, motion, wanted)


def _hint(shape: tuple[int, ...], wanted: str) -> str | None:
    match shape:
        case (22 | 21, 3, frames) if frames != 3:
            return "joints alone, with time last as MDM stores them. Use `.transpose(2, 0, 1)`, and give --joints"
        case (_, *rest) if tuple(rest) in JOINTS_ALONE and "22, 3" not in wanted:
            lacking = "joints alone, which lack the rotations that the encoder reads. Save the features behind them"
            return f"{lacking}, or give --joints" if rest == [22, 3] and "263" in wanted else lacking
        case (_, 263) if "22, 3" in wanted:
            return "features. Leave out --joints"
        case (_, 66) if "22, 3" in wanted:
            return "the joints in one row. Use `.reshape(-1, 22, 3)`"
        case (width, 1, _) | (1, width, 1, _) if width in WIDTHS:
            return "features with time last, as MDM samples them. Use `.squeeze().T`, and undo the normalisation"
        case (1, _, _, *_):
            return "a batch of one. Drop the first axis with `[0]`"
        case (_, width) | (_, 2, width) if width in WIDTHS:
            return None if str(width) in wanted and width != 262 else WIDTHS[width]
        case (width, _) if width in WIDTHS:
            return "(features, frames). Use `.T`"
        case (_, _, width) if width in WIDTHS:
            return "several samples. Save one as the prediction"
        case (_,):
            return "an embedding or a row of tokens, and not a motion"
    return None
