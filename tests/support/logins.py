"""Kubeconfigs and credentials of many shapes, and a way to ask both kubectl and the product who they make us."""

import base64
import contextlib
import datetime
import ipaddress
import json
import os
import shlex
import ssl
from unittest import mock

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from helm_adopt.cli.connection_flags import split_connection_flags
from helm_adopt.kube.transport import Transport
from helm_adopt.model.errors import AdoptError
from tests.support.relay import Relay
from tests.support.site import write_script

V1, V1BETA1 = (f"client.authentication.k8s.io/{version}" for version in ("v1", "v1beta1"))
REFUSED = "refused"


class Logins(contextlib.ExitStack):
    """The control plane is one server, and `relay` passes for a second."""

    def __init__(self, site):
        super().__init__()
        self.site, self.plane, self.tokens = site, site.control_plane, site.control_plane.tokens
        self.relay = self.enter_context(Relay(self.plane))
        self.folder = site.root / "configs"
        self.error = self.user_info = None

    def cluster(self, server=None, **fields):
        """A cluster's entry. Underscores in names become dashes, and None leaves a field out."""
        trust = {
            "server": server or self.plane.url,
            "certificate_authority_data": encode(self.plane.ca.cert_pem.bytes()),
        }
        return {name.replace("_", "-"): value for name, value in (trust | fields).items() if value is not None}

    def token(self, user):
        return {"token": self.tokens[user]}

    def config(self, user=None, cluster=None, name="main", **context):
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster or self.cluster()}],
            "users": [{"name": name, "user": self.token("alice") if user is None else user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
        }

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = yaml.safe_dump(content) if isinstance(content, dict) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    def certificate_files(self, user, folder="."):
        pair = self.plane.client_certificate(user)
        return {
            key: self.write(f"{folder}/{key}.pem", base64.b64decode(pair[f"{key}-data"]))
            for key in ("client-certificate", "client-key")
        }

    def certificate_status(self, user):
        certificate, key = (base64.b64decode(value).decode() for value in self.plane.client_certificate(user).values())
        return {"clientCertificateData": certificate, "clientKeyData": key}

    def program(self, status, version=V1, first=":", **fields):
        """A user whose login program runs the shell line `first`, then prints `status`."""
        answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
        self.folder.mkdir(exist_ok=True)
        script = write_script(self.folder / "login", f"{first}\nprintf %s {shlex.quote(answer)}")
        mode = {"interactiveMode": "IfAvailable"} if version == V1 else {}
        return {"exec": {"apiVersion": version, "command": str(script), **mode, **fields}}

    def environment(self, configs, env=None):
        paths = [one if isinstance(one, str) else self.write(f"config-{at}", one) for at, one in enumerate(configs)]
        return self.site.env | {"KUBECONFIG": ":".join(paths)} | (env or {})

    def transport(self, *configs, flags=(), env=None):
        environ = self.environment(configs, env)
        settings, rest = split_connection_flags(flags, environ, as_kubectl=True)
        assert rest == []
        return Transport(settings, environ, lambda _: None)

    def ours(self, *configs, flags=(), env=None):
        """The user's name, with " at the relay" if the request went there, or REFUSED."""
        self.relay.reset()
        try:
            with mock.patch.dict(os.environ, env or {}):  # OpenSSL reads SSL_CERT_FILE itself
                return self._outcome(review(self.transport(*configs, flags=flags, env=env)))
        except AdoptError as error:
            self.error = error
            assert error.next_step
            assert not any(token in error.cause + error.next_step for token in self.tokens.values())
            return REFUSED

    def kubectl(self, *configs, flags=(), env=None):
        self.relay.reset()
        # Given no server, kubectl would otherwise try localhost:8080.
        env = self.environment(configs, env) | {"KUBERNETES_MASTER": f"http://127.0.0.1:{self.relay.port}"}
        result = self.site.kubectl("auth", "whoami", "-o", "json", *flags, env=env, expect=None)
        return REFUSED if result.code else self._outcome(result.json()["status"]["userInfo"])

    def both(self, *configs, **options):
        """The outcome, on which kubectl and the product must agree down to groups, UID and extras."""
        __tracebackhide__ = True
        theirs, their_info = self.kubectl(*configs, **options), self.user_info
        assert self.ours(*configs, **options) == theirs, self.error and self.error.cause
        assert self.user_info == their_info
        return theirs

    def _outcome(self, user_info):
        self.user_info = user_info
        return user_info["username"] + (" at the relay" if self.relay.requests else "")


def review(transport):
    body = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    return transport.request("POST", f"/apis/{body['apiVersion']}/selfsubjectreviews", body=body)["status"]["userInfo"]


def encode(data):
    return base64.b64encode(data).decode()


def old_authority(folder):
    """A serving context and its CA's PEM, without the key identifiers that Python 3.13 demands by default."""
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def issue(name, owner, extension):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={one}") for one in (name, "kubernetes"))
        builder = x509.CertificateBuilder(issuer, subject, owner.public_key(), len(name), now - day, now + day)
        return builder.add_extension(extension, False).sign(ca_key, hashes.SHA256()).public_bytes(pem)

    pem = serialization.Encoding.PEM
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "old.pem").write_bytes(issue("apiserver", key, names) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "old.pem")
    return context, issue("kubernetes", ca_key, x509.BasicConstraints(ca=True, path_length=None))
