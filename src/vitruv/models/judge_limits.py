"""When to try a judge again: what a hosted service says of its limits, and the waiting that follows from it."""

import random
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

LONGEST_WAIT = 600
"""Seconds. A service that asks for more has a quota that is used up."""
OUTAGES_IN_A_ROW = 8
"""Requests that exhaust their retries one after another, after which no more are sent."""
NO_QUOTA = re.compile(r'insufficient_quota|"quotaId":\s*"[^"]*PerDay|limit: 0\b')
"""OpenAI's code for an empty account; Gemini's daily quota, and its models that a plan does not include."""
RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d{1,9}(?:\.\d+)?)s"')


def asked_wait(headers: Mapping[str, str], body: str) -> float | None:
    """The seconds that an answer asks for, by `Retry-After` or, as Gemini does, in its body."""
    if delay := RETRY_DELAY.search(body):
        return float(delay[1]) + ("." not in delay[1])  # whole seconds are rounded down
    after = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", after):
        return float(after)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(after).timestamp() - time.time(), 0)
    return None


def backoff(tries: int, *, is_rate_limit: bool) -> float:
    """Seconds, where the server names none. Six waits at a rate limit outlast the minute that most limits count."""
    first, longest = (2, 60) if is_rate_limit else (0.5, 8)
    return float(min(first * 2**tries, longest) * random.SystemRandom().uniform(0.75, 1))


class Gate:
    """What the threads that ask one judge share: a pause holds them all, and so does a stop."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open_at, self._outages = 0.0, 0
        self.replies = 0
        self.stopped_by = ""

    def wait(self) -> None:
        while not self.stopped_by and (seconds := self._open_at - time.monotonic()) > 0:
            time.sleep(min(seconds, 1))

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._open_at = max(self._open_at, time.monotonic() + seconds)

    def note_reply(self) -> None:
        with self._lock:
            self.replies, self._outages = self.replies + 1, 0

    def note_outage(self, problem: str) -> None:
        with self._lock:
            self._outages += 1
            if self._outages >= OUTAGES_IN_A_ROW:
                self.stopped_by = self.stopped_by or problem
