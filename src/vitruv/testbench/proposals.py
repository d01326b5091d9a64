"""`vitruv testbench templates`: a file of templates to review and edit, the built-in ones or a model's."""

import json
import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from vitruv.errors import IncompleteError, SetupError, counted
from vitruv.formats.text import read_json
from vitruv.formats.validation import refusal, validated
from vitruv.harness.contract.settings import Settings
from vitruv.harness.contract.workers import Workers
from vitruv.metrics.replies import without_reasoning
from vitruv.testbench.outputs import save, save_json
from vitruv.testbench.step import JudgedStep, Outcome
from vitruv.testbench.templates import Templates

if TYPE_CHECKING:
    from vitruv.models.judge import Judge

AT_ONCE, FRUITLESS_REQUESTS = 10, 3
WANTED = {
    "simple": "one to five people all do the same thing. `singular` and `plural` word it for one and for several",
    "complex": "two to five people do different things. Each role's `counts` says how many have it among 2, 3, 4 and 5 "
    "people, so over the roles the counts add up to 2, 3, 4 and 5",
}
PROMPT = """\
Propose {count} new templates for a benchmark of generated photographs of people{theme}. In each, {wanted}.
Actions must be visible in a still image, and leave every face in view. Say nothing of anyone's looks, age or gender.
These are taken: {taken}.
Reply with a JSON list and nothing else. Each item has exactly this form:
{example}"""


class WriteTemplates(JudgedStep):
    out: Path = Field(description="A new TOML file.")
    simple: int | None = Field(None, ge=0, le=1000, description="How many simple ones. Default: 40.")
    complex: int | None = Field(None, ge=0, le=1000, description="How many complex ones. Default: 10.")
    theme: str | None = Field(None, max_length=1000, description="What the judge's proposals are about.")

    @model_validator(mode="after")
    def _theme_has_a_reader(self) -> Self:
        if self.theme and not self.judge:
            raise refusal(("theme",), "it needs --judge, the model that proposes templates")
        return self

    def run(self, workers: Workers) -> Outcome:
        log = self.out.with_name(f"{self.out.stem}.replies.json")
        if os.path.lexists(self.out):
            raise SetupError(f"{self.out} exists, and may hold your edits. Give --out a new name.")
        built_in, outcome = Templates.read(None), Outcome("")
        wanted = {
            split: len(getattr(built_in, split)) if (n := getattr(self, split)) is None else n for split in WANTED
        }
        if self.judge:
            with ExitStack() as cleanup:
                proposer = _Proposer(self.connect(cleanup), built_in, self.theme, log)
                for split, count in wanted.items():
                    proposer.fill(split, count, workers)
            templates, outcome.warnings = proposer.accepted, proposer.warnings
            if not (templates.simple or templates.complex):
                raise SetupError(f"{self.judge_model} proposed no usable template. {log} says why. Try another model.")
            origin = f"Proposed by the model {self.judge_model!a}. Review them before use."
        else:
            templates = built_in.model_copy(update={s: getattr(built_in, s)[:count] for s, count in wanted.items()})
            origin = "vitruv's built-in templates."
        save(self.out, f"# {origin}\n{templates.as_toml()}")
        for split, count in wanted.items():
            if (found := len(getattr(templates, split))) < count:
                outcome.warnings.append(
                    f"There are only {found} of the {counted(count, f'{split} template')} asked for."
                )
        outcome.summary = (
            f"Wrote {len(templates.simple)} simple and {len(templates.complex)} complex templates to {self.out}. "
            "Edit them, and give the file to `vitruv testbench build` as --templates."
        )
        return outcome


class _Request(Settings):
    judge: str
    model: str
    prompt: str
    reply: str | None
    rejected: list[str]


class _Proposer:
    """A request that is in the log is not sent again, so the same command continues after a failure."""

    def __init__(self, judge: "Judge", examples: Templates, theme: str | None, log: Path) -> None:
        self._judge, self._examples, self._theme, self._log = judge, examples, theme, log
        try:
            self._requests = TypeAdapter(list[_Request]).validate_python(read_json(log)) if os.path.lexists(log) else []
        except ValidationError:
            raise SetupError(f"{log} exists, and is not a log of this command. Give --out a new name.") from None
        self._faults: list[str] = []
        self.accepted, self.warnings = Templates(style=examples.style), list[str]()

    def fill(self, split: str, count: int, workers: Workers) -> None:
        fruitless = 0
        with workers.progress(f"Asking for {split} templates", count) as advance:
            while (have := len(getattr(self.accepted, split))) < count and fruitless < FRUITLESS_REQUESTS:
                if not self._request(split, min(count - have, AT_ONCE)):
                    return
                advance(gained := len(getattr(self.accepted, split)) - have)
                fruitless = 0 if gained else fruitless + 1

    def _request(self, split: str, count: int) -> bool:
        from vitruv.models.judge import JudgeError

        prompt = PROMPT.format(
            count=count,
            theme=f", on the theme of {self._theme}" if self._theme else "",
            wanted=WANTED[split],
            taken=", ".join(t.name for kind in (self.accepted.simple, self.accepted.complex) for t in kind) or "none",
            example=getattr(self._examples, split)[0].model_dump_json(),
        )
        # At temperature 0 the same prompt gets the same reply, so a further try says what was wrong with the last.
        prompt += f"\nAvoid these faults of an earlier reply: {self._faults}" if self._faults else ""
        asked = {"judge": self._judge.url, "model": self._judge.model, "prompt": prompt}
        known = next((request for request in self._requests if asked.items() <= dict(request).items()), None)
        try:
            reply = known.reply if known else self._judge.ask(None, prompt)
        except JudgeError as error:
            problem = f"{self._judge.model} at {self._judge.url} gave no reply: {error}"
            if error.is_outage or not (self.accepted.simple or self.accepted.complex):
                raise (IncompleteError if error.is_outage else SetupError)(problem) from None
            self.warnings.append(problem)
            return False
        self._faults = self._accept(split, without_reasoning(reply), count)
        if not known:
            self._requests.append(_Request(**asked, reply=reply, rejected=self._faults))
            save_json(self._log, list(map(dict, self._requests)))
        return True

    def _accept(self, split: str, reply: str, count: int) -> list[str]:
        """Take the items that a file of templates could hold, and say what is wrong with the others."""
        try:
            items = json.loads(re.sub(r"^```(json)?|```$", "", reply.strip()))
        except (ValueError, RecursionError):
            items = None
        if not isinstance(items, list):
            return ["the reply is not a JSON list."]
        rejected = []
        for item in items[:count]:
            try:
                grown = dict(self.accepted) | {split: [*getattr(self.accepted, split), item]}
                self.accepted = validated(Templates, grown)
            except SetupError as error:
                rejected += error.problems
        return rejected
