"""How a request to the API server can fail."""

from __future__ import annotations

import re
from dataclasses import dataclass

from helm_adopt.model.errors import AdoptError

LOG_IN = "Log in again or renew the credentials, until `kubectl auth whoami` works."
CHECK_ADDRESS = "Check that the context names the right API server."


# The API server answers 500 to these faults of a request, and would again.
_DEFINITE = re.compile(
    r"failed to create (typed (patch|live) object|manager for existing fields)|merge key|order in patch list"
    r"|request is too large|message larger than max|already allocated|duplicate nodePort|range is full"
    r"|illegal base64|cannot (unmarshal|restore)"
    r"|unrecognized type|quantities must match|unable to parse quantity|cannot be handled as|parsing time"
    r"|cannot convert|failed to convert new object|unable to find api field|list element types"
)


def is_definite(status: int, message: str) -> bool:
    """Says whether an answer that looks like a passing fault refuses the request itself.

    A webhook picks its own status.
    """
    return (
        "denied the request" in message
        or "denied request" in message
        or (status == 500 and bool(_DEFINITE.search(message)))
    )


@dataclass(frozen=True)
class Cause:
    """One entry of a Status's `details.causes`."""

    reason: str
    field: str
    message: str


class ApiError(AdoptError):
    """The server answered, and refused. `cause` is its message, which may quote the request's body."""

    def __init__(
        self, status: int, reason: str, message: str, causes: tuple[Cause, ...] = (), next_step: str = ""
    ) -> None:
        super().__init__(message, next_step)
        self.status = status
        self.reason = reason
        self.causes = causes

    @property
    def is_not_found(self) -> bool:
        """Whether the API server itself says that there is no such thing."""
        return self.status == 404 and bool(self.reason)

    @property
    def lacks_right(self) -> bool:
        """Whether authorization said no. Admission webhooks and quotas answer 403 too."""
        return self.status == 403 and " cannot " in self.cause and "User " in self.cause


class UnreachableError(AdoptError):
    """No answer came, so a write may or may not have happened."""


class LoginError(AdoptError):
    """There are no credentials that the server accepts."""
