"""The options of `multihuman`. The bench builder shares those of the face models and the judge."""

from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from vitruv.formats.validation import refusal
from vitruv.harness import Options
from vitruv.harness.contract.settings import Device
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


Detector = Annotated[Path | None, Field(description="RetinaFace MobileNet-0.25 weights. Default: the official ones.")]
Embedder = Annotated[Path | None, Field(description="An ONNX face embedder. Default: the official glintr100.")]
JudgeUrl = Annotated[str | None, AfterValidator(_plain_url)]
JudgeJobs = Annotated[int, Field(ge=1, le=1000, description="Requests at once. Default: 8.")]
JudgeRetries = Annotated[int, Field(ge=0, le=100, description="Further tries of a request that fails. Default: 6.")]
JudgeTimeout = Annotated[float, Field(gt=0, le=86_400, description="Seconds to wait for a reply. Default: 120.")]


def require_whole_judge(url: str | None, model: str | None, *others: object) -> None:
    if url and not model:
        raise refusal(("judge",), "it needs --judge-model, the name of a vision model there")
    if (model or any(others)) and not url:
        raise refusal(("judge",), "the other judge options need it: a base URL, such as http://localhost:8000/v1")


class MultiHumanOptions(Options):
    pattern: Pattern = None
    task: int | None = Field(
        None, ge=1, le=4, description="1; 2 (with a regional prior); 3 (the method's own portraits); 4 (no references)."
    )
    portraits: Path | None = Field(
        None, description="Task 3: the folder against which `people` resolves. Default: --gt."
    )
    num_simple: int | None = Field(
        None,
        ge=0,
        description="Samples with a lower id are simple, the rest complex. Default: each one's `split`, else 1500.",
    )
    detector: Detector = None
    embedder: Embedder = None
    hps: Path | None = Field(None, description="An HPS checkpoint. Default: the official v2.1.")
    no_hps: bool = Field(False, description="Leave HPS out, and with it `unified`.")
    device: Device = "auto"
    judge: JudgeUrl = Field(
        None, description="An OpenAI-compatible base URL, to which the images are sent. Default: no actions."
    )
    judge_model: str | None = Field(
        None, min_length=1, description="The vision model's name there. Its key is read from VITRUV_JUDGE_KEY."
    )
    judge_prompt: Path | None = Field(None, description="Another template, with {questions} and optionally {count}.")
    judge_jobs: JudgeJobs = 8
    judge_retries: JudgeRetries = 6
    judge_timeout: JudgeTimeout = 120

    @model_validator(mode="after")
    def _agree(self) -> Self:
        require_whole_judge(self.judge, self.judge_model, self.judge_prompt)
        if self.hps and self.no_hps:
            raise refusal(("hps",), "it contradicts --no-hps. Give one of them")
        if self.portraits and self.task not in (None, 3):
            raise refusal(("portraits",), "it belongs to --task 3")
        return self
