"""The options that every protocol has, and the two settings files that any run may carry."""

import os
import re
from collections.abc import Callable, Mapping
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    StrictBool,
    ValidationError,
    field_validator,
)

from vitruv.errors import SetupError
from vitruv.formats.destinations import EMPTY_PATH
from vitruv.formats.validation import AnyCase, complaints


class Role(Enum):
    """What an option is, if it does not define the measurement. Mark it so: `Annotated[float, OF_METHOD]`."""

    OF_METHOD = "it describes one method's predictions, so a change makes a resumed run score them again"
    UNSIGNED = "no number depends on it, or the protocol itself signs what it uses of it"


OF_METHOD, UNSIGNED = Role.OF_METHOD, Role.UNSIGNED


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", name := name.strip().lower()):
        raise ValueError("it should be cpu, cuda, cuda:N or auto")
    return name


Device = Annotated[
    str, UNSIGNED, AfterValidator(_device), Field(description="cpu, cuda or cuda:N. Default: a GPU, if torch sees one.")
]


class Flags(Settings):
    """Each field is a flag and a Python keyword."""

    @classmethod
    def parse(cls, protocol: str, given: Mapping[str, Any], spell: Callable[[str], str]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            found = complaints(error, cls, lambda keys: f"`{spell(keys[0])}`" if keys else "", "option")
            raise SetupError(*(f"{protocol}: {problem}" for _, problem in found)) from None

    @field_validator("*", mode="wrap")
    @classmethod
    def _paths_as_meant(cls, given: Any, parse: Callable[[Any], Any]) -> Any:
        value = parse(given)
        items = value if isinstance(value, list) else [value]
        if not any(isinstance(item, Path) for item in items):
            return value
        if "" in (given if isinstance(given, list | tuple) else [given]):
            raise ValueError(EMPTY_PATH)
        paths = [Path(os.path.expanduser(item)) for item in items]
        return paths if isinstance(value, list) else paths[0]


class Options(Flags):
    """A protocol's options. Its own subclass adds fields, which are in the signature unless they have a `Role`."""

    gt: Path = Field(description="The ground truth.")
    pred: list[Path] = Field(min_length=1, description="The predictions. Repeat it for several seeds.")
    name: str | None = Field(
        None, description="The method's name in tables. Default: from method.toml, else a folder's."
    )
    method_info: Path | None = Field(None, description="What the row discloses. Default: PRED/method.toml, if any.")
    study: Path | None = Field(None, description="A study.toml: gates, margins, the primary outcome and the sign-off.")
    manifest: Path | None = Field(None, description="A table with `case` and optional `cluster`: score only these.")
    jobs: int | None = Field(None, ge=1, description="Cases scored at once. Default: the cores this process may use.")
    scheduler: str | None = Field(
        None, min_length=1, description="Score on a Dask cluster: its address or scheduler file."
    )

    @field_validator("pred", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | os.PathLike) else value


def own_options(options: Options, role: Role | None) -> dict[str, Any]:
    """The values of the protocol's own options that have this role. With None, those that define the measurement."""
    found = {}
    for name, field in type(options).model_fields.items():
        declared = next((mark for mark in field.metadata if isinstance(mark, Role)), None)
        if name not in Options.model_fields and declared is role:
            found[name] = getattr(options, name)
    return found


def given_paths(options: Options) -> list[tuple[str, Path]]:
    """Every file and folder among the options, with its option's name."""
    given = [(name, item) for name, value in options for item in (value if isinstance(value, list) else [value])]
    return [(name, item) for name, item in given if isinstance(item, Path)]


def with_absolute_paths(options: Options, **changes: Any) -> Options:
    def absolute(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(absolute, value))
        return value.absolute() if isinstance(value, Path) else value

    return options.model_copy(update={name: absolute(value) for name, value in options} | changes)


class Study(Settings):
    """`study.toml`. A protocol's own subclass adds its frozen parameters."""

    file_under_gt: ClassVar[str | None] = None
    """The file that is the study when `--study` is not given."""

    formal: StrictBool = False
    signed_by: str | list[str] | None = None
    gates: dict[str, StrictBool] = Field(default_factory=dict)
    needs: dict[str, list[str]] = Field(default_factory=dict)
    """The gates that a metric needs, by its name or a pattern with `*`."""
    primary: str | None = None
    margins: dict[str, Annotated[FiniteFloat, Field(ge=0)]] = Field(default_factory=dict)

    @property
    def stage(self) -> Literal["formal", "pilot"]:
        return "formal" if self.formal and "".join(self.signed_by or "").strip() else "pilot"

    @property
    def frozen(self) -> dict[str, Any]:
        """What defines the measurement. Signing a study off does not change that."""
        return self.model_dump(exclude={"formal", "signed_by"})


Provenance = Annotated[Literal["gt", "human_reviewed", "vlm", "other", "none"], AnyCase]


class Corruption(Settings):
    type: str
    level: FiniteFloat


class MethodInfo(Settings):
    """`method.toml`: what a reported row discloses."""

    name: str | None = None
    source: Annotated[Literal["own", "author_release", "reproduction"], AnyCase] | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    privileges: list[str] = Field(default_factory=list)
    contact_provenance: Provenance | None = None
    not_predicted: list[str] = Field(default_factory=list)
    kinematic: StrictBool = False
    reference: str | int | None = None
    budget: Any = None
    corruption: Corruption | None = None
