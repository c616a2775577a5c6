"""RFC 3339 times, as Kubernetes and Helm write them."""

from __future__ import annotations

import re
from datetime import datetime, timezone

_RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[-+]\d\d:[0-5]\d)", re.ASCII)


def parse_time(text: object) -> datetime | None:
    """Returns the time to the second, or None for anything that is not one."""
    match = _RFC_3339.fullmatch(text) if isinstance(text, str) else None
    try:
        # Python 3.10 reads neither Z nor nanoseconds.
        return match and datetime.fromisoformat(match[1] + match[2].replace("Z", "+00:00"))
    except ValueError:
        return None


def format_time(moment: datetime) -> str:
    return f"{moment.astimezone(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"
