"""An HTTP, HTTPS or SOCKS5 proxy on loopback. Whatever host is asked for, it connects to one loopback port."""

import base64
import contextlib
import http.client
import socket
import threading

from tests.support.relay import LoopbackServer


class Proxy:
    """`asked` lists the HOST:PORT of each tunnel. With `login`, as "user:password", other clients are refused."""

    def __init__(self, port, *, socks=False, tls=None, login=None):
        self.asked, self._port, self._login = [], port, login
        self._greet = self._greet_socks if socks else self._greet_http
        self._server = LoopbackServer(self._serve, tls)
        self.address = f"127.0.0.1:{self._server.port}"

    def close(self):
        self._server.close()

    def _serve(self, client, _):
        with client.makefile("rb", buffering=0) as stream:
            if not self._greet(client, stream):
                return
        with socket.create_connection(("127.0.0.1", self._port)) as server:
            threading.Thread(target=_copy, args=(server, client), daemon=True).start()
            _copy(client, server)

    def _greet_http(self, client, stream):
        words, headers = stream.readline().decode().split(), http.client.parse_headers(stream)
        if self._login and headers["Proxy-Authorization"] != f"Basic {base64.b64encode(self._login.encode()).decode()}":
            client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            return False
        self.asked.append(words[1])
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return True

    def _greet_socks(self, client, stream):
        def counted():
            return stream.read(stream.read(1)[0])

        stream.read(1)
        methods = counted()
        client.sendall(b"\x05\x00" if not self._login else b"\x05\x02" if 2 in methods else b"\x05\xff")
        if self._login:
            accepted = stream.read(1) and f"{counted().decode()}:{counted().decode()}" == self._login
            client.sendall(b"\x01\x00" if accepted else b"\x01\x01")
            if not accepted:
                return False
        host = socket.inet_ntoa(stream.read(4)) if stream.read(4)[3] == 1 else counted().decode()
        self.asked.append(f"{host}:{int.from_bytes(stream.read(2), 'big')}")
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        return True


def _copy(source, sink):
    with contextlib.suppress(OSError, ValueError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        socket.socket.shutdown(sink, socket.SHUT_RDWR)
