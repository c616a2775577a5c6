"""The objects that an object names, and the pods that it selects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from helm_adopt.model.objects import LiveObject, value_at
from helm_adopt.model.refs import Json, Ref

_RBAC = "rbac.authorization.k8s.io"
WORKLOADS = frozenset(
    {("apps", "DaemonSet"), ("apps", "Deployment"), ("apps", "StatefulSet"), ("batch", "CronJob"), ("batch", "Job")}
)
# These point at a workload, at its Service or at its account.
AROUND_WORKLOADS = frozenset(
    {
        ("", "Service"),
        ("autoscaling", "HorizontalPodAutoscaler"),
        ("networking.k8s.io", "Ingress"),
        ("networking.k8s.io", "NetworkPolicy"),
        ("policy", "PodDisruptionBudget"),
        (_RBAC, "RoleBinding"),
    }
)
REFERRING_KINDS = frozenset(
    {
        *WORKLOADS,
        *AROUND_WORKLOADS,
        (_RBAC, "ClusterRoleBinding"),
        ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
        ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
        ("apiregistration.k8s.io", "APIService"),
        ("gateway.networking.k8s.io", "HTTPRoute"),
    }
)

# From a key, whose value is a name or has one, to the kind that it names.
_NAMING_KEYS = {
    **dict.fromkeys(("configMap", "configMapKeyRef", "configMapRef"), "ConfigMap"),
    **dict.fromkeys(("imagePullSecrets", "secret", "secretKeyRef", "secretName", "secretRef"), "Secret"),
    **dict.fromkeys(("backendRefs", "service", "serviceName"), "Service"),
    "claimName": "PersistentVolumeClaim",
    "serviceAccountName": "ServiceAccount",
}
_TYPED_KEYS = frozenset({"roleRef", "scaleTargetRef", "subjects"})  # their values have a kind
_WITHOUT_REFERENCES = frozenset({"metadata", "status", "selector", "nodeSelector", "podSelector", "matchLabels"})


def references_of(live: LiveObject) -> frozenset[Ref]:
    if live.ref.group_kind not in REFERRING_KINDS:
        return frozenset()
    return frozenset(_references(live.body, live.ref.namespace))


def _references(parent: Json, namespace: str) -> Iterator[Ref]:
    for key, child in parent.items():
        if key in _WITHOUT_REFERENCES:
            continue
        for value in child if isinstance(child, list) else (child,):
            if (key in _NAMING_KEYS or key in _TYPED_KEYS) and (ref := _named(key, value, namespace)):
                yield ref
            elif isinstance(value, dict):
                yield from _references(value, namespace)


def _named(key: str, value: Any, namespace: str) -> Ref | None:
    target = value if isinstance(value, dict) else {"name": value}
    kind, name = str(target.get("kind") or _NAMING_KEYS.get(key)), target.get("name")
    if not name or not isinstance(name, str) or kind in {"User", "Group"}:
        return None
    group = target.get("apiGroup") or str(target.get("apiVersion", "")).rpartition("/")[0]
    return Ref(group, kind, "" if kind == "ClusterRole" else target.get("namespace") or namespace, name)


def pod_labels_of(live: LiveObject) -> dict[str, str]:
    """Returns the labels of the pods that a workload makes, or those of a pod."""
    if live.ref.group_kind not in WORKLOADS:
        return live.labels if live.ref.group_kind == ("", "Pod") else {}
    spec = live.at("spec", "jobTemplate", "spec") or live.at("spec")
    return value_at(spec, ("template", "metadata", "labels")) or {}


def pod_selector_of(live: LiveObject) -> dict[str, str]:
    """Returns the labels by which a Service, a disruption budget or a network policy selects pods."""
    if live.ref.group_kind not in AROUND_WORKLOADS:
        return {}
    if live.ref.kind == "Service":
        return live.at("spec", "selector") or {}
    return live.at("spec", "selector", "matchLabels") or live.at("spec", "podSelector", "matchLabels") or {}
