"""`release show`: what a release's records hold."""

from __future__ import annotations

import base64
import binascii
from typing import Any

from helm_adopt.helm.manifests import hooks_of
from helm_adopt.helm.records.mask import RecordMask
from helm_adopt.helm.records.record import History, Record, chart_label
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.objects import value_at
from helm_adopt.model.record_parts import RecordPart
from helm_adopt.model.refs import Json

_STORED_IN = {
    RecordPart.MANIFEST: "manifest",
    RecordPart.VALUES: "config",
    RecordPart.HOOKS: "hooks",
    RecordPart.NOTES: "info",
    RecordPart.TEMPLATES: "chart",
}


class RecordView:
    def __init__(self, history: History, *, show_secrets: bool) -> None:
        # One revision's values turn up in another: in a kept Secret, or in the text of a failure.
        self._mask = None if show_secrets else RecordMask(record.partial_payload for record in history.records)

    def summary(self, record: Record) -> Json:
        payload = record.partial_payload
        return {
            "revision": record.revision,
            "record": record.live.ref.to_json(),
            "status": _text(payload, "info", "status") or record.live.labels.get("status", "unknown"),
            "updated": _text(payload, "info", "last_deployed"),
            "chart": chart_label(payload),
            "appVersion": _text(payload, "chart", "metadata", "appVersion"),
            "description": self._mask.description(payload) if self._mask else _text(payload, "info", "description"),
            "applyMethod": _text(payload, "apply_method") or None,
            "labels": record.live.labels,
            "corrupt": record.corruption.problem if record.corruption else None,
        }

    def part(self, record: Record, part: RecordPart) -> Any:
        """Returns one part: text, a list of paths and texts for hooks and templates, or a mapping."""
        payload = record.partial_payload
        if record.corruption and not (payload if part is RecordPart.RECORD else _STORED_IN[part] in payload):
            raise AdoptError(
                f"the {part.value} of revision {record.revision} cannot be recovered: {record.corruption.problem}",
                "`--part record` shows what is left of it." if payload else "Choose another with --revision.",
            )
        if part is RecordPart.TEMPLATES:
            return self._templates(payload)
        shown = self._mask.record(payload) if self._mask else payload
        if part is RecordPart.HOOKS:
            return [{"path": hook.path, "text": hook.manifest} for hook in hooks_of(shown)]
        return {
            RecordPart.MANIFEST: _text(shown, "manifest"),
            RecordPart.NOTES: _text(shown, "info", "notes"),
            RecordPart.VALUES: shown.get("config") or {},
            RecordPart.RECORD: shown,
        }[part]

    def _templates(self, payload: Json) -> list[Json]:
        files = value_at(payload, ("chart", "templates"))
        texts = ((_text(file, "name"), _decoded(file)) for file in (files if isinstance(files, list) else ()))
        return [{"path": path, "text": self._mask.template(text) if self._mask else text} for path, text in texts]


def _text(value: Any, *path: str) -> str:
    found = value_at(value, path)
    return found if isinstance(found, str) else ""


def _decoded(file: Any) -> str:
    try:
        return base64.b64decode(_text(file, "data")).decode(errors="replace")
    except (binascii.Error, ValueError):
        return "# not valid base64\n"
