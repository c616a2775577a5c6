"""Turns what went wrong on the wire into errors that say what to do."""

from __future__ import annotations

import http
import json

from helm_adopt.kube.addresses import without_userinfo
from helm_adopt.kube.errors import ApiError, Cause, LoginError, UnreachableError
from helm_adopt.kube.wire import Answer, Fault, NoAnswerError, Wire
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Json

_CHECK_ADDRESS = "Check that the context names the right API server."
_CHECK_NETWORK = "Check the context, your network or VPN, and that the cluster is up."
_LOG_IN = "Log in again or renew the credentials, until `kubectl auth whoami` works."
_NEXT_STEPS = {
    Fault.TIMED_OUT: f"{_CHECK_NETWORK} If it is only slow, allow more time with --request-timeout.",
    Fault.UNTRUSTED: "Check certificate-authority and tls-server-name in the kubeconfig, or fetch it anew.",
    Fault.NOT_TLS: f"{_CHECK_ADDRESS} It must speak TLS on that port.",
    Fault.PROXY: "Check proxy-url in the kubeconfig, or HTTPS_PROXY and NO_PROXY.",
    Fault.TOO_LARGE: "Select fewer objects at a time.",
}


def json_object(answer: Answer) -> Json | None:
    try:
        value = json.loads(answer.body)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def no_answer(wire: Wire, failure: NoAnswerError) -> AdoptError:
    server = wire.endpoint.url + (f" through the proxy {wire.proxy}" if wire.proxy else "")
    if failure.fault is Fault.CERTIFICATE_REJECTED:
        return LoginError(f"{server} did not accept the client certificate: {failure.detail}", _LOG_IN)
    lead = {
        Fault.UNTRUSTED: f"the certificate of {server} is not trusted",
        Fault.NOT_TLS: f"no TLS connection to {server}",
    }.get(failure.fault, f"cannot reach the cluster at {server}")
    return UnreachableError(f"{lead}: {failure.detail}", _NEXT_STEPS.get(failure.fault, _CHECK_NETWORK))


def unauthorized(server: str, credentials: str) -> LoginError:
    return LoginError(f"{server} did not accept {credentials}", _LOG_IN)


def not_json(server: str, answer: Answer) -> UnreachableError:
    kind = answer.headers.get("Content-Type", "").partition(";")[0] or "something else"
    return UnreachableError(
        f"{server} answered with {kind}, not with a Kubernetes object",
        f"{_CHECK_ADDRESS} A proxy or a login page may be in the way.",
    )


def refusal(server: str, answer: Answer) -> ApiError:
    status = json_object(answer) or {}
    reason = str(status.get("reason") or _phrase(answer.status).replace(" ", ""))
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


def _phrase(status: int) -> str:
    return next((known.phrase for known in http.HTTPStatus if known == status), "")


def _plain_message(server: str, answer: Answer) -> str:
    message = f"{server} answered {answer.status} {_phrase(answer.status)}".rstrip()
    if location := answer.headers.get("Location"):
        return f"{message}, pointing to {without_userinfo(location.partition('?')[0])}"
    line = answer.body[:200].decode(errors="replace").strip().partition("\n")[0].strip()
    return f"{message}: {line}" if line and line.isprintable() and line[0] not in "<{[" else message


def _next_step(error: ApiError) -> str:
    if 300 <= error.status < 400:
        return f"Redirects are not followed. {_CHECK_ADDRESS}"
    if "HTTP request to an HTTPS server" in error.cause:
        return "Begin the server's address with https://."
    if error.status == 403 and '"system:anonymous"' in error.cause:
        return f"The server saw no credentials that it knows. {_LOG_IN}"
    if error.lacks_right:
        return "Ask for that right, or use a context that has it."
    if error.status == 429:
        return "The API server is shedding load. Try again later, or with a lower --concurrency or --qps."
    if "failed calling webhook" in error.cause:
        return "Repair that admission webhook, then try again."
    if error.status > 500:
        return "The API server, or something in front of it, is failing. Try again when it is healthy."
    return ""
