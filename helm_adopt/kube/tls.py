"""TLS contexts that accept what Go accepts."""

from __future__ import annotations

import hashlib
import os
import re
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from helm_adopt.kube.errors import LoginError
from helm_adopt.kube.kubeconfig import decode_text
from helm_adopt.kube.target import Endpoint
from helm_adopt.model.errors import AdoptError

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----", re.ASCII)


class _SharedContext(ssl.SSLContext):
    def set_alpn_protocols(self, alpn_protocols: Iterable[str]) -> None:
        """urllib3 calls this for every connection, which can free the list under another thread's handshake.

        Without the list, a server speaks HTTP/1.1, which is all that it would name.
        """


def ca_fingerprint(ca: bytes) -> str:
    """The SHA-256 of the first certificate, whatever its file looks like."""
    return hashlib.sha256(_certificates(ca)[0]).hexdigest() if ca else ""


def tls_context(endpoint: Endpoint, environ: Mapping[str, str], certificate: bytes, key: bytes) -> ssl.SSLContext:
    # Not create_default_context: since Python 3.13 its strict checks refuse the CAs of older EKS clusters.
    context = _SharedContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    try:
        if endpoint.insecure:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif endpoint.ca:
            context.load_verify_locations(cadata=b"".join(_certificates(endpoint.ca)))
        else:
            context.load_verify_locations(*system_trust(environ))
    except OSError:
        raise _unusable_ca() from None
    if certificate:
        _load_identity(context, certificate, key)
    return context


def system_trust(environ: Mapping[str, str]) -> tuple[str, str | None]:
    """The file and the folder of the system's CAs."""
    defaults = ssl.get_default_verify_paths()
    bundle, folder = environ.get("SSL_CERT_FILE") or defaults.cafile, environ.get("SSL_CERT_DIR") or defaults.capath
    if not bundle:  # as with python.org's builds for macOS
        import certifi

        bundle = certifi.where()
    return bundle, folder


def _certificates(pem: bytes) -> list[bytes]:
    try:
        found = [ssl.PEM_cert_to_DER_cert(block) for block in _CERTIFICATE.findall(decode_text(pem))]
    except ValueError:
        found = []
    if not found:
        raise _unusable_ca()
    return found


def _unusable_ca() -> AdoptError:
    return AdoptError(
        "the certificate authority holds no valid PEM certificate",
        "Check certificate-authority in the kubeconfig, --kube-ca-file or SSL_CERT_FILE.",
    )


def _load_identity(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    try:
        with _private_file(f"{decode_text(certificate)}\n{decode_text(key)}\n".encode()) as path:
            context.load_cert_chain(path, password="")  # without a password, OpenSSL would ask for one
    except ssl.SSLError as error:
        problem = (error.reason or "not PEM, or encrypted").lower().replace("_", " ")
        raise LoginError(
            f"the client certificate and its key cannot be used: {problem}",
            "Give a matching pair in PEM form, the key without a passphrase.",
        ) from None


@contextmanager
def _private_file(content: bytes) -> Iterator[str]:
    """OpenSSL reads keys only from files. Where the system allows it, this one never reaches a disk."""
    if hasattr(os, "memfd_create") and Path("/proc/self/fd").is_dir():
        with os.fdopen(os.memfd_create("identity"), "wb") as memory:
            memory.write(content)
            memory.flush()
            yield f"/proc/self/fd/{memory.fileno()}"
        return
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "identity.pem")
        path.write_bytes(content)
        yield str(path)
