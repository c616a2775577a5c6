"""Decides which server, namespace and user a kubeconfig and the flags amount to, as client-go does.

That includes impersonation, which the official client ignores.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from helm_adopt.kube.config.addresses import is_host, parse_url, without_userinfo
from helm_adopt.kube.config.kubeconfig import ConfigEntry, Kubeconfig, load_kubeconfig, read_bytes
from helm_adopt.kube.config.settings import ConnectionSettings
from helm_adopt.model.errors import AdoptError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
IN_CLUSTER = "in-cluster"


@dataclass(frozen=True)
class Endpoint:
    """A server, and how to trust and reach it."""

    url: str
    ca: bytes = field(default=b"", repr=False)
    insecure: bool = False
    tls_server_name: str = ""
    proxy_url: str = field(default="", repr=False)
    compress: bool = True

    @property
    def is_tls(self) -> bool:
        return self.url.startswith("https://")


@dataclass(frozen=True)
class Target:
    context: str
    namespace: str
    endpoint: Endpoint
    cluster: ConfigEntry
    user: ConfigEntry
    impersonation: tuple[tuple[str, str], ...] = ()  # request headers
    in_cluster: bool = False


def resolve_target(settings: ConnectionSettings, environ: Mapping[str, str]) -> Target:
    config = load_kubeconfig(settings.kubeconfig, environ)
    context_name = settings.context or config.current_context
    context = config.named("context", context_name) if context_name else ConfigEntry()
    cluster = _chosen(config, "cluster", settings.cluster, context)
    user = _chosen(config, "user", settings.user, context)
    impersonation = _impersonation(settings, user)
    in_pod = _in_pod(environ)
    namespace = settings.namespace or context.text("namespace") or (in_pod and _pod_namespace(environ)) or "default"

    server = settings.server or cluster.text("server")
    if not server and in_pod:
        if impersonation:
            raise AdoptError(
                "Helm and kubectl cannot impersonate with a pod's own credentials",
                "Leave out the impersonation, or use a kubeconfig that names the server and the pod's tokenFile.",
            )
        pod_user = ConfigEntry(
            "the pod's service account", SERVICE_ACCOUNT, {} if settings.token else {"tokenFile": "token"}
        )
        return Target(IN_CLUSTER, namespace, _pod_endpoint(settings, environ), ConfigEntry(), pod_user, in_cluster=True)
    server = server or environ.get("KUBERNETES_MASTER", "")
    if not server:
        raise _no_server(config, context_name, context, cluster)

    endpoint = _endpoint(server, settings, cluster)
    if endpoint.is_tls and context.text("user") and not (settings.user or settings.token or settings.client_key):
        config.named("user", context.text("user"))  # client-go would go on as anonymous
    return Target(context_name, namespace, endpoint, cluster, user, impersonation)


def _chosen(config: Kubeconfig, kind: str, override: str, context: ConfigEntry) -> ConfigEntry:
    return config.named(kind, override) if override else config.entries[kind].get(context.text(kind), ConfigEntry())


def _no_server(config: Kubeconfig, context_name: str, context: ConfigEntry, cluster: ConfigEntry) -> AdoptError:
    if cluster.label:
        return cluster.invalid("it has no server")
    if context_name:
        return context.invalid(f'its cluster "{context.text("cluster")}" does not exist')
    if config.entries["context"]:
        return AdoptError(
            f"no context is selected ({config.sources})",
            "Pass --kube-context NAME, or run `kubectl config use-context NAME`.",
        )
    return AdoptError(
        f"no cluster is configured ({config.sources})", "Point --kubeconfig or KUBECONFIG at your cluster's kubeconfig."
    )


def _endpoint(server: str, settings: ConnectionSettings, cluster: ConfigEntry) -> Endpoint:
    url = _server_url(server)
    proxy_url, compress = cluster.text("proxy-url"), not cluster.flag("disable-compression")
    if not url.startswith("https://"):
        return Endpoint(url, proxy_url=proxy_url, compress=compress)
    # Either flag replaces all that the kubeconfig says about trust.
    trust = ConfigEntry() if settings.insecure or settings.ca_file else cluster
    ca = trust.content("certificate-authority", settings.ca_file)
    insecure = settings.insecure or trust.flag("insecure-skip-tls-verify")
    if ca and insecure:
        raise AdoptError("both a certificate authority and insecure-skip-tls-verify are set", "Drop one of the two.")
    server_name = settings.tls_server_name or ("" if settings.server else cluster.text("tls-server-name"))
    if server_name and not is_host(server_name):
        raise AdoptError(f'the tls-server-name "{server_name}" is not a host name', "Give the name alone.")
    return Endpoint(url, ca, insecure, server_name, proxy_url, compress)


def _server_url(server: str) -> str:
    shown = without_userinfo(server.strip())
    if parts := parse_url(shown, ("http", "https")):
        return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
    raise AdoptError(f'"{shown}" is not the address of an API server', "Write it as https://HOST:PORT.")


def _impersonation(settings: ConnectionSettings, user: ConfigEntry) -> tuple[tuple[str, str], ...]:
    name, uid = settings.as_user or user.text("as"), settings.as_uid or user.text("as-uid")
    extra = user.part("as-user-extra")
    headers = [("Impersonate-Uid", uid)] if uid else []
    headers += [("Impersonate-Group", group) for group in settings.as_groups or user.texts("as-groups")]
    headers += [(f"Impersonate-Extra-{quote(key, safe='')}", one) for key in extra.values for one in extra.texts(key)]
    if headers and not name:
        raise AdoptError("a group or UID is impersonated, but no user", "Name one with --kube-as-user.")
    if name:
        headers.insert(0, ("Impersonate-User", name))
    if not all(value.isprintable() for _, value in headers):
        raise AdoptError("a name to impersonate holds a control character", "Remove it.")
    return tuple(headers)


def _in_pod(environ: Mapping[str, str]) -> bool:
    has_address = environ.get("KUBERNETES_SERVICE_HOST") and environ.get("KUBERNETES_SERVICE_PORT")
    try:
        return bool(has_address) and (SERVICE_ACCOUNT / "token").is_file()
    except OSError:
        return False


def _pod_namespace(environ: Mapping[str, str]) -> str:
    try:
        return environ.get("POD_NAMESPACE") or (SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        return ""


def _pod_endpoint(settings: ConnectionSettings, environ: Mapping[str, str]) -> Endpoint:
    host, port = environ["KUBERNETES_SERVICE_HOST"], environ["KUBERNETES_SERVICE_PORT"]
    url = _server_url(f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}")
    ca_file = Path(settings.ca_file or SERVICE_ACCOUNT / "ca.crt")
    return Endpoint(url, read_bytes(ca_file, "certificate-authority") if settings.ca_file or ca_file.exists() else b"")
