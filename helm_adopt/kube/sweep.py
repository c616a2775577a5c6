"""Lists the objects of many kinds at once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from helm_adopt.kube.cluster import Cluster
from helm_adopt.kube.discovery import Discovery, Resource
from helm_adopt.kube.errors import ApiError
from helm_adopt.model.objects import LiveObject

# Nothing deploys these, and they are many or slow to list.
_NEVER_DEPLOYED = frozenset({("", "ComponentStatus"), ("", "Event"), ("events.k8s.io", "Event")})
_VIEWS_OF_OTHER_OBJECTS = "metrics.k8s.io"
_ORDER = attrgetter("ref.group", "ref.kind", "ref.namespace", "ref.name")  # that of refs, which compare slowly


@dataclass
class Sweep:
    objects: list[LiveObject] = field(default_factory=list)
    errors: dict[Resource, ApiError] = field(default_factory=dict)  # of the kinds that could not be listed
    namespace_only: list[str] = field(default_factory=list)  # those that could be listed only in the fallback

    @property
    def unlisted(self) -> list[str]:
        return sorted(each.qualified for each in self.errors)


def deployable_kinds(discovery: Discovery) -> list[Resource]:
    return [
        each
        for each in discovery.preferred_resources()
        if {"list", "patch"} <= each.verbs
        and (each.group, each.kind) not in _NEVER_DEPLOYED
        and not each.group.endswith(_VIEWS_OF_OTHER_OBJECTS)
    ]


def list_kinds(
    cluster: Cluster,
    resources: Iterable[Resource],
    selector: str,
    *,
    namespace: str = "",
    fallback: str = "",
    metadata_only: bool = True,
    whole: Collection[tuple[str, str]] = (),
    reduce: Callable[[LiveObject], LiveObject] = lambda live: live,
) -> Sweep:
    """Lists each kind in `namespace`, or else in all namespaces, or in `fallback` alone where that is forbidden.

    The groups and kinds in `whole` are read whole in any case. `reduce` returns what to keep of each object.
    """
    sweep = Sweep()

    def list_kind(resource: Resource, scope: str = namespace) -> list[LiveObject]:
        is_brief = metadata_only and (resource.group, resource.kind) not in whole
        try:
            found = list(map(reduce, cluster.list_objects(resource, scope, selector, metadata_only=is_brief)))
        except ApiError as error:
            if error.status == 403 and resource.namespaced and fallback and not scope:
                return list_kind(resource, fallback)
            if not (error.is_not_found or error.status == 405):
                sweep.errors[resource] = error
            return []
        if scope != namespace:
            sweep.namespace_only.append(resource.qualified)
        return found

    # One object may be served by two groups, as an Ingress was.
    unique: dict[object, LiveObject] = {}
    for listing in cluster.map(list_kind, sorted(resources, key=lambda each: each.group == "extensions"), "searching"):
        for live in listing:
            unique.setdefault(live.uid or live.ref, live)
    return Sweep(sorted(unique.values(), key=_ORDER), sweep.errors, sorted(sweep.namespace_only))
