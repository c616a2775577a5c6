"""Services that stop reaching any pod, and load balancers that lose their address."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

from helm_adopt.forecast.deploy import EXISTING, RENDERED, Deploy, Fate, Role, Transition
from helm_adopt.forecast.removal import removal_of, users_in
from helm_adopt.forecast.storage.claims import heirs_of
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.commands import listed
from helm_adopt.model.findings import Code, Finding, loss, warning
from helm_adopt.model.kinds import POD, SERVICE
from helm_adopt.model.objects import strings_in, value_at
from helm_adopt.model.references import backends_of, unknown_ports
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.workloads import maps_at, pod_labels_of, ports_of
from helm_adopt.rules.registry import deploy_rule, rule

Labels = dict[str, str]
_OWN_BALANCER = ("alb", "gce", "gce-internal")  # classes of Ingress
_ADDED_TO_PODS = {"statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"}


@deploy_rule()
def no_endpoints(deploy: Deploy, world: World) -> Iterator[Finding]:
    """Warns of a Service, of any release, whose selector or whose pods' labels change so that they no longer match."""
    own = [each for each in deploy.transitions if each.role is not Role.HOOK and deploy.verb != "delete"]
    workloads = [each for each in own if each.ref.group != "batch" and pod_labels_of(each.after or each.old)]
    services: dict[Ref, tuple[Json, Json]] = {}  # each now, and after the deploy
    for each in (each for each in workloads if each.before):
        with suppress(Unreadable):
            if not _selects(pod_labels_of(each.old), [pod_labels_of(each.after)]):
                services |= {live.ref: (live.body, live.body) for live in world.objects(SERVICE, each.ref.namespace)}
    for each in (each for each in own if each.ref.group_kind == SERVICE and each.before):
        heir = deploy.objects.get(deploy.successors.get(each.ref, each.ref), each)
        is_merged = heir.role is Role.ADOPTED and _selector(heir.after) != _selector(heir.rendered)  # `merge-leftover`
        services |= {each.ref: ({}, {}), heir.ref: (each.old, {} if is_merged else heir.after)}
    labels_now = [(each.ref.namespace, pod_labels_of(each.old)) for each in workloads if each.before]
    labels_after = [(each.ref.namespace, pod_labels_of(each.after)) for each in workloads]
    for ref, bodies in services.items():
        (old, new), near = map(_selector, bodies), [each for each in workloads if each.ref.namespace == ref.namespace]
        did = _selects(old, (labels for place, labels in labels_now if place == ref.namespace))
        will = _selects(new, (labels for place, labels in labels_after if place == ref.namespace))
        if not new or (old == new and not did) or will:
            continue
        others = list(_other_pods(ref.namespace, near, deploy, world))
        if (did or _selects(old, (now for now, _ in others))) and not _selects(new, (then for _, then in others)):
            labels = ",".join(f"{key}={value}" for key, value in new.items())
            message = f"it selects pods now, and after the deploy no pod has the labels {labels}"
            yield warning(Code.NO_ENDPOINTS, message, "make its selector and the pods' labels agree", ref=ref)


def _selector(service: Json) -> Labels:
    selector = value_at(service, ("spec", "selector"))
    return {key: selector[key] for key in selector if key not in _ADDED_TO_PODS} if isinstance(selector, dict) else {}


def _selects(selector: Labels, pods: Iterable[Labels]) -> bool:
    return bool(selector) and any(selector.items() <= labels.items() for labels in pods)


def _other_pods(namespace: str, own: list[Transition], deploy: Deploy, world: World) -> Iterator[tuple[Labels, Labels]]:
    """Yields labels now and after the deploy: of others' workloads, and of pods, to which a program may add some."""
    with suppress(Unreadable):
        for live in users_in(namespace, world):
            if live.ref.group == "apps" and all(each.ref != live.ref for each in own):
                yield pod_labels_of(live.body), pod_labels_of(live.body)
        for pod in world.objects(POD, namespace):
            if owner := next((each for each in own if _selects(pod_labels_of(each.old), [pod.labels])), None):
                added = dict(pod.labels.items() - pod_labels_of(owner.old).items())
                yield from ((pod.labels, added | pod_labels_of(heir.after)) for heir in heirs_of(owner, deploy))
            else:
                yield pod.labels, pod.labels


@deploy_rule()
def unnamed_ports(deploy: Deploy, _: World) -> Iterator[Finding]:
    """Warns of a targetPort whose name the selected pods lack after the deploy, unless they close that port."""
    workloads = [each for each in deploy.transitions if each.ref.group == "apps"]
    changed = [each for each in workloads if ports_of(each.old) != ports_of(each.after)]
    numbers = {port.get("containerPort") for each in changed for port in ports_of(each.after)}
    old_ports = (port for each in changed for port in ports_of(each.old))
    closed = {port.get("name") for port in old_ports if port.get("containerPort") not in numbers}
    for ref, service in deploy.having(*EXISTING).items():
        if ref.group_kind == SERVICE and (changed or service.after.get("spec") != service.old.get("spec")):
            near = [each for each in workloads if each.ref.namespace == ref.namespace]
            before = unknown_ports(service.old, (each.old for each in near))
            if names := sorted(unknown_ports(service.after, (each.after for each in near)) - before - closed):
                message = f"it sends requests to the port named {listed(names)}, which its pods will not have"
                way = "make its targetPort and the name of the container's port agree"
                yield warning(Code.NO_ENDPOINTS, message, way, ref=ref)


@rule(*RENDERED, every=True)
def deleted_backend(change: Transition, deploy: Deploy, world: World) -> Iterator[Finding]:
    outside = (ref for ref in sorted(backends_of(change.ref, change.after)) if ref not in deploy.objects)
    if gone := [str(ref) for ref in outside if ref in removal_of(deploy, world).going]:
        message = f"it sends requests to {listed(gone)}, which the deploy deletes"
        yield warning(Code.NO_ENDPOINTS, message, "point it at a Service that stays")


@rule(*EXISTING, Role.DROPPED, Role.HOOK)
def address_lost(change: Transition, deploy: Deploy, _: World) -> Iterator[Finding]:
    """Blocks the deletion of a load balancer that has an address, unless another object has it or asks for it."""
    addresses = _addresses(change.old)
    is_served = change.ref.group_kind == SERVICE or _has_load_balancer(change.old)
    is_rendered = change.role is Role.DROPPED and change.ref in deploy.objects
    if not (addresses and is_served) or deploy.verb == "delete" or is_rendered:
        return
    for other in (each for each in deploy.objects.values() if _has_load_balancer(each.after)):
        shared = _addresses(other.old) if other.ref != change.ref and other.fate is Fate.NONE else []
        if {*_asked_for(other.rendered), *shared}.intersection(addresses):
            return
    if change.fate is Fate.RECREATED or change.role is Role.HOOK or not _has_load_balancer(change.after):
        successor = deploy.successors.get(change.ref)
        kept = "type LoadBalancer" if change.ref.kind == "Service" else "class"
        how = f"the deploy replaces it with {successor}, which deletes" if successor else "the deploy deletes"
        yield loss(
            Code.ADDRESS_LOST,
            f"{how} its load balancer. The address {listed(addresses)} may not come back",
            f"to keep the address, keep the {change.ref.kind}'s name and its {kept} in the chart's values",
            accept="if nothing needs that address",
        )
    elif lost := sorted(_asked_for(change.old).intersection(addresses) - _asked_for(change.after)):
        message = f"it no longer asks for the address {listed(lost)}, so its load balancer may get another"
        yield warning(Code.ADDRESS_LOST, message, "to keep the address, go on naming it in the chart's values")


def _addresses(body: Json) -> list[str]:
    ingress = maps_at(body, "status", "loadBalancer", "ingress")
    return [str(address) for each in ingress if (address := each.get("hostname") or each.get("ip"))]


def _has_load_balancer(body: Json) -> bool:
    """Says whether an object has one to itself. Most Ingresses share that of their controller."""
    if body.get("kind") != "Ingress":
        return bool(body.get("kind") == "Service" and value_at(body, ("spec", "type")) == "LoadBalancer")
    annotations = value_at(body, ("metadata", "annotations")) or {}
    its_class = value_at(body, ("spec", "ingressClassName")) or annotations.get("kubernetes.io/ingress.class")
    return its_class in _OWN_BALANCER and not any(key.endswith(("group.name", "static-ip-name")) for key in annotations)


def _asked_for(service: Json) -> set[str]:
    annotations = value_at(service, ("metadata", "annotations")) or {}
    pins = [value for key, value in annotations.items() if "ip" in key.rpartition("/")[2].lower()]
    return {
        word.strip()
        for text in strings_in([value_at(service, ("spec", "loadBalancerIP")), pins])
        for word in text.split(",")
    }
