"""What the user said about the cluster and the identity, beyond the kubeconfig."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ConnectionSettings:
    """The connection flags and variables. An empty value was not given."""

    kubeconfig: str = ""  # one file, which must exist; without it $KUBECONFIG counts
    context: str = ""
    cluster: str = ""
    user: str = ""
    namespace: str = ""
    has_namespace_flag: bool = False  # Helm gives a plugin a namespace in any case
    server: str = ""
    token: str = field(default="", repr=False)
    as_user: str = ""
    as_groups: tuple[str, ...] = ()
    as_uid: str = ""
    ca_file: str = ""
    tls_server_name: str = ""
    insecure: bool = False
    client_certificate: str = ""
    client_key: str = ""
    request_timeout: float | None = None  # seconds; 0 waits without limit, as in kubectl
    qps: float = 0.0
    burst_limit: int = 0
    concurrency: int = 16
    debug: bool = False
