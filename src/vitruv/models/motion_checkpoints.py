"""Which motion evaluator a checkpoint holds, as its keys tell."""

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from torch import Tensor

from vitruv.errors import BadFileError, listing
from vitruv.models.layers import size_of
from vitruv.models.torch_runtime import read_state_dict

GUO_PARTS = ("movement_encoder", "motion_encoder", "text_encoder")
ACTOR_FILE = "last_weights/motion_encoder.pt"


class EncoderKind(StrEnum):
    GUO = "the HumanML3D or KIT-ML evaluator of Guo et al."
    MARDM = "MARDM's evaluator"
    INTERCLIP = "InterCLIP"
    TMR = "TMR"
    MOTIONFIX = "MotionFix's evaluator"
    MOTIONSTREAMER = "MotionStreamer's evaluator"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    kind: EncoderKind
    features: int
    """How many a frame of motion has."""
    state: dict[str, Tensor]


def read_checkpoint(given: Path) -> Checkpoint:
    """`given` is the file, or the folder of TMR or MotionFix that holds it."""
    path = given / ACTOR_FILE if os.path.isdir(given) else given
    if path != given and not os.path.lexists(path):
        raise BadFileError(given, f"it is a folder, and has no {ACTOR_FILE}")
    state = {name.removeprefix("model."): tensor for name, tensor in read_state_dict(path, GUO_PARTS).items()}
    return Checkpoint(path, *_recognise(path, state), state)


def _recognise(path: Path, state: dict[str, Tensor]) -> tuple[EncoderKind, int]:
    if (key := "movement_encoder.main.0.weight") in state:
        inputs = size_of(state, key, 1)
        # Guo's evaluator drops the four foot contacts. MARDM's reads the root and the joints alone.
        return (EncoderKind.MARDM, inputs) if inputs in (64, 67) else (EncoderKind.GUO, inputs + 4)
    if "motion_encoder.embed_motion.weight" in state:
        return EncoderKind.INTERCLIP, 2 * 262
    if (key := "motionencoder.skel_embedding.weight") in state:
        return EncoderKind.MOTIONSTREAMER, size_of(state, key, 1)
    if "tokens" in state and (key := "projection.weight") in state:
        inputs = size_of(state, key, 1)
        return EncoderKind.MOTIONFIX if inputs == 135 else EncoderKind.TMR, inputs
    held = listing(sorted({name.partition(".")[0] for name in state})) or "no tensor"
    raise BadFileError(path, f"it is no motion evaluator that vitruv knows. It holds {held}")
