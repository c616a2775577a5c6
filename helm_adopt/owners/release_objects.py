"""Finds the objects that carry a release's keys, whether or not the release has a record."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from helm_adopt.kube.discovery import Resource
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.commands import listed
from helm_adopt.model.field_sets import owns
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.keys import MANAGED_BY, RELEASE_NAME, named_release
from helm_adopt.model.managers import KUBERNETES_MANAGERS, OUR_MANAGER, is_helm, is_one_off_deployer
from helm_adopt.model.objects import LiveObject, annotation_path
from helm_adopt.model.refs import Release
from helm_adopt.session import Session

# No chart makes these, and they are many or slow to list.
_NEVER_IN_A_RELEASE = frozenset({("", "ComponentStatus"), ("", "Event"), ("events.k8s.io", "Event")})
_VIEWS_OF_OTHER_OBJECTS = "metrics.k8s.io"
# Left by tools that copy an object, metadata and all, and set no owner reference.
_MARKS_OF_A_COPY = frozenset(
    {
        "generate.kyverno.io/policy-name",
        "kubed.appscode.com/origin",
        "reconcile.external-secrets.io/data-hash",
        "reflector.v1.k8s.emberstack.com/reflects",
        "replicator.v1.mittwald.de/replicated-at",
    }
)


@dataclass(frozen=True)
class KeyedObjects:
    by_release: dict[Release, list[LiveObject]]
    unlisted: tuple[str, ...] = ()  # kinds that could not be listed, and API versions that do not answer
    namespace_only: tuple[str, ...] = ()  # kinds that could be listed only in the fallback namespace

    def gaps(self) -> list[Finding]:
        """What the search may have missed."""
        remedy = "Objects of these kinds may be missing. Use a login that can list them across the cluster."
        gaps = {"could not list": self.unlisted, "could not look in other namespaces for": self.namespace_only}
        return [
            warning(Code.UNVERIFIED, f"{what} {listed(list(kinds), len(kinds))}", remedy)
            for what, kinds in gaps.items()
            if kinds
        ]


def find_keyed_objects(session: Session, *, namespace: str = "", metadata_only: bool) -> KeyedObjects:
    """Searches the whole cluster, and `namespace` alone for the kinds where that is forbidden."""
    cluster = session.cluster
    unlisted, namespace_only = list(cluster.discovery.down), []

    def list_kind(resource: Resource, scope: str = "") -> list[LiveObject]:
        try:
            listing = cluster.list_objects(resource, scope, f"{MANAGED_BY}=Helm", metadata_only=metadata_only)
            found = [live for live in listing if not has_copied_keys(live)]
        except ApiError as error:
            if error.status == 403 and resource.namespaced and namespace and not scope:
                return list_kind(resource, namespace)
            if error.status not in {404, 405}:
                unlisted.append(resource.qualified)
            return []
        if scope:
            namespace_only.append(resource.qualified)
        return found

    resources = sorted(filter(_may_be_in_a_release, cluster.discovery.preferred_resources()), key=_is_alias)
    # One object may be served by two groups, as an Ingress was.
    unique: dict[object, LiveObject] = {}
    for listing in cluster.map(list_kind, resources, "searching"):
        for live in listing:
            unique.setdefault(live.uid or live.ref, live)
    by_release = defaultdict(list)
    for live in sorted(unique.values(), key=lambda live: live.ref):
        if release := named_release(live, live.ref.namespace or namespace):
            by_release[release].append(live)
    return KeyedObjects(dict(by_release), tuple(sorted(unlisted)), tuple(sorted(namespace_only)))


def _may_be_in_a_release(resource: Resource) -> bool:
    is_excluded = (resource.group, resource.kind) in _NEVER_IN_A_RELEASE
    return "list" in resource.verbs and not is_excluded and not resource.group.endswith(_VIEWS_OF_OTHER_OBJECTS)


def _is_alias(resource: Resource) -> bool:
    return resource.group == "extensions"


def has_copied_keys(live: LiveObject) -> bool:
    entries = (entry for entry in live.managed_fields if owns(entry, annotation_path(RELEASE_NAME)))
    writers = {str(entry.get("manager", "")) for entry in entries}
    if any(is_helm(name) or name == OUR_MANAGER or is_one_off_deployer(name) for name in writers):
        return False
    marks = {*live.labels, *live.annotations}
    return bool(live.owner_references or writers & KUBERNETES_MANAGERS or marks & _MARKS_OF_A_COPY)
