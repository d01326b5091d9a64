"""What the commands of `vitruv testbench` have in common."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from vitruv.bench import JudgeRetries, JudgeTimeout, JudgeUrl, require_whole_judge
from vitruv.harness.contract.settings import Flags
from vitruv.harness.contract.workers import Workers
from vitruv.models.extras import needing

if TYPE_CHECKING:
    from vitruv.models.judge import Judge


@dataclass
class Outcome:
    """What to tell the user."""

    summary: str
    tables: list[list[list[str]]] = field(default_factory=list)
    """Each has its header first, a column of names, and then counts."""
    warnings: list[str] = field(default_factory=list)
    incomplete: str = ""
    """What is left for the same command to finish."""


class Step(Flags, ABC):
    @abstractmethod
    def run(self, workers: Workers) -> Outcome: ...


class JudgedStep(Step):
    judge: JudgeUrl = Field(None, description="An OpenAI-compatible base URL. Default: nothing is sent anywhere.")
    judge_model: str | None = Field(
        None, min_length=1, description="The model's name there. Its key is read from VITRUV_JUDGE_KEY."
    )
    judge_retries: JudgeRetries = 6
    judge_timeout: JudgeTimeout = 120

    @model_validator(mode="after")
    def _names_a_whole_judge(self) -> Self:
        require_whole_judge(self.judge, self.judge_model)
        return self

    def connect(self, cleanup: ExitStack) -> "Judge":
        with needing("models", "--judge"):
            from vitruv.models.judge import Judge
        judge = Judge(str(self.judge), str(self.judge_model), timeout=self.judge_timeout, retries=self.judge_retries)
        cleanup.callback(judge.close)
        return judge
