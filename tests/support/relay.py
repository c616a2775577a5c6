"""A relay on loopback between a client and the test server, which records requests and injects faults.

    with Relay(site.control_plane) as relay:
        relay.on("PATCH", "/secrets/", dry_run=False, nth=2).drop_after()
        relay.on("GET", "/configmaps", times=3).answer(429, retry_after=1)
        site.adopt("app", "secret/a", "secret/b", env=relay.env(site))
        assert len(relay.writes) == 3

Over TLS it passes the client's token on; a client certificate cannot pass. Over plain HTTP, where clients send
no credentials, it adds the administrator's token.
"""

import contextlib
import gzip
import http.client
import json
import re
import socket
import socketserver
import ssl
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

_HOP_HEADERS = {"connection", "keep-alive", "transfer-encoding", "content-length", "host"}


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)

    @classmethod
    def of(cls, body, status=200):
        return cls(status, json.dumps(body).encode(), {"Content-Type": "application/json"})

    def json(self):
        return json.loads(gzip.decompress(self.body) if self.headers.get("Content-Encoding") == "gzip" else self.body)


@dataclass
class Request:
    method: str
    target: str  # the path and the query, as sent
    headers: http.client.HTTPMessage
    body: bytes
    connection: int  # the client's port
    time: float = field(default_factory=time.monotonic)
    upstream_status: int | None = None  # None if the server never saw it

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def is_dry_run(self):
        return "dryRun" in self.query or (self.method == "DELETE" and b'"dryRun"' in self.body)

    @property
    def is_write(self):
        """Whether it can change the cluster, which a dry run or an access review cannot."""
        return self.method != "GET" and not self.is_dry_run and not self.path.endswith("reviews")

    @property
    def from_plugin(self):
        return self.headers.get("User-Agent", "").startswith("helm-adopt/")

    def json(self):
        return json.loads(self.body)


class _HangUp(Exception):
    pass


class Rule:
    """What happens to matching requests. Calls chain: `.after(kill).drop_after()`. `hits` counts its uses."""

    def __init__(self, matches, nth, times, closing):
        self._matches, self._nth, self._times, self._closing = matches, nth, times, closing
        self._seen = self.hits = 0
        self.early, self.late = [], []

    def before(self, callback):
        """Call `callback(request)` before forwarding. If it returns a Reply, that is sent and nothing is forwarded."""
        self.early.append(callback)
        return self

    def after(self, callback):
        """Call `callback(request)` once the server has answered, before the client hears of it."""
        return self.rewrite(lambda request, _: callback(request))

    def rewrite(self, callback):
        """Call `callback(request, reply)` with the server's answer. If it returns a Reply, that is sent instead."""
        self.late.append(callback)
        return self

    def answer(self, status, message="injected fault", *, reason="", retry_after=None, text=None, headers=None):
        """Answer with a Status, or with plain `text`, in the server's stead."""
        body = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": status, "message": message}
        reply = Reply.of(body | {"reason": reason}, status)
        if text is not None:
            reply = Reply(status, text.encode(), {"Content-Type": "text/plain"})
        reply.headers |= ({} if retry_after is None else {"Retry-After": str(retry_after)}) | (headers or {})
        return self.before(lambda _: reply)

    def drop_before(self):
        """Close the connection; the server never sees the request."""
        return self.before(_hang_up)

    def drop_after(self):
        """Let the server carry the request out, and lose its answer."""
        return self.after(_hang_up)

    def stall(self, seconds=None):
        """Forward only after `seconds`, or never."""
        return self.before(lambda _: self._closing.wait(seconds) and _hang_up())

    def stall_after(self, seconds=None):
        """Let the server carry the request out, and answer only after `seconds`, or never."""
        return self.after(lambda _: self._closing.wait(seconds) and _hang_up())

    def claims(self, request):
        if not self._matches(request):
            return False
        self._seen += 1
        due = self._seen >= self._nth and (self._times is None or self.hits < self._times)
        self.hits += due
        return due


class Relay:
    """Use it as a context manager; an error in a callback is raised on leaving.

    `latency` seconds are added to each request. `tls` is True, False, or an SSLContext with another certificate.
    """

    def __init__(self, control_plane, *, tls=True, latency=0.0):
        self.control_plane, self.latency, self.requests = control_plane, latency, []
        self._rules, self._errors, self._lock, self._closing = [], [], threading.Lock(), threading.Event()
        self._upstream_tls = ssl.create_default_context(cafile=control_plane.ca_file)
        self._tls = serving_context(control_plane.ca) if tls is True else tls

    def __enter__(self):
        self._server = LoopbackServer(lambda client, address: _Handler(client, address, self), self._tls)
        self.port = self._server.port
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *_):
        self.close()
        if self._errors:
            raise self._errors[0]

    def close(self):
        """Drop all connections and refuse new ones."""
        if not self._closing.is_set():
            self._closing.set()
            self._server.close()

    def kubeconfig(self, path, namespace="default", credentials=None):
        return self.control_plane.write_kubeconfig(path, namespace, credentials, self.url)

    def env(self, site, credentials=None):
        """The `env=` that sends a site's command through the relay."""
        return {"KUBECONFIG": str(self.kubeconfig(site.root / f"relay-{self.port}", site.namespace, credentials))}

    def on(self, method=None, path="", *, dry_run=None, where=None, nth=1, times=1):
        """A rule for `times` matching requests (None: all), from the `nth` on. `path` is a regex to search for."""

        def matches(request):
            return (
                method in (None, request.method)
                and re.search(path, request.path)
                and dry_run in (None, request.is_dry_run)
                and (where is None or where(request))
            )

        rule = Rule(matches, nth, times, self._closing)
        with self._lock:
            self._rules.append(rule)
        return rule

    def on_write(self, nth=1, times=1):
        """A rule for the plugin's own writes, whatever their method."""
        return self.on(where=lambda request: request.is_write and request.from_plugin, nth=nth, times=times)

    def reset(self):
        """Forget the rules and the requests."""
        with self._lock:
            self._rules, self.requests = [], []

    @property
    def writes(self):
        return [request for request in self.requests if request.is_write]

    def _admit(self, request):
        with self._lock:
            self.requests.append(request)
            return [rule for rule in self._rules if rule.claims(request)]

    def _call(self, callback, *arguments):
        try:
            result = callback(*arguments)
        except _HangUp:
            raise
        except BaseException as error:
            self._errors.append(error)
            raise _HangUp from error
        return result if isinstance(result, Reply) else None


class _Handler(BaseHTTPRequestHandler):
    """One client connection, with its own connection to the server. `self.server` is the relay."""

    protocol_version = "HTTP/1.1"

    def handle(self):
        port, tls = self.server.control_plane.port, self.server._upstream_tls
        self.upstream = http.client.HTTPSConnection("127.0.0.1", port, context=tls)
        with contextlib.closing(self.upstream), contextlib.suppress(_HangUp, http.client.HTTPException):
            super().handle()

    def relay(self):
        relay = self.server
        request = Request(self.command, self.path, self.headers, self._read_body(), self.client_address[1])
        rules = relay._admit(request)
        if relay.latency:
            time.sleep(relay.latency)
        for callback in (callback for rule in rules for callback in rule.early):
            if reply := relay._call(callback, request):
                return self._send(reply)
        response = self._forward(request)
        headers = {name: value for name, value in response.getheaders() if name.lower() not in _HOP_HEADERS}
        if request.query.get("watch") in ("true", "1"):
            return self._stream(response, headers)
        reply = Reply(response.status, response.read(), headers)
        for callback in (callback for rule in rules for callback in rule.late):
            reply = relay._call(callback, request, reply) or reply
        return self._send(reply)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        pass

    def _read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            length = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(length)
            return body if len(body) == length else _hang_up()
        body = b""
        while size := int(self.rfile.readline().strip() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _forward(self, request):
        self.upstream.putrequest(request.method, request.target, skip_accept_encoding=True)
        for name, value in request.headers.items():
            if name.lower() not in _HOP_HEADERS:
                self.upstream.putheader(name, value)
        if not self.server._tls and "Authorization" not in request.headers:
            self.upstream.putheader("Authorization", f"Bearer {self.server.control_plane.token}")
        self.upstream.putheader("Content-Length", str(len(request.body)))
        self.upstream.endheaders(request.body or None)
        response = self.upstream.getresponse()
        request.upstream_status = response.status
        return response

    def _send(self, reply):
        # A rule may promise more bytes than it sends, to break off in mid-answer.
        headers = {"Content-Length": len(reply.body)} | reply.headers
        self.wfile.write(_head(reply.status, headers) + reply.body)
        self.close_connection |= int(headers["Content-Length"]) != len(reply.body)

    def _stream(self, response, headers):
        self.wfile.write(_head(response.status, headers | {"Transfer-Encoding": "chunked"}))
        while chunk := response.read1(65536):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
        response.close()


class LoopbackServer(socketserver.ThreadingTCPServer):
    """Calls `serve(socket, address)` in a thread for each connection, until `close`."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, serve, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self._serve, self._tls, self._open = self.server_address[1], serve, tls, set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client, address):
        with contextlib.suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._tls.wrap_socket(client, server_side=True) if self._tls else client as client:
                self._open.add(client)
                try:
                    self._serve(client, address)
                finally:
                    self._open.discard(client)

    def close(self):
        self.shutdown()
        self.server_close()
        for client in self._open.copy():
            with contextlib.suppress(OSError):
                # Not SSLSocket's own, after which a handler's next write would go out in the clear.
                socket.socket.shutdown(client, socket.SHUT_RDWR)


def serving_context(ca):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1", "localhost").configure_cert(context)
    return context


def _head(status, headers):
    lines = [f"HTTP/1.1 {status} {http.client.responses.get(status, 'Unknown')}"]
    return "\r\n".join([*lines, *(f"{name}: {value}" for name, value in headers.items()), "", ""]).encode("latin-1")


def _hang_up(*_):
    raise _HangUp
