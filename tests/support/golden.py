"""Whole outputs, held in files. Run the tests with UPDATE_GOLDEN=1 to rewrite them, and read the diff."""

import os
import re

_VARYING = {
    r"\d{8}-\d{6}-[0-9a-f]{4}": "20260102-030405-6f3a",  # a run's id
    r"\w{3} \w{3} +\d+ \d\d:\d\d:\d\d \d{4}": "Fri Jan  2 03:04:05 2026",
    r"\b(\d+m)?\d+(\.\d)? ?s\b": "5s",
    r"wrote (the record|\S+) \d+ seconds? ago": "wrote the record 5 seconds ago",
}


def stable(text, site):
    """Returns an output with fixed examples for what differs from one run to the next."""
    text = text.replace(site.namespace, "production")
    text = text.replace(site.control_plane.url.removeprefix("https://"), "cluster.example")
    for pattern, example in _VARYING.items():
        text = re.sub(pattern, example, text, flags=re.MULTILINE)
    return text.replace(site.unique(""), "")


def assert_golden(path, text, site):
    __tracebackhide__ = True
    if os.environ.get("UPDATE_GOLDEN"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(stable(text, site))
    assert stable(text, site) == path.read_text()
