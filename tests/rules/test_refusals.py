"""What the rules make of the server's answers. `tests/forecast` holds those answers against real Helm."""

from helm_adopt.forecast.answers import Attempt, Conflict
from helm_adopt.helm.patches import Method
from helm_adopt.kube.errors import Cause
from helm_adopt.model.refs import Ref
from tests.forecast.pairs import APP, POD, PROXY, RBAC, env, with_value
from tests.rules.table import Row, table
from tests.support.objects import (
    bound,
    claim,
    config_map,
    database,
    deployment,
    hook,
    job,
    manifest,
    service,
    with_container,
    with_spec,
)

WEB, CONF, MIGRATE = deployment("web"), config_map("conf"), hook(job("migrate"), "pre-upgrade")
RENAMED = deployment("web", selector={"app": "new"})
ROLLING = with_spec(WEB, strategy={"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}})
FORBIDDEN = {"configmap/conf": Attempt(missing_right='User "dev" cannot create resource "configmaps"')}
WIDGET = manifest("example.com/v1", "Widget", "w", spec={"size": 1})
LABELLED = with_value(database(), "spec.volumeClaimTemplates.0.metadata.labels", {"version": "1"})
WITH_PROXY = with_value(WEB, f"{POD}.containers", [APP | {"image": "example.com/app:1"}, PROXY])


def refusing(field, message, name="deployment/web", **more):
    return {name: Attempt(rejections=(Cause("", field, message),), is_invalid=True, **more)}


def binding(user):
    return manifest(f"{RBAC}/v1", "RoleBinding", "b", subjects=[{"kind": "User", "name": user}])


def on_port(name):
    return with_spec(service(name), type="NodePort", ports=[{"port": 80, "nodePort": 30001}])


def merging(result, name="deployment/web"):
    return {name: Attempt(result)}


IMMUTABLE = refusing("spec.selector", "field is immutable")
JOB_LABELS = {"controller-uid": "1", "batch.kubernetes.io/controller-uid": "1", "job-name": "once"}
ROWS = {
    "a Job's own labels are nothing to render": Row(
        "blocker immutable-field job/once",
        "live value of spec.template.spec.containers[name=app].image (example.com/app:1)\n",
        [job("once")],
        [job("once", image="app:2")],
        [with_value(job("once"), "spec.template.metadata", {"labels": JOB_LABELS})],
        answers=refusing("spec.template", "field is immutable", "job/once"),
    ),
    "an immutable field": Row(
        "blocker immutable-field deployment/web",
        "live value of spec.selector.matchLabels.app (web)",
        [WEB],
        [RENAMED],
        answers=IMMUTABLE,
    ),
    "an immutable field in a rollback": Row(
        "blocker immutable-field deployment/web",
        "helm get values app --revision 1",
        [WEB],
        [RENAMED],
        answers=IMMUTABLE,
        verb="rollback",
    ),
    "a hook may clear the way": Row(
        "warning immutable-field deployment/web",
        "unless the hook job/migrate",
        [WEB],
        [RENAMED, MIGRATE],
        answers=IMMUTABLE,
    ),
    "no hook cures an invalid object": Row(
        "blocker invalid-merge deployment/web",
        "correct the chart",
        [WEB],
        [RENAMED, MIGRATE],
        answers=refusing("spec", "wrong", is_creatable=False),
    ),
    "no hook cures an invalid new object": Row(
        "blocker invalid-merge deployment/web",
        chart=[WEB, MIGRATE],
        answers=refusing("spec", "wrong", is_creatable=False),
    ),
    "a claim template loses a label": Row(
        "blocker immutable-field statefulset/db",
        "spec.volumeClaimTemplates[0].metadata.labels.version (1)",
        [LABELLED],
        [database()],
        answers=refusing("spec", "updates to statefulset spec for fields other than 'replicas'", "statefulset/db"),
    ),
    "a live field that a patch removes": Row(
        "blocker invalid-merge deployment/web",
        """--type=merge -p '{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}'""",
        [WEB],
        [with_spec(WEB, strategy={"type": "Recreate"})],
        [ROLLING],
        answers=refusing("spec.strategy.rollingUpdate", "Forbidden"),
    ),
    "a missing right": Row(
        "blocker missing-right configmap/conf", "cannot create", chart=[CONF, binding("robot")], answers=FORBIDDEN
    ),
    "a right that the deploy grants": Row(
        "warning missing-right configmap/conf", "unless rolebinding/b", chart=[CONF, binding("dev")], answers=FORBIDDEN
    ),
    "an operator's field": Row(
        "blocker field-conflict deployment/web",
        "spec.paused (by operator)",
        [WEB],
        [WEB],
        answers={"deployment/web": Attempt(conflicts=(Conflict("operator", ".spec.paused"),))},
    ),
    "rendered twice": Row(
        "blocker invalid-merge configmap/conf",
        "more than once",
        chart=[CONF],
        more={"repeated": {Ref("", "ConfigMap", "prod", "conf")}},
    ),
    "rendered twice for Helm 4.2": Row(
        "", chart=[CONF], method=Method.SERVER_SIDE, more={"repeated": {Ref("", "ConfigMap", "prod", "conf")}}
    ),
    "one node port twice": Row(
        "blocker invalid-merge service/b", "which service/a takes", chart=[on_port("a"), on_port("b")]
    ),
    "a kind that is not served": Row(
        "blocker removed-api", "Widget (example.com/v1)", more={"unserved": (Ref.of_object(WIDGET),)}
    ),
    "--force-replace with an apply": Row(
        "blocker refused-flags",
        "--server-side=false",
        [CONF],
        [CONF],
        flags=("--force-replace",),
        method=Method.SERVER_SIDE,
    ),
    "--force-conflicts with a patch": Row(
        "blocker refused-flags", "--server-side=true", [CONF], [CONF], flags=("--force-conflicts",)
    ),
    "a second container": Row(
        "blocker merge-leftover deployment/web",
        "containers[name=proxy]",
        chart=[WEB],
        live=[WITH_PROXY],
        answers=merging(WITH_PROXY),
    ),
    "a second selector": Row(
        "blocker merge-leftover service/web",
        "spec.selector.app",
        chart=[service("web", selector={"name": "web"})],
        live=[service("web")],
    ),
    "a key that stays": Row(
        "note merge-leftover configmap/conf",
        "data.old",
        chart=[CONF],
        live=[config_map("conf", {"key": "value", "old": "x"})],
    ),
    "an init container that stays": Row(
        "note merge-leftover deployment/web", chart=[WEB], live=[with_value(WEB, f"{POD}.initContainers", [PROXY])]
    ),
    "an init container that stays under another account": Row(
        "blocker merge-leftover deployment/web",
        "under another ServiceAccount",
        chart=[with_value(WEB, f"{POD}.serviceAccountName", "new"), manifest("v1", "ServiceAccount", "new")],
        live=[with_value(WEB, f"{POD}.initContainers", [PROXY])],
    ),
    "a patch loses a variable": Row(
        "blocker invalid-merge deployment/web",
        "env[name=M]",
        [with_container(WEB, env=env("M1 L1 M2"))],
        [with_container(WEB, env=env("M2 L1"))],
        answers=merging(with_container(WEB, env=env("L1"))),
    ),
    "a patch misses a new variable": Row(
        "note invalid-merge deployment/web",
        "report success and not add",
        [WEB],
        [with_container(WEB, env=env("M1 M2"))],
        answers=merging(with_container(WEB, env=env("M1"))),
    ),
    "a stale custom resource": Row(
        "warning custom-resource-not-updated widget.example.com/w",
        "spec.size",
        [WIDGET],
        [WIDGET],
        answers={"widget.example.com/w": Attempt(WIDGET, unsent=with_spec(WIDGET, size=2))},
    ),
    "the flag that replaces fits the Helm": Row(
        "warning custom-resource-not-updated widget.example.com/w",
        "one deploy: --force-replace --server-side=false",
        [WIDGET],
        [WIDGET],
        answers={"widget.example.com/w": Attempt(WIDGET, unsent=with_spec(WIDGET, size=2))},
        method=Method.SERVER_SIDE,
    ),
    "--force over a bound claim": Row(
        "blocker immutable-field persistentvolumeclaim/files",
        "leave out --force",
        [claim("files")],
        [claim("files")],
        [bound("files")],
        flags=("--force",),
        method=Method.REPLACE,
        answers=refusing("spec", "spec is immutable after creation", "persistentvolumeclaim/files"),
    ),
    "pods that a new selector misses": Row(
        "blocker immutable-field statefulset/db",
        "kubectl label --overwrite pod/db-0 app=db",
        [database()],
        [database()],
        [manifest("v1", "Pod", "db-0")],
        recreated=("statefulset/db",),
    ),
    "a control character under server-side apply": Row(
        "blocker invalid-merge configmap/odd",
        "data.a",
        chart=[config_map("odd", {"a": "\x9c"})],
        method=Method.SERVER_SIDE,
    ),
    "and under a patch": Row("", chart=[config_map("odd", {"a": "\x9c"})]),
}
test_rows = table(ROWS)
