"""The options of `body`, and the reader that they make."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from vitruv.errors import remedy
from vitruv.formats.validation import AnyCase
from vitruv.harness import OF_METHOD, UNSIGNED, Options, Protocol
from vitruv.models.smpl import ModelFolder
from vitruv.things.humans import HumanReader
from vitruv.things.skeletons import SkeletonName
from vitruv.things.vertex_matrices import Regressor, VertexMap

SPIN_SPLIT = "3dpw-test-spin"
SplitName = Literal[
    "3dpw-test", "3dpw-test-spin", "emdb-1", "emdb-2", "arctic-p1-val", "arctic-p2-val", "arctic-world-val"
]


class BodyOptions(Options):
    split: Annotated[SplitName, AnyCase] | None = Field(
        None, description="Read GT as the 3DPW, EMDB or ARCTIC download, with this split's cases, frames and space."
    )
    model: Annotated[Path | None, UNSIGNED] = Field(
        None, description="The folder of SMPL_NEUTRAL.npz and its like, for parameters."
    )
    regressor: Annotated[Path | None, UNSIGNED] = Field(
        None, description="A .npy, .npz, .pt or .pkl matrix that makes both sides' joints from vertices."
    )
    vertex_map: Annotated[Path | None, OF_METHOD] = Field(
        None, description="A matrix that makes the ground truth's mesh from the prediction's: SMPL from SMPL-X."
    )
    skeleton: Annotated[SkeletonName, AnyCase] | None = Field(
        None, description="The order of the true joints, for files without the key `skeleton`."
    )
    pred_skeleton: Annotated[Annotated[SkeletonName, AnyCase] | None, OF_METHOD] = Field(
        None, description="The same for the predicted joints."
    )


def reader_of(protocol: Protocol[BodyOptions, Any]) -> HumanReader:
    return protocol.context.resource("reader", lambda: _reader(protocol.options))()


def _reader(options: BodyOptions) -> HumanReader:
    with remedy("--regressor is a matrix of shape (joints, vertices); in an .npz or a dict, under `J_regressor`."):
        regressor = Regressor.read(options.regressor) if options.regressor else None
    if regressor and options.split != SPIN_SPLIT:
        regressor = replace(regressor, pelvis=None)
    with remedy("--vertex-map has a row for each vertex that it makes; in an .npz or a dict, under `matrix`."):
        vertex_map = VertexMap.read(options.vertex_map) if options.vertex_map else None
    return HumanReader(ModelFolder(options.model), regressor=regressor, vertex_map=vertex_map)
