"""Which values must not be shown, and how to keep them out of text that others wrote."""

from __future__ import annotations

import base64
import binascii
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from helm_adopt.model.objects import FieldPath, value_at
from helm_adopt.model.refs import Json, Ref

MASK = "(hidden)"
RECORD_PREFIX = "sh.helm.release.v1."

# Deployers keep a copy of the whole object in these, a Secret's data included.
COPY_ANNOTATIONS = frozenset(
    {
        "kubectl.kubernetes.io/last-applied-configuration",
        "kapp.k14s.io/original",
        "kapp.k14s.io/original-diff",
        "objectset.rio.cattle.io/applied",
        "banzaicloud.com/last-applied",
    }
)

_CREDENTIAL_NAME = re.compile(r"passw(or)?d|passphrase|token|secret(?!.?(name|ref|key.?ref))|(api|private).?key", re.I)
_SHORTEST_SEARCHED = 6  # a shorter value would match ordinary words and numbers


def holds_secret_data(ref: Ref) -> bool:
    """Whether this is a Secret, or a release record under either storage driver."""
    return ref.is_secret or ref.name.startswith(RECORD_PREFIX)


def is_secret_field(ref: Ref, path: FieldPath, *values: Any) -> bool:
    if path[0] in {"data", "stringData"} and holds_secret_data(ref):
        return True
    return any(_holds_credential(path, value) for value in values)


def _holds_credential(path: FieldPath, value: Any) -> bool:
    """Whether a value sits in a copy of the object, or under a name such as DB_PASSWORD."""
    if isinstance(value, dict):
        named = (*path, f"[name={value['name']}]") if "name" in value else path
        return any(_holds_credential((*named, key), child) for key, child in value.items())
    if isinstance(value, list):
        return any(_holds_credential(path, child) for child in value)
    name = path[-2] if path[-1] == "value" and len(path) > 1 else path[-1]
    return isinstance(value, str) and (name in COPY_ANNOTATIONS or bool(_CREDENTIAL_NAME.search(name)))


def values_in(secret: Json) -> Iterator[str]:
    """Yields the values of a Secret's body, both as stored and as plain text."""
    for value in _strings(secret.get("stringData")):
        yield value
        yield base64.b64encode(value.encode(errors="replace")).decode()
    for value in _strings(secret.get("data")):
        yield value
        try:
            yield base64.b64decode(value).decode()
        except (binascii.Error, ValueError):
            continue
    for key in COPY_ANNOTATIONS:
        yield from _strings(value_at(secret, ("metadata", "annotations", key)))


def stored_data(secret: Json) -> dict[str, str]:
    """Returns the `data` that the server makes of a rendered Secret's `data` and `stringData`."""
    data, plain = (part if isinstance(part := secret.get(key), dict) else {} for key in ("data", "stringData"))
    encoded = {key: base64.b64encode(str(text or "").encode(errors="replace")).decode() for key, text in plain.items()}
    return {**{key: "".join(str(value or "").split()) for key, value in data.items()}, **encoded}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _strings(child)


class Redactor:
    """Knows secret values, and finds them where a chart or a server has repeated them."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        texts = {text.strip() for value in values for text in _strings(value)}
        texts |= {json.dumps(text)[1:-1] for text in texts}
        self._values = sorted((text for text in texts if len(text) >= _SHORTEST_SEARCHED), key=len, reverse=True)

    def finds(self, value: Any) -> bool:
        return any(secret in text for text in _strings(value) for secret in self._values)

    def redact(self, text: str) -> str:
        for secret in self._values:
            text = text.replace(secret, MASK)
        return text
