"""When to send: the rate limit, the waits between attempts, and when to stop trying."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable

from helm_adopt.kube.errors import ApiError
from helm_adopt.kube.wire import Fault, NoAnswerError

RETRY_WINDOW_SECONDS = 30.0  # no attempt starts later than this after the first
FIRST_WAIT_SECONDS = 0.2
DEAD_SECONDS = 10.0
_LONGEST_WAIT_SECONDS = 4.0
_ATTEMPTS, _THROTTLED_ATTEMPTS, _TIMED_OUT_ATTEMPTS = 5, 11, 2
_FAILURES_UNTIL_HOPELESS = 3

# The API server answers 500 to these, and would again.
_DETERMINISTIC = (
    "failed to create typed patch object",
    "failed to create typed live object",
    "failed to create manager for existing fields",
    "does not contain declared merge key",
    "denied the request",
    "request is too large",
    "message larger than max",
)


class TokenBucket:
    def __init__(self, per_second: float, burst: int) -> None:
        self._rate, self._burst = per_second, burst
        self._tokens, self._counted = float(burst), time.monotonic()
        self._lock = threading.Lock()

    def take(self) -> None:
        with self._lock:
            now = time.monotonic()
            self._tokens = min(self._burst, self._tokens + (now - self._counted) * self._rate) - 1
            self._counted = now
            debt = -self._tokens
        if debt > 0:
            time.sleep(debt / self._rate)


def is_transient(error: ApiError) -> bool:
    if error.status == 500:
        return not any(text in error.cause for text in _DETERMINISTIC)
    return error.status == 429 or (error.status > 501 and error.status != 505)


class Attempts:
    """One request's allowance. Each method waits and returns True if another attempt is due."""

    def __init__(self) -> None:
        self._deadline = time.monotonic() + RETRY_WINDOW_SECONDS
        self._failed = self._throttled = self._timed_out = 0

    def after_refusal(self, status: int, retry_after: str) -> bool:
        asked = float(retry_after) if retry_after.isdecimal() else 0.0
        if status == 429:
            self._throttled += 1
            return self._throttled < _THROTTLED_ATTEMPTS and self._wait(self._throttled, asked)
        self._failed += 1
        return self._failed < _ATTEMPTS and self._wait(self._failed, asked)

    def after_silence(self, fault: Fault) -> bool:
        self._failed += 1
        self._timed_out += fault is Fault.TIMED_OUT
        return self._failed < _ATTEMPTS and self._timed_out < _TIMED_OUT_ATTEMPTS and self._wait(self._failed, 0.0)

    def _wait(self, failures: int, at_least: float) -> bool:
        backoff = min(FIRST_WAIT_SECONDS * 2 ** (failures - 1), _LONGEST_WAIT_SECONDS)
        seconds = max(at_least, backoff) + random.uniform(0, backoff / 4)
        if time.monotonic() + seconds > self._deadline:
            return False
        time.sleep(seconds)
        return True


class Health:
    """What all requests have learnt about the server, so that a long queue does not wait out a dead one."""

    def __init__(self, probe: Callable[[], object]) -> None:
        self.has_answered = False
        self._probe = probe
        self._lock = threading.Lock()
        self._silence: NoAnswerError | None = None
        self._dead_until = 0.0
        self._given_up = 0

    @property
    def is_hopeless(self) -> bool:
        """Several requests in a row ran out of attempts, so the next ones get one each until one succeeds."""
        return self._given_up >= _FAILURES_UNTIL_HOPELESS

    def answered(self) -> None:
        self.has_answered, self._silence = True, None

    def served(self) -> None:
        self._given_up = 0

    def gave_up(self, silence: NoAnswerError | None = None) -> None:
        self._given_up += 1
        self._silence = silence

    def known_dead(self) -> NoAnswerError | None:
        """One lost request proves little: a webhook may hang on one object. So a quick probe decides."""
        if self._silence is None:
            return None
        with self._lock:
            if self._silence is not None and time.monotonic() >= self._dead_until:
                try:
                    self._probe()
                    self.answered()
                except NoAnswerError:
                    self._dead_until = time.monotonic() + DEAD_SECONDS
            return self._silence
