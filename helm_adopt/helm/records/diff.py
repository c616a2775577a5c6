"""How two payloads of a release record differ, with no Secret data and no values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from helm_adopt.helm.manifests import read_manifest
from helm_adopt.helm.records.record import chart_label
from helm_adopt.model.changes import Change, diff_objects
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.secrets import Redactor


def objects_in(manifest: str, namespace: str) -> dict[Ref, Json]:
    """Returns a manifest's objects, by refs without the release's own namespace. Raises where it is not YAML."""
    refs = ((document.ref, document.body) for document in read_manifest(manifest, "the stored manifest", bare=True))
    return {replace(ref, namespace="") if ref.namespace == namespace else ref: body for ref, body in refs}


def manifest_changes(before: str, after: str, namespace: str, secrets: Redactor) -> list[Change]:
    if before == after:
        return []
    try:
        old, new = objects_in(before, namespace), objects_in(after, namespace)
    except AdoptError:
        return [Change("change", "manifest", reason="replaced; one of the two is not valid, so there is no diff")]
    changes = []
    for ref in {**old, **new}:
        if ref in old and ref in new:
            fields = diff_objects(ref, old[ref], new[ref], secrets)
            changes += [replace(each, part="manifest", key=f"{ref.located} {_field_name(each)}") for each in fields]
        else:
            changes.append(Change("add" if ref in new else "remove", "manifest", ref.located))
    changes = [replace(change, key=secrets.redact(change.key)) for change in changes]
    return changes or [Change("change", "manifest", reason="comments, order or layout only")]


def _field_name(change: Change) -> str:
    return change.key if change.part == "field" else f"{change.part} {change.key}"


def payload_changes(before: Json, after: Json, secrets: Redactor) -> Iterator[Change]:
    for part, describe in (("status", _status), ("chart", chart_label), ("deployed", _deployed_at)):
        if describe(before) != describe(after):
            yield Change("change", part, before=describe(before) or None, after=describe(after) or None)
    manifests = (str(payload.get("manifest") or "") for payload in (before, after))
    yield from manifest_changes(next(manifests), next(manifests), str(after.get("namespace") or ""), secrets)
    for part, key in (("values", "config"), ("hooks", "hooks")):
        if (before.get(key) or None) != (after.get(key) or None):
            yield Change("change", part, reason="they differ; not shown")


def _status(payload: Json) -> str:
    return str(payload["info"].get("status") or "")


def _deployed_at(payload: Json) -> str:
    return str(payload["info"].get("last_deployed") or "")
