"""A credential, and the cache that renews it for all threads at once.

The official client renews nothing after a 401, and runs a login program once a request near its token's expiry.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from helm_adopt.kube.errors import LoginError
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Json


@dataclass(frozen=True)
class Credential:
    user: Json = field(default_factory=dict, repr=False)  # a kubeconfig's `token`, or its `username` and `password`
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    expires: float = field(default=math.inf, compare=False)  # seconds since the epoch


def bearer(token: str, origin: str) -> Json:
    """Returns the kubeconfig entry for a token. The official client would quote a malformed one in its error."""
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        problem = "holds a line break or another character that no token has" if token else "is empty"
        raise LoginError(f"the token from {origin} {problem}", "Supply the token alone, on one line.")
    return {"token": token}


class Login:
    """Fetches a credential on first use, on expiry and after a 401. A failure is final: nobody goes on without."""

    def __init__(self, description: str, fetch: Callable[[], Credential]) -> None:
        self.description = description
        self._fetch = fetch
        self._lock = threading.Lock()
        self._credential: Credential | None = None
        self._failure: AdoptError | None = None
        self._renewal_unproven = False

    def current(self) -> Credential:
        with self._lock:
            if self._credential is None or self._credential.expires <= time.time():
                return self._renew()
            return self._credential

    def accepted(self, credential: Credential) -> None:
        if credential is self._credential:
            self._renewal_unproven = False

    def replace(self, rejected: Credential) -> bool:
        """Whether there is a newer credential to try. Once a renewed one is rejected too, renewing stops."""
        with self._lock:
            if rejected is self._credential:
                if self._renewal_unproven:
                    return False
                self._renew()
                self._renewal_unproven = True
            return True

    def _renew(self) -> Credential:
        self._credential = None
        if self._failure is None:
            try:
                self._credential = self._fetch()
                return self._credential
            except AdoptError as error:
                self._failure = error
        raise LoginError(self._failure.cause, self._failure.next_step)
