"""`helm adopt rollback` in an incident: where it goes, what it gets past, and what a failure or a kill leaves."""

import os
import signal

from tests.support import each_helm
from tests.support.live import bind, is_there, set_object_status
from tests.support.objects import (
    claim,
    config_map,
    container,
    crd,
    database,
    deployment,
    failing_hook,
    manifest,
    mounting,
    with_spec,
)
from tests.support.pasting import paste
from tests.support.records import statuses
from tests.support.relay import Relay


def conf(value):
    return config_map("conf", {"key": value})


def value_of(site):
    return site.get("configmap/conf")["data"]["key"]


def test_with_no_revision_given_it_does_not_land_on_a_failed_one(site):
    site.helm("install", "app", site.chart(conf("good")))
    for value in ("bad", "worse"):
        site.helm("upgrade", "app", site.chart(conf(value), failing_hook("post-upgrade")), expect=1)

    said = site.adopt("rollback", "app", expect=3).stderr

    assert "blocked [failed-revision]" in said and "goes back to revision 2" in said
    assert "Rolling back to revision 1 " in paste(site, said, "helm adopt rollback").stderr
    assert value_of(site) == "good"


def test_an_upgrade_whose_own_rollback_failed_is_not_the_last_good_revision(site):
    group = site.unique("test") + ".example.com"
    site.helm("install", "app", site.chart(conf("good"), crd(group)))
    # The rollback fails, since it would drop the CRD's new stored version.
    chart = site.chart(conf("bad"), crd(group, versions=("v2", "v1")), failing_hook("post-upgrade"))
    site.helm("upgrade", "app", chart, site.atomic, expect=1)
    assert statuses(site) == {1: "deployed", 2: "superseded", 3: "failed"}

    said = site.adopt("doctor", "app", expect=None).stdout
    assert "rollback app 1" in said and "rollback app 2" not in said
    assert "Rolling back to revision 1 " in site.adopt("rollback", "app", expect=3).stderr


@each_helm
def test_it_gets_past_claims_that_have_grown_or_been_bound(site, blog):
    grows = site.unique("grows")
    site.create(manifest("storage.k8s.io/v1", "StorageClass", grows, provisioner="a.io/b", allowVolumeExpansion=True))

    def chart(value, storage, **fields):
        grown = with_spec(claim("grown", storage=storage), storageClassName=grows)
        return site.chart(conf(value), grown, with_spec(claim("named"), **fields))

    for each in (site, blog):
        each.helm("install", "app", chart("good", "1Gi"))
        bind(each, "grown")
        each.helm("upgrade", "app", chart("bad", "2Gi", volumeName="volume"))
        set_object_status(each, "pvc/grown", capacity={"storage": "2Gi"})
    claims = [site.get("pvc/grown"), site.get("pvc/named")]
    assert "is invalid" in blog.helm("rollback", "app", "1", expect=1).stderr

    said = site.adopt("rollback", "app", "1").stderr

    assert said.count("note [immutable-field]") == 2
    assert value_of(site) == "good"
    for before in claims:
        after = site.get(f"pvc/{before['metadata']['name']}")
        assert (after["metadata"]["uid"], after["spec"]) == (before["metadata"]["uid"], before["spec"])


@each_helm
def test_it_gets_past_a_claim_template_that_has_grown(site):
    site.helm("install", "app", site.chart(database()))
    site.kubectl("delete", "sts/db")
    site.helm("upgrade", "app", site.chart(database(image="db:2", storage="2Gi")))
    uid = site.uid("sts/db")

    assert "it keeps its spec.volumeClaimTemplates[0]" in site.adopt("rollback", "app", "1").stderr

    assert (site.uid("sts/db"), container(site.get("sts/db"))["image"]) == (uid, "db:1")


@each_helm
def test_a_spared_object_comes_back_as_that_revision_had_it(site):
    reader = mounting(deployment("web"), configMap={"name": "conf"})
    site.helm("install", "app", site.chart(conf("one"), reader))
    site.helm("upgrade", "app", site.chart(conf("two"), reader))
    site.adopt("upgrade", "app", site.chart(reader))
    uid = site.uid("configmap/conf")

    site.adopt("rollback", "app", "1", "--deny", "warnings")

    assert (site.uid("configmap/conf"), value_of(site)) == (uid, "one")
    assert "kind: ConfigMap" in site.helm("get", "manifest", "app").stdout


def test_a_spared_claim_that_was_deleted_since_comes_back_with_a_warning(site):
    site.helm("install", "app", site.chart(mounting(deployment("web"), claim="files"), claim("files")))
    site.adopt("upgrade", "app", site.chart(deployment("web")))
    assert "missing-object" not in site.adopt("rollback", "app", "1", "--dry-run").output
    site.api("DELETE", site.path("pvc/files"))

    said = site.adopt("rollback", "app", "1").stderr

    assert "warning [missing-object]: it has been deleted since it left the release" in said
    assert is_there(site, "pvc/files")


def test_killed_and_run_again_it_ends_where_it_was_meant_to(site):
    site.helm("install", "app", site.chart(conf("good")))
    site.helm("upgrade", "app", site.chart(conf("bad"), config_map("extra"), claim("files")))
    with Relay(site.control_plane) as relay:
        helms_write = relay.on("PATCH", "/configmaps/conf", dry_run=False, where=lambda each: not each.from_plugin)
        helms_write.before(lambda _: os.killpg(killed.pid, signal.SIGKILL)).drop_before()
        killed = site.start("adopt", "rollback", "app", env=relay.env(site), warm=True)
        killed.communicate(timeout=120)
    assert (statuses(site)[3], value_of(site)) == ("pending-rollback", "bad")

    site.adopt("rollback", "app")

    assert (statuses(site)[4], value_of(site), site.get("configmap/extra")) == ("deployed", "good", None)
    assert not any(each.startswith("pending") for each in statuses(site).values())
    assert is_there(site, "pvc/files")


@each_helm
def test_a_failed_hook_leaves_a_failed_revision(site, blog):
    for each in (site, blog):
        each.helm("install", "app", each.chart(conf("good"), failing_hook("pre-rollback")))
        each.helm("upgrade", "app", each.chart(conf("bad")))
    blog.helm("rollback", "app", "1", expect=1)
    assert statuses(blog)[3] == "pending-rollback"

    said = site.adopt("rollback", "app", "1", expect=1).stderr

    assert statuses(site)[3] == "failed"
    assert "Another operation" not in said


def test_one_that_would_fail_or_names_nothing_writes_no_revision(site):
    site.helm("install", "app", site.chart(deployment("web")))
    site.adopt("upgrade", "app", site.chart(deployment("web", selector={"app": "new"})), "--recreate", "--yes")

    said = site.adopt("rollback", "app", expect=3).stderr
    assert "[immutable-field]" in said
    assert "These are the old values: helm get values app --revision 1" in said
    for words, cause in (
        (("app", "7"), "has no revision 7"),
        (("app", "last"), "not the number of a revision"),
        (("other",), "there is no release other"),
        (("app", "--recreate", "--yes", "--no-such-flag"), "unknown flag"),
    ):
        assert cause in site.adopt("rollback", *words, expect=1).stderr
    assert len(statuses(site)) == 2
    site.adopt("rollback", "app", "--recreate", "--yes")
    assert site.get("deployment/web")["spec"]["selector"] == {"matchLabels": {"app": "web"}}
