"""For every code, a remedy is pasted as printed: the finding is then gone, and nothing is lost that it did not name."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from helm_adopt.model.findings import Code
from tests.support import eventually, only_helm
from tests.support.gitops import Argo
from tests.support.interruptions import signal_after_write
from tests.support.live import age, bind, password, patch, provision, set_object_status, widgets
from tests.support.objects import (
    bound,
    claim,
    config_map,
    crd,
    database,
    deployment,
    failing_hook,
    from_secret,
    hook,
    job,
    manifest,
    mounting,
    pod,
    secret,
    service,
    with_container,
    with_spec,
)
from tests.support.pasting import follow, paste
from tests.support.records import delete_records, rewrite, set_status, truncate
from tests.support.relay import Relay
from tests.support.users import user_with

SCENARIOS = {}  # by code
REMOVED = "---\napiVersion: policy/v1beta1\nkind: PodSecurityPolicy\nmetadata:\n  name: old\n"
# What a harmful remedy would take along. `install` binds the claim.
STAKES = (secret("login"), claim("files"), mounting(deployment("server", image="server:1"), claim="files"))


def pastes(remedies):
    """Makes a test the scenario of these codes. Each has some words of the remedy to take."""

    def register(test):
        SCENARIOS.update(dict.fromkeys(map(Code, remedies), test))
        test.remedies = remedies
        return test

    return register


@pytest.fixture
def remedies(request):
    return request.function.remedies


def only(remedies, code):
    return {code: remedies[code]}


@pytest.fixture
def running_site(site_on, running_plane):
    return site_on(running_plane, "site")


def install(site, *objects, release="app", flags=(), **chart):
    site.helm("install", release, site.chart(*STAKES, *objects, **chart), *flags)
    bind(site, "files")


def failing_pod(site, name, workload, reason):
    site.create(manifest("v1", "Pod", name, workload["spec"]["template"]["metadata"], spec=pod(deployment("any"))))
    state = {"name": "app", "image": "a", "restartCount": 3, "state": {"waiting": {"reason": reason}}}
    set_object_status(site, f"pod/{name}", containerStatuses=[state])


@pastes(dict.fromkeys(("address-lost", "data-format", "pod-cannot-start", "secret-change", "setting-lost"), "--allow"))
def test_accepting_the_risks_of_an_upgrade(site, remedies):
    balancer, web = with_spec(service("front"), type="LoadBalancer"), deployment("web")
    install(site, balancer, web, database(image="postgres:15"), secret("token"))
    site.create(bound("data-db-0"))
    set_object_status(site, "service/front", loadBalancer={"ingress": [{"ip": "203.0.113.7"}]})
    patch(site, "deploy/web", {"spec": {"replicas": 5}})
    needy = with_container(web, env=[from_secret("absent")])
    chart = site.chart(*STAKES, needy, database(image="postgres:17"), secret("token", {"password": ""}))

    follow(site, site.adopt("upgrade", "app", chart, expect=3), remedies, loses=["secret/token"])


@only_helm("4.2")
@pastes(
    {
        "crd-outdated": "--upgrade-crds",
        "data-spared": "kubectl delete",
        "hook-replaces-object": "--no-hooks",
        "invalid-merge": "kubectl patch",
        "pod-not-replaced": "kubectl delete",
        "values-dropped": "--re",
    }
)
def test_curing_an_upgrade(site, remedies):
    conf, broken = config_map("conf", {"mode": "is {{ .Values.mode }}"}), database(image="db:typo")
    install(site, conf, broken, claim("old"), deployment("web"), flags=("--set", "mode=given"))
    site.create(secret("taken"))
    bind(site, "old")
    failing_pod(site, "db-0", broken, "ImagePullBackOff")
    chart = site.chart(
        *STAKES,
        conf,
        database(),
        with_spec(deployment("web"), strategy={"type": "Recreate"}),
        hook(secret("taken", {"password": "the-hooks"}), "pre-upgrade"),
        files={"crds/a.yaml": crd(site.unique("test") + ".example.com")},
    )

    blocked = site.adopt("upgrade", "app", chart, "--set", "other=1", expect=3)
    follow(site, blocked, remedies, loses=["persistentvolumeclaim/old"])

    assert site.get("configmap/conf")["data"] == {"mode": "is given"}


@pastes({"immutable-field": "--recreate", "merge-leftover": "--recreate", "other-release": "--from-release"})
def test_taking_objects_over(site, remedies):
    install(site, release="old")
    site.create(deployment("web"), deployment("api", container="live"))
    chart = site.chart(*STAKES, deployment("web", selector={"app": "new"}), deployment("api"))

    follow(site, site.adopt("install", "app", chart, "--yes", expect=3), remedies)


@pastes({"controller-owner": "--allow", "system-object": "--allow"})
def test_accepting_the_owners_of_a_folded_plan(site, remedies):
    owner = {"apiVersion": "example.com/v1", "kind": "Database", "name": "db", "uid": "1", "controller": True}
    names = [f"made-{number}" for number in range(16)]
    site.create(config_map("kube-root-ca.crt"), *(secret(name, ownerReferences=[owner]) for name in names))

    blocked = site.adopt("app", "cm/kube-root-ca.crt", *(f"secret/{name}" for name in names), expect=3)

    assert "! 16 objects" in blocked.stdout
    follow(site, blocked, remedies)


@pastes({"custom-resource-not-updated": "helm adopt upgrade", "left-behind": "scan"})
def test_a_deploy_after_an_adoption(site, remedies):
    (group, widget), labels = widgets(site), {"app.kubernetes.io/name": "shop"}
    site.create(widget("w", size=1), config_map("conf", labels=labels), secret("left", labels=labels))
    chart = site.chart(widget("w", size=2), config_map("conf", labels=labels))

    follow(site, site.adopt("app", chart, "--all-conflicts", "--dry-run"), remedies, only_show=["left-behind"])

    assert site.get(f"widgets.{group}/w")["spec"] == {"size": 2}


@only_helm("4.2")
@pastes({"field-conflict": "--force-conflicts", "refused-flags": "--server-side"})
def test_the_flags_of_helm_4(site, remedies):
    others = secret("login"), deployment("web")  # Helm cannot replace a bound claim
    site.helm("install", "app", site.chart(*others, config_map("conf")))
    patch(site, "configmap/conf", {"data": {"key": "tuned"}}, manager="tuner")
    words = ("upgrade", "app", site.chart(*others, config_map("conf", {"key": "new"})))

    for code, flags in (("field-conflict", ()), ("refused-flags", ("--force-replace",))):
        follow(site, site.adopt(*words, *flags, expect=3), only(remedies, code))


@pastes({"release-replaced": "--allow"})
def test_replacing_a_release_still_spares_its_data(site, remedies):
    install(site)

    blocked = site.adopt("upgrade", "app", site.chart(config_map("conf"), name="other"), expect=3)

    follow(site, blocked, remedies, loses=["deployment/server", "secret/login"])


@pastes({"data-loss": "--allow", "unverified": "--allow"})
def test_scaling_down_with_and_without_the_right_to_list_claims(site, remedies):
    def chart(replicas):
        policy = {"whenScaled": "Delete"}
        return site.chart(with_spec(database(replicas=replicas), persistentVolumeClaimRetentionPolicy=policy))

    site.helm("install", "app", chart(3))
    site.create(*(bound(f"data-db-{number}") for number in range(3)))

    follow(site, site.adopt("upgrade", "app", chart(2), expect=3), only(remedies, "data-loss"))
    site.env |= user_with(site, ("", "secrets", "*"), ("apps", "statefulsets", "*"))
    follow(site, site.adopt("upgrade", "app", chart(1), expect=3), only(remedies, "unverified"))


@only_helm("3.9", "4.2")
def test_the_value_that_turns_a_claim_on_again_leaves_the_stored_values(site):
    web = """apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: "web:1", volumeMounts: [{name: files, mountPath: /files}]}]
      volumes:
        - name: files
          {{ with .Values.existingClaim }}persistentVolumeClaim: {claimName: {{ . }} }{{ else }}emptyDir: {}{{ end }}
"""
    login = manifest("v1", "Secret", "db", stringData={"password": "{{ .Values.password }}"})
    site.create(bound("files"))
    old, new = (site.chart(web, login, values={"existingClaim": name, "password": "default"}) for name in ("files", ""))
    site.helm("install", "app", old, "--set", "password=chosen")

    follow(site, site.adopt("upgrade", "app", new, expect=3), {"data-detached": "to keep the claim mounted: --set"})

    assert password(site) == "chosen"


@pastes({"no-deployed-revision": "--install"})
def test_an_upgrade_of_nothing_is_installed_with_its_values(site, remedies):
    chart = site.chart(manifest("v1", "Secret", "db", stringData={"password": "{{ .Values.password }}"}))

    follow(site, site.adopt("upgrade", site.unique("app"), chart, "--set", "password=chosen", expect=3), remedies)

    assert password(site) == "chosen"


@pastes({"not-moved": "disown"})
def test_a_secret_that_stays_in_the_old_release(site, remedies):
    web = with_container(deployment("web"), envFrom=[{"secretRef": {"name": "db"}}])
    site.helm("install", "old", site.chart(web, secret("db")))

    planned = site.adopt("install", "app", site.chart(web), "--from-release", "old", "--yes", "--dry-run")
    follow(site, planned, remedies)

    site.helm("uninstall", "old")
    assert site.get("secret/db")


@pastes({"finalizer-waits": "kubectl delete"})
def test_a_custom_resource_is_deleted_before_its_operator(site, remedies):
    group, widget = widgets(site)
    install(site, widget("w"))
    patch(site, name := f"widgets.{group}/w", {"metadata": {"finalizers": ["example.com/clean-up"]}})

    def operate():
        eventually(lambda: "deletionTimestamp" in site.get(name)["metadata"])
        assert site.get("deployment/server")
        patch(site, name, {"metadata": {"finalizers": None}})

    planned = site.adopt("uninstall", "app", "--dry-run")
    with ThreadPoolExecutor() as pool:
        operator = pool.submit(operate)
        follow(site, planned, remedies, loses=["deployment/server", "secret/login"])
    operator.result()


@pastes(
    {
        "corrupt-record": "--delete",
        "failed-revision": "rollback",
        "missing-object": "rollback",
        "missing-record": "from the live objects alone",
        "not-ready": "kubectl describe",
        "pending-release": "unlock",
        "removed-api": "fix-apis",
        "stale-release": "--all-conflicts",
        "terminating": "kubectl describe",
    }
)
def test_what_doctor_finds_in_a_namespace(site, remedies):
    install(site, config_map("gone"), config_map("bare"), config_map("held", finalizers=["example.com/hold"]))
    for name in ("lost", "old", "failed", "stuck", "corrupt", "corrupt"):
        site.helm("upgrade", "--install", name, site.chart(secret(name), config_map(name)))
    site.helm("upgrade", "failed", site.chart(secret("failed"), failing_hook("post-upgrade")), expect=1)
    delete_records(site, 1, release="lost")
    rewrite(site, 1, lambda record: record.update(manifest=record["manifest"] + REMOVED), "old")
    set_status(site, 1, "pending-install", "stuck")
    for each in ("secret/stuck", "configmap/stuck"):
        age(site, each)
    truncate(site, 1, "corrupt")
    patch(site, "configmap/bare", {"metadata": {"annotations": None}})
    for each in ("configmap/gone", "configmap/held"):
        site.api("DELETE", site.path(each))
    failing_pod(site, "server-1", deployment("server"), "ImagePullBackOff")

    # An unlocked revision is a failed one, so that code has a run of its own.
    follow(site, site.adopt("doctor", "failed"), only(remedies, "failed-revision"))
    others = {code: words for code, words in remedies.items() if code != "failed-revision"}
    follow(site, site.adopt("doctor", expect=3), others, only_show=["not-ready", "terminating"])


@pastes({"maybe-running": "--allow", "partial-record": "--allow"})
def test_repairs_that_need_an_acceptance(site, remedies):
    install(site, config_map("conf", {"key": "value", "more": "1"}))
    set_status(site, 1, "pending-install")
    follow(site, site.adopt("release", "unlock", "app", "--yes", expect=3), only(remedies, "maybe-running"))

    delete_records(site)
    blocked = site.adopt("release", "rebuild", "app", site.chart(*STAKES, config_map("conf")), expect=3)
    follow(site, blocked, only(remedies, "partial-record"))


@pastes({"plan-outdated": "disown"})
def test_undoing_an_adoption_after_a_deploy(site, remedies):
    site.create(secret("db"))
    run = site.adopt_json("app", "secret/db")["run"]
    install(site, secret("db"))

    follow(site, site.adopt("undo", run, expect=3), remedies)


@pastes({"untrusted-run": "if it is genuine"})
def test_undoing_a_run_from_the_cluster(site, remedies):
    site.create(secret("db"), deployment("web"))
    run = site.adopt_json("app", "deploy/web", "--recreate", "--yes", env={"HELM_ADOPT_JOURNAL": "cluster"})["run"]

    follow(site, site.adopt("undo", run, "--yes", expect=3), remedies)

    assert site.get("deployment/web")


@pastes({"chart-differs": "--allow"})
def test_a_chart_of_an_object_that_keeps_changing(site, remedies):
    site.create(secret("db"), deployment("web"))
    counts = itertools.count(2)
    with Relay(site.control_plane) as relay:
        # After the object has been read for the chart, and before the forecast.
        rule = relay.on("GET", "/horizontalpodautoscalers$", times=None)
        rule.before(lambda _: patch(site, "deploy/web", {"spec": {"replicas": next(counts)}}) and None)
        site.env |= relay.env(site)

        follow(site, site.adopt("chart", "app", "deploy/web", "--dir", "made", expect=3), remedies)

    assert (site.folder / "made/Chart.yaml").exists()


@pastes({"gitops-owner": "--pause-gitops"})
def test_an_object_of_argo_cd(gitops_site, remedies):
    Argo(gitops_site).add("shop", *STAKES)
    bind(gitops_site, "files")

    follow(gitops_site, gitops_site.adopt("install", "shop", gitops_site.chart(*STAKES), expect=3), remedies)


@pastes({"data-detached": "--move-volumes"})
def test_moving_a_volume_and_going_back_past_a_later_deploy(running_site, remedies):
    site = running_site
    site.helm("install", "app", site.chart(database()))
    provision(site, "data-db-0")
    chart = site.chart(database("main"))

    follow(site, site.adopt("upgrade", "app", chart, "--yes", expect=3), remedies, loses=["statefulset/db"])

    site.helm("upgrade", "app", chart)
    paste(site, site.adopt("undo", expect=3).stdout, "--move-volumes", loses=["statefulset/main"])
    assert site.get("pvc/data-db-0")["status"]["phase"] == "Bound"


@pastes({"cannot-move": "--no-hooks", "unfinished-move": "undo"})
def test_a_move_that_is_cut_off_and_one_with_a_hook(running_site, remedies):
    site = running_site
    site.helm("install", "app", site.chart(database()))
    provision(site, "data-db-0")
    with Relay(site.control_plane) as relay:
        signal_after_write(site, relay, ("upgrade", "app", site.chart(database("main")), "--move-volumes", "--yes"), 3)
    site.create(secret("later"))
    site.adopt("other", "secret/later")  # so the move is not the latest run

    follow(site, site.adopt("doctor", "app"), only(remedies, "unfinished-move"))

    chart = site.chart(database("main"), hook(job("migrate"), "pre-upgrade"))
    planned = site.adopt("upgrade", "app", chart, "--move-volumes", "--yes", "--dry-run")
    follow(site, planned, only(remedies, "cannot-move"), loses=["statefulset/db"])
