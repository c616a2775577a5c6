"""Hot-fixes: the last revision, the live object and the result, compared."""

from helm_adopt.forecast.answers import Attempt
from helm_adopt.helm.patches import Method
from tests.forecast.pairs import with_value
from tests.rules.table import Row, set_by, table
from tests.support.objects import config_map, deployment, hook, job, manifest, with_container

MEMORY = 'spec/template/spec/containers/k:{"name":"app"}/resources/limits/memory'
BLOCKS, WARNS = "blocker setting-lost deployment/web", "warning setting-lost deployment/web"
PROBED = with_container(deployment("web"), livenessProbe={"tcpSocket": {"port": 80}})
PATCHER = with_container(hook(job("patch"), "post-upgrade"), args=["patch", "deployment", "web"])
ROLE = manifest("rbac.authorization.k8s.io/v1", "Role", "all", rules=[])


def web(memory="90Mi", **options):
    return with_container(deployment("web", **options), resources={"limits": {"memory": memory}})


FIXED = set_by(web("2Gi"), "kubectl-set", MEMORY)
SCALED = set_by(web(replicas=25), "kube-controller-manager", "spec/replicas", subresource="scale")
PAUSED = set_by(with_value(web(), "spec.paused", True), "kubectl-patch", "spec/paused")


UNCOUNTED = with_value(web(), "spec.replicas", None)


def renamed(body):
    return with_value(body, "metadata.name", "www")


def over(live, expect, says="", chart=None, **more):
    return Row(expect, says, [web()], chart or [web()], [live], **more)


def hooked(value):
    return hook(config_map("conf", {"a": value}), "pre-upgrade")


ROWS = {
    "lost with a renamed container": over(FIXED, BLOCKS, "memory (now 2Gi", [web(container="main")]),
    "carried into that container": over(FIXED, "", chart=[web("2Gi", container="main")]),
    "in a hook": Row(
        "blocker setting-lost configmap/conf",
        "data.a",
        [hooked("1")],
        [hooked("1")],
        [set_by(hooked("2"), "kubectl-edit", "data/a")],
        answers={"configmap/conf": Attempt(hooked("1"))},
    ),
    "reverted": over(
        FIXED,
        BLOCKS,
        "what kubectl set has changed since the last deploy: containers[name=app].resources.limits.memory (now "
        "2Gi; afterwards 90Mi)\nto keep that change, find the values for it: helm adopt values app ./app",
    ),
    "reverted by a rollback": over(FIXED, BLOCKS, verb="rollback"),
    "reverted by a re-creation": over(PAUSED, BLOCKS, "spec.paused (now true)", recreated=("deployment/web",)),
    "lost in a rename": over(FIXED, BLOCKS, "since deployment/www takes its place", [renamed(web())]),
    "carried into the successor": over(FIXED, "", chart=[renamed(web("2Gi"))]),
    "a rename with no hot-fix": over(web(), "", chart=[renamed(web("1Gi"))]),
    "a rename under an autoscaler": over(SCALED, "", chart=[renamed(web())]),
    "the workload is retired": Row("", "", [web(), ROLE], [ROLE], [FIXED]),
    "a re-creation under an autoscaler": Row(
        WARNS, "scale deployment/web --replicas=25", [UNCOUNTED], [UNCOUNTED], [SCALED], recreated=("deployment/web",)
    ),
    "the chart has caught up": over(FIXED, "", chart=[web("2Gi")]),
    "the chart changes it too": over(FIXED, WARNS, "would change that field in any case", [web("1Gi")]),
    "under --force-conflicts": over(FIXED, WARNS, flags=("--force-conflicts",), method=Method.SERVER_SIDE),
    "a hook may set it again": over(FIXED, WARNS, "the hook job/patch", [web(), PATCHER]),
    "a hook that has nothing to do with it": over(FIXED, BLOCKS, chart=[web(), hook(job("migrate"), "post-upgrade")]),
    "an autoscaler's count": over(SCALED, BLOCKS, "take spec.replicas out of the chart"),
    "a field that the deploy leaves": over(
        PAUSED, "warning pod-not-replaced deployment/web", "rollout resume", [web(image="app:2")]
    ),
    "a field that someone has removed": Row(
        BLOCKS, "what someone has changed", [PROBED], [PROBED], [deployment("web")]
    ),
    "a value that Helm has written": over(web("1Gi"), ""),
    "a value that Helm has written, in a container that another manager added": over(
        set_by(web("1Gi"), "operator", 'spec/template/spec/containers/k:{"name":"app"}/.'), ""
    ),
    "the same quantity": Row("", "", [web("2048Mi")], [web("1Gi")], [FIXED]),
    "what Kubernetes fills in": Row(
        "", "", [ROLE], [ROLE], [set_by(ROLE | {"rules": [{"verbs": ["get"]}]}, "kube-controller-manager", "rules")]
    ),
    "a password is not shown": Row(
        "blocker setting-lost configmap/conf",
        ": data.DB_PASSWORD\n",
        [config_map("conf", {"DB_PASSWORD": "old-one"})],
        [config_map("conf", {"DB_PASSWORD": "old-one"})],
        [set_by(config_map("conf", {"DB_PASSWORD": "by-hand"}), "kubectl-edit", "data/DB_PASSWORD")],
    ),
    "an adoption": Row(
        WARNS,
        "spec.replicas (now 5; afterwards 1), containers[name=app].resources.limits.memory (now 2Gi; "
        "afterwards 90Mi)\n",
        chart=[web()],
        live=[web("2Gi", replicas=5)],
    ),
    "a dry run without an answer": over(
        web(),
        "warning unverified deployment/web",
        "webhook",
        [web(image="app:2")],
        answers={"deployment/web": Attempt(unchecked="the webhook is down")},
    ),
}
test_rows = table(ROWS)
