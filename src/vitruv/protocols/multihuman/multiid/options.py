"""The options of `multiid`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from vitruv.formats.validation import AnyCase, refusal
from vitruv.harness import UNSIGNED, Device, Options
from vitruv.protocols.multihuman.options import SCALING, Detector, ExportReferences, Scaling, Switch

DEFAULT_CLIP = "openai/clip-vit-base-patch16"

Subset = Annotated[
    Literal["p1", "p2", "p3"], AnyCase, Field(description="p1 (one person), p2 (two) or p3 (three or four).")
]


def embedder_name(text: str) -> str:
    """As it stands in the names of metrics.

    >>> embedder_name("W600K-r50")
    'w600k_r50'
    """
    return re.sub(r"[^a-z0-9]", "_", text.lower())


class MultiIdOptions(Options):
    subset: Subset
    detector: Detector = None
    embedder: Annotated[list[Path], UNSIGNED] = Field(
        default_factory=list, description="An ONNX face embedder, which images need. Repeat it to average several."
    )
    embedder_input: Annotated[list[Scaling], UNSIGNED] = Field(
        default_factory=list, description=f"{SCALING}. Give it once, or once for each --embedder."
    )
    export_references: ExportReferences = False
    clip: Annotated[str | None, UNSIGNED] = Field(
        None, min_length=1, description=f"A CLIP model of transformers, or its folder. Default: {DEFAULT_CLIP}."
    )
    no_clip: Switch = Field(False, description="Leave CLIP-I and CLIP-T out.")
    device: Device = "auto"

    @field_validator("embedder", "embedder_input", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | Path) else value

    @field_validator("clip", mode="before")
    @classmethod
    def _folder_or_name(cls, value: Any) -> Any:
        return str(value) if isinstance(value, Path) else value

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.clip and self.no_clip:
            raise refusal(("clip",), "it contradicts --no-clip. Give one of them")
        if len(self.embedder_input) not in (0, 1, len(self.embedder)):
            raise refusal(("embedder_input",), "give it once for all embedders, or once for each")
        if len({embedder_name(path.stem) for path in self.embedder}) < len(self.embedder):
            raise refusal(("embedder",), "two files have one name, which is that of their metrics. Rename one")
        return self

    @property
    def embedders(self) -> dict[str, tuple[Path, str]]:
        """Each one's file and scaling, in the order of their names."""
        scalings = self.embedder_input or ["auto"]
        named = {
            embedder_name(path.stem): (path, scalings[position % len(scalings)])
            for position, path in enumerate(self.embedder)
        }
        return dict(sorted(named.items()))
