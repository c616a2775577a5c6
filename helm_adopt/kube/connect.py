"""From settings to a transport."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from helm_adopt.kube.login import choose_login
from helm_adopt.kube.settings import ConnectionSettings
from helm_adopt.kube.target import resolve_target
from helm_adopt.kube.transport import Transport
from helm_adopt.kube.wire import Wire


def connect(settings: ConnectionSettings, environ: Mapping[str, str], log: Callable[[str], None]) -> Transport:
    """Reads the kubeconfig, but sends nothing and runs no login. `log` gets a line a request, from any thread."""
    target = resolve_target(settings, environ)
    wire = Wire(target.endpoint, environ, settings.concurrency)
    return Transport(target, wire, choose_login(target, settings, environ), settings, log)
