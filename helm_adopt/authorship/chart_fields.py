"""Works out from a live object what a chart had rendered, by the fields that the server credits to Helm."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from helm_adopt.authorship.others_fields import FRAME, role_of, unframed, without_assigned, without_image
from helm_adopt.model.commands import listed
from helm_adopt.model.field_sets import field_set, leaves, outside, owns, within
from helm_adopt.model.keys import RELEASE_NAME, keys_for
from helm_adopt.model.kinds import CONFIG_MAP, SECRET
from helm_adopt.model.managers import is_helm, is_one_off_deployer
from helm_adopt.model.objects import FieldPath, LiveObject, annotation_path, merged, value_at
from helm_adopt.model.refs import Json, Release
from helm_adopt.model.secrets import COPY_ANNOTATIONS

_RESTARTER = "kubectl-rollout"
_DATA = ("data", "binaryData")


def helm_entries(live: LiveObject) -> list[Json]:
    return [entry for entry in live.managed_fields if is_helm(_manager(entry)) and not entry.get("subresource")]


def helms_part(live: LiveObject, body: Json) -> Json:
    """Returns what a body has in the fields of `live` that are credited to Helm."""
    tree = field_set(helm_entries(live))
    owned: Json = within(body, tree, field_set(live.managed_fields)) if tree else {}
    return owned


def is_applied_by_helm(live: LiveObject) -> bool:
    return any(entry.get("operation") == "Apply" for entry in helm_entries(live))


def helms_api_version(live: LiveObject) -> str:
    """Returns the version in which Helm last wrote the object, and in which its fields are named."""
    newest = max(helm_entries(live), key=lambda entry: str(entry.get("time", "")), default={})
    return str(newest.get("apiVersion") or live.ref.api_version)


@dataclass(frozen=True)
class DeployedFields:
    live: LiveObject = field(repr=False)  # whole
    release: Release

    @cached_property
    def doubt(self) -> str:
        """Why Helm's fields may not be all that the chart rendered. Empty when nothing suggests that."""
        return next(self._doubts(), "")

    @property
    def body(self) -> Json:
        """The object for a manifest. In doubt it has too much, since a rollback erases what the manifest lacks."""
        ref = self.live.ref
        metadata = {"name": ref.name, **({"namespace": ref.namespace} if ref.namespace else {})}
        contents = self._presumed() if self.doubt else self._helms
        for path, value in keys_for(self.release).items():
            contents = merged(contents, {"metadata": {path[1]: {path[2]: value}}})
        return {
            "apiVersion": ref.api_version,
            "kind": ref.kind,
            "metadata": {**metadata, **contents["metadata"]},
            **unframed(contents),
        }

    @cached_property
    def _tree(self) -> Json:
        return field_set(helm_entries(self.live))

    @cached_property
    def _helms(self) -> Json:
        return helms_part(self.live, self.live.body)

    def _doubts(self) -> Iterator[str]:
        live, entries = self.live, helm_entries(self.live)
        if not entries:
            yield "no field of it is credited to Helm"
        if helms_api_version(live) != live.ref.api_version:
            yield f"Helm wrote it as {helms_api_version(live)}, which is no longer served"
        if not is_applied_by_helm(live):
            has_set_keys = any(owns(entry, annotation_path(RELEASE_NAME)) for entry in entries)
            if not has_set_keys or not self._shows_creation():
                yield "it was adopted, and Helm is credited only with what it has changed since"
        if editors := sorted(set(self._editors())):
            yield f"{listed(editors)} changed it, and may have taken fields from Helm"
        if any(without_image(unframed(self._helms), live.body)):
            yield "another tool has taken a container's image from Helm"
        if live.ref.group_kind in {CONFIG_MAP, SECRET} and self._may_have_lost_data():
            yield "none of its data is credited to Helm"

    def _shows_creation(self) -> bool:
        """Whether managedFields show that Helm created the object.

        Client-side, Helm is credited with a map itself only where it has brought that map into being.
        """
        marks = (value_at(self._tree, ("f:metadata", f"f:{name}")) or {} for name in ("labels", "annotations"))
        others = [entry for entry in self.live.managed_fields if entry not in helm_entries(self.live)]
        is_anothers = not unframed(self._helms) and any(_content_leaves(field_set([each])) for each in _writers(others))
        return all("." in each for each in marks) and not is_anothers

    def _editors(self) -> Iterator[str]:
        ours = set(_content_leaves(self._tree))
        for entry in _writers(self.live.managed_fields):
            if is_one_off_deployer(_manager(entry)) and set(_content_leaves(field_set([entry]))) - ours:
                yield _manager(entry)

    def _may_have_lost_data(self) -> bool:
        if any(self._helms.get(key) for key in _DATA) or not any(self.live.at(key) for key in _DATA):
            return False
        return is_applied_by_helm(self.live) or any(f"f:{key}" in self._tree for key in _DATA)

    def _presumed(self) -> Json:
        """Returns the object less what no chart can have rendered."""
        live = self.live
        writers = _writers(live.managed_fields)
        body = outside(live.body, field_set(entry for entry in live.managed_fields if entry not in writers))
        body = without_assigned(live, body, self._helms)
        metadata = body.get("metadata") or {}
        annotations = {
            key: text for key, text in (metadata.get("annotations") or {}).items() if key not in COPY_ANNOTATIONS
        }
        data = {key: live.body[key] for key in _DATA if key in live.body}
        return {**body, **data, "metadata": {"labels": metadata.get("labels") or {}, "annotations": annotations}}


def _manager(entry: Json) -> str:
    return str(entry.get("manager", ""))


def _writers(entries: list[Json]) -> list[Json]:
    """Returns the entries that may hold what a chart renders: none of a status, a scaler, a restart or Kubernetes."""
    writers = (entry for entry in entries if role_of(entry) in {"deployer", "other"})
    return [entry for entry in writers if not entry.get("subresource") and _manager(entry) != _RESTARTER]


def _content_leaves(tree: Json) -> list[FieldPath]:
    return [path for path in leaves(tree) if path[0].removeprefix("f:") not in FRAME]
