"""Pods that cannot start: what they need, what admission and quotas refuse, and what a StatefulSet leaves stuck."""

from helm_adopt.forecast.answers import Attempt
from helm_adopt.kube.errors import Cause
from helm_adopt.rules.registry import check
from tests.forecast.pairs import with_value
from tests.rules.table import FORBIDDEN, Row, build, table
from tests.support.objects import (
    bound,
    changed,
    claim,
    config_map,
    database,
    deployment,
    from_secret,
    hook,
    job,
    manifest,
    mounting,
    pod,
    secret,
    with_container,
    with_spec,
)

WEB, NAMESPACE = deployment("web"), manifest("v1", "Namespace", "prod")
BLOCKED, WARNED, NOTED = (f"{each} pod-cannot-start deployment/web" for each in ("blocker", "warning", "note"))
HOOK_BLOCKED, DB_BLOCKED = "blocker pod-cannot-start job/migrate", "blocker pod-cannot-start statefulset/db"


def reading(workload, name="login", **more):
    return with_container(workload, env=[from_secret(name, **more)])


def with_pod(workload, **fields):
    return changed(workload, lambda body: pod(body).update(fields))


def weighted(body, weight, events="pre-upgrade"):
    return changed(
        hook(body, events), lambda copy: copy["metadata"]["annotations"].update({"helm.sh/hook-weight": weight})
    )


def upgrade(expect, says, *chart, old=(WEB,), live=(), **more):
    return Row(expect, says, list(old), list(chart), [NAMESPACE, *live], **more)


def of_class(body, path="spec"):
    return with_value(body, f"{path}.storageClassName", "fast")


def volume(size="1Gi", **spec):
    spec = {"storageClassName": "fast", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}, **spec}
    return manifest("v1", "PersistentVolume", "disk", spec=spec)


READER, MIGRATE = reading(WEB), hook(reading(job("migrate")), "pre-upgrade")
SETUP, NEWER = hook(job("setup"), "pre-upgrade"), with_container(READER, image="app:2")
BY_KEY = mounting(WEB, configMap={"name": "conf", "items": [{"key": "a", "path": "a"}]})
FAST_DB, ON_FILES = of_class(database(), "spec.volumeClaimTemplates.0.spec"), mounting(WEB, claim="files")
MAY_CREATE = manifest(
    "rbac.authorization.k8s.io/v1", "Role", "r", rules=[{"resources": ["secrets"], "verbs": ["create"]}]
)

NEEDS = {
    "a Secret is missing": upgrade(BLOCKED, "its pods need secret/login, which does not exist", READER),
    "in an install": upgrade(BLOCKED, "", READER, old=(), verb="install"),
    "in an adoption": upgrade(BLOCKED, "", READER, old=(), live=[WEB], verb="install"),
    "in a rollback": upgrade(BLOCKED, "", READER, verb="rollback"),
    "in a re-creation": upgrade(BLOCKED, "", READER, recreated=("deployment/web",)),
    "it is there": upgrade("", "", READER, live=[secret("login")]),
    "it is in the chart": upgrade("", "", READER, secret("login")),
    "it cannot be read": upgrade("", "", READER, unreadable={"Secret": FORBIDDEN}),
    "it is optional": upgrade("", "", reading(WEB, optional=True)),
    "its volume is optional": upgrade("", "", mounting(WEB, secret={"secretName": "tls", "optional": True})),
    "its volume is mounted": upgrade(BLOCKED, "secret/tls", mounting(WEB, secret={"secretName": "tls"})),
    "its volume is not mounted": upgrade(
        "", "", with_pod(WEB, volumes=[{"name": "v", "secret": {"secretName": "tls"}}])
    ),
    "it is for pulling images": upgrade("", "", with_pod(WEB, imagePullSecrets=[{"name": "registry"}])),
    "a flag names it": upgrade("", "", with_container(WEB, env=[{"name": "OPTIONS", "value": "--secret=login"}])),
    "there are no replicas": upgrade("", "", with_spec(READER, replicas=0)),
    "there were no replicas": upgrade(BLOCKED, "", READER, old=[with_spec(READER, replicas=0)]),
    "nothing changes": upgrade("", "", READER, old=[READER]),
    "it was missing before": upgrade(NOTED, "", NEWER, old=[READER]),
    "under another name": upgrade(NOTED, "", READER, old=[reading(deployment("www"))]),
    "a key is missing": upgrade(
        BLOCKED, "the key password, which secret/login does not have", READER, live=[secret("login", {"a": "b"})]
    ),
    "a key of an empty Secret": upgrade(WARNED, "a controller may yet fill it", READER, secret("login", {})),
    "a ServiceAccount is missing": upgrade(BLOCKED, "serviceaccount/web", with_pod(WEB, serviceAccountName="web")),
    "the default one": upgrade("", "", with_pod(WEB, serviceAccountName="default")),
    "a claim is missing": upgrade(BLOCKED, "persistentvolumeclaim/files", ON_FILES),
    "a StatefulSet makes it": upgrade("", "", mounting(WEB, claim="data-db-0"), database()),
    "an operator is known to make it": upgrade(
        "", "", READER, manifest("external-secrets.io/v1", "ExternalSecret", "login")
    ),
    "an operator may make it": upgrade(
        WARNED, "", reading(WEB, "db-user"), manifest("example.com/v1", "Database", "db")
    ),
    "a program has the right to make it": upgrade(WARNED, "role/r", READER, MAY_CREATE),
    "a hook's Job may make it": upgrade(WARNED, "job/setup", READER, SETUP),
    "as it has before": upgrade("", "", NEWER, SETUP, old=[READER, SETUP], live=[secret("login")]),
    "the namespace is new": Row(WARNED, "new namespace", chart=[READER], verb="install"),
    "it is a hook": upgrade("", "", READER, hook(secret("login"), "pre-upgrade")),
    "it is a hook that is deleted": upgrade(
        BLOCKED, "at that point", READER, hook(secret("login"), "pre-upgrade", "hook-succeeded")
    ),
    "a first hook needs a new key": Row(
        HOOK_BLOCKED,
        "deploy in two steps",
        [WEB, secret("login", {"a": "b"})],
        [WEB, MIGRATE, secret("login", {"a": "b", "password": "c"})],
    ),
    "a first hook needs an object": upgrade(HOOK_BLOCKED, "a hook with a lower weight", WEB, MIGRATE, secret("login")),
    "a first hook needs an earlier one": upgrade("", "", WEB, MIGRATE, weighted(secret("login"), "-1")),
    "a first hook needs a later one": upgrade(HOOK_BLOCKED, "", WEB, MIGRATE, weighted(secret("login"), "1")),
    "a last hook needs an object": upgrade("", "", WEB, hook(MIGRATE, "post-upgrade"), secret("login")),
    "a hook does not run": upgrade("", "", WEB, hook(MIGRATE, "test")),
    "a ConfigMap loses a key": upgrade(
        "blocker pod-cannot-start configmap/conf",
        "the key a, without which no new pod of deployment/web starts",
        BY_KEY,
        config_map("conf", {"b": "1"}),
        old=[BY_KEY, config_map("conf", {"a": "1"})],
    ),
    "that another release needs": upgrade(
        "blocker pod-cannot-start configmap/conf",
        "",
        config_map("conf", {}),
        old=[config_map("conf", {"a": "1"})],
        live=[BY_KEY],
    ),
    "that its workload gives up": upgrade(
        "", "", WEB, config_map("conf", {}), old=[BY_KEY, config_map("conf", {"a": "1"})]
    ),
    "a Secret loses a key": upgrade(
        "blocker secret-change secret/login", "", NEWER, secret("login", {"a": "b"}), old=[READER, secret("login")]
    ),
    "a Secret leaves the chart": upgrade("warning data-spared secret/login", "", NEWER, old=[READER, secret("login")]),
    "a template's class is missing": upgrade(DB_BLOCKED, "storageclass/fast", WEB, FAST_DB),
    "a claim's class is missing": upgrade(BLOCKED, "storageclass/fast", ON_FILES, of_class(claim("files"))),
    "the class is there": upgrade("", "", WEB, FAST_DB, live=[manifest("storage.k8s.io/v1", "StorageClass", "fast")]),
    "a volume has the class": upgrade("", "", WEB, FAST_DB, live=[volume()]),
    "and is too small": upgrade(DB_BLOCKED, "", WEB, FAST_DB, live=[volume("1Mi")]),
    "and is taken": upgrade(DB_BLOCKED, "", WEB, FAST_DB, live=[volume(claimRef={"name": "other"})]),
    "the claim is there": upgrade("", "", WEB, FAST_DB, live=[bound("data-db-0")]),
}


def refusing(message):
    return {"Pod": Attempt(rejections=(Cause("Forbidden", "", f'pods "helm-adopt-dry-run" is forbidden: {message}'),))}


def quota(name, hard, used, **spec):
    status = {"hard": {name: hard}, "used": {name: used}}
    return manifest("v1", "ResourceQuota", "q", spec={"hard": {name: hard}, **spec}, status=status)


def asking(size, workload=WEB):
    return with_container(workload, resources={"requests": {"memory": size}})


INSECURE, FULL = refusing('violates PodSecurity "baseline:latest"'), refusing("exceeded quota: q, requested: pods=1")
DENIED, URGENT = refusing("admission webhook denied the request"), with_pod(WEB, priorityClassName="urgent")
OPEN = manifest("v1", "Namespace", "prod", {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}})
RANGE = manifest(
    "v1", "LimitRange", "r", spec={"limits": [{"type": "Container", "defaultRequest": {"memory": "256Mi"}}]}
)
MEMORY, SMALL, OTHER = quota("requests.memory", "512Mi", "384Mi"), asking("256Mi"), deployment("other", image="other:1")
ONLY_NEW = {"old": [config_map("c")]}

ADMISSION = {
    "Pod Security": upgrade(
        BLOCKED, "the server refuses its pods: violates PodSecurity", WEB, config_map("c"), **ONLY_NEW, answers=INSECURE
    ),
    "refused the old pods too": upgrade(NOTED, "", SMALL, answers=INSECURE),
    "the deploy labels the namespace": upgrade("", "", SMALL, OPEN, old=[WEB, NAMESPACE], answers=INSECURE),
    "the deploy drops the LimitRange": upgrade(
        "", "", WEB, old=[RANGE], verb="rollback", answers=refusing("maximum memory usage per Container")
    ),
    "the namespace is yet to come": upgrade("", "", SMALL, answers=refusing('namespaces "prod" not found')),
    "a policy": upgrade(BLOCKED, "", WEB, old=(), verb="install", answers=DENIED),
    "a policy that the deploy may change": upgrade(
        WARNED, "has applied role/r", WEB, MAY_CREATE, old=(), verb="install", answers=DENIED
    ),
    "the login may create no pod": upgrade("", "", SMALL, answers={"Pod": Attempt(missing_right="no")}),
    "a full quota, and a pod to replace": upgrade("", "", SMALL, live=[quota("pods", "1", "1")], answers=FULL),
    "a full quota, and a first hook": upgrade("blocker pod-cannot-start job/setup", "", WEB, SETUP, answers=FULL),
    "a full quota, and a Job": upgrade("warning pod-cannot-start job/once", "", WEB, job("once"), answers=FULL),
    "a full quota, and a successor": upgrade("", "", deployment("www"), live=[quota("pods", "1", "1")]),
    "more replicas than fit": upgrade(
        BLOCKED, "the deploy adds 2", with_spec(WEB, replicas=3), live=[quota("pods", "2", "1")]
    ),
    "more memory than fits": upgrade(
        BLOCKED, "384Mi of 512Mi in use, and the deploy adds 256Mi", asking("512Mi"), old=[SMALL], live=[MEMORY]
    ),
    "as much as fits": upgrade("", "", asking("384Mi"), old=[SMALL], live=[MEMORY]),
    "where the old pod had a default": upgrade("", "", asking("384Mi"), live=[MEMORY, RANGE]),
    "where another workload goes": upgrade("", "", asking("512Mi"), old=[SMALL, asking("128Mi", OTHER)], live=[MEMORY]),
    "where the deploy raises the quota": upgrade(
        "", "", asking("512Mi"), quota("requests.memory", "1Gi", "0"), old=[SMALL, MEMORY]
    ),
    "where the quota has a scope": upgrade(
        "", "", with_spec(WEB, replicas=3), live=[quota("pods", "1", "1", scopes=["Terminating"])]
    ),
}


def db_pod(reason="ImagePullBackOff", image="db:typo", number=0, revision="bad"):
    states = [{"name": "app", "state": {"waiting": {"reason": reason}}}] if reason else []
    labels = {"labels": {"controller-revision-hash": revision}}
    status = {"phase": "Pending", "containerStatuses": states}
    return manifest("v1", "Pod", f"db-{number}", labels, spec=pod(database(image=image)), status=status)


def mending(expect, *pods, **spec):
    broken = with_spec(database(image="db:typo", replicas=2), **spec)
    live = broken | {"status": {"currentRevision": "good", "updateRevision": "bad"}}
    chart = [with_spec(database(replicas=2), **spec)]
    return Row(expect, expect and "kubectl delete pod db-0", [broken], chart, [live, *pods], verb="rollback")


STUCK = "warning pod-not-replaced statefulset/db"
STUCK_PODS = {
    "a pod keeps the bad image": mending(STUCK, db_pod()),
    "two do": mending(f"{STUCK}; {STUCK}", db_pod(), db_pod(number=1)),
    "a pod is only pending": mending("", db_pod("")),
    "a pod is starting": mending("", db_pod("ContainerCreating")),
    "a pod has the wanted spec": mending("", db_pod("CrashLoopBackOff", "db:1", revision="good")),
    "pods are replaced in parallel": mending("", db_pod(), podManagementPolicy="Parallel"),
    "a pod is below the partition": mending("", db_pod(), updateStrategy={"rollingUpdate": {"partition": 1}}),
}


def restarting(expect, old, says="", ready=1, **more):
    live = old | {"status": {"readyReplicas": ready}}
    return upgrade(expect, says, with_container(old, image="example.com/app:2"), old=[old], live=[live], **more)


def synced(name):
    spec = {"secretObjects": [{"secretName": name}]}
    return manifest("secrets-store.csi.x-k8s.io/v1", "SecretProviderClass", "vault", spec=spec)


AROUND = {
    "a class in the cluster syncs the Secret": upgrade(WARNED, "is yet to make it", READER, live=[synced("login")]),
    "it syncs another": upgrade(BLOCKED, "", READER, live=[synced("other")]),
    "an ExternalSecret in the cluster makes it": upgrade(
        WARNED, "", READER, live=[manifest("external-secrets.io/v1", "ExternalSecret", "login")]
    ),
    "ready pods have lost their Secret": restarting(BLOCKED, READER),
    "ready pods would now be refused": restarting(BLOCKED, WEB, "PodSecurity", answers=INSECURE),
    "by a policy that may mean only us": restarting(WARNED, WEB, answers=DENIED),
    "no pod was ready": restarting("", WEB, ready=0, answers=INSECURE),
    "ready pods are accepted again": restarting("", WEB),
    "ready pods fill the quota": restarting("", WEB, answers=FULL),
}
ROWS = AROUND | NEEDS | ADMISSION | STUCK_PODS
test_rows = table(ROWS)


def tried_pods(row):
    deploy, world = build(row)
    tried = []
    world.try_creation = lambda _, body: tried.append(body) or Attempt(body)
    check(deploy, world)
    check(deploy, world)
    return tried


def test_a_pod_is_tried_once_and_only_where_the_answer_may_differ():
    def version(number, name="web"):
        workload = with_container(
            deployment(name, image=f"host:5000/app:{number}"), env=[{"name": "V", "value": number}]
        )
        marks = {"labels": {"app": name, "chart": number}, "annotations": {"checksum": number}}
        return with_value(workload, "spec.template.metadata", marks)

    assert not tried_pods(upgrade("", "", version("2"), old=[version("1")]))
    assert len(tried_pods(upgrade("", "", version("2", "a"), version("2", "b"), old=(), verb="install"))) == 1
    assert len(tried_pods(upgrade("", "", with_container(WEB, securityContext={"runAsUser": 0})))) == 1


def test_the_tried_pod_names_no_class_that_the_deploy_creates():
    [tried] = tried_pods(
        upgrade("", "", URGENT, manifest("scheduling.k8s.io/v1", "PriorityClass", "urgent"), old=(), verb="install")
    )
    assert "priorityClassName" not in tried["spec"]
