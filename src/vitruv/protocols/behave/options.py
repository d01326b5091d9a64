"""The options, and what the protocol and its layouts share in a run."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from vitruv.arrays import Ints
from vitruv.formats.validation import AnyCase
from vitruv.harness import OF_METHOD, UNSIGNED, Options, Protocol
from vitruv.protocols.behave.bodies import Bodies


class BehaveOptions(Options):
    align: Annotated[Literal["frame", "window", "first", "unit"], AnyCase] = Field(
        "frame",
        description="What one fit covers: a frame, a window, or the case from its first frame. `unit` fits nothing.",
    )
    window: Annotated[int, UNSIGNED] = Field(300, ge=1, le=10**9, description="Frames per window.")
    stride: int = Field(1, ge=1, le=10**9, description="Schedule only frames 0, stride, 2 stride, ...")
    samples: int = Field(6000, ge=1, le=1_000_000, description="Points per surface.")
    model: Annotated[Path | None, UNSIGNED] = Field(
        None, description="The folder of SMPLH_male.pkl and SMPLH_female.pkl, for files with parameters."
    )
    camera: Annotated[int, OF_METHOD] = Field(1, ge=0, description="The Kinect's number in file names.")
    dataset: Annotated[str | None, UNSIGNED] = Field(None, description="Which of a challenge file's datasets to score.")
    save_name: Annotated[str | None, OF_METHOD] = Field(
        None, description="The method's folder in each frame of CHORE's layout, if there are several."
    )

    def scheduled(self, length: int) -> Ints:
        return np.arange(0, length, self.stride)


BehaveRun = Protocol[BehaveOptions, Any]


def bodies_of(protocol: BehaveRun) -> Bodies:
    return protocol.context.resource("bodies", lambda: Bodies(protocol.options.model))()
