"""Helm's connection variables, which it exports to plugins and reads itself."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from helm_adopt.kube.config.settings import ConnectionSettings
from helm_adopt.model.errors import AdoptError

# By field of ConnectionSettings.
HELM_VARIABLES = {
    "namespace": "HELM_NAMESPACE",
    "context": "HELM_KUBECONTEXT",
    "server": "HELM_KUBEAPISERVER",
    "token": "HELM_KUBETOKEN",
    "as_user": "HELM_KUBEASUSER",
    "as_groups": "HELM_KUBEASGROUPS",
    "ca_file": "HELM_KUBECAFILE",
    "tls_server_name": "HELM_KUBETLS_SERVER_NAME",
    "insecure": "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
    "qps": "HELM_QPS",
    "burst_limit": "HELM_BURST_LIMIT",
    "debug": "HELM_DEBUG",
}
_KUBECTL_ONLY = ("cluster", "user", "as_uid", "client_certificate", "client_key")


def helm_environment(settings: ConnectionSettings, environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment in which a child Helm reaches our cluster, as our identity, in our namespace.

    HELM_DEBUG is left out, since it makes Helm print values and Secrets. A caller that wants it passes --debug.
    """
    _refuse_what_helm_lacks(settings)
    child = {name: value for name, value in environ.items() if name not in HELM_VARIABLES.values()}
    for field, name in HELM_VARIABLES.items():
        value = getattr(settings, field)
        if value and field != "debug":
            child[name] = ",".join(value) if field == "as_groups" else "true" if value is True else str(value)
    for name, path in (("KUBECONFIG", settings.kubeconfig), (HELM_VARIABLES["ca_file"], settings.ca_file)):
        if path:
            child[name] = str(Path(path).absolute())
    return child


def _refuse_what_helm_lacks(settings: ConnectionSettings) -> None:
    lacking = [f"--{field.replace('_', '-')}" for field in _KUBECTL_ONLY if getattr(settings, field)]
    if any("," in group for group in settings.as_groups):
        lacking.append("a group with a comma in its name")
    if lacking:
        raise AdoptError(
            f"this command runs Helm, which cannot be given {' or '.join(lacking)}",
            "Put that in a context of your kubeconfig, and select the context instead.",
        )
    if settings.kubeconfig and os.pathsep in str(Path(settings.kubeconfig).absolute()):
        raise AdoptError(
            f'this command runs Helm, which would split the path {settings.kubeconfig} at "{os.pathsep}"',
            "Rename the file, or pass a link to it.",
        )
