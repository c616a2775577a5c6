"""Changes to release records, as steps of a plan."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from helm_adopt.helm.manifests import Rewrite, rewrite_manifest
from helm_adopt.helm.records.codec import encode_record
from helm_adopt.helm.records.record import Record, is_same_object
from helm_adopt.model.changes import Change
from helm_adopt.model.objects import FieldPath, label_path
from helm_adopt.model.plan import Entry, Outcome, Plan
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.steps import Patch, edits_to


def helm_labels(payload: Json) -> dict[str, str]:
    """Returns the labels by which Helm finds a record."""
    status = payload["info"].get("status") or "unknown"
    return {"owner": "helm", "name": payload["name"], "version": str(payload["version"]), "status": status}


def record_body(ref: Ref, payload: Json) -> Json:
    """Returns the object in which Helm would store this payload."""
    return {
        "apiVersion": "v1",
        "kind": ref.kind,
        "metadata": {"name": ref.name, "namespace": ref.namespace, "labels": helm_labels(payload)},
        **({"type": "helm.sh/release.v1"} if ref.is_secret else {}),
        "data": {"release": encode_record("Secret" if ref.is_secret else "ConfigMap", payload)},
    }


def rewrite_record(record: Record, payload: Json, changes: Sequence[Change]) -> tuple[Entry, Patch]:
    """Gives a record a new payload, and the status label that goes with it. `changes` is the diff to show."""
    stored = encode_record("Secret" if record.live.ref.is_secret else "ConfigMap", payload)
    wanted: dict[FieldPath, str] = {("data", "release"): stored}
    if payload["info"].get("status") != record.status:
        wanted[label_path("status")] = payload["info"]["status"]
    entry = Entry(record.live.ref, Outcome.UPDATE, changes=tuple(changes))
    return entry, Patch.of(record.live, edits_to(record.live, wanted))


def with_status(payload: Json, status: str, description: str = "") -> tuple[Json, Change]:
    """Returns the payload with this status, and the change to show. Without a description, the old one stays."""
    info = {**payload["info"], "status": status, **({"description": description} if description else {})}
    return {**payload, "info": info}, Change("change", "status", "", payload["info"].get("status") or "unknown", status)


def set_status(record: Record, status: str, description: str = "") -> tuple[Entry, Patch]:
    payload, change = with_status(record.payload, status, description)
    return rewrite_record(record, payload, [change])


def plan_manifests(manifests: Iterable[tuple[Record, str, Sequence[Change]]]) -> Plan:
    """Gives revisions new manifests, each with the changes to show."""
    rewrites = [
        rewrite_record(record, {**record.payload, "manifest": manifest}, changes)
        for record, manifest, changes in manifests
        if manifest != record.manifest
    ]
    stage = tuple(patch for _, patch in rewrites)
    return Plan("manifests", entries=tuple(entry for entry, _ in rewrites), stages=(stage,))


def amendment(record: Record, manifest: str, mark: str) -> tuple[Patch, ...]:
    """Returns the write that gives a revision its amended manifest, if that differs."""
    patches = plan_manifests([(record, manifest, ())]).steps()
    return tuple(replace(patch, amendment=mark) for patch in patches if isinstance(patch, Patch))


def plan_forgetting(records: Iterable[Record], refs: Collection[Ref]) -> Plan:
    """Takes objects out of these revisions' manifests, whose other bytes stay as they are."""
    listing = ((record, [ref for ref in refs if record.lists(ref)]) for record in records)
    return plan_manifests(
        (record, manifest_without(record, found), [Change("remove", "manifest", ref.located) for ref in found])
        for record, found in listing
        if found
    )


def manifest_without(record: Record, refs: Iterable[Ref]) -> str:
    return rewrite_manifest(record.manifest, replacing(record, dict.fromkeys(refs)))


def replacing(record: Record, bodies: Mapping[Ref, Json | None]) -> Rewrite:
    """Returns the rewrite that gives these objects of a revision these bodies. None leaves one out."""
    by_name: dict[str, list[Ref]] = {}
    for ref in bodies:
        by_name.setdefault(ref.name, []).append(ref)

    def rewrite(body: Json) -> Json | None:
        listed = Ref.of_object(body)
        same = (ref for ref in by_name.get(listed.name, ()) if is_same_object(listed, ref, record.target_namespace))
        return next((bodies[ref] for ref in same), body)

    return rewrite
