"""Which objects a stored manifest lists, many times faster than by reading their bodies."""

from __future__ import annotations

import re
from functools import lru_cache

from helm_adopt.helm.manifests import read_manifest
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Ref

_VALUE = r"""(?: +(["']?)([A-Za-z][\w./:-]*)(?<!:)\%d(?: +#.*)? *\r?$)?"""
_TOP_LEVEL = re.compile(r"\n(?:(apiVersion|kind|metadata) *:" + _VALUE % 2 + r"|[^\sA-Za-z#-])", re.MULTILINE)
_METADATA = re.compile(r"\nmetadata: *\r?(?=\n( +)[A-Za-z])((?:\n(?:[ #\r].*)?)*)")
_IDENTITY = re.compile(r"\n( +)(?:(name|namespace) *:" + _VALUE % 3 + r"""|["'<?](?:<|name| ))""", re.MULTILINE)
_NOT_TEXT = frozenset({"null", "true", "false", "yes", "no", "on", "off", "y", "n"})


def listed_refs(manifest: str) -> list[Ref]:
    """Returns the refs that `read_manifest` would, and its errors, though a flaw deep in a body may go unnoticed."""
    return [ref for document in f"\n{manifest}".split("\n---") for ref in _refs_in(document)]


def readable_refs(manifest: str) -> list[Ref]:
    """Returns `listed_refs`, or none for a manifest that cannot be read."""
    try:
        return listed_refs(manifest)
    except AdoptError:
        return []


@lru_cache(maxsize=128)  # the revisions of a release share most of their documents
def _refs_in(document: str) -> tuple[Ref, ...]:
    if ref := _plainly_written(document):
        return (ref,)
    if not document.strip():
        return ()
    return tuple(each.ref for each in read_manifest(document, "a stored manifest", bare=True))


def _plainly_written(document: str) -> Ref | None:
    """Reads the ref of a document in the usual layout. Returns None for any other, which is left to the parser."""
    top = _TOP_LEVEL.findall(document)
    metadata = _METADATA.search(document)
    if (
        not metadata
        or document[0] not in "\r\n"
        or sorted(key for key, _, _ in top) != ["apiVersion", "kind", "metadata"]
    ):
        return None
    found = [(key, value) for key, _, value in top if key != "metadata"]
    found += [(key, value) for indent, key, _, value in _IDENTITY.findall(metadata[2]) if indent == metadata[1]]
    fields = dict(found)
    if "name" not in fields or len(fields) < len(found) or fields["kind"].endswith("List") or "\nitems" in document:
        return None
    if any(not value or value.lower() in _NOT_TEXT for value in fields.values()):
        return None
    return Ref.of(fields["apiVersion"], fields["kind"], fields.get("namespace", ""), fields["name"])
