"""One request through the official client's connections, with its retries.

Writes are repeated like reads, since each of ours carries a precondition. urllib3's Retry cannot tell a timeout from a
dropped connection, nor a 500 that would recur from one that may pass.
"""

from __future__ import annotations

import http.client
import json
import random
import re
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial

import urllib3

from helm_adopt.kube.client.answers import Answer
from helm_adopt.kube.client.api_client import Client, new_client
from helm_adopt.kube.client.failures import Fault, NoAnswerError, classify
from helm_adopt.kube.client.pacing import may_be_down
from helm_adopt.kube.config.addresses import without_userinfo
from helm_adopt.kube.config.target import Target
from helm_adopt.kube.errors import is_definite
from helm_adopt.kube.logins.credentials import Credential
from helm_adopt.model.refs import Json

FIRST_WAIT_SECONDS = 0.2
WINDOW_SECONDS = 30.0  # no attempt starts later than this after the first failure
_LONGEST_WAIT_SECONDS = 4.0
_ATTEMPTS, _THROTTLED_ATTEMPTS, _TIMED_OUT_ATTEMPTS = 5, 11, 2
_TRANSIENT = frozenset(range(500, 600)) - {501, 505}
_CONNECT_SECONDS = 10.0
_UNFIT_FOR_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")  # refused, or read as line breaks


class Exchange:
    """Sends requests to one server. It is safe to share between threads."""

    def __init__(self, target: Target, proxy: str | None, connections: int, log: Callable[[str], None]) -> None:
        self._server = target.endpoint.url + (f" through the proxy {without_userinfo(proxy)}" if proxy else "")
        self._new_client = partial(new_client, target, proxy, connections=connections)
        self._log, self._lock, self._has_answered = log, threading.Lock(), False
        self._client: tuple[Credential, Client] | None = None

    def send(
        self,
        credential: Credential,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: Json | None,
        timeout: float | None,
    ) -> Answer:
        """Returns the last attempt's answer. Raises UnreachableError or LoginError."""
        payload, attempt, deadline = None if body is None else _encoded(body), 1, 0.0
        while True:
            outcome = self._attempt(credential, method, path, headers, payload, timeout)
            wait, deadline = wait_after(outcome, attempt), deadline or time.monotonic() + WINDOW_SECONDS
            is_last = attempt >= attempts_for(outcome, path, has_answered=self._has_answered)
            if is_last or time.monotonic() + wait > deadline:
                break
            time.sleep(wait)
            attempt += 1
        if isinstance(outcome, NoAnswerError):
            raise outcome.explained(self._server)
        return outcome

    def _attempt(
        self,
        credential: Credential,
        method: str,
        path: str,
        headers: Mapping[str, str],
        payload: bytes | None,
        timeout: float | None,
    ) -> Answer | NoAnswerError:
        client, started = self._client_for(credential), time.monotonic()
        outcome: Answer | NoAnswerError
        try:
            response = client.connections.request(
                method,
                client.url + path,
                body=payload,
                headers=client.headers | headers,
                timeout=urllib3.Timeout(connect=min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS), read=timeout),
                retries=False,
                redirect=False,
            )
            outcome, self._has_answered = Answer(response.status, response.headers, response.data or b""), True
        except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError) as error:
            outcome = classify(error)
            if outcome.fault is Fault.TIMED_OUT:
                self._client = None  # its idle connections took the same path, and may be as dead
        said = outcome.status if isinstance(outcome, Answer) else outcome.detail
        self._log(f"{method} {path} -> {said} ({(time.monotonic() - started) * 1000:.0f} ms)")
        return outcome

    def _client_for(self, credential: Credential) -> Client:
        with self._lock:
            client = self._client
            if client is None or client[0] != credential:
                client = self._client = credential, self._new_client(credential)
            return client[1]


def _encoded(body: Json) -> bytes:
    """Returns JSON that means the same when the server reads it as YAML, as it reads an apply patch.

    YAML has no escapes for surrogates, which the official client writes for an emoji. A lone one becomes U+FFFD, as
    in Go.
    """
    text = _UNFIT_FOR_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(body, ensure_ascii=False))
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def attempts_for(outcome: Answer | NoAnswerError, path: str, *, has_answered: bool) -> int:
    """Returns how many attempts in all a request gets that has ended like this."""
    if isinstance(outcome, Answer):
        if outcome.status == 429:
            return _THROTTLED_ATTEMPTS
        is_failure = outcome.status in _TRANSIENT and not may_be_down(path)
        may_pass = is_failure and not is_definite(outcome.status, outcome.body.decode(errors="replace"))
    elif outcome.fault is Fault.TIMED_OUT:
        return 1 if may_be_down(path) else _TIMED_OUT_ATTEMPTS
    elif outcome.fault in (Fault.REFUSED, Fault.UNKNOWN_HOST, Fault.PROXY):
        may_pass = has_answered  # then the address is right, and something is restarting
    else:
        may_pass = outcome.fault is Fault.DROPPED
    return _ATTEMPTS if may_pass else 1


def wait_after(outcome: Answer | NoAnswerError, attempt: int) -> float:
    """Returns the seconds until the next attempt: what the server asks for, or twice the last wait."""
    asked = outcome.headers.get("Retry-After", "") if isinstance(outcome, Answer) else ""
    backoff = FIRST_WAIT_SECONDS * ((1 << attempt - 1) + random.random())
    return (asked.isdecimal() and float(asked)) or min(backoff, _LONGEST_WAIT_SECONDS)
