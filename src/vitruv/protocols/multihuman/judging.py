"""Putting each image's questions to the judge. Every reply that answers them is cached, so none is paid for twice."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vitruv.cache import VARIABLE, Cache
from vitruv.digest import digest, file_digest
from vitruv.errors import BadFileError, IncompleteError, SetupError, remedy
from vitruv.formats.files import MIB, storable
from vitruv.formats.images import Pixels, read_image
from vitruv.formats.text import read_text
from vitruv.harness import Record, Result, Trial
from vitruv.metrics.replies import choices_of, read_answers
from vitruv.models.extras import needing
from vitruv.protocols.multihuman.samples import Sample
from vitruv.protocols.multihuman.setting import Bench

if TYPE_CHECKING:
    from vitruv.models.judge import Judge

QUESTIONS = "Look at the image, and answer each question with one digit from its choices.\n\n{questions}"
FORMS = {
    "text": "Reply with exactly {count} digit(s), in the order of the questions, and nothing else.",
    "json": 'Reply with one JSON object and nothing else. It has a key for each question, from "Q1" to "Q{count}", '
    "whose value is that question's digit as a string.",
}
REMINDER = "Your reply will be read by a program, so do not explain it. "
CHOICES = " Choices: 0(No), 9(Yes), 4(Partially)."
TEST_QUESTIONS = ("Is this image grey?",)
TEST_TEXT = f'{TEST_QUESTIONS[0]}{CHOICES} Reply with one JSON object, whose key "Q1" has that digit as a string.'

Reply = dict[str, str | None]
"""Facts for a record: `answers`, with `answers_released` if it took two tries; or `withheld` or `judge_error`."""
Request = tuple[str, tuple[str, ...]]
"""The hash of an image, and its questions."""

CHANGED: Reply = {"judge_error": "its image changed during the run"}


class Judging:
    def __init__(self, protocol: Bench) -> None:
        self._protocol, options = protocol, protocol.options
        self._own_template = _read_template(options.judge_prompt) if options.judge_prompt else None
        self._cache = Cache.of("judge", options.judge, options.judge_model)
        self._judge = protocol.context.resource("judge", self._connect)
        self._workers = replace(protocol.context.workers, jobs=options.judge_jobs)
        self._files: dict[tuple[str, str], tuple[Path, Request]] = {}
        self._format: str = options.judge_format
        if self._format == "auto":  # what an earlier run has found out keeps its replies in use
            self._format = (self._cache.get("format") or b"auto").decode()

    def settle(self, trials: Sequence[Trial[Sample]]) -> dict[str, str]:
        """Try the judge on a blank image, unless every reply is cached. It returns what the signature holds."""
        options, asked = self._protocol.options, [trial for trial in trials if trial.case.truth.questions]
        paths = list(dict.fromkeys(trial.files[0] for trial in asked))
        hashes = self._protocol.context.workers.each(file_digest, paths, "Finding cached replies", 16)
        for trial in asked:
            request = hashes[trial.files[0]] or "", trial.case.truth.questions
            self._files[trial.case.id, trial.seed] = trial.files[0], request
        unasked = (path for path, request in self._files.values() if self._cache.get(self._key(request)) is None)
        # A Dask worker sets the run up too, and need not reach the judge.
        has_work = not options.scheduler and any(map(_is_readable, unasked))
        if self._format == "auto" or self._protocol.context.in_memory or has_work:
            self._try_judge()
        self._protocol.context.decided["judge_format"] = self._format
        template = digest(self._template(self._format))
        return {"judge": str(options.judge_model), "judge_prompt": template, "judge_format": self._format}

    def ask_about_files(self, results: Sequence[Result[Sample]]) -> None:
        located = [self._files[result.case.id, result.seed] for result in results]
        loaders = {request: partial(_unchanged, path, request[0]) for path, request in located}
        self._ask_all(loaders, [request for _, request in located], [result.record for result in results])

    def ask_about_photos(self, trials: Sequence[Trial[Sample]], records: Sequence[Record]) -> None:
        loaders, requests, asked = {}, [], []
        for trial, record in zip(trials, records, strict=True):
            if questions := trial.case.truth.questions:
                pixels = trial.prediction.upright
                requests.append((digest(pixels), questions))
                loaders[requests[-1]] = pixels.copy
                asked.append(record)
        self._ask_all(loaders, requests, asked)

    def _ask_all(
        self,
        loaders: Mapping[Request, Callable[[], Pixels | None]],
        requests: Sequence[Request],
        records: Sequence[Record],
    ) -> None:
        cached = {request: entry for request in loaders if (entry := self._cache.get(self._key(request)))}
        replies: dict[Request, Reply] = {request: json.loads(entry) for request, entry in cached.items()}
        unasked = [request for request in loaders if request not in replies]
        replies |= self._workers.each(lambda own: self._ask(own, loaders[own]()), unasked, "Asking the judge")
        for request, record in zip(requests, records, strict=True):
            record.facts |= replies[request]

    def _ask(self, request: Request, pixels: Pixels | None) -> Reply:
        judge, (_, questions) = self._judge(), request
        from vitruv.models.judge import JudgeError, WithheldError

        if pixels is None:
            return CHANGED
        text, schema = _filled(self._template(self._format), questions), _schema(self._format, questions)
        choices, reply = list(map(choices_of, questions)), Reply()
        try:
            reply["answers"] = _storable(judge.ask(pixels, text, schema))
            if read_answers(reply["answers"], choices) is None:
                reminder = _filled(REMINDER + FORMS.get(self._format, FORMS["text"]), questions)
                reply = {"answers": None, "answers_released": reply["answers"] or ""}
                reply["answers"] = _storable(judge.ask(pixels, f"{text}\n\n{reminder}", schema))
        except WithheldError as error:
            return reply | {"withheld": storable(str(error))}
        except JudgeError as error:
            return {"judge_error": storable(str(error))}
        # A reply that answers nothing may be a refusal in words, so a later run asks again.
        is_read = read_answers(reply["answers"], choices) is not None
        if is_read and not self._cache.put(self._key(request), json.dumps(reply).encode()):
            raise IncompleteError(f"A reply could not be kept in {self._cache.folder}. Free some space there.")
        return reply

    def _try_judge(self) -> None:
        judge = self._judge()
        from vitruv.models.judge import JudgeError

        try:
            reply = None if self._format == "text" else judge.verify(TEST_TEXT, _schema("json", TEST_QUESTIONS))
            if reply is None:
                judge.verify()
        except JudgeError as error:
            self._protocol.findings.warnings.append(f"The judge at {judge.url} does not answer: {error}")
            # The run's warnings come at its end, which may be an hour away.
            print(f"The judge at {judge.url} does not answer. Going on without it.", file=sys.stderr, flush=True)
            return
        if self._format == "json" and reply is None:
            raise SetupError(f"The judge at {judge.url} takes no JSON schema. Use --judge-format text.")
        if self._format == "auto":
            is_json = "{" in (reply or "") and read_answers(reply, list(map(choices_of, TEST_QUESTIONS)))
            self._format = "json" if is_json else "text"
            self._cache.put("format", self._format.encode())

    def _template(self, form: str) -> str:
        if form == "json":
            return f"{self._own_template or QUESTIONS}\n\n{FORMS['json']}"
        return self._own_template or f"{QUESTIONS}\n\n{FORMS['text']}"

    def _key(self, request: Request) -> str:
        return digest(request, self._template(self._format), self._format)

    def _connect(self) -> "Judge":
        if not self._cache.is_writable():
            raise SetupError(
                f"The judge's replies cannot be kept in {self._cache.folder}. Set {VARIABLE} to a writable folder."
            )
        with needing("models", "--judge"):
            from vitruv.models.judge import Judge
        options = self._protocol.options
        judge = Judge(
            str(options.judge), str(options.judge_model), timeout=options.judge_timeout, retries=options.judge_retries
        )
        self._protocol.context.cleanup.callback(judge.close)
        return judge


def judging_of(protocol: Bench) -> Judging:
    return protocol.context.resource("judging", partial(Judging, protocol))()


def _filled(template: str, questions: Sequence[str]) -> str:
    whole = [text if "choices:" in text.lower() else text + CHOICES for text in questions]
    listed = "\n".join(f"Q{number}. {text}" for number, text in enumerate(whole, start=1))
    return template.replace("{count}", str(len(questions))).replace("{questions}", listed)


def _schema(form: str, questions: Sequence[str]) -> object:
    if form != "json":
        return None
    keys = {f"Q{k}": {"type": "string", "enum": list(choices_of(text))} for k, text in enumerate(questions, start=1)}
    return {"type": "object", "properties": keys, "required": list(keys), "additionalProperties": False}


def _read_template(path: Path) -> str:
    with remedy("--judge-prompt is a UTF-8 text with {questions} where the questions go."):
        template = read_text(path, MIB).strip()
        if "{questions}" not in template:
            raise BadFileError(path, "it has no {questions}")
    return template


def _storable(reply: str | None) -> str | None:
    return reply and storable(reply)


def _unchanged(path: Path, sha256: str) -> Pixels | None:
    try:
        pixels = read_image(path)
    except BadFileError:
        return None
    return pixels if file_digest(path) == sha256 else None


def _is_readable(path: Path) -> bool:
    return _unchanged(path, file_digest(path) or "") is not None
