"""What changes in a body between a removed API version and its successor.

Each conversion edits a copy that already has the new apiVersion, and is told the old one.
"""

from __future__ import annotations

import copy
import json
from collections.abc import Callable
from typing import Any

from helm_adopt.model.errors import AdoptError
from helm_adopt.model.kinds import RBAC
from helm_adopt.model.refs import Json, Ref
from helm_adopt.release.crd_conversion import convert_crd
from helm_adopt.release_state.removed_apis import find_removal

_UNLIMITED = 2**31 - 1


class NoEquivalentError(AdoptError):
    """The new version cannot say what the old body said."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "Change or remove it with `helm adopt release edit`.")


def _at(value: Any, *keys: str) -> Any:
    """Returns the mapping at this path, or an empty one that belongs to nothing."""
    for key in keys:
        value = value.get(key) or {}
    return value


def _default(mapping: Json, key: str, value: Any) -> Any:
    """Sets a default like setdefault, but also over null or empty, which Kubernetes takes as unset."""
    if mapping.get(key) in (None, ""):
        mapping[key] = value
    return mapping[key]


def _rename(mapping: Json, old: str, new: str) -> None:
    if (value := mapping.pop(old, None)) is not None:
        mapping[new] = value


def _take(mapping: Json, **old_names: str) -> Json:
    """Removes these fields, and returns those that are set under their new names."""
    taken = {new: mapping.pop(old, None) for new, old in old_names.items()}
    return {key: value for key, value in taken.items() if value is not None}


def _workload(body: Json, source: str) -> None:
    spec = _at(body, "spec")
    if not spec.get("selector") and (labels := _at(spec, "template", "metadata", "labels")):
        spec["selector"] = {"matchLabels": dict(labels)}
    spec.pop("rollbackTo", None)
    spec.pop("templateGeneration", None)
    old_type = source, body["kind"]
    if old_type == ("extensions/v1beta1", "Deployment"):
        _default(spec, "revisionHistoryLimit", _UNLIMITED)
        _default(spec, "progressDeadlineSeconds", _UNLIMITED)
        if (strategy := _default(spec, "strategy", {})).get("type") != "Recreate":
            rolling = _default(strategy, "rollingUpdate", {})
            _default(rolling, "maxSurge", 1)
            _default(rolling, "maxUnavailable", 1)
    elif old_type == ("apps/v1beta1", "Deployment"):
        _default(spec, "revisionHistoryLimit", 2)
    elif old_type in (("extensions/v1beta1", "DaemonSet"), ("apps/v1beta1", "StatefulSet")):
        _default(_default(spec, "updateStrategy", {}), "type", "OnDelete")


def _ingress(body: Json, source: str) -> None:
    if body["apiVersion"] != "networking.k8s.io/v1":
        return
    spec = _at(body, "spec")
    _rename(spec, "backend", "defaultBackend")
    _ingress_backend(_at(spec, "defaultBackend"))
    for rule in filter(None, spec.get("rules") or []):
        for path in _at(rule, "http").get("paths") or []:
            _default(path, "pathType", "ImplementationSpecific")
            _ingress_backend(_at(path, "backend"))


def _ingress_backend(backend: Json) -> None:
    name, port = backend.pop("serviceName", None), backend.pop("servicePort", None)
    if name:
        is_name = isinstance(port, str) and not port.isdecimal()
        backend["service"] = {"name": name, "port": {"name": port} if is_name else {"number": int(port)}}


def _autoscaler(body: Json, source: str) -> None:
    spec = _at(body, "spec")
    scaled = _at(spec, "scaleTargetRef")
    is_workload = scaled.get("kind") in ("Deployment", "ReplicaSet", "StatefulSet")
    if is_workload and scaled.get("apiVersion") in (None, "", "extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"):
        scaled["apiVersion"] = "apps/v1"
    if source != "autoscaling/v2beta1":
        return
    body.pop("status", None)
    if behavior := _at(body, "metadata", "annotations").pop("autoscaling.alpha.kubernetes.io/behavior", None):
        spec["behavior"] = json.loads(behavior, object_hook=_with_api_keys)
    for metric in spec.get("metrics") or []:
        for source_type in ("resource", "containerResource", "pods", "object", "external"):
            if metric.get(source_type):
                _metric_source(metric[source_type], source_type)


def _with_api_keys(mapping: Json) -> Json:
    return {key[:1].lower() + key[1:]: value for key, value in mapping.items() if value is not None}


def _metric_source(metric: Json, source_type: str) -> None:
    if "metricName" in metric:
        if source_type == "object":
            _rename(metric, "target", "describedObject")
        selector = "metricSelector" if source_type == "external" else "selector"
        metric["metric"] = _take(metric, name="metricName", selector=selector)
    average = "averageValue" if source_type == "object" else "targetAverageValue"
    amounts = _take(metric, averageUtilization="targetAverageUtilization", averageValue=average, value="targetValue")
    for key, target_type in (
        ("averageUtilization", "Utilization"),
        ("averageValue", "AverageValue"),
        ("value", "Value"),
    ):
        if key in amounts:
            metric["target"] = {"type": target_type, key: amounts[key]}
            return


def _disruption_budget(body: Json, source: str) -> None:
    # An empty selector meant no pods and now means all of them. An absent one still means none.
    spec = _at(body, "spec")
    if not any(_at(spec, "selector").values()):
        spec.pop("selector", None)


def _webhooks(body: Json, source: str) -> None:
    names = set()
    for index, webhook in enumerate(body.get("webhooks") or []):
        _default(webhook, "failurePolicy", "Ignore")
        _default(webhook, "matchPolicy", "Exact")
        _default(webhook, "timeoutSeconds", 30)
        webhook["admissionReviewVersions"] = webhook.get("admissionReviewVersions") or ["v1beta1"]
        if webhook.get("sideEffects") != "None":
            webhook["sideEffects"] = "NoneOnDryRun"  # the nearest that v1 has to Unknown and Some
        while webhook["name"] in names:
            webhook["name"] = f"{index}-{webhook['name']}"
        names.add(webhook["name"])


def _endpoint_slice(body: Json, source: str) -> None:
    for endpoint in body.get("endpoints") or []:
        topology = endpoint.pop("topology", None) or {}
        for key, value in _take(
            topology, nodeName="kubernetes.io/hostname", zone="topology.kubernetes.io/zone"
        ).items():
            _default(endpoint, key, value)


def _signing_request(body: Json, source: str) -> None:
    spec = _at(body, "spec")
    spec["usages"] = list(dict.fromkeys(spec.get("usages") or ["digital signature", "key encipherment"]))
    if spec.get("signerName") not in (None, "", "kubernetes.io/legacy-unknown"):
        return
    if "client auth" not in spec["usages"] or "server auth" in spec["usages"]:
        raise NoEquivalentError(f"{Ref.of_object(body)} relies on the legacy signer, which {body['apiVersion']} lacks")
    spec["signerName"] = "kubernetes.io/kube-apiserver-client"


def _priority_level(body: Json, source: str) -> None:
    limited = _at(body, "spec", "limited")
    if not body["apiVersion"].endswith("/v1beta2"):
        _rename(limited, "assuredConcurrencyShares", "nominalConcurrencyShares")
    keeps_zero = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares" in _at(body, "metadata", "annotations")
    if limited.get("nominalConcurrencyShares") == 0 and not keeps_zero:
        limited["nominalConcurrencyShares"] = 30  # zero stood for the default


def _binding(body: Json, source: str) -> None:
    if source != f"{RBAC}/v1alpha1":
        return
    for subject in body.get("subjects") or []:
        subject.pop("apiVersion", None)
        if (subject["kind"], subject["name"]) == ("User", "*"):
            subject.update(kind="Group", name="system:authenticated")
        if subject["kind"] != "ServiceAccount":
            subject["apiGroup"] = RBAC


def _access_review(body: Json, source: str) -> None:
    _rename(_at(body, "spec"), "group", "groups")


CONVERSIONS: dict[str, Callable[[Json, str], None]] = {
    **dict.fromkeys(("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"), _workload),
    **dict.fromkeys(("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"), _webhooks),
    **dict.fromkeys(("ClusterRoleBinding", "RoleBinding"), _binding),
    **dict.fromkeys(("LocalSubjectAccessReview", "SubjectAccessReview"), _access_review),
    "CertificateSigningRequest": _signing_request,
    "CustomResourceDefinition": convert_crd,
    "EndpointSlice": _endpoint_slice,
    "HorizontalPodAutoscaler": _autoscaler,
    "Ingress": _ingress,
    "PodDisruptionBudget": _disruption_budget,
    "PriorityLevelConfiguration": _priority_level,
}


def convert(body: Json, target_api_version: str) -> Json:
    """Returns a copy that means the same in the new version: fields are moved, and changed defaults written out.

    A kind that is not in the table, such as a custom resource, only gets the new apiVersion.
    """
    source, kind = body["apiVersion"], body["kind"]
    converted = copy.deepcopy(body) | {"apiVersion": target_api_version}
    removal = find_removal(source, kind)
    if not removal or source == target_api_version:
        return converted
    ref = Ref.of_object(body)
    if target_api_version not in removal.successors:
        raise NoEquivalentError(f"{ref} cannot be converted from {source} to {target_api_version}")
    try:
        if conversion := CONVERSIONS.get(kind):
            conversion(converted, source)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise AdoptError(
            f"{ref} cannot be converted: it is not a valid {kind} of {source}",
            "Correct it with `helm adopt release edit`.",
        ) from None
    return converted
