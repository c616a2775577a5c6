"""Limits on sending: requests in flight, requests a second, and none to a server that is down."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable
from functools import cache

from helm_adopt.model.errors import AdoptError

DEAD_SECONDS = 10.0
PROBE_PATH = "/livez"
_FAILURES_UNTIL_HOPELESS = 3
_ONE_API_VERSION = re.compile(r"(?<!/namespaces)/apis/[^/]+/[^/?]+$")


def may_be_down(url: str) -> bool:
    """Whether this is the discovery of one API version, which fails for as long as its APIService is broken."""
    return bool(_ONE_API_VERSION.search(url))


@cache
def request_slots(concurrency: int) -> threading.Semaphore:
    """Returns the one limit on requests in flight, which all threads and all clusters of the process share."""
    return threading.Semaphore(concurrency)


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


class Health:
    """What all requests have learnt about the server, so that a long queue does not wait out a dead one."""

    def __init__(self) -> None:
        self.has_answered = False
        self._lock = threading.Lock()
        self._silence: AdoptError | None = None
        self._dead_until = 0.0
        self._given_up = 0

    @property
    def is_hopeless(self) -> bool:
        """Whether several requests in a row ran out of attempts. The next get one each, until one succeeds."""
        return self._given_up >= _FAILURES_UNTIL_HOPELESS

    def answered(self, *, gave_up: bool) -> None:
        self.has_answered, self._silence = True, None
        self._given_up = self._given_up + 1 if gave_up else 0

    def stayed_silent(self, error: AdoptError) -> None:
        self._given_up += 1
        self._silence = error

    def raise_if_dead(self, probe: Callable[[], object]) -> None:
        """Lets a probe decide after a lost request, which proves little: a webhook may hang on one object."""
        with self._lock:
            if self._silence and time.monotonic() >= self._dead_until:
                try:
                    probe()
                    self._silence = None
                except AdoptError:
                    self._dead_until = time.monotonic() + DEAD_SECONDS
            if silence := self._silence:
                raise type(silence)(silence.cause, silence.next_step)
