"""Host names and URLs as users write them."""

from __future__ import annotations

import re
from collections.abc import Collection
from urllib.parse import SplitResult, urlsplit


def parse_url(text: str, schemes: Collection[str]) -> SplitResult | None:
    """Returns the parts of a URL with one of these schemes, a valid host and a valid port. No scheme means http."""
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        return parts if parts.scheme in schemes and is_host(parts.hostname or "") and parts.port != 0 else None
    except ValueError:
        return None


def is_host(name: str) -> bool:
    try:
        return name.isprintable() and " " not in name and "/" not in name and bool(name.encode("idna"))
    except UnicodeError:
        return False


def without_userinfo(url: str) -> str:
    """Returns the URL without a `user:password@`, fit to be shown."""
    try:
        parts = urlsplit(url if "://" in url else f"//{url}")
        _ = parts.port
    except ValueError:  # such as a password with a slash that is not quoted
        return re.sub(r"^(\w+://)?.*@", r"\1", url, flags=re.DOTALL)
    return url.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)
