"""Connections through a SOCKS5 proxy (RFC 1928 and 1929), such as `ssh -D` opens."""

from __future__ import annotations

import ipaddress
import socket
from typing import Any

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ProxyError

from helm_adopt.kube.proxy import Proxy

_NO_LOGIN, _PASSWORD = b"\x00", b"\x02"
_ADDRESS_SIZES = {1: 4, 4: 16}


class SocksConnection(HTTPConnection):
    def __init__(self, *args: Any, socks: Proxy, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._socks = socks

    def _new_conn(self) -> socket.socket:
        timeout = self.timeout if isinstance(self.timeout, int | float) else None
        tunnel = None
        try:
            tunnel = socket.create_connection((self._socks.host, self._socks.port), timeout)
            tunnel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            _log_in(tunnel, self._socks)
            _connect(tunnel, self.host, self.port or self.default_port)
        except (OSError, ValueError) as error:
            if tunnel:
                tunnel.close()
            raise ProxyError("Unable to connect to proxy", error) from error
        return tunnel


class SocksTlsConnection(SocksConnection, HTTPSConnection):
    pass


def _log_in(tunnel: socket.socket, proxy: Proxy) -> None:
    tunnel.sendall(b"\x05" + _counted(_NO_LOGIN + _PASSWORD if proxy.username else _NO_LOGIN))
    answer = _receive(tunnel, 2)
    if answer == b"\x05" + _PASSWORD:
        tunnel.sendall(b"\x01" + _counted(proxy.username.encode()) + _counted(proxy.password.encode()))
        if _receive(tunnel, 2)[1]:
            raise OSError("the SOCKS proxy refused the user name and password")
    elif answer != b"\x05" + _NO_LOGIN:
        raise OSError("the proxy does not speak SOCKS5, or wants a login")


def _connect(tunnel: socket.socket, host: str, port: int) -> None:
    try:
        address = ipaddress.ip_address(host)
        destination = (b"\x01" if address.version == 4 else b"\x04") + address.packed
    except ValueError:
        destination = b"\x03" + _counted(host.encode("idna"))
    tunnel.sendall(b"\x05\x01\x00" + destination + port.to_bytes(2, "big"))
    _, refusal, _, kind = _receive(tunnel, 4)
    if refusal:
        raise OSError(f"the SOCKS proxy could not reach the server (code {refusal})")
    _receive(tunnel, (_ADDRESS_SIZES.get(kind) or _receive(tunnel, 1)[0]) + 2)


def _counted(data: bytes) -> bytes:
    return bytes([len(data)]) + data


def _receive(tunnel: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := tunnel.recv(size - len(data))):
            raise OSError("the SOCKS proxy closed the connection")
        data += more
    return data
