"""Reads what lies around a release, for the checks that need it. Each list is read once, and only on demand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from helm_adopt.forecast.crd_schemas import defined_kind
from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.discovery import Resource
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.keys import HOOK
from helm_adopt.model.objects import LiveObject
from helm_adopt.model.refs import Json, Ref

# The kinds that most often name a Secret or a ConfigMap.
_USER_KINDS = (
    *(("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")),
    *(("batch", kind) for kind in ("CronJob", "Job")),
    *(("", kind) for kind in ("Pod", "ServiceAccount")),
    ("networking.k8s.io", "Ingress"),
)


class Neighbours:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._lists: dict[tuple[Resource, str, bool], list[LiveObject] | None] = {}
        self._failures: dict[str, ApiError] = {}

    def claims(self, namespace: str) -> list[LiveObject] | None:
        return self._list(self._cluster.discovery.preferred("", "PersistentVolumeClaim"), namespace, metadata_only=True)

    def instances(self, crd: Json) -> list[Ref] | None:
        found = self._list(self._cluster.discovery.preferred(*defined_kind(crd)), "", metadata_only=True)
        return None if found is None else [live.ref for live in found]

    def custom_objects(self, crd: Json, version: str) -> list[LiveObject]:
        group, kind = defined_kind(crd)
        return self._list(self._cluster.discovery.served(f"{group}/{version}", kind), "") or []

    def users(self, namespaces: Iterable[str]) -> list[LiveObject]:
        """Returns the objects that may need a Secret, less what has finished and the pods and Jobs of other objects."""
        lists = [
            (self._cluster.discovery.preferred(*kind), namespace) for namespace in namespaces for kind in _USER_KINDS
        ]
        found = self._cluster.map(lambda each: self._list(*each) or [], lists)
        return [live for listing in found for live in listing if _lasts(live)]

    def findings(self) -> Iterator[Finding]:
        if self._failures:
            message = f"could not list {listed(sorted(self._failures), 8)}, to check what the deploy would lose"
            yield warning(Code.UNVERIFIED, message, next(iter(self._failures.values())).next_step)

    def _list(
        self, resource: Resource | None, namespace: str, *, metadata_only: bool = False
    ) -> list[LiveObject] | None:
        if resource is None:
            return []
        key = resource, namespace, metadata_only
        if key not in self._lists:
            try:
                self._lists[key] = list(self._cluster.list_objects(resource, namespace, metadata_only=metadata_only))
            except ApiError as error:
                self._lists[key], self._failures[resource.qualified] = None, error
        return self._lists[key]


def _lasts(live: LiveObject) -> bool:
    has_ended = live.at("status", "phase") in ("Succeeded", "Failed") or live.at("status", "completionTime")
    is_made = live.ref.kind in {"Pod", "Job"} and (live.owner_references or HOOK in live.annotations)
    return not (has_ended or is_made or live.is_terminating)
