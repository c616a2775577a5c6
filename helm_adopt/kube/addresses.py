"""Host names and URLs as users write them."""

import re

_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F:.]*:[0-9a-fA-F:.]*(%\w+)?")


def is_host(name: str) -> bool:
    """A DNS name or an IP address, without brackets."""
    try:
        return bool(_HOST.fullmatch(name) and name.encode("ascii" if name.isascii() else "idna"))
    except UnicodeError:
        return False


def without_userinfo(url: str) -> str:
    """The URL without a `user:password@`, fit to be shown. Works on malformed URLs too."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        scheme, rest = "", url
    authority, slash, path = rest.partition("/")
    if ":" in authority and "@" in path and not authority.rpartition(":")[2].isdigit():
        return scheme + separator + rest.rpartition("@")[2]  # a password with an unquoted slash
    return scheme + separator + authority.rpartition("@")[2] + slash + path
