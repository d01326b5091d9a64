"""The options of `multihuman`. The bench builder shares those of the face models and the judge."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from vitruv.formats.validation import AnyCase, refusal
from vitruv.harness import UNSIGNED, Device, Options
from vitruv.protocols.multihuman.file_names import Pattern


def _plain_url(url: str | None) -> str | None:
    if url is None:
        return None
    parts = urlsplit(url := url.strip())
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("the URL is saved with the run, so it takes no password or query. Set VITRUV_JUDGE_KEY")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not url.isprintable():
        raise ValueError("it should be a base URL, such as http://localhost:8000/v1")
    return url.rstrip("/").removesuffix("/chat/completions")


def _scaling(name: str) -> str:
    if not re.fullmatch(r"auto|(raw|unit|arcface|imagenet)(-bgr)?", name := name.strip().lower()):
        raise ValueError("it should be auto, or raw, unit, arcface or imagenet, perhaps followed by -bgr")
    return name


# The layouts sign the models by their contents, and the judge by its name and its prompt.
File = Annotated[Path | None, UNSIGNED]
Switch = Annotated[bool, UNSIGNED]
Detector = Annotated[File, Field(description="RetinaFace MobileNet-0.25 weights. Default: the official ones.")]
Embedder = Annotated[File, Field(description="An ONNX face embedder. Default: the official glintr100.")]
Scaling = Annotated[str, AfterValidator(_scaling)]
SCALING = "How aligned faces are fed: raw, unit, arcface or imagenet, perhaps with -bgr. Default: auto"
ExportReferences = Annotated[
    Switch, Field(description="Write the embeddings of the bench's people into the run. Do not pass such a run on.")
]
Poses = Annotated[File, Field(description="Task 2: the keypoints of each `pose_image`, whose heads are the regions.")]
JudgeUrl = Annotated[str | None, UNSIGNED, AfterValidator(_plain_url)]
JudgeJobs = Annotated[int, UNSIGNED, Field(ge=1, le=1000, description="Requests at once. Default: 8.")]
JudgeRetries = Annotated[
    int, UNSIGNED, Field(ge=0, le=100, description="Further tries of a request that fails. Default: 6.")
]
JudgeTimeout = Annotated[
    float, UNSIGNED, Field(gt=0, le=86_400, description="Seconds to wait for a reply. Default: 120.")
]


def require_whole_judge(url: str | None, model: str | None, *others: object) -> None:
    if url and not model:
        raise refusal(("judge",), "it needs --judge-model, the name of a vision model there")
    if (model or any(others)) and not url:
        raise refusal(("judge",), "the other judge options need it: a base URL, such as http://localhost:8000/v1")


class MultiHumanOptions(Options):
    pattern: Annotated[Pattern, UNSIGNED] = None
    task: Annotated[int | None, UNSIGNED] = Field(
        None,
        ge=1,
        le=4,
        description="1; 2 (with regions); 3 (own portraits); 4 (no references). Default: method.toml's, or 1.",
    )
    portraits: File = Field(
        None, description="Task 3: the folder against which `people` resolves. Default: PRED/portraits."
    )
    poses: Poses = None
    num_simple: Annotated[int | None, UNSIGNED] = Field(
        None,
        ge=0,
        description="Samples with a lower id are simple, the rest complex. Default: each one's `split`, else 1500.",
    )
    duplicate_threshold: float = Field(
        0.5, ge=-1, le=1, description="The aligned cosine from which two faces are one person. Default: 0.5."
    )
    detector: Detector = None
    embedder: Embedder = None
    embedder_input: Annotated[Scaling | None, UNSIGNED] = Field(None, description=f"{SCALING}.")
    no_aligned: Switch = Field(False, description="Leave out the figures of aligned faces, which halves the embedding.")
    export_references: ExportReferences = False
    hps: File = Field(None, description="An HPS checkpoint. Default: the official v2.1.")
    no_hps: Switch = Field(False, description="Leave HPS out, and with it `unified`.")
    device: Device = "auto"
    judge: JudgeUrl = Field(
        None, description="An OpenAI-compatible base URL, to which the images are sent. Default: no actions."
    )
    judge_model: Annotated[str | None, UNSIGNED] = Field(
        None, min_length=1, description="The vision model's name there. Its key is read from VITRUV_JUDGE_KEY."
    )
    judge_prompt: File = Field(None, description="Another template, with {questions} and optionally {count}.")
    judge_format: Annotated[Literal["auto", "json", "text"], AnyCase, UNSIGNED] = Field(
        "auto", description="The form of the replies. Default: auto, which is JSON if the server can enforce it."
    )
    judge_jobs: JudgeJobs = 8
    judge_retries: JudgeRetries = 6
    judge_timeout: JudgeTimeout = 120

    @model_validator(mode="after")
    def _agree(self) -> Self:
        require_whole_judge(self.judge, self.judge_model, self.judge_prompt, self.judge_format != "auto")
        if self.hps and self.no_hps:
            raise refusal(("hps",), "it contradicts --no-hps. Give one of them")
        if self.portraits and self.task not in (None, 3):
            raise refusal(("portraits",), "it belongs to --task 3")
        if self.poses and (self.portraits or self.task not in (None, 2)):
            raise refusal(("poses",), "it belongs to --task 2")
        return self
