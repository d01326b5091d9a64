"""The options that the motion protocols share."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, model_validator

from vitruv.harness import OF_METHOD, UNSIGNED, Device, Options

ModelPath = Annotated[Path | None, UNSIGNED]
"""The evaluator signs what it reads there."""


class MotionOptions(Options):
    encoder: ModelPath = None
    heads: Annotated[int | None, UNSIGNED] = Field(
        None, ge=1, description="The encoder's attention heads. Default: 8 for InterCLIP, and else 4."
    )
    device: Device = "auto"
    real: Annotated[bool, OF_METHOD] = Field(
        False, description="Score the real motions as the predictions. --pred then gives only the runs and their draws."
    )

    @model_validator(mode="before")
    @classmethod
    def _real_names_itself(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("real") and not given.get("name"):
            return given | {"name": "Real"}
        return given
