"""What the API server has answered, as JSON or as an error that says what to do."""

from __future__ import annotations

import http.client
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from helm_adopt.kube.config.addresses import without_userinfo
from helm_adopt.kube.errors import CHECK_ADDRESS, LOG_IN, ApiError, Cause, UnreachableError
from helm_adopt.model.refs import Json

_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    body: bytes = field(repr=False)

    def json(self) -> Json | None:
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(self.body), dict):
                return value
        return None

    def warnings(self) -> list[str]:
        """Returns the texts of the Warning headers, which come joined by commas."""
        return [re.sub(r"\\(.)", r"\1", text) for text in _WARNING.findall(self.headers.get("Warning", ""))]

    def result(self, server: str) -> Json:
        """Returns the object of a successful answer, and raises for any other."""
        if not 200 <= self.status < 300:
            raise _refusal(server, self)
        result = {} if self.status == 204 else self.json()
        if result is None:
            kind = self.headers.get("Content-Type", "").partition(";")[0] or "something else"
            raise UnreachableError(
                f"{server} answered with {kind}, not with a Kubernetes object",
                f"{CHECK_ADDRESS} A proxy or a login page may be in the way.",
            )
        return result


def _refusal(server: str, answer: Answer) -> ApiError:
    status = answer.json() or {}
    reason = str(status.get("reason") or http.client.responses.get(answer.status, "").replace(" ", ""))
    if answer.status == 404 and not status:  # a proxy's, which says nothing about the object
        reason = ""
    message = str(status.get("message") or _plain_message(server, answer))
    details = status.get("details")
    listed = details.get("causes") if isinstance(details, dict) else None
    causes = tuple(
        Cause(*(str(cause.get(key) or "") for key in ("reason", "field", "message")))
        for cause in (listed if isinstance(listed, list) else [])
        if isinstance(cause, dict)
    )
    error = ApiError(answer.status, reason, message, causes)
    error.next_step = _next_step(error)
    return error


def _plain_message(server: str, answer: Answer) -> str:
    message = f"{server} answered {answer.status} {http.client.responses.get(answer.status, '')}".rstrip()
    if location := answer.headers.get("Location"):
        return f"{message}, pointing to {without_userinfo(location.partition('?')[0])}"
    line = answer.body[:200].decode(errors="replace").strip().partition("\n")[0].strip()
    return f"{message}: {line}" if line and line.isprintable() and line[0] not in "<{[" else message


def _next_step(error: ApiError) -> str:
    if 300 <= error.status < 400:
        return f"Redirects are not followed. {CHECK_ADDRESS}"
    if "HTTP request to an HTTPS server" in error.cause:
        return "Begin the server's address with https://."
    if error.status == 403 and '"system:anonymous"' in error.cause:
        return f"The server saw no credentials that it knows. {LOG_IN}"
    if error.lacks_right:
        return "Ask for that right, or use a context that has it."
    if error.status == 429:
        return "The API server is shedding load. Try again later, or with a lower --concurrency or --qps."
    if "failed calling webhook" in error.cause:
        return "Repair that admission webhook, then try again."
    if error.status > 500:
        return "The API server, or something in front of it, is failing. Try again when it is healthy."
    return ""
