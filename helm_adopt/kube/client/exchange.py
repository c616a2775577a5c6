"""One request through the official client, with its retries and the limits on an answer."""

from __future__ import annotations

import http.client
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import urllib3

from helm_adopt.kube.client.answers import Answer
from helm_adopt.kube.client.api_client import new_client
from helm_adopt.kube.client.failures import Fault, NoAnswerError, classify
from helm_adopt.kube.client.pacing import Health
from helm_adopt.kube.client.retry import Retry, is_transient
from helm_adopt.kube.config.addresses import without_userinfo
from helm_adopt.kube.config.target import Target
from helm_adopt.kube.logins.credentials import Credential
from helm_adopt.model.refs import Json

BODY_LIMIT = 512 << 20
_CONNECT_SECONDS = 10.0
_TIMEOUTS_PER_BODY = 15  # the timeout limits silence; this ends an answer that trickles for ever
_NO_ANSWER = (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError, NoAnswerError)


class Exchange:
    """Sends requests to one server. It is safe to share between threads."""

    def __init__(
        self, target: Target, proxy: str | None, connections: int, health: Health, log: Callable[[str], None]
    ) -> None:
        self._server = target.endpoint.url + (f" through the proxy {without_userinfo(proxy)}" if proxy else "")
        self._retry = Retry.of(health, log)
        self._new_client = partial(new_client, target, proxy, retry=self._retry, connections=connections)
        self._log, self._lock = log, threading.Lock()
        self._client: tuple[Credential, Any] | None = None

    def send(
        self,
        credential: Credential,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: Json | None,
        timeout: float | None,
    ) -> tuple[Answer, bool]:
        """Returns the answer, and whether it is a failure that may pass. Raises UnreachableError or LoginError."""
        client, retry = self._client_for(credential), self._retry
        timeouts = (min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS), timeout)
        url, started, outcome = client.configuration.host + path, time.monotonic(), "not sent"
        try:
            while True:
                response = client.call_api(method, url, client.default_headers | headers, body, None, timeouts).response
                try:
                    answer = Answer(response.status, response.headers, _read_body(response, timeout))
                    outcome = str(answer.status)
                    return answer, is_transient(response)
                except _NO_ANSWER as error:  # the client streams the body, so its own retries end before that
                    retry = retry.increment(method, path, error=error)
                    retry.sleep()
        except _NO_ANSWER as error:
            failure = classify(error)
            outcome = failure.detail
            if failure.fault is Fault.TIMED_OUT:
                self._client = None  # its idle connections took the same path, and may be as dead
            raise failure.explained(self._server) from None
        finally:
            self._log(f"{method} {path} -> {outcome} ({(time.monotonic() - started) * 1000:.0f} ms)")

    def _client_for(self, credential: Credential) -> Any:
        with self._lock:
            client = self._client
            if client is None or client[0] != credential:
                client = self._client = credential, self._new_client(credential)
            return client[1]


def _read_body(response: urllib3.BaseHTTPResponse, timeout: float | None) -> bytes:
    if response.status >= 300:
        return response.data or b""  # which `Retry` may have read already
    started, size, chunks = time.monotonic(), 0, []
    try:
        while chunk := response.read1(1 << 20, decode_content=True):
            chunks.append(chunk)
            size += len(chunk)
            if size > BODY_LIMIT:
                raise NoAnswerError(Fault.TOO_LARGE, f"its answer is larger than {BODY_LIMIT >> 20} MiB")
            if timeout and time.monotonic() - started > timeout * _TIMEOUTS_PER_BODY:
                raise NoAnswerError(Fault.TIMED_OUT, "its answer did not end")
    except BaseException:
        response.close()
        raise
    finally:
        response.release_conn()
    return b"".join(chunks)
