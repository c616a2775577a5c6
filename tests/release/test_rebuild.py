"""`release rebuild`."""

import base64
import json

import yaml

from tests.support import each_helm, objects, only_helm
from tests.support.records import delete_records, payload, records, rewrite, statuses, store, truncate
from tests.support.relay import Relay
from tests.support.reports import codes, finding

CREDENTIALS = """\
apiVersion: v1
kind: Secret
metadata:
  name: credentials
  labels: {helm.sh/chart: app-0.1.0}
stringData:
  password: {{ .Values.password }}
"""
AUTOSCALER = objects.manifest(
    "autoscaling/v1",
    "HorizontalPodAutoscaler",
    "web",
    spec={
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 5,
        "targetCPUUtilizationPercentage": 70,
    },
)
VALUES = ("--set", "password=m4rker-1,image=example.com/app:1")


def contents(site, places):
    """What a deploy that changes nothing leaves alone."""
    found = {reference: site.get(reference, namespace) for reference, namespace in places.items()}
    return {
        reference: {**body, "metadata": {key: body["metadata"].get(key) for key in ("uid", "labels", "annotations")}}
        for reference, body in found.items()
    }


def deploy_a_whole_app(site):
    """With what controllers and people add to a release that runs."""
    elsewhere, role = site.new_namespace(), site.unique("reader")
    web = objects.deployment("web", image="{{ .Values.image }}")
    del web["spec"]["replicas"]
    chart = site.chart(
        CREDENTIALS,
        web,
        AUTOSCALER,
        objects.service("web"),
        objects.claim("data"),
        objects.job("setup"),
        objects.stateful_set("db", storage="1Gi"),
        objects.cluster_role(role),
        json.dumps(objects.config_map("dashboard", {"enabled": "y"}, namespace=elsewhere)),
        objects.config_map("hook", annotations={"helm.sh/hook": "pre-install"}),
    )
    site.helm("install", "app", chart, *VALUES)
    live = site.get("deployment/web")
    copied = {key: live["metadata"][key] for key in ("labels", "annotations")}
    owner = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "name": "web",
        "uid": live["metadata"]["uid"],
        "controller": True,
    }
    copy = objects.deployment("web-1", **copied, ownerReferences=[owner]) | {"kind": "ReplicaSet"}
    site.create(copy, manager="kube-controller-manager")
    controller = {"fieldManager": "kube-controller-manager"}
    revision = {"metadata": {"annotations": {"deployment.kubernetes.io/revision": "1"}}}
    site.api("PATCH", site.path("deployment/web"), revision, query=controller)
    site.api("PATCH", site.path("deployment/web") + "/scale", {"spec": {"replicas": 3}}, query=controller)
    site.api("PATCH", site.path("pvc/data"), {"spec": {"volumeName": "disk"}}, query=controller)
    site.kubectl("rollout", "restart", "deployment/web")
    names = (
        "secret/credentials",
        "deployment/web",
        "hpa/web",
        "service/web",
        "job/setup",
        "statefulset/db",
        "pvc/data",
    )
    return chart, {**dict.fromkeys((*names, f"clusterrole/{role}")), "configmap/dashboard": elsewhere}


def assert_helm_works_again(site, chart, places):
    before = contents(site, places)
    site.helm("upgrade", "app", chart, *VALUES)
    assert contents(site, places) == before
    site.helm("upgrade", "app", chart, "--set", "password=newer,image=example.com/app:2")
    assert contents(site, places) != before
    site.helm("rollback", "app", "1")
    after = contents(site, places)
    for each in (before, after):
        each["deployment/web"].pop("status")
    assert after == before
    site.helm("uninstall", "app")
    left = [site.get(reference, namespace) for reference, namespace in places.items()]
    assert all(body is None or "deletionTimestamp" in body["metadata"] for body in left)
    assert site.get("replicaset/web-1") and not records(site)


@each_helm
def test_a_release_is_rebuilt_from_its_live_objects(site):
    chart, places = deploy_a_whole_app(site)
    delete_records(site)
    assert "has no deployed releases" in site.helm("upgrade", "app", chart, *VALUES, expect=1).stderr
    assert "missing-record" in site.adopt("doctor", "app", expect=3).stdout

    result = site.adopt("release", "rebuild", "app", "--debug")
    assert "Not recovered: values, hooks, notes, the chart's files, history." in result.stdout
    assert "m4rker" not in result.output and "replicaset/" not in result.stdout
    assert site.revisions("app")[0]["chart"] == "app-0.1.0"
    assert payload(site, 1).get("apply_method") == ("ssa" if site.helm4 else None)
    assert_helm_works_again(site, chart, places)


@only_helm("3.9", "4.2")
def test_a_release_is_rebuilt_from_its_chart(site):
    chart, places = deploy_a_whole_app(site)
    original = payload(site, 1)
    delete_records(site)

    result = site.adopt_json("release", "rebuild", "app", chart, *VALUES)
    assert [each["outcome"] for each in result["objects"]] == ["created"] and not codes(result)
    rebuilt = payload(site, 1)
    for key in ("manifest", "config", "chart", "apply_method"):
        assert rebuilt.get(key) == original.get(key)
    assert [hook["manifest"] for hook in rebuilt["hooks"]] == [hook["manifest"] for hook in original["hooks"]]
    assert_helm_works_again(site, chart, places)


def test_a_rebuild_can_be_repeated_improved_and_undone(site):
    site.env["HELM_DRIVER"] = "configmap"
    chart = site.chart(CREDENTIALS)
    site.helm("install", "app", chart, *VALUES)
    assert "no record is missing" in site.adopt("release", "rebuild", "app", chart, *VALUES).stdout
    delete_records(site)

    site.adopt("release", "rebuild", "app")
    partial = records(site)
    assert "Nothing to do" in site.adopt("release", "rebuild", "app").stdout
    values = "password: m4rker-1\n"
    site.adopt("release", "rebuild", "app", chart, "-f", "-", "--yes", input=values)
    assert site.helm("get", "values", "app", "-o", "yaml").stdout == values
    assert "Nothing to do" in site.adopt("release", "rebuild", "app", chart).stdout

    site.adopt("undo", "--yes")
    assert records(site) == partial
    site.adopt("undo", "--yes")
    assert not records(site) and site.get("secret/credentials")


@each_helm
def test_where_helms_fields_cannot_be_told_it_asks_for_the_chart(site):
    adopted = [
        objects.secret("credentials"),
        objects.config_map("settings"),
        objects.service("web"),
        objects.claim("data"),
    ]
    keys = {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": site.namespace}
    site.apply(
        *(
            {
                **each,
                "metadata": {
                    **each["metadata"],
                    "labels": {"app.kubernetes.io/managed-by": "Helm"},
                    "annotations": keys,
                },
            }
            for each in adopted
        )
    )
    site.api(
        "PATCH",
        site.path("pvc/data"),
        {"spec": {"volumeName": "disk"}},
        query={"fieldManager": "kube-controller-manager"},
    )
    chart = site.chart(*adopted, objects.deployment("web"), objects.config_map("plain"))
    site.helm("install", "app", chart, *(["--server-side=false"] * site.helm4))
    site.api("PATCH", site.path("configmap/settings"), {"metadata": {"managedFields": [{}]}})
    site.kubectl("set", "image", "deployment/web", "app=example.com/app:hotfix")
    delete_records(site)

    partial = finding(site.adopt_json("release", "rebuild", "app", expect=3), "partial-record")
    named = {line.partition(":")[0] for line in partial["message"].splitlines()[1:]}
    assert named == {
        "secret/credentials",
        "configmap/settings",
        "service/web",
        "persistentvolumeclaim/data",
        "deployment/web",
    }
    assert "release rebuild app CHART" in partial["remedy"]
    assert not records(site)

    places = dict.fromkeys(("secret/credentials", "configmap/settings", "service/web", "pvc/data", "deployment/web"))
    before = contents(site, places)
    site.adopt("release", "rebuild", "app", "--allow", "partial-record:pvc/data", expect=3)
    site.adopt("release", "rebuild", "app", "--allow", ",".join(f"partial-record:{each}" for each in places))
    site.helm("upgrade", "app", chart)
    site.helm("rollback", "app", "1")
    assert contents(site, places) == before


@only_helm("4.2")
def test_a_chart_that_is_not_what_runs_is_told(site):
    deployed = [CREDENTIALS, objects.deployment("web", image="{{ .Values.image }}")]
    site.helm("install", "app", site.chart(*deployed, objects.config_map("dropped")), *VALUES)
    site.create(objects.config_map("unowned"))
    delete_records(site)
    words = (
        "release",
        "rebuild",
        "app",
        site.chart(*deployed, objects.config_map("unowned")),
        "--set",
        "password=m4rker-2,image=other",
    )

    wrong = site.adopt_json(*words[:3], site.chart(objects.config_map("unrelated")), expect=3)
    assert codes(wrong, "blocker") == ["partial-record"]

    blocked = site.adopt(*words, expect=3)
    assert "blocked [secret-change]" in blocked.stdout and "m4rker" not in blocked.output
    assert "~ containers[name=app].image" in blocked.stdout
    assert "[not-in-chart]: the release's ownership metadata is also on configmap/dropped" in blocked.stdout

    site.adopt(*words, "--allow", "secret-change")
    stored = {each["metadata"]["name"]: each for each in yaml.safe_load_all(payload(site, 1)["manifest"])}
    assert set(stored) == {"credentials", "web"}
    site.helm("rollback", "app", "1")
    assert base64.b64decode(site.get("secret/credentials")["data"]["password"]) == b"m4rker-1"
    site.helm("uninstall", "app")
    assert site.get("configmap/unowned") and site.get("configmap/dropped")


@each_helm
def test_a_forgotten_value_is_missed(site):
    group = site.unique("example") + ".com"
    site.create(objects.crd(group, "Widget"))
    credentials = CREDENTIALS + "  {{ with .Values.token }}token: {{ . }}{{ end }}\n"
    agent = """\
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      {{ if .Values.token }}nodeSelector: {disk: ssd}{{ end }}
      containers: [{name: app, image: agent, env: [{name: A}{{ if .Values.token }}, {name: B}{{ end }}]}]
"""
    widget = f"apiVersion: {group}/v1\nkind: Widget\nmetadata: {{name: one}}\n"
    chart = site.chart(credentials, agent, widget + "spec:\n  a: 1\n  {{ if .Values.token }}b: 2{{ end }}\n")
    site.helm("install", "app", chart, *VALUES, "--set", "token=m4rker-2")
    site.kubectl("patch", "secret/credentials", "-p", '{"stringData": {"theirs": "x"}}')
    delete_records(site)

    rebuild = ("release", "rebuild", "app", chart, *VALUES)
    blocked = site.adopt_json(*rebuild, expect=3)
    assert "Helm has set token in secret/credentials" in finding(blocked, "secret-change")["message"]
    lost = {each["name"]: finding(each, "partial-record") for each in blocked["objects"] if each["findings"]}
    assert {name: each["severity"] for name, each in lost.items()} == {"agent": "blocker", "one": "blocker"}
    assert "env[name=B], spec.template.spec.nodeSelector.disk, which" in lost["agent"]["message"]
    assert "set spec.b, which" in lost["one"]["message"]
    assert "m4rker" not in json.dumps(blocked) and "deprecated.daemonset" not in json.dumps(blocked)

    site.adopt(*rebuild, "--allow", "secret-change,partial-record")
    site.helm("upgrade", "app", chart, *VALUES, "--set", "token=newer")
    site.helm("rollback", "app", "1")
    assert base64.b64decode(site.get("secret/credentials")["data"]["token"]) == b"m4rker-2"


def test_corrupt_records_make_way_and_a_cut_off_run_is_finished(site):
    chart = site.chart(CREDENTIALS)
    site.helm("install", "app", chart, *VALUES)
    for _ in range(2):
        site.helm("upgrade", "app", chart)
    rewrite(site, 1, lambda content: content["info"].update(status="deployed"))
    truncate(site, 2)
    store(site, 3, json.dumps(payload(site, 3) | {"info": None}).encode())
    assert site.helm("upgrade", "app", chart, expect=None).code
    before = records(site)

    assert "Pass --yes" in site.adopt("release", "rebuild", "app", chart, expect=1).stderr
    with Relay(site.control_plane) as relay:
        relay.on_write(nth=3, times=None).answer(403, "denied")
        site.adopt("release", "rebuild", "app", chart, "--yes", env=relay.env(site), expect=1)
    site.adopt("release", "rebuild", "app", chart, "--yes")
    assert statuses(site) == {1: "superseded", 3: "deployed"}
    site.adopt("undo", "--yes")
    assert records(site) == before

    site.adopt("release", "rebuild", "app", "--yes")
    site.helm("upgrade", "app", chart)
    assert base64.b64decode(site.get("secret/credentials")["data"]["password"]) == b"m4rker-1"
    site.helm("uninstall", "app")
    assert not records(site)


def test_with_rights_in_one_namespace_it_says_what_it_could_not_list(site):
    site.helm("install", "app", site.chart(objects.config_map("settings"), objects.service("web")))
    delete_records(site)
    rules = [
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]},
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "create"]},
    ]
    rbac, user = "rbac.authorization.k8s.io", site.unique("sre")
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "sre"},
        "subjects": [{"kind": "User", "name": user}],
    }
    site.create(
        objects.manifest(f"{rbac}/v1", "Role", "sre", rules=rules),
        objects.manifest(f"{rbac}/v1", "RoleBinding", "sre", **binding),
    )

    unlisted, narrowed = site.adopt_json("release", "rebuild", "app", env={"KUBECONFIG": site.kubeconfig_for(user)})[
        "findings"
    ]
    assert unlisted["code"] == "unverified" and " services," in unlisted["message"]
    assert narrowed["message"].endswith("configmaps, secrets")
    assert [each["kind"] for each in yaml.safe_load_all(payload(site, 1)["manifest"])] == ["ConfigMap"]
    assert "no object carries the ownership metadata" in site.adopt("release", "rebuild", "nothing", expect=1).stderr
