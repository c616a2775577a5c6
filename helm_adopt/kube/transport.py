"""JSON requests to the API server, with the one retry loop."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from urllib.parse import urlencode

from helm_adopt import __version__
from helm_adopt.kube import failures
from helm_adopt.kube.credentials import Credential, Login
from helm_adopt.kube.pacing import Attempts, Health, TokenBucket, is_transient
from helm_adopt.kube.settings import ConnectionSettings
from helm_adopt.kube.target import Target
from helm_adopt.kube.tls import ca_fingerprint
from helm_adopt.kube.wire import Answer, Fault, NoAnswerError, Wire
from helm_adopt.model.refs import Json

TIMEOUT_SECONDS = 20.0
_PROBE_SECONDS = 3.0
_DEFAULT_BURST = 100  # Helm's
_RENEWALS = 2  # the first may only catch up with another thread's

_Headers = list[tuple[str, str]]


class Transport:
    """Safe to share between threads."""

    def __init__(
        self, target: Target, wire: Wire, login: Login, settings: ConnectionSettings, log: Callable[[str], None]
    ) -> None:
        self.context = target.context
        self.server = target.endpoint.url
        self.namespace = target.namespace
        self.ca_fingerprint = ca_fingerprint(target.endpoint.ca)
        self.concurrency = min(settings.concurrency, settings.burst_limit or settings.concurrency)
        self._wire, self._login, self._log = wire, login, log
        self._timeout = TIMEOUT_SECONDS if settings.request_timeout is None else settings.request_timeout or None
        self._bucket = TokenBucket(settings.qps, settings.burst_limit or _DEFAULT_BURST) if settings.qps else None
        self._health = Health(self._probe)
        self._headers = [("User-Agent", f"helm-adopt/{__version__}"), *target.impersonation]
        if target.endpoint.compress:
            self._headers.append(("Accept-Encoding", "gzip"))

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: object = None,
        content_type: str = "application/json",
        accept: str = "application/json",
        retry: bool = True,
    ) -> Json:
        """Writes are repeated like reads, so each needs a precondition.

        `path` is already percent-quoted. `retry=False` is for APIs that may well be broken: a 5xx or a stall is final.
        Raises ApiError, UnreachableError or LoginError.
        """
        headers, payload = [*self._headers, ("Accept", accept)], None
        if body is not None:
            headers.append(("Content-Type", content_type))
            payload = json.dumps(body, separators=(",", ":")).encode()
        answer = self._persist(method, f"{path}?{urlencode(query)}" if query else path, headers, payload, retry)
        result = {} if answer.status == 204 else failures.json_object(answer)
        if result is None:
            raise failures.not_json(self.server, answer)
        return result

    def _persist(self, method: str, path: str, headers: _Headers, payload: bytes | None, retry: bool) -> Answer:
        health, attempts, renewals = self._health, None, 0
        while True:
            if silence := health.known_dead():
                raise failures.no_answer(self._wire, silence)
            if self._bucket:
                self._bucket.take()
            credential = self._login.current()
            attempts = attempts or Attempts()  # the clock starts after the login, which may wait for a person
            try:
                answer = self._send(method, path, headers, payload, credential, self._timeout)
            except NoAnswerError as failure:
                if self._may_pass(failure.fault, retry) and attempts.after_silence(failure.fault):
                    continue
                health.gave_up(failure)
                raise failures.no_answer(self._wire, failure) from None
            health.answered()

            if answer.status == 401:
                renewals += 1
                if renewals <= _RENEWALS and self._login.replace(credential):
                    continue
                if retry:
                    raise failures.unauthorized(self.server, self._login.description)
                raise failures.refusal(self.server, answer)  # a broken aggregated API says 401 to everyone
            self._login.accepted(credential)
            if 200 <= answer.status < 300:
                health.served()
                return answer

            error = failures.refusal(self.server, answer)
            if not is_transient(error):
                health.served()
            elif retry or error.status == 429:
                retry_after = answer.headers.get("Retry-After", "")
                if not health.is_hopeless and attempts.after_refusal(error.status, retry_after):
                    continue
                health.gave_up()
            raise error

    def _may_pass(self, fault: Fault, retry: bool) -> bool:
        if self._health.is_hopeless:
            return False
        if fault in (Fault.REFUSED, Fault.UNKNOWN_HOST, Fault.PROXY):
            return self._health.has_answered  # then the address is right, and something is restarting
        return fault is Fault.DROPPED or (fault is Fault.TIMED_OUT and retry)

    def _probe(self) -> Answer:
        timeout = min(self._timeout or _PROBE_SECONDS, _PROBE_SECONDS)
        return self._send("GET", "/version", self._headers, None, self._login.current(), timeout)

    def _send(
        self,
        method: str,
        path: str,
        headers: _Headers,
        payload: bytes | None,
        credential: Credential,
        timeout: float | None,
    ) -> Answer:
        started, outcome = time.monotonic(), "not sent"
        try:
            answer = self._wire.exchange(method, path, headers, payload, credential, timeout)
            outcome = str(answer.status)
            return answer
        except NoAnswerError as failure:
            outcome = failure.detail
            raise
        finally:
            self._log(f"{method} {path} -> {outcome} ({(time.monotonic() - started) * 1000:.0f} ms)")
