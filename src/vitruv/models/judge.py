"""A vision model behind an OpenAI-compatible endpoint that the user names."""

import base64
import json
import os
import re
import time
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import openai

from vitruv.errors import SetupError
from vitruv.formats.images import Pixels, encoded_within
from vitruv.models.judge_limits import LONGEST_WAIT, NO_QUOTA, Gate, asked_wait, backoff

KEY_VARIABLE = "VITRUV_JUDGE_KEY"
NOT_THE_REQUESTS_FAULT = (408, 409, 429)
MALFORMED = (400, 422)
LONGEST_SIDE, MOST_BYTES = 2000, 2_900_000
"""Of an image. In base64 that is under 4 MB, which hosted services take."""
BLANK = np.full((64, 64, 3), 128, np.uint8)
FILTERED = re.compile(r"content_filter|content_policy|data_inspection_failed|requires moderation")
"""In a refused request: the words of Azure, OpenAI, Alibaba and OpenRouter."""
WRAPPED_ERROR = re.compile(r'\s*\{\s*"error":\s*\{[^{}]*"code":\s*([45]\d\d)\b')
"""A gateway that has sent 200 already can name the real status only in the body."""
WITHHELD = re.compile(r"length|max_tokens|filter|safety|refus|block|prohibit|recitation|spii", re.IGNORECASE)
"""In a `finish_reason`. Each service has its own words."""
PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
RAW_RESPONSE_HEADER = "x-stainless-raw-response"
"""The client reads this one back from its own request."""


class JudgeError(Exception):
    """A request got no reply, after its retries."""

    def __init__(self, problem: str, *, is_outage: bool, status: int = 0, wait: float | None = None) -> None:
        super().__init__(problem)
        self.is_outage, self.status, self.wait = is_outage, status, wait


class WithheldError(JudgeError):
    """The reply was filtered, refused or cut off, so whatever text it has is no answer."""


class Judge:
    """Time-outs, lost connections, 429 and 5xx are tried again, after the wait that the server asks for."""

    def __init__(self, url: str, model: str, *, timeout: float, retries: int) -> None:
        self.url, self.model = url, model
        self._retries, self._gate = retries, Gate()
        self._sampling: dict[str, Any] = {"temperature": 0}
        # OpenAI's own key goes to OpenAI alone, never to whichever server is named.
        is_openai = urlsplit(url)[:2] == ("https", "api.openai.com")
        self._key = (os.environ.get(KEY_VARIABLE) or os.environ.get("OPENAI_API_KEY", "") * is_openai).strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise SetupError(f"The judge's key holds a character that no key has. Set {KEY_VARIABLE} again.")
        # An image goes only where it was sent: not after a redirect, and not through a proxy to reach this machine.
        is_local = re.fullmatch(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1?", urlsplit(url).hostname or "")
        try:
            http = openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=not is_local,
                event_hooks={"request": [] if is_openai else [self._withhold_openai_settings]},
            )
        except (ImportError, ValueError, OSError) as error:
            raise SetupError(
                f"The judge's connection cannot be set up ({type(error).__name__}). "
                "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE; a SOCKS proxy needs `pip install socksio`."
            ) from None
        self._client = openai.OpenAI(
            base_url=url, api_key=self._key or "none", timeout=timeout, max_retries=0, http_client=http
        )

    def close(self) -> None:
        self._client.close()

    def verify(self, text: str = "Is this image grey? Reply with one word.", schema: object = None) -> str | None:
        """Ask about a blank image. A refusal is a fault in the set-up; an outage ends all asking.

        It returns the reply, or None if the server takes no `schema`.
        """
        try:
            return self.ask(BLANK, text, schema)
        except JudgeError as error:
            if error.is_outage:
                self._gate.stopped_by = str(error)
                raise
            if schema and (error.status in MALFORMED or isinstance(error, WithheldError)):
                return None
            key = "is set" if self._key else "is not set"
            raise SetupError(
                f"The judge {self.model} at {self.url} refused a test request: {error}\n"
                "Check --judge (it usually ends in /v1), --judge-model (a vision model) "
                f"and {KEY_VARIABLE}, which {key}."
            ) from None

    def ask(self, pixels: Pixels | None, text: str, schema: object = None) -> str | None:
        """The raw reply, at temperature 0 if the model allows it; None if it has no text. `schema` is a JSON schema."""
        content: Any = text
        if pixels is not None:
            kind, encoded = encoded_within(pixels, LONGEST_SIDE, MOST_BYTES)
            image = f"data:image/{kind};base64,{base64.b64encode(encoded).decode()}"
            content = [{"type": "image_url", "image_url": {"url": image}}, {"type": "text", "text": text}]
        request: dict[str, Any] = {"model": self.model, "messages": [{"role": "user", "content": content}]}
        if schema:
            form = {"name": "answers", "strict": True, "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": form}
        return self._with_retries(request)

    def _with_retries(self, request: dict[str, Any]) -> str | None:
        gate, tries, replies_at_limit = self._gate, 0, -1
        while True:
            gate.wait()
            if gate.stopped_by:
                raise JudgeError(gate.stopped_by, is_outage=True)
            try:
                reply = self._send(request)
            except JudgeError as error:
                if not error.is_outage:
                    gate.note_reply()
                    raise
                is_rate_limit = error.status == 429
                wait = backoff(tries, is_rate_limit=is_rate_limit) if error.wait is None else error.wait
                # A rate limit is no failure while other requests get through it.
                is_queueing = is_rate_limit and gate.replies > replies_at_limit and (self._retries or error.wait)
                if is_queueing:
                    replies_at_limit = gate.replies
                elif (tries := tries + 1) > self._retries:
                    gate.note_outage(str(error))
                    raise
                if is_rate_limit:
                    gate.pause(wait)
                elif not gate.stopped_by:
                    time.sleep(wait)
            else:
                gate.note_reply()
                return reply

    def _send(self, request: dict[str, Any]) -> str | None:
        sampling = self._sampling
        try:
            response = self._client.chat.completions.with_raw_response.create(**request, **sampling)
        except openai.APIStatusError as error:
            if sampling and error.status_code in MALFORMED and "temperature" in error.response.text.lower():
                self._sampling = {}
                return self._send(request)
            raise self._refusal(error.status_code, error.response) from None
        except openai.APIError as error:
            raise JudgeError(self._brief(f"{error.message} {error.__cause__ or ''}"), is_outage=True) from None
        if wrapped := WRAPPED_ERROR.match(response.text):
            raise self._refusal(int(wrapped[1]), response)
        return self._reply_in(response.text)

    def _refusal(self, status: int, response: Any) -> JudgeError:
        body = response.text
        problem, wait = self._brief(f"HTTP {status}: {body}"), asked_wait(response.headers, body)
        if status in (400, 403) and FILTERED.search(body):
            return WithheldError(problem, is_outage=False)
        is_outage = status >= 500 or status in NOT_THE_REQUESTS_FAULT
        if status == 402 or (is_outage and (NO_QUOTA.search(body) or (wait or 0) > LONGEST_WAIT)):
            self._gate.stopped_by = problem = f"its quota is used up. {problem}"
            return JudgeError(problem, is_outage=True, wait=0)
        return JudgeError(problem, is_outage=is_outage, status=status, wait=wait)

    def _reply_in(self, body: str) -> str | None:
        try:
            choice = json.loads(body)["choices"][0]
            ending = str(choice.get("finish_reason"))
            if WITHHELD.search(ending):  # a filtered choice may have no message at all
                problem = f"the reply was filtered or cut off (finish_reason `{ending}`)"
                raise WithheldError(self._brief(problem), is_outage=False)
            reply, refusal = _text_of(choice["message"]), choice["message"].get("refusal")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise JudgeError(self._brief(f"its answer is not a chat completion: {body}"), is_outage=False) from None
        if refusal:
            raise WithheldError(self._brief(f"the model refused: {refusal}"), is_outage=False)
        if ending in ("error", "abort"):
            raise JudgeError(f"the model was stopped before it answered (finish_reason `{ending}`)", is_outage=False)
        return reply and self._without_key(reply)

    def _withhold_openai_settings(self, request: Any) -> None:
        """The client adds headers from OPENAI_* variables: an organisation, a project, even another key."""
        for name in set(request.headers) - PLAIN_HEADERS - {RAW_RESPONSE_HEADER}:
            del request.headers[name]
        request.headers["Authorization"] = f"Bearer {self._key or 'none'}"

    def _brief(self, problem: str) -> str:
        return " ".join(self._without_key(problem)[:300].split())

    def _without_key(self, text: str) -> str:
        # Servers echo a wrong key. A stand-in such as "0" is no secret, and may well be part of a reply.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _text_of(message: dict[str, Any]) -> str | None:
    content = message.get("content")
    if content is None or isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")
