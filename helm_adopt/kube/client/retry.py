"""When a request is sent again. The official client's default repeats no write, and waits without limit."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import urllib3
from urllib3.exceptions import MaxRetryError

from helm_adopt.kube.client.failures import Fault, classify
from helm_adopt.kube.client.pacing import PROBE_PATH, Health, may_be_down
from helm_adopt.kube.errors import is_definite

FIRST_WAIT_SECONDS = 0.2
_WINDOW_SECONDS = 30.0  # no attempt starts later than this after the first failure
_ATTEMPTS, _THROTTLED_ATTEMPTS, _TIMED_OUT_ATTEMPTS = 5, 11, 2
_TRANSIENT = frozenset(range(500, 600)) - {501, 505} | {429}


def is_transient(response: urllib3.BaseHTTPResponse) -> bool:
    return response.status in _TRANSIENT and not is_definite(response.status, response.data.decode(errors="replace"))


class Retry(urllib3.Retry):
    """Repeats writes like reads, since each of ours carries a precondition."""

    health: Health
    log: Callable[[str], None]
    deadline: float | None = None

    @classmethod
    def of(cls, health: Health, log: Callable[[str], None]) -> Retry:
        retry = cls(
            total=_THROTTLED_ATTEMPTS - 1,
            redirect=False,
            allowed_methods=None,
            status_forcelist=_TRANSIENT,
            raise_on_status=False,
            backoff_factor=FIRST_WAIT_SECONDS,
            backoff_jitter=FIRST_WAIT_SECONDS,
            backoff_max=4.0,
        )
        retry.health, retry.log = health, log
        return retry

    def new(self, **changes: Any) -> Retry:
        retry = super().new(**changes)
        retry.health, retry.log = self.health, self.log
        retry.deadline = self.deadline or time.monotonic() + _WINDOW_SECONDS
        return retry

    def parse_retry_after(self, retry_after: str) -> float:
        return float(retry_after) if retry_after.isdecimal() else 0.0

    def increment(
        self,
        method: Any = None,
        url: Any = None,
        response: Any = None,
        error: Any = None,
        _pool: Any = None,
        _stacktrace: Any = None,
    ) -> Retry:
        """Returns the state for another attempt, or raises MaxRetryError where one would not help."""
        retry = super().increment(method, url, response, error, _pool, _stacktrace)
        wait = (response and retry.get_retry_after(response)) or retry.get_backoff_time()
        is_in_time = time.monotonic() + wait <= (retry.deadline or 0)
        if not (is_in_time and retry._may_pass(url, response, error)):
            raise MaxRetryError(_pool, url, error) from error
        self.log(f"{method} {url} -> {classify(error).detail if error else response.status}; trying again")
        return retry

    def _may_pass(self, url: str, response: Any, error: Exception | None) -> bool:
        if self.health.is_hopeless or url.endswith(PROBE_PATH):
            return False
        if response and response.status == 429:
            return True
        if sum(each.status != 429 for each in self.history) >= _ATTEMPTS:
            return False
        if error is None:
            return is_transient(response) and not may_be_down(url)
        fault = classify(error).fault
        if fault in (Fault.REFUSED, Fault.UNKNOWN_HOST, Fault.PROXY):
            return self.health.has_answered  # then the address is right, and something is restarting
        timeouts = sum(classify(each.error).fault is Fault.TIMED_OUT for each in self.history if each.error)
        return fault is Fault.DROPPED or (
            fault is Fault.TIMED_OUT and timeouts < _TIMED_OUT_ATTEMPTS and not may_be_down(url)
        )
