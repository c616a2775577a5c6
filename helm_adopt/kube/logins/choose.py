"""Chooses among a user's ways to log in, in client-go's order, which is not the official client's."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from helm_adopt.files import decode_text
from helm_adopt.kube.config.kubeconfig import ConfigEntry, read_bytes
from helm_adopt.kube.config.settings import ConnectionSettings
from helm_adopt.kube.config.target import Target
from helm_adopt.kube.logins.credentials import Credential, Login, bearer
from helm_adopt.model.errors import AdoptError

_TOKEN_FILE_SECONDS = 60


def choose_login(target: Target, settings: ConnectionSettings, environ: Mapping[str, str]) -> Login:
    if not target.endpoint.is_tls:
        return Login("a request without credentials (they are never sent over plain HTTP)", Credential)
    user = target.user
    if user.part("exec").values and user.part("auth-provider").values:
        raise user.invalid("it has both exec and auth-provider")
    # A certificate goes along with any token, and the server looks at the certificate first.
    identity = Credential() if target.in_cluster else _client_certificate(user, settings)
    is_given = settings.token and not user.text("tokenFile")  # in client-go, a tokenFile beats even the flag
    origin = "the token flag" if is_given else user.label or "--client-certificate"
    description = f"the credentials of {origin}"

    if fetch := _token_or_password(user, settings.token, origin, identity):
        return Login(description, fetch)
    if user.part("auth-provider").values:
        from helm_adopt.kube.logins.oidc import OidcProvider

        provider = OidcProvider(user)
        return Login(description, lambda: replace(provider.fetch(), certificate=identity.certificate, key=identity.key))
    if identity.certificate:
        return Login(description, lambda: identity)
    if user.part("exec").values:
        from helm_adopt.kube.logins.exec_plugin import ExecPlugin

        return Login(description, ExecPlugin(target, environ).fetch)
    return Login("a request without credentials (the kubeconfig gives none)", Credential)


def _client_certificate(user: ConfigEntry, settings: ConnectionSettings) -> Credential:
    certificate = user.content("client-certificate", settings.client_certificate)
    if not certificate:
        if settings.client_certificate or user.text("client-certificate"):
            raise AdoptError("the client certificate's file is empty", "Fetch the certificate again.")
        return Credential()
    key = user.content("client-key", settings.client_key)
    if not key:
        raise AdoptError("the client certificate has no key", "Give its client-key too.")
    return Credential(certificate=certificate, key=key)


def _token_or_password(
    user: ConfigEntry, given_token: str, origin: str, identity: Credential
) -> Callable[[], Credential] | None:
    token, token_file = given_token or user.text("token"), user.path("tokenFile")
    username, password = user.text("username"), user.text("password")
    if (token or token_file) and (username or password):
        raise user.invalid("a token and a password cannot be used together")

    def from_file() -> Credential:
        try:
            entry = bearer(decode_text(read_bytes(token_file, "token")), token_file)
        except AdoptError:
            if not token:
                raise
            entry = bearer(token, origin)
        return replace(identity, user=entry, expires=time.time() + _TOKEN_FILE_SECONDS)

    if token_file:
        return from_file
    if token:
        fixed = bearer(token, origin)
    elif username:
        fixed = {"username": username, "password": password}
    else:
        return None
    return lambda: replace(identity, user=fixed)
