"""What the server fills in, and how it spells what it is sent."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

from helm_adopt.model.refs import Json

_PROBE = {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}
_CONTAINER = {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
_POD = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
}
_JOB = {
    "backoffLimit": 6,
    "completions": 1,
    "parallelism": 1,
    "completionMode": "NonIndexed",
    "suspend": False,
    "manualSelector": False,
    "podReplacementPolicy": "TerminatingOrFailed",
}
_WORKLOAD = {"replicas": 1, "revisionHistoryLimit": 10}
# By the key of the map that has the field, or of the list that has that map. `spec` at the top goes by its kind.
_DEFAULTS: dict[str, Json] = {
    **dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe"), _PROBE),
    **dict.fromkeys(("containers", "initContainers"), _CONTAINER),
    **{key: {"defaultMode": 420} for key in ("configMap", "secret", "projected", "downwardAPI")},
    **{key: {"type": "RollingUpdate"} for key in ("strategy", "updateStrategy")},
    **{key: {"apiGroup": "rbac.authorization.k8s.io"} for key in ("subjects", "roleRef")},
    "spec": {**_POD, "volumeMode": "Filesystem"},
    "Pod.spec": {**_POD, "enableServiceLinks": True, "preemptionPolicy": "PreemptLowerPriority", "priority": 0},
    "Deployment.spec": {**_WORKLOAD, "progressDeadlineSeconds": 600},
    "Deployment.rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"},
    "DaemonSet.spec": _WORKLOAD,
    "DaemonSet.rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1},
    "StatefulSet.spec": {**_WORKLOAD, "podManagementPolicy": "OrderedReady", "serviceName": ""},
    "StatefulSet.rollingUpdate": {"partition": 0, "maxUnavailable": 1},
    "Job.spec": _JOB,
    "CronJob.spec": {
        "concurrencyPolicy": "Allow",
        "suspend": False,
        "successfulJobsHistoryLimit": 3,
        "failedJobsHistoryLimit": 1,
    },
    "Service.spec": {
        "type": "ClusterIP",
        "sessionAffinity": "None",
        "externalTrafficPolicy": "Cluster",
        "internalTrafficPolicy": "Cluster",
        "allocateLoadBalancerNodePorts": True,
        "ipFamilyPolicy": "SingleStack",
    },
    "HorizontalPodAutoscaler.spec": {"minReplicas": 1},
    "Secret.": {"type": "Opaque"},
    "StorageClass.": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
    "PriorityClass.": {"preemptionPolicy": "PreemptLowerPriority"},
    "clientIP": {"timeoutSeconds": 10800},
    "conversion": {"strategy": "None"},
    "fieldRef": {"apiVersion": "v1"},
    "grpc": {"service": ""},
    "hostPath": {"type": ""},
    "httpGet": {"scheme": "HTTP", "path": "/"},
    "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
    "ports": {"protocol": "TCP"},
    "resourceFieldRef": {"divisor": "0"},
    "rules": {"scope": "*"},
    "scaleUp": {"selectPolicy": "Max", "stabilizationWindowSeconds": 0},
    "scaleDown": {"selectPolicy": "Max"},
    "service": {"port": 443},
    "serviceAccountToken": {"expirationSeconds": 3600},
    "status": {"phase": "Pending"},
    "volumeClaimTemplates": {"apiVersion": "v1", "kind": "PersistentVolumeClaim"},
    "webhooks": {"failurePolicy": "Fail", "matchPolicy": "Equivalent", "timeoutSeconds": 10}
    | {"reinvocationPolicy": "Never", "namespaceSelector": {}, "objectSelector": {}},
}
# The server chooses these unless the author has.
ASSIGNED = {
    "Service": {"clusterIP", "clusterIPs", "healthCheckNodePort", "ipFamilies", "ipFamilyPolicy", "nodePort"},
    "PersistentVolumeClaim": {"storageClassName", "volumeName"},
    "Job": {"selector", "controller-uid", "job-name"}
    | {f"batch.kubernetes.io/{name}" for name in ("controller-uid", "job-name")},
    "Namespace": {"finalizers", "kubernetes.io/metadata.name"},
    "NetworkPolicy": {"policyTypes"},
}
# The server drops a false, 0, "" or {} that it is sent, except in these fields and below these.
KEPT_WHEN_EMPTY = frozenset(
    {"automountServiceAccountToken", "emptyDir", "hostUsers", "namespaceSelector", "podSelector", "storageClassName"}
    | {"enableServiceLinks", "maxUnavailable", "minAvailable", "ttlSecondsAfterFinished", "tolerationSeconds"}
    | {"exec", "grpc", "httpGet", "tcpSocket", "containerPort", "port"}  # or it refuses the object
)
KEEPS_EMPTY_FIELDS = frozenset({"annotations", "data", "labels", "matchLabels", "nodeSelector", "securityContext"})

_HAS_QUANTITIES = frozenset({"resources", "hard", "limits", "sizeLimit", "averageValue", "target", "divisor"})
_QUANTITY = re.compile(r"([0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]{1,2})?)([KMGTPE]i|[numkMGTPE]|)")
_SCALES = {letter.strip(): Decimal(1000) ** (power - 3) for power, letter in enumerate("num kMGTPE")}
_SCALES |= {f"{letter}i": Decimal(1024) ** (power + 1) for power, letter in enumerate("KMGTPE")}


def defaults_in(kind: str, keys: tuple[str, ...], fields: Json) -> Json:
    """Returns the defaults of one map of a built-in object. `keys` lead to it, without list indexes."""
    key = keys[-1] if keys else ""
    own = _DEFAULTS.get(f"{kind}.{key}") if key != "spec" or len(keys) == 1 else None
    defaults = dict(own or _DEFAULTS.get(key, {}))
    if "image" in fields:
        name, _, digest = str(fields["image"]).rpartition("/")[2].partition("@")
        is_latest = name.endswith(":latest") or (":" not in name and not digest)
        defaults["imagePullPolicy"] = "Always" if is_latest else "IfNotPresent"
    if "serviceAccountName" in fields:
        defaults["serviceAccount"] = fields["serviceAccountName"]
    if kind == "Service" and key == "ports":
        defaults["targetPort"] = fields.get("port")
    if key == "names":
        defaults |= {"listKind": f"{fields.get('kind')}List", "singular": str(fields.get("kind")).lower()}
    return defaults


def is_same_quantity(path: tuple[Any, ...], first: Any, second: Any) -> bool:
    """Whether two values are spellings of one quantity, as 0.5 and 500m are."""
    if not _HAS_QUANTITIES.intersection(path[-3:]):
        return False
    amounts = [
        Decimal(match[1]) * _SCALES[match[2]] for each in (first, second) if (match := _QUANTITY.fullmatch(str(each)))
    ]
    return len(amounts) == 2 and amounts[0] == amounts[1]
