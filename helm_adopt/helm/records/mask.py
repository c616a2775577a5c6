"""Release records without their secrets: Secret data and values, wherever a chart has put them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from helm_adopt.helm.manifests import Document, hooks_of, read_manifest, rewrite_manifest
from helm_adopt.helm.records.amendments import without_notes
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import FieldPath, leaves_of, value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import (
    MASK,
    Redactor,
    credentials_in,
    holds_secret_data,
    is_schema,
    is_secret_field,
    masked,
    values_in,
)

_MAKES_A_SECRET = re.compile(r"""kind["']?\s*:\s*["']?Secret\b""")
_SAYS_NOTHING = re.compile(r"\W*|\d{1,5}|true|false")
_HELMS_OWN_WORDS = re.compile(r"(Install|Upgrade|Uninstallation) complete|Rollback to \d+")


class _WholeValueRedactor(Redactor):
    """Also finds a secret that is too short to search for, where it is a field's whole value."""

    def __init__(self, values: set[str]) -> None:
        super().__init__(values)
        self._words = {value for value in values if not _SAYS_NOTHING.fullmatch(value)}

    def finds(self, value: Any) -> bool:
        return super().finds(value) or any(text in self._words for text in _spellings(value))

    def redact(self, text: str) -> str:
        return MASK if text in self._words else super().redact(text)


class RecordMask:
    """Takes payloads of any shape, since what is left of a corrupt record is shown too."""

    def __init__(self, payloads: Iterable[Json]) -> None:
        secrets: set[str] = set()
        names: set[str] = set()
        for payload in payloads:
            secrets.update(_spellings(payload.get("config")))
            secrets.update(credentials_in(value_at(payload, ("chart", "values"))))
            names.update(str(payload.get(key)) for key in ("name", "namespace"))
            for document in _readable_documents(payload):
                names.update((document.ref.name, document.ref.namespace, document.ref.kind, document.ref.api_version))
                secrets.update(() if document.ref.is_crd else credentials_in(document.body))
                secrets.update(values_in(document.body) if holds_secret_data(document.ref) else ())
        # Anyone who can list the objects sees their names, and a manifest without them could not be read.
        public = "\n".join(names)
        self.redactor = _WholeValueRedactor({form for each in secrets for form in _forms(each) if form not in public})

    def manifest(self, text: Any) -> str:
        try:
            shown = rewrite_manifest(without_notes(str(text or "")), self._object)
        except AdoptError:
            return f"# {MASK}: it is not valid YAML, so its secrets cannot be told. --show-secrets prints it.\n"
        return self.redactor.redact(shown)  # comments are rendered too

    def template(self, text: str) -> str:
        return f"# {MASK}: it makes a Secret\n" if _MAKES_A_SECRET.search(text) else self._text(text)

    def description(self, payload: Json) -> str:
        """Masks a revision's description, which may quote what Helm sent.

        It is hidden whole if the manifest is lost.
        """
        text = str(value_at(payload, ("info", "description")) or "")
        is_known = isinstance(payload.get("manifest"), str) or not text or _HELMS_OWN_WORDS.fullmatch(text)
        return self._text(text) if is_known else MASK

    def record(self, payload: Json) -> Json:
        shown: Json = self._field(payload, ())
        if isinstance(shown.get("info"), dict) and "description" in shown["info"]:
            shown["info"]["description"] = self.description(payload)
        return shown

    def _field(self, value: Any, path: FieldPath) -> Any:
        if path in {("manifest",), ("hooks", "manifest")}:
            return self.manifest(value)
        if path in _HIDDEN_WHOLE:
            return hidden(value)
        if isinstance(value, dict):
            return {key: self._field(child, (*path, key)) for key, child in value.items()}
        if isinstance(value, list):
            return [self._field(child, path) for child in value]
        is_data = path[:1] == ("chart",) and path[-1] == "data"
        return MASK if is_data else self.redactor.redact(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        return str(masked(self.redactor.redact(text)))

    def _object(self, body: Json) -> Json:
        ref = Ref.of_object(body)

        def shown(key: str, value: Any) -> Any:
            if is_secret_field(ref, (key,)):
                return hidden(value)
            return self._redacted(value) if is_schema(ref, (key,)) else masked(self._redacted(value), key)

        return {key: value if key in {"apiVersion", "kind"} else shown(key, value) for key, value in body.items()}

    def _redacted(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._redacted(child) for key, child in value.items()}
        if isinstance(value, list):
            return [self._redacted(child) for child in value]
        if type(value) is int and self.redactor.finds(str(value)):
            return MASK
        return self.redactor.redact(value) if isinstance(value, str) else value


_HIDDEN_WHOLE = {("config",), ("chart", "values"), ("chart", "schema"), ("info", "notes"), ("info", "resources")}


def hidden(value: Any) -> Any:
    """Returns the same keys, with every value masked."""
    if isinstance(value, dict):
        return {key: hidden(child) for key, child in value.items()}
    if isinstance(value, list):
        return [hidden(child) for child in value]
    return value if value in (None, "") else MASK


def _readable_documents(payload: Json) -> Iterator[Document]:
    for manifest in (str(payload.get("manifest") or ""), *(hook.manifest for hook in hooks_of(payload))):
        # One by one, so that a broken document does not keep the others' secrets unknown.
        for text in re.split(r"^(?=---)", manifest, flags=re.MULTILINE):
            with suppress(AdoptError):
                yield from read_manifest(text, bare=True)


def _spellings(value: Any) -> Iterator[str]:
    for _, leaf in leaves_of(value):
        if isinstance(leaf, float) and leaf.is_integer():
            yield str(int(leaf))
        if leaf is not None and not isinstance(leaf, bool | dict | list):
            yield str(leaf)


def _forms(secret: str) -> set[str]:
    """Returns a secret as it is, and line by line, as `indent` gives it."""
    return {secret, *(line.strip() for line in secret.splitlines())}
