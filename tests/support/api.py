"""A small administrator's client that shares no code with the product, and costs far less than kubectl."""

import contextlib
import http.client
import itertools
import json
import select
import ssl
from urllib.parse import quote, urlencode


class ApiError(AssertionError):
    def __init__(self, request, status, body):
        super().__init__(f"{request}: {status} {body}")
        self.status, self.body = status, body


class Api:
    def __init__(self, port, ca_file, token):
        self._port, self._token = port, token
        self._tls = ssl.create_default_context(cafile=ca_file)
        self._resources, self._last_prefixes, self._idle = {}, {}, []

    def __call__(self, method, path, body=None, content_type=None, query=None):
        """Send one request and return the parsed reply, or raise ApiError. A PATCH is a merge patch by default."""
        content_type = content_type or ("application/merge-patch+json" if method == "PATCH" else "application/json")
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type, "User-Agent": "tests"}
        if body is not None and not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        with self._connection() as connection:
            connection.request(method, f"{path}?{urlencode(query)}" if query else path, body, headers)
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 400:
            raise ApiError(f"{method} {path}", response.status, text)
        return json.loads(text) if "json" in response.getheader("Content-Type", "") else text

    def path(self, reference, namespace):
        """The URL path of `KIND/NAME`, or of the collection `KIND`. KIND is spelt as for kubectl."""
        kind, _, name = reference.partition("/")
        prefix, resource = self._resource(kind.lower())
        scope = f"/namespaces/{namespace}" if resource["namespaced"] else ""
        return f"{prefix}{scope}/{resource['name']}" + (f"/{quote(name, safe='')}" if name else "")

    def collection_of(self, manifest, namespace):
        prefix = ("/apis/" if "/" in manifest["apiVersion"] else "/api/") + manifest["apiVersion"]
        resource = next(found for found in self._served(prefix) if found["kind"] == manifest["kind"])
        scope = f"/namespaces/{manifest['metadata'].get('namespace', namespace)}" if resource["namespaced"] else ""
        return f"{prefix}{scope}/{resource['name']}"

    def forget_discovery(self):
        self._resources.clear()

    def close(self):
        while self._idle:
            self._idle.pop().close()

    @contextlib.contextmanager
    def _connection(self):
        """Lends a connection, since a TLS handshake costs more than most requests."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=90)
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()  # the server has hung up; the next request connects again
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)

    def _resource(self, kind):
        if kind in self._resources:
            return self._resources[kind]
        word, _, group = kind.partition(".")
        for prefix in itertools.chain(self._last_prefixes.get(kind, ()), self._prefixes(group)):
            with contextlib.suppress(ApiError):  # some tests register API groups that are down
                for resource in self._served(prefix):
                    if word in (resource["name"], resource["kind"].lower(), *resource.get("shortNames", ())):
                        # Custom kinds come and go between tests, so only built-in ones are remembered.
                        if "." not in prefix or ".k8s.io/" in prefix:
                            self._resources[kind] = prefix, resource
                        self._last_prefixes[kind] = [prefix]
                        return prefix, resource
        raise ApiError(f"discovery of {kind}", 404, "the server has no such kind")

    def _prefixes(self, group):
        if not group:
            yield "/api/v1"
        for found in self("GET", "/apis")["groups"]:
            if group in ("", found["name"]):
                yield from (f"/apis/{version['groupVersion']}" for version in found["versions"])

    def _served(self, prefix):
        return [resource for resource in self("GET", prefix)["resources"] if "/" not in resource["name"]]
