"""--move-volumes, with the volume binder and the StatefulSet controller running."""

import itertools
import time

import pytest

from tests.support import each_helm, only_helm
from tests.support.interruptions import signal_after_write
from tests.support.live import annotations, password, patch, provision
from tests.support.objects import (
    changed,
    claim,
    container,
    database,
    deployment,
    failing_hook,
    from_secret,
    manifest,
    mounting,
    secret,
    with_spec,
)
from tests.support.pasting import follow, paste
from tests.support.processes import eventually
from tests.support.relay import Relay
from tests.support.reports import findings

MOVE = ("--move-volumes", "--yes")
DELETING = {"whenScaled": "Delete", "whenDeleted": "Delete"}
LOGIN = """apiVersion: v1
kind: Secret
metadata: {name: "{{ .Release.Name }}-login"}
{{- $live := lookup "v1" "Secret" .Release.Namespace (print .Release.Name "-login") }}
data:
  host: {{ .Release.Name | b64enc }}
  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) KEPT }}
"""
NAMED = database("{{ .Release.Name }}-db", env=[from_secret("{{ .Release.Name }}-login")])


@pytest.fixture
def site(site_on, running_plane):
    return site_on(running_plane, "site")


def assert_holds(site, name, disk, namespace=None):
    holder, now = site.get(f"pvc/{name}", namespace), site.get(f"pv/{disk}")
    assert (holder["status"]["phase"], now["spec"]["claimRef"]["uid"]) == ("Bound", holder["metadata"]["uid"])
    assert now["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
    assert not [key for key in now["metadata"].get("annotations", {}) if key.startswith("helm-adopt")]


def replicas(site, reference):
    assert "helm-adopt/stopped.v1" not in annotations(site, reference)
    return site.get(reference)["spec"]["replicas"]


def test_a_renamed_stateful_set_takes_its_volumes_and_a_rollback_gives_them_back(site):
    old, new = (
        site.chart(
            with_spec(
                database(name, replicas=2),
                podManagementPolicy="Parallel",
                persistentVolumeClaimRetentionPolicy=DELETING,
            )
        )
        for name in ("db", "main")
    )
    site.helm("install", "app", old)
    disks = [provision(site, f"data-db-{each}") for each in range(2)]

    assert "--move-volumes" in site.adopt("upgrade", "app", new, expect=3).stderr
    assert "Pass --yes" in site.adopt("upgrade", "app", new, "--move-volumes", expect=1).stderr
    assert replicas(site, "sts/db") == 2

    site.adopt("upgrade", "app", new, *MOVE)
    for number, disk in enumerate(disks):
        assert_holds(site, f"data-main-{number}", disk)
    assert "rollback app 1 --move-volumes --yes" in site.adopt("undo", "--yes", expect=3).stdout

    site.adopt("rollback", "app", *MOVE)
    for number, disk in enumerate(disks):
        assert_holds(site, f"data-db-{number}", disk)
    assert replicas(site, "sts/db") == 2


@each_helm
def test_a_renamed_claim_moves_under_a_workload_that_stays(site):
    def chart(name, *more):
        unscaled = changed(deployment("web"), lambda body: body["spec"].pop("replicas"))
        return site.chart(claim(name), mounting(unscaled, claim=name), *more)

    site.helm("install", "app", chart("files"))
    patch(site, "deploy/web", {"spec": {"replicas": 3}}, manager="kube-controller-manager")
    disk = provision(site, "files")

    failing = chart("uploads", failing_hook("post-upgrade"))
    said = site.adopt("upgrade", "app", failing, *MOVE, "--atomic", "--timeout=1s", expect=1).stderr
    assert "Gave the volumes back to persistentvolumeclaim/files" in said
    assert_holds(site, "files", disk)
    assert replicas(site, "deploy/web") == 3

    site.adopt("upgrade", "app", chart("uploads"), *MOVE)
    assert "--move-volumes" in site.adopt("undo", "--yes", expect=3).stdout
    assert_holds(site, "uploads", disk)
    assert replicas(site, "deploy/web") == 3

    site.adopt("rollback", "app", "1", *MOVE)
    assert_holds(site, "files", disk)
    assert replicas(site, "deploy/web") == 3


@pytest.mark.parametrize("fails_by", ["helm", "a move"])
def test_a_retry_sees_the_claim_that_the_workload_had_before_the_failed_deploy(site, fails_by):
    def chart(name, *more, image="postgres:15"):
        web = mounting(deployment("web", image=image), claim=name, path="/var/lib/postgresql/data")
        return site.chart(claim(name, annotations={"helm.sh/resource-policy": "keep"}), web, *more)

    site.helm("install", "app", chart("one"))
    disk = provision(site, "one")
    if fails_by == "helm":
        site.helm("upgrade", "app", chart("two", image="postgres:17"), "--wait", "--timeout=1s", expect=1)
        assert (
            "[data-format]" in site.adopt("upgrade", "app", chart("two", image="postgres:17"), *MOVE, expect=3).stderr
        )
        follow(site, site.adopt("upgrade", "app", chart("two"), "--yes", expect=3), {"data-detached": "--move-volumes"})
    else:
        site.adopt("upgrade", "app", chart("two", failing_hook("post-upgrade")), *MOVE, "--timeout=1s", expect=1)
        site.adopt("upgrade", "app", chart("two", failing_hook("post-upgrade")), "--timeout=1s", expect=1)
        assert "rollback app 1 --move-volumes" in site.adopt("doctor", "app").stdout
        assert "data-detached" not in site.adopt("upgrade", "app", chart("two"), *MOVE).stderr
    assert_holds(site, "two", disk)
    assert replicas(site, "deploy/web") == 1


def test_a_retry_does_not_take_the_empty_claim_of_the_failed_deploy_for_the_data(site):
    site.helm("install", "app", site.chart(database()))
    disk, new = provision(site, "data-db-0"), site.chart(database("main"))
    time.sleep(1)  # times of creation have whole seconds
    site.helm("upgrade", "app", new, "--wait", "--timeout=1s", expect=1)
    provision(site, "data-main-0")

    said = site.adopt("upgrade", "app", new, expect=3).stderr

    assert "a failed deploy has created persistentvolumeclaim/data-main-0" in said and "helm adopt values" not in said
    assert "warning [data-detached]" in site.adopt("rollback", "app", "1", "--dry-run").stderr
    site.helm("rollback", "app", "1")  # as --atomic would
    said = site.adopt("upgrade", "app", new, expect=3).stderr
    eventually(lambda: site.api("DELETE", site.path("pods")) and not site.get("pod/main-0"))
    paste(site, said, "kubectl delete", loses=["persistentvolumeclaim/data-main-0"])
    site.adopt("upgrade", "app", new, *MOVE)
    assert_holds(site, "data-main-0", disk)
    assert replicas(site, "sts/main") == 1


def test_a_name_that_the_new_chart_changes_in_its_defaults_can_be_kept(site):
    old, new = (site.chart(database("{{ .Values.name }}"), values={"name": name}) for name in ("db", "main"))
    site.helm("install", "app", old)
    provision(site, "data-db-0")

    follow(site, site.adopt("upgrade", "app", new, expect=3), {"data-detached": "--set name=db"})

    assert site.get("sts/db") and not site.get("sts/main")


def test_a_claim_that_was_there_before_the_failed_deploy_may_hold_the_data(site):
    site.helm("install", "app", site.chart(database()))
    site.create(claim("data-main-0"))
    provision(site, "data-db-0"), provision(site, "data-main-0")
    time.sleep(1)
    site.helm("upgrade", "app", new := site.chart(database("main")), "--wait", "--timeout=1s", expect=1)

    assert "warning [data-detached]" in site.adopt("upgrade", "app", new).stderr


def test_a_failed_deploy_says_how_to_go_back_with_the_volumes(site):
    site.helm("install", "app", site.chart(database()))
    disk = provision(site, "data-db-0")
    new = site.chart(
        with_spec(database("main"), persistentVolumeClaimRetentionPolicy=DELETING), failing_hook("post-upgrade")
    )

    said = site.adopt("upgrade", "app", new, *MOVE, "--cleanup-on-fail", "--timeout=1s", expect=1).stderr
    assert site.get("sts/main")  # its deletion would take the claim
    assert_holds(site, "data-main-0", disk)
    assert "rollback app 1 --move-volumes" in site.adopt("doctor", "app").stdout

    paste(site, said, "--move-volumes", loses=["statefulset/main"])
    assert_holds(site, "data-db-0", disk)


def test_doctor_gives_the_way_back_after_a_first_hook_has_failed(site):
    site.helm("install", "app", site.chart(database()))
    disk = provision(site, "data-db-0")
    new = site.chart(database("main"), failing_hook("pre-upgrade"))
    site.adopt("upgrade", "app", new, *MOVE, "--timeout=1s", expect=1)

    said = site.adopt("doctor", "app").stdout
    assert said.count("rollback app 1") == said.count("rollback app 1 --move-volumes") == 2 and "undo" not in said

    paste(site, said, "rollback app 1")
    assert_holds(site, "data-db-0", disk)
    assert replicas(site, "sts/db") == 1


def test_a_database_that_cannot_read_its_files_may_start_empty_while_the_rest_moves(site):
    def chart(name, image):
        return site.chart(database(name, image=image), database(f"{name}-files", image="files:1"))

    site.helm("install", "app", chart("old", "postgres:15"))
    disks = {name: provision(site, f"data-{name}-0") for name in ("old", "old-files")}
    words = ("upgrade", "app", chart("new", "postgres:17"), *MOVE)
    blocked = site.adopt(*words, expect=3)

    follow(site, blocked, {"data-format": "to leave the data"}, loses=["statefulset/old", "statefulset/old-files"])
    assert_holds(site, "data-old-0", disks["old"])
    assert_holds(site, "data-new-files-0", disks["old-files"])

    provision(site, "data-new-0")
    blocked = site.adopt("rollback", "app", "1", *MOVE, expect=3)
    assert "kubectl delete persistentvolumeclaim/data-old-0" not in blocked.output

    follow(site, blocked, {"cannot-move": "to leave the data"}, loses=["statefulset/new", "statefulset/new-files"])
    assert_holds(site, "data-old-0", disks["old"])
    assert_holds(site, "data-old-files-0", disks["old-files"])


def test_the_volume_stays_until_the_old_pod_is_gone(site):
    site.helm("install", "app", site.chart(database()))
    disk = provision(site, "data-db-0")
    eventually(lambda: site.get("pod/db-0"))
    patch(site, "pod/db-0", {"metadata": {"finalizers": ["example.com/slow"]}})
    seen = []

    def let_it_end(_):
        seen.append(site.get(f"pv/{disk}")["spec"]["claimRef"]["name"])
        patch(site, "pod/db-0", {"metadata": {"finalizers": None}})

    with Relay(site.control_plane) as relay:
        is_waiting = lambda request: request.path.endswith("/pods") and site.get("sts/db")["spec"]["replicas"] == 0  # noqa: E731
        relay.on("GET", where=is_waiting, nth=4).before(let_it_end)
        site.adopt("upgrade", "app", site.chart(database("main")), *MOVE, env=relay.env(site))

    assert seen == ["data-db-0"]
    assert_holds(site, "data-main-0", disk)


@pytest.mark.long
def test_a_move_that_is_killed_at_any_write_is_finished_or_undone(site):
    with Relay(site.control_plane) as relay:
        for write in itertools.count(1):
            name, old, new = f"app{write}", f"db{write}", f"main{write}"
            site.helm("install", name, site.chart(database(old)))
            disk, words = provision(site, f"data-{old}-0"), ("upgrade", name, site.chart(database(new)), *MOVE)
            signal_after_write(site, relay, words, write)
            if site.get(f"secret/sh.helm.release.v1.{name}.v2"):  # the rest is Helm's
                break
            assert "unfinished-move" in findings(site.adopt_json("doctor", name))
            if write == 4:
                assert "[unfinished-move]" in site.adopt(*words[:3], expect=3).stderr
            if write % 2:
                site.adopt("undo", "--yes")
                assert_holds(site, f"data-{old}-0", disk)
                assert replicas(site, f"sts/{old}") == 1
            site.adopt(*words)
            assert_holds(site, f"data-{new}-0", disk)
    assert write > 8


@only_helm("4.2")
def test_an_application_moves_to_another_name_and_namespace(site):
    keeping, drawing = (site.chart(LOGIN.replace("KEPT", each), NAMED) for each in ("$live", "dict"))
    site.helm("install", "shop", keeping)
    disk, before, there = provision(site, "data-shop-db-0"), password(site, "secret/shop-login"), site.unique("there")
    site.create(claim("other") | {"spec": claim("other")["spec"] | {"volumeName": "elsewhere"}})
    words = ("-n", there, "--create-namespace", "--from-release", f"{site.namespace}/shop", *MOVE)

    assert "[secret-change]" in site.adopt("upgrade", "--install", "store", drawing, *words, expect=3).stderr
    assert not site.get(f"ns/{there}")
    assert replicas(site, "sts/shop-db") == 1

    said = site.adopt("upgrade", "--install", "store", keeping, *words).stderr
    assert f"deleting namespace {site.namespace} afterwards would delete persistentvolumeclaim/other" in said
    assert before not in said
    assert (
        site.get("secret/store-login", there)["data"]["password"] == site.get("secret/shop-login")["data"]["password"]
    )
    assert "data-detached" in site.adopt("upgrade", "shop", keeping, expect=3).stderr
    back = f"upgrade shop CHART --from-release {there}/store --move-volumes"
    assert back in site.adopt("undo", expect=3).stdout
    eventually(lambda: back in site.adopt("doctor", "shop").stdout)  # no pod of the new release gets ready

    paste(site, said, "uninstall", loses=["statefulset/shop-db", "secret/shop-login"])
    site.kubectl("delete", "pvc", "data-shop-db-0")
    assert_holds(site, "data-store-db-0", disk, there)
    assert "warning" not in site.adopt("upgrade", "--install", "store", keeping, *words).stderr


def test_nothing_stops_if_the_chart_turns_out_not_to_keep_a_password(site):
    chart = site.chart(LOGIN.replace("KEPT", '(ternary $live dict (eq .Release.Name "shop"))'), NAMED)
    site.helm("install", "shop", chart)
    disk = provision(site, "data-shop-db-0")

    said = site.adopt("install", "store", chart, "--from-release", "shop", *MOVE, expect=1).stderr

    assert "does not keep the value of password in secret/store-login" in said
    assert_holds(site, "data-shop-db-0", disk)
    assert replicas(site, "sts/shop-db") == 1


def test_a_renamed_claim_template_moves_with_a_recreation(site):
    def rename(body):
        body["spec"]["volumeClaimTemplates"][0]["metadata"]["name"] = container(body)["volumeMounts"][0]["name"] = (
            "disk"
        )

    site.helm("install", "app", site.chart(database()))
    disk = provision(site, "data-db-0")
    said = site.adopt("upgrade", "app", site.chart(changed(database(), rename)), "--recreate", *MOVE).stderr

    assert "stopped before its volumes move" in said
    assert_holds(site, "disk-db-0", disk)
    assert replicas(site, "sts/db") == 1


def test_claims_that_no_release_has_move_when_they_are_named(site):
    site.create(claim("data-db-0"), claim("data-db-1"))
    disks = [provision(site, f"data-db-{each}") for each in range(2)]
    words = ("install", "app", site.chart(database("main", replicas=2)), *MOVE, "--moved")

    assert (
        "there is no persistentvolumeclaim/typo-0" in site.adopt(*words, "pvc/typo-0=pvc/data-main-0", expect=1).stderr
    )
    site.adopt(*words, "pvc/data-db-0=pvc/data-main-0")

    for number, disk in enumerate(disks):
        assert_holds(site, f"data-main-{number}", disk)


def test_an_atomic_move_that_the_server_refuses_half_way_is_taken_back(site):
    site.helm("install", "app", site.chart(database()))
    disk = provision(site, "data-db-0")
    with Relay(site.control_plane) as relay:
        relay.on("POST", "/persistentvolumeclaims", dry_run=False).answer(403)
        site.adopt("upgrade", "app", site.chart(database("main")), *MOVE, "--atomic", env=relay.env(site), expect=1)

    assert_holds(site, "data-db-0", disk)
    assert replicas(site, "sts/db") == 1


def test_a_secret_from_outside_the_chart_goes_to_the_new_namespace(site):
    chart, there = site.chart(database(env=[from_secret("login")])), site.new_namespace()
    site.create(secret("login"))
    site.create(secret("login", {"password": "another"}), namespace=there)
    site.helm("install", "app", chart)
    provision(site, "data-db-0")
    words = ("install", "app", chart, "-n", there, "--from-release", f"{site.namespace}/app", *MOVE)

    assert "[secret-change]" in site.adopt(*words, expect=3).stderr
    site.api("DELETE", site.path("secret/login", there))
    assert "pod-cannot-start" not in site.adopt(*words).stderr
    assert site.get("secret/login", there)["data"] == secret("login")["data"]


def test_claims_grow_with_their_template(site):
    def chart(size):
        spec = {"storageClassName": site.unique("disk")}
        return site.chart(
            changed(database(storage=size), lambda body: body["spec"]["volumeClaimTemplates"][0]["spec"].update(spec))
        )

    site.create(manifest("storage.k8s.io/v1", "StorageClass", site.unique("disk"), provisioner="disk.example.com"))
    site.helm("install", "app", chart("1Gi"))
    provision(site, "data-db-0", storageClassName=site.unique("disk"))
    eventually(lambda: site.get("pod/db-0"))
    pod, words = site.uid("pod/db-0"), ("upgrade", "app", chart("5Gi"), "--recreate", "--yes")

    paste(site, site.adopt(*words, expect=3).stderr, "storageclass")
    site.adopt(*words)

    assert site.get("pvc/data-db-0")["spec"]["resources"]["requests"] == {"storage": "5Gi"}
    assert site.uid("pod/db-0") == pod
