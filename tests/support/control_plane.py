"""A real etcd and kube-apiserver on loopback, with RBAC and without nodes."""

import base64
import contextlib
import http.client
import json
import os
import secrets
import socket
from pathlib import Path

import trustme

from tests.support import binaries
from tests.support.api import Api, ApiError
from tests.support.processes import Server, ServerFailed

# Trade memory for processor time. Parallel tests keep the cores busy, so Go's further threads would only spin.
GO_SETTINGS = {"GOGC": "400", "GOMEMLIMIT": "1500MiB"} | (
    {"GOMAXPROCS": "1"} if "PYTEST_XDIST_WORKER" in os.environ else {}
)


class ControlPlane:
    """Use it as a context manager. No controller runs, except within `controllers()`.

    So pods need no ServiceAccount, and a deleted claim or volume goes at once, as an unused one does in a full cluster.
    A deleted namespace, and an object deleted with the orphan or foreground policy, wait for their controller.
    """

    def __init__(self, folder, version=binaries.DEFAULT_KUBERNETES, flags=()):
        self.folder, self.version, self._flags = Path(folder), version, flags
        self.ca = trustme.CA()
        self.ca_file = self.folder / "ca.crt"
        self.tokens = {user: secrets.token_hex(16) for user in ("admin", "alice", "bob")}  # only admin has rights
        self.token = self.tokens["admin"]
        self._etcd = self._apiserver = None

    def __enter__(self):
        self._write_credentials()
        for last_try in (False, False, True):
            try:
                self._start()
                break
            except BaseException as error:
                self.__exit__()
                # Another process may take a free port before our server binds it.
                if last_try or not (isinstance(error, ServerFailed) and "address already in use" in str(error)):
                    raise
        return self

    def __exit__(self, *_):
        self.api.close()
        for server in filter(None, (self._apiserver, self._etcd)):
            server.stop()

    @property
    def url(self):
        return f"https://127.0.0.1:{self.port}"

    def restart(self, version=None):
        """Serve the same etcd at the same address, with another version of Kubernetes if one is given."""
        self._apiserver.stop()
        self.version = version or self.version
        self.api.close()
        self.api.forget_discovery()
        self._start_apiserver()

    @contextlib.contextmanager
    def controllers(self, *names):
        """Run these controllers, such as "garbagecollector" or "deployment". Wait for their work with `eventually`."""
        server = Server(
            [
                binaries.kube_controller_manager(self.version),
                f"--kubeconfig={self.write_kubeconfig(self.folder / 'controllers.kubeconfig')}",
                f"--controllers={','.join(names)}",
                f"--service-account-private-key-file={self.folder / 'server.key'}",
                f"--root-ca-file={self.ca_file}",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=500",
                "--kube-api-burst=500",
                "--v=1",
                *(["--port=0"] if self.version == "1.21" else []),
            ],
            self._fresh_log("kube-controller-manager"),
            GO_SETTINGS,
        )
        try:
            server.wait_until(lambda: b"Started " in server.log.read_bytes())
            yield
        finally:
            server.stop()

    def client_certificate(self, user, group="users"):
        """The `user` entry of a kubeconfig that signs in by certificate. The group system:masters may do anything."""
        issued = self.ca.issue_cert("client.example", common_name=user, organization_name=group)
        return {
            "client-certificate-data": _base64(issued.cert_chain_pems[0]),
            "client-key-data": _base64(issued.private_key_pem),
        }

    def write_kubeconfig(self, path, namespace="default", credentials=None, server=None):
        """Write a kubeconfig, as JSON, whose context, cluster and user are all named "test"."""
        cluster = {"server": server or self.url, "certificate-authority-data": _base64(self.ca.cert_pem)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": credentials or {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        }
        path.touch(mode=0o600)
        path.write_text(json.dumps(config, indent=2))
        return path

    def _write_credentials(self):
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.ca.cert_pem.write_to_path(self.ca_file)
        serving = self.ca.issue_cert("127.0.0.1", "localhost", "kubernetes.default.svc")
        serving.cert_chain_pems[0].write_to_path(self.folder / "server.crt")
        serving.private_key_pem.write_to_path(self.folder / "server.key")
        rows = (
            f"{token},{user},{user},{'system:masters' if user == 'admin' else 'users'}\n"
            for user, token in self.tokens.items()
        )
        (self.folder / "tokens.csv").write_text("".join(rows))

    def _start(self):
        self.port, etcd_port, peer_port = free_ports(3)
        self.api = Api(self.port, self.ca_file, self.token)
        self._etcd_url, peer_url = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
        self._etcd = Server(
            [
                binaries.etcd(),
                f"--data-dir={self.folder / 'etcd'}",
                f"--listen-client-urls={self._etcd_url}",
                f"--advertise-client-urls={self._etcd_url}",
                f"--listen-peer-urls={peer_url}",
                f"--initial-advertise-peer-urls={peer_url}",
                f"--initial-cluster=default={peer_url}",
                "--unsafe-no-fsync",
                "--backend-batch-interval=5s",
            ],
            self._fresh_log("etcd"),
            GO_SETTINGS,
        )
        self._etcd.wait_until(lambda: _listens(etcd_port))
        self._start_apiserver()

    def _start_apiserver(self):
        self._apiserver = Server(
            [
                binaries.kube_apiserver(self.version),
                f"--etcd-servers={self._etcd_url}",
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                f"--secure-port={self.port}",
                f"--tls-cert-file={self.folder / 'server.crt'}",
                f"--tls-private-key-file={self.folder / 'server.key'}",
                f"--client-ca-file={self.ca_file}",
                f"--token-auth-file={self.folder / 'tokens.csv'}",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc",
                f"--service-account-key-file={self.folder / 'server.key'}",
                f"--service-account-signing-key-file={self.folder / 'server.key'}",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--allow-privileged=true",
                "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection",
                "--enable-priority-and-fairness=false",
                "--profiling=false",
                *self._flags,
            ],
            self._fresh_log("kube-apiserver"),
            GO_SETTINGS,
        )
        self._apiserver.wait_until(self._ready)

    def _ready(self):
        try:
            self.api("GET", "/readyz")
            return all(self.api("GET", f"/api/v1/namespaces/{name}") for name in ("default", "kube-system"))
        except (OSError, ApiError, http.client.HTTPException):
            return False

    def _fresh_log(self, program):
        log = self.folder / f"{program}.log"
        log.write_bytes(b"")
        return log


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [bound.getsockname()[1] for bound in sockets]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _base64(blob):
    return base64.b64encode(blob.bytes()).decode()
