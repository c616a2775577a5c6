from tests.forecast.pairs import with_value
from tests.rules.table import FORBIDDEN, Row, table
from tests.support.objects import bound, claim, config_map, database, manifest, service, with_spec
from tests.support.reports import briefs

CLAIMS = [bound(f"data-db-{number}") for number in range(3)]
BALANCER = with_spec(service("web"), type="LoadBalancer")
WITH_ADDRESS = BALANCER | {"status": {"loadBalancer": {"ingress": [{"ip": "203.0.113.7"}]}}}
FRONT = with_value(BALANCER, "metadata.name", "front")
VOLUME = manifest("v1", "PersistentVolume", "v", spec={"persistentVolumeReclaimPolicy": "Retain"})
ROLES = "- {rolearn: nodes, groups: [system:nodes]}\n- {rolearn: staff, groups: [view, edit]}"


def scaled(replicas, **policy):
    return with_spec(
        database(replicas=replicas), persistentVolumeClaimRetentionPolicy=policy or {"whenScaled": "Delete"}
    )


def aws_auth(roles):
    return config_map("aws-auth", {"mapRoles": roles}, namespace="kube-system")


def ingress(name, its_class, **metadata):
    status = WITH_ADDRESS["status"]
    return manifest(
        "networking.k8s.io/v1", "Ingress", name, metadata, spec={"ingressClassName": its_class}, status=status
    )


PINNED = with_spec(WITH_ADDRESS, loadBalancerIP="203.0.113.7")
GROUPED = {"annotations": {"alb.ingress.kubernetes.io/group.name": "all"}}
LOSS, ADDRESS = "blocker data-loss statefulset/db", "blocker address-lost service/web"
ROWS = {
    "a deleted claim comes back": Row(
        "warning missing-object persistentvolumeclaim/files",
        "anew and empty",
        [claim("files")],
        [claim("files")],
        gone=("persistentvolumeclaim/files",),
    ),
    "scale down": Row(
        LOSS,
        "deletes persistentvolumeclaim/data-db-1, persistentvolumeclaim/data-db-2, since",
        [scaled(3)],
        [scaled(1)],
        CLAIMS,
    ),
    "scale down, allowed for it": Row(
        "allowed data-loss statefulset/db", "", [scaled(3)], [scaled(1)], CLAIMS, allow="data-loss:statefulset/db"
    ),
    "scale down, allowed for another": Row(
        LOSS,
        ": --allow data-loss:statefulset/db",
        [scaled(3)],
        [scaled(1)],
        CLAIMS,
        allow="data-loss:statefulset/other",
    ),
    "scale down in a rollback": Row(LOSS, "", [scaled(3)], [scaled(1)], CLAIMS, verb="rollback"),
    "scale down in an adoption": Row(
        f"{LOSS}; warning setting-lost statefulset/db", chart=[scaled(1)], live=[scaled(3), *CLAIMS]
    ),
    "scale down, claims unreadable": Row(
        "blocker unverified statefulset/db",
        "cannot list",
        [scaled(3)],
        [scaled(1)],
        unreadable={"PersistentVolumeClaim": FORBIDDEN},
    ),
    "scale down, claims retained": Row(
        "", "", [scaled(3, whenScaled="Retain")], [scaled(1, whenScaled="Retain")], CLAIMS
    ),
    "scale up": Row("", "", [scaled(1)], [scaled(3)], unreadable={"PersistentVolumeClaim": FORBIDDEN}),
    "aws-auth loses roles": Row(
        "blocker data-loss configmap/aws-auth",
        "cluster: nodes, nodes as system:nodes, staff as edit\n",
        [aws_auth(ROLES)],
        [aws_auth("- {rolearn: staff, groups: [view]}")],
    ),
    "aws-auth is no YAML": Row("blocker data-loss configmap/aws-auth", "", [aws_auth(ROLES)], [aws_auth("{not yaml")]),
    "aws-auth gains a role": Row("", "", [aws_auth(ROLES)], [aws_auth(f"{ROLES}\n- {{rolearn: new}}")]),
    "load balancer renamed": Row(
        ADDRESS,
        "replaces it with service/front, which deletes its load balancer. The address 203.0.113.7",
        [BALANCER],
        [FRONT],
        [WITH_ADDRESS],
    ),
    "load balancer turned off": Row(ADDRESS, "", [BALANCER], [with_spec(BALANCER, type="ClusterIP")], [WITH_ADDRESS]),
    "load balancer re-created": Row(ADDRESS, "", [BALANCER], [BALANCER], [WITH_ADDRESS], recreated=("service/web",)),
    "its successor asks for the address": Row(
        "", "", [BALANCER], [with_spec(FRONT, loadBalancerIP="203.0.113.7")], [WITH_ADDRESS]
    ),
    "it stops asking for its address": Row("warning address-lost service/web", "no longer asks", [PINNED], [BALANCER]),
    "an Ingress with a load balancer": Row(
        "blocker address-lost ingress/a", "", [ingress("a", "alb")], [ingress("b", "alb")]
    ),
    "one that shares it": Row("", "", [ingress("a", "alb", **GROUPED)], [ingress("b", "alb", **GROUPED)]),
    "one whose address another has": Row("", "", [ingress("a", "alb"), ingress("b", "alb")], [ingress("b", "alb")]),
    "one of a controller's": Row("", "", [ingress("a", "nginx")], [ingress("b", "nginx")]),
    "load balancer without an address": Row("", "", [BALANCER], [FRONT]),
    "load balancer uninstalled": Row("", "", [BALANCER], [], [WITH_ADDRESS], verb="delete"),
    "claims will go with it": Row(
        "warning data-loss statefulset/db",
        "whenDeleted becomes Delete",
        [database()],
        [scaled(1, whenDeleted="Delete")],
    ),
    "claims will stay": Row("", "", [scaled(1, whenDeleted="Delete")], [database()]),
    "reclaim policy": Row(
        "warning data-loss persistentvolume/v",
        "reclaim policy becomes Delete",
        [VOLUME],
        [with_spec(VOLUME, persistentVolumeReclaimPolicy="Delete")],
    ),
    "keep annotation goes": Row(
        "warning data-loss persistentvolumeclaim/files",
        "loses helm.sh",
        [claim("files", annotations={"helm.sh/resource-policy": "keep"})],
        [claim("files")],
    ),
}
test_rows = table(ROWS)


def test_scale_down_with_helm(site):
    site.helm("install", "app", site.chart(scaled(3)))
    site.create(*CLAIMS)
    plan = site.adopt_json("upgrade", "app", site.chart(scaled(1)), "--dry-run", expect=3)
    assert briefs(plan) == {"blocker data-loss statefulset/db"}  # a set, without the notes
