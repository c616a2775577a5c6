"""Services that stop selecting any pod."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

from helm_adopt.forecast.deploy import Deploy, Role, Transition
from helm_adopt.forecast.removal import users_in
from helm_adopt.forecast.storage.claims import heirs_of
from helm_adopt.forecast.world import Unreadable, World
from helm_adopt.model.findings import Code, Finding, warning
from helm_adopt.model.kinds import POD, SERVICE
from helm_adopt.model.objects import value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.workloads import pod_labels_of
from helm_adopt.rules.registry import deploy_rule

Labels = dict[str, str]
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
