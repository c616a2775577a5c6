"""Whole outputs, held in files. Run the tests with UPDATE_GOLDEN=1 to rewrite them, and read the diff."""

import os
import re


def assert_golden(path, text, site):
    """Compares the text, less what differs from one run to the next, with the file."""
    __tracebackhide__ = True
    text = text.replace(site.namespace, "production").replace(site.control_plane.url, "https://cluster.example")
    text = re.sub(r"\d{8}-\d{6}-[0-9a-f]{4}", "RUN", text.replace(site.unique(""), ""))
    if os.environ.get("UPDATE_GOLDEN"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    assert text == path.read_text()
