"""`manifest.json`: the schedule, where the labels come from, and the thresholds."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, FiniteFloat, NonNegativeInt, ValidationError, model_validator

from vitruv.errors import BadFileError, SetupError, quoted
from vitruv.formats.files import identifier, named
from vitruv.formats.symmetries import Symmetries
from vitruv.formats.text import read_json
from vitruv.formats.urdf import GltfUp
from vitruv.formats.validation import AnyCase, complaints
from vitruv.harness.contract.settings import Settings
from vitruv.things.objects import InsideRule

Name = Annotated[str, AfterValidator(identifier)]
Metres = Annotated[FiniteFloat, Field(ge=0)]


class Thresholds(Settings):
    contact_threshold: Metres = 0.01
    frame_tolerance: NonNegativeInt = 0
    penetration_tolerance: Metres = 0.002
    float_tolerance: Metres = 0.02
    inside: Annotated[InsideRule, AnyCase] = "closed"
    max_unresolved: Annotated[FiniteFloat, Field(ge=0, le=0.3)] = 0.15
    volume_pitch: Annotated[FiniteFloat, Field(ge=1e-4, le=1)] | None = None


class Annotatable(Settings):
    """Users' own keys, such as notes, are ignored. One that looks like a misspelt or misplaced key of ours is not."""

    @model_validator(mode="before")
    @classmethod
    def _without_notes(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        ours = [name for model in (Thresholds, Entry, Manifest) for name in model.model_fields]
        return {
            key: value
            for key, value in given.items()
            if value is not None and (key in ours or get_close_matches(key.lower()[:100], ours, cutoff=0.7))
        }


class Entry(Annotatable, Symmetries):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Name
    urdf: Name
    cluster: Name | None = None
    category: Name | None = None


class Manifest(Annotatable):
    cases: list[Entry]
    contact_provenance: Annotated[Literal["independent", "input"], AnyCase] | None = None
    gltf_up: Annotated[GltfUp, AnyCase] | None = None
    settings: Thresholds = Field(default_factory=Thresholds)


def manifest_path(protocol: Any) -> Path:
    return named(protocol.options.gt, "manifest.json")


def manifest_of(protocol: Any) -> Manifest:
    manifest: Manifest = protocol.context.resource("manifest.json", lambda: _read(manifest_path(protocol)))()
    return manifest


def _read(path: Path) -> Manifest:
    content = read_json(path)
    if not isinstance(content, dict):
        raise BadFileError(path, "it should be a JSON object with a list `cases`")
    try:
        manifest = Manifest.model_validate(content)
    except ValidationError as error:
        found = complaints(error, Manifest)
        places = [
            next((f", case number {at + 1}" for at in one["loc"] if isinstance(at, int)), "") for one in error.errors()
        ]
        raise SetupError(*(f"{path}{at}: {problem}" for at, (_, problem) in zip(places, found, strict=True))) from None
    seen = set()
    for entry in manifest.cases:
        if entry.id in seen:
            raise SetupError(f"{path} lists the case {quoted(entry.id)} twice. Remove one.")
        seen.add(entry.id)
    return manifest
