"""What Helm would delete in an upgrade, a rollback or an uninstall: the harm in `blog`, then the plugin in `site`."""

import re

import pytest

from helm_adopt.model.keys import RELEASE_NAME
from tests.support import eventually, only_helm
from tests.support.live import KEEP, age, annotations, is_there, widgets
from tests.support.objects import (
    changed,
    claim,
    config_map,
    crd,
    deployment,
    failing_hook,
    hook,
    manifest,
    pod,
    secret,
    stateful_set,
    with_container,
    with_spec,
)
from tests.support.pasting import paste
from tests.support.records import payloads, statuses
from tests.support.reports import findings
from tests.support.users import user_with_roles

CONF = config_map("conf")
READER = with_container(deployment("web", replicas=0), envFrom=[{"secretRef": {"name": "login"}}])
DATABASE = changed(
    READER, lambda body: pod(body).update(volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "files"}}])
)
DELETES_CLAIMS = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}


@only_helm("3.9", "4.2", main_path="4.2")
def test_a_dropped_claim_is_spared_and_a_plain_rollback_still_works(site, blog):
    for each in (site, blog):
        each.helm("install", "app", each.chart(CONF, config_map("old"), claim("files")))
    uid, chart = site.uid("pvc/files"), site.chart(CONF)
    blog.helm("upgrade", "app", chart)
    assert blog.get("pvc/files") is None

    planned = site.adopt("upgrade", "app", chart, "--dry-run").stderr
    assert f"- configmap/old  {site.namespace}    (Helm deletes it)" in planned
    assert "Nothing to do" not in planned
    said = site.adopt("upgrade", "app", chart).stderr

    assert "warning [data-spared]: Helm would delete it, but it holds data" in said
    assert "Helm will create 0, change 0 and delete 1 object." in said
    assert (site.uid("pvc/files"), site.get("configmap/old")) == (uid, None)
    site.helm("rollback", "app", "1")
    assert site.uid("pvc/files") == uid
    paste(site, said, "kubectl delete")
    assert site.get("pvc/files") is None


def test_what_is_still_needed_is_spared_and_the_rest_goes(site):
    used, unused = (site.unique(name) + ".example.com" for name in ("used", "unused"))
    space = site.unique("work")
    needed = [secret("login"), config_map("theirs"), config_map("moved"), crd(used), manifest("v1", "Namespace", space)]
    owner = with_spec(stateful_set("db", storage="1Gi"), **DELETES_CLAIMS)
    site.helm("install", "app", site.chart(READER, *needed, owner, secret("idle"), crd(unused)))
    site.helm("install", "second", site.chart(config_map("moved")), "--take-ownership")
    eventually(lambda: site.create(manifest(f"{used}/v1", "Widget", "w")))
    site.create(claim("data-db-0"), with_container(deployment("other"), envFrom=[{"configMapRef": {"name": "theirs"}}]))
    chart = site.chart(READER)

    report = site.adopt_json("app", chart, "--all-conflicts")
    assert {each["name"] for each in report["deploy"]["delete"]} == {"idle", f"widgets.{unused}"}
    assert "plain Helm deletes it" in findings(report, "warning")["data-spared"]["message"]
    assert "[data-spared]" in site.adopt("upgrade", "app", chart, "--deny", "warnings", expect=3).stderr
    said = site.adopt("upgrade", "app", chart).stderr

    for reference, why in {
        "secret/login": "deployment/web still refers to it",
        "configmap/theirs": "deployment/other still refers to it",
        "configmap/moved": "it now belongs to release second",
        f"crd/widgets.{used}": f"widget.{used}/w in namespace",
        f"namespace/{space}": "everything in the namespace",
        "statefulset/db": "would delete persistentvolumeclaim/data-db-0",
    }.items():
        assert is_there(site, reference)
        assert why in said
    assert not is_there(site, "secret/idle")
    assert not is_there(site, f"crd/widgets.{unused}")


def test_a_secret_that_becomes_a_hook_outlasts_the_deploy(site, blog):
    for each in (site, blog):
        each.helm("install", "app", each.chart(secret("login"), READER))
    words = ("upgrade", "app", site.chart(hook(secret("login"), "pre-upgrade"), READER))

    blog.helm(*words)
    assert not is_there(blog, "secret/login")

    site.adopt(*words, "--allow=hook-replaces-object:secret/login")
    assert is_there(site, "secret/login")


def test_allow_data_loss_lets_helm_delete(site):
    site.helm("install", "app", site.chart(CONF, claim("files")))
    said = site.adopt("upgrade", "app", site.chart(CONF), "--allow", "data-loss", "--deny", "warnings").stderr
    assert "allowed [data-loss]: Helm deletes it, although it holds data" in said
    assert f"- persistentvolumeclaim/files  {site.namespace}\n" in said
    assert "unchanged" not in said
    assert site.get("pvc/files") is None


@pytest.mark.parametrize(
    ("helm_version", "failure"), [("3.19", "pre-upgrade"), ("3.19", "post-upgrade"), ("4.2", "post-upgrade")]
)
def test_a_failed_atomic_deploy_leaves_the_release_as_it_was(site, blog, failure):
    for each in (site, blog):
        each.helm("install", "app", each.chart(CONF, secret("kept", annotations={KEEP: "keep"}), claim("files")))
    uid, [before] = site.uid("pvc/files"), payloads(site, "app")
    words = ("upgrade", "app", site.chart(CONF, failing_hook(failure)), site.atomic, "--timeout", "60s")
    for each in (site, blog):
        each.api("PATCH", each.path("pvc/files") + "/status", {"status": {"phase": "Bound"}})
    if not site.helm4:
        assert 'no Secret with the name "kept" found' in blog.helm(*words, expect=1).stderr

    assert "Cleaned up: the release is as it was before the run." in site.adopt(*words, expect=1).stderr

    first, _, last = payloads(site, "app")
    assert statuses(site) == {1: "superseded", 2: "failed", 3: "deployed"}
    assert first["manifest"] == last["manifest"] == before["manifest"]
    assert site.uid("pvc/files") == uid


@only_helm("3.9", "4.0", "4.2", main_path="4.0")
def test_a_rollback_spares_a_newer_claim_and_passes_a_kept_object(site, blog):
    for each in (site, blog):
        each.helm(
            "install", "app", each.chart(config_map("conf", {"key": "one"}), secret("kept", annotations={KEEP: "keep"}))
        )
        each.helm("upgrade", "app", each.chart(config_map("conf", {"key": "two"}), claim("files")))
    uids = site.uid("pvc/files"), site.uid("secret/kept")
    passes = site.helm_version == "4.2"
    plain = blog.helm("rollback", "app", "1", expect=0 if passes else 1)
    assert blog.get("pvc/files") is None if passes else 'Secret with the name "kept"' in plain.stderr

    assert "~ data.key: two -> one" in site.adopt("rollback", "app", "--dry-run").stderr
    result = site.adopt("rollback", "app", "1", "--timeout", "1m")

    assert "Rollback was a success" in result.stdout
    assert (site.uid("pvc/files"), site.uid("secret/kept")) == uids
    assert site.get("configmap/conf")["data"] == {"key": "one"}


@only_helm("3.9", "4.2", main_path="4.2")
def test_an_uninstall_spares_a_claim_and_its_password_for_the_next_install(site, blog):
    chart = site.chart(DATABASE, claim("files"), secret("login"), secret("idle"))
    for each in (site, blog):
        each.helm("install", "app", chart)
    site.helm("install", "second", site.chart(CONF))
    uids = site.uid("pvc/files"), site.uid("secret/login")
    blog.helm("uninstall", "app")
    assert blog.get("pvc/files") is None

    assert "- deployment/web" in site.adopt("uninstall", "app", "--dry-run").stderr
    result = site.adopt("uninstall", "app", "second")

    assert result.stdout == 'release "app" uninstalled\nrelease "second" uninstalled\n'
    assert (
        "deployment/web takes its passwords from this Secret, and the data in persistentvolumeclaim/files"
        in result.stderr
    )
    assert [site.get(each) for each in ("deployment/web", "secret/idle", "configmap/conf")] == [None] * 3
    assert "After an uninstall, install the release again" in site.adopt("undo", "--yes", expect=3).stdout
    site.adopt("install", "app", chart)
    assert (site.uid("pvc/files"), site.uid("secret/login")) == uids
    assert "not found" in site.adopt("uninstall", "second", expect=1).stderr


def test_doctor_tells_what_an_uninstall_spared_from_lost_records(site):
    chart = site.chart(claim("files"), CONF)
    site.helm("install", "app", chart)
    age(site, "pvc/files")
    site.adopt("uninstall", "app")

    said = site.adopt("doctor", "app").stdout
    assert "note [stale-release]: it was uninstalled by run " in said
    assert "[missing-record]" in site.adopt("doctor", "app", env={"HELM_ADOPT_STATE_DIR": "other"}, expect=3).stdout

    site.helm("install", "app", chart)
    site.api("DELETE", site.path("secret/sh.helm.release.v1.app.v1"))
    assert "[missing-record]" in site.adopt("doctor", "app", expect=3).stdout
    paste(site, said, "disown")
    assert RELEASE_NAME not in annotations(site, "pvc/files")


def test_a_secret_whose_readers_cannot_be_listed_is_spared(site):
    site.helm("install", "app", site.chart(CONF, secret("idle")))
    said = site.adopt("upgrade", "app", site.chart(CONF), env=user_with_roles(site, "helm-adopt-deploy")).stderr
    assert "warning [data-spared]: Helm would delete it, but we could not check whether anything uses" in said
    assert is_there(site, "secret/idle")


@only_helm("4.0")
def test_an_object_whose_api_version_changes_is_not_deleted(site, blog):
    group, widget = widgets(site, versions=("v1", "v2"))
    chart = site.chart(widget("w", size=1) | {"apiVersion": f"{group}/v2"})
    for each in (site, blog):
        each.helm("install", "app", each.chart(widget("w", size=1)))
    blog.helm("upgrade", "app", chart)
    assert blog.get(f"widgets.{group}/w") is None

    assert "[data-spared]" in site.adopt("upgrade", "app", chart).stderr
    assert annotations(site, f"widgets.{group}/w")[KEEP] == "keep"


@pytest.mark.parametrize("atomic", [True, False])
def test_cleanup_on_fail_spares_the_claims_of_a_recreated_stateful_set(site, atomic):
    database = with_spec(stateful_set("db", storage="1Gi"), **DELETES_CLAIMS)
    site.helm("install", "app", site.chart(CONF))
    chart = site.chart(CONF, config_map("fresh"), with_spec(database, serviceName="new"), deployment("never-ready"))
    with site.control_plane.controllers("statefulset", "garbagecollector"):
        site.create(database)
        eventually(lambda: (site.get("pvc/data-db-0") or {}).get("metadata", {}).get("ownerReferences"))
        uid = site.uid("pvc/data-db-0")

        flags = ("--recreate", "--yes", "--cleanup-on-fail", "--timeout", "2s", site.atomic if atomic else "--wait")
        site.adopt("upgrade", "app", chart, *flags, expect=1)

        owner = site.uid("statefulset/db")
        eventually(lambda: owner in str(site.get("pvc/data-db-0")["metadata"].get("ownerReferences")))
    assert site.uid("pvc/data-db-0") == uid
    assert site.get("configmap/fresh") is None
    assert site.get("statefulset/db")["spec"]["serviceName"] == ("db" if atomic else "new")


def test_accepting_the_denied_warning_as_printed_still_spares(site):
    site.helm("install", "app", site.chart(CONF, claim("data")))
    words = ("upgrade", "app", site.chart(CONF), "--deny", "warnings")

    [flag] = re.findall("to accept it: (.*)", site.adopt(*words, expect=3).stderr)

    site.adopt(*words, *flag.split())
    assert is_there(site, "pvc/data")
