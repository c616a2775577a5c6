"""Sets up the official client from one resolved context."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import unquote

import urllib3

from helm_adopt import __version__
from helm_adopt.kube.client.tls import tls_context
from helm_adopt.kube.config.target import Target
from helm_adopt.kube.logins.credentials import Credential
from helm_adopt.kube.official import Configuration, RESTClientObject
from helm_adopt.model.refs import Json


class Client(NamedTuple):
    url: str
    connections: urllib3.PoolManager
    headers: urllib3.HTTPHeaderDict  # with the credential and the impersonation


def new_client(target: Target, proxy: str | None, credential: Credential, connections: int) -> Client:
    endpoint = target.endpoint
    configuration = Configuration(
        host=endpoint.url.rstrip("/"),
        verify_ssl=not endpoint.insecure,
        tls_server_name=endpoint.tls_server_name,
        proxy=(proxy or "").replace("socks5://", "socks5h://"),  # Go has the proxy resolve the name
        no_proxy="",
    )
    configuration.connection_pool_maxsize, configuration.keep_alive = connections, True
    if proxy and (login := urllib3.util.parse_url(proxy).auth):  # the client drops the password of an HTTP proxy
        configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=unquote(login))
    context = tls_context(endpoint, credential) if endpoint.is_tls else None
    configuration.proxy_ssl_context = context  # Go trusts a proxy as it trusts the server
    if endpoint.insecure:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)

    pool = RESTClientObject(configuration).pool_manager
    pool.connection_pool_kw["ssl_context"] = context
    headers = urllib3.HTTPHeaderDict({"User-Agent": f"helm-adopt/{__version__}"})
    if credential.user:
        headers["Authorization"] = _authorization(credential.user)
    for name, value in target.impersonation:
        headers.add(name, value.encode(errors="surrogateescape").decode("latin-1"))  # names may be any UTF-8
    if endpoint.compress:
        headers["Accept-Encoding"] = "gzip"
    return Client(configuration.host, pool, headers)


def _authorization(user: Json) -> str:
    if "token" in user:
        return f"Bearer {user['token']}"
    return urllib3.make_headers(basic_auth=f"{user['username']}:{user['password']}")["authorization"]
