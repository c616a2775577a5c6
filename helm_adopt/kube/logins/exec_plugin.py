"""Runs a kubeconfig's login program, as EKS, GKE, AKS and OIDC need.

The official client hides the program's prompts, and goes on as anonymous when it fails.
"""

from __future__ import annotations

import base64
import json
import math
import os
import shutil
import subprocess
import time
from collections.abc import Mapping

from helm_adopt.go_yaml.scalars import typed
from helm_adopt.kube.config.target import Target
from helm_adopt.kube.errors import LOG_IN, LoginError
from helm_adopt.kube.logins.credentials import Credential, bearer
from helm_adopt.model.refs import Json
from helm_adopt.model.times import parse_time

_V1 = "client.authentication.k8s.io/v1"
_V1BETA1 = "client.authentication.k8s.io/v1beta1"
_EXTENSION = "client.authentication.k8s.io/exec"
LOGIN_SECONDS = 300  # someone may have to finish the login in a browser


class ExecPlugin:
    def __init__(self, target: Target, environ: Mapping[str, str]) -> None:
        config = target.user.part("exec")
        self._target, self._config, self._environ = target, config, environ
        self._command = config.path("command") if os.sep in config.text("command") else config.text("command")
        self._version = config.text("apiVersion")
        self._mode = config.text("interactiveMode") or ("IfAvailable" if self._version == _V1BETA1 else "")
        if not self._command:
            raise config.invalid("exec has no command")
        if self._version not in (_V1, _V1BETA1):
            raise config.invalid(f"the apiVersion of exec must be {_V1} or {_V1BETA1}")
        if self._mode not in ("Never", "IfAvailable", "Always"):
            raise config.invalid("the interactiveMode of exec must be Never, IfAvailable or Always")

    def fetch(self) -> Credential:
        output = self._run()
        try:
            answer = json.loads(output)
            version, status = answer["apiVersion"], answer["status"]
            token, certificate, key = (
                str(status.get(name) or "") for name in ("token", "clientCertificateData", "clientKeyData")
            )
            expires = _expiry(status.get("expirationTimestamp"))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise self._failure("did not print an ExecCredential") from None
        if version != self._version:
            raise self._failure(f"did not answer in {self._version}, which the kubeconfig asks for")
        if bool(certificate) != bool(key) or not (token or key):
            raise self._failure("gave neither a token nor a certificate with its key")
        return Credential(bearer(token, self._command) if token else {}, certificate.encode(), key.encode(), expires)

    def _run(self) -> bytes:
        interactive = self._mode != "Never" and os.isatty(0)
        if self._mode == "Always" and not interactive:
            raise self._failure("needs a terminal, and standard input is not one", "Run this without piped input.")
        program = shutil.which(self._command, path=self._environ.get("PATH", os.defpath))
        if program is None:
            hint = self._config.text("installHint").strip()
            raise self._failure("was not found", hint or "Install it, or put its folder on PATH.")
        env = dict(self._environ) | {one.text("name"): one.text("value") for one in self._config.parts("env")}
        env["KUBERNETES_EXEC_INFO"] = json.dumps(self._request(interactive))
        try:
            # Its prompts and errors go straight to stderr.
            done = subprocess.run(
                [program, *self._config.texts("args")],
                env=env,
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                timeout=LOGIN_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise self._failure(f"did not finish in {LOGIN_SECONDS:g} s") from None
        except (OSError, ValueError) as error:
            raise self._failure(f"could not start: {getattr(error, 'strerror', None) or error}") from None
        if done.returncode:
            raise self._failure(f"failed with exit code {done.returncode}")
        return done.stdout

    def _request(self, interactive: bool) -> Json:
        spec: Json = {"interactive": interactive}
        if self._config.flag("provideClusterInfo"):
            endpoint = self._target.endpoint
            optional = {
                "tls-server-name": endpoint.tls_server_name,
                "insecure-skip-tls-verify": endpoint.insecure,
                "certificate-authority-data": base64.b64encode(endpoint.ca).decode(),
                "proxy-url": endpoint.proxy_url,
                "disable-compression": not endpoint.compress,
            }
            extensions = {one.text("name"): one.values for one in self._target.cluster.parts("extensions")}
            spec["cluster"] = {"server": endpoint.url, "config": typed(extensions.get(_EXTENSION, {}).get("extension"))}
            spec["cluster"] |= {name: value for name, value in optional.items() if value}
        return {"kind": "ExecCredential", "apiVersion": self._version, "spec": spec}

    def _failure(self, problem: str, next_step: str = "") -> LoginError:
        return LoginError(
            f"the login program {self._command} of {self._target.user.label} {problem}",
            next_step or LOG_IN,
        )


def _expiry(timestamp: object) -> float:
    moment = parse_time(timestamp)
    # Expired on arrival means a wrong clock. Leave it to a 401, rather than log in for every request.
    return moment.timestamp() if moment and moment.timestamp() > time.time() else math.inf
