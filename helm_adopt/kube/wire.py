"""One HTTP exchange over pooled connections: no retry and no redirect."""

from __future__ import annotations

import base64
import enum
import http.client
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import urllib3
from urllib3 import exceptions

from helm_adopt.kube.credentials import Credential
from helm_adopt.kube.proxy import choose_proxy
from helm_adopt.kube.target import Endpoint
from helm_adopt.kube.tls import tls_context

_CONNECT_SECONDS = 10.0
_TIMEOUTS_PER_BODY = 15  # the timeout limits silence; this ends an answer that trickles for ever
BODY_LIMIT = 512 << 20


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    body: bytes = field(repr=False)


_PASSING_TLS_FAULTS = ("eof", "bad record mac", "alert decode error", "alert internal error")


class Fault(enum.Enum):
    REFUSED = enum.auto()
    DROPPED = enum.auto()
    TIMED_OUT = enum.auto()
    UNKNOWN_HOST = enum.auto()
    UNTRUSTED = enum.auto()
    CERTIFICATE_REJECTED = enum.auto()
    NOT_TLS = enum.auto()
    PROXY = enum.auto()
    TOO_LARGE = enum.auto()


class NoAnswerError(Exception):
    def __init__(self, fault: Fault, detail: str) -> None:
        super().__init__(detail)
        self.fault = fault
        self.detail = detail


class Wire:
    def __init__(self, endpoint: Endpoint, environ: Mapping[str, str], connections: int) -> None:
        self.endpoint = endpoint
        self.proxy = choose_proxy(endpoint.url, endpoint.proxy_url, environ)
        self._environ = environ
        self._connections = connections
        self._lock = threading.Lock()
        self._pool: urllib3.HTTPConnectionPool | None = None
        self._pool_identity = (b"", b"")
        self._prefix = urlsplit(endpoint.url).path
        self._proxy_headers: dict[str, str] = {}
        if self.proxy and self.proxy.username:
            login = base64.b64encode(f"{self.proxy.username}:{self.proxy.password}".encode()).decode()
            self._proxy_headers["Proxy-Authorization"] = f"Basic {login}"
        if self.proxy and not endpoint.is_tls and self.proxy.scheme.startswith("http"):
            self._prefix = endpoint.url  # without a tunnel, the proxy needs the whole URL
        if endpoint.insecure:
            urllib3.disable_warnings(exceptions.InsecureRequestWarning)

    def exchange(
        self,
        method: str,
        path: str,
        headers: list[tuple[str, str]],
        body: bytes | None,
        credential: Credential,
        timeout: float | None,
    ) -> Answer:
        pool = self._pool_for(credential)
        sent = urllib3.HTTPHeaderDict()
        for name, value in headers:
            sent.add(name, value.encode(errors="surrogateescape").decode("latin-1"))  # names may be any UTF-8
        if credential.authorization:
            sent["Authorization"] = credential.authorization
        try:
            response = pool.urlopen(
                method,
                self._prefix + path,
                body=body,
                headers=sent,
                retries=False,
                redirect=False,
                assert_same_host=False,
                preload_content=False,
                timeout=urllib3.Timeout(connect=min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS), read=timeout),
            )
            return Answer(response.status, response.headers, _read_body(response, timeout))
        except (exceptions.HTTPError, http.client.HTTPException, OSError) as error:
            failure = _classify(error)
        if failure.fault is Fault.TIMED_OUT:
            with self._lock:
                if self._pool is pool:
                    self._pool = None  # its idle connections took the same path, and may be as dead
        raise failure

    def _pool_for(self, credential: Credential) -> urllib3.HTTPConnectionPool:
        identity = credential.certificate, credential.key
        with self._lock:
            if self._pool is None or identity != self._pool_identity:
                self._pool, self._pool_identity = self._new_pool(credential), identity
            return self._pool

    def _new_pool(self, credential: Credential) -> urllib3.HTTPConnectionPool:
        endpoint, proxy = self.endpoint, self.proxy
        options: dict[str, Any] = {"maxsize": self._connections}
        if endpoint.is_tls:
            options["ssl_context"] = tls_context(endpoint, self._environ, credential.certificate, credential.key)
            options["cert_reqs"] = options["ssl_context"].verify_mode
            options["server_hostname"] = endpoint.tls_server_name or None
        if proxy is None:
            return urllib3.PoolManager(**options).connection_from_url(endpoint.url)
        if proxy.scheme.startswith("socks"):
            from helm_adopt.kube.socks import SocksConnection, SocksTlsConnection

            pool = urllib3.PoolManager(**options).connection_from_url(endpoint.url)
            pool.ConnectionCls = SocksTlsConnection if endpoint.is_tls else SocksConnection
            pool.conn_kw["socks"] = proxy
            return pool
        manager = urllib3.ProxyManager(
            str(proxy),
            proxy_headers=self._proxy_headers,
            proxy_ssl_context=options.get("ssl_context"),  # Go trusts a proxy as it trusts the server
            **options,
        )
        return manager.connection_from_url(endpoint.url)


def _read_body(response: urllib3.BaseHTTPResponse, timeout: float | None) -> bytes:
    started, size, chunks = time.monotonic(), 0, []
    try:
        while chunk := response.read1(1 << 20, decode_content=True):
            chunks.append(chunk)
            size += len(chunk)
            if size > BODY_LIMIT:
                raise NoAnswerError(Fault.TOO_LARGE, f"its answer is larger than {BODY_LIMIT >> 20} MiB")
            if timeout and time.monotonic() - started > timeout * _TIMEOUTS_PER_BODY:
                raise NoAnswerError(Fault.TIMED_OUT, "its answer did not end")
    except BaseException:
        response.close()
        raise
    finally:
        response.release_conn()
    return b"".join(chunks)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        wrapped = [argument for argument in error.args if isinstance(argument, BaseException)]
        error = wrapped[0] if wrapped else error.__cause__


def _classify(error: Exception) -> NoAnswerError:
    root = list(_causes(error))[-1]
    detail = (getattr(root, "strerror", None) or str(root)).lower()
    if isinstance(root, TimeoutError):
        return NoAnswerError(Fault.TIMED_OUT, "timed out")
    if isinstance(root, ssl.SSLCertVerificationError):
        return NoAnswerError(Fault.UNTRUSTED, str(getattr(root, "verify_message", root)).rstrip("."))
    if isinstance(root, ssl.SSLError) and not isinstance(root, ssl.SSLEOFError | ssl.SSLZeroReturnError):
        detail = (root.reason or "TLS error").lower().replace("_", " ")
        if "alert" in detail and ("certificate" in detail or "unknown ca" in detail):
            return NoAnswerError(Fault.CERTIFICATE_REJECTED, detail)
        if not any(words in detail for words in _PASSING_TLS_FAULTS):
            return NoAnswerError(Fault.NOT_TLS, detail)
    is_drop = isinstance(root, ConnectionError) and not isinstance(root, ConnectionRefusedError)
    if not is_drop and (isinstance(error, exceptions.ProxyError) or detail.startswith("tunnel connection failed")):
        return NoAnswerError(Fault.PROXY, detail)
    if isinstance(root, socket.gaierror) or isinstance(error, exceptions.LocationValueError):
        return NoAnswerError(Fault.UNKNOWN_HOST, "its name does not resolve")
    if isinstance(error, exceptions.NewConnectionError):
        return NoAnswerError(Fault.REFUSED, detail)
    # Never the library's text, which may quote what came over the wire.
    return NoAnswerError(Fault.DROPPED, "the connection broke before a whole answer came")
