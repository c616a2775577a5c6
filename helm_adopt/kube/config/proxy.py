"""Chooses the proxy for a server by Go's rules.

The official client would proxy loopback, and let NO_PROXY overrule the kubeconfig's proxy-url.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from helm_adopt.kube.config.addresses import parse_url, without_userinfo
from helm_adopt.model.errors import AdoptError

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


def choose_proxy(server: str, proxy_url: str, environ: Mapping[str, str]) -> str | None:
    """Returns the proxy's URL. The kubeconfig's always holds, and the environment's not for loopback or NO_PROXY."""
    if proxy_url:
        return _parse(proxy_url, "proxy-url in the kubeconfig")
    parts = urlsplit(server)
    name = f"{parts.scheme.upper()}_PROXY"
    address = _variable(environ, name)
    if not address or _is_exempt(parts.hostname or "", parts.port or _PORTS[parts.scheme], environ):
        return None
    return _parse(address, name)


def _variable(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name) or environ.get(name.lower(), "")


def _parse(address: str, origin: str) -> str:
    if parts := parse_url(address, _PORTS):
        return f"{parts.scheme}://{parts.netloc}"
    raise AdoptError(
        f'{origin} is not the address of a proxy: "{without_userinfo(address)}"',
        "Write it as http://, https:// or socks5://HOST:PORT, with any password percent-encoded.",
    )


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_exempt(host: str, port: int, environ: Mapping[str, str]) -> bool:
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    rules = (rule.strip().lower() for rule in _variable(environ, "NO_PROXY").split(","))
    return any(_matches(rule, host, port) for rule in rules if rule)


def _matches(rule: str, host: str, port: int) -> bool:
    if rule == "*":
        return True
    address = _address(host)
    if "/" in rule:
        try:
            return address is not None and address in ipaddress.ip_network(rule, strict=False)
        except ValueError:
            return False
    if ":" in rule and _address(rule) is None:
        rule, _, only_port = rule.rpartition(":")
        if only_port not in ("", str(port)):
            return False
    if address:
        return address == _address(rule.strip("[]"))
    if rule.startswith((".", "*.")):
        return host.endswith(rule.removeprefix("*"))
    return host == rule or host.endswith(f".{rule}")
