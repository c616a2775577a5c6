"""Pairs of a live object and the chart's, across kinds. They say nothing of the outcome: real Helm is the judge."""

from functools import reduce
from typing import NamedTuple

from tests.support.objects import (
    changed,
    claim,
    config_map,
    deployment,
    job,
    manifest,
    secret,
    service,
    stateful_set,
)

POD, CONTAINER = "spec.template.spec", "spec.template.spec.containers.0"
TCP, UDP = {"name": "tcp", "port": 53, "protocol": "TCP"}, {"name": "udp", "port": 53, "protocol": "UDP"}
GOSSIP = [{"name": kind.lower(), "containerPort": 9094, "protocol": kind} for kind in ("TCP", "UDP")]
FIELD_REF = {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
APP, PROXY = {"name": "app", "image": "app:1"}, {"name": "proxy", "image": "proxy:1"}
RULE = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
RBAC = "rbac.authorization.k8s.io"


class Pair(NamedTuple):
    live: dict
    chart: dict


def env(text):
    return [{"name": each[0], "value": each[1:]} for each in text.split()]


def role_ref(name):
    return {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}


def ingress_rules(host, path_type="Prefix"):
    path = {"path": "/", "pathType": path_type, "backend": {"service": {"name": "web", "port": {"number": 80}}}}
    return [{"host": host, "http": {"paths": [path]}}]


def with_value(body, path, value):
    """A copy with that value at a dotted path. None removes the field."""

    def change(copy):
        *parents, last = path.split(".")
        parent = reduce(lambda at, key: at[int(key)] if key.isdecimal() else at.setdefault(key, {}), parents, copy)
        parent.pop(last, None) if value is None else parent.update({last: value})

    return changed(body, change)


DAEMON_SET = with_value(deployment("x") | {"kind": "DaemonSet"}, "spec.replicas", None)
CRON_JOB = manifest(
    "batch/v1", "CronJob", "x", spec={"schedule": "0 * * * *", "jobTemplate": {"spec": job("x")["spec"]}}
)
SCALER = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 3}

# For each object: the field, its live value, and the chart's.
CHANGES = [
    (
        deployment("x"),
        (f"{CONTAINER}.image", "app:1", "app:2"),
        (f"{CONTAINER}.image", "app:1", ""),
        (f"{CONTAINER}.imagePullPolicy", None, "Sometimes"),
        (f"{CONTAINER}.args", ["a", "b"], ["b"]),
        (f"{CONTAINER}.args", ["a"], None),
        (f"{CONTAINER}.colour", None, "red"),
        (f"{CONTAINER}.env", env("A1"), env("A2")),
        (f"{CONTAINER}.env", env("A1 B2"), env("B2 A1")),
        (f"{CONTAINER}.env", env("A1 B2"), env("B2")),
        (f"{CONTAINER}.env", env("A1"), []),
        (f"{CONTAINER}.env", env("A1"), [FIELD_REF]),
        (f"{CONTAINER}.env", [FIELD_REF], env("A1")),
        (f"{CONTAINER}.env", [FIELD_REF], [FIELD_REF]),
        (f"{CONTAINER}.env", env("A1"), [{"name": "A", "value": 1}]),
        (f"{CONTAINER}.env", env("A1"), [{"value": "1"}]),
        (f"{CONTAINER}.env", env("A1 B1"), env("A2 B2 A3")),
        (f"{CONTAINER}.env", env("A1 B1"), env("A1 A2 B1")),
        (f"{CONTAINER}.env", env("A1 B1"), env("A1 B1 A1")),
        (f"{CONTAINER}.env", env("A1 B1 A2"), env("A2 B1")),
        (f"{CONTAINER}.env", env("A1 B1 A2"), env("A1 B1 A2")),
        (f"{CONTAINER}.env", env("A1 B1 A2"), env("A1 B2 A3")),
        (f"{CONTAINER}.ports", GOSSIP, GOSSIP),
        (f"{CONTAINER}.ports", GOSSIP, GOSSIP[::-1]),
        (f"{CONTAINER}.ports", GOSSIP[:1], GOSSIP),
        (f"{CONTAINER}.ports", GOSSIP, GOSSIP[:1]),
        (f"{CONTAINER}.ports", [{"name": "http", "containerPort": 80}], [{"name": "http", "containerPort": 81}]),
        (f"{CONTAINER}.ports", None, [{"containerPort": "80"}]),
        (f"{CONTAINER}.livenessProbe", {"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}}),
        (f"{CONTAINER}.livenessProbe", {"httpGet": {"port": 80}}, None),
        (f"{CONTAINER}.resources", {"limits": {"cpu": "1"}}, {"limits": {"cpu": "1000m"}}),
        (f"{CONTAINER}.resources", {"limits": {"cpu": "1"}}, {"requests": {"cpu": "2"}}),
        (f"{CONTAINER}.resources", None, {"limits": {"memory": "1 gigabyte"}}),
        (f"{CONTAINER}.volumeMounts", None, [{"name": "none", "mountPath": "/x"}]),
        (f"{POD}.containers", [APP], [APP, PROXY]),
        (f"{POD}.containers", [APP, PROXY], [APP]),
        (f"{POD}.containers", [APP, PROXY], [PROXY, APP]),
        (f"{POD}.containers", [APP], [APP, APP]),
        (f"{POD}.initContainers", [PROXY], None),
        (f"{POD}.volumes", [{"name": "v", "emptyDir": {}}], [{"name": "v", "configMap": {"name": "c"}}]),
        (f"{POD}.tolerations", [{"key": "a", "operator": "Exists"}], [{"key": "b", "operator": "Exists"}]),
        (f"{POD}.nodeSelector", {"a": "1"}, {"b": "2"}),
        (f"{POD}.imagePullSecrets", [{"name": "a"}], [{"name": "b"}]),
        (f"{POD}.hostAliases", [{"ip": "10.0.0.1", "hostnames": ["a"]}], [{"ip": "10.0.0.1", "hostnames": ["b"]}]),
        (f"{POD}.restartPolicy", None, "Never"),
        (f"{POD}.serviceAccountName", "a", None),
        ("spec.replicas", 3, 1),
        ("spec.replicas", 3, None),
        ("spec.replicas", 1, -1),
        ("spec.replicas", 1, "two"),
        ("spec.strategy", None, {"type": "Recreate"}),
        ("spec.strategy", {"type": "Recreate"}, {"type": "RollingUpdate"}),
        ("spec.selector.matchExpressions", None, [{"key": "app", "operator": "Exists"}]),
        ("spec.template.metadata.labels", {"app": "x"}, {"app": "y"}),
        ("metadata.annotations", {"a": "1"}, {"b": "2"}),
        ("metadata.finalizers", ["example.com/a"], ["example.com/b"]),
    ),
    (
        stateful_set("x", storage="1Gi"),
        (f"{CONTAINER}.image", "app:1", "app:2"),
        ("spec.serviceName", "a", "b"),
        ("spec.podManagementPolicy", None, "Parallel"),
        ("spec.volumeClaimTemplates.0.spec.resources.requests.storage", "1Gi", "2Gi"),
        ("spec.volumeClaimTemplates.0.spec.resources.requests.storage", "1Gi", "1024Mi"),
        ("spec.volumeClaimTemplates.0.metadata.labels", {"chart": "1"}, {"chart": "2"}),
        ("spec.updateStrategy", None, {"type": "OnDelete"}),
        ("spec.minReadySeconds", None, 5),
    ),
    (DAEMON_SET, (f"{CONTAINER}.image", "app:1", "app:2"), ("spec.updateStrategy", None, {"type": "OnDelete"})),
    (job("x"), (f"{CONTAINER}.image", "app:1", "app:2"), ("spec.parallelism", 1, 2), ("spec.completions", 1, 2)),
    (CRON_JOB, ("spec.schedule", "0 * * * *", "5 * * * *"), ("spec.schedule", "0 * * * *", "often")),
    (
        service("x"),
        ("spec.ports", [TCP, UDP], [TCP, UDP]),
        ("spec.ports", [UDP, TCP], [TCP, UDP]),
        ("spec.ports", [TCP], [TCP, UDP]),
        ("spec.ports", [TCP, UDP], [TCP]),
        ("spec.ports", [{"name": "http", "port": 80}], [{"name": "http", "port": 8080}]),
        ("spec.ports", [{"port": 80}], [{"name": "web", "port": 8080}]),
        ("spec.ports.0.targetPort", 80, "http"),
        ("spec.ports.0.port", 80, 70000),
        ("spec.clusterIP", None, "None"),
        ("spec.clusterIP", None, ""),
        ("spec.clusterIP", "None", None),
        ("spec.type", None, "NodePort"),
        ("spec.type", "NodePort", "ClusterIP"),
        ("spec.selector", {"app": "x"}, {"name": "x"}),
        ("spec.sessionAffinity", "ClientIP", "None"),
    ),
    (
        config_map("x"),
        ("data", {"a": "1"}, {"a": "2"}),
        ("data", {"a": "1"}, {"b": "1"}),
        ("data", {"a": "1"}, None),
        ("data", {"a": "1"}, {"a": True}),
        ("data", {"a": "1"}, {"not a key": "1"}),
        ("binaryData", None, {"b": "not base64!"}),
        ("immutable", True, False),
        ("immutable", None, True),
    ),
    (config_map("x") | {"immutable": True}, ("data.key", "1", "2"), ("data.key", "1", "1")),
    (
        secret("x"),
        ("data.user", None, "YWRtaW4="),
        ("data.user", None, "not base64!"),
        ("stringData", None, {"user": "admin"}),
        ("stringData", None, {"pin": 86753091}),
        ("type", "Opaque", "kubernetes.io/basic-auth"),
        ("type", "Opaque", None),
    ),
    (
        claim("x"),
        ("spec.resources.requests.storage", "2Gi", "1Gi"),
        ("spec.resources.requests.storage", "1Gi", "2Gi"),
        ("spec.storageClassName", "a", "b"),
        ("spec.storageClassName", "a", None),
        ("spec.accessModes", ["ReadWriteOnce"], ["ReadWriteMany"]),
    ),
    (
        manifest("v1", "ServiceAccount", "x"),
        ("imagePullSecrets", [{"name": "a"}], [{"name": "b"}]),
        ("secrets", [{"name": "a"}], [{"name": "b"}]),
    ),
    (manifest(f"{RBAC}/v1", "Role", "x"), ("rules", [RULE], []), ("rules", [RULE], [RULE | {"verbs": []}])),
    (
        manifest(f"{RBAC}/v1", "RoleBinding", "x", roleRef=role_ref("view")),
        ("roleRef", role_ref("view"), role_ref("edit")),
        ("subjects", [{"kind": "User", "name": "a"}], [{"kind": "User", "name": "b"}]),
    ),
    (
        manifest("networking.k8s.io/v1", "Ingress", "x"),
        ("spec.rules", ingress_rules("a.example"), ingress_rules("b.example")),
        ("spec.rules", ingress_rules("a.example"), ingress_rules("a.example", "Fuzzy")),
    ),
    (
        manifest("networking.k8s.io/v1", "NetworkPolicy", "x", spec={"podSelector": {}}),
        ("spec.ingress", [{"ports": [{"port": 80}]}], [{"ports": [{"port": 81}]}]),
    ),
    (
        manifest("policy/v1", "PodDisruptionBudget", "x", spec={"selector": {"matchLabels": {"a": "1"}}}),
        ("spec.selector", {"matchLabels": {"a": "1"}}, {"matchLabels": {"b": "1"}}),
        ("spec", {"minAvailable": 1}, {"maxUnavailable": 1}),
    ),
    (
        manifest("autoscaling/v2", "HorizontalPodAutoscaler", "x", spec=SCALER),
        ("spec.maxReplicas", 3, 5),
        ("spec.minReplicas", None, 9),
    ),
]


def pairs():
    """By name. The chart's object has a label more, which shows whether Helm has written it."""
    found = {}
    for body, *changes in CHANGES:
        for path, before, after in changes:
            name = f"{body['kind'].lower()}-{len(found)}-{path.rpartition('.')[2].lower()}"
            named = with_value(body, "metadata.name", name)
            chart = with_value(with_value(named, path, after), "metadata.labels.written", "yes")
            found[name] = Pair(with_value(named, path, before), chart)
    return found
