"""The objects that an object names, and the pods that it selects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from helm_adopt.model.kinds import JOB, RBAC, SERVICE, STATEFUL_SET
from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.refs import Json, Ref
from helm_adopt.model.uses import uses_of
from helm_adopt.model.workloads import containers_of, maps_at, pod_labels_of, pod_spec_of, ports_of

WORKLOADS = frozenset({("apps", "DaemonSet"), ("apps", "Deployment"), STATEFUL_SET, ("batch", "CronJob"), JOB})
# These point at a workload, at its Service or at its account.
AROUND_WORKLOADS = frozenset(
    {
        SERVICE,
        ("autoscaling", "HorizontalPodAutoscaler"),
        ("networking.k8s.io", "Ingress"),
        ("networking.k8s.io", "NetworkPolicy"),
        ("policy", "PodDisruptionBudget"),
        (RBAC, "RoleBinding"),
    }
)
REFERRING_KINDS = frozenset(
    {
        *WORKLOADS,
        *AROUND_WORKLOADS,
        (RBAC, "ClusterRoleBinding"),
        ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
        ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
        ("apiregistration.k8s.io", "APIService"),
        ("gateway.networking.k8s.io", "HTTPRoute"),
    }
)

_SERVICE_KEYS = frozenset({"backendRefs", "service"})
_TYPED_KEYS = frozenset({"roleRef", "scaleTargetRef", "subjects"})  # their values have a kind
# Most of a pod's spec names nothing, and a large scan has thousands to search.
_IN_A_POD = ("imagePullSecrets", "serviceAccountName", "volumes")
_IN_A_CONTAINER = ("args", "env", "envFrom")


def references_of(live: LiveObject) -> frozenset[Ref]:
    ref = live.ref
    if ref.group_kind in WORKLOADS:
        pod = pod_spec_of(live.body) or {}
        containers = containers_of(live.body, with_init=True)
        parts = [{key: each[key] for key in _IN_A_CONTAINER if key in each} for each in containers]
        named = {"containers": parts, **{key: pod[key] for key in _IN_A_POD if key in pod}}
        service = _named({"name": live.at("spec", "serviceName")}, ref.namespace)
        return frozenset((*(use.target for use in uses_of(ref, named)), *service))
    if ref.group_kind not in REFERRING_KINDS or ref.kind == "Service":
        return frozenset()
    contents = {key: value for key, value in live.body.items() if key not in {"metadata", "status"}}
    return frozenset((*(use.target for use in uses_of(ref, contents)), *targets_in(contents, ref.namespace)))


def targets_in(parent: Json, namespace: str) -> Iterator[Ref]:
    """Yields the Services, roles, accounts and workloads that an object points at."""
    for key, child in parent.items():
        for value in child if isinstance(child, list) else (child,):
            if isinstance(value, dict):
                is_reference = key in _SERVICE_KEYS or key in _TYPED_KEYS
                yield from _named(value, namespace) if is_reference else targets_in(value, namespace)


def _named(target: Json, namespace: str) -> Iterator[Ref]:
    kind, name = target.get("kind") or "Service", target.get("name")
    if name and kind not in {"User", "Group"}:
        group = target.get("apiGroup") or str(target.get("apiVersion", "")).rpartition("/")[0]
        if kind in {"Role", "ClusterRole"}:  # a manifest may leave the group of a roleRef to the server
            group = group or RBAC
        yield Ref(group, kind, "" if kind == "ClusterRole" else target.get("namespace") or namespace, name)


def pod_selector_of(live: LiveObject) -> dict[str, str]:
    """Returns the labels by which a Service, a disruption budget or a network policy selects pods."""
    if live.ref.group_kind not in AROUND_WORKLOADS:
        return {}
    if live.ref.kind == "Service":
        return live.at("spec", "selector") or {}
    return live.at("spec", "selector", "matchLabels") or live.at("spec", "podSelector", "matchLabels") or {}


def selects(selector: Any, labels: Mapping[str, str]) -> bool:
    """Says whether a workload's selector matches these labels. An empty one matches none."""
    wanted = requirements_of(selector)
    return bool(wanted) and meets(labels, wanted)


def requirements_of(selector: Any) -> list[Json]:
    """Returns the matchLabels and the matchExpressions of a selector, all in the form of the latter."""
    pairs = (value_at(selector, ("matchLabels",)) or {}).items()
    plain = [{"key": key, "operator": "In", "values": [value]} for key, value in pairs]
    return plain + maps_at(selector, "matchExpressions")


def meets(labels: Mapping[str, str], requirements: Iterable[Json]) -> bool:
    def holds(requirement: Json) -> bool:
        value, values = labels.get(str(requirement.get("key"))), requirement.get("values") or ()
        answers = {"In": value in values, "NotIn": value not in values, "DoesNotExist": value is None}
        return answers.get(str(requirement.get("operator")), value is not None)

    return all(map(holds, requirements))


def unknown_ports(service: Json, workloads: Iterable[Json]) -> set[str]:
    """Returns the named targetPorts of a Service that none of the workloads which it selects has, if it selects any."""
    selector = {"matchLabels": value_at(service, ("spec", "selector"))}
    selected = [each for each in workloads if selects(selector, pod_labels_of(each))]
    targets = {each.get("targetPort") for each in maps_at(service, "spec", "ports") if selected}
    known = {port.get("name") for each in selected for port in ports_of(each)}
    return {name for name in targets - known if isinstance(name, str)}


def backends_of(ref: Ref, body: Json) -> set[Ref]:
    """Returns the Services to which an Ingress or an HTTPRoute sends requests."""
    targets = targets_in(body.get("spec") or {}, ref.namespace) if ref.kind in {"Ingress", "HTTPRoute"} else ()
    # With AWS's load balancer controller, a backend may name an action in an annotation.
    marks = " ".join(value_at(body, ("metadata", "annotations")) or ())
    return {each for each in targets if each.group_kind == SERVICE and f"actions.{each.name}" not in marks}
