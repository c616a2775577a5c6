"""TLS contexts that accept what Go accepts.

The official client's own refuses the CAs of older EKS clusters, and leaves the client's key in a file after a kill.
"""

from __future__ import annotations

import hashlib
import re
import ssl
from collections.abc import Iterable
from contextlib import suppress

from helm_adopt.files import decode_text, nameless_file
from helm_adopt.kube.config.target import Endpoint
from helm_adopt.kube.errors import LoginError
from helm_adopt.kube.logins.credentials import Credential
from helm_adopt.model.errors import AdoptError

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----", re.ASCII)


class _SharedContext(ssl.SSLContext):
    def set_alpn_protocols(self, alpn_protocols: Iterable[str]) -> None:
        """Does nothing. urllib3 calls it for every connection, which can free the list under another's handshake."""


def ca_fingerprint(ca: bytes) -> str:
    """Returns the SHA-256 of the first certificate."""
    return hashlib.sha256(_certificates(ca)[0]).hexdigest() if ca else ""


def tls_context(endpoint: Endpoint, credential: Credential) -> ssl.SSLContext:
    # Not create_default_context, which has strict checks since Python 3.13.
    context = _SharedContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if endpoint.insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif endpoint.ca:
        try:
            context.load_verify_locations(cadata=b"".join(_certificates(endpoint.ca)))
        except ssl.SSLError:
            raise _unusable_ca() from None
    else:
        context.load_default_certs()
    if credential.certificate:
        _load_identity(context, credential)
    return context


def _certificates(pem: bytes) -> list[bytes]:
    with suppress(ValueError):
        if found := [ssl.PEM_cert_to_DER_cert(block) for block in _CERTIFICATE.findall(decode_text(pem))]:
            return found
    raise _unusable_ca()


def _unusable_ca() -> AdoptError:
    next_step = "Check certificate-authority in the kubeconfig, or --kube-ca-file."
    return AdoptError("the certificate authority holds no valid PEM certificate", next_step)


def _load_identity(context: ssl.SSLContext, credential: Credential) -> None:
    # OpenSSL reads keys only from files. These have no name on disk, so no kill can leave them behind.
    with (
        nameless_file(decode_text(credential.certificate).encode()) as chain,
        nameless_file(decode_text(credential.key).encode()) as key,
    ):
        try:
            # Without a password, OpenSSL would ask for one.
            context.load_cert_chain(f"/dev/fd/{chain.fileno()}", f"/dev/fd/{key.fileno()}", password="")
        except ssl.SSLError as error:
            problem = (error.reason or "not PEM, or encrypted").lower().replace("_", " ")
            raise LoginError(
                f"the client certificate and its key cannot be used: {problem}",
                "Give a matching pair in PEM form, the key without a passphrase.",
            ) from None
