"""The options of `vitruv generate`."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, model_validator

from vitruv.bench import Detector, Embedder
from vitruv.formats.validation import AnyCase, refusal
from vitruv.harness.contract.settings import Device, Flags

OMNIGEN, IR = ("omnigen", "mh-omnigen"), ("ir-diffusion", "mh-ir-diffusion")
REFERENCES = ("references", "mh-references")
FROM_FACES, ISOLATING = (*OMNIGEN, *REFERENCES), ("mh-omnigen", "mh-references")
TASKS = {
    "mh-omnigen": (1, 2),
    "omnigen": (1, 2),
    "mh-references": (1, 2),
    "references": (1, 2),
    "mh-ir-diffusion": (3,),
    "ir-diffusion": (3,),
    "text-to-image": (4,),
}
"""The first method of a task is its default, and the first task of a method."""
SEGMENTER, FINDER, NO_SEGMENTER = "facebook/sam2.1-hiera-tiny", "IDEA-Research/grounding-dino-base", "none"

_OMNIGEN = {"model": "Shitao/OmniGen-v1-diffusers", "width": 1024, "height": 1024, "steps": 50, "guidance": 2.5}
_IR = {"model": "playgroundai/playground-v2.5-1024px-aesthetic", "width": 1280, "height": 768, "steps": 50}
DEFAULTS: dict[str, dict[str, Any]] = {
    "omnigen": _OMNIGEN | {"image_guidance": 2.0},
    "mh-omnigen": _OMNIGEN | {"image_guidance": 2.0},
    "references": {"width": 1024, "height": 1024},
    "mh-references": {"width": 1024, "height": 1024},
    "ir-diffusion": _IR | {"guidance": 7.0, "segmenter": SEGMENTER, "tries": 20, "finder": FINDER},
    "mh-ir-diffusion": _IR | {"guidance": 7.0, "tries": 1},
    "text-to-image": {},
}
USED_BY = {
    **dict.fromkeys(("faces", "pose_image", "input_size"), FROM_FACES),
    **dict.fromkeys(("image_guidance", "no_cache"), OMNIGEN),
    **dict.fromkeys(("boxes", "masks", "poses", "probe_step", "restart"), ISOLATING),
    **dict.fromkeys(("subjects", "tries"), IR),
    **dict.fromkeys(("segmenter", "save_regions"), (*ISOLATING, *IR)),
    "strict": ("mh-references",),
    **dict.fromkeys(("keywords", "finder"), ("ir-diffusion",)),
    "detector": (*ISOLATING, "mh-ir-diffusion"),
    "embedder": ("mh-ir-diffusion",),
}
OF_ONE_IMAGE = ("faces", "pose_image", "boxes", "masks", "subjects", "keywords")


def _range(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,9}|[0-9]{0,9}:[0-9]{0,9}", text := text.replace(" ", "")):
        raise ValueError("it should be an id, or START:STOP without STOP itself, such as 0:900 and 900:1800")
    return text


def _box(text: Any) -> Any:
    if isinstance(text, str) and len(text := re.findall(r"[^\s,()\[\]]+", text)) != 4:
        raise ValueError("each should be LEFT,TOP,RIGHT,BOTTOM in pixels, such as 100,80,400,420")
    return text


Method = Literal[
    "mh-omnigen", "omnigen", "mh-references", "references", "mh-ir-diffusion", "ir-diffusion", "text-to-image"
]
Box = Annotated[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat], BeforeValidator(_box)]
Model = Annotated[str, Field(min_length=1), AfterValidator(os.path.expanduser)]
Segmenter = Annotated[Model, AfterValidator(lambda name: NO_SEGMENTER if name.lower() == NO_SEGMENTER else name)]
Side = Annotated[int, Field(ge=16, le=8192)]


class GenerateOptions(Flags):
    out: Path = Field(description="For a bench, a new folder or one to continue. For one prompt, a .png file.")
    gt: Path | None = Field(None, description="A bench: its folder or its metadata file.")
    samples: Annotated[str, AfterValidator(_range)] | None = Field(
        None, description="An id, or START:STOP without STOP itself. Several processes may share --out. Default: all."
    )
    prompt: str | None = Field(None, min_length=1, description="One prompt, in place of a bench.")
    faces: list[Path] = Field([], description="Its reference faces.")
    method: Annotated[Method, AnyCase] = Field(
        "mh-omnigen",
        description="mh-omnigen (default) or omnigen; mh-references or references, for FLUX.2 and Qwen-Image-Edit; "
        "mh-ir-diffusion or ir-diffusion; text-to-image.",
    )
    task: int = Field(1, ge=1, le=4, description="1; 2 (with the poses); 3 (IR-Diffusion); 4 (text-to-image).")
    model: Model = Field("", description="A diffusers pipeline: a folder or a Hugging Face repository.")
    lora: Model | None = Field(None, description="A LoRA for --model: a safetensors file, a folder or a repository.")
    seed: int = Field(878, ge=0, lt=2**32, description="Each sample's seed comes from this and its id. Default: 878.")
    same_noise: bool = Field(False, description="Give every sample --seed itself, as the official script does.")
    width: Side | None = Field(None, description="Default: 1024; IR-Diffusion, 1280; text-to-image, the model's.")
    height: Side | None = Field(None, description="Default: 1024; IR-Diffusion, 768; text-to-image, the model's.")
    steps: int | None = Field(None, ge=1, le=1000, description="Default: 50; distilled klein, 4; or the model's.")
    guidance: FiniteFloat | None = Field(None, description="Default: OmniGen, 2.5; FLUX.2, Qwen, 4; IR-Diffusion, 7.")
    image_guidance: FiniteFloat | None = Field(None, description="OmniGen's. Default: 2.")
    input_size: Side | None = Field(
        None, description="The references' longest side. Default: OmniGen, 200 (Task 2, 1024); FLUX.2, their own."
    )
    strict: bool | None = Field(
        None, description="Hide the references from the text too. Default: on for Qwen; --no-strict turns it off."
    )
    no_cache: bool = Field(False, description="Do without OmniGen's prefix cache, which is slower and saves memory.")
    pose_image: Path | None = Field(None, description="For one prompt: the picture of a pose to follow.")
    poses: Path | None = Field(None, description="Keypoints, named as the pose images: the heads are the regions.")
    boxes: list[Box] = Field([], description="For one prompt: each face's region, LEFT,TOP,RIGHT,BOTTOM in pixels.")
    masks: list[Path] = Field([], description="For one prompt: each face's region, white in an image of that size.")
    probe_step: int | None = Field(None, ge=0, description="The step that finds regions, from 0. Default: by model.")
    restart: bool = Field(False, description="With the regions found, start again from the same noise.")
    subjects: list[str] = Field([], description="For one prompt and IR-Diffusion: the prompt of each portrait.")
    keywords: list[str] = Field([], description="What ir-diffusion finds each of them by. Default: person.")
    tries: int | None = Field(None, ge=1, description="Rehearsals until all are found. Default: 1; ir-diffusion, 20.")
    save_regions: bool = Field(False, description="Also save a picture of each image's regions.")
    detector: Detector = None
    embedder: Embedder = None
    segmenter: Segmenter | None = Field(
        None, description=f"SAM 2, or `none`. Default: none, for head-shaped regions; ir-diffusion, {SEGMENTER}."
    )
    finder: Model | None = Field(None, description=f"Grounding DINO, for ir-diffusion. Default: {FINDER}.")
    device: Device = "auto"
    offload: bool = Field(False, description="Keep only the working part of the model on the GPU, to save its memory.")
    dtype: Annotated[Literal["bfloat16", "float16", "float32"], AnyCase] | None = Field(
        None, description="bfloat16, float16 or float32. Default: bfloat16; on an old GPU, float16; on a CPU, float32."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in given.items() if value is not None}
        task = str(given.get("task", 2 if "pose_image" in given else 3 if "subjects" in given else 1)).strip()
        fitting = next((method for method, tasks in TASKS.items() if task in map(str, tasks)), "mh-omnigen")
        method = str(given.get("method", fitting)).strip().lower()
        defaults = {"method": method, "task": task if method in FROM_FACES else TASKS.get(method, (1,))[0]}
        if method in OMNIGEN:
            defaults["input_size"] = 1024 if task == "2" else 200
        return DEFAULTS.get(method, {}) | defaults | given

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if bool(self.gt) == bool(self.prompt):
            raise ValueError("give either --gt, a bench, or --prompt")
        if self.task not in TASKS[self.method]:
            raise refusal(("task",), f"{self.method} does Task {' or '.join(map(str, TASKS[self.method]))}")
        if not self.model:
            raise refusal(("model",), f"{self.method} has no default. Name a diffusers pipeline")
        for name, methods in USED_BY.items():
            if self._has(name) and self.method not in methods:
                raise refusal((name,), f"it belongs to --method {' or '.join(methods)}, and this is {self.method}")
        multiple = 16 if self.method in FROM_FACES else 8 if self.method in IR else 1
        for name in ("width", "height"):
            if (getattr(self, name) or 0) % multiple:
                raise refusal((name,), f"for {self.method} it should be a multiple of {multiple}")
        if self.poses and self.gt and self.task != 2:
            raise refusal(("poses",), "it belongs to --task 2")
        self._check_regions()
        self._check_one_image()
        return self

    @property
    def is_implicit(self) -> bool:
        return self.method in ISOLATING and not (self.boxes or self.masks or self.poses)

    @property
    def uses_segmenter(self) -> bool:
        return (self.is_implicit or self.method in IR) and self.segmenter not in (None, NO_SEGMENTER)

    @property
    def ids(self) -> slice:
        start, colon, stop = (self.samples or ":").partition(":")
        return slice(int(start or 0), int(stop) if stop else None if colon else int(start) + 1)

    def _has(self, name: str) -> bool:
        if name in ("probe_step", "strict"):  # 0 and False are choices here
            return getattr(self, name) is not None
        return bool(getattr(self, name))

    def _check_regions(self) -> None:
        given = [name for name in ("boxes", "masks", "poses") if getattr(self, name)]
        given += [name for name in ("probe_step", "restart") if self._has(name)][:1]
        if len(given) > 1:
            raise refusal((given[1],), f"--{given[0]} already gives the regions")
        if self.is_implicit and self.steps and (self.probe_step or 0) + (not self.restart) >= self.steps:
            raise refusal(
                ("steps",), f"the regions are found at step {self.probe_step or 0}, counted from 0, so it needs more"
            )

    def _check_one_image(self) -> None:
        if self.gt:
            if stray := [name for name in OF_ONE_IMAGE if getattr(self, name)]:
                raise refusal((stray[0],), "it belongs to --prompt. A bench has its own")
            return
        if self.samples:
            raise refusal(("samples",), "it belongs to --gt")
        if self.out.suffix.lower() != ".png":
            raise refusal(("out",), "for one prompt it should be a file such as picture.png")
        people = "faces" if self.method in FROM_FACES else "subjects"
        if self.task < 4 and not getattr(self, people):
            raise refusal((people,), f"{self.method} needs at least one. Without, use --method text-to-image")
        if (self.task == 2) != bool(self.pose_image):
            raise refusal(("pose_image",), "Task 2 needs it, and no other task takes it")
        for name in ("boxes", "masks", "keywords"):
            if (count := len(getattr(self, name))) not in (0, len(getattr(self, people))):
                raise refusal((name,), f"it has {count} for {len(getattr(self, people))} --{people}. Give one each")
